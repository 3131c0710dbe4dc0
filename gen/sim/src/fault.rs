//! Why the simulator stopped.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Where in the kernel the instruction at fault starts.
    pub offset: Option<u32>,
    pub instruction: Option<String>,
    pub reason: String,
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self { offset: None, instruction: None, reason }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        if let Some(instruction) = &self.instruction {
            write!(f, ", in `{instruction}`")?;
        }
        self.offset.map_or(Ok(()), |offset| write!(f, " at byte {offset} of the kernel"))
    }
}

impl std::error::Error for Fault {}
