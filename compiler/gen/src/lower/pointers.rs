//! Turns pointers into integers.
//!
//! A pointer that always lies in one block is a 32-bit offset from that *root*, and goes through the block's surface.
//! Any other is an address. Local memory has addresses of its own, with the top bit set, which no real one has.
//! Afterwards the address of an access is a root, an `offset` from one, or the `bits` of a 64-bit address.

use super::term::{Term, with_pen};
use super::{Lowering, replace_edges};
use crate::inputs::{Inputs, Root, Source};
use cranelift_entity::SecondaryMap;
use cruller_format::code::intel::{Input, Memory};
use cruller_ir::{BinaryOp::*, Predicate::*, *};

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    /// Only an unspecified value has come so far.
    #[default]
    None,
    Root(Root),
    Unknown,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

pub struct Origins(SecondaryMap<Value, Origin>);

impl Origins {
    pub fn new(function: &Function, inputs: &Inputs) -> Self {
        let mut origins = SecondaryMap::new();
        for (value, _) in function.values.iter().filter(|(_, it)| matches!(it.op, Op::Const(_))) {
            origins[value] = Origin::Unknown;
        }
        for &param in function.params() {
            origins[param] = inputs.root(param).map_or(Origin::Unknown, Origin::Root);
        }
        let (order, mut again) = (cfg::reverse_postorder(function), true);
        while std::mem::take(&mut again) {
            for block in order.iter().map(|&block| &function[block]) {
                for &value in block.body.iter().filter(|&&value| is_pointer(function, value)) {
                    let Instruction { op, args, .. } = &function[value];
                    origins[value] = match op {
                        Op::Offset | Op::Cast(_) if is_pointer(function, args[0]) => origins[args[0]],
                        Op::Select => origins[args[1]].join(origins[args[2]]),
                        _ => Origin::Unknown,
                    };
                }
                let pairs = block.exit.edges().iter().flat_map(|edge| function[edge.to].params.iter().zip(&edge.args));
                for (&param, &arg) in pairs.filter(|pair| is_pointer(function, *pair.0)) {
                    let joined = origins[param].join(origins[arg]);
                    again |= std::mem::replace(&mut origins[param], joined) != joined;
                }
            }
        }
        Self(origins)
    }

    pub fn root(&self, pointer: Value) -> Option<Root> {
        if let Origin::Root(root) = self.0[pointer] { Some(root) } else { None }
    }
}

fn is_pointer(function: &Function, value: Value) -> bool {
    function[value].ty.space().is_some()
}

fn is_access(op: &Op) -> bool {
    matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(_))
}

/// Makes each access through a generic pointer of unknown origin branch on whether it is local.
pub fn branch_on_spaces(function: &mut Function, inputs: &Inputs) {
    let origins = Origins::new(function, inputs);
    let first_new = function.values.next_key();
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = &build.function[value];
        let is_generic = is_access(op) && build.ty(args[0]).space() == Some(Space::Generic);
        if !is_generic || (args[0] < first_new && origins.root(args[0]).is_some()) {
            return None;
        }
        let (op, ty, mut args) = (op.clone(), *ty, args.clone());
        let (generic, join) = (args[0], build.new_block());
        let (is_local, arms) =
            (build.push(Op::InSpace(Space::Local), Type::BOOL, &[generic]), [(); 2].map(|()| build.new_block()));
        build.branch(is_local, arms[0], arms[1], None);
        for (arm, space) in arms.into_iter().zip([Space::Local, Space::Global]) {
            build.block = arm;
            args[0] = build.bit_cast(generic, Type::pointer(space));
            let result = [build.push(op.clone(), ty, &args)];
            build.jump(join, &result[..usize::from(ty != Type::VOID)]);
        }
        build.block = join;
        Some(if ty == Type::VOID { value } else { build.function.add_param(join, ty) })
    });
}

struct Pointers<'a, 's> {
    lowering: &'a mut Lowering<'s>,
    origins: Origins,
    /// The type of an address.
    number: Type,
    /// Each pointer's offset or address.
    lowered: SecondaryMap<Value, Option<Value>>,
}

/// Accesses must have been split.
pub fn lower_pointers(function: &mut Function, lowering: &mut Lowering) {
    let (origins, number) = (Origins::new(function, &lowering.inputs), lowering.setting.address_type());
    let mut pointers = Pointers { lowering, origins, number, lowered: SecondaryMap::new() };
    let mut old_params = SecondaryMap::<Block, Vec<Value>>::new();
    for block in function.blocks.keys().skip(1) {
        old_params[block] = std::mem::take(&mut function[block].params);
        for &param in &old_params[block] {
            if is_pointer(function, param) {
                let ty = pointers.origins.root(param).map_or(number, |_| Type::I32);
                pointers.lowered[param] = Some(function.add_param(block, ty));
            } else {
                function[block].params.push(param);
            }
        }
    }
    Builder::rewrite(function, |build, value| pointers.instruction(build, value));
    replace_edges(function, |build, (to, index), arg| {
        let param = old_params[to][index];
        let new = if is_pointer(build.function, param) { pointers.like(build, arg, param) } else { arg };
        [new][..].into()
    });
}

impl Pointers<'_, '_> {
    /// The offset of a pointer that has a root.
    fn offset(&self, build: &mut Builder, pointer: Value) -> Value {
        self.lowered[pointer].filter(|_| self.origins.root(pointer).is_some()).unwrap_or_else(|| build.i32(0))
    }

    fn local_window(&self) -> u64 {
        1 << (self.number.bits() - 1)
    }

    fn start(&mut self, build: &mut Builder, root: Root) -> Value {
        let Root::Memory(of) = root else { return build.constant(self.number, self.local_window()) };
        let low = self.lowering.input(build, Source::Address { of, high: false });
        if self.number == Type::I32 {
            return low;
        }
        let high = self.lowering.input(build, Source::Address { of, high: true });
        with_pen(build, |pen| Term::from_halves(Type::I64, [low, high].map(|half| pen.term(half))).value)
    }

    fn address(&mut self, build: &mut Builder, pointer: Value) -> Value {
        let Some(root) = self.origins.root(pointer) else {
            let bits = build.function.constant(pointer).unwrap_or(0);
            return self.lowered[pointer].unwrap_or_else(|| build.constant(self.number, bits));
        };
        let (start, offset) = (self.start(build, root), self.offset(build, pointer));
        let offset = build.cast(CastOp::SExt, offset, self.number);
        build.binary(Add, start, offset)
    }

    /// A pointer in the form that another has.
    fn like(&mut self, build: &mut Builder, pointer: Value, model: Value) -> Value {
        if self.origins.root(model).is_some() { self.offset(build, pointer) } else { self.address(build, pointer) }
    }

    fn instruction(&mut self, build: &mut Builder, value: Value) -> Option<Value> {
        let Instruction { op, args, ty, .. } = build.function[value].clone();
        let takes_pointer = args.first().is_some_and(|&first| is_pointer(build.function, first));
        if ty.space().is_some() {
            self.lowered[value] = Some(match op {
                Op::Offset => {
                    let from = self.like(build, args[0], value);
                    let bytes = build.resize(CastOp::SExt, args[1], build.ty(from));
                    build.binary(Add, from, bytes)
                }
                Op::Select => {
                    let [then, otherwise] = [args[1], args[2]].map(|arg| self.like(build, arg, value));
                    build.select(args[0], then, otherwise)
                }
                _ if takes_pointer => self.like(build, args[0], value),
                _ => build.cast(CastOp::Trunc, args[0], self.number),
            });
            return Some(value);
        }
        let root = self.origins.root(*args.first().filter(|_| takes_pointer)?);
        Some(match op {
            Op::Compare(predicate) if root.is_some() && root == self.origins.root(args[1]) => {
                let [left, right] = [args[0], args[1]].map(|arg| self.offset(build, arg));
                // A pointer may step to before its block.
                let signed = [(ULt, SLt), (ULe, SLe), (UGt, SGt), (UGe, SGe)].into_iter().find(|it| it.0 == predicate);
                build.compare(signed.map_or(predicate, |it| it.1), left, right)
            }
            Op::Compare(predicate) => {
                let [left, right] = [args[0], args[1]].map(|arg| self.address(build, arg));
                build.compare(predicate, left, right)
            }
            Op::InSpace(space) => self.is_in(build, args[0], space),
            Op::Cast(_) => {
                let address = self.address(build, args[0]);
                build.cast(CastOp::ZExt, address, ty)
            }
            _ => return self.access(build, value),
        })
    }

    fn is_in(&mut self, build: &mut Builder, pointer: Value, space: Space) -> Value {
        let wanted = if space == Space::Local { Root::Local } else { Root::Memory(Memory::Private) };
        if let Some(root) = self.origins.root(pointer) {
            return build.constant(Type::BOOL, (root == wanted).into());
        }
        let (address, bytes) = (self.address(build, pointer), self.lowering.private_bytes.into());
        if space == Space::Local {
            return build.compare_with(SLt, address, 0);
        }
        if bytes == 0 {
            return build.constant(Type::BOOL, 0);
        }
        let (start, share) = (self.start(build, wanted), self.lowering.thread_share(build, bytes));
        with_pen(build, |pen| {
            (pen.term(address) - pen.term(start) - pen.term(share).resize(false, self.number)).is(ULt, bytes).value
        })
    }

    fn access(&mut self, build: &mut Builder, access: Value) -> Option<Value> {
        let pointer = build.function[access].args[0];
        let (root, offset) = match self.origins.root(pointer) {
            Some(root) => (root, self.offset(build, pointer)),
            None => {
                let address = self.address(build, pointer);
                let low = build.cast(CastOp::Trunc, address, Type::I32);
                if build.ty(pointer).space() == Some(Space::Local) {
                    (Root::Local, build.binary_with(And, low, !self.local_window()))
                } else if self.number == Type::I32 {
                    (Root::Everything, low)
                } else {
                    build.function[access].args[0] = build.bit_cast(address, Type::pointer(Space::Global));
                    return None;
                }
            }
        };
        if let (Root::Memory(Memory::Arguments), Some(offset)) = (root, build.function.constant(offset))
            && let Some(argument) = self.in_curbe(build, access, offset as u32)
        {
            return Some(argument);
        }
        let start = self.lowering.input(build, Source::Start(root));
        build.function[access].args[0] = build.offset(start, offset);
        None
    }

    /// What a load from the argument block gives, if each of its elements lies within a dword.
    fn in_curbe(&mut self, build: &mut Builder, load: Value, offset: u32) -> Option<Value> {
        let (ty, end) = (build.ty(load), self.lowering.setting.info.args_size);
        if ty == Type::VOID || offset % 4 + ty.element().bytes() > 4 || offset.checked_add(ty.bytes())? > end {
            return None;
        }
        let words: Vec<_> = (0..ty.lanes())
            .map(|lane| {
                let start = offset / 4 * 4 + 4 * lane;
                let input = Input::Arguments { offset: start, size: (end - start).min(4) };
                let word = self.lowering.input(build, Source::Curbe(input));
                let shifted = build.binary_with(LShr, word, (offset % 4 * 8).into());
                build.cast(CastOp::Trunc, shifted, ty.element())
            })
            .collect();
        Some(build.build(&words))
    }
}
