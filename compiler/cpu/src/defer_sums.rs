//! Gathers a thread's atomic additions in a table, where the kernel cannot see when they land.
//!
//! Cores that add to the same bins otherwise spend their time passing cache lines to and fro. The table is
//! direct-mapped: a sum is added to memory when another address needs its entry, or when the call ends.

use cruller_ir::*;
use cruller_passes::analysis::Address;
use std::collections::HashSet;

const ENTRIES: u64 = 1024;
/// An address, then its sum.
const ENTRY_BYTES: u64 = 16;
const ACCESS: Access = Access::aligned(4);

/// Marks the additions to buffers that the kernel does nothing else with. No two buffers may share memory.
pub fn mark_sums(module: &mut Module) {
    let is_shared = |function: &Function, value: Value| {
        matches!(function[value].op, Op::Load(_) | Op::Store(_) | Op::Atomic(_))
            && matches!(function[function[value].args[0]].ty.space(), Some(Space::Global | Space::Generic))
    };
    let mut callees = module.functions.values().skip(1);
    if module.has(|op| *op == Op::Fence)
        || callees.any(|callee| callee.instructions().any(|value| is_shared(callee, value)))
    {
        return;
    }
    let kernel = module.kernel_mut();
    let operands = kernel.instructions().flat_map(|value| kernel[value].args.iter().copied());
    let used: HashSet<_> = kernel.blocks.values().flat_map(|block| block.exit.uses()).chain(operands).collect();
    let (mut sums, mut seen) = (Vec::new(), HashSet::new());
    for value in kernel.instructions().filter(|&value| is_shared(kernel, value)) {
        let root = Address::new(kernel, kernel[value].args[0]).root;
        match kernel[value].op {
            _ if !kernel.params().contains(&root) => return,
            // Work-items that look at each other's progress may count on the sums being there.
            Op::Atomic(_) if used.contains(&value) => return,
            Op::Load(access) if access.volatile => return,
            Op::Atomic(AtomicOp::Add) if kernel[value].ty == Type::I32 => sums.push((value, root)),
            _ => _ = seen.insert(root),
        }
    }
    for (sum, _) in sums.into_iter().filter(|(_, root)| !seen.contains(root)) {
        kernel[sum].op = Op::Atomic(AtomicOp::AddLater);
    }
}

/// Of the entry point.
pub fn lower_sums(function: &mut Function) {
    if !function.has(|op| *op == Op::Atomic(AtomicOp::AddLater)) {
        return;
    }
    let slot = function.slots.push(SlotData { size: ENTRIES * ENTRY_BYTES, alignment: 64 });
    let entry_at = |build: &mut Builder, offset| {
        let table = build.push(Op::Slot(slot), Type::pointer(Space::Private), &[]);
        build.offset(table, offset)
    };
    let each_entry = |build: &mut Builder, visit: &dyn Fn(&mut Builder, Value)| {
        let (start, end) = (build.i64(0), build.i64(ENTRIES * ENTRY_BYTES));
        let entries = build.begin_loop(start, end);
        let entry = entry_at(build, entries.index);
        visit(build, entry);
        build.end_loop(entries, ENTRY_BYTES);
    };

    Builder::rewrite(function, |build, value| {
        let (Op::Atomic(AtomicOp::AddLater), &[address, addend]) =
            (&build.function[value].op, &build.function[value].args[..])
        else {
            return None;
        };
        let address = build.bit_cast(address, Type::I64);
        let scaled = build.binary_with(BinaryOp::Mul, address, ENTRY_BYTES / 4);
        let offset = build.binary_with(BinaryOp::And, scaled, (ENTRIES - 1) * ENTRY_BYTES);
        let (entry, ready) = (entry_at(build, offset), build.new_block());
        let (owner, sum) = (build.load(Type::I64, entry, ACCESS), build.offset_by(entry, 8));
        let is_taken = build.compare(Predicate::Ne, owner, address);
        build.continue_if(is_taken, ready, None);
        settle(build, entry);
        let fresh = build.i32(0);
        build.store(entry, address, ACCESS);
        build.store(sum, fresh, ACCESS);
        build.enter(ready);
        let so_far = build.load(Type::I32, sum, ACCESS);
        let total = build.binary(BinaryOp::Add, so_far, addend);
        build.store(sum, total, ACCESS);
        Some(build.undef(Type::I32))
    });
    for block in function.blocks.keys().filter(|&block| function[block].exit == Exit::Return(None)).collect::<Vec<_>>()
    {
        let build = &mut Builder::new(function, block);
        each_entry(build, &settle);
        build.end(Exit::Return(None));
    }
    let BlockData { params, body, exit } = std::mem::take(&mut function[Function::ENTRY]);
    function[Function::ENTRY].params = params;
    let build = &mut Builder::new(function, Function::ENTRY);
    each_entry(build, &|build, entry| {
        let empty = build.constant(Type::I64.with_lanes(2), 0);
        build.store(entry, empty, ACCESS);
    });
    build.function[build.block].body = body;
    build.end(exit);
}

/// Adds an entry's sum to memory.
fn settle(build: &mut Builder, entry: Value) {
    let (place, done) = (build.offset_by(entry, 8), build.new_block());
    let sum = build.load(Type::I32, place, ACCESS);
    let has_sum = build.compare_with(Predicate::Ne, sum, 0);
    build.continue_if(has_sum, done, None);
    let address = build.load(Type::pointer(Space::Global), entry, ACCESS);
    build.push(Op::Atomic(AtomicOp::Add), Type::I32, &[address, sum]);
    build.enter(done);
}
