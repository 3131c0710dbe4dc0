//! Random index arithmetic through the vectoriser. With no machine code to make, this tries far more strides and
//! guards than the random kernels can.

use crate::launch::{self, ROW, ROWS};
use cruller_ir::interpret::arithmetic;
use cruller_ir::{BinaryOp::*, Predicate::*, *};
use fastrand::Rng;

/// A value, with its bits in each work-item.
#[derive(Clone)]
struct Known {
    value: Value,
    ty: Type,
    bits: Vec<u128>,
}

struct Chain<'f> {
    build: Builder<'f>,
    rng: Rng,
    known: Vec<Known>,
    /// The work-items that reach the current block.
    active: Vec<bool>,
}

impl Chain<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Known {
        let bits = bits & arithmetic::mask(ty);
        Known { value: self.build.constant(ty, bits as u64), ty, bits: vec![bits; self.active.len()] }
    }

    /// Gives nothing if the result is unspecified somewhere. Mostly promises what holds for the active work-items.
    fn binary(&mut self, op: BinaryOp, a: &Known, b: &Known) -> Option<Known> {
        let pairs = || a.bits.iter().copied().zip(b.bits.iter().copied());
        let bits = pairs().map(|(x, y)| arithmetic::binary(op, a.ty, x, y)).collect::<Option<_>>()?;
        let fits = |((x, y), &active): (_, &bool)| !active || arithmetic::fits_signed(op, a.ty, x, y);
        let is_exact =
            matches!(op, Add | Sub | Mul | Shl) && pairs().zip(&self.active).all(fits) && self.rng.u8(..4) > 0;
        let value = self.build.push(Op::Binary(op), a.ty, &[a.value, b.value]);
        self.build.function[value].no_signed_wrap = is_exact;
        Some(Known { value, ty: a.ty, bits })
    }

    fn resize(&mut self, a: &Known, ty: Type) -> Known {
        let op = if ty.bits() < a.ty.bits() { CastOp::Trunc } else { self.pick(&[CastOp::SExt, CastOp::ZExt]) };
        let bits: Vec<_> = a.bits.iter().map(|&bits| arithmetic::cast(op, a.ty, ty, bits)).collect();
        let value = self.build.cast(op, a.value, ty);
        let is_id = value != a.value && self.build.function[a.value].op == Op::Param;
        self.build.function[value].no_signed_wrap |= op == CastOp::Trunc && is_id;
        Known { value, ty, bits }
    }

    /// A partner for `a`: another value, or a number near one of its own or near an edge, known to the pass or not.
    fn operand(&mut self, a: &Known) -> Option<Known> {
        let (sample, small, sign) = (self.pick(&a.bits), self.rng.u128(..6), 1u128 << (a.ty.bits() - 1));
        let power = 1u128 << self.rng.u32(..9);
        let numbers =
            [small, small, small.wrapping_neg(), power, power - 1, power.wrapping_neg(), self.rng.u128(..100)];
        let edges = [sample, sample, sample.wrapping_neg(), sign.wrapping_sub(sample)];
        let number = self.pick(&[&numbers[..], &edges].concat());
        let (other, hider) = (self.pick(&self.known.clone()), self.known[0].clone());
        match self.rng.u8(..6) {
            0 => Some(self.resize(&other, a.ty)),
            1..=2 => {
                let hider = self.resize(&hider, a.ty);
                let rest = self.constant(a.ty, number ^ hider.bits[0]);
                self.binary(Xor, &hider, &rest)
            }
            _ => Some(self.constant(a.ty, number)),
        }
    }

    fn compare(&mut self, a: &Known) -> Option<Known> {
        let (predicate, b) = (self.pick(&[Eq, Ne, SLt, SLe, SGt, SGe, ULt, ULe, UGt, UGe]), self.operand(a)?);
        let bits = a.bits.iter().zip(&b.bits).map(|(&x, &y)| arithmetic::compare(predicate, a.ty, x, y).into());
        Some(Known { value: self.build.compare(predicate, a.value, b.value), ty: Type::BOOL, bits: bits.collect() })
    }

    fn step(&mut self, a: &Known, end: Block) -> Option<Known> {
        let b = self.operand(a)?;
        let [first, second] = if self.rng.u8(..5) == 0 { [&b, a] } else { [a, &b] };
        let op = match self.rng.u8(..12) {
            0..=3 => self.pick(&[Add, Add, Add, Sub, Mul, Shl]),
            4..=7 => {
                self.pick(&[SMin, SMax, UMin, UMax, USubSat, And, And, Or, Xor, SDiv, UDiv, SRem, URem, LShr, AShr])
            }
            8..=9 => {
                let ty = self.pick(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64]);
                return Some(self.resize(a, ty));
            }
            10 => {
                let condition = self.compare(a)?;
                let bits =
                    (0..a.bits.len()).map(|item| if condition.bits[item] == 1 { first } else { second }.bits[item]);
                let value = self.build.select(condition.value, first.value, second.value);
                return Some(Known { value, ty: a.ty, bits: bits.collect() });
            }
            _ => {
                let condition = self.compare(a).filter(|condition| condition.bits.contains(&1))?;
                self.active.iter_mut().zip(condition.bits).for_each(|(active, holds)| *active &= holds == 1);
                self.build.continue_if(condition.value, end, None);
                return None;
            }
        };
        self.binary(op, first, second)
    }
}

/// Each work-item works on its `x`, and stores the result and, if that can index the data, what it finds there.
fn case(seed: u64) -> Module {
    let mut function = Function::new(format!("seed {seed}"), Type::VOID);
    let types = [Type::pointer(Space::Global), Type::I32, Type::I64, Type::I64];
    let [data, number, x, y] = types.map(|ty| function.add_param(Function::ENTRY, ty));
    let (items, end) = (0..u128::from(ROW * ROWS), function.add_block());
    function[end].exit = Exit::Return(None);
    let known = vec![
        Known { value: number, ty: Type::I32, bits: items.clone().map(|_| launch::NUMBER.into()).collect() },
        Known { value: y, ty: Type::I64, bits: items.clone().map(|item| item / u128::from(ROW)).collect() },
        Known { value: x, ty: Type::I64, bits: items.clone().map(|item| item % u128::from(ROW)).collect() },
    ];
    let (build, active) = (Builder::new(&mut function, Function::ENTRY), items.map(|_| true).collect());
    let mut chain = Chain { build, rng: Rng::with_seed(seed), known, active };
    let ty = chain.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
    let mut last = chain.resize(&chain.known[2].clone(), ty);
    for _ in 0..chain.rng.u8(1..7) {
        chain.known.push(last.clone());
        last = chain.step(&last, end).unwrap_or(last);
    }
    let wide = chain.resize(&last, Type::I64);
    let indices = || wide.bits.iter().zip(&chain.active).filter(|(_, active)| **active).map(|(&bits, _)| bits as i64);
    let (low, high) = (indices().min().unwrap_or(0), indices().max().unwrap_or(0));

    // The results take the first half of the data, and the loads end where it does.
    let (build, half) = (&mut chain.build, 2 * ROW * ROWS);
    let mut result = wide.value;
    if high.abs_diff(low) < half {
        let bytes = build.binary_with(Mul, wide.value, 4);
        let place = build.offset(data, bytes);
        let place = build.offset_by(place, (2 * half as i64 - 1).wrapping_sub(high).wrapping_mul(4));
        let found = build.load(Type::I32, place, Access::aligned(4));
        let found = build.cast(CastOp::ZExt, found, Type::I64);
        let found = build.binary_with(Shl, found, 20);
        result = build.binary(Xor, result, found);
    }
    let row = build.binary_with(Mul, y, ROW);
    let id = build.binary(Add, row, x);
    let bytes = build.binary_with(Mul, id, 8);
    let own = build.offset(data, bytes);
    build.store(own, result, Access::aligned(8));
    build.jump(end, &[]);
    Module { functions: [function].into_iter().collect(), sub_group_size: 1, ..Module::default() }
}

#[test]
fn random_strides() {
    for seed in 0..std::env::var("RANDOM_STRIDES").map_or(1000, |count| count.parse().unwrap()) {
        let module = case(seed);
        verify(&module).unwrap();
        let expected = launch::run(&launch::with_lane_stride(module.clone(), 0));
        for tiled in crate::tiles::vectorize(module.clone()).1 {
            assert!(launch::try_run(&tiled).is_ok_and(|data| data == expected), "{module}\nis not\n{tiled}");
        }
    }
}
