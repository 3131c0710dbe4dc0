//! An address as a base, multiples of other values, and a constant.
//!
//! The sum is exact in its low 32 bits. In a small object that is enough to tell how far apart two addresses are.

use cruller_ir::{BinaryOp, CastOp, Edge, Function, Op, Value};
use std::collections::BTreeMap;

/// How many operations to look through.
const STEPS: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub root: Value,
    pub terms: BTreeMap<Value, i32>,
    pub constant: i32,
}

impl Address {
    pub fn new(function: &Function, pointer: Value) -> Self {
        let (mut address, mut steps) = (Self { root: pointer, terms: BTreeMap::new(), constant: 0 }, STEPS);
        while let (Op::Offset, &[from, bytes]) = (&function[address.root].op, &function[address.root].args[..]) {
            address.add(function, bytes, 1, &mut steps);
            address.root = from;
        }
        address.terms.retain(|_, factor| *factor != 0);
        address
    }

    /// Looks only through constant offsets, and so is exact in an object of any size.
    pub fn exact(function: &Function, pointer: Value) -> Self {
        let mut address = Self { root: pointer, terms: BTreeMap::new(), constant: 0 };
        while let (Op::Offset, &[from, bytes]) = (&function[address.root].op, &function[address.root].args[..])
            && let Some(sum) =
                function.signed_constant(bytes).map(|bytes| bytes.saturating_add(address.constant.into()))
            && sum.unsigned_abs() < 1 << 24
        {
            (address.root, address.constant) = (from, sum as i32);
        }
        address
    }

    /// How many bytes it moves each time round a loop, given how much each value grows.
    pub fn growth(&self, of_value: impl Fn(Value) -> Option<i64>) -> Option<i64> {
        let add =
            |sum: i64, (&term, &factor): (&Value, &i32)| sum.checked_add(of_value(term)?.checked_mul(factor.into())?);
        self.terms.iter().try_fold(of_value(self.root)?, add)
    }

    fn add(&mut self, function: &Function, value: Value, factor: i32, steps: &mut u32) {
        use BinaryOp::*;
        let args = &function[value].args;
        let constant = args.get(1).and_then(|&right| function.constant(right));
        *steps = steps.saturating_sub(1);
        match (&function[value].op, constant) {
            (&Op::Const(bits), _) => self.constant = self.constant.wrapping_add(factor.wrapping_mul(bits as i32)),
            (Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc), _)
                if *steps > 0 && function[args[0]].ty.bits() >= 32 =>
            {
                self.add(function, args[0], factor, steps)
            }
            (Op::Binary(op @ (Add | Sub)), _) if *steps > 0 => {
                self.add(function, args[0], factor, steps);
                self.add(function, args[1], if *op == Add { factor } else { factor.wrapping_neg() }, steps);
            }
            (Op::Binary(Mul), Some(by)) if *steps > 0 => {
                self.add(function, args[0], factor.wrapping_mul(by as i32), steps)
            }
            (Op::Binary(Shl), Some(by @ 0..32)) if *steps > 0 => self.add(function, args[0], factor << by, steps),
            _ => {
                let sum = self.terms.entry(value).or_default();
                *sum = sum.wrapping_add(factor);
            }
        }
    }
}

/// The parameters of a loop's header that grow by a constant along an edge back to it, each with that step.
pub fn counters(function: &Function, back: &Edge) -> Vec<(Value, i64)> {
    let step = |(&param, &next): (&Value, &Value)| match (&function[next].op, &function[next].args[..]) {
        (Op::Binary(BinaryOp::Add) | Op::Offset, &[from, step]) if from == param => {
            Some((param, function.signed_constant(step)?))
        }
        _ => None,
    };
    function[back.to].params.iter().zip(&back.args).filter_map(step).collect()
}
