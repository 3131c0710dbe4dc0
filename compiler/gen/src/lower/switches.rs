//! Turns switches into trees of branches.

use cruller_ir::*;

/// So many cases are tested one by one.
const CHAIN: usize = 4;

pub fn lower_switches(function: &mut Function) {
    for block in function.blocks.keys() {
        let Exit::Switch { selector, cases, mut edges } = function[block].exit.clone() else { continue };
        let default = edges.pop().expect("a switch has a default");
        let mut cases: Vec<_> = cases.into_iter().zip(edges).collect();
        cases.sort_by_key(|case| case.0);
        let mut build = Builder::new(function, block);
        build.line = build.function[selector].line;
        search(&mut build, selector, &cases, &default);
    }
}

fn search(build: &mut Builder, selector: Value, cases: &[(u64, Edge)], default: &Edge) {
    if cases.len() > CHAIN {
        let (low, high) = cases.split_at(cases.len() / 2);
        let (is_low, blocks) =
            (build.compare_with(Predicate::ULt, selector, high[0].0), [(); 2].map(|()| build.new_block()));
        build.branch(is_low, blocks[0], blocks[1], None);
        for (block, half) in blocks.into_iter().zip([low, high]) {
            build.block = block;
            search(build, selector, half, default);
        }
        return;
    }
    for (number, edge) in cases {
        let (condition, next) = (build.compare_with(Predicate::Eq, selector, *number), build.new_block());
        build.end(Exit::Branch { condition, edges: [edge.clone(), next.into()], rare: None });
        build.block = next;
    }
    build.end(Exit::Jump(default.clone()));
}
