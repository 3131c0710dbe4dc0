//! What the simulator has executed.

use std::ops::AddAssign;

/// An instruction or a message counts once, however many channels it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub threads: u64,
    pub instructions: u64,
    /// Messages that read or write buffers.
    pub global_messages: u64,
    /// Messages that read or write shared local memory.
    pub local_messages: u64,
    pub scratch_messages: u64,
    /// Sampler and typed messages.
    pub image_messages: u64,
    pub barrier_messages: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.threads += other.threads;
        self.instructions += other.instructions;
        self.global_messages += other.global_messages;
        self.local_messages += other.local_messages;
        self.scratch_messages += other.scratch_messages;
        self.image_messages += other.image_messages;
        self.barrier_messages += other.barrier_messages;
    }
}
