//! Pointers to the application's memory.

use super::FromC;
use cruller_runtime::memory::HostPointer;
use cruller_runtime::{Result, ensure, error};
use opencl_sys::{CL_INVALID_VALUE, cl_int, cl_uint};
use std::ffi::{CStr, c_char, c_void};

/// Something to read, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// Somewhere to write, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// What a callback gets back.
#[derive(Clone, Copy)]
pub struct UserData(usize);

macro_rules! from_pointer {
    ($([$($generic:ident)?] $from:ty => $to:ty, $make:expr;)*) => {$(
        impl<$($generic)?> FromC<$from> for $to {
            unsafe fn from_c(pointer: $from) -> Result<Self> {
                Ok($make(pointer as _))
            }
        }
    )*};
}

from_pointer! {
    [T] *const T => In<T>, In;
    [T] *mut T => In<T>, In;
    [T] *mut *const T => In<In<T>>, In;
    [T] *mut T => Out<T>, Out;
    [] *mut c_void => UserData, UserData;
    // SAFETY: the caller's promise.
    [] *const c_void => HostPointer, |pointer| unsafe { HostPointer::new(pointer) };
    // SAFETY: the caller's promise.
    [] *mut c_void => HostPointer, |pointer| unsafe { HostPointer::new(pointer) };
}

impl<T> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// Stands for a value of our own, for the time of a call.
    pub fn with<R>(value: &T, call: impl FnOnce(Self) -> R) -> R {
        call(Self(value))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    /// The field at an offset; null if this is.
    pub fn field<U>(&self, offset: usize) -> In<U> {
        if self.is_null() { In::NULL } else { In(self.0.wrapping_byte_add(offset).cast()) }
    }

    pub fn read(&self) -> Option<T> {
        // SAFETY: the caller's promise. All types that are read are plain data.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// Like `read`, for a parameter that must not be null.
    pub fn required(&self, name: &str) -> Result<T> {
        self.read().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} is null"))
    }

    pub fn slice(&self, length: usize) -> Option<&[T]> {
        // SAFETY: the caller's promise.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, length) })
    }

    /// A list that is null exactly if it is empty.
    pub fn list(&self, length: cl_uint, code: cl_int, name: &str) -> Result<&[T]> {
        let state = if self.is_null() { "null" } else { "not null" };
        ensure!(self.is_null() == (length == 0), code, "{name} is {state}, but its length is {length}");
        Ok(self.slice(length as usize).unwrap_or_default())
    }

    /// A list of at least one.
    pub fn full_list(&self, length: cl_uint, name: &str) -> Result<&[T]> {
        ensure!(length > 0, CL_INVALID_VALUE, "{name} is empty");
        self.list(length, CL_INVALID_VALUE, name)
    }

    /// Pairs of a name and a value, and the 0 that ends them; nothing for null. No name may come twice.
    pub fn properties(&self, code: cl_int) -> Result<Vec<T>>
    where
        T: Copy + Default + PartialEq + std::fmt::LowerHex,
    {
        let (mut list, at) = (Vec::new(), |index| In(self.0.wrapping_add(index)).read());
        while let Some(name) = at(list.len()) {
            ensure!(!list.iter().step_by(2).any(|&other| other == name), code, "the property {name:#x} comes twice");
            list.push(name);
            if name == T::default() {
                break;
            }
            list.extend(at(list.len()));
        }
        Ok(list)
    }
}

impl In<c_char> {
    pub fn text(&self) -> Option<&[u8]> {
        // SAFETY: the caller's promise.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    /// The same memory, to be read.
    pub fn contents(self) -> In<T> {
        In(self.0)
    }

    pub fn set(&self, value: T) {
        self.set_all(&[value]);
    }

    pub fn set_all(&self, values: &[T]) {
        if !self.is_null() {
            // SAFETY: the caller's promise.
            unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        }
    }
}

impl UserData {
    pub fn pointer(self) -> *mut c_void {
        self.0 as _
    }
}
