//! Atomics, barriers and fences. A stronger order and a wider scope are always right, so an operand that is not
//! constant counts as the strongest.

use crate::library::{Arg, enumerated, unsigned};
use crate::types::{self, Ty};
use crate::{Id, Result, Translator, UNSUPPORTED, Value};
use spirv::{MemorySemantics, Op, Scope};

fn semantics(value: &Value) -> MemorySemantics {
    MemorySemantics::from_bits_retain(value.known().map_or(u32::MAX, |bits| bits as u32))
}

/// Whether to acquire, and whether to release.
fn orders(value: &Value) -> (bool, bool) {
    let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
    let has = |own| semantics(value).intersects(both | own);
    (has(MemorySemantics::ACQUIRE), has(MemorySemantics::RELEASE))
}

/// As in the library, an access is either relaxed or sequentially consistent.
fn ordering(semantics: &Value) -> &'static str {
    if orders(semantics) == (false, false) { "monotonic" } else { "seq_cst" }
}

pub fn scope(value: &Value) -> Option<Scope> {
    Scope::from_u32(value.known()? as u32)
}

fn memory_scope(value: &Value) -> Arg {
    let number = match scope(value) {
        Some(Scope::Invocation) => 0,
        Some(Scope::Workgroup) => 1,
        Some(Scope::Device) => 2,
        Some(Scope::Subgroup) => 4,
        _ => 3,
    };
    enumerated("memory_scope", number)
}

/// `cl_mem_fence_flags`.
fn fence_flags(value: &Value) -> Arg {
    let bits = semantics(value).bits();
    unsigned(&Value::uint(bits >> 8 & 3 | bits >> 9 & 4))
}

impl Translator {
    pub(crate) fn barrier(&mut self, op: Op, args: &[Value]) -> Result<()> {
        let (name, args) = match (op, args) {
            (Op::ControlBarrier, [execution, memory, semantics]) => {
                let name = match scope(execution) {
                    Some(Scope::Workgroup) => "work_group_barrier",
                    Some(Scope::Subgroup) => "sub_group_barrier",
                    _ => return Err("the scope is neither Workgroup nor Subgroup".into()),
                };
                (name, vec![fence_flags(semantics), memory_scope(memory)])
            }
            (Op::MemoryBarrier, [memory, meaning]) => {
                let order = match orders(meaning) {
                    _ if semantics(meaning).contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) => 5,
                    (true, false) => 2,
                    (false, true) => 3,
                    // Producers give `mem_fence` no order.
                    _ => 4,
                };
                (
                    "atomic_work_item_fence",
                    vec![fence_flags(meaning), enumerated("memory_order", order), memory_scope(memory)],
                )
            }
            _ => return Err(UNSUPPORTED.into()),
        };
        self.builtin(name, &types::void(), &args).map(drop)
    }

    /// Without a value, this clears a flag.
    pub(crate) fn atomic_store(&mut self, args: &[Value]) -> Result<()> {
        let [pointer, _, semantics, value @ ..] = args else { return Err(UNSUPPORTED.into()) };
        let value = value.first().cloned().unwrap_or(Value::uint(0));
        let value = self.cast("bitcast", &value, &types::int(value.ty.bits()));
        self.emit_void(format!("store atomic {value}, {pointer} {}, align {}", ordering(semantics), value.ty.size()));
        Ok(())
    }

    pub(crate) fn atomic(&mut self, op: Op, ty: &Ty, _: Id, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        let [pointer, _, semantics, rest @ ..] = args else { return Ok(None) };
        let (order, word) = (ordering(semantics), types::int(ty.bits()));
        let (operation, operand) = match (op, rest) {
            (AtomicLoad, []) => {
                let bits = self.emit(&word, format!("load atomic {word}, {pointer} {order}, align {}", word.size()));
                return Ok(Some(self.cast("bitcast", &bits, ty)));
            }
            (AtomicCompareExchange | AtomicCompareExchangeWeak, [_, new, expected]) => {
                let pair = self.emit(ty, format!("cmpxchg {pointer}, {expected}, {new} {order} {order}"));
                return Ok(Some(self.emit(ty, format!("extractvalue {{{ty}, i1}} {}, 0", pair.text))));
            }
            (AtomicFlagTestAndSet, []) => {
                let before = self.emit(&types::int(32), format!("atomicrmw xchg {pointer}, i32 1 {order}"));
                return Ok(Some(self.compare("icmp ne", &before, &Value::uint(0))));
            }
            (AtomicExchange, [value]) => ("xchg", self.cast("bitcast", value, &word)),
            (AtomicIIncrement, []) => ("add", Value::new(ty, 1)),
            (AtomicIDecrement, []) => ("sub", Value::new(ty, 1)),
            (_, [value]) if let Some(operation) = operation(op) => (operation, value.clone()),
            _ => return Ok(None),
        };
        let before = self.emit(&operand.ty, format!("atomicrmw {operation} {pointer}, {operand} {order}"));
        Ok(Some(self.cast("bitcast", &before, ty)))
    }
}

fn operation(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        AtomicIAdd => "add",
        AtomicISub => "sub",
        AtomicSMin => "min",
        AtomicUMin => "umin",
        AtomicSMax => "max",
        AtomicUMax => "umax",
        AtomicAnd => "and",
        AtomicOr => "or",
        AtomicXor => "xor",
        AtomicFAddEXT => "fadd",
        AtomicFMinEXT => "fmin",
        AtomicFMaxEXT => "fmax",
        _ => return None,
    })
}
