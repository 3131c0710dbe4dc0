//! A DRM node: the boundary that every ioctl crosses.

use super::uapi::*;
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

pub trait Node: Send + Sync {
    /// # Safety
    /// The argument, and all that it points to, must be what the request takes.
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> io::Result<()>;
}

impl Node for File {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> io::Result<()> {
        // SAFETY: the caller's promise.
        let status = unsafe { libc::ioctl(self.as_raw_fd(), request as _, argument) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{name} has failed: {cause}")]
pub struct IoctlError {
    name: &'static str,
    pub cause: io::Error,
}

impl From<IoctlError> for String {
    fn from(error: IoctlError) -> Self {
        error.to_string()
    }
}

impl dyn Node {
    /// Returns the argument as the kernel has left it.
    ///
    /// # Safety
    /// What the argument points to must be what the ioctl takes.
    pub unsafe fn call<T: Ioctl>(&self, mut argument: T) -> Result<T, IoctlError> {
        loop {
            // SAFETY: the request is the argument's own, and the caller has promised the rest.
            match unsafe { self.ioctl(T::REQUEST, (&raw mut argument).cast()) } {
                Ok(()) => return Ok(argument),
                Err(cause) if matches!(cause.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) => {}
                Err(cause) => return Err(IoctlError { name: T::NAME, cause }),
            }
        }
    }

    pub fn driver(&self) -> Result<String, IoctlError> {
        let mut name = [0u8; 32];
        let version =
            drm_version { name_len: name.len(), name: name.as_mut_ptr().expose_provenance(), ..Default::default() };
        // SAFETY: the name has the room that it claims, and the other texts claim none.
        let length = unsafe { self.call(version) }?.name_len;
        Ok(String::from_utf8_lossy(&name[..length.min(name.len())]).into())
    }

    pub fn parameter(&self, param: i32) -> Result<u32, IoctlError> {
        let mut value = 0u32;
        // SAFETY: the kernel writes an `int`.
        unsafe { self.call(drm_i915_getparam { param, value: (&raw mut value).expose_provenance() }) }?;
        Ok(value)
    }
}
