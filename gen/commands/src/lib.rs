//! The commands and state of the GPGPU pipeline of Gen7, 7.5, 8 and 9.
//!
//! Each layout is described once. The driver writes by that description, the simulator parses by it, and a test
//! holds it against Mesa's.

pub mod command;
pub mod format;
mod layout;
pub mod register;
pub mod state;

pub use layout::{Bits, Description, Field, Layout, LayoutError};
