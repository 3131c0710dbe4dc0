//! Contexts.

use crate::device::RootDevice;
use crate::memory::shared::Regions;
use crate::object::{Destructors, Header};
use crate::queue::Queue;
use crate::{Result, ensure};
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_DEVICE, cl_context_properties};
use std::ptr;
use std::sync::{Arc, OnceLock, Weak};

/// Hears the message of each error.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    /// Never empty, and without repeats.
    pub devices: Vec<&'static RootDevice>,
    /// As the application gave it.
    pub property_list: Vec<cl_context_properties>,
    pub listener: Option<Listener>,
    pub destructors: Destructors,
    pub regions: Regions,
    pub(crate) first_queue: OnceLock<Weak<Queue>>,
}

impl Context {
    pub fn new(
        devices: Vec<&'static RootDevice>,
        property_list: Vec<cl_context_properties>,
        listener: Option<Listener>,
    ) -> Arc<Self> {
        let (header, destructors, regions, first_queue) = Default::default();
        Arc::new(Self { header, devices, property_list, listener, destructors, regions, first_queue })
    }

    pub fn discrete_devices(&self) -> impl Iterator<Item = &'static RootDevice> {
        self.devices.iter().copied().filter(|device| device.discrete().is_some())
    }

    /// A sub-device is in the context of its parent.
    pub fn check_device(&self, device: &RootDevice) -> Result<()> {
        ensure!(
            device.lineage().any(|device| self.devices.contains(&device)),
            CL_INVALID_DEVICE,
            "the device is not in the context"
        );
        Ok(())
    }

    /// Checks that `other`, the context of `what`, is this one.
    pub fn check_same(&self, other: &Context, what: &str) -> Result<()> {
        ensure!(ptr::eq(self, other), CL_INVALID_CONTEXT, "the {what} belongs to another context");
        Ok(())
    }
}
