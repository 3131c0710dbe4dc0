//! Writes IR as arithmetic, so that a lowering reads like its formula.
//!
//! Operators are the integer or the float ones, by their operands' type, and `>>` is logical. A literal takes the type
//! of the other operand.

use cruller_ir::{BinaryOp::*, *};
use std::cell::RefCell;
use std::ops;

pub struct Pen<'p>(RefCell<Builder<'p>>);

#[derive(Clone, Copy)]
pub struct Term<'p> {
    pub pen: &'p Pen<'p>,
    pub value: Value,
}

/// Appends what `write` writes. That may go on in new blocks.
pub fn with_pen<T>(build: &mut Builder, write: impl for<'p> FnOnce(&'p Pen<'p>) -> T) -> T {
    let pen = Pen(RefCell::new(Builder { function: build.function, block: build.block, line: build.line }));
    let result = write(&pen);
    let block = pen.0.borrow().block;
    build.block = block;
    result
}

/// Replaces instructions with formulas, until `formula` has none for any instruction.
pub fn expand(
    function: &mut Function,
    formula: impl for<'p> Fn(&'p Pen<'p>, &Op, Type, &[Term<'p>]) -> Option<Term<'p>>,
) {
    let mut again = true;
    while std::mem::take(&mut again) {
        Builder::rewrite(function, |build, value| {
            let Instruction { op, ty, args, .. } = build.function[value].clone();
            let new = with_pen(build, |pen| {
                let args: smallvec::SmallVec<[_; 4]> = args.iter().map(|&arg| pen.term(arg)).collect();
                formula(pen, &op, ty, &args).map(|term| term.value)
            });
            again |= new.is_some();
            new
        });
    }
}

impl<'p> Pen<'p> {
    pub fn term(&'p self, value: Value) -> Term<'p> {
        Term { pen: self, value }
    }

    pub fn build(&'p self, make: impl FnOnce(&mut Builder) -> Value) -> Term<'p> {
        self.term(make(&mut self.0.borrow_mut()))
    }

    pub fn constant(&'p self, ty: Type, bits: u64) -> Term<'p> {
        self.build(|build| build.constant(ty, bits))
    }

    /// Of `f32` or `f64`.
    pub fn float(&'p self, ty: Type, number: f64) -> Term<'p> {
        self.constant(ty, if ty.bits() == 32 { (number as f32).to_bits().into() } else { number.to_bits() })
    }

    pub fn push(&'p self, op: Op, ty: Type, args: &[Term]) -> Term<'p> {
        let args: Args = args.iter().map(|arg| arg.value).collect();
        self.build(|build| build.push(op, ty, &args))
    }
}

/// What may stand on the right of an operator.
pub trait Right<'p> {
    fn beside(self, left: Term<'p>) -> Term<'p>;
}

impl<'p> Right<'p> for Term<'p> {
    fn beside(self, _: Term<'p>) -> Term<'p> {
        self
    }
}

impl<'p> Right<'p> for u64 {
    fn beside(self, left: Term<'p>) -> Term<'p> {
        left.pen.constant(left.ty(), self)
    }
}

impl<'p> Right<'p> for f64 {
    fn beside(self, left: Term<'p>) -> Term<'p> {
        left.pen.float(left.ty(), self)
    }
}

impl<'p> Term<'p> {
    pub fn ty(self) -> Type {
        self.pen.0.borrow().ty(self.value)
    }

    pub fn bits(self) -> u64 {
        self.ty().bits().into()
    }

    pub fn known(self) -> Option<u64> {
        self.pen.0.borrow().function.constant(self.value)
    }

    /// The first operand, if this is the result of `op`.
    pub fn operand_of(self, op: Op) -> Option<Self> {
        let build = self.pen.0.borrow();
        let instruction = &build.function[self.value];
        (instruction.op == op).then(|| self.pen.term(instruction.args[0]))
    }

    /// A constant of this one's type.
    pub fn like(self, literal: impl Right<'p>) -> Self {
        literal.beside(self)
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.pen.build(|build| build.unary(op, self.value))
    }

    pub fn binary(self, op: BinaryOp, right: impl Right<'p>) -> Self {
        let right = right.beside(self);
        self.pen.build(|build| build.binary(op, self.value, right.value))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Right<'p>, addend: impl Right<'p>) -> Self {
        self.pen.push(Op::Ternary(TernaryOp::Fma), self.ty(), &[self, factor.beside(self), addend.beside(self)])
    }

    pub fn is(self, predicate: Predicate, right: impl Right<'p>) -> Self {
        let right = right.beside(self);
        self.pen.build(|build| build.compare(predicate, self.value, right.value))
    }

    pub fn pick(self, then: Self, otherwise: impl Right<'p>) -> Self {
        let otherwise = otherwise.beside(then);
        self.pen.build(|build| build.select(self.value, then.value, otherwise.value))
    }

    /// Like [`Self::pick`], but computes only the side that it takes, of which the second is rare.
    pub fn branch(self, usual: impl FnOnce() -> Self, rare: impl FnOnce() -> Self) -> Self {
        let build = || self.pen.0.borrow_mut();
        let [first, second, join] = [(); 3].map(|()| build().new_block());
        build().branch(self.value, first, second, Some(1));
        build().block = first;
        let result = usual();
        build().jump(join, &[result.value]);
        build().block = second;
        let other = rare();
        build().jump(join, &[other.value]);
        build().block = join;
        let ty = result.ty();
        self.pen.build(|build| build.function.add_param(join, ty))
    }

    pub fn cast(self, op: CastOp, to: Type) -> Self {
        self.pen.build(|build| build.cast(op, self.value, to))
    }

    /// Truncates an integer, or extends it.
    pub fn resize(self, signed: bool, to: Type) -> Self {
        self.pen.build(|build| build.resize(if signed { CastOp::SExt } else { CastOp::ZExt }, self.value, to))
    }

    pub fn as_bits(self, to: Type) -> Self {
        self.pen.build(|build| build.bit_cast(self.value, to))
    }

    pub fn as_int(self) -> Self {
        self.as_bits(self.ty().as_int())
    }

    /// The low and high words of 64 bits.
    pub fn halves(self) -> [Self; 2] {
        let whole = self.as_int();
        [whole, whole >> 32].map(|part| part.resize(false, Type::I32))
    }

    pub fn from_halves(ty: Type, [low, high]: [Self; 2]) -> Self {
        (low.resize(false, Type::I64) | high.resize(false, Type::I64) << 32).as_bits(ty)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $integer:ident $float:ident,)*) => {$(
        impl<'p, R: Right<'p>> ops::$name<R> for Term<'p> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(if self.ty().is_float() { $float } else { $integer }, right)
            }
        }
    )*};
}

operators! {
    Add add Add FAdd,
    Sub sub Sub FSub,
    Mul mul Mul FMul,
    Div div UDiv FDiv,
    BitAnd bitand And And,
    BitOr bitor Or Or,
    BitXor bitxor Xor Xor,
    Shl shl Shl Shl,
    Shr shr LShr LShr,
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(UnaryOp::FNeg) } else { self.like(0).binary(Sub, self) }
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        // A constant has only 64 bits.
        if self.bits() > 64 { (-self).binary(Sub, 1) } else { self.binary(Xor, u64::MAX) }
    }
}
