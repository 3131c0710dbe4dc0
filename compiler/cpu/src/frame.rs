//! How a kernel's work-items are laid into vectors, as far as all its regions agree.

use crate::Setting;
use crate::inputs::{Input, Inputs};
use cruller_ir::{Function, Query};
use cruller_passes::PrivateLayout;
use cruller_passes::analysis::Shape;

/// What is known of the work-items that one pass of the item loops covers, in one dimension.
#[derive(Clone, Copy)]
pub struct Extent {
    pub typical: u32,
    /// Divides the number, if the driver keeps to the granule.
    pub multiple: u32,
}

/// What all of a kernel's regions share.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub inputs: &'a Inputs,
    pub setting: Setting<'a>,
    pub width: u32,
    /// The dimensions of the lanes, of the rows, and the one that is left.
    pub order: [usize; 3],
    /// In that order.
    pub extents: [Extent; 3],
    pub private: PrivateLayout,
}

/// By dimension.
pub fn extents(inputs: &Inputs, setting: Setting) -> [Extent; 3] {
    let known_size = setting.known.map(|known| known.local_size).or(setting.info.required_group_size);
    let is_uniform = setting.known.map_or(setting.info.uniform_groups_only, |known| known.uniform_groups);
    let of_group = |size: u32| Extent { typical: size, multiple: if is_uniform { size } else { 1 } };
    [0, 1, 2].map(|dimension| match (setting.known, known_size) {
        (_, Some(size)) if inputs.has_sub_groups => of_group(if dimension == 0 { size.iter().product() } else { 1 }),
        (Some(known), _) if inputs.merged[dimension] => {
            Extent { typical: known.global_at_least[dimension], multiple: known.global_multiple[dimension] }
        }
        (_, Some(size)) if !inputs.merged[dimension] => of_group(size[dimension]),
        _ => Extent { typical: 256, multiple: 1 },
    })
}

impl Frame<'_> {
    /// Of the kernel's or a region's parameters.
    pub fn param_shapes(&self, function: &Function) -> Vec<Shape> {
        let by_row = |shape| Shape { by_row: true, ..shape };
        let of_input = |&input: &Input| match input {
            Input::Query(Query::GlobalId | Query::LocalId, dimension) if dimension == self.order[0] => Shape::linear(1),
            Input::Query(Query::GlobalId | Query::LocalId, dimension) if dimension == self.order[1] => {
                by_row(Shape::UNIFORM)
            }
            Input::LinearId | Input::Query(Query::SubGroupLocalId, _) => Shape::linear(1),
            Input::StateIndex => by_row(Shape::linear(1)),
            Input::PrivateLane if self.private.size > 0 || self.inputs.has_personal_calls => {
                Shape { by_row: true, ..Shape::linear(self.private.lane_stride.max(1) as i64) }
            }
            _ => Shape::UNIFORM,
        };
        let mut shapes: Vec<_> = self.inputs.list.iter().map(of_input).collect();
        shapes.resize(function.params().len(), Shape::UNIFORM);
        shapes
    }
}
