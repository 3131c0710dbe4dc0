//! Register pressure.

use super::Model;
use cranelift_entity::SecondaryMap;
use cruller_format::target::X86Level;
use cruller_ir::*;
use std::collections::HashSet;

impl Model<'_> {
    /// What it costs that the block's vectors do not all fit in registers.
    pub(super) fn spills(&self, block: Block, live: &SecondaryMap<Block, Vec<Value>>, work: f32) -> f32 {
        let (function, tile) = (self.function, self.plan.tile);
        let is_avx512 = self.setting.level() == X86Level::Avx512;
        // In vector registers, and in general ones.
        let size = |value: Value| match function[value].ty {
            _ if function[value].op.is_constant() => [0.0; 2],
            ty if ty.is_bool() && is_avx512 => [0.0; 2],
            ty if ty.is_float() || ty.is_vector() || (self.is_vector(value) && tile.width > 1) => {
                [self.copies(value) * self.registers(ty, if self.is_vector(value) { tile.width } else { 1 }), 0.0]
            }
            // Addresses mostly fold into their accesses.
            _ if function[value].op.is_pure() && !self.is_vector(value) => [0.0; 2],
            _ => [0.0, self.copies(value)],
        };
        let exit = &function[block].exit;
        let is_used_here: HashSet<_> =
            function[block].body.iter().flat_map(|&value| function[value].args.iter().copied()).collect();
        let onward = exit
            .edges()
            .iter()
            .flat_map(|edge| live[edge.to].iter().copied())
            .filter(|value| is_used_here.contains(value) || !live[block].contains(value));
        let mut alive: HashSet<_> = exit.uses().chain(onward).collect();
        let mut pressure =
            alive.iter().map(|&value| size(value)).fold([0.0; 2], |sum, size| [sum[0] + size[0], sum[1] + size[1]]);
        let mut peak = pressure;
        for &value in function[block].body.iter().rev() {
            let mut change = |value, sign: f32| (0..2).for_each(|file| pressure[file] += sign * size(value)[file]);
            if alive.remove(&value) {
                change(value, -1.0);
            }
            function[value].args.iter().filter(|&&arg| alive.insert(arg)).for_each(|&arg| change(arg, 1.0));
            peak = [peak[0].max(pressure[0]), peak[1].max(pressure[1])];
        }
        let room = [if is_avx512 { 30.0 } else { 15.0 }, 24.0];
        let in_memory = [0, 1].map(|file| 1.0 - room[file] / peak[file].max(room[file]));
        // With most values in memory, most instructions both load and store.
        let slowdown: f32 = in_memory.into_iter().map(|share| 0.5 * share + 1.8 * share.powi(4)).sum();
        // What a loop carries round is changed in place, and then waits for its own store.
        let carried: f32 = function[block].params.iter().map(|&param| size(param)[0]).sum();
        work * (slowdown + if carried > room[0] && self.plan.flow.loops.is_header(block) { 0.3 } else { 0.0 })
    }
}
