//! Intel's GPUs of generations 7, 7.5, 8 and 9.
//!
//! One path turns a launch into a batch buffer. Its receiver is either the simulator or, through i915, the hardware.
//! Both work in the host's memory, and a launch has ended when its command returns.

mod arguments;
mod batch;
mod i915;
mod image;
mod kernel;
mod launch;
mod part;
mod properties;
mod simulator;
mod state;
mod submission;
mod walks;

use cruller_format::code::intel::Generation::{self, *};

use cruller_runtime::device::{Device, DeviceKernel, Driver, Opened, Properties};
use cruller_runtime::executable::Executable;
use cruller_runtime::os::{Lock, PerProcess, THREADS};
use kernel::{Kernel, Program};
use opencl_sys::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, cl_device_svm_capabilities};
use part::Part;
use simulator::Simulator;
use std::sync::Arc;
use submission::{Failure, Receiver, Report, Submission};

/// None is opened unless `CRULLER_DEVICES` names it.
pub const DRIVERS: [Driver; 5] = [
    Driver { key: i915::KEY, by_default: false, open: || Ok(vec![Box::new(Gen(i915::open()?))]) },
    Driver { key: simulator_key(Gen7), by_default: false, open: || open_simulator(Gen7) },
    Driver { key: simulator_key(Gen75), by_default: false, open: || open_simulator(Gen75) },
    Driver { key: simulator_key(Gen8), by_default: false, open: || open_simulator(Gen8) },
    Driver { key: simulator_key(Gen9), by_default: false, open: || open_simulator(Gen9) },
];

/// The rate of the simulator's clock, and of a GPU's that the kernel does not tell.
const NOMINAL_MEGAHERTZ: u32 = 1000;

const fn simulator_key(generation: Generation) -> &'static str {
    ["gen7-sim", "gen75-sim", "gen8-sim", "gen9-sim"][generation as usize]
}

fn open_simulator(generation: Generation) -> Opened<Vec<Box<dyn Device>>> {
    Ok(vec![simulated(generation)])
}

/// A simulated device. What is compiled for it also runs on the hardware of its generation.
pub fn simulated(generation: Generation) -> Box<dyn Device> {
    let part = Part::simulated(generation, *THREADS);
    let name = format!("Simulated Intel {} graphics", part.family);
    let about = properties::properties(simulator_key(generation), name, &part, || NOMINAL_MEGAHERTZ);
    Box::new(Gen(Gpu::new(part, about, move || Box::new(Simulator::new(&part)))))
}

/// It lives as long as the process.
struct Gpu {
    part: Part,
    properties: Properties,
    connect: Box<dyn Fn() -> Box<dyn Receiver> + Send + Sync>,
    receiver: PerProcess<Lock<Option<Box<dyn Receiver>>>>,
}

impl Gpu {
    fn new(
        part: Part,
        properties: Properties,
        connect: impl Fn() -> Box<dyn Receiver> + Send + Sync + 'static,
    ) -> &'static Self {
        Box::leak(Box::new(Self { part, properties, connect: Box::new(connect), receiver: PerProcess::new() }))
    }

    fn submit(&'static self, submission: &Submission) -> Result<Option<Report>, Failure> {
        self.receiver.get().lock().get_or_insert_with(&self.connect).run(submission)
    }
}

struct Gen(&'static Gpu);

impl Device for Gen {
    fn properties(&self) -> &Properties {
        &self.0.properties
    }

    /// The L3 cache writes whole lines back, over what the host may have written meanwhile, so no finer grain is safe.
    fn shared_memory(&self) -> cl_device_svm_capabilities {
        if self.0.part.shares_addresses() { CL_DEVICE_SVM_COARSE_GRAIN_BUFFER } else { 0 }
    }

    fn load(&self, executable: &Arc<Executable>) -> cruller_runtime::Result<Vec<Arc<dyn DeviceKernel>>> {
        let program = Program::new(self.0, executable.clone())?;
        let kernel = |index| Arc::new(Kernel::new(program.clone(), index)) as _;
        Ok((0..executable.info.kernels.len()).map(kernel).collect())
    }
}
