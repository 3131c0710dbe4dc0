//! Integer expressions whose value at every point is known: what addresses and most conditions are made of.

use super::Generator;
use super::scope::Scope;
use crate::case::Argument;
use crate::types::Scalar::{self, *};
use std::rc::Rc;

#[derive(Clone)]
pub struct Index {
    /// Needs no further parentheses.
    pub text: String,
    pub scalar: Scalar,
    pub values: Rc<[i128]>,
}

/// A binary operator on numbers of a promoted type; `None` if C leaves it undefined.
pub fn apply(op: &str, scalar: Scalar, a: i128, b: i128) -> Option<i128> {
    let (a, b) = (scalar.wrap(a), scalar.wrap(b));
    let exact = match op {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" if b > 0 => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" if a >= 0 && (0..32).contains(&b) => a << b,
        ">>" if (0..32).contains(&b) => a >> b,
        "min" => a.min(b),
        "max" => a.max(b),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        _ => return None,
    };
    (!scalar.is_signed() || scalar.range().contains(&exact)).then(|| scalar.wrap(exact))
}

impl Index {
    pub fn constant(scope: &Scope, scalar: Scalar, number: i128) -> Self {
        Self { text: scalar.literal(number), scalar, values: vec![scalar.wrap(number); scope.points.len()].into() }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { values: rows.iter().map(|&row| self.values[row]).collect(), ..self.clone() }
    }

    pub fn named(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self.clone() }
    }

    pub fn cast(&self, scalar: Scalar) -> Self {
        let text = if scalar == self.scalar { self.text.clone() } else { format!("(({scalar}){})", self.text) };
        Self { text, scalar, values: self.values.iter().map(|&value| scalar.wrap(value)).collect() }
    }

    pub fn binary(&self, op: &str, other: &Self) -> Option<Self> {
        let scalar = self.scalar.common(other.scalar);
        let values = self.values.iter().zip(&*other.values).map(|(&a, &b)| apply(op, scalar, a, b));
        let text = match op {
            "min" | "max" => format!("{op}({}, {})", self.cast(scalar).text, other.cast(scalar).text),
            _ => format!("({} {op} {})", self.text, other.text),
        };
        Some(Self { text, scalar, values: values.collect::<Option<_>>()? })
    }

    fn compare(&self, op: &str, other: &Self) -> Option<Condition> {
        let Self { text, values, .. } = self.binary(op, other)?;
        Some(Condition { text, truths: Some(values.iter().map(|&value| value != 0).collect()) })
    }

    pub fn choose(condition: &Condition, then: &Self, otherwise: &Self) -> Option<Self> {
        let (scalar, truths) = (then.scalar.common(otherwise.scalar), condition.truths.as_ref()?);
        let value = |(row, &truth): (usize, &bool)| scalar.wrap(if truth { then } else { otherwise }.values[row]);
        let text = format!("({} ? {} : {})", condition.text, then.text, otherwise.text);
        Some(Self { text, scalar, values: truths.iter().enumerate().map(value).collect() })
    }

    pub fn bounds(&self) -> (i128, i128) {
        let values = || self.values.iter().copied();
        (values().min().unwrap_or(0), values().max().unwrap_or(0))
    }
}

pub struct Condition {
    /// In parentheses.
    pub text: String,
    /// Unknown if it depends on data.
    pub truths: Option<Vec<bool>>,
}

impl Generator {
    pub(super) fn index_type(&mut self) -> Scalar {
        match self.chance(88) {
            true => self.pick(&[Int, Int, Int, UInt, UInt, ULong]),
            false => self.pick(&[Char, UChar, Short, UShort, Long]),
        }
    }

    /// This number, as a literal or a new argument that goes well with the type `like`.
    pub(super) fn number(&mut self, scope: &Scope, like: Scalar, number: i128) -> Index {
        let suitable = [self.pick(&[Int, like]), like, Long, ULong].into_iter().find(|ty| ty.range().contains(&number));
        let constant = Index::constant(scope, suitable.unwrap_or(Long), number);
        if !scope.in_kernel || self.params.len() > 28 || self.chance(55) {
            return constant;
        }
        let name = self.name("n");
        self.add_argument(format!("{} {name}", constant.scalar), Argument::Integer(constant.scalar, number as i64));
        constant.named(name)
    }

    pub(super) fn with(&mut self, scope: &Scope, index: &Index, op: &str, number: i128) -> Option<Index> {
        index.binary(op, &self.number(scope, index.scalar, number))
    }

    pub(super) fn query(&self, scope: &Scope, name: &str, d: usize) -> Index {
        let (offset, global, local) = (self.range.offset[d], self.range.global[d], self.range.local[d]);
        let value = |position: u64| match name {
            "global_id" => offset + position,
            "local_id" => position % local,
            "group_id" => position / local,
            "local_size" => local.min(global - position / local * local),
            "num_groups" => self.range.groups()[d],
            "global_offset" => offset,
            "global_size" => global,
            _ => unreachable!("get_{name} is no query"),
        };
        let values = scope.points.iter().map(|point| value(self.items[point.item].position[d]).into()).collect();
        match self.abilities.long_sizes {
            true => Index { text: format!("get_{name}({d})"), scalar: ULong, values },
            // The cast is for the interpreter and the host.
            false => Index { text: format!("((uint)get_{name}({d}))"), scalar: UInt, values },
        }
    }

    fn dimension(&mut self) -> usize {
        if self.chance(3) { self.rng.usize(..3) } else { self.rng.usize(..self.launch.global.len()) }
    }

    /// A work-item's place in one dimension, counted from 0.
    fn position(&mut self, scope: &Scope, d: usize, scalar: Scalar) -> Option<Index> {
        let query = |this: &Self, name| this.query(scope, name, d).cast(scalar);
        if self.launch.local.is_some() && self.chance(30) {
            let size = match self.range.global[d].is_multiple_of(self.range.local[d]) && self.chance(70) {
                true => query(self, "local_size"),
                false => self.number(scope, scalar, self.range.local[d].into()),
            };
            query(self, "group_id").binary("*", &size)?.binary("+", &query(self, "local_id"))
        } else if self.range.offset[d] == 0 {
            Some(query(self, "global_id"))
        } else {
            query(self, "global_id").binary("-", &query(self, "global_offset"))
        }
    }

    /// Joins coordinates, with any dimension as the fastest.
    fn flatten(
        &mut self,
        scope: &Scope,
        sizes: [u64; 3],
        mut coordinate: impl FnMut(&mut Self, usize) -> Option<Index>,
    ) -> Option<Index> {
        let mut order: Vec<_> = (0..self.launch.global.len()).rev().collect();
        if self.chance(35) {
            self.rng.shuffle(&mut order);
        }
        order[1..].iter().try_fold(coordinate(self, order[0])?, |outer, &d| {
            self.with(scope, &outer, "*", sizes[d].into())?.binary("+", &coordinate(self, d)?)
        })
    }

    /// Numbers the launch's work-items from 0.
    pub(super) fn flat_id(&mut self, scope: &Scope) -> Index {
        loop {
            let scalar = self.pick(&[Int, Int, UInt, ULong]);
            if let Some(id) = self.flatten(scope, self.range.global, |this, d| this.position(scope, d, scalar)) {
                return id;
            }
        }
    }

    /// Numbers a group's work-items (`local_id`), or the groups (`group_id`).
    pub(super) fn flat_query(&mut self, scope: &Scope, name: &str) -> Index {
        let sizes = if name == "local_id" { self.range.local } else { self.range.groups() };
        let scalar = self.pick(&[Int, Int, UInt, ULong]);
        let id = self.flatten(scope, sizes, |this, d| Some(this.query(scope, name, d).cast(scalar)));
        id.expect("launches are too small to overflow")
    }

    /// A value that the index takes, often at or next to an end of its range.
    pub(super) fn threshold(&mut self, index: &Index) -> i128 {
        let (low, high) = index.bounds();
        match self.rng.u8(..10) {
            0..=1 => low + self.rng.i128(0..3),
            2..=3 => high - self.rng.i128(-1..3),
            _ => self.rng.choice(index.values.iter().copied()).unwrap_or(0),
        }
    }

    fn leaf_index(&mut self, scope: &Scope) -> Option<Index> {
        let (d, scalar) = (self.dimension(), self.index_type());
        let names: &[_] = match self.launch.local {
            Some(_) => {
                &["local_id", "local_id", "local_id", "group_id", "group_id", "local_size", "num_groups", "global_size"]
            }
            None => &["global_id", "global_id", "global_size", "global_offset"],
        };
        match self.rng.u8(..20) {
            0..=4 if !scope.indices.is_empty() => scope.indices.last().cloned(),
            0..=9 if !scope.indices.is_empty() => Some(self.pick(&scope.indices)),
            10..=11 => Some(self.flat_id(scope)),
            12 => self.position(scope, d, scalar),
            13..=15 => {
                let name = self.pick(names);
                Some(self.query(scope, name, d).cast(scalar))
            }
            16 => {
                let number = self.rng.i128(0..9);
                Some(self.number(scope, scalar, number))
            }
            _ => Some(self.query(scope, "global_id", d).cast(scalar)),
        }
    }

    pub(super) fn index(&mut self, scope: &Scope, depth: usize) -> Index {
        let index = self.retry(|this| {
            if depth == 0 || this.chance(20) {
                return this.leaf_index(scope);
            }
            let inner = this.index(scope, depth - 1);
            if this.chance(50) { this.rearrange(scope, &inner) } else { this.fold(scope, &inner, depth - 1) }
        });
        index.unwrap_or_else(|| Index::constant(scope, Int, 0))
    }

    /// Applies something that tends to keep different values apart.
    pub(super) fn rearrange(&mut self, scope: &Scope, a: &Index) -> Option<Index> {
        let (small, (low, high)) = (self.rng.i128(1..6), a.bounds());
        let count = (high - low + 1).min(1 << 20);
        match self.rng.u8(..16) {
            0..=1 => self.with(scope, a, "+", small),
            2 => self.with(scope, a, "-", small),
            3..=4 => a.binary("*", &Index::constant(scope, Int, small)),
            5 => {
                let stride = self.pick(&[-1, -2, -3, 1, 2, 8, 16, 17]);
                self.with(scope, a, "*", stride)
            }
            6 => self.number(scope, a.scalar, high).binary("-", a),
            7 => {
                let flipped = self.pick(&[1, 2, 3, 4, 7, 8, 16, 21, 32]);
                self.with(scope, a, "^", flipped)
            }
            8 => a.binary("<<", &Index::constant(scope, Int, small % 3 + 1)),
            9 => {
                let shift = self.pick(&[small, count - small]);
                let shifted = self.with(scope, a, "+", shift)?;
                self.with(scope, &shifted, "%", count)
            }
            10 => Some(a.cast(self.index_type())),
            14..=15 => a.binary("^", &self.leaf_index(scope)?),
            11 => {
                let other = self.leaf_index(scope)?;
                self.with(scope, &other, "*", count + small / 4)?.binary("+", a)
            }
            _ => {
                let other = self.leaf_index(scope)?;
                let (low, high) = other.bounds();
                self.with(scope, a, "*", high - low + 1)?.binary("+", &other)
            }
        }
    }

    /// Applies something that tends to break a stride.
    fn fold(&mut self, scope: &Scope, a: &Index, depth: usize) -> Option<Index> {
        let (edge, size) = (self.threshold(a), self.pick(&[2, 3, 4, 5, 8, 10, 16, 24, 32, 37, 64]));
        let op = self.pick(&["min", "max"]);
        match self.rng.u8(..16) {
            0..=1 => self.with(scope, a, op, edge),
            2 => {
                let other = self.threshold(a);
                let [low, high] =
                    [edge.min(other), edge.max(other)].map(|end| self.number(scope, a.scalar, end).cast(a.scalar));
                let clamped = a.binary("max", &low)?.binary("min", &high)?.cast(a.scalar);
                (low.bounds() <= high.bounds())
                    .then(|| clamped.named(format!("clamp({}, {}, {})", a.text, low.text, high.text)))
            }
            3 => {
                let (edge, op) = (self.number(scope, a.scalar, edge), self.pick(&["<", ">=", "=="]));
                let replacement = if self.chance(50) { edge.clone() } else { self.index(scope, 0) };
                Index::choose(&a.compare(op, &edge)?, &replacement, a)
            }
            4..=5 => self.with(scope, a, "%", size),
            6..=7 => self.with(scope, a, "/", size),
            8 => {
                let mask = self.pick(&[1, 3, 7, 15, 31, 63, 255, -2, -4, -16, size]);
                self.with(scope, a, "&", mask)
            }
            9 => a.binary(self.pick(&[">>", "|"]), &Index::constant(scope, Int, size % 5 + 1)),
            10 => {
                // The index wraps round in a narrow type, perhaps in the middle of a vector.
                let narrow = self.pick(&[Char, UChar, Short, UShort, Int, UInt]);
                let shift = Index::constant(scope, a.scalar.common(Int).unsigned(), narrow.range().end() - edge);
                Some(a.binary("+", &shift)?.cast(narrow))
            }
            11 => self.known_element(scope, a),
            12 => {
                let divisor = self.number(scope, a.scalar, size);
                let pitch = Index::constant(scope, Int, size + self.rng.i128(0..2));
                a.binary("/", &divisor)?.binary("*", &pitch)?.binary("+", &a.binary("%", &divisor)?)
            }
            _ => a.binary(self.pick(&["+", "+", "+", "-", "-", "*", "^", op]), &self.index(scope, depth)),
        }
    }

    pub(super) fn known_condition(&mut self, scope: &Scope) -> Option<Condition> {
        let depth = self.pick(&[0, 0, 0, 1, 2]);
        let (a, op) = (self.index(scope, depth), self.pick(&["<", "<", "<", "<=", ">", ">", ">=", ">=", "==", "!="]));
        let edge = self.threshold(&a);
        let b = if self.chance(85) { self.number(scope, a.scalar, edge) } else { self.index(scope, 1) };
        let first = if self.chance(85) { a.compare(op, &b) } else { b.compare(op, &a) }?;
        if self.chance(75) {
            return Some(first);
        }
        let (second, is_and) = (self.known_condition(scope)?, self.chance(65));
        let truths = first.truths?.into_iter().zip(second.truths?).map(|(a, b)| if is_and { a && b } else { a || b });
        let text = format!("({} {} {})", first.text, if is_and { "&&" } else { "||" }, second.text);
        Some(Condition { text, truths: Some(truths.collect()) })
    }

    pub(super) fn uniform_condition(&mut self, scope: &Scope) -> Option<Condition> {
        self.retry(|this| {
            this.known_condition(scope).filter(|known| known.truths.iter().all(|all| this.is_uniform(scope, all)))
        })
    }

    pub(super) fn condition(&mut self, scope: &Scope) -> Condition {
        let known = if self.chance(65) { self.retry(|this| this.known_condition(scope)) } else { None };
        known.unwrap_or_else(|| Condition { text: self.data_condition(scope, 1), truths: None })
    }

    pub(super) fn declare_index(&mut self, scope: &mut Scope) {
        let (name, scalar, depth) = (self.name("i"), self.index_type(), self.rng.usize(..3));
        let mut index = self.index(scope, depth).cast(scalar);
        self.line(format!("{scalar} {name} = {};", index.text));
        if self.chance(20) {
            let (condition, other) = (self.condition(scope), self.index(scope, 1).cast(scalar));
            if let Some(merged) = Index::choose(&condition, &other, &index) {
                // The update of `h` keeps it a branch.
                self.line(format!("if {} {{ {name} = {}; h = h / 3 + 1; }}", condition.text, other.text));
                index = merged.cast(scalar);
            }
        }
        scope.indices.push(index.named(name));
    }
}
