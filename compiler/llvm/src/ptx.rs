//! Turns a thread's IR into PTX.

use crate::{Observer, emit};
use cruller_bindings::{Context, Machine, Module, Opcode, Value, set_option};
use cruller_ir::cfg::Cfg;
use std::ffi::CString;

/// The work-item's code is optimised already. This folds what the back end has added.
const FOLD: &str = "function(sroa,infer-address-spaces,instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,\
    loop-mssa(loop-rotate,licm),loop(indvars))";
/// Loops of known length are unrolled, so that neighbouring loads merge and several are in flight.
const UNROLL: &str = "function(loop-unroll<O2;partial;no-runtime;no-peeling>)";
/// A switch becomes comparisons: after a jump table, lanes may not meet again.
const TIDY: &str = "function(sroa,infer-address-spaces,instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,\
    infer-alignment,lower-switch)";

/// The instructions of a loop that is partly unrolled: in general code, in specialised code, and in a sparse launch.
const UNROLLING: [u32; 3] = [40, 200, 640];

const SMALL_ARRAY: u64 = 64;

/// Beyond so many, strength reduction takes longer than all the rest. The assembler has its own.
const MANY_ACCESSES: usize = 100;

/// Those that LLVM's PTX 8.1 is for. A later card takes the PTX of an earlier one.
const CAPABILITIES: [u32; 4] = [90, 80, 75, 70];

pub struct Ptx<'a> {
    pub capability: u32,
    pub entry: &'a str,
    /// Of the kernel's arguments.
    pub parameters: Vec<Parameter>,
    pub local_size: Option<[u32; 3]>,
    pub is_specialized: bool,
    pub buffers_are_aligned: bool,
    /// There are so few threads that each may take many registers, and must have many loads in flight.
    pub is_sparse: bool,
    pub flush_denormals: bool,

    /// Runs LLVM's verifier on what goes to code generation.
    pub verify: bool,
}

pub enum Parameter {
    Plain,
    /// An invariant one does not change while the kernel runs.
    Buffer {
        is_invariant: bool,
    },
    /// The IR takes their address.
    Bytes {
        size: u32,
        alignment: u32,
    },
}

impl Ptx<'_> {
    pub fn text(&self, ir: &cruller_ir::Module, observe: Observer) -> Result<String, String> {
        // The assembler keeps a small array in registers, even if it is indexed, but only through a long pointer.
        let mut slots = ir.functions.values().flat_map(|function| function.slots.values());
        set_option("nvptx-short-ptr", !slots.any(|slot| slot.size <= SMALL_ARRAY));
        // Contraction has been settled.
        set_option("nvptx-fma-level", 0);
        let capability = CAPABILITIES.into_iter().find(|&known| known <= self.capability);
        let capability = capability.ok_or("the GPU's compute capability is below 7.0")?;
        let machine =
            Machine::ptx(&CString::new(format!("sm_{capability}")).expect("digits are not zero bytes"), c"+ptx81");
        let context = Context::default();
        let module = Module::new(&context);
        machine.adopt(&module);
        emit::emit(&module, ir, emit::Flavor::Ptx(self));
        observe("emit", &module);
        crate::choose_passes(false, ir);
        module.run_passes(FOLD, Some(&machine));
        self.unroll(&module, ir, &machine);
        module.run_passes(TIDY, Some(&machine));
        crate::widen::widen_narrow_integers(&module);
        if self.verify {
            module.verify()?;
        }
        let is_access = |it: &Value| matches!(it.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore));
        let accesses = module.functions().flat_map(Value::instructions).filter(is_access).count();
        set_option("disable-lsr", accesses > MANY_ACCESSES);
        observe("tidy", &module);
        machine.assembly(&module)
    }

    /// A kernel's only loop gets twice the room; an outer one would waste it. That loop is first unrolled in fours,
    /// since LLVM takes the largest divisor of the rounds that fits, and an odd one leaves accesses unaligned.
    fn unroll(&self, module: &Module, ir: &cruller_ir::Module, machine: &Machine) {
        let loops = |function| {
            let cfg = Cfg::new(function);
            cfg.order.iter().filter(|&&to| cfg.predecessors[to].iter().any(|&from| cfg.is_retreating(from, to))).count()
        };
        let is_favoured = self.is_specialized && ir.functions.values().map(loops).max() == Some(1);
        let room = UNROLLING[usize::from(self.is_specialized) + usize::from(self.is_sparse)];
        let (room, steps): (_, &[_]) = if is_favoured { (2 * room, &[4, 4, u32::MAX]) } else { (room, &[u32::MAX]) };
        set_option("unroll-threshold", 300);
        set_option("unroll-partial-threshold", room);
        for &most in steps {
            set_option("unroll-max-count", most);
            set_option("unroll-allow-remainder", most == u32::MAX);
            module.run_passes(UNROLL, Some(machine));
        }
    }
}
