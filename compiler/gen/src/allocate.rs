//! Gives variables their registers, in one scan over their lives.
//!
//! Scalars are packed from the top, and whole registers taken from the bottom. An instruction's result never shares a
//! register with a source of another variable, since its second half may read what its first has written.

use crate::lives::{Lives, lives};
use crate::machine::{Code, REGISTER, Variable};
use cranelift_entity::SecondaryMap;
use cruller_gen_isa::REGISTERS;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The last one is kept for the message that ends the thread.
pub const AVAILABLE: usize = REGISTERS - 1;

/// Each variable's first byte in the register file.
pub type Places = SecondaryMap<Variable, u32>;

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Goes round the file, so that a result seldom waits for a message to finish with its register.
    Spread,
    Tight,
    /// Chooses what to spill, leaving some room for the copies that this takes.
    Spill {
        spare: usize,
    },
}

pub enum Outcome {
    Placed(Places),
    Spill(Vec<Variable>, Lives),
    Full,
}

struct File<'a> {
    code: &'a Code,
    /// For each register, a bit for each dword that is in use.
    used: Vec<u8>,
    places: Places,
    /// Each register of a variable that is in use: when it is last needed, and which of the variable's it is.
    active: BinaryHeap<Reverse<(u32, Variable, u32)>>,
    next: usize,
}

pub fn allocate(code: &Code, policy: Policy) -> Outcome {
    let lives = lives(code);
    let mut order: Vec<_> = code.variables.keys().filter(|&variable| !lives[variable].ends.is_empty()).collect();
    order.sort_by_key(|&variable| (code.variables[variable].given.is_none(), lives[variable].start));
    let size = AVAILABLE - if let Policy::Spill { spare } = policy { spare } else { 0 };
    let mut file = File { code, used: vec![0; size], places: Places::new(), active: BinaryHeap::new(), next: 0 };
    let mut spilled = Vec::new();
    for variable in order {
        let life = &lives[variable];
        while let Some(&Reverse((_, old, register))) = file.active.peek().filter(|it| it.0.0 < life.start) {
            file.active.pop();
            file.toggle(old, register);
        }
        let place = loop {
            if let Some(place) = file.find(variable) {
                break Some(place);
            }
            let worth = |it: &Variable| {
                let room = code.variables[*it].bytes as f32 * (lives[*it].end() - life.start + 1) as f32;
                lives[*it].weight / room
            };
            let candidates = file.active.iter().map(|it| it.0.1).chain([variable]);
            let candidates =
                candidates.filter(|&it| matches!(policy, Policy::Spill { .. }) && !code.variables[it].never_spills);
            let Some(victim) = candidates.min_by(|a, b| worth(a).total_cmp(&worth(b))) else { return Outcome::Full };
            spilled.push(victim);
            if victim == variable {
                break None;
            }
            file.evict(victim);
        };
        let Some(place) = place else { continue };
        file.places[variable] = place;
        for (&end, register) in life.ends.iter().zip(0..) {
            file.active.push(Reverse((end, variable, register)));
            file.toggle(variable, register);
        }
        if policy == Policy::Spread && code.variables[variable].bytes >= REGISTER {
            file.next = (place / REGISTER) as usize + life.ends.len();
        }
    }
    if spilled.is_empty() { Outcome::Placed(file.places) } else { Outcome::Spill(spilled, lives) }
}

/// The dwords of a register that so many bytes take, from a place.
fn dwords(place: u32, bytes: u32) -> u8 {
    (u8::MAX >> (8 - bytes.min(REGISTER) / 4)) << (place % REGISTER / 4)
}

impl File<'_> {
    fn toggle(&mut self, variable: Variable, register: u32) {
        let place = self.places[variable];
        self.used[(place / REGISTER + register) as usize] ^= dwords(place, self.code.variables[variable].bytes);
    }

    fn evict(&mut self, victim: Variable) {
        let held: Vec<_> = self.active.iter().filter(|it| it.0.1 == victim).map(|it| it.0.2).collect();
        held.into_iter().for_each(|register| self.toggle(victim, register));
        self.active.retain(|it| it.0.1 != victim);
    }

    fn find(&self, variable: Variable) -> Option<u32> {
        let data = self.code.variables[variable];
        if let Some(register) = data.given {
            return (usize::from(register) < self.used.len()).then_some(u32::from(register) * REGISTER);
        }
        if data.bytes < REGISTER {
            let within = |register: usize| {
                let mut places =
                    (0..REGISTER).step_by(data.bytes as usize).map(|start| register as u32 * REGISTER + start);
                places.find(|&place| self.used[register] & dwords(place, data.bytes) == 0)
            };
            let from_top = (0..self.used.len()).rev();
            let begun = from_top.clone().filter(|&register| !matches!(self.used[register], 0 | u8::MAX));
            return begun.chain(from_top).find_map(within);
        }
        let count = data.registers() as usize;
        let is_free =
            |&first: &usize| self.used.get(first..first + count).is_some_and(|run| run.iter().all(|&it| it == 0));
        let starts = (self.next..self.used.len()).chain(0..self.next);
        // Pairs at even places, and single registers beside others, leave the fewest holes.
        let is_neat = |&first: &usize| if count == 1 { self.used.get(first ^ 1) != Some(&0) } else { first % 2 == 0 };
        let found = starts.clone().filter(is_neat).find(is_free).or_else(|| starts.clone().find(is_free));
        found.map(|first| first as u32 * REGISTER)
    }
}
