//! Contexts.

use super::device::{device_list, devices_of_type};
use super::platform::PLATFORM;
use super::{pairs, unknown_query};
use crate::boundary::{In, Info, Object, Ref, UserData, handle_of};
use cruller_runtime::context::{Context, Listener};
use cruller_runtime::device::RootDevice;
use cruller_runtime::object::Destructors;
use cruller_runtime::{Result, bail, ensure};
use opencl_sys::*;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

type ErrorCallback = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
/// A callback that gets an object's handle.
pub type Callback = Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

pub fn check_callback(is_present: bool, data: UserData) -> Result<()> {
    ensure!(is_present || data.pointer().is_null(), CL_INVALID_VALUE, "there is user data but no callback");
    Ok(())
}

pub fn add_destructor(object: &impl Object, to: &Destructors, callback: Callback, data: UserData) -> Result<()> {
    let Some(callback) = callback else { bail!(CL_INVALID_VALUE, "the callback is null") };
    let handle = handle_of(object).expose_provenance();
    // SAFETY: the application gave the callback for this purpose.
    to.push(move || unsafe { callback(handle as _, data.pointer()) });
    Ok(())
}

fn create(
    properties: In<cl_context_properties>,
    find_devices: impl FnOnce() -> Result<Vec<&'static RootDevice>>,
    callback: ErrorCallback,
    data: UserData,
) -> Result<Arc<Context>> {
    let property_list = properties.properties(CL_INVALID_PROPERTY)?;
    for (name, value) in pairs(&property_list) {
        match name {
            CL_CONTEXT_PLATFORM => {
                ensure!(value == handle_of(&*PLATFORM) as isize, CL_INVALID_PLATFORM, "{value:#x} is not this platform")
            }
            CL_CONTEXT_INTEROP_USER_SYNC => {
                ensure!(matches!(value, 0 | 1), CL_INVALID_PROPERTY, "{value} is no cl_bool")
            }
            _ => bail!(CL_INVALID_PROPERTY, "there is no context property {name:#x}"),
        }
    }
    check_callback(callback.is_some(), data)?;
    let listed = find_devices()?;
    let is_first = |(index, device): &(usize, &&RootDevice)| !listed[..*index].contains(device);
    let devices: Vec<_> = listed.iter().enumerate().filter(is_first).map(|(_, device)| *device).collect();
    ensure!(!devices.is_empty(), CL_INVALID_VALUE, "the device list is empty");
    let listener = callback.map(|callback| -> Listener {
        Box::new(move |message| {
            let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application gave the callback for this purpose.
            unsafe { callback(message.as_ptr(), std::ptr::null(), 0, data.pointer()) }
        })
    });
    Ok(Context::new(devices, property_list, listener))
}

pub fn clCreateContext(
    properties: In<cl_context_properties>,
    length: cl_uint,
    devices: In<cl_device_id>,
    callback: ErrorCallback,
    data: UserData,
) -> Result<Arc<Context>> {
    create(properties, || device_list(length, devices), callback, data)
}

pub fn clCreateContextFromType(
    properties: In<cl_context_properties>,
    kind: cl_device_type,
    callback: ErrorCallback,
    data: UserData,
) -> Result<Arc<Context>> {
    create(properties, || devices_of_type(kind), callback, data)
}

pub fn clGetContextInfo(context: Ref<Context>, name: cl_context_info) -> Result<Info> {
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => Info::of(context.references()),
        CL_CONTEXT_NUM_DEVICES => Info::of(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => Info::handles(&context.devices),
        CL_CONTEXT_PROPERTIES => Info::list(&context.property_list),
        _ => unknown_query(name)?,
    })
}

pub fn clSetContextDestructorCallback(context: Ref<Context>, callback: Callback, data: UserData) -> Result<()> {
    add_destructor(&**context, &context.destructors, callback, data)
}
