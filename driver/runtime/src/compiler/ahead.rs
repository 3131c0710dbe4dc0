//! Compiles, on spare cores, the kernels that the application has named and has yet to launch.
//!
//! Helpers work from a kernel's creation, or from the compile for a program's first launch, until some kernel is launched
//! again: from then on the application is under way, and needs its cores. They take the newest kernel first, as the
//! application is likely to begin with the oldest.

use crate::executable::Executable;
use crate::os::{self, Lock, PerProcess, THREADS};
use crate::scheduler;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Each keeps a compiler's process.
const MOST_HELPERS: usize = 4;

static STATE: PerProcess<Lock<State>> = PerProcess::new();
static IS_PAUSED: AtomicBool = AtomicBool::new(true);

#[derive(Default)]
struct State {
    /// Each with the kernel's index.
    waiting: Vec<(Weak<Executable>, usize)>,
    helpers: usize,
}

pub fn add(executable: &Arc<Executable>, kernel: usize) {
    let mut state = STATE.get().lock();
    if state.waiting.len() == state.waiting.capacity() {
        state.waiting.retain(|(executable, _)| executable.strong_count() > 0);
    }
    state.waiting.push((Arc::downgrade(executable), kernel));
    drop(state);
    resume();
}

pub fn resume() {
    let mut state = STATE.get().lock();
    IS_PAUSED.store(false, Relaxed);
    let wanted = state.waiting.len().min(*THREADS - 1).min(MOST_HELPERS);
    while state.helpers < wanted && os::spawn_thread("cruller build", help).is_ok() {
        state.helpers += 1;
    }
}

pub fn pause() {
    // Threads that launch at once need not pass the cache line round.
    if !IS_PAUSED.load(Relaxed) {
        IS_PAUSED.store(true, Relaxed);
    }
}

fn help() {
    let take = || {
        let mut state = STATE.get().lock();
        let next = state.waiting.pop_if(|_| !IS_PAUSED.load(Relaxed));
        state.helpers -= usize::from(next.is_none());
        next
    };
    while let Some((executable, kernel)) = take() {
        if let Some(executable) = executable.upgrade() {
            let _core = scheduler::get().leave_a_core();
            executable.general_unless_begun(kernel);
        }
    }
}
