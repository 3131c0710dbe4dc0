//! Finds the integer arguments that specialised code would gain from knowing.

use super::Loops;
use cranelift_entity::SecondaryMap;
use cruller_format::program::{ArgKind, KernelInfo};
use cruller_ir::*;

/// Those that bound a loop, divide, or scale or flip an index.
pub fn worth_fixing(module: &Module, info: &KernelInfo) -> Vec<u32> {
    use BinaryOp::*;
    let kernel = module.kernel();
    let cfg = cfg::Cfg::new(kernel);
    let loops = Loops::new(&cfg);
    let mut incoming = SecondaryMap::<Value, Vec<Value>>::new();
    let mut stack = Vec::new();
    for &block in &cfg.order {
        let exit = &kernel[block].exit;
        for edge in exit.edges() {
            kernel[edge.to].params.iter().zip(&edge.args).for_each(|(&param, &arg)| incoming[param].push(arg));
            stack.extend(exit.operand().filter(|_| !loops.stays_inside(block, edge.to)));
        }
        for Instruction { op, args, .. } in kernel[block].body.iter().map(|&value| &kernel[value]) {
            match op {
                Op::Binary(SDiv | UDiv | SRem | URem | Shl | LShr | AShr) => stack.push(args[1]),
                Op::Binary(Mul) if args.iter().all(|&arg| kernel.constant(arg).is_none()) => stack.extend(args),
                _ => {}
            }
        }
    }
    let mut matters = SecondaryMap::<Value, bool>::new();
    while let Some(value) = stack.pop() {
        if kernel[value].ty.is_int() && !std::mem::replace(&mut matters[value], true) {
            stack.extend(kernel[value].args.iter().filter(|_| kernel[value].op.is_pure()).chain(&incoming[value]));
        }
    }
    let is_number = |index: u32, param: Value| {
        matches!(info.args[index as usize].kind, ArgKind::Value { .. }) && !kernel[param].ty.is_vector()
    };
    (0..)
        .zip(kernel.params())
        .filter(|&(index, &param)| matters[param] && is_number(index, param))
        .map(|(index, _)| index)
        .collect()
}
