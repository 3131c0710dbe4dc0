//! The text form, which `docs/ir.md` describes.
//!
//! Only reachable blocks are printed, in reverse postorder, and values and blocks are numbered as they appear.
//! Broken IR prints too: a value that no reachable block holds gets a `?` and its arena index.

use crate::*;
use cranelift_entity::SecondaryMap;
use std::fmt::{self, Display, Formatter, from_fn};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.scalar {
            _ if self.lanes == 0 => return write!(f, "void"),
            Scalar::Int(bits) => write!(f, "i{bits}")?,
            Scalar::Float(bits) => write!(f, "f{bits}")?,
            Scalar::Pointer(space) => write!(f, "{space}*")?,
        }
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let flag = |is_set, name| if is_set { name } else { "" };
        write!(f, "align{}{}{}", self.alignment, flag(self.volatile, ".volatile"), flag(self.streaming, ".streaming"))?;
        if self.ahead == 0 { Ok(()) } else { write!(f, ".ahead{}", self.ahead) }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Const(bits) => write!(f, "{bits:#x}"),
            Self::Undef => write!(f, "undef"),
            Self::Param => write!(f, "param"),
            Self::Unary(op) => op.fmt(f),
            Self::Binary(op) => op.fmt(f),
            Self::Ternary(op) => op.fmt(f),
            Self::Compare(predicate) => predicate.fmt(f),
            Self::Cast(op) => op.fmt(f),
            Self::Select => write!(f, "select"),
            Self::Build => write!(f, "build"),
            Self::Splat => write!(f, "splat"),
            Self::Extract => write!(f, "extract"),
            Self::Insert => write!(f, "insert"),
            Self::Shuffle(lanes) => write!(f, "shuffle.{}", joined(".", lanes.iter())),
            Self::Permute => write!(f, "permute"),
            Self::Offset => write!(f, "offset"),
            Self::Slot(slot) => write!(f, "address.{slot}"),
            Self::Table(table) => write!(f, "address.{table}"),
            Self::Area(area) => write!(f, "address.{area}"),
            Self::InSpace(space) => write!(f, "inspace.{space}"),
            Self::Load(access) => write!(f, "load.{access}"),
            Self::Store(access) => write!(f, "store.{access}"),
            Self::Atomic(op) => write!(f, "atomic.{op}"),
            Self::Fence => write!(f, "fence"),
            Self::GroupFence => write!(f, "groupfence"),
            Self::Image(ImageOp::Fetch, image) => write!(f, "image.{image}.fetch"),
            Self::Image(ImageOp::Sample(Sampler::Argument(index)), image) => write!(f, "image.{image}.sampler{index}"),
            Self::Image(ImageOp::Sample(Sampler::Bits(bits)), image) => write!(f, "image.{image}.bits{bits}"),
            Self::Image(ImageOp::Write, image) => write!(f, "image.{image}.write"),
            Self::Image(ImageOp::Query(field), image) => write!(f, "image.{image}.{field}"),
            Self::Query(query, dimension) => write!(f, "{query}.{dimension}"),
            Self::Barrier => write!(f, "barrier"),
            Self::Collective(collective, op) => write!(f, "{collective}.{op}"),
            Self::SubGroupShuffle => write!(f, "subgroupshuffle"),
            Self::Ballot => write!(f, "ballot"),
            Self::SubGroupBarrier => write!(f, "subgroupbarrier"),
            Self::Clock => write!(f, "clock"),
            Self::Count(Counter::Flow(number)) => write!(f, "count.{number}"),
            Self::Count(Counter::Line(counter)) => write!(f, "count.{counter}"),
            Self::Intrinsic(name) => write!(f, "intrinsic.{name}"),
            Self::CallHost => write!(f, "callhost"),
            Self::Printf => write!(f, "printf"),
            Self::Call(callee) => write!(f, "call.{callee}"),
            Self::Get(variable) => write!(f, "get.{variable}"),
            Self::Set(variable) => write!(f, "set.{variable}"),
        }
    }
}

fn joined(separator: &str, items: impl Iterator<Item: Display> + Clone) -> impl Display {
    from_fn(move |f| {
        items.clone().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", if i == 0 { "" } else { separator }))
    })
}

fn write_constant(f: &mut Formatter, ty: Type, bits: u64) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty.scalar {
        _ if bits & !ty.mask() != 0 => write!(f, "{ty} {bits:#x}"),
        Scalar::Int(2..=64) => write!(f, "{ty} {}", ty.signed(bits)),
        Scalar::Int(_) | Scalar::Pointer(_) => write!(f, "{ty} {bits}"),
        Scalar::Float(32) if !single.is_nan() => write!(f, "{ty} {single:?}"),
        Scalar::Float(64) if !double.is_nan() => write!(f, "{ty} {double:?}"),
        Scalar::Float(_) => write!(f, "{ty} {bits:#x}"),
    }
}

/// The names that a function's values and blocks have in its text.
pub struct Names<'f> {
    function: &'f Function,
    order: Vec<Block>,
    blocks: SecondaryMap<Block, usize>,
    values: SecondaryMap<Value, Option<usize>>,
}

impl<'f> Names<'f> {
    pub fn new(function: &'f Function) -> Self {
        let order = cfg::reverse_postorder(function);
        let (mut blocks, mut values) = (SecondaryMap::new(), SecondaryMap::new());
        for (number, &block) in order.iter().enumerate() {
            blocks[block] = number;
        }
        let defined = order.iter().flat_map(|&block| function[block].params.iter().chain(&function[block].body));
        for (number, &value) in defined.filter(|&&value| function[value].ty != Type::VOID).enumerate() {
            values[value] = Some(number);
        }
        Self { function, order, blocks, values }
    }

    pub fn block(&self, block: Block) -> impl Display {
        from_fn(move |f| write!(f, "b{}", self.blocks[block]))
    }

    pub fn value(&self, value: Value) -> impl Display {
        from_fn(move |f| match (self.function.values.get(value), self.values[value]) {
            (_, Some(number)) => write!(f, "v{number}"),
            (Some(&Instruction { op: Op::Const(bits), ty, .. }), _) => write_constant(f, ty, bits),
            (Some(Instruction { op: Op::Undef, ty, .. }), _) => write!(f, "{ty} undef"),
            _ => write!(f, "?{value}"),
        })
    }

    fn list(&self, values: &[Value]) -> impl Display {
        joined(", ", values.iter().map(|&value| self.value(value)))
    }

    fn params(&self, block: Block) -> impl Display {
        let param = move |&value| from_fn(move |f| write!(f, "{}: {}", self.value(value), self.function[value].ty));
        joined(", ", self.function[block].params.iter().map(param))
    }

    pub fn instruction(&self, value: Value) -> impl Display {
        let Instruction { op, ty, args, no_signed_wrap, line } = &self.function[value];
        from_fn(move |f| {
            if *ty != Type::VOID {
                write!(f, "{}: {ty} = ", self.value(value))?;
            }
            write!(f, "{op}{}", if *no_signed_wrap { ".nsw" } else { "" })?;
            if !args.is_empty() {
                write!(f, " {}", self.list(args))?;
            }
            if *line == 0 { Ok(()) } else { write!(f, " @{line}") }
        })
    }

    fn edge(&self, Edge { to, args }: &Edge) -> impl Display {
        from_fn(move |f| match args.is_empty() {
            true => self.block(*to).fmt(f),
            false => write!(f, "{}({})", self.block(*to), self.list(args)),
        })
    }

    pub fn exit(&self, block: Block) -> impl Display {
        from_fn(move |f| match &self.function[block].exit {
            Exit::Unreachable => write!(f, "unreachable"),
            Exit::Return(None) => write!(f, "return"),
            Exit::Return(Some(value)) => write!(f, "return {}", self.value(*value)),
            Exit::Jump(edge) => write!(f, "jump {}", self.edge(edge)),
            Exit::Branch { condition, edges, rare } => {
                write!(f, "branch {}", self.value(*condition))?;
                let mark = |index| if *rare == Some(index) { "rare " } else { "" };
                (0..).zip(edges).try_for_each(|(index, edge)| write!(f, ", {}{}", mark(index), self.edge(edge)))
            }
            Exit::Switch { selector, cases, edges } => {
                write!(f, "switch {}", self.value(*selector))?;
                edges.iter().enumerate().try_for_each(|(index, edge)| match cases.get(index) {
                    Some(case) => write!(f, ", {case}: {}", self.edge(edge)),
                    None => write!(f, ", default: {}", self.edge(edge)),
                })
            }
        })
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names = Names::new(self);
        write!(f, "function \"{}\"({})", self.name, names.params(Self::ENTRY))?;
        if self.result != Type::VOID {
            write!(f, " -> {}", self.result)?;
        }
        writeln!(f, " {{")?;
        for (slot, SlotData { size, alignment }) in &self.slots {
            writeln!(f, "  {slot} size {size} align {alignment}")?;
        }
        for (variable, ty) in &self.variables {
            writeln!(f, "  {variable} {ty}")?;
        }
        for &block in &names.order {
            match block == Self::ENTRY || self[block].params.is_empty() {
                true => writeln!(f, "{}:", names.block(block))?,
                false => writeln!(f, "{}({}):", names.block(block), names.params(block))?,
            }
            for &value in &self[block].body {
                writeln!(f, "  {}", names.instruction(value))?;
            }
            writeln!(f, "  {}", names.exit(block))?;
        }
        writeln!(f, "}}")
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "sub_group_size {}", self.sub_group_size)?;
        for (table, TableData { bytes, alignment }) in &self.tables {
            writeln!(f, "{table} align {alignment} {}", hex::encode(bytes))?;
        }
        self.functions.iter().try_for_each(|(func, function)| write!(f, "\n{func} = {function}"))
    }
}
