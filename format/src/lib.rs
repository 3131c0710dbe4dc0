//! What the driver and the compiler share.

pub mod binary;
pub mod code;
pub mod launch;
pub mod printf;
pub mod probes;
pub mod program;
pub mod protocol;
pub mod spirv;
pub mod target;
