//! From a kernel's IR to the part of the IR that selection knows.
//!
//! In that part the only types are `i1`, `i8`, `i16`, `i32` and floats. Vectors are left only where a message takes or
//! gives one, and pointers only as the addresses of accesses. Each block ends in a jump, a branch or a return.

mod accesses;
mod collectives;
mod conversions;
mod division;
mod doubles;
mod floats;
mod integers;
mod launch;
mod limbs;
mod pointers;
mod switches;
mod term;

use crate::inputs::{Inputs, Root, Source};
use crate::{Observe, Setting};
use cruller_format::probes::Probes;
use cruller_ir::*;
use cruller_passes::analysis::{Flow, Shape, Shapes, Spread};

/// What lowering finds out about a kernel.
#[derive(Clone)]
pub struct Lowering<'a> {
    pub setting: Setting<'a>,
    pub width: u32,
    pub inputs: Inputs,
    pub constants: Vec<u8>,
    /// Of a thread.
    pub private_bytes: u32,
    pub probes: Option<Probes>,
}

impl<'a> Lowering<'a> {
    pub fn new(setting: Setting<'a>, width: u32) -> Self {
        Self {
            setting,
            width,
            inputs: Inputs::default(),
            constants: Vec::new(),
            private_bytes: 0,
            probes: setting.probes.cloned(),
        }
    }

    /// The kernel must have no calls.
    pub fn lower(&mut self, module: &mut Module, observe: Observe) -> Result<(), String> {
        switches::lower_switches(module.kernel_mut());
        cruller_passes::make_reducible(module.kernel_mut());
        switches::lower_switches(module.kernel_mut());
        self.lower_launch(module);
        self.insert_probes(module);
        accesses::store_pointers_as(module.kernel_mut(), self.setting.address_type());
        cruller_passes::scalarize(module.kernel_mut());
        self.lower_private(module)?;
        observe("lower_launch", module);

        let function = module.kernel_mut();
        crate::optimize::simplify(function);
        let params = vec![Shape::VARYING; function.params().len()];
        let shapes = Shapes::new(function, &Flow::new(function), self.spread(&params));
        if cruller_passes::opt_merge_accesses(function, &shapes, true, false) {
            cruller_passes::scalarize(function);
        }
        pointers::branch_on_spaces(function, &self.inputs);
        let (shapes, origins) =
            (self.shapes(function, &Flow::new(function)), pointers::Origins::new(function, &self.inputs));
        accesses::lower_accesses(function, |load, address| {
            shapes[load].is_uniform() && matches!(origins.root(address), Some(Root::Memory(_)))
        });
        crate::optimize::simplify(function);
        pointers::lower_pointers(function, self);
        observe("lower_pointers", module);

        let (function, chip, width) = (module.kernel_mut(), self.setting.chip, self.width);
        let lane = self.inputs.get(function, Source::Lane);
        term::expand(function, |pen, op, ty, args| {
            (collectives::formula(op, args, pen.term(lane), width))
                .or_else(|| conversions::formula(chip, op, ty, args))
                .or_else(|| floats::formula(chip, op, args))
                .or_else(|| integers::formula(op, ty, args))
        });
        limbs::lower_limbs(function)?;
        observe("lower_limbs", module);
        Ok(())
    }

    fn spread<'p>(&self, params: &'p [Shape]) -> Spread<'p> {
        let all_divergent = self.setting.target.debug_flag("divergent");
        Spread { lanes: self.width, rows: 1, params, in_step: true, may_assume: None, all_divergent }
    }

    /// Which values are the same in all of a thread's lanes. Unless loops are closed, that is only a guess.
    pub fn shapes(&self, function: &Function, flow: &Flow) -> Shapes {
        let is_varying = |&param: &Value| self.inputs.source(param).is_some_and(Source::is_varying);
        let params: Vec<_> = function
            .params()
            .iter()
            .map(|param| if is_varying(param) { Shape::VARYING } else { Shape::UNIFORM })
            .collect();
        Shapes::new(function, flow, self.spread(&params))
    }
}

/// Replaces each argument of each edge with any number of others. `replace` also gets the target, and the argument's place.
fn replace_edges(function: &mut Function, mut replace: impl FnMut(&mut Builder, (Block, usize), Value) -> Args) {
    for block in cfg::reverse_postorder(function) {
        let mut exit = std::mem::take(&mut function[block].exit);
        let mut build = Builder::new(function, block);
        for edge in exit.edges_mut() {
            let old = edge.args.iter().enumerate();
            edge.args = old.flat_map(|(index, &arg)| replace(&mut build, (edge.to, index), arg)).collect();
        }
        build.end(exit);
    }
}
