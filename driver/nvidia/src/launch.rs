//! Hands a launch to a stream, with what printing and profiling need round it.

use crate::code::Code;
use crate::cuda::{FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, call};
use crate::grid::grids;
use crate::kernel::Kernel;
use crate::marks::Event;
use crate::memory::Allocation;
use crate::stream::Stream;
use crate::{probes, texture};
use cruller_format::code::ptx::{Hidden, TextureSampler};
use cruller_format::launch::{ImageArg, PrintfHeader};
use cruller_format::program::ArgKind;
use cruller_runtime::device::{KernelLaunch, RootDevice};
use cruller_runtime::discrete::DeviceMemory;
use cruller_runtime::event::Command;
use cruller_runtime::groups::Groups;
use cruller_runtime::kernel::use_of;
use cruller_runtime::memory::residency::Use;
use cruller_runtime::stream::{self, Progress};
use cruller_runtime::trace::record::KernelKey;
use cruller_runtime::variants::History;
use cruller_runtime::{Result, error, printf};
use smallvec::SmallVec;
use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A kernel has to ask for more.
const USUAL_LOCAL_BYTES: u32 = 48 << 10;
const PRINTF_BYTES: usize = 128 << 20;
/// The nanoseconds of a launch that no code could save.
const OVERHEAD: u64 = 6000;
/// Timing a launch slows the stream, so after the first few only one in so many is timed.
const TIMED_EVERY: u32 = 64;

pub struct Launch {
    history: Arc<History<Code>>,
    kernel: Arc<Kernel>,
    request: KernelLaunch,
    is_submitted: bool,
    timing: Option<[Event; 2]>,
}

/// What one submission of a launch uses.
struct Submission<'a> {
    launch: &'a Launch,
    device: &'static RootDevice,
    stream: &'a Stream,
    printf: usize,
}

impl Launch {
    pub fn new(history: Arc<History<Code>>, kernel: Arc<Kernel>, request: KernelLaunch) -> Self {
        Self { history, kernel, request, is_submitted: false, timing: None }
    }

    /// Brings the buffers and images to the GPU, and writes their addresses there into the arguments.
    fn place_memories(&mut self, device: &'static RootDevice) -> Result<()> {
        self.request.regions.iter().try_for_each(|region| region.acquire(Some(device)))?;
        for (index, memory) in &self.request.memories {
            let arg = &self.kernel.variants.info().args[*index];
            // Another argument's pointer may lead into shared memory.
            let is_unwritten = || !memory.is_shared && self.history.first_code().about.ptx().unwritten[*index];
            let purpose = match arg.kind {
                ArgKind::Global if is_unwritten() => Use::Read,
                ArgKind::Global if !memory.may_be_protected() => Use::Write,
                kind => use_of(kind, memory),
            };
            let address = memory.acquire_all(Some(device), purpose)? as u64;
            let place = &mut self.request.args[arg.offset as usize..];
            match &memory.image {
                None => place[..size_of::<u64>()].copy_from_slice(&address.to_ne_bytes()),
                Some(image) => {
                    ImageArg { format: texture::format_bits(arg.kind, memory, image), ..image.to_arg(address) }
                        .write_to(place)
                }
            }
        }
        Ok(())
    }

    fn print(&self, stream: &Stream, buffer: &Allocation) -> Result<()> {
        let header = PrintfHeader::from_word(stream.read_words(buffer.address(), 1)?[0]);
        let records =
            stream.read_words(buffer.address() + size_of::<u64>(), header.used().min(PRINTF_BYTES / 8 - 1))?;
        printf::print(&self.kernel.program.executable.info, &records, &mut Vec::new());
        printf::flush();
        if header.has_overflowed() {
            log::warn!("the kernel {} has filled its printf buffer", self.kernel.variants.info().name);
        }
        Ok(())
    }
}

impl Command for Launch {
    fn is_brief(&self) -> bool {
        false
    }

    fn run(&mut self) -> Result<()> {
        unreachable!("a GPU's queue has a stream")
    }

    fn submits_at_once(&self) -> bool {
        !self.kernel.variants.info().prints
    }

    fn submit(&mut self, queue: &stream::Stream) -> Result<Progress> {
        let stream: &Stream = (&*queue.work as &dyn Any).downcast_ref().expect("the queue is this device's");
        self.place_memories(queue.device)?;
        let info = self.kernel.variants.info();
        let buffer = info.prints.then(|| Allocation::new(stream.gpu, PRINTF_BYTES)).transpose()?;
        let printf = buffer.as_ref().map_or(0, Allocation::address);
        if buffer.is_some() {
            stream.write(&PrintfHeader::new(PRINTF_BYTES).to_word().to_ne_bytes(), printf)?;
        }

        let number = self.history.is_open().then(|| self.kernel.rented.fetch_add(1, Relaxed));
        let is_timed = number.is_some_and(|number| number < 4 || number % TIMED_EVERY == 0);
        let start = is_timed.then(|| Event::record(stream, true)).transpose()?;
        let submission = Submission { launch: self, device: queue.device, stream, printf };
        let launched = self.kernel.groups(&self.request.range).try_for_each(|groups| submission.run(groups));
        self.timing = start.and_then(|start| Some([start, Event::record(stream, true).ok()?]));
        self.is_submitted = true;
        let printed = buffer.as_ref().map_or(Ok(()), |buffer| self.print(stream, buffer));
        launched.and(printed).map_err(|error| error!(error.code, "the kernel {} failed: {error}", info.name))?;
        Ok(if buffer.is_some() { Progress::Done } else { Progress::InFlight })
    }

    fn amount(&self) -> u64 {
        self.request.range.global_size.iter().product()
    }

    fn kernel(&self) -> Option<KernelKey> {
        Some(self.history.first_code().identity.0.clone())
    }
}

impl Drop for Launch {
    /// The launch is done, and pays towards code of its own.
    fn drop(&mut self) {
        if self.is_submitted && self.history.is_open() {
            if let Some(Ok(nanos)) = self.timing.as_ref().map(|[start, end]| end.since(start)) {
                self.history.record(self.amount(), (nanos as u64).saturating_sub(OVERHEAD));
            }
            let nanos = self.history.expected_time(self.amount()).unwrap_or(0);
            self.history.charge(&self.kernel.variants.source, nanos, 0);
        }
    }
}

impl Submission<'_> {
    fn run(&self, groups: Groups) -> Result<()> {
        let Launch { history, kernel, request, .. } = self.launch;
        let code = if groups.size == request.range.local_size { history.best() } else { kernel.variants.general()? };
        probes::around(self.stream, code, |probes| {
            grids(groups, code.about.ptx().tile)
                .try_for_each(|(first, blocks)| self.grid(code, first, blocks, groups.size, probes))
        })
    }

    fn grid(&self, code: &Code, first: [u64; 3], [x, y, z]: [u32; 3], size: [u64; 3], probes: usize) -> Result<()> {
        let (Launch { kernel, request, .. }, about, gpu) = (self.launch, code.about.ptx(), self.stream.gpu);
        let hidden = about.hidden.iter().map(|&hidden| self.hidden(hidden, first, probes));
        let hidden = hidden.collect::<Result<SmallVec<[_; 12]>>>()?;
        let args = kernel.variants.info().args.iter().map(|arg| request.args[arg.offset as usize..].as_ptr().cast());
        let params: SmallVec<[*const c_void; 24]> =
            args.chain(hidden.iter().map(|it| std::ptr::from_ref(it).cast())).collect();
        let (local, [width, height, depth]) =
            (about.tile_local_bytes.max(request.local_bytes as u32), size.map(|it| it as u32));
        let cuda = gpu.enter()?;
        if local > USUAL_LOCAL_BYTES {
            let most = gpu.card.local_memory as i32;
            // SAFETY: the function is loaded.
            unsafe { call!(cuda, cuFuncSetAttribute(code.function, FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, most))? };
        }
        // SAFETY: there is a pointer for each of the code's parameters, and the launch holds its memory objects until
        // it is done. What the kernel does with its pointers is the application's affair.
        let status = gpu.with_all_memory(|| unsafe {
            (cuda.cuLaunchKernel)(
                code.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                local,
                self.stream.handle,
                params.as_ptr(),
                std::ptr::null(),
            )
        });
        cuda.check(status, "it cannot start")
    }

    fn hidden(&self, which: Hidden, first: [u64; 3], probes: usize) -> Result<u64> {
        let Launch { kernel, request: KernelLaunch { range, .. }, .. } = self.launch;
        Ok(match which {
            Hidden::FirstGroup(d) => first[usize::from(d)],
            Hidden::GlobalOffset(d) => range.global_offset[usize::from(d)],
            Hidden::GlobalSize(d) => range.global_size[usize::from(d)],
            Hidden::NumGroups(d) => range.num_groups[usize::from(d)],
            Hidden::EnqueuedLocalSize(d) => range.local_size[usize::from(d)],
            Hidden::WorkDim => range.work_dim,
            Hidden::ProgramData => kernel.program.data_address,
            Hidden::Printf => self.printf as u64,
            Hidden::Probes => probes as u64,
            Hidden::Texture(image, sampler) => self.texture(image.into(), sampler)?,
        })
    }

    /// 0 for an image that has none.
    fn texture(&self, index: usize, sampler: TextureSampler) -> Result<u64> {
        let Launch { kernel: held, request, .. } = self.launch;
        let (_, memory) = request.memories.iter().find(|it| it.0 == index).expect("an image argument is never null");
        let (image, kind) = (memory.as_image()?, held.variants.info().args[index].kind);
        if texture::format_bits(kind, memory, image) & ImageArg::HAS_TEXTURE == 0 {
            return Ok(0);
        }
        let bits = match sampler {
            TextureSampler::Argument(index) => held.variants.bits(request, index.into()) as u32,
            TextureSampler::Bits(bits) => bits,
        };
        let storage = memory.storage_on(self.device).expect("the image has been acquired");
        let allocation: &Allocation = (&*storage as &dyn Any).downcast_ref().expect("the memory is this device's");
        allocation.textures.get(
            self.stream.gpu,
            memory.acquire_all(Some(self.device), use_of(kind, memory))?,
            image,
            bits,
        )
    }
}
