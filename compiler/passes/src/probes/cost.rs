//! Roughly how many cycles each instruction of the final code takes.

use cranelift_entity::SecondaryMap;
use cruller_ir::*;

pub struct Costs {
    vector_bytes: u32,
    /// Of each function with no source lines, such as a built-in, whose time belongs to the line that calls it.
    unprobed: SecondaryMap<Func, Option<f32>>,
}

impl Costs {
    pub fn new(module: &Module, vector_bytes: u32) -> Self {
        let mut costs = Self { vector_bytes, unprobed: SecondaryMap::new() };
        // The vectoriser finishes a callee before its callers; the front end does the opposite.
        let calls_later = |(id, function): (Func, &Function)| function.has(|op| matches!(op, Op::Call(to) if *to > id));
        let mut functions: Vec<_> = module.functions.iter().skip(1).collect();
        if functions.iter().copied().any(calls_later) {
            functions.reverse();
        }
        for (id, function) in functions {
            let is_probed = function.instructions().any(|value| {
                let Instruction { op, line, .. } = &function[value];
                *line != 0 || matches!(op, Op::Count(_)) || matches!(op, Op::Call(callee) if costs.is_probed(*callee))
            });
            costs.unprobed[id] = (!is_probed).then(|| function.instructions().map(|it| costs.of(function, it)).sum());
        }
        costs
    }

    pub fn is_probed(&self, function: Func) -> bool {
        self.unprobed[function].is_none()
    }

    /// The instructions of a block that belong to a line: that line's number, and the cost.
    pub fn by_line(&self, function: &Function, block: Block) -> impl Iterator<Item = (u32, f32)> {
        let costs = function[block].body.iter().map(|&value| (function[value].line, self.of(function, value)));
        costs.filter(|&(line, cycles)| line != 0 && cycles > 0.0)
    }

    pub fn of(&self, function: &Function, value: Value) -> f32 {
        use BinaryOp::*;
        let Instruction { op, ty, args, .. } = &function[value];
        let data = match op {
            Op::Store(_) => function[args[1]].ty,
            Op::Compare(_) | Op::Cast(_) => std::cmp::max_by_key(*ty, function[args[0]].ty, |ty| ty.bytes()),
            _ => *ty,
        };
        let (registers, lanes) = (data.bytes().div_ceil(self.vector_bytes) as f32, data.lanes() as f32);
        let address = || function[args[0]].ty;
        let by_constant = || function.constant(args[1]).is_some();
        match op {
            Op::Count(_) | Op::Cast(CastOp::Bits) | Op::Slot(_) | Op::Table(_) => 0.0,
            Op::Load(_) | Op::Store(_) if address().is_vector() => 2.0 * lanes,
            Op::Load(_) | Op::Store(_) if data.is_vector() && address().space() == Some(Space::Global) => {
                3.0 * registers
            }
            Op::Load(_) | Op::Store(_) => 0.7 * registers,
            Op::Atomic(_) | Op::Clock => 25.0,
            Op::CallHost => 10_000.0,
            Op::Call(callee) => self.unprobed[*callee].unwrap_or(0.0) + 8.0,
            Op::Build if args.iter().all(|&arg| function[arg].op.is_constant()) => 0.0,
            Op::Build => 0.5 * lanes,
            Op::Binary(SDiv | UDiv | SRem | URem) if by_constant() => 3.0 * registers,
            Op::Binary(SDiv | UDiv | SRem | URem) => 7.0 * lanes,
            Op::Binary(FDiv) | Op::Unary(UnaryOp::Sqrt | UnaryOp::NativeSqrt) => 5.0 * registers,
            Op::Offset if !data.is_vector() => 0.05,
            _ if !data.is_vector() && !data.is_float() => 0.2,
            _ => 0.45 * registers,
        }
    }
}
