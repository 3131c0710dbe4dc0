//! Sub-devices of the CPU. One is its parent with fewer compute units, so its commands use fewer threads at a time.
//!
//! Like any device, a sub-device is never freed. One that the application has released is handed out again when the
//! same part of the same partition is asked for, so they do not pile up.

use crate::device::{Device, DeviceKernel, Properties, RootDevice};
use crate::executable::Executable;
use crate::os::Lock;
use crate::{Result, bail, ensure};
use opencl_sys::*;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

#[derive(PartialEq)]
pub struct Partition {
    pub parent: &'static RootDevice,
    /// As the application gave it.
    pub property_list: Vec<cl_device_partition_property>,
    index: usize,
}

struct SubDevice {
    partition: Partition,
    properties: Properties,
}

impl Device for SubDevice {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn load(&self, executable: &Arc<Executable>) -> Result<Vec<Arc<dyn DeviceKernel>>> {
        self.partition.parent.load(executable)
    }

    fn shared_memory(&self) -> cl_device_svm_capabilities {
        self.partition.parent.shared_memory()
    }

    fn partition(&self) -> Option<&Partition> {
        Some(&self.partition)
    }
}

impl RootDevice {
    /// The device, its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &RootDevice> {
        std::iter::successors(Some(self), |device| Some(device.partition()?.parent))
    }

    /// 0 if the device cannot be partitioned.
    pub fn max_sub_devices(&self) -> u32 {
        let Properties { kind, compute_units, .. } = *self.properties();
        if kind == CL_DEVICE_TYPE_CPU && compute_units > 1 { compute_units } else { 0 }
    }

    /// The compute units of each sub-device that a list of properties asks for.
    pub fn plan_partition(&self, property_list: &[cl_device_partition_property]) -> Result<Vec<u32>> {
        let total = self.max_sub_devices() as isize;
        ensure!(total > 0, CL_INVALID_VALUE, "the device cannot be partitioned");
        let counts = match property_list {
            &[CL_DEVICE_PARTITION_EQUALLY, units, 0] if units > 0 => {
                ensure!(units <= total, CL_INVALID_DEVICE_PARTITION_COUNT, "the device has only {total} compute units");
                ensure!(units < total, CL_DEVICE_PARTITION_FAILED, "{units} compute units are the whole device");
                vec![units; (total / units) as usize]
            }
            [CL_DEVICE_PARTITION_BY_COUNTS, counts @ .., 0, 0] => {
                let fits = counts.iter().all(|count| (1..=total).contains(count))
                    && (1..=total).contains(&counts.iter().sum());
                ensure!(fits, CL_INVALID_DEVICE_PARTITION_COUNT, "{counts:?} are not parts of {total} compute units");
                counts.to_vec()
            }
            _ => bail!(CL_INVALID_VALUE, "the device has no partition {property_list:x?}"),
        };
        Ok(counts.into_iter().map(|count| count as u32).collect())
    }

    /// A part of a planned partition, with one reference.
    pub fn sub_device(
        &'static self,
        property_list: &[cl_device_partition_property],
        index: usize,
        compute_units: u32,
    ) -> &'static Self {
        static MADE: Lock<Vec<&'static RootDevice>> = Lock::new(Vec::new());
        let partition = Partition { parent: self, property_list: property_list.to_vec(), index };
        let claim = |device: &&RootDevice| device.header.references.compare_exchange(0, 1, AcqRel, Acquire).is_ok();
        let mut made = MADE.lock();
        let released = made.iter().copied().filter(|device| device.partition() == Some(&partition)).find(claim);
        released.unwrap_or_else(|| {
            let properties = Properties { compute_units, ..self.properties().clone() };
            let device = Self::new(Box::new(SubDevice { partition, properties }));
            claim(&device);
            made.push(device);
            device
        })
    }
}
