//! The answers to `clGet*Info` calls.

use super::{Object, Out, handle_of};
use cruller_runtime::{Result, ensure};
use opencl_sys::{CL_INVALID_VALUE, cl_bool};
use std::ffi::{CStr, c_void};

/// An answer's bytes.
pub struct Info(Vec<u8>);

/// A C type without padding.
pub trait Value: Copy {}

macro_rules! values {
    ($($type:ty),*) => { $(impl Value for $type {})* };
}

values!(u8, i32, u32, u64, isize, usize, *mut c_void, opencl_sys::cl_name_version);

impl Info {
    /// Callers name the type, since the constants' types are not always the specified ones.
    pub fn of<T: Value>(value: T) -> Self {
        Self::list(&[value])
    }

    pub fn list<T: Value>(values: &[T]) -> Self {
        // SAFETY: all bytes of a `Value` are initialised.
        Self(unsafe { std::slice::from_raw_parts(values.as_ptr().cast::<u8>(), size_of_val(values)) }.to_vec())
    }

    pub fn flag(value: bool) -> Self {
        Self::of(cl_bool::from(value))
    }

    /// A list of pointers to texts.
    pub fn texts(texts: impl IntoIterator<Item = &'static CStr>) -> Self {
        Self::list(&texts.into_iter().map(|text| text.as_ptr().expose_provenance()).collect::<Vec<_>>())
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self([text.as_ref(), &[0]].concat())
    }

    pub fn handle<'a, T: Object + 'a>(object: impl Into<Option<&'a T>>) -> Self {
        Self::of(object.into().map_or(std::ptr::null_mut(), handle_of))
    }

    pub fn handles<T: Object>(objects: &[&T]) -> Self {
        Self::list(&objects.iter().map(|object| handle_of(*object)).collect::<Vec<_>>())
    }

    pub fn write(&self, room: usize, value: Out<c_void>, size: Out<usize>) -> Result<()> {
        let needed = self.0.len();
        ensure!(value.is_null() || room >= needed, CL_INVALID_VALUE, "the value needs {needed} bytes, not {room}");
        value.cast().set_all(&self.0);
        size.set(needed);
        Ok(())
    }
}
