//! What all of OpenCL's objects have in common.

use crate::os::Lock;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The first field of every object. The C layer fills it in, and then uses the object's address as its handle.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Header {
    /// The loader looks for the address of the dispatch table here.
    pub dispatch: AtomicUsize,
    /// The object's type, or 0 if it has no handle.
    pub kind: AtomicU32,
    /// The application's references. Together they hold one `Arc`.
    pub references: AtomicU32,
}

impl Drop for Header {
    fn drop(&mut self) {
        // SAFETY: the pointer comes from a reference. The write is volatile so that it stays although the object
        // ends: until its memory is used again, a stale handle is refused.
        unsafe { self.kind.as_ptr().write_volatile(0) };
    }
}

/// The callbacks to run when an object ends, last one first.
#[derive(Default)]
pub struct Destructors(Lock<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(&mut *self.0.lock());
        callbacks.into_iter().rev().for_each(|callback| callback());
    }
}
