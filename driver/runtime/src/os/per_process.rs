//! State that a forked child must not share. The child has none of our threads, and any lock may have been held
//! at the fork, so it abandons the parent's values and makes its own.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// 0 in the process that loaded the driver, and higher in each child than in its parent.
#[inline]
pub fn generation() -> u32 {
    if !IS_WATCHING.load(Ordering::Acquire) {
        watch();
    }
    GENERATION.load(Ordering::Relaxed)
}

/// A `Once` could be caught midway by a fork. Threads that race here only add the handler twice.
#[cold]
fn watch() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler is async-signal-safe, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    IS_WATCHING.store(true, Ordering::Release);
}

/// A static that each process makes on first use, and never drops.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Default + Sync> PerProcess<T> {
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn get(&self) -> &T {
        loop {
            let current = self.0.load(Ordering::Acquire);
            // SAFETY: a published value is never freed.
            if let Some((made_in, value)) = unsafe { current.as_ref() }
                && *made_in == generation()
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((generation(), T::default())));
            if self.0.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: nobody else has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}
