//! The order of commands: queues, events, callbacks and failures.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Device, Event, query, succeed};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Sender, channel};
use std::thread;

fn fill(device: &Device, buffer: &Buffer<u32>, value: u32, after: &[&Event]) -> Event {
    let (pattern, size) = ((&raw const value).cast(), 4 * buffer.length);
    Device::try_command(after, |count, list, event| unsafe {
        clEnqueueFillBuffer(device.handle, buffer.handle, pattern, 4, 0, size, count, list, event)
    })
    .unwrap()
}

fn marker(device: &Device, after: &[&Event]) -> Event {
    Device::try_command(after, |count, list, event| unsafe {
        clEnqueueMarkerWithWaitList(device.handle, count, list, event)
    })
    .unwrap()
}

#[test]
fn commands_run_and_call_back_with_nobody_waiting() {
    extern "C" fn tell(_: cl_event, status: cl_int, sender: *mut c_void) {
        unsafe { Box::from_raw(sender.cast::<Sender<cl_int>>()) }.send(status).unwrap();
    }
    let (device, (sender, heard)) = (Device::open(), channel::<cl_int>());
    let (buffer, gate) = (device.buffer(&vec![0u32; 1 << 20]), device.user_event());
    let event = fill(&device, &buffer, 3, &[&gate]);
    for status in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
        let sender = Box::into_raw(Box::new(sender.clone())).cast();
        succeed(unsafe { clSetEventCallback(event.handle, status, Some(tell), sender) });
    }
    assert_eq!(event.status(), CL_QUEUED);
    drop(event);
    gate.set_status(CL_COMPLETE);
    assert_eq!(heard.iter().take(3).collect::<Vec<_>>(), [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]);
}

#[test]
fn out_of_order_commands_pass_each_other_but_no_barrier() {
    let device = Device::with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (buffer, gate) = (device.buffer(&[0u32; 16]), device.user_event());
    let held = fill(&device, &buffer, 1, &[&gate]);
    succeed(fill(&device, &buffer, 2, &[]).try_wait());
    let all_so_far = marker(&device, &[]);
    assert_eq!(device.read(&buffer), [2; 16]);
    succeed(unsafe { clEnqueueBarrierWithWaitList(device.handle, 0, null(), null_mut()) });
    let last = fill(&device, &buffer, 3, &[]);
    assert_eq!([&held, &all_so_far, &last].map(Event::status), [CL_QUEUED; 3]);
    gate.set_status(CL_COMPLETE);
    device.finish();
    assert_eq!([&held, &all_so_far, &last].map(Event::status), [CL_COMPLETE; 3]);
    assert_eq!(device.read(&buffer), [3; 16]);
}

#[test]
fn a_failure_ends_all_that_waits_and_the_queue_goes_on() {
    let device = Device::open();
    let (buffer, gate) = (device.buffer(&[0u32; 16]), device.user_event());
    fill(&device, &buffer, 1, &[&gate]);
    // Long enough to overflow the stack of any recursion.
    (0..100_000).for_each(|_| _ = marker(&device, &[]));
    let last = marker(&device, &[]);
    gate.set_status(-7);
    assert_eq!(last.try_wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert!(fill(&device, &buffer, 2, &[&gate]).status() < 0);
    assert_eq!(unsafe { clSetUserEventStatus(gate.handle, CL_COMPLETE) }, CL_INVALID_OPERATION);
    assert_eq!(device.read(&buffer), [0; 16]);
}

#[test]
fn a_released_user_event_leaves_nobody_waiting() {
    let device = Device::open();
    let event = marker(&device, &[&device.user_event()]);
    assert_eq!(event.try_wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

#[test]
fn profiling_times_are_in_order() {
    let device = Device::with_queue(CL_QUEUE_PROFILING_ENABLE);
    for length in [4, 1 << 20] {
        let event = fill(&device, &device.buffer(&vec![0; length]), 1, &[]);
        succeed(event.try_wait());
        let time =
            |name| query::<u64>(|n, to, size| unsafe { clGetEventProfilingInfo(event.handle, name, n, to, size) })[0];
        let times: Vec<_> = (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).map(time).collect();
        assert!(times[0] > 0 && times.is_sorted() && times[2] < times[3], "{times:?}");
    }
}

#[test]
fn threads_hand_work_from_queue_to_queue() {
    let first = Device::open();
    let queues = [&first.sibling(0), &first];
    let work = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        // Brief commands, and ones that are shared.
        let buffers = [16, 100_000].map(|length| [(); 2].map(|()| first.buffer(&vec![0u32; length])));
        for value in 0..500 {
            let [filler, copier, reader] = [(); 3].map(|()| queues[random.usize(..2)]);
            let [from, to] = &buffers[random.usize(..2)];
            let filled = fill(filler, from, value, &[]);
            let copied = Device::try_command(&[&filled], |count, list, event| unsafe {
                clEnqueueCopyBuffer(copier.handle, from.handle, to.handle, 0, 0, 4 * to.length, count, list, event)
            });
            marker(reader, &[&copied.unwrap()]);
            assert!(reader.read(to).iter().all(|&element| element == value));
        }
    };
    thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || work(seed))));
}
