//! The history of a kernel's launches that have the same [`Specialization`]: how long they take, and the code
//! that is made for them once that pays.
//!
//! Compiling is like buying skis: it is done when as much has been lost by renting, that is, when the launches
//! have taken some multiple of the compiler's time on slower code.

use super::{Code, Contest};
use crate::executable::Executable;
use crate::{Result, os, scheduler};
use cruller_format::code::{KernelCode, Specialization};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

/// The run time, in nanoseconds, that pays for a look in the disk cache.
const WORTH_A_LOOK: u64 = 200_000;
/// A variant saves about half of the time, and takes as long to compile as the code before it, or longer.
const RENT_FOR_VARIANT: u64 = 2;
const MAX_VARIANTS: u32 = 10;
/// Variants for known integers leave the rest of the room to those that serve more launches.
const MAX_VARIANTS_FOR_VALUES: u32 = 6;
/// Costs are in nanoseconds for 2^16 work-items.
const COST_SHIFT: u32 = 16;

/// Where a kernel's variants come from, and how many it has.
pub struct Source<C: Code> {
    pub loader: C::Loader,
    pub executable: Arc<Executable>,
    pub index: usize,
    pub(super) variants: AtomicU32,
}

impl<C: Code> Source<C> {
    /// Counts one more variant, if there is room for it.
    pub fn claim_room(&self, has_values: bool) -> bool {
        let most = if has_values { MAX_VARIANTS_FOR_VALUES } else { MAX_VARIANTS };
        self.variants.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).is_ok()
    }

    pub fn compile(&self, key: &Specialization) -> Result<Arc<C>> {
        log::debug!("specialising {} for {key:?}", self.executable.info.kernels[self.index].name);
        self.map(self.executable.variant(self.index, key)?, Some(key))
    }

    pub fn map(&self, code: KernelCode, key: Option<&Specialization>) -> Result<Arc<C>> {
        C::load(&self.loader, code, (self.executable.kernel_key(self.index), key.cloned()))
    }
}

/// What a launch runs while its history has no code of its own.
pub enum Fallback<C> {
    /// General code, or code that is already made for this history.
    Code(Arc<C>),
    /// The history of the same launches with any integer arguments.
    Wider(Arc<History<C>>),
}

pub struct History<C> {
    pub key: Specialization,
    fallback: Fallback<C>,
    code: OnceLock<Arc<C>>,
    contest: Contest<C>,
    /// The time that all threads together have spent on the fallback.
    rent: AtomicU64,
    has_looked: AtomicBool,
    /// Code has been asked for, or never will be.
    is_settled: AtomicBool,
    /// There was no room for another variant.
    is_refused: AtomicBool,
    cost: AtomicU64,
    launches: AtomicU32,
}

impl<C: Code> History<C> {
    pub fn new(key: Specialization, fallback: Fallback<C>, is_settled: bool) -> Arc<Self> {
        let (code, contest, rent, has_looked, is_refused, cost, launches) = Default::default();
        Arc::new(Self {
            key,
            fallback,
            code,
            contest,
            rent,
            has_looked,
            is_settled: is_settled.into(),
            is_refused,
            cost,
            launches,
        })
    }

    /// Whether the history has code that was made for it, or soon will.
    pub fn has_variant(&self) -> bool {
        self.is_settled.load(Relaxed) && !self.is_refused.load(Relaxed)
    }

    /// Whether more time spent on the fallback could still lead to other code.
    pub fn is_open(&self) -> bool {
        match &self.fallback {
            Fallback::Wider(wider) if self.is_refused.load(Relaxed) => wider.is_open(),
            _ => !self.is_settled.load(Relaxed),
        }
    }

    /// The fastest code there is now.
    pub fn best(&self) -> &C {
        match (self.contest.winner().or(self.code.get()), &self.fallback) {
            (Some(code), _) | (None, Fallback::Code(code)) => code,
            (None, Fallback::Wider(wider)) => wider.best(),
        }
    }

    /// The contest that [`Self::best`] is in.
    pub fn contest(&self) -> &Contest<C> {
        match (self.code.get(), &self.fallback) {
            (None, Fallback::Wider(wider)) => wider.contest(),
            _ => &self.contest,
        }
    }

    /// The code that launches began with.
    pub fn first_code(&self) -> &C {
        match &self.fallback {
            Fallback::Code(code) => code,
            Fallback::Wider(wider) => wider.first_code(),
        }
    }

    /// The nanoseconds that a launch of so many work-items would take on one thread, if history tells.
    pub fn expected_time(&self, items: u64) -> Option<u64> {
        match &self.fallback {
            _ if self.launches.load(Relaxed) > 0 => Some(self.cost.load(Relaxed).saturating_mul(items) >> COST_SHIFT),
            // New values may change everything, unless many others have not.
            Fallback::Wider(wider) if wider.launches.load(Relaxed) >= 8 => wider.expected_time(items),
            _ => None,
        }
    }

    /// Notes a whole launch. Of two that race, one may be lost.
    pub fn record(&self, items: u64, nanos: u64) {
        let (cost, launches) = (nanos.saturating_mul(1 << COST_SHIFT) / items + 1, self.launches.load(Relaxed));
        // The first launch pays for page faults. After it, the estimate is quick to rise and slow to fall.
        self.cost.store(if launches < 2 { cost } else { cost.max(cost.midpoint(self.cost.load(Relaxed))) }, Relaxed);
        self.launches.store(launches.saturating_add(1), Relaxed);
        if let Fallback::Wider(wider) = &self.fallback {
            wider.record(items, nanos);
        }
    }

    /// Notes time spent on the fallback, and gets code if that pays. The launch is likely to take `foreseen` in all.
    pub fn charge(self: &Arc<Self>, source: &Arc<Source<C>>, nanos: u64, foreseen: u64) {
        if self.is_settled.load(Relaxed) {
            return match (self.code.get(), &self.fallback) {
                (Some(code), _) if let Some(key) = self.contest.charge(code.about(), &self.key, nanos) => {
                    self.compile_aside(source, key, |history, code| history.contest.enter(code))
                }
                (None, Fallback::Wider(wider)) if self.is_refused.load(Relaxed) => {
                    wider.charge(source, nanos, foreseen)
                }
                _ => {}
            };
        }
        let rent = (self.rent.fetch_add(nanos, Relaxed) + nanos).max(foreseen);
        let has_values = matches!(self.fallback, Fallback::Wider(_));
        let claim = || {
            let is_first = !self.is_settled.swap(true, Relaxed);
            let has_room = is_first && source.claim_room(has_values);
            self.is_refused.fetch_or(is_first && !has_room, Relaxed);
            has_room
        };
        let cached = |key: Specialization| Some((source.executable.cached_variant(source.index, &key)?, key));
        if rent >= WORTH_A_LOOK
            && !self.has_looked.swap(true, Relaxed)
            && let Some((code, key)) = self
                .key
                .hurried
                .then(|| cached(Specialization { hurried: false, ..self.key.clone() }))
                .flatten()
                .or_else(|| cached(self.key.clone()))
            && claim()
        {
            return self.adopt(usable(source.map(code, Some(&key))));
        }
        if rent / 1000 >= RENT_FOR_VARIANT * self.first_code().about().compile_micros && claim() {
            self.compile_aside(source, self.key.clone(), Self::adopt);
        } else if let Fallback::Wider(wider) = &self.fallback {
            // At half the rate, so that the values get their variant first if they stay the same.
            wider.charge(source, nanos / 2, 0);
        }
    }

    fn compile_aside(self: &Arc<Self>, source: &Arc<Source<C>>, key: Specialization, take: fn(&Self, Option<Arc<C>>)) {
        let (history, source, core) = (self.clone(), source.clone(), scheduler::get().leave_a_core());
        let compile = move || {
            take(&history, usable(source.compile(&key)));
            drop(core);
        };
        // Without a thread, launches stay on the code that they have.
        let _ = os::spawn_thread("cruller variant", compile);
    }

    fn adopt(&self, code: Option<Arc<C>>) {
        code.into_iter().for_each(|code| _ = self.code.set(code));
    }
}

fn usable<C>(code: Result<Arc<C>>) -> Option<Arc<C>> {
    code.inspect_err(|error| log::info!("a kernel stays on the code that it has: {error}")).ok()
}
