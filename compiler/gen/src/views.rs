//! Which values need no instruction and no register, because their users can read them out of other values.

use crate::optimize::use_counts;
use cranelift_entity::SecondaryMap;
use cruller_ir::{BinaryOp::*, CastOp::*, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// The same low bits.
    Same(Value),
    /// So many bytes of an integer, extended.
    Field {
        of: Value,
        start: u8,
        bytes: u8,
        signed: bool,
    },
    Negated(Value),
    Absolute(Value),
    /// Of what a message gave, or of a double.
    Element(Value, u32),
    /// Its user takes the operands: those of an address, a payload, an inversion, or a condition that only goes to a flag.
    Operands,
}

pub struct Views(SecondaryMap<Value, Option<View>>);

impl Views {
    /// `inverts` says that logic instructions can invert a source.
    pub fn new(function: &Function, inverts: bool) -> Self {
        let (mut views, uses, homes) = (SecondaryMap::new(), use_counts(function), function.homes());
        function.instructions().for_each(|value| views[value] = view(function, value));
        let is_inversion = |value: Value| {
            function[value].op == Op::Binary(Xor) && function.constant(function[value].args[1]) == Some(u32::MAX.into())
        };
        for value in function.instructions().filter(|&value| inverts && !is_inversion(value)) {
            if let Instruction { op: Op::Binary(And | Or | Xor), ty: Type::I32, args, .. } = &function[value] {
                let inversions =
                    args.iter().filter(|&&arg| is_inversion(arg) && uses[arg] == 1 && views[value].is_none());
                inversions.collect::<Vec<_>>().into_iter().for_each(|&arg| views[arg] = Some(View::Operands));
            }
        }
        for (block, data) in &function.blocks {
            let selects = data.body.iter().filter(|&&value| function[value].op == Op::Select);
            let mut tested: Vec<_> = selects.map(|&select| function[select].args[0]).collect();
            tested.extend(data.exit.operand().filter(|&condition| !is_overtaken(function, data, condition)));
            let only_here =
                |value: Value| (uses[value] == 1 && homes[value] == Some(block)).then(|| &function[value].op);
            while let Some(condition) = tested.pop() {
                match (only_here(condition), &function[condition].args[..]) {
                    (Some(Op::Compare(_)), _) => {}
                    // One flag serves a chain of these, but not a tree.
                    (Some(Op::Binary(And | Or)), &[a, b]) => match [a, b].map(only_here) {
                        [Some(Op::Compare(_)), _] | [_, Some(Op::Compare(_))] => tested.extend([a, b]),
                        [Some(Op::Binary(And | Or)), _] => tested.push(a),
                        [_, Some(Op::Binary(And | Or))] => tested.push(b),
                        _ => continue,
                    },
                    _ => continue,
                }
                views[condition] = Some(View::Operands);
            }
        }
        Self(views)
    }

    pub fn of(&self, value: Value) -> Option<View> {
        self.0[value]
    }

    /// Visits the values whose registers a use of this one reads.
    pub fn read(&self, function: &Function, value: Value, visit: &mut impl FnMut(Value)) {
        match self.0[value] {
            None => visit(value),
            Some(View::Operands) => function[value].args.iter().for_each(|&arg| self.read(function, arg, visit)),
            Some(
                View::Same(of) | View::Field { of, .. } | View::Negated(of) | View::Absolute(of) | View::Element(of, _),
            ) => self.read(function, of, visit),
        }
    }
}

/// Whether the block ends with what replaces an operand of its comparison, which may then take that one's register.
fn is_overtaken(function: &Function, block: &BlockData, condition: Value) -> bool {
    let is_compared = |arg: &Value| function[*arg].op == Op::Param && function[condition].args.contains(arg);
    block.body.last().is_some_and(|&last| last != condition && function[last].args.iter().any(is_compared))
}

fn view(function: &Function, value: Value) -> Option<View> {
    let Instruction { op, ty, args, .. } = &function[value];
    let (first, number) = (*args.first()?, args.get(1).and_then(|&right| function.constant(right)));
    let from = function[first].ty;
    Some(match (op, number) {
        (Op::Build | Op::Offset, _) => View::Operands,
        (Op::Cast(Bits), _) if ty.space().is_some() => View::Operands,
        (Op::Cast(Bits), _) if from.is_vector() => return None,
        (Op::Cast(Trunc), _) => match field(function, first, ty.bytes() as u8, false) {
            View::Field { start: 0, .. } => View::Same(first),
            upper => upper,
        },
        (Op::Cast(Bits), _) => View::Same(first),
        (Op::Cast(SExt), _) if from.is_bool() => View::Same(first),
        (Op::Cast(op @ (ZExt | SExt)), _) if !from.is_bool() => field(function, first, from.bytes() as u8, *op == SExt),
        (Op::Binary(And), Some(mask @ (0xff | 0xffff))) if *ty == Type::I32 => {
            field(function, first, mask.count_ones() as u8 / 8, false)
        }
        (Op::Binary(op @ (LShr | AShr)), Some(count @ (16 | 24))) if *ty == Type::I32 => {
            View::Field { of: first, start: count as u8 / 8, bytes: 4 - count as u8 / 8, signed: *op == AShr }
        }
        (Op::Unary(UnaryOp::FNeg), _) => View::Negated(first),
        (Op::Unary(UnaryOp::FAbs), _) => View::Absolute(first),
        (Op::Extract, Some(lane)) => View::Element(first, lane as u32),
        _ => return None,
    })
}

/// The low bytes of a value, which may itself be the upper ones of another.
fn field(function: &Function, value: Value, bytes: u8, signed: bool) -> View {
    let whole = if function[value].op == Op::Cast(Trunc) { function[value].args[0] } else { value };
    let Instruction { op, ty, args, .. } = &function[whole];
    let count = matches!(op, Op::Binary(LShr | AShr)).then(|| function.constant(args[1])).flatten();
    match count.filter(|&count| count % u64::from(8 * bytes) == 0 && count < ty.bits().into()) {
        Some(count) => View::Field { of: args[0], start: count as u8 / 8, bytes, signed },
        None => View::Field { of: value, start: 0, bytes, signed },
    }
}
