//! Command queues, and what all calls that enqueue have in common.

use super::command_buffer::Recording;
use super::{pairs, unknown_query};
use crate::boundary::{In, Info, Out, Ref, Target, publish};
use cruller_runtime::context::Context;
use cruller_runtime::device::RootDevice;
use cruller_runtime::event::{Command, Event};
use cruller_runtime::queue::{Queue, Submission};
use cruller_runtime::{Error, Result, bail, ensure};
use opencl_sys::*;
use smallvec::SmallVec;
use std::sync::Arc;

pub type Events = SmallVec<[Arc<Event>; 4]>;

/// Where a command stands among others.
pub enum Order {
    /// With its wait list, the place for its event, and whether the call blocks.
    Enqueued {
        length: cl_uint,
        list: In<cl_event>,
        event: Out<cl_event>,
        blocking: bool,
    },
    Recorded(Recording),
}

impl Order {
    pub fn new(length: cl_uint, list: In<cl_event>, event: Out<cl_event>) -> Self {
        Self::Enqueued { length, list, event, blocking: false }
    }

    pub fn blocking(mut self, flag: cl_bool) -> Self {
        if let Self::Enqueued { blocking, .. } = &mut self {
            *blocking = flag != CL_FALSE;
        }
        self
    }

    pub fn run(
        self,
        queue: &Arc<Queue>,
        kind: cl_command_type,
        command: impl Command + Clone + Sync + 'static,
    ) -> Result<()> {
        match self {
            Self::Recorded(recording) => recording.add(kind, Box::new(move || Ok(Some(Box::new(command.clone()))))),
            _ => self.enqueue(queue, kind, Some(Box::new(command))),
        }
    }

    /// Like [`Self::run`], for a command whose memory a command buffer must not hold between its runs.
    pub fn make<C: Command + 'static>(
        self,
        queue: &Arc<Queue>,
        kind: cl_command_type,
        make: impl Fn() -> Result<C> + Send + Sync + 'static,
    ) -> Result<()> {
        let first = make()?;
        match self {
            Self::Recorded(recording) => recording.add(kind, Box::new(move || Ok(Some(Box::new(make()?))))),
            _ => self.enqueue(queue, kind, Some(Box::new(first))),
        }
    }

    /// Only the lack of a command can be recorded this way.
    pub fn enqueue(self, queue: &Arc<Queue>, kind: cl_command_type, command: Option<Box<dyn Command>>) -> Result<()> {
        let (length, list, place, blocking) = match self {
            Self::Enqueued { length, list, event, blocking } => (length, list, event, blocking),
            Self::Recorded(recording) => {
                assert!(command.is_none(), "the command cannot be repeated");
                return recording.add(kind, Box::new(|| Ok(None)));
            }
        };
        let mut wait_list = Events::new();
        for event in list.handles(length, CL_INVALID_EVENT_WAIT_LIST, "the wait list")? {
            let event: Ref<Event> = event.map_err(|error| Error { code: CL_INVALID_EVENT_WAIT_LIST, ..error })?;
            queue.context.check_same(&event.context, "event")?;
            wait_list.push(event.share());
        }
        let wants_event = !place.is_null();
        let how = Submission { command_type: kind, wait_list: &wait_list, blocking, wants_event };
        if let Some(event) = queue.enqueue(how, command)? {
            place.set(publish(event));
        }
        Ok(())
    }
}

pub fn clCreateCommandQueue(
    context: Ref<Context>,
    Target(device): Target<RootDevice>,
    properties: cl_command_queue_properties,
) -> Result<Arc<Queue>> {
    Queue::new(context.share(), device, properties, Vec::new())
}

pub fn clCreateCommandQueueWithProperties(
    context: Ref<Context>,
    Target(device): Target<RootDevice>,
    properties: In<cl_queue_properties>,
) -> Result<Arc<Queue>> {
    let list = properties.properties(CL_INVALID_VALUE)?;
    let value_of = |wanted: cl_uint| pairs(&list).find(|pair| pair.0 == u64::from(wanted)).map(|pair| pair.1);
    let bits = value_of(CL_QUEUE_PROPERTIES).unwrap_or(0);
    let is_known =
        |name| name == CL_QUEUE_PROPERTIES.into() || (name == CL_QUEUE_SIZE.into() && bits & CL_QUEUE_ON_DEVICE != 0);
    if let Some((name, _)) = pairs(&list).find(|pair: &(u64, u64)| !is_known(pair.0)) {
        bail!(CL_INVALID_VALUE, "a host queue has no property {name:#x}");
    }
    Queue::new(context.share(), device, bits, list)
}

pub fn clGetCommandQueueInfo(queue: Ref<Queue>, name: cl_command_queue_info) -> Result<Info> {
    Ok(match name {
        CL_QUEUE_CONTEXT => Info::handle(&*queue.context),
        CL_QUEUE_DEVICE => Info::handle(queue.device),
        CL_QUEUE_REFERENCE_COUNT => Info::of(queue.references()),
        CL_QUEUE_PROPERTIES => Info::of(queue.properties),
        CL_QUEUE_PROPERTIES_ARRAY => Info::list(&queue.property_list),
        CL_QUEUE_DEVICE_DEFAULT => Info::handle::<Queue>(None),
        CL_QUEUE_SIZE => bail!(CL_INVALID_COMMAND_QUEUE, "only a device queue has a size"),
        _ => unknown_query(name)?,
    })
}

/// Commands never wait for a flush.
pub fn clFlush(_: Ref<Queue>) -> Result<()> {
    Ok(())
}

pub fn clFinish(queue: Ref<Queue>) -> Result<()> {
    queue.finish()
}

pub fn clEnqueueMarkerWithWaitList(queue: Ref<Queue>, order: Order) -> Result<()> {
    order.enqueue(&queue, CL_COMMAND_MARKER, None)
}

pub fn clEnqueueBarrierWithWaitList(queue: Ref<Queue>, order: Order) -> Result<()> {
    order.enqueue(&queue, CL_COMMAND_BARRIER, None)
}

pub fn clEnqueueMarker(queue: Ref<Queue>, event: Out<cl_event>) -> Result<()> {
    ensure!(!event.is_null(), CL_INVALID_VALUE, "the event's pointer is null");
    clEnqueueMarkerWithWaitList(queue, Order::new(0, In::NULL, event))
}

pub fn clEnqueueBarrier(queue: Ref<Queue>) -> Result<()> {
    clEnqueueBarrierWithWaitList(queue, Order::new(0, In::NULL, Out::NULL))
}

pub fn clEnqueueWaitForEvents(queue: Ref<Queue>, length: cl_uint, list: In<cl_event>) -> Result<()> {
    super::event::event_list(length, list)?;
    clEnqueueBarrierWithWaitList(queue, Order::new(length, list, Out::NULL))
}
