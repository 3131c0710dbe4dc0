//! Handles. A handle is the address of an object, whose [`Header`] says what it is.

use super::released::Released;
use super::{FromC, In};
use crate::api::platform::Platform;
use crate::dispatch::TABLE;
use cruller_runtime::command_buffer::CommandBuffer;
use cruller_runtime::context::Context;
use cruller_runtime::device::RootDevice;
use cruller_runtime::event::Event;
use cruller_runtime::kernel::Kernel;
use cruller_runtime::memory::Memory;
use cruller_runtime::object::Header;
use cruller_runtime::program::Program;
use cruller_runtime::queue::Queue;
use cruller_runtime::sampler::Sampler;
use cruller_runtime::{Result, ensure, error};
use opencl_sys::*;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// # Safety
/// The type must be `repr(C)`, and start with a [`Header`].
pub unsafe trait Object: Sized + 'static {
    const NAME: &str;
    /// The code for a handle that is not one of these. It also serves as [`Header::kind`].
    const INVALID: cl_int;

    fn released() -> &'static Released<Self>;

    fn header(&self) -> &Header {
        // SAFETY: the implementer's promise.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

macro_rules! objects {
    ($($type:ty: $name:literal, $invalid:expr;)*) => {$(
        const _: () = assert!(std::mem::offset_of!($type, header) == 0);
        // SAFETY: just checked.
        unsafe impl Object for $type {
            const NAME: &str = $name;
            const INVALID: cl_int = $invalid;

            fn released() -> &'static Released<Self> {
                static RELEASED: Released<$type> = Released::new();
                &RELEASED
            }
        }
    )*};
}

objects! {
    Platform: "platform", CL_INVALID_PLATFORM;
    RootDevice: "device", CL_INVALID_DEVICE;
    Context: "context", CL_INVALID_CONTEXT;
    Queue: "command queue", CL_INVALID_COMMAND_QUEUE;
    Memory: "memory object", CL_INVALID_MEM_OBJECT;
    Sampler: "sampler", CL_INVALID_SAMPLER;
    Program: "program", CL_INVALID_PROGRAM;
    Kernel: "kernel", CL_INVALID_KERNEL;
    Event: "event", CL_INVALID_EVENT;
    CommandBuffer: "command buffer", CL_INVALID_COMMAND_BUFFER_KHR;
}

/// The handle of an object. This makes it valid, but counts no reference.
pub fn handle_of<T: Object>(object: &T) -> *mut c_void {
    object.header().dispatch.store(ptr::from_ref(&*TABLE).expose_provenance(), Relaxed);
    object.header().kind.store(T::INVALID as u32, Relaxed);
    ptr::from_ref(object).cast_mut().cast()
}

/// Hands a new object to the application, with one reference.
pub fn publish<T: Object>(object: Arc<T>) -> *mut c_void {
    handle_of(&*object);
    object.header().references.store(1, Relaxed);
    Arc::into_raw(object).cast_mut().cast()
}

/// # Safety
/// The handle must be null or some driver's, which all start with the address of a dispatch table.
unsafe fn check<T: Object>(handle: *mut c_void) -> Result<*const T> {
    // SAFETY: the caller's promise; and if the table is ours, so is the header.
    let is_valid = unsafe {
        !handle.is_null()
            && handle.cast::<usize>().is_aligned()
            && handle.cast::<usize>().read() == ptr::from_ref(&*TABLE).addr()
            && (*handle.cast::<Header>()).kind.load(Relaxed) == T::INVALID as u32
    };
    ensure!(is_valid, T::INVALID, "{handle:?} is not a {}", T::NAME);
    Ok(handle.cast())
}

/// An object that the application has named, borrowed for the call.
pub struct Ref<T>(ManuallyDrop<Arc<T>>);

/// A platform or a device, which lives as long as the process.
pub struct Target<T: 'static>(pub &'static T);

impl<T: Object> FromC<*mut c_void> for Ref<T> {
    unsafe fn from_c(handle: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise. Every object that has a `Ref` lives in an `Arc`.
        Ok(Self(ManuallyDrop::new(unsafe { Arc::from_raw(check(handle)?) })))
    }
}

impl<T: Object> FromC<*mut c_void> for Target<T> {
    unsafe fn from_c(handle: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise. Platforms and devices are never freed.
        Ok(Self(unsafe { &*check(handle)? }))
    }
}

/// For a handle that may be null.
impl<H: FromC<*mut c_void>> FromC<*mut c_void> for Option<H> {
    unsafe fn from_c(handle: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!handle.is_null()).then(|| unsafe { H::from_c(handle) }).transpose()
    }
}

impl In<*mut c_void> {
    /// The objects that a list names. `code` is for a list that is null, or is not, at odds with its length.
    pub fn handles<H: FromC<*mut c_void>>(
        &self,
        length: cl_uint,
        code: cl_int,
        name: &str,
    ) -> Result<impl Iterator<Item = Result<H>>> {
        // SAFETY: the caller's promise.
        Ok(self.list(length, code, name)?.iter().map(|&handle| unsafe { H::from_c(handle) }))
    }

    /// The object whose handle is stored here; none if either is null.
    pub fn handle<H: FromC<*mut c_void>>(&self) -> Result<Option<H>> {
        // SAFETY: the caller's promise.
        unsafe { FromC::from_c(self.read().unwrap_or_default()) }
    }
}

impl<T> Deref for Ref<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T: Object> Ref<T> {
    pub fn share(&self) -> Arc<T> {
        Arc::clone(self)
    }

    pub fn references(&self) -> cl_uint {
        self.header().references.load(Relaxed)
    }

    /// An object that only other objects keep alive can get references again, as through `CL_QUEUE_CONTEXT`.
    pub fn retain(self) -> Result<()> {
        if self.header().references.fetch_add(1, Relaxed) == 0 {
            std::mem::forget(self.share());
        }
        Ok(())
    }

    pub fn release(self) -> Result<()> {
        let before = self.header().references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1));
        if before.map_err(|_| error!(T::INVALID, "the {} has already been released", T::NAME))? == 1 {
            T::released().add(&self.0);
            drop(ManuallyDrop::into_inner(self.0));
        }
        Ok(())
    }
}

/// The context of whichever object a handle names.
///
/// # Safety
/// As for [`check`].
pub(super) unsafe fn context_of(handle: *mut c_void) -> Option<Arc<Context>> {
    macro_rules! first_of {
        ($($type:ty => $context:expr,)*) => {
            // SAFETY: the caller's promise.
            None$(.or_else(|| unsafe { Ref::<$type>::from_c(handle) }.ok().map($context)))*
        };
    }
    first_of! {
        Context => |context| context.share(),
        Queue => |queue| queue.context.clone(),
        Memory => |memory| memory.context.clone(),
        Sampler => |sampler| sampler.context.clone(),
        Program => |program| program.context.clone(),
        Kernel => |kernel| kernel.program.context.clone(),
        Event => |event| event.context.clone(),
        CommandBuffer => |buffer| buffer.queue.context.clone(),
    }
}
