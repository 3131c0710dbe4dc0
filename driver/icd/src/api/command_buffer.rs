//! `cl_khr_command_buffer`. The calls that record are those that enqueue, with another kind of [`Order`].

use super::queue::Order;
use super::{pairs, unknown_query};
use crate::boundary::{In, Info, Out, Ref};
use cruller_runtime::command_buffer::{CommandBuffer, Recipe};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, ensure};
use opencl_sys::*;
use std::sync::Arc;

/// Where a command is recorded.
pub struct Recording {
    buffer: Ref<CommandBuffer>,
    waits_for: Vec<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
}

impl Recording {
    /// Checks the arguments that all calls that record have.
    pub fn new(
        buffer: Ref<CommandBuffer>,
        queue: cl_command_queue,
        properties: In<cl_command_properties_khr>,
        (length, list): (cl_uint, In<cl_sync_point_khr>),
        sync_point: Out<cl_sync_point_khr>,
        mutable_handle: Out<cl_mutable_command_khr>,
    ) -> Result<Self> {
        ensure!(queue.is_null(), CL_INVALID_COMMAND_QUEUE, "a command cannot name a queue of its own");
        ensure!(!buffer.is_final(), CL_INVALID_OPERATION, "the buffer is finalised");
        ensure!(properties.read().unwrap_or(0) == 0, CL_INVALID_VALUE, "a command has no properties");
        ensure!(mutable_handle.is_null(), CL_INVALID_VALUE, "commands are not mutable");
        let waits_for = list.list(length, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the list of sync points")?.to_vec();
        Ok(Self { buffer, waits_for, sync_point })
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.buffer.queue
    }

    pub fn add(self, kind: cl_command_type, recipe: Recipe) -> Result<()> {
        self.sync_point.set(self.buffer.record(&self.waits_for, kind, recipe)?);
        Ok(())
    }
}

/// The one queue of a list.
fn only_queue(count: cl_uint, queues: In<cl_command_queue>) -> Result<Ref<Queue>> {
    ensure!(count == 1, CL_INVALID_VALUE, "a command buffer has one queue, not {count}");
    queues.handles(count, CL_INVALID_VALUE, "the list of queues")?.next().expect("the list has one")
}

pub fn clCreateCommandBufferKHR(
    count: cl_uint,
    queues: In<cl_command_queue>,
    properties: In<cl_command_buffer_properties_khr>,
) -> Result<Arc<CommandBuffer>> {
    let (queue, property_list) = (only_queue(count, queues)?, properties.properties(CL_INVALID_VALUE)?);
    let are_known = pairs(&property_list).all(|pair| pair == (CL_COMMAND_BUFFER_FLAGS_KHR, 0));
    ensure!(are_known, CL_INVALID_VALUE, "a command buffer has no properties {property_list:x?}");
    Ok(CommandBuffer::new(queue.share(), property_list))
}

pub fn clFinalizeCommandBufferKHR(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.finalize()
}

pub fn clEnqueueCommandBufferKHR(
    count: cl_uint,
    queues: In<cl_command_queue>,
    buffer: Ref<CommandBuffer>,
    order: Order,
) -> Result<()> {
    let queue = if count == 0 && queues.is_null() { buffer.queue.clone() } else { only_queue(count, queues)?.share() };
    buffer.queue.context.check_same(&queue.context, "queue")?;
    ensure!(queue.device == buffer.queue.device, CL_INVALID_DEVICE, "the queue is for another device");
    order.enqueue(&queue, CL_COMMAND_COMMAND_BUFFER_KHR, Some(buffer.instantiate(&queue)?))
}

pub fn clGetCommandBufferInfoKHR(buffer: Ref<CommandBuffer>, name: cl_command_buffer_info_khr) -> Result<Info> {
    Ok(match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => Info::of::<cl_uint>(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => Info::handle(&*buffer.queue),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => Info::of(buffer.references()),
        CL_COMMAND_BUFFER_STATE_KHR if buffer.is_final() => Info::of::<cl_uint>(CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR),
        CL_COMMAND_BUFFER_STATE_KHR => Info::of::<cl_uint>(CL_COMMAND_BUFFER_STATE_RECORDING_KHR),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => Info::list(&buffer.property_list),
        CL_COMMAND_BUFFER_CONTEXT_KHR => Info::handle(&*buffer.queue.context),
        _ => unknown_query(name)?,
    })
}
