//! Regroups the sum that makes an address: what changes least often first, and the constant last.
//!
//! Then the first part can leave the loop, and neighbouring accesses differ by one addition.

use super::use_counts;
use cranelift_entity::SecondaryMap;
use cruller_ir::{BinaryOp::*, *};
use cruller_passes::analysis::{Flow, Shapes};
use std::collections::BTreeMap;

/// How many operations to look through.
const STEPS: u32 = 32;

struct Facts {
    uses: SecondaryMap<Value, u32>,
    /// How many loops hold each definition.
    depths: SecondaryMap<Value, usize>,
    is_handed_on: SecondaryMap<Value, bool>,
}

#[derive(Default)]
struct Sum {
    /// Each with its factor.
    terms: BTreeMap<Value, u32>,
    constant: u32,
    steps: u32,
}

/// Invariants must have been hoisted.
pub fn regroup_addresses(function: &mut Function, flow: &Flow, shapes: &Shapes) {
    let mut facts =
        Facts { uses: use_counts(function), depths: SecondaryMap::new(), is_handed_on: SecondaryMap::new() };
    for &block in &flow.cfg.order {
        let (data, depth) = (&function[block], flow.loops.around(block).count());
        data.params.iter().chain(&data.body).for_each(|&value| facts.depths[value] = depth);
        data.exit.uses().for_each(|value| facts.is_handed_on[value] = true);
    }
    Builder::rewrite(function, |build, value| {
        let (Op::Offset, &[_, offset]) = (&build.function[value].op, &build.function[value].args[..]) else {
            return None;
        };
        let mut sum = Sum::default();
        sum.take_apart(build.function, &facts, offset, 1);
        build.function[value].args[1] = sum.build(build, &facts, shapes);
        None
    });
}

impl Sum {
    fn add(&mut self, function: &Function, facts: &Facts, value: Value, factor: u32) {
        let Instruction { op, args, .. } = &function[value];
        let adds_constant = *op == Op::Binary(Add) && function.constant(args[1]).is_some();
        let is_needed_anyway = facts.uses[value] > 1 && (!adds_constant || facts.is_handed_on[value]);
        if is_needed_anyway && !op.is_constant() || self.steps > STEPS {
            self.keep(value, factor);
        } else {
            self.take_apart(function, facts, value, factor);
        }
    }

    fn keep(&mut self, value: Value, factor: u32) {
        let sum = self.terms.entry(value).or_default();
        *sum = sum.wrapping_add(factor);
    }

    fn take_apart(&mut self, function: &Function, facts: &Facts, value: Value, factor: u32) {
        let Instruction { op, args, .. } = &function[value];
        self.steps += 1;
        match (op, args.get(1).and_then(|&right| function.constant(right))) {
            (&Op::Const(bits), _) => self.constant = self.constant.wrapping_add(factor.wrapping_mul(bits as u32)),
            _ if facts.is_handed_on[value] => self.keep(value, factor),
            (Op::Binary(op @ (Add | Sub)), _) => {
                self.add(function, facts, args[0], factor);
                self.add(function, facts, args[1], if *op == Add { factor } else { factor.wrapping_neg() });
            }
            (Op::Binary(Mul), Some(by)) => self.add(function, facts, args[0], factor.wrapping_mul(by as u32)),
            (Op::Binary(Shl), Some(by @ 0..32)) => self.add(function, facts, args[0], factor << by),
            _ => self.keep(value, factor),
        }
    }

    fn build(&self, build: &mut Builder, facts: &Facts, shapes: &Shapes) -> Value {
        let mut groups = BTreeMap::<(usize, u32), Vec<(Value, BinaryOp)>>::new();
        // Sums of uniform terms are scalars.
        let (uniform, varying) = self.terms.iter().partition::<Vec<_>, _>(|term| shapes[*term.0].is_uniform());
        for (&term, &factor) in uniform.into_iter().chain(varying) {
            let (depth, sign) = (facts.depths[term], if (factor as i32) < 0 { Sub } else { Add });
            let (term, factor) = scale_product(build, facts, term, (factor as i32).unsigned_abs());
            groups.entry((depth, factor)).or_default().push((term, sign));
        }
        let mut total = build.i32(0);
        for ((_, factor), mut terms) in groups {
            let first_sign = terms.iter().position(|term| term.1 == Add).map_or(Sub, |first| {
                terms.swap(0, first);
                Add
            });
            let sum = (terms[1..].iter()).fold(terms[0].0, |sum, &(term, sign)| {
                build.binary(if sign == first_sign { Add } else { Sub }, sum, term)
            });
            let scaled = build.binary_with(Mul, sum, factor.into());
            total = build.binary(first_sign, total, scaled);
        }
        build.binary_with(Add, total, self.constant.into())
    }
}

/// Moves the factor of a product to the operand that changes less often, if one does.
fn scale_product(build: &mut Builder, facts: &Facts, term: Value, factor: u32) -> (Value, u32) {
    match (&build.function[term].op, &build.function[term].args[..]) {
        (Op::Binary(Mul), &[a, b]) if facts.uses[term] == 1 && facts.depths[a] != facts.depths[b] => {
            let (steady, changing) = if facts.depths[a] < facts.depths[b] { (a, b) } else { (b, a) };
            let scaled = build.binary_with(Mul, steady, factor.into());
            (build.binary(Mul, changing, scaled), 1)
        }
        _ => (term, factor),
    }
}
