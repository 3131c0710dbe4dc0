//! The walker: starts a range of groups, gives each thread its first registers, and shares the groups among the
//! host's cores. Threads that run at once have distinct ids, by which they find their scratch space.

use crate::streamer::{Heaps, REGISTER, require};
use crate::texels::Bindings;
use crate::{Core, Counts, Dispatch, Fault, Memory, Program};
use cruller_gen_commands::command::{VfeState, Walker};
use cruller_gen_commands::state::InterfaceDescriptor;
use cruller_gen_isa::Chip;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Calls a function on at least one of the host's threads and on at most so many, and waits for all.
pub type Cores<'a> = &'a dyn Fn(u32, &(dyn Fn() + Sync));

/// The registers that a payload may fill, `r0` among them.
const REGISTERS: u32 = 128;
const KEPT_PROGRAMS: usize = 32;

/// Decoded kernels, the most recently used first.
#[derive(Default)]
pub(crate) struct Programs(Vec<Program>);

impl Programs {
    fn at(&mut self, chip: &'static Chip, bytes: &[u8]) -> Result<&Program, Fault> {
        match self.0.iter().position(|program| bytes.starts_with(program.code())) {
            Some(index) => self.0[..=index].rotate_right(1),
            None => self.0.insert(0, Program::new(chip, bytes)?),
        }
        self.0.truncate(KEPT_PROGRAMS);
        Ok(&self.0[0])
    }
}

/// A walker, with the state that it found.
pub(crate) struct Walk<'a> {
    pub chip: &'static Chip,
    pub memory: &'a Memory,
    pub heaps: Heaps,
    pub vfe: VfeState,
    pub descriptor: InterfaceDescriptor,
    pub walker: Walker,
    /// What all threads share, then each thread's own.
    pub payload: Vec<u8>,
}

impl Walk<'_> {
    pub fn check(&self) -> Result<(), String> {
        let InterfaceDescriptor { threads, shared_registers, thread_registers, .. } = self.descriptor;
        let Walker { last_thread, simd_size, first_x, end_x, first_y, end_y, first_z, end_z, .. } = self.walker;
        require(threads == last_thread + 1, "it differs from its descriptor in the threads of a group")?;
        require(last_thread <= self.vfe.last_thread, "a group has more threads than may run at once")?;
        require(simd_size <= 2, "its SIMD size is reserved")?;
        require(first_x < end_x && first_y < end_y && first_z < end_z, "its first group lies past its last")?;
        require(1 + shared_registers + thread_registers <= REGISTERS, "the payload exceeds a thread's registers")?;
        let needed = (shared_registers + threads * thread_registers) * REGISTER;
        require(needed as usize <= self.payload.len(), "its threads read past the data that is loaded")?;
        require(VfeState::scratch_bytes(self.chip, self.vfe.scratch_size).is_some(), "the scratch size is reserved")
    }

    pub fn run(
        &self,
        programs: &mut Programs,
        cores: Cores,
        overrun: Option<&OnceLock<Fault>>,
    ) -> Result<Counts, Fault> {
        let Self { chip, memory, heaps, descriptor, .. } = *self;
        let local_memory = InterfaceDescriptor::local_bytes(chip, descriptor.local_size)
            .ok_or_else(|| "the size of local memory is reserved".to_owned())?;
        let program =
            programs.at(chip, memory.rest(heaps.instruction.address(descriptor.kernel, 16, "the kernel")?)?)?;
        let dispatch = Dispatch {
            program,
            memory,
            surfaces: &Bindings::new(chip, memory, heaps, &descriptor),
            general_state: heaps.general.address(0, 0, "the general state")?,
            local_memory: local_memory as usize,
            barrier: descriptor.barrier,
            control: 0,
            overrun,
            stop: &AtomicBool::new(false),
        };
        let (groups, slots) = (self.groups(), (self.vfe.last_thread + 1) / descriptor.threads);
        let (next_group, next_slot, outcome) =
            (AtomicU64::new(0), AtomicU32::new(0), Mutex::new(Ok(Counts::default())));
        let work = || {
            let (slot, mut core) = (next_slot.fetch_add(1, Relaxed), Core::new(&dispatch));
            let take =
                || Some(next_group.fetch_add(1, Relaxed)).filter(|&n| n < groups && !dispatch.stop.load(Relaxed));
            let result = std::iter::from_fn(take).try_for_each(|number| {
                let group = self.group(number);
                core.run_group(descriptor.threads as usize, |thread, registers| {
                    self.start_thread(group, slot, thread as u32, registers)
                })
            });
            let mut outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
            match (&mut *outcome, result) {
                (Ok(counts), Ok(())) => *counts += core.counts(),
                (Ok(_), Err(fault)) => {
                    *outcome = Err(fault);
                    dispatch.stop.store(true, Relaxed);
                }
                (Err(_), _) => {}
            }
        };
        cores(groups.min(slots.into()) as u32, &work);
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where rows and slices start, how many groups they have, and how many of the first ones are left out.
    fn extent(&self) -> ([u64; 3], [u64; 3], u64) {
        let Walker { first_x, end_x, first_y, end_y, first_z, end_z, .. } = self.walker;
        let (first, end) = ([first_x, first_y, first_z].map(u64::from), [end_x, end_y, end_z].map(u64::from));
        let origin = if Walker::walks_a_box(self.chip) { first } else { [0, 0, first[2]] };
        let size: [u64; 3] = std::array::from_fn(|d| end[d] - origin[d]);
        (origin, size, first[0] - origin[0] + (first[1] - origin[1]) * size[0])
    }

    fn groups(&self) -> u64 {
        let (_, [x, y, z], skipped) = self.extent();
        (x * y).saturating_mul(z) - skipped
    }

    fn group(&self, number: u64) -> [u32; 3] {
        let (origin, [x, y, _], skipped) = self.extent();
        let number = number + skipped;
        [origin[0] + number % x, origin[1] + number / x % y, origin[2] + number / x / y].map(|id| id as u32)
    }

    /// Fills in a thread's first registers, and returns its channels. `slot` tells the running groups apart.
    fn start_thread(&self, [x, y, z]: [u32; 3], slot: u32, thread: u32, registers: &mut [u8; 4096]) -> u32 {
        let Self { descriptor, vfe, walker, .. } = self;
        let id = slot * descriptor.threads + thread;
        let scratch_bytes = VfeState::scratch_bytes(self.chip, vfe.scratch_size).unwrap_or(0);
        let scratch = (vfe.scratch as u32).wrapping_add(id * scratch_bytes);
        // A half-slice has 16 barriers, and as many parts of its local memory.
        let resources = ((slot + 1) % 16) << 24;
        let header = [resources, x, resources, descriptor.samplers | vfe.scratch_size, descriptor.binding_table];
        let header = header.into_iter().chain([scratch | id, y, z]);
        registers.as_chunks_mut().0.iter_mut().zip(header).for_each(|(bytes, word)| *bytes = word.to_le_bytes());

        let [shared, own] = [descriptor.shared_registers, descriptor.thread_registers].map(|n| (n * REGISTER) as usize);
        let (shared, own) = (&self.payload[..shared], &self.payload[shared + thread as usize * own..][..own]);
        // Indirect data arrives in the other order than the CURBE.
        let (first, second) = if walker.indirect_bytes == 0 { (shared, own) } else { (own, shared) };
        let payload = &mut registers[REGISTER as usize..];
        payload[..first.len()].copy_from_slice(first);
        payload[first.len()..][..second.len()].copy_from_slice(second);
        let right = if thread == walker.last_thread { walker.right_mask } else { u32::MAX };
        right & walker.bottom_mask & u32::MAX >> (32 - (8 << walker.simd_size))
    }
}
