//! The one platform.

use super::unknown_query;
use crate::boundary::{Info, Object, Out, Target, handle_of};
use cruller_runtime::device::{self, RootDevice};
use cruller_runtime::object::Header;
use cruller_runtime::os::Lazy;
use cruller_runtime::{Result, compiler, ensure, settings};
use opencl_sys::*;

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
const OPENCL_VERSION: cl_version = version(3, 1);

#[repr(C)]
pub struct Platform {
    pub header: Header,
    pub devices: Vec<&'static RootDevice>,
}

pub static PLATFORM: Lazy<Platform> = Lazy::new(|| {
    settings::start_logging();
    // This library has its own copy of the standard library, so the host's hook stays as it is.
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
    compiler::installation();
    let usable =
        |(key, device): (_, device::Opened<_>)| device.map_err(|why| log::info!("no {key} device: {why}")).ok();
    let drivers = Vec::from_iter([cruller_cpu::DRIVER, cruller_nvidia::DRIVER].into_iter().chain(cruller_gen::DRIVERS));
    let devices = device::discover(&drivers).into_iter().filter_map(usable).collect();
    Platform { header: Header::default(), devices }
});

pub const fn version(major: u32, minor: u32) -> cl_version {
    major << 22 | minor << 12
}

pub fn version_text(version: cl_version) -> String {
    format!("OpenCL {}.{} cruller {RELEASE}", version >> 22, version >> 12 & 0x3ff)
}

/// Programs key their caches on this, so it changes whenever the compiler does.
pub fn driver_version() -> String {
    compiler::key(&())[..6].iter().fold(format!("{RELEASE}+"), |text, byte| format!("{text}{byte:02x}"))
}

/// A list of `cl_name_version`.
pub fn versioned<'a>(names: impl IntoIterator<Item = (&'a str, cl_version)>) -> Info {
    let entry = |(text, version): (&str, _)| {
        let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
        name[..text.len()].copy_from_slice(text.as_bytes());
        cl_name_version { version, name }
    };
    Info::list(&names.into_iter().map(entry).collect::<Vec<_>>())
}

/// The names of extensions, as one text or with their versions.
pub fn extension_list(names: Vec<&str>, with_versions: bool) -> Info {
    let version_of = |name| match name {
        "cl_intel_unified_shared_memory" => version(1, 1),
        "cl_khr_command_buffer" => version(0, 9) | 8,
        "cl_khr_integer_dot_product" => version(2, 0),
        _ => version(1, 0),
    };
    match with_versions {
        true => versioned(names.into_iter().map(|name| (name, version_of(name)))),
        false => Info::text(names.join(" ")),
    }
}

pub fn extensions_of(device: &RootDevice) -> impl Iterator<Item = &str> {
    device.properties().target.extensions.iter().map(String::as_str).filter(|name| name.starts_with("cl_"))
}

/// Answers a call that asks for a list of objects, or for its length.
pub fn write_ids<T: Object>(
    objects: &[&T],
    room: cl_uint,
    list: Out<cl_platform_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(room > 0 || list.is_null(), CL_INVALID_VALUE, "the list has no room");
    ensure!(!(list.is_null() && count.is_null()), CL_INVALID_VALUE, "both the list and its length are null");
    list.set_all(&objects.iter().take(room as usize).map(|object| handle_of(*object)).collect::<Vec<_>>());
    count.set(objects.len() as cl_uint);
    Ok(())
}

pub fn clGetPlatformIDs(room: cl_uint, list: Out<cl_platform_id>, count: Out<cl_uint>) -> Result<()> {
    write_ids(&[&*PLATFORM], room, list, count)
}

pub fn clGetPlatformInfo(_: Option<Target<Platform>>, name: cl_platform_info) -> Result<Info> {
    Ok(match name {
        CL_PLATFORM_PROFILE => Info::text("FULL_PROFILE"),
        CL_PLATFORM_VERSION => Info::text(version_text(OPENCL_VERSION)),
        CL_PLATFORM_NUMERIC_VERSION => Info::of::<cl_version>(OPENCL_VERSION),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => Info::text("cruller"),
        CL_PLATFORM_ICD_SUFFIX_KHR => Info::text("CRULLER"),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => Info::of::<cl_ulong>(1),
        CL_PLATFORM_EXTENSIONS | CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
            let devices = &PLATFORM.devices;
            let mut names = devices.first().map_or(vec!["cl_khr_icd"], |first| extensions_of(first).collect());
            names.retain(|name| devices.iter().all(|device| device.properties().has(name)));
            extension_list(names, name == CL_PLATFORM_EXTENSIONS_WITH_VERSION)
        }
        _ => unknown_query(name)?,
    })
}

pub fn clUnloadPlatformCompiler(_: Target<Platform>) -> Result<()> {
    compiler::unload();
    Ok(())
}
