//! An error is one of OpenCL's codes, with a message that names the cause.

use opencl_sys::{CL_OUT_OF_HOST_MEMORY, cl_int};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: cl_int,
    pub message: Box<str>,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, message: fmt::Arguments) -> Self {
        Self { code, message: message.to_string().into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a panic into an error. Unless it carries one, it is a bug of ours.
#[inline]
pub fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let panic = panic.downcast::<Error>().map_or_else(Ok, |error| Err(*error))?;
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(crate::error!(CL_OUT_OF_HOST_MEMORY, "internal error: {}", text.unwrap_or("a panic")))
    })
}

/// Makes an [`Error`] of a code and a format.
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => { $crate::Error::new($code, format_args!($($message)+)) };
}

/// Returns an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`Error`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => { if !$condition { $crate::bail!($($error)+) } };
}
