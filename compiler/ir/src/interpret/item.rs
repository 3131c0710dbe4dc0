//! One work-item: its calls in progress, and what each instruction that needs no other work-item does.

use super::arithmetic::{self, signed};
use super::machine::{Lanes, Layout, Machine};
use super::{Error, Range};
use crate::*;
use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};

/// Where a work-item is in the launch.
#[derive(Clone, Copy)]
pub struct Place {
    pub group: [u64; 3],
    pub local_size: [u64; 3],
    pub local_id: [u64; 3],
    pub linear_id: u64,
}

impl Place {
    fn query(&self, query: Query, d: usize, range: &Range, sub_group_size: u64) -> u64 {
        match query {
            Query::GlobalId => range.offset[d] + self.group[d] * range.local[d] + self.local_id[d],
            Query::LocalId => self.local_id[d],
            Query::GroupId => self.group[d],
            Query::GlobalSize => range.global[d],
            Query::LocalSize => self.local_size[d],
            Query::EnqueuedLocalSize => range.local[d],
            Query::NumGroups => range.groups()[d],
            Query::GlobalOffset => range.offset[d],
            Query::WorkDim => range.work_dim.into(),
            Query::SubGroupLocalId => self.linear_id % sub_group_size,
            Query::SubGroupId => self.linear_id / sub_group_size,
        }
    }
}

struct Frame<'m> {
    function: &'m Function,
    layout: &'m Layout,
    block: Block,
    /// The next instruction's index in the block. A caller stays at its call.
    index: usize,
    registers: Vec<u128>,
    variables: PrimaryMap<Variable, Lanes>,
    slots: PrimaryMap<Slot, u64>,
}

impl<'m> Frame<'m> {
    fn new(machine: &mut Machine<'m>, func: Func, arguments: &[Lanes]) -> Self {
        let (function, layout) = (&machine.module.functions[func], &machine.layouts[func]);
        let variables = function.variables.values().map(|&ty| smallvec![machine.unspecified(ty); ty.lanes.into()]);
        let variables = variables.collect();
        let fresh = |slot: &SlotData| vec![machine.launch.unspecified; slot.size as usize];
        let slots = function.slots.values().map(|slot| machine.memory.allocate(Space::Private, fresh(slot))).collect();
        let registers = layout.initial.clone();
        let mut frame = Self { function, layout, block: Function::ENTRY, index: 0, registers, variables, slots };
        frame.enter(Function::ENTRY, arguments);
        frame
    }

    fn get(&self, value: Value) -> &[u128] {
        &self.registers[self.layout.registers[value].clone()]
    }

    fn get_all(&self, values: &[Value]) -> SmallVec<[Lanes; 4]> {
        values.iter().map(|&value| self.get(value).into()).collect()
    }

    fn set(&mut self, value: Value, lanes: &[u128]) {
        self.registers[self.layout.registers[value].clone()].copy_from_slice(lanes);
    }

    fn enter(&mut self, block: Block, arguments: &[Lanes]) {
        (self.block, self.index) = (block, 0);
        for (&param, lanes) in self.function[block].params.iter().zip(arguments) {
            self.set(param, lanes);
        }
    }

    fn next(&self) -> Option<Value> {
        self.function[self.block].body.get(self.index).copied()
    }

    fn evaluate(&mut self, value: Value, machine: &mut Machine, place: &Place) -> Result<Lanes, String> {
        let Instruction { op, ty, args, no_signed_wrap, .. } = &self.function[value];
        let (ty, lanes) = (*ty, 0..usize::from(ty.lanes));
        let type_of = |operand: usize| self.function[args[operand]].ty;
        let operands: SmallVec<[&[u128]; 4]> = args.iter().map(|&arg| self.get(arg)).collect();
        // A scalar stands for all lanes.
        let at = |operand: usize, lane: usize| operands[operand][lane.min(operands[operand].len() - 1)];
        let is_active = |mask: usize, lane| mask == operands.len() || at(mask, lane) != 0;
        let address = |lane: usize, size: usize, access: &Access| {
            let (start, offset) = (at(0, lane) as u64, if operands[0].len() == 1 { lane * size } else { 0 });
            aligned(start, access.alignment).map(|()| start.wrapping_add(offset as u64))
        };
        let one = |bits: u64| smallvec![u128::from(bits)];
        Ok(match op {
            Op::Unary(op) => lanes.map(|i| arithmetic::unary(*op, ty, at(0, i))).collect(),
            Op::Binary(op) => {
                let keeps_promise = |i| !no_signed_wrap || arithmetic::fits_signed(*op, ty, at(0, i), at(1, i));
                let results =
                    lanes.map(|i| arithmetic::binary(*op, ty, at(0, i), at(1, i)).filter(|_| keeps_promise(i)));
                results.map(|result| result.unwrap_or_else(|| machine.unspecified(ty))).collect()
            }
            Op::Ternary(op) => lanes.map(|i| arithmetic::ternary(*op, ty, at(0, i), at(1, i), at(2, i))).collect(),
            Op::Compare(op) => lanes.map(|i| arithmetic::compare(*op, type_of(0), at(0, i), at(1, i)).into()).collect(),
            Op::Cast(CastOp::Bits) if type_of(0).lanes != ty.lanes => {
                let (from, to) = (type_of(0).bits() as usize, ty.bits() as usize);
                let bit = |index: usize| at(0, index / from) >> (index % from) & 1;
                lanes.map(|i| (0..to).fold(0, |bits, place| bits | bit(i * to + place) << place)).collect()
            }
            Op::Cast(op) => lanes.map(|i| arithmetic::cast(*op, type_of(0), ty, at(0, i))).collect(),
            Op::Select => lanes.map(|i| at(if at(0, i) != 0 { 1 } else { 2 }, i)).collect(),
            Op::Build => lanes.map(|i| at(i, 0)).collect(),
            Op::Splat => lanes.map(|_| at(0, 0)).collect(),
            Op::Extract if at(1, 0) < operands[0].len() as u128 => smallvec![at(0, at(1, 0) as usize)],
            Op::Insert if at(2, 0) < ty.lanes.into() => {
                lanes.map(|i| at(usize::from(i as u128 == at(2, 0)), i)).collect()
            }
            Op::Extract | Op::Insert => lanes.map(|_| machine.unspecified(ty)).collect(),
            Op::Shuffle(picks) => {
                let width = type_of(0).lanes;
                picks.iter().map(|pick| at((pick / width).into(), (pick % width).into())).collect()
            }
            Op::Permute => lanes.map(|i| at(0, at(1, i) as usize % operands[0].len())).collect(),
            Op::Offset => {
                lanes.map(|i| (at(0, i) as u64).wrapping_add(signed(type_of(1), at(1, i)) as u64).into()).collect()
            }
            Op::Slot(slot) => one(self.slots[*slot]),
            Op::Table(table) => one(machine.tables[*table]),
            Op::Area(Area::Local) => one(machine.locals[0]),
            Op::Area(Area::ProgramData) => one(machine.program_data),
            Op::InSpace(space) => {
                let visible = |space| if space == Space::Constant { Space::Global } else { space };
                lanes.map(|i| (machine.memory.space(at(0, i) as u64).map(visible) == Some(*space)).into()).collect()
            }
            Op::Load(access) => {
                let size = ty.element().bytes() as usize;
                let load = |i| match is_active(1, i) {
                    true => machine.memory.load(address(i, size, access)?, size),
                    false => Ok(machine.unspecified(ty)),
                };
                lanes.map(load).collect::<Result<_, _>>()?
            }
            Op::Store(access) => {
                let size = type_of(1).element().bytes() as usize;
                for i in (0..operands[1].len()).filter(|&i| is_active(2, i)) {
                    machine.memory.store(address(i, size, access)?, size, at(1, i))?;
                }
                Lanes::new()
            }
            Op::Atomic(op) => {
                let data = if *op == AtomicOp::Store { type_of(1) } else { ty };
                let (address, size) = (at(0, 0) as u64, data.bytes() as usize);
                aligned(address, data.bytes())?;
                let found = machine.memory.load(address, size)?;
                let stored = match (op, op.binary()) {
                    (_, Some(op)) => arithmetic::binary(op, data, found, at(1, 0)),
                    (AtomicOp::Load, _) => None,
                    (AtomicOp::CompareExchange, _) => (found == at(1, 0)).then(|| at(2, 0)),
                    _ => Some(at(1, 0)),
                };
                stored.map_or(Ok(()), |bits| machine.memory.store(address, size, bits))?;
                lanes.map(|_| found).collect()
            }
            Op::Fence | Op::GroupFence | Op::Count(_) => Lanes::new(),
            Op::Image(..) => return Err("there is no image unit".into()),
            Op::Clock => one(0),
            Op::Intrinsic(name) => return Err(format!("there is no {name}")),
            Op::CallHost => return Err("there is no host to call".into()),
            Op::Query(query, dimension) => {
                let sub_group_size = machine.module.sub_group_size.max(1).into();
                one(place.query(*query, (*dimension).into(), &machine.launch.range, sub_group_size))
            }
            Op::Printf => {
                machine.printed.push(operands.iter().map(|word| word[0] as u64).collect());
                one(0)
            }
            Op::Get(variable) => self.variables[*variable].clone(),
            Op::Set(variable) => {
                drop(operands);
                self.variables[*variable] = self.get(args[0]).into();
                Lanes::new()
            }
            Op::Const(_) | Op::Undef | Op::Param => unreachable!("these stand in no block's body"),
            Op::Call(_) | Op::Barrier | Op::Collective(..) | Op::SubGroupShuffle | Op::Ballot | Op::SubGroupBarrier => {
                unreachable!("these involve more than one frame")
            }
        })
    }
}

fn aligned(address: u64, alignment: u32) -> Result<(), String> {
    match address % u64::from(alignment) {
        0 => Ok(()),
        excess => Err(format!("the address is {excess} past a multiple of {alignment}")),
    }
}

pub struct Item<'m> {
    place: Place,
    frames: Vec<Frame<'m>>,
}

impl<'m> Item<'m> {
    pub fn new(machine: &mut Machine<'m>, place: Place) -> Self {
        let arguments = machine.arguments.clone();
        Self { place, frames: vec![Frame::new(machine, Module::KERNEL, &arguments)] }
    }

    /// Runs to the end, or up to an instruction that involves other work-items.
    pub fn run(&mut self, machine: &mut Machine<'m>) -> Result<(), Error> {
        while let Some(frame) = self.frames.last_mut() {
            machine.steps_left = machine.steps_left.checked_sub(1).ok_or(Error::StepLimit)?;
            let Some(value) = frame.next() else {
                self.leave_block(machine)?;
                continue;
            };
            match frame.function[value].op {
                Op::Barrier | Op::Collective(..) | Op::SubGroupShuffle | Op::Ballot | Op::SubGroupBarrier => break,
                Op::Call(callee) => {
                    let arguments = frame.get_all(&frame.function[value].args);
                    self.frames.push(Frame::new(machine, callee, &arguments));
                }
                _ => {
                    let result = frame.evaluate(value, machine, &self.place).map_err(|error| self.fault(&error))?;
                    self.resume(&result);
                }
            }
        }
        Ok(())
    }

    fn leave_block(&mut self, machine: &mut Machine) -> Result<(), Error> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let edge = match &frame.function[frame.block].exit {
            Exit::Unreachable => return Err(self.fault("it was reached")),
            Exit::Return(value) => {
                let result: Lanes = value.map(|value| frame.get(value).into()).unwrap_or_default();
                for &slot in frame.slots.values() {
                    machine.memory.release(slot);
                }
                self.frames.pop();
                self.resume(&result);
                return Ok(());
            }
            Exit::Jump(edge) => edge,
            Exit::Branch { condition, edges, .. } => &edges[usize::from(frame.get(*condition)[0] == 0)],
            Exit::Switch { selector, cases, edges } => {
                &edges[cases.iter().position(|&case| frame.get(*selector) == [case.into()]).unwrap_or(cases.len())]
            }
        };
        frame.enter(edge.to, &frame.get_all(&edge.args));
        Ok(())
    }

    /// Completes the next instruction with this result.
    pub fn resume(&mut self, result: &[u128]) {
        if let Some(frame) = self.frames.last_mut()
            && let Some(value) = frame.next()
        {
            frame.set(value, result);
            frame.index += 1;
        }
    }

    /// The instruction at which the work-item waits, unless it has ended.
    pub fn waiting_at(&self) -> Option<&'m Instruction> {
        self.frames.last().and_then(|frame| Some(&frame.function[frame.next()?]))
    }

    /// An operand of that instruction.
    pub fn operand(&self, index: usize) -> &[u128] {
        self.frames.last().zip(self.waiting_at()).map_or(&[], |(frame, waiting)| frame.get(waiting.args[index]))
    }

    /// How far the work-item has come: equal for two at the same instruction through the same calls.
    pub fn progress(&self) -> Vec<(usize, usize)> {
        self.frames.iter().map(|frame| (frame.layout.rank[frame.block], frame.index)).collect()
    }

    pub fn fault(&self, message: &str) -> Error {
        let Place { group, local_id, .. } = self.place;
        let position = self.frames.last().map(|frame| {
            let (names, block) = (Names::new(frame.function), frame.block);
            let text = frame.next().map_or(names.exit(block).to_string(), |value| names.instruction(value).to_string());
            format!("\"{}\": {}: `{text}`: ", frame.function.name, names.block(block))
        });
        Error::Fault(format!("work-item {local_id:?} of group {group:?}: {}{message}", position.unwrap_or_default()))
    }
}
