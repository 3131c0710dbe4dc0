//! The NVIDIA device: runs kernels that were compiled to PTX, through CUDA's driver.

mod card;
mod code;
mod cuda;
mod gpu;
mod grid;
mod kernel;
mod launch;
mod marks;
mod memory;
mod pieces;
mod probes;
mod properties;
mod shared;
mod staging;
mod stream;
mod texture;

use card::Card;
use cruller_format::program::ProgramData;
use cruller_runtime::Result;
use cruller_runtime::device::{Device, DeviceKernel, Driver, Properties};
use cruller_runtime::discrete::{DeviceMemory, DeviceStream, Discrete, Placement};
use cruller_runtime::executable::Executable;
use gpu::Gpu;
use memory::Allocation;
use opencl_sys::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER, cl_device_svm_capabilities};
use std::sync::{Arc, OnceLock};
use stream::Stream;

pub const DRIVER: Driver =
    Driver { key: "nvidia", by_default: true, open: || Ok(card::find()?.into_iter().map(device).collect()) };

/// A device that only compiles, as for a card of this compute capability, and so needs no driver.
pub fn offline(capability: u32) -> Box<dyn Device> {
    device(Card { capability, ..Card::default() })
}

fn device(card: Card) -> Box<dyn Device> {
    Box::new(Nvidia { properties: properties::properties(&card), gpu: Gpu::new(card), spare_stream: OnceLock::new() })
}

struct Nvidia {
    properties: Properties,
    gpu: &'static Gpu,
    spare_stream: OnceLock<Stream>,
}

/// A built program, with its variables.
struct Program {
    gpu: &'static Gpu,
    executable: Arc<Executable>,
    data_address: u64,
    _data: Option<Allocation>,
}

impl Nvidia {
    fn spare(&self) -> Result<&Stream> {
        match self.spare_stream.get() {
            Some(stream) => Ok(stream),
            None => Stream::new(self.gpu).map(|stream| self.spare_stream.get_or_init(|| stream)),
        }
    }

    /// Gives program-scope variables their memory and their first values.
    fn place(&self, data: &ProgramData) -> Result<(Allocation, u64)> {
        let (size, alignment) = (data.size as usize, data.alignment.max(1) as usize);
        let allocation = Allocation::new(self.gpu, size + alignment)?;
        let (address, mut block) = (allocation.address().next_multiple_of(alignment), vec![0; size]);
        data.write_to(&mut block, address as u64);
        self.spare()?.write(&block, address)?;
        self.spare_stream()?.drain()?;
        Ok((allocation, address as u64))
    }
}

impl Device for Nvidia {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn load(&self, executable: &Arc<Executable>) -> Result<Vec<Arc<dyn DeviceKernel>>> {
        let (variables, is_offline) = (&executable.info.data, self.gpu.card.memory == 0);
        let (data, address) = (variables.size > 0 && !is_offline).then(|| self.place(variables)).transpose()?.unzip();
        let (executable, data_address) = (executable.clone(), address.unwrap_or(0));
        let program = Arc::new(Program { gpu: self.gpu, executable, data_address, _data: data });
        let kernel = |index| Arc::new(kernel::Kernel::new(program.clone(), index)) as _;
        Ok((0..program.executable.info.kernels.len()).map(kernel).collect())
    }

    fn discrete(&self) -> Option<&dyn Discrete> {
        Some(self)
    }

    fn shared_memory(&self) -> cl_device_svm_capabilities {
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
    }

    fn max_item_sizes(&self) -> [u64; 3] {
        grid::MAX_ITEM_SIZES
    }

    fn uuid(&self) -> Option<[u8; 16]> {
        Some(self.gpu.card.uuid)
    }

    fn clock_megahertz(&self) -> u32 {
        self.gpu.card.megahertz
    }
}

impl Discrete for Nvidia {
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn DeviceMemory>> {
        Ok(match placement {
            Placement::Device => Box::new(Allocation::new(self.gpu, size)?),
            Placement::Mirrored => Box::new(shared::Mirrored::new(self.gpu, size)?),
            Placement::PinnedHost => Box::new(shared::Pinned::new(self.gpu, size)?),
        })
    }

    fn new_stream(&self) -> Result<Box<dyn DeviceStream>> {
        Ok(Box::new(Stream::new(self.gpu)?))
    }

    fn spare_stream(&self) -> Result<&dyn DeviceStream> {
        Ok(self.spare()?)
    }

    fn image_row_alignment(&self) -> usize {
        texture::ROW_ALIGNMENT
    }
}
