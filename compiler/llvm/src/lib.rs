//! The LLVM back end: emits the IR as LLVM's, and turns that into an x86 image that the driver can map, or into PTX.

mod emit;
mod fence;
mod image;
mod masked_stores;
mod ptx;
mod reassociate;
mod ternary_logic;
mod widen;

pub use ptx::{Parameter, Ptx};

use cruller_bindings::{Context, Machine, Module, set_option};
use cruller_format::code::KernelCode;
use cruller_format::target::X86Level;

/// The work-item's code is optimised already, so this only tidies what the vectoriser added. InstCombine is left
/// out: it is slow, and would undo the masks' representation.
const VECTOR_PIPELINE: &str = "function(simplifycfg,early-cse<memssa>,instsimplify,loop-mssa(loop-rotate,licm),loop(indvars,loop-deletion),simplifycfg)";
/// General code is built in haste.
const HASTY_PIPELINE: &str = "function(simplifycfg,early-cse,loop-mssa(licm))";

/// Loop passes take time by the square of a function's loops, and what they hoist stays alive throughout it.
const LINEAR_PIPELINE: &str = "function(simplifycfg,instsimplify)";
const MANY_BLOCKS: usize = 1_200;

/// Where work-items share no vectors, LLVM may still find some in their loops.
const SCALAR_PIPELINE: &str = "function(simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>,aggressive-instcombine,\
    loop-mssa(loop-rotate,licm),\
    loop(indvars,loop-deletion),loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg,slp-vectorizer,loop-mssa(licm))";

/// Passes of the code generator that general code goes without: together they take a third of its time.
const SLOW_PASSES: [&str; 6] = ["lsr", "machine-cse", "machine-sink", "copyprop", "early-taildup", "tail-duplicate"];

/// Passes whose time grows with the square of a function, and the instructions from which they are left out.
const QUADRATIC_PASSES: [&str; 3] = ["machine-licm", "block-placement", "cgp-ext-ld-promotion"];
const HUGE_FUNCTION: usize = 8_000;

const ENTRY: &str = "entry";

pub struct X86 {
    pub level: X86Level,
    pub effort: Effort,
    /// Runs LLVM's verifier on what is emitted.
    pub verify: bool,
}

#[derive(Clone, Copy)]
pub enum Effort {
    Hasty,
    /// For code that the vectoriser has widened.
    Vectors,
    Scalars,
}

/// Sees the LLVM module after each stage.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &dyn std::fmt::Display);

impl X86 {
    /// Fills in the code's image, entry point, imports and stack size.
    pub fn code(&self, ir: &cruller_ir::Module, code: KernelCode, observe: Observer) -> Result<KernelCode, String> {
        image::link(&self.compile(ir, observe, Machine::object)?, code)
    }

    pub fn assembly(&self, ir: &cruller_ir::Module, observe: Observer) -> Result<String, String> {
        self.compile(ir, observe, Machine::assembly)
    }

    fn compile<T>(
        &self,
        ir: &cruller_ir::Module,
        observe: Observer,
        generate: fn(&Machine, &Module) -> Result<T, String>,
    ) -> Result<T, String> {
        let machine = match self.level {
            X86Level::Sse2 => Machine::x86(c"x86-64", c""),
            X86Level::Avx2 => Machine::x86(
                c"x86-64-v3",
                c"+fast-gather,+fast-variable-crosslane-shuffle,+fast-variable-perlane-shuffle",
            ),
            X86Level::Avx512 => Machine::x86(c"x86-64-v4", c"-prefer-256-bit"),
        };
        let context = Context::default();
        let module = Module::new(&context);
        machine.adopt(&module);
        emit::emit(&module, ir, emit::Flavor::X86(self.level));
        observe("emit", &module);
        if self.verify {
            module.verify()?;
        }
        // A scalar conversion waits for its target register's old value, which in a long loop ties each tile to the last.
        set_option("undef-reg-clearance", 1 << 16);
        // The front end raised these, for code that is yet to be vectorised.
        set_option("phi-node-folding-threshold", 2);
        set_option("two-entry-phi-node-folding-threshold", 4);
        choose_passes(matches!(self.effort, Effort::Hasty), ir);
        let pipeline = match self.effort {
            Effort::Hasty => HASTY_PIPELINE,
            Effort::Vectors => VECTOR_PIPELINE,
            Effort::Scalars => SCALAR_PIPELINE,
        };
        let has_many_blocks =
            ir.functions.values().any(|function| cruller_ir::cfg::reverse_postorder(function).len() > MANY_BLOCKS);
        let pipeline = if has_many_blocks { LINEAR_PIPELINE } else { pipeline };
        module.run_passes(&format!("{pipeline},function(cut-long-blocks)"), Some(&machine));
        reassociate::take_late_operands_last(&module);
        if self.level == X86Level::Avx512 {
            ternary_logic::fuse_bitwise(&module);
            ternary_logic::keep_masks_apart(&module);
            masked_stores::keep_truncations_apart(&module);
        }
        observe("tidy", &module);
        generate(&machine, &module)
    }
}

/// The options hold for the whole process, so each compilation sets them all.
fn choose_passes(is_hasty: bool, ir: &cruller_ir::Module) {
    SLOW_PASSES.iter().for_each(|pass| set_option(&format!("disable-{pass}"), is_hasty));
    set_option("enable-misched", !is_hasty);
    let is_huge = ir.functions.values().any(|function| function.instructions().count() > HUGE_FUNCTION);
    QUADRATIC_PASSES.iter().for_each(|pass| set_option(&format!("disable-{pass}"), is_huge));
    // From so many blocks on, preparing for selection does not start afresh after each change.
    set_option("cgpp-huge-func", if is_huge { 0 } else { 10_000 });
}
