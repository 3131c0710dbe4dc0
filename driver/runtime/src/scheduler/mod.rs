//! Decides which thread runs what.
//!
//! There are two kinds of work: a command whose dependencies are met, and a *job*, by which the thread that runs a
//! command asks others to help. There are two kinds of thread: our workers, and the application's threads while
//! they wait. A waiter takes only work of the [lane](Event::lane) that it waits for, so it is never late for
//! having taken someone else's.
//!
//! Invariant: while work is on offer and a core is free, some thread is looking for work. Each thread that offers
//! work, takes some or stops looking calls [`Scheduler::recruit`], so threads wake in a tree.

mod job;
mod workers;

use crate::event::Event;
use crate::os::{Lock, PerProcess, THREADS, now};
use job::Job;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use workers::{Caller, Worker};

/// How long a thread with nothing to do looks for work before it sleeps, in nanoseconds.
const SPIN: u64 = 150_000;
/// How long workers leave a new command to the thread that enqueued it, which is often about to wait for it.
const GRACE: u64 = 10_000;

static SCHEDULER: PerProcess<Scheduler> = PerProcess::new();

thread_local! {
    /// The lane of the command that this thread is running.
    static LANE: Cell<Option<usize>> = const { Cell::new(None) };
    static HOME: Cell<usize> = const { Cell::new(0) };
}

pub fn get() -> &'static Scheduler {
    SCHEDULER.get()
}

/// A number that stays with this thread, and that threads which work together seldom share.
pub fn home() -> usize {
    HOME.get()
}

#[derive(Default)]
pub struct Scheduler {
    state: Lock<State>,
    /// Changes when there is new work, so that looking threads need not take the lock.
    news: AtomicU32,
    /// Where threads sleep until an event or a job ends.
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the time from which workers may take it.
    ready: VecDeque<(Arc<Event>, u64)>,
    offers: Vec<Offer>,
    /// The threads that are working.
    busy: usize,
    /// How many of those stand for the compiler.
    compilers: usize,
    /// The threads that will find what is on offer without being called.
    looking: usize,
    workers: Vec<Worker>,
}

/// The job lives until its offer is withdrawn and it has no helpers, whatever the lifetime says.
struct Offer {
    job: &'static Job<'static>,
    lane: Option<usize>,
    seats: usize,
}

enum Work {
    Command(Arc<Event>),
    Job(*const Job<'static>),
}

pub struct FreeCore(&'static Scheduler);

impl Drop for FreeCore {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.busy, state.compilers) = (state.busy - 1, state.compilers - 1);
        self.0.release(state, Caller::Stops);
    }
}

type Guard = MutexGuard<'static, State>;

impl State {
    /// Finds work for a worker, or for a thread that waits for `awaited`.
    fn take(&mut self, awaited: Option<&Event>) -> Option<Work> {
        let lane = awaited.map(Event::lane);
        let command = match lane {
            Some(lane) => self.ready.iter().position(|(event, _)| event.lane() == lane),
            None if self.busy >= *THREADS => return None,
            None => self.ready.front().filter(|(_, from)| *from <= now()).map(|_| 0),
        };
        if let Some((event, _)) = command.and_then(|index| self.ready.remove(index)) {
            return Some(Work::Command(event));
        }
        let offer = self.offers.iter_mut().find(|offer| offer.seats > 0 && (lane.is_none() || offer.lane == lane))?;
        offer.seats -= 1;
        offer.job.expect(1);
        Some(Work::Job(offer.job))
    }

    /// The number of threads that could find work.
    fn on_offer(&self) -> usize {
        self.ready.len() + self.offers.iter().map(|offer| offer.seats).sum::<usize>()
    }

    fn withdraw(&mut self, job: *const Job) {
        self.offers.retain(|offer| !std::ptr::addr_eq(offer.job, job));
    }
}

impl Scheduler {
    /// Has a ready command run by some thread.
    pub fn submit(&'static self, event: Arc<Event>) {
        let mut state = self.state.lock();
        state.ready.push_back((event, now() + GRACE));
        self.announce(state);
    }

    /// Works towards `awaited` until it has left the host. `first` is a ready command for this thread to begin with.
    pub fn wait(&'static self, awaited: &Event, first: Option<Arc<Event>>) {
        let mut state = self.state.lock();
        state.looking += 1;
        if let Some(event) = first {
            state = self.perform(state, Work::Command(event), Some(awaited));
        }
        let mut deadline = now() + SPIN;
        while !awaited.has_left_host() {
            if let Some(work) = state.take(Some(awaited)) {
                state = self.perform(state, work, Some(awaited));
                deadline = now() + SPIN;
            } else if state.busy < *THREADS && state.on_offer() == 0 && now() < deadline {
                state = self.spin(state, deadline, || awaited.has_left_host());
            } else {
                state.looking -= 1;
                self.recruit(&mut state, Caller::Stops).iter().for_each(Thread::unpark);
                if !awaited.ask_for_wake_up() {
                    state = self.sleep(state);
                }
                state.looking += 1;
            }
        }
        state.looking -= 1;
        self.release(state, Caller::RunsOn);
    }

    /// Keeps a core free for the compiler. A helper that lost its core in the middle of a batch would hold up its launch.
    pub fn leave_a_core(&'static self) -> Option<FreeCore> {
        let mut state = self.state.lock();
        (state.compilers < *THREADS / 2).then(|| {
            (state.busy, state.compilers) = (state.busy + 1, state.compilers + 1);
            FreeCore(self)
        })
    }

    /// Wakes the threads that sleep until something ends.
    pub fn wake_waiters(&self) {
        // Once we hold the lock, a thread that has decided to sleep does.
        drop(self.state.lock());
        self.ended.notify_all();
    }

    /// Does the work that a looking thread has taken, and returns with the thread looking again.
    fn perform(&'static self, mut state: Guard, work: Work, awaited: Option<&Event>) -> Guard {
        state.looking -= 1;
        state.busy += 1;
        self.release(state, Caller::RunsOn);
        let mut state = match work {
            Work::Command(event) => {
                let suits =
                    |next: &Event| awaited.is_none_or(|goal| !goal.has_left_host() && goal.lane() == next.lane());
                let (outer, mut next) = (LANE.get(), Some(event));
                while let Some(event) = next {
                    LANE.set(Some(event.lane()));
                    next = event.execute(&suits);
                }
                LANE.set(outer);
                self.state.lock()
            }
            Work::Job(job) => {
                // SAFETY: taking the seat made the job expect this thread.
                unsafe { self.help(job) };
                self.state.lock()
            }
        };
        state.busy -= 1;
        state.looking += 1;
        state
    }

    fn announce(&'static self, state: Guard) {
        self.news.fetch_add(1, Ordering::Relaxed);
        self.release(state, Caller::RunsOn);
    }

    /// Restores the invariant and unlocks.
    fn release(&'static self, mut state: Guard, caller: Caller) {
        let recruits = self.recruit(&mut state, caller);
        drop(state);
        recruits.iter().for_each(Thread::unpark);
    }

    /// Unlocks until there is news, `done` holds or the deadline passes.
    fn spin(&'static self, state: Guard, deadline: u64, done: impl Fn() -> bool) -> Guard {
        let seen = self.news.load(Ordering::Relaxed);
        drop(state);
        spin_until(deadline, || self.news.load(Ordering::Relaxed) != seen || done());
        self.state.lock()
    }

    fn sleep(&'static self, state: Guard) -> Guard {
        self.ended.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns whether `done` held before the deadline.
fn spin_until(deadline: u64, done: impl Fn() -> bool) -> bool {
    let start = now();
    while !done() {
        match now() {
            time if time >= deadline => return false,
            // The thread that we wait for may need this very core.
            time if time - start > 2 * GRACE => thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
    true
}
