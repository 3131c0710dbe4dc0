//! Runs a verified module's kernel, plainly and slowly: the oracle for passes and back ends.
//!
//! Groups run in turn. In a group, each work-item runs until it ends or must wait for others. What a real device
//! would let pass is an error here: an access that is out of bounds or misaligned, a divergent barrier, `unreachable`.

pub mod arithmetic;
mod group;
mod item;
mod machine;
mod memory;

use crate::Module;

/// Unused dimensions have offset 0 and size 1. The local size need not divide the global size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub work_dim: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
}

impl Range {
    pub fn linear(global: u64, local: u64) -> Self {
        Self { work_dim: 1, offset: [0; 3], global: [global, 1, 1], local: [local, 1, 1] }
    }

    pub fn groups(&self) -> [u64; 3] {
        std::array::from_fn(|d| self.global[d].div_ceil(self.local[d]))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// The bytes of a scalar or vector or, for a pointer parameter, of the struct that it points to.
    Value(Vec<u8>),
    /// An index into [`Launch::buffers`].
    Buffer(usize),
    /// So many bytes of local memory.
    Local(usize),
    Null,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub range: Range,
    pub arguments: Vec<Argument>,
    pub buffers: Vec<Vec<u8>>,
    pub program_data: Vec<u8>,
    /// The size of [`crate::Area::Local`].
    pub local_bytes: usize,
    /// The most instructions that all work-items together may run.
    pub step_limit: u64,
    /// Fills fresh memory and unspecified values. A result that changes with it is not defined.
    pub unspecified: u8,
    /// Whether groups, and the work-items of a group, run last to first. A result that changes with it has a race.
    pub backwards: bool,
}

impl Launch {
    pub fn new(range: Range, arguments: Vec<Argument>, buffers: Vec<Vec<u8>>) -> Self {
        let (step_limit, unspecified) = (10_000_000, 0xa5);
        Self {
            range,
            arguments,
            buffers,
            program_data: Vec::new(),
            local_bytes: 0,
            step_limit,
            unspecified,
            backwards: false,
        }
    }
}

/// What a launch leaves.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub buffers: Vec<Vec<u8>>,
    pub program_data: Vec<u8>,
    /// The words of each printf record.
    pub printed: Vec<Vec<u64>>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the kernel ran past the step limit")]
    StepLimit,
    #[error("{0}")]
    Fault(String),
}

pub fn run(module: &Module, launch: &Launch) -> Result<Outcome, Error> {
    let layouts = machine::Layout::of(module, launch.unspecified)?;
    let mut machine = machine::Machine::new(module, &layouts, launch)?;
    in_order(launch.backwards, points(launch.range.groups())).try_for_each(|group| group::run(&mut machine, group))?;
    Ok(machine.finish())
}

fn in_order<I: DoubleEndedIterator>(backwards: bool, mut all: I) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if backwards { all.next_back() } else { all.next() })
}

/// The points of a box, with dimension 0 running fastest.
pub fn points([width, height, depth]: [u64; 3]) -> impl DoubleEndedIterator<Item = [u64; 3]> {
    (0..width * height * depth).map(move |index| [index % width, index / width % height, index / width / height])
}
