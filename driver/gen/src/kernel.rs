//! Programs and kernels on a Gen device. A kernel has one code, which takes any launch but those with a pointer into
//! the middle of shared memory.

use crate::arguments::Argument;
use crate::launch::{self, Request};
use crate::submission::{self, Block};
use crate::{Gpu, walks};
use cruller_format::code::intel::{MAX_BUFFER_BYTES, MAX_GLOBAL_END};
use cruller_format::code::{KernelCode, Specialization};
use cruller_format::launch::{ImageArg, MAX_ALIGNMENT};
use cruller_format::program::{ArgKind, ImageAccess, KernelInfo};
use cruller_runtime::device::{DeviceKernel, KernelLaunch};
use cruller_runtime::event::Command;
use cruller_runtime::executable::Executable;
use cruller_runtime::memory::Memory;
use cruller_runtime::os::{Lock, Mapping, PAGE};
use cruller_runtime::trace::record::KernelKey;
use cruller_runtime::{Result, ensure};
use opencl_sys::*;
use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// An execution unit fetches so many bytes past the instruction that it runs.
const PREFETCH: usize = 128;

pub struct Program {
    pub gpu: &'static Gpu,
    pub executable: Arc<Executable>,
    /// The program's data, if the GPU shares the host's addresses.
    pub variables: Option<Mapping>,
}

impl Program {
    pub fn new(gpu: &'static Gpu, executable: Arc<Executable>) -> Result<Arc<Self>> {
        let data = &executable.info.data;
        ensure!(data.alignment <= PAGE as u64, CL_OUT_OF_RESOURCES, "a variable is aligned to more than a page");
        ensure!(data.size <= MAX_BUFFER_BYTES, CL_OUT_OF_RESOURCES, "the program's variables exceed 2 GiB");
        let place = || {
            let pages = submission::pages(&[], data.size as usize)?;
            // SAFETY: the bytes lie in the pages, which nobody else has seen.
            let block = unsafe { std::slice::from_raw_parts_mut(pages.start(), data.size as usize) };
            data.write_to(block, pages.start().expose_provenance() as u64);
            Ok(pages)
        };
        let variables = (data.size > 0 && gpu.part.shares_addresses()).then(place).transpose()?;
        Ok(Arc::new(Self { gpu, executable, variables }))
    }
}

/// A kernel's code in memory.
pub struct Code {
    pub about: Arc<KernelCode>,
    pub instructions: Range<usize>,
    pub constants: Range<usize>,
    _pages: Mapping,
}

impl Code {
    fn new(about: Arc<KernelCode>) -> Result<Self> {
        let mut bytes = about.image.clone();
        bytes.resize((bytes.len() + PREFETCH).next_multiple_of(MAX_ALIGNMENT), 0);
        let code_bytes = bytes.len();
        bytes.extend(&about.intel().constants);
        let pages = submission::pages(&bytes, 0)?;
        let start = pages.start().expose_provenance();
        let (instructions, constants) = (start..start + code_bytes, start + code_bytes..start + bytes.len());
        Ok(Self { about, instructions, constants, _pages: pages })
    }
}

pub struct Kernel {
    pub program: Arc<Program>,
    index: usize,
    code: OnceLock<Arc<Code>>,
    /// By local size.
    for_inner_pointers: Lock<HashMap<[u32; 3], Arc<Code>>>,
}

impl Kernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        Self { program, index, code: OnceLock::new(), for_inner_pointers: Lock::default() }
    }

    pub fn info(&self) -> &KernelInfo {
        &self.program.executable.info.kernels[self.index]
    }

    pub fn key(&self) -> KernelKey {
        self.program.executable.kernel_key(self.index)
    }

    pub fn code(&self) -> Result<&Arc<Code>> {
        if let Some(code) = self.code.get() {
            return Ok(code);
        }
        let code = Code::new(self.program.executable.general(self.index)?)?;
        Ok(self.code.get_or_init(|| Arc::new(code)))
    }

    fn code_for(&self, launch: &KernelLaunch) -> Result<Arc<Code>> {
        if !launch.has_inner_pointers {
            return self.code().cloned();
        }
        let local_size = launch.range.local_size.map(|size| size as u32);
        let mut variants = self.for_inner_pointers.lock();
        if let Entry::Vacant(place) = variants.entry(local_size) {
            let known = Specialization { local_size, inner_pointers: true, ..Specialization::default() };
            place.insert(Arc::new(Code::new(Arc::new(self.program.executable.variant(self.index, &known)?))?));
        }
        Ok(variants[&local_size].clone())
    }

    fn argument(&self, index: usize, memory: &Memory) -> Result<Argument> {
        let (size, most) = (memory.size, self.program.gpu.properties.max_allocation);
        ensure!(
            size as u64 <= most,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "argument {index} exceeds the device's {most} bytes"
        );
        let is_writable = match self.info().args[index].kind {
            ArgKind::Constant | ArgKind::Image { access: ImageAccess::Read, .. } => false,
            _ => !memory.may_be_protected(),
        };
        let block = Block { bytes: memory.address..memory.address + size, is_writable };
        Ok(Argument { index, block, is_foreign: memory.is_foreign(), image: memory.image })
    }
}

impl DeviceKernel for Kernel {
    fn starts_general(&self) -> bool {
        true
    }

    fn choose_local_size(&self, global_size: [u64; 3]) -> Result<[u64; 3]> {
        Ok(walks::choose_local_size(global_size, self.code()?.about.lanes.into()))
    }

    fn prepare(self: Arc<Self>, launch: KernelLaunch) -> Result<Box<dyn Command>> {
        let code = self.code_for(&launch)?;
        let KernelLaunch { range, mut args, memories, local_bytes, mut regions, others, .. } = launch;
        let (offset, size) = (range.global_offset, range.global_size);
        ensure!(
            size.iter().all(|&size| size <= MAX_GLOBAL_END),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "{size:?} exceeds 32 bits"
        );
        let fits = (0..3).all(|d| offset[d] + size[d] <= MAX_GLOBAL_END);
        ensure!(fits, CL_INVALID_GLOBAL_OFFSET, "the offset {offset:?} plus the size {size:?} exceeds 32 bits");
        for (index, image) in memories.iter().filter_map(|(index, memory)| Some((*index, memory.image?))) {
            let place = &mut args[self.info().args[index].offset as usize..][..size_of::<ImageArg>()];
            // SAFETY: the slice is as long as the value.
            unsafe { place.as_mut_ptr().cast::<ImageArg>().write_unaligned(image.to_arg(0)) };
        }
        let arguments = memories.iter().map(|(index, memory)| self.argument(*index, memory)).collect::<Result<_>>()?;
        regions.extend(others.iter().flat_map(|all| all.iter().cloned()));
        let request = Request { code, range, args, arguments, regions, local_bytes };
        Ok(Box::new(Launch { kernel: self, request, memories: memories.into_iter().map(|it| it.1).collect() }))
    }
}

struct Launch {
    kernel: Arc<Kernel>,
    request: Request,
    memories: Vec<Arc<Memory>>,
}

impl Command for Launch {
    fn is_brief(&self) -> bool {
        false
    }

    fn run(&mut self) -> Result<()> {
        if let Some(warning) = launch::run(&self.kernel, &self.request)? {
            log::warn!("{warning}");
            if let Some(listener) = self.memories.first().and_then(|memory| memory.context.listener.as_ref()) {
                listener(&warning);
            }
        }
        Ok(())
    }

    fn amount(&self) -> u64 {
        self.request.range.global_size.iter().product()
    }

    fn kernel(&self) -> Option<KernelKey> {
        Some(self.kernel.key())
    }
}
