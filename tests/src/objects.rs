//! OpenCL's objects, each released when it is dropped.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use bytemuck::Pod;
use opencl_sys::*;
use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

#[track_caller]
pub fn succeed(status: cl_int) {
    assert_eq!(status, CL_SUCCESS, "an OpenCL call failed; CRULLER_LOG=error says why");
}

/// Makes a call that returns an object, and has its status as a last parameter.
pub fn create(call: impl FnOnce(&mut cl_int) -> *mut c_void) -> Result<*mut c_void, cl_int> {
    let mut status = 1;
    let handle = call(&mut status);
    if status == CL_SUCCESS { Ok(handle) } else { Err(status) }
}

/// Makes a `clGet*Info` call, given its last three arguments.
#[track_caller]
pub fn query<T: Pod>(call: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Vec<T> {
    let mut size = 0;
    succeed(call(0, null_mut(), &mut size));
    let mut values = vec![T::zeroed(); size / size_of::<T>()];
    succeed(call(size, values.as_mut_ptr().cast(), null_mut()));
    values
}

macro_rules! objects {
    ($($(#[$doc:meta])* $name:ident$(<$T:ident>)? { $($field:ident: $type:ty),* } $release:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name$(<$T>)? {
            pub handle: *mut c_void,
            $(pub $field: $type,)*
        }

        unsafe impl$(<$T>)? Send for $name$(<$T>)? {}
        unsafe impl$(<$T>)? Sync for $name$(<$T>)? {}

        impl$(<$T>)? Drop for $name$(<$T>)? {
            fn drop(&mut self) {
                unsafe { $release(self.handle) };
            }
        }
    )*};
}

objects! {
    /// The first device with a context and a queue of its own; `handle` is the queue's.
    Device { id: cl_device_id, context: cl_context } release_device;
    /// A buffer or an image of `length` elements.
    Buffer<T> { length: usize, element: PhantomData<T> } clReleaseMemObject;
    Program { device: cl_device_id } clReleaseProgram;
    Kernel {} clReleaseKernel;
    Sampler {} clReleaseSampler;
    Event {} clReleaseEvent;
}

unsafe fn release_device(queue: cl_command_queue) {
    let context = query::<usize>(|n, to, size| unsafe { clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, n, to, size) });
    unsafe { (clReleaseCommandQueue(queue), clReleaseContext(context[0] as _)) };
}

#[derive(Debug)]
pub struct BuildError {
    pub code: cl_int,
    pub log: String,
}

/// A kernel's argument: a number, an array of numbers for a vector, a [`Buffer`], a [`Sampler`] or [`Local`].
pub trait Arg {
    fn size_and_value(&self) -> (usize, *const c_void);
}

/// So many bytes of local memory.
pub struct Local(pub usize);

macro_rules! args {
    ($([$($generics:tt)*] $type:ty => |$this:ident| $value:expr;)*) => {$(
        impl<$($generics)*> Arg for $type {
            fn size_and_value(&self) -> (usize, *const c_void) {
                let $this = self;
                (size_of_val($value), std::ptr::from_ref($value).cast())
            }
        }
    )*};
    ($($number:ty)*) => { args!($([] $number => |this| this;)*); };
}

args!(i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);
args! {
    [T: Pod, const N: usize] [T; N] => |this| this;
    [T] Buffer<T> => |this| &this.handle;
    [] Sampler => |this| &this.handle;
}

impl Arg for Local {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (self.0, null())
    }
}

impl Device {
    pub fn open() -> Self {
        Self::with_queue(0)
    }

    pub fn with_queue(properties: cl_command_queue_properties) -> Self {
        static ID: LazyLock<usize> = LazyLock::new(|| {
            let (_vendors, mut platform, mut id) = (crate::process::choose_platform(), null_mut(), null_mut());
            succeed(unsafe { clGetPlatformIDs(1, &mut platform, null_mut()) });
            succeed(unsafe { clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &mut id, null_mut()) });
            id.expose_provenance()
        });
        Self::on(*ID as cl_device_id, properties)
    }

    pub fn on(id: cl_device_id, properties: cl_command_queue_properties) -> Self {
        let context = create(|status| unsafe { clCreateContext(null(), 1, &id, None, null_mut(), status) }).unwrap();
        let this = Self::in_context(context, id, properties);
        succeed(unsafe { clReleaseContext(context) });
        this
    }

    #[expect(clippy::not_unsafe_ptr_arg_deref, reason = "the driver checks handles")]
    pub fn in_context(context: cl_context, id: cl_device_id, properties: cl_command_queue_properties) -> Self {
        succeed(unsafe { clRetainContext(context) });
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        let queue = create(|status| unsafe { clCreateCommandQueueWithProperties(context, id, list.as_ptr(), status) });
        Self { handle: queue.unwrap(), id, context }
    }

    /// Another queue in the same context.
    pub fn sibling(&self, properties: cl_command_queue_properties) -> Self {
        Self::in_context(self.context, self.id, properties)
    }

    pub fn info<T: Pod>(&self, name: cl_device_info) -> Vec<T> {
        query(|room, value, size| unsafe { clGetDeviceInfo(self.id, name, room, value, size) })
    }

    /// A program that is not built yet.
    pub fn program(&self, source: impl AsRef<[u8]>) -> Program {
        let terminated = [source.as_ref(), b"\0"].concat();
        let (start, length) = (terminated.as_ptr().cast(), source.as_ref().len());
        let handle = create(|status| unsafe { clCreateProgramWithSource(self.context, 1, &start, &length, status) });
        Program { handle: handle.unwrap(), device: self.id }
    }

    /// A program in SPIR-V that is not built yet.
    pub fn try_program_with_il(&self, il: &[u8]) -> Result<Program, cl_int> {
        let handle =
            create(|status| unsafe { clCreateProgramWithIL(self.context, il.as_ptr().cast(), il.len(), status) });
        Ok(Program { handle: handle?, device: self.id })
    }

    /// The function of an extension, as one of `opencl_sys`'s types that end in `_t` holds it.
    pub fn function<F>(&self, name: &std::ffi::CStr) -> Option<F> {
        assert_eq!(size_of::<Option<F>>(), size_of::<usize>());
        let platform = self.info::<usize>(CL_DEVICE_PLATFORM)[0] as cl_platform_id;
        unsafe { std::mem::transmute_copy(&clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())) }
    }

    #[track_caller]
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        self.try_build(source, options).unwrap_or_else(|error| panic!("build error {}:\n{}", error.code, error.log))
    }

    pub fn try_build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program, BuildError> {
        self.program(source).try_build(options)
    }

    pub fn try_build_binary(&self, binary: &[u8]) -> Result<Program, BuildError> {
        let (size, bytes) = (binary.len(), binary.as_ptr());
        let load = |status: &mut _| unsafe {
            clCreateProgramWithBinary(self.context, 1, &self.id, &size, &bytes, null_mut(), status)
        };
        let handle = create(load).map_err(|code| BuildError { code, log: String::new() })?;
        Program { handle, device: self.id }.try_build("")
    }

    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Buffer<T> {
        unsafe { self.buffer_at(CL_MEM_COPY_HOST_PTR, contents.as_ptr().cast_mut(), contents.len()) }
    }

    /// # Safety
    /// `host` must be as `flags` demand.
    pub unsafe fn buffer_at<T>(&self, flags: cl_mem_flags, host: *mut T, length: usize) -> Buffer<T> {
        let size = length * size_of::<T>();
        let handle = create(|status| unsafe { clCreateBuffer(self.context, flags, size, host.cast(), status) });
        Buffer { handle: handle.unwrap(), length, element: PhantomData }
    }

    /// An image of `[width, height, depth or layers]`, whose pixels are `contents`.
    pub fn image<T: Pod>(
        &self,
        kind: cl_mem_object_type,
        format: [cl_uint; 2],
        size: [usize; 3],
        contents: &[T],
    ) -> Buffer<T> {
        let desc = [kind as usize, size[0], size[1], size[2], size[2], 0, 0, 0, 0];
        let (format, desc, host) = (format.as_ptr().cast(), desc.as_ptr().cast(), contents.as_ptr().cast_mut().cast());
        let handle =
            create(|status| unsafe { clCreateImage(self.context, CL_MEM_COPY_HOST_PTR, format, desc, host, status) });
        Buffer { handle: handle.unwrap(), length: contents.len(), element: PhantomData }
    }

    pub fn sampler(&self, normalized: bool, addressing: cl_addressing_mode, filter: cl_filter_mode) -> Sampler {
        let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
        let list = [names[0], normalized.into(), names[1], addressing, names[2], filter, 0].map(u64::from);
        Sampler {
            handle: create(|status| unsafe { clCreateSamplerWithProperties(self.context, list.as_ptr(), status) })
                .unwrap(),
        }
    }

    pub fn user_event(&self) -> Event {
        Event { handle: create(|status| unsafe { clCreateUserEvent(self.context, status) }).unwrap() }
    }

    #[track_caller]
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>) -> Vec<T> {
        let mut values = vec![T::zeroed(); buffer.length];
        let (size, to) = (size_of_val(&*values), values.as_mut_ptr().cast());
        succeed(unsafe {
            clEnqueueReadBuffer(self.handle, buffer.handle, CL_TRUE, 0, size, to, 0, null(), null_mut())
        });
        values
    }

    /// Reads a whole image, whose size is given along the API's three coordinates.
    #[track_caller]
    pub fn read_image<T: Pod>(&self, image: &Buffer<T>, region: [usize; 3]) -> Vec<T> {
        let mut values = vec![T::zeroed(); image.length];
        let (origin, region, to) = ([0; 3], region.as_ptr(), values.as_mut_ptr().cast());
        succeed(unsafe {
            clEnqueueReadImage(
                self.handle,
                image.handle,
                CL_TRUE,
                origin.as_ptr(),
                region,
                0,
                0,
                to,
                0,
                null(),
                null_mut(),
            )
        });
        values
    }

    /// Sets the arguments, launches, and waits.
    #[track_caller]
    pub fn run(&self, kernel: &Kernel, args: &[&dyn Arg], global: &[usize], local: Option<&[usize]>) {
        kernel.set_args(args);
        self.try_enqueue(kernel, None, global, local, &[]).expect("the launch is refused");
        self.finish();
    }

    pub fn try_enqueue(
        &self,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        after: &[&Event],
    ) -> Result<Event, cl_int> {
        assert!(offset.iter().chain(&local).all(|sizes| sizes.len() == global.len()));
        let [offset, local] = [offset, local].map(|sizes| sizes.map_or(null(), <[_]>::as_ptr));
        let (dimensions, global) = (global.len() as cl_uint, global.as_ptr());
        Self::try_command(after, |count, list, event| unsafe {
            clEnqueueNDRangeKernel(self.handle, kernel.handle, dimensions, offset, global, local, count, list, event)
        })
    }

    /// Makes a call that enqueues, given its last three arguments.
    pub fn try_command(
        after: &[&Event],
        call: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Result<Event, cl_int> {
        let (list, mut handle) = (after.iter().map(|event| event.handle).collect::<Vec<_>>(), null_mut());
        match call(list.len() as cl_uint, if list.is_empty() { null() } else { list.as_ptr() }, &mut handle) {
            CL_SUCCESS => Ok(Event { handle }),
            code => Err(code),
        }
    }

    #[track_caller]
    pub fn finish(&self) {
        succeed(unsafe { clFinish(self.handle) });
    }
}

impl Program {
    pub fn try_build(self, options: &str) -> Result<Self, BuildError> {
        let options = CString::new(options).unwrap();
        match unsafe { clBuildProgram(self.handle, 0, null(), options.as_ptr(), None, null_mut()) } {
            CL_SUCCESS => Ok(self),
            code => Err(BuildError { code, log: self.log() }),
        }
    }

    pub fn log(&self) -> String {
        let log = query(|n, to, size| unsafe {
            clGetProgramBuildInfo(self.handle, self.device, CL_PROGRAM_BUILD_LOG, n, to, size)
        });
        String::from_utf8_lossy(&log[..log.len() - 1]).into()
    }

    pub fn binary(&self) -> Vec<u8> {
        let sizes = query(|n, to, size| unsafe { clGetProgramInfo(self.handle, CL_PROGRAM_BINARY_SIZES, n, to, size) });
        let mut binary = vec![0u8; sizes[0]];
        let mut places = [binary.as_mut_ptr()];
        succeed(unsafe {
            clGetProgramInfo(self.handle, CL_PROGRAM_BINARIES, 8, places.as_mut_ptr().cast(), null_mut())
        });
        binary
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        let name = CString::new(name).unwrap();
        Kernel { handle: create(|status| unsafe { clCreateKernel(self.handle, name.as_ptr(), status) }).unwrap() }
    }
}

impl Kernel {
    #[track_caller]
    pub fn set_args(&self, args: &[&dyn Arg]) {
        for (index, arg) in (0..).zip(args) {
            succeed(self.try_set_arg(index, *arg));
        }
    }

    pub fn try_set_arg(&self, index: cl_uint, arg: &dyn Arg) -> cl_int {
        let (size, value) = arg.size_and_value();
        unsafe { clSetKernelArg(self.handle, index, size, value) }
    }
}

impl Event {
    pub fn status(&self) -> cl_int {
        query(|n, to, size| unsafe { clGetEventInfo(self.handle, CL_EVENT_COMMAND_EXECUTION_STATUS, n, to, size) })[0]
    }

    #[track_caller]
    pub fn set_status(&self, status: cl_int) {
        succeed(unsafe { clSetUserEventStatus(self.handle, status) });
    }

    pub fn try_wait(&self) -> cl_int {
        unsafe { clWaitForEvents(1, &self.handle) }
    }
}
