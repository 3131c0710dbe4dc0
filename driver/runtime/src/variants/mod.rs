//! The variants of a kernel on a device: finds each launch its [`History`], and so the code that it runs.

mod contest;
mod history;

pub use contest::Contest;
pub use history::{Fallback, History, Source};

use crate::Result;
use crate::device::KernelLaunch;
use crate::executable::Executable;
use crate::os::Lock;
use crate::trace::record::KernelKey;
use cruller_format::code::{KernelCode, SMALL_LIMIT, Specialization};
use cruller_format::launch::Launch;
use cruller_format::program::{ArgKind, KernelInfo};
use std::sync::{Arc, OnceLock};

const MAX_HISTORIES: usize = 64;
/// Once more launches in a row have brought new integers than there are histories, only one in so many is looked at.
const LOOK_EVERY: usize = 17;

/// A kernel, and the launches that a variant of it is made for.
pub type Identity = (KernelKey, Option<Specialization>);

/// A kernel's code, as a device holds it.
pub trait Code: Send + Sync + Sized + 'static {
    /// What the device needs to load code.
    type Loader: Send + Sync;

    fn load(loader: &Self::Loader, code: KernelCode, identity: Identity) -> Result<Arc<Self>>;

    /// The image may be gone from it.
    fn about(&self) -> &KernelCode;
}

pub struct Variants<C: Code> {
    pub source: Arc<Source<C>>,
    pub policy: Policy,
    general: OnceLock<Arc<C>>,
    seen: Lock<Seen<C>>,
}

struct Seen<C> {
    /// The most recently used first.
    histories: Vec<Arc<History<C>>>,
    /// The launches since one's integers last had a history.
    strangers: usize,
}

/// When a kernel is specialised.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    WhenItPays,
    /// At once for its images and samplers, since general code for them is both slow and slow to compile.
    ForImages,
    Never,
    Always,
}

impl<C: Code> Variants<C> {
    pub fn new(executable: Arc<Executable>, index: usize, loader: C::Loader) -> Self {
        let policy = if executable.target.debug_flag("general") {
            Policy::Never
        } else if executable.target.debug_flag("specialize") {
            Policy::Always
        } else if executable.info.kernels[index].args.iter().any(|arg| matches!(arg.kind, ArgKind::Image { .. })) {
            Policy::ForImages
        } else {
            Policy::WhenItPays
        };
        let source = Arc::new(Source { loader, executable, index, variants: 0.into() });
        Self { source, policy, general: OnceLock::new(), seen: Lock::new(Seen { histories: Vec::new(), strangers: 0 }) }
    }

    pub fn info(&self) -> &KernelInfo {
        &self.source.executable.info.kernels[self.source.index]
    }

    pub fn general(&self) -> Result<&Arc<C>> {
        if let Some(code) = self.general.get() {
            return Ok(code);
        }
        let code = self.source.map((*self.source.executable.general(self.source.index)?).clone(), None)?;
        Ok(self.general.get_or_init(|| code))
    }

    /// `key` is what the device knows of the launch, but for the values of integers.
    pub fn history(&self, launch: &KernelLaunch, mut key: Specialization) -> Result<Arc<History<C>>> {
        let Seen { histories, strangers } = &mut *self.seen.lock();
        let wide = find(histories, &key, || {
            let made_for_it = match self.policy {
                Policy::ForImages if self.source.claim_room(false) => self.source.compile(&key).ok(),
                Policy::Always if self.general()?.about().worth_fixing.is_empty() => Some(self.source.compile(&key)?),
                _ => None,
            };
            let is_settled = made_for_it.is_some() || self.policy != Policy::WhenItPays;
            let code = made_for_it.map_or_else(|| self.general().cloned(), Ok)?;
            Ok(History::new(key.clone(), Fallback::Code(code), is_settled))
        })?;
        let worth_fixing = &wide.first_code().about().worth_fixing;
        if worth_fixing.is_empty() {
            return Ok(wide);
        }
        let before = std::mem::take(strangers);
        if before > MAX_HISTORIES && !before.is_multiple_of(LOOK_EVERY) && self.policy != Policy::Always {
            *strangers = before + 1;
            return Ok(wide);
        }
        key.values.extend(worth_fixing.iter().map(|&index| (index, self.bits(launch, index as usize))));
        key.values.sort_unstable();
        find(histories, &key, || {
            *strangers = before + 1;
            Ok(match self.policy {
                Policy::Always => History::new(key.clone(), Fallback::Code(self.source.compile(&key)?), true),
                policy => History::new(key.clone(), Fallback::Wider(wide), policy == Policy::Never),
            })
        })
    }

    /// The facts about a launch that matter on any device, but for the values of integers.
    pub fn describe(&self, launch: &KernelLaunch) -> Specialization {
        let Launch { global_offset, global_size, local_size, .. } = launch.range;
        let memories = || launch.memories.iter().map(|(_, memory)| memory.address..memory.address + memory.size);
        let args = self.info().args.iter().enumerate();
        let samplers = args.filter(|(_, arg)| arg.kind == ArgKind::Sampler).map(|(at, _)| (at, self.bits(launch, at)));
        let formats = launch.memories.iter().filter_map(|(at, memory)| Some((*at, memory.image?.format.bits().into())));
        let mut values: Vec<_> = samplers.chain(formats).map(|(index, bits)| (index as u32, bits)).collect();
        values.sort_unstable();
        Specialization {
            local_size: local_size.map(|size| size as u32),
            uniform_groups: (0..3).all(|d| global_size[d].is_multiple_of(local_size[d])),
            zero_offset: global_offset == [0; 3],
            global_multiple: global_size.map(|size| 1 << size.trailing_zeros().min(8)),
            global_at_least: global_size.map(|size| 1 << size.ilog2().min(10)),
            small: launch.others.is_none()
                && (0..3).all(|d| global_offset[d] + global_size[d] < SMALL_LIMIT)
                && global_size.iter().product::<u64>() < SMALL_LIMIT
                && memories().all(|bytes| (bytes.len() as u64) < SMALL_LIMIT),
            distinct_buffers: launch.others.is_none()
                && memories()
                    .enumerate()
                    .all(|(at, a)| memories().take(at).all(|b| a.end <= b.start || b.end <= a.start)),
            inner_pointers: launch.has_inner_pointers,
            values,
            ..Specialization::default()
        }
    }

    /// The zero-extended bits of an integer or a sampler.
    pub fn bits(&self, launch: &KernelLaunch, index: usize) -> u64 {
        let arg = &self.info().args[index];
        let size = if let ArgKind::Value { size } = arg.kind { size as usize } else { size_of::<u32>() };
        launch.args[arg.offset as usize..][..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

fn find<C: Code>(
    histories: &mut Vec<Arc<History<C>>>,
    key: &Specialization,
    make: impl FnOnce() -> Result<Arc<History<C>>>,
) -> Result<Arc<History<C>>> {
    if let Some(index) = histories.iter().position(|history| history.key == *key) {
        // A launch's two histories need not keep changing places.
        if index < 2 {
            return Ok(histories[index].clone());
        }
        histories[..=index].rotate_right(1);
    } else {
        histories.insert(0, make()?);
        if histories.len() > MAX_HISTORIES {
            let without_code = histories.iter().rposition(|history| !history.has_variant()).filter(|&index| index > 1);
            histories.remove(without_code.unwrap_or(MAX_HISTORIES));
        }
    }
    Ok(histories[0].clone())
}
