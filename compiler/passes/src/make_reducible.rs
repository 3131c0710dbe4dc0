//! Gives each loop one entry. A cycle that `goto` enters at several blocks gets a header that switches among them.

use crate::promote_variables;
use crate::promote_variables::demote_uses;
use cruller_ir::cfg::Cfg;
use cruller_ir::{Block, Builder, Edge, Exit, Function, Type};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeSet;

pub fn make_reducible(function: &mut Function) {
    let cfg = Cfg::new(function);
    let enters_sideways =
        |&to: &Block| cfg.predecessors[to].iter().any(|&from| cfg.is_retreating(from, to) && !cfg.dominates(to, from));
    if !cfg.order.iter().any(enters_sideways) {
        return;
    }
    // The new edges change dominance.
    crate::opt_dead_code::clear_unreachable(function, &cfg);
    let first = function.variables.next_key();
    demote_uses(function, &cfg, |_, _| true);

    let mut areas = vec![BTreeSet::from_iter(cfg.order)];
    while let Some(area) = areas.pop() {
        let edges = area.iter().flat_map(|&from| function[from].exit.edges().iter().map(move |edge| (from, edge.to)));
        let graph = DiGraphMap::<Block, ()>::from_edges(edges.filter(|(_, to)| area.contains(to)));
        for cycle in kosaraju_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1) {
            let mut cycle = BTreeSet::from_iter(cycle);
            let outside = function.blocks.iter().filter(|(block, _)| !cycle.contains(block));
            let entries: BTreeSet<_> = outside
                .flat_map(|(_, data)| data.exit.edges())
                .map(|edge| edge.to)
                .filter(|to| cycle.contains(to))
                .collect();
            match Vec::from_iter(entries)[..] {
                [header] => _ = cycle.remove(&header),
                ref entries => add_header(function, entries),
            }
            areas.push(cycle);
        }
    }
    promote_variables(function, first);
}

/// The header takes the number of an entry, and the parameters of them all.
fn add_header(function: &mut Function, entries: &[Block]) {
    let header = function.add_block();
    let selector = function.add_param(header, Type::I32);
    let mut onward = Vec::new();
    for &to in entries {
        let args = function[to].params.clone().into_iter().map(|param| function.add_param(header, function[param].ty));
        onward.push(Edge { to, args: args.collect() });
    }
    for block in function.blocks.keys() {
        let mut exit = std::mem::take(&mut function[block].exit);
        let mut build = Builder::new(function, block);
        for edge in exit.edges_mut() {
            let Some(number) = entries.iter().position(|&entry| entry == edge.to) else { continue };
            let mut args = cruller_ir::Args::from_slice(&[build.i32(number as u32)]);
            for other in &onward {
                if other.to == edge.to {
                    args.extend_from_slice(&edge.args);
                } else {
                    args.extend(other.args.iter().map(|&param| build.undef(build.ty(param))));
                }
            }
            *edge = Edge { to: header, args };
        }
        build.end(exit);
    }
    function[header].exit = Exit::Switch { selector, cases: (0..entries.len() as u64 - 1).collect(), edges: onward };
}
