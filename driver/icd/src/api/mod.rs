//! The API's functions, by the specification's chapters.
#![expect(non_snake_case, reason = "a function's name is the one in the specification, and in error messages")]
#![allow(clippy::too_many_arguments, reason = "the specification fixes the parameters")]

pub mod buffer;
pub mod command_buffer;
pub mod context;
pub mod device;
pub mod event;
pub mod image;
pub mod kernel;
pub mod launch;
pub mod memory;
pub mod partition;
pub mod platform;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod svm;
pub mod usm;

use crate::boundary::Info;
use cruller_runtime::{Result, bail};
use opencl_sys::{CL_INVALID_VALUE, cl_uint};

fn unknown_query(name: cl_uint) -> Result<Info> {
    bail!(CL_INVALID_VALUE, "there is no query {name:#x}")
}

/// The names and values of a list of properties.
fn pairs<T: Copy>(list: &[T]) -> impl Iterator<Item = (T, T)> {
    list.chunks_exact(2).map(|pair| (pair[0], pair[1]))
}
