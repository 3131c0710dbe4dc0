//! Vectors, arrays and structs as values.

use crate::types::{Ty, Type};
use crate::{Id, Operands, Result, Translator, Value, listed};
use spirv::Op;

impl Translator {
    pub(crate) fn extract(&mut self, whole: &Value, index: u64) -> Result<Value> {
        let ty = whole.ty.part(index)?;
        Ok(match whole.ty.lanes() {
            1 => self.emit(&ty, format!("extractvalue {whole}, {index}")),
            _ => self.emit(&ty, format!("extractelement {whole}, i32 {index}")),
        })
    }

    fn insert(&mut self, whole: &Value, path: &[u32], part: &Value) -> Result<Value> {
        let Some((&index, rest)) = path.split_first() else { return Ok(part.clone()) };
        let inner = if rest.is_empty() { part.clone() } else { self.extract(whole, index.into())? };
        let part = self.insert(&inner, rest, part)?;
        Ok(match whole.ty.lanes() {
            1 => self.emit(&whole.ty, format!("insertvalue {whole}, {part}, {index}")),
            _ => self.emit(&whole.ty, format!("insertelement {whole}, {part}, i32 {index}")),
        })
    }

    pub(crate) fn parts(&mut self, whole: &Value) -> Result<Vec<Value>> {
        (0..whole.ty.length()).map(|index| self.extract(whole, index)).collect()
    }

    /// A vector's elements, or a scalar alone.
    pub(crate) fn lanes(&mut self, value: &Value) -> Result<Vec<Value>> {
        if value.ty.lanes() > 1 { self.parts(value) } else { Ok(vec![value.clone()]) }
    }

    /// A scalar is made of itself.
    pub(crate) fn construct(&mut self, ty: &Ty, parts: &[Value]) -> Result<Value> {
        match parts {
            [only] if only.ty == *ty => Ok(only.clone()),
            _ if parts.len() as u64 != ty.length() => Err(format!("{ty} does not have {} parts", parts.len())),
            _ => (parts.iter().zip(0..))
                .try_fold(Value::new(ty, "undef"), |whole, (part, index)| self.insert(&whole, &[index], part)),
        }
    }

    /// The instructions whose indices are literals.
    pub(crate) fn rearrange(&mut self, op: Op, ty: &Ty, mut operands: Operands) -> Result<Value> {
        let first = self.value(operands.word()?)?;
        if op == Op::CompositeExtract {
            return operands.0.iter().try_fold(first, |whole, &index| self.extract(&whole, index.into()));
        }
        let second = self.value(operands.word()?)?;
        if op == Op::CompositeInsert {
            return self.insert(&second, operands.0, &first);
        }
        // LLVM's two vectors have one length.
        let (first_lanes, width) = (first.ty.lanes(), first.ty.lanes().max(second.ty.lanes()));
        let wide = crate::types::vector(ty.scalar().clone(), width);
        let [low, high] = [first, second].map(|vector| match vector.ty.lanes() {
            lanes if lanes == width => vector,
            lanes => self.shuffle(&wide, &vector, &vector, (0..width).map(|lane| lane % lanes)),
        });
        let lane = |&lane: &u32| if lane < first_lanes { lane } else { lane.saturating_add(width - first_lanes) };
        Ok(self.shuffle(ty, &low, &high, operands.0.iter().map(lane)))
    }

    fn shuffle(&mut self, ty: &Ty, low: &Value, high: &Value, lanes: impl Iterator<Item = u32>) -> Value {
        let lanes =
            listed(lanes.map(|lane| if lane == u32::MAX { "i32 poison".into() } else { format!("i32 {lane}") }));
        self.emit(ty, format!("shufflevector {low}, {high}, {} <{lanes}>", ty.ints(32)))
    }

    pub(crate) fn composite(&mut self, op: Op, ty: &Ty, _: Id, args: &[Value]) -> Result<Option<Value>> {
        Ok(Some(match (op, args) {
            (Op::CompositeConstruct, _) if ty.lanes() > 1 => {
                let lanes = args.iter().map(|arg| self.lanes(arg)).collect::<Result<Vec<_>>>()?;
                self.construct(ty, &lanes.concat())?
            }
            (Op::CompositeConstruct, _) => self.construct(ty, args)?,
            (Op::VectorExtractDynamic, [vector, index]) => self.emit(ty, format!("extractelement {vector}, {index}")),
            (Op::VectorInsertDynamic, [vector, element, index]) => {
                self.emit(ty, format!("insertelement {vector}, {element}, {index}"))
            }
            (Op::CopyLogical, [value]) => self.copy_logical(value, ty)?,
            _ => return Ok(None),
        }))
    }

    fn copy_logical(&mut self, value: &Value, ty: &Ty) -> Result<Value> {
        if value.ty == *ty || !matches!(**ty, Type::Struct(_) | Type::Array(..)) {
            return Ok(value.clone());
        }
        let parts =
            self.parts(value)?.into_iter().zip(0..).map(|(part, index)| self.copy_logical(&part, &ty.part(index)?));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        self.construct(ty, &parts)
    }
}
