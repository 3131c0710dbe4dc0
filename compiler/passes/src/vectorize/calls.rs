//! Calls. Each part calls a vector function that is made for the shapes of the arguments.

use super::{Copies, Emitter, Plan, Tile, Vectorizer};
use crate::analysis::{Flow, Shape};
use cruller_ir::*;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    callee: Func,
    width: u32,
    /// A linear argument is passed as its first lane, and any other as a vector for each element.
    args: Vec<Shape>,
    /// A mask follows the arguments.
    masked: bool,
}

impl Emitter<'_, '_, '_> {
    pub(super) fn call(&mut self, value: Value, callee: Func) {
        let Instruction { ty, args, .. } = &self.source[value];
        let (width, (count, _)) = (self.tile.width, self.split_type(*ty));
        let is_shared = self.shapes[value].is_uniform();
        let passed = |arg: &Value| match self.shapes[*arg] {
            _ if width == 1 => Shape::UNIFORM,
            shape if shape.exact_stride().is_some() => Shape { by_row: false, ..shape },
            _ => Shape::VARYING,
        };
        let signature = Signature {
            callee,
            width,
            args: args.iter().map(passed).collect(),
            masked: self.mask.is_some() && width > 1 && !is_shared,
        };
        let (function, result_type) = (self.vectorizer.callee(&signature), ty.with_lanes(ty.lanes() * width));

        if is_shared {
            let operands: Args = args.iter().map(|&arg| self.first(arg, 0)).collect();
            let result = self.build.push(Op::Call(function), result_type, &operands);
            let first_lanes = (0..ty.lanes()).map(|element| element * width);
            let result = if *ty == Type::VOID { result } else { self.build.swizzle(result, first_lanes) };
            return self.define(value, Copies::from_elem(result, 1));
        }
        let mut results = Copies::new();
        for part in self.all_parts() {
            let mut operands = Args::new();
            for &arg in args {
                match self.shapes[arg].exact_stride() {
                    Some(_) => operands.push(self.linear_lane(arg, part.row, part.index * width)),
                    None => operands.extend(self.elements(arg, part)),
                }
            }
            operands.extend(self.part_mask(part).filter(|_| signature.masked));
            let active = self.part_mask(part).filter(|_| self.tile.vectors() > 1).map(|mask| self.any([mask]));
            results.extend(self.only_if(active, |this| {
                let result = this.build.push(Op::Call(function), result_type, &operands);
                let element = |index| {
                    if count == 1 { result } else { this.build.swizzle(result, index * width..(index + 1) * width) }
                };
                (0..count.min(ty.lanes())).map(element).collect()
            }));
        }
        self.define(value, results);
    }
}

impl Vectorizer<'_> {
    fn callee(&mut self, signature: &Signature) -> Func {
        if let Some(&known) = self.known_callees.get(signature) {
            return known;
        }
        let (source, width) = (&self.source.functions[signature.callee], signature.width);
        let flow = Flow::new(source);
        let plan = Plan::new(source, &flow, Tile::single(width), &signature.args, None, self.all_divergent);
        let mut function = Function::new(source.name.clone(), source.result.with_lanes(source.result.lanes() * width));
        function.is_rare = source.is_rare;
        let mut build = Builder::new(&mut function, Function::ENTRY);
        let mut emitter = Emitter::new(self, &mut build, &plan, &[]);
        for (&param, shape) in source.params().iter().zip(&signature.args) {
            let ty = source[param].ty;
            let (count, ty) = if shape.stride().is_some() { (1, ty) } else { emitter.split_type(ty) };
            let values = (0..count).map(|_| emitter.build.function.add_param(Function::ENTRY, ty)).collect();
            emitter.define(param, values);
        }
        let mask = signature
            .masked
            .then(|| [emitter.build.function.add_param(Function::ENTRY, Type::BOOL.with_lanes(width))].into());
        let elements = emitter.function(mask);
        let result = (!elements.is_empty()).then(|| build.concatenate(&elements));
        build.end(Exit::Return(result));

        self.callees.push(function);
        let id = Func::from_u32(self.callees.len() as u32);
        self.known_callees.insert(signature.clone(), id);
        id
    }
}
