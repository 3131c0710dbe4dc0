//! Arithmetic, logic and comparisons.

use crate::library::{signed, unsigned, with_sign};
use crate::types::{self, Ty};
use crate::{Id, Operands, Origin, Result, Translator, Value};
use spirv::{Decoration, Op};
use std::rc::Rc;

fn opcode(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IAdd => "add",
        ISub => "sub",
        IMul => "mul",
        UDiv => "udiv",
        SDiv => "sdiv",
        UMod => "urem",
        SRem => "srem",
        FDiv => "fdiv",
        BitwiseOr | LogicalOr => "or",
        BitwiseAnd | LogicalAnd => "and",
        BitwiseXor => "xor",
        ShiftLeftLogical => "shl",
        ShiftRightLogical => "lshr",
        ShiftRightArithmetic => "ashr",
        _ => return None,
    })
}

fn comparison(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IEqual | LogicalEqual | PtrEqual => "icmp eq",
        INotEqual | LogicalNotEqual | PtrNotEqual => "icmp ne",
        UGreaterThan => "icmp ugt",
        SGreaterThan => "icmp sgt",
        UGreaterThanEqual => "icmp uge",
        SGreaterThanEqual => "icmp sge",
        ULessThan => "icmp ult",
        SLessThan => "icmp slt",
        ULessThanEqual => "icmp ule",
        SLessThanEqual => "icmp sle",
        FOrdEqual => "fcmp oeq",
        FUnordEqual => "fcmp ueq",
        FOrdNotEqual | LessOrGreater => "fcmp one",
        FUnordNotEqual => "fcmp une",
        FOrdLessThan => "fcmp olt",
        FUnordLessThan => "fcmp ult",
        FOrdGreaterThan => "fcmp ogt",
        FUnordGreaterThan => "fcmp ugt",
        FOrdLessThanEqual => "fcmp ole",
        FUnordLessThanEqual => "fcmp ule",
        FOrdGreaterThanEqual => "fcmp oge",
        FUnordGreaterThanEqual => "fcmp uge",
        Ordered => "fcmp ord",
        Unordered => "fcmp uno",
        _ => return None,
    })
}

impl Translator {
    pub(crate) fn binary(&mut self, opcode: &str, left: &Value, right: &Value) -> Value {
        self.emit(&left.ty, format!("{opcode} {left}, {}", right.text))
    }

    pub(crate) fn compare(&mut self, comparison: &str, left: &Value, right: &Value) -> Value {
        self.emit(&left.ty.ints(1), format!("{comparison} {left}, {}", right.text))
    }

    pub(crate) fn select(&mut self, condition: &Value, then: &Value, otherwise: &Value) -> Value {
        self.emit(&then.ty, format!("select {condition}, {then}, {otherwise}"))
    }

    pub(crate) fn arithmetic(&mut self, op: Op, ty: &Ty, id: Id, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        let promises = [(Decoration::NoSignedWrap, " nsw"), (Decoration::NoUnsignedWrap, " nuw")];
        let promises: std::string::String =
            promises.into_iter().filter(|promise| self.header.has(id, promise.0)).map(|promise| promise.1).collect();
        let may_fuse = !self.header.forbids_contraction && !self.header.has(id, Decoration::NoContraction);
        Ok(Some(match (op, args) {
            (_, [left, right]) if let Some(comparison) = comparison(op) => self.compare(comparison, left, right),
            (_, [left, right]) if let Some(opcode) = opcode(op) => {
                let mut right = right.clone();
                if opcode.contains("sh") {
                    // As in OpenCL C. In LLVM, a shift by too much would spoil all that depends on it.
                    right = self.resize(&right, ty, false);
                    right = self.binary("and", &right, &Value::splat(ty, ty.bits().saturating_sub(1)));
                }
                self.binary(&format!("{opcode}{promises}"), left, &right)
            }
            (SNegate, [value]) => self.binary(&format!("sub{promises}"), &Value::zero(ty), value),
            (Not | LogicalNot, [value]) => self.binary("xor", value, &Value::splat(ty, -1)),
            (FNegate, [value]) => self.negate(value),
            (FMul, [left, right]) => self.multiply(left, right, may_fuse),
            (VectorTimesScalar, [vector, scalar]) => {
                let factor = self.construct(ty, &vec![scalar.clone(); ty.lanes() as usize])?;
                self.multiply(vector, &factor, may_fuse)
            }
            (FAdd | FSub, [left, right]) => self.add(left, right, op == FSub, may_fuse && self.body.is_open()),
            (FRem | FMod | SMod, [left, right]) => self.remainder(op, left, right)?,
            (Dot, [left, right]) if left.ty.lanes() <= 4 => self.builtin("dot", ty, &[signed(left), signed(right)])?,
            (Dot, [left, right]) => {
                let products = self.binary("fmul", left, right);
                let products = self.parts(&products)?.into_iter();
                products.reduce(|sum, product| self.binary("fadd", &sum, &product)).expect("a vector has elements")
            }
            (IAddCarry | ISubBorrow, [left, right]) => {
                let result = self.binary(if op == IAddCarry { "add" } else { "sub" }, left, right);
                let carry = self.compare("icmp ult", if op == IAddCarry { &result } else { left }, right);
                let carry = self.resize(&carry, &left.ty, false);
                self.construct(ty, &[result, carry])?
            }
            (UMulExtended | SMulExtended, [left, right]) => {
                let high =
                    self.builtin("mul_hi", &left.ty, &[left, right].map(|it| with_sign(it, op == SMulExtended)))?;
                let low = self.binary("mul", left, right);
                self.construct(ty, &[low, high])?
            }
            (BitCount, [value]) => {
                let count = self.intrinsic("ctpop", &value.ty, &[value]);
                self.resize(&count, ty, false)
            }
            (BitReverse, [value]) => self.intrinsic("bitreverse", ty, &[value]),
            (BitFieldInsert | BitFieldSExtract | BitFieldUExtract, [values @ .., offset, count]) => {
                let field = [offset, count].map(|number| self.resize(number, &types::int(32), false));
                let name = match op {
                    BitFieldInsert => "bitfield_insert",
                    BitFieldSExtract => "bitfield_extract_signed",
                    _ => "bitfield_extract_unsigned",
                };
                self.builtin(name, ty, &values.iter().chain(&field).map(unsigned).collect::<Vec<_>>())?
            }
            (Any | All, [vector]) => {
                // LLVM's back end passes the integers of OpenCL C's functions on as they are.
                let flags = if vector.ty.bits() > 1 {
                    self.compare("icmp slt", vector, &Value::zero(&vector.ty))
                } else {
                    vector.clone()
                };
                let (opcode, lanes) = (if op == Any { "or" } else { "and" }, self.lanes(&flags)?.into_iter());
                lanes.reduce(|all, lane| self.binary(opcode, &all, &lane)).expect("a value has a lane")
            }
            (IsNan, [value]) => self.compare("fcmp uno", value, value),
            (IsInf, [value]) => self.intrinsic("is.fpclass", ty, &[value, &Value::uint(0x204)]),
            (IsFinite, [value]) => self.intrinsic("is.fpclass", ty, &[value, &Value::uint(0x1f8)]),
            (IsNormal, [value]) => self.intrinsic("is.fpclass", ty, &[value, &Value::uint(0x108)]),
            (SignBitSet, [value]) => {
                let bits = self.cast("bitcast", value, &value.ty.ints(value.ty.bits()));
                self.compare("icmp slt", &bits, &Value::zero(&bits.ty))
            }
            (Select, [condition, then, otherwise]) => self.select(condition, then, otherwise),
            (CopyObject, [value]) | (ExpectKHR, [value, _]) => value.clone(),
            _ => return Ok(None),
        }))
    }

    fn negate(&mut self, value: &Value) -> Value {
        self.emit(&value.ty, format!("fneg {value}"))
    }

    fn multiply(&mut self, left: &Value, right: &Value, may_fuse: bool) -> Value {
        let product = self.binary("fmul", left, right);
        if may_fuse {
            Value { origin: Origin::Product(Rc::new([left.clone(), right.clone()])), ..product }
        } else {
            product
        }
    }

    /// Contracts where clang would: the left operand first.
    fn add(&mut self, left: &Value, right: &Value, subtracts: bool, may_fuse: bool) -> Value {
        let mut with_sign = |value: &Value| if subtracts { self.negate(value) } else { value.clone() };
        let [a, b, c] = match (&left.origin, &right.origin) {
            (Origin::Product(factors), _) if may_fuse => [factors[0].clone(), factors[1].clone(), with_sign(right)],
            (_, Origin::Product(factors)) if may_fuse => [with_sign(&factors[0]), factors[1].clone(), left.clone()],
            _ => return self.binary(if subtracts { "fsub" } else { "fadd" }, left, right),
        };
        self.intrinsic("fmuladd", &left.ty, &[&a, &b, &c])
    }

    /// `FRem` has the dividend's sign, and the others have the divisor's.
    fn remainder(&mut self, op: Op, left: &Value, right: &Value) -> Result<Value> {
        let (rest, [differs, less, add]) = match op {
            Op::SMod => (self.binary("srem", left, right), ["icmp ne", "icmp slt", "add"]),
            _ if !self.body.is_open() => (self.binary("frem", left, right), ["fcmp one", "fcmp olt", "fadd"]),
            _ => (self.builtin("fmod", &left.ty, &[signed(left), signed(right)])?, ["fcmp one", "fcmp olt", "fadd"]),
        };
        if op == Op::FRem {
            return Ok(rest);
        }
        let zero = Value::zero(&left.ty);
        let [is_rest_negative, is_divisor_negative] = [&rest, right].map(|value| self.compare(less, value, &zero));
        let signs_differ = self.binary("xor", &is_rest_negative, &is_divisor_negative);
        let is_not_zero = self.compare(differs, &rest, &zero);
        let (wraps, wrapped) = (self.binary("and", &signs_differ, &is_not_zero), self.binary(add, &rest, right));
        Ok(self.select(&wraps, &wrapped, &rest))
    }

    /// The inputs are four bytes, as a vector or packed, so their product is exact in 32 bits.
    pub(crate) fn integer_dot(&mut self, op: Op, ty: &Ty, mut operands: Operands) -> Result<Value> {
        use Op::*;
        let signs = [!matches!(op, UDot | UDotAccSat), matches!(op, SDot | SDotAccSat)];
        let (bytes, mut args) = (types::vector(types::int(8), 4), Vec::new());
        for (value, is_signed) in self.values(operands.take(2)?)?.iter().zip(signs) {
            args.push(with_sign(&self.cast("bitcast", value, &bytes), is_signed));
        }
        let product = self.builtin("dot", &types::int(32), &args)?;
        if matches!(op, SDot | UDot | SUDot) {
            return Ok(self.resize(&product, ty, signs[0]));
        }
        let wide = types::int(ty.bits().max(32));
        let [product, start] = [product, self.value(operands.word()?)?].map(|it| self.resize(&it, &wide, signs[0]));
        let sum = self.intrinsic(if signs[0] { "sadd.sat" } else { "uadd.sat" }, &wide, &[&product, &start]);
        self.convert(with_sign(&sum, signs[0]), ty, signs[0], "_sat")
    }
}
