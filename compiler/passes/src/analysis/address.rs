//! An address as a base, multiples of other values, and a constant.
//!
//! The sum is exact in its low 32 bits. In a small object that is enough to tell how far apart two addresses are.

use cruller_ir::{BinaryOp, CastOp, Function, Op, Value};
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
