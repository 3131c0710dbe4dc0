//! How a value differs among work-items that run together, and what each operation makes of that.
//!
//! The work-items form a tile: rows of consecutive lanes.

use cruller_ir::{BinaryOp, CastOp, Function, Instruction, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// Lane `i` holds the first lane's value plus `i * stride`, in the type's wrapping arithmetic.
    Linear {
        stride: i64,
        /// The sum does not wrap as a signed number.
        no_wrap: bool,
        /// This holds for most tiles, as for a clamped index, but must be checked.
        likely: bool,
    },
    Varying,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub lanes: Lanes,
    /// Whether one row may differ from another.
    pub by_row: bool,
}

impl Shape {
    pub const UNIFORM: Self = Self::linear(0);
    pub const VARYING: Self = Self { lanes: Lanes::Varying, by_row: true };

    pub const fn linear(stride: i64) -> Self {
        Self { lanes: Lanes::Linear { stride, no_wrap: true, likely: false }, by_row: false }
    }

    pub fn is_uniform(self) -> bool {
        self == Self::UNIFORM
    }

    /// Whether the lanes of a row are sure to agree.
    pub fn is_scalar(self) -> bool {
        self.exact_stride() == Some(0)
    }

    pub fn stride(self) -> Option<i64> {
        match self.lanes {
            Lanes::Linear { stride, .. } => Some(stride),
            Lanes::Varying => None,
        }
    }

    pub fn exact_stride(self) -> Option<i64> {
        self.stride().filter(|_| !self.is_likely())
    }

    pub fn is_likely(self) -> bool {
        matches!(self.lanes, Lanes::Linear { likely: true, .. })
    }

    pub fn no_wrap(self) -> bool {
        matches!(self.lanes, Lanes::Linear { no_wrap: true, .. })
    }

    /// The shape of a block's parameter that takes values of both shapes.
    pub fn join(self, other: Self) -> Self {
        let lanes = match self.exact_stride().filter(|&stride| other.exact_stride() == Some(stride)) {
            Some(stride) => Lanes::Linear { stride, no_wrap: self.no_wrap() && other.no_wrap(), likely: false },
            None => Lanes::Varying,
        };
        Self { lanes, by_row: self.by_row || other.by_row }
    }
}

/// What an operation gives, if its operands are as linear as their shapes say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Linear {
        stride: i64,
        no_wrap: bool,
    },
    /// Linear unless the row crosses a bound, which a guard can test on its first and last lanes.
    Guarded {
        stride: i64,
    },
    Varying,
}

/// Of an instruction that works lane by lane on scalars, none of them varying.
pub(super) fn outcome(function: &Function, instruction: &Instruction, operands: &[Shape], lanes: u32) -> Outcome {
    use {BinaryOp::*, Outcome::*};
    let stride = |index: usize| operands[index].stride().expect("no operand is varying");
    let constant = |index: usize| function.signed_constant(instruction.args[index]);
    let operands_fit = operands.iter().all(|operand| operand.no_wrap());
    let linear = |stride: i64| Linear {
        stride: instruction.ty.signed(stride as u64),
        no_wrap: operands_fit && instruction.no_signed_wrap,
    };
    let span = || stride(0).abs() * i64::from(lanes);

    let outcome = match instruction.op {
        _ if (0..operands.len()).all(|index| stride(index) == 0) => return Linear { stride: 0, no_wrap: true },
        Op::Binary(Add) => linear(stride(0) + stride(1)),
        Op::Binary(Sub) => linear(stride(0) - stride(1)),
        Op::Binary(Mul) if let Some(factor) = constant(0).or(constant(1)) => {
            linear((stride(0) + stride(1)).wrapping_mul(factor))
        }
        Op::Binary(Shl) if let Some(count @ 0..64) = constant(1) => linear(stride(0) << count),
        Op::Binary(Xor) if constant(1) == Some(-1) => Linear { stride: -stride(0), no_wrap: operands_fit },
        Op::Cast(CastOp::Trunc | CastOp::Bits) => linear(stride(0)),
        Op::Cast(CastOp::SExt) if operands_fit => Linear { stride: stride(0), no_wrap: true },
        // A 32-bit offset stays within an object, far from wrapping, so the first lane's does too.
        Op::Offset
            if function[instruction.args[1]].ty.bits() == 32 && stride(1).abs() * i64::from(lanes) >= 1 << 23 =>
        {
            Varying
        }
        Op::Offset => linear(stride(0) + stride(1)),
        Op::Select if stride(0) != 0 => Varying,
        Op::Select if stride(1) == stride(2) => Linear { stride: stride(1), no_wrap: operands_fit },
        Op::Select if stride(1) == 0 || stride(2) == 0 => Guarded { stride: stride(1) + stride(2) },

        Op::Cast(CastOp::SExt | CastOp::ZExt) => Guarded { stride: stride(0) },
        Op::Compare(_) if function[instruction.args[0]].ty.is_int() => Guarded { stride: 0 },
        Op::Binary(SMin | SMax | UMin | UMax | USubSat) if stride(1) == 0 => Guarded { stride: stride(0) },
        Op::Binary(SMin | SMax | UMin | UMax) if stride(0) == 0 => Guarded { stride: stride(1) },
        Op::Binary(op @ (And | Or | Xor)) if stride(0) == 0 || stride(1) == 0 => {
            let stride = stride(0) + stride(1);
            // The bits that change along an aligned row.
            let changing = ((stride.unsigned_abs() * u64::from(lanes)).next_power_of_two() - 1)
                & u64::MAX << stride.trailing_zeros();
            match constant(0).or(constant(1)).map(|bits| bits as u64 & changing) {
                None => Guarded { stride },
                Some(0) if op == And => Guarded { stride: 0 },
                Some(bits) if bits == if op == And { changing } else { 0 } => Guarded { stride },
                Some(_) => Varying,
            }
        }
        Op::Binary(op @ (SDiv | UDiv | SRem | URem | LShr | AShr)) if stride(1) == 0 => {
            let divisor =
                constant(1).map(|number| if matches!(op, LShr | AShr) { 1 << number.clamp(0, 62) } else { number });
            let is_remainder = matches!(op, SRem | URem);
            match divisor {
                Some(divisor @ 1..) if !is_remainder && stride(0) % divisor == 0 => {
                    Guarded { stride: stride(0) / divisor }
                }
                Some(divisor) if divisor < 4 * span() && (divisor <= 0 || divisor % span() != 0) => Varying,
                _ => Guarded { stride: if is_remainder { stride(0) } else { 0 } },
            }
        }
        _ => Varying,
    };
    match outcome {
        Linear { stride: 0, .. } => Linear { stride: 0, no_wrap: true },
        Linear { stride, .. } | Guarded { stride } if !fits(instruction.ty, stride, lanes) => Varying,
        _ => outcome,
    }
}

/// Whether a row of this type can be linear, and wrap at most once.
fn fits(ty: Type, stride: i64, lanes: u32) -> bool {
    let span = stride.unsigned_abs().saturating_mul(lanes.into());
    !ty.is_float() && !ty.is_vector() && ty.bits() <= 64 && span <= (1 << ty.bits().min(42)) / 4
}
