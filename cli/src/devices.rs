//! Lists the devices, and says what would keep a program from finding them.

use crate::loader;
use anyhow::{Result, ensure};
use cruller_runtime::compiler;
use cruller_runtime::device::{self, Opened, RootDevice};
use std::io::{self, Write};
use std::process::Command;

pub fn all() -> Vec<(&'static str, Opened<&'static RootDevice>)> {
    device::discover(&Vec::from_iter(
        [cruller_cpu::DRIVER, cruller_nvidia::DRIVER].into_iter().chain(cruller_gen::DRIVERS),
    ))
}

pub fn list() -> Result<()> {
    let mut out = io::stdout();
    for (key, device) in all() {
        match device.map(|device| device.properties()) {
            Ok(about) => {
                let (name, units, memory) = (&about.name, about.compute_units, about.global_memory >> 20);
                writeln!(out, "{key}: {name}, {units} compute units, {memory} MiB, {:?}", about.target.machine)?;
            }
            Err(reason) => writeln!(out, "{key}: missing, since {reason}")?,
        }
    }
    if !compiler::is_available() {
        let folder = compiler::installation().display();
        writeln!(out, "There is no cruller-compiler in {folder}, so only binaries and cached kernels run.")?;
    } else if let Err(reason) = try_compiler() {
        writeln!(out, "The compiler does not run: {reason:#}")?;
    }
    // SAFETY: the name is a C string, and a loader does nothing until it is called.
    if unsafe { libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null() {
        writeln!(out, "There is no OpenCL loader, libOpenCL.so.1: on Debian and Ubuntu, install ocl-icd-libopencl1.")?;
    }
    if let Err(reason) = loader::check_registration() {
        writeln!(out, "{reason:#}: use `cruller run`, or `sudo cruller install`.")?;
    }
    Ok(())
}

/// With no request it ends at once, unless it lacks a library or a permission.
fn try_compiler() -> Result<()> {
    let output = Command::new(compiler::program()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
