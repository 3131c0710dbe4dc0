//! Makes C entry points of Rust functions that return a `Result`.
//!
//! An entry point converts each argument with [`FromC`], catches panics, and turns an error into its code, after
//! telling the log and the context's callback of the cause. Its C signature is that of its place in the dispatch
//! table, so the compiler checks the two against each other.

use super::handle::context_of;
use super::{FromC, In, Info, Object, Out, Ref, handle_of, publish};
use crate::api::command_buffer::Recording;
use crate::api::queue::Order;
use cruller_runtime::error::catch_panic;
use cruller_runtime::queue::Queue;
use cruller_runtime::{Error, Result, error};
use opencl_sys::{CL_SUCCESS, cl_event, cl_int, cl_uint};
use std::any::{Any, type_name};
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

/// A function for a call that returns its status.
pub trait Plain<Parameters, C> {
    fn plain(self) -> Option<C>;
}

/// A function for a call that returns a pointer, and has its status as a last parameter.
pub trait Creator<Parameters, C> {
    fn creator(self) -> Option<C>;
}

/// A function for a call whose last three parameters take an [`Info`].
pub trait Query<Parameters, C> {
    fn query(self) -> Option<C>;
}

/// A function for a call whose last three parameters are a wait list and an event, which it gets as an [`Order`].
pub trait Enqueuer<Parameters, C> {
    fn enqueuer(self) -> Option<C>;
}

/// A function that enqueues, for the call that records the same command. That has a command buffer, a queue and
/// properties in place of the queue, and sync points and a handle in place of the events.
pub trait Recorder<Parameters, C> {
    fn recorder(self) -> Option<C>;
}

/// A feature that the driver lacks.
pub trait Absence {
    const CODE: cl_int;
    const FEATURE: &str;
}

/// The type of an entry point that can do nothing but say that its feature is absent.
pub trait Absent: Sized {
    fn absent<F: Absence>() -> Option<Self>;
}

/// What a [`Creator`] returns.
pub trait Created {
    fn hand_over(self, pointer: &mut *mut c_void) -> Result<()>;
}

impl Created for *mut c_void {
    fn hand_over(self, pointer: &mut *mut c_void) -> Result<()> {
        *pointer = self;
        Ok(())
    }
}

impl<T: Object> Created for Arc<T> {
    fn hand_over(self, pointer: &mut *mut c_void) -> Result<()> {
        publish(self).hand_over(pointer)
    }
}

/// `clLinkProgram` returns a program along with some errors.
impl<T: Created> Created for (T, Result<()>) {
    fn hand_over(self, pointer: &mut *mut c_void) -> Result<()> {
        self.0.hand_over(pointer).and(self.1)
    }
}

/// The value of a function's type, which has no data.
fn function<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: a value of the type exists, as one was passed to make the entry point, and it can be copied.
    unsafe { std::mem::zeroed() }
}

/// Runs the body of the call `F`, whose first argument is `subject`.
#[inline]
unsafe fn status<F>(subject: &dyn Any, body: impl FnOnce() -> Result<()>) -> cl_int {
    // SAFETY: the caller's promise.
    catch_panic(body).map_or_else(|error| unsafe { report(type_name::<F>(), subject, &error) }, |()| CL_SUCCESS)
}

#[cold]
unsafe fn report(function: &str, subject: &dyn Any, error: &Error) -> cl_int {
    let _ = catch_panic(|| {
        let message = format!("{}: {error} ({})", function.rsplit("::").next().unwrap_or_default(), error.code);
        log::error!("{message}");
        // SAFETY: a first argument of this type is a handle.
        let context = subject.downcast_ref().and_then(|&handle| unsafe { context_of(handle) });
        context.iter().flat_map(|context| &context.listener).for_each(|listener| listener(&message));
        Ok(())
    });
    error.code
}

macro_rules! adapters {
    () => {};
    ($first:ident $First:ident $FirstC:ident, $($name:ident $P:ident $C:ident,)*) => {
        adapters!(@each $first, $first $First $FirstC, $($name $P $C,)*);
        adapters!($($name $P $C,)*);
    };
    (@each $subject:ident, $($name:ident $P:ident $C:ident,)*) => {
        adapters!(@one Plain plain [$($name $P $C,)*] [] Fn[]() -> (), () -> cl_int, |F| {
            status::<F>(&$subject, || function::<F>()($($P::from_c($name)?),*))
        });
        adapters!(@one Query query [$($name $P $C,)*] [] Fn[]() -> Info,
            (room: usize, value: *mut c_void, size: *mut usize) -> cl_int, |F| {
            status::<F>(&$subject, || {
                function::<F>()($($P::from_c($name)?),*)?.write(room, Out::from_c(value)?, Out::from_c(size)?)
            })
        });
        adapters!(@one Enqueuer enqueuer [$($name $P $C,)*] [] Fn[](Order) -> (),
            (length: cl_uint, list: *const cl_event, event: *mut cl_event) -> cl_int, |F| {
            status::<F>(&$subject, || {
                function::<F>()($($P::from_c($name)?,)* Order::new(length, In::from_c(list)?, Out::from_c(event)?))
            })
        });
        adapters!(@one Creator creator [$($name $P $C,)*] [R] Fn[R: Created]() -> R,
            (code: *mut cl_int) -> *mut c_void, |F| {
            let mut pointer = ptr::null_mut();
            let status = status::<F>(&$subject, || {
                function::<F>()($($P::from_c($name)?),*)?.hand_over(&mut pointer)
            });
            if !code.is_null() {
                code.write(status);
            }
            pointer
        });

        impl<$($C: Copy + 'static),*> Absent for unsafe extern "C" fn($($C),*) -> cl_int {
            fn absent<F: Absence>() -> Option<Self> {
                #[allow(unused_variables)]
                unsafe extern "C" fn entry<F: Absence, $($C: Copy + 'static),*>($($name: $C),*) -> cl_int {
                    // SAFETY: the caller's promise.
                    unsafe { refuse::<F>(&$subject) }
                }
                Some(entry::<F, $($C),*>)
            }
        }

        impl<$($C: Copy + 'static),*> Absent for unsafe extern "C" fn($($C,)* *mut cl_int) -> *mut c_void {
            fn absent<F: Absence>() -> Option<Self> {
                #[allow(unused_variables)]
                unsafe extern "C" fn entry<F: Absence, $($C: Copy + 'static),*>($($name: $C,)* code: *mut cl_int) -> *mut c_void {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let status = refuse::<F>(&$subject);
                        if !code.is_null() {
                            code.write(status);
                        }
                    }
                    ptr::null_mut()
                }
                Some(entry::<F, $($C),*>)
            }
        }
    };
    (@one $Trait:ident $method:ident [$($name:ident $P:ident $C:ident,)*] [$($R:ident)?]
        Fn[$($bound:tt)*]($($Extra:ty)?) -> $Result:ty, ($($last:ident: $Last:ty),*) -> $Return:ty, |$F:ident| $body:block
    ) => {
        impl<$F, $($P: FromC<$C>, $C: Copy + 'static,)* $($bound)*>
            $Trait<($($P,)* $($R,)?), unsafe extern "C" fn($($C,)* $($Last),*) -> $Return> for $F
        where
            $F: Fn($($P,)* $($Extra)?) -> Result<$Result> + Copy,
        {
            fn $method(self) -> Option<unsafe extern "C" fn($($C,)* $($Last),*) -> $Return> {
                unsafe extern "C" fn entry<$F, $($P: FromC<$C>, $C: Copy + 'static,)* $($bound)*>(
                    $($name: $C,)* $($last: $Last),*
                ) -> $Return
                where
                    $F: Fn($($P,)* $($Extra)?) -> Result<$Result> + Copy,
                {
                    // SAFETY: the caller's promise.
                    unsafe { $body }
                }
                Some(entry::<$F, $($P, $C,)* $($R)?>)
            }
        }
    };
}

macro_rules! recorders {
    ($($first:ident $First:ident $FirstC:ident, $($name:ident $P:ident $C:ident,)*)?) => {
        recorders!(@one $($first $First $FirstC, $($name $P $C,)*)?);
        $(recorders!($($name $P $C,)*);)?
    };
    (@one $($name:ident $P:ident $C:ident,)*) => {
        recorders!(@impl [$($name $P $C,)*] unsafe extern "C" fn(
            *mut c_void, *mut c_void, *const u64, $($C,)* cl_uint, *const cl_uint, *mut cl_uint, *mut *mut c_void,
        ) -> cl_int);
    };
    (@impl [$($name:ident $P:ident $C:ident,)*] $Entry:ty) => {
        impl<F, $($P: FromC<$C>, $C: Copy + 'static),*> Recorder<($($P,)*), $Entry> for F
        where
            F: Fn(Ref<Queue>, $($P,)* Order) -> Result<()> + Copy,
        {
            fn recorder(self) -> Option<$Entry> {
                unsafe extern "C" fn entry<F, $($P: FromC<$C>, $C: Copy + 'static),*>(
                    buffer: *mut c_void, queue: *mut c_void, properties: *const u64, $($name: $C,)*
                    length: cl_uint, list: *const cl_uint, point: *mut cl_uint, handle: *mut *mut c_void,
                ) -> cl_int
                where
                    F: Fn(Ref<Queue>, $($P,)* Order) -> Result<()> + Copy,
                {
                    // SAFETY: the caller's promise; and the buffer keeps its queue alive.
                    unsafe {
                        status::<F>(&buffer, || {
                            let (target, waits_for) = (Ref::from_c(buffer)?, (length, In::from_c(list)?));
                            let (point, handle) = (Out::from_c(point)?, Out::from_c(handle)?);
                            let recording = Recording::new(target, queue, In::from_c(properties)?, waits_for, point, handle)?;
                            let queue = Ref::from_c(handle_of(&**recording.queue()))?;
                            function::<F>()(queue, $($P::from_c($name)?,)* Order::Recorded(recording))
                        })
                    }
                }
                Some(entry::<F, $($P, $C),*>)
            }
        }
    };
}

recorders!(a A Ac, b B Bc, c C Cc, d D Dc, e E Ec, g G Gc, h H Hc, i I Ic, j J Jc,);

unsafe fn refuse<F: Absence>(subject: &dyn Any) -> cl_int {
    // SAFETY: the caller's promise.
    unsafe { report("an entry point", subject, &error!(F::CODE, "cruller has no {}", F::FEATURE)) }
}

adapters!(a A Ac, b B Bc, c C Cc, d D Dc, e E Ec, g G Gc, h H Hc, i I Ic, j J Jc, k K Kc, l L Lc,);
