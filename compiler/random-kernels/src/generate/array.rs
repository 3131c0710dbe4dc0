//! Declares buffers, tables, a group's arrays and private ones.

use super::Generator;
use super::scope::{Scope, Variable};
use crate::case::{Argument, PAGE};
use crate::types::Scalar;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    ReadOnly,
    Private,
    /// Among a group, whose barriers order the accesses.
    Group,
    Launch,
}

#[derive(Clone)]
pub struct Array {
    pub name: String,
    /// Follows the subscript, in an array of structs.
    pub member: String,
    /// The address space, and `const`.
    pub qualifiers: &'static str,
    pub scalar: Scalar,
    pub length: usize,
    pub sharing: Sharing,
    /// Equal for two names of the same memory.
    pub storage: usize,
    /// The bits of the elements, if they never change.
    pub known: Option<Rc<[u64]>>,
}

impl Generator {
    fn array(
        &mut self,
        name: String,
        qualifiers: &'static str,
        scalar: Scalar,
        length: usize,
        sharing: Sharing,
    ) -> Array {
        self.names += 1;
        Array { name, member: String::new(), qualifiers, scalar, length, sharing, storage: self.names, known: None }
    }

    pub(super) fn buffer(&mut self, name: &str, scalar: Scalar, least: usize, qualifiers: &'static str) -> Array {
        let length = least.next_multiple_of(PAGE / scalar.bytes());
        let position = self.add_argument(format!("{qualifiers} {scalar} *{name}"), Argument::Buffer(scalar, length));
        match qualifiers {
            "global" => self.array(name.into(), qualifiers, scalar, length, Sharing::Launch),
            _ => {
                let known =
                    Some(self.launch.contents(self.launch.buffer_index(position) as u64, scalar, length).into());
                Array { known, ..self.array(name.into(), qualifiers, scalar, length, Sharing::ReadOnly) }
            }
        }
    }

    pub(super) fn declare_arrays(&mut self, scope: &mut Scope) {
        for qualifiers in ["global const", "global", "global", "global const", "global", "constant"] {
            if scope.arrays.len() < 2 || self.chance(40) {
                let name = self.name(if qualifiers == "global" { "out" } else { "in" });
                let scalar = if self.chance(25) { self.pick(&[Scalar::Int, Scalar::UInt]) } else { self.scalar() };
                let least =
                    if qualifiers == "constant" { 1 } else { self.items.len() * self.pick(&[1, 8, 20, 20, 76]) };
                let array = self.buffer(&name, scalar, least, qualifiers);
                if qualifiers == "global" && self.chance(10) {
                    let name = self.name("alias");
                    self.add_argument(format!("global {scalar} *{name}"), Argument::Alias);
                    scope.arrays.push(Array { name, ..array.clone() });
                }
                scope.arrays.push(array);
            }
        }
        if self.chance(25) {
            let (name, scalar, length) = (self.name("table"), self.pick(&Scalar::ALL[..8]), self.rng.usize(2..34));
            let known = self.launch.contents(self.rng.u64(..), scalar, length);
            let elements: Vec<_> = known.iter().map(|&bits| scalar.literal(bits.into())).collect();
            self.prelude.push(format!("constant {scalar} {name}[] = {{{}}};", elements.join(", ")));
            let table = self.array(name, "constant", scalar, length, Sharing::ReadOnly);
            scope.arrays.push(Array { known: Some(known.into()), ..table });
        }
        for _ in 0..if scope.is_converged { self.rng.usize(1..3) } else { 0 } {
            self.declare_group_array(scope);
        }
        self.synchronise();
    }

    fn declare_group_array(&mut self, scope: &mut Scope) {
        let (name, scalar) = (self.name("shared"), if self.chance(30) { Scalar::Int } else { self.scalar() });
        let (items, groups) = (self.range.local.iter().product::<u64>(), self.range.groups().iter().product::<u64>());
        let length = items as usize * self.pick(&[1, 1, 2, 4]) + self.pick(&[0, 0, 1, 8]);
        let array = self.array(name.clone(), "local", scalar, length, Sharing::Group);
        if self.chance(15) {
            let (whole, group) = (format!("{name}s"), self.flat_query(scope, "group_id").text);
            self.buffer(&whole, scalar, length * groups as usize, "global");
            self.line(format!("global {scalar} *{name} = {whole} + {group} * {length};"));
            return scope.arrays.push(Array { qualifiers: "global", ..array });
        } else if self.chance(40) {
            self.add_argument(format!("local {scalar} *{name}"), Argument::Local(length * scalar.bytes()));
        } else {
            self.line(format!("local {scalar} {name}[{length}];"));
        }
        let each = self.group_loop(length);
        self.line(format!("{each} {name}[e] = (e * 7 + get_group_id(0)) % 100;"));
        self.claims.demand_barrier(&array);
        scope.arrays.push(array);
    }

    /// The head of a loop in which a group, even a partial one, shares out the elements `e` of an array.
    fn group_loop(&self, length: usize) -> String {
        let (mut first, mut step) = ("get_local_id(0)".to_string(), "get_local_size(0)".to_string());
        for d in 1..self.launch.global.len() {
            first += &format!(" + {step} * get_local_id({d})");
            step += &format!(" * get_local_size({d})");
        }
        format!("for (int e = {first}; e < {length}; e += {step})")
    }

    /// Reads all of the group's memory into `h`. No barrier follows, so work-items may now return alone.
    pub(super) fn leave_convergence(&mut self, scope: &mut Scope) {
        self.synchronise();
        for array in scope.arrays.iter_mut().filter(|array| array.sharing == Sharing::Group) {
            let element = Variable { name: format!("{}[e]", array.name), ty: array.scalar.times(1) };
            let text = format!("{} {}", self.group_loop(array.length), self.absorption(&element));
            self.line(text);
            array.sharing = Sharing::ReadOnly;
        }
        scope.is_converged = false;
    }

    /// An array, a union of arrays or an array of structs.
    pub(super) fn declare_private(&mut self, scope: &mut Scope) {
        let (name, length, scalar) = (self.name("p"), self.pick(&[2, 3, 4, 5, 8, 9, 16, 40]), self.scalar());
        let mut members = Vec::new();
        match self.rng.u8(..4) {
            0 => {
                self.line(format!("union {{ uint w[4]; ulong l[2]; short s[8]; uchar c[16]; }} {name};"));
                for (member, scalar) in
                    [("w", Scalar::UInt), ("l", Scalar::ULong), ("s", Scalar::Short), ("c", Scalar::UChar)]
                {
                    members.push(self.array(
                        format!("{name}.{member}"),
                        "union",
                        scalar,
                        16 / scalar.bytes(),
                        Sharing::Private,
                    ));
                }
            }
            1 => {
                let (other, length) = (self.scalar(), length.min(5));
                self.line(format!("struct {{ {scalar} a; {other} b[2]; }} {name}[{length}];"));
                for (member, scalar) in [(".a", scalar), (".b[0]", other), (".b[1]", other)] {
                    let array = self.array(name.clone(), "struct", scalar, length, Sharing::Private);
                    members.push(Array { member: member.into(), ..array });
                }
            }
            _ => {
                self.line(format!("{scalar} {name}[{length}];"));
                members.push(self.array(name, "private", scalar, length, Sharing::Private));
            }
        }
        for Array { name, member, scalar, length, .. } in &members[..if members.len() == 4 { 1 } else { members.len() }]
        {
            let value = self.value(scope, scalar.times(1), 1);
            let mixed = if scalar.is_float() { "+" } else { "^" };
            self.line(format!("for (int e = 0; e < {length}; e++) {name}[e]{member} = {value} {mixed} ({scalar})e;"));
        }
        scope.arrays.extend(members);
    }
}
