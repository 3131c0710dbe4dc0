//! Translates the IR into LLVM's, function by function.
//!
//! The IR must be past `lower_arithmetic`. Without AVX-512 a vector of booleans is one of 32-bit lanes, all ones or
//! all zeros, as the hardware has it: LLVM would pack its own kind into narrow lanes between blocks.

mod arithmetic;
mod memory;
mod ptx;
mod vectors;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use cruller_bindings::{self as llvm, IntPredicate, Linkage, Opcode, Place};
use cruller_format::launch::TABLE_ALIGNMENT;
use cruller_format::target::X86Level;
use cruller_ir::*;

/// The weights of an edge that is rare, and of one that is not.
const RARE: [u32; 2] = [1, 200];

#[derive(Clone, Copy)]
pub enum Flavor<'a> {
    X86(X86Level),
    Ptx(&'a crate::Ptx<'a>),
}

struct Emitter<'a> {
    build: llvm::Builder<'a>,
    context: &'a llvm::Context,
    flavor: Flavor<'a>,
    functions: PrimaryMap<Func, llvm::Value>,
    tables: PrimaryMap<Table, llvm::Value>,
    source: &'a Function,
    values: SecondaryMap<Value, Option<llvm::Value>>,
    slots: PrimaryMap<Slot, llvm::Value>,
}

pub fn emit<'a>(module: &'a llvm::Module<'a>, ir: &'a Module, flavor: Flavor<'a>) {
    let context = module.context;
    let tables = ir.tables.values().map(|table| {
        let bytes = context.constant_bytes(&table.bytes);
        let global = module.add_global(bytes.ty(), if let Flavor::Ptx(_) = flavor { ptx::GLOBAL } else { 0 });
        global.set_initializer(bytes);
        global.set_read_only(true);
        global.set_linkage(Linkage::LLVMPrivateLinkage);

        global.set_alignment(table.alignment.max(table.bytes.len().next_power_of_two().min(TABLE_ALIGNMENT) as u32));
        global
    });
    let mut emitter = Emitter {
        build: llvm::Builder::new(module),
        context,
        flavor,
        functions: PrimaryMap::new(),
        tables: tables.collect(),
        source: ir.kernel(),
        values: SecondaryMap::new(),
        slots: PrimaryMap::new(),
    };
    emitter.functions = ir.functions.iter().map(|(id, function)| emitter.declare(id, function)).collect();
    for (id, function) in &ir.functions {
        emitter.source = function;
        emitter.define(emitter.functions[id]);
    }
}

impl Emitter<'_> {
    fn level(&self) -> X86Level {
        let Flavor::X86(level) = self.flavor else { unreachable!("the PTX back end lowers this operation") };
        level
    }

    fn declare(&self, id: Func, function: &Function) -> llvm::Value {
        if let Flavor::Ptx(ptx) = self.flavor {
            return self.declare_for_ptx(ptx, id, function);
        }
        let params: Vec<_> = function.params().iter().map(|&param| self.ty(function[param].ty)).collect();
        let name = if id == Module::KERNEL { crate::ENTRY.into() } else { format!("{id}.{}", function.name) };
        let declared = self.build.module.add_function(&name, self.ty(function.result).function(&params));
        if id != Module::KERNEL {
            declared.set_linkage(Linkage::LLVMInternalLinkage);
            // Or nothing after a call could be moved out of the item loops.
            declared.add_attribute(Place::Function, self.context.attribute("willreturn", 0));
        }
        // Else its callers would keep their values in memory, on the usual path too.
        if function.is_rare {
            declared.add_attribute(Place::Function, self.context.text_attribute("no_caller_saved_registers", ""));
        }
        declared.add_attribute(Place::Function, self.context.attribute("nounwind", 0));
        // Unless asked, LLVM spills vectors across cache lines.
        declared
            .add_attribute(Place::Function, self.context.attribute("alignstack", self.level().vector_bytes().into()));
        for (name, text) in [("prefer-vector-width", "512"), ("no-builtins", "")] {
            declared.add_attribute(Place::Function, self.context.text_attribute(name, text));
        }
        declared
    }

    fn define(&mut self, function: llvm::Value) {
        let (source, order) = (self.source, cfg::reverse_postorder(self.source));
        let mut blocks = SecondaryMap::<Block, Option<llvm::Block>>::new();
        self.values.clear();
        for &block in &order {
            self.build.at_end(*blocks[block].insert(self.context.add_block(function)));
            for (&param, index) in source[block].params.iter().zip(0..) {
                self.values[param] = Some(if block == Function::ENTRY {
                    self.generic(function.param(index))
                } else {
                    self.build.phi(self.ty(source[param].ty))
                });
            }
        }
        let block_of = |block: Block| blocks[block].expect("the block is reachable");
        self.build.at_end(block_of(Function::ENTRY));
        self.slots = (source.slots.values())
            .map(|slot| {
                let alloca = self.build.alloca(self.context.int(8).array(slot.size));
                alloca.set_alignment(slot.alignment);
                alloca
            })
            .collect();
        for &block in &order {
            self.build.at_end(block_of(block));
            for &value in &source[block].body {
                self.values[value] = Some(self.instruction(&source[value]));
            }
            self.exit(&source[block].exit, function, block_of);
        }
    }

    fn exit(&self, exit: &Exit, function: llvm::Value, block_of: impl Fn(Block) -> llvm::Block) {
        let (build, from) = (&self.build, self.build.block());
        let targets = exit.edges().iter().map(|edge| {
            // A phi cannot tell two edges from one block apart.
            let is_repeated =
                !edge.args.is_empty() && exit.edges().iter().filter(|other| other.to == edge.to).count() > 1;
            let (last, to) = (if is_repeated { self.context.add_block(function) } else { from }, block_of(edge.to));
            for (&param, &arg) in self.source[edge.to].params.iter().zip(&edge.args) {
                self.value(param).add_incoming(self.value(arg), last);
            }
            if is_repeated {
                build.at_end(last);
                build.jump(to);
            }
            if is_repeated { last } else { to }
        });
        let targets: Vec<_> = targets.collect();
        build.at_end(from);
        match exit {
            Exit::Unreachable => _ = build.unreachable(),
            Exit::Return(None) => {
                // Other cores may see streaming stores late.
                if self.source.has(|op| matches!(op, Op::Store(Access { streaming: true, .. }))) {
                    build.intrinsic("llvm.x86.sse.sfence", &[], &[]);
                }
                build.leave();
            }
            Exit::Return(Some(result)) => _ = build.give(self.value(*result)),
            Exit::Jump(_) => _ = build.jump(targets[0]),
            Exit::Branch { condition, rare, .. } => {
                let branch = build.branch(self.value(*condition), targets[0], targets[1]);
                rare.iter()
                    .for_each(|&rare| build.set_weights(branch, [0, 1].map(|edge| RARE[usize::from(edge != rare)])));
            }
            Exit::Switch { selector, cases, .. } => {
                let selector = self.value(*selector);
                let switch = build.switch(selector, targets[cases.len()], cases.len() as u32);
                cases.iter().zip(targets).for_each(|(&case, to)| switch.add_case(selector.ty().constant(case), to));
            }
        }
    }

    fn instruction(&self, instruction: &Instruction) -> llvm::Value {
        let args: Vec<_> = instruction.args.iter().map(|&arg| self.value(arg)).collect();
        if let Flavor::Ptx(_) = self.flavor
            && let Some(own) = self.ptx_instruction(instruction, &args)
        {
            return own;
        }
        match instruction.op {
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Cast(_) | Op::Select => {
                self.arithmetic(instruction, &args)
            }
            Op::Build | Op::Splat | Op::Extract | Op::Insert | Op::Shuffle(_) | Op::Permute => {
                self.rearrange(instruction, &args)
            }
            Op::Offset => self.build.offset(self.context.int(8), args[0], args[1]),
            Op::Slot(slot) => self.slots[slot],
            Op::Table(table) => self.tables[table],
            Op::Load(access) => self.load(instruction, access, &args),
            Op::Store(access) => self.store(instruction, access, &args),
            Op::Atomic(op) => {
                self.atomic(op, instruction.ty, &args, llvm::Ordering::LLVMAtomicOrderingSequentiallyConsistent, "")
            }
            Op::Fence => self.build.fence(llvm::Ordering::LLVMAtomicOrderingAcquireRelease, false),
            Op::Call(callee) => self.build.call(self.functions[callee], &args),
            Op::CallHost => {
                let params: Vec<_> = args[1..].iter().map(|arg| arg.ty()).collect();
                self.build.call_pointer(self.context.void().function(&params), args[0], &args[1..])
            }
            Op::Clock => {
                self.build.intrinsic("llvm.x86.sse2.lfence", &[], &[]);
                let now = self.build.intrinsic("llvm.readcyclecounter", &[], &[]);
                self.build.intrinsic("llvm.x86.sse2.lfence", &[], &[]);
                now
            }
            ref op => unreachable!("{op:?} has been lowered"),
        }
    }

    fn is_wide_mask(&self, ty: Type) -> bool {
        ty.is_bool() && ty.is_vector() && matches!(self.flavor, Flavor::X86(level) if level < X86Level::Avx512)
    }

    /// The type as LLVM's own operations take it.
    fn plain_type(&self, ty: Type) -> llvm::Type {
        let element = match ty.scalar {
            _ if ty == Type::VOID => self.context.void(),
            Scalar::Int(bits) => self.context.int(bits.into()),
            Scalar::Float(16) => self.context.half(),
            Scalar::Float(32) => self.context.float(),
            Scalar::Float(_) => self.context.double(),
            Scalar::Pointer(_) => self.context.pointer(0),
        };
        if ty.is_vector() { element.vector(ty.lanes()) } else { element }
    }

    /// The type in which a value is held.
    fn ty(&self, ty: Type) -> llvm::Type {
        self.plain_type(if self.is_wide_mask(ty) { Type::I32.with_lanes(ty.lanes()) } else { ty })
    }

    fn to_plain(&self, held: llvm::Value, ty: Type) -> llvm::Value {
        if self.is_wide_mask(ty) { self.build.compare(IntPredicate::LLVMIntSLT, held, held.ty().zero()) } else { held }
    }

    fn to_held(&self, plain: llvm::Value, ty: Type) -> llvm::Value {
        if self.is_wide_mask(ty) { self.build.cast(Opcode::LLVMSExt, plain, self.ty(ty)) } else { plain }
    }

    fn plain(&self, value: Value) -> llvm::Value {
        self.to_plain(self.value(value), self.source[value].ty)
    }

    fn value(&self, value: Value) -> llvm::Value {
        let ty = self.source[value].ty;
        match self.source[value].op {
            Op::Const(bits) => self.to_held(self.constant(ty, bits), ty),
            Op::Undef => self.ty(ty).undef(),
            _ => self.values[value].expect("a definition comes before its uses"),
        }
    }

    fn constant(&self, ty: Type, bits: u64) -> llvm::Value {
        let (number, element) = (self.context.int(ty.bits()).constant(bits), self.plain_type(ty.element()));
        let scalar =
            if ty.space().is_some() { number.constant_to_pointer(element) } else { number.constant_bit_cast(element) };
        if ty.is_vector() { llvm::Value::constant_vector(&vec![scalar; ty.lanes.into()]) } else { scalar }
    }
}
