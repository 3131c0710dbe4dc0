//! Keeps the addresses of released objects from being used again for a while, so that a stale handle is refused and
//! names no newer object. The objects themselves end as usual.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

/// Of each type.
const KEPT: usize = 1024;

pub struct Released<T> {
    /// Each is null, or a [`Weak`].
    places: [AtomicPtr<T>; KEPT],
    count: AtomicUsize,
}

impl<T> Released<T> {
    pub const fn new() -> Self {
        Self { places: [const { AtomicPtr::new(std::ptr::null_mut()) }; KEPT], count: AtomicUsize::new(0) }
    }

    pub fn add(&self, object: &Arc<T>) {
        let place = &self.places[self.count.fetch_add(1, Ordering::Relaxed) % KEPT];
        let oldest = place.swap(Arc::downgrade(object).into_raw().cast_mut(), Ordering::AcqRel);
        if !oldest.is_null() {
            // SAFETY: it came from `into_raw`, and the swap has made it ours alone.
            drop(unsafe { Weak::from_raw(oldest) });
        }
    }
}
