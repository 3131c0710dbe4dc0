//! The execution units: they run the threads of a group.
//!
//! A group's threads take turns on one host thread, each until it waits, ends, or has looped for a while. A message is
//! answered before the next instruction, so code that lacks a fence or a dependency still runs right here.

mod alu;
mod data_port;
mod float;
mod flow;
mod integer;
mod messages;
mod operands;
mod program;
mod registers;
mod rounding;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use cruller_gen_isa::Message;
use cruller_gen_isa::message::Space;

use self::alu::Alu;
use self::data_port::DataPort;
use self::flow::Flow;
use self::messages::{Payload, Sent};
use self::program::Action;
pub use self::program::Program;
use self::registers::{CHANNEL_ENABLE, CONTROL, GENERAL, IP, NOTIFICATION, Registers, STATE, TIMESTAMP};
use self::rounding::Modes;
use crate::{Counts, Fault, Memory};

/// The jumps in a thread's turn. A thread may be polling for what another will write.
const TURN: u32 = 4096;
/// The clock starts just short of 2^32, so that code which ignores its wrapping goes wrong at once.
const FIRST_TICK: u64 = (1 << 32) - 500;
/// An instruction issues in two cycles at best.
const TICKS_PER_INSTRUCTION: u64 = 2;

/// What a binding table and a table of samplers name.
pub trait Surfaces: Sync {
    /// The address and the size in bytes of a buffer.
    fn buffer(&self, index: u8) -> Result<(u64, u64), String>;

    /// Answers a sampler or typed message, for the channels in `mask`. `payload` includes any header.
    fn texels(&self, message: &Message, mask: u32, payload: &[u32], response: &mut [u32]) -> Result<(), String>;
}

/// What all the groups of a walker share.
pub struct Dispatch<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory,
    pub surfaces: &'a dyn Surfaces,
    /// The base of stateless messages and of scratch space.
    pub general_state: u64,
    /// The bytes of a group's shared local memory.
    pub local_memory: usize,
    /// Whether a group has a barrier.
    pub barrier: bool,
    /// What dword 0 of `cr0` starts as.
    pub control: u32,
    /// If this is given, an access past a surface's end reads zeros and writes nothing, as in hardware, and the first
    /// is noted here. Otherwise it is a fault.
    pub overrun: Option<&'a OnceLock<Fault>>,
    /// Once it is set, groups end where they are, with no fault of their own.
    pub stop: &'a AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Ready,
    Waiting,
    Ended,
}

struct Thread {
    registers: Registers,
    flow: Flow,
    status: Status,
    /// `r0` as it was dispatched.
    header: [u32; 8],
    /// It has signalled the barrier, which is not yet complete.
    arrived: bool,
}

/// Runs groups, one after another.
pub struct Core<'a> {
    threads: Vec<Thread>,
    units: Units<'a>,
}

/// All that a running thread uses besides its own state.
struct Units<'a> {
    dispatch: &'a Dispatch<'a>,
    data_port: DataPort<'a>,
    payload: Payload,
    counts: Counts,
}

impl<'a> Core<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>) -> Self {
        let units = Units { dispatch, data_port: DataPort::new(dispatch), payload: [0; _], counts: Counts::default() };
        Self { threads: Vec::new(), units }
    }

    pub fn counts(&self) -> Counts {
        self.units.counts
    }

    /// Runs a group to its end. `start` fills a thread's first registers, and returns its dispatch mask.
    pub fn run_group(
        &mut self,
        threads: usize,
        mut start: impl FnMut(usize, &mut [u8; GENERAL]) -> u32,
    ) -> Result<(), Fault> {
        self.threads.resize_with(threads, Thread::new);
        for (index, thread) in self.threads.iter_mut().enumerate() {
            let general = thread.registers.bytes.first_chunk_mut().expect("the general registers come first");
            let mask = start(index, general);
            thread.start(self.units.dispatch, mask).map_err(String::from)?;
        }
        self.units.counts.threads += threads as u64;
        self.take_turns()
    }

    fn take_turns(&mut self) -> Result<(), Fault> {
        let dispatch = self.units.dispatch;
        while !dispatch.stop.load(Ordering::Relaxed) {
            for thread in self.threads.iter_mut().filter(|thread| thread.status == Status::Ready) {
                self.units.run(thread).map_err(|reason| dispatch.program.fault(thread.flow.next - 1, reason))?;
            }
            if self.threads.iter().all(|thread| thread.arrived) {
                self.threads.iter_mut().for_each(Thread::pass_barrier);
            }
            if self.threads.iter().all(|thread| thread.status != Status::Ready) {
                let Some(stuck) = self.threads.iter().find(|thread| thread.status == Status::Waiting) else { break };
                let (absent, all) = (self.threads.iter().filter(|thread| !thread.arrived).count(), self.threads.len());
                let reason = format!("a barrier cannot complete: {absent} of the group's {all} threads never reach it");
                return Err(dispatch.program.fault(stuck.flow.next, reason));
            }
        }
        Ok(())
    }
}

impl Thread {
    fn new() -> Self {
        Self {
            registers: Registers::new(),
            flow: Flow::default(),
            status: Status::Ended,
            header: [0; 8],
            arrived: false,
        }
    }

    fn start(&mut self, dispatch: &Dispatch, mask: u32) -> Result<(), &'static str> {
        self.header = self.registers.get(0);
        let found = self.local_memory_index();
        let index = if dispatch.program.chip.finds_local_memory { found } else { found ^ 15 };
        self.registers.set(STATE, [self.header[5] & 0x3ff, index << 8, mask, mask]);
        self.registers.set(CONTROL, [dispatch.control, 0, 0]);
        self.registers.set(NOTIFICATION, [0u32; 3]);
        self.flow.start(mask);
        (self.status, self.arrived) = (Status::Ready, false);
        self.settle_modes(dispatch)
    }

    fn local_memory_index(&self) -> u32 {
        self.header[0] >> 24 & 15
    }

    /// After `cr0` is written.
    fn settle_modes(&mut self, dispatch: &Dispatch) -> Result<(), &'static str> {
        let control: u32 = self.registers.get(CONTROL);
        if !dispatch.program.chip.denormals {
            self.registers.set(CONTROL, control & !Modes::SINGLE_DENORMALS);
        }
        if control & Modes::ALTERNATE == 0 { Ok(()) } else { Err("the alternate floating-point mode is not simulated") }
    }

    fn pass_barrier(&mut self) {
        self.registers.set(NOTIFICATION, self.registers.get::<u32>(NOTIFICATION).wrapping_add(1));
        self.arrived = false;
        if self.status == Status::Waiting {
            self.status = Status::Ready;
        }
    }
}

impl Units<'_> {
    /// Gives a thread a turn. An error is that of the instruction before its next.
    fn run(&mut self, thread: &mut Thread) -> Result<(), String> {
        let program = self.dispatch.program;
        let mut jumps = 0;
        loop {
            let place = thread.flow.next;
            let step = &program.steps[place as usize];
            if step.joins {
                thread.flow.wake(place);
            }
            thread.flow.next = place + 1;
            self.counts.instructions += 1;
            let registers = &mut thread.registers;
            match &step.action {
                Action::Alu(alu) => alu.run(registers, alu.mask(registers, thread.flow.enabled)),
                Action::Special(halves) => self.special(thread, halves)?,
                Action::Jump(jump) => {
                    thread.flow.jump(jump, registers, &program.offsets)?;
                    jumps += 1;
                    if jumps == TURN {
                        return Ok(());
                    }
                }
                Action::Send(sent) => {
                    self.send(thread, sent)?;
                    if sent.descriptors.end_of_thread {
                        thread.status = Status::Ended;
                        return thread.flow.abandoned().map_or(Ok(()), |place| {
                            Err(format!(
                                "the thread ends while channels wait at byte {}",
                                program.offsets[place as usize]
                            ))
                        });
                    }
                }
                Action::Wait => match registers.get::<u32>(NOTIFICATION).checked_sub(1) {
                    Some(left) => registers.set(NOTIFICATION, left),
                    None => {
                        (thread.flow.next, thread.status) = (place, Status::Waiting);
                        self.counts.instructions -= 1;
                        return Ok(());
                    }
                },
                Action::Nothing => {}
                Action::End => return Err("the thread runs past the end of its code".into()),
            }
        }
    }

    #[inline(never)]
    fn special(&mut self, thread: &mut Thread, halves: &[Alu]) -> Result<(), &'static str> {
        let (registers, enabled) = (&mut thread.registers, thread.flow.enabled);
        registers.set(TIMESTAMP, [FIRST_TICK + TICKS_PER_INSTRUCTION * self.counts.instructions, 0]);
        registers.set(IP, self.dispatch.program.offsets[thread.flow.next as usize - 1]);
        for alu in halves {
            registers.set(CHANNEL_ENABLE, enabled >> alu.channels.first);
            let mask = alu.mask(registers, enabled);
            alu.source
                .iter()
                .chain([&alu.destination])
                .try_for_each(|operand| operand.check_addresses(registers, mask))?;
            alu.run(registers, mask);
        }
        thread.settle_modes(self.dispatch)
    }

    #[inline(never)]
    fn send(&mut self, thread: &mut Thread, sent: &Sent) -> Result<(), String> {
        let mask = sent.channels.enabled(thread.flow.enabled) & sent.channels.predicate(&thread.registers);
        let finds_local_memory = thread.registers.get::<u32>(STATE + 4) >> 8 & 15 == thread.local_memory_index();
        let (payload, response) = sent.open(&mut thread.registers, &mut self.payload);
        let counts = &mut self.counts;
        let mut reach = |space: Space| {
            *(if space == Space::LOCAL { &mut counts.local_messages } else { &mut counts.global_messages }) += 1;
            if space != Space::LOCAL || finds_local_memory {
                Ok(())
            } else {
                Err("sr0.1 does not name the group's local memory")
            }
        };
        match sent.message {
            Message::Untyped { space, lanes, .. }
            | Message::Bytes { space, lanes, .. }
            | Message::Scattered { space, lanes, .. }
            | Message::Atomic { space, lanes, .. } => {
                reach(space)?;
                self.data_port.scattered(sent, space, lanes, mask, payload, response)?;
                if let Some((reason, first)) = self.data_port.take_overrun(space).zip(self.dispatch.overrun) {
                    first.get_or_init(|| self.dispatch.program.fault(thread.flow.next - 1, reason));
                }
                Ok(())
            }
            Message::Block { access, space, size, aligned } => {
                reach(space)?;
                if mask == 0 { Ok(()) } else { self.data_port.block(access, space, size, aligned, payload, response) }
            }
            Message::Scratch { access, offset, .. } => {
                counts.scratch_messages += 1;
                self.data_port.scratch(sent, access, offset, mask, payload, response)
            }
            Message::Typed { .. } | Message::Sampler { .. } => {
                counts.image_messages += 1;
                self.dispatch.surfaces.texels(&sent.message, mask, payload, response)
            }
            Message::Fence { .. } => {
                counts.global_messages += 1;
                fence(Ordering::SeqCst);
                Ok(())
            }
            Message::Barrier => {
                counts.barrier_messages += 1;
                if !self.dispatch.barrier {
                    Err("the group has no barrier".into())
                } else if (payload[2] ^ thread.header[2]) & self.dispatch.program.chip.barrier_id_mask != 0 {
                    Err("the message names another group's barrier".into())
                } else if std::mem::replace(&mut thread.arrived, true) {
                    Err("the thread signals the barrier twice".into())
                } else {
                    Ok(())
                }
            }
            Message::EndOfThread if payload[5] & 0xff != thread.header[5] & 0xff => {
                Err("the message ends another thread".into())
            }
            Message::EndOfThread => Ok(()),
        }
    }
}
