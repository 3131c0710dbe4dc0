//! Blocks, branches and phis.

use crate::types::Ty;
use crate::{Id, Operands, Result, Translator, Value, listed};
use spirv::{LoopControl, Op};
use std::collections::HashMap;
use std::fmt::Write;

#[derive(Default)]
pub struct Flow {
    pub first: Option<Id>,
    /// None between a terminator and the next label.
    pub block: Option<Id>,
    /// How many edges lead from one block to another. LLVM wants a phi's operand once for each.
    edges: HashMap<(Id, Id), usize>,
    /// Their operands may be defined later, so they are written last.
    phis: Vec<Phi>,
    /// The metadata of the loops with a hint, by their headers.
    loops: HashMap<Id, u32>,
    /// The metadata for the next branch.
    latch: Option<u32>,
}

struct Phi {
    /// In the function's code.
    offset: usize,
    block: Id,
    result: Value,
    operands: Vec<Id>,
    place: String,
}

impl Translator {
    pub(crate) fn enter(&mut self, block: Id) {
        self.body.flow.first.get_or_insert(block);
        self.body.flow.block = Some(block);
        _ = writeln!(self.body.code, "b{block}:");
    }

    /// An instruction that ends a block, or describes a loop. Returns whether it is one.
    pub(crate) fn control(&mut self, op: Op, mut operands: Operands) -> Result<bool> {
        let block = self.body.flow.block.expect("the caller has checked");
        let mut targets = Vec::new();
        let mut label = |target: Id| {
            targets.push(target);
            format!("label %b{target}")
        };
        let text = match op {
            Op::LoopMerge => {
                let hint = self.loop_hint(operands.take(3)?[2]);
                self.body.flow.loops.extend(hint.map(|node| (block, node)));
                return Ok(true);
            }
            Op::LoopControlINTEL => {
                self.body.flow.latch = self.loop_hint(operands.word()?);
                return Ok(true);
            }
            Op::Return => "ret void".into(),
            Op::ReturnValue => format!("ret {}", self.value(operands.word()?)?),
            Op::Unreachable => "unreachable".into(),
            Op::Branch => format!("br {}", label(operands.word()?)),
            Op::BranchConditional => {
                format!(
                    "br {}, {}, {}",
                    self.value(operands.word()?)?,
                    label(operands.word()?),
                    label(operands.word()?)
                )
            }
            Op::Switch => {
                let selector = self.value(operands.word()?)?;
                let mut text = format!("switch {selector}, {} [", label(operands.word()?));
                while !operands.0.is_empty() {
                    _ = write!(
                        text,
                        " {} {}, {}",
                        selector.ty,
                        operands.number(selector.ty.bits())?,
                        label(operands.word()?)
                    );
                }
                text + "]"
            }
            _ => return Ok(false),
        };
        let flow = &mut self.body.flow;
        targets.iter().for_each(|&target| *flow.edges.entry((block, target)).or_default() += 1);
        flow.block = None;
        match flow.latch.take().or_else(|| targets.iter().find_map(|target| flow.loops.get(target).copied())) {
            Some(node) => self.emit_void(format!("{text}, !llvm.loop !{node}")),
            None => self.emit_void(text),
        }
        Ok(true)
    }

    fn loop_hint(&mut self, mask: u32) -> Option<u32> {
        let hints = [(LoopControl::UNROLL, "enable"), (LoopControl::DONT_UNROLL, "disable")];
        let (_, hint) = hints.into_iter().find(|hint| mask & hint.0.bits() != 0)?;
        self.metadata_nodes += 1;
        let node = self.metadata_nodes;
        _ = writeln!(self.definitions, "!{node} = distinct !{{!{node}, !{{!\"llvm.loop.unroll.{hint}\"}}}}");
        Some(node)
    }

    pub(crate) fn phi(&mut self, ty: &Ty, operands: Operands) -> Result<Value> {
        let (block, result) = (self.body.flow.block.ok_or("a phi is no constant")?, self.body.temporary(ty));
        let (offset, operands, place) = (self.body.code.len(), operands.0.to_vec(), self.place.clone());
        self.body.flow.phis.push(Phi { offset, block, result: result.clone(), operands, place });
        Ok(result)
    }

    pub(crate) fn code_with_phis(&self) -> Result<String> {
        let (mut code, mut copied) = (String::new(), 0);
        for Phi { offset, block, result, operands, place } in &self.body.flow.phis {
            let (mut incoming, mut seen) = (Vec::new(), std::collections::HashSet::new());
            for &[value, from] in operands.as_chunks().0.iter().filter(|pair| seen.insert(pair[1])) {
                let value = self.value(value).map_err(|cause| format!("{place}: {cause}"))?;
                let edges = self.body.flow.edges.get(&(from, *block)).copied().unwrap_or(1);
                incoming.extend(std::iter::repeat_n(format!("[{}, %b{from}]", value.text), edges));
            }
            code += &self.body.code[copied..*offset];
            copied = *offset;
            _ = writeln!(code, "  {} = phi {} {} ; {place}", result.text, result.ty, listed(incoming));
        }
        Ok(code + &self.body.code[copied..])
    }
}
