//! Calls: of the kernel's own functions, of LLVM's intrinsics and of the library's primitives.

use super::memory::Filling;
use super::{Importer, Leaves, import_type, unsupported};
use crate::collectives;
use crate::gpu::IMAGE_INSTRUCTION;
use crate::kernel_info::by_value_type;
use crate::library::{MAKE_SAMPLER, primitive};
use crate::optimize::launch::LOW_SUFFIX;
use cruller_bindings::{self as llvm, Place, names};
use cruller_format::launch::ImageArg;
use cruller_ir::*;
use smallvec::smallvec;
use std::mem::offset_of;

/// Intrinsics that only tell LLVM something.
const HINTS: [&str; 8] =
    ["lifetime", "assume", "experimental.noalias", "invariant", "prefetch", "donothing", "sideeffect", "trap"];

impl Importer<'_, '_> {
    pub(super) fn call(&mut self, call: llvm::Value) -> Result<Leaves, String> {
        let callee = call.callee().ok_or_else(|| unsupported(call))?;
        let name = callee.name();
        if name.strip_prefix("llvm.").is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint))) {
            return Ok(Leaves::new());
        }
        let args = call.arguments().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()?;
        if name.starts_with("llvm.") {
            return self.intrinsic(call, without_overloads(&name), &args);
        }
        let ty = import_type(call.ty())?;
        Ok(smallvec![match (self.symbols.functions.get(&callee), primitive(callee)) {
            (Some(&function), _) => {
                let args: Vec<_> =
                    args.into_iter().zip(0..).map(|(arg, index)| self.argument(callee, index, arg)).collect();
                self.build.push(Op::Call(function), ty, &args)
            }
            (_, Some(name)) => self.primitive(&name, ty, &args).ok_or_else(|| unsupported(call))?,
            _ if name == MAKE_SAMPLER => args[0],
            _ => return Err(unsupported(call)),
        }])
    }

    /// The caller copies a struct that it passes by value.
    fn argument(&mut self, callee: llvm::Value, index: u32, arg: Value) -> Value {
        let Some(ty) = by_value_type(callee, index) else { return arg };
        let (size, least) = (self.symbols.source.size_of(ty), self.symbols.source.alignment_of(ty));
        let alignment = callee.attribute(Place::Param(index), "align").map_or(least, |align| align.number() as u32);
        let (copy, size) = (self.new_slot(size, alignment), self.build.i64(size));
        self.fill(copy, Filling::Copy(arg, false), size, alignment);
        copy
    }

    fn primitive(&mut self, name: &str, ty: Type, args: &[Value]) -> Option<Value> {
        let build = &mut self.build;
        if let Ok(query) = name.trim_end_matches(LOW_SUFFIX).replace('_', "").parse() {
            let dimension = args.first().map_or(Some(0), |&dimension| build.function.constant(dimension))?;
            let whole = build.query(query, dimension as usize);
            return Some(build.cast(CastOp::Trunc, whole, ty));
        }
        if let Some(offset) = name.strip_prefix("image_").and_then(image_field) {
            let address = build.offset_by(args[0], offset as i64);
            return Some(build.load(ty, address, Access::aligned(ty.bytes())));
        }
        let (op, args) = match name {
            "barrier" => (Op::Barrier, &[][..]),
            "sub_group_barrier" => (Op::SubGroupBarrier, args),
            "sub_group_shuffle" => (Op::SubGroupShuffle, args),
            "ballot" => (Op::Ballot, args),
            "printf" => (Op::Printf, args),
            "count" => {
                let counter = Counter::Flow(build.function.constant(args[0])? as u32);
                let count = build.function.add_value(Op::Count(counter), ty, &args[1..]);
                let (known, body) = (build.function.constant(args[1]), &mut build.function[build.block].body);
                match known {
                    Some(0) => {}
                    // After a barrier, it would keep the group from taking the block's branch as one.
                    Some(_) => body.insert(0, count),
                    None => body.push(count),
                }
                return Some(count);
            }
            "clock" => (Op::Clock, args),
            "collective_memory" => {
                let start = build.push(Op::Area(Area::Local), ty, &[]);
                let offset = build.i64(collectives::memory_start(self.symbols.locals_size));
                return Some(build.push(Op::Offset, ty, &[start, offset]));
            }
            _ if let Some((kind, op)) = name.strip_prefix("collective_").and_then(|rest| rest.split_once('_')) => {
                (Op::Collective(kind.parse().ok()?, op.parse().ok()?), args)
            }
            "rsqrt" => (Op::Unary(UnaryOp::Rsqrt), args),
            "mul_high" => (Op::Binary(BinaryOp::UMulHigh), args),
            "scale" => (Op::Binary(BinaryOp::FScale), &args[..2]),
            "native_rsqrt" => (Op::Unary(UnaryOp::NativeRsqrt), args),
            "native_recip" => (Op::Unary(UnaryOp::NativeRecip), args),
            "native_sqrt" | "native_exp2" | "native_log2" | "native_sin" | "native_cos" => {
                (name.replace('_', "").parse().ok()?, args)
            }
            "group_fence" => (Op::GroupFence, args),
            _ if let Some((op, _types)) =
                name.strip_prefix(IMAGE_INSTRUCTION).and_then(|rest| rest.split_once(' ')) =>
            {
                (op.parse().ok()?, args)
            }
            "is_local" => (Op::InSpace(Space::Local), args),
            "is_private" => (Op::InSpace(Space::Private), args),
            _ if name == "sampler_bits" || name.starts_with("make_image") => return Some(args[0]),
            _ => return None,
        };
        Some(build.push(op, ty, args))
    }

    fn intrinsic(&mut self, call: llvm::Value, name: &str, args: &[Value]) -> Result<Leaves, String> {
        if let Some(operation) = name.strip_suffix(".with.overflow") {
            return Ok(with_overflow(&mut self.build, &operation["llvm.".len()..], args[0], args[1]));
        }
        let ty = import_type(call.ty())?;
        let alignment = |index| call.attribute(Place::Param(index), "align").map_or(1, |align| align.number() as u32);
        let build = &mut self.build;
        Ok(smallvec![match name {
            _ if let Some(op) = names::to_ir(names::INTRINSICS, name) => {
                let operands = if matches!(op, Op::Unary(_)) { &args[..1] } else { args };
                build.push(op, ty, operands)
            }
            "llvm.memset" | "llvm.memset.inline" => {
                self.fill(args[0], Filling::Byte(args[1]), args[2], alignment(0));
                return Ok(Leaves::new());
            }
            "llvm.memcpy" | "llvm.memcpy.inline" | "llvm.memmove" => {
                self.fill(
                    args[0],
                    Filling::Copy(args[1], name == "llvm.memmove"),
                    args[2],
                    alignment(0).min(alignment(1)),
                );
                return Ok(Leaves::new());
            }
            "llvm.fptosi.sat" => build.cast(CastOp::FToS, args[0], ty),
            "llvm.fptoui.sat" => build.cast(CastOp::FToU, args[0], ty),
            "llvm.canonicalize" | "llvm.expect" => args[0],
            "llvm.scmp" | "llvm.ucmp" => {
                let less = if name == "llvm.scmp" { Predicate::SLt } else { Predicate::ULt };
                let [above, below] = [(args[1], args[0]), (args[0], args[1])].map(|(left, right)| {
                    let holds = build.compare(less, left, right);
                    build.cast(CastOp::ZExt, holds, ty)
                });
                build.binary(BinaryOp::Sub, above, below)
            }
            "llvm.is.fpclass" => is_in_classes(build, args[0], call.operand(1).constant_bits()),
            _ if let Some(op) =
                name.strip_prefix("llvm.vector.reduce.").and_then(|op| op.parse().ok()).filter(|_| args.len() == 1) =>
            {
                let elements = build.elements(args[0]);
                elements.into_iter().reduce(|left, right| build.binary(op, left, right)).expect("a vector has elements")
            }
            _ => return Err(unsupported(call)),
        }])
    }
}

/// `llvm.sadd.sat.v4i32` is `llvm.sadd.sat`.
fn without_overloads(name: &str) -> &str {
    let overloads =
        name.match_indices('.').find(|&(at, _)| name[at + 1..].chars().nth(1).is_some_and(|it| it.is_ascii_digit()));
    &name[..overloads.map_or(name.len(), |(at, _)| at)]
}

fn image_field(name: &str) -> Option<usize> {
    Some(match name {
        "address" => offset_of!(ImageArg, address),
        "row_pitch" => offset_of!(ImageArg, row_pitch),
        "slice_pitch" => offset_of!(ImageArg, slice_pitch),
        "width" => offset_of!(ImageArg, width),
        "height" => offset_of!(ImageArg, height),
        "depth" => offset_of!(ImageArg, depth),
        "format" => offset_of!(ImageArg, format),
        _ => return None,
    })
}

/// Computes in twice the width, and sees whether the result survives the way back.
fn with_overflow(build: &mut Builder, operation: &str, left: Value, right: Value) -> Leaves {
    let (sign, op) = operation.split_at(1);
    let op = op.parse().expect("this is add, sub or mul");
    let (extend, wide) = (if sign == "s" { CastOp::SExt } else { CastOp::ZExt }, Type::int(2 * build.ty(left).bits()));
    let result = build.binary(op, left, right);
    let [left, right, extended] = [left, right, result].map(|value| build.cast(extend, value, wide));
    let exact = build.binary(op, left, right);
    smallvec![result, build.compare(Predicate::Ne, exact, extended)]
}

/// LLVM's classes, from the lowest bit: two of NaN, then infinite, normal, subnormal and zero below zero,
/// then the same in reverse above.
fn is_in_classes(build: &mut Builder, value: Value, classes: u64) -> Value {
    let ty = build.ty(value);
    let (sign, infinity) = (1 << (ty.bits() - 1), BinaryOp::FMin.identity(ty));
    let normal = infinity & infinity.wrapping_neg();
    let quiet = infinity + normal / 2;
    let bits = build.bit_cast(value, ty.as_int());
    let magnitude = build.binary_with(BinaryOp::And, bits, sign - 1);
    let mut tests = vec![(0, magnitude, infinity + 1..quiet), (1, magnitude, quiet..sign)];
    for (step, range) in [0..1, 1..normal, normal..infinity, infinity..infinity + 1].into_iter().enumerate() {
        let (positive, negative) = (6 + step, 5 - step);
        if classes >> positive & classes >> negative & 1 == 1 {
            tests.push((positive, magnitude, range));
        } else {
            tests.extend([(negative, bits, sign + range.start..sign + range.end), (positive, bits, range)]);
        }
    }
    let mut result = build.constant(Type::BOOL.with_lanes(ty.lanes()), 0);
    for (_, subject, range) in tests.into_iter().filter(|test| classes >> test.0 & 1 == 1) {
        let past_start = build.binary_with(BinaryOp::Sub, subject, range.start);
        let inside = build.compare_with(Predicate::ULt, past_start, range.end - range.start);
        result = build.binary(BinaryOp::Or, result, inside);
    }
    result
}
