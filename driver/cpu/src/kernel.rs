//! A kernel on the CPU: finds each launch its [`History`], and fills in its arguments.

use crate::code::Code;
use crate::history::{Fallback, History, Source};
use crate::{Program, grid, launch};
use cruller_format::code::{SMALL_LIMIT, Specialization};
use cruller_format::launch::{ImageArg, Launch};
use cruller_format::program::{ArgKind, KernelInfo};
use cruller_runtime::Result;
use cruller_runtime::device::{DeviceKernel, KernelLaunch};
use cruller_runtime::event::Command;
use cruller_runtime::os::{CACHE_SIZE, Lock, THREADS};
use std::sync::{Arc, OnceLock};

const MAX_HISTORIES: usize = 64;
/// Fewer work-items may well use only a small part of large buffers.
const STREAMING_ITEMS: u64 = 1 << 19;

pub struct Kernel {
    program: Arc<Program>,
    pub source: Arc<Source>,
    policy: Policy,
    general: OnceLock<Arc<Code>>,
    /// The most recently used first.
    histories: Lock<Vec<Arc<History>>>,
}

/// When a kernel is specialised.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    WhenItPays,
    /// At once for its images and samplers, since general code for them is both slow and slow to compile.
    ForImages,
    Never,
    Always,
}

impl Kernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        let executable = program.executable.clone();
        let policy = if executable.target.debug_flag("general") {
            Policy::Never
        } else if executable.target.debug_flag("specialize") {
            Policy::Always
        } else if executable.info.kernels[index].args.iter().any(|arg| matches!(arg.kind, ArgKind::Image { .. })) {
            Policy::ForImages
        } else {
            Policy::WhenItPays
        };
        let source = Arc::new(Source { executable, index, variants: 0.into() });
        Self { program, source, policy, general: OnceLock::new(), histories: Lock::default() }
    }

    pub fn info(&self) -> &KernelInfo {
        &self.source.executable.info.kernels[self.source.index]
    }

    fn general(&self) -> Result<&Arc<Code>> {
        if let Some(code) = self.general.get() {
            return Ok(code);
        }
        let code = self.source.map((*self.source.executable.general(self.source.index)?).clone(), None)?;
        Ok(self.general.get_or_init(|| code))
    }

    fn history(&self, launch: &KernelLaunch) -> Result<Arc<History>> {
        let mut histories = self.histories.lock();
        let mut key = self.describe(launch);
        let wide = find(&mut histories, &key, || {
            let made_for_it = match self.policy {
                Policy::ForImages if self.source.claim_room(false) => self.source.compile(&key).ok(),
                Policy::Always if self.general()?.about.worth_fixing.is_empty() => Some(self.source.compile(&key)?),
                _ => None,
            };
            let is_settled = made_for_it.is_some() || self.policy != Policy::WhenItPays;
            let code = made_for_it.map_or_else(|| self.general().cloned(), Ok)?;
            Ok(History::new(key.clone(), Fallback::Code(code), is_settled))
        })?;
        let worth_fixing = &wide.first_code().about.worth_fixing;
        if worth_fixing.is_empty() {
            return Ok(wide);
        }
        key.values.extend(worth_fixing.iter().map(|&index| (index, self.bits(launch, index as usize))));
        key.values.sort_unstable();
        find(&mut histories, &key, || {
            Ok(match self.policy {
                Policy::Always => History::new(key.clone(), Fallback::Code(self.source.compile(&key)?), true),
                policy => History::new(key.clone(), Fallback::Wider(wide), policy == Policy::Never),
            })
        })
    }

    /// The facts about a launch, but for the values of integers.
    fn describe(&self, launch: &KernelLaunch) -> Specialization {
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
            small: (0..3).all(|d| global_offset[d] + global_size[d] < SMALL_LIMIT)
                && global_size.iter().product::<u64>() < SMALL_LIMIT
                && memories().all(|bytes| (bytes.len() as u64) < SMALL_LIMIT),
            distinct_buffers: memories()
                .enumerate()
                .all(|(at, a)| memories().take(at).all(|b| a.end <= b.start || b.end <= a.start)),
            exceeds_caches: global_size.iter().product::<u64>() >= STREAMING_ITEMS
                && memories().map(|bytes| bytes.len()).sum::<usize>() > *CACHE_SIZE,
            threads: *THREADS as u32,
            values,
            ..Specialization::default()
        }
    }

    /// The zero-extended bits of an integer or a sampler.
    fn bits(&self, launch: &KernelLaunch, index: usize) -> u64 {
        let arg = &self.info().args[index];
        let size = if let ArgKind::Value { size } = arg.kind { size as usize } else { size_of::<u32>() };
        launch.args[arg.offset as usize..][..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

fn find(
    histories: &mut Vec<Arc<History>>,
    key: &Specialization,
    make: impl FnOnce() -> Result<Arc<History>>,
) -> Result<Arc<History>> {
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

impl DeviceKernel for Kernel {
    fn warm_up(&self) -> Result<()> {
        if self.policy == Policy::ForImages { Ok(()) } else { self.general().map(drop) }
    }

    fn choose_local_size(&self, global_size: [u64; 3]) -> Result<[u64; 3]> {
        let code = if self.policy == Policy::ForImages { None } else { Some(&self.general()?.about) };
        let (lane_dimension, merged) =
            code.map_or((0, [false; 3]), |code| (code.cpu().lane_dimension as usize, code.cpu().merged));
        Ok(grid::choose_local_size(global_size, lane_dimension, merged, *THREADS as u64))
    }

    fn prepare(self: Arc<Self>, mut launch: KernelLaunch) -> Result<Box<dyn Command>> {
        let history = self.history(&launch)?;
        launch.range.program_data = self.program.data_address;
        for (index, memory) in &launch.memories {
            let (place, address) =
                (&mut launch.args[self.info().args[*index].offset as usize..], memory.address as u64);
            match &memory.image {
                None => place[..size_of::<u64>()].copy_from_slice(&address.to_ne_bytes()),
                // SAFETY: the slice is as long as the value.
                Some(image) => unsafe {
                    place[..size_of::<ImageArg>()]
                        .as_mut_ptr()
                        .cast::<ImageArg>()
                        .write_unaligned(image.to_arg(address))
                },
            }
        }
        Ok(Box::new(launch::Launch { kernel: self, history, request: launch }))
    }
}
