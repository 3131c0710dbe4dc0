//! Control flow, the moves on edges, and the start and end of a thread.

use super::Selector;
use super::memory::writes_global_memory;
use crate::machine::{Kind, Lanes, REGISTER, Reg, Step};
use crate::structure::{Piece, When};
use cruller_gen_isa::{Arf, Condition, Flag, Message, Opcode, Operand, REGISTERS, ThreadControl, Type};
use cruller_ir::{Block, Exit, Op, Value};

/// The bits of `cr0` that keep denormals of double, single and half precision.
const DENORMALS: [u32; 3] = [1 << 6, 1 << 7, 1 << 10];

struct Move {
    to: Reg,
    from: Reg,
    lanes: Lanes,
    when: When,
}

fn predicated(step: Step, flag: Flag, when: When) -> Step {
    when.map_or(step, |holds| step.when(flag, holds))
}

impl Selector<'_> {
    pub(super) fn pieces(&mut self, pieces: &[Piece]) -> Result<(), String> {
        self.start_thread();
        let (lanes, mut flag) = (self.enabled(), Flag(0));
        let marks = self.temporary(lanes, Type::D);
        self.code.variables[marks.variable.expect("a temporary has a variable")].is_merged = true;
        let (mark, control) =
            (|target| Operand::d(target as i32).into(), |opcode| Step::new(opcode, lanes, Reg::NULL, &[]));
        let marked = |selector: &mut Self, opcode, target| {
            let flag = selector.flags.fresh();
            let compare = Step::new(Opcode::Cmp, lanes, Operand::null(Type::D).into(), &[marks, mark(target)]);
            selector.push(compare.setting(flag, Condition::Equal));
            control(opcode).when(flag, true)
        };
        for &piece in pieces {
            let step = match piece {
                Piece::Block(block) => {
                    flag = self.block(block)?;
                    continue;
                }
                Piece::Mark { target, when } => {
                    predicated(Step::new(Opcode::Mov, lanes, marks, &[mark(target)]), flag, when)
                }
                Piece::If(holds) => control(Opcode::If).when(flag, holds),
                Piece::IfMarked(target) => marked(self, Opcode::If, target),
                Piece::Else => control(Opcode::Else),
                Piece::EndIf => control(Opcode::Endif),
                Piece::Loop(header) => {
                    self.may_have_written |= self.state.uses_barrier && self.loop_writes(header);
                    Step::marker(Kind::LoopStart)
                }
                Piece::Break(when) => predicated(control(Opcode::Break), flag, when),
                Piece::Repeat(Some(target)) => marked(self, Opcode::While, target),
                Piece::Repeat(None) => control(Opcode::While),
                Piece::Jump { label, when } => {
                    let jump = Step::new(Opcode::Jmpi, Lanes::SCALAR, Reg::NULL, &[]);
                    predicated(Step { kind: Kind::Jump(label), ..jump }, flag, when)
                }
                Piece::Label(label) => Step::marker(Kind::Label(label)),
            };
            self.push(step);
        }
        self.end_thread();
        Ok(())
    }

    fn loop_writes(&self, header: Block) -> bool {
        let blocks = self.flow.cfg.order.iter().filter(|&&block| self.flow.loops.contains(header, block));
        let mut values = blocks.flat_map(|&block| &self.function[block].body);
        values.any(|&value| writes_global_memory(self.function, &self.lowering.inputs, value))
    }

    /// Gives the flag of its condition.
    fn block(&mut self, block: Block) -> Result<Flag, String> {
        self.flags.forget();
        for &value in &self.function[block].body {
            if self.views.of(value).is_none() {
                self.instruction(value)?;
                self.may_have_written |= writes_global_memory(self.function, &self.lowering.inputs, value);
            }
        }
        let (exit, mut flag, mut moves) = (&self.function[block].exit, Flag(0), Vec::new());
        if let Exit::Branch { condition, .. } = *exit {
            self.line = self.function[condition].line;
            flag = self.test(condition, self.enabled().count);
        }
        for (edge, holds) in exit.edges().iter().zip([true, false]) {
            for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
                // Nothing else needs a uniform parameter's register here, whether lanes take its edge or not.
                let is_conditional =
                    exit.edges().len() == 2 && !(self.is_uniform(param) && self.shapes.is_divergent(block));
                moves.extend(self.hand_over(param, arg, is_conditional.then_some(holds)));
            }
        }
        self.move_at_once(moves, flag);
        Ok(flag)
    }

    fn hand_over(&mut self, param: Value, arg: Value, when: When) -> Option<Move> {
        let (to, lanes) = (self.home(param), self.lanes(param));
        if self.function[arg].op == Op::Undef {
            self.code.steps.push(Step { kind: Kind::Define, ..Step::new(Opcode::Nop, lanes, to, &[]) });
            return None;
        }
        Some(Move { to, from: self.raw(arg), lanes, when }).filter(|it| it.from != it.to)
    }

    fn move_at_once(&mut self, mut moves: Vec<Move>, flag: Flag) {
        // What both edges do needs no predicate.
        for at in (0..moves.len()).rev() {
            if let Some(twin) = moves[..at].iter().position(|it| (it.to, it.from) == (moves[at].to, moves[at].from)) {
                moves[twin].when = None;
                moves.remove(at);
            }
        }
        while !moves.is_empty() {
            let is_read = |at: usize| {
                moves.iter().enumerate().any(|(by, it)| by != at && it.from.variable == moves[at].to.variable)
            };
            if let Some(free) = (0..moves.len()).find(|&at| !is_read(at)) {
                let Move { to, from, lanes, when } = moves.remove(free);
                self.push(predicated(Step::new(Opcode::Mov, lanes, to, &[from]), flag, when));
            } else {
                let Move { to, .. } = moves[0];
                let copy = self.copy(to, to.operand.ty);
                moves
                    .iter_mut()
                    .filter(|it| it.from.variable == to.variable)
                    .for_each(|it| it.from.variable = copy.variable);
            }
        }
    }

    /// What is not needed goes as dead code.
    fn start_thread(&mut self) {
        self.lane = self.code.variable(REGISTER).retyped(Type::Uw);
        for (lanes, numbers) in self.enabled().runs(8).zip([0x7654_3210, 0xfedc_ba98]) {
            self.mov(
                Lanes::all(8),
                self.lane.starting_at_lane(lanes.first),
                Operand::immediate(numbers, Type::Uv).into(),
            );
        }
        self.state.uses_barrier = self.function.has(|op| *op == Op::Barrier);
        self.barrier = self.code.variable(REGISTER).retyped(Type::Ud);
        let sources = [self.curbe.header().plus(8).scalar(), Operand::ud(self.chip.barrier_id_mask).into()];
        self.emit(Opcode::And, Lanes::all(8), self.barrier, &sources);
    }

    fn end_thread(&mut self) {
        let last = Operand::grf(REGISTERS as u8 - 1, Type::Ud).into();
        self.mov(Lanes::all(8), last, self.curbe.header());
        self.push(Step::send(self.chip, Lanes::all(8), Message::EndOfThread, Reg::NULL, last, None));

        let mut modes = Vec::new();
        let has_floats = self.code.steps.iter().any(|step| step.instruction.source[0].ty.is_float());
        if has_floats && self.chip.denormals {
            let [double, single, half] = DENORMALS;
            let bits = double | half | if self.lowering.setting.info.flush_denormals { 0 } else { single };
            let control = Operand::arf(Arf::Control, Type::Ud).scalar().into();
            modes.push(Step::new(Opcode::Or, Lanes::SCALAR, control, &[control, Operand::ud(bits).into()]));
        }
        if self.state.uses_local_memory && !self.chip.finds_local_memory {
            let index = Operand::arf(Arf::State, Type::Uw).at(2).into();
            modes.push(Step::new(
                Opcode::Mov,
                Lanes::SCALAR,
                index,
                &[self.curbe.header().field(2, Type::Uw).scalar()],
            ));
        }
        let modes = modes.into_iter().map(|step| step.with(|it| it.thread_control = ThreadControl::Switch));
        self.code.steps.splice(..0, modes);
    }
}
