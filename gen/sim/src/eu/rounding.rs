//! `cr0`'s modes, and arithmetic under the rounding modes that the host is not in.

use cruller_gen_isa::{Opcode, Type};
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

/// Dword 0 of `cr0`.
#[derive(Clone, Copy)]
pub struct Modes(pub u32);

impl Modes {
    /// Infinities and NaNs become finite numbers, which no OpenCL kernel wants.
    pub const ALTERNATE: u32 = 1;
    pub const SINGLE_DENORMALS: u32 = 1 << 7;
    const DOUBLE_DENORMALS: u32 = 1 << 6;
    const HALF_DENORMALS: u32 = 1 << 10;

    #[inline(always)]
    pub fn rounds_to_nearest(self) -> bool {
        self.0 >> 4 & 3 == 0
    }

    fn rounding(self) -> Round {
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero]
            [self.0 as usize >> 4 & 3]
    }

    /// The least normal magnitude of `ty`, if smaller ones are flushed to zero. Conversions keep those of `hf`.
    #[inline(always)]
    pub fn flushes_below(self, ty: Type, converts: bool) -> Option<f64> {
        match ty {
            Type::F if self.0 & Self::SINGLE_DENORMALS == 0 => Some(f32::MIN_POSITIVE.into()),
            Type::Df if self.0 & Self::DOUBLE_DENORMALS == 0 => Some(f64::MIN_POSITIVE),
            Type::Hf if self.0 & Self::HALF_DENORMALS == 0 && !converts => Some(half::f16::MIN_POSITIVE.into()),
            _ => None,
        }
    }

    /// `opcode`, or else a move, rounded once to `ty`.
    pub fn compute(self, opcode: Opcode, ty: Type, sources: [f64; 3]) -> f64 {
        let [a, b, c] =
            sources.map(|source| convert::<_, Quad>(Double::from_bits(source.to_bits().into()), Round::TowardZero));
        let operate = |round| match opcode {
            Opcode::Add => a.add_r(b, round),
            Opcode::Mul => a.mul_r(b, round),
            Opcode::Mad | Opcode::Madm => b.mul_add_r(c, a, round),
            _ => Status::OK.and(a),
        };
        let result = operate(self.rounding());
        // An odd last bit stands for what was lost, so that rounding again is still right.
        let inexact = result.status.contains(Status::INEXACT);
        self.narrow(
            if inexact { Quad::from_bits(operate(Round::TowardZero).value.to_bits() | 1) } else { result.value },
            ty,
        )
    }

    pub fn round_integer(self, value: i128, ty: Type) -> f64 {
        self.narrow(Quad::from_i128(value).value, ty)
    }

    fn narrow(self, value: Quad, ty: Type) -> f64 {
        let round = self.rounding();
        let double: Double = match ty {
            Type::Hf => convert(convert::<_, Half>(value, round), round),
            Type::F => convert(convert::<_, Single>(value, round), round),
            _ => convert(value, round),
        };
        f64::from_bits(double.to_bits() as u64)
    }
}

fn convert<From: FloatConvert<To>, To: Float>(value: From, round: Round) -> To {
    value.convert_r(round, &mut false).value
}
