//! Checks a module: the types of every instruction and edge, that definitions dominate their uses, and that there
//! is no recursion. Unreachable blocks are garbage, and go unchecked. Faults are named as the text form names them.

use crate::cfg::Cfg;
use crate::*;
use cranelift_entity::SecondaryMap;
use std::collections::HashSet;

type Checked = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub fn verify(module: &Module) -> Checked {
    require(!module.functions.is_empty(), "the module has no kernel")?;
    for (func, function) in &module.functions {
        verify_function(module, function).map_err(|error| format!("{func} \"{}\": {error}", function.name))?;
    }
    forbid_recursion(module, Module::KERNEL, &mut SecondaryMap::new())
}

fn forbid_recursion(module: &Module, func: Func, finished: &mut SecondaryMap<Func, Option<bool>>) -> Checked {
    if let Some(is_finished) = finished[func] {
        return require(is_finished, &format!("{func} calls itself"));
    }
    finished[func] = Some(false);
    let function = &module.functions[func];
    for &value in cfg::reverse_postorder(function).iter().flat_map(|&block| &function[block].body) {
        if let Op::Call(callee) = function[value].op {
            forbid_recursion(module, callee, finished)?;
        }
    }
    finished[func] = Some(true);
    Ok(())
}

fn verify_function(module: &Module, function: &Function) -> Checked {
    for edge in function.blocks.values().flat_map(|block| block.exit.edges()) {
        require(function.blocks.is_valid(edge.to), "an edge leads to no block")?;
        require(edge.to != Function::ENTRY, "an edge leads to the entry")?;
    }
    let mut placed = function.blocks.values().flat_map(|block| block.params.iter().chain(&block.body));
    require(placed.all(|&value| function.values.is_valid(value)), "a block holds a value of another function")?;
    require(function.slots.values().all(|slot| slot.alignment.is_power_of_two()), "a slot has a bad alignment")?;

    let names = Names::new(function);
    let mut verifier = Verifier { module, function, cfg: Cfg::new(function), homes: SecondaryMap::new() };
    // Dominators come first in this order, so a use is sound if its value already has a home that dominates it.
    for block in verifier.cfg.order.clone() {
        let fault = |place: &dyn std::fmt::Display, error| format!("{}: `{place}`: {error}", names.block(block));
        for &param in &function[block].params {
            let is_param = function[param].op == Op::Param && is_value_type(function[param].ty);
            (require(is_param, "it is not a parameter of a valid type").and(verifier.place(param, block)))
                .map_err(|error| fault(&names.value(param), error))?;
        }
        for &value in &function[block].body {
            (verifier.instruction(&function[value], block).and(verifier.place(value, block)))
                .map_err(|error| fault(&names.instruction(value), error))?;
        }
        verifier.exit(block).map_err(|error| fault(&names.exit(block), error))?;
    }
    Ok(())
}

fn is_value_type(ty: Type) -> bool {
    ty.lanes > 0 && matches!(ty.scalar, Scalar::Int(1..) | Scalar::Float(16 | 32 | 64) | Scalar::Pointer(_))
}

struct Verifier<'m> {
    module: &'m Module,
    function: &'m Function,
    cfg: Cfg,
    homes: SecondaryMap<Value, Option<Block>>,
}

impl Verifier<'_> {
    fn place(&mut self, value: Value, block: Block) -> Checked {
        require(self.homes[value].replace(block).is_none(), "it is defined twice")
    }

    /// The type of a value that may be used at this point.
    fn operand(&self, value: Value, block: Block) -> Result<Type, String> {
        let Instruction { op, ty, .. } = self.function.values.get(value).ok_or("an operand does not exist")?;
        require(is_value_type(*ty), "an operand has no valid type")?;
        match (op, self.homes[value]) {
            (Op::Const(bits), _) => require(bits & !ty.mask() == 0, "a constant is wider than its type"),
            (Op::Undef, _) => Ok(()),
            (_, Some(home)) if self.cfg.dominates(home, block) => Ok(()),
            _ => {
                Err(format!("the definition of {} does not dominate this use", Names::new(self.function).value(value)))
            }
        }?;
        Ok(*ty)
    }

    fn operands(&self, values: &[Value], block: Block) -> Result<Vec<Type>, String> {
        values.iter().map(|&value| self.operand(value, block)).collect()
    }

    fn instruction(&self, instruction: &Instruction, block: Block) -> Checked {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let Instruction { op, ty, args, no_signed_wrap, .. } = instruction;
        require(!op.is_constant() && *op != Op::Param, "it may not stand in a block's body")?;
        require(*ty == Type::VOID || is_value_type(*ty), "its type is not valid")?;
        require(
            !no_signed_wrap || matches!(op, Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc)),
            "it cannot be nsw",
        )?;
        let operands = self.operands(args, block)?;
        if self.is_well_typed(op, *ty, &operands) {
            return Ok(());
        }
        Err(format!("{op} does not make {ty} from ({})", type_list(&operands)))
    }

    fn is_well_typed(&self, op: &Op, ty: Type, operands: &[Type]) -> bool {
        let is_index = |index: Type| index.is_int() && !index.is_vector();
        let is_address = |address: Type| address.space().is_some() && !address.is_vector();
        let spreads = |operand: Type| operand.lanes == 1 || operand.lanes == ty.lanes;
        match (op, operands) {
            (Op::Unary(op), &[a]) => a == ty && unary_takes(*op, ty),
            (Op::Binary(op), &[a, b]) => [a, b] == [ty; 2] && binary_takes(*op, ty),
            (Op::Ternary(TernaryOp::Fma), _) => operands == [ty; 3] && ty.is_float(),
            (Op::Ternary(_), _) => operands == [ty; 3] && ty.is_int(),
            (Op::Compare(predicate), &[a, b]) => {
                let compares_floats = *predicate as u8 >= Predicate::FEq as u8;
                a == b && a.is_float() == compares_floats && ty == Type::BOOL.with_lanes(a.lanes())
            }
            (Op::Cast(op), &[from]) => casts(*op, from, ty),
            (Op::Select, &[condition, a, b]) => condition.is_bool() && spreads(condition) && [a, b] == [ty; 2],
            (Op::Build, _) => ty.is_vector() && operands == vec![ty.element(); ty.lanes.into()],
            (Op::Splat, &[element]) => ty.is_vector() && element == ty.element(),
            (Op::Extract, &[vector, index]) => vector.is_vector() && vector.element() == ty && is_index(index),
            (Op::Insert, &[vector, element, index]) => {
                ty.is_vector() && vector == ty && element == ty.element() && is_index(index)
            }
            (Op::Shuffle(lanes), &[a, b]) => {
                let in_range = lanes.iter().all(|&lane| u32::from(lane) < 2 * a.lanes());
                a == b && a.is_vector() && ty.is_vector() && ty == a.with_lanes(lanes.len() as u32) && in_range
            }
            (Op::Permute, &[vector, indices]) => {
                vector.element() == ty.element() && indices == Type::I32.with_lanes(ty.lanes())
            }
            (Op::Offset, &[pointer, bytes]) => {
                let is_offset = matches!(bytes.scalar, Scalar::Int(32 | 64)) && spreads(bytes);
                let result = pointer.with_lanes(pointer.lanes().max(bytes.lanes()));
                pointer.space().is_some() && spreads(pointer) && is_offset && ty == result
            }
            (Op::Slot(slot), []) => self.function.slots.is_valid(*slot) && is_address(ty),
            (Op::Table(table), []) => self.module.tables.is_valid(*table) && is_address(ty),
            (Op::Area(_), []) => is_address(ty),
            (Op::InSpace(_), &[pointer]) => pointer.space().is_some() && ty == Type::BOOL.with_lanes(pointer.lanes()),
            (Op::Load(access), &[address, ref mask @ ..]) => accesses(*access, address, ty, mask),
            (Op::Store(access), &[address, value, ref mask @ ..]) => {
                ty == Type::VOID && accesses(*access, address, value, mask)
            }
            (Op::Atomic(op), &[address, ref rest @ ..]) => is_address(address) && atomic_takes(*op, ty, rest),
            (Op::Fence | Op::GroupFence | Op::Barrier | Op::SubGroupBarrier, []) => ty == Type::VOID,
            (Op::Image(op, _), _) => image_takes(*op, ty, operands),
            (Op::Intrinsic(_), _) => true,
            (Op::Clock, []) => ty == Type::I64 || ty == Type::I32.with_lanes(2),
            (Op::Count(_), &[amount]) => ty == Type::VOID && is_index(amount),
            (Op::CallHost, &[address, ..]) => ty == Type::VOID && is_address(address),
            (Op::Query(_, dimension), []) => ty == Type::I64 && *dimension < 3,
            (Op::Collective(_, op), &[value]) => value == ty && binary_takes(*op, ty),
            (Op::SubGroupShuffle, &[value, index]) => value == ty && is_index(index),
            (Op::Ballot, &[Type::BOOL]) => ty == Type::I32,
            (Op::Printf, _) => ty == Type::I32 && operands.iter().all(|&word| word == Type::I64),
            (Op::Call(func), _) => (self.module.functions.get(*func))
                .is_some_and(|callee| callee.result == ty && param_types(callee, Function::ENTRY) == operands),
            (Op::Get(variable), []) => self.function.variables.get(*variable) == Some(&ty),
            (Op::Set(variable), [value]) => ty == Type::VOID && self.function.variables.get(*variable) == Some(value),
            _ => false,
        }
    }

    fn exit(&self, block: Block) -> Checked {
        let exit = &self.function[block].exit;
        let ty = exit.operand().map_or(Ok(Type::VOID), |value| self.operand(value, block))?;
        match exit {
            Exit::Unreachable | Exit::Jump(_) => {}
            Exit::Return(_) => require(ty == self.function.result, "the function has another result type")?,
            Exit::Branch { rare, .. } => {
                require(ty == Type::BOOL, "the condition is not an i1")?;
                require(rare.is_none_or(|edge| edge < 2), "the rare edge does not exist")?;
            }
            Exit::Switch { cases, edges, .. } => {
                require(ty.is_int() && !ty.is_vector(), "the selector is not a scalar integer")?;
                require(edges.len() == cases.len() + 1, "it needs an edge for each case, and a default")?;
                require(cases.iter().all(|case| case & !ty.mask() == 0), "a case is wider than the selector")?;
                require(cases.iter().collect::<HashSet<_>>().len() == cases.len(), "a case is repeated")?;
            }
        }
        for edge in exit.edges() {
            let (given, wanted) = (self.operands(&edge.args, block)?, param_types(self.function, edge.to));
            if given != wanted {
                return Err(format!("an edge gives ({}) for ({})", type_list(&given), type_list(&wanted)));
            }
        }
        Ok(())
    }
}

fn param_types(function: &Function, block: Block) -> Vec<Type> {
    function[block].params.iter().map(|&param| function[param].ty).collect()
}

fn type_list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

fn unary_takes(op: UnaryOp, ty: Type) -> bool {
    use UnaryOp::*;
    match op {
        Abs | PopCount | Clz | Ctz | BitReverse => ty.is_int(),
        ByteSwap => ty.is_int() && ty.bits().is_multiple_of(16),
        _ => ty.is_float(),
    }
}

fn binary_takes(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    if matches!(op, FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign | FScale) { ty.is_float() } else { ty.is_int() }
}

fn casts(op: CastOp, from: Type, to: Type) -> bool {
    let lanewise = match op {
        CastOp::Bits => return from.bits() * from.lanes() == to.bits() * to.lanes(),
        CastOp::Trunc => from.is_int() && to.is_int() && to.bits() < from.bits(),
        CastOp::ZExt | CastOp::SExt => from.is_int() && to.is_int() && to.bits() > from.bits(),
        CastOp::FResize => from.is_float() && to.is_float() && to.bits() != from.bits(),
        CastOp::FToS | CastOp::FToU => from.is_float() && to.is_int(),
        CastOp::SToF | CastOp::UToF => from.is_int() && to.is_float(),
    };
    lanewise && from.lanes == to.lanes
}

fn fits_memory(ty: Type) -> bool {
    matches!(ty.bits(), 8 | 16 | 32 | 64)
}

fn accesses(access: Access, address: Type, data: Type, mask: &[Type]) -> bool {
    let is_address = address.space().is_some() && (address.lanes == 1 || address.lanes == data.lanes);
    let is_mask = mask.is_empty() || mask == [Type::BOOL.with_lanes(data.lanes())];
    access.alignment.is_power_of_two() && is_address && is_mask && fits_memory(data)
}

fn image_takes(op: ImageOp, result: Type, operands: &[Type]) -> bool {
    let is_colour = |ty: Type| ty.lanes == 4 && matches!(ty.element(), Type::F32 | Type::I32);
    match (op, operands) {
        (ImageOp::Query(_), []) => result == Type::I32,
        (ImageOp::Write, &[Type::I32, Type::I32, Type::I32, colour]) => result == Type::VOID && is_colour(colour),
        (ImageOp::Fetch | ImageOp::Sample(_), [Type::I32, Type::I32, Type::I32])
        | (ImageOp::Sample(_), [Type::F32, Type::F32, Type::F32]) => is_colour(result),
        _ => false,
    }
}

fn atomic_takes(op: AtomicOp, result: Type, operands: &[Type]) -> bool {
    let data = operands.first().copied().unwrap_or(result);
    let has_shape = match op {
        AtomicOp::Load => operands.is_empty(),
        AtomicOp::Store => operands.len() == 1 && result == Type::VOID,
        AtomicOp::CompareExchange => operands == [result; 2],
        _ => operands == [result] && op.binary().is_none_or(|op| binary_takes(op, data)),
    };
    has_shape && !data.is_vector() && fits_memory(data)
}
