//! How often each block runs. Only the edges off a spanning tree are counted: what enters a block leaves it, which
//! gives the rest (Knuth and Stevenson, 1973).

use super::callees;
use super::counters::Counters;
use cruller_bindings::{Block, Module};
use cruller_format::probes::{Flow, Sum};
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub struct Flows<'m> {
    pub module: &'m Module<'m>,
    pub list: Vec<Flow>,
}

/// All ways from one node to another. A node goes by its first block's position, and one more stands for the callers.
struct Edge {
    from: usize,
    to: usize,
    /// Blocks, each with the index of one of its edges.
    ways: Vec<(Block, u32)>,
    flow: Option<u32>,
}

/// The graph's edges, and each block's node. A block is part of the node that alone leads to it, if its own count
/// would tell nothing, as within `a && b` on one line: a line counts as its busiest block.
fn graph(blocks: &[Block], lines: &[BTreeSet<usize>]) -> (Vec<Edge>, Vec<usize>) {
    let positions: HashMap<_, usize> = blocks.iter().copied().zip(0..).collect();
    let mut entering = vec![Vec::new(); blocks.len() + 1];
    for (from, block) in blocks.iter().enumerate() {
        let end = block.successors().next().is_none().then_some(blocks.len());
        let targets = block.successors().map(|to| positions[&to]).chain(end);
        targets.zip(0..).for_each(|(to, index)| entering[to].push((from, index)));
    }
    let mut nodes = Vec::<usize>::new();
    for (block, ways) in entering.iter().enumerate() {
        let mut sources = ways.iter().map(|&(from, _)| nodes.get(from).copied());
        let only = sources.next().flatten().filter(|&first| sources.all(|other| other == Some(first)));
        let adds_nothing = |&node: &usize| {
            block < blocks.len() && lines[block].is_subset(&lines[node]) && callees(blocks[block]).next().is_none()
        };
        nodes.push(only.filter(adds_nothing).unwrap_or(block));
    }
    let mut edges = BTreeMap::<_, Vec<_>>::new();
    for (to, ways) in entering.iter().enumerate().filter(|&(to, _)| nodes[to] == to) {
        ways.iter().for_each(|&(from, index)| edges.entry((nodes[from], to)).or_default().push((blocks[from], index)));
    }
    (edges.into_iter().map(|((from, to), ways)| Edge { from, to, ways, flow: None }).collect(), nodes)
}

impl Flows<'_> {
    fn add(&mut self, implied: Sum) -> u32 {
        if let [(same, 1)] = implied[..] {
            return same;
        }
        self.list.push(Flow { implied, ..Flow::default() });
        self.list.len() as u32 - 1
    }

    /// Takes a function's blocks in reverse postorder, with their lines. The kernel has no sum of entries.
    pub fn of_blocks(&mut self, blocks: &[Block], lines: &[BTreeSet<usize>], entries: Option<Sum>) -> Vec<u32> {
        let ((mut edges, nodes), outside) = (graph(blocks, lines), blocks.len());
        let headers = edges.iter().filter(|edge| edge.to <= edge.from).map(|edge| blocks[edge.to]).collect();
        let counters = Counters::new(self.module, blocks, &headers);

        // The last edges get the counters: a loop's way back, and the end of an arm that stays a branch anyway.
        edges.sort_by_key(|edge| match edge.ways[..] {
            _ if edge.to <= edge.from => 4,
            [(from, _)] if from.successors().count() > 1 => 2,
            [(from, _)] if counters.is_anchor(from) => 3,
            [_] => 1,
            _ => 0,
        });
        let mut tree = UnionFind::<usize>::new(outside + 1);
        for edge in edges.iter_mut().filter(|edge| !tree.union(edge.from, edge.to)) {
            let flow = *edge.flow.insert(self.add(Sum::new()));
            edge.ways.iter().for_each(|&(from, index)| counters.count_edge(from, index, flow));
        }
        let entries = entries.map(|sum| self.add(sum)).unwrap_or_else(|| {
            let flow = self.add(Sum::new());
            counters.count_block(blocks[0], flow);
            flow
        });
        edges.push(Edge { from: outside, to: 0, ways: Vec::new(), flow: Some(entries) });

        let flows: Vec<_> = self.solve(&mut edges, outside).into_iter().map(|sum| self.add(sum)).collect();
        nodes[..outside].iter().map(|&node| flows[node]).collect()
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
