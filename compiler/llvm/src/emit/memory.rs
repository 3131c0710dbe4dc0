//! Loads, stores and atomics.

use super::Emitter;
use cruller_bindings::{self as llvm, Ordering, Place, names};
use cruller_ir::{Access, AtomicOp, Instruction, Space, Type, Value};

impl Emitter<'_> {
    /// The mask of an access that needs an intrinsic: one that has a mask, or a vector of addresses.
    fn mask(&self, address: Value, mask: Option<&Value>) -> Option<llvm::Value> {
        let lanes = self.source[address].ty.lanes();
        mask.map(|&mask| self.plain(mask)).or((lanes > 1).then(|| self.constant(Type::BOOL.with_lanes(lanes), 1)))
    }

    fn plain_access(&self, instruction: llvm::Value, access: Access) -> llvm::Value {
        instruction.set_alignment(access.alignment);
        instruction.set_volatile(access.volatile);
        if access.streaming {
            self.build.mark(instruction, "nontemporal");
        }
        instruction
    }

    pub(super) fn load(&self, instruction: &Instruction, access: Access, args: &[llvm::Value]) -> llvm::Value {
        let (ty, address) = (self.ty(instruction.ty), self.source[instruction.args[0]].ty);
        for line in (0..instruction.ty.bytes()).step_by(64).filter(|_| access.ahead != 0 && !address.is_vector()) {
            let [to_read, every_cache, of_data] = [0, 3, 1].map(|number| self.constant(Type::I32, number));
            let ahead = self.constant(Type::I64, (i64::from(access.ahead) + i64::from(line)) as u64);
            let later = self.build.offset(self.context.int(8), args[0], ahead);
            self.build.intrinsic("llvm.prefetch", &[later.ty()], &[later, to_read, every_cache, of_data]);
        }
        let Some(mask) = self.mask(instruction.args[0], instruction.args.get(1)) else {
            let load = self.plain_access(self.build.load(ty, args[0]), access);
            if address.space() == Some(Space::Constant) && !access.volatile {
                self.build.mark(load, "invariant.load");
            }
            return load;
        };
        // Idle lanes get zeros: LLVM's poison would spread from them into masks.
        let name = if address.is_vector() { "llvm.masked.gather" } else { "llvm.masked.load" };
        let load = self.build.intrinsic(name, &[ty, args[0].ty()], &[args[0], mask, ty.zero()]);
        load.add_attribute(Place::Param(0), self.context.attribute("align", access.alignment.into()));
        load
    }

    pub(super) fn store(&self, instruction: &Instruction, access: Access, args: &[llvm::Value]) -> llvm::Value {
        let Some(mask) = self.mask(instruction.args[0], instruction.args.get(2)) else {
            return self.plain_access(self.build.store(args[1], args[0]), access);
        };
        let name =
            if self.source[instruction.args[0]].ty.is_vector() { "llvm.masked.scatter" } else { "llvm.masked.store" };
        let store = self.build.intrinsic(name, &[args[1].ty(), args[0].ty()], &[args[1], args[0], mask]);
        store.add_attribute(Place::Param(1), self.context.attribute("align", access.alignment.into()));
        store
    }

    /// The scope is one of LLVM's names; all of the system, if it is empty.
    pub(super) fn atomic(
        &self,
        op: AtomicOp,
        ty: Type,
        args: &[llvm::Value],
        order: Ordering,
        scope: &str,
    ) -> llvm::Value {
        let (build, scope) = (&self.build, self.context.scope(scope));
        let access = match op {
            AtomicOp::Load => build.load(self.ty(ty), args[0]),
            AtomicOp::Store => build.store(args[1], args[0]),
            AtomicOp::CompareExchange => {
                let pair = build.compare_exchange(args[0], args[1], args[2], order, order);
                pair.set_scope(scope);
                return build.field(pair, 0);
            }
            _ => build.atomic(
                names::to_llvm(names::ATOMICS, &op).expect("the others are listed"),
                args[0],
                args[1],
                order,
            ),
        };
        access.set_ordering(order);
        access.set_scope(scope);
        access
    }
}
