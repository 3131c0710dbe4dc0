//! Makes the threads of a block that reaches past the range return at once.

use cruller_ir::*;

/// For a tile whose last groups may not be whole.
pub fn skip_groups_beyond(kernel: &mut Function, dimension: usize, local_size: u32) {
    return_unless(kernel, |build| {
        let [group, size] = [Query::GroupId, Query::GlobalSize].map(|query| ask(build, query, dimension, Type::I32));
        let end = build.binary_with(BinaryOp::UDiv, size, local_size.into());
        build.compare(Predicate::ULt, group, end)
    });
}

/// For padded groups. `ty` holds every id.
pub fn skip_items_beyond(kernel: &mut Function, dimensions: impl Iterator<Item = usize>, ty: Type) {
    return_unless(kernel, |build| {
        dimensions.fold(build.constant(Type::BOOL, 1), |so_far, dimension| {
            let [id, offset, size] =
                [Query::GlobalId, Query::GlobalOffset, Query::GlobalSize].map(|query| ask(build, query, dimension, ty));
            let index = build.binary(BinaryOp::Sub, id, offset);
            let exists = build.compare(Predicate::ULt, index, size);
            build.binary(BinaryOp::And, exists, so_far)
        })
    });
}

fn ask(build: &mut Builder, query: Query, dimension: usize, ty: Type) -> Value {
    let whole = build.query(query, dimension);
    build.cast(CastOp::Trunc, whole, ty)
}

fn return_unless(kernel: &mut Function, condition: impl FnOnce(&mut Builder) -> Value) {
    let (body, done) = (kernel.vacate_entry(), kernel.add_block());
    kernel[done].exit = Exit::Return(None);
    let build = &mut Builder::new(kernel, Function::ENTRY);
    let condition = condition(build);
    build.branch(condition, body, done, Some(1));
}
