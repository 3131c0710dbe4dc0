//! Handles, and the macro that turns a function of LLVM's C interface into a method.

use llvm_sys::prelude::*;
use std::ffi::{CStr, c_char};

/// A Rust value as an argument of a C function.
pub(crate) trait ToRaw<R> {
    fn raw(self) -> R;
}

/// A C function's result as a Rust value.
pub(crate) trait FromRaw<R> {
    fn from_raw(raw: R) -> Self;
}

macro_rules! handles {
    ($($name:ident($raw:ty)),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $raw);

        impl ToRaw<$raw> for $name {
            fn raw(self) -> $raw {
                self.0
            }
        }

        impl FromRaw<$raw> for $name {
            fn from_raw(raw: $raw) -> Self {
                assert!(!raw.is_null(), concat!("LLVM gave no ", stringify!($name)));
                Self(raw)
            }
        }

        impl FromRaw<$raw> for Option<$name> {
            fn from_raw(raw: $raw) -> Self {
                (!raw.is_null()).then_some($name(raw))
            }
        }
    )*};
}

handles!(Value(LLVMValueRef), Type(LLVMTypeRef), Block(LLVMBasicBlockRef), Attribute(LLVMAttributeRef));

impl<T> ToRaw<T> for T {
    fn raw(self) -> T {
        self
    }
}

impl<T> FromRaw<T> for T {
    fn from_raw(raw: T) -> T {
        raw
    }
}

impl ToRaw<LLVMBool> for bool {
    fn raw(self) -> LLVMBool {
        self.into()
    }
}

impl FromRaw<LLVMBool> for bool {
    fn from_raw(raw: LLVMBool) -> bool {
        raw != 0
    }
}

/// `fn name(arguments) -> Result = CFunction;` calls the function on `self` and the arguments, and then on
/// anything that stands in brackets after its name.
macro_rules! methods {
    ($receiver:ty: $($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? = $function:ident $([$last:expr])?;)*) => {$(
        $(#[$doc])*
        pub fn $name(self: $receiver, $($arg: $ty),*) $(-> $result)? {
            use $crate::handles::{FromRaw, ToRaw};
            // SAFETY: the handles are live and of the right kind, as the crate's documentation demands.
            FromRaw::from_raw(unsafe { $function(self.raw(), $(ToRaw::raw($arg),)* $($last)?) })
        }
    )*};
}
pub(crate) use methods;

/// A slice of handles as C wants it. LLVM does not write through the pointer.
pub(crate) fn list<H: ToRaw<*mut R>, R>(handles: &[H]) -> *mut *mut R {
    handles.as_ptr().cast_mut().cast()
}

/// Copies the bytes that a C function gives as a pointer and a length.
///
/// # Safety
/// `get` must return null, or a pointer to as many bytes as it reports.
pub(crate) unsafe fn bytes<N: Default + TryInto<usize>>(get: impl FnOnce(&mut N) -> *const c_char) -> Vec<u8> {
    let mut length = N::default();
    let data = get(&mut length);
    let length = length.try_into().unwrap_or(0);
    // SAFETY: the caller's promise.
    if data.is_null() { Vec::new() } else { unsafe { std::slice::from_raw_parts(data.cast(), length) }.to_vec() }
}

/// Copies and frees a message of LLVM's.
///
/// # Safety
/// `message` must be a C string that LLVM allocated for the caller.
pub(crate) unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}

/// A slice as the shim takes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bytes {
    pub data: *const u8,
    pub size: usize,
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }
}
