//! Instructions whose sources are integers.
//!
//! The hardware computes exactly, and then cuts the result down to its destination. Most operations give the same low
//! bits in lanes no wider than their operands; the others get lanes twice as wide.

use std::marker::PhantomData;

use cruller_gen_isa::{Condition, Instruction, Math, Opcode, Operand, Place, Type};
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingNeg};

use super::alu::{Alu, Domain, compare, write_comparison};
use super::float;
use super::operands::{Lanes, each, lanes_in, mask_of, select};
use super::registers::Registers;

pub struct Integers<T>(PhantomData<T>);

pub trait Lane:
    PrimInt + Default + WrappingAdd + WrappingMul + WrappingNeg + AsPrimitive<i128> + AsPrimitive<f32>
{
    const BITS: usize = 8 * size_of::<Self>();

    /// Keeps the low bits.
    fn of(value: i128) -> Self;

    #[inline(always)]
    fn exact(self) -> i128 {
        self.as_()
    }
}

macro_rules! lanes {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn of(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}
lanes!(i32, i64, i128);

/// The least and the greatest value of an integer type.
pub fn range(ty: Type) -> (i128, i128) {
    let bits = 8 * ty.size();
    if ty.is_signed_integer() { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

/// The bytes of a lane in which `it` is exact, and whether it compares them as unsigned.
pub fn lane_for(it: &Instruction) -> (usize, bool) {
    let (destination, sources) = (&it.destination, it.sources());
    let bytes = sources.iter().chain([destination]).map(|operand| operand.ty.size()).fold(4, usize::max);
    let plain = |source: &Operand| !source.negate && !source.absolute;
    let small = |source: &Operand| matches!(source.place, Place::Immediate(bits) if !source.ty.is_packed() && bits >> (8 * source.ty.size() - 1) == 0);
    let signed = sources
        .iter()
        .all(|source| source.ty.size() < bytes || small(source) || source.ty.is_signed_integer() && plain(source));
    let unsigned = sources.iter().all(|source| small(source) || !source.ty.is_signed_integer() && plain(source));
    let fits = match it.opcode {
        _ if it.saturate || it.condition == Some(Condition::Overflow) => false,
        _ if it.uses_accumulator_implicitly() || destination.is_accumulator() => bytes == 8,
        Opcode::Cmp | Opcode::Cmpn => signed || unsigned,
        Opcode::Sel if it.condition.is_some() => signed || unsigned && !destination.ty.is_float(),
        Opcode::Mov if destination.ty.is_float() => signed,
        Opcode::Avg => false,
        _ => !destination.ty.is_float(),
    };
    let compares = matches!(it.opcode, Opcode::Cmp | Opcode::Cmpn | Opcode::Sel);
    if fits { (bytes, compares && !signed) } else { (2 * bytes, false) }
}

#[inline(always)]
fn read<T: Lane, const N: usize>(source: &Lanes, registers: &Registers, inverts: bool) -> [T; N] {
    let mut lanes: [T; N] = if T::BITS == 32 {
        let bits = source.read32::<N>(registers);
        each(|lane| T::of(bits[lane].into()))
    } else {
        let (bits, signed) = (source.read64::<N>(registers), source.ty.is_signed_integer());
        each(|lane| T::of(if signed { (bits[lane] as i64).into() } else { bits[lane].into() }))
    };
    if source.absolute {
        lanes = each(|lane| if lanes[lane] < T::zero() { lanes[lane].wrapping_neg() } else { lanes[lane] });
    }
    if source.negate {
        lanes = each(|lane| if inverts { !lanes[lane] } else { lanes[lane].wrapping_neg() });
    }
    lanes
}

#[inline(always)]
fn write<T: Lane, const N: usize>(destination: &Lanes, registers: &mut Registers, lanes: &[T; N], mask: u32) {
    if T::BITS == 32 {
        destination.write32::<N>(registers, &each(|lane| lanes[lane].exact() as u32), mask);
    } else {
        destination.write64::<N>(registers, &each(|lane| lanes[lane].exact() as u64), mask);
    }
}

#[inline(always)]
fn order<T: Lane, const N: usize>(condition: Condition, unsigned: bool, a: &[T; N], b: &[T; N]) -> u32 {
    let bias = if unsigned { T::min_value() } else { T::zero() };
    compare::<T, N>(condition, &each(|lane| a[lane] ^ bias), &each(|lane| b[lane] ^ bias))
}

impl<T: Lane> Domain for Integers<T> {
    #[inline(always)]
    fn run<const N: usize>(alu: &Alu, registers: &mut Registers, mask: u32) {
        let a: [T; N] = read(&alu.source[0], registers, alu.inverts);
        let b: [T; N] = if alu.source_count > 1 { read(&alu.source[1], registers, alu.inverts) } else { a };
        let count = |lane: usize| {
            let wide = T::BITS > 32 && (alu.source[0].ty.size() == 8 || alu.destination.ty.size() == 8);
            b[lane].exact() as usize & if wide { 63 } else { 31 }
        };
        let mut result: [T; N] = match (alu.opcode, alu.condition) {
            (Opcode::Mov, _) => a,
            (Opcode::Not, _) => each(|lane| !a[lane]),
            (Opcode::And, _) => each(|lane| a[lane] & b[lane]),
            (Opcode::Or, _) => each(|lane| a[lane] | b[lane]),
            (Opcode::Xor, _) => each(|lane| a[lane] ^ b[lane]),
            (Opcode::Add, _) => each(|lane| a[lane].wrapping_add(&b[lane])),
            (Opcode::Mul, _) => {
                let used = T::of(if alu.short_multiply { 0xffff } else { -1 });
                each(|lane| a[lane].wrapping_mul(&(b[lane] & used)))
            }
            (Opcode::Shl, _) => each(|lane| a[lane] << count(lane)),
            (Opcode::Asr, _) => each(|lane| a[lane] >> count(lane)),
            (Opcode::Shr, _) => {
                let used = T::of(if alu.source[0].ty.size() == 8 { u64::MAX.into() } else { u32::MAX.into() });
                each(|lane| (a[lane] & used).unsigned_shr(count(lane) as u32))
            }
            (Opcode::Sel, None) => select(alu.channels.predicate(registers), &a, &b),
            (Opcode::Sel | Opcode::Cmp | Opcode::Cmpn, Some(condition)) => {
                let holds = order(condition, alu.unsigned, &a, &b);
                if alu.opcode != Opcode::Sel {
                    return write_comparison::<N>(alu, registers, holds, mask);
                }
                select(holds, &a, &b)
            }
            _ => {
                let mut result = a;
                uncommon(alu, registers, mask, &mut result, &b);
                result
            }
        };
        let ty = alu.destination.ty;
        if ty.is_float() {
            return float::write_integers(alu, registers, &result, mask);
        }
        if alu.saturate || alu.writes_flag || alu.write_accumulator || alu.fills_accumulator {
            side_effects(alu, registers, &mut result, mask);
        }
        write(&alu.destination, registers, &result, mask);
    }
}

/// Saturates `result`, and writes the flag and the accumulator.
#[inline(never)]
fn side_effects<T: Lane, const N: usize>(alu: &Alu, registers: &mut Registers, result: &mut [T; N], mask: u32) {
    let (ty, exact) = (alu.destination.ty, *result);
    if alu.fills_accumulator
        || alu.write_accumulator && !matches!(alu.opcode, Opcode::Mach | Opcode::Addc | Opcode::Subb)
    {
        write_accumulator(alu, registers, &each::<u64, N>(|lane| exact[lane].exact() as u64), mask);
    }
    if alu.saturate {
        let (least, greatest) = range(ty);
        *result = each(|lane| exact[lane].clamp(T::of(least), T::of(greatest)));
    }
    if let Some(condition) = alu.condition.filter(|_| alu.writes_flag) {
        let (unused, signed) = (T::BITS - 8 * ty.size(), ty.is_signed_integer());
        let kept: [T; N] = each(|lane| {
            let high = result[lane] << unused;
            if signed { high >> unused } else { high.unsigned_shr(unused as u32) }
        });
        let holds = match condition {
            Condition::Overflow => mask_of::<N>(|lane| kept[lane] != exact[lane]),
            _ => order(condition, !signed, &kept, &[T::zero(); N]),
        };
        alu.channels.set_flag(registers, holds, mask);
    }
}

fn write_accumulator<const N: usize>(alu: &Alu, registers: &mut Registers, values: &[u64; N], mask: u32) {
    if !alu.fills_accumulator {
        alu.implicit.write64(registers, values, mask);
    }
    for lane in lanes_in(mask) {
        registers.accumulator_high[(usize::from(alu.accumulator_lane) + lane) % 16] = (values[lane] >> 32) as u32;
    }
}

/// The operations that go lane by lane. `lanes` holds the first source, and then the result.
#[inline(never)]
fn uncommon<T: Lane, const N: usize>(alu: &Alu, registers: &mut Registers, mask: u32, lanes: &mut [T; N], b: &[T; N]) {
    let signed = alu.source[0].ty.is_signed_integer();
    let third: [u32; N] = match alu.opcode {
        Opcode::Bfe | Opcode::Bfi2 => alu.source[2].read32(registers),
        Opcode::Mac | Opcode::Mach => alu.implicit.read32(registers),
        _ => [0; N],
    };
    // What goes to the accumulator, or to the register after the destination.
    let mut second_result = [0u64; N];
    for lane in lanes_in(mask) {
        let (x, y, z) = (lanes[lane].exact() as i64, b[lane].exact() as i64, third[lane]);
        let (ux, uy) = (x as u32, y as u32);
        let accumulator = || {
            i64::from(z) | i64::from(registers.accumulator_high[(usize::from(alu.accumulator_lane) + lane) % 16]) << 32
        };
        let found = |place: u32| if place == 32 { -1 } else { i64::from(place) };
        let (result, second): (i64, i64) = match alu.opcode {
            Opcode::Avg => ((x + y + 1) >> 1, 0),
            Opcode::Lzd => (ux.leading_zeros().into(), 0),
            Opcode::Fbh => (found(if signed && x < 0 { !ux } else { ux }.leading_zeros()), 0),
            Opcode::Fbl => (found(ux.trailing_zeros()), 0),
            Opcode::Cbit => (ux.count_ones().into(), 0),
            Opcode::Bfrev => (ux.reverse_bits().into(), 0),
            Opcode::Bfi1 => ((((1u32 << (ux & 31)) - 1) << (uy & 31)).into(), 0),
            Opcode::Bfi2 => ((uy.wrapping_shl(ux.trailing_zeros()) & ux | z & !ux).into(), 0),
            Opcode::Bfe => (extract_field(z, ux & 31, uy & 31, signed), 0),
            Opcode::Addc => (x + y, (x + y) >> 32),
            Opcode::Subb => (x - y, (x < y).into()),
            Opcode::Mac => (accumulator().wrapping_add(x.wrapping_mul(y)), 0),
            Opcode::Mach => {
                let product = accumulator().wrapping_add(x.wrapping_mul(y & !0xffff));
                (product >> 32, product)
            }
            _ => {
                let (quotient, remainder) = if signed { divide(x, y) } else { divide_unsigned(ux, uy) };
                (if alu.math == Some(Math::Irem) { remainder } else { quotient }, remainder)
            }
        };
        (lanes[lane], second_result[lane]) = (T::of(result.into()), second as u64);
    }
    if alu.math == Some(Math::Idiv) {
        alu.implicit.write64(registers, &second_result, mask);
    } else if alu.write_accumulator && matches!(alu.opcode, Opcode::Mach | Opcode::Addc | Opcode::Subb) {
        write_accumulator(alu, registers, &second_result, mask);
    }
}

fn extract_field(value: u32, width: u32, offset: u32, signed: bool) -> i64 {
    let width = width.min(32 - offset);
    match width {
        0 => 0,
        _ if signed => ((value << (32 - width - offset)) as i32 >> (32 - width)).into(),
        _ => (value >> offset & ((1 << width) - 1)).into(),
    }
}

/// Division by zero gives the type's extreme, as both quotient and remainder.
fn divide(x: i64, y: i64) -> (i64, i64) {
    let extreme = i64::from(if x < 0 { i32::MIN } else { i32::MAX });
    if y == 0 { (extreme, extreme) } else { (x / y, x % y) }
}

fn divide_unsigned(x: u32, y: u32) -> (i64, i64) {
    (x.checked_div(y).unwrap_or(u32::MAX).into(), x.checked_rem(y).unwrap_or(u32::MAX).into())
}
