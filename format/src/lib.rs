//! What the driver and the compiler share.

pub mod code;
pub mod launch;
pub mod program;
pub mod protocol;
pub mod target;
