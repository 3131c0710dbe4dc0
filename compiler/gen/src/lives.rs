//! When each variable needs its registers: from its first mention to its last, and all through any loop that lies
//! only partly between those. That also keeps the elements of lanes that wait while others run.

use crate::machine::{Code, Kind, Variable};
use cranelift_entity::SecondaryMap;
use cruller_gen_isa::Opcode;
use smallvec::SmallVec;

/// Positions are those of steps, and both ends belong to the life.
#[derive(Clone, Default)]
pub struct Life {
    pub start: u32,
    /// For each of its registers. It is empty if nothing mentions the variable.
    pub ends: SmallVec<[u32; 2]>,
    /// How often it is mentioned, by an estimate of how often loops go round.
    pub weight: f32,
}

impl Life {
    pub fn end(&self) -> u32 {
        self.ends.iter().copied().max().unwrap_or(0)
    }
}

pub type Lives = SecondaryMap<Variable, Life>;

struct Loop {
    start: u32,
    end: u32,
    parent: Option<usize>,
}

pub fn lives(code: &Code) -> Lives {
    let (mut lives, mut loops, mut open) = (Lives::new(), Vec::new(), Vec::new());
    let mut innermost = Vec::with_capacity(code.steps.len());
    for (step, position) in code.steps.iter().zip(0..) {
        if step.kind == Kind::LoopStart {
            loops.push(Loop { start: position, end: position, parent: open.last().copied() });
            open.push(loops.len() - 1);
        }
        innermost.push(open.last().copied());
        for (_, variable, registers) in step.accesses() {
            let (life, data) = (&mut lives[variable], &code.variables[variable]);
            if life.ends.is_empty() {
                life.start = if data.given.is_some() { 0 } else { position };
                life.ends.resize(data.registers() as usize, position);
            }
            registers.for_each(|register| life.ends[register as usize] = position);
            life.weight += 8f32.powi(open.len().min(8) as i32);
        }
        if step.instruction.opcode == Opcode::While {
            loops[open.pop().expect("a loop is open")].end = position;
        }
    }
    let around = |position: u32| {
        std::iter::successors(innermost[position as usize], |&at| loops[at].parent).map(|at| &loops[at])
    };
    for life in lives.values_mut().filter(|life| !life.ends.is_empty()) {
        let (start, last) = (life.start, life.end());
        life.start = around(start).take_while(|it| it.end < last).last().map_or(start, |it| it.start);
        for end in &mut life.ends {
            *end = around(*end).take_while(|it| it.start >= life.start).last().map_or(*end, |it| it.end);
        }
    }
    lives
}

/// The bytes that are in use at each step.
pub fn pressure(code: &Code, lives: &Lives) -> Vec<u32> {
    let mut changes = vec![0i32; code.steps.len() + 1];
    for (variable, life) in lives.iter() {
        let bytes = code.variables[variable].bytes.min(crate::machine::REGISTER) as i32;
        for &end in &life.ends {
            changes[life.start as usize] += bytes;
            changes[end as usize + 1] -= bytes;
        }
    }
    let sums = changes.into_iter().scan(0, |sum, change| {
        *sum += change;
        Some(*sum as u32)
    });
    sums.collect()
}

pub fn most_in_use(code: &Code) -> u32 {
    pressure(code, &lives(code)).into_iter().max().unwrap_or(0)
}
