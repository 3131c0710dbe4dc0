//! Gathers whose lanes are likely to lie close together: in a small table, or along a line that is resampled.
//!
//! A few whole registers of memory are loaded, and permuted. Whether the lanes lie within this window is tested each
//! time, so a wrong guess costs only the test. The window never reaches a page that no active lane reads.

use super::memory::Transfer;
use super::words::{element_at, split_addresses};
use super::{Abilities, Copies, Emitter};
use crate::analysis::{Address, Shapes};
use crate::narrow_addresses::is_narrowed;
use cruller_ir::{BinaryOp::*, *};

/// How many operations to look through.
const STEPS: u32 = 64;
/// For an index of which nothing is known but that it is used as a table's.
const GUESSED_REGISTERS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Window {
    pub registers: u32,
    /// It starts where the lanes' shared terms point, and else at the lower of the first and last lanes.
    is_table: bool,
}

impl Window {
    /// `ty` is what is loaded.
    pub fn find(
        function: &Function,
        shapes: &Shapes,
        width: u32,
        abilities: Abilities,
        pointer: Value,
        ty: Type,
    ) -> Option<Self> {
        let space = function[pointer].ty.space();
        let is_eligible =
            is_narrowed(function, pointer) && ty.space().is_none() && ty.bytes() <= 16 && space != Some(Space::Private);
        if !is_eligible
            || function.is_rare
            || 4 * width != abilities.register_bytes
            || shapes[pointer].exact_stride().is_some()
        {
            return None;
        }
        // Lanes that fail to be consecutive there mostly leave gaps as long as their runs, as in a transform's butterflies.
        if let Some(stride) = shapes[pointer].stride() {
            let registers = ty.bytes().next_power_of_two().max(4) / 2;
            let suits = abilities.small_buffers && space == Some(Space::Local) && stride == ty.bytes().into();
            return (suits && registers <= abilities.window_registers.min(GUESSED_REGISTERS))
                .then_some(Self { registers, is_table: false });
        }
        let address = Address::new(function, pointer);
        let own = || address.terms.iter().filter(|(term, _)| !shapes[**term].is_scalar());
        let mut guess = Guess { function, shapes, width, steps: STEPS };
        let sized = |is_table, bytes: Option<f32>| {
            let registers = ((bytes? + ty.bytes() as f32) / abilities.register_bytes as f32).ceil() as u32;
            (registers.max(2) <= abilities.window_registers)
                .then(|| Self { registers: registers.next_power_of_two().max(2), is_table })
        };
        if abilities.tries_every_window && abilities.window_registers > 0 {
            let any = pointer.as_u32();
            return Some(Self {
                registers: (2 << (any / 2 % 4)).min(abilities.window_registers),
                is_table: any.is_multiple_of(2),
            });
        }
        let range: Option<f32> =
            own().map(|(&term, &factor)| Some(guess.most(term).filter(|_| factor > 0)? * factor as f32)).sum();
        let spread: Option<f32> =
            own().map(|(&term, &factor)| Some(guess.spread(term)? * factor.unsigned_abs() as f32)).sum();
        let is_lookup =
            space == Some(Space::Constant) && spread.is_none() && own().all(|(&term, _)| !guess.is_masked(term));
        (sized(true, range).or(sized(false, spread).filter(|window| window.registers <= GUESSED_REGISTERS)))
            .or((is_lookup && abilities.window_registers >= GUESSED_REGISTERS)
                .then_some(Self { registers: GUESSED_REGISTERS, is_table: true }))
    }
}

/// Guesses about an index. They need not hold.
struct Guess<'a> {
    function: &'a Function,
    shapes: &'a Shapes,
    width: u32,
    steps: u32,
}

impl Guess<'_> {
    fn constant(&self, value: Value, operand: usize) -> Option<f32> {
        let arg = *self.function[value].args.get(operand)?;
        Some(match (self.function.constant(arg)?, self.function[arg].ty) {
            (bits, Type::F32) => f32::from_bits(bits as u32),
            (bits, Type::F64) => f64::from_bits(bits) as f32,
            (bits, ty) => ty.signed(bits) as f32,
        })
    }

    /// Whether the index is a field of bits, and so likely to use its whole range.
    fn is_masked(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Cast(_) => self.is_masked(self.function[value].args[0]),
            ref op => matches!(op, Op::Binary(And | LShr | Xor)),
        }
    }

    /// The greatest value of an index that starts at zero.
    fn most(&mut self, value: Value) -> Option<f32> {
        self.steps = self.steps.checked_sub(1)?;
        let Instruction { op, ty, args, .. } = &self.function[value];
        let (constant, all) = (self.constant(value, 1).filter(|&it| it >= 0.0), ty.mask() as f32);
        match op {
            Op::Binary(And | UMin | SMin) if constant.is_some() => constant,
            Op::Binary(URem | SRem) => Some(constant? - 1.0),
            Op::Binary(LShr) => Some((self.most(args[0]).unwrap_or(all) / constant?.exp2() - 0.5).floor()),
            Op::Binary(Shl) => Some(self.most(args[0])? * constant?.exp2()),
            Op::Binary(Or | Xor) => Some(self.most(args[0])?.max(constant.or_else(|| self.most(args[1]))?)),
            Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) if ty.bits() > 8 => self.most(args[0]),
            _ => (ty.bits() <= 8).then_some(all),
        }
    }

    /// How far apart a vector's lanes lie, if the value follows smoothly from ids. An unknown scale counts as one.
    fn spread(&mut self, value: Value) -> Option<f32> {
        if let Some(stride) = self.shapes[value].stride() {
            return Some(stride.unsigned_abs() as f32 * self.width as f32);
        }
        self.steps = self.steps.checked_sub(1)?;
        let Instruction { op, args, .. } = &self.function[value];
        let constant = self.constant(value, 1).map(f32::abs);
        let is_scalar = |index: usize| self.shapes[args[index]].is_scalar();
        match op {
            Op::Binary(Add | Sub) => Some(self.spread(args[0])? + self.spread(args[1])?),
            Op::Binary(Mul) => Some(self.spread(args[0])? * constant?),
            Op::Binary(Shl) => Some(self.spread(args[0])? * constant?.exp2()),
            Op::Binary(LShr | AShr) => Some(self.spread(args[0])? / constant?.exp2()),
            Op::Binary(SDiv | UDiv | FDiv) if is_scalar(1) => Some(self.spread(args[0])? / constant.unwrap_or(1.0)),
            Op::Binary(SRem | URem | And) if is_scalar(1) => self.spread(args[0]),
            Op::Binary(FMul) if let Some(factor) = constant => Some(self.spread(args[0])? * factor),
            Op::Binary(FAdd | FSub | FMul | FDiv | FMin | FMax | SMin | SMax | UMin | UMax)
            | Op::Ternary(TernaryOp::Fma) => args.iter().try_fold(0.0, |most, &arg| Some(self.spread(arg)?.max(most))),
            Op::Select => Some(self.spread(args[1])?.max(self.spread(args[2])?)),
            Op::Cast(op) if *op != CastOp::Bits => self.spread(args[0]),
            Op::Unary(op) if !matches!(op, UnaryOp::ByteSwap | UnaryOp::BitReverse) => self.spread(args[0]),
            _ => None,
        }
    }
}

impl Emitter<'_, '_, '_> {
    /// Does the load if it is of this kind.
    pub(super) fn through_window(&mut self, transfer: &Transfer) -> Option<Copies> {
        let Transfer { address, part, ty, access, mask, .. } = *transfer;
        let (width, abilities, size) = (self.tile.width, self.vectorizer.abilities, ty.element().bytes());
        let is_plain = transfer.stored.is_none() && !access.volatile;
        let window = Window::find(self.source, self.shapes, width, abilities, address, ty).filter(|_| is_plain)?;
        let addresses = self.vector(address, part);
        let (base, offsets) = split_addresses(self.build, addresses)?;
        let bytes = u64::from(window.registers * abilities.register_bytes);

        let anchor = if window.is_table {
            let shared = Address::new(self.source, address);
            let terms = shared.terms.into_iter().filter(|(term, _)| self.shapes[*term].is_scalar());
            let terms = terms.collect::<Vec<_>>();
            self.low_sum(terms, shared.constant.max(0), part.row)
        } else {
            let [first, last] = [0, width - 1].map(|lane| self.build.extract(offsets, lane));
            self.build.binary(SMin, first, last)
        };
        let build = &mut *self.build;
        let start = build.offset(base, anchor);
        let anchor = build.splat(anchor, width);
        let offsets = build.binary(Sub, offsets, anchor);
        let mut strays = build.compare_with(Predicate::UGt, offsets, bytes - u64::from(ty.bytes()));
        // No element may straddle two words of the window.
        if size > 1 {
            let within = build.binary_with(And, offsets, u64::from(size.min(4)) - 1);
            let straddles = build.compare_with(Predicate::Ne, within, 0);
            strays = build.binary(Or, strays, straddles);
        }
        if let Some(mask) = mask {
            strays = build.binary(And, strays, mask);
        }
        let fits = self.is_in_an_active_page(start, bytes as u32, mask);
        let strays = self.any([strays]);
        let stay = self.build.not(strays);
        let fits = self.build.binary(And, fits, stay);

        Some(self.either_way(fits, Some(1), |this, fits| {
            if !fits {
                return this.gathered(transfer);
            }
            let build = &mut *this.build;
            let memory = build.load(Type::I32.with_lanes(window.registers * width), start, Access::aligned(1));
            let element = |index: u32| {
                let offsets = build.binary_with(Add, offsets, (index * size).into());
                let words = build.binary_with(LShr, offsets, 2);
                let [low, high] = [0, 1].map(|more| {
                    let words = build.binary_with(Add, words, more);
                    build.push(Op::Permute, Type::I32.with_lanes(width), &[memory, words])
                });
                let skipped = build.binary_with(And, offsets, 3);
                element_at(build, [low, high], (size < 4).then_some(skipped), ty.element())
            };
            (0..ty.lanes()).map(element).collect()
        }))
    }
}
