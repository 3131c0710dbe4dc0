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
        let error = || error!(CL_OUT_OF_RESOURCES, "another thread was using the object at a fork");
        self.lock_unless_abandoned().unwrap_or_else(|| std::panic::resume_unwind(Box::new(error())))
    }

    /// `None` if a fork has left the holder behind.
    #[inline]
    pub fn lock_unless_abandoned(&self) -> Option<MutexGuard<'_, T>> {
        (self.is_inherited() || self.inherit()).then(|| self.mutex.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn is_inherited(&self) -> bool {
        self.generation.load(Ordering::Relaxed) == generation()
    }

    /// No thread of this process can hold the mutex until this has returned true.
    #[cold]
    fn inherit(&self) -> bool {
        static TURNS: PerProcess<Mutex<()>> = PerProcess::new();
        let _turn = TURNS.get().lock();
        if !matches!(self.mutex.try_lock(), Err(TryLockError::WouldBlock)) {
            self.generation.store(generation(), Ordering::Relaxed);
        }
        self.is_inherited()
    }
}
