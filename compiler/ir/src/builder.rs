//! Appends instructions to a block, and folds the trivial ones.

use crate::*;
use cranelift_entity::SecondaryMap;

pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: Block,
    /// The source line of new instructions.
    pub line: u32,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, line: 0 }
    }

    /// Offers each instruction to `replace`, which may build others in its place and name the one that takes its uses.
    /// Definitions come before their uses, and operands are up to date. `replace` may go on in new blocks.
    pub fn rewrite(function: &mut Function, mut replace: impl FnMut(&mut Builder, Value) -> Option<Value>) {
        let mut replacements: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
        for block in cfg::reverse_postorder(function) {
            let (body, exit) = (std::mem::take(&mut function[block].body), std::mem::take(&mut function[block].exit));
            let mut builder = Builder::new(function, block);
            for value in body {
                let instruction = &mut builder.function[value];
                instruction.args.iter_mut().for_each(|arg| *arg = replacements[*arg].unwrap_or(*arg));
                builder.line = instruction.line;
                match replace(&mut builder, value) {
                    Some(new) => replacements[value] = (new != value).then_some(new),
                    None => builder.function[builder.block].body.push(value),
                }
            }
            builder.end(exit);
        }
        function.replace_uses(&replacements);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn push(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let is_placed = !op.is_constant();
        let value = self.function.add_value(op, ty, args);
        if is_placed {
            self.function[value].line = self.line;
            self.function[self.block].body.push(value);
        }
        value
    }

    /// An instruction like `model`, with another type and other operands.
    pub fn push_like(&mut self, model: &Instruction, ty: Type, args: &[Value]) -> Value {
        let value = self.push(model.op.clone(), ty, args);
        self.function[value].no_signed_wrap = model.no_signed_wrap;
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.push(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn i32(&mut self, number: u32) -> Value {
        self.constant(Type::I32, number.into())
    }

    pub fn i64(&mut self, number: u64) -> Value {
        self.constant(Type::I64, number)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.push(Op::Undef, ty, &[])
    }

    pub fn constant_vector(&mut self, element: Type, lanes: impl IntoIterator<Item = u64>) -> Value {
        let lanes: Vec<_> = lanes.into_iter().map(|bits| self.constant(element, bits)).collect();
        self.build(&lanes)
    }

    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.push(Op::Unary(op), self.ty(value), &[value])
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        let ty = self.ty(left);
        let known = |value| self.function.constant(value).filter(|_| ty.bits() <= 64);
        match (op, known(left), known(right)) {
            (Add, Some(a), Some(b)) => self.constant(ty, a.wrapping_add(b)),
            (Sub, Some(a), Some(b)) => self.constant(ty, a.wrapping_sub(b)),
            (Mul, Some(a), Some(b)) => self.constant(ty, a.wrapping_mul(b)),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul | UDiv, _, Some(1)) => left,
            (Mul | And, Some(0), _) => left,
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => right,
            (And, _, Some(all)) if all == ty.mask() => left,
            (And, Some(all), _) if all == ty.mask() => right,
            _ => self.push(Op::Binary(op), ty, &[left, right]),
        }
    }

    /// A binary operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: BinaryOp, left: Value, bits: u64) -> Value {
        let right = self.constant(self.ty(left), bits);
        self.binary(op, left, right)
    }

    /// A binary operation whose signed result is known to fit.
    pub fn exact(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let result = self.binary(op, left, right);
        if result != left && result != right && !self.function[result].op.is_constant() {
            self.function[result].no_signed_wrap = true;
        }
        result
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.binary_with(BinaryOp::Xor, value, u64::MAX)
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.push(Op::Compare(predicate), Type::BOOL.with_lanes(self.ty(left).lanes()), &[left, right])
    }

    pub fn compare_with(&mut self, predicate: Predicate, left: Value, bits: u64) -> Value {
        let right = self.constant(self.ty(left), bits);
        self.compare(predicate, left, right)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.function.constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.push(Op::Select, self.ty(then), &[condition, then, otherwise]),
        }
    }

    /// Converts each lane to `element`.
    pub fn cast(&mut self, op: CastOp, value: Value, element: Type) -> Value {
        let (from, to) = (self.ty(value), element.with_lanes(self.ty(value).lanes()));
        match (op, self.function.constant(value).filter(|_| to.bits() <= 64)) {
            _ if from == to => value,
            (CastOp::Trunc | CastOp::ZExt, Some(bits)) => self.constant(to, bits),
            (CastOp::SExt, Some(bits)) => self.constant(to, from.signed(bits) as u64),
            _ => self.push(Op::Cast(op), to, &[value]),
        }
    }

    /// Truncates integers, or extends them with `extend`.
    pub fn resize(&mut self, extend: CastOp, value: Value, element: Type) -> Value {
        self.cast(if element.bits() < self.ty(value).bits() { CastOp::Trunc } else { extend }, value, element)
    }

    pub fn bit_cast(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.push(Op::Cast(CastOp::Bits), ty, &[value]) }
    }

    /// A vector of these scalars, or the only one.
    pub fn build(&mut self, elements: &[Value]) -> Value {
        match elements {
            [only] => *only,
            _ => self.push(Op::Build, self.ty(elements[0]).with_lanes(elements.len() as u32), elements),
        }
    }

    pub fn splat(&mut self, value: Value, lanes: u32) -> Value {
        let ty = self.ty(value).with_lanes(lanes);
        match &self.function[value].op {
            _ if lanes == 1 => value,
            op if op.is_constant() => self.push(op.clone(), ty, &[]),
            _ => self.push(Op::Splat, ty, &[value]),
        }
    }

    /// A vector's element, or a scalar itself.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let Instruction { op, ty, args, .. } = &self.function[vector];
        let element = ty.element();
        match op {
            _ if !ty.is_vector() => vector,
            _ if lane >= ty.lanes() => self.undef(element),
            Op::Const(_) | Op::Undef => self.push(op.clone(), element, &[]),
            Op::Build => args[lane as usize],
            Op::Splat => args[0],
            _ => {
                let lane = self.i32(lane);
                self.push(Op::Extract, element, &[vector, lane])
            }
        }
    }

    pub fn elements(&mut self, vector: Value) -> Vec<Value> {
        (0..self.ty(vector).lanes()).map(|lane| self.extract(vector, lane)).collect()
    }

    /// Picks lanes from two vectors of one type, numbered as if they were joined.
    pub fn shuffle(&mut self, low: Value, high: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let (ty, lanes) = (self.ty(low), lanes.into_iter().map(|lane| lane as u16).collect::<Box<_>>());
        if lanes.iter().copied().eq(0..ty.lanes) {
            low
        } else if lanes.len() == 1 || !ty.is_vector() {
            let pick = |&lane: &u16| self.extract(if lane < ty.lanes { low } else { high }, (lane % ty.lanes).into());
            let elements: Vec<_> = lanes.iter().map(pick).collect();
            self.build(&elements)
        } else {
            self.push(Op::Shuffle(lanes.clone()), ty.with_lanes(lanes.len() as u32), &[low, high])
        }
    }

    pub fn swizzle(&mut self, vector: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let unused = self.undef(self.ty(vector));
        self.shuffle(vector, unused, lanes)
    }

    /// Joins vectors of one type.
    pub fn concatenate(&mut self, vectors: &[Value]) -> Value {
        let (ty, total) = (self.ty(vectors[0]), vectors.len() as u32 * self.ty(vectors[0]).lanes());
        let mut level = vectors.to_vec();
        level.resize(vectors.len().next_power_of_two(), self.undef(ty));
        while level.len() > 1 {
            let lanes = total.min(2 * self.ty(level[0]).lanes());
            level = level.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..lanes)).collect();
        }
        level[0]
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        let lanes = self.ty(pointer).lanes().max(self.ty(bytes).lanes());
        match self.function.constant(bytes) {
            Some(0) if lanes == self.ty(pointer).lanes() => pointer,
            _ => self.push(Op::Offset, self.ty(pointer).with_lanes(lanes), &[pointer, bytes]),
        }
    }

    pub fn offset_by(&mut self, pointer: Value, bytes: i64) -> Value {
        let bytes = self.constant(Type::I64.with_lanes(self.ty(pointer).lanes()), bytes as u64);
        self.offset(pointer, bytes)
    }

    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.push(Op::Load(access), ty, &[address])
    }

    pub fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.push(Op::Store(access), Type::VOID, &[address, value])
    }

    pub fn query(&mut self, query: Query, dimension: usize) -> Value {
        self.push(Op::Query(query, dimension as u8), Type::I64, &[])
    }

    pub fn variable(&mut self, ty: Type) -> Variable {
        self.function.variables.push(ty)
    }

    /// A new variable that starts with this value.
    pub fn variable_with(&mut self, value: Value) -> Variable {
        let variable = self.variable(self.ty(value));
        self.set(variable, value);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.push(Op::Get(variable), self.function.variables[variable], &[])
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.push(Op::Set(variable), Type::VOID, &[value]);
    }

    pub fn new_block(&mut self) -> Block {
        self.function.add_block()
    }

    pub fn end(&mut self, exit: Exit) {
        self.function[self.block].exit = exit;
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.end(Exit::Jump(Edge { to, args: args.into() }));
    }

    /// Jumps to a block and goes on there.
    pub fn enter(&mut self, block: Block) {
        self.jump(block, &[]);
        self.block = block;
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block, rare: Option<u8>) {
        self.end(match self.function.constant(condition) {
            Some(0) => Exit::Jump(otherwise.into()),
            Some(_) => Exit::Jump(then.into()),
            None => Exit::Branch { condition, edges: [then.into(), otherwise.into()], rare },
        });
    }

    /// Goes on in a new block if the condition holds, and otherwise leaves for `otherwise`.
    pub fn continue_if(&mut self, condition: Value, otherwise: Block, rare: Option<u8>) {
        let next = self.new_block();
        self.branch(condition, next, otherwise, rare);
        self.block = next;
    }

    /// Starts `i = from; do { ... } while ((i += step) < to)`, with signed bounds, and goes on in its body.
    pub fn begin_loop(&mut self, from: Value, to: Value) -> CountedLoop {
        let header = self.new_block();
        let index = self.function.add_param(header, self.ty(from));
        self.jump(header, &[from]);
        self.block = header;
        CountedLoop { index, to, header }
    }

    pub fn end_loop(&mut self, counted: CountedLoop, step: u64) {
        let step = self.constant(self.ty(counted.index), step);
        let next = self.exact(BinaryOp::Add, counted.index, step);
        let (condition, exit) = (self.compare(Predicate::SLt, next, counted.to), self.new_block());
        let edges = [Edge { to: counted.header, args: [next][..].into() }, exit.into()];
        self.end(Exit::Branch { condition, edges, rare: None });
        self.block = exit;
    }
}

#[derive(Clone, Copy)]
pub struct CountedLoop {
    pub index: Value,
    to: Value,
    header: Block,
}
