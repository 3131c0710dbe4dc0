//! Accesses to arrays that stay in bounds and do not race.

use super::Generator;
use super::array::{Array, Sharing};
use super::index::Index;
use super::scope::Scope;
use crate::types::{Scalar, Type};
use std::collections::HashMap;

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

impl Claims {
    pub fn demand_barrier(&mut self, written: &Array) {
        self.since_barrier.insert((written.storage, 0, 0, 0), (None, Use::Write));
    }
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
