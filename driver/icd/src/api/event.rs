//! Events.

use super::queue::Events;
use super::unknown_query;
use crate::boundary::{In, Info, Ref, UserData, handle_of};
use cruller_runtime::context::Context;
use cruller_runtime::event::Event;
use cruller_runtime::{Result, bail, ensure};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

/// At least one event, and all of one context.
pub fn event_list(length: cl_uint, list: In<cl_event>) -> Result<Events> {
    ensure!(length > 0, CL_INVALID_VALUE, "the event list is empty");
    let events = list.handles(length, CL_INVALID_VALUE, "the event list")?;
    let events = events.map(|event: Result<Ref<Event>>| Ok(event?.share())).collect::<Result<Events>>()?;
    events.iter().try_for_each(|event| events[0].context.check_same(&event.context, "event"))?;
    Ok(events)
}

pub fn clCreateUserEvent(context: Ref<Context>) -> Result<Arc<Event>> {
    Ok(Event::user(context.share()))
}

pub fn clSetUserEventStatus(event: Ref<Event>, status: cl_int) -> Result<()> {
    event.set_user_status(status)
}

pub fn clWaitForEvents(length: cl_uint, list: In<cl_event>) -> Result<()> {
    let events = event_list(length, list)?;
    events.iter().try_for_each(|event| event.wait())?;
    match events.iter().map(|event| event.status()).find(|&status| status < 0) {
        Some(status) => bail!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has ended with {status}"),
        None => Ok(()),
    }
}

pub fn clSetEventCallback(
    event: Ref<Event>,
    status: cl_int,
    callback: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: UserData,
) -> Result<()> {
    let Some(callback) = callback else { bail!(CL_INVALID_VALUE, "the callback is null") };
    ensure!(matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE), CL_INVALID_VALUE, "no callback for {status}");
    let handle = handle_of(&**event).expose_provenance();
    // SAFETY: the application gave the callback for this purpose, and an event is alive while it calls back.
    event.share().on_status(status, move |status| unsafe { callback(handle as _, status, data.pointer()) });
    Ok(())
}

pub fn clGetEventInfo(event: Ref<Event>, name: cl_event_info) -> Result<Info> {
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => Info::handle(event.queue.as_deref()),
        CL_EVENT_CONTEXT => Info::handle(&*event.context),
        CL_EVENT_COMMAND_TYPE => Info::of(event.command_type),
        CL_EVENT_COMMAND_EXECUTION_STATUS => Info::of(event.poll()),
        CL_EVENT_REFERENCE_COUNT => Info::of(event.references()),
        _ => unknown_query(name)?,
    })
}

pub fn clGetEventProfilingInfo(event: Ref<Event>, name: cl_profiling_info) -> Result<Info> {
    let status = match name {
        CL_PROFILING_COMMAND_QUEUED => CL_QUEUED,
        CL_PROFILING_COMMAND_SUBMIT => CL_SUBMITTED,
        CL_PROFILING_COMMAND_START => CL_RUNNING,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => CL_COMPLETE,
        _ => return unknown_query(name),
    };
    event.time_of(status).map(Info::of)
}
