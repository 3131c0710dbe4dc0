//! Instructions whose sources are floats. `hf` is computed as `f`.

use std::marker::PhantomData;

use cruller_gen_isa::{Condition, Math, Opcode, Type};
use half::f16;
use num_traits::{AsPrimitive, Float};

use super::alu::{Alu, Domain, compare, write_comparison};
use super::integer;
use super::operands::{Lanes, each, lanes_in, mask_of, select};
use super::registers::{CONTROL, Registers};
use super::rounding::Modes;

pub struct Floats<T>(PhantomData<T>);

pub trait Lane: Float + Default + AsPrimitive<f32> + AsPrimitive<f64> + AsPrimitive<i32> {
    const IS_DOUBLE: bool = size_of::<Self>() == 8;

    fn of_single(value: f32) -> Self;
    fn of(value: f64) -> Self;
    fn nearest_even(self) -> Self;

    #[inline(always)]
    fn double(self) -> f64 {
        self.as_()
    }
}

macro_rules! lanes {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn of_single(value: f32) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn nearest_even(self) -> Self {
                self.round_ties_even()
            }
        }
    )*};
}
lanes!(f32, f64);

#[inline(always)]
fn flush<T: Lane, const N: usize>(lanes: [T; N], below: Option<f64>) -> [T; N] {
    let Some(below) = below.map(T::of) else { return lanes };
    each(|lane| if lanes[lane].abs() < below { T::zero().copysign(lanes[lane]) } else { lanes[lane] })
}

#[inline(never)]
fn widen_halves<const N: usize>(bits: [u32; N]) -> [u32; N] {
    bits.map(|bits| f16::from_bits(bits as u16).to_f32().to_bits())
}

#[inline(always)]
fn read<T: Lane, const N: usize>(source: &Lanes, registers: &Registers, modes: Modes, converts: bool) -> [T; N] {
    let mut lanes: [T; N] = if T::IS_DOUBLE && source.ty == Type::Df {
        let bits = source.read64::<N>(registers);
        each(|lane| T::of(f64::from_bits(bits[lane])))
    } else {
        let bits = source.read32::<N>(registers);
        let bits = if source.ty == Type::Hf { widen_halves(bits) } else { bits };
        each(|lane| T::of_single(f32::from_bits(bits[lane])))
    };
    if source.absolute {
        lanes = each(|lane| lanes[lane].abs());
    }
    if source.negate {
        lanes = each(|lane| -lanes[lane]);
    }
    flush(lanes, modes.flushes_below(source.ty, converts))
}

/// Floats go to integers rounded towards zero and saturated, with NaN as 0.
#[inline(always)]
fn write<T: Lane, const N: usize>(destination: &Lanes, registers: &mut Registers, lanes: &[T; N], mask: u32) {
    match destination.ty {
        Type::F => destination.write32::<N>(registers, &each(|lane| f32::to_bits(lanes[lane].as_())), mask),
        Type::Df => destination.write64::<N>(registers, &each(|lane| lanes[lane].double().to_bits()), mask),
        _ => write_converted(destination, registers, lanes, mask),
    }
}

#[inline(never)]
fn write_converted<T: Lane, const N: usize>(destination: &Lanes, registers: &mut Registers, lanes: &[T; N], mask: u32) {
    let bits: [u64; N] = match destination.ty {
        Type::Hf => each(|lane| f16::from_f32(lanes[lane].as_()).to_bits().into()),
        Type::Uq => each(|lane| lanes[lane].double() as u64),
        ty => {
            let (least, greatest) = integer::range(ty);
            each(|lane| (lanes[lane].double() as i64).clamp(least as i64, greatest as i64) as u64)
        }
    };
    destination.write64(registers, &bits, mask);
}

/// Saturates, and writes the destination, the accumulator and the flag.
#[inline(always)]
fn finish<T: Lane, const N: usize>(alu: &Alu, registers: &mut Registers, mut result: [T; N], mask: u32) {
    if alu.saturate && alu.destination.ty.is_float() {
        result = each(|lane| if result[lane] > T::zero() { result[lane].min(T::one()) } else { T::zero() });
    }
    write(&alu.destination, registers, &result, mask);
    if alu.write_accumulator || alu.writes_flag {
        side_effects(alu, registers, &result, mask);
    }
}

#[inline(never)]
fn side_effects<T: Lane, const N: usize>(alu: &Alu, registers: &mut Registers, result: &[T; N], mask: u32) {
    if alu.write_accumulator {
        write(&alu.implicit, registers, result, mask);
    }
    if let Some(condition) = alu.condition.filter(|_| alu.writes_flag && alu.math.is_none()) {
        let kept = if alu.destination.ty.is_float() { *result } else { result.map(T::trunc) };
        alu.channels.set_flag(registers, compare(condition, &kept, &[T::zero(); N]), mask);
    }
}

/// Gives an integer result to a destination that is a float.
#[inline(always)]
pub fn write_integers<I: integer::Lane, const N: usize>(
    alu: &Alu,
    registers: &mut Registers,
    values: &[I; N],
    mask: u32,
) {
    let modes = Modes(registers.get(CONTROL));
    if alu.destination.ty == Type::F && modes.rounds_to_nearest() {
        finish::<f32, N>(alu, registers, each(|lane| values[lane].as_()), mask);
    } else {
        round_integers(alu, registers, &values.map(I::exact), modes, mask);
    }
}

#[inline(never)]
fn round_integers<const N: usize>(alu: &Alu, registers: &mut Registers, values: &[i128; N], modes: Modes, mask: u32) {
    let (mut result, ty) = ([0.0; N], alu.destination.ty);
    for lane in lanes_in(mask) {
        let exact = i32::try_from(values[lane]).ok().filter(|_| ty == Type::Df);
        result[lane] = exact.map_or_else(|| modes.round_integer(values[lane], ty), f64::from);
    }
    finish(alu, registers, result, mask);
}

impl<T: Lane> Domain for Floats<T> {
    #[inline(always)]
    fn run<const N: usize>(alu: &Alu, registers: &mut Registers, mask: u32) {
        let (modes, ty) = (Modes(registers.get(CONTROL)), alu.destination.ty);
        let converts = matches!(alu.opcode, Opcode::Mov | Opcode::F32to16 | Opcode::F16to32);
        let a: [T; N] = read(&alu.source[0], registers, modes, converts);
        let b: [T; N] = if alu.source_count > 1 { read(&alu.source[1], registers, modes, false) } else { a };
        let c: [T; N] = if alu.source_count > 2 { read(&alu.source[2], registers, modes, false) } else { a };
        let mut result: [T; N] = match (alu.opcode, alu.condition) {
            (Opcode::Add, _) => each(|lane| a[lane] + b[lane]),
            (Opcode::Mul, _) => each(|lane| a[lane] * b[lane]),
            (Opcode::Mad | Opcode::Madm, _) => each(|lane| b[lane].mul_add(c[lane], a[lane])),
            (Opcode::Rndd, _) => each(|lane| a[lane].floor()),
            (Opcode::Rndu, _) => each(|lane| a[lane].ceil()),
            (Opcode::Rndz, _) => each(|lane| a[lane].trunc()),
            (Opcode::Rnde, _) => each(|lane| a[lane].nearest_even()),
            (Opcode::Sel, None) => select(alu.channels.predicate(registers), &a, &b),
            (Opcode::Sel | Opcode::Cmp | Opcode::Cmpn, Some(condition)) => {
                let mut holds = compare(condition, &a, &b);
                if alu.opcode != Opcode::Cmp {
                    // A NaN loses to a number.
                    let second_is_nan = mask_of::<N>(|lane| b[lane].is_nan());
                    holds =
                        if condition == Condition::NotEqual { holds & !second_is_nan } else { holds | second_is_nan };
                }
                if alu.opcode != Opcode::Sel {
                    return write_comparison::<N>(alu, registers, holds, mask);
                }
                select(holds, &a, &b)
            }
            _ if converts => a,
            _ => uncommon(alu, registers, mask, [&a, &b, &c]),
        };
        let host_differs = !modes.rounds_to_nearest() || ty == Type::Hf && !converts;
        if host_differs
            && ty.is_float()
            && matches!(alu.opcode, Opcode::Mov | Opcode::Add | Opcode::Mul | Opcode::Mad | Opcode::Madm)
        {
            result = round_once(alu, modes, mask, [&a, &b, &c]);
        }
        finish(alu, registers, flush(result, modes.flushes_below(ty, converts)), mask);
    }
}

#[inline(never)]
fn round_once<T: Lane, const N: usize>(alu: &Alu, modes: Modes, mask: u32, sources: [&[T; N]; 3]) -> [T; N] {
    let mut result = [T::zero(); N];
    for lane in lanes_in(mask) {
        result[lane] =
            T::of(modes.compute(alu.opcode, alu.destination.ty, sources.map(|source| source[lane].double())));
    }
    result
}

#[inline(never)]
fn uncommon<T: Lane, const N: usize>(
    alu: &Alu,
    registers: &mut Registers,
    mask: u32,
    [a, b, c]: [&[T; N]; 3],
) -> [T; N] {
    let modes = Modes(registers.get(CONTROL));
    match (alu.opcode, alu.math, alu.condition) {
        (Opcode::Csel, _, Some(condition)) => select(compare(condition, c, &[T::zero(); N]), a, b),
        (Opcode::Frc, ..) => each(|lane| a[lane] - a[lane].floor()),
        (Opcode::Lrp, ..) => each(|lane| a[lane] * b[lane] + (T::one() - a[lane]) * c[lane]),
        (_, Some(function), _) => {
            let (mut result, mut finished) = ([T::zero(); N], 0);
            for lane in lanes_in(mask) {
                let is_final;
                (result[lane], is_final) = math(function, a[lane], b[lane], modes);
                finished |= u32::from(is_final) << lane;
            }
            if function.is_macro() {
                alu.channels.set_flag(registers, finished, mask);
            }
            result
        }
        _ => {
            let accumulator: [T; N] = read(&alu.implicit, registers, modes, false);
            each(|lane| a[lane].mul_add(b[lane], accumulator[lane]))
        }
    }
}

/// The result, and whether a macro step's is final. The hardware's functions are approximations whose bits are not
/// published, so these are better than they are, except that a quotient is the product with a reciprocal.
fn math<T: Lane>(function: Math, a: T, b: T, modes: Modes) -> (T, bool) {
    // Within this range, the steps of a macro need none of the extra exponent bits that the hardware keeps for them.
    let limit = T::of(if T::IS_DOUBLE { 1e100 } else { 1e9 });
    let ordinary = |value: T| value.abs() < limit && value.abs() > limit.recip();
    let estimate =
        |exact: T| T::of(f64::from_bits(exact.double().to_bits() & u64::MAX << if T::IS_DOUBLE { 30 } else { 32 }));
    let value = match function {
        Math::Invm if ordinary(a) && ordinary(b) => return (estimate(b.recip()), false),
        Math::Rsqtm if ordinary(a) && a > T::zero() => return (estimate(a.sqrt().recip()), false),
        Math::Invm => a / b,
        Math::Sqt | Math::Rsqtm => a.sqrt(),
        Math::Inv => a.recip(),
        Math::Rsqt => T::of(a.double().sqrt().recip()),
        Math::Log => a.log2(),
        Math::Exp => a.exp2(),
        Math::Sin => a.sin(),
        Math::Cos => a.cos(),
        Math::Pow => a.abs().powf(b),
        // The validator gives integer division no floats.
        Math::Fdiv | Math::Idiv | Math::Iqot | Math::Irem => {
            a * flush([b.recip()], modes.flushes_below(Type::F, false))[0]
        }
    };
    (value, true)
}
