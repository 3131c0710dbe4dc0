//! Programs, and their build for each device.
//!
//! No lock is held while the compiler works: a build under way is marked by its status, and kernels and builds
//! exclude each other.

use crate::context::Context;
use crate::device::{DeviceKernel, RootDevice};
use crate::error::catch_panic;
use crate::executable::Executable;
use crate::object::Header;
use crate::os::{Lock, now};
use crate::trace::{self, record::Activity};
use crate::{Result, bail, compiler, ensure, error};
use cruller_format::binary::{self, Kind, Native, Portable};
use cruller_format::protocol::{Failure, Job, Output};
use cruller_format::spirv;
use cruller_format::target::Target;
use opencl_sys::*;
use serde_bytes::ByteBuf;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

#[repr(C)]
pub struct Program {
    pub header: Header,
    pub context: Arc<Context>,
    pub devices: Vec<&'static RootDevice>,
    pub origin: Origin,
    state: Lock<State>,
}

pub enum Origin {
    Source(Vec<u8>),
    Il(Il),
    /// One for each device.
    Binaries(Vec<Arc<Product>>),
    Link,
}

/// SPIR-V.
pub struct Il {
    /// As the application gave them.
    pub bytes: Vec<u8>,
    constants: HashMap<u32, Vec<spirv::Constant>>,
    specialized: Lock<spirv::Module>,
}

impl Il {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let module = spirv::Module::read(bytes).map_err(|cause| error!(CL_INVALID_VALUE, "{cause}"))?;
        Ok(Self { bytes: bytes.to_vec(), constants: module.constants(), specialized: Lock::new(module) })
    }

    /// Sets a specialisation constant, for the builds that follow.
    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let constants =
            self.constants.get(&id).ok_or_else(|| error!(CL_INVALID_SPEC_ID, "there is no constant {id}"))?;
        for &constant in constants {
            let (size, given) = (constant.size, value.len());
            ensure!(size == given, CL_INVALID_VALUE, "the constant {id} has {size} bytes, not {given}");
            self.specialized.lock().specialize(constant, value);
        }
        Ok(())
    }

    fn to_compile(&self) -> Vec<u8> {
        self.specialized.lock().to_bytes()
    }
}

struct State {
    /// One for each device.
    builds: Vec<Build>,
    kernels: usize,
}

#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub product: Option<Arc<Product>>,
    /// Present once an executable has been built.
    pub loaded: Option<Arc<Loaded>>,
}

/// An object, a library or an executable.
pub struct Product {
    pub portable: Arc<Portable>,
    /// An executable lacks this if it comes from the binary of another release or target.
    pub executable: Option<Arc<Executable>>,
    binary: OnceLock<Vec<u8>>,
}

/// An executable on its device.
pub struct Loaded {
    pub device: &'static RootDevice,
    pub executable: Arc<Executable>,
    pub kernels: Vec<Arc<dyn DeviceKernel>>,
}

/// The codes for bad options, for a bad program and for a missing compiler, which differ from call to call.
struct Codes(cl_int, cl_int, cl_int);

const BUILD: Codes = Codes(CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE, CL_COMPILER_NOT_AVAILABLE);
const COMPILE: Codes = Codes(CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE, CL_COMPILER_NOT_AVAILABLE);
const LINK: Codes = Codes(CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE, CL_LINKER_NOT_AVAILABLE);

impl Product {
    fn new(device: &'static RootDevice, portable: Portable, native: Option<Native>) -> Arc<Self> {
        let portable = Arc::new(portable);
        let executable = native.map(|native| Executable::new(&device.properties().target, portable.clone(), native));
        Arc::new(Self { portable, executable, binary: OnceLock::new() })
    }

    pub fn from_binary(device: &'static RootDevice, bytes: &[u8]) -> Result<Arc<Self>> {
        let read = |target: &_| {
            binary::read(bytes, &compiler::stamp(target)).map_err(|error| error!(CL_INVALID_BINARY, "{error}"))
        };
        let target = &device.properties().target;
        let (portable, native) = match read(target)? {
            // The profiler can time code that has no probes.
            (_, None) if target.profile => read(&Target { profile: false, ..target.clone() })?,
            contents => contents,
        };
        ensure!(
            portable.kind != Kind::Executable || native.is_some() || compiler::is_available(),
            CL_INVALID_BINARY,
            "the binary is from another release or processor, and there is no compiler to rebuild it"
        );
        Ok(Self::new(device, portable, native))
    }

    /// The same bytes each time, as the application asks for their number first.
    pub fn binary(&self) -> &[u8] {
        self.binary.get_or_init(|| match &self.executable {
            Some(executable) => executable.to_binary(),
            None => binary::write(&self.portable, None),
        })
    }

    /// `None` unless this is an executable.
    fn load(&self, device: &'static RootDevice) -> Result<Option<Arc<Loaded>>> {
        let Some(executable) = self.executable.clone() else { return Ok(None) };
        Ok(Some(Arc::new(Loaded { device, kernels: device.load(&executable)?, executable })))
    }

    fn module(&self) -> ByteBuf {
        ByteBuf::from(&*self.portable.module)
    }
}

/// One device's share of a call that builds, compiles or links.
struct Step<'a> {
    device: &'static RootDevice,
    options: &'a [u8],
    codes: &'a Codes,
    log: String,
}

impl Step<'_> {
    /// `kind` is what the job makes unless that is an executable.
    fn ask(&mut self, job: Job, kind: Kind) -> Result<Arc<Product>> {
        let reply = compiler::ask(&self.device.properties().target, job).map_err(|error| self.recode(error))?;
        self.log = reply.log;
        match reply.result {
            Ok(Output::Module { module, info, .. }) => {
                let kind = if info.is_some() { Kind::Executable } else { kind };
                let portable = Portable { kind, options: self.options.to_vec(), module: module.into_vec() };
                Ok(Product::new(self.device, portable, info.map(|info| Native { info, code: Vec::new() })))
            }
            Err(Failure::Options) => bail!(self.codes.0, "the options are not valid\n{}", self.log),
            _ => bail!(self.codes.1, "the program has errors\n{}", self.log),
        }
    }

    fn compile(&mut self, source: &[u8], headers: &[(ByteBuf, ByteBuf)], link: bool) -> Result<Arc<Product>> {
        let (source, options) = (ByteBuf::from(source), ByteBuf::from(self.options));
        let job = Job::Compile { source, options, headers: headers.to_vec(), directory: ByteBuf::new(), link };
        self.ask(job, Kind::Object)
    }

    fn load(&mut self, product: &Product) -> Result<Option<Arc<Loaded>>> {
        let loaded = product.load(self.device).map_err(|error| self.recode(error))?;
        // A lone kernel is sure to be wanted.
        if let Some(loaded) = &loaded
            && matches!(&loaded.kernels[..], [kernel] if kernel.starts_general())
        {
            loaded.executable.general(0).map_err(|error| self.recode(error))?;
        }
        Ok(loaded)
    }

    /// Logs an error that is no diagnostic, and gives it this call's code.
    fn recode(&mut self, mut error: crate::Error) -> crate::Error {
        self.log += &format!("error: {error}\n");
        error.code = match error.code {
            CL_BUILD_PROGRAM_FAILURE => self.codes.1,
            CL_COMPILER_NOT_AVAILABLE => self.codes.2,
            other => other,
        };
        error
    }
}

impl Program {
    pub fn new(context: Arc<Context>, devices: Vec<&'static RootDevice>, origin: Origin) -> Arc<Self> {
        let build = |index| {
            let product = if let Origin::Binaries(products) = &origin { products.get(index).cloned() } else { None };
            // Other drivers let applications use an executable's binary without a build. A build reports any error.
            let loaded = product.as_ref().and_then(|product: &Arc<Product>| product.load(devices[index]).ok()?);
            Build { status: CL_BUILD_NONE, options: Vec::new(), log: String::new(), product, loaded }
        };
        let state = Lock::new(State { builds: (0..devices.len()).map(build).collect(), kernels: 0 });
        Arc::new(Self { header: Header::default(), context, devices, origin, state })
    }

    /// The state of the build for a device.
    pub fn build_for(&self, device: &RootDevice) -> Result<Build> {
        let index = self.index_of(device)?;
        Ok(self.state.lock().builds[index].clone())
    }

    /// The executables that have been built; at least one.
    pub fn executables(&self) -> Result<Vec<Arc<Loaded>>> {
        self.state.lock().executables()
    }

    pub fn build(&self, devices: &[&'static RootDevice], options: &[u8]) -> Result<()> {
        ensure!(!matches!(self.origin, Origin::Link), CL_INVALID_OPERATION, "a linked program cannot be built");
        self.make(devices, options, &BUILD, |step| match &self.origin {
            Origin::Source(source) => step.compile(source, &[], true),
            Origin::Il(il) => step.compile(&il.to_compile(), &[], true),
            Origin::Binaries(products) => match &products[self.index_of(step.device)?] {
                product if product.executable.is_some() => Ok(product.clone()),
                product => {
                    step.ask(Job::Link { modules: vec![product.module()], options: ByteBuf::new() }, Kind::Library)
                }
            },
            Origin::Link => unreachable!("refused above"),
        })
    }

    /// `headers` are names and texts.
    pub fn compile(&self, devices: &[&'static RootDevice], options: &[u8], headers: &[(&[u8], &[u8])]) -> Result<()> {
        if let Origin::Il(il) = &self.origin {
            return self.make(devices, options, &COMPILE, |step| step.compile(&il.to_compile(), &[], false));
        }
        let source = self.source()?;
        let headers: Vec<_> = headers.iter().map(|&(name, text)| (ByteBuf::from(name), ByteBuf::from(text))).collect();
        self.make(devices, options, &COMPILE, |step| step.compile(source, &headers, false))
    }

    /// Links `inputs` into this new program, for each device for which they have been compiled.
    pub fn link(&self, options: &[u8], inputs: &[Arc<Program>]) -> Result<()> {
        inputs.iter().try_for_each(|input| self.context.check_same(&input.context, "input program"))?;
        let modules_for = |device: &RootDevice| -> Vec<ByteBuf> {
            let products = inputs.iter().filter_map(|input| input.build_for(device).ok()?.product);
            products
                .filter(|product| product.portable.kind != Kind::Executable)
                .map(|product| product.module())
                .collect()
        };
        let counts: Vec<_> = self.devices.iter().map(|device| (*device, modules_for(device).len())).collect();
        let devices: Vec<_> = counts.iter().filter(|(_, count)| *count > 0).map(|(device, _)| *device).collect();
        ensure!(
            !devices.is_empty() && counts.iter().all(|&(_, count)| count == 0 || count == inputs.len()),
            CL_INVALID_OPERATION,
            "not all inputs are compiled objects or libraries for the device"
        );
        self.make(&devices, options, &LINK, |step| {
            step.ask(Job::Link { modules: modules_for(step.device), options: ByteBuf::from(options) }, Kind::Library)
        })
    }

    pub fn source(&self) -> Result<&[u8]> {
        let Origin::Source(source) = &self.origin else { bail!(CL_INVALID_OPERATION, "the program has no source") };
        Ok(source)
    }

    /// Counts a new kernel, and returns the executables, which stay as they are until it is detached.
    pub(crate) fn attach_kernel(&self) -> Result<Vec<Arc<Loaded>>> {
        let mut state = self.state.lock();
        let executables = state.executables()?;
        state.kernels += 1;
        Ok(executables)
    }

    pub(crate) fn detach_kernel(&self) {
        self.state.lock().kernels -= 1;
    }

    fn index_of(&self, device: &RootDevice) -> Result<usize> {
        let index = device.lineage().find_map(|device| self.devices.iter().position(|own| *own == device));
        index.ok_or_else(|| error!(CL_INVALID_DEVICE, "the program is not for this device"))
    }

    /// Replaces each device's build by what `produce` makes, and returns the first error.
    fn make(
        &self,
        devices: &[&'static RootDevice],
        options: &[u8],
        codes: &Codes,
        produce: impl Fn(&mut Step) -> Result<Arc<Product>>,
    ) -> Result<()> {
        let named = devices.iter().map(|device| self.index_of(device)).collect::<Result<Vec<_>>>()?;
        // A build for a device is one for its sub-devices too.
        let is_built = |index: &usize| {
            self.devices[*index].lineage().any(|device| named.iter().any(|&named| self.devices[named] == device))
        };
        let indices: Vec<_> = (0..self.devices.len()).filter(is_built).collect();
        let mut state = self.state.lock();
        ensure!(state.kernels == 0, CL_INVALID_OPERATION, "the program still has {} kernels", state.kernels);
        let is_idle = indices.iter().all(|&index| state.builds[index].status != CL_BUILD_IN_PROGRESS);
        ensure!(is_idle, CL_INVALID_OPERATION, "the program is being built");
        for &index in &indices {
            state.builds[index].status = CL_BUILD_IN_PROGRESS;
            state.builds[index].loaded = None;
        }
        drop(state);

        let mut outcome = Ok(());
        for index in indices {
            let device = self.devices[index];
            let mut step = Step { device, options, codes, log: String::new() };
            let result = catch_panic(|| {
                let (start, product) = (now(), produce(&mut step));
                let key = product.as_ref().ok().and_then(|product| Some(product.executable.as_ref()?.key));
                drop(trace::begin(&Activity::Build(key), 0, 0, Some(start)));
                product.and_then(|product| Ok((step.load(&product)?, product)))
            });
            let status = if result.is_ok() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
            let (loaded, product) = result.as_ref().ok().cloned().unzip();
            self.state.lock().builds[index] =
                Build { status, options: options.to_vec(), log: step.log, product, loaded: loaded.flatten() };
            outcome = outcome.and(result.map(drop));
        }
        outcome
    }
}

impl State {
    fn executables(&self) -> Result<Vec<Arc<Loaded>>> {
        let executables: Vec<_> = self.builds.iter().filter_map(|build| build.loaded.clone()).collect();
        ensure!(!executables.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "no executable has been built");
        Ok(executables)
    }
}
