//! Control flow: follows the schedule, with masks where lanes part and plain branches where they do not.
//!
//! What lanes take along an edge, their mask and the target's parameters, waits in variables of the target's node.

use super::{Copies, Emitter, Mask};
use crate::analysis::{Node, Shape};
use cruller_ir::*;

/// Where lanes wait for a node.
struct Station {
    /// Control comes here if lanes may be waiting, and to `run` if some surely are.
    test: Block,
    run: Block,
    /// For each part; none if the node always has all its owner's lanes.
    mask: Vec<Variable>,
    /// For each parameter, laid out as its scalars or vectors are.
    params: Vec<Vec<Variable>>,
    /// For each parameter, whether its variables are also another node's. Each lane is in one place at a time, so
    /// that is safe if every write is masked.
    shares: Vec<bool>,
    is_rare: Option<bool>,
}

impl Emitter<'_, '_, '_> {
    /// Returns the result's vectors for each part.
    pub(super) fn function(&mut self, mask: Mask) -> Copies {
        let schedule = &self.flow.schedule;
        let mut stations = Vec::<Station>::new();
        let mut owned = vec![Vec::new(); schedule.nodes.len()];
        for node in 0..schedule.nodes.len() {
            stations.push(self.station(node, &stations));
            owned[schedule.owner[node]].push(node);
        }
        self.share_with_exits(&mut stations);
        self.build.jump(stations[0].run, &[]);

        let mut masks = vec![mask];
        for (position, &node) in schedule.nodes.iter().enumerate() {
            let station = &stations[position];
            if station.test != station.run {
                self.build.block = station.test;
                let waiting = self.read(&station.mask);
                let (any, next) =
                    (self.any(waiting), self.shapes.waiting.first(position).expect("the other lanes wait somewhere"));
                self.build.branch(
                    any,
                    station.run,
                    stations[next].test,
                    station.is_rare.and_then(|rare| rare.then_some(0)),
                );
            }
            self.build.block = station.run;
            self.mask = if station.mask.is_empty() {
                masks[schedule.owner[position]].clone()
            } else {
                Some(self.read(&station.mask)[..].into())
            };
            masks.resize(position, None);
            masks.push(self.mask.clone());
            match node {
                Node::Block(block) => {
                    self.enter(block, station);
                    self.count_lanes(block);
                    for &value in &self.source[block].body {
                        if !self.is_hoisted[value] {
                            self.instruction(value);
                        }
                    }
                    owned[position].iter().for_each(|&node| self.clear(node, &stations[node]));
                    self.leave(block, position, &mut stations);
                }
                Node::Latch(header) => {
                    let header = &stations[schedule.position(header)];
                    self.send_mask(header, self.mask.clone(), false);
                    self.build.jump(header.run, &[]);
                }
                Node::End => {}
            }
        }
        self.read(&stations[schedule.end()].params.concat())
    }

    fn station(&mut self, node: usize, earlier: &[Station]) -> Station {
        let (schedule, run) = (&self.flow.schedule, self.build.new_block());
        let has_mask = !self.shapes.waiting.has_owners_lanes(schedule, node);
        let mask_type = Type::BOOL.with_lanes(self.tile.width);
        let params = match schedule.nodes[node] {
            Node::Block(Function::ENTRY) => Vec::new(),
            Node::Block(block) => self.source[block]
                .params
                .iter()
                .map(|&param| self.variables_for(self.source[param].ty, self.shapes[param]))
                .collect(),
            Node::Latch(header) => earlier[schedule.position(header)].params.clone(),
            Node::End if self.source.result == Type::VOID => Vec::new(),
            Node::End => vec![self.variables_for(self.source.result, Shape::VARYING)],
        };
        Station {
            test: if has_mask { self.build.new_block() } else { run },
            run,
            mask: self.all_parts().filter(|_| has_mask).map(|_| self.build.variable(mask_type)).collect(),
            shares: vec![false; params.len()],
            params,
            is_rare: None,
        }
    }

    /// A sum that lanes both take round a loop and leave it with stays in one register, and is not copied to a second.
    fn share_with_exits(&mut self, stations: &mut [Station]) {
        let schedule = &self.flow.schedule;
        for &block in self.flow.cfg.order.iter().filter(|&&block| self.shapes.is_divergent(block)) {
            let Exit::Branch { edges, .. } = &self.source[block].exit else { continue };
            let targets = schedule.targets(self.source, block);
            let Some(back) = (0..2).find(|&edge| matches!(schedule.nodes[targets[edge]], Node::Latch(_))) else {
                continue;
            };
            let (round, out) = (&edges[back], &edges[1 - back]);
            if !matches!(schedule.nodes[targets[1 - back]], Node::Block(_))
                || self.flow.loops.contains(round.to, out.to)
                || self.flow.loops.is_header(out.to)
            {
                continue;
            }
            let (header, exit) = (schedule.position(round.to), targets[1 - back]);
            for (own, arg) in round.args.iter().enumerate() {
                let Some(other) = out.args.iter().position(|it| it == arg) else { continue };
                let shapes = [(round.to, own), (out.to, other)].map(|(to, at)| self.shapes[self.source[to].params[at]]);
                if shapes == [Shape::VARYING; 2] && !stations[header].shares[own] && !stations[exit].shares[other] {
                    stations[exit].shares[other] = true;
                    for node in [header, targets[back]] {
                        stations[node].params[own] = stations[exit].params[other].clone();
                        stations[node].shares[own] = true;
                    }
                }
            }
        }
    }

    fn variables_for(&mut self, ty: Type, shape: Shape) -> Vec<Variable> {
        let (rows, (count, vector)) = (if shape.by_row { self.tile.rows } else { 1 }, self.split_type(ty));
        let (count, ty) = if shape.stride().is_some() { (rows, ty) } else { (rows * self.tile.parts * count, vector) };
        (0..count).map(|_| self.build.variable(ty)).collect()
    }

    fn read(&mut self, variables: &[Variable]) -> Copies {
        variables.iter().map(|&variable| self.build.get(variable)).collect()
    }

    fn enter(&mut self, block: Block, station: &Station) {
        for (&param, variables) in self.source[block].params.iter().zip(&station.params) {
            let values = self.read(variables);
            self.define(param, values);
        }
    }

    /// No lane waits yet. Clearing the parameters too keeps old values from staying alive.
    fn clear(&mut self, node: usize, station: &Station) {
        // Lanes may be waiting at a loop's exit when others enter the loop.
        let is_loop =
            !matches!(self.flow.schedule.nodes[node], Node::Block(block) if !self.flow.loops.is_header(block));
        let params = station.params.iter().zip(&station.shares).filter(|(_, shares)| !(is_loop && **shares));
        for &variable in station.mask.iter().chain(params.flat_map(|(variables, _)| variables)).filter(|_| node > 0) {
            let ty = self.build.function.variables[variable];
            let nothing =
                if station.mask.contains(&variable) { self.build.constant(ty, 0) } else { self.build.undef(ty) };
            self.build.set(variable, nothing);
        }
    }

    fn leave(&mut self, block: Block, position: usize, stations: &mut [Station]) {
        let (exit, targets) = (&self.source[block].exit, self.flow.schedule.targets(self.source, block));
        let waiting = self.shapes.waiting.first(position);
        for (index, &target) in targets.iter().enumerate() {
            let is_rare = matches!(exit, Exit::Branch { rare: Some(rare), .. } if usize::from(*rare) == index);
            stations[target].is_rare = Some(is_rare && stations[target].is_rare != Some(false));
        }
        let carried = |index: usize| {
            let variables = stations[targets[index]].params.iter().filter_map(|variables| variables.first().copied());
            variables.zip(exit.edges()[index].args.iter().copied())
        };
        let sent_by_all: Vec<_> = match exit {
            Exit::Branch { .. } => {
                carried(0).filter(|it| carried(1).any(|other| other == *it)).map(|it| it.0).collect()
            }
            _ => Vec::new(),
        };
        let send = |this: &mut Self, index: usize, mask: Mask| {
            let (station, mixes) = (&stations[targets[index]], this.shapes.mixes(block, position, &targets, index));
            match exit.edges().get(index) {
                Some(edge) => this.send(
                    station,
                    &edge.args,
                    this.source[edge.to].params.iter().map(|&param| this.shapes[param]),
                    &mask,
                    mixes,
                    &sent_by_all,
                ),
                None => this.send(station, exit.operand().as_slice(), [Shape::VARYING], &mask, mixes, &[]),
            }
            this.send_mask(station, mask, mixes);
        };

        if self.shapes.is_divergent(block) {
            for (index, mask) in self.edge_masks(exit).into_iter().enumerate() {
                send(self, index, mask);
            }
            let next = targets.iter().copied().chain(waiting).min().expect("a branch has targets");
            return self.build.jump(stations[next].test, &[]);
        }
        let from = self.build.block;
        let mut copy = exit.clone();
        if let Exit::Branch { condition: picker, .. } | Exit::Switch { selector: picker, .. } = &mut copy {
            *picker = self.first(*picker, 0);
            copy.edges_mut().iter_mut().for_each(|edge| *edge = self.build.new_block().into());
            self.build.end(copy.clone());
        }
        for (index, &target) in targets.iter().enumerate() {
            self.build.block =
                if matches!(exit, Exit::Branch { .. } | Exit::Switch { .. }) { copy.edges()[index].to } else { from };
            send(self, index, self.mask.clone());
            let next = waiting
                .filter(|&earlier| earlier < target)
                .map_or(stations[target].run, |earlier| stations[earlier].test);
            self.build.jump(next, &[]);
        }
    }

    /// The lanes that take each edge.
    fn edge_masks(&mut self, exit: &Exit) -> Vec<Mask> {
        let mut edges = vec![Vec::new(); exit.edges().len()];
        for part in self.all_parts() {
            let picker = self.vector(exit.operand().expect("a divergent exit has an operand"), part);
            let mut picked = match exit {
                Exit::Switch { cases, .. } => {
                    cases.iter().map(|&case| self.build.compare_with(Predicate::Eq, picker, case)).collect()
                }
                _ => vec![picker],
            };
            let none = self.build.constant(Type::BOOL.with_lanes(self.tile.width), 0);
            let any = self.either(picked.iter().copied().chain([none]));
            picked.push(self.build.not(any));
            for (edge, picked) in edges.iter_mut().zip(picked) {
                edge.push(
                    self.part_mask(part).map_or(picked, |active| self.build.binary(BinaryOp::And, active, picked)),
                );
            }
        }
        edges.into_iter().map(|masks| Some(masks.into())).collect()
    }

    /// `mixes` says that other lanes may be waiting there already.
    fn send(
        &mut self,
        station: &Station,
        args: &[Value],
        shapes: impl IntoIterator<Item = Shape>,
        mask: &Mask,
        mixes: bool,
        sent_by_all: &[Variable],
    ) {
        for (((&arg, shape), variables), &shares) in args.iter().zip(shapes).zip(&station.params).zip(&station.shares) {
            let mixes = mixes || shares;
            // What both edges of a branch take is blended once, for all the block's lanes.
            let is_repeated = shares && sent_by_all.contains(&variables[0]);
            let mask = if is_repeated { &self.mask.clone() } else { mask };
            let rows = 0..if shape.by_row { self.tile.rows } else { 1 };
            if self.source[arg].op == Op::Undef && mixes {
                continue;
            }
            let mut variables = variables.iter().copied();
            if shape.stride().is_some() {
                for (row, variable) in rows.zip(variables) {
                    let first = self.first(arg, row);
                    self.build.set(variable, first);
                }
                continue;
            }
            for (number, part) in self.parts(rows).enumerate() {
                for (mut vector, variable) in self.elements(arg, part).into_iter().zip(&mut variables) {
                    if let Some(mask) = mask.as_ref().filter(|_| mixes) {
                        let others = self.build.get(variable);
                        vector = self.build.select(mask[number], vector, others);
                    }
                    self.build.set(variable, vector);
                }
            }
        }
    }

    fn send_mask(&mut self, station: &Station, mask: Mask, mixes: bool) {
        for (number, &variable) in station.mask.iter().enumerate() {
            let all = self.build.constant(Type::BOOL.with_lanes(self.tile.width), 1);
            let mut lanes = mask.as_ref().map_or(all, |mask| mask[number]);
            if mixes {
                let others = self.build.get(variable);
                lanes = self.build.binary(BinaryOp::Or, others, lanes);
            }
            self.build.set(variable, lanes);
        }
    }
}
