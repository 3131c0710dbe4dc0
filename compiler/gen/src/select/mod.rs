//! Selects instructions for lowered IR.
//!
//! A varying value has a dword for each lane, or a qword if it is a double. A uniform one is a scalar, which one
//! unmasked channel computes. Bytes and words leave the rest of their dword unspecified, and true is all ones.
//! A value may share its register with an operand, so its instructions read all operands before they write it.

mod arithmetic;
mod collectives;
mod conditions;
mod control;
mod conversions;
mod curbe;
mod images;
mod memory;
mod messages;
mod operands;

use crate::coalesce::{Leaders, coalesce};
use crate::lower::Lowering;
use crate::machine::{Code, Lanes, Reg, Step, Variable};
use crate::structure::structure;
use crate::views::Views;
use cranelift_entity::SecondaryMap;
use cruller_format::code::intel::GenCode;
use cruller_gen_isa::{self as isa, Chip, Form, Opcode};
use cruller_ir::{Function, Op, Type, Value};
use cruller_passes::analysis::{Flow, Shapes};

struct Selector<'a> {
    function: &'a Function,
    lowering: &'a Lowering<'a>,
    chip: &'static Chip,
    flow: &'a Flow,
    shapes: &'a Shapes,
    views: Views,
    uses: SecondaryMap<Value, u32>,
    leaders: Leaders,
    /// Where each value is, and for a vector the bytes from one element to the next.
    homes: SecondaryMap<Value, Option<(Reg, u32)>>,
    /// The variables that have become a part of a payload, and where in it they start.
    adopted: SecondaryMap<Variable, Option<(Variable, u32)>>,
    flags: conditions::Flags,
    curbe: curbe::Allocator,
    /// What the launch must provide.
    state: GenCode,
    /// Whether a write to global memory may have come before this place.
    may_have_written: bool,
    /// The payload of every barrier, and the lanes' numbers.
    barrier: Reg,
    lane: Reg,
    line: u32,
    code: Code,
}

/// Loops must be closed.
pub fn select(function: &Function, lowering: &Lowering) -> Result<(Code, GenCode), String> {
    let flow = &Flow::new(function);
    let (shapes, views) =
        (&lowering.shapes(function, flow), Views::new(function, lowering.setting.chip.logic_not_modifier));
    let structure = structure(function, flow, shapes);
    let mut code = Code::default();
    let mut selector = Selector {
        function,
        lowering,
        chip: lowering.setting.chip,
        flow,
        shapes,
        leaders: coalesce(function, flow, shapes, &views, &structure),
        views,
        uses: crate::optimize::use_counts(function),
        homes: SecondaryMap::new(),
        adopted: SecondaryMap::new(),
        flags: conditions::Flags::default(),
        curbe: curbe::Allocator::new(&mut code),
        state: GenCode::default(),
        may_have_written: false,
        barrier: Reg::NULL,
        lane: Reg::NULL,
        line: 0,
        code,
    };
    selector.pieces(&structure.pieces)?;
    let Selector { mut code, mut state, adopted, curbe, .. } = selector;
    for step in &mut code.steps {
        for slot in 0..4 {
            if let Some((payload, start)) = step.variables[slot].and_then(|variable| adopted[variable]) {
                step.relocate(slot, Some(payload), start as i32);
            }
        }
    }
    curbe.finish(&mut code, &mut state);
    Ok((code, state))
}

impl Selector<'_> {
    fn instruction(&mut self, value: Value) -> Result<(), String> {
        let cruller_ir::Instruction { op, ty, args, line, .. } = &self.function[value];
        self.line = if *line == 0 { self.line } else { *line };
        let mut types = args.iter().map(|&arg| self.ty(arg)).chain([*ty]);
        if !self.chip.wide_types && types.any(|ty| ty == Type::F64) {
            return Err("the device has no double precision".into());
        }
        match *op {
            Op::Compare(_) => self.keep_condition(value),
            Op::Select => self.choose(value),
            Op::Cast(op) => self.convert(value, op, args[0]),
            Op::Unary(op) => self.unary(value, op, args[0]),
            Op::Binary(op) => self.binary(value, op, args[0], args[1]),
            Op::Ternary(_) => self.multiply_add(value, args),
            Op::Load(_) => self.load(value, args[0])?,
            Op::Store(access) => self.store(args[0], args[1], access)?,
            Op::Atomic(op) => self.atomic(value, op, args)?,
            Op::Fence | Op::GroupFence => self.fence(),
            Op::Barrier => self.barrier(),
            Op::Clock => self.clock(value),
            Op::SubGroupBarrier => {}
            Op::Image(op, image) => self.image(value, op, image.into(), args)?,
            Op::Collective(kind, op) => self.collective(value, kind, op, args[0]),
            Op::SubGroupShuffle => self.shuffle(value, args[0], args[1]),
            Op::Ballot => self.ballot(value, args[0]),
            _ => return Err(format!("the device has no '{op}'")),
        }
        Ok(())
    }

    fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.shapes[value].is_uniform()
    }

    /// The thread's enabled lanes.
    fn enabled(&self) -> Lanes {
        Lanes { count: self.lowering.width as u8, first: 0, masked: true }
    }

    /// The channels that compute a value.
    fn lanes(&self, value: Value) -> Lanes {
        if self.is_uniform(value) { Lanes::SCALAR } else { self.enabled() }
    }

    /// Room for an element of this type in each lane: a dword at least.
    fn temporary(&mut self, lanes: Lanes, ty: isa::Type) -> Reg {
        let reg = self.code.variable(u32::from(lanes.count) * ty.size().max(4) as u32);
        let reg = if ty.size() < 4 { reg.field(0, ty) } else { reg.retyped(ty) };
        if lanes.count == 1 { reg.scalar() } else { reg }
    }

    fn emit(&mut self, opcode: Opcode, lanes: Lanes, destination: Reg, sources: &[Reg]) {
        self.push(Step::new(opcode, lanes, destination, sources));
    }

    fn mov(&mut self, lanes: Lanes, destination: Reg, source: Reg) {
        self.emit(Opcode::Mov, lanes, destination, &[source]);
    }

    /// What the hardware cannot do on 16 channels goes in halves.
    fn push(&mut self, step: Step) {
        let (step, old) = (Step { line: self.line, ..step }, step.instruction);
        let computes = matches!(old.opcode.form(), Form::Unary | Form::Binary | Form::Ternary);
        if !computes || old.channels < 16 || isa::validate(self.chip, &old.with_required_switch(self.chip)).is_ok() {
            return self.code.steps.push(step);
        }
        for lanes in step.lanes().runs(8) {
            let [destination, sources @ ..] = [0, 1, 2, 3].map(|slot| {
                let reg = step.reg(slot);
                reg.map(|operand| operand.strided(reg.stride())).starting_at_lane(lanes.first)
            });
            let isa::Instruction { destination, source, .. } =
                Step::new(old.opcode, lanes, destination, &sources).instruction;
            let instruction = isa::Instruction { channels: 8, first_channel: lanes.first, destination, source, ..old };
            self.code.steps.push(Step { instruction, ..step });
        }
    }
}
