//! The IR that all back ends share: typed SSA in arenas, with block parameters.
//!
//! A kernel's IR describes one work-item. The vectoriser turns it into the same IR for many.

mod builder;
pub mod cfg;
mod function;
mod instruction;
pub mod interpret;
mod parse;
mod print;
mod types;
mod verify;

pub use builder::{Builder, CountedLoop};
pub use function::*;
pub use instruction::*;
pub use print::Names;
pub use types::*;
pub use verify::verify;
