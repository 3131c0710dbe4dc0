//! Decides which thread runs what.
//!
//! There are two kinds of work: a command whose dependencies are met, and a *job*, by which the thread that runs a
//! command asks others to help. There are two kinds of thread: our workers, and the application's threads while
//! they wait. A waiter takes only work of the [lane](Event::lane) that it waits for, so it is never late for
//! having taken someone else's.
//!
//! Invariant: while work is on offer and a core is free, some thread is looking for work. Each thread that offers
//! work, takes some or stops looking calls [`Scheduler::recruit`], so threads wake in a tree.

use crate::error::catch_panic;
use crate::event::Event;
use crate::os::{self, Lock, PerProcess, THREADS, now};
use crate::{Error, Result};
use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::thread::{self, Thread};

/// How long a thread with nothing to do looks for work before it sleeps, in nanoseconds.
const SPIN: u64 = 150_000;
/// How long workers leave a new command to the thread that enqueued it, which is often about to wait for it.
const GRACE: u64 = 10_000;

/// The most workers that one thread wakes at a time, since each costs it a system call.
const FAN_OUT: usize = 3;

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
    /// Changes when there is new work, so that spinning threads need not take the lock.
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
    /// The threads that are spinning, or have been woken to.
    looking: usize,
    workers: Vec<Thread>,
    sleeping_workers: BTreeSet<usize>,
    /// The threads that sleep on `ended`.
    sleepers: usize,
}

struct Job<'a> {
    body: &'a (dyn Fn() -> Result<()> + Sync),
    /// Changes only under the scheduler's lock.
    helpers: AtomicUsize,
    failure: Lock<Option<Error>>,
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
        offer.job.helpers.fetch_add(1, Ordering::Relaxed);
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

    /// Works towards `awaited` until it has ended. `first` is a ready command for this thread to begin with.
    pub fn wait(&'static self, awaited: &Event, first: Option<Arc<Event>>) {
        let mut state = self.state.lock();
        state.looking += 1;
        if let Some(event) = first {
            state = self.perform(state, Work::Command(event), Some(awaited));
        }
        let mut deadline = now() + SPIN;
        while !awaited.has_ended() {
            if let Some(work) = state.take(Some(awaited)) {
                state = self.perform(state, work, Some(awaited));
                deadline = now() + SPIN;
            } else if state.busy < *THREADS && state.on_offer() == 0 && now() < deadline {
                state = self.spin(state, deadline, || awaited.has_ended());
            } else {
                state.looking -= 1;
                self.recruit(&mut state).iter().for_each(Thread::unpark);
                if !awaited.ask_for_wake_up() {
                    state = self.sleep(state);
                }
                state.looking += 1;
            }
        }
        state.looking -= 1;
        self.release(state);
    }

    /// Wakes the threads that sleep until something ends.
    pub fn wake_waiters(&self) {
        // Once we hold the lock, a thread that has decided to sleep does.
        drop(self.state.lock());
        self.ended.notify_all();
    }

    /// Runs `body` on this thread and on up to `helpers` others. Once one call has returned, no more begin.
    pub fn share(&'static self, helpers: usize, body: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        let job = Job { body, helpers: AtomicUsize::new(0), failure: Lock::default() };
        let lane = LANE.get();
        let newcomer = usize::from(lane.is_none());
        let mut state = self.state.lock();
        state.busy += newcomer;
        // SAFETY: nothing below unwinds, and we return only when the offer is withdrawn and its helpers have left.
        state.offers.push(Offer { job: unsafe { &*(&raw const job).cast() }, lane, seats: helpers });
        self.announce(state);

        let result = catch_panic(body);

        let mut state = self.state.lock();
        state.withdraw(&job);
        let (deadline, alone) = (now() + SPIN, || job.helpers.load(Ordering::Acquire) == 0);
        while !alone() {
            state = if now() < deadline { self.spin(state, deadline, alone) } else { self.sleep(state) };
        }
        state.busy -= newcomer;
        self.release(state);
        result.and(job.failure.lock().take().map_or(Ok(()), Err))
    }

    fn work(&'static self, index: usize) -> ! {
        HOME.set(index + 1);
        let mut state = self.state.lock();
        let mut deadline = now() + SPIN;
        loop {
            // When all is quiet, one core is left to the application.
            let has_core = state.busy.max(1) + state.looking <= *THREADS;
            if let Some(work) = state.take(None) {
                state = self.perform(state, work, None);
                deadline = now() + SPIN;
            } else if let Some(&(_, from)) = state.ready.front().filter(|_| state.busy < *THREADS) {
                state = self.spin(state, from, || false);
            } else if has_core && now() < deadline {
                state = self.spin(state, deadline, || false);
            } else {
                state.looking -= 1;
                state.sleeping_workers.insert(index);
                while state.sleeping_workers.contains(&index) {
                    drop(state);
                    thread::park();
                    state = self.state.lock();
                }
                deadline = now() + SPIN;
            }
        }
    }

    /// Does the work that a looking thread has taken, and returns with the thread looking again.
    fn perform(&'static self, mut state: Guard, work: Work, awaited: Option<&Event>) -> Guard {
        state.looking -= 1;
        state.busy += 1;
        self.release(state);
        let mut state = match work {
            Work::Command(event) => {
                let suits = |next: &Event| awaited.is_none_or(|goal| !goal.has_ended() && goal.lane() == next.lane());
                let (outer, mut next) = (LANE.get(), Some(event));
                while let Some(event) = next {
                    LANE.set(Some(event.lane()));
                    next = event.execute(&suits);
                }
                LANE.set(outer);
                self.state.lock()
            }
            Work::Job(pointer) => {
                // SAFETY: the job's owner waits for its helpers to leave, and then for the lock that we leave under.
                let job = unsafe { &*pointer };
                if let Err(error) = catch_panic(job.body) {
                    *job.failure.lock() = Some(error);
                }
                let mut state = self.state.lock();
                state.withdraw(pointer);
                if job.helpers.fetch_sub(1, Ordering::Release) == 1 && state.sleepers > 0 {
                    self.ended.notify_all();
                }
                state
            }
        };
        state.busy -= 1;
        state.looking += 1;
        state
    }

    fn announce(&'static self, state: Guard) {
        self.news.fetch_add(1, Ordering::Relaxed);
        self.release(state);
    }

    /// Restores the invariant and unlocks.
    fn release(&'static self, mut state: Guard) {
        let recruits = self.recruit(&mut state);
        drop(state);
        recruits.iter().for_each(Thread::unpark);
    }

    /// Starts workers, or picks sleeping ones for the caller to wake, if too few threads are looking.
    fn recruit(&'static self, state: &mut State) -> Vec<Thread> {
        let wanted = state.on_offer().min(THREADS.saturating_sub(state.busy)).min(state.looking + FAN_OUT);
        let mut recruits = Vec::new();
        while state.looking < wanted {
            if let Some(index) = state.sleeping_workers.pop_first() {
                recruits.push(state.workers[index].clone());
            } else {
                let index = state.workers.len();
                match os::spawn_thread("cruller worker", move || self.work(index)) {
                    Ok(worker) => state.workers.push(worker.thread().clone()),
                    Err(error) => {
                        log::warn!("cannot start a worker, so waiting threads do the work: {error}");
                        self.ended.notify_all();
                        break;
                    }
                }
            }
            state.looking += 1;
        }
        recruits
    }

    /// Unlocks until there is news, `done` holds or the deadline passes.
    fn spin(&'static self, state: Guard, deadline: u64, done: impl Fn() -> bool) -> Guard {
        let (seen, start) = (self.news.load(Ordering::Relaxed), now());
        drop(state);
        while self.news.load(Ordering::Relaxed) == seen && !done() {
            match now() {
                time if time >= deadline => break,
                // The thread that we wait for may need this very core.
                time if time - start > 2 * GRACE => thread::yield_now(),
                _ => std::hint::spin_loop(),
            }
        }
        self.state.lock()
    }

    fn sleep(&'static self, mut state: Guard) -> Guard {
        state.sleepers += 1;
        state = self.ended.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        state
    }
}
