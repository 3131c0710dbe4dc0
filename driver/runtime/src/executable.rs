//! A linked program for one target, and the source of its kernels' code.

use crate::compiler::ahead;
use crate::os::{self, Lock, THREADS};
use crate::trace::{
    self,
    record::{Activity, KernelKey, ProgramKey},
};
use crate::{Result, bail, compiler};
use cruller_format::binary::{self, Native, Portable};
use cruller_format::code::{KernelCode, Specialization};
use cruller_format::program::{ArgInfo, ArgKind, ProgramInfo};
use cruller_format::protocol::{Emit, Job, Output, Reply};
use cruller_format::target::Target;
use once_cell::race::OnceBox;
use opencl_sys::CL_BUILD_PROGRAM_FAILURE;
use serde_bytes::ByteBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub struct Executable {
    pub target: &'static Target,
    pub portable: Arc<Portable>,
    pub info: ProgramInfo,
    /// Stands for the target and the module in the keys of kernels.
    pub(crate) key: ProgramKey,
    general: Vec<General>,
}

/// The code that takes any launch of a kernel.
#[derive(Default)]
struct General {
    code: OnceBox<Arc<KernelCode>>,
    /// Held while it is compiled, so that this happens once.
    compiling: Lock<()>,
    is_foreseen: AtomicBool,
    has_begun: AtomicBool,
    has_run: AtomicBool,
}

impl Executable {
    pub fn new(target: &'static Target, portable: Arc<Portable>, native: Native) -> Arc<Self> {
        let general: Vec<_> = native.info.kernels.iter().map(|_| General::default()).collect();
        for (general, code) in general.iter().zip(native.code) {
            code.into_iter().for_each(|code| _ = general.code.set(Box::new(Arc::new(code))));
        }
        let key = compiler::key(&(target, blake3::hash(&portable.module).as_bytes()));
        Arc::new(Self { target, portable, info: native.info, key, general })
    }

    /// The code that takes any launch of a kernel.
    pub fn general(&self, kernel: usize) -> Result<Arc<KernelCode>> {
        let General { code, has_begun, .. } = &self.general[kernel];
        if let Some(code) = code.get() {
            return Ok(code.clone());
        }
        has_begun.store(true, Ordering::Relaxed);
        if !self.general.iter().any(|general| general.has_run.load(Ordering::Relaxed)) {
            ahead::resume();
        }
        self.make_general(kernel)
    }

    /// Tells that a kernel's general code is likely to be wanted.
    pub(crate) fn foresee(self: &Arc<Self>, kernel: usize) {
        let General { code, is_foreseen, .. } = &self.general[kernel];
        if code.get().is_none() && !is_foreseen.swap(true, Ordering::Relaxed) {
            ahead::add(self, kernel);
        }
    }

    pub(crate) fn note_launch(&self, kernel: usize) {
        let has_run = &self.general[kernel].has_run;
        if has_run.load(Ordering::Relaxed) { ahead::pause() } else { has_run.store(true, Ordering::Relaxed) }
    }

    /// Whoever needs the code meets a failure again, and reports it.
    pub(crate) fn general_unless_begun(&self, kernel: usize) {
        if !self.general[kernel].has_begun.swap(true, Ordering::Relaxed) {
            let _ = self.make_general(kernel);
        }
    }

    fn make_general(&self, kernel: usize) -> Result<Arc<KernelCode>> {
        let General { code, compiling, .. } = &self.general[kernel];
        let _alone = compiling.lock_unless_abandoned();
        code.get_or_try_init(|| Ok(Box::new(Arc::new(self.compile(kernel, None)?)))).cloned()
    }

    /// A variant of a kernel, from the cache or the compiler.
    pub fn variant(&self, kernel: usize, specialization: &Specialization) -> Result<KernelCode> {
        self.compile(kernel, Some(specialization))
    }

    pub fn cached_variant(&self, kernel: usize, specialization: &Specialization) -> Option<KernelCode> {
        self.code_of(kernel, compiler::recall(&self.key(kernel, Some(specialization)))?).ok()
    }

    /// [`KernelCode::worth_fixing`], for less than compiling the kernel would cost.
    pub fn worth_fixing(&self, kernel: usize) -> Result<Vec<u32>> {
        if let Some(code) = self.general[kernel].code.get() {
            return Ok(code.worth_fixing.clone());
        }
        let is_value = |arg: &ArgInfo| matches!(arg.kind, ArgKind::Value { .. });
        if !self.info.kernels[kernel].args.iter().any(is_value) {
            return Ok(Vec::new());
        }
        let key = compiler::key(&(self.key, kernel, Emit::Survey));
        let ask = || compiler::ask_and_store(&key, self.target, self.job(kernel, None, Emit::Survey));
        Ok(self.code_of(kernel, compiler::recall(&key).map_or_else(ask, Ok)?)?.worth_fixing)
    }

    pub fn kernel_key(&self, kernel: usize) -> KernelKey {
        KernelKey { program: self.key, name: self.info.kernels[kernel].name.clone() }
    }

    pub fn job(&self, kernel: usize, specialization: Option<&Specialization>, emit: Emit) -> Job {
        let (module, name) = (ByteBuf::from(&*self.portable.module), self.info.kernels[kernel].name.clone());
        Job::Kernel { module, name, specialization: specialization.cloned(), emit }
    }

    /// The program binary, for which all kernels are compiled, several at a time.
    pub fn to_binary(self: &Arc<Self>) -> Vec<u8> {
        let (this, next) = (self.clone(), Arc::new(AtomicUsize::new(0)));
        let compile_some = move || {
            let kernels = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for kernel in kernels.take_while(|&kernel| kernel < this.general.len()) {
                if let Err(error) = this.make_general(kernel) {
                    log::warn!("the binary lacks a kernel's code: {error}");
                }
            }
        };
        let missing = self.general.iter().filter(|general| general.code.get().is_none()).count();
        let spawn = |_| os::spawn_thread("cruller build", compile_some.clone()).ok();
        let helpers: Vec<_> = (1..missing.min(*THREADS)).filter_map(spawn).collect();
        compile_some();
        helpers.into_iter().for_each(|helper| _ = helper.join());
        let code = self.general.iter().map(|general| general.code.get().map(|code| KernelCode::clone(code))).collect();
        binary::write(&self.portable, Some((&compiler::stamp(self.target), &Native { info: self.info.clone(), code })))
    }

    fn key(&self, kernel: usize, specialization: Option<&Specialization>) -> [u8; 32] {
        compiler::key(&(self.key, kernel, specialization))
    }

    fn compile(&self, kernel: usize, specialization: Option<&Specialization>) -> Result<KernelCode> {
        let _occasion = trace::begin(&Activity::Compile(self.kernel_key(kernel)), 0, 0, None);
        let key = self.key(kernel, specialization);
        let ask = || compiler::ask_and_store(&key, self.target, self.job(kernel, specialization, Emit::Code));
        self.code_of(kernel, compiler::recall(&key).map_or_else(ask, Ok)?)
    }

    fn code_of(&self, kernel: usize, reply: Reply) -> Result<KernelCode> {
        let name = &self.info.kernels[kernel].name;
        match reply.result {
            Ok(Output::Code(code)) => Ok(code),
            _ => bail!(CL_BUILD_PROGRAM_FAILURE, "the kernel {name} cannot be compiled\n{}", reply.log),
        }
    }
}
