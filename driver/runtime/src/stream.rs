//! The commands that a queue has handed to a discrete device, and that are not yet known to be done: its *flights*.
//!
//! The device runs them in order, so the queue's next command need not wait for them. A flight *lands* when some
//! thread sees that the device has passed a mark behind it: a thread that waits or asks, or else the stream's
//! watcher. Only a flight with an event pays for a mark of its own. Flights are numbered from 1 by their *tickets*.

use crate::device::RootDevice;
use crate::discrete::{DeviceStream, Mark, pause};
use crate::error::catch_panic;
use crate::event::{Command, Event};
use crate::os::{self, Lock, now};
use crate::queue::Queue;
use crate::{Error, Result, error};
use opencl_sys::CL_COMPLETE;
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

/// How often the watcher looks while nothing waits for a flight, and how many looks at an empty stream end it.
const LEISURE: Duration = Duration::from_millis(2);
const IDLE_LOOKS: u32 = 50;

/// How far a command has come when it has been submitted.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// The stream has been drained, and the command is done.
    Done,
    InFlight,
}

pub struct Stream {
    pub device: &'static RootDevice,
    pub work: Box<dyn DeviceStream>,
    state: Lock<State>,
    /// Held from taking flights to ending their events, so that whoever finds a flight gone finds its event ended.
    landing: Lock<()>,
}

#[derive(Default)]
struct State {
    flights: VecDeque<Flight>,
    landed: u64,
    /// By ascending ticket.
    marks: VecDeque<(u64, Arc<dyn Mark>)>,
    /// The last ticket that a callback or another queue waits for.
    awaited: u64,
    /// The last ticket of a flight that is not [quiet](Command::is_quiet), or that has an event.
    last_visible: u64,
    /// The last ticket of one that the application has been told is done.
    last_promised: u64,
    watcher: Option<Thread>,
}

struct Flight {
    /// It keeps its memory alive.
    command: Box<dyn Command>,
    event: Option<Arc<Event>>,
    /// On a queue that profiles.
    start: Option<Box<dyn Mark>>,
}

impl State {
    fn last_ticket(&self) -> u64 {
        self.landed + self.flights.len() as u64
    }

    /// The first mark behind a flight, and its own ticket.
    fn mark_behind(&mut self, ticket: u64, work: &dyn DeviceStream) -> Result<(u64, Arc<dyn Mark>)> {
        let index = self.marks.partition_point(|mark| mark.0 < ticket);
        if index == self.marks.len() {
            self.marks.push_back((self.last_ticket(), work.mark(false)?.into()));
        }
        Ok(self.marks[index].clone())
    }
}

impl Stream {
    pub(crate) fn new(device: &'static RootDevice, work: Box<dyn DeviceStream>) -> Self {
        Self { device, work, state: Lock::default(), landing: Lock::default() }
    }

    pub(crate) fn last_ticket(&self) -> u64 {
        self.state.lock().last_ticket()
    }

    /// Whether the application would see no difference if every flight had landed.
    pub(crate) fn is_quiet(&self) -> bool {
        let state = self.state.lock();
        state.last_visible <= state.landed
    }

    /// Notes that the application takes all flights so far to have landed.
    pub(crate) fn promise(&self) {
        let mut state = self.state.lock();
        state.last_promised = state.last_ticket();
    }

    pub(crate) fn keep_promises(&self, queue: &Queue) {
        let ticket = self.state.lock().last_promised;
        self.wait(queue, ticket);
    }

    /// Notes a command that has been submitted. `start` is a timed mark before it.
    pub(crate) fn add(
        &self,
        queue: &Arc<Queue>,
        command: Box<dyn Command>,
        event: Option<&Arc<Event>>,
        start: Option<Box<dyn Mark>>,
    ) {
        let mut state = self.state.lock();
        let ticket = state.last_ticket() + 1;
        // If this fails, so will the mark that a waiter makes.
        let end = event.and_then(|_| self.work.mark(start.is_some()).ok());
        state.marks.extend(end.map(|mark| (ticket, mark.into())));
        event.inspect(|event| event.set_ticket(ticket));
        if event.is_some() || !command.is_quiet() {
            state.last_visible = ticket;
        }
        state.flights.push_back(Flight { command, event: event.cloned(), start });
        if state.watcher.is_none() {
            let queue = queue.clone();
            // Without a watcher, flights still land when they are waited for.
            let watcher = os::spawn_thread("cruller stream", move || queue.stream().map(|it| it.watch(&queue)));
            state.watcher = watcher.ok().map(|watcher| watcher.thread().clone());
        }
    }

    /// Has a flight land as soon as it can, though no thread waits for it.
    pub(crate) fn hurry(&self, ticket: u64) {
        let mut state = self.state.lock();
        state.awaited = state.awaited.max(ticket);
        state.watcher.iter().for_each(Thread::unpark);
    }

    /// Returns when a flight has landed. No lock of the queue's may be held, as callbacks run.
    pub(crate) fn wait(&self, queue: &Queue, ticket: u64) {
        let mut state = self.state.lock();
        let mark = (ticket > state.landed).then(|| state.mark_behind(ticket, &*self.work));
        drop(state);
        let reached = mark.map_or(Ok(0), |mark| mark.and_then(|(ticket, mark)| mark.wait().map(|()| ticket)));
        self.land(queue, reached);
    }

    /// Lands the flights that are done.
    pub(crate) fn look(&self, queue: &Queue) {
        let find = || {
            let mut state = self.state.lock();
            if !state.flights.is_empty() && state.marks.is_empty() {
                state.mark_behind(0, &*self.work)?;
            }
            let mut failure = Ok(());
            let count =
                state.marks.partition_point(|mark| mark.1.is_reached().map_err(|it| failure = Err(it)) == Ok(true));
            failure.map(|()| count.checked_sub(1).map_or(0, |last| state.marks[last].0))
        };
        self.land(queue, find());
    }

    /// Lands the flights up to a ticket, or fails them all.
    pub(crate) fn land(&self, queue: &Queue, reached: Result<u64>) {
        let landing = self.landing.lock();
        let mut state = self.state.lock();
        let (first, last) = (state.landed + 1, *reached.as_ref().unwrap_or(&state.last_ticket()));
        let flights: Vec<_> = state.flights.drain(..(last + 1).saturating_sub(first) as usize).collect();
        let marked = state.marks.partition_point(|mark| mark.0 <= last);
        let marks: Vec<_> = state.marks.drain(..marked).collect();
        state.landed = state.landed.max(last);
        drop(state);

        let status = match reached {
            Err(error) if !flights.is_empty() => queue.note_failure(blame(error, &flights)),
            _ => CL_COMPLETE,
        };
        let mut endings = Vec::new();
        for (Flight { command, event, start }, ticket) in flights.into_iter().zip(first..) {
            drop(command);
            let end = marks.binary_search_by_key(&ticket, |mark| mark.0).ok().map(|index| &marks[index].1);
            let times = start.zip(end).and_then(|(start, end)| start.time().ok().zip(end.time().ok()));
            endings.extend(event.map(|event| event.land(status, times)));
        }
        drop(landing);
        endings.into_iter().for_each(|ending| ending());
    }

    fn watch(&self, queue: &Queue) {
        let (mut idle_looks, mut since) = (0, now());
        loop {
            let mut state = self.state.lock();
            let (landed, is_awaited) = (state.landed, state.awaited > state.landed);
            idle_looks = if state.flights.is_empty() { idle_looks + 1 } else { 0 };
            if idle_looks == IDLE_LOOKS {
                state.watcher = None;
                return;
            }
            drop(state);
            if is_awaited {
                pause(since);
            } else {
                thread::park_timeout(LEISURE);
            }
            let _ = catch_panic(|| {
                self.look(queue);
                Ok(())
            });
            if !is_awaited || self.state.lock().landed > landed {
                since = now();
            }
        }
    }
}

/// Names the kernels that were in flight when the device failed.
fn blame(error: Error, flights: &[Flight]) -> Error {
    let mut names = Vec::new();
    for key in flights.iter().filter_map(|flight| flight.command.kernel()) {
        if !names.contains(&key.name) {
            names.push(key.name);
        }
    }
    match &names[..] {
        [] => error,
        [only] => error!(error.code, "the kernel {only} failed: {error}"),
        _ => error!(error.code, "one of the kernels {} failed: {error}", names.join(", ")),
    }
}

/// A marker, or any other command with nothing to do but keep its place.
pub(crate) struct Nothing;

impl Command for Nothing {
    fn is_brief(&self) -> bool {
        true
    }

    fn run(&mut self) -> Result<()> {
        Ok(())
    }

    fn submits_at_once(&self) -> bool {
        true
    }

    fn submit(&mut self, _: &Stream) -> Result<Progress> {
        Ok(Progress::InFlight)
    }
}
