//! Work that one thread shares with others.

use super::{Caller, GRACE, LANE, Offer, SPIN, Scheduler, spin_until};
use crate::error::catch_panic;
use crate::os::{Lock, now};
use crate::{Error, Result};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A bit of [`Job::helpers`].
const OWNER_SLEEPS: usize = 1 << (usize::BITS - 1);

pub struct Job<'a> {
    body: &'a (dyn Fn() -> Result<()> + Sync),
    /// Grows only under the scheduler's lock.
    helpers: AtomicUsize,
    failure: Lock<Option<Error>>,
}

impl Job<'_> {
    pub(super) fn expect(&self, helpers: usize) {
        self.helpers.fetch_add(helpers, Ordering::Relaxed);
    }

    fn is_alone(&self) -> bool {
        self.helpers.load(Ordering::Acquire) & !OWNER_SLEEPS == 0
    }
}

impl Scheduler {
    /// Runs `body` on this thread and on up to `helpers` others. A call should return only when no work is left.
    pub fn share(&'static self, helpers: usize, body: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        let job = Job { body, helpers: AtomicUsize::new(0), failure: Lock::default() };
        // SAFETY: nothing below unwinds, and we return only when nobody can find the job and its helpers have left.
        let shared: &'static Job<'static> = unsafe { &*(&raw const job).cast() };
        let lane = LANE.get();
        let newcomer = usize::from(lane.is_none());
        let mut state = self.state.lock();
        state.busy += newcomer;
        match helpers - state.lend(shared, helpers) {
            0 => drop(state),
            seats => {
                state.offers.push(Offer { job: shared, lane, seats });
                self.announce(state);
            }
        }

        let result = catch_panic(body);

        spin_until(now() + GRACE, || job.is_alone());
        let mut state = self.state.lock();
        state.withdraw(shared);
        if !job.is_alone() {
            job.helpers.fetch_sub(state.recall(shared), Ordering::Relaxed);
            drop(state);
            spin_until(now() + SPIN, || job.is_alone());
            state = self.state.lock();
            while job.helpers.fetch_or(OWNER_SLEEPS, Ordering::Acquire) & !OWNER_SLEEPS > 0 {
                state = self.sleep(state);
            }
        }
        state.take_back(shared);
        state.busy -= newcomer;
        self.release(state, Caller::RunsOn);
        result.and(job.failure.lock().take().map_or(Ok(()), Err))
    }

    /// # Safety
    /// The job must expect this helper. It may be gone on return.
    pub(super) unsafe fn help(&self, job: *const Job<'static>) {
        // SAFETY: the owner waits for its helpers to leave, which is the last thing that they do to the job.
        let job = unsafe { &*job };
        if let Err(error) = catch_panic(job.body) {
            *job.failure.lock() = Some(error);
        }
        if job.helpers.fetch_sub(1, Ordering::Release) == OWNER_SLEEPS + 1 {
            self.wake_waiters();
        }
    }
}
