//! Branches, loops and jumps.
//!
//! A construct that may hold barriers starts and ends with the group's memory at rest, so that the accesses between
//! two barriers always stand together in the text.

use super::Generator;
use super::index::{Condition, Index, apply};
use super::memory::Use;
use super::scope::{Scope, Variable};
use crate::types::Scalar;

const MOST_TURNS: u64 = 72;
const MOST_POINTS: usize = 8000;
/// A walk has a small body.
const MOST_WALKED: usize = 40_000;

/// A loop's counter, and the head `counter = from; counter test to; counter op= step`.
struct Counting {
    from: Index,
    test: &'static str,
    to: Index,
    op: &'static str,
    step: Index,
}

impl Counting {
    /// Each turn's row in the enclosing scope, its number and the counter's value.
    fn turns(&self, runs_once: bool, most: usize) -> Option<Vec<(usize, u64, i128)>> {
        let (scalar, mut turns) = (self.from.scalar, Vec::new());
        for (row, &from) in self.from.values.iter().enumerate() {
            let (mut counter, mut turn) = (from, 0);
            while runs_once && turn == 0
                || apply(self.test, scalar.common(self.to.scalar), counter, self.to.values[row])? != 0
            {
                turns.push((row, turn, counter));
                counter = scalar.wrap(apply(self.op, scalar.common(self.step.scalar), counter, self.step.values[row])?);
                turn += 1;
                if turn > MOST_TURNS || turns.len() > most {
                    return None;
                }
            }
        }
        (!turns.is_empty()).then_some(turns)
    }
}

impl Generator {
    pub(super) fn block(&mut self, outer: &Scope) {
        let mut scope = outer.clone();
        for _ in 0..self.rng.usize(1..5) {
            self.statement(&mut scope);
        }
        self.absorb_since(&scope, outer);
        if scope.is_converged {
            self.synchronise();
        }
    }

    fn braced(&mut self, head: &str, scope: &Scope) {
        self.line(format!("{head} {{"));
        self.block(scope);
        self.line("}");
    }

    /// The scope of a new construct, which may hold barriers if the group can be kept together.
    pub(super) fn enter(&mut self, scope: &Scope) -> Scope {
        let is_converged = scope.is_converged && self.chance(45);
        if is_converged {
            self.synchronise();
        }
        scope.nested(is_converged)
    }

    /// A condition on which a jump in this scope may depend.
    fn jump_condition(&mut self, scope: &Scope) -> Option<Condition> {
        if scope.is_converged { self.uniform_condition(scope) } else { Some(self.condition(scope)) }
    }

    pub(super) fn branch(&mut self, scope: &Scope) -> Option<()> {
        let inner = self.enter(scope);
        let Condition { text, truths } = self.jump_condition(&inner)?;
        self.braced(&format!("if {text}"), &inner.given(truths.as_deref(), true));
        if self.chance(45) {
            self.braced("else", &inner.given(truths.as_deref(), false));
        }
        Some(())
    }

    pub(super) fn exit(&mut self, scope: &mut Scope) -> Option<()> {
        let exit = self.rng.choice(&scope.exits)?.clone();
        let Condition { text, truths } = self.retry(|this| {
            let stays = |truths: &Vec<bool>| 3 * truths.iter().filter(|&&leaves| !leaves).count() >= truths.len();
            this.jump_condition(scope).filter(|condition| condition.truths.iter().all(stays))
        })?;
        if scope.is_converged {
            self.synchronise();
        }
        self.line(format!("if {text} {exit}"));
        *scope = scope.given(truths.as_deref(), false);
        Some(())
    }

    pub(super) fn switch(&mut self, scope: &Scope) -> Option<()> {
        let mut inner = self.enter(scope);
        inner.exits.retain(|exit| exit != "break;");
        let selector = if inner.is_converged || self.chance(50) {
            self.retry(|this| {
                let index = this.index(scope, 1);
                (!inner.is_converged || this.is_uniform(scope, &index.values)).then_some(index.text)
            })?
        } else {
            self.value(scope, Scalar::UInt.times(1), 1)
        };
        self.line(format!("switch ({selector} & 7) {{"));
        let count = self.rng.usize(1..5);
        for case in self.rng.choose_multiple(0..9, count) {
            self.braced(&if case == 8 { "default:".into() } else { format!("case {case}:") }, &inner);
            if self.chance(70) {
                self.line("break;");
            }
        }
        self.line("}");
        Some(())
    }

    /// A block that `goto` leaves, or a loop with two entries.
    pub(super) fn goto(&mut self, scope: &Scope) -> Option<()> {
        let mut inner = self.enter(scope);
        let [first, second, fuel] = ["first", "second", "fuel"].map(|prefix| self.name(prefix));
        if self.chance(45) {
            inner.exits.extend([(); 2].map(|()| format!("goto {first};")));
            self.braced("", &inner);
            self.line(format!("{first}:;"));
        } else {
            let (entry, again) = (self.jump_condition(&inner)?.text, self.jump_condition(&inner)?.text);
            self.line(format!("int {fuel} = 3;"));
            self.line(format!("if {entry} goto {second};"));
            self.braced(&format!("{first}:"), &inner);
            self.braced(&format!("{second}:"), &inner);
            self.line(format!("if (--{fuel} > 0 && {again}) goto {first};"));
        }
        Some(())
    }

    fn counting(&mut self, scope: &Scope) -> Option<Counting> {
        let (scalar, turns, small) = (self.index_type(), self.rng.i128(1..7), self.pick(&[1, 1, 1, 2, 3, 16]));
        let literal = |number| Index::constant(scope, Scalar::Int, number);
        let (from, test, to, op, step) = match self.rng.u8(..11) {
            0..=2 => {
                let from = self.pick(&[0, 0, 0, 1, -1, -2]);
                let test = self.pick(&["<", "<", "<=", "!="]);
                (literal(from), test, self.number(scope, scalar, from + turns * small), "+", literal(small))
            }
            3 => (self.number(scope, scalar, turns * small), self.pick(&[">", ">="]), literal(0), "-", literal(small)),
            4 => (self.number(scope, scalar, 1 << turns), ">", literal(0), ">>", literal(1)),
            5 => (literal(1), "<", self.index(scope, 1), "*", literal(2)),
            6 => (self.index(scope, 1), "<", self.index(scope, 2), "+", literal(small)),
            7 => {
                let from = self.index(scope, 2);
                let to = self.with(scope, &from, "+", turns)?;
                (from, "<", to, "+", literal(1))
            }
            8 => {
                // The counter crosses most of its type's range.
                let (low, high, id) = (*scalar.range().start(), *scalar.range().end(), self.index(scope, 0));
                let step = (high - low) / (turns + 3);
                let from = self.with(scope, &id.cast(scalar), "+", low)?;
                (from, "<", self.number(scope, scalar, high - step), "+", self.number(scope, scalar, step))
            }
            _ => {
                // The work-items share out a range.
                let from = self.index(scope, 0);
                let (low, high) = from.bounds();
                let end = high + (high - low) * (turns - 1) / 2 + self.rng.i128(-2..3);
                (from, "<", self.number(scope, scalar, end), "+", self.number(scope, scalar, high - low + 1))
            }
        };
        Some(Counting { from: from.cast(scalar), test, to, op, step })
    }

    pub(super) fn repeat(&mut self, scope: &mut Scope) -> Option<()> {
        let (outer, runs_once) = (self.enter(scope), self.chance(15));
        let (Counting { from, test, to, op, step }, turns) = self.retry(|this| {
            let counting = this.counting(scope)?;
            let turns = counting.turns(runs_once, MOST_POINTS)?;
            let mut counts = vec![0; scope.points.len()];
            turns.iter().for_each(|&(row, ..)| counts[row] += 1);
            (!outer.is_converged || this.is_uniform(scope, &counts)).then_some((counting, turns))
        })?;
        let (name, scalar) = (self.name("j"), from.scalar);
        let mut inner = outer.select(&turns.iter().map(|&(row, ..)| row).collect::<Vec<_>>());
        if inner.is_converged {
            for (point, (_, turn, _)) in inner.points.iter_mut().zip(&turns) {
                point.epoch = point.epoch * MOST_TURNS + turn;
            }
        }
        inner.exits.extend(["break;", "continue;"].map(String::from));
        let mut advance = format!("{name} {op}= {}", step.text);
        if self.chance(25) {
            advance += &self.second_counter(scope, &turns, &mut inner).unwrap_or_default();
        }
        inner.indices.push(Index { text: name.clone(), scalar, values: turns.iter().map(|turn| turn.2).collect() });

        let mut test = format!("{name} {test} {}", to.text);
        if !inner.is_converged && self.chance(25) {
            test += &format!(" && {}", self.data_condition(scope, 0));
        }
        self.line(format!("{scalar} {name} = {};", from.text));
        if runs_once {
            self.braced("do", &inner);
            self.line(format!("while ({advance}, {test});"));
        } else {
            self.braced(&format!("for (; {test}; {advance})"), &inner);
        }
        // Inside, all work-items that remain may agree on the counter. After the loop they need not.
        if self.chance(50) {
            scope.variables.push(Variable { name, ty: scalar.times(1) });
        }
        Some(())
    }

    /// A long loop in which each work-item makes its way through memory, as along a matrix's row.
    pub(super) fn walk(&mut self, scope: &Scope) -> Option<()> {
        self.rng.choice(&scope.variables)?;
        let (scalar, length) =
            (self.pick(&[Scalar::Int, Scalar::Int, Scalar::UInt, Scalar::ULong]), self.rng.i128(1..70));
        let mut far = self.number(scope, scalar, length);
        if self.chance(25) {
            let varying = self.index(scope, 0).cast(Scalar::UInt);
            far = varying.binary("%", &far.cast(Scalar::UInt))?;
        }
        let [near, step] = [0, self.pick(&[1, 1, 1, 2])].map(|number| Index::constant(scope, Scalar::Int, number));
        let counting = match self.pick(&["<", "<", "<=", "!=", ">", ">="]) {
            test @ (">" | ">=") => Counting { from: far.cast(scalar), test, to: near, op: "-", step },
            test => Counting { from: near.cast(scalar), test, to: far, op: "+", step },
        };
        let turns = counting.turns(false, MOST_WALKED)?;
        let how = self.pick(&[Use::Read, Use::Write]);
        let (array, base) = self.focus(scope, length as usize + 1, how)?;
        let (name, rows) = (self.name("j"), turns.iter().map(|&(row, ..)| row).collect::<Vec<_>>());
        let counter = Index { text: name.clone(), scalar, values: turns.iter().map(|turn| turn.2).collect() };
        let mut inner = scope.nested(false).select(&rows);
        inner.focus = Some((array, base.select(&rows).binary("+", &counter)?));
        inner.indices.push(counter);
        let Counting { from, test, to, op, step } = counting;
        self.line(format!(
            "for ({scalar} {name} = {}; {name} {test} {}; {name} {op}= {}) {{",
            from.text, to.text, step.text
        ));
        for _ in 0..self.rng.usize(1..4) {
            self.access(&inner, how);
        }
        self.line("}");
        Some(())
    }

    /// Declares an index that moves with a loop's counter, and gives the text that advances it.
    fn second_counter(&mut self, scope: &Scope, turns: &[(usize, u64, i128)], inner: &mut Scope) -> Option<String> {
        let (name, scalar) = (self.name("i"), self.pick(&[Scalar::Int, Scalar::UInt, Scalar::ULong]));
        let [from, step] = [1, 0].map(|depth| self.index(scope, depth).cast(scalar));
        let value = |row: usize, turn: u64| {
            apply("+", scalar, from.values[row], apply("*", scalar, step.values[row], turn.into())?)
        };
        let values = turns.iter().map(|&(row, turn, _)| value(row, turn + 1).and(value(row, turn)));
        inner.indices.push(Index { text: name.clone(), scalar, values: values.collect::<Option<_>>()? });
        self.line(format!("{scalar} {name} = {};", from.text));
        Some(format!(", {name} += {}", step.text))
    }
}
