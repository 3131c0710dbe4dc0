//! Operations across a sub-group, which is one part.

use super::Emitter;
use super::values::Part;
use cruller_ir::*;

impl Emitter<'_, '_, '_> {
    pub(super) fn sub_group(&mut self, value: Value) {
        let Instruction { op, ty, args, .. } = &self.source[value];
        let (width, is_scalar) = (self.tile.width, self.shapes[value].is_scalar());
        let results = self.all_parts().map(|part| {
            let operand = self.vector(args[0], part);
            let result = match *op {
                Op::Collective(kind, op) => self.collective(kind, op, operand, part),
                Op::SubGroupShuffle if self.shapes[args[1]].is_scalar() => {
                    let index = self.first(args[1], part.row);
                    let lane = self.build.binary_with(BinaryOp::And, index, u64::from(width - 1));
                    let picked = self.lane_of(operand, lane);
                    self.build.splat(picked, width)
                }
                Op::SubGroupShuffle => {
                    let indices = self.vector(args[1], part);
                    self.build.push(Op::Permute, ty.with_lanes(width), &[operand, indices])
                }
                _ => {
                    let votes =
                        self.part_mask(part).map_or(operand, |mask| self.build.binary(BinaryOp::And, mask, operand));
                    let bits = self.mask_bits(votes);
                    let bits = self.build.cast(CastOp::ZExt, bits, Type::I32);
                    self.build.splat(bits, width)
                }
            };
            if is_scalar { self.build.extract(result, 0) } else { result }
        });
        let results = results.collect();
        self.define(value, results);
    }

    pub(super) fn collective(&mut self, kind: Collective, op: BinaryOp, operand: Value, part: Part) -> Value {
        let (mask, build, width) = (self.part_mask(part), &mut *self.build, self.tile.width);
        let identity = build.constant(build.ty(operand), op.identity(build.ty(operand)));
        let shifted = |build: &mut Builder, vector, by| build.shuffle(identity, vector, width - by..2 * width - by);
        let mut result = mask.map_or(operand, |mask| build.select(mask, operand, identity));
        for distance in (0..kind.span(width).ilog2()).map(|step| 1 << step) {
            let other = match kind {
                Collective::InclusiveScan | Collective::ExclusiveScan => shifted(build, result, distance),
                _ => build.swizzle(result, (0..width).map(|lane| lane ^ distance)),
            };
            result = build.binary(op, result, other);
        }
        if kind == Collective::ExclusiveScan { shifted(build, result, 1) } else { result }
    }
}
