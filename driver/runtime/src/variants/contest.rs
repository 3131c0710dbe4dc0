//! Tries other code against a variant, where the compiler cannot tell which is faster: that depends on the data.
//!
//! All variants give the same bits, so they can take turns within a launch. Neighbouring batches have about the same
//! work, and each pair of them is one vote.

use super::Code;
use crate::os::Lock;
use cruller_format::code::{KernelCode, Specialization};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

/// How many times as long as the variant took to compile it must run, before each challenger is compiled. The first
/// is laid out the other way, and the second is the winner compiled without hurry, which gains less and takes longer.
const RENTS: [u64; 2] = [1, 40];
/// A trial ends with so many votes, or sooner if they are clear.
const VOTES: u32 = 32;
const CLEAR_VOTES: u32 = 8;
/// Or it is given up, after so many batches or so many times the challenger's compile time.
const BATCHES: u32 = 200;
const PATIENCE: u64 = 8;

pub struct Contest<C> {
    challengers: [OnceLock<Arc<C>>; 2],
    /// Twice the next challenger's index, and one more once it has been asked for.
    phase: AtomicUsize,
    /// The index of the last challenger that won, or beyond them.
    winner: AtomicUsize,
    rent: AtomicU64,
    trial: Lock<Trial>,
}

#[derive(Default)]
struct Trial {
    /// The sum of the votes, each the logarithm of how many times as fast the challenger was.
    lead: f32,
    votes: u32,
    batches: u32,
    nanos: u64,
}

impl<C> Default for Contest<C> {
    fn default() -> Self {
        let (challengers, phase, rent, trial) = Default::default();
        Self { challengers, phase, winner: usize::MAX.into(), rent, trial }
    }
}

impl<C: Code> Contest<C> {
    pub(super) fn winner(&self) -> Option<&Arc<C>> {
        self.challengers.get(self.winner.load(Acquire))?.get()
    }

    /// The code that should take every other batch.
    pub fn challenger(&self) -> Option<&C> {
        let phase = self.phase.load(Relaxed);
        self.challengers.get(phase / 2).filter(|_| phase % 2 == 1)?.get().map(|code| &**code)
    }

    /// Notes time spent on the variant for `key`. Returns what to compile if that now pays, for [`Self::enter`].
    pub(super) fn charge(&self, variant: &KernelCode, key: &Specialization, nanos: u64) -> Option<Specialization> {
        let (phase, best) = (self.phase.load(Relaxed), self.winner().map_or(variant, |code| code.about()));
        let rent = RENTS.get(phase / 2).filter(|_| phase.is_multiple_of(2))?;
        let advance = |by| self.phase.compare_exchange(phase, phase + by, Relaxed, Relaxed).is_ok();
        if ![best.is_close_call, best.held_back][phase / 2] {
            advance(2);
            return None;
        }
        let is_due = self.rent.fetch_add(nanos, Relaxed) / 1000 >= rent * best.compile_micros;
        let in_vectors = best.lanes > 1;
        (is_due && advance(1)).then(|| match phase / 2 {
            0 => Specialization { in_vectors: Some(!in_vectors), ..key.clone() },
            _ => Specialization {
                hurried: false,
                in_vectors: variant.is_close_call.then_some(in_vectors),
                ..key.clone()
            },
        })
    }

    /// Starts the trial of what was asked for, if it could be compiled.
    pub(super) fn enter(&self, code: Option<Arc<C>>) {
        match code {
            Some(code) => _ = self.challengers[self.phase.load(Relaxed) / 2].set(code),
            None => _ = self.phase.fetch_add(1, Relaxed),
        }
    }

    /// Notes a batch that either side ran while this was the challenger, and how many times as fast the challenger
    /// was if the batch before it was the other side's.
    pub fn judge(&self, challenger: &C, nanos: u64, speed: Option<f32>) {
        let mut trial = self.trial.lock();
        if !self.challenger().is_some_and(|current| std::ptr::eq(current, challenger)) {
            return;
        }
        // A batch that lost its core must not decide alone.
        trial.lead += speed.map_or(0.0, |speed| speed.ln().clamp(-1.0, 1.0));
        trial.votes += u32::from(speed.is_some());
        (trial.batches, trial.nanos) = (trial.batches + 1, trial.nanos + nanos);
        let lead = trial.lead / trial.votes.max(CLEAR_VOTES) as f32;
        let is_given_up =
            trial.batches >= BATCHES || trial.nanos / 1000 >= PATIENCE * challenger.about().compile_micros;
        if trial.votes >= VOTES || lead.abs() > 0.5 || is_given_up {
            log::debug!("a challenger was {:.2} times as fast, by {} votes", lead.exp(), trial.votes);
            let index = self.phase.load(Relaxed) / 2;
            if lead > 0.03 {
                self.winner.store(index, Release);
            }
            *trial = Trial::default();
            self.phase.fetch_add(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::variants::Identity;

    impl Code for KernelCode {
        type Loader = ();

        fn load((): &(), code: KernelCode, _: Identity) -> crate::Result<Arc<Self>> {
            Ok(Arc::new(code))
        }

        fn about(&self) -> &KernelCode {
            self
        }
    }

    #[test]
    fn the_faster_layout_wins_despite_a_stalled_batch_and_is_then_compiled_thoroughly() {
        for (speed, lanes) in [(1.2, 1), (0.8, 16)] {
            let code = |lanes| KernelCode {
                lanes,
                compile_micros: 1000,
                is_close_call: true,
                held_back: true,
                ..KernelCode::default()
            };
            let (contest, variant) = (Contest::default(), code(16));
            let key = Specialization { hurried: true, ..Specialization::default() };
            let next = || (0..1000).find_map(|_| contest.charge(&variant, &key, 100_000));
            assert_eq!(next(), Some(Specialization { in_vectors: Some(false), ..key.clone() }));
            assert_eq!(next(), None);

            contest.enter(Some(Arc::new(code(1))));
            let mut speeds = [if speed > 1.0 { 0.001 } else { 1000.0 }].into_iter().chain(std::iter::repeat(speed));
            while let Some(challenger) = contest.challenger() {
                contest.judge(challenger, 100_000, speeds.next());
            }
            assert_eq!(contest.winner().map_or(16, |code| code.lanes), lanes);
            assert_eq!(next(), Some(Specialization { in_vectors: Some(lanes > 1), ..Specialization::default() }));
            contest.enter(None);
            assert_eq!(next(), None);
        }
    }
}
