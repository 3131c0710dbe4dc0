//! The PTX back end: from the IR of one work-item to the IR of one CUDA thread, which LLVM turns into PTX.

mod coarsen;
mod edges;
mod inputs;
mod lower_arithmetic;
mod lower_atomics;
mod lower_sub_groups;
mod opt_carry_products;
mod pointers;
mod variance;

use cruller_format::code::ptx::{PtxCode, WARP};
use cruller_format::code::{Details, KernelCode, Specialization};
use cruller_format::probes::Probes;
use cruller_format::program::KernelInfo;
use cruller_format::target::Target;
use cruller_ir::{Builder, Module, Op, Type, Value};
use cruller_passes::Loads;

/// What a kernel is compiled for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub target: &'a Target,
    pub capability: u32,
    pub info: &'a KernelInfo,
    pub known: Option<&'a Specialization>,
}

impl Setting<'_> {
    pub fn local_size(&self) -> Option<[u32; 3]> {
        // A group at the edge of a range may be smaller than the required size.
        let required = self.info.required_group_size.filter(|_| self.info.uniform_groups_only);
        self.known.map(|known| known.local_size).or(required)
    }

    fn group_size(&self) -> Option<u32> {
        self.local_size().map(|size| size.iter().product())
    }

    /// General code leaves its loops to the assembler, which unrolls those with a known step four times.
    fn loads_in_flight(&self) -> Option<Loads> {
        self.known?;
        Some(if self.is_sparse() {
            Loads { with_known_step: 32, with_given_step: 32 }
        } else {
            Loads { with_known_step: 0, with_given_step: 8 }
        })
    }

    /// Whether the launch has too few work-items to hide the latency of memory by their number.
    pub fn is_sparse(&self) -> bool {
        self.known.is_some_and(|known| {
            let items: u64 = known.local_size.iter().chain(&known.groups_at_least).map(|&n| u64::from(n)).product();
            items < u64::from(known.threads) / 4
        })
    }
}

/// Returns the thread's module, and the code's description with no image yet. `observe` sees the module after each pass.
pub fn lower(
    mut module: Module,
    mut probes: Option<Probes>,
    setting: Setting,
    observe: &mut dyn FnMut(&str, &Module),
) -> (Module, KernelCode) {
    let unwritten = pointers::unwritten_buffers(module.kernel());
    for function in module.functions.values_mut() {
        cruller_passes::scalarize(function);
        cruller_passes::opt_atomic_sums(function);
        opt_carry_products::opt_carry_products(function);
        cruller_passes::opt_dead_code(function);
    }
    observe("scalarize", &module);
    let padded = setting.known.map_or([setting.info.ignores_groups; 3], |known| known.padded);
    if padded.contains(&true) {
        let ty = if setting.known.is_some_and(|known| known.small) { Type::I32 } else { Type::I64 };
        edges::skip_items_beyond(module.kernel_mut(), (0..3).filter(|&d| padded[d]), ty);
    }
    let tile = if probes.is_none() { coarsen::coarsen(&mut module, setting) } else { coarsen::Tile::SINGLE };
    observe("coarsen", &module);
    if let Some(loads) = setting.loads_in_flight().filter(|_| tile.groups == [1; 3]) {
        module.functions.values_mut().for_each(|function| cruller_passes::opt_unroll_loads(function, loads));
        observe("opt_unroll_loads", &module);
    }

    let mut inputs = inputs::Inputs::new(setting, tile.groups);
    if let Some(probes) = &mut probes {
        inputs.insert_probes(&mut module, probes);
    }
    lower_sub_groups::lower_sub_groups(&mut module, setting);
    module.functions.values_mut().for_each(|it| lower_atomics::lower_atomics(it, setting.info.flush_denormals));
    let hidden = inputs.lower(&mut module);
    module.functions.values_mut().for_each(lower_arithmetic::lower_arithmetic);
    observe("lower_arithmetic", &module);

    let name = setting.info.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let code = PtxCode {
        entry: format!("cl_{name}"),
        hidden,
        tile: tile.groups,
        tile_local_bytes: tile.local_bytes,
        unwritten,
    };
    (module, KernelCode { lanes: WARP, probes, details: Details::Ptx(code), ..KernelCode::default() })
}

/// Calls one of LLVM's intrinsics for PTX.
fn nvvm(build: &mut Builder, name: &str, ty: Type, args: &[Value]) -> Value {
    build.push(Op::Intrinsic(format!("llvm.nvvm.{name}").into()), ty, args)
}

/// Reads a special register of 32 bits.
fn register(build: &mut Builder, name: &str) -> Value {
    nvvm(build, &format!("read.ptx.sreg.{name}"), Type::I32, &[])
}
