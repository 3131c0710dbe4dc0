//! Unrolls loops in which each work-item walks through memory of its own, as along a matrix's row.
//!
//! The copies' accesses then merge, and a square of memory is moved as vectors and transposed, not gathered.
//! The unrolled loop comes first, and runs while the original would go round at least that often again.

use crate::analysis::{Address, Flow, Shapes, counters};
use cranelift_entity::SecondaryMap;
use cruller_ir::*;

/// The most instructions in an unrolled loop.
const LIMIT: usize = 600;

/// A loop of one block.
struct Walk {
    /// What the exit compares: the counter or its next value, and the bound.
    counted: Value,
    bound: Value,
    step: i64,
    condition: Value,
    /// The edge that goes round.
    back: usize,
    copies: u32,
}

/// `span` is how many elements a walk should cover at once. All objects must be small, and loops closed.
/// Returns the loops that changed, each with the share of the original's rounds that it makes.
pub fn opt_unroll_walks(function: &mut Function, flow: &Flow, shapes: &Shapes, span: u32) -> Vec<(Block, f32)> {
    let mut shares = Vec::new();
    for &header in flow.cfg.order.iter().filter(|&&block| flow.loops.is_header(block)) {
        if let Some(walk) = find_walk(function, shapes, header, span) {
            shares.extend([
                (unroll(function, &flow.cfg.predecessors[header], header, &walk), 1.0 / walk.copies as f32),
                (header, 0.05),
            ]);
        }
    }
    shares
}

fn find_walk(function: &Function, shapes: &Shapes, header: Block, span: u32) -> Option<Walk> {
    use Predicate::*;
    let BlockData { params, body, exit: Exit::Branch { condition, edges, .. } } = &function[header] else {
        return None;
    };
    let back = edges.iter().position(|edge| edge.to == header).filter(|&back| edges[1 - back].to != header)?;
    let is_inside = |value: Value| params.contains(&value) || body.contains(&value);
    // How much an address's term, or any other sum, grows each time round.
    fn growth(
        function: &Function,
        counters: &[(Value, i64)],
        is_inside: &dyn Fn(Value) -> bool,
        value: Value,
    ) -> Option<i64> {
        match (&function[value].op, &function[value].args[..]) {
            _ if !is_inside(value) => Some(0),
            (Op::Binary(BinaryOp::Add), &[a, b]) => {
                growth(function, counters, is_inside, a)?.checked_add(growth(function, counters, is_inside, b)?)
            }
            _ => counters.iter().find(|counter| counter.0 == value).map(|counter| counter.1),
        }
    }
    let counters = counters(function, &edges[back]);
    let growth = |value| growth(function, &counters, &is_inside, value).filter(|step| step.abs() < 1 << 16);

    let (&Op::Compare(predicate), &[counted, bound]) = (&function[*condition].op, &function[*condition].args[..])
    else {
        return None;
    };
    let step = growth(counted).filter(|&step| {
        step != 0 && !is_inside(bound) && function[counted].ty.bits() >= 32 && function[counted].ty.is_int()
    })?;
    let goes_on_while_short = match predicate {
        Ne => back == 0,
        Eq => back == 1,
        SLt | SLe | ULt | ULe => (back == 0) == (step > 0),
        _ => (back == 0) == (step < 0),
    };
    // A bound from memory is that of a sparse row or a list, most often short.
    let is_from_memory = matches!(function[bound].op, Op::Load(_)) && !shapes[bound].is_uniform();

    let walkers = body.iter().filter_map(|&value| {
        let (Op::Load(Access { volatile: false, .. }), ty, &[pointer]) =
            (&function[value].op, function[value].ty, &function[value].args[..])
        else {
            return None;
        };
        let advance = Address::new(function, pointer).growth(growth)?;
        let is_far =
            shapes[pointer].stride().is_none_or(|stride| stride.abs() >= i64::from(span * ty.element().bytes()));
        (is_far
            && function[pointer].ty.space() != Some(Space::Private)
            && (1..=2 * i64::from(ty.bytes())).contains(&advance.abs()))
        .then(|| span * ty.element().bytes() / advance.unsigned_abs() as u32)
    });
    let copies = walkers.max()?.min((LIMIT / body.len()) as u32);
    let is_plain = body.iter().all(|&value| {
        function[value].op.is_pure() || matches!(function[value].op, Op::Load(_) | Op::Store(_) | Op::Count(_))
    });
    (copies >= 2 && goes_on_while_short && !is_from_memory && is_plain).then(|| Walk {
        counted,
        bound,
        step,
        condition: *condition,
        back,
        copies: 1 << copies.ilog2(),
    })
}

/// Returns the new loop's header.
fn unroll(function: &mut Function, predecessors: &[Block], header: Block, walk: &Walk) -> Block {
    let BlockData { params, body, exit } = function[header].clone();
    let (test, unrolled) = (function.add_block(), function.add_block());
    for &from in predecessors.iter().filter(|&&from| from != header) {
        function[from].exit.edges_mut().iter_mut().filter(|edge| edge.to == header).for_each(|edge| edge.to = test);
    }
    let start: Args = params.iter().map(|&param| function.add_param(test, function[param].ty)).collect();
    let copy = |build: &mut Builder, args: &[Value], only_pure: bool| {
        let mut copies = SecondaryMap::<Value, Option<Value>>::new();
        params.iter().zip(args).for_each(|(&param, &arg)| copies[param] = Some(arg));
        for &value in &body {
            let instruction = build.function[value].clone();
            let args: Args = instruction.args.iter().map(|&arg| copies[arg].unwrap_or(arg)).collect();
            build.line = instruction.line;
            copies[value] = Some(if only_pure && !instruction.op.is_pure() {
                build.undef(instruction.ty)
            } else {
                build.push_like(&instruction, instruction.ty, &args)
            });
        }
        move |value: Value| copies[value].unwrap_or(value)
    };

    let build = &mut Builder::new(function, test);
    let first = copy(build, &start, true);
    let goes_on = if walk.back == 0 { first(walk.condition) } else { build.not(first(walk.condition)) };
    let [low, high] = if walk.step > 0 { [first(walk.counted), walk.bound] } else { [walk.bound, first(walk.counted)] };
    let distance = build.binary(BinaryOp::Sub, high, low);
    let is_far = build.compare_with(Predicate::UGt, distance, walk.step.unsigned_abs() * u64::from(walk.copies - 1));
    let condition = build.binary(BinaryOp::And, goes_on, is_far);
    build.end(Exit::Branch {
        condition,
        edges: [unrolled.into(), Edge { to: header, args: start.clone() }],
        rare: None,
    });

    build.block = unrolled;
    let end = (0..walk.copies)
        .fold(start, |args, _| exit.edges()[walk.back].args.iter().copied().map(copy(build, &args, false)).collect());
    build.jump(test, &end);
    test
}
