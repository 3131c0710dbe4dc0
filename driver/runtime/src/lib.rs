//! OpenCL's objects and the rules between them, for any [`device::Device`].
//!
//! The runtime is a guest in someone else's process: it has no destructor that runs at exit, takes no signal,
//! and starts afresh in a forked child.

pub mod command_buffer;
pub mod compiler;
pub mod context;
pub mod device;
pub mod discrete;
pub mod error;
pub mod event;
pub mod executable;
pub mod extensions;
pub mod groups;
pub mod kernel;
pub mod memory;
pub mod object;
pub mod os;
pub mod parallel;
pub mod partition;
pub mod printf;
pub mod program;
pub mod queue;
pub mod sampler;
mod scheduler;
pub mod settings;
pub mod stream;
pub mod trace;
pub mod variants;

pub use error::{Error, Result};
