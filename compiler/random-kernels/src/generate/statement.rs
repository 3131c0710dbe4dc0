//! Chooses statements, and writes the simple ones and calls.

use super::Generator;
use super::array::{Array, Sharing};
use super::memory::{Place, Use};
use super::scope::{Scope, Variable};
use crate::types::{Scalar, Type};

const DEEPEST: usize = 4;

#[derive(Clone, Copy)]
pub enum Kind {
    Variable,
    Index,
    Private,
    Assign,
    Swap,
    Store,
    Record,
    Walk,
    Pointer,
    CopyStruct,
    Atomic,
    Barrier,
    Collective,
    Exit,
    Branch,
    Loop,
    Switch,
    Goto,
    Call,
}

impl Kind {
    /// Some of the kinds, each as often as it should be chosen.
    pub fn choose(rng: &mut fastrand::Rng) -> Vec<Self> {
        use Kind::*;
        let weights_and_percents = [
            (Variable, 3, 100),
            (Index, 2, 80),
            (Private, 1, 35),
            (Assign, 4, 90),
            (Swap, 1, 40),
            (Store, 5, 95),
            (Record, 2, 35),
            (Walk, 2, 30),
            (Pointer, 1, 50),
            (CopyStruct, 1, 50),
            (Atomic, 2, 25),
            (Barrier, 2, 90),
            (Collective, 2, 30),
            (Exit, 2, 70),
            (Branch, 3, 85),
            (Loop, 3, 75),
            (Switch, 1, 30),
            (Goto, 1, 30),
            (Call, 2, 30),
        ];
        let chosen = weights_and_percents.into_iter().filter(|&(_, _, percent)| rng.u8(..100) < percent);
        chosen.flat_map(|(kind, weight, _)| vec![kind; weight]).collect()
    }
}

/// A function `uint name(T v, U *p, ...)` that gives its checksum.
#[derive(Clone)]
pub struct Helper {
    name: String,
    /// `T` and `U`.
    types: [Type; 2],
    /// The arrays and indices that it takes, under their own names.
    passed: Vec<String>,
}

impl Generator {
    pub(super) fn statement(&mut self, scope: &mut Scope) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = scope.depth < DEEPEST && self.statements_left > 0 && !scope.points.is_empty();
        loop {
            let written = match self.kinds[self.rng.usize(..self.kinds.len())] {
                Kind::Variable => return self.declare_variable(scope),
                Kind::Index => return self.declare_index(scope),
                Kind::Private => return self.declare_private(scope),
                Kind::Barrier if scope.is_converged => return self.barrier(),
                Kind::Assign => self.assign(scope),
                Kind::Swap => self.swap(scope),
                Kind::Store => self.store(scope),
                Kind::Record => self.record(scope),
                Kind::Walk => self.walk(scope),
                Kind::Pointer => self.declare_pointer(scope),
                Kind::CopyStruct => self.copy_struct(scope),
                Kind::Atomic => self.atomic(scope),
                Kind::Collective if self.launch.local.is_some() && self.is_modern() => return self.collective(scope),
                Kind::Exit => self.exit(scope),
                Kind::Branch if may_nest => self.branch(scope),
                Kind::Loop if may_nest => self.repeat(scope),
                Kind::Switch if may_nest => self.switch(scope),
                Kind::Goto if may_nest => self.goto(scope),
                Kind::Call if may_nest => self.call(scope),
                _ => None,
            };
            if written.is_some() {
                return;
            }
        }
    }

    /// Mixes what a scope has declared since `outer` into the checksum.
    pub(super) fn absorb_since(&mut self, scope: &Scope, outer: &Scope) {
        for variable in &scope.variables[outer.variables.len()..] {
            let text = self.absorption(variable);
            self.line(text);
        }
        for array in scope.arrays[outer.arrays.len()..].iter().filter(|array| array.sharing == Sharing::Private) {
            let element = Variable { name: format!("{}[e]{}", array.name, array.member), ty: array.scalar.times(1) };
            let text = format!("for (int e = 0; e < {}; e++) {}", array.length, self.absorption(&element));
            self.line(text);
        }
    }

    fn declare_variable(&mut self, scope: &mut Scope) {
        let (name, ty, depth) = (self.name("v"), self.data_type(), self.rng.usize(..3));
        let value = self.value(scope, ty, depth);
        self.line(format!("{ty} {name} = {value};"));
        scope.variables.push(Variable { name, ty });
    }

    fn assign(&mut self, scope: &Scope) -> Option<()> {
        let Variable { mut name, mut ty } = self.rng.choice(&scope.variables)?.clone();
        if ty.width > 1 && self.chance(40) {
            let count = self.rng.usize(1..=ty.width.min(4));
            let mut lanes = self.rng.choose_multiple(0..ty.width, count);
            self.rng.shuffle(&mut lanes);
            (name, ty) = (lanes.iter().fold(name + ".s", |all, lane| format!("{all}{lane:x}")), ty.scalar.times(count));
        }
        self.update(scope, &Place::Lvalue(name), ty);
        Some(())
    }

    /// Mixes something from memory into a variable.
    fn accumulate(&mut self, scope: &Scope) -> Option<()> {
        let Variable { name, ty } = self.rng.choice(&scope.variables)?.clone();
        let (place, from) = self.any_place(scope, ty.width, Use::Read)?;
        let (value, loaded) = (self.combine(scope, &name, ty, 0), self.adapt(&place.read(), from, ty));
        self.line(format!("{name} = {value} {} {loaded};", if ty.scalar.is_float() { "+" } else { "^" }));
        Some(())
    }

    fn swap(&mut self, scope: &Scope) -> Option<()> {
        let Variable { name, ty } = self.rng.choice(&scope.variables)?;
        let other = self.pick_where(&scope.variables, |other| other.ty == *ty && other.name != *name)?.name;
        self.line(format!("{{ {ty} old = {name}; {name} = {other}; {other} = old; }}"));
        Some(())
    }

    /// Accesses to neighbouring elements, as to a struct's fields.
    fn record(&mut self, outer: &Scope) -> Option<()> {
        let (reach, how) = (self.pick(&[2, 3, 4, 4, 8]), self.pick(&[Use::Write, Use::Write, Use::Read]));
        let scope = Scope { focus: Some(self.focus(outer, reach, how)?), ..outer.clone() };
        for _ in 0..self.rng.usize(2..8) {
            self.access(&scope, how);
        }
        Some(())
    }

    /// A load or, if `how` allows it, perhaps a store.
    pub(super) fn access(&mut self, scope: &Scope, how: Use) {
        _ = if how == Use::Write && self.chance(60) { self.store(scope) } else { self.accumulate(scope) };
    }

    fn update(&mut self, scope: &Scope, place: &Place, ty: Type) {
        let depth = self.rng.usize(..2);
        let value = if self.chance(55) {
            self.combine(scope, &place.read(), ty, depth)
        } else {
            self.value(scope, ty, depth + 1)
        };
        self.line(place.write(&value));
    }

    fn store(&mut self, scope: &Scope) -> Option<()> {
        let width = self.data_type().width;
        let (place, ty) = self.any_place(scope, width, Use::Write)?;
        self.update(scope, &place, ty);
        Some(())
    }

    /// Makes a variable of memory that is the work-item's own: one element, or one of two by a condition.
    fn declare_pointer(&mut self, scope: &mut Scope) -> Option<()> {
        let is_stable = |array: &Array| array.sharing == Sharing::Launch || array.qualifiers == "private";
        let first = self.pick_where(&scope.arrays, is_stable)?;
        let is_generic = self.is_modern() && self.chance(50);
        let matches = |array: &Array| array.scalar == first.scalar && (is_generic || array.sharing == first.sharing);
        let second = self.pick_where(&scope.arrays, |array| is_stable(array) && matches(array))?;
        let ty = format!("{} {} *", if is_generic { "" } else { first.qualifiers }, first.scalar);
        let mut address = format!("&{}", self.place(scope, &first, 1, Use::Write)?.read());
        if self.chance(40) {
            let other = self.place(scope, &second, 1, Use::Write)?.read();
            address = format!("{} ? ({ty}){address} : ({ty})&{other}", self.condition(scope).text);
        }
        let name = self.name("q");
        self.line(format!("{ty}{name} = {address};"));
        scope.variables.push(Variable { name: format!("(*{name})"), ty: first.scalar.times(1) });
        Some(())
    }

    fn atomic(&mut self, scope: &Scope) -> Option<()> {
        let widest = if self.abilities.long_atomics { Scalar::ULong } else { Scalar::UInt };
        let array = self.pick_where(&scope.arrays, |array| {
            matches!(array.sharing, Sharing::Group | Sharing::Launch) && (Scalar::Int..=widest).contains(&array.scalar)
        })?;
        let (op, is_own) = (self.pick(&["add", "add", "sub", "min", "max", "and", "or", "xor"]), self.chance(25));
        let place = self.place(scope, &array, 1, if is_own { Use::Write } else { Use::Commuting(op) })?.read();
        let operand = self.value(scope, array.scalar.times(1), 1);
        let call = format!("{}_{op}(&{place}, {operand});", if array.scalar.bytes() == 8 { "atom" } else { "atomic" });
        self.line(if is_own { format!("h += (uint){call}") } else { call });
        Some(())
    }

    fn collective(&mut self, scope: &Scope) {
        let (kind, op) =
            (self.pick(&["reduce", "scan_inclusive", "scan_exclusive"]), self.pick(&["add", "min", "max"]));
        let [value, other] = [1, 0].map(|depth| self.value(scope, Scalar::UInt.times(1), depth));
        let last: Vec<_> = (0..self.launch.global.len()).map(|d| format!("get_local_size({d}) - 1")).collect();
        let choices = match (scope.is_converged, self.abilities.sub_groups) {
            (true, true) => 0..10,
            (true, false) => 1..5,
            (false, true) => 0..1,
            (false, false) => return,
        };
        let call = match self.rng.u8(choices) {
            0 => format!("get_sub_group_{}()", self.pick(&["id", "local_id", "size"])),
            1..=3 => format!("work_group_{kind}_{op}({value})"),
            4 => format!("work_group_broadcast({value}, {})", last.join(", ")),
            5..=6 => format!("sub_group_{kind}_{op}({value})"),
            7 => format!("sub_group_shuffle({value}, {other} % get_sub_group_size())"),
            _ => {
                let condition = self.condition(scope).text;
                self.line(format!("if {condition} h += sub_group_non_uniform_{kind}_{op}({value});"));
                // The interpreter needs the others to wait.
                return self.barrier();
            }
        };
        self.line(format!("h = h * 3 + {call};"));
    }

    fn call(&mut self, scope: &mut Scope) -> Option<()> {
        let is_visible = |name: &String| scope.arrays.iter().any(|array| array.name == *name);
        let old = self.pick_where(&self.helpers.clone(), |helper| helper.passed.iter().all(is_visible));
        let old = old.filter(|_| self.chance(60));
        let [by_value, by_pointer] = old.as_ref().map_or_else(|| [(); 2].map(|()| self.data_type()), |old| old.types);
        // A new helper may have barriers, and its arguments are read before those.
        let [value, result] = [by_value, by_pointer].map(|ty| {
            let (name, value) = (self.name("v"), self.value(scope, ty, 1));
            self.line(format!("{ty} {name} = {value};"));
            name
        });
        let Helper { name, passed, .. } = old.unwrap_or_else(|| self.helper(scope, [by_value, by_pointer]));
        let arguments: Vec<_> = [value, format!("&{result}")].into_iter().chain(passed).collect();
        self.line(format!("h ^= {name}({});", arguments.join(", ")));
        scope.variables.push(Variable { name: result, ty: by_pointer });
        Some(())
    }

    /// Writes a helper: one that any work-item may call anywhere, or one for this place alone.
    fn helper(&mut self, caller: &Scope, [by_value, by_pointer]: [Type; 2]) -> Helper {
        let is_reusable = self.chance(50);
        let mut scope = match is_reusable {
            true => Scope { arrays: caller.arrays.clone(), depth: caller.depth + 1, ..Scope::new(self.items.len()) },
            false => Scope { in_kernel: false, ..self.enter(caller) },
        };
        scope.arrays.retain(|array| {
            let is_lasting = array.sharing != Sharing::Group || !is_reusable;
            is_lasting && !matches!(array.qualifiers, "union" | "struct") && self.chance(70)
        });
        scope.variables =
            [("v", by_value), ("(*p)", by_pointer)].map(|(name, ty)| Variable { name: name.into(), ty }).into();
        scope.exits = vec!["return h;".into()];

        let arrays =
            scope.arrays.iter().map(|array| (format!("{} {} *", array.qualifiers, array.scalar), array.name.clone()));
        let indices = scope.indices.iter().map(|index| (format!("{} ", index.scalar), index.text.clone()));
        let (types, passed): (Vec<_>, Vec<_>) = arrays.chain(indices).unzip();
        let params: String = types.iter().zip(&passed).map(|(ty, name)| format!(", {ty}{name}")).collect();
        let (name, attribute) = (self.name("f"), if self.chance(85) { "__attribute__((noinline)) " } else { "" });
        let head = format!("{attribute}uint {name}({by_value} v, {by_pointer} *p{params}) {{");
        let callers_body = std::mem::replace(&mut self.body, vec![head, "uint h = 2;".into()]);
        self.block(&scope);
        self.body.extend(["return h;".into(), "}".into()]);
        self.prelude.append(&mut self.body);
        self.body = callers_body;

        let helper = Helper { name, types: [by_value, by_pointer], passed };
        self.helpers.extend(is_reusable.then(|| helper.clone()));
        helper
    }
}
