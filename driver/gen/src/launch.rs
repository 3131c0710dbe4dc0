//! One launch: gives the kernel its hidden memory, has the batch run, and collects what printf and the probes leave.

use crate::arguments::{Argument, Arguments};
use crate::kernel::{Code, Kernel};
use crate::state::Sources;
use crate::submission::{self, Block, Failure, Report, Submission, Writer};
use crate::{batch, walks};
use cruller_format::code::intel::{Input, MAX_BUFFER_BYTES, Memory, Surface};
use cruller_format::launch::{Launch, PrintfHeader};
use cruller_gen_commands::command::VfeState;
use cruller_gen_sim::Fault;
use cruller_runtime::memory::Allocation;
use cruller_runtime::memory::shared::Region;
use cruller_runtime::os::{Mapping, PAGE};
use cruller_runtime::trace::record::Variant;
use cruller_runtime::{Result, bail, ensure, error, printf, trace};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// `CL_DEVICE_PRINTF_BUFFER_SIZE`.
const PRINTF_BYTES: usize = 16 << 20;

pub struct Request {
    pub code: Arc<Code>,
    pub range: Launch,
    /// The argument block. Its only addresses are those of pointers that lie in no buffer or region.
    pub args: Vec<u8>,
    pub arguments: Vec<Argument>,
    pub regions: Vec<Arc<Region>>,
    pub local_bytes: u64,
}

struct Run<'a> {
    kernel: &'a Kernel,
    code: &'a Code,
    request: &'a Request,
    submission: Submission,
    hidden: HashMap<Memory, Range<usize>>,
    /// What must last as long as the submission.
    pages: Vec<Mapping>,
    allocations: Vec<Allocation>,
}

/// Returns a warning, if the simulator has seen the kernel run past a buffer's end.
pub fn run(kernel: &Kernel, request: &Request) -> Result<Option<String>> {
    let (code, name) = (&*request.code, &kernel.info().name);
    let attempt = |copies_foreign| {
        let (submission, hidden, pages, allocations) = Default::default();
        Run { kernel, code, request, submission, hidden, pages, allocations }.run(copies_foreign)
    };
    let outcome =
        attempt(false).or_else(|why| if matches!(why, Failure::Unpinnable) { attempt(true) } else { Err(why) });
    let describe = |fault: Fault| {
        let line = fault.offset.and_then(|offset| code.about.intel().source_line(offset));
        let place = line.map_or(String::new(), |(file, number)| format!(" at {file}:{number}"));
        format!("in the kernel {name}{place}, {fault}")
    };
    let outcome = outcome.map(|overrun| overrun.map(describe)).map_err(|failure| match failure {
        Failure::Fault(fault) => error!(CL_OUT_OF_RESOURCES, "{}", describe(fault)),
        Failure::Unpinnable => error!(CL_OUT_OF_RESOURCES, "i915 cannot pin the memory of the kernel {name}"),
        Failure::Other(error) => error,
    });
    // The queue keeps only the first failure for the application.
    outcome.inspect_err(|error| log::error!("{error}"))
}

impl Run<'_> {
    fn run(mut self, copies_foreign: bool) -> std::result::Result<Option<Fault>, Failure> {
        let gpu = self.kernel.program.gpu;
        let arguments = Arguments::new(&gpu.part, &self.request.arguments, copies_foreign)?;
        self.submission.blocks.extend(arguments.placed.iter().map(|placed| placed.block.clone()));
        for region in &self.request.regions {
            self.add(region.bytes.start, region.bytes.len(), true);
        }
        self.place_hidden_memory()?;
        self.write_batch(&arguments)?;
        let outcome = gpu.submit(&self.submission);
        // What a kernel has printed before its fault may explain that.
        self.print();
        let report = outcome?;
        if let Some(Report { counts, .. }) = &report {
            let items: u64 = self.request.range.global_size.iter().product();
            log::info!("{}: {items} work-items, {counts:?}", self.kernel.info().name);
        }
        arguments.copy_back();
        self.record_probes();
        Ok(report.and_then(|report| report.overrun))
    }

    fn add(&mut self, start: usize, size: usize, is_writable: bool) -> Range<usize> {
        let bytes = start..start + size.next_multiple_of(4);
        self.submission.blocks.push(Block { bytes: bytes.clone(), is_writable });
        bytes
    }

    fn add_pages(&mut self, contents: &[u8], size: usize, is_writable: bool) -> Result<Range<usize>> {
        let pages = submission::pages(contents, size)?;
        let start = pages.start().expose_provenance();
        self.pages.push(pages);
        Ok(self.add(start, size, is_writable))
    }

    /// Memory in any state, with so many bytes for each thread id. It starts a page, and has one before it.
    fn add_for_threads(&mut self, bytes: u32) -> Result<Range<usize>> {
        let size = bytes as usize * self.kernel.program.gpu.part.thread_ids as usize;
        ensure!(size as u64 <= MAX_BUFFER_BYTES, CL_OUT_OF_RESOURCES, "a thread needs {bytes} bytes of private memory");
        let allocation = Allocation::new(size + 2 * PAGE)?;
        let start = allocation.address().next_multiple_of(PAGE) + PAGE;
        self.allocations.push(allocation);
        Ok(self.add(start, size, true))
    }

    fn place_hidden_memory(&mut self) -> Result<()> {
        let (code, Request { args, .. }) = (self.code.about.intel(), self.request);
        let addressed =
            code.shared.inputs.iter().filter_map(|it| if let Input::Address(of) = it.1 { Some(of) } else { None });
        let bound = code.surfaces.iter().filter_map(|it| if let Surface::Memory(of) = *it { Some(of) } else { None });
        for memory in addressed.chain(bound) {
            let bytes = match memory {
                _ if self.hidden.contains_key(&memory) => continue,
                Memory::Buffer(_) => continue,
                Memory::Arguments => self.add_pages(args, args.len(), false)?,
                Memory::Constants => self.add(self.code.constants.start, self.code.constants.len(), false),
                Memory::ProgramData => self.add_program_data()?,
                Memory::Private => self.add_for_threads(code.private_bytes)?,
                Memory::Printf => {
                    let PrintfHeader { cursor, limit } = PrintfHeader::new(PRINTF_BYTES);
                    self.add_pages([cursor, limit].map(u32::to_le_bytes).as_flattened(), PRINTF_BYTES, true)?
                }
                Memory::Probes => {
                    let words = self.code.about.probes.as_ref().map_or(0, |probes| probes.words());
                    self.add_pages(&[], 8 * words * self.kernel.program.gpu.part.thread_ids as usize, true)?
                }
            };
            if !bytes.is_empty() {
                self.hidden.insert(memory, bytes);
            }
        }
        self.submission.blocks.retain(|block| !block.bytes.is_empty());
        Ok(())
    }

    /// Where addresses change, the data is constant, and each launch gets a copy whose pointers are relocated.
    fn add_program_data(&mut self) -> Result<Range<usize>> {
        let program = &self.kernel.program;
        let data = &program.executable.info.data;
        if let Some(variables) = &program.variables {
            return Ok(self.add(variables.start().expose_provenance(), data.size as usize, true));
        }
        let bytes = self.add_pages(&data.initial, data.size as usize, false)?;
        let relocation = |&at: &u64| submission::Relocation { at: bytes.start + at as usize, target: bytes.start };
        self.submission.relocations.extend(data.pointers.iter().map(relocation));
        Ok(bytes)
    }

    fn write_batch(&mut self, arguments: &Arguments) -> Result<()> {
        let (part, info, code) = (&self.kernel.program.gpu.part, self.kernel.info(), self.code.about.intel());
        let (Request { range, args, local_bytes, .. }, lanes) = (self.request, self.code.about.lanes);
        let mut heap = Writer::new(part);
        let sources = Sources {
            part,
            info,
            code,
            lanes,
            range,
            args,
            local_bytes: *local_bytes,
            arguments,
            hidden: &self.hidden,
        };
        let loads = sources.write(&mut heap, walks::regions(range));
        let (needed, room) = (batch::curbe_registers(&loads), part.curbe_registers);
        ensure!(needed <= room, CL_OUT_OF_RESOURCES, "a group's arguments take {needed} registers, of {room}");

        let scratch = match VfeState::scratch_for(part.chip(), code.scratch_bytes) {
            _ if code.scratch_bytes == 0 => None,
            Some((size, bytes)) => Some((self.add_for_threads(bytes)?.start, size)),
            None => bail!(CL_OUT_OF_RESOURCES, "a thread cannot have {} bytes of scratch space", code.scratch_bytes),
        };
        let instructions = self.add(self.code.instructions.start, self.code.instructions.len(), false);
        let heaps = batch::Heaps { state: self.submission.add(heap).start, code: instructions.start, scratch };
        self.submission.batch = self.submission.add(batch::write(part, &heaps, lanes, &loads));
        Ok(())
    }

    fn words(&self, memory: Memory) -> Option<&[u64]> {
        let bytes = self.hidden.get(&memory)?;
        // SAFETY: these are pages of our own, and the GPU has done with them.
        Some(unsafe { std::slice::from_raw_parts(bytes.start as *const u64, bytes.len() / 8) })
    }

    fn print(&self) {
        let Some((&header, records)) = self.words(Memory::Printf).and_then(<[_]>::split_first) else { return };
        let header = PrintfHeader { cursor: header as u32, limit: (header >> 32) as u32 };
        printf::print(
            &self.kernel.program.executable.info,
            &records[..header.used().min(records.len())],
            &mut Vec::new(),
        );
        printf::flush();
        if header.has_overflowed() {
            log::warn!("{} has printed more than its buffer holds", self.kernel.info().name);
        }
    }

    fn record_probes(&self) {
        if !trace::is_on() {
            return;
        }
        let (about, key) = (&self.code.about, (self.kernel.key(), None));
        let ticks_per_second = 1_000_000 * u64::from((self.kernel.program.gpu.properties.clock_megahertz)());
        let (kernel, probes) = (key.0.clone(), about.probes.clone());
        let describe = || Variant { kernel, specialization: None, lanes: about.lanes, probes, ticks_per_second };
        let block = trace::Block::take(&key, describe);
        let Some(((block, probes), words)) = block.zip(about.probes.as_ref()).zip(self.words(Memory::Probes)) else {
            return;
        };
        let mut sum: Vec<u64> = block.words().iter().map(|word| word.load(Relaxed)).collect();
        words.chunks(probes.words()).for_each(|thread| probes.add(&mut sum, thread));
        block.words().iter().zip(sum).for_each(|(word, value)| word.store(value, Relaxed));
    }
}
