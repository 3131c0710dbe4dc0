//! Counts edges without changing which branches LLVM turns into selects.
//!
//! A count is an effect, and a block with an effect stays a block. So counts stand only in anchors, which would stay
//! anyway. Any other block sets a flag, which the next anchor counts.

use cruller_bindings::{Block, Builder, IntPredicate::*, Module, Opcode::*, Place, Value};
use std::collections::HashSet;

const COUNT: &str = "__cruller_count";
/// The bits of LLVM's `memory` attribute that allow writing.
const WRITES: u64 = 0xaaaa;

pub struct Counters<'m> {
    builder: Builder<'m>,
    entry: Block,
    /// Every cycle and every way out has one.
    anchors: HashSet<Block>,
}

fn has_effect(instruction: Value) -> bool {
    match instruction.callee() {
        Some(callee) => {
            let memory = callee.attribute(Place::Function, "memory");
            callee.is_declaration() && memory.is_none_or(|memory| memory.number() & WRITES != 0)
        }
        None => matches!(instruction.opcode(), Some(LLVMStore | LLVMRet | LLVMUnreachable | LLVMAtomicRMW | LLVMFence)),
    }
}

impl<'m> Counters<'m> {
    /// The entry is the first block. `headers` are the targets of retreating edges.
    pub fn new(module: &'m Module<'m>, blocks: &[Block], headers: &HashSet<Block>) -> Self {
        let is_anchor =
            |block: &Block| block.instructions().any(has_effect) || block.successors().any(|to| headers.contains(&to));
        Self {
            builder: Builder::new(module),
            entry: blocks[0],
            anchors: blocks.iter().copied().filter(is_anchor).collect(),
        }
    }

    pub fn is_anchor(&self, block: Block) -> bool {
        self.anchors.contains(&block)
    }

    fn truth(&self, holds: bool) -> Value {
        self.builder.module.context.int(1).constant(holds.into())
    }

    fn at_start(&self, block: Block) {
        self.builder.before(block.instructions().find(|it| it.opcode() != Some(LLVMPHI)).expect("a block has an end"));
    }

    fn count(&self, flow: u32, condition: Value) {
        let context = self.builder.module.context;
        let call = self.builder.call_named(COUNT, context.void(), &[context.int(32).constant(flow.into()), condition]);
        context.mark_unseen_effect(call.called());
        call.add_attribute(Place::Function, context.attribute("nomerge", 0));
    }

    pub fn count_block(&self, block: Block, flow: u32) {
        self.at_start(block);
        self.count(flow, self.truth(true));
    }

    pub fn count_edge(&self, from: Block, index: u32, flow: u32) {
        let builder = &self.builder;
        builder.before(from.terminator());
        let is_taken = self.is_taken(from.terminator(), index);
        if self.is_anchor(from) {
            return self.count(flow, is_taken);
        }
        self.at_start(self.entry);
        let flag = builder.alloca(is_taken.ty());
        builder.store(self.truth(false), flag);
        builder.before(from.terminator());
        builder.store(is_taken, flag);
        let (mut seen, mut stack) = (HashSet::new(), Vec::from_iter(from.successors().nth(index as usize)));
        while let Some(block) = stack.pop() {
            match seen.insert(block) {
                true if self.is_anchor(block) => {
                    self.at_start(block);
                    self.count(flow, builder.load(is_taken.ty(), flag));
                    builder.store(self.truth(false), flag);
                }
                true => stack.extend(block.successors()),
                false => {}
            }
        }
    }

    fn is_taken(&self, exit: Value, index: u32) -> Value {
        let (builder, count) = (&self.builder, exit.successor_count());
        match exit.instruction_opcode() {
            _ if count <= 1 => self.truth(true),
            LLVMSwitch if index > 0 => builder.compare(LLVMIntEQ, exit.operand(0), exit.case(index)),
            LLVMSwitch => (1..count).fold(self.truth(true), |none, case| {
                builder.binary(LLVMAnd, none, builder.compare(LLVMIntNE, exit.operand(0), exit.case(case)))
            }),
            _ => builder.binary(LLVMXor, exit.operand(0), self.truth(index == 1)),
        }
    }
}
