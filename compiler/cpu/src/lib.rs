//! The CPU back end: from the IR of one work-item to the IR of an entry point that runs a box of work-groups.

mod cost;
mod defer_sums;
mod entry;
mod frame;
mod inputs;
mod item_loops;
mod layout;
mod lower_arithmetic;
mod lower_runtime;
mod polling;
mod tiles;

use cruller_format::code::{KernelCode, Specialization};
use cruller_format::probes::{Probes, Tile};
use cruller_format::program::KernelInfo;
use cruller_format::target::{Machine, Target, X86Level};
use cruller_ir::{Module, Op};
use cruller_passes::vectorize::Abilities;

/// What a kernel is compiled for.
#[derive(Clone, Copy)]
struct Setting<'a> {
    target: &'a Target,
    info: &'a KernelInfo,
    known: Option<&'a Specialization>,
    has_many_loads: bool,
}

impl Setting<'_> {
    fn level(&self) -> X86Level {
        let Machine::X86(level) = self.target.machine else { panic!("the target is not a CPU") };
        level
    }

    fn abilities(&self) -> Abilities {
        let is_avx512 = self.level() == X86Level::Avx512;
        Abilities {
            masked_bits: match self.level() {
                X86Level::Sse2 => u32::MAX,
                X86Level::Avx2 => 32,
                X86Level::Avx512 => 8,
            },
            cheap_masked_store: is_avx512,
            gather: self.level() >= X86Level::Avx2,
            scatter: is_avx512,
            max_interleave: if is_avx512 { 8 } else { 4 },
            small_buffers: self.is_small(),
            register_bytes: self.level().vector_bytes(),
            window_registers: match self.level() {
                X86Level::Sse2 => 0,
                X86Level::Avx512 if self.is_thorough() || (self.known.is_some() && !self.has_many_loads) => 16,
                _ => 4,
            },
            tries_every_window: self.target.debug_flag("window"),
        }
    }

    fn is_small(&self) -> bool {
        self.known.is_some_and(|known| known.small)
    }

    fn is_thorough(&self) -> bool {
        self.known.is_some_and(|known| !known.hurried)
    }

    /// What to minimise: the time of a launch, with a share of the compiler's.
    fn price(&self, cost: cost::Cost) -> f32 {
        // Code of this size must be twice as fast as short code.
        let patience = if self.is_thorough() {
            20_000.0
        } else if self.known.is_some() {
            700.0
        } else {
            500.0
        };
        cost.cycles * (1.0 + cost.size / patience)
    }

    /// `CRULLER_DEBUG=divergent`.
    fn all_divergent(&self) -> bool {
        self.target.debug_flag("divergent")
    }
}

/// Returns the entry point's module, and the code's description with no image yet.
/// `observe` sees the module after each pass.
pub fn lower(
    mut module: Module,
    mut probes: Option<Probes>,
    target: &Target,
    info: &KernelInfo,
    known: Option<&Specialization>,
    observe: &mut dyn FnMut(&str, &Module),
) -> (Module, KernelCode) {
    let kernel = module.kernel();
    let has_many_loads = kernel.instructions().filter(|&value| matches!(kernel[value].op, Op::Load(_))).count() > 64;
    let setting = Setting { target, info, known, has_many_loads };
    let has_arrays = module.functions.values().any(|function| !function.slots.is_empty());
    module.functions.values_mut().for_each(cruller_passes::make_reducible);
    observe("make_reducible", &module);
    let worth_fixing = cruller_passes::analysis::worth_fixing(&module, setting.info);
    if setting.known.is_some_and(|known| known.distinct_buffers) {
        defer_sums::mark_sums(&mut module);
    }
    let inputs = inputs::lower_inputs(&mut module, setting);
    observe("lower_inputs", &module);
    let layout = layout::choose(module, &inputs, setting, observe);
    let (mut module, code) = entry::build(&layout, &inputs, setting);
    observe("vectorize", &module);
    defer_sums::lower_sums(module.kernel_mut());
    for function in module.functions.values_mut() {
        lower_runtime::lower_runtime(function);
        lower_arithmetic::lower_arithmetic(function, setting.level());
    }
    observe("lower_arithmetic", &module);
    if let Some(probes) = &mut probes {
        let tiles = layout.regions.iter().map(|region| region.tile);
        probes.tiles = tiles.map(|tile| Tile { width: tile.width, parts: tile.parts, rows: tile.rows }).collect();
        cruller_passes::insert_probes(&mut module, probes, setting.level().vector_bytes(), entry::probes_address);
        observe("insert_probes", &module);
    }
    let could_gain = has_arrays || has_many_loads || layout.cost.fewest_cycles < 0.9 * layout.cost.cycles;
    let held_back = could_gain && known.is_some_and(|known| known.hurried);
    (module, KernelCode { probes, worth_fixing, held_back, is_close_call: layout.is_close_call, ..code })
}
