//! Vectorises a case for several tiles and devices. The first work-item of each tile runs it.

use crate::launch::{self, Param, ROW};
use cruller_ir::*;
use cruller_passes::analysis::Flow;
use cruller_passes::vectorize::{Abilities, Copies, Entry, Plan, Tile, Vectorizer, assumable};
use cruller_passes::{close_loops, scalarize};

const RICH: Abilities = Abilities {
    masked_bits: 8,
    cheap_masked_store: true,
    gather: true,
    scatter: true,
    max_interleave: 8,
    register_bytes: 32,
    window_registers: 4,
    tries_every_window: false,
    small_buffers: true,
};
const PLAIN: Abilities = Abilities {
    masked_bits: u32::MAX,
    cheap_masked_store: false,
    gather: false,
    scatter: false,
    max_interleave: 4,
    register_bytes: 16,
    window_registers: 0,
    tries_every_window: false,
    small_buffers: true,
};
const TILES: [Tile; 4] =
    [Tile::single(8), Tile::single(2), Tile { width: 4, parts: 2, rows: 1 }, Tile { width: 4, parts: 2, rows: 2 }];

/// The text is that of a whole vector of eight, on the rich device, with its assumptions.
pub fn vectorize(mut module: Module) -> (String, Vec<Module>) {
    for function in module.functions.values_mut() {
        scalarize(function);
        close_loops(function);
    }
    let text = tiled(&module, TILES[0], RICH, false, false).to_string();
    let devices = [(RICH, false), (PLAIN, false), (RICH, true)];
    let variants =
        |tile| devices.map(|(abilities, all_divergent)| tiled(&module, tile, abilities, all_divergent, true));
    (text, TILES.into_iter().flat_map(variants).collect())
}

/// The fallback takes the tiles that are partial, or fail the assumptions.
fn tiled(module: &Module, tile: Tile, abilities: Abilities, all_divergent: bool, has_fallback: bool) -> Module {
    let (source, mut vectorizer) = (module.kernel(), Vectorizer::new(module, abilities, all_divergent));
    let (flow, shapes) = (Flow::new(source), Param::shapes(source, true));
    let kernel = launch::kernel(0, |build, [data, number, x, y, ..]| {
        let (fallback, end) = (build.new_block(), build.new_block());
        for (id, span) in [(x, tile.lanes()), (y, tile.rows)] {
            let within = build.binary_with(BinaryOp::URem, id, span.into());
            let is_first = build.compare_with(Predicate::Eq, within, 0);
            build.continue_if(is_first, end, None);
        }
        let rows = (0..tile.rows).map(|row| build.binary_with(BinaryOp::Add, y, row.into())).collect();
        let args =
            [[data].into_iter().collect::<Copies>(), Copies::from_elem(number, 1), Copies::from_elem(x, 1), rows];
        let is_whole = build.compare_with(Predicate::ULe, x, ROW - u64::from(tile.lanes()));
        build.continue_if(is_whole, fallback, None);
        let plan = Plan::new(source, &flow, tile, &shapes, Some(&assumable(source, &flow, &[], &[])), all_divergent);
        vectorizer.emit(build, &plan, Entry { args: &args, mask: None, variables: &[], otherwise: Some(fallback) });
        build.jump(end, &[]);

        build.block = fallback;
        if has_fallback {
            let masks = (0..tile.vectors()).map(|part| {
                let first = u64::from(part % tile.parts * tile.width);
                let (ids, lanes) = (
                    build.splat(x, tile.width),
                    build.constant_vector(Type::I64, first..first + u64::from(tile.width)),
                );
                let ids = build.binary(BinaryOp::Add, ids, lanes);
                build.compare_with(Predicate::ULt, ids, ROW)
            });
            let entry = Entry { args: &args, mask: Some(masks.collect()), variables: &[], otherwise: None };
            vectorizer.emit(build, &Plan::new(source, &flow, tile, &shapes, None, all_divergent), entry);
        }
        build.enter(end);
    });
    vectorizer.finish(kernel)
}
