//! A kernel on the CPU: describes each launch, and fills in its arguments.

use crate::code::Code;
use crate::{Program, grid, launch};
use cruller_format::code::Specialization;

use cruller_format::program::KernelInfo;
use cruller_runtime::Result;
use cruller_runtime::device::{DeviceKernel, KernelLaunch};
use cruller_runtime::event::Command;
use cruller_runtime::os::{CACHE_SIZE, THREADS};
use cruller_runtime::variants::{Policy, Variants};
use std::sync::Arc;

/// Fewer work-items may well use only a small part of large buffers.
const STREAMING_ITEMS: u64 = 1 << 19;

pub struct Kernel {
    program: Arc<Program>,
    pub variants: Variants<Code>,
}

impl Kernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        Self { variants: Variants::new(program.executable.clone(), index, ()), program }
    }

    pub fn info(&self) -> &KernelInfo {
        self.variants.info()
    }

    fn describe(&self, launch: &KernelLaunch) -> Specialization {
        Specialization {
            exceeds_caches: launch.range.global_size.iter().product::<u64>() >= STREAMING_ITEMS
                && launch.memories.iter().map(|(_, memory)| memory.size).sum::<usize>() > *CACHE_SIZE,
            hurried: !self.program.executable.target.debug_flag("thorough"),
            threads: *THREADS as u32,
            ..self.variants.describe(launch)
        }
    }
}

impl DeviceKernel for Kernel {
    fn starts_general(&self) -> bool {
        self.variants.policy != Policy::ForImages
    }

    fn choose_local_size(&self, global_size: [u64; 3]) -> Result<[u64; 3]> {
        let code = if self.variants.policy == Policy::ForImages { None } else { Some(&self.variants.general()?.about) };
        let (lane_dimension, merged) =
            code.map_or((0, [false; 3]), |code| (code.cpu().lane_dimension as usize, code.cpu().merged));
        Ok(grid::choose_local_size(global_size, lane_dimension, merged, *THREADS as u64))
    }

    fn prepare(self: Arc<Self>, mut launch: KernelLaunch) -> Result<Box<dyn Command>> {
        let history = self.variants.history(&launch, self.describe(&launch))?;
        launch.range.program_data = self.program.data_address;
        for (index, memory) in &launch.memories {
            let (place, address) =
                (&mut launch.args[self.info().args[*index].offset as usize..], memory.address as u64);
            match &memory.image {
                None => place[..size_of::<u64>()].copy_from_slice(&address.to_ne_bytes()),
                Some(image) => image.to_arg(address).write_to(place),
            }
        }
        Ok(Box::new(launch::Launch { kernel: self, history, request: launch }))
    }
}
