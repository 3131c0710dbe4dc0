//! Tells LLVM what is known of the launch: sizes, the ranges of ids, and which buffers are apart.

use crate::library::primitive;
use crate::space_of;
use cruller_bindings::{Builder, Module, Opcode, Place, Type, Value};
use cruller_format::code::{SMALL_LIMIT, Specialization};
use cruller_format::program::{ArgKind, KernelInfo};
use cruller_ir::Space;

const LOCAL_ID: &str = "_Z12get_local_idj";
/// No device has larger groups.
const MAX_GROUP_SIZE: u64 = 1 << 16;
/// Added to a query's name for its low 32 bits, which LLVM cannot fold into shifts and masks of the whole.
pub const LOW_SUFFIX: &str = "_low";

pub fn apply(module: &Module, entry: Value, info: &KernelInfo, known: Option<&Specialization>) {
    if known.is_some_and(|known| known.uniform_groups && known.small) {
        find_global_ids(module);
    }
    narrow_truncated_ids(module);
    for function in module.functions() {
        let Some(name) = primitive(function) else { continue };
        for call in function.calls() {
            let dimension = call.arguments().next().and_then(Value::int);
            if let Some(fact) = dimension.and_then(|dimension| fact(&name, dimension as usize, info, known)) {
                state(module, call, &name, fact);
            }
        }
    }
    separate_buffers(module, entry, info, known.is_some_and(|known| known.distinct_buffers));
}

/// For a device whose ids and sizes all fit in 32 bits.
pub fn bound_global_range(module: &Module) {
    for query in ["global_id", "global_offset", "global_size", "group_id", "num_groups"] {
        for call in module.calls(&format!("__cruller_{query}")) {
            let builder = Builder::new(module);
            builder.before(call);
            call.replace(builder.cast(Opcode::LLVMZExt, query_low(&builder, query, call.operand(0)), call.ty()));
        }
    }
}

enum Fact {
    Is(u64),
    Below(u64),
}

fn fact(query: &str, dimension: usize, info: &KernelInfo, known: Option<&Specialization>) -> Option<Fact> {
    let size =
        known.map(|known| known.local_size).or(info.required_group_size).and_then(|size| size.get(dimension).copied());
    let size = size.map(u64::from);
    let is_uniform = info.uniform_groups_only || known.is_some_and(|known| known.uniform_groups);
    let has_no_offset = known.is_some_and(|known| known.zero_offset);
    let is_flat = known.is_some_and(|known| known.global_at_least.get(dimension) == Some(&1));
    let is_small = known.is_some_and(|known| known.small);
    Some(match (query, size) {
        ("enqueued_local_size", Some(size)) => Fact::Is(size),
        ("local_size", Some(size)) if is_uniform => Fact::Is(size),
        ("local_id", Some(1)) => Fact::Is(0),
        ("local_id", _) => Fact::Below(size.unwrap_or(MAX_GROUP_SIZE)),
        ("local_size" | "enqueued_local_size", _) => Fact::Below(MAX_GROUP_SIZE + 1),
        ("global_offset", _) if has_no_offset => Fact::Is(0),
        ("global_id", _) if is_flat && has_no_offset => Fact::Is(0),
        ("group_id", _) if is_flat => Fact::Is(0),
        ("global_size" | "num_groups", _) if is_flat => Fact::Is(1),
        ("group_id", Some(size)) if is_small => Fact::Below(SMALL_LIMIT / size + 1),
        ("global_id" | "global_id_low" | "global_offset" | "global_size" | "num_groups", _) if is_small => {
            Fact::Below(SMALL_LIMIT + 1)
        }
        _ => return None,
    })
}

fn state(module: &Module, call: Value, query: &str, fact: Fact) {
    let builder = Builder::new(module);
    builder.before(call);
    match fact {
        Fact::Is(number) => call.replace(call.ty().constant(number)),
        Fact::Below(end) => {
            let low = query_low(&builder, query, call.operand(0));
            low.add_attribute(Place::Result, module.context.range_attribute(32, end));
            call.replace(builder.cast(Opcode::LLVMZExt, low, call.ty()));
        }
    }
}

fn pure_query(builder: &Builder, query: &str, ty: Type, dimension: Value) -> Value {
    let call = builder.call_named(&format!("__cruller_{query}"), ty, &[dimension]);
    for name in ["memory", "nounwind", "willreturn", "speculatable"] {
        call.called().add_attribute(Place::Function, builder.module.context.attribute(name, 0));
    }
    call
}

fn query_low(builder: &Builder, query: &str, dimension: Value) -> Value {
    let name = format!("{}{LOW_SUFFIX}", query.trim_end_matches(LOW_SUFFIX));
    pure_query(builder, &name, builder.module.context.int(32), dimension)
}

/// `get_group_id(d) * get_local_size(d) + get_local_id(d)`, as code that came from CUDA has it. A kernel that asks
/// only for the global id lets its groups be merged.
fn find_global_ids(module: &Module) {
    let dimension_of = |value: Value, query: &str| {
        let call = if value.opcode() == Some(Opcode::LLVMTrunc) { value.operand(0) } else { value };
        call.callee().filter(|callee| callee.name() == query).and_then(|_| call.operand(0).int())
    };
    let both_ways = |value: Value, opcode| {
        let operands = (value.opcode() == Some(opcode)).then(|| (value.operand(0), value.operand(1)));
        operands.into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
    };
    let builder = Builder::new(module);
    let users = module.calls(LOCAL_ID).into_iter().flat_map(Value::users);
    let users = users.flat_map(|user| if user.opcode() == Some(Opcode::LLVMTrunc) { user.users() } else { vec![user] });
    for sum in users.collect::<Vec<_>>() {
        let found = both_ways(sum, Opcode::LLVMAdd).find_map(|(product, local)| {
            let dimension = dimension_of(local, LOCAL_ID)?;
            let is_origin = |(group, size)| {
                [dimension_of(group, "_Z12get_group_idj"), dimension_of(size, "_Z14get_local_sizej")]
                    == [Some(dimension); 2]
            };
            (dimension < 3 && both_ways(product, Opcode::LLVMMul).any(is_origin)).then_some(dimension)
        });
        let Some(dimension) = found else { continue };
        builder.before(sum);
        let dimension = module.context.int(32).constant(dimension);
        let [id, offset] =
            ["global_id", "global_offset"].map(|query| pure_query(&builder, query, module.context.int(64), dimension));
        let index = builder.binary(Opcode::LLVMSub, id, offset);
        sum.replace_uses(builder.cast(Opcode::LLVMTrunc, index, sum.ty()));
    }
}

/// `int i = get_global_id(0)`.
fn narrow_truncated_ids(module: &Module) {
    let builder = Builder::new(module);
    for call in
        module.calls("_Z13get_global_idj").into_iter().filter(|call| call.operand(0).int().is_some_and(|it| it < 3))
    {
        for user in call
            .users()
            .into_iter()
            .filter(|user| user.opcode() == Some(Opcode::LLVMTrunc) && user.ty().int_bits() == 32)
        {
            builder.before(user);
            user.replace(query_low(&builder, "global_id", call.operand(0)));
        }
    }
}

/// To LLVM, `noalias` also means that no call touches the memory, which is untrue of a barrier or a fence:
/// other work-items run there.
fn separate_buffers(module: &Module, entry: Value, info: &KernelInfo, distinct: bool) {
    let synchronizes = module.function(super::BARRIER).is_some()
        || module.function("__cruller_group_fence").is_some_and(|fence| !fence.calls().is_empty())
        || module.functions().flat_map(Value::instructions).any(|instruction| match instruction.instruction_opcode() {
            Opcode::LLVMFence => true,
            Opcode::LLVMLoad | Opcode::LLVMStore | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
                instruction.is_volatile() || instruction.opcode() == Some(Opcode::LLVMAtomicCmpXchg) || {
                    use cruller_bindings::Ordering::{LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingNotAtomic};
                    !matches!(instruction.ordering(), LLVMAtomicOrderingNotAtomic | LLVMAtomicOrderingMonotonic)
                }
            }
            _ => false,
        });
    if synchronizes {
        for function in module.functions().filter(|&function| function != entry && !function.is_declaration()) {
            for (param, index) in function.params().zip(0..) {
                if function.attribute(Place::Param(index), "noalias").is_some() && space_of(param) != Space::Private {
                    function.remove_attribute(Place::Param(index), "noalias");
                }
            }
        }
    }
    for (arg, index) in info.args.iter().zip(0..) {
        let attributes: &[_] = match arg.kind {
            ArgKind::Constant => &["noalias", "readonly"],
            ArgKind::Global if distinct && !synchronizes => &["noalias"],
            _ => &[],
        };
        attributes.iter().for_each(|name| entry.add_attribute(Place::Param(index), module.context.attribute(name, 0)));
    }
}
