//! Kernels: their arguments, and the checks of a launch.

use crate::command_buffer::Recipe;
use crate::device::{DeviceKernel, KernelLaunch, RootDevice};
use crate::event::Command;
use crate::memory::Memory;
use crate::memory::residency::{Claim, Migration, Use};
use crate::object::Header;
use crate::os::Lock;
use crate::program::{Loaded, Program};
use crate::sampler::Sampler;
use crate::{Error, Result, bail, ensure, error};
use cruller_format::code::SMALL_LIMIT;
use cruller_format::launch::{Launch, MAX_ALIGNMENT};
use cruller_format::program::{ArgInfo, ArgKind, ImageAccess, KernelInfo};
use opencl_sys::*;
use smallvec::SmallVec;
use std::sync::{Arc, Weak};

#[repr(C)]
pub struct Kernel {
    pub header: Header,
    pub program: Arc<Program>,
    /// The kernel's index in each device's executable. All have the same arguments.
    instances: Vec<(Arc<Loaded>, usize)>,
    args: Lock<Args>,
}

#[derive(Clone, Default)]
struct Args {
    block: Vec<u8>,
    slots: Vec<Slot>,
    /// The pointers into shared memory that the kernel may come upon: those of SVM, and those of USM.
    named: [Vec<usize>; 2],
}

#[derive(Clone)]
enum Slot {
    Unset,
    /// The block has all there is to know.
    Set,
    /// The specification forbids a kernel to keep its arguments alive.
    Memory(Weak<Memory>),
    Local(u64),
    /// The address of shared memory, which is in the block too.
    Pointer(usize),
}

/// An argument's value, of the sort that its [`ArgKind`] asks for.
pub enum Arg<'a> {
    Bytes(&'a [u8]),
    Memory(Option<&'a Arc<Memory>>),
    Local(u64),
    Pointer(usize),
    Sampler(&'a Sampler),
}

/// A launch but for its shared memory, which it holds only from when it is enqueued.
#[derive(Clone)]
struct Captured {
    launch: KernelLaunch,
    /// Each with its argument's index.
    pointers: Vec<(usize, usize)>,
    named: Vec<usize>,
}

/// The index space that the application asks for. Unused dimensions have offset 0 and size 1.
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.attach_kernel()?;
        let (header, instances, args) = Default::default();
        // From here on, dropping the kernel detaches it.
        let mut kernel = Self { header, program: program.clone(), instances, args };
        let find = |loaded: &Loaded| loaded.executable.info.kernels.iter().position(|k| k.name.as_bytes() == name);
        kernel.instances = executables.iter().filter_map(|loaded| Some((loaded.clone(), find(loaded)?))).collect();
        let name = name.escape_ascii();
        ensure!(!kernel.instances.is_empty(), CL_INVALID_KERNEL_NAME, "the program has no kernel called {name}");
        let info = kernel.info();
        let agrees = |loaded: &Arc<Loaded>| kernel.info_on(loaded.device).is_ok_and(|other| other.args == info.args);
        ensure!(executables.iter().all(agrees), CL_INVALID_KERNEL_DEFINITION, "{name} differs between devices");
        *kernel.args.lock() = Args {
            block: vec![0; info.args_size as usize],
            slots: vec![Slot::Unset; info.args.len()],
            ..Args::default()
        };
        Ok(Arc::new(kernel))
    }

    /// A new kernel with the same arguments.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::new(&self.program, self.info().name.as_bytes())?;
        *copy.args.lock() = self.args.lock().clone();
        Ok(copy)
    }

    /// What is the same on all devices.
    pub fn info(&self) -> &KernelInfo {
        let (loaded, index) = &self.instances[0];
        &loaded.executable.info.kernels[*index]
    }

    pub fn info_on(&self, device: &RootDevice) -> Result<&KernelInfo> {
        Ok(self.instance(device)?.0)
    }

    pub fn arg_info(&self, index: u32) -> Result<&ArgInfo> {
        let KernelInfo { name, args, .. } = self.info();
        args.get(index as usize).ok_or_else(|| error!(CL_INVALID_ARG_INDEX, "{name} has no argument {index}"))
    }

    pub fn set_arg(&self, index: u32, value: Arg) -> Result<()> {
        let info = self.arg_info(index)?;
        let (sampler_bits, address);
        let (bytes, slot): (&[u8], _) = match value {
            Arg::Bytes(bytes) => (bytes, Slot::Set),
            Arg::Local(size) => (&[], Slot::Local(size)),
            Arg::Pointer(pointer) => {
                address = pointer.to_ne_bytes();
                (&address, if pointer == 0 { Slot::Set } else { Slot::Pointer(pointer) })
            }
            Arg::Memory(memory) => {
                self.check_memory(info.kind, memory.map(|memory| &**memory))?;
                (&[0; 8], memory.map_or(Slot::Set, |memory| Slot::Memory(Arc::downgrade(memory))))
            }
            Arg::Sampler(sampler) => {
                self.program.context.check_same(&sampler.context, "sampler")?;
                sampler_bits = sampler.bits.to_ne_bytes();
                (&sampler_bits, Slot::Set)
            }
        };
        let mut args = self.args.lock();
        args.block[info.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        args.slots[index as usize] = slot;
        Ok(())
    }

    /// Replaces one of the lists of `clSetKernelExecInfo`.
    pub fn name_pointers(&self, is_usm: bool, addresses: Vec<usize>) {
        self.args.lock().named[usize::from(is_usm)] = addresses;
    }

    fn check_memory(&self, kind: ArgKind, memory: Option<&Memory>) -> Result<()> {
        memory.map_or(Ok(()), |memory| self.program.context.check_same(&memory.context, "memory object"))?;
        match (kind, memory) {
            (ArgKind::Image { shape, access }, Some(Memory { image: Some(image), flags, .. })) => {
                ensure!(image.shape == shape, CL_INVALID_MEM_OBJECT, "the image is {:?}, not {shape:?}", image.shape);
                let forbidden = match access {
                    ImageAccess::Read => CL_MEM_WRITE_ONLY,
                    ImageAccess::Write => CL_MEM_READ_ONLY,
                    ImageAccess::ReadWrite => CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
                };
                ensure!(flags & forbidden == 0, CL_INVALID_ARG_VALUE, "the image's flags forbid {access:?} access");
            }
            (ArgKind::Image { .. }, _) => bail!(CL_INVALID_MEM_OBJECT, "the argument needs an image"),
            (_, Some(Memory { image: Some(_), .. })) => bail!(CL_INVALID_MEM_OBJECT, "the argument needs a buffer"),
            _ => {}
        }
        Ok(())
    }

    /// The local memory that a group takes, with the arguments as they are now.
    pub fn local_bytes(&self, device: &RootDevice) -> Result<u64> {
        let mut total = self.info_on(device)?.local_size;
        for slot in &self.args.lock().slots {
            if let Slot::Local(size) = slot {
                place_local(&mut total, *size);
            }
        }
        Ok(total)
    }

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
        let named = args.named.concat();
        drop(args);
        let Some(local_size) = self.local_size(device, range)? else { return Ok(None) };
        let limit = device.properties().local_memory;
        ensure!(local_bytes <= limit, CL_OUT_OF_RESOURCES, "{local_bytes} bytes of local memory exceed {limit}");
        let range = Launch {
            global_offset: range.offset,
            global_size: range.global,
            local_size,
            num_groups: std::array::from_fn(|d| range.global[d].div_ceil(local_size[d])),
            work_dim: range.dimensions.into(),
            program_data: 0,
        };
        let (others, regions, has_inner_pointers) = Default::default();
        let launch = KernelLaunch { range, args: block, memories, local_bytes, others, regions, has_inner_pointers };
        Ok(Some(Captured { launch, pointers, named }))
    }

    /// Finds the shared memory that a launch uses.
    fn resolve(&self, device: &RootDevice, Captured { mut launch, pointers, named }: Captured) -> Result<KernelLaunch> {
        let (context, shares) = (&self.program.context, device.shared_memory() != 0);
        ensure!(shares || pointers.is_empty(), CL_INVALID_OPERATION, "the device shares no memory with the host");
        let follows_pointers = self.info_on(device)?.follows_pointers && shares;
        let mut is_open = follows_pointers;
        let is_askew = |memory: &Memory| memory.is_shared && !memory.address.is_multiple_of(MAX_ALIGNMENT);
        launch.has_inner_pointers = launch.memories.iter().any(|(_, memory)| is_askew(memory));
        for (index, address) in pointers {
            let region = context.regions.find(address);
            // A kernel may also index backwards, so a pointer is as small as its whole region.
            is_open |= region.as_ref().is_none_or(|region| region.bytes.len() as u64 >= SMALL_LIMIT);
            launch.has_inner_pointers |= region.as_ref().is_none_or(|region| region.bytes.start != address);
            launch.memories.extend(region.clone().map(|region| (index, region.view(context, address))));
            launch.regions.extend(region);
        }
        launch.others = is_open.then(|| context.regions.all());
        launch.regions.extend(named.into_iter().filter_map(|address| context.regions.find(address)));
        if follows_pointers && device.discrete().is_some() {
            // No other device can be using these, so they need not have been named.
            let others = launch.others.iter().flat_map(|all| all.iter());
            launch.regions.extend(others.filter(|region| region.belongs_to(device)).cloned());
        }
        Ok(launch)
    }

    fn prepare(&self, device: &RootDevice, captured: Captured) -> Result<Option<Box<dyn Command>>> {
        let ((info, kernel), launch) = (self.instance(device)?, self.resolve(device, captured)?);
        let mut claims = Vec::new();
        if device.discrete().is_none() {
            for (index, memory) in launch.memories.iter().filter(|(_, memory)| memory.moves()) {
                claims.push(Claim::whole(memory, use_of(info.args[*index].kind, memory)));
            }
            for region in launch.regions.iter().filter(|region| region.moves()) {
                claims.push(Claim::whole(&region.clone().view(&self.program.context, region.bytes.start), Use::Write));
            }
        }
        kernel.clone().prepare(launch).map(|command| Migration::to_host(claims, Some(command))).map_err(launch_error)
    }

    fn instance(&self, device: &RootDevice) -> Result<(&KernelInfo, &Arc<dyn DeviceKernel>)> {
        let built_for = |device: &RootDevice| self.instances.iter().find(|(loaded, _)| loaded.device == device);
        let Some((loaded, index)) = built_for(device).or_else(|| device.lineage().find_map(built_for)) else {
            bail!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built for the device")
        };
        Ok((&loaded.executable.info.kernels[*index], &loaded.kernels[*index]))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.detach_kernel();
    }
}

/// What a kernel may do with an argument. A pointer's `const` says nothing, as it can be cast away.
pub fn use_of(kind: ArgKind, memory: &Memory) -> Use {
    let only_reads = matches!(kind, ArgKind::Constant | ArgKind::Image { access: ImageAccess::Read, .. });
    if only_reads || memory.flags & CL_MEM_READ_ONLY != 0 { Use::Read } else { Use::Write }
}

/// Appends `size` bytes to local memory of `total` bytes, and returns their offset.
fn place_local(total: &mut u64, size: u64) -> u64 {
    let offset = total.checked_next_multiple_of(MAX_ALIGNMENT as u64).unwrap_or(u64::MAX);
    *total = offset.saturating_add(size);
    offset
}

/// A kernel may be compiled as late as its launch, which has no codes for a build's errors.
fn launch_error(mut error: Error) -> Error {
    if matches!(error.code, CL_BUILD_PROGRAM_FAILURE | CL_COMPILER_NOT_AVAILABLE) {
        error.code = CL_INVALID_PROGRAM_EXECUTABLE;
    }
    error
}
