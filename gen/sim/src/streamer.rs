//! The command streamer: reads a batch buffer, keeps the state that its commands set, and runs its walkers.
//!
//! Each walker ends before the next command is read, so no order of flushes could give a wrong result here. The
//! streamer therefore refuses a change of state that hardware would make under running threads.

use crate::walker::{Cores, Programs, Walk};
use crate::{Counts, Fault, Memory};
use cruller_gen_commands::command::{self, *};
use cruller_gen_commands::state::InterfaceDescriptor;
use cruller_gen_commands::{Layout, register};
use cruller_gen_isa::Chip;
use std::sync::OnceLock;

pub(crate) const REGISTER: u32 = 32;

/// What is found at an offset from a base address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Heap {
    base: Option<u64>,
    /// The offset from which on hardware would read zeros.
    size: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Heaps {
    pub general: Heap,
    pub surface: Heap,
    pub dynamic: Heap,
    pub indirect: Heap,
    pub instruction: Heap,
}

impl Heap {
    pub fn address(self, offset: u64, bytes: u64, what: &str) -> Result<u64, String> {
        let base = self.base.ok_or_else(|| format!("no base address is set for {what}"))?;
        if offset + bytes > self.size {
            return Err(format!("{what} at {offset:#x} passes its heap's end, {:#x}", self.size));
        }
        Ok(base.wrapping_add(offset) & ADDRESS_MASK)
    }

    pub fn bytes(self, memory: &Memory, offset: u64, bytes: u64, what: &str) -> Result<Vec<u8>, String> {
        let mut contents = vec![0; bytes as usize];
        memory.read(self.address(offset, bytes, what)?, &mut contents).map_err(|why| format!("{what}: {why}"))?;
        Ok(contents)
    }

    pub fn state<L: Layout>(self, chip: &Chip, memory: &Memory, offset: u64) -> Result<L, String> {
        parse(chip, &words(&self.bytes(memory, offset, L::bytes(chip), L::DESCRIPTION.name)?))
    }
}

/// Hardware ignores the bits above.
pub(crate) const ADDRESS_MASK: u64 = (1 << 48) - 1;

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn parse<L: Layout>(chip: &Chip, words: &[u32]) -> Result<L, String> {
    L::read(chip, words).map_err(|error| error.to_string())
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// What the last walker may still be doing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Activity {
    Idle,
    Running,
    Starting,
}

/// One hardware context, whose state lasts from one batch to the next.
pub struct Streamer {
    /// See [`crate::Dispatch::overrun`].
    pub overrun: Option<OnceLock<Fault>>,
    chip: &'static Chip,
    is_gpgpu: bool,
    has_local_memory: bool,
    heaps: Heaps,
    vfe: Option<VfeState>,
    curbe: Vec<u8>,
    descriptors: Vec<InterfaceDescriptor>,
    activity: Activity,
    programs: Programs,
}

impl Streamer {
    pub fn new(chip: &'static Chip) -> Self {
        let (is_gpgpu, has_local_memory, heaps, vfe, curbe, descriptors, programs) = Default::default();
        Self {
            overrun: None,
            chip,
            is_gpgpu,
            has_local_memory,
            heaps,
            vfe,
            curbe,
            descriptors,
            activity: Activity::Idle,
            programs,
        }
    }

    /// Runs the batch at an address. The calling threads must be in the default floating-point mode.
    pub fn run(&mut self, memory: &Memory, mut address: u64, cores: Cores) -> Result<Counts, Fault> {
        // The kernel stalls between batches.
        self.activity = Activity::Idle;
        let mut counts = Counts::default();
        loop {
            let fetch = |dwords: usize| {
                let mut bytes = vec![0; 4 * dwords];
                memory.read(address, &mut bytes).map(|()| words(&bytes)).map_err(|why| format!("the batch: {why}"))
            };
            let (opcode, dwords) = command::identify(fetch(1)?[0]);
            let (words, opcode) = (fetch(dwords)?, Some(opcode));
            let place = |why| format!("the command {:#010x} at {address:#x}: {why}", words[0]);
            if opcode == BatchEnd::DESCRIPTION.opcode {
                return Ok(counts);
            } else if opcode == BatchStart::DESCRIPTION.opcode {
                address = parse::<BatchStart>(self.chip, &words).map_err(place)?.address & ADDRESS_MASK;
                continue;
            } else if opcode == Walker::DESCRIPTION.opcode {
                let walk = self.prepare(memory, &words).map_err(place)?;
                counts += walk.run(&mut self.programs, cores, self.overrun.as_ref())?;
                self.activity = Activity::Starting;
            } else {
                self.set_state(memory, opcode, &words).map_err(place)?;
            }
            address += 4 * dwords as u64;
        }
    }

    fn set_state(&mut self, memory: &Memory, opcode: Option<u32>, words: &[u32]) -> Result<(), String> {
        let chip = self.chip;
        let idle = require(self.activity == Activity::Idle, "a PIPE_CONTROL must first wait for the walker's threads");
        let started = require(self.activity < Activity::Starting, "a MEDIA_STATE_FLUSH must follow the walker first");
        let gpgpu = require(self.is_gpgpu, "the GPGPU pipeline is not selected");
        macro_rules! commands {
            ($($kind:ident $command:pat => $body:expr,)*) => {
                $(if opcode == $kind::DESCRIPTION.opcode {
                    let $command = parse::<$kind>(chip, words)?;
                    $body
                } else)* {
                    return Err("no such command is simulated".into());
                }
            };
        }
        commands! {
            Noop _ => {},
            SystemRoutine _ => {},
            SaveArea _ => {},
            LoadRegister load => if let Some(is_enabled) = register::enables_local_memory(chip, &load) {
                self.has_local_memory = idle.map(|()| is_enabled)?;
            },
            PipeControl control => self.control(memory, control)?,
            PipelineSelect select => if chip.version < 90 || select.mask & PipelineSelect::PIPELINE_MASK != 0 {
                self.is_gpgpu = idle.map(|()| select.pipeline == PipelineSelect::GPGPU)?;
            },
            BaseAddresses bases => idle.map(|()| self.move_heaps(bases))?,
            VfeState vfe => {
                gpgpu.and(idle)?;
                require(vfe.gpgpu_mode == (chip.version < 80), "the front end is not in GPGPU mode")?;
                require(chip.version < 80 || vfe.urb_entries > 0, "there must be an URB entry")?;
                self.vfe = Some(vfe);
            },
            CurbeLoad CurbeLoad { bytes, start } => {
                gpgpu.and(started)?;
                let room = self.vfe.map_or(0, |vfe| vfe.curbe_registers * REGISTER);
                require(0 < bytes && bytes <= room, "the data is empty, or exceeds the CURBE's allocation")?;
                let alignment = if chip.version < 80 { 32 } else { 64 };
                require((start | bytes).is_multiple_of(alignment), "the data is not aligned")?;
                self.curbe = self.heaps.dynamic.bytes(memory, start.into(), bytes.into(), "the CURBE")?;
            },
            DescriptorLoad DescriptorLoad { bytes, start } => {
                gpgpu.and(started)?;
                require(bytes > 0 && (start | bytes).is_multiple_of(32), "the descriptors are not aligned")?;
                let read = |at| self.heaps.dynamic.state(chip, memory, u64::from(start) + u64::from(at));
                self.descriptors = (0..bytes).step_by(32).map(read).collect::<Result<_, _>>()?;
            },
            StateFlush _ => if self.activity == Activity::Starting {
                self.activity = Activity::Running;
            },
        }
        Ok(())
    }

    fn control(&mut self, memory: &Memory, control: PipeControl) -> Result<(), String> {
        let PipeControl { flush_depth, flush_data, flush_render, post_sync, stall, .. } = control;
        let has_purpose = flush_depth || flush_data || flush_render || post_sync != PipeControl::WRITE_NOTHING;
        require(!stall || has_purpose || self.chip.version >= 90, "a stall must come with a flush or a write")?;
        if stall {
            self.activity = Activity::Idle;
        }
        match post_sync {
            PipeControl::WRITE_NOTHING => Ok(()),
            PipeControl::WRITE_DATA => memory.write(control.address, &control.data.to_le_bytes()),
            _ => Err("no such write is simulated".into()),
        }
    }

    fn move_heaps(&mut self, new: BaseAddresses) {
        let Heaps { general, surface, dynamic, indirect, instruction } = &mut self.heaps;
        // Gen7 gives the last address, and later generations the size.
        let limit = |base: u64, set_bound: bool, bound: u32, set_pages: bool, pages: u32| {
            let bounded = if bound == 0 { 1 << 32 } else { u64::from(bound).saturating_sub(base) };
            set_bound.then_some(bounded).or(set_pages.then_some(u64::from(pages) << 12))
        };
        let general_size =
            limit(new.general, new.set_general_bound, new.general_bound, new.set_general_pages, new.general_pages);
        let dynamic_size =
            limit(new.dynamic, new.set_dynamic_bound, new.dynamic_bound, new.set_dynamic_pages, new.dynamic_pages);
        let indirect_size = limit(0, new.set_indirect_bound, 0, new.set_indirect_pages, new.indirect_pages);
        let code_size = limit(0, new.set_instruction_bound, 0, new.set_instruction_pages, new.instruction_pages);
        for (heap, is_set, base, size) in [
            (general, new.set_general, new.general, general_size),
            (surface, new.set_surface, new.surface, Some(1 << 32)),
            (dynamic, new.set_dynamic, new.dynamic, dynamic_size),
            (indirect, new.set_indirect, new.indirect, indirect_size),
            (instruction, new.set_instruction, new.instruction, code_size),
        ] {
            *heap = Heap { base: is_set.then_some(base).or(heap.base), size: size.unwrap_or(heap.size) };
        }
    }

    fn prepare<'a>(&self, memory: &'a Memory, words: &[u32]) -> Result<Walk<'a>, String> {
        let (chip, heaps) = (self.chip, self.heaps);
        let walker: Walker = parse(chip, words)?;
        require(self.is_gpgpu, "the GPGPU pipeline is not selected")?;
        let vfe = self.vfe.ok_or("no MEDIA_VFE_STATE has come")?;
        let descriptor = *self.descriptors.get(walker.descriptor as usize).ok_or("its descriptor is not loaded")?;
        require(descriptor.local_size == 0 || self.has_local_memory, "the L3 cache has no ways for local memory")?;
        let payload = match walker.indirect_bytes {
            0 => self.curbe.clone(),
            bytes => heaps.indirect.bytes(memory, walker.indirect_start.into(), bytes.into(), "the threads' data")?,
        };
        let walk = Walk { chip, memory, heaps, vfe, descriptor, walker, payload };
        walk.check().map(|()| walk)
    }
}
