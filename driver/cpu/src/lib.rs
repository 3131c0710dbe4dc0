//! The CPU device: runs kernels that were compiled for x86-64 on the runtime's threads.

mod code;
mod grid;

mod host;
mod imports;
mod kernel;
mod launch;
mod printer;
mod probes;
mod workspace;

use cruller_format::program::ProgramData;
use cruller_runtime::device::{Device, DeviceKernel, Driver, Properties};
use cruller_runtime::executable::Executable;
use cruller_runtime::os::Mapping;
use cruller_runtime::{Result, error};
use opencl_sys::*;
use std::sync::Arc;

pub const DRIVER: Driver =
    Driver { key: "cpu", by_default: true, open: || Ok(vec![Box::new(Cpu(host::properties()))]) };

struct Cpu(Properties);

/// A built program, with its variables.
struct Program {
    executable: Arc<Executable>,
    data_address: u64,
    _data: Option<Mapping>,
}

impl Device for Cpu {
    fn properties(&self) -> &Properties {
        &self.0
    }

    fn shared_memory(&self) -> cl_device_svm_capabilities {
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
            | CL_DEVICE_SVM_ATOMICS
    }

    fn load(&self, executable: &Arc<Executable>) -> Result<Vec<Arc<dyn DeviceKernel>>> {
        let variables = &executable.info.data;
        let (data, data_address) = (variables.size > 0).then(|| place(variables)).transpose()?.unzip();
        let data_address = data_address.unwrap_or(0);
        let program = Arc::new(Program { executable: executable.clone(), data_address, _data: data });
        let kernel = |index| Arc::new(kernel::Kernel::new(program.clone(), index)) as _;
        Ok((0..executable.info.kernels.len()).map(kernel).collect())
    }
}

/// Gives program-scope variables their memory and their first values.
fn place(data: &ProgramData) -> Result<(Mapping, u64)> {
    let (size, alignment) = (data.size as usize, data.alignment.max(1) as usize);
    let mapping = Mapping::new(size.saturating_add(alignment))
        .map_err(|error| error!(CL_OUT_OF_HOST_MEMORY, "no room for {size} bytes of variables: {error}"))?;
    let start = mapping.start().map_addr(|address| address.next_multiple_of(alignment));
    let address = start.expose_provenance() as u64;
    // SAFETY: the bytes lie in the mapping, which nobody else has seen.
    let block = unsafe { std::slice::from_raw_parts_mut(start, size) };
    data.write_to(block, address);
    Ok((mapping, address))
}
