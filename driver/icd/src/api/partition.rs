//! Sub-devices.

use super::unknown_query;
use crate::boundary::{In, Info, Out, Target, handle_of};
use cruller_runtime::device::RootDevice;
use cruller_runtime::{Result, ensure};
use opencl_sys::*;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub fn clCreateSubDevices(
    Target(device): Target<RootDevice>,
    properties: In<cl_device_partition_property>,
    room: cl_uint,
    list: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    let (mut property_list, mut zeros) = (Vec::new(), 0);
    // A list of counts has an end of its own.
    while zeros <= usize::from(property_list.first() == Some(&CL_DEVICE_PARTITION_BY_COUNTS)) {
        let word: isize = properties.field(size_of_val(&property_list[..])).required("the list of properties")?;
        zeros += usize::from(word == 0);
        property_list.push(word);
    }
    let parts = device.plan_partition(&property_list)?;
    if !list.is_null() {
        ensure!(room as usize >= parts.len(), CL_INVALID_VALUE, "there is room for {room} of {} devices", parts.len());
        let make = |(index, &units)| handle_of(device.sub_device(&property_list, index, units));
        list.set_all(&parts.iter().enumerate().map(make).collect::<Vec<_>>());
    }
    count.set(parts.len() as cl_uint);
    Ok(())
}

pub fn clRetainDevice(Target(device): Target<RootDevice>) -> Result<()> {
    device.header.references.fetch_add(device.partition().is_some().into(), AcqRel);
    Ok(())
}

pub fn clReleaseDevice(Target(device): Target<RootDevice>) -> Result<()> {
    let is_valid = device.partition().is_none()
        || device.header.references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)).is_ok();
    ensure!(is_valid, CL_INVALID_DEVICE, "the sub-device has already been released");
    Ok(())
}

pub fn partition_info(device: &RootDevice, name: cl_device_info) -> Result<Info> {
    let partition = device.partition();
    Ok(match name {
        CL_DEVICE_PARENT_DEVICE => Info::handle(partition.map(|partition| partition.parent)),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => Info::of(device.max_sub_devices()),
        CL_DEVICE_PARTITION_PROPERTIES if device.max_sub_devices() == 0 => Info::of(0isize),
        CL_DEVICE_PARTITION_PROPERTIES => Info::list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS]),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => Info::of::<cl_ulong>(0),
        CL_DEVICE_PARTITION_TYPE => Info::list(partition.map_or(&[][..], |partition| &partition.property_list)),
        CL_DEVICE_REFERENCE_COUNT => Info::of(device.header.references.load(Acquire).max(1)),
        _ => unknown_query(name)?,
    })
}
