//! Loads, stores, atomics, fences, barriers and the clock.

use super::Selector;
use super::messages::Part;
use super::operands::immediate;
use crate::inputs::{Inputs, Root};
use crate::machine::{Kind, Lanes, REGISTER, Reg, Step};
use cruller_format::code::intel::{Memory, Surface};
use cruller_gen_isa::message::{Access, Atomic, Space};
use cruller_gen_isa::{Arf, Instruction, Message, Opcode, Operand, Type};
use cruller_ir::{self as ir, AtomicOp, Function, Op, Value};

/// The root of an address and its offset, unless it is a 64-bit one.
fn rooted(function: &Function, inputs: &Inputs, address: Value) -> Option<(Root, Option<Value>)> {
    match (&function[address].op, &function[address].args[..]) {
        (Op::Offset, &[start, offset]) => Some((inputs.root(start)?, Some(offset))),
        _ => Some((inputs.root(address)?, None)),
    }
}

/// Whether other threads see what the instruction writes only after a fence.
pub fn writes_global_memory(function: &Function, inputs: &Inputs, value: Value) -> bool {
    matches!(function[value].op, Op::Store(_) | Op::Atomic(_))
        && !matches!(
            rooted(function, inputs, function[value].args[0]),
            Some((Root::Local | Root::Memory(Memory::Private | Memory::Probes), _))
        )
}

/// What moves a value of this type.
fn transfer(access: Access, space: Space, lanes: Lanes, ty: ir::Type, alignment: u32) -> Message {
    let lanes = lanes.count.max(8);
    if ty.bits() == 32 && alignment >= 4 {
        Message::Untyped { access, space, lanes, components: (1 << ty.lanes()) - 1 }
    } else {
        Message::Bytes { access, space, lanes, size: ty.bytes() as u8 }
    }
}

impl Selector<'_> {
    /// Also gives the most lanes that one message takes.
    fn address(&mut self, address: Value) -> Result<(Space, Part, u8), String> {
        let Some((root, offset)) = rooted(self.function, &self.lowering.inputs, address) else {
            let halves = match self.function[address].args.first() {
                Some(&pair) => self.elements(pair),
                None => vec![Operand::d(0).into(); 2],
            };
            return Ok((Space::Flat, Part::Qwords(halves[0], halves[1]), self.chip.flat_lanes));
        };
        self.state.uses_local_memory |= root == Root::Local;
        let space = match root {
            Root::Local => Space::LOCAL,
            Root::Memory(memory) => Space::Surface(self.surface(Surface::Memory(memory))?),
            Root::Everything => Space::Surface(self.surface(Surface::Everything)?),
        };
        Ok((space, Part::Dwords(offset.map_or(Operand::d(0).into(), |offset| self.raw(offset))), 16))
    }

    /// Room for a response, in which the value then lies.
    pub(super) fn response(&mut self, value: Value) -> Reg {
        let (lanes, count) = (self.lanes(value), self.ty(value).lanes());
        if lanes.masked && count == 1 {
            return self.home(value);
        }
        let step = 4 * u32::from(lanes.count.max(8));
        let response = self.code.variable(count * step);
        self.homes[value] = Some((if lanes.masked { response } else { response.scalar() }, step));
        response
    }

    pub(super) fn load(&mut self, value: Value, address: Value) -> Result<(), String> {
        let (Op::Load(access), ty, all) = (&self.function[value].op, self.ty(value), self.lanes(value)) else {
            unreachable!("the value is a load")
        };
        let first = self.code.steps.len();
        let is_buffer = matches!(rooted(self.function, &self.lowering.inputs, address), Some((Root::Memory(_), _)));
        match self.address(address)? {
            (space, Part::Dwords(offset), _) if is_buffer && !all.masked && ty.lanes() > 2 => {
                self.read_block(value, space, offset)
            }
            (space, address, most) => self.gather(value, space, address, most, access.alignment),
        }
        let sends = self.code.steps[first..].iter_mut().filter(|step| step.instruction.send.is_some());
        sends.filter(|_| access.volatile).for_each(|step| step.kind = Kind::Volatile);
        Ok(())
    }

    /// Packs the dwords together. What it reads past the end of the surface is zero.
    fn read_block(&mut self, value: Value, space: Space, offset: Reg) {
        let size = self.ty(value).bytes().next_power_of_two();
        let (header, response) = (self.code.variable(REGISTER), self.code.variable(size.max(REGISTER)));
        self.mov(Lanes::SCALAR, header.plus(8), offset);
        let message = Message::Block { access: Access::Read, space, size: size as u16, aligned: false };
        self.send(Lanes::all(if size > REGISTER { 16 } else { 8 }), message, response, &[Part::Header(header)], &[]);
        self.homes[value] = Some((response.scalar(), 4));
    }

    fn gather(&mut self, value: Value, space: Space, mut address: Part, most_lanes: u8, alignment: u32) {
        let (all, whole, response) = (self.lanes(value), self.ty(value), self.response(value));
        let row = 4 * u32::from(all.count.max(8));
        for first in (0..whole.lanes()).step_by(4) {
            // Only a load that was taken for a block has a second round.
            if let (Part::Dwords(last), 1..) = (address, first) {
                let (next, sources) = (self.temporary(all, Type::D), self.either_way(last, Operand::d(16).into()));
                self.emit(Opcode::Add, all, next, &sources);
                address = Part::Dwords(next);
            }
            let (ty, rows) = (whole.with_lanes((whole.lanes() - first).min(4)), response.plus(first * row));
            for lanes in all.runs(most_lanes) {
                let message = transfer(Access::Read, space, lanes, ty, alignment);
                if lanes == all || !ty.is_vector() {
                    self.send(lanes, message, rows.starting_at_lane(lanes.first), &[address], &[]);
                    continue;
                }
                let half = self.code.variable(ty.lanes() * REGISTER);
                self.send(lanes, message, half, &[address], &[]);
                for index in 0..ty.lanes() {
                    self.mov(lanes, rows.plus(index * row).starting_at_lane(lanes.first), half.plus(index * REGISTER));
                }
            }
        }
    }

    pub(super) fn store(&mut self, address: Value, stored: Value, access: ir::Access) -> Result<(), String> {
        let all = if self.is_uniform(address) { self.lanes(stored) } else { self.enabled() };
        let (space, address, most) = self.address(address)?;
        let data: Vec<_> = self.elements(stored).into_iter().map(Part::Dwords).collect();
        for lanes in all.runs(most) {
            let message = transfer(Access::Write, space, lanes, self.ty(stored), access.alignment);
            self.send(lanes, message, Reg::NULL, &[address], &data);
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, args: &[Value]) -> Result<(), String> {
        let ty = self.ty(value);
        let unsupported = || format!("the device has no atomic '{op}' for {ty}");
        if ty != ir::Type::I32 {
            return Err(unsupported());
        }
        let operands: Vec<_> = args[1..].iter().map(|&arg| self.raw(arg)).collect();
        let operation = match (op, immediate(operands[0]).map(|bits| bits as i32)) {
            (AtomicOp::Add, Some(1)) | (AtomicOp::Sub, Some(-1)) => Atomic::Increment,
            (AtomicOp::Add, Some(-1)) | (AtomicOp::Sub, Some(1)) => Atomic::Decrement,
            (AtomicOp::Add | AtomicOp::AddLater, _) => Atomic::Add,
            (AtomicOp::Sub, _) => Atomic::Subtract,
            (AtomicOp::And, _) => Atomic::And,
            (AtomicOp::Or, _) => Atomic::Or,
            (AtomicOp::Xor, _) => Atomic::Xor,
            (AtomicOp::SMin, _) => Atomic::SignedMin,
            (AtomicOp::SMax, _) => Atomic::SignedMax,
            (AtomicOp::UMin, _) => Atomic::UnsignedMin,
            (AtomicOp::UMax, _) => Atomic::UnsignedMax,
            (AtomicOp::Exchange, _) => Atomic::Exchange,
            (AtomicOp::CompareExchange, _) => Atomic::CompareExchange,
            _ => return Err(unsupported()),
        };
        let data: Vec<_> = operands.into_iter().take(operation.operands().into()).map(Part::Dwords).collect();
        let ((space, address, _), returns) = (self.address(args[0])?, self.uses[value] > 0);
        let response = if returns { self.home(value) } else { Reg::NULL };
        for lanes in self.enabled().runs(if space == Space::Flat { 8 } else { 16 }) {
            let message = Message::Atomic { operation, space, lanes: lanes.count, size: 4, returns };
            self.send(lanes, message, response.starting_at_lane(lanes.first), &[address], &data);
        }
        Ok(())
    }

    /// A thread's messages to local memory keep their order by themselves.
    pub(super) fn fence(&mut self) {
        let (lanes, reply) = (Lanes::all(8), self.code.variable(REGISTER));
        self.send(lanes, Message::Fence { commit: true }, reply, &[Part::Header(self.curbe.header())], &[]);
        // Reading the reply is what waits for it.
        self.push(Step { kind: Kind::Await, ..Step::new(Opcode::Mov, lanes, Operand::null(Type::D).into(), &[reply]) });
    }

    /// One instruction reads both halves, so that the low one cannot wrap round between them.
    pub(super) fn clock(&mut self, value: Value) {
        let now = self.code.variable(8).retyped(Type::Ud);
        self.homes[value] = Some((now.retyped(Type::D).scalar(), 4));
        self.mov(Lanes::all(2), now, Operand::arf(Arf::Timestamp, Type::Ud).into());
    }

    pub(super) fn barrier(&mut self) {
        if self.may_have_written {
            self.fence();
        }
        self.send(Lanes::SCALAR, Message::Barrier, Reg::NULL, &[Part::Header(self.barrier)], &[]);
        self.push(Step { instruction: Instruction::wait(), ..Step::new(Opcode::Wait, Lanes::SCALAR, Reg::NULL, &[]) });
    }
}
