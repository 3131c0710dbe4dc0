//! What only GPUs ask of the front end: images and samplers that are named at compile time, explicit fences,
//! and quick divisions and square roots.

use crate::choices::origins;
use crate::entry::MAKE_IMAGE;
use crate::library::{MAKE_SAMPLER, primitive};
use cruller_bindings::Ordering::*;
use cruller_bindings::TypeKind::{LLVMDoubleTypeKind, LLVMFloatTypeKind, LLVMVectorTypeKind};
use cruller_bindings::{Builder, IntPredicate, Module, Opcode, Place, Value};
use cruller_ir::{ImageOp, Op, Sampler, Space};

/// A primitive whose name goes on with an operation of the IR in its text form, a space, and its types.
pub const IMAGE_INSTRUCTION: &str = "instruction ";

const MAY_ESTIMATE: &str = "cruller-may-estimate";

/// Replaces the image unit's primitives with ones that name their image and sampler. All that handles images must
/// have been inlined.
pub fn name_image_slots(module: &Module, entry: Value) -> Result<(), String> {
    let builder = Builder::new(module);
    for function in module.functions().collect::<Vec<_>>() {
        let Some(name) = primitive(function).and_then(|name| name.strip_prefix("unit_").map(String::from)) else {
            continue;
        };
        for call in function.calls().into_iter().filter(|call| call.block().function() == entry) {
            builder.before(call);
            let (image, args) = (image_index(call.operand(0))?, call.arguments().skip(1).collect::<Vec<_>>());
            let instruction = |op, args: &[Value]| instruction(&builder, call, Op::Image(op, image), args);
            let replacement = match name.split('_').next().unwrap_or_default() {
                "fetch" => instruction(ImageOp::Fetch, &args),
                "write" => instruction(ImageOp::Write, &args),
                "sample" => sample(&builder, entry, args[0], |with| instruction(ImageOp::Sample(with), &args[1..]))?,
                field => instruction(ImageOp::Query(field.parse().expect("the library names a field")), &[]),
            };
            call.replace(replacement);
        }
    }
    Ok(())
}

fn image_index(image: Value) -> Result<u16, String> {
    let index = |made: Value| made.callee()?.name().strip_prefix(MAKE_IMAGE)?.strip_prefix('.')?.parse().ok();
    let only = <[Value; 1]>::try_from(origins(image).values).ok();
    only.and_then(|[made]| index(made)).ok_or_else(|| "the kernel chooses an image at run time".into())
}

/// Reads with each sampler that this one may be, and picks the colour.
fn sample(builder: &Builder, entry: Value, sampler: Value, read: impl Fn(Sampler) -> Value) -> Result<Value, String> {
    let mut colour = None;
    for made in origins(sampler).values {
        let bits = made.callee().filter(|callee| callee.name() == MAKE_SAMPLER).map(|_| made.operand(0));
        let argument = |bits| entry.params().position(|param| param == bits).map(|at| Sampler::Argument(at as u16));
        let slot = bits.and_then(|bits| bits.int().map(|bits| Sampler::Bits(bits as u8)).or_else(|| argument(bits)));
        let (bits, slot) = bits.zip(slot).ok_or("the kernel computes a sampler at run time")?;
        let own = read(slot);
        colour = Some(colour.map_or(own, |other| {
            let actual = builder.call_named("__cruller_sampler_bits", bits.ty(), &[sampler]);
            builder.select(builder.compare(IntPredicate::LLVMIntEQ, actual, bits), own, other)
        }));
    }
    colour.ok_or_else(|| "the kernel uses a sampler that has no value".into())
}

fn instruction(builder: &Builder, model: Value, op: Op, args: &[Value]) -> Value {
    let types = args.iter().chain([&model]).map(|value| is_float(*value)).collect::<Vec<_>>();
    let call = builder.call_named(&format!("__cruller_{IMAGE_INSTRUCTION}{op} {types:?}"), model.ty(), args);
    // No kernel writes an image that it reads through the unit.
    let promises = ["nounwind", "willreturn"].into_iter().chain((!op.has_effect()).then_some("memory"));
    promises.for_each(|name| call.called().add_attribute(Place::Function, builder.module.context.attribute(name, 0)));
    call
}

fn is_float(value: Value) -> bool {
    let ty = value.ty();
    (if ty.kind() == LLVMVectorTypeKind { ty.element() } else { ty }).kind() == LLVMFloatTypeKind
}

/// Notes in a unit's functions that their float divisions and square roots need no correct rounding.
pub fn allow_estimates(module: &Module) {
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.add_attribute(Place::Function, module.context.text_attribute(MAY_ESTIMATE, ""));
    }
}

/// Replaces the divisions and square roots that allow it. That is done before LLVM can fold or inline any, so all
/// variants agree.
pub fn use_estimates(module: &Module) {
    let (builder, float) = (Builder::new(module), module.context.float());
    let functions = module.functions().filter(|it| it.attribute(Place::Function, MAY_ESTIMATE).is_some());
    for exact in functions.flat_map(Value::instructions).filter(|&it| is_float(it)).collect::<Vec<_>>() {
        let is_root = |callee: Value| callee.is_declaration() && callee.name().starts_with("_Z4sqrt");
        let (name, operands): (_, Vec<_>) = match exact.opcode() {
            Some(Opcode::LLVMFDiv) => ("cruller_estimate_quotient", exact.operands().collect()),
            _ if exact.callee().is_some_and(is_root) && !exact.operand(0).is_constant() => {
                ("cruller_estimate_root", exact.arguments().collect())
            }
            _ => continue,
        };
        builder.before(exact);
        let (ty, estimate) = (exact.ty(), |operands: &[Value]| builder.call_named(name, float, operands));
        let with_lane = |vector, lane: u32| {
            let lane = module.context.int(32).constant(lane.into());
            let elements: Vec<_> = operands.iter().map(|&operand| builder.extract(operand, lane)).collect();
            builder.insert(vector, estimate(&elements), lane)
        };
        exact.replace(if ty == float {
            estimate(&operands)
        } else {
            (0..ty.vector_size()).fold(ty.undef(), with_lane)
        });
    }
}

/// Spells out the order of atomics, which the IR does not keep.
pub fn fence_atomics(module: &Module) {
    let builder = Builder::new(module);
    for access in module.functions().flat_map(Value::instructions).collect::<Vec<_>>() {
        let (address, ordering) = match access.instruction_opcode() {
            Opcode::LLVMLoad | Opcode::LLVMAtomicRMW => (access.operand(0), access.ordering()),
            Opcode::LLVMStore => (access.operand(1), access.ordering()),
            Opcode::LLVMAtomicCmpXchg if !updates_float(access) => (access.operand(0), access.success_ordering()),
            _ => continue,
        };
        let (releases, acquires) = match ordering {
            LLVMAtomicOrderingRelease => (true, false),
            LLVMAtomicOrderingAcquire => (false, true),
            LLVMAtomicOrderingAcquireRelease | LLVMAtomicOrderingSequentiallyConsistent => (true, true),
            _ => continue,
        };
        for (place, _) in [(Some(access), releases), (access.next_instruction(), acquires)].iter().filter(|it| it.1) {
            builder.before(place.expect("a block ends in a terminator"));
            if crate::space_of(address) == Space::Local {
                builder.call_named("__cruller_group_fence", module.context.void(), &[]);
            } else {
                builder.fence(LLVMAtomicOrderingAcquireRelease, false);
            }
        }
    }
}

/// Only OpenCL 1.x's exchange has this order, and it has it only for the sake of locks.
fn updates_float(exchange: Value) -> bool {
    let new = exchange.operand(2);
    exchange.success_ordering() == LLVMAtomicOrderingAcquireRelease
        && new.opcode() == Some(Opcode::LLVMBitCast)
        && matches!(new.operand(0).ty().kind(), LLVMFloatTypeKind | LLVMDoubleTypeKind)
}
