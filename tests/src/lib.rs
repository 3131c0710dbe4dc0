//! A small, safe way to use `target/release/libcruller.so` through the system's ICD loader.
//!
//! ```text
//! let device = Device::open();
//! let out = device.buffer(&[0i32; 64]);
//! let kernel = device.build("kernel void k(global int *p, int n) { p[get_global_id(0)] = n; }", "").kernel("k");
//! device.run(&kernel, &[&out, &7i32], &[64], None);
//! assert_eq!(device.read(&out), [7; 64]);
//! ```
//!
//! A method panics on an error, unless its name starts with `try_`. Each object's `handle` is there for [`cl`]'s
//! plain calls.

mod objects;
mod process;

/// Looks up the function of an extension by the name of its type.
#[macro_export]
macro_rules! extension {
    ($device:expr, $type:ident) => {{
        let name = std::ffi::CString::new(stringify!($type).trim_end_matches("_t")).unwrap();
        let function: $crate::cl::$type = $device.function(&name);
        function.expect(stringify!($type))
    }};
}

pub use bytemuck::Pod;
pub use objects::{Arg, Buffer, BuildError, Device, Event, Kernel, Local, Program, Sampler, create, query, succeed};
pub use opencl_sys as cl;
pub use process::{Child, Fork, alone, artefact, eventually, limit, scratch, under_debug};
