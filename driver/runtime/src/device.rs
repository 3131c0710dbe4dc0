//! What the runtime asks of a device. A device states its limits as data; the layers above enforce them, so it
//! may trust what it is handed.

use crate::discrete::Discrete;
use crate::event::Command;
use crate::executable::Executable;
use crate::memory::Memory;
use crate::memory::format::ImageFormat;
use crate::memory::shared::Region;
use crate::object::Header;
use crate::partition::Partition;
use crate::{Result, settings};
use cruller_format::launch::Launch;
use cruller_format::target::Target;
use opencl_sys::{cl_device_fp_config, cl_device_svm_capabilities, cl_device_type};
use smallvec::SmallVec;
use std::ops::Deref;
use std::sync::Arc;

pub trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    /// Gives a built program its program-scope variables, and returns its kernels in order. Their code is
    /// compiled when first needed.
    fn load(&self, executable: &Arc<Executable>) -> Result<Vec<Arc<dyn DeviceKernel>>>;

    /// `None` for a device that works in the host's memory, and whose commands end when they return.
    fn discrete(&self) -> Option<&dyn Discrete> {
        None
    }

    /// The longest side of a group in each dimension.
    fn max_item_sizes(&self) -> [u64; 3] {
        [self.properties().max_group_size; 3]
    }

    /// `CL_DEVICE_SVM_CAPABILITIES`. Unless this is 0, kernels can use the host's addresses of shared regions.
    fn shared_memory(&self) -> cl_device_svm_capabilities {
        0
    }

    /// How a sub-device came about.
    fn partition(&self) -> Option<&Partition> {
        None
    }

    fn clock_megahertz(&self) -> u32 {
        (self.properties().clock_megahertz)()
    }

    /// The hardware's own, if it has one.
    fn uuid(&self) -> Option<[u8; 16]> {
        None
    }
}

pub trait DeviceKernel: Send + Sync {
    /// Whether any first launch needs the general code.
    fn starts_general(&self) -> bool;

    /// A local size within the device's limits that divides the global size, which has no zero.
    fn choose_local_size(&self, global_size: [u64; 3]) -> Result<[u64; 3]>;

    fn prepare(self: Arc<Self>, launch: KernelLaunch) -> Result<Box<dyn Command>>;
}

/// A valid launch with at least one work-item.
#[derive(Clone)]
pub struct KernelLaunch {
    /// All but the address of the program's data.
    pub range: Launch,
    /// Whether the application has left the local size to the device.
    pub is_local_size_free: bool,
    /// The argument block, with zeros in place of buffers and images.
    pub args: Vec<u8>,
    /// The buffers and images, with their arguments' indices.
    pub memories: SmallVec<[(usize, Arc<Memory>); 4]>,
    /// The local memory of a group, its arguments' included.
    pub local_bytes: u64,
    /// The context's shared regions, if the kernel may reach more than `memories`: through pointers in memory, or an
    /// argument whose address is in `args` already.
    pub others: Option<Arc<[Arc<Region>]>>,
    /// The regions that must be where the kernel runs: its arguments', and those that the application has named.
    pub regions: Vec<Arc<Region>>,
    /// See [`cruller_format::code::Specialization::inner_pointers`].
    pub has_inner_pointers: bool,
}

#[derive(Clone)]
pub struct Properties {
    /// The device's word in `CRULLER_DEVICES`.
    pub key: &'static str,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub kind: cl_device_type,
    /// This lists the extensions and the OpenCL C features too.
    pub target: Target,
    pub compute_units: u32,
    pub clock_megahertz: fn() -> u32,
    pub global_memory: u64,
    pub max_allocation: u64,
    pub cache_size: u64,
    pub cache_line: u32,
    pub local_memory: u64,
    /// In one dimension, and in all together.
    pub max_group_size: u64,
    pub preferred_group_multiple: u64,
    pub sub_group_sizes: &'static [usize],
    pub max_parameter_size: usize,
    pub half_config: cl_device_fp_config,
    pub single_config: cl_device_fp_config,
    pub double_config: cl_device_fp_config,
    pub images: ImageLimits,
}

/// All zero for a device without images.
#[derive(Clone, Copy, Default)]
pub struct ImageLimits {
    /// Along each side of a 1-D or 2-D image.
    pub max_size_2d: usize,
    pub max_size_3d: usize,
    pub max_layers: usize,
    pub max_buffer_pixels: usize,
    /// Of each kind of access.
    pub max_args: u32,
    pub max_samplers: u32,
    /// Whether kernels can read a format, or if the flag is set, write it.
    pub supports: Option<fn(ImageFormat, bool) -> bool>,
}

impl Properties {
    /// Whether the device has an extension or an OpenCL C feature.
    pub fn has(&self, name: &str) -> bool {
        self.target.extensions.iter().any(|own| own == name)
    }
}

/// A device as the application sees it. It lives as long as the process.
#[repr(C)]
pub struct RootDevice {
    pub header: Header,
    device: Box<dyn Device>,
}

impl RootDevice {
    pub fn new(device: Box<dyn Device>) -> &'static Self {
        Box::leak(Box::new(Self { header: Header::default(), device }))
    }
}

impl Deref for RootDevice {
    type Target = dyn Device;

    fn deref(&self) -> &Self::Target {
        &*self.device
    }
}

impl PartialEq for RootDevice {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A kind of device.
pub struct Driver {
    /// Its word in `CRULLER_DEVICES`.
    pub key: &'static str,
    /// Whether it is opened when `CRULLER_DEVICES` names nothing.
    pub by_default: bool,
    /// Gives at least one device, or the reason why there is none.
    pub open: fn() -> Opened<Vec<Box<dyn Device>>>,
}

pub type Opened<T> = std::result::Result<T, String>;

/// Opens the kinds that `CRULLER_DEVICES` names, in its order, or else the default ones. The others follow with the
/// reason.
pub fn discover(drivers: &[Driver]) -> Vec<(&'static str, Opened<&'static RootDevice>)> {
    let mut keys: Vec<&'static str> = Vec::new();
    for key in settings::DEVICES.iter().map(String::as_str).chain(drivers.iter().map(|driver| driver.key)) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    let open = |key: &str| {
        let driver = drivers.iter().find(|driver| driver.key == key).ok_or("this build has no such device")?;
        match &settings::DEVICES[..] {
            [] if !driver.by_default => Err("CRULLER_DEVICES does not name it".into()),
            words @ [_, ..] if !words.iter().any(|word| word == key) => Err("CRULLER_DEVICES leaves it out".into()),
            _ => (driver.open)(),
        }
    };

    let entries = |key| match open(key) {
        Ok(devices) => devices.into_iter().map(|device| (key, Ok(RootDevice::new(device)))).collect(),
        Err(reason) => vec![(key, Err(reason))],
    };
    keys.into_iter().flat_map(entries).collect()
}
