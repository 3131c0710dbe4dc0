//! A kernel on a GPU: chooses each launch's code.
//!
//! A kernel's first large launch gets code of its own at once, since general code would take as long to compile.
//! Other launches pay for theirs as they do on any device.

use crate::code::Code;
use crate::grid::Choice;
use crate::launch::Launch;
use crate::{Program, texture};
use cruller_format::code::Specialization;
use cruller_format::code::ptx::WARP;
use cruller_format::launch::{Launch as Range, MAX_ALIGNMENT};
use cruller_runtime::Result;
use cruller_runtime::device::{DeviceKernel, KernelLaunch};
use cruller_runtime::event::Command;
use cruller_runtime::groups::{Groups, by_size};
use cruller_runtime::os::Lock;
use cruller_runtime::variants::{Fallback, History, Policy, Variants};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

/// A launch of so many work-items is large.
const LARGE: u64 = 1 << 12;
/// Below so many, the number of groups changes nothing in the code.
const MANY: u64 = 1 << 16;

/// The history of the first large launch, and the integer arguments that its code knows.
type First = (Arc<History<Code>>, Vec<u32>);

pub struct Kernel {
    pub program: Arc<Program>,
    pub variants: Variants<Code>,
    first: OnceLock<Option<First>>,
    /// For the last global size that needed one.
    choice: Lock<Choice>,
    /// How many launches there have been whose time matters.
    pub rented: AtomicU32,
}

impl Kernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        let (variants, (first, choice, rented)) =
            (Variants::new(program.executable.clone(), index, program.gpu), Default::default());
        Self { program, variants, first, choice, rented }
    }

    fn choice(&self, global_size: [u64; 3]) -> Choice {
        let mut choice = self.choice.lock();
        if choice.global != global_size {
            *choice = Choice::new(global_size, self.program.gpu.card.multiprocessors);
        }
        *choice
    }

    /// Gives a kernel that ignores its groups better ones, if it has none of its own, or ones that idle half a warp.
    fn regroup(&self, launch: &mut KernelLaunch) {
        let range = &mut launch.range;
        let ([x, y, z], items) = (range.local_size, range.global_size.iter().product::<u64>());
        // Narrow groups serve a launch of few work-items, and a group that is not a row may follow the data's layout.
        let is_wasteful = x * y * z <= u64::from(WARP / 2) && x >= y.max(z) && items >= MANY;
        if launch.is_local_size_free || is_wasteful {
            range.local_size = self.choice(range.global_size).free;
            range.num_groups = std::array::from_fn(|d| range.global_size[d].div_ceil(range.local_size[d]));
        }
    }

    /// The boxes of groups that have one size.
    pub fn groups(&self, range: &Range) -> impl Iterator<Item = Groups> + use<> {
        let mut range = *range;
        if self.variants.info().ignores_groups {
            range.global_size = std::array::from_fn(|d| range.num_groups[d].saturating_mul(range.local_size[d]));
        }
        by_size(&range)
    }

    /// Of the launch's whole or padded groups. The others run general code.
    fn describe(&self, launch: &KernelLaunch) -> Specialization {
        let (mut key, card, range) = (self.variants.describe(launch), &self.program.gpu.card, &launch.range);
        for (index, memory) in &launch.memories {
            if let (Some(image), Some(value)) =
                (&memory.image, key.values.iter_mut().find(|it| it.0 as usize == *index))
            {
                value.1 = texture::format_bits(self.variants.info().args[*index].kind, memory, image).into();
            }
        }
        let is_many = range.global_size.iter().product::<u64>() >= MANY;
        let is_uneven = |d: usize| !range.global_size[d].is_multiple_of(range.local_size[d]);
        let padded = [0, 1, 2].map(|d| self.variants.info().ignores_groups && is_uneven(d));
        let count = |d: usize| range.global_size[d] / range.local_size[d] + u64::from(padded[d]);
        let groups = [0, 1, 2].map(|d| if is_many { count(d).max(1) } else { 1 });
        Specialization {
            uniform_groups: true,
            padded,
            global_multiple: [1; 3],
            global_at_least: key.global_at_least.map(|size| size.min(2)),
            threads: card.multiprocessors * card.threads_per_multiprocessor,
            groups_at_least: groups.map(|count| 1 << count.ilog2().min(16)),
            groups_multiple: groups.map(|count| 1 << count.trailing_zeros().min(3)),
            local_bytes: launch.local_bytes.next_multiple_of(MAX_ALIGNMENT as u64) as u32,
            ..key
        }
    }

    fn history(&self, launch: &KernelLaunch) -> Result<Arc<History<Code>>> {
        let (key, source) = (self.describe(launch), &self.variants.source);
        let with_values = |arguments: &[u32]| {
            let mut key = key.clone();
            key.values.extend(arguments.iter().map(|&index| (index, self.variants.bits(launch, index as usize))));
            key.values.sort_unstable();
            key
        };
        let specialize = || {
            let arguments = source.executable.worth_fixing(source.index).ok()?;
            let key = with_values(&arguments);
            let code = source.compile(&key).inspect_err(|error| log::info!("a kernel starts on general code: {error}"));
            Some((History::new(key, Fallback::Code(code.ok()?), true), arguments))
        };
        let is_large = launch.range.global_size.iter().product::<u64>() >= LARGE;
        if is_large
            && self.variants.policy != Policy::Never
            && let Some((history, arguments)) = self.first.get_or_init(specialize)
            && history.key == with_values(arguments)
        {
            return Ok(history.clone());
        }
        self.variants.history(launch, key)
    }
}

impl DeviceKernel for Kernel {
    fn starts_general(&self) -> bool {
        false
    }

    fn choose_local_size(&self, global_size: [u64; 3]) -> Result<[u64; 3]> {
        Ok(self.choice(global_size).dividing)
    }

    fn prepare(self: Arc<Self>, mut request: KernelLaunch) -> Result<Box<dyn Command>> {
        if self.variants.info().ignores_groups {
            self.regroup(&mut request);
        }
        if self.groups(&request.range).any(|groups| groups.size != request.range.local_size) {
            self.variants.general()?;
        }
        Ok(Box::new(Launch::new(self.history(&request)?, self, request)))
    }
}
