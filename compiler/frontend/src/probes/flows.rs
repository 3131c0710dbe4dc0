//! How often each block runs. Only the edges off a spanning tree are counted: what enters a block leaves it, which
//! gives the rest (Knuth and Stevenson, 1973).

use super::counters::Counters;
use crate::import::reverse_postorder;
use cruller_bindings::{Block, Module, Value};
use cruller_format::probes::{Flow, Sum};
use petgraph::unionfind::UnionFind;
use std::collections::HashMap;

pub struct Flows<'m> {
    pub module: &'m Module<'m>,
    pub list: Vec<Flow>,
}

/// Between blocks in reverse postorder. One more node stands for the callers.
struct Edge {
    from: usize,
    to: usize,
    /// Which of its block's edges this is.
    index: u32,
    flow: Option<u32>,
}

impl Flows<'_> {
    fn add(&mut self, implied: Sum) -> u32 {
        if let [(same, 1)] = implied[..] {
            return same;
        }
        self.list.push(Flow { implied, ..Flow::default() });
        self.list.len() as u32 - 1
    }

    /// Each reachable block with its flow. The kernel has no callers.
    pub fn of_function(&mut self, function: Value, callers: Option<Sum>) -> Vec<(Block, u32)> {
        let blocks = reverse_postorder(function.first_block().expect("the function is defined"));
        let (outside, positions) = (blocks.len(), blocks.iter().copied().zip(0..).collect::<HashMap<_, usize>>());
        let mut edges = Vec::new();
        for (from, block) in blocks.iter().enumerate() {
            let end = block.successors().next().is_none().then_some(outside);
            let targets = block.successors().map(|to| positions[&to]).chain(end);
            edges.extend(targets.zip(0..).map(|(to, index)| Edge { from, to, index, flow: None }));
        }
        let headers = edges.iter().filter(|edge| edge.to <= edge.from).map(|edge| blocks[edge.to]).collect();
        let counters = Counters::new(self.module, &blocks, &headers);

        // The last edges get the counters: a loop's way back, and the end of an arm that stays a branch anyway.
        edges.sort_by_key(|edge| match blocks[edge.from] {
            _ if edge.to <= edge.from => 3,
            from if from.successors().count() > 1 => 1,
            from if counters.is_anchor(from) => 2,
            _ => 0,
        });
        let mut tree = UnionFind::<usize>::new(outside + 1);
        for edge in edges.iter_mut().filter(|edge| !tree.union(edge.from, edge.to)) {
            counters.count_edge(blocks[edge.from], edge.index, *edge.flow.insert(self.add(Sum::new())));
        }
        let entries = self.add(callers.clone().unwrap_or_default());
        if callers.is_none() && crate::kernel_info::is_kernel(function) {
            counters.count_block(blocks[0], entries);
        }
        edges.push(Edge { from: outside, to: 0, index: 0, flow: Some(entries) });

        let incoming = self.solve(&mut edges, outside);
        blocks.into_iter().zip(incoming).map(|(block, sum)| (block, self.add(sum))).collect()
    }

    /// Works from the tree's leaves inwards. Returns what enters each block.
    fn solve(&mut self, edges: &mut [Edge], blocks: usize) -> Vec<Sum> {
        // Each node's edges, with 1 for those that enter it and -1 for those that leave.
        let (mut around, mut unknown) = (vec![Vec::new(); blocks + 1], vec![0; blocks + 1]);
        for (position, edge) in edges.iter().enumerate() {
            for (node, sign) in [(edge.to, 1), (edge.from, -1)] {
                around[node].push((position, sign));
                unknown[node] += usize::from(edge.flow.is_none());
            }
        }
        let mut leaves: Vec<_> = (0..blocks).filter(|&node| unknown[node] == 1).collect();
        while let Some(leaf) = leaves.pop() {
            let Some(&(last, own_sign)) = around[leaf].iter().find(|&&(at, _)| edges[at].flow.is_none()) else {
                continue;
            };
            let others = around[leaf].iter().filter_map(|&(at, sign)| Some((edges[at].flow?, -sign * own_sign)));
            edges[last].flow = Some(self.add(others.collect()));
            let other = edges[last].from + edges[last].to - leaf;
            unknown[other] -= 1;
            leaves.extend((unknown[other] == 1).then_some(other));
        }
        let entering = |&(at, sign): &(usize, i32)| edges[at].flow.filter(|_| sign > 0).map(|flow| (flow, 1));
        around.iter().map(|edges| edges.iter().filter_map(entering).collect()).collect()
    }
}
