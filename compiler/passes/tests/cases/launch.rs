//! The launch that every case has: one group of two rows, neither a whole number of vectors.

use cruller_ir::interpret::{Argument, Launch, Range};
use cruller_ir::*;
use cruller_passes::analysis::Shape;

pub const ROW: u64 = 29;
pub const ROWS: u64 = 2;
/// With each row padded to whole vectors.
pub const ITEMS: u64 = 64;
pub const NUMBER: u32 = 20;

/// A case's kernel takes these, or the first few.
#[derive(Clone, Copy)]
pub enum Param {
    /// A `global*` to [`data`].
    Data,
    /// An `i32`: [`NUMBER`].
    Number,
    /// `i64`s: the work-item's ids, and `32 * y + x`.
    X,
    Y,
    Index,
    /// A `private*` to memory that the group shares.
    Scratch,
    /// An `i64`: [`ITEMS`].
    Count,
    /// An `i32`: the index times the lane stride.
    Lane,
}

impl Param {
    const ALL: [Self; 8] =
        [Self::Data, Self::Number, Self::X, Self::Y, Self::Index, Self::Scratch, Self::Count, Self::Lane];

    pub fn of(self, kernel: &Function) -> Value {
        kernel.params()[self as usize]
    }

    pub fn shapes(kernel: &Function, in_step: bool) -> Vec<Shape> {
        let shape = |param: &Self| match param {
            Self::X | Self::Y | Self::Index | Self::Lane if !in_step => Shape::VARYING,
            Self::X => Shape::linear(1),
            Self::Y => Shape { by_row: true, ..Shape::UNIFORM },
            Self::Index | Self::Lane => Shape::VARYING,
            _ => Shape::UNIFORM,
        };
        Self::ALL[..kernel.params().len()].iter().map(shape).collect()
    }
}

/// Exactly four `i32`s for each work-item, from -8 to 54, so that a stray lane is caught.
pub fn data() -> Vec<u8> {
    (0..4 * ROW * ROWS).flat_map(|index| ((index * index * 7 + index) as i32 % 63 - 8).to_le_bytes()).collect()
}

/// A kernel that takes the data alone, and has `body` do the rest with the values of all [`Param`]s.
pub fn kernel(lane_stride: u64, body: impl FnOnce(&mut Builder, [Value; 8])) -> Function {
    let mut function = Function::new("launch", Type::VOID);
    let data = function.add_param(Function::ENTRY, Type::pointer(Space::Global));
    let build = &mut Builder::new(&mut function, Function::ENTRY);
    let [x, y] = [0, 1].map(|dimension| build.query(Query::GlobalId, dimension));
    let row = build.binary_with(BinaryOp::Mul, y, ITEMS / ROWS);
    let index = build.binary(BinaryOp::Add, row, x);
    let lane = build.binary_with(BinaryOp::Mul, index, lane_stride);
    let lane = build.cast(CastOp::Trunc, lane, Type::I32);
    let scratch = build.push(Op::Area(Area::ProgramData), Type::pointer(Space::Private), &[]);
    let params = [data, build.i32(NUMBER), x, y, index, scratch, build.i64(ITEMS), lane];
    body(build, params);
    build.end(Exit::Return(None));
    function
}

/// Moves a case's kernel, which nothing calls, to the end, and calls it from a new one.
pub fn with_lane_stride(mut module: Module, lane_stride: u64) -> Module {
    let (count, callee) = (module.kernel().params().len(), module.functions.push(module.kernel().clone()));
    *module.kernel_mut() =
        kernel(lane_stride, |build, params| _ = build.push(Op::Call(callee), Type::VOID, &params[..count]));
    module
}

/// The data after the launch.
pub fn try_run(module: &Module) -> Result<Vec<u8>, interpret::Error> {
    let range = Range { work_dim: 2, offset: [0; 3], global: [ROW, ROWS, 1], local: [ROW, ROWS, 1] };
    let launch = Launch::new(range, vec![Argument::Buffer(0)], vec![data()]);
    let outcome = interpret::run(module, &Launch { program_data: vec![0; 1 << 16], ..launch });
    Ok(outcome?.buffers.remove(0))
}

pub fn run(module: &Module) -> Vec<u8> {
    try_run(module).unwrap_or_else(|error| panic!("{error}\n{module}"))
}
