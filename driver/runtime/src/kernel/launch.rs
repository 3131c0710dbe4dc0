//! From a kernel and a range to a command: the checks of a launch, and the memory that it uses.

use super::{Kernel, Slot, place_local};
use crate::command_buffer::Recipe;
use crate::device::{KernelLaunch, RootDevice};
use crate::event::Command;
use crate::memory::Memory;
use crate::memory::migration::{Claim, Migration};
use crate::memory::residency::Use;
use crate::{Error, Result, bail, ensure};
use cruller_format::code::SMALL_LIMIT;
use cruller_format::launch::{Launch, MAX_ALIGNMENT};
use cruller_format::program::{ArgKind, ImageAccess, KernelInfo};
use opencl_sys::*;
use smallvec::SmallVec;
use std::sync::Arc;

/// A launch but for its shared memory, which it holds only from when it is enqueued.
#[derive(Clone)]
struct Captured {
    launch: KernelLaunch,
    /// Each with its argument's index.
    pointers: Vec<(usize, usize)>,
    named: [Vec<usize>; 2],
}

/// The index space that the application asks for. Unused dimensions have offset 0 and size 1.
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

impl Kernel {
    /// The local size that a launch would have. `None` if the range is empty.
    pub fn local_size(&self, device: &RootDevice, range: &NdRange) -> Result<Option<[u64; 3]>> {
        let (info, kernel) = self.instance(device)?;
        let NdRange { offset, global, .. } = *range;
        let fits = (0..3).all(|d| offset[d].checked_add(global[d]).is_some());
        ensure!(fits, CL_INVALID_GLOBAL_OFFSET, "the offset {offset:?} plus the size {global:?} overflows");
        let items = global.iter().try_fold(1u64, |product, &size| product.checked_mul(size));
        let is_empty = global.contains(&0);
        ensure!(is_empty || items.is_some(), CL_INVALID_GLOBAL_WORK_SIZE, "{global:?} is 2^64 work-items or more");

        let required = info.required_group_size.map(|size| size.map(u64::from));
        let local = match range.local.or(required) {
            _ if is_empty => return Ok(None),
            Some(local) => local,
            None if info.required_sub_groups > 0 => {
                [u64::from(info.required_sub_groups) * u64::from(info.sub_group_size), 1, 1]
            }
            None => return kernel.choose_local_size(global).map(Some).map_err(launch_error),
        };
        let (max, code) = (device.properties().max_group_size, CL_INVALID_WORK_GROUP_SIZE);
        if let Some(required) = required {
            ensure!(local == required, code, "the local size is {local:?}, but the kernel requires {required:?}");
        }
        let sides = device.max_item_sizes();
        let fits = (0..3).all(|d| local[d] <= sides[d]);
        ensure!(fits, CL_INVALID_WORK_ITEM_SIZE, "a side of the local size {local:?} exceeds {sides:?}");
        ensure!((1..=max).contains(&local.iter().product()), code, "a group of {local:?} is not 1 to {max} work-items");
        let (sub_groups, wanted) =
            (local.iter().product::<u64>().div_ceil(info.sub_group_size.into()), info.required_sub_groups);
        ensure!(wanted == 0 || sub_groups == wanted.into(), code, "a group has {sub_groups} sub-groups, not {wanted}");
        let divides = !info.uniform_groups_only || (0..3).all(|d| global[d].is_multiple_of(local[d]));
        ensure!(divides, code, "the local size {local:?} does not divide the global size {global:?}");
        Ok(Some(local))
    }

    /// Captures the arguments for a launch. `None` if the range is empty.
    pub fn launch(&self, device: &RootDevice, range: &NdRange) -> Result<Option<Box<dyn Command>>> {
        self.capture(device, range)?.map_or(Ok(None), |captured| self.prepare(device, captured))
    }

    /// Captures the arguments for any number of launches.
    pub fn record(self: Arc<Self>, device: &'static RootDevice, range: &NdRange) -> Result<Recipe> {
        let captured = self.capture(device, range)?;
        let recipe = move || captured.clone().map_or(Ok(None), |captured| self.prepare(device, captured));
        // This compiles the kernel, so that a failure shows now.
        recipe()?;
        Ok(Box::new(recipe))
    }

    fn capture(&self, device: &RootDevice, range: &NdRange) -> Result<Option<Captured>> {
        let info = self.info_on(device)?;
        let (mut memories, mut pointers, mut local_bytes) = (SmallVec::new(), Vec::new(), info.local_size);
        let args = self.args.lock();
        let mut block = args.block.clone();
        for (index, slot) in args.slots.iter().enumerate() {
            match slot {
                Slot::Unset => bail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} is not set", info.name),
                Slot::Set => {}
                Slot::Pointer(address) => pointers.push((index, *address)),
                Slot::Memory(memory) => match memory.upgrade() {
                    Some(memory) => memories.push((index, memory)),
                    None => bail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} has been released", info.name),
                },
                Slot::Local(size) => {
                    let offset = place_local(&mut local_bytes, *size);
                    block[info.args[index].offset as usize..][..8].copy_from_slice(&offset.to_ne_bytes());
                }
            }
        }
        let named = args.named.clone();
        drop(args);
        let Some(local_size) = self.local_size(device, range)? else { return Ok(None) };
        let limit = device.properties().local_memory;
        ensure!(local_bytes <= limit, CL_OUT_OF_RESOURCES, "{local_bytes} bytes of local memory exceed {limit}");
        let is_local_size_free = range.local.is_none();
        let range = Launch {
            global_offset: range.offset,
            global_size: range.global,
            local_size,
            num_groups: std::array::from_fn(|d| range.global[d].div_ceil(local_size[d])),
            work_dim: range.dimensions.into(),
            program_data: 0,
        };
        let (others, regions, has_inner_pointers) = Default::default();
        let launch = KernelLaunch {
            range,
            is_local_size_free,
            args: block,
            memories,
            local_bytes,
            others,
            regions,
            has_inner_pointers,
        };
        Ok(Some(Captured { launch, pointers, named }))
    }

    /// Finds the shared memory that a launch uses.
    fn resolve(&self, device: &RootDevice, info: &KernelInfo, captured: &mut Captured) -> Result<()> {
        let Captured { launch, pointers, named } = captured;
        let (context, shares) = (&self.program.context, device.shared_memory() != 0);
        ensure!(shares || pointers.is_empty(), CL_INVALID_OPERATION, "the device shares no memory with the host");
        let follows_pointers = info.follows_pointers && shares;
        let mut is_open = follows_pointers;
        let is_askew = |memory: &Memory| memory.is_shared && !memory.address.is_multiple_of(MAX_ALIGNMENT);
        launch.has_inner_pointers = launch.memories.iter().any(|(_, memory)| is_askew(memory));
        for &(index, address) in &*pointers {
            let region = context.regions.find(address);
            // A kernel may also index backwards, so a pointer is as small as its whole region.
            is_open |= region.as_ref().is_none_or(|region| region.bytes.len() as u64 >= SMALL_LIMIT);
            launch.has_inner_pointers |= region.as_ref().is_none_or(|region| region.bytes.start != address);
            launch.memories.extend(region.clone().map(|region| (index, region.view(context, address))));
            launch.regions.extend(region);
        }
        launch.others = is_open.then(|| context.regions.all());
        launch.regions.extend(named.iter().flatten().filter_map(|&address| context.regions.find(address)));
        if follows_pointers && device.discrete().is_some() {
            // No other device can be using these, so they need not have been named.
            let others = launch.others.iter().flat_map(|all| all.iter());
            launch.regions.extend(others.filter(|region| region.belongs_to(device)).cloned());
        }
        Ok(())
    }

    fn prepare(&self, device: &RootDevice, mut captured: Captured) -> Result<Option<Box<dyn Command>>> {
        let &(ref loaded, index) = self.built_for(device)?;
        let (info, kernel) = (&loaded.executable.info.kernels[index], &loaded.kernels[index]);
        self.resolve(device, info, &mut captured)?;
        let (launch, mut claims) = (captured.launch, Vec::new());
        if device.discrete().is_none() {
            for (index, memory) in launch.memories.iter().filter(|(_, memory)| memory.moves()) {
                claims.push(Claim::whole(memory, use_of(info.args[*index].kind, memory)));
            }
            for region in launch.regions.iter().filter(|region| region.moves()) {
                claims.push(Claim::whole(&region.clone().whole(&self.program.context), Use::Write));
            }
        }
        let command = kernel.clone().prepare(launch).map_err(launch_error)?;
        loaded.executable.note_launch(index);
        Ok(Migration::to_host(claims, Some(command)))
    }
}

/// What a kernel may do with an argument. A pointer's `const` says nothing, as it can be cast away.
pub fn use_of(kind: ArgKind, memory: &Memory) -> Use {
    let only_reads = matches!(kind, ArgKind::Constant | ArgKind::Image { access: ImageAccess::Read, .. });
    if only_reads || memory.flags & CL_MEM_READ_ONLY != 0 { Use::Read } else { Use::Write }
}

/// A kernel may be compiled as late as its launch, which has no codes for a build's errors.
fn launch_error(mut error: Error) -> Error {
    if matches!(error.code, CL_BUILD_PROGRAM_FAILURE | CL_COMPILER_NOT_AVAILABLE) {
        error.code = CL_INVALID_PROGRAM_EXECUTABLE;
    }
    error
}
