//! A launch whose result is known. It needs the batch to be accepted, several threads to a group, local memory,
//! a barrier, an atomic and a flush to the host.

use crate::Gpu;
use crate::arguments::Argument;
use crate::kernel::{Kernel, Program};
use crate::launch::{self, Request};
use crate::submission::Block;
use cruller_format::binary::{Kind, Native, Portable};
use cruller_format::launch::Launch;
use cruller_format::protocol::{Job, Output};
use cruller_runtime::executable::Executable;
use cruller_runtime::{Result, bail, compiler, ensure};
use opencl_sys::CL_DEVICE_NOT_AVAILABLE;
use std::sync::Arc;

const GROUP: u32 = 64;
const ITEMS: u32 = 16 * GROUP;

pub fn run(gpu: &'static Gpu) -> Result<()> {
    let kernel = build(gpu)?;
    let (mut squares, mut total) = (vec![0u32; ITEMS as usize], [0u32]);
    let argument = |(index, words): (usize, &mut [u32])| {
        let start = words.as_mut_ptr().expose_provenance();
        let block = Block { bytes: start..start + size_of_val(words), is_writable: true };
        Argument { index, block, is_foreign: true, image: None }
    };
    let [global_size, local_size, num_groups] = [ITEMS, GROUP, ITEMS / GROUP].map(|size| [size.into(), 1, 1]);
    let request = Request {
        code: kernel.code()?.clone(),
        regions: Vec::new(),
        range: Launch { global_size, local_size, num_groups, work_dim: 1, ..Default::default() },
        args: vec![0; kernel.info().args_size as usize],
        arguments: [&mut squares[..], &mut total].into_iter().enumerate().map(argument).collect(),
        local_bytes: kernel.info().local_size,
    };
    launch::run(&kernel, &request)?;
    for (id, found) in (0..).zip(squares) {
        let expected = (id ^ (GROUP - 1)).pow(2);
        ensure!(found == expected, CL_DEVICE_NOT_AVAILABLE, "work-item {id} has written {found}, not {expected}");
    }
    let ([found], expected) = (total, (0..ITEMS).sum::<u32>());
    ensure!(found == expected, CL_DEVICE_NOT_AVAILABLE, "the atomics add up to {found}, not {expected}");
    Ok(())
}

fn build(gpu: &'static Gpu) -> Result<Kernel> {
    let (target, source) = (&gpu.properties.target, include_bytes!("self_test.cl").to_vec().into());
    let (options, headers, directory) = Default::default();
    let reply = compiler::ask(target, Job::Compile { source, options, headers, directory, link: true })?;
    let Ok(Output::Module { module, info: Some(info), .. }) = reply.result else {
        bail!(CL_DEVICE_NOT_AVAILABLE, "{}", reply.log)
    };
    let portable = Arc::new(Portable { kind: Kind::Executable, options: Vec::new(), module: module.into_vec() });
    Ok(Kernel::new(Program::new(gpu, Executable::new(target, portable, Native { info, code: Vec::new() }))?, 0))
}
