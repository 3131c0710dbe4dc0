//! Expressions on data. Each has exactly the type asked for, needs no further parentheses, and is defined for all
//! operands. Neither a NaN's bits nor the sign of a zero that `fmin` picks can reach a result.

use super::Generator;
use super::memory::Use;
use super::scope::{Scope, Variable};
use crate::case::random_integer;
use crate::types::{Scalar, Type};

fn convert(text: &str, from: Scalar, to: Type) -> String {
    if from == to.scalar {
        text.into()
    } else if from.is_float() && !to.scalar.is_float() {
        format!("convert_{to}_sat({text})")
    } else if to.width == 1 {
        format!("(({to}){text})")
    } else {
        format!("convert_{to}({text})")
    }
}

impl Generator {
    fn swizzle(&mut self, text: &str, from: Type, width: usize) -> String {
        match from.width {
            1 if width == 1 => text.into(),
            1 => format!("(({})({text}))", from.scalar.times(width)),
            same if same == width && self.chance(60) => text.into(),
            _ => (0..width).fold(format!("({text}).s"), |all, _| format!("{all}{:x}", self.rng.usize(..from.width))),
        }
    }

    pub(super) fn adapt(&mut self, text: &str, from: Type, to: Type) -> String {
        convert(&self.swizzle(text, from, to.width), from.scalar, to)
    }

    fn constant(&mut self, ty: Type) -> String {
        let text = match ty.scalar.is_float() {
            true => format!("(({}){:?}f)", ty.scalar, self.pick(&[0.0, 1.0, -1.0, 0.5, 2.0, 0.1, -7.3, 100.25])),
            false => ty.scalar.literal(random_integer(&mut self.rng, ty.scalar)),
        };
        self.swizzle(&text, ty.scalar.times(1), ty.width)
    }

    fn leaf_value(&mut self, scope: &Scope, ty: Type) -> String {
        let found = match self.rng.u8(..10) {
            0 => None,
            1 => Some(self.index(scope, 1)).map(|index| (index.text, index.scalar.times(1))),
            2..=6 if !scope.variables.is_empty() => {
                let alike = self.pick_where(&scope.variables, |variable| variable.ty == ty).filter(|_| self.chance(50));
                Some(alike.unwrap_or_else(|| self.pick(&scope.variables))).map(|variable| (variable.name, variable.ty))
            }
            _ => self.any_place(scope, ty.width, Use::Read).map(|(place, ty)| (place.read(), ty)),
        };
        match found {
            Some((text, from)) => self.adapt(&text, from, ty),
            None => self.constant(ty),
        }
    }

    pub(super) fn value(&mut self, scope: &Scope, ty: Type, depth: usize) -> String {
        if depth == 0 || self.chance(15) {
            return self.leaf_value(scope, ty);
        }
        let operand = |this: &mut Self, scope: &Scope, ty| this.value(scope, ty, depth - 1);
        match self.rng.u8(..12) {
            0 => {
                let condition = self.condition(scope);
                let [then, otherwise] =
                    [true, false].map(|truth| operand(self, &scope.given(condition.truths.as_deref(), truth), ty));
                format!("(({ty})({} ? {then} : {otherwise}))", condition.text)
            }
            1 => {
                let from = self.data_type();
                let text = operand(self, scope, from);
                self.adapt(&text, from, ty)
            }
            2 if ty.width > 1 => {
                let widths = if ty.width == 3 { [2, 1] } else { [ty.width / 2; 2] };
                format!("(({ty})({}))", widths.map(|width| operand(self, scope, ty.scalar.times(width))).join(", "))
            }
            3 => {
                let [a, b, c] = [(); 3].map(|()| operand(self, scope, ty));
                format!("(({ty})({a} {} {b} ? {c} : {}))", self.pick(&["<", ">=", "==", "!="]), self.constant(ty))
            }
            _ => {
                let a = operand(self, scope, ty);
                self.combine(scope, &a, ty, depth - 1)
            }
        }
    }

    /// An operation on `a` and perhaps further operands.
    pub(super) fn combine(&mut self, scope: &Scope, a: &str, ty: Type, depth: usize) -> String {
        let template = if ty.scalar.is_float() { self.float_operation(ty) } else { self.integer_operation(ty) };
        let mut text = template.replace("$a", a);
        for (hole, depth) in [("$b", depth), ("$c", 0)] {
            if text.contains(hole) {
                text = text.replace(hole, &self.value(scope, ty, depth));
            }
        }
        // Narrow scalars were promoted.
        if ty.width == 1 && ty.scalar.bytes() < 4 { format!("(({ty})({text}))") } else { format!("({text})") }
    }

    fn float_operation(&mut self, ty: Type) -> String {
        let any =
            ["$a + $b", "$a + $b", "$a - $b", "$a * $b", "$a * $b + $c", "$a / $b", "-$a", "fabs($a)", "floor($a)"];
        let wide = ["fma($a, $b, $c)", "sqrt(fabs($a))", "fmin($a, $b) + 0", "fmax($a, $b) + 0"];
        let text = if ty.scalar != Scalar::Half && self.chance(25) { self.pick(&wide) } else { self.pick(&any) };
        let divides = text.contains('/') || text.contains("sqrt");
        let is_exact = !divides || self.abilities.exact_division || ty.scalar == Scalar::Double;
        if is_exact { text } else { "$a * $b" }.into()
    }

    fn integer_operation(&mut self, ty: Type) -> String {
        let number = |number| format!("({ty})({number})");
        let unsigned = |hole| match ty.width {
            1 => format!("({}){hole}", ty.scalar.common(Scalar::Int).unsigned()),
            _ => format!("as_{}({hole})", ty.with(ty.scalar.unsigned())),
        };
        let back = if ty.width == 1 { format!("({ty})") } else { format!("as_{ty}") };
        let division = self.pick(&["/", "%"]);
        match self.rng.u8(..16) {
            0..=4 => format!("{back}({} {} {})", unsigned("$a"), self.pick(&["+", "+", "-", "*"]), unsigned("$b")),
            5 => format!("{back}({} << {})", unsigned("$a"), unsigned("$b")),
            6 => format!("$a >> {}", if self.chance(50) { "$b".into() } else { number(self.rng.i32(1..8)) }),
            7 => format!("$a {division} {}", number(self.pick(&[2, 3, 7, 10, 16, 100]))),
            8 if ty.width == 1 => format!("$c > 0 ? $a {division} $c : $b"),
            8..=9 => format!("$a {division} (($b & {}) | {})", number(127), number(1)),
            10..=12 => format!("$a {} $b", self.pick(&["&", "|", "^", "^"])),
            13 => self.pick(&["~$a", "popcount($a)", "clz($a)"]).into(),
            _ => format!("{}($a, $b)", self.pick(&["min", "max", "add_sat", "sub_sat", "rotate", "mul_hi"])),
        }
    }

    pub(super) fn data_condition(&mut self, scope: &Scope, depth: usize) -> String {
        if self.chance(15) {
            return format!("(h >> {} & 1)", self.rng.u8(..8));
        }
        let ty = self.scalar().times(1);
        let (a, b) = (self.value(scope, ty, depth), self.value(scope, ty, 0));
        format!("({a} {} {b})", self.pick(&["<", "<", ">", "<=", ">=", "!=", "=="]))
    }

    /// A statement that mixes a variable, or a few of its lanes, into the checksum `h`.
    pub(super) fn absorption(&mut self, Variable { name, ty }: &Variable) -> String {
        let lanes = self.rng.choose_multiple(0..ty.width, 4).into_iter().map(|lane| {
            let lane = if ty.width == 1 { name.clone() } else { format!("{name}.s{lane:x}") };
            let bits = match ty.scalar.is_float() {
                true => format!("({lane} != {lane} ? 0 : as_{}({lane}))", ty.scalar.unsigned()),
                false => lane,
            };
            if ty.scalar.bytes() == 8 { format!("(uint)({bits} ^ {bits} >> 32)") } else { bits }
        });
        format!("h = {};", lanes.fold("h".to_string(), |sum, bits| format!("({sum} * 33 + {bits})")))
    }
}
