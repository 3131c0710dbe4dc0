//! Reads a kernel's signature and attributes.

use crate::call_graph::source_name;
use crate::data::lay_out_locals;
use crate::{collectives, number_of, space_of};
use cruller_bindings::{Module, Opcode, Place, Type, TypeKind, Value};
use cruller_format::launch::ImageArg;
use cruller_format::program::{ArgInfo, ArgKind, ImageAccess, ImageShape, KernelInfo};
use cruller_format::target::Target;
use cruller_ir::Space;

pub const FLUSH_DENORMALS: &str = "cruller-flush-denormals";
const REQUIRED_SIZE: &str = "reqd_work_group_size";
const KERNEL_CONVENTION: u32 = 76;

pub fn is_kernel(function: Value) -> bool {
    function.convention() == KERNEL_CONVENTION && !function.is_declaration()
}

/// The type of a struct or union that is passed by value, as a pointer to a copy.
pub fn by_value_type(function: Value, index: u32) -> Option<Type> {
    function.attribute(Place::Param(index), "byval").map(|attribute| attribute.ty())
}

/// What the driver and the back ends must agree on. The kernel reaches the functions in `reached`.
pub fn describe(module: &Module, kernel: Value, reached: &[Value], target: &Target) -> Result<KernelInfo, String> {
    let texts = |name| kernel.metadata(name).map(|list| list.into_iter().map(Value::text).collect::<Vec<_>>());
    let names = texts("kernel_arg_name");
    let [types, base_types, qualifiers, accesses] =
        ["kernel_arg_type", "kernel_arg_base_type", "kernel_arg_type_qual", "kernel_arg_access_qual"]
            .map(|name| texts(name).unwrap_or_default());

    let (mut args, mut end) = (Vec::new(), 0u32);
    for (index, param) in kernel.params().enumerate() {
        let plain = |ty| {
            (ArgKind::Value { size: module.size_of(ty) as u32 }, module.size_of(ty) as u32, module.alignment_of(ty))
        };
        let (kind, size, alignment) = match (by_value_type(kernel, index as u32), param.ty().opaque_name().as_deref()) {
            (Some(ty), _) => {
                let declared = kernel.attribute(Place::Param(index as u32), "align").map_or(1, |align| align.number());
                let (kind, size, alignment) = plain(ty);
                (kind, size, alignment.max(declared as u32))
            }
            (_, Some("spirv.Sampler")) => (ArgKind::Sampler, 4, 4),
            (_, Some(_)) => (image(&base_types[index], &accesses[index])?, size_of::<ImageArg>() as u32, 8),
            _ if param.ty().kind() != TypeKind::LLVMPointerTypeKind => plain(param.ty()),
            _ => match space_of(param) {
                Space::Local => (ArgKind::Local, 8, 8),
                Space::Constant => (ArgKind::Constant, 8, 8),
                _ => (ArgKind::Global, 8, 8),
            },
        };
        let offset = end.next_multiple_of(alignment);
        end = offset + size;
        args.push(ArgInfo {
            kind,
            offset,
            name: names.as_ref().map(|names| names[index].clone()).unwrap_or_default(),
            type_name: types[index].clone(),
            is_const: qualifiers[index].contains("const"),
            is_restrict: qualifiers[index].contains("restrict"),
            is_volatile: qualifiers[index].contains("volatile"),
        });
    }
    let required_sub_group_size = numbers(kernel, "intel_reqd_sub_group_size").map(|size| size[0]);
    let sizes = target.machine.sub_group_sizes();
    if let Some(size) = required_sub_group_size.filter(|size| !sizes.contains(size)) {
        return Err(format!(
            "the kernel '{}' requires sub-groups of {size}, and the device has {sizes:?}",
            kernel.name()
        ));
    }
    let mut info = KernelInfo {
        name: kernel.name(),
        args,
        args_size: end,
        has_arg_info: names.is_some(),
        attributes: if kernel.attribute(Place::Function, "cruller-il").is_some() {
            String::new()
        } else {
            attributes(kernel)
        },
        required_group_size: numbers(kernel, REQUIRED_SIZE).and_then(|size| size.try_into().ok()),
        local_size: collectives::local_size(lay_out_locals(module, reached).1, reached),
        uniform_groups_only: kernel
            .attribute(Place::Function, "uniform-work-group-size")
            .is_some_and(|it| it.text() == "true"),
        flush_denormals: kernel.attribute(Place::Function, FLUSH_DENORMALS).is_some(),
        sub_group_size: required_sub_group_size.unwrap_or(if target.debug_flag("simd8") && sizes.contains(&8) {
            8
        } else {
            sizes[0]
        }),
        required_sub_group_size: required_sub_group_size.is_some(),
        required_sub_groups: numbers(kernel, "required_num_sub_groups").map_or(0, |count| count[0]),
        ..KernelInfo::default()
    };
    info.ignores_groups = ignores_groups(&info, reached);
    Ok(info)
}

fn ignores_groups(info: &KernelInfo, reached: &[Value]) -> bool {
    let concerns_groups = |function: &Value| {
        let name = source_name(*function);
        function.is_declaration() && ["group", "local", "barrier", "fence"].iter().any(|word| name.contains(word))
    };
    let has_local_memory = info.local_size > 0 || info.args.iter().any(|arg| arg.kind == ArgKind::Local);
    !has_local_memory && info.required_group_size.is_none() && !reached.iter().any(concerns_groups)
}

/// Whether a kernel that reaches these functions may use an address that is not derived from an argument or a variable.
pub fn follows_pointers(kernel: Value, functions: &[Value]) -> bool {
    fn holds_pointer(ty: Type) -> bool {
        match ty.kind() {
            TypeKind::LLVMPointerTypeKind => {
                [Space::Global, Space::Generic].map(number_of).contains(&ty.address_space())
            }
            TypeKind::LLVMArrayTypeKind => holds_pointer(ty.element()),
            TypeKind::LLVMStructTypeKind => (0..ty.field_count()).any(|field| holds_pointer(ty.field(field))),
            _ => false,
        }
    }
    let all = |opcode| functions.iter().flat_map(|it| it.instructions()).filter(move |it| it.opcode() == Some(opcode));
    let is_outside = |pointer: Value| !matches!(space_of(pointer), Space::Private | Space::Local);
    // A pointer in the kernel's own memory is one that it has put there, unless it came within a block.
    let is_copy = |call: &Value| {
        call.callee().is_some_and(|it| ["llvm.memcpy", "llvm.memmove"].iter().any(|name| it.name().starts_with(name)))
    };
    let takes_blocks = (0..kernel.param_count()).any(|index| by_value_type(kernel, index).is_some())
        || all(Opcode::LLVMCall).filter(is_copy).any(|copy| is_outside(copy.operand(1)));
    all(Opcode::LLVMLoad).any(|load| holds_pointer(load.ty()) && (takes_blocks || is_outside(load.operand(0))))
        || all(Opcode::LLVMIntToPtr).any(|it| holds_pointer(it.ty()) && !is_from_pointer(it.operand(0), 8))
}

/// Whether an integer is an address with some arithmetic done to it.
fn is_from_pointer(number: Value, depth: u32) -> bool {
    use Opcode::*;
    match number.opcode() {
        Some(LLVMPtrToInt) => true,
        Some(LLVMAdd | LLVMSub | LLVMAnd | LLVMOr) if depth > 0 => {
            number.operands().any(|it| is_from_pointer(it, depth - 1))
        }
        _ => false,
    }
}

fn image(type_name: &str, access: &str) -> Result<ArgKind, String> {
    let shape = match type_name {
        "image1d_t" => ImageShape::D1,
        "image1d_buffer_t" => ImageShape::D1Buffer,
        "image1d_array_t" => ImageShape::D1Array,
        "image2d_t" | "image2d_depth_t" => ImageShape::D2,
        "image2d_array_t" | "image2d_array_depth_t" => ImageShape::D2Array,
        "image3d_t" => ImageShape::D3,
        _ => return Err(format!("this device takes no kernel argument of type '{type_name}'")),
    };
    let access = match access {
        "write_only" => ImageAccess::Write,
        "read_write" => ImageAccess::ReadWrite,
        _ => ImageAccess::Read,
    };
    Ok(ArgKind::Image { shape, access })
}

fn numbers(kernel: Value, name: &str) -> Option<Vec<u32>> {
    Some(kernel.metadata(name)?.into_iter().map(|number| number.constant_bits() as u32).collect())
}

fn attributes(kernel: Value) -> String {
    let sizes = [REQUIRED_SIZE, "work_group_size_hint", "intel_reqd_sub_group_size"].into_iter().filter_map(|name| {
        let numbers: Vec<_> = numbers(kernel, name)?.iter().map(u32::to_string).collect();
        Some(format!("{name}({})", numbers.join(",")))
    });
    let hint = kernel
        .metadata("vec_type_hint")
        .map(|hint| format!("vec_type_hint({})", type_name(hint[0].ty(), !hint[1].is_zero())));
    sizes.chain(hint).collect::<Vec<_>>().join(" ")
}

fn type_name(ty: Type, signed: bool) -> String {
    match ty.kind() {
        TypeKind::LLVMVectorTypeKind => format!("{}{}", type_name(ty.element(), signed), ty.vector_size()),
        TypeKind::LLVMHalfTypeKind => "half".into(),
        TypeKind::LLVMFloatTypeKind => "float".into(),
        TypeKind::LLVMDoubleTypeKind => "double".into(),
        _ => {
            let name = ["char", "short", "int", "long"][ty.int_bits().div_ceil(8).ilog2().min(3) as usize];
            format!("{}{name}", if signed { "" } else { "u" })
        }
    }
}
