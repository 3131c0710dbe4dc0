//! Folds constants and identities, shares equal pure instructions, and joins blocks.

use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::interpret::arithmetic;
use cruller_ir::{BinaryOp::*, CastOp::*, Predicate::*, *};
use smallvec::SmallVec;
use std::collections::HashMap;

pub fn simplify(function: &mut Function) {
    cruller_passes::opt_trivial_params(function);
    let (cfg, mut known) = (Cfg::new(function), HashMap::new());
    Builder::rewrite(function, |build, value| {
        let Instruction { op, ty, args, .. } = &build.function[value];
        let (op, ty, args) = op.is_pure().then(|| (op.clone(), *ty, args.clone()))?;
        Some(Simplifier { build, cfg: &cfg, known: &mut known }.make(op, ty, &args))
    });
    let folded = fold_branches(function);
    cruller_passes::opt_dead_code(function);
    join_blocks(function);
    if folded {
        simplify(function);
    }
}

/// Returns whether an edge has gone.
fn fold_branches(function: &mut Function) -> bool {
    let mut folded = false;
    for block in cfg::reverse_postorder(function) {
        let Exit::Branch { mut condition, mut edges, mut rare } = function[block].exit.clone() else { continue };
        if let Some(opposite) = negation_of(function, condition) {
            edges.reverse();
            (condition, rare) = (opposite, rare.map(|edge| 1 - edge));
        }
        let holds = function[condition].op.is_constant().then(|| function.constant(condition) == Some(1));
        folded |= holds.is_some();
        function[block].exit = match holds {
            Some(holds) => Exit::Jump(edges[usize::from(!holds)].clone()),
            None => Exit::Branch { condition, edges, rare },
        };
    }
    folded
}

fn join_blocks(function: &mut Function) {
    let (cfg, mut replacements) = (Cfg::new(function), SecondaryMap::new());
    for &block in &cfg.order {
        while let Exit::Jump(edge) = &function[block].exit
            && cfg.predecessors[edge.to].len() == 1
        {
            let Edge { to, args } = edge.clone();
            let BlockData { params, body, exit } = std::mem::take(&mut function[to]);
            params.into_iter().zip(args).for_each(|(param, arg)| replacements[param] = Some(arg));
            function[block].body.extend(body);
            function[block].exit = exit;
        }
    }
    function.replace_uses(&replacements);
}

fn negation_of(function: &Function, condition: Value) -> Option<Value> {
    let Instruction { op, ty, args, .. } = &function[condition];
    (*op == Op::Binary(Xor) && *ty == Type::BOOL && function.constant(args[1]) == Some(1)).then(|| args[0])
}

fn mirrored(predicate: Predicate) -> Predicate {
    let pairs = [(SLt, SGt), (SLe, SGe), (ULt, UGt), (ULe, UGe), (FLt, FGt), (FLe, FGe), (FULt, FUGt), (FULe, FUGe)];
    partner(&pairs, predicate).unwrap_or(predicate)
}

/// Only those that the hardware has.
fn opposite(predicate: Predicate) -> Option<Predicate> {
    partner(&[(Eq, Ne), (SLt, SGe), (SLe, SGt), (ULt, UGe), (ULe, UGt), (FEq, FUNe)], predicate)
}

fn partner(pairs: &[(Predicate, Predicate)], of: Predicate) -> Option<Predicate> {
    pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == of).map(|pair| pair.1)
}

/// Each computation, and the blocks that have it.
type Known = HashMap<(Op, Type, Args), SmallVec<[(Block, Value); 1]>>;

struct Simplifier<'a, 'f> {
    build: &'a mut Builder<'f>,
    cfg: &'a Cfg,
    known: &'a mut Known,
}

impl Simplifier<'_, '_> {
    fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let args: Args = args.iter().map(|&arg| self.shared(arg)).collect();
        if let Some(simpler) = self.evaluate(&op, ty, &args).or_else(|| self.rule(&op, ty, &args)) {
            return simpler;
        }
        let (block, homes) = (self.build.block, self.known.entry((op.clone(), ty, args.clone())).or_default());
        // The latest are the likeliest to dominate, and looking no further keeps the time linear.
        let found = homes.iter().rev().take(8).find(|home| op.is_constant() || self.cfg.dominates(home.0, block));
        found.map(|home| home.1).unwrap_or_else(|| {
            let value = self.build.push(op, ty, &args);
            homes.push((block, value));
            value
        })
    }

    /// Equal constants are one value.
    fn shared(&mut self, value: Value) -> Value {
        let Instruction { op, ty, .. } = &self.build.function[value];
        if op.is_constant() { self.make(op.clone(), *ty, &[]) } else { value }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.make(Op::Const(bits & ty.mask()), ty, &[])
    }

    fn with(&mut self, op: BinaryOp, left: Value, bits: u64) -> Value {
        let ty = self.build.ty(left);
        let right = self.constant(ty, bits);
        self.make(Op::Binary(op), ty, &[left, right])
    }

    fn number(&self, value: Value) -> Option<u64> {
        self.build.function.constant(value)
    }

    fn parts(&self, value: Value) -> (Op, Args) {
        let Instruction { op, args, .. } = &self.build.function[value];
        (op.clone(), args.clone())
    }

    fn evaluate(&mut self, op: &Op, ty: Type, args: &[Value]) -> Option<Value> {
        let from = self.build.ty(*args.first()?);
        if [from, ty].iter().any(|ty| ty.is_vector() || ty.bits() > 64 || ty.space().is_some()) {
            return None;
        }
        let number = |index: usize| self.number(args[index]).map(u128::from);
        let bits = match *op {
            Op::Unary(op) => arithmetic::unary(op, ty, number(0)?),
            Op::Binary(op) => arithmetic::binary(op, ty, number(0)?, number(1)?)?,
            Op::Compare(predicate) => arithmetic::compare(predicate, from, number(0)?, number(1)?).into(),
            Op::Cast(op) => arithmetic::cast(op, from, ty, number(0)?),
            _ => return None,
        };
        Some(self.constant(ty, bits as u64))
    }

    fn rule(&mut self, op: &Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            _ if ty.bits() > 64 => None,
            (&Op::Binary(op), &[a, b]) => self.binary(op, ty, a, b),
            (&Op::Compare(predicate), &[a, b]) => self.compare(predicate, a, b),
            (&Op::Cast(op), &[a]) => self.cast(op, ty, a),
            (Op::Select, &[condition, a, b]) => self.select(ty, condition, a, b),
            (Op::Extract, &[vector, lane]) => match self.parts(vector) {
                (Op::Build, elements) => elements.get(self.number(lane)? as usize).copied(),
                (op, _) => op.is_constant().then(|| self.make(op, ty, &[])),
            },
            (Op::Build, _) => {
                let whole = *self.parts(args[0]).1.first().filter(|&&whole| self.build.ty(whole) == ty)?;
                // What a message gives is only ever read by element.
                let whole = Some(whole).filter(|&whole| self.parts(whole).0 == Op::Cast(Bits))?;
                let is_lane = |(&element, lane): (&Value, u64)| matches!(self.parts(element), (Op::Extract, of) if of[0] == whole && self.number(of[1]) == Some(lane));
                args.iter().zip(0..).all(is_lane).then_some(whole)
            }
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Value> {
        let commutes = matches!(op, Add | Mul | UMulHigh | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul);
        if commutes && self.number(a).is_some() && self.number(b).is_none() {
            return Some(self.make(Op::Binary(op), ty, &[b, a]));
        }
        let (inner, operands) = self.parts(a);
        let Some(number) = self.number(b) else {
            return match (op, self.parts(b)) {
                (Sub | Xor, _) if a == b => Some(self.constant(ty, 0)),
                (And | Or, _) if a == b => Some(a),
                (Shl | LShr | AShr, _) if self.number(a) == Some(0) => Some(a),
                // The hardware's true is -1.
                (Add | Sub, (Op::Cast(ZExt), of)) if self.build.ty(of[0]) == Type::BOOL && ty == Type::I32 => {
                    let negated = self.make(Op::Cast(SExt), ty, &of);
                    Some(self.make(Op::Binary(if op == Add { Sub } else { Add }), ty, &[a, negated]))
                }
                _ => None,
            };
        };
        let inner_number = operands.get(1).and_then(|&right| self.number(right));
        Some(match (op, number, inner, inner_number) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0, ..) | (Mul, 1, ..) => a,
            (FMul, ..) if number == FMul.identity(ty) => a,
            (Mul | And, 0, ..) => b,
            (UMulHigh, 0 | 1, ..) => self.constant(ty, 0),
            (And, ..) if number == ty.mask() => a,
            (Or, ..) if number == ty.mask() => b,
            (Sub, ..) => self.with(Add, a, number.wrapping_neg()),
            (Mul, ..) if number.is_power_of_two() => self.with(Shl, a, number.ilog2().into()),
            (UMulHigh, ..) if number.is_power_of_two() => self.with(LShr, a, (ty.bits() - number.ilog2()).into()),
            (Add | And | Or | Xor, _, Op::Binary(same), Some(first)) if same == op => {
                self.with(op, operands[0], arithmetic::binary(op, ty, first.into(), number.into())? as u64)
            }
            (Shl | LShr, _, Op::Binary(same), Some(first))
                if same == op && first.saturating_add(number) < ty.bits().into() =>
            {
                self.with(op, operands[0], first + number)
            }
            (Xor, 1, Op::Compare(predicate), _) => self.make(Op::Compare(opposite(predicate)?), ty, &operands),
            _ => return None,
        })
    }

    fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Option<Value> {
        let ty = self.build.ty(a);
        if ty.is_vector() {
            return None;
        }
        let holds = match (predicate, self.number(a), self.number(b)) {
            (_, Some(_), None) => return Some(self.make(Op::Compare(mirrored(predicate)), Type::BOOL, &[b, a])),
            (ULt, _, Some(0)) => false,
            (UGe, _, Some(0)) => true,
            _ if a == b && ty.is_int() => matches!(predicate, Eq | SLe | SGe | ULe | UGe),
            _ => return None,
        };
        Some(self.constant(Type::BOOL, holds.into()))
    }

    fn cast(&mut self, op: CastOp, ty: Type, a: Value) -> Option<Value> {
        let (inner, operands) = self.parts(a);
        if self.build.ty(a) == ty {
            return Some(a);
        }
        let joined = match (op, inner) {
            (_, Op::Undef) if op == Bits => return Some(self.make(Op::Undef, ty, &[])),
            (Bits, Op::Const(bits)) if ty == Type::I32.with_lanes(2) && !self.build.ty(a).is_vector() => {
                let halves = [bits, bits >> 32].map(|half| self.constant(Type::I32, half));
                return Some(self.make(Op::Build, ty, &halves));
            }
            (Bits, Op::Build) if ty == Type::F64 && operands.len() == 2 => {
                return Some(self.constant(ty, self.number(operands[0])? | self.number(operands[1])? << 32));
            }
            // A pointer keeps its address space until it is lowered.
            (Bits, Op::Cast(Bits)) if [a, operands[0]].iter().all(|&it| self.build.ty(it).space().is_none()) => Bits,
            (Trunc, Op::Cast(inner @ (ZExt | SExt))) if self.build.ty(operands[0]).bits() <= ty.bits() => inner,
            (Trunc, Op::Cast(ZExt | SExt | Trunc)) if !ty.is_bool() => Trunc,
            (ZExt | SExt, Op::Cast(ZExt)) => ZExt,
            (SExt, Op::Cast(SExt)) => SExt,
            _ => return None,
        };
        Some(self.make(Op::Cast(joined), ty, &operands))
    }

    fn select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(opposite) = negation_of(self.build.function, condition) {
            return Some(self.make(Op::Select, ty, &[opposite, b, a]));
        }
        Some(match (self.number(condition), self.number(a), self.number(b)) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            (_, _, Some(0)) if ty == Type::BOOL => self.make(Op::Binary(And), ty, &[condition, a]),
            (_, Some(1), _) if ty == Type::BOOL => self.make(Op::Binary(Or), ty, &[condition, b]),
            (_, Some(0xffff_ffff), Some(0)) if ty == Type::I32 => self.make(Op::Cast(SExt), ty, &[condition]),
            _ => return None,
        })
    }
}
