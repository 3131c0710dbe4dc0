//! The edge to C.
//!
//! The types here can only be made from a call's arguments. Their methods are safe on the strength of the
//! caller's promise, that a pointer which is not null points to as much as the specification says.

mod entry;
mod handle;
mod info;
mod pointer;
mod released;

pub use entry::{Absence, Absent, Creator, Enqueuer, Plain, Query, Recorder};
pub use handle::{Object, Ref, Target, handle_of, publish};
pub use info::Info;
pub use pointer::{In, Out, UserData};

use cruller_runtime::Result;

/// Makes a parameter of an API function from the C argument.
pub trait FromC<C>: Sized {
    /// # Safety
    /// The argument must be as the specification demands, or wrong in a way that it gives an error for.
    unsafe fn from_c(argument: C) -> Result<Self>;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(argument: T) -> Result<Self> {
        Ok(argument)
    }
}
