//! Samplers and images: the device's limits on them, and a constant sampler for every read.

use crate::choices::{expand, origins, return_if};
use crate::library::MAKE_SAMPLER;
use cruller_bindings::{IntPredicate::LLVMIntEQ, Module, Place, Value};
use cruller_format::program::{ArgKind, ImageAccess, KernelInfo};
use cruller_format::target::Slots;
use std::collections::BTreeSet;

const SAMPLER_BITS: &str = "__cruller_sampler_bits";

/// The bits of a sampler that is made from a constant.
fn constant_bits(sampler: Value) -> Option<u64> {
    sampler.callee().filter(|callee| callee.name() == MAKE_SAMPLER).and_then(|_| sampler.operand(0).int())
}

/// `reached` are the kernel's functions. Equal constant samplers share a slot.
pub fn check(module: &Module, kernel: &KernelInfo, reached: &[Value], slots: Slots) -> Result<(), String> {
    let made = module.calls(MAKE_SAMPLER).into_iter().filter(|call| reached.contains(&call.block().function()));
    let constants: BTreeSet<_> = made.filter_map(constant_bits).collect();
    let count = |test: &dyn Fn(ArgKind) -> bool| kernel.args.iter().filter(|arg| test(arg.kind)).count();
    let images = count(&|kind| matches!(kind, ArgKind::Image { .. }));
    let read = count(&|kind| matches!(kind, ArgKind::Image { access: ImageAccess::Read, .. }));
    let needs = [
        (constants.len() + count(&|kind| kind == ArgKind::Sampler), "samplers", "SAMPLERS", slots.samplers),
        (read, "read-only images", "READ_IMAGE_ARGS", slots.read_images),
        (images - read, "writable images", "WRITE_IMAGE_ARGS", slots.write_images),
    ];
    needs.into_iter().find(|&(used, .., most)| used > most as usize).map_or(Ok(()), |(used, what, limit, most)| {
        Err(format!("the kernel '{}' uses {used} {what}, and CL_DEVICE_MAX_{limit} is {most}", kernel.name))
    })
}

/// Turns each read whose sampler a condition chooses into a branch over reads. The built-ins must not be linked yet.
pub fn branch_over_samplers(module: &Module) {
    let is_sampler = |param: Value| param.ty().opaque_name().is_some_and(|name| name == "spirv.Sampler");
    let reads = module.functions().filter(|it| it.is_declaration() && it.params().nth(1).is_some_and(is_sampler));
    for call in reads.flat_map(Value::calls).collect::<Vec<_>>() {
        let (origins, read) = (origins(call.operand(1)), call.called());
        let constants: BTreeSet<_> = origins.values.iter().copied().filter_map(constant_bits).collect();
        if !origins.is_chosen || constants.is_empty() {
            continue;
        }
        let has_others = origins.values.iter().any(|&origin| constant_bits(origin).is_none());
        expand(module, call, |builder, args| {
            let bits = builder.call_named(SAMPLER_BITS, module.context.int(32), &[args[1]]);
            for name in ["memory", "nounwind", "willreturn"] {
                bits.called().add_attribute(Place::Function, module.context.attribute(name, 0));
            }
            for constant in constants.into_iter().map(|constant| bits.ty().constant(constant)) {
                return_if(builder, builder.compare(LLVMIntEQ, bits, constant), || {
                    builder.call(read, &[args[0], builder.call_named(MAKE_SAMPLER, args[1].ty(), &[constant]), args[2]])
                });
            }
            _ = if has_others { builder.give(builder.call(read, args)) } else { builder.unreachable() };
        });
    }
}
