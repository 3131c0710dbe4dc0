//! Payloads, and the slots of surfaces and samplers.

use super::Selector;
use crate::machine::{Lanes, REGISTER, Reg, Step};
use cruller_format::code::intel::{MAX_SURFACES, Surface};
use cruller_gen_isa::{Message, Type};
use cruller_ir::{Op, Value};

/// A value that was made within so many instructions may be made in its payload instead.
const ADOPTION_REACH: usize = 24;

/// A register's worth of a payload, or two for 16 lanes.
#[derive(Clone, Copy)]
pub enum Part {
    Dwords(Reg),
    /// Twice that: addresses, from their halves.
    Qwords(Reg, Reg),
    /// One register, whatever the lanes.
    Header(Reg),
}

impl Part {
    fn bytes(self, lanes: Lanes) -> u32 {
        let dwords = 4 * u32::from(lanes.count.max(8));
        match self {
            Self::Dwords(_) => dwords,
            Self::Qwords(..) => 2 * dwords,
            Self::Header(_) => REGISTER,
        }
    }
}

/// An entry's place in a table, which gets it if it is new.
pub fn slot<T: PartialEq>(table: &mut Vec<T>, entry: T) -> usize {
    table.iter().position(|it| *it == entry).unwrap_or_else(|| {
        table.push(entry);
        table.len() - 1
    })
}

impl Selector<'_> {
    pub(super) fn surface(&mut self, surface: Surface) -> Result<u8, String> {
        let index = slot(&mut self.state.surfaces, surface);
        let too_many = || format!("it uses more than {MAX_SURFACES} buffers and images");
        (index < MAX_SURFACES).then_some(index as u8).ok_or_else(too_many)
    }

    /// A scalar, or each element of a vector.
    pub(super) fn elements(&mut self, value: Value) -> Vec<Reg> {
        let (instruction, count) = (&self.function[value], self.ty(value).lanes());
        match (&instruction.op, self.homes[value]) {
            (Op::Build, _) => instruction.args.iter().map(|&element| self.raw(element)).collect(),
            (op, _) if count == 1 || op.is_constant() => vec![self.raw(value); count as usize],
            (_, Some((first, step))) => (0..count).map(|index| first.plus(index * step)).collect(),
            (_, None) => {
                let double = self.raw(value);
                [0, 4].map(|start| self.in_register(double).field(start, Type::D)).into()
            }
        }
    }

    /// Sends the lanes' addresses and data. `response` has an element of each lane in turn, the first lane first.
    pub(super) fn send(&mut self, lanes: Lanes, message: Message, response: Reg, addresses: &[Part], data: &[Part]) {
        let (payload, second) = if self.chip.split_send && !data.is_empty() {
            let (second, first) = (self.payload(lanes, data), self.payload(lanes, addresses));
            // The two may not overlap.
            let [a, b] = [first, second].map(|reg| reg.variable.map(|own| self.adopted[own].map_or(own, |it| it.0)));
            let first = if a == b { self.new_payload(lanes, addresses, false) } else { first };
            let bytes: u32 = data.iter().map(|part| part.bytes(lanes)).sum();
            (first, Some((second, (bytes / REGISTER) as u8)))
        } else {
            (self.payload(lanes, &[addresses, data].concat()), None)
        };
        self.push(Step::send(self.chip, lanes, message, response, payload, second));
    }

    fn payload(&mut self, lanes: Lanes, parts: &[Part]) -> Reg {
        let lies_ready = |part: Part| match part {
            Part::Dwords(reg) => {
                let reg = reg.starting_at_lane(lanes.first);
                let is_packed = reg.operand.ty.size() == 4 && reg.stride() == u8::from(lanes.count > 1);
                (is_packed && reg.variable.is_some() && reg.start() % REGISTER == 0).then_some(reg)
            }
            Part::Header(reg) => Some(reg),
            Part::Qwords(..) => None,
        };
        let Some(first) = lies_ready(parts[0]) else { return self.new_payload(lanes, parts, parts.len() > 1) };
        let mut end = first.start();
        for &part in parts {
            if lies_ready(part).is_none_or(|reg| (reg.variable, reg.start()) != (first.variable, end)) {
                return self.new_payload(lanes, parts, parts.len() > 1);
            }
            end += part.bytes(lanes);
        }
        let variable = first.variable.expect("the part lies in a variable");
        if self.adopted[variable].is_some() && parts.len() > 1 {
            return self.new_payload(lanes, parts, parts.len() > 1);
        }
        // A scalar gets a register to itself.
        self.code.variables[variable].bytes = self.code.variables[variable].bytes.max(end);
        first
    }

    fn new_payload(&mut self, lanes: Lanes, parts: &[Part], adopts: bool) -> Reg {
        let (payload, mut start) = (self.code.variable(parts.iter().map(|part| part.bytes(lanes)).sum()), 0);
        for &part in parts {
            let (place, own) = (payload.plus(start), |reg: Reg| reg.starting_at_lane(lanes.first));
            match part {
                Part::Dwords(reg) if adopts && self.adopt(reg, lanes, place) => {}
                Part::Dwords(reg) => self.mov(lanes, place, own(reg)),
                Part::Qwords(low, high) => self.interleave(lanes, place, own(low), own(high)),
                Part::Header(reg) => self.mov(Lanes::all(8), place.retyped(Type::Ud), reg),
            }
            start += part.bytes(lanes);
        }
        payload
    }

    /// Moves a whole variable into a payload, if it is young enough for the payload not to be kept long.
    fn adopt(&mut self, reg: Reg, lanes: Lanes, place: Reg) -> bool {
        let Some(variable) = reg.variable else { return false };
        let (data, recent) = (self.code.variables[variable], self.code.steps.iter().rev().take(ADOPTION_REACH));
        let is_packed = reg.operand.ty.size() == 4 && reg.stride() == u8::from(lanes.count > 1);
        let is_whole = is_packed && data.bytes == 4 * u32::from(lanes.count) && lanes.first == 0;
        let is_young = recent.take_while(|step| !step.is_boundary()).any(|step| step.variables[0] == Some(variable));
        let adopts = is_whole && is_young && !data.is_merged && self.adopted[variable].is_none();
        if adopts {
            self.adopted[variable] = place.variable.map(|payload| (payload, place.start()));
        }
        adopts
    }
}
