//! Kernels, and their arguments.

mod launch;

pub use launch::{NdRange, use_of};

use crate::device::{DeviceKernel, RootDevice};
use crate::memory::Memory;
use crate::object::Header;
use crate::os::Lock;
use crate::program::{Loaded, Program};
use crate::sampler::Sampler;
use crate::{Result, bail, ensure, error};
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_format::program::{ArgInfo, ArgKind, ImageAccess, KernelInfo};
use opencl_sys::*;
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

    /// Has spare cores compile what a first launch will need.
    pub fn compile_ahead(&self) {
        for (loaded, index) in self.instances.iter().filter(|(loaded, index)| loaded.kernels[*index].starts_general()) {
            loaded.executable.foresee(*index);
        }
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

    fn instance(&self, device: &RootDevice) -> Result<(&KernelInfo, &Arc<dyn DeviceKernel>)> {
        let (loaded, index) = self.built_for(device)?;
        Ok((&loaded.executable.info.kernels[*index], &loaded.kernels[*index]))
    }

    fn built_for(&self, device: &RootDevice) -> Result<&(Arc<Loaded>, usize)> {
        let own = |device: &RootDevice| self.instances.iter().find(|(loaded, _)| loaded.device == device);
        let lacking = || error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built for the device");
        own(device).or_else(|| device.lineage().find_map(own)).ok_or_else(lacking)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.detach_kernel();
    }
}

/// Appends `size` bytes to local memory of `total` bytes, and returns their offset.
fn place_local(total: &mut u64, size: u64) -> u64 {
    let offset = total.checked_next_multiple_of(MAX_ALIGNMENT as u64).unwrap_or(u64::MAX);
    *total = offset.saturating_add(size);
    offset
}
