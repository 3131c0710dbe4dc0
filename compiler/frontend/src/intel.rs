//! What only Intel's GPUs ask of the front end. Their code has no calls, and serves every launch.

use crate::entry::ENTRY;
use crate::limits;
use crate::optimize::{BARRIER, MOST_HURRIED_LOOPS, count_loops, launch};
use cruller_bindings::{Module, Opcode, Place, set_option};

/// Faults in the simulator name their source line.
pub const CLANG_ARGS: &str = "-debug-info-kind=line-tables-only -fdebug-compilation-dir=/";

const TIDY: &str = "sroa,early-cse<memssa>,infer-spaces,instcombine<no-verify-fixpoint>,simplifycfg";
/// How many instructions a loop may have when it is fully unrolled. One that may free an array is worth more.
const UNROLLING: u32 = 400;
const ARRAY_UNROLLING: u32 = 4000;
/// How many a loop may have when it does a few rounds at once, whose loads then overlap or merge.
const SHORT_LOOP: u32 = 80;
/// Calls that nest can make a small program into any number of instructions.
const MAX_INSTRUCTIONS: usize = 500_000;
/// What a work-item could keep in registers.
const REGISTER_BYTES: u64 = 512;

pub fn before_optimizing(module: &Module) {
    launch::bound_global_range(module);
}

pub fn after_optimizing(module: &Module) -> Result<(), String> {
    let entry = module.function(ENTRY).expect("the kernel has been wrapped");
    limits::check_inlining(entry, |_| true, MAX_INSTRUCTIONS)?;
    let others: Vec<_> = module.functions().filter(|it| !it.is_declaration() && it.name() != ENTRY).collect();
    for &function in &others {
        for holder in function.calls().into_iter().chain([function]) {
            ["noinline", "optnone"].into_iter().for_each(|name| holder.remove_attribute(Place::Function, name));
        }
        function.add_attribute(Place::Function, module.context.attribute("alwaysinline", 0));
    }
    if !others.is_empty() {
        module.run_passes(&format!("always-inline,globaldce,function({TIDY})"), None);
    }
    module.function(BARRIER).inspect(|barrier| barrier.remove_attribute(Place::Function, "noduplicate"));
    if entry.blocks().nth(1).is_some() && count_loops(entry) <= MOST_HURRIED_LOOPS {
        let mut arrays = entry.instructions().filter(|it| it.opcode() == Some(Opcode::LLVMAlloca));
        let has_arrays = arrays.any(|array| module.size_of(array.allocated_type()) <= REGISTER_BYTES);
        set_option("unroll-threshold", if has_arrays { ARRAY_UNROLLING } else { UNROLLING });
        set_option("unroll-partial-threshold", SHORT_LOOP);
        set_option("unroll-max-count", 4);
        let partly = "loop-unroll<O2;partial;runtime;no-peeling;no-upperbound>";
        module.run_passes(&format!("function(loop(loop-unroll-full),{TIDY},{partly},{TIDY})"), None);
    }
    Ok(())
}
