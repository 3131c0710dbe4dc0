//! Simplifies one work-item's code with LLVM, given what is known of the launch.
//!
//! No pass here may change a result's bits, or make control flow harder to vectorise: there is no fast-math
//! flag, no jump threading and no widening of induction variables.

mod inline;
pub mod launch;

use crate::data::private_size;
use crate::entry::{ENTRY, MAKE_IMAGE};
use crate::library::{MAKE_SAMPLER, primitive};
use crate::limits;
use cruller_bindings::{Builder, Linkage, Module, Opcode, Place, TypeKind, Value, set_option};
use cruller_format::code::Specialization;
use cruller_format::program::KernelInfo;
use cruller_format::target::{Machine, Target, X86Level};
use std::collections::HashSet;

pub const BARRIER: &str = "__cruller_barrier";
const TIDY: &str = "instcombine<no-verify-fixpoint>,simplifycfg";
const INLINE_ONLY: &str = "always-inline,function(sroa)";
const FOLD_CONSTANT_ARGUMENTS: &str = "ipsccp,function(simplifycfg),globaldce";

/// How many instructions a loop may have when it is fully unrolled. General code is built in haste; a loop that
/// keeps an array out of registers is worth the most.
const GENERAL_UNROLLING: u32 = 60;
const SPECIALIZED_UNROLLING: u32 = 500;
const HURRIED_ARRAY_UNROLLING: u32 = 1500;
const ARRAY_UNROLLING: u32 = 4000;
/// Hurried code frees arrays only if they have no more bytes than this, and so may fit in registers.
const HURRIED_ARRAYS: u64 = 320;

/// LLVM walks the whole function for each loop that it rotates, so with more loops than these they are left alone.
pub const MOST_HURRIED_LOOPS: usize = 150;
const MOST_LOOPS: usize = 600;

pub fn optimize(
    module: &Module,
    target: &Target,
    info: &KernelInfo,
    known: Option<&Specialization>,
) -> Result<(), String> {
    let entry = module.function(ENTRY).expect("the kernel has been wrapped");
    let is_built_in = |symbol: &Value| symbol.linkage() == Linkage::LLVMLinkOnceODRLinkage;
    let built_in: HashSet<_> = module.functions().chain(module.globals()).filter(is_built_in).collect();
    built_in.iter().for_each(|symbol| symbol.set_linkage(Linkage::LLVMInternalLinkage));
    inline::mark_wrappers(module, entry, &built_in, is_pure_with_branches)?;
    // As on the program's own functions, which LLVM would otherwise refuse to inline here.
    entry.add_attribute(Place::Function, module.context.text_attribute("no-builtins", ""));
    fix_arithmetic(module, target);
    launch::apply(module, entry, info, known);
    let is_forced = |function: Value| function.attribute(Place::Function, "alwaysinline").is_some();
    if inline::mark_image_functions(module) {
        limits::check_inlining(entry, is_forced, limits::INSTRUCTIONS)?;
        module.run_passes(INLINE_ONLY, None);
        crate::gpu::name_image_slots(module, entry)?;
        fold_images(module);
        module.run_passes(FOLD_CONSTANT_ARGUMENTS, None);
    }
    hoist_pure_calls(module);
    inline::mark(module, entry)?;
    limits::check_inlining(entry, is_forced, limits::INSTRUCTIONS)?;

    // A select is cheaper in a vector than a branch that may diverge. Gen's branches cost only two instructions.
    let is_gen = matches!(target.machine, Machine::Gen(_));
    let speculated = if is_gen { 2 } else { 8 };
    // A chain that sinks to its one use keeps all its operands in registers until then.
    set_option("instcombine-code-sinking", !is_gen);
    set_option("phi-node-folding-threshold", speculated);
    set_option("two-entry-phi-node-folding-threshold", 2 * speculated);
    let early = format!("lower-constant-intrinsics,lower-expect,sroa,early-cse<memssa>,infer-spaces,{TIDY}");
    module.run_passes(&format!("always-inline,cgscc(inline,function-attrs,function({early})),globaldce"), None);
    // Each copy of a barrier starts another region to compile, and gains nothing unless it frees an array.
    if let Some(barrier) = module.function(BARRIER) {
        barrier.add_attribute(Place::Function, module.context.attribute("noduplicate", 0));
    }
    let loops = module.functions().map(count_loops).max().unwrap_or(0);
    if loops <= if known.is_some_and(|known| !known.hurried) { MOST_LOOPS } else { MOST_HURRIED_LOOPS } {
        unroll(module, known);
    }
    module.run_passes(&format!("function(gvn<no-pre;no-load-pre>,dse,loop-mssa(licm),adce,infer-spaces,{TIDY})"), None);
    Ok(())
}

/// By the branches that go back in the function's text.
pub fn count_loops(function: Value) -> usize {
    let mut seen = HashSet::new();
    function.blocks().filter(|&block| seen.insert(block) && block.successors().any(|to| seen.contains(&to))).count()
}

fn unroll(module: &Module, known: Option<&Specialization>) {
    let is_hurried = known.is_some_and(|known| known.hurried);
    let unrolling = if is_hurried {
        (SPECIALIZED_UNROLLING / mean_lanes(module)).max(GENERAL_UNROLLING)
    } else {
        SPECIALIZED_UNROLLING
    };
    optimize_loops(module, if known.is_some() { unrolling } else { GENERAL_UNROLLING });
    let array_bytes = private_size(module, &module.functions().collect::<Vec<_>>());
    if array_bytes > 0 && known.is_some() && (!is_hurried || array_bytes <= HURRIED_ARRAYS) {
        if let Some(barrier) = module.function(BARRIER) {
            barrier.remove_attribute(Place::Function, "noduplicate");
        }
        optimize_loops(module, if is_hurried { HURRIED_ARRAY_UNROLLING } else { ARRAY_UNROLLING });
    }
}

/// LLVM counts an operation on a vector as one, but it may become one for each element.
fn mean_lanes(module: &Module) -> u32 {
    let types = || module.functions().flat_map(Value::instructions).map(Value::ty);
    let lanes: u32 =
        types().map(|ty| if ty.kind() == TypeKind::LLVMVectorTypeKind { ty.vector_size() } else { 1 }).sum();
    lanes / types().count() as u32
}

fn is_pure_with_branches(function: Value) -> bool {
    function.attribute(Place::Function, "memory").is_some_and(|memory| memory.number() == 0)
        && function.blocks().nth(1).is_some()
        && function.attribute(Place::Function, "convergent").is_none()
}

/// A maths function has branches once it is inlined, so only now can it be shared, or moved out of a loop.
fn hoist_pure_calls(module: &Module) {
    let functions: Vec<_> = module.functions().filter(|&function| is_pure_with_branches(function)).collect();
    for &function in &functions {
        function.add_attribute(Place::Function, module.context.attribute("speculatable", 0));
        function.calls().into_iter().for_each(|call| call.remove_attribute(Place::Function, "convergent"));
    }
    if !functions.is_empty() {
        module.run_passes("always-inline,function(early-cse,loop-mssa(licm))", None);
    }
}

fn optimize_loops(module: &Module, unrolling: u32) {
    set_option("unroll-threshold", unrolling);
    let loops = "loop-mssa(loop-instsimplify,loop-rotate,licm),loop(loop-deletion,loop-unroll-full)";
    module.run_passes(&format!("function(correlated-propagation,{loops},sroa,early-cse<memssa>,{TIDY})"), None);
}

/// Settles what LLVM would leave open, and so might fold one way in one variant and another way in the next.
fn fix_arithmetic(module: &Module, target: &Target) {
    for scale in module.functions().filter(|&function| primitive(function).is_some_and(|name| name == "scale")) {
        for call in scale.calls() {
            match target.machine {
                Machine::X86(X86Level::Avx512) => call.set_operand(2, call.ty().undef()),
                _ => call.replace(call.operand(2)),
            }
        }
    }
    let builder = Builder::new(module);
    // Only in PTX is the correctly rounded root the slower one.
    if !matches!(target.machine, Machine::Ptx(_)) {
        for root in module.calls("__cruller_native_sqrt") {
            builder.before(root);
            root.replace(builder.intrinsic("llvm.sqrt", &[root.ty()], &[root.operand(0)]));
        }
    }
    let has_fma = target.machine != Machine::X86(X86Level::Sse2);
    for instruction in module.functions().flat_map(Value::instructions).collect::<Vec<_>>() {
        let (ty, operand) = (instruction.ty(), |index| instruction.operand(index));
        let saturate = |name| builder.intrinsic(name, &[ty, operand(0).ty()], &[operand(0)]);
        builder.before(instruction);
        instruction.replace(match instruction.instruction_opcode() {
            Opcode::LLVMFPToSI => saturate("llvm.fptosi.sat"),
            Opcode::LLVMFPToUI => saturate("llvm.fptoui.sat"),
            _ if !instruction.callee().is_some_and(|callee| callee.name().starts_with("llvm.fmuladd")) => continue,
            _ if has_fma => builder.intrinsic("llvm.fma", &[ty], &[operand(0), operand(1), operand(2)]),
            _ => builder.binary(Opcode::LLVMFAdd, builder.binary(Opcode::LLVMFMul, operand(0), operand(1)), operand(2)),
        });
    }
}

/// Replaces the bits of samplers, and the formats of images, with what they were made from.
fn fold_images(module: &Module) {
    let is_maker = |function: Value| function.name() == MAKE_SAMPLER || function.name().starts_with(MAKE_IMAGE);
    for maker in module.functions().filter(|&function| is_maker(function)) {
        for (name, number) in [("memory", 0), ("nounwind", 0), ("willreturn", 0)] {
            maker.add_attribute(Place::Function, module.context.attribute(name, number));
        }
    }
    for function in module.functions() {
        let field = match primitive(function).as_deref() {
            Some("sampler_bits") => 0,
            Some("image_format") => 1,
            _ => continue,
        };
        for call in function.calls() {
            let made = call.operand(0);
            if made.callee().is_some_and(is_maker) && (field == 0 || !made.operand(field).is_zero()) {
                call.replace(made.operand(field));
            }
        }
    }
}
