//! Launches a kernel of Intel's compiler on the simulator, doing what its tokens ask of a driver.

use cruller_gen_commands::command::{
    BaseAddresses, BatchEnd, DescriptorLoad, LoadRegister, PipelineSelect, VfeState, Walker,
};
use cruller_gen_commands::register::{self, L3Shares8};
use cruller_gen_commands::state::{InterfaceDescriptor, SurfaceState};
use cruller_gen_commands::{Layout, format};
use cruller_gen_isa::Chip;
use cruller_gen_sim::{Counts, Memory, Streamer};

use crate::Result;
use crate::intel_kernel::{IntelKernel, token};

const R8G8B8A8_UNORM: u32 = 0xc7;
/// Enough for one group of any size.
const HARDWARE_THREADS: u32 = 64;

pub enum Argument {
    Value(Vec<u8>),
    Buffer(Vec<u8>),
    Local(u32),
    /// A square of four normalised bytes for each pixel.
    Image(Vec<u8>),
}

pub struct Range {
    pub dimensions: u32,
    pub global: [u32; 3],
    pub local: [u32; 3],
}

/// The blocks of a launch, each at a multiple of 4 GiB.
#[derive(Default)]
struct Blocks(Vec<Vec<u8>>);

impl Blocks {
    fn address(index: usize) -> u64 {
        (index as u64 + 1) << 32
    }

    fn add(&mut self, mut bytes: Vec<u8>) -> u64 {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self.0.push(bytes);
        Self::address(self.0.len() - 1)
    }
}

fn bytes_of(chip: &Chip, layout: impl Layout) -> Vec<u8> {
    layout.write(chip).into_iter().flat_map(u32::to_le_bytes).collect()
}

fn patch(heap: &mut [u8], offset: u32, bytes: &[u8]) {
    // Where the kernel does not use a thing, its offset is -1.
    if offset != u32::MAX {
        heap[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

struct Launch<'a> {
    chip: &'static Chip,
    kernel: &'a IntelKernel,
    range: &'a Range,
    /// The first are the arguments'.
    blocks: Blocks,
    shared: Vec<u8>,
    surfaces: Vec<u8>,
    local_memory: u32,
}

/// Runs the kernel, which leaves its results in `arguments`.
pub fn launch(chip: &'static Chip, kernel: &IntelKernel, range: &Range, arguments: &mut [Argument]) -> Result<Counts> {
    let mut launch = Launch {
        chip,
        kernel,
        range,
        blocks: Blocks::default(),
        shared: vec![0; kernel.value(token::SHARED_BYTES, 0).next_multiple_of(32) as usize],
        surfaces: kernel.surface_heap.clone(),
        local_memory: kernel.value(token::LOCAL_MEMORY, 1),
    };
    for argument in &*arguments {
        launch.blocks.add(match argument {
            // Intel's code may read a little past the end, as hardware lets it.
            Argument::Buffer(bytes) => [bytes.as_slice(), &[0; 64]].concat(),
            Argument::Image(bytes) => bytes.clone(),
            Argument::Value(_) | Argument::Local(_) => Vec::new(),
        });
    }
    launch.bind_memory();
    launch.set_parameters(arguments)?;
    let (batch, mut blocks) = launch.batch()?;
    let mut memory = Memory::new();
    for (index, block) in blocks.0.iter_mut().enumerate() {
        // SAFETY: nothing else touches the blocks until the batch has run.
        unsafe { memory.map(Blocks::address(index), block.as_mut_ptr(), block.len() as u64, true) };
    }
    let counts = Streamer::new(chip).run(&memory, batch, &|_, work| work())?;
    for (argument, block) in arguments.iter_mut().zip(blocks.0) {
        if let Argument::Buffer(bytes) = argument {
            let length = bytes.len();
            bytes.copy_from_slice(&block[..length]);
        }
    }
    Ok(counts)
}

impl Launch<'_> {
    fn width(&self) -> u32 {
        self.kernel.value(token::ENVIRONMENT, 3)
    }

    fn side(&self, argument: u32) -> u32 {
        (self.blocks.0[argument as usize].len() as u32 / 4).isqrt()
    }

    fn bind_buffer(&mut self, block: usize, [surface, place, size]: [u32; 3]) {
        let (address, bytes) = (Blocks::address(block), self.blocks.0[block].len() as u64);
        let state = SurfaceState { kind: SurfaceState::BUFFER, format: format::RAW, address, ..Default::default() };
        patch(&mut self.shared, place, &address.to_le_bytes()[..size as usize]);
        if bytes > 0 {
            patch(
                &mut self.surfaces,
                surface,
                &bytes_of(self.chip, state.with_elements(bytes).with_least_alignment(self.chip)),
            );
        }
    }

    fn bind_memory(&mut self) {
        let kernel = self.kernel;
        for buffer in kernel.tokens(token::GLOBAL).chain(kernel.tokens(token::CONSTANT)) {
            self.bind_buffer(buffer[0] as usize, [buffer[1], buffer[2], buffer[3]]);
        }
        for constants in kernel.tokens(token::PROGRAM_CONSTANTS) {
            self.blocks.add(kernel.constants.clone());
            self.bind_buffer(self.blocks.0.len() - 1, [constants[1], constants[2], constants[3]]);
        }
        for private in kernel.tokens(token::PRIVATE) {
            // The code numbers threads by their place in the chip, so there must be room for any id.
            self.blocks.add(vec![0; (private[3] * self.width()) as usize * 1024]);
            self.bind_buffer(self.blocks.0.len() - 1, [private[0], private[1], private[2]]);
        }
        for image in kernel.tokens(token::IMAGE) {
            let (side, red) = (self.side(image[0]), SurfaceState::RED);
            let state = SurfaceState {
                kind: SurfaceState::D2,
                format: R8G8B8A8_UNORM,
                address: Blocks::address(image[0] as usize),
                width: side - 1,
                height: side - 1,
                pitch: 4 * side - 1,
                red,
                green: red + 1,
                blue: red + 2,
                alpha: red + 3,
                ..Default::default()
            };
            patch(&mut self.surfaces, image[2], &bytes_of(self.chip, state.with_least_alignment(self.chip)));
        }
    }

    fn set_parameters(&mut self, arguments: &[Argument]) -> Result {
        let Range { dimensions, global, local } = *self.range;
        for parameter in self.kernel.tokens(token::PARAMETER) {
            let &[kind, argument, place, size, source, ..] = parameter else {
                return Err("a token is too short".into());
            };
            let dimension = source as usize / 4;
            let value = match (kind, &arguments[argument as usize]) {
                (1, Argument::Value(bytes)) => {
                    patch(&mut self.shared, place, &bytes[source as usize..][..size as usize]);
                    continue;
                }
                (2 | 28, _) => local[dimension],
                (3, _) => global[dimension],
                (4, _) => global[dimension] / local[dimension],
                (5, _) => dimensions,
                (8, &Argument::Local(bytes)) => {
                    self.local_memory = self.local_memory.next_multiple_of(source.max(1)) + bytes;
                    self.local_memory - bytes
                }
                (9 | 10, _) => self.side(argument),
                // The global offset, a buffer's offset in its surface, and a mark that it needs no address.
                (16 | 42 | 43, _) => continue,
                _ => return Err(format!("the kernel wants a parameter of the unknown kind {kind}").into()),
            };
            patch(&mut self.shared, place, &value.to_le_bytes());
        }
        Ok(())
    }

    /// Each thread's local ids, a word for each channel, with each dimension in registers of its own.
    fn local_ids(&self, threads: u32) -> Vec<u8> {
        let (width, [x, y, _]) = (self.width(), self.range.local);
        let present = (0..3).filter(|dimension| self.kernel.value(token::THREAD_PAYLOAD, 1 + dimension) != 0);
        let mut bytes = Vec::new();
        for (thread, dimension) in
            (0..threads).flat_map(|thread| present.clone().map(move |dimension| (thread, dimension)))
        {
            let items = (0..width.max(16)).map(|channel| thread * width + channel);
            bytes.extend(
                items.flat_map(|item| ([item % x, item / x % y, item / x / y][dimension] as u16).to_le_bytes()),
            );
        }
        // A kernel without ids still expects a register of them.
        bytes.resize(bytes.len().max(32 * threads as usize), 0);
        bytes
    }

    /// The batch's address, and all the memory.
    fn batch(mut self) -> Result<(u64, Blocks)> {
        let (chip, kernel, width, Range { global, local, .. }) = (self.chip, self.kernel, self.width(), self.range);
        let items: u32 = local.iter().product();
        let threads = items.div_ceil(width);
        let ids = self.local_ids(threads);
        let descriptor = InterfaceDescriptor {
            kernel_sets_denormals: true,
            samplers: kernel.value(token::SAMPLERS, 0),
            binding_table: kernel.value(token::BINDING_TABLE, 0),
            shared_registers: self.shared.len() as u32 / 32,
            thread_registers: ids.len() as u32 / 32 / threads,
            threads,
            local_size: InterfaceDescriptor::local_size_for(chip, self.local_memory.into())
                .ok_or("too much local memory")?,
            barrier: kernel.value(token::ENVIRONMENT, 5) != 0,
            ..Default::default()
        };
        let mut dynamic = kernel.dynamic_heap.clone();
        let descriptors = dynamic.len().next_multiple_of(64);
        dynamic.resize(descriptors, 0);
        dynamic.extend(bytes_of(chip, descriptor));
        // Intel's code expects its ids before what threads share, which is the order that indirect data arrives in.
        let payload = [self.shared, ids].concat();
        let indirect_bytes = payload.len() as u32;
        let (scratch_size, scratch) =
            VfeState::scratch_for(chip, kernel.value(token::SCRATCH, 1)).ok_or("too much scratch space")?;
        let bases = BaseAddresses {
            general: self.blocks.add(vec![0; (scratch * HARDWARE_THREADS) as usize]),
            surface: self.blocks.add(self.surfaces),
            dynamic: self.blocks.add(dynamic),
            instruction: self.blocks.add(kernel.code.clone()),
            indirect: self.blocks.add(payload),
            set_indirect: true,
            set_indirect_pages: true,
            indirect_pages: 0xfffff,
            set_general: true,
            set_surface: true,
            set_dynamic: true,
            set_instruction: true,
            set_general_pages: true,
            set_dynamic_pages: true,
            set_instruction_pages: true,
            general_pages: 0xfffff,
            dynamic_pages: 0xfffff,
            instruction_pages: 0xfffff,
            ..Default::default()
        };
        let cache: LoadRegister = register::load(chip, L3Shares8 { local_memory: true, ..Default::default() })
            .ok_or("Intel's compiler starts at Gen8")?;
        let front_end = VfeState {
            scratch_size,
            urb_entries: 1,
            last_thread: HARDWARE_THREADS - 1,
            curbe_registers: indirect_bytes / 32,
            ..Default::default()
        };
        let walker = Walker {
            indirect_bytes,
            last_thread: threads - 1,
            simd_size: width.ilog2() - 3,
            end_x: global[0] / local[0],
            end_y: global[1] / local[1],
            end_z: global[2] / local[2],
            right_mask: u32::MAX >> (31 - (items - 1) % width),
            bottom_mask: u32::MAX,
            ..Default::default()
        };
        let batch = [
            bytes_of(chip, cache),
            bytes_of(
                chip,
                PipelineSelect {
                    pipeline: PipelineSelect::GPGPU,
                    mask: PipelineSelect::PIPELINE_MASK,
                    ..Default::default()
                },
            ),
            bytes_of(chip, bases),
            bytes_of(chip, front_end),
            bytes_of(chip, DescriptorLoad { start: descriptors as u32, bytes: 32 }),
            bytes_of(chip, walker),
            bytes_of(chip, BatchEnd {}),
        ];
        Ok((self.blocks.add(batch.concat()), self.blocks))
    }
}
