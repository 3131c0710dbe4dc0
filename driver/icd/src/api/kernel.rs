//! Kernels and their arguments.

use super::device::max_sub_groups;
use super::unknown_query;
use crate::boundary::{In, Info, Out, Ref, Target, publish};
use cruller_format::program::{ArgKind, ImageAccess};
use cruller_runtime::device::RootDevice;
use cruller_runtime::kernel::{Arg, Kernel};
use cruller_runtime::memory::Memory;
use cruller_runtime::program::Program;
use cruller_runtime::sampler::Sampler;
use cruller_runtime::{Result, bail, ensure, error};
use opencl_sys::*;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

pub fn clCreateKernel(program: Ref<Program>, name: In<c_char>) -> Result<Arc<Kernel>> {
    Kernel::new(&program, name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "the name is null"))?)
        .inspect(|kernel| kernel.compile_ahead())
}

pub fn clCreateKernelsInProgram(
    program: Ref<Program>,
    room: cl_uint,
    list: Out<cl_kernel>,
    count: Out<cl_uint>,
) -> Result<()> {
    let executables = program.executables()?;
    let all = &executables[0].executable.info.kernels;
    if !list.is_null() {
        ensure!(room as usize >= all.len(), CL_INVALID_VALUE, "there is room for {room} of {} kernels", all.len());
        let kernels = all.iter().map(|info| Kernel::new(&program, info.name.as_bytes())).collect::<Result<Vec<_>>>()?;
        list.set_all(&kernels.into_iter().map(publish).collect::<Vec<_>>());
    }
    count.set(all.len() as cl_uint);
    Ok(())
}

pub fn clCloneKernel(kernel: Ref<Kernel>) -> Result<Arc<Kernel>> {
    kernel.duplicate()
}

pub fn clSetKernelArg(kernel: Ref<Kernel>, index: cl_uint, size: usize, value: In<c_void>) -> Result<()> {
    let kind = kernel.arg_info(index)?.kind;
    if kind == ArgKind::Local {
        ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "argument {index} is local, so its value must be null");
        return kernel.set_arg(index, Arg::Local(size as u64));
    }
    let expected = if let ArgKind::Value { size } = kind { size as usize } else { size_of::<cl_mem>() };
    ensure!(size == expected, CL_INVALID_ARG_SIZE, "argument {index} has {expected} bytes, not {size}");
    match kind {
        ArgKind::Value { .. } => match value.cast().slice(size) {
            Some(bytes) => kernel.set_arg(index, Arg::Bytes(bytes)),
            None => bail!(CL_INVALID_ARG_VALUE, "the value of argument {index} is null"),
        },
        ArgKind::Sampler => match value.cast::<cl_sampler>().handle::<Ref<Sampler>>()? {
            Some(sampler) => kernel.set_arg(index, Arg::Sampler(&sampler)),
            None => bail!(CL_INVALID_SAMPLER, "the sampler for argument {index} is null"),
        },
        _ => kernel.set_arg(index, Arg::Memory(value.cast::<cl_mem>().handle::<Ref<Memory>>()?.as_deref())),
    }
}

pub fn clGetKernelInfo(kernel: Ref<Kernel>, name: cl_kernel_info) -> Result<Info> {
    Ok(match name {
        CL_KERNEL_FUNCTION_NAME => Info::text(&kernel.info().name),
        CL_KERNEL_NUM_ARGS => Info::of(kernel.info().args.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => Info::of(kernel.references()),
        CL_KERNEL_CONTEXT => Info::handle(&*kernel.program.context),
        CL_KERNEL_PROGRAM => Info::handle(&*kernel.program),
        CL_KERNEL_ATTRIBUTES => Info::text(&kernel.info().attributes),
        _ => unknown_query(name)?,
    })
}

pub fn clGetKernelArgInfo(kernel: Ref<Kernel>, index: cl_uint, name: cl_kernel_arg_info) -> Result<Info> {
    let arg = kernel.arg_info(index)?;
    let info = match name {
        CL_KERNEL_ARG_NAME => Info::text(&arg.name),
        CL_KERNEL_ARG_TYPE_NAME => Info::text(&arg.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::of::<cl_uint>(match arg.kind {
            ArgKind::Global | ArgKind::Image { .. } => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgKind::Value { .. } | ArgKind::Sampler => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => Info::of::<cl_uint>(match arg.kind {
            ArgKind::Image { access: ImageAccess::Read, .. } => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ArgKind::Image { access: ImageAccess::Write, .. } => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ArgKind::Image { access: ImageAccess::ReadWrite, .. } => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => Info::of(cl_bitfield::from(
            (u32::from(arg.is_const) * CL_KERNEL_ARG_TYPE_CONST)
                | (u32::from(arg.is_restrict) * CL_KERNEL_ARG_TYPE_RESTRICT)
                | (u32::from(arg.is_volatile) * CL_KERNEL_ARG_TYPE_VOLATILE),
        )),
        _ => unknown_query(name)?,
    };
    ensure!(kernel.info().has_arg_info, CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the build lacked -cl-kernel-arg-info");
    Ok(info)
}

/// The device may be left out if the kernel has only one.
fn device_of(kernel: &Kernel, device: Option<Target<RootDevice>>) -> Result<&'static RootDevice> {
    match (device, &kernel.program.devices[..]) {
        (Some(Target(device)), _) | (None, &[device]) if kernel.info_on(device).is_ok() => Ok(device),
        _ => bail!(CL_INVALID_DEVICE, "no device of the kernel's is named"),
    }
}

pub fn clGetKernelWorkGroupInfo(
    kernel: Ref<Kernel>,
    device: Option<Target<RootDevice>>,
    name: cl_kernel_work_group_info,
) -> Result<Info> {
    let device = device_of(&kernel, device)?;
    let (about, info) = (device.properties(), kernel.info_on(device)?);
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => Info::of(about.max_group_size as usize),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Info::list(&info.required_group_size.unwrap_or_default().map(|size| size as usize))
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Info::of(about.preferred_group_multiple as usize),
        CL_KERNEL_LOCAL_MEM_SIZE => Info::of::<cl_ulong>(kernel.local_bytes(device)?),
        CL_KERNEL_PRIVATE_MEM_SIZE => Info::of::<cl_ulong>(info.private_size),
        CL_KERNEL_SPILL_MEM_SIZE_INTEL if about.has("cl_intel_required_subgroup_size") => Info::of::<cl_ulong>(0),
        _ => unknown_query(name)?,
    })
}

pub fn clGetKernelSubGroupInfo(
    kernel: Ref<Kernel>,
    device: Option<Target<RootDevice>>,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: In<c_void>,
    room: usize,
    value: Out<c_void>,
    size: Out<usize>,
) -> Result<()> {
    let device = device_of(&kernel, device)?;
    let (about, info) = (device.properties(), kernel.info_on(device)?);
    ensure!(max_sub_groups(about) > 0, CL_INVALID_OPERATION, "the device has no sub-groups");
    let (width, max_items) = (info.sub_group_size as usize, about.max_group_size as usize);
    let dimensions = |bytes: usize| matches!(bytes, 8 | 16 | 24).then_some(bytes / size_of::<usize>());
    // The input is a local size or a number of sub-groups; either way its product is what counts.
    let product = || match input.cast::<usize>().slice(dimensions(input_size).unwrap_or(0)) {
        None | Some([]) => bail!(CL_INVALID_VALUE, "the input of {input_size} bytes is not one to three sizes"),
        Some(sizes) => Ok(sizes.iter().fold(1usize, |product, &size| product.saturating_mul(size))),
    };
    let answer = match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product().map(|_| Info::of(width))?,
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => Info::of(product()?.div_ceil(width)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            ensure!(input_size == size_of::<usize>(), CL_INVALID_VALUE, "the input is not one number");
            let (count, dimensions) = (product()?, dimensions(room).unwrap_or(3));
            let local = match info.required_group_size {
                Some(required) => required.map(|size| size as usize),
                None => [count.saturating_mul(width), 1, 1],
            };
            let items: usize = local[..dimensions].iter().product();
            let fits = (1..=max_items).contains(&items) && items.div_ceil(width) == count;
            Info::list(&if fits { local } else { [0; 3] }[..dimensions])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => Info::of(max_items.div_ceil(width)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => Info::of(info.required_sub_groups as usize),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => Info::of(if info.required_sub_group_size { width } else { 0 }),
        _ => unknown_query(name)?,
    };
    answer.write(room, value, size)
}
