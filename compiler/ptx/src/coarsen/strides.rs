//! Finds the addresses that move by a constant from one group to the next, so that a tile computes only the first.
//!
//! Strides are those of the low 32 bits, where arithmetic may wrap as it likes. That is enough for an access that all
//! groups make: their addresses lie in one buffer, and so less than 2 GiB apart.

use crate::variance::{GROUPS, Variance};
use cruller_ir::{BinaryOp::*, CastOp::*, *};
use std::collections::{HashMap, HashSet};

/// Along dimensions 0 and 1.
pub type Stride = [i32; 2];

/// Of the values that differ between groups which are in step. `None` for one that has no constant stride.
pub fn strides(kernel: &Function, variance: &Variance, local_size: [u32; 3]) -> HashMap<Value, Option<Stride>> {
    let differs = |value: &Value| variance.of[*value] & GROUPS != 0;
    let parted = variance.regions.values().filter(|region| region.groups != 0);
    let mut unknown: HashSet<_> = parted.flat_map(|region| &region.results).chain(kernel.params()).copied().collect();
    // A parameter is taken to have its first argument's stride, until another disagrees.
    loop {
        let (mut strides, before) = (HashMap::from_iter(unknown.iter().map(|&value| (value, None))), unknown.len());
        for &block in &variance.cfg.order {
            let of = |strides: &HashMap<_, Option<Stride>>, value| {
                if differs(&value) { strides[&value] } else { Some([0; 2]) }
            };
            for value in kernel[block].body.iter().copied().filter(differs) {
                let stride = of_result(kernel, &kernel[value], local_size, |arg| of(&strides, arg));
                strides.entry(value).or_insert(stride);
            }
            for edge in kernel[block].exit.edges() {
                for (&arg, &param) in edge.args.iter().zip(&kernel[edge.to].params).filter(|pair| differs(pair.1)) {
                    let given = of(&strides, arg);
                    if *strides.entry(param).or_insert(given) != given {
                        unknown.insert(param);
                    }
                }
            }
        }
        if unknown.len() == before {
            return strides;
        }
    }
}

fn of_result(
    kernel: &Function,
    result: &Instruction,
    local_size: [u32; 3],
    of: impl Fn(Value) -> Option<Stride>,
) -> Option<Stride> {
    let times = |value, factor: u64| Some(of(value)?.map(|stride| stride.wrapping_mul(factor as i32)));
    let sum = |a: Stride, b: Stride| [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])];
    let along = |dimension: u8, step: u32| Some([0, 1].map(|d| if d == dimension { step as i32 } else { 0 }));
    match (&result.op, &result.args[..]) {
        _ if result.ty.bits() < 32 => None,
        (&Op::Query(Query::GroupId, dimension), _) => along(dimension, 1),
        (&Op::Query(Query::GlobalId, dimension), _) => along(dimension, local_size[usize::from(dimension)]),
        (Op::Binary(Add) | Op::Offset, &[a, b]) => Some(sum(of(a)?, of(b)?)),
        (Op::Binary(Sub), &[a, b]) => Some(sum(of(a)?, times(b, u64::MAX)?)),
        (Op::Binary(Mul), &[a, b]) => times(a, kernel.constant(b)?),
        (Op::Binary(Shl), &[a, b]) => times(a, 1u64.checked_shl(kernel.constant(b)? as u32)?),
        // LLVM writes an extension as a mask, or as two shifts.
        (Op::Binary(And), &[a, b]) if kernel.constant(b)? as u32 == u32::MAX => of(a),
        (Op::Binary(AShr), &[a, b]) if kernel[a].op == Op::Binary(Shl) && result.ty == Type::I64 => {
            let (left, right) = (kernel.constant(kernel[a].args[1])?, kernel.constant(b)?);
            times(kernel[a].args[0], 1u64.checked_shl(left.checked_sub(right).filter(|_| right <= 32)? as u32)?)
        }
        (Op::Cast(Trunc | ZExt | SExt), &[a]) => of(a),
        _ => None,
    }
}
