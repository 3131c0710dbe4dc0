//! Programs. A build is done when its call returns, and its callback runs just before that.

use super::context::{Callback, check_callback};
use super::device::device_list;
use super::unknown_query;
use crate::boundary::{In, Info, Out, Ref, Target, UserData, handle_of, publish};
use cruller_format::binary::Kind;
use cruller_runtime::context::Context;
use cruller_runtime::device::RootDevice;
use cruller_runtime::program::{Il, Origin, Product, Program};
use cruller_runtime::{Result, bail, ensure, error};
use opencl_sys::*;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

pub fn clCreateProgramWithSource(
    context: Ref<Context>,
    count: cl_uint,
    strings: In<In<c_char>>,
    lengths: In<usize>,
) -> Result<Arc<Program>> {
    let mut source = Vec::new();
    for (index, string) in strings.full_list(count, "the list of strings")?.iter().enumerate() {
        let bytes = string.cast::<u8>();
        let text = match lengths.slice(count as usize).map(|lengths| lengths[index]) {
            None | Some(0) => string.text(),
            Some(length) => bytes.slice(length),
        };
        source.extend(text.ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?);
        // Many applications count the terminator in the length.
        while source.pop_if(|byte| *byte == 0).is_some() {}
    }
    Ok(Program::new(context.share(), context.devices.clone(), Origin::Source(source)))
}

fn check_il(devices: &[&RootDevice]) -> Result<()> {
    let is_offered = devices.iter().any(|device| device.properties().has("cl_khr_il_program"));
    ensure!(is_offered, CL_INVALID_OPERATION, "no device takes SPIR-V");
    Ok(())
}

pub fn clCreateProgramWithIL(context: Ref<Context>, il: In<c_void>, size: usize) -> Result<Arc<Program>> {
    check_il(&context.devices)?;
    let il = Il::new(il.cast().slice(size).unwrap_or_default())?;
    Ok(Program::new(context.share(), context.devices.clone(), Origin::Il(il)))
}

pub fn clSetProgramSpecializationConstant(
    program: Ref<Program>,
    id: cl_uint,
    size: usize,
    value: In<c_void>,
) -> Result<()> {
    check_il(&program.devices)?;
    let Origin::Il(il) = &program.origin else { bail!(CL_INVALID_PROGRAM, "the program is not SPIR-V") };
    il.specialize(id, value.cast().slice(size).unwrap_or_default())
}

/// The devices of a list, which must be in the context.
fn devices_in(context: &Context, length: cl_uint, list: In<cl_device_id>) -> Result<Vec<&'static RootDevice>> {
    let devices = device_list(length, list)?;
    devices.iter().try_for_each(|device| context.check_device(device))?;
    Ok(devices)
}

/// An empty list of devices stands for all.
fn or_all(devices: Vec<&'static RootDevice>, all: &[&'static RootDevice]) -> Vec<&'static RootDevice> {
    if devices.is_empty() { all.to_vec() } else { devices }
}

pub fn clCreateProgramWithBinary(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<Arc<Program>> {
    let devices = devices_in(&context, count, devices)?;
    let lengths = lengths.full_list(count, "the list of lengths")?;
    let binaries = binaries.full_list(count, "the list of binaries")?;
    let load = |(index, &device): (usize, _)| match binaries[index].slice(lengths[index]) {
        None | Some([]) => bail!(CL_INVALID_VALUE, "binary {index} is empty"),
        Some(bytes) => Product::from_binary(device, bytes),
    };
    let products: Vec<_> = devices.iter().enumerate().map(load).collect();
    let status = |product: &Result<_>| product.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS);
    statuses.set_all(&products.iter().map(status).collect::<Vec<_>>());
    Ok(Program::new(context.share(), devices, Origin::Binaries(products.into_iter().collect::<Result<_>>()?)))
}

pub fn clCreateProgramWithBuiltInKernels(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    _names: In<c_char>,
) -> Result<Arc<Program>> {
    devices_in(&context, count, devices)?;
    bail!(CL_INVALID_VALUE, "there are no built-in kernels")
}

/// Whether a build got under way, and so has a status and a log.
fn has_run(result: &Result<()>) -> bool {
    !result.as_ref().is_err_and(|error| matches!(error.code, CL_INVALID_OPERATION | CL_INVALID_DEVICE))
}

fn call_back(program: &Arc<Program>, result: Result<()>, callback: Callback, data: UserData) -> Result<()> {
    if let Some(callback) = callback.filter(|_| has_run(&result)) {
        // SAFETY: the application gave the callback for this purpose.
        unsafe { callback(handle_of(&**program), data.pointer()) };
    }
    result
}

pub fn clBuildProgram(
    program: Ref<Program>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    callback: Callback,
    data: UserData,
) -> Result<()> {
    let devices = or_all(device_list(count, devices)?, &program.devices);
    check_callback(callback.is_some(), data)?;
    call_back(&program, program.build(&devices, options.text().unwrap_or_default()), callback, data)
}

pub fn clCompileProgram(
    program: Ref<Program>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    header_count: cl_uint,
    headers: In<cl_program>,
    names: In<In<c_char>>,
    callback: Callback,
    data: UserData,
) -> Result<()> {
    let devices = or_all(device_list(count, devices)?, &program.devices);
    check_callback(callback.is_some(), data)?;
    let names = names.list(header_count, CL_INVALID_VALUE, "the list of header names")?;
    let headers = programs(header_count, headers)?;
    let mut named = Vec::new();
    for (name, header) in names.iter().zip(&headers) {
        named.push((name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "a header's name is null"))?, header.source()?));
    }
    call_back(&program, program.compile(&devices, options.text().unwrap_or_default(), &named), callback, data)
}

fn programs(count: cl_uint, list: In<cl_program>) -> Result<Vec<Arc<Program>>> {
    let programs = list.handles(count, CL_INVALID_VALUE, "the list of programs")?;
    programs.map(|program: Result<Ref<Program>>| Ok(program?.share())).collect()
}

pub fn clLinkProgram(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    input_count: cl_uint,
    inputs: In<cl_program>,
    callback: Callback,
    data: UserData,
) -> Result<(cl_program, Result<()>)> {
    let devices = or_all(devices_in(&context, count, devices)?, &context.devices);
    check_callback(callback.is_some(), data)?;
    let inputs = programs(input_count, inputs)?;
    ensure!(!inputs.is_empty(), CL_INVALID_VALUE, "there is nothing to link");
    let program = Program::new(context.share(), devices, Origin::Link);
    // A link that fails still gives a program, for its log.
    let result = match program.link(options.text().unwrap_or_default(), &inputs) {
        Err(error) if error.code != CL_LINK_PROGRAM_FAILURE => return Err(error),
        result => result,
    };
    Ok((publish(program.clone()), call_back(&program, result, callback, data)))
}

pub fn clGetProgramInfo(
    program: Ref<Program>,
    name: cl_program_info,
    room: usize,
    value: Out<c_void>,
    size: Out<usize>,
) -> Result<()> {
    let products = || program.devices.iter().map(|device| program.build_for(device).ok()?.product);
    let kernel_names = || -> Result<Vec<String>> {
        Ok(program.executables()?[0].executable.info.kernels.iter().map(|kernel| kernel.name.clone()).collect())
    };
    let info = match name {
        CL_PROGRAM_REFERENCE_COUNT => Info::of(program.references()),
        CL_PROGRAM_CONTEXT => Info::handle(&*program.context),
        CL_PROGRAM_NUM_DEVICES => Info::of(program.devices.len() as cl_uint),
        CL_PROGRAM_DEVICES => Info::handles(&program.devices),
        CL_PROGRAM_SOURCE => Info::text(program.source().unwrap_or_default()),
        CL_PROGRAM_IL => Info::list(if let Origin::Il(il) = &program.origin { &il.bytes[..] } else { &[] }),
        CL_PROGRAM_BINARY_SIZES => {
            Info::list(&products().map(|product| product.map_or(0, |it| it.binary().len())).collect::<Vec<_>>())
        }
        // The value is a list of the places to write to, and stays as it is.
        CL_PROGRAM_BINARIES => {
            let (places, count) = (value.cast::<Out<u8>>().contents(), program.devices.len());
            let needed = count * size_of::<usize>();
            ensure!(places.is_null() || room >= needed, CL_INVALID_VALUE, "the value needs {needed} bytes, not {room}");
            for (place, product) in places.slice(count).unwrap_or_default().iter().zip(products()) {
                product.filter(|_| !place.is_null()).inspect(|product| place.set_all(product.binary()));
            }
            size.set(needed);
            return Ok(());
        }
        CL_PROGRAM_NUM_KERNELS => Info::of(kernel_names()?.len()),
        CL_PROGRAM_KERNEL_NAMES => Info::text(kernel_names()?.join(";")),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => Info::flag(false),
        _ => unknown_query(name)?,
    };
    info.write(room, value, size)
}

pub fn clGetProgramBuildInfo(
    program: Ref<Program>,
    Target(device): Target<RootDevice>,
    name: cl_program_build_info,
) -> Result<Info> {
    let build = program.build_for(device)?;
    Ok(match name {
        CL_PROGRAM_BUILD_STATUS => Info::of(build.status),
        CL_PROGRAM_BUILD_OPTIONS => Info::text(build.options),
        CL_PROGRAM_BUILD_LOG => Info::text(build.log),
        CL_PROGRAM_BINARY_TYPE => Info::of::<cl_uint>(match build.product.map(|product| product.portable.kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(Kind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(Kind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(Kind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            Info::of(build.loaded.map_or(0, |loaded| loaded.executable.info.data.global_variable_size as usize))
        }
        _ => unknown_query(name)?,
    })
}
