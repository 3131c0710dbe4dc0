//! Translates an optimised LLVM module into the IR.

mod calls;
mod instructions;
mod memory;

use crate::call_graph::callees_first;
use crate::data::{self, lay_out_locals};
use crate::entry::{DATA_PREFIX, ENTRY};
use crate::probes::Lines;
use crate::{SPACES, space_of};
use cruller_bindings::{self as llvm, Opcode, TypeKind, ValueKind};
use cruller_ir::*;
use smallvec::{SmallVec, smallvec};
use std::collections::{HashMap, HashSet};

/// The scalars and vectors that an LLVM value is made of: one, unless it is an aggregate.
type Leaves = SmallVec<[Value; 1]>;

/// What all functions of the module share.
struct Symbols<'m> {
    source: &'m llvm::Module<'m>,
    lines: &'m Lines,
    functions: HashMap<llvm::Value, Func>,
    locals: HashMap<llvm::Value, u64>,
    locals_size: u64,
    tables: HashMap<llvm::Value, Table>,
    module: Module,
}

struct Importer<'a, 'm> {
    symbols: &'a mut Symbols<'m>,
    build: Builder<'a>,
    values: HashMap<llvm::Value, Leaves>,
    blocks: HashMap<llvm::Block, Block>,
}

pub fn import(source: &llvm::Module, sub_group_size: u32, lines: &Lines) -> Result<Module, String> {
    let mut functions = callees_first(source.function(ENTRY))?;
    functions.retain(|function| !function.is_declaration());
    functions.reverse();
    let (locals, locals_size) = lay_out_locals(source, &functions);
    let mut symbols = Symbols {
        source,
        lines,
        functions: functions.iter().copied().zip((0..).map(Func::from_u32)).collect(),
        locals,
        locals_size,
        tables: HashMap::new(),
        module: Module { sub_group_size, ..Module::default() },
    };
    for source in functions {
        let mut function = Function::new(source.name(), import_type(source.value_type().result())?);
        function.is_rare = source.attribute(llvm::Place::Function, "cold").is_some();
        let build = Builder::new(&mut function, Function::ENTRY);
        Importer { symbols: &mut symbols, build, values: HashMap::new(), blocks: HashMap::new() }.function(source)?;
        symbols.module.functions.push(function);
    }
    Ok(symbols.module)
}

fn import_type(ty: llvm::Type) -> Result<Type, String> {
    Ok(match ty.kind() {
        TypeKind::LLVMVoidTypeKind => Type::VOID,
        TypeKind::LLVMIntegerTypeKind => Type::int(ty.int_bits()),
        TypeKind::LLVMHalfTypeKind => Type::F16,
        TypeKind::LLVMFloatTypeKind => Type::F32,
        TypeKind::LLVMDoubleTypeKind => Type::F64,
        TypeKind::LLVMPointerTypeKind if let Some(&space) = SPACES.get(ty.address_space() as usize) => {
            Type::pointer(space)
        }
        TypeKind::LLVMVectorTypeKind => import_type(ty.element())?.with_lanes(ty.vector_size()),
        // An image is the address of its description, and a sampler its bits.
        TypeKind::LLVMTargetExtTypeKind if ty.opaque_name().is_some_and(|name| name == "spirv.Image") => {
            Type::pointer(Space::Constant)
        }
        TypeKind::LLVMTargetExtTypeKind => Type::I32,
        kind => return Err(format!("the kernel uses a type that is not supported ({kind:?})")),
    })
}

fn unsupported(value: llvm::Value) -> String {
    format!("the kernel uses an operation that is not supported: {}", value.to_string().trim())
}

fn phis(block: llvm::Block) -> impl Iterator<Item = llvm::Value> {
    block.instructions().take_while(|instruction| instruction.opcode() == Some(Opcode::LLVMPHI))
}

/// Definitions come before their uses in this order.
pub fn reverse_postorder(entry: llvm::Block) -> Vec<llvm::Block> {
    let (mut order, mut seen, mut stack) = (Vec::new(), HashSet::new(), vec![(entry, entry.successors())]);
    while let Some((block, successors)) = stack.last_mut() {
        match successors.find(|&next| seen.insert(next)) {
            Some(next) => stack.push((next, next.successors())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Importer<'_, '_> {
    fn function(mut self, source: llvm::Value) -> Result<(), String> {
        let order = reverse_postorder(source.first_block().expect("the function is defined"));
        for (position, &block) in order.iter().enumerate() {
            let (new, params): (_, Vec<_>) = match position {
                0 => (Function::ENTRY, source.params().collect()),
                _ => (self.build.new_block(), phis(block).collect()),
            };
            self.blocks.insert(block, new);
            for param in params {
                let leaves =
                    self.leaf_types(param.ty())?.into_iter().map(|(_, ty)| self.build.function.add_param(new, ty));
                self.values.insert(param, leaves.collect());
            }
        }
        for block in order {
            self.build.block = self.blocks[&block];
            let terminator = block.terminator();
            for instruction in block.instructions().skip(phis(block).count()).take_while(|&it| it != terminator) {
                self.build.line = self.symbols.lines.number(instruction);
                let leaves = self.operation(instruction)?;
                self.values.insert(instruction, leaves);
            }
            let exit = self.exit(block, terminator)?;
            self.build.end(exit);
        }
        Ok(())
    }

    /// The offset and type of each leaf.
    fn leaf_types(&self, ty: llvm::Type) -> Result<Vec<(u64, Type)>, String> {
        let Some(members) =
            data::members(self.symbols.source, ty).filter(|_| ty.kind() != TypeKind::LLVMVectorTypeKind)
        else {
            return Ok(vec![(0, import_type(ty)?)]);
        };
        let mut leaves = Vec::new();
        for (start, member) in members {
            leaves.extend(self.leaf_types(member)?.into_iter().map(|(offset, ty)| (start + offset, ty)));
        }
        Ok(leaves)
    }

    fn exit(&mut self, block: llvm::Block, terminator: llvm::Value) -> Result<Exit, String> {
        let mut edges = block.successors().map(|to| self.edge(block, to)).collect::<Result<Vec<_>, _>>()?;
        Ok(match terminator.instruction_opcode() {
            Opcode::LLVMUnreachable => Exit::Unreachable,
            Opcode::LLVMRet => Exit::Return(terminator.operands().next().map(|result| self.value(result)).transpose()?),
            Opcode::LLVMBr => match <[Edge; 2]>::try_from(edges) {
                Ok(edges) => {
                    Exit::Branch { condition: self.operand(terminator, 0)?, edges, rare: rare_edge(terminator) }
                }
                Err(mut only) => Exit::Jump(only.remove(0)),
            },
            Opcode::LLVMSwitch => {
                let cases =
                    (1..edges.len() as u32).map(|successor| terminator.case(successor).constant_bits()).collect();
                edges.rotate_left(1);
                Exit::Switch { selector: self.operand(terminator, 0)?, cases, edges }
            }
            _ => return Err(unsupported(terminator)),
        })
    }

    fn edge(&mut self, from: llvm::Block, to: llvm::Block) -> Result<Edge, String> {
        let mut args = Args::new();
        for phi in phis(to) {
            let index = (0..phi.incoming_count()).find(|&index| phi.incoming_block(index) == from);
            args.extend(self.leaves(phi.incoming_value(index.expect("a phi covers each predecessor")))?);
        }
        Ok(Edge { to: self.blocks[&to], args })
    }

    fn operand(&mut self, user: llvm::Value, index: u32) -> Result<Value, String> {
        self.value(user.operand(index))
    }

    fn value(&mut self, value: llvm::Value) -> Result<Value, String> {
        Ok(self.leaves(value)?[0])
    }

    fn leaves(&mut self, value: llvm::Value) -> Result<Leaves, String> {
        if let Some(leaves) = self.values.get(&value) {
            return Ok(leaves.clone());
        }
        if value.opcode().is_some() {
            return self.operation(value);
        }
        let Some(members) = data::members(self.symbols.source, value.ty()) else {
            return Ok(smallvec![self.scalar_constant(value)?]);
        };
        let mut leaves = Leaves::new();
        for index in 0..members.len() as u32 {
            leaves.extend(self.leaves(value.constant_element(index))?);
        }
        if value.ty().kind() != TypeKind::LLVMVectorTypeKind {
            return Ok(leaves);
        }
        let first = &self.build.function[leaves[0]].op;
        let is_splat = first.is_constant() && leaves.iter().all(|&leaf| self.build.function[leaf].op == *first);
        Ok(smallvec![if is_splat {
            self.build.splat(leaves[0], leaves.len() as u32)
        } else {
            self.build.build(&leaves)
        }])
    }

    fn scalar_constant(&mut self, constant: llvm::Value) -> Result<Value, String> {
        let ty = import_type(constant.ty())?;
        Ok(match constant.kind() {
            _ if constant.is_undef() => self.build.undef(ty),
            _ if constant.is_zero() => self.build.constant(ty, 0),
            ValueKind::LLVMConstantIntValueKind if ty.bits() <= 64 => self.build.constant(ty, constant.constant_bits()),
            ValueKind::LLVMConstantIntValueKind => self.wide_constant(constant, ty),
            ValueKind::LLVMConstantFPValueKind => {
                self.build.constant(ty, data::float_bits(self.symbols.source, constant))
            }
            ValueKind::LLVMGlobalVariableValueKind => self.address(constant, ty)?,
            _ => return Err(unsupported(constant)),
        })
    }

    /// Puts an integer of more than 64 bits together from words.
    fn wide_constant(&mut self, constant: llvm::Value, ty: Type) -> Value {
        let folder = llvm::Builder::new(self.symbols.source);
        let mut whole = self.build.constant(ty, 0);
        for shift in (0..ty.bits().into()).step_by(64) {
            let shifted = folder.binary(Opcode::LLVMLShr, constant, constant.ty().constant(shift));
            let word = folder.cast(Opcode::LLVMTrunc, shifted, self.symbols.source.context.int(64)).constant_bits();
            let word = self.build.constant(ty, word);
            let placed = self.build.binary_with(BinaryOp::Shl, word, shift);
            whole = self.build.binary(BinaryOp::Or, whole, placed);
        }
        whole
    }

    fn address(&mut self, variable: llvm::Value, ty: Type) -> Result<Value, String> {
        let symbols = &mut *self.symbols;
        let (op, offset) = if space_of(variable) == Space::Local {
            (Op::Area(Area::Local), symbols.locals[&variable])
        } else if let Some(offset) = variable.name().strip_prefix(DATA_PREFIX).and_then(|offset| offset.parse().ok()) {
            (Op::Area(Area::ProgramData), offset)
        } else {
            if !symbols.tables.contains_key(&variable) {
                let bytes =
                    data::constant_bytes(symbols.source, variable.initializer().ok_or_else(|| unsupported(variable))?)?;
                let table = TableData { bytes, alignment: data::alignment(symbols.source, variable) };
                symbols.tables.insert(variable, symbols.module.tables.push(table));
            }
            (Op::Table(symbols.tables[&variable]), 0)
        };
        let start = self.build.push(op, ty, &[]);
        // Also at offset 0, so that a local variable can be told from the others by its first offset.
        let offset = self.build.i64(offset);
        Ok(if ty.space() == Some(Space::Local) {
            self.build.push(Op::Offset, ty, &[start, offset])
        } else {
            self.build.offset(start, offset)
        })
    }
}

/// The edge that `__builtin_expect` speaks against.
fn rare_edge(branch: llvm::Value) -> Option<u8> {
    let [.., then, otherwise] = branch.metadata("prof")?[..] else { return None };
    let weights = [then.int()?, otherwise.int()?];
    (0..2).find(|&edge| weights[edge as usize] * 100 < weights[1 - edge as usize])
}
