//! Puts the profiler's probes into a device's final code: counters, and stamps that read its clock.
//!
//! The code is divided into points, each of which is timed as a whole. A point's time is shared among its lines by the
//! estimated cost of their instructions, and by how often those ran. `cruller_format::probes` reads the results.

mod cost;
mod counters;
mod gpu;
mod points;
mod stamps;
mod sub_groups;

pub use gpu::insert_gpu_probes;

use cost::Costs;
use counters::Home;
use cranelift_entity::SecondaryMap;
use cruller_format::probes::Probes;
use cruller_ir::*;
pub use sub_groups::insert_sub_group_probes;

/// Completes the front end's table. `address` makes the address of the thread's block at the start of the kernel.
pub fn insert_probes(
    module: &mut Module,
    probes: &mut Probes,
    vector_bytes: u32,
    address: impl Fn(&mut Builder) -> Value,
) {
    insert(module, probes, vector_bytes, Home::Private, address);
}

/// `home` is where the kernel itself counts.
fn insert(
    module: &mut Module,
    probes: &mut Probes,
    vector_bytes: u32,
    home: Home,
    address: impl Fn(&mut Builder) -> Value,
) {
    let costs = Costs::new(module, vector_bytes);
    let mut plans = Vec::new();
    for (id, function) in module.functions.iter_mut().filter(|&(id, _)| costs.is_probed(id)) {
        let plan = points::divide(function, &costs, probes, id == Module::KERNEL);
        plans.push((id, plan));
    }
    // Counters come after all sites.
    let mut block_type = Type::VOID;
    for (id, plan) in plans {
        let function = &mut module.functions[id];
        let block = match id {
            Module::KERNEL => prepend(function, Function::ENTRY, &address),
            _ => function.add_param(Function::ENTRY, block_type),
        };
        block_type = function[block].ty;
        for value in function.instructions().collect::<Vec<_>>() {
            if matches!(function[value].op, Op::Call(callee) if costs.is_probed(callee)) {
                function[value].args.push(block);
            }
        }
        counters::lower(
            function,
            block,
            &plan.points,
            &costs,
            probes,
            if id == Module::KERNEL { home } else { Home::Block },
        );
        for (at, site) in plan.sites {
            let exit = std::mem::take(&mut function[at].exit);
            let mut build = Builder::new(function, at);
            stamps::site(&mut build, block, site);
            build.end(exit);
        }
        if id == Module::KERNEL {
            stamps::prologue_and_epilogue(function, block);
        }
    }
}

/// Each block's point.
type Points = SecondaryMap<Block, u32>;

/// Builds straight-line code at the start of a block.
fn prepend<T>(function: &mut Function, block: Block, make: impl FnOnce(&mut Builder) -> T) -> T {
    let rest = std::mem::take(&mut function[block].body);
    let made = make(&mut Builder::new(function, block));
    function[block].body.extend(rest);
    made
}

/// Builds code before each return.
fn before_returns(function: &mut Function, make: impl Fn(&mut Builder)) {
    for block in cfg::reverse_postorder(function) {
        if let exit @ Exit::Return(_) = function[block].exit.clone() {
            let mut build = Builder::new(function, block);
            make(&mut build);
            build.end(exit);
        }
    }
}

/// A word of the probes' memory.
#[derive(Clone, Copy)]
struct Word(Value);

impl Word {
    const ACCESS: Access = Access::aligned(8);

    fn at(build: &mut Builder, start: Value, index: usize) -> Self {
        Self(build.offset_by(start, 8 * index as i64))
    }

    fn get(self, build: &mut Builder) -> Value {
        build.load(Type::I64, self.0, Self::ACCESS)
    }

    fn set(self, build: &mut Builder, value: Value) {
        build.store(self.0, value, Self::ACCESS);
    }

    /// Gives the sum.
    fn add(self, build: &mut Builder, amount: Value) -> Value {
        let old = build.load(build.ty(amount), self.0, Self::ACCESS);
        let new = build.binary(BinaryOp::Add, old, amount);
        self.set(build, new);
        new
    }
}
