//! Arrays, and accesses to them that stay in bounds and do not race.

use super::Generator;
use super::index::Index;
use super::scope::{Scope, Variable};
use crate::case::{Argument, PAGE, contents};
use crate::types::{Scalar, Type};
use std::collections::HashMap;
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
    storage: usize,
    /// The bits of the elements, if they never change.
    known: Option<Rc<[u64]>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// An update that commutes with others of the same name.
    Commuting(&'static str),
}

/// Who uses an element, unless several do, and how.
type Claim = (Option<usize>, Use);

/// The uses of each element (storage, group, epoch, index) that nothing orders.
#[derive(Default)]
pub struct Claims {
    launch: HashMap<(usize, u64, u64, i128), Claim>,
    since_barrier: HashMap<(usize, u64, u64, i128), Claim>,
}

fn merge((owner, old): Claim, item: usize, new: Use) -> Option<Claim> {
    match owner == Some(item) {
        true => Some((owner, if old == new { old } else { Use::Write })),
        false => (old == new && new != Use::Write).then_some((None, new)),
    }
}

pub enum Place {
    Lvalue(String),
    /// The width, and the last two arguments of `vloadN` and `vstoreN`.
    Unaligned(usize, String),
}

impl Array {
    fn at(&self, index: &str, width: usize) -> Place {
        match width {
            1 => Place::Lvalue(format!("{}[{index}]{}", self.name, self.member)),
            _ => Place::Unaligned(width, format!("0, {} + {index}", self.name)),
        }
    }
}

impl Place {
    pub fn read(&self) -> String {
        match self {
            Self::Lvalue(text) => text.clone(),
            Self::Unaligned(width, address) => format!("vload{width}({address})"),
        }
    }

    pub fn write(&self, value: &str) -> String {
        match self {
            Self::Lvalue(text) => format!("{text} = {value};"),
            Self::Unaligned(width, address) => format!("vstore{width}({value}, {address});"),
        }
    }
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
                let known = Some(contents(self.launch.buffer_index(position) as u64, scalar, length).into());
                Array { known, ..self.array(name.into(), qualifiers, scalar, length, Sharing::ReadOnly) }
            }
        }
    }

    pub(super) fn declare_arrays(&mut self, scope: &mut Scope) {
        for qualifiers in ["global const", "global", "global", "global const", "global", "constant"] {
            if scope.arrays.len() < 2 || self.chance(40) {
                let name = self.name(if qualifiers == "global" { "out" } else { "in" });
                let scalar = if self.chance(25) { self.pick(&[Scalar::Int, Scalar::UInt]) } else { self.scalar() };
                let least = if qualifiers == "constant" { 1 } else { self.items.len() * self.pick(&[1, 8, 20]) };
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
            let known = contents(self.rng.u64(..), scalar, length);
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
        self.claims.since_barrier.insert((array.storage, 0, 0, 0), (None, Use::Write));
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

    pub(super) fn barrier(&mut self) {
        self.claims.since_barrier.clear();
        let has_global = self.params.iter().any(|param| param.starts_with("global") && param.contains("shared"));
        self.line(format!("barrier(CLK_LOCAL_MEM_FENCE{});", if has_global { " | CLK_GLOBAL_MEM_FENCE" } else { "" }));
    }

    /// A barrier, if the group's memory was used since the last.
    pub(super) fn synchronise(&mut self) {
        if !self.claims.since_barrier.is_empty() {
            self.barrier();
        }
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

    /// Copies one private struct to another.
    pub(super) fn copy_struct(&mut self, scope: &Scope) -> Option<()> {
        let array = self.pick_where(&scope.arrays, |array| array.qualifiers == "struct")?;
        let [to, from] = [(); 2].map(|()| self.loose_index(scope, array.length));
        self.line(format!("{0}[{to}] = {0}[{from}];", array.name));
        Some(())
    }

    /// An index that depends on data.
    fn loose_index(&mut self, scope: &Scope, count: usize) -> String {
        format!("{} % {count}", self.value(scope, Scalar::UInt.times(1), 0))
    }

    /// An element of a table of integers.
    pub(super) fn known_element(&mut self, scope: &Scope, index: &Index) -> Option<Index> {
        let array = self.pick_where(&scope.arrays, |array| array.known.is_some() && !array.scalar.is_float())?;
        let (index, known) = (self.fit(scope, index, array.length)?, array.known?);
        let values = index.values.iter().map(|&at| array.scalar.wrap(known[at as usize].into())).collect();
        let element = Index { text: format!("{}[{}]", array.name, index.text), scalar: array.scalar, values };
        element.binary("&", &Index::constant(scope, Scalar::Int, self.pick(&[3, 15, 63, 255])))
    }

    /// What to add to an index for it to stay below `count`: often so that it touches an end.
    fn bias(&mut self, index: &Index, count: usize) -> Option<i128> {
        let (low, high) = index.bounds();
        let (least, most) = (-low, count as i128 - 1 - high);
        (least <= most).then(|| match self.rng.u8(..10) {
            0..=2 if (least..=most).contains(&0) => 0,
            0..=3 => least,
            4..=7 => most,
            _ => self.rng.i128(least..=most),
        })
    }

    fn fit(&mut self, scope: &Scope, index: &Index, count: usize) -> Option<Index> {
        let fitted = match self.bias(index, count) {
            Some(0) => index.clone(),
            Some(bias) => self.with(scope, index, if bias < 0 { "-" } else { "+" }, bias.abs())?,
            None if count.is_power_of_two() => self.with(scope, index, "&", count as i128 - 1)?,
            None => self.with(scope, &index.cast(Scalar::UInt), "%", count as i128)?,
        };
        fitted.values.iter().all(|&at| (0..count as i128).contains(&at)).then_some(fitted)
    }

    /// Records that each point uses `width` elements from its start, unless that would race.
    fn claim(&mut self, scope: &Scope, array: &Array, starts: &[i128], width: usize, how: Use) -> Option<()> {
        let claims = match array.sharing {
            Sharing::ReadOnly | Sharing::Private => return Some(()),
            Sharing::Group => &mut self.claims.since_barrier,
            Sharing::Launch => &mut self.claims.launch,
        };
        let mut added = HashMap::new();
        for (point, &start) in scope.points.iter().zip(starts) {
            let (group, epoch) =
                if array.sharing == Sharing::Group { (self.items[point.item].group, point.epoch) } else { (0, 0) };
            for key in (start..start + width as i128).map(|element| (array.storage, group, epoch, element)) {
                let old = added.get(&key).or(claims.get(&key)).copied().unwrap_or((Some(point.item), how));
                added.insert(key, merge(old, point.item, how)?);
            }
        }
        claims.extend(added);
        Some(())
    }

    /// An index that is likely to suit this use of the array.
    fn subscript(&mut self, scope: &Scope, array: &Array, how: Use) -> Option<Index> {
        let needs_own =
            matches!(array.sharing, Sharing::Group | Sharing::Launch) && (how == Use::Write || self.chance(30));
        if !needs_own || self.chance(25) {
            let depth = self.rng.usize(..4);
            return Some(self.index(scope, depth));
        }
        let id = if array.sharing == Sharing::Group { self.flat_query(scope, "local_id") } else { self.flat_id(scope) };
        (0..self.rng.usize(..3)).try_fold(id, |index, _| self.rearrange(scope, &index))
    }

    /// `width` consecutive elements of an array.
    pub(super) fn place(&mut self, scope: &Scope, array: &Array, width: usize, how: Use) -> Option<Place> {
        let Array { name, qualifiers, scalar, length, .. } = array;
        let is_plain = !matches!(*qualifiers, "union" | "struct");
        if width > *length || width > 1 && !is_plain {
            return None;
        }
        let starts = length - width + 1;
        if matches!(array.sharing, Sharing::Private | Sharing::ReadOnly) && self.chance(20) {
            return Some(array.at(&self.loose_index(scope, starts), width));
        }
        self.retry(|this| {
            let index = this.subscript(scope, array, how)?;
            let (place, starts): (_, Vec<_>) = if width > 1 && this.chance(65) {
                let index = this.fit(scope, &index, length / width)?;
                let is_aligned = width != 3 && qualifiers.starts_with("global") && !name.starts_with("shared");
                let place = match is_aligned && this.chance(50) {
                    true => Place::Lvalue(format!("(({qualifiers} {} *){name})[{}]", scalar.times(width), index.text)),
                    false => Place::Unaligned(width, format!("{}, {name}", index.text)),
                };
                (place, index.values.iter().map(|at| at * width as i128).collect())
            } else if let Some(bias @ 1..) = this.bias(&index, starts).filter(|&bias| bias <= *length as i128)
                && width == 1
                && is_plain
                && this.chance(40)
            {
                let place = Place::Lvalue(format!("({name} + {bias})[{}]", index.text));
                (place, index.values.iter().map(|at| at + bias).collect())
            } else {
                let index = this.fit(scope, &index, starts)?;
                (array.at(&index.text, width), index.values.to_vec())
            };
            this.claim(scope, array, &starts, width, how).map(|()| place)
        })
    }

    /// Chooses an array, and declares a base in it with room for `reach` elements, for accesses near one another.
    pub(super) fn focus(&mut self, scope: &Scope, reach: usize, how: Use) -> Option<(String, Index)> {
        let array = self.pick_where(&scope.arrays, |array| match array.sharing {
            Sharing::Private => false,
            sharing => array.length > reach && (how == Use::Read || sharing != Sharing::ReadOnly),
        })?;
        let (name, stride) = (self.name("i"), reach + self.pick(&[0, 0, 0, 1, 5]));
        let base = self.retry(|this| {
            let record = this.subscript(scope, &array, how)?;
            let start = this.with(scope, &record, "*", stride as i128)?;
            this.fit(scope, &start, array.length - reach + 1)
        })?;
        self.line(format!("{} {name} = {};", base.scalar, base.text));
        Some((array.name, base.named(name)))
    }

    /// A place a few elements on from the base, perhaps under the array's other name.
    fn near(&mut self, scope: &Scope, name: &str, base: &Index, width: usize, how: Use) -> Option<(Place, Type)> {
        let storage = scope.arrays.iter().find(|array| array.name == name)?.storage;
        let allows = |array: &Array| how == Use::Read || array.sharing != Sharing::ReadOnly;
        let array = self.pick_where(&scope.arrays, |array| array.storage == storage && allows(array))?;
        let place = self.retry(|this| {
            let most = this.pick(&[1, 3, 8]);
            let index = base.binary("+", &Index::constant(scope, Scalar::Int, this.rng.i128(0..most)))?;
            (index.bounds().0 >= 0 && index.bounds().1 + width as i128 <= array.length as i128).then_some(())?;
            this.claim(scope, &array, &index.values, width, how).map(|()| array.at(&index.text, width))
        })?;
        Some((place, array.scalar.times(width)))
    }

    /// A place in any array that allows the use, with its type. The group's arrays are favoured.
    pub(super) fn any_place(&mut self, scope: &Scope, width: usize, how: Use) -> Option<(Place, Type)> {
        if let Some((name, base)) = scope.focus.as_ref().filter(|_| self.chance(85)) {
            return self.near(scope, name, base, width, how);
        }
        let only_group = scope.is_converged && self.chance(35);
        let array = self.pick_where(&scope.arrays, |array| match array.sharing {
            Sharing::Group => true,
            sharing => !only_group && (how == Use::Read || sharing != Sharing::ReadOnly),
        })?;
        Some((self.place(scope, &array, width, how)?, array.scalar.times(width)))
    }
}
