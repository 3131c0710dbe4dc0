//! Long and crowded use. `STRESS_SCALE` multiplies the work.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Buffer, Child, Device, Event, Kernel, Program, scratch, succeed};
use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// Steps do not commute, so any that runs out of order shows.
const STEP: &str = "kernel void k(global uint *p, uint n) { p[get_global_id(0)] = p[get_global_id(0)] * 3 + n; }";

static OWED_CALLBACKS: AtomicIsize = AtomicIsize::new(0);

fn scale() -> usize {
    env::var("STRESS_SCALE").map_or(1, |text| text.parse().unwrap())
}

/// What all threads share of one context.
struct Crowd {
    queues: [Mutex<Arc<Device>>; 4],
    program: Program,
    /// Any command may wait for these.
    recent: Mutex<VecDeque<Arc<Event>>>,
    /// To a thread that never waits for a command, and completes user events.
    gates: mpsc::Sender<Arc<Event>>,
}

/// A buffer, the value that all its elements will have, and its last command.
struct Cell {
    buffer: Buffer<u32>,
    value: u32,
    last: Option<Arc<Event>>,
}

struct Actor<'a> {
    crowd: &'a Crowd,
    random: fastrand::Rng,
    kernel: Kernel,
    cells: [Cell; 2],
}

impl Cell {
    fn new(device: &Device, length: usize, value: u32) -> Self {
        Self { buffer: device.buffer(&vec![value; length]), value, last: None }
    }
}

/// Enqueues from within a callback, and drops what may be the last references to a queue and an event.
extern "C" fn on_completion(event: cl_event, status: cl_int, held: *mut c_void) {
    let held = unsafe { Box::from_raw(held.cast::<(Arc<Device>, Arc<Event>)>()) };
    let enqueued = unsafe { clEnqueueMarkerWithWaitList(held.0.handle, 1, &event, null_mut()) };
    OWED_CALLBACKS.fetch_sub(isize::from(status == CL_COMPLETE && enqueued == CL_SUCCESS), Relaxed);
}

impl<'a> Actor<'a> {
    fn new(crowd: &'a Crowd, seed: u64) -> Self {
        let (mut random, queue) = (fastrand::Rng::with_seed(seed), crowd.queues[0].lock().unwrap().clone());
        // Brief commands and long ones take different paths.
        let length = random.choice([1, 100, 5000, 70_000]).unwrap();
        Self {
            crowd,
            random,
            kernel: crowd.program.kernel("k"),
            cells: [1, 2].map(|value| Cell::new(&queue, length, value)),
        }
    }

    fn waits(&mut self, queue: &Device, touches_both: bool) -> Vec<Arc<Event>> {
        let mut waits: Vec<_> =
            self.cells[..=usize::from(touches_both)].iter().flat_map(|it| it.last.clone()).collect();
        let recent = self.crowd.recent.lock().unwrap();
        waits.extend(self.random.choose_multiple(recent.iter().cloned(), self.random.clone().usize(..3)));
        if self.random.u8(..16) == 0 {
            waits.push(queue.user_event().into());
            self.crowd.gates.send(waits[waits.len() - 1].clone()).unwrap();
        }
        waits
    }

    fn act(&mut self) {
        self.random.shuffle(&mut self.cells);
        let (place, action) = (self.random.choice(&self.crowd.queues).unwrap(), self.random.u8(..16));
        let (queue, number) = (place.lock().unwrap().clone(), self.random.u32(..));
        let waits = self.waits(&queue, action == 0);
        let (after, [cell, other]) = (Vec::from_iter(waits.iter().map(|event| &**event)), &mut self.cells);
        let (handle, memory, length) = (queue.handle, cell.buffer.handle, cell.buffer.length);
        let (size, mut seen) = (4 * length, Vec::new());
        let event = Device::try_command(&after, |count, list, event| unsafe {
            match action {
                0 => {
                    cell.value = other.value;
                    clEnqueueCopyBuffer(handle, other.buffer.handle, memory, 0, 0, size, count, list, event)
                }
                1 => {
                    cell.value = number;
                    clEnqueueFillBuffer(handle, memory, (&raw const number).cast(), 4, 0, size, count, list, event)
                }
                2 | 3 => {
                    seen = vec![!cell.value; length];
                    clEnqueueReadBuffer(handle, memory, CL_TRUE, 0, size, seen.as_mut_ptr().cast(), count, list, event)
                }
                4 => clEnqueueMarkerWithWaitList(handle, count, list, event),
                5 => clEnqueueBarrierWithWaitList(handle, count, list, event),
                _ => {
                    cell.value = cell.value.wrapping_mul(3).wrapping_add(number);
                    self.kernel.set_args(&[&cell.buffer, &number]);
                    clEnqueueNDRangeKernel(handle, self.kernel.handle, 1, null(), &length, null(), count, list, event)
                }
            }
        });
        let event = Arc::new(event.unwrap());
        assert!(seen.iter().all(|&value| value == cell.value));
        self.cells[..=usize::from(action == 0)].iter_mut().for_each(|cell| cell.last = Some(event.clone()));
        let mut recent = self.crowd.recent.lock().unwrap();
        recent.push_front(event.clone());
        recent.truncate(16);
        drop(recent);

        match self.random.u8(..64) {
            0 => self.cells[0] = Cell::new(&queue, length, number),
            1 => self.kernel = self.crowd.program.kernel("k"),
            2 => *place.lock().unwrap() = queue.sibling(self.random.u64(..4)).into(),
            3 => queue.finish(),
            4 => succeed(event.try_wait()),
            5 => self.fail_a_chain(&queue.sibling(0)),
            6..14 => {
                OWED_CALLBACKS.fetch_add(1, Relaxed);
                let held = Box::into_raw(Box::new((queue, event.clone()))).cast();
                succeed(unsafe { clSetEventCallback(event.handle, CL_COMPLETE, Some(on_completion), held) });
            }
            _ => {}
        }
    }

    /// The launch must leave the cell as it is.
    fn fail_a_chain(&self, queue: &Device) {
        let (gate, buffer) = (queue.user_event(), &self.cells[0].buffer);
        self.kernel.set_args(&[buffer, &1u32]);
        let launch = queue.try_enqueue(&self.kernel, None, &[buffer.length], None, &[&gate]).unwrap();
        gate.set_status(-1);
        assert_eq!(launch.try_wait(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    }
}

fn one_round(round: u64) {
    let (gates, closed) = mpsc::channel::<Arc<Event>>();
    let opener = thread::spawn(move || closed.into_iter().for_each(|gate| gate.set_status(CL_COMPLETE)));
    let crowds = [gates.clone(), gates].map(|gates| {
        let device = Device::open();
        let queues = [0, 1, 2, 3].map(|properties| Mutex::new(device.sibling(properties).into()));
        Crowd { queues, program: device.build(STEP, ""), recent: Mutex::default(), gates }
    });
    thread::scope(|scope| {
        for number in 0..8 {
            let mut actor = Actor::new(&crowds[usize::from(number < 2)], 8 * round + number);
            scope.spawn(move || (0..1000).for_each(|_| actor.act()));
        }
    });
    drop(crowds);
    opener.join().unwrap();
    while OWED_CALLBACKS.load(Relaxed) != 0 {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn eight_threads_build_random_graphs_on_shared_queues() {
    for round in 0..5 * scale() as u64 {
        let (sender, done) = mpsc::channel();
        thread::spawn(move || {
            one_round(round);
            sender.send(())
        });
        done.recv_timeout(Duration::from_secs(120)).unwrap_or_else(|cause| panic!("round {round}: {cause}"));
    }
}

/// Of this process and its compilers together: resident MiB, threads, open files and mappings.
fn resources() -> [usize; 4] {
    let mark = format!("CRULLER_CACHE_DIR={}\0", env::var("CRULLER_CACHE_DIR").unwrap());
    let of = |folder: std::path::PathBuf| {
        let (text, count) =
            (|name| fs::read_to_string(folder.join(name)).ok(), |name| fs::read_dir(folder.join(name)).ok());
        text("environ").filter(|variables| variables.contains(&mark))?;
        let pages: usize = text("statm")?.split(' ').nth(1)?.parse().ok()?;
        Some([pages >> 8, count("task")?.count(), count("fd")?.count(), text("maps")?.lines().count()])
    };
    let processes =
        fs::read_dir("/proc").unwrap().flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    processes.filter_map(|entry| of(entry.path())).fold([0; 4], |sum, own| [0, 1, 2, 3].map(|at| sum[at] + own[at]))
}

#[test]
fn launches_and_builds_leave_nothing_behind() {
    if Child::role().is_none() {
        return print!("{}", Child::new("alone").env("CRULLER_CACHE_DIR", scratch().path()).run().0);
    }
    let (start, builds) = (Instant::now(), 100 * scale());
    let work = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            let device = Device::open();
            let kernel = device.build(STEP.replace('3', &number.to_string()), "").kernel("k");
            let buffer = device.buffer(&[0u32; 64]);
            kernel.set_args(&[&buffer, &1u32]);
            let launch =
                |last: Option<Event>, _| device.try_enqueue(&kernel, None, &[64], None, &Vec::from_iter(&last)).ok();
            succeed((0..100).fold(None, launch).unwrap().try_wait());
        }
        resources()
    };
    let (before, after) = (work(0..100), work(100..100 + builds));
    println!("{builds} builds in {:.0?}: {before:?} became {after:?}", start.elapsed());
    // A worker and a second compiler may have started meanwhile.
    assert!(after.iter().zip(before).zip([80, 4, 8, 80]).all(|((after, before), slack)| *after <= before + slack));
}
