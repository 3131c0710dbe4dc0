//! Removes what selection made in case it was needed: results and flags that nothing reads, and jumps that lead nowhere.

use crate::machine::{Code, Kind, Step};
use cranelift_entity::SecondaryMap;
use cruller_gen_isa::{Arf, Instruction, Opcode, Operand, Place};
use std::collections::{HashMap, HashSet};

pub fn tidy(code: &mut Code) {
    remove_dead_results(code);
    while shorten_jumps(&mut code.steps) {}
    predicate_short_ifs(code);
    // A loop that ends by breaking out of itself repeats on the opposite condition.
    code.steps.dedup_by(|next, last| {
        let (repeat, leave) = (next.instruction, last.instruction);
        let folds = repeat.opcode == Opcode::While && repeat.predicate.is_none() && leave.opcode == Opcode::Break;
        let predicate = leave.predicate.filter(|_| folds);
        predicate.inspect(|predicate| *last = next.when(leave.flag, predicate.inverted)).is_some()
    });
}

/// The flag that an operand names.
pub fn flag_in(operand: &Operand) -> Option<u8> {
    if let Place::Arf(Arf::Flag(register), start) = operand.place { Some(2 * register + start / 2) } else { None }
}

fn remove_dead_results(code: &mut Code) {
    let mut reads = SecondaryMap::<_, u32>::new();
    code.steps.iter().flat_map(|step| step.variables[1..].iter().flatten()).for_each(|&variable| reads[variable] += 1);
    // The bits of the four flags that are still to be read.
    let mut live = 0u64;
    code.steps.reverse();
    code.steps.retain_mut(|step| {
        let Instruction { channels, first_channel, flag, predicate, opcode, .. } = step.instruction;
        let bits = ((1 << channels) - 1) << (16 * flag.0 + first_channel);
        let (is_read, is_tested) =
            (step.variables[0].is_some_and(|it| reads[it] > 0), step.instruction.writes_flag() && live & bits != 0);
        if step.only_computes() && !is_read && !is_tested {
            step.variables[1..].iter().flatten().for_each(|&variable| reads[variable] -= 1);
            return false;
        }
        if opcode == Opcode::Cmp && !is_read {
            step.instruction.destination.place = Operand::NULL.place;
            step.variables[0] = None;
        } else if opcode != Opcode::Cmp && step.instruction.writes_flag() && !is_tested {
            step.instruction.condition = None;
        }
        live &= !if is_tested { bits } else { 0 };
        live |= predicate.map_or(0, |_| bits)
            | flag_in(&step.instruction.source[0]).map_or(0, |flag| 0xffff << (16 * flag));
        true
    });
    code.steps.reverse();
}

/// Returns whether anything changed.
fn shorten_jumps(steps: &mut Vec<Step>) -> bool {
    let always_to = |step: &Step| match step.kind {
        Kind::Jump(label) if step.instruction.predicate.is_none() => Some(label),
        _ => None,
    };
    // All jumps go forwards. Each label stands for the last of its run, or for where a jump after that leads.
    let (mut ends, mut end) = (HashMap::new(), None);
    for step in steps.iter().rev() {
        end = match step.kind {
            Kind::Label(label) => Some(*ends.entry(label).or_insert(end.unwrap_or(label))),
            _ => always_to(step).map(|label| ends[&label]),
        };
    }
    let (before, mut used, mut kept) = (steps.len(), HashSet::new(), Vec::<Step>::new());
    for mut step in steps.drain(..) {
        match step.kind {
            Kind::Jump(_) if kept.last().and_then(always_to).is_some() => continue,
            Kind::Jump(label) => {
                step.kind = Kind::Jump(ends[&label]);
                used.insert(ends[&label]);
            }
            Kind::Label(label) if !used.contains(&label) => continue,
            Kind::Label(label) => {
                while kept.pop_if(|last| last.kind == Kind::Jump(label)).is_some() {}
                // A jump over a jump is one on the opposite condition.
                if let [.., over, last] = &mut kept[..]
                    && let (Some(far), Some(predicate)) = (always_to(last), over.instruction.predicate)
                    && over.kind == Kind::Jump(label)
                {
                    *over = Step { kind: Kind::Jump(far), ..over.when(over.instruction.flag, predicate.inverted) };
                    kept.pop();
                }
            }
            _ => {}
        }
        kept.push(step);
    }
    *steps = kept;
    steps.len() != before
}

/// An `if` round so few instructions costs more than it could skip.
const SHORT_IF: usize = 3;

fn predicate_short_ifs(Code { steps, variables }: &mut Code) {
    let mut kept = Vec::<Step>::new();
    for step in steps.drain(..) {
        // Scalars that only this arm reads may be computed whether lanes take it or not.
        let can_go = |it: &&Step| {
            let Instruction { predicate, condition, opcode, no_mask, .. } = it.instruction;
            let is_harmless = || it.only_computes() && it.variables[0].is_some_and(|it| !variables[it].is_merged);
            let is_plain = it.kind == Kind::Hardware && !it.is_boundary() && opcode != Opcode::Mach;
            is_plain && predicate.is_none() && condition.is_none() && (!no_mask || is_harmless())
        };
        let arm = kept.len() - kept.iter().rev().take(SHORT_IF).take_while(can_go).count();
        let opener = kept[..arm].last().map(|it| it.instruction).filter(|it| it.opcode == Opcode::If);
        match opener.filter(|_| step.instruction.opcode == Opcode::Endif) {
            Some(Instruction { predicate, flag, .. }) => {
                kept.remove(arm - 1);
                let masked = kept[arm - 1..].iter_mut().filter(|it| !it.instruction.no_mask);
                masked.for_each(|it| it.instruction = Instruction { predicate, flag, ..it.instruction });
            }
            None => kept.push(step),
        }
    }
    *steps = kept;
}
