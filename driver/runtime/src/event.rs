//! Events, and the graph of dependencies between them.
//!
//! An event that has not ended is kept alive by those it depends on, by the scheduler or by the thread that runs
//! it. Its status only ever falls. Callbacks run on the thread that changes the status, with no lock held.

use crate::context::Context;
use crate::error::catch_panic;
use crate::object::Header;
use crate::os::{self, Lock, now};
use crate::queue::Queue;
use crate::stream::{Progress, Stream};
use crate::trace::record::KernelKey;
use crate::{Result, ensure, scheduler};
use opencl_sys::*;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};

/// What an event stands for. It holds all that it needs to run.
pub trait Command: Send {
    /// Whether it is expected to take less time than handing it to another thread would.
    fn is_brief(&self) -> bool;
    fn run(&mut self) -> Result<()>;

    /// Whether [`Self::submit`] is brief, and leaves the command in flight.
    fn submits_at_once(&self) -> bool {
        false
    }

    /// Whether only later commands can tell, once it is submitted, that it has yet to end.
    fn is_quiet(&self) -> bool {
        false
    }

    /// Takes the place of [`Self::run`] on a discrete device's queue, whose earlier commands may still be in flight.
    fn submit(&mut self, stream: &Stream) -> Result<Progress> {
        stream.work.drain()?;
        self.run().map(|()| Progress::Done)
    }

    /// Its size in work-items or bytes, for the profiler.
    fn amount(&self) -> u64 {
        0
    }

    /// The kernel that it launches, for the profiler.
    fn kernel(&self) -> Option<KernelKey> {
        None
    }
}

type Callback = Box<dyn FnOnce(cl_int) + Send>;
type Events = SmallVec<[Arc<Event>; 2]>;

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub context: Arc<Context>,
    /// A user event has none.
    pub queue: Option<Arc<Queue>>,
    pub command_type: cl_command_type,
    status: AtomicI32,
    /// The dependencies that have not ended, and one more until all are known.
    unmet: AtomicUsize,
    dependency_failed: AtomicBool,
    has_sleepers: AtomicBool,
    generation: u32,
    /// Its number in its queue's [`Stream`], once it is in flight.
    ticket: AtomicU64,
    /// When each status was reached, indexed by it, if the queue profiles.
    times: [AtomicU64; 4],
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    command: Option<Box<dyn Command>>,
    dependents: Events,
    /// Each with the status that it waits for.
    callbacks: Vec<(cl_int, Callback)>,
}

impl Event {
    fn new(context: Arc<Context>, queue: Option<Arc<Queue>>, command_type: cl_command_type, status: cl_int) -> Self {
        Self {
            header: Header::default(),
            context,
            queue,
            command_type,
            status: status.into(),
            unmet: 1.into(),
            dependency_failed: false.into(),
            has_sleepers: false.into(),
            generation: os::generation(),
            ticket: 0.into(),
            times: Default::default(),
            state: Lock::default(),
        }
    }

    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self::new(context, None, CL_COMMAND_USER, CL_SUBMITTED))
    }

    /// An event that is held back until [`Self::launch`].
    pub(crate) fn queued(queue: &Arc<Queue>, kind: cl_command_type, command: Option<Box<dyn Command>>) -> Arc<Self> {
        let event = Self::new(queue.context.clone(), Some(queue.clone()), kind, CL_QUEUED);
        event.state.lock().command = command;
        event.note_time(CL_QUEUED);
        Arc::new(event)
    }

    /// The event of a command that began at `start`, and has just been done.
    pub(crate) fn complete(queue: &Arc<Queue>, kind: cl_command_type, start: u64) -> Arc<Self> {
        let mut event = Self::new(queue.context.clone(), Some(queue.clone()), kind, CL_COMPLETE);
        event.times = [start; 4].map(AtomicU64::new);
        event.note_time(CL_COMPLETE);
        Arc::new(event)
    }

    /// The event of a command that is about to be in flight.
    pub(crate) fn submitted(queue: &Arc<Queue>, kind: cl_command_type) -> Arc<Self> {
        let mut event = Self::new(queue.context.clone(), Some(queue.clone()), kind, CL_SUBMITTED);
        event.times = [if queue.is_profiled() { now() } else { 0 }; 4].map(AtomicU64::new);
        Arc::new(event)
    }

    /// The status, after a look at the device.
    pub fn poll(&self) -> cl_int {
        self.flight().inspect(|(queue, stream, _)| stream.look(queue));
        self.status()
    }

    fn flight(&self) -> Option<(&Queue, &Stream, u64)> {
        let (ticket, queue) = (self.ticket.load(SeqCst), self.queue.as_deref()?);
        Some((queue, queue.stream().filter(|_| ticket > 0 && !self.has_ended())?, ticket))
    }

    pub(crate) fn set_ticket(&self, ticket: u64) {
        self.ticket.store(ticket, SeqCst);
    }

    /// Whether the host has nothing more to do for it.
    pub(crate) fn has_left_host(&self) -> bool {
        self.has_ended() || self.ticket.load(SeqCst) > 0
    }

    /// Whether it is in flight on this queue, whose later commands will so follow it anyway.
    pub(crate) fn flies_on(&self, queue: &Queue) -> bool {
        self.flight().is_some_and(|(own, ..)| std::ptr::eq(own, queue))
    }

    fn hurry(&self) {
        self.flight().inspect(|(_, stream, ticket)| stream.hurry(*ticket));
    }

    pub fn status(&self) -> cl_int {
        self.status.load(SeqCst)
    }

    pub fn has_ended(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    /// When the event reached a status.
    pub fn time_of(&self, status: cl_int) -> Result<u64> {
        ensure!(self.is_profiled(), CL_PROFILING_INFO_NOT_AVAILABLE, "the event is not from a profiling queue");
        ensure!(self.status() == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE, "the event is not complete");
        Ok(self.times[status as usize].load(Relaxed))
    }

    /// Calls back once the status has fallen to `status`: with that, or with the error that ended the event.
    pub fn on_status(&self, status: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) {
        let mut state = self.state.lock();
        let current = self.status();
        if current > status {
            state.callbacks.push((status, Box::new(callback)));
            self.hurry();
        } else {
            drop(state);
            callback(if current < 0 { current } else { status });
        }
    }

    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(self.queue.is_none(), CL_INVALID_EVENT, "the event is not a user event");
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "the status {status} is neither CL_COMPLETE nor an error");
        ensure!(self.unmet.swap(0, AcqRel) == 1, CL_INVALID_OPERATION, "the event's status has already been set");
        self.clone().end(status, &|_| false);
        Ok(())
    }

    /// Returns when the event has ended, whether well or not.
    pub fn wait(&self) -> Result<()> {
        if !self.has_ended() {
            self.check_process()?;
            if !self.has_left_host() {
                scheduler::get().wait(self, None);
            }
            self.flight().inspect(|(queue, stream, ticket)| stream.wait(queue, *ticket));
        }
        Ok(())
    }

    /// A command that was under way at a fork never ends in the child.
    pub(crate) fn check_process(&self) -> Result<()> {
        let can_end = self.generation == os::generation() || self.queue.is_none() || self.has_ended();
        ensure!(can_end, CL_OUT_OF_RESOURCES, "the command was left unfinished by a fork");
        Ok(())
    }

    /// Commands of one lane run one after the other: an in-order queue is a lane, and so is any other event.
    pub(crate) fn lane(&self) -> usize {
        match &self.queue {
            Some(queue) if queue.is_in_order() => Arc::as_ptr(queue).addr(),
            _ => std::ptr::from_ref(self).addr(),
        }
    }

    /// Has the scheduler's sleepers woken when the event leaves the host. Returns whether it already has.
    pub(crate) fn ask_for_wake_up(&self) -> bool {
        self.has_sleepers.store(true, SeqCst);
        self.has_left_host()
    }

    pub(crate) fn depend_on(self: &Arc<Self>, other: &Event) {
        let mut state = other.state.lock();
        if self.queue.as_ref().is_some_and(|queue| other.flies_on(queue)) {
            return;
        }
        if !other.has_ended() {
            self.unmet.fetch_add(1, Relaxed);
            state.dependents.push(self.clone());
            other.hurry();
        } else if other.status() < 0 {
            self.dependency_failed.store(true, Relaxed);
        }
    }

    /// Lets a queued event go, now that all its dependencies are known. Returns it if it is ready to execute.
    pub(crate) fn launch(self: &Arc<Self>) -> Option<Arc<Self>> {
        let mut ready = None;
        // Another thread may have enqueued behind this event already.
        settle(smallvec![self.clone()], CL_COMPLETE, &mut |event| {
            if Arc::ptr_eq(&event, self) { ready = Some(event) } else { scheduler::get().submit(event) }
        });
        ready
    }

    /// Runs a ready command. Returns one that thereby became ready and that `suits` this thread.
    pub(crate) fn execute(self: Arc<Self>, suits: &dyn Fn(&Event) -> bool) -> Option<Arc<Self>> {
        // Nobody sees a command in flight begin, and it may be far back in its stream.
        if self.queue.as_ref().is_some_and(|queue| queue.stream().is_none()) {
            call_back(self.advance(CL_RUNNING).0, CL_RUNNING);
        }
        let (queue, command) = (self.queue.as_ref().expect("a command has a queue"), self.state.lock().command.take());
        // The command is dropped in here, so that whoever sees the event end also sees its memory released.
        let result = catch_panic(|| match (queue.stream(), command) {
            (Some(stream), Some(command)) => queue.submit(stream, &self, command),
            (_, command) => queue.run(self.command_type, { command }.as_deref_mut()).map(|()| Progress::Done),
        });
        match result {
            Ok(Progress::InFlight) => self.take_off(suits),
            Ok(Progress::Done) => self.end(CL_COMPLETE, suits),
            Err(error) => self.clone().end(queue.note_submission_failure(error), suits),
        }
    }

    /// Releases the dependents on the same queue, and leaves the others to the landing.
    fn take_off(&self, suits: &dyn Fn(&Event) -> bool) -> Option<Arc<Self>> {
        let mut state = self.state.lock();
        let follows = |other: &Arc<Self>| other.queue.as_ref().map(Arc::as_ptr) == self.queue.as_ref().map(Arc::as_ptr);
        let (followers, others) = std::mem::take(&mut state.dependents).into_iter().partition(follows);
        state.dependents = others;
        if !state.dependents.is_empty() || !state.callbacks.is_empty() {
            self.hurry();
        }
        drop(state);
        self.wake_sleepers();
        release(followers, Vec::new(), CL_COMPLETE, suits)
    }

    /// Ends an event that was in flight, which began and ended on the device at these times. Returns what is left to
    /// do when no lock is held.
    pub(crate) fn land(self: Arc<Self>, status: cl_int, times: Option<(u64, u64)>) -> impl FnOnce() {
        [CL_RUNNING, CL_COMPLETE].into_iter().for_each(|passed| self.note_time(passed));
        if let Some((start, end)) = times {
            // The two clocks may disagree a little.
            let shift = self.times[CL_SUBMITTED as usize].load(Relaxed).saturating_sub(start);
            self.times[CL_RUNNING as usize].store(start + shift, Relaxed);
            self.times[CL_COMPLETE as usize].store(end.max(start) + shift, Relaxed);
        }
        let (callbacks, dependents) = self.lower(status);
        move || {
            release(dependents, callbacks, status, &|_| false);
            drop(self);
        }
    }

    fn end(self: Arc<Self>, status: cl_int, suits: &dyn Fn(&Event) -> bool) -> Option<Arc<Self>> {
        let (callbacks, dependents) = self.advance(status);
        release(dependents, callbacks, status, suits)
    }

    /// Lowers the status. Returns the callbacks that are due, and the dependents if this is the end.
    fn advance(&self, status: cl_int) -> (Vec<(cl_int, Callback)>, Events) {
        (status.max(CL_COMPLETE)..self.status()).rev().for_each(|passed| self.note_time(passed));
        self.lower(status)
    }

    fn lower(&self, status: cl_int) -> (Vec<(cl_int, Callback)>, Events) {
        let mut state = self.state.lock();
        self.status.store(status, SeqCst);
        let mut callbacks: Vec<_> = state.callbacks.extract_if(.., |(awaited, _)| status <= *awaited).collect();
        callbacks.sort_by_key(|(awaited, _)| -awaited);
        if status > CL_COMPLETE {
            return (callbacks, Events::new());
        }
        let dependents = std::mem::take(&mut state.dependents);
        drop(state);
        self.wake_sleepers();
        (callbacks, dependents)
    }

    fn wake_sleepers(&self) {
        if self.has_sleepers.load(SeqCst) {
            scheduler::get().wake_waiters();
        }
    }

    fn is_profiled(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.is_profiled())
    }

    fn note_time(&self, status: cl_int) {
        if self.is_profiled() {
            self.times[status as usize].store(now(), Relaxed);
        }
    }
}

impl Drop for Event {
    /// Nobody can complete a user event that is gone, so what waits for it fails.
    fn drop(&mut self) {
        if !self.has_ended() {
            let dependents = std::mem::take(&mut self.state.lock().dependents);
            settle(dependents, CL_INVALID_EVENT, &mut |event| scheduler::get().submit(event));
        }
    }
}

/// Tells an event's dependents and callbacks of its status. Returns a dependent that is ready and `suits` this thread.
fn release(
    dependents: Events,
    callbacks: Vec<(cl_int, Callback)>,
    status: cl_int,
    suits: &dyn Fn(&Event) -> bool,
) -> Option<Arc<Event>> {
    let mut next = None;
    settle(dependents, status, &mut |event| {
        // A slow callback must not hold up the next command.
        if next.is_none() && callbacks.is_empty() && suits(&event) {
            next = Some(event);
        } else {
            scheduler::get().submit(event);
        }
    });
    call_back(callbacks, status);
    next
}

/// Tells events that one of their dependencies has ended with `status`, and hands those that can now run to
/// `ready`. Those with nothing to run end here, in a loop, since a chain of them may be long.
fn settle(events: Events, status: cl_int, ready: &mut dyn FnMut(Arc<Event>)) {
    let mut told: SmallVec<[_; 2]> = events.into_iter().rev().map(|event| (event, status)).collect();
    let mut due = Vec::new();
    while let Some((event, status)) = told.pop() {
        if status < 0 {
            event.dependency_failed.store(true, Relaxed);
        }
        if event.unmet.fetch_sub(1, AcqRel) > 1 {
            continue;
        }
        let failed = event.dependency_failed.load(Acquire);
        let status = match event.state.lock().command {
            _ if failed => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            Some(_) => CL_SUBMITTED,
            None => CL_COMPLETE,
        };
        if failed {
            let abandoned = event.state.lock().command.take();
            drop(abandoned);
        }
        let (callbacks, dependents) = event.advance(status);
        told.extend(dependents.into_iter().rev().map(|dependent| (dependent, status)));
        if status == CL_SUBMITTED {
            call_back(callbacks, status);
            ready(event);
        } else if !callbacks.is_empty() {
            // The event stays alive for its callbacks.
            due.push((event, callbacks, status));
        }
    }
    due.into_iter().for_each(|(_event, callbacks, status)| call_back(callbacks, status));
}

fn call_back(callbacks: Vec<(cl_int, Callback)>, status: cl_int) {
    for (awaited, callback) in callbacks {
        callback(if status < 0 { status } else { awaited });
    }
}
