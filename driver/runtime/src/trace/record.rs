//! What a process leaves in the profiler's folder.
//!
//! It has two files. The *journal* is a series of [`Record`]s, framed as the compiler's messages are. The *words*
//! are `u64`s that the process has mapped, and that records point into. Both are complete at any moment, so a crash
//! loses nothing, and neither grows with the number of commands.

use cruller_format::code::Specialization;
use cruller_format::probes::Probes;
use opencl_sys::cl_command_type;
use serde::{Deserialize, Serialize};

pub const JOURNAL: &str = "journal";
pub const WORDS: &str = "words";

/// The timeline keeps so many of the first spans, and as many of the last.
pub const KEPT_SPANS: usize = 1 << 14;
/// The words start with the number of spans so far, and then those that are kept.
pub const TIMELINE_WORDS: usize = 1 + 2 * KEPT_SPANS * Span::Words as usize;

/// Stands for a program's target and module, in any process.
pub type ProgramKey = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelKey {
    pub program: ProgramKey,
    pub name: String,
}

/// Something that takes time, again and again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activity {
    Launch(KernelKey),
    /// Any other command.
    Command(cl_command_type),
    /// The copy that `CL_MEM_COPY_HOST_PTR` asks for.
    FirstContents,
    /// From source or objects to a module. Only an executable has a key.
    Build(Option<ProgramKey>),
    /// From a module to a kernel's code.
    Compile(KernelKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Process {
        id: u32,
        name: String,
    },
    /// The activity's [`Totals`] start at the word `at`, by which spans name it too.
    Activity {
        activity: Activity,
        at: usize,
    },
    /// A variant of a kernel. Variants are numbered in the order of their records.
    Variant(Box<Variant>),
    /// A block of a variant's probes starts at the word `at`.
    Block {
        variant: usize,
        at: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub kernel: KernelKey,
    pub specialization: Option<Specialization>,
    pub lanes: u32,
    pub probes: Option<Probes>,
    /// The rate of the clock that the probes read.
    pub ticks_per_second: u64,
}

/// An activity's words.
pub enum Totals {
    Begun,
    Ended,
    Nanos,
    /// Work-items or bytes.
    Amount,
    Words,
}

/// A span's words. Times are of [`crate::os::now`].
pub enum Span {
    Start,
    /// 0 until it has ended.
    End,
    /// The activity's `at`; 0 if the span was never written.
    Activity,
    /// The queue's number, or 0 for what no queue does.
    Queue,
    Words,
}

/// Where the span with this number starts in the words.
pub fn span_start(number: usize) -> usize {
    let place = if number < KEPT_SPANS { number } else { KEPT_SPANS + number % KEPT_SPANS };
    1 + place * Span::Words as usize
}
