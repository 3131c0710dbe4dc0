//! Makes all that a work-item asks of its surroundings a parameter, so that later passes know only parameters.

use crate::Setting;
use cruller_format::launch::Work;
use cruller_format::program::ArgKind;
use cruller_ir::*;
use cruller_passes::analysis::Shape;
use std::mem::offset_of;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Arg(usize),
    Query(Query, usize),
    /// The local linear id, along which lanes lie if the kernel has sub-group operations.
    LinearId,
    /// The global id of the group's first work-item.
    GroupOrigin(usize),
    /// See [`cruller_passes::ItemState`].
    StateBase,
    StateCount,
    StateIndex,
    Work,
    Area(Area),
    /// See [`cruller_passes::lower_private`].
    PrivateBlock,
    PrivateLane,
}

/// The last parameters of every function.
const COMMON: [Input; 5] =
    [Input::Work, Input::Area(Area::Local), Input::Area(Area::ProgramData), Input::PrivateBlock, Input::PrivateLane];

pub fn private_base(function: &Function) -> [Value; 2] {
    *function.params().last_chunk().expect("inputs have been lowered")
}

impl Input {
    fn ty(self) -> Type {
        match self {
            Self::StateBase | Self::PrivateBlock => Type::pointer(Space::Private),
            Self::Work | Self::Area(Area::ProgramData) => Type::pointer(Space::Global),
            Self::Area(Area::Local) => Type::pointer(Space::Local),
            Self::PrivateLane => Type::I32,
            _ => Type::I64,
        }
    }

    /// How it differs within a group.
    pub fn in_group(self) -> Shape {
        use Query::*;
        match self {
            Self::Query(GlobalId | LocalId | SubGroupId | SubGroupLocalId, _)
            | Self::LinearId
            | Self::StateIndex
            | Self::PrivateLane => Shape::VARYING,
            _ => Shape::UNIFORM,
        }
    }
}

pub struct Inputs {
    /// What each of the kernel's parameters is.
    pub list: Vec<Input>,
    pub has_barriers: bool,
    pub has_sub_groups: bool,
    /// Some callee does what each work-item must do for itself, even with the same arguments.
    pub has_personal_calls: bool,
    /// The dimensions in which the kernel cannot tell one group from the next.
    pub merged: [bool; 3],
}

impl Inputs {
    pub fn param(&self, kernel: &Function, wanted: Input) -> Option<Value> {
        self.list.iter().position(|&input| input == wanted).map(|index| kernel.params()[index])
    }
}

pub fn lower_inputs(module: &mut Module, setting: Setting) -> Inputs {
    let (has_barriers, has_sub_groups) = (module.has(|op| *op == Op::Barrier), module.has(Op::is_sub_group));
    let has_local =
        module.has(|op| *op == Op::Area(Area::Local)) || setting.info.args.iter().any(|arg| arg.kind == ArgKind::Local);
    let cooperates = has_barriers || has_sub_groups || has_local;
    let kernel = module.kernel_mut();
    let mut list: Vec<_> = (0..kernel.params().len()).map(Input::Arg).collect();
    let mut input = |function: &mut Function, wanted: Input| match list.iter().position(|&known| known == wanted) {
        Some(index) => function.params()[index],
        None => {
            list.push(wanted);
            function.add_param(Function::ENTRY, wanted.ty())
        }
    };

    // The low halves of a vector's ids do not wrap: either ids are small, or the item loops see to it.
    for value in kernel.instructions().collect::<Vec<_>>() {
        if let (Op::Cast(CastOp::Trunc), Type::I32, &[whole]) =
            (&kernel[value].op, kernel[value].ty, &kernel[value].args[..])
        {
            kernel[value].no_signed_wrap =
                matches!(kernel[whole].op, Op::Query(..)) && (setting.is_small() || !has_sub_groups);
        }
    }
    Builder::rewrite(kernel, |build, value| {
        let Op::Query(query, dimension) = build.function[value].op else { return None };
        let dimension = usize::from(dimension);
        // A group that is narrower than a vector is better run together with its neighbours.
        let narrow_size = setting
            .known
            .map(|known| known.local_size[dimension])
            .filter(|&size| !cooperates && size < setting.level().vector_bytes() / 4);
        Some(match (query, narrow_size) {
            (Query::LocalId | Query::GlobalId, _) if has_sub_groups => {
                id_from_linear(build, &mut input, query, dimension, setting)
            }
            (Query::LocalId | Query::GroupId, Some(size)) => {
                let [id, offset] = [Query::GlobalId, Query::GlobalOffset]
                    .map(|query| input(build.function, Input::Query(query, dimension)));
                let index = build.exact(BinaryOp::Sub, id, offset);
                let index = if setting.is_small() { narrowed(build, index) } else { index };
                let part = build.binary_with(
                    if query == Query::LocalId { BinaryOp::URem } else { BinaryOp::UDiv },
                    index,
                    size.into(),
                );
                build.cast(CastOp::SExt, part, Type::I64)
            }
            _ => input(build.function, Input::Query(query, dimension)),
        })
    });
    if has_barriers {
        [Input::StateBase, Input::StateCount, Input::StateIndex]
            .into_iter()
            .for_each(|wanted| _ = input(kernel, wanted));
    }
    list.extend(COMMON);
    module.functions.values_mut().for_each(lower_common);

    let tells_groups = |dimension| {
        [Query::LocalId, Query::GroupId, Query::LocalSize]
            .iter()
            .any(|&query| list.contains(&Input::Query(query, dimension)))
    };
    Inputs {
        merged: [0, 1, 2].map(|dimension| !cooperates && !tells_groups(dimension)),
        list,
        has_barriers,
        has_sub_groups,
        has_personal_calls: module.functions.values().skip(1).any(|callee| callee.has(is_personal)),
    }
}

fn is_personal(op: &Op) -> bool {
    op.has_effect() && !matches!(op, Op::Store(_) | Op::Call(_) | Op::Fence)
}

/// The low 32 bits of a number that fits them.
fn narrowed(build: &mut Builder, number: Value) -> Value {
    let low = build.cast(CastOp::Trunc, number, Type::I32);
    build.function[low].no_signed_wrap = true;
    low
}

fn id_from_linear(
    build: &mut Builder,
    input: &mut impl FnMut(&mut Function, Input) -> Value,
    query: Query,
    dimension: usize,
    setting: Setting,
) -> Value {
    let known = setting.known.filter(|known| known.uniform_groups).map(|known| known.local_size);
    let mut size = |build: &mut Builder, dimension: usize| match known {
        Some(size) => build.i32(size[dimension]),
        None => {
            let size = input(build.function, Input::Query(Query::LocalSize, dimension));
            narrowed(build, size)
        }
    };
    let sizes = [0, 1, 2].map(|dimension| size(build, dimension));
    let linear = input(build.function, Input::LinearId);
    let mut id = narrowed(build, linear);
    for &size in &sizes[..dimension] {
        id = build.binary(BinaryOp::UDiv, id, size);
    }
    if sizes[dimension + 1..].iter().any(|&size| build.function.constant(size) != Some(1)) {
        id = build.binary(BinaryOp::URem, id, sizes[dimension]);
    }
    let id = build.cast(CastOp::SExt, id, Type::I64);
    if query == Query::LocalId {
        return id;
    }
    let origin = input(build.function, Input::GroupOrigin(dimension));
    build.exact(BinaryOp::Add, origin, id)
}

fn lower_common(function: &mut Function) {
    let common = COMMON.map(|input| function.add_param(Function::ENTRY, input.ty()));
    let [work, local, program_data, ..] = common;
    Builder::rewrite(function, |build, value| match build.function[value].op {
        Op::Area(Area::Local) => Some(local),
        Op::Area(Area::ProgramData) => Some(build.bit_cast(program_data, build.ty(value))),
        Op::InSpace(space) => {
            let fields = if space == Space::Local {
                [offset_of!(Work, local), offset_of!(Work, local_bytes)]
            } else {
                [offset_of!(Work, scratch), offset_of!(Work, scratch_bytes)]
            };
            let [start, size] = fields.map(|offset| field(build, work, offset, Type::I64));
            let address = build.bit_cast(build.function[value].args[0], Type::I64);
            let offset = build.binary(BinaryOp::Sub, address, start);
            Some(build.compare(Predicate::ULt, offset, size))
        }
        Op::Call(_) => {
            build.function[value].args.extend(common);
            None
        }
        Op::Printf => {
            let buffer = field(build, work, offset_of!(Work, printf), Type::I64);
            build.function[value].args.insert(0, buffer);
            None
        }
        _ => None,
    });
}

/// Loads a field of one of the launch ABI's structs.
pub fn field(build: &mut Builder, base: Value, offset: usize, ty: Type) -> Value {
    let address = build.offset_by(base, offset as i64);
    build.load(ty, address, Access::aligned(ty.element().bytes()))
}
