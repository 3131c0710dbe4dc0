//! The part of CUDA's driver API that the device uses. `libcuda` is opened when it is first needed, and never closed.
//!
//! Names, numbers and layouts are those of `cuda.h`.

use cruller_runtime::os::Lazy;
use cruller_runtime::{Result, error};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

/// CUDA's handles may go to any thread.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

pub const SUCCESS: Status = Status(0);
pub const OUT_OF_MEMORY: Status = Status(2);
pub const NOT_READY: Status = Status(600);

pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub const MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const JIT_ERROR_LOG_BUFFER: c_uint = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
pub const MEMORYTYPE_HOST: c_uint = 1;
pub const MEMORYTYPE_DEVICE: c_uint = 2;
pub const RESOURCE_TYPE_PITCH2D: c_uint = 3;
pub const TRSF_READ_AS_INTEGER: c_uint = 1;
pub const TRSF_NORMALIZED_COORDINATES: c_uint = 2;

#[derive(Clone, Copy)]
#[repr(C)]
pub enum Attribute {
    ClockRate = 13,
    MultiprocessorCount = 16,
    L2CacheSize = 38,
    MaxThreadsPerMultiprocessor = 39,
    ComputeCapabilityMajor = 75,
    ComputeCapabilityMinor = 76,
    MaxSharedMemoryPerBlockOptin = 97,
}

/// One end of a `CUDA_MEMCPY2D`.
#[derive(Default)]
#[repr(C)]
pub struct CopyEnd {
    pub origin: [usize; 2],
    pub memory_type: c_uint,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
    pub pitch: usize,
}

#[repr(C)]
pub struct Copy2d {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub width: usize,
    pub height: usize,
}

/// A `CUDA_RESOURCE_DESC` of pitched memory.
#[derive(Default)]
#[repr(C)]
pub struct Resource {
    pub kind: c_uint,
    pub address: usize,
    pub format: c_uint,
    pub channels: c_uint,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub rest_of_union: [usize; 11],
    pub flags: c_uint,
}

/// A `CUDA_TEXTURE_DESC`, whose other fields are zero: no mipmaps, and a border of zeros.
#[derive(Default)]
#[repr(C)]
pub struct Sampling {
    pub address_modes: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    pub others: [c_uint; 21],
}

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "CUDA spells them so")]
        pub struct Cuda {
            $(pub $name: unsafe extern "C" fn($($type),*) -> Status,)*
        }

        fn open() -> std::result::Result<Cuda, libloading::Error> {
            // SAFETY: the library is NVIDIA's driver, its functions have these types, and it stays loaded.
            unsafe {
                let library = std::mem::ManuallyDrop::new(libloading::Library::new("libcuda.so.1")?);
                Ok(Cuda { $($name: *library.get(stringify!($name).as_bytes())?,)* })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(&mut c_int);
    cuGetErrorString(Status, &mut *const c_char);
    cuDeviceGetCount(&mut c_int);
    cuDeviceGet(&mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetUuid_v2(&mut [u8; 16], c_int);
    cuDeviceTotalMem_v2(&mut usize, c_int);
    cuDeviceGetAttribute(&mut c_int, Attribute, c_int);
    cuDevicePrimaryCtxRetain(&mut Handle, c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(&mut Handle);
    cuMemAlloc_v2(&mut usize, usize);
    cuMemFree_v2(usize);
    cuMemHostAlloc(&mut usize, usize, c_uint);
    cuMemFreeHost(usize);
    cuMemcpyHtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoHAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpy2DAsync_v2(&Copy2d, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuMemsetD16Async(usize, u16, usize, Handle);
    cuMemsetD32Async(usize, u32, usize, Handle);
    cuStreamCreate(&mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuEventCreate(&mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventElapsedTime(&mut f32, Handle, Handle);
    cuModuleLoadDataEx(&mut Handle, *const u8, c_uint, *const c_uint, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(&mut Handle, Handle, *const c_char);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const c_void, *const c_void);
    cuTexObjectCreate(&mut u64, &Resource, &Sampling, *const c_void);
    cuTexObjectDestroy(u64);
}

pub const FORKED: &str = "CUDA does not work in a forked child";

/// The driver, started, or why it cannot be.
pub static CUDA: Lazy<std::result::Result<Cuda, String>> = Lazy::new(|| {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return Err(FORKED.into());
    }
    let cuda = open().map_err(|cause| format!("NVIDIA's driver cannot be loaded: {cause}"))?;
    // SAFETY: the call has no precondition.
    cuda.check(unsafe { (cuda.cuInit)(0) }, "NVIDIA's driver cannot start").map_err(|error| error.to_string())?;
    Ok(cuda)
});

impl Cuda {
    /// `what` says what has gone wrong, if anything has.
    pub fn check(&self, status: Status, what: &str) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: CUDA gives a static string, or none.
        let cause = unsafe {
            let is_known = (self.cuGetErrorString)(status, &mut text) == SUCCESS && !text.is_null();
            if is_known { CStr::from_ptr(text) } else { c"unknown" }
        };
        Err(error!(CL_OUT_OF_RESOURCES, "{what}: {} (CUDA error {})", cause.to_string_lossy(), status.0))
    }
}

/// Makes a call, whose failure is an error that names it.
macro_rules! call {
    ($cuda:expr, $name:ident($($arg:expr),*)) => {
        $cuda.check(($cuda.$name)($($arg),*), stringify!($name))
    };
}
pub(crate) use call;

const _: () = assert!(size_of::<Copy2d>() == 128 && size_of::<Resource>() == 144 && size_of::<Sampling>() == 104);
