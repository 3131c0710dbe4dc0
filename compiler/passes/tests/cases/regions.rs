//! Splits a case at its barriers, and joins the regions again with a kernel that calls each in its turn.

use crate::launch::{self, Param};
use cruller_ir::*;
use cruller_passes::{ItemState, Regions, close_loops, split_regions};

/// The group's variables lie at the end of the scratch memory.
fn shared_address(build: &mut Builder, variable: usize) -> Value {
    let scratch = build.push(Op::Area(Area::ProgramData), Type::pointer(Space::Global), &[]);
    build.offset_by(scratch, (1 << 16) - 128 * (variable as i64 + 1))
}

pub fn split(mut module: Module) -> (String, Vec<Module>) {
    let kernel = module.kernel_mut();
    close_loops(kernel);
    let [base, count, index] = [Param::Scratch, Param::Count, Param::Index].map(|param| param.of(kernel));
    let ((flow, shapes), taken) = (crate::shapes(kernel, false), kernel.params().len());
    let Regions { regions, shared, item_bytes } =
        split_regions(kernel, &flow, &shapes, ItemState { base, count, index });

    let types: Vec<_> = shared.iter().map(Type::to_string).collect();
    let mut text = format!("shared {}; {item_bytes} bytes an item\n", types.join(" "));
    let mut callees = Vec::new();
    for (number, mut region) in regions.into_iter().enumerate() {
        text += &format!("region {number}, then {:?}\n{}", region.successors, region.function);
        Builder::rewrite(&mut region.function, |build, value| {
            let Op::Set(variable) = build.function[value].op else { return None };
            let address = shared_address(build, variable.as_u32() as usize);
            Some(build.store(address, build.function[value].args[0], Access::aligned(1)))
        });
        callees.push(module.functions.push(region.function));
    }

    *module.kernel_mut() = launch::kernel(0, |build, params| {
        let blocks: Vec<_> = callees.iter().map(|_| build.new_block()).collect();
        let end = build.new_block();
        build.jump(blocks[0], &[]);
        for (&block, &callee) in blocks.iter().zip(&callees) {
            build.block = block;
            let addresses: Vec<_> = (0..shared.len()).map(|variable| shared_address(build, variable)).collect();
            let values =
                addresses.iter().zip(&shared).map(|(&address, &ty)| build.load(ty, address, Access::aligned(1)));
            let (args, none) = (params[..taken].iter().copied().chain(values).collect::<Vec<_>>(), build.i32(0));
            build.push(Op::Barrier, Type::VOID, &[]);
            build.store(addresses[0], none, Access::aligned(1));
            build.push(Op::Barrier, Type::VOID, &[]);
            build.push(Op::Call(callee), Type::VOID, &args);
            build.push(Op::Barrier, Type::VOID, &[]);
            let selector = build.load(Type::I32, addresses[0], Access::aligned(1));
            let edges = blocks[1..].iter().chain([&end]).map(|&to| to.into()).collect();
            build.end(Exit::Switch { selector, cases: (1..blocks.len() as u64).collect(), edges });
        }
        build.block = end;
    });
    (text, vec![module])
}
