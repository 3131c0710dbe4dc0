//! Reads the text form. What was printed reads back as a module that prints the same.
//!
//! Written by hand, values and blocks may have any names, and `;` starts a comment. The result is not verified.

use crate::*;
use cranelift_entity::EntityRef;
use std::collections::HashMap;
use std::str::FromStr;

type Result<T> = std::result::Result<T, String>;

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (element, lanes) = text.split_once('x').unwrap_or((text, "1"));
            let scalar = match (element.strip_suffix('*'), element.split_at_checked(1)?) {
                (Some(space), _) => Scalar::Pointer(space.parse().ok()?),
                (_, ("i", bits)) => Scalar::Int(bits.parse().ok()?),
                (_, ("f", bits)) => Scalar::Float(bits.parse().ok()?),
                _ => return (text == "void").then_some(Self::VOID),
            };
            Some(Self { scalar, lanes: lanes.parse().ok()? })
        };
        read().ok_or_else(|| format!("`{text}` is not a type"))
    }
}

impl FromStr for Op {
    type Err = String;

    fn from_str(text: &str) -> Result<Self> {
        let (name, detail) = text.split_once('.').unwrap_or((text, ""));
        let op = if detail.is_empty() { plain_op(name) } else { detailed_op(name, detail) };
        op.ok_or_else(|| format!("`{text}` is not an operation"))
    }
}

fn plain_op(name: &str) -> Option<Op> {
    use Op::*;
    let named = (name.parse().map(Unary))
        .or(name.parse().map(Binary))
        .or(name.parse().map(Ternary))
        .or(name.parse().map(Compare))
        .or(name.parse().map(Cast));
    let others =
        [Select, Build, Splat, Extract, Insert, Permute, Offset, Fence, Barrier, SubGroupShuffle, Ballot, Printf];
    named.ok().or_else(|| {
        others.into_iter().chain([SubGroupBarrier, Clock, CallHost, GroupFence]).find(|op| op.to_string() == name)
    })
}

fn detailed_op(name: &str, detail: &str) -> Option<Op> {
    let access = || {
        let (detail, ahead) = detail.split_once(".ahead").unwrap_or((detail, "0"));
        let alignment =
            detail.trim_end_matches(".streaming").trim_end_matches(".volatile").strip_prefix("align")?.parse().ok()?;
        Some(Access {
            alignment,
            volatile: detail.contains(".volatile"),
            streaming: detail.contains(".streaming"),
            ahead: ahead.parse().ok()?,
        })
    };
    match name {
        "shuffle" => detail.split('.').map(|lane| lane.parse().ok()).collect::<Option<_>>().map(Op::Shuffle),
        "address" => (entity("slot", detail).map(Op::Slot))
            .or(entity("table", detail).map(Op::Table))
            .or(detail.parse().ok().map(Op::Area)),
        "inspace" => detail.parse().ok().map(Op::InSpace),
        "load" => access().map(Op::Load),
        "store" => access().map(Op::Store),
        "atomic" => detail.parse().ok().map(Op::Atomic),
        "count" => detail.parse().map(Counter::Flow).or(detail.parse().map(Counter::Line)).ok().map(Op::Count),
        "image" => detail.split_once('.').and_then(|(image, op)| Some(Op::Image(image_op(op)?, image.parse().ok()?))),
        "intrinsic" => Some(Op::Intrinsic(detail.into())),
        "call" => entity("f", detail).map(Op::Call),
        "get" => entity("var", detail).map(Op::Get),
        "set" => entity("var", detail).map(Op::Set),
        _ => match name.parse() {
            Ok(query) => Some(Op::Query(query, detail.parse().ok()?)),
            Err(_) => Some(Op::Collective(name.parse().ok()?, detail.parse().ok()?)),
        },
    }
}

fn image_op(name: &str) -> Option<ImageOp> {
    Some(match (name.strip_prefix("sampler"), name.strip_prefix("bits")) {
        (Some(index), _) => ImageOp::Sample(Sampler::Argument(index.parse().ok()?)),
        (_, Some(bits)) => ImageOp::Sample(Sampler::Bits(bits.parse().ok()?)),
        _ if name == "fetch" => ImageOp::Fetch,
        _ if name == "write" => ImageOp::Write,
        _ => ImageOp::Query(name.parse().ok()?),
    })
}

fn entity<E: EntityRef>(prefix: &str, text: &str) -> Option<E> {
    text.strip_prefix(prefix)?.parse::<u32>().ok().filter(|&index| index < u32::MAX).map(|index| E::new(index as usize))
}

fn constant(ty: Type, text: &str) -> Option<Op> {
    Some(Op::Const(match (text.strip_prefix("0x"), ty.scalar) {
        _ if text == "undef" => return Some(Op::Undef),
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok()?,
        (_, Scalar::Float(32)) => text.parse::<f32>().ok()?.to_bits().into(),
        (_, Scalar::Float(64)) => text.parse::<f64>().ok()?.to_bits(),
        (_, Scalar::Float(_)) => return None,
        _ if text.starts_with('-') && ty.bits() <= 64 => text.parse::<i64>().ok()? as u64 & ty.mask(),
        _ => text.parse().ok()?,
    }))
}

/// What is left of a line. Commas count as spaces.
#[derive(Clone, Copy)]
struct Tokens<'t>(&'t str);

impl<'t> Tokens<'t> {
    /// Empty at the end of the line.
    fn next(&mut self) -> &'t str {
        let text = self.0.trim_start_matches([' ', '\t', ',']);
        let length = match text.chars().next() {
            None | Some(';') => 0,
            Some('(' | ')' | ':' | '@') => 1,
            Some('"') => text[1..].find('"').map_or(text.len(), |end| end + 2),
            Some(_) => text.find([' ', '\t', ',', '(', ')', ':', ';']).unwrap_or(text.len()),
        };
        let (token, rest) = text.split_at(length);
        self.0 = rest;
        token
    }

    fn peek(mut self) -> &'t str {
        self.next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        match self.next() {
            found if found == token => Ok(()),
            found if token.is_empty() => Err(format!("unexpected `{found}`")),
            found => Err(format!("expected `{token}`, found `{found}`")),
        }
    }

    fn read<T: FromStr<Err: ToString>>(&mut self) -> Result<T> {
        self.next().parse().map_err(|error: T::Err| error.to_string())
    }

    fn field<T: FromStr<Err: ToString>>(&mut self, name: &str) -> Result<T> {
        self.expect(name)?;
        self.read()
    }
}

/// Names, each with the line that first used it for as long as it has no definition.
struct Scope<'t, E>(HashMap<&'t str, (E, Option<usize>)>);

impl<'t, E: Copy> Scope<'t, E> {
    fn mention(&mut self, name: &'t str, line: usize, make: impl FnOnce() -> E) -> Result<E> {
        if !name.starts_with(char::is_alphabetic) {
            return Err(format!("expected a name, found `{name}`"));
        }
        Ok(self.0.entry(name).or_insert_with(|| (make(), Some(line))).0)
    }

    fn define(&mut self, name: &'t str, make: impl FnOnce() -> E) -> Result<E> {
        let entity = self.mention(name, 0, make)?;
        match self.0.insert(name, (entity, None)) {
            Some((_, None)) => Err(format!("`{name}` is defined twice")),
            _ => Ok(entity),
        }
    }

    fn undefined(&self) -> impl Iterator<Item = (usize, &'t str)> {
        self.0.iter().filter_map(|(&name, &(_, line))| Some((line?, name)))
    }
}

struct FunctionParser<'t> {
    function: Function,
    values: Scope<'t, Value>,
    blocks: Scope<'t, Block>,
    /// The block that has no exit yet.
    open: Option<Block>,
    line: usize,
}

impl<'t> FunctionParser<'t> {
    fn new(tokens: &mut Tokens<'t>) -> Result<Self> {
        tokens.expect("function")?;
        let function = Function::new(tokens.next().trim_matches('"'), Type::VOID);
        let (values, blocks) = (Scope(HashMap::new()), Scope(HashMap::new()));
        let mut parser = Self { function, values, blocks, open: None, line: 0 };
        parser.params(Function::ENTRY, tokens)?;
        if tokens.eat("->") {
            parser.function.result = tokens.read()?;
        }
        tokens.expect("{")?;
        Ok(parser)
    }

    /// Reads `name: type`. The value stays a parameter unless the caller gives it an operation.
    fn definition(&mut self, tokens: &mut Tokens<'t>) -> Result<Value> {
        let value = self.values.define(tokens.next(), || self.function.add_value(Op::Param, Type::VOID, &[]))?;
        self.function[value].ty = tokens.field(":")?;
        Ok(value)
    }

    fn params(&mut self, block: Block, tokens: &mut Tokens<'t>) -> Result<()> {
        if tokens.eat("(") {
            while !tokens.eat(")") {
                let param = self.definition(tokens)?;
                self.function[block].params.push(param);
            }
        }
        Ok(())
    }

    fn operand(&mut self, tokens: &mut Tokens<'t>) -> Result<Value> {
        let first = tokens.next();
        let Ok(ty) = first.parse() else {
            return self.values.mention(first, self.line, || self.function.add_value(Op::Param, Type::VOID, &[]));
        };
        let text = tokens.next();
        let op = constant(ty, text).ok_or_else(|| format!("`{text}` is not a constant of type {ty}"))?;
        Ok(self.function.add_value(op, ty, &[]))
    }

    fn operands(&mut self, tokens: &mut Tokens<'t>) -> Result<Args> {
        let mut args = Args::new();
        while !matches!(tokens.peek(), "" | ")" | "@") {
            args.push(self.operand(tokens)?);
        }
        Ok(args)
    }

    fn edge(&mut self, tokens: &mut Tokens<'t>) -> Result<Edge> {
        let mut edge = Edge::from(self.blocks.mention(tokens.next(), self.line, || self.function.add_block())?);
        if tokens.eat("(") {
            edge.args = self.operands(tokens)?;
            tokens.expect(")")?;
        }
        Ok(edge)
    }

    fn exit(&mut self, tokens: &mut Tokens<'t>) -> Result<Option<Exit>> {
        Ok(Some(if tokens.eat("unreachable") {
            Exit::Unreachable
        } else if tokens.eat("return") {
            Exit::Return((!tokens.peek().is_empty()).then(|| self.operand(tokens)).transpose()?)
        } else if tokens.eat("jump") {
            Exit::Jump(self.edge(tokens)?)
        } else if tokens.eat("branch") {
            let (condition, mut rare) = (self.operand(tokens)?, None);
            let mut edge = |index| {
                rare = if tokens.eat("rare") { Some(index) } else { rare };
                self.edge(tokens)
            };
            Exit::Branch { condition, edges: [edge(0)?, edge(1)?], rare }
        } else if tokens.eat("switch") {
            let (selector, mut cases, mut edges) = (self.operand(tokens)?, Vec::new(), Vec::new());
            while edges.len() == cases.len() {
                if !tokens.eat("default") {
                    cases.push(tokens.read()?);
                }
                tokens.expect(":")?;
                edges.push(self.edge(tokens)?);
            }
            Exit::Switch { selector, cases, edges }
        } else {
            return Ok(None);
        }))
    }

    fn instruction(&mut self, tokens: &mut Tokens<'t>) -> Result<Value> {
        let mut ahead = *tokens;
        ahead.next();
        let value = if ahead.eat(":") {
            self.definition(tokens).and_then(|value| tokens.expect("=").map(|()| value))?
        } else {
            self.function.add_value(Op::Param, Type::VOID, &[])
        };
        let name = tokens.next();
        let (op, args) = (name.trim_end_matches(".nsw").parse()?, self.operands(tokens)?);
        let line = if tokens.eat("@") { tokens.read()? } else { 0 };
        let ty = self.function[value].ty;
        self.function[value] = Instruction { op, ty, args, no_signed_wrap: name.ends_with(".nsw"), line };
        Ok(value)
    }

    fn statement(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        if let Some(block) = self.open {
            if let Some(exit) = self.exit(tokens)? {
                (self.function[block].exit, self.open) = (exit, None);
            } else {
                let value = self.instruction(tokens)?;
                self.function[block].body.push(value);
            }
        } else if tokens.eat(&self.function.slots.next_key().to_string()) {
            self.function.slots.push(SlotData { size: tokens.field("size")?, alignment: tokens.field("align")? });
        } else if tokens.eat(&self.function.variables.next_key().to_string()) {
            self.function.variables.push(tokens.read()?);
        } else {
            let is_first = self.blocks.0.is_empty();
            let make = || if is_first { Function::ENTRY } else { self.function.add_block() };
            let block = self.blocks.define(tokens.next(), make)?;
            self.params(block, tokens)?;
            tokens.expect(":")?;
            self.open = Some(block);
        }
        Ok(())
    }

    fn finish(self) -> Result<Function> {
        match self.values.undefined().chain(self.blocks.undefined()).min() {
            Some((line, name)) => Err(format!("`{name}`, used on line {line}, is not defined")),
            None if self.open.is_some() => Err("the last block has no exit".into()),
            None => Ok(self.function),
        }
    }
}

#[derive(Default)]
struct ModuleParser<'t> {
    module: Module,
    open: Option<FunctionParser<'t>>,
}

impl<'t> ModuleParser<'t> {
    fn line(&mut self, mut tokens: Tokens<'t>, line: usize) -> Result<()> {
        if let Some(parser) = self.open.take_if(|_| tokens.eat("}")) {
            self.module.functions.push(parser.finish()?);
        } else if let Some(parser) = &mut self.open {
            parser.line = line;
            parser.statement(&mut tokens)?;
        } else if tokens.eat("sub_group_size") {
            self.module.sub_group_size = tokens.read()?;
        } else if tokens.eat(&self.module.tables.next_key().to_string()) {
            let alignment = tokens.field("align")?;
            let bytes = hex::decode(tokens.next()).map_err(|error| error.to_string())?;
            self.module.tables.push(TableData { bytes, alignment });
        } else {
            if tokens.eat(&self.module.functions.next_key().to_string()) {
                tokens.expect("=")?;
            }
            self.open = Some(FunctionParser::new(&mut tokens)?);
        }
        tokens.expect("")
    }
}

impl FromStr for Module {
    type Err = String;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = ModuleParser::default();
        parser.module.sub_group_size = 1;
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(Tokens));
        for (line, tokens) in lines.filter(|(_, tokens)| !tokens.peek().is_empty()) {
            parser.line(tokens, line).map_err(|error| format!("line {line}: {error}"))?;
        }
        match parser.open {
            Some(_) => Err(format!("line {}: the function has no `}}`", text.lines().count())),
            None => Ok(parser.module),
        }
    }
}
