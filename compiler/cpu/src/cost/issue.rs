//! The cycles that each instruction takes to issue.

use super::Model;
use cruller_format::target::X86Level;
use cruller_ir::*;
use cruller_passes::vectorize::{Butterfly, Window, fits_a_word, is_transposed};

impl Model<'_> {
    /// Some instructions are slow and yet short.
    pub(super) fn size(&self, value: Value) -> f32 {
        let Instruction { op, ty, args, .. } = &self.function[value];
        let is_short = match op {
            Op::Load(_) => {
                fits_a_word(*ty)
                    && (ty.bytes() >= 4 || self.setting.is_small())
                    && self.plan.shapes[args[0]].exact_stride().is_none()
            }
            Op::Store(_) => !self.function[args[1]].ty.is_vector() && self.function[args[1]].ty.bits() >= 32,
            _ => matches!(op, Op::Call(_) | Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt)),
        };
        if is_short { self.issues[value].min(4.0 * self.copies(value).max(1.0)) } else { self.issues[value] }
    }

    pub(super) fn issue(&self, value: Value) -> f32 {
        use BinaryOp::*;
        let (Instruction { op, ty, args, .. }, tile) = (&self.function[value], self.plan.tile);
        let width = if self.is_vector(value) { tile.width } else { 1 };
        let widest = args.first().map_or(*ty, |&arg| std::cmp::max_by_key(*ty, self.function[arg].ty, |ty| ty.bits()));
        let (registers, lanes) = (self.registers(widest, width), (width * ty.lanes()) as f32);
        let lacks_avx512 = lanes > 1.0 && self.setting.level() < X86Level::Avx512;
        let by_constant = args.last().is_some_and(|&arg| self.function.constant(arg).is_some());
        let is_bitwise = |it: &Value| matches!(self.function[*it].op, Op::Binary(And | Or | Xor));
        self.copies(value)
            * match op {
                Op::Load(_) => return self.access(args[0], *ty, false),
                Op::Store(_) => return self.access(args[0], self.function[args[1]].ty, true),
                Op::Atomic(_) if self.function[args[0]].ty.space() == Some(Space::Local) => 2.0 * lanes,
                // Only one lane wins each round of a retry loop.
                Op::Atomic(AtomicOp::CompareExchange) if self.plan.shapes[args[0]].is_scalar() => {
                    10.0 * lanes * (lanes + 1.0)
                }
                Op::Atomic(op) if op.binary().is_some() && self.plan.shapes[args[0]].is_scalar() && lanes > 1.0 => {
                    // One for the tile, most likely on a line that another core has.
                    8.0 + if *op == AtomicOp::AddLater { 0.0 } else { 100.0 / tile.vectors() as f32 }
                }
                Op::Atomic(AtomicOp::AddLater) => 6.0 * lanes,
                Op::Atomic(_) | Op::Printf => 20.0 * lanes,
                Op::Count(_) => 0.0,
                Op::Call(callee) => self.callees[*callee] + 8.0,
                Op::Build | Op::Extract if tile.width > 1 => 0.0,
                Op::Binary(SDiv | UDiv | SRem | URem) if by_constant && (ty.bits() <= 32 || lanes == 1.0) => {
                    3.0 * registers
                }
                Op::Binary(SDiv | UDiv | SRem | URem) if ty.bits() <= 32 && lanes > 1.0 => {
                    registers * if self.is_vector(args[1]) { 20.0 } else { 7.0 }
                }
                Op::Binary(SDiv | UDiv | SRem | URem) => 7.0 * lanes,
                Op::Binary(FDiv) | Op::Unary(UnaryOp::Sqrt) => 4.0 * registers,
                Op::Binary(Mul) if ty.bits() == 64 && lacks_avx512 => 3.5 * registers,
                Op::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight) if lacks_avx512 => 1.4 * registers,
                Op::Unary(UnaryOp::PopCount | UnaryOp::Clz | UnaryOp::Ctz) if lanes > 1.0 => 4.0 * registers,
                Op::Unary(UnaryOp::Rsqrt) | Op::Cast(CastOp::FToS | CastOp::FToU) => 2.5 * registers,
                Op::Offset | Op::Cast(CastOp::SExt | CastOp::Trunc | CastOp::Bits) if lanes == 1.0 => 0.05,
                _ if lanes == 1.0 && !widest.is_float() => 0.2,
                Op::Binary(Mul) => 0.5 * registers,
                // Two or three of these mostly become one `vpternlog`.
                _ if !lacks_avx512 && is_bitwise(&value) && args.iter().any(is_bitwise) => 0.08 * registers,
                _ if !widest.is_float() => 0.33 * registers,
                _ => 0.45 * registers,
            }
    }

    fn access(&self, address: Value, ty: Type, is_store: bool) -> f32 {
        let (shape, tile, abilities) = (self.plan.shapes[address], self.plan.tile, self.setting.abilities());
        let rows = if is_store && !shape.is_scalar() { tile.rows as f32 } else { self.rows(address) };
        let is_near = matches!(self.function[address].ty.space(), Some(Space::Local | Space::Private));
        // What moving a whole register costs; beyond the first cache it is more.
        let whole = if is_store { 1.0 } else { 0.5 } * if is_near { 1.0 } else { 3.0 };
        let (count, registers) = (ty.lanes() as f32, self.registers(ty.element(), tile.width));
        let elements = shape.stride().map(|stride| stride.unsigned_abs() as f32 / ty.element().bytes() as f32);
        let each_part = match elements {
            _ if shape.is_scalar() => {
                return rows * if tile.width > 1 { 0.5 * count } else { 0.5 * self.registers(ty, 1) };
            }
            Some(0.0) => 1.5 * count,
            _ if is_transposed(self.function, &self.plan.shapes, tile, abilities, address, ty) => {
                tile.width as f32 * if is_store { 2.2 } else { 1.4 } / rows + 0.7 * registers * rows.log2()
            }
            _ if Butterfly::find(self.function, &self.plan.shapes, address, ty, tile.width).is_some() => 4.0 * count,
            Some(elements) if tile.width == 1 && elements <= count => (whole * ty.bytes() as f32 / 64.0).max(0.5),
            _ if tile.width == 1 => 0.8 * self.registers(ty, 1) + if is_store { 0.7 } else { 0.0 },
            Some(elements) if elements <= count.max(abilities.max_interleave as f32) => {
                let shuffles = if elements > 1.0 { 0.7 * count * elements.log2().max(elements / count) } else { 0.0 };
                registers * (whole * elements + shuffles) + if shape.is_likely() { 2.0 } else { 0.0 }
            }
            _ if let Some(window) = self.window(address, ty).filter(|_| !is_store) => {
                2.0 + (0.5 + 0.5 * window.registers as f32) * count * registers
            }
            _ if !is_store && abilities.gather && ty.bytes() == 4 => 1.1 * tile.width as f32 + count,
            _ => tile.width as f32 * if is_store { 2.2 } else { 1.4 } + 0.7 * count * count.log2(),
        };
        rows * tile.parts as f32 * each_part
    }

    pub(super) fn window(&self, address: Value, ty: Type) -> Option<Window> {
        Window::find(self.function, &self.plan.shapes, self.plan.tile.width, self.setting.abilities(), address, ty)
    }

    pub(super) fn exit(&self, block: Block) -> f32 {
        let edges = self.function[block].exit.edges();
        if !self.plan.shapes.is_divergent(block) {
            return 0.4;
        }
        let blends = edges.iter().map(|edge| edge.args.len()).sum::<usize>() as f32 / 2.0;
        // A few lanes take their branch as unpredictably as one does.
        let surprise = if self.plan.tile.lanes() * self.plan.tile.rows <= 8 { 3.0 } else { 1.0 };
        surprise + 0.45 * self.plan.tile.vectors() as f32 * (1.5 * edges.len() as f32 + blends)
    }
}
