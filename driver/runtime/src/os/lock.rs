//! A mutex for a guest in someone else's process.

use super::{PerProcess, generation};
use crate::error;
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// It has no poison: a panic fails one call, not all later ones.
#[derive(Debug, Default)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    /// The [`generation`] of the process whose threads may hold it.
    generation: AtomicU32,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { mutex: Mutex::new(value), generation: AtomicU32::new(0) }
    }

    /// If a fork has left the holder behind, this unwinds to the nearest [`error::catch_panic`] with an error.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        if self.generation.load(Ordering::Relaxed) != generation() {
            self.inherit();
        }
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No thread of this process can hold the mutex until one has been through here.
    #[cold]
    fn inherit(&self) {
        static TURNS: PerProcess<Mutex<()>> = PerProcess::new();
        let _turn = TURNS.get().lock();
        let is_new_here = self.generation.load(Ordering::Relaxed) != generation();
        if is_new_here && matches!(self.mutex.try_lock(), Err(TryLockError::WouldBlock)) {
            let error = error!(CL_OUT_OF_RESOURCES, "another thread was using the object at a fork");
            std::panic::resume_unwind(Box::new(error));
        }
        self.generation.store(generation(), Ordering::Relaxed);
    }
}
