//! The pool's threads. An idle one watches a cache line of its own for a while, then sleeps, and then ends.
//!
//! A job goes straight to the workers that watch, and its owner keeps their accounts. So launches that follow each
//! other closely take the scheduler's lock twice each, however many cores they run on.

use super::job::Job;
use super::{Guard, HOME, SPIN, Scheduler, State, spin_until};
use crate::os::{self, Berth, THREADS, now};
use std::ptr::{dangling_mut, from_ref, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The most workers that one thread wakes at a time, since each costs it a system call.
const FAN_OUT: usize = 3;
/// How long one sleeps before it ends. A process whose own threads have all ended would otherwise last for ever.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);
/// In an inbox: there is work on offer.
const LOOK: *mut Job<'static> = dangling_mut();

/// Filled only under the scheduler's lock. Aligned so that no two share a pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Inbox(AtomicPtr<Job<'static>>);

pub struct Worker {
    thread: Thread,
    inbox: &'static Inbox,
    status: Status,
    /// From when it falls asleep until it is awake.
    berth: Option<Berth>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// Counted as busy or as looking.
    Active,
    Watching,
    /// To the job at this address. It counts as busy, and watches again once it has helped.
    Lent(usize),
    Asleep,
    /// Its place is free.
    Ended,
}

/// What a thread that recruits does next. One that stops leaves its core free for a worker.
#[derive(Clone, Copy)]
pub enum Caller {
    RunsOn,
    Stops,
}

fn lent_to(job: &Job) -> Status {
    Status::Lent(from_ref(job).addr())
}

impl State {
    /// Hands a job to as many watching workers as there are seats and free cores. Returns how many.
    pub(super) fn lend(&mut self, job: &'static Job<'static>, seats: usize) -> usize {
        let watches = |worker: &Worker| worker.status == Status::Watching;
        let free_cores = THREADS.saturating_sub(self.busy + self.looking);
        let count = self.workers.iter().filter(|worker| watches(worker)).count().min(seats).min(free_cores);
        job.expect(count);
        self.busy += count;
        for worker in self.workers.iter_mut().filter(|worker| watches(worker)).take(count) {
            worker.status = lent_to(job);
            worker.inbox.0.store(from_ref(job).cast_mut(), Ordering::Release);
        }
        count
    }

    /// Takes a job out of the inboxes of those that have not seen it, as they lost their core. Returns how many.
    pub(super) fn recall(&self, job: &'static Job<'static>) -> usize {
        let takes_out = |worker: &&Worker| !worker.inbox.0.swap(null_mut(), Ordering::Relaxed).is_null();
        self.workers.iter().filter(|worker| worker.status == lent_to(job)).filter(takes_out).count()
    }

    /// For a job that its helpers have left.
    pub(super) fn take_back(&mut self, job: &Job) {
        for worker in self.workers.iter_mut().filter(|worker| worker.status == lent_to(job)) {
            worker.status = Status::Watching;
            self.busy -= 1;
        }
    }
}

impl Scheduler {
    /// Calls on workers, or starts some, if too few threads are looking. Returns those that the caller must wake.
    pub(super) fn recruit(&'static self, state: &mut State, caller: Caller) -> Vec<Thread> {
        let wanted = state.on_offer().min(THREADS.saturating_sub(state.busy)).min(state.looking + FAN_OUT);
        let mut sleepers = Vec::new();
        while state.looking < wanted {
            let first = |status| state.workers.iter().position(|worker| worker.status == status);
            if let Some(index) = first(Status::Watching).or_else(|| first(Status::Asleep)) {
                let worker = &mut state.workers[index];
                match std::mem::replace(&mut worker.status, Status::Active) {
                    Status::Asleep => {
                        if let (Some(berth), Caller::RunsOn) = (&mut worker.berth, caller) {
                            berth.keep_clear_of_caller();
                        }
                        sleepers.push(worker.thread.clone());
                    }
                    _ => worker.inbox.0.store(LOOK, Ordering::Relaxed),
                }
            } else {
                let index = first(Status::Ended).unwrap_or(state.workers.len());
                match os::spawn_thread("cruller worker", move || self.work(index)) {
                    Ok(started) if let Some(worker) = state.workers.get_mut(index) => {
                        (worker.thread, worker.status) = (started.thread().clone(), Status::Active)
                    }
                    Ok(started) => state.workers.push(Worker {
                        thread: started.thread().clone(),
                        inbox: Box::leak(Box::default()),
                        status: Status::Active,
                        berth: None,
                    }),
                    Err(error) => {
                        log::warn!("cannot start a worker, so waiting threads do the work: {error}");
                        self.ended.notify_all();
                        break;
                    }
                }
            }
            state.looking += 1;
        }
        sleepers
    }

    fn work(&'static self, index: usize) {
        HOME.set(index + 1);
        let mut state = self.state.lock();
        while state.workers[index].status != Status::Ended {
            state = if let Some(work) = state.take(None) {
                self.perform(state, work, None)
            } else if let Some(&(_, from)) = state.ready.front().filter(|_| state.busy < *THREADS) {
                self.spin(state, from, || false)
            } else {
                self.rest(state, index)
            };
        }
    }

    /// For a looking worker that has found nothing. It returns looking again, or ended.
    fn rest(&'static self, mut state: Guard, index: usize) -> Guard {
        state.looking -= 1;
        let watchers = state.workers.iter().filter(|worker| worker.status == Status::Watching).count();
        // When all is quiet, one core is left to the application.
        if state.busy.max(1) + watchers < *THREADS {
            state.workers[index].status = Status::Watching;
            state = self.watch(state, index);
            match std::mem::replace(&mut state.workers[index].status, Status::Active) {
                Status::Active => return state,
                // The job's other helpers take long, and there may be work elsewhere.
                Status::Lent(_) => {
                    (state.busy, state.looking) = (state.busy - 1, state.looking + 1);
                    return state;
                }
                Status::Watching | Status::Asleep | Status::Ended => {}
            }
        }
        state.workers[index].status = Status::Asleep;
        state.workers[index].berth = Some(Berth::here());
        let start = Instant::now();
        while state.workers[index].status == Status::Asleep {
            let Some(left) = LONGEST_SLEEP.checked_sub(start.elapsed()) else {
                state.workers[index].status = Status::Ended;
                break;
            };
            drop(state);
            thread::park_timeout(left);
            state = self.state.lock();
        }
        state.workers[index].berth = None;
        state
    }

    /// Helps with the jobs that come, until told to look or until none has come for a while. The inbox is then empty.
    fn watch(&'static self, mut state: Guard, index: usize) -> Guard {
        let inbox = &state.workers[index].inbox.0;
        let has_mail = || !inbox.load(Ordering::Relaxed).is_null();
        loop {
            drop(state);
            while spin_until(now() + SPIN, has_mail) {
                match inbox.swap(null_mut(), Ordering::Acquire) {
                    LOOK => return self.state.lock(),
                    job if job.is_null() => {}
                    // SAFETY: a job expects each worker that takes it from an inbox.
                    job => unsafe { self.help(job) },
                }
            }
            state = self.state.lock();
            if !has_mail() {
                return state;
            }
        }
    }
}
