//! What work-groups and sub-groups do together. OpenCL C's predicates are `int` where SPIR-V's are booleans.

use crate::atomic::scope;
use crate::library::{Arg, signed, to_const, unsigned, with_sign};
use crate::types::{self, Ty};
use crate::{Id, Operands, Result, Translator, UNSUPPORTED, Value};
use spirv::{GroupOperation, Op, Scope};

/// The last part of the name of a reduction or a scan, and whether its integers are signed.
pub fn operation(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", true),
        GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => ("min", true),
        GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => ("max", true),
        GroupUMin | GroupNonUniformUMin => ("min", false),
        GroupUMax | GroupNonUniformUMax => ("max", false),
        GroupNonUniformIMul | GroupNonUniformFMul => ("mul", true),
        GroupNonUniformBitwiseAnd => ("and", true),
        GroupNonUniformBitwiseOr => ("or", true),
        GroupNonUniformBitwiseXor => ("xor", true),
        GroupNonUniformLogicalAnd => ("logical_and", true),
        GroupNonUniformLogicalOr => ("logical_or", true),
        GroupNonUniformLogicalXor => ("logical_xor", true),
        GroupNonUniformBallotBitCount => ("bit_count", false),
        _ => return None,
    })
}

fn group(value: &Value) -> Result<&'static str> {
    match scope(value) {
        Some(Scope::Workgroup) => Ok("work_group"),
        Some(Scope::Subgroup) => Ok("sub_group"),
        _ => Err("the scope is neither Workgroup nor Subgroup".into()),
    }
}

fn block_name(verb: &str, ty: &Ty) -> String {
    let lanes = if ty.lanes() > 1 { ty.lanes().to_string() } else { String::new() };
    format!("intel_sub_group_block_{verb}{lanes}")
}

impl Translator {
    fn widen_predicate(&mut self, value: &Value) -> Value {
        if value.ty.bits() == 1 { self.resize(value, &value.ty.ints(32), false) } else { value.clone() }
    }

    fn call_for(&mut self, name: &str, ty: &Ty, args: &[Arg]) -> Result<Value> {
        if ty.bits() != 1 {
            return self.builtin(name, ty, args);
        }
        let number = self.builtin(name, &types::int(32), args)?;
        Ok(self.compare("icmp ne", &number, &Value::uint(0)))
    }

    /// Calls a function of scalars on each lane of its first operands.
    fn each_lane(&mut self, name: &str, is_signed: bool, values: &[Value], rest: &[Arg]) -> Result<Vec<Value>> {
        let ty = &values[0].ty;
        let mut calls = vec![Vec::new(); ty.lanes() as usize];
        for value in values {
            let value = self.widen_predicate(value);
            calls.iter_mut().zip(self.lanes(&value)?).for_each(|(args, lane)| args.push(with_sign(&lane, is_signed)));
        }
        calls.into_iter().map(|args| self.call_for(name, ty.scalar(), &[&args, rest].concat())).collect()
    }

    fn index(&mut self, value: &Value) -> Arg {
        unsigned(&self.resize(value, &types::int(32), false))
    }

    pub(crate) fn reduce(
        &mut self,
        op: Op,
        (name, is_signed): (&str, bool),
        ty: &Ty,
        mut operands: Operands,
    ) -> Result<Value> {
        let (group, kind) = (group(&self.value(operands.word()?)?)?, GroupOperation::from_u32(operands.word()?));
        let (value, cluster) = (self.value(operands.word()?)?, self.values(operands.0)?);
        let (step, count) = match kind {
            Some(GroupOperation::Reduce) => ("reduce", "bit_count"),
            Some(GroupOperation::InclusiveScan) => ("scan_inclusive", "inclusive_scan"),
            Some(GroupOperation::ExclusiveScan) => ("scan_exclusive", "exclusive_scan"),
            Some(GroupOperation::ClusteredReduce) => ("clustered_reduce", ""),
            _ => return Err(UNSUPPORTED.into()),
        };
        if op == Op::GroupNonUniformBallotBitCount {
            let count = self.builtin(&format!("sub_group_ballot_{count}"), &types::int(32), &[unsigned(&value)])?;
            return Ok(self.resize(&count, ty, false));
        }
        let is_plain = op as u32 <= Op::GroupSMax as u32 || !cluster.is_empty();
        let name = format!("{group}_{}{step}_{name}", if is_plain { "" } else { "non_uniform_" });
        let cluster: Vec<_> = cluster.iter().map(|size| self.index(size)).collect();
        let lanes = self.each_lane(&name, is_signed, &[value], &cluster)?;
        self.construct(ty, &lanes)
    }

    pub(crate) fn collective(&mut self, op: Op, ty: &Ty, _: Id, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        let (name, args) = match (op, args) {
            (GroupAll | GroupAny, [scope, predicate]) => {
                let name = format!("{}_{}", group(scope)?, if op == GroupAll { "all" } else { "any" });
                (name, vec![signed(&self.widen_predicate(predicate))])
            }
            (GroupNonUniformElect, [_]) => ("sub_group_elect".into(), Vec::new()),
            (GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformBallot, [_, predicate]) => {
                let name = match op {
                    GroupNonUniformAll => "sub_group_non_uniform_all",
                    GroupNonUniformAny => "sub_group_non_uniform_any",
                    _ => "sub_group_ballot",
                };
                (name.into(), vec![signed(&self.widen_predicate(predicate))])
            }
            (GroupNonUniformAllEqual, [_, value]) => {
                let mut all = Value::new(ty, 1);
                let value = self.widen_predicate(value);
                for lane in self.lanes(&value)? {
                    let equal = self.call_for("sub_group_non_uniform_all_equal", ty, &[signed(&lane)])?;
                    all = self.binary("and", &all, &equal);
                }
                return Ok(Some(all));
            }
            (GroupNonUniformInverseBallot, [_, mask]) => ("sub_group_inverse_ballot".into(), vec![unsigned(mask)]),
            (GroupNonUniformBallotBitExtract, [_, mask, index]) => {
                ("sub_group_ballot_bit_extract".into(), vec![unsigned(mask), self.index(index)])
            }
            (GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB, [_, mask]) => {
                let end = if op == GroupNonUniformBallotFindLSB { "lsb" } else { "msb" };
                let lane = self.builtin(&format!("sub_group_ballot_find_{end}"), &types::int(32), &[unsigned(mask)])?;
                return Ok(Some(self.resize(&lane, ty, false)));
            }
            (GroupAsyncCopy, [_, to, from, count, stride, event]) => {
                let is_dense = stride.known() == Some(1);
                let stride = (!is_dense).then(|| unsigned(stride));
                let args = [unsigned(to), to_const(from), unsigned(count)].into_iter().chain(stride);
                let name = if is_dense { "async_work_group_copy" } else { "async_work_group_strided_copy" };
                (name.into(), args.chain([unsigned(event)]).collect())
            }
            (SubgroupBlockReadINTEL, [pointer]) => (block_name("read", ty), vec![to_const(pointer)]),
            (SubgroupImageBlockReadINTEL, [image, at]) => (block_name("read", ty), vec![signed(image), signed(at)]),
            (ReadClockKHR, [scope]) => {
                let name = format!("clock_read_{}", group(scope).unwrap_or("device"));
                let time = self.builtin(&name, &types::int(64), &[])?;
                return Ok(Some(self.cast("bitcast", &time, ty)));
            }
            _ => return self.exchange(op, ty, args),
        };
        self.call_for(&name, ty, &args).map(Some)
    }

    /// Broadcasts, shuffles and rotations.
    fn exchange(&mut self, op: Op, ty: &Ty, args: &[Value]) -> Result<Option<Value>> {
        use Op::*;
        // The name, where the data is among the operands, and so where the indices start.
        let (name, data) = match (op, args) {
            (GroupBroadcast, [scope, ..]) if group(scope)? == "work_group" => ("work_group_broadcast", 1..2),
            (GroupBroadcast, _) => ("sub_group_broadcast", 1..2),
            (GroupNonUniformBroadcast, _) => ("sub_group_non_uniform_broadcast", 1..2),
            (GroupNonUniformBroadcastFirst, _) => ("sub_group_broadcast_first", 1..2),
            (GroupNonUniformShuffle, _) => ("sub_group_shuffle", 1..2),
            (GroupNonUniformShuffleXor, _) => ("sub_group_shuffle_xor", 1..2),
            (GroupNonUniformShuffleUp, _) => ("sub_group_shuffle_up", 1..2),
            (GroupNonUniformShuffleDown, _) => ("sub_group_shuffle_down", 1..2),
            (GroupNonUniformRotateKHR, [_, _, _]) => ("sub_group_rotate", 1..2),
            (GroupNonUniformRotateKHR, _) => ("sub_group_clustered_rotate", 1..2),
            (SubgroupShuffleINTEL, _) => ("sub_group_shuffle", 0..1),
            (SubgroupShuffleXorINTEL, _) => ("sub_group_shuffle_xor", 0..1),
            (SubgroupShuffleUpINTEL, _) => ("intel_sub_group_shuffle_up", 0..2),
            (SubgroupShuffleDownINTEL, _) => ("intel_sub_group_shuffle_down", 0..2),
            _ => return Ok(None),
        };
        let (values, given) = args.get(data.clone()).zip(args.get(data.end..)).ok_or(UNSUPPORTED)?;
        let (width, mut indices) = (types::int(if name == "work_group_broadcast" { 64 } else { 32 }), Vec::new());
        for operand in given {
            for index in self.lanes(operand)? {
                let is_distance = op == GroupNonUniformRotateKHR && indices.is_empty();
                indices.push(with_sign(&self.resize(&index, &width, false), is_distance));
            }
        }
        // Not every function takes narrow integers.
        let wide = if ty.is_float() { ty.clone() } else { ty.ints(ty.bits().max(32)) };
        let values: Vec<_> = values.iter().map(|value| self.resize(value, &wide, false)).collect();
        let lanes = self.each_lane(name, false, &values, &indices)?;
        let result = self.construct(&wide, &lanes)?;
        Ok(Some(self.resize(&result, ty, false)))
    }

    pub(crate) fn group_statement(&mut self, op: Op, args: &[Value]) -> Result<()> {
        let (name, args) = match (op, args) {
            (Op::GroupWaitEvents, [_, count, events]) => {
                ("wait_group_events".into(), vec![signed(count), signed(events)])
            }
            (Op::SubgroupBlockWriteINTEL, [pointer, data]) => {
                (block_name("write", &data.ty), vec![unsigned(pointer), unsigned(data)])
            }
            (Op::SubgroupImageBlockWriteINTEL, [image, at, data]) => {
                (block_name("write", &data.ty), vec![signed(image), signed(at), unsigned(data)])
            }
            _ => return Err(UNSUPPORTED.into()),
        };
        self.builtin(&name, &types::void(), &args).map(drop)
    }
}
