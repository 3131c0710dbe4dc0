//! Where variables lie in memory, and the bytes that constants start with.

use crate::space_of;
use cruller_bindings::{Module, Opcode, Type, TypeKind, Value, ValueKind};
use cruller_format::program::ProgramData;
use cruller_ir::Space;
use std::collections::{HashMap, HashSet};

/// An array that starts on a cache line is read in whole vectors that cross none.
const CACHE_LINE: u32 = 64;

pub fn alignment(module: &Module, variable: Value) -> u32 {
    let declared = variable.alignment().max(module.alignment_of(variable.value_type()));
    if module.size_of(variable.value_type()) >= CACHE_LINE.into() { declared.max(CACHE_LINE) } else { declared }
}

/// Offsets, and the total size. The most aligned come first, so that a subset never takes more room.
fn lay_out(module: &Module, variables: impl Iterator<Item = Value>) -> (HashMap<Value, u64>, u64) {
    let mut variables: Vec<_> = variables.collect();
    variables.sort_by_key(|&variable| std::cmp::Reverse(alignment(module, variable)));
    let mut end = 0u64;
    let offsets = variables.into_iter().map(|variable| {
        let offset = end.next_multiple_of(alignment(module, variable).into());
        // No device has so much memory, and sums must not wrap.
        end = (offset + module.size_of(variable.value_type())).min(1 << 62);
        (variable, offset)
    });
    (offsets.collect(), end)
}

/// Places the local variables that these functions use.
pub fn lay_out_locals(module: &Module, functions: &[Value]) -> (HashMap<Value, u64>, u64) {
    fn is_used(value: Value, functions: &[Value]) -> bool {
        value.users().into_iter().any(|user| match user.kind() {
            ValueKind::LLVMInstructionValueKind => functions.contains(&user.block().function()),
            _ => is_used(user, functions),
        })
    }
    lay_out(module, module.globals().filter(|&global| space_of(global) == Space::Local && is_used(global, functions)))
}

pub fn private_size(module: &Module, functions: &[Value]) -> u64 {
    let instructions =
        functions.iter().filter_map(|function| function.first_block()).flat_map(|entry| entry.instructions());
    total_size(module, instructions.filter(|it| it.opcode() == Some(Opcode::LLVMAlloca)).map(Value::allocated_type))
}

pub fn total_size(module: &Module, types: impl Iterator<Item = Type>) -> u64 {
    types.map(|ty| module.size_of(ty)).fold(0, u64::saturating_add)
}

/// The program's data block: see [`ProgramData`]. It depends on no function's body.
pub struct ProgramLayout {
    pub offsets: HashMap<Value, u64>,
    size: u64,
}

impl ProgramLayout {
    pub fn new(module: &Module) -> Self {
        fn find_targets(constant: Value, targets: &mut Vec<Value>) {
            match constant.kind() {
                ValueKind::LLVMGlobalVariableValueKind => targets.push(constant),
                _ => constant.operands().for_each(|operand| find_targets(operand, targets)),
            }
        }
        let mut members = HashSet::new();
        for global in module.globals().filter(|&global| space_of(global) != Space::Local) {
            let mut targets = Vec::new();
            global.initializer().into_iter().for_each(|initializer| find_targets(initializer, &mut targets));
            if !global.is_read_only() || !targets.is_empty() {
                members.extend(targets.into_iter().chain([global]));
            }
        }
        let (offsets, size) = lay_out(module, module.globals().filter(|global| members.contains(global)));
        Self { offsets, size }
    }

    pub fn data(&self, module: &Module) -> Result<ProgramData, String> {
        let mut image = Image { module, offsets: &self.offsets, bytes: Vec::new(), pointers: Vec::new() };
        for variable in module.globals().filter(|global| self.offsets.contains_key(global)) {
            variable
                .initializer()
                .into_iter()
                .try_for_each(|initializer| image.write(self.offsets[&variable], initializer))?;
        }
        let globals = module.globals().filter(|&global| space_of(global) == Space::Global);
        Ok(ProgramData {
            size: self.size,
            alignment: self.offsets.keys().map(|&variable| alignment(module, variable)).max().unwrap_or(1).into(),
            initial: image.bytes,
            pointers: image.pointers,
            global_variable_size: total_size(module, globals.map(Value::value_type)),
        })
    }
}

/// The bytes of a constant that holds no address.
pub fn constant_bytes(module: &Module, constant: Value) -> Result<Vec<u8>, String> {
    let mut image = Image { module, offsets: &HashMap::new(), bytes: Vec::new(), pointers: Vec::new() };
    image.write(0, constant)?;
    image.bytes.resize(module.size_of(constant.ty()) as usize, 0);
    Ok(image.bytes)
}

/// The offset and type of each element or field.
pub fn members(module: &Module, ty: Type) -> Option<Vec<(u64, Type)>> {
    let repeated = |count| (0..count).map(|index| (index * module.size_of(ty.element()), ty.element())).collect();
    Some(match ty.kind() {
        TypeKind::LLVMArrayTypeKind => repeated(ty.array_length()),
        TypeKind::LLVMVectorTypeKind => repeated(ty.vector_size().into()),
        TypeKind::LLVMStructTypeKind => {
            (0..ty.field_count()).map(|field| (module.offset_of(ty, field), ty.field(field))).collect()
        }
        _ => return None,
    })
}

/// What a `getelementptr` adds: a constant, and indices with their scales.
pub fn address_terms(module: &Module, address: Value) -> (i64, Vec<(Value, u64)>) {
    let (mut constant, mut terms, mut ty) = (0i64, Vec::new(), address.indexed_type());
    for (depth, index) in address.operands().skip(1).enumerate() {
        if depth > 0 && ty.kind() == TypeKind::LLVMStructTypeKind {
            let field = index.constant_bits() as u32;
            constant = constant.wrapping_add(module.offset_of(ty, field) as i64);
            ty = ty.field(field);
            continue;
        }
        ty = if depth > 0 { ty.element() } else { ty };
        match index.int().map(|bits| cruller_ir::Type::int(index.ty().int_bits()).signed(bits)) {
            Some(count) => constant = constant.wrapping_add(count.wrapping_mul(module.size_of(ty) as i64)),
            None => terms.push((index, module.size_of(ty))),
        }
    }
    (constant, terms)
}

/// The bits of a float constant.
pub fn float_bits(module: &Module, constant: Value) -> u64 {
    constant.constant_bit_cast(module.context.int(8 * module.size_of(constant.ty()) as u32)).constant_bits()
}

struct Image<'a> {
    module: &'a Module<'a>,
    offsets: &'a HashMap<Value, u64>,
    bytes: Vec<u8>,
    pointers: Vec<u64>,
}

impl Image<'_> {
    fn write(&mut self, at: u64, constant: Value) -> Result<(), String> {
        let size = self.module.size_of(constant.ty()) as usize;
        let bytes = match constant.kind() {
            _ if constant.is_zero() || constant.is_undef() => return Ok(()),
            ValueKind::LLVMConstantDataArrayValueKind | ValueKind::LLVMConstantDataVectorValueKind => {
                constant.constant_data()
            }
            _ if let Some(members) = members(self.module, constant.ty()) => {
                let mut members = members.into_iter().zip(0..);
                return members
                    .try_for_each(|((offset, _), index)| self.write(at + offset, constant.constant_element(index)));
            }
            _ => self.number(at, constant)?.to_le_bytes()[..size.min(8)].to_vec(),
        };
        let at = at as usize;
        self.bytes.resize(self.bytes.len().max(at + bytes.len()), 0);
        self.bytes[at..][..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }

    /// A scalar's bits. An address is an offset into the block, and is noted.
    fn number(&mut self, at: u64, constant: Value) -> Result<u64, String> {
        use Opcode::*;
        match (constant.kind(), constant.opcode()) {
            _ if constant.is_zero() => Ok(0),
            (ValueKind::LLVMConstantIntValueKind, _) => Ok(constant.constant_bits()),
            (ValueKind::LLVMConstantFPValueKind, _) => Ok(float_bits(self.module, constant)),
            _ if let Some(&offset) = self.offsets.get(&constant) => {
                self.pointers.push(at);
                Ok(offset)
            }
            (_, Some(LLVMAddrSpaceCast | LLVMPtrToInt | LLVMIntToPtr)) => self.number(at, constant.operand(0)),
            (_, Some(LLVMGetElementPtr)) => {
                Ok(self.number(at, constant.operand(0))?.wrapping_add_signed(address_terms(self.module, constant).0))
            }
            _ => Err(format!("this initialiser is not supported: {constant}")),
        }
    }
}
