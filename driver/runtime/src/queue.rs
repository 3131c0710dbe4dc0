//! Command queues. A queue only says what each command depends on; no command waits for a flush.
//!
//! An in-order queue is one in which every command is a barrier.

use crate::context::Context;
use crate::device::RootDevice;
use crate::event::{Command, Event};
use crate::object::Header;
use crate::os::{Lock, now};
use crate::stream::{Nothing, Progress, Stream};
use crate::trace::{self, record::Activity};
use crate::{Error, Result, ensure, parallel, scheduler};
use opencl_sys::*;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

pub const SUPPORTED_PROPERTIES: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

#[repr(C)]
pub struct Queue {
    pub header: Header,
    pub context: Arc<Context>,
    pub device: &'static RootDevice,
    pub properties: cl_command_queue_properties,
    /// As the application gave it.
    pub property_list: Vec<cl_queue_properties>,
    /// From 1, in the order of creation.
    pub(crate) number: u32,
    order: Lock<Order>,
    /// On a discrete device.
    stream: Option<Stream>,
    /// A command's failure that the application has not been told of.
    failure: Lock<Option<Error>>,
}

/// The events that later commands may have to wait for. One that is gone has ended.
#[derive(Default)]
struct Order {
    barrier: Weak<Event>,
    /// Those that the barrier does not wait for.
    others: Vec<Weak<Event>>,
    /// Whether the context has had another queue.
    has_company: bool,
}

/// How a command is to be enqueued.
pub struct Submission<'a> {
    pub command_type: cl_command_type,
    pub wait_list: &'a [Arc<Event>],
    pub blocking: bool,
    pub wants_event: bool,
}

fn unended(event: &Weak<Event>) -> Option<Arc<Event>> {
    event.upgrade().filter(|event| !event.has_ended())
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        device: &'static RootDevice,
        properties: cl_command_queue_properties,
        property_list: Vec<cl_queue_properties>,
    ) -> Result<Arc<Self>> {
        context.check_device(device)?;
        let unknown = properties & !(SUPPORTED_PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT);
        ensure!(unknown == 0, CL_INVALID_VALUE, "unknown queue properties {unknown:#x}");
        ensure!(properties & !SUPPORTED_PROPERTIES == 0, CL_INVALID_QUEUE_PROPERTIES, "there are no device queues");
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let number = CREATED.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        let stream = device.discrete().map(|it| it.new_stream()).transpose()?.map(|work| Stream::new(device, work));
        let (header, order, failure) = Default::default();
        let this =
            Arc::new(Self { header, context, device, properties, property_list, number, order, stream, failure });
        let first = this.context.first_queue.get_or_init(|| Arc::downgrade(&this));
        if !std::ptr::eq(first.as_ptr(), &*this) {
            for queue in first.upgrade().iter().chain([&this]) {
                queue.order.lock().has_company = true;
                queue.stream.iter().for_each(|stream| stream.keep_promises(queue));
            }
        }
        Ok(this)
    }

    pub(crate) fn stream(&self) -> Option<&Stream> {
        self.stream.as_ref()
    }

    pub fn is_in_order(&self) -> bool {
        self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    pub fn is_profiled(&self) -> bool {
        self.properties & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// Enqueues a command, or with `None` just its event. Returns the event if that is wanted.
    pub fn enqueue(
        self: &Arc<Self>,
        how: Submission,
        mut command: Option<Box<dyn Command>>,
    ) -> Result<Option<Arc<Event>>> {
        let is_barrier = how.command_type == CL_COMMAND_BARRIER;
        let waits_for_all = (is_barrier || how.command_type == CL_COMMAND_MARKER) && how.wait_list.is_empty();

        // These outlive the lock: dropping an event may run the application's destructor callbacks.
        let (barrier, mut others): (_, Vec<_>);
        let mut order = self.order.lock();
        barrier = order.barrier.upgrade();
        others = if waits_for_all { order.others.iter().filter_map(Weak::upgrade).collect() } else { Vec::new() };
        let implied = || barrier.iter().chain(&others).filter(|event| !event.has_left_host());

        let is_met = |event: &Arc<Event>| event.status() == CL_COMPLETE || event.flies_on(self);
        let is_free = implied().next().is_none() && how.wait_list.iter().all(is_met);
        if let Some(stream) = &self.stream {
            let mut given = command.unwrap_or_else(|| Box::new(Nothing));
            // A blocking write need not be waited for if only this queue's later commands can see it.
            let is_unseen = || {
                !how.wants_event
                    && how.wait_list.is_empty()
                    && !order.has_company
                    && given.is_quiet()
                    && stream.is_quiet()
            };
            if is_free && given.submits_at_once() && (!how.blocking || is_unseen()) && !trace::is_on() {
                let event = how.wants_event.then(|| Event::submitted(self, how.command_type));
                let start = (how.wants_event && self.is_profiled()).then(|| stream.work.mark(true)).transpose();
                if let Err(error) = start
                    .and_then(|start| given.submit(stream).map(|_| start))
                    .map(|start| stream.add(self, given, event.as_ref(), start))
                {
                    drop(order);
                    stream.look(self);
                    return self.take_failure().and(Err(error));
                }
                if how.blocking {
                    stream.promise();
                    self.take_failure()?;
                }
                return Ok(event);
            }
            command = Some(given);
        } else if is_free && command.as_ref().is_none_or(|command| command.is_brief()) {
            // The lock keeps other threads' commands behind this one.
            let start = if how.wants_event && self.is_profiled() { now() } else { 0 };
            self.run(how.command_type, command.as_deref_mut())?;
            drop(order);
            if how.blocking {
                self.take_failure()?;
            }
            return Ok(how.wants_event.then(|| Event::complete(self, how.command_type, start)));
        }

        implied().chain(how.wait_list).try_for_each(|event| event.check_process())?;
        let event = Event::queued(self, how.command_type, command);
        implied().chain(how.wait_list).for_each(|other| event.depend_on(other));
        if waits_for_all && is_barrier {
            order.others.clear();
        }
        if is_barrier || self.is_in_order() {
            order.barrier = Arc::downgrade(&event);
        } else {
            if order.others.len() == order.others.capacity() {
                others.extend(order.others.iter().filter_map(Weak::upgrade));
                order.others.retain(|other| unended(other).is_some());
                let kept = order.others.len();
                order.others.reserve(kept);
            }
            order.others.push(Arc::downgrade(&event));
        }
        drop(order);

        match event.launch() {
            Some(ready) if how.blocking => scheduler::get().wait(&event, Some(ready)),
            Some(ready) => scheduler::get().submit(ready),
            None => {}
        }
        if how.blocking {
            event.wait()?;
            self.take_failure()?;
            ensure!(event.status() == CL_COMPLETE, event.status(), "an event that the command waits for has failed");
        }
        Ok(how.wants_event.then_some(event))
    }

    /// Returns when all that was enqueued has ended.
    pub fn finish(&self) -> Result<()> {
        let order = self.order.lock();
        let (barrier, others) = (order.barrier.clone(), order.others.clone());
        drop(order);
        [barrier].iter().chain(&others).filter_map(unended).try_for_each(|event| event.wait())?;
        self.stream.iter().for_each(|stream| stream.wait(self, stream.last_ticket()));
        self.take_failure()
    }

    /// Hands a ready command to the stream.
    pub(crate) fn submit(
        self: &Arc<Self>,
        stream: &Stream,
        event: &Arc<Event>,
        mut command: Box<dyn Command>,
    ) -> Result<Progress> {
        let (earlier, start) = (stream.last_ticket(), self.is_profiled().then(|| stream.work.mark(true)).transpose()?);
        let progress = match trace::begin_command(&*command, Activity::Command(event.command_type), self.number) {
            // The profiler times a command by the host's clock.
            Some(_occasion) => command.submit(stream).and_then(|_| stream.work.drain()).map(|()| Progress::Done)?,
            None => command.submit(stream)?,
        };
        if progress == Progress::Done && start.is_none() {
            stream.land(self, Ok(earlier));
            return Ok(progress);
        }
        stream.add(self, command, Some(event), start);
        Ok(Progress::InFlight)
    }

    /// A command may fail for a fault of one that is in flight, and that is the better one to report.
    pub(crate) fn note_submission_failure(&self, error: Error) -> cl_int {
        self.stream.iter().for_each(|stream| stream.look(self));
        self.note_failure(error)
    }

    pub(crate) fn run(&self, kind: cl_command_type, command: Option<&mut (dyn Command + 'static)>) -> Result<()> {
        let Some(command) = command else { return Ok(()) };
        // A command buffer's commands are traced one by one.
        let mut run = || match kind {
            CL_COMMAND_COMMAND_BUFFER_KHR => command.run(),
            _ => trace::run(command, Activity::Command(kind), self.number),
        };
        if self.device.partition().is_some() {
            parallel::with_limit(self.device.properties().compute_units, run)
        } else {
            run()
        }
    }

    /// Keeps a failure for the next blocking call, as the application may never look at the command's event.
    /// Returns its code.
    pub(crate) fn note_failure(&self, error: Error) -> cl_int {
        let code = error.code;
        self.failure.lock().get_or_insert(error);
        code
    }

    fn take_failure(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }
}
