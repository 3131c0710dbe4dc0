//! The instructions of Intel's Gen7, 7.5, 8 and 9 execution units.
//!
//! A program is a slice of [`Instruction`]s. Jumps name their targets by place in that slice, so that only [`encode`]
//! and [`decode`] know about sizes and compaction.

mod binary;
mod chip;
mod instruction;
mod listing;
pub mod message;
mod opcode;
mod operand;
mod rules;

pub use binary::{Decoded, Encoded, Error, decode, decode_kernel, encode, encode_uncompacted};
pub use chip::{Chip, GEN7, GEN8, GEN9, GEN75};
pub use instruction::{Combine, Condition, Flag, Instruction, Predicate, Send, ThreadControl};
pub use listing::{disassemble, listing};
pub use message::Message;
pub use opcode::{Form, Math, Opcode};
pub use operand::{Arf, Operand, Place, Region, Type};
pub use rules::{must_stand_apart, unread_flags, validate, validate_in};

/// The bytes in a register.
pub const REGISTER_SIZE: usize = 32;
/// The general registers of a thread.
pub const REGISTERS: usize = 128;
