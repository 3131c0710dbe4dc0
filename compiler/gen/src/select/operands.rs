//! Where values are, and how an instruction reads them as the type that it needs.

use super::Selector;
use crate::machine::{Lanes, Reg};
use crate::views::View;
use cruller_gen_isa::{Operand, Place, Type};
use cruller_ir::{self as ir, Op, Value};

pub fn integer_type(bytes: u32, signed: bool) -> Type {
    [[Type::Ub, Type::B], [Type::Uw, Type::W], [Type::Ud, Type::D]][bytes.ilog2() as usize][usize::from(signed)]
}

pub fn float_type(ty: ir::Type) -> Type {
    [Type::Hf, Type::F, Type::Df][ty.bits().ilog2() as usize - 4]
}

/// What moves a value's bits unchanged.
pub fn raw_type(ty: ir::Type) -> Type {
    if ty == ir::Type::F64 { Type::Df } else { Type::D }
}

pub fn immediate(reg: Reg) -> Option<u64> {
    if let Place::Immediate(bits) = reg.operand.place { Some(bits) } else { None }
}

pub fn negated(reg: Reg) -> Reg {
    let ty = reg.operand.ty;
    match immediate(reg) {
        Some(bits) if ty.is_float() => Operand::immediate(bits ^ 1 << (8 * ty.size() - 1), ty).into(),
        Some(bits) => Operand::immediate(bits.wrapping_neg(), ty).into(),
        None => reg.map(Operand::negated),
    }
}

impl Selector<'_> {
    /// The register that a value is written to, as its raw type.
    pub(super) fn home(&mut self, value: Value) -> Reg {
        let leader = self.leaders[value].unwrap_or(value);
        if let Some((home, _)) = self.homes[leader] {
            return home;
        }
        let home = self.temporary(self.lanes(value), raw_type(self.ty(value)));
        self.code.variables[home.variable.expect("a temporary has a variable")].is_merged =
            self.leaders[value].is_some();
        self.homes[leader] = Some((home, 0));
        home
    }

    pub(super) fn float_home(&mut self, value: Value) -> Reg {
        let (home, ty) = (self.home(value), float_type(self.ty(value)));
        home.field(0, ty)
    }

    /// A value as it comes: narrow if it is a field, and with modifiers if it is a float.
    fn found(&mut self, value: Value) -> Reg {
        let ty = self.ty(value);
        match (&self.function[value].op, self.views.of(value)) {
            (&Op::Const(bits), _) if ty.is_bool() => Operand::d(-(bits as i32)).into(),
            (&Op::Const(bits), _) => Operand::immediate(bits, raw_type(ty)).into(),
            (Op::Undef, _) => Operand::immediate(0, raw_type(ty)).into(),
            (Op::Param, _) if let Some(source) = self.lowering.inputs.source(value) => self.input(source),
            (_, None | Some(View::Operands)) => self.home(value),
            (_, Some(View::Same(of))) => self.found(of),
            (_, Some(View::Field { of, start, bytes, signed })) => {
                self.field(of, start, integer_type(bytes.into(), signed))
            }
            (_, Some(View::Negated(of))) => negated(self.float(of)),
            (_, Some(View::Absolute(of))) => {
                let reg = self.float(of);
                self.in_register(reg).map(Operand::abs)
            }
            (_, Some(View::Element(of, index))) => match self.homes[of] {
                Some((first, step)) => first.plus(index * step),
                None => {
                    let double = self.raw(of);
                    self.in_register(double).field(4 * index as u8, Type::D)
                }
            },
        }
    }

    /// A copy in a register of its own.
    pub(super) fn copy(&mut self, reg: Reg, ty: Type) -> Reg {
        let lanes = if reg.stride() == 0 { Lanes::SCALAR } else { self.enabled() };
        let copy = self.temporary(lanes, ty);
        self.mov(lanes, copy, reg);
        copy
    }

    /// With no modifier, as its raw type, or as a narrower integer that extends to that.
    pub(super) fn raw(&mut self, value: Value) -> Reg {
        let mut reg = self.found(value);
        if reg.has_modifier() {
            reg = self.copy(reg, reg.operand.ty);
        }
        match reg.operand.ty {
            Type::F | Type::Ud => reg.retyped(Type::D),
            _ => reg,
        }
    }

    /// As a whole dword of this type.
    pub(super) fn dword(&mut self, value: Value, ty: Type) -> Reg {
        let reg = self.raw(value);
        if reg.operand.ty.size() < 4 { self.copy(reg, Type::D) } else { reg }.retyped(ty)
    }

    fn field(&mut self, of: Value, start: u8, ty: Type) -> Reg {
        let mut whole = self.raw(of);
        if let Some(bits) = immediate(whole) {
            let (narrow, bits) = (ir::Type::int(8 * ty.size() as u32), bits >> (8 * start));
            return match ty {
                Type::Hf => Operand::immediate(bits, ty),
                _ if ty.is_signed_integer() => Operand::d(narrow.signed(bits) as i32),
                _ => Operand::d((bits & narrow.mask()) as i32),
            }
            .into();
        }
        if whole.operand.ty.size() < usize::from(start) + ty.size() {
            whole = self.copy(whole, Type::D);
        }
        whole.field(start, ty)
    }

    /// An operand whose value is the integer's, read with or without a sign.
    pub(super) fn integer(&mut self, value: Value, signed: bool) -> Reg {
        let ty = self.ty(value);
        if matches!(ty.bits(), 8 | 16) {
            return self.field(value, 0, integer_type(ty.bytes(), signed));
        }
        let reg = self.raw(value);
        match reg.operand.ty {
            Type::Ub | Type::Uw => reg,
            Type::B | Type::W if signed => reg,
            Type::B | Type::W => self.copy(reg, Type::D).retyped(Type::Ud),
            _ => reg.retyped(integer_type(4, signed)),
        }
    }

    pub(super) fn float(&mut self, value: Value) -> Reg {
        match float_type(self.ty(value)) {
            Type::Hf => self.field(value, 0, Type::Hf),
            ty => {
                let reg = self.found(value);
                let reg = if reg.operand.ty.size() < 4 { self.copy(reg, Type::D) } else { reg }.retyped(ty);
                // Only a `mov` takes an immediate of 64 bits.
                if ty == Type::Df { self.in_register(reg) } else { reg }
            }
        }
    }

    pub(super) fn in_register(&mut self, reg: Reg) -> Reg {
        let (Some(bits), ty) = (immediate(reg), reg.operand.ty) else { return reg };
        let raw = if ty.size() == 8 { Type::Df } else { Type::D };
        let home = self.curbe.constant(&mut self.code, bits, raw.size() as u32);
        home.unwrap_or_else(|| self.copy(Operand::immediate(bits, raw).into(), raw)).retyped(ty)
    }

    /// A scalar, or consecutive elements in a register.
    pub(super) fn packed(&mut self, reg: Reg) -> Reg {
        if reg.stride() > 1 { self.copy(reg, reg.operand.ty) } else { self.in_register(reg) }
    }

    /// Sources for an operation that takes them either way round, with any immediate last.
    pub(super) fn either_way(&mut self, a: Reg, b: Reg) -> [Reg; 2] {
        if immediate(a).is_some() { [self.in_register(b), a] } else { [a, b] }
    }
}
