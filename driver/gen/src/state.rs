//! A launch's state: surfaces, samplers, CURBEs and interface descriptors. One block is the surface heap and the
//! dynamic heap.

use crate::arguments::Arguments;
use crate::image;
use crate::part::Part;
use crate::submission::Writer;
use crate::walks::Region;
use cruller_format::code::intel::*;
use cruller_format::launch::Launch;
use cruller_format::program::KernelInfo;
use cruller_gen_commands::command::{CurbeLoad, DescriptorLoad};
use cruller_gen_commands::state::{Binding, InterfaceDescriptor, SamplerState, SurfaceState};
use cruller_gen_commands::{Layout, format};
use std::collections::HashMap;
use std::ops::Range;

/// Of CURBEs and descriptors.
const ALIGNMENT: u64 = 64;

/// All that state is made from.
pub struct Sources<'a> {
    pub part: &'a Part,
    pub info: &'a KernelInfo,
    pub code: &'a GenCode,
    pub lanes: u32,
    pub range: &'a Launch,
    pub args: &'a [u8],
    pub local_bytes: u64,
    pub arguments: &'a Arguments,
    /// The blocks that are no arguments.
    pub hidden: &'a HashMap<Memory, Range<usize>>,
}

/// The commands that load the state of one region's walkers.
pub struct Loads {
    pub region: Region,
    pub threads: u32,
    pub curbe: CurbeLoad,
    pub descriptor: DescriptorLoad,
}

impl Sources<'_> {
    pub fn write(&self, heap: &mut Writer, regions: impl Iterator<Item = Region>) -> Vec<Loads> {
        let (chip, code) = (self.part.chip(), self.code);
        // The binding table must lie in the heap's first 64 KiB.
        let (binding_table, samplers) = (self.binding_table(heap), self.samplers(heap));
        let local_bytes = if code.uses_local_memory { self.local_bytes } else { 0 };
        let (shared, own) = self.registers();
        let common = InterfaceDescriptor {
            kernel_sets_denormals: true,
            samplers,
            binding_table,
            shared_registers: shared,
            thread_registers: own,
            local_size: InterfaceDescriptor::local_size_for(chip, local_bytes).expect("the runtime keeps the limit"),
            barrier: code.uses_barrier,
            ..Default::default()
        };
        let loads = |region: Region| {
            let threads = region.items().div_ceil(self.lanes);
            let curbe = self.curbe(heap, &region, threads);
            let start = heap.align(ALIGNMENT);
            heap.put(InterfaceDescriptor { threads, ..common });
            let descriptor = DescriptorLoad { start, bytes: InterfaceDescriptor::bytes(chip) as u32 };
            Loads { region, threads, curbe, descriptor }
        };
        regions.map(loads).collect()
    }

    /// How many registers of the CURBE all threads share, and how many each has to itself. The latter is never 0.
    fn registers(&self) -> (u32, u32) {
        let (shared, own) = (self.code.shared.registers, self.code.per_thread.registers.max(1));
        if InterfaceDescriptor::has_shared_registers(self.part.chip()) { (shared, own) } else { (0, shared + own) }
    }

    /// `None` for a null buffer.
    fn bytes(&self, memory: Memory) -> Option<&Range<usize>> {
        match memory {
            Memory::Buffer(index) => self.arguments.get(index).map(|placed| &placed.block.bytes),
            hidden => self.hidden.get(&hidden),
        }
    }

    fn binding_table(&self, heap: &mut Writer) -> u32 {
        let (chip, caching) = (self.part.chip(), self.part.caching());
        let blank = SurfaceState { format: format::RAW, caching, ..Default::default() }.with_least_alignment(chip);
        let raw = |bytes: u64| SurfaceState { kind: SurfaceState::BUFFER, ..blank }.with_elements(bytes);
        let mut write = |&surface: &Surface| {
            let offset = heap.align(SurfaceState::bytes(chip));
            let found = match surface {
                Surface::Memory(memory) => self.bytes(memory).map(|bytes| (raw(bytes.len() as u64), bytes.start)),
                Surface::Image(index) => {
                    self.arguments.get(index).and_then(|it| Some((it.state?, it.block.bytes.start)))
                }
                Surface::Everything => None,
            };
            match found {
                Some((state, address)) => heap.put_pointing(state, &[(|state| &mut state.address, address)]),
                None if surface == Surface::Everything => heap.put(raw(MAX_BUFFER_BYTES)),
                None => heap.put(SurfaceState { kind: SurfaceState::NULL, ..blank }),
            }
            Binding { surface: offset }
        };
        let bindings: Vec<_> = self.code.surfaces.iter().map(&mut write).collect();
        let table = heap.align(ALIGNMENT);
        bindings.into_iter().for_each(|binding| heap.put(binding));
        table
    }

    fn samplers(&self, heap: &mut Writer) -> u32 {
        let border = heap.align(SamplerState::BORDER_ALIGNMENT);
        heap.bytes.extend([0; SamplerState::BORDER_BYTES as usize]);
        let table = heap.align(ALIGNMENT);
        for &sampler in &self.code.samplers {
            let bits = match sampler {
                Sampler::Constant(bits) => bits,
                Sampler::Argument(index) => {
                    let bytes = &self.args[self.info.args[index as usize].offset as usize..];
                    u32::from_le_bytes(*bytes.first_chunk().expect("the block holds the sampler"))
                }
            };
            heap.put(image::sampler(bits, border));
        }
        table
    }

    fn curbe(&self, heap: &mut Writer, region: &Region, threads: u32) -> CurbeLoad {
        let (start, (shared, own)) = (heap.align(ALIGNMENT), self.registers());
        let place = |register: u32| (start + register * REGISTER_BYTES) as usize;
        heap.bytes.resize(place(shared + threads * own), 0);
        let copied = if shared == 0 { self.code.shared.registers } else { 0 };
        for thread in 0..threads {
            let first = shared + thread * own;
            if thread == 0 || copied > 0 {
                self.shared_inputs(heap, place(if copied > 0 { first } else { 0 }), region);
            }
            self.thread_inputs(&mut heap.bytes[place(first + copied)..], region, thread);
        }
        CurbeLoad { start, bytes: heap.align(ALIGNMENT) - start }
    }

    fn shared_inputs(&self, heap: &mut Writer, start: usize, region: &Region) {
        let Launch { global_offset, global_size, local_size, num_groups, work_dim, .. } = *self.range;
        for &(offset, input) in &self.code.shared.inputs {
            let at = start + offset as usize;
            let value = match input {
                Input::Arguments { offset, size } => {
                    heap.bytes[at..][..size as usize].copy_from_slice(&self.args[offset as usize..][..size as usize]);
                    continue;
                }
                Input::Address(Memory::Buffer(index)) if self.arguments.get(index).is_none() => {
                    let (offset, size) = (self.info.args[index as usize].offset, self.part.generation.pointer_bytes());
                    heap.bytes[at..][..size as usize].copy_from_slice(&self.args[offset as usize..][..size as usize]);
                    continue;
                }
                Input::Address(memory) => {
                    self.bytes(memory).into_iter().for_each(|bytes| heap.point(at, bytes.start));
                    continue;
                }
                Input::Constant(bits) => bits.into(),
                Input::GlobalOffset(d) => global_offset[usize::from(d)],
                Input::GlobalSize(d) => global_size[usize::from(d)],
                Input::NumGroups(d) => num_groups[usize::from(d)],
                Input::LocalSize(d) => region.local_size[usize::from(d)].into(),
                Input::EnqueuedLocalSize(d) => local_size[usize::from(d)],
                Input::WorkDim => work_dim,
            };
            heap.bytes[at..][..4].copy_from_slice(&(value as u32).to_le_bytes());
        }
    }

    fn thread_inputs(&self, bytes: &mut [u8], region: &Region, thread: u32) {
        let [x, y, _] = region.local_size;
        for &(offset, input) in &self.code.per_thread.inputs {
            let bytes = &mut bytes[offset as usize..];
            match input {
                ThreadInput::Index => bytes[..4].copy_from_slice(&thread.to_le_bytes()),
                ThreadInput::LocalId(d) => {
                    for (lane, id) in (0..self.lanes).zip(bytes.as_chunks_mut().0) {
                        let item = thread * self.lanes + lane;
                        *id = ([item % x, item / x % y, item / x / y][usize::from(d)] as u16).to_le_bytes();
                    }
                }
            }
        }
    }
}
