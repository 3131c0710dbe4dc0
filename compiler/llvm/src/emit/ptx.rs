//! What PTX has of its own: a kernel's parameters, and address spaces.
//!
//! Every pointer is held as a generic one, so null and the IR's casts mean the same in all spaces. An access names its
//! space, and LLVM then moves the arithmetic into it.

use super::Emitter;
use crate::{Parameter, Ptx};
use cruller_bindings::{self as llvm, Linkage, Opcode::LLVMAddrSpaceCast, Ordering, Place, TypeKind};
use cruller_format::launch::MAX_ALIGNMENT;
use cruller_ir::*;

pub const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
const KERNEL_CONVENTION: u32 = 71;
const LOCAL_MEMORY: &str = "local_memory";

impl Emitter<'_> {
    pub(super) fn declare_for_ptx(&self, ptx: &Ptx, id: Func, function: &Function) -> llvm::Value {
        let (context, is_kernel) = (self.context, id == Module::KERNEL);
        let roles = if is_kernel { &ptx.parameters[..] } else { &[] };
        let ty = |(index, &param): (usize, &Value)| match roles.get(index) {
            Some(Parameter::Buffer { .. }) => context.pointer(GLOBAL),
            _ => self.ty(function[param].ty),
        };
        let params: Vec<_> = function.params().iter().enumerate().map(ty).collect();
        let name = if is_kernel { ptx.entry.into() } else { id.to_string() };
        let declared = self.build.module.add_function(&name, self.ty(function.result).function(&params));
        let add = |place, name, number| declared.add_attribute(place, context.attribute(name, number));
        let add_text = |place, name, text: &str| declared.add_attribute(place, context.text_attribute(name, text));
        add(Place::Function, "nounwind", 0);
        add_text(Place::Function, "no-builtins", "");
        if ptx.flush_denormals {
            add_text(Place::Function, "denormal-fp-math-f32", "preserve-sign,preserve-sign");
        }
        if !is_kernel {
            declared.set_linkage(Linkage::LLVMInternalLinkage);
            add(Place::Function, "convergent", 0);
            return declared;
        }

        declared.set_convention(KERNEL_CONVENTION);
        match ptx.local_size {
            Some([x, y, z]) => add_text(Place::Function, "nvvm.reqntid", &format!("{x},{y},{z}")),
            None => add_text(Place::Function, "nvvm.maxntid", &cruller_format::code::ptx::MAX_GROUP_SIZE.to_string()),
        }
        if ptx.is_sparse {
            add_text(Place::Function, "nvvm.minctasm", "1");
        }
        for (role, place) in roles.iter().zip((0..).map(Place::Param)) {
            match *role {
                Parameter::Plain => {}
                Parameter::Buffer { is_invariant } => {
                    add(place, "align", if ptx.buffers_are_aligned { MAX_ALIGNMENT as u64 } else { 1 });
                    ["noalias", "readonly"].iter().filter(|_| is_invariant).for_each(|name| add(place, name, 0));
                }
                Parameter::Bytes { size, alignment } => {
                    declared.add_attribute(place, context.type_attribute("byval", context.int(8).array(size.into())));
                    add(place, "align", alignment.into());
                    add(place, "readonly", 0);
                    add_text(place, "nvvm.grid_constant", "");
                }
            }
        }
        declared
    }

    /// A value as it is held.
    pub(super) fn generic(&self, value: llvm::Value) -> llvm::Value {
        let is_named = value.ty().kind() == TypeKind::LLVMPointerTypeKind && value.ty().address_space() != 0;
        if is_named { self.build.cast(LLVMAddrSpaceCast, value, self.context.pointer(0)) } else { value }
    }

    pub(super) fn ptx_instruction(&self, instruction: &Instruction, held: &[llvm::Value]) -> Option<llvm::Value> {
        let space = instruction.args.first().and_then(|&address| self.source[address].ty.space());
        let in_space = || {
            let mut args = held.to_vec();
            // A constant pointer may also be to a parameter.
            if let Some((_, number)) =
                [(Space::Global, GLOBAL), (Space::Local, SHARED)].iter().find(|it| Some(it.0) == space)
            {
                args[0] = self.build.cast(LLVMAddrSpaceCast, args[0], self.context.pointer(*number));
            }
            args
        };
        Some(match instruction.op {
            // LLVM would join two of the elements, only to part them again.
            Op::Load(access @ Access { alignment: 1, .. }) if instruction.ty == Type::I8.with_lanes(3) => {
                let (byte, start) = (Instruction { ty: Type::I8, ..instruction.clone() }, in_space()[0]);
                let address = |lane| self.build.offset(self.ty(byte.ty), start, self.constant(Type::I64, lane));
                self.gather(self.ty(instruction.ty), (0..3).map(|lane| self.load(&byte, access, &[address(lane)])))
            }
            Op::Load(access) => self.load(instruction, access, &in_space()),
            Op::Store(access) => self.store(instruction, access, &in_space()),
            Op::Atomic(op) => {
                let scope = if space == Some(Space::Local) { "block" } else { "device" };
                self.atomic(op, instruction.ty, &in_space(), Ordering::LLVMAtomicOrderingMonotonic, scope)
            }
            Op::Offset => {
                // Only in an index does LLVM find a constant term, which then goes into the access for nothing.
                let bytes = &self.source[instruction.args[1]];
                let size = match (&bytes.op, self.source.constant(*bytes.args.get(1)?)?) {
                    (Op::Binary(BinaryOp::Shl), shift @ 0..16) => 1 << shift,
                    (Op::Binary(BinaryOp::Mul), factor @ 1..0x10000) => factor,
                    _ => return None,
                };
                self.build.offset(self.context.int(8).array(size), held[0], self.plain(bytes.args[0]))
            }
            Op::Table(table) => self.generic(self.tables[table]),
            Op::Area(_) => self.generic(self.local_memory()),
            Op::Intrinsic(ref name) if instruction.ty.is_vector() => {
                let fields = self.build.intrinsic(name, &[], held);
                self.gather(
                    self.ty(instruction.ty),
                    (0..instruction.ty.lanes()).map(|lane| self.build.field(fields, lane)),
                )
            }
            Op::Intrinsic(ref name) => self.build.call_named(name, self.ty(instruction.ty), held),
            _ => return None,
        })
    }

    /// The launch gives it its size.
    fn local_memory(&self) -> llvm::Value {
        let module = self.build.module;
        module.globals().find(|global| global.ty().address_space() == SHARED).unwrap_or_else(|| {
            let global = module.add_global(self.context.int(8).array(0), SHARED);
            global.set_name(LOCAL_MEMORY);
            global.set_alignment(MAX_ALIGNMENT as u32);
            global
        })
    }
}
