//! Arithmetic instructions, prepared: each gets the fastest routine that is exact for its types.

use cruller_gen_isa::{Arf, Condition, Instruction, Math, Opcode, Operand, Place, Type};

use super::operands::{Lanes, mask_of};
use super::registers::{Channels, Registers};
use super::{float, integer};

/// Runs an instruction on the channels of a mask, in lanes of this type.
pub trait Domain {
    fn run<const N: usize>(alu: &Alu, registers: &mut Registers, mask: u32);
}

type Routine = unsafe fn(&Alu, &mut Registers, u32);

pub struct Alu {
    routine: Routine,
    pub channels: Channels,
    pub opcode: Opcode,
    pub math: Option<Math>,
    pub condition: Option<Condition>,
    pub writes_flag: bool,
    pub saturate: bool,
    pub write_accumulator: bool,
    /// The destination is the integer accumulator, which keeps 64 bits.
    pub fills_accumulator: bool,
    /// A comparison of lanes as wide as its unsigned sources.
    pub unsigned: bool,
    /// A negated source is inverted.
    pub inverts: bool,
    /// `mul` takes 16 bits of its second source.
    pub short_multiply: bool,
    pub destination: Lanes,
    pub source: [Lanes; 3],
    pub source_count: u8,
    /// The accumulator's elements that lie as the destination's do, or the next register's, for `math.idiv`.
    pub implicit: Lanes,
    /// The first of those in the integer accumulator.
    pub accumulator_lane: u8,
}

fn routine<D: Domain, const N: usize>() -> Routine {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<D: Domain, const N: usize>(alu: &Alu, registers: &mut Registers, mask: u32) {
            D::run::<N>(alu, registers, mask);
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            return with_avx2::<D, N>;
        }
    }
    D::run::<N>
}

fn routine_for<D: Domain>(channels: u8) -> Routine {
    if channels == 1 { routine::<D, 1>() } else { routine::<D, 16>() }
}

/// A move or a selection that changes no bit is one of integers, which flushes no denormal. A vector
/// immediate keeps the nibbles that its channels read.
fn normalised(mut it: Instruction) -> Instruction {
    match it.opcode {
        Opcode::F32to16 => it.destination.ty = Type::Hf,
        Opcode::F16to32 => it.source[0].ty = Type::Hf,
        Opcode::Mov | Opcode::Sel if it.condition.is_none() && !it.saturate && it.destination.ty.is_float() => {
            let ty = it.destination.ty;
            if it.sources().iter().all(|source| source.ty == ty && !source.negate && !source.absolute) {
                let raw = [Type::Uw, Type::Ud, Type::Uq][ty.size() / 4];
                it.source = it.source.map(|source| source.retyped(raw));
                it.destination.ty = raw;
            }
        }
        _ => {}
    }
    if usize::from(it.destination.region.horizontal) * it.destination.ty.size() == 4 {
        for source in it.source.iter_mut().filter(|source| matches!(source.ty, Type::V | Type::Uv)) {
            if let Place::Immediate(nibbles) = &mut source.place {
                *nibbles = (0..4).map(|lane| (*nibbles >> (8 * lane) & 15) << (4 * lane)).sum();
            }
        }
    }
    it
}

impl Alu {
    /// `instruction` is valid, and has at most 16 channels.
    pub fn new(chip: &cruller_gen_isa::Chip, instruction: &Instruction) -> Self {
        let it = normalised(*instruction);
        let (destination, channels) = (it.destination, it.channels);
        let accumulator = Operand { place: Place::Arf(Arf::Accumulator(0), destination.offset() as u8), ..destination };
        let next_register = destination.at(cruller_gen_isa::REGISTER_SIZE / destination.ty.size());
        let (mut unsigned, fills_accumulator) = (
            false,
            destination.is_accumulator() && !destination.ty.is_float() && instruction.destination.ty == destination.ty,
        );
        let routine = if it.source[0].ty.is_float() {
            let doubles = it.source[0].ty == Type::Df || destination.ty == Type::Df;
            if doubles {
                routine_for::<float::Floats<f64>>(channels)
            } else {
                routine_for::<float::Floats<f32>>(channels)
            }
        } else {
            let bytes;
            (bytes, unsigned) = integer::lane_for(&it);
            match bytes {
                4 => routine_for::<integer::Integers<i32>>(channels),
                8 => routine_for::<integer::Integers<i64>>(channels),
                _ => integer::Integers::<i128>::run::<16>,
            }
        };
        Self {
            routine,
            channels: Channels::new(&it),
            opcode: it.opcode,
            math: it.math,
            condition: it.condition,
            writes_flag: it.writes_flag(),
            saturate: it.saturate,
            write_accumulator: it.write_accumulator,
            fills_accumulator,
            unsigned,
            inverts: it.opcode.is_logic(),
            short_multiply: !chip.full_multiply && it.source[1].ty.size() == 4,
            destination: Lanes::new(&destination, channels),
            source: it.source.map(|source| Lanes::new(&source, channels)),
            source_count: it.sources().len() as u8,
            implicit: Lanes::new(if it.math == Some(Math::Idiv) { &next_register } else { &accumulator }, channels),
            accumulator_lane: (destination.offset() / 4) as u8,
        }
    }

    /// The channels that are written. The predicate of `sel` chooses a source instead.
    #[inline(always)]
    pub fn mask(&self, registers: &Registers, execution_mask: u32) -> u32 {
        let enabled = self.channels.enabled(execution_mask);
        if self.opcode == Opcode::Sel { enabled } else { enabled & self.channels.predicate(registers) }
    }

    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, mask: u32) {
        if mask != 0 {
            // SAFETY: the routine was chosen for this processor.
            unsafe { (self.routine)(self, registers, mask) }
        }
    }
}

/// The lanes in which `condition` holds.
#[inline(always)]
pub fn compare<T: PartialOrd + Copy, const N: usize>(condition: Condition, a: &[T; N], b: &[T; N]) -> u32 {
    match condition {
        Condition::Equal => mask_of::<N>(|lane| a[lane] == b[lane]),
        Condition::NotEqual => mask_of::<N>(|lane| a[lane] != b[lane]),
        Condition::Greater => mask_of::<N>(|lane| a[lane] > b[lane]),
        Condition::GreaterEqual => mask_of::<N>(|lane| a[lane] >= b[lane]),
        Condition::Less => mask_of::<N>(|lane| a[lane] < b[lane]),
        Condition::LessEqual => mask_of::<N>(|lane| a[lane] <= b[lane]),
        Condition::Unordered => mask_of::<N>(|lane| a[lane].partial_cmp(&b[lane]).is_none()),
        Condition::Overflow => 0,
    }
}

/// Gives the result of `cmp`: the flag, and all ones or zeros.
#[inline(always)]
pub fn write_comparison<const N: usize>(alu: &Alu, registers: &mut Registers, holds: u32, mask: u32) {
    use super::operands::select;
    if alu.destination.ty.size() == 8 {
        alu.destination.write64(registers, &select(holds, &[u64::MAX; N], &[0; N]), mask);
    } else {
        alu.destination.write32(registers, &select(holds, &[u32::MAX; N], &[0; N]), mask);
    }
    alu.channels.set_flag(registers, holds, mask);
}
