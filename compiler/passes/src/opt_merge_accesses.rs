//! Merges a work-item's accesses to neighbouring bytes, such as a struct's fields, into vector accesses.
//!
//! Where lanes lie far apart, each access costs an instruction for each lane, however wide it is.

use crate::analysis::{Address, Shapes};
use cranelift_entity::SecondaryMap;
use cruller_ir::*;

/// The most elements in one access.
const WIDEST: u32 = 16;
/// Keeps the search linear in a long block.
const OPEN_RUNS: usize = 32;

struct Member {
    access: Value,
    /// In its block.
    position: usize,
    offset: i32,
    ty: Type,
    alignment: u32,
}

/// Accesses of one kind whose addresses differ by constants, with nothing between that forbids moving them.
struct Run {
    base: Address,
    is_store: bool,
    members: Vec<Member>,
}

/// `small` says that all objects are, and `distinct` that no two parameters point into the same global buffer.
/// Returns whether anything was merged, which leaves vectors to split.
pub fn opt_merge_accesses(function: &mut Function, shapes: &Shapes, small: bool, distinct: bool) -> bool {
    let groups: Vec<_> = function
        .blocks
        .keys()
        .flat_map(|block| runs(function, shapes, block, small, distinct))
        .flat_map(|run| groups(function, shapes, run))
        .collect();
    let mut group_of = SecondaryMap::<Value, Option<usize>>::new();
    for (index, group) in groups.iter().enumerate() {
        group.iter().for_each(|member| group_of[member.access] = Some(index));
    }
    let mut loaded = vec![None; groups.len()];
    let mut stored = vec![Vec::new(); groups.len()];
    Builder::rewrite(function, |build, value| {
        let index = group_of[value]?;
        let (group, Instruction { op, args, .. }) = (&groups[index], build.function[value].clone());
        let (first, last, own) =
            (&group[0], &group[group.len() - 1], group.iter().find(|member| member.access == value)?);
        let (element, size) = (first.ty.element().as_int(), first.ty.element().bytes());
        let place = |member: &Member| (member.offset - first.offset) as u32 / size;
        let (whole, access) =
            (element.with_lanes(place(last) + last.ty.lanes()), Access::aligned(first.alignment.min(size)));
        let start = build.offset_by(args[0], (first.offset - own.offset).into());
        // Loads move up to the first of them, and stores down to the last.
        if let Op::Load(_) = op {
            let vector = *loaded[index].get_or_insert_with(|| build.load(whole, start, access));
            let share = build.swizzle(vector, place(own)..place(own) + own.ty.lanes());
            return Some(build.bit_cast(share, own.ty));
        }
        let bits = build.bit_cast(args[1], own.ty.as_int());
        stored[index].extend((place(own)..).zip(build.elements(bits)));
        if group.iter().any(|member| member.position > own.position) {
            return Some(value);
        }
        stored[index].sort_unstable();
        let vector = build.build(&stored[index].iter().map(|element| element.1).collect::<Vec<_>>());
        Some(build.store(start, vector, access))
    });
    !groups.is_empty()
}

fn runs(function: &Function, shapes: &Shapes, block: Block, small: bool, distinct: bool) -> Vec<Run> {
    let (mut open, mut closed) = (Vec::<Run>::new(), Vec::new());
    for (position, &access) in function[block].body.iter().enumerate() {
        let Instruction { op, ty, args, .. } = &function[access];
        let (is_store, ty, alignment) = match *op {
            Op::Load(Access { volatile: false, alignment, .. }) => (false, *ty, alignment),
            Op::Store(Access { volatile: false, alignment, .. }) => (true, function[args[1]].ty, alignment),
            Op::Count(_) => continue,
            _ => {
                closed.extend(open.extract_if(.., |_| op.has_effect()));
                continue;
            }
        };
        let (address, space) =
            (if small { Address::new } else { Address::exact }(function, args[0]), function[args[0]].ty.space());
        let (offset, base) = (address.constant, Address { constant: 0, ..address });
        let overlaps = |member: &Member| {
            offset.wrapping_sub(member.offset).checked_abs().is_none_or(|distance| {
                (distance as u32) < if offset < member.offset { ty.bytes() } else { member.ty.bytes() }
            })
        };
        closed.extend(open.extract_if(.., |run| {
            let other = function[run.base.root].ty.space();
            let is_buffer = |root: Value| distinct && space == Some(Space::Global) && function.params().contains(&root);
            let are_distinct = run.base.root != base.root && is_buffer(run.base.root) && is_buffer(base.root);
            let may_alias = (other == space && !are_distinct) || [other, space].contains(&Some(Space::Generic));
            let is_apart = run.is_store && run.base == base && !run.members.iter().any(overlaps);
            (is_store || run.is_store) && may_alias && !is_apart
        }));
        if shapes[args[0]].is_scalar() || space == Some(Space::Private) {
            continue;
        }
        let member = Member { access, position, offset, ty, alignment };
        match open
            .iter_mut()
            .find(|run| run.base == base && run.is_store == is_store && run.members[0].ty.bits() == ty.bits())
        {
            Some(run) => run.members.push(member),
            None => open.push(Run { base, is_store, members: vec![member] }),
        }
        if open.len() > OPEN_RUNS {
            closed.push(open.remove(0));
        }
    }
    closed.extend(open);
    closed
}

/// The members that go together, by ascending offset. Loads may leave small gaps, and stores none.
fn groups(function: &Function, shapes: &Shapes, mut run: Run) -> Vec<Vec<Member>> {
    let (size, address) = (i64::from(run.members[0].ty.element().bytes()), function[run.members[0].access].args[0]);
    // What reaches into the next lane's bytes is a stencil, whose separate loads are whole vectors already.
    let reach = shapes[address].stride().map_or(i64::MAX, i64::abs).min(size * i64::from(WIDEST));
    let gap = if run.is_store { 0 } else { 2 * size };
    run.members.sort_by_key(|member| member.offset);
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for member in run.members {
        let (start, end) = (
            |member: &Member| i64::from(member.offset),
            |member: &Member| i64::from(member.offset) + i64::from(member.ty.bytes()),
        );
        match groups.last_mut() {
            Some(group)
                if (0..=gap).contains(&(start(&member) - end(&group[group.len() - 1])))
                    && (start(&member) - start(&group[0])) % size == 0
                    && end(&member) - start(&group[0]) <= reach =>
            {
                group.push(member)
            }
            _ => groups.push(vec![member]),
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}
