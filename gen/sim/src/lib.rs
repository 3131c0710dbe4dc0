//! A simulator of Intel Gen7, 7.5, 8 and 9.
//!
//! It sees only what the hardware would: commands, machine code, and the memory that they name. Where hardware would
//! hang, or quietly give a wrong result, it stops with a [`Fault`].

mod counts;
mod eu;
mod fault;
mod memory;
mod streamer;
mod texels;
mod walker;

pub use counts::Counts;
pub use eu::{Core, Dispatch, Program, Surfaces};
pub use fault::Fault;
pub use memory::Memory;
pub use streamer::Streamer;
pub use walker::Cores;
