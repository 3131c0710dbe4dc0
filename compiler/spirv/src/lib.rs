//! Translates SPIR-V into the LLVM module that clang would make of the same program in OpenCL C.
//!
//! The translation is written as LLVM's text, so that LLVM's parser and verifier check types and dominance, and no
//! invalid module gets further. Whatever OpenCL C has a built-in function for becomes a call of that function.

mod arithmetic;
mod atomic;
mod composite;
mod constant;
mod control;
mod convert;
mod function;
mod group;
mod header;
mod image;
mod kernel;
mod library;
mod memory;
mod operands;
mod types;

use cruller_bindings::{Context, Module};
use cruller_format::spirv::{self as binary, Instruction};
use cruller_format::target::Target;
use operands::Operands;
use spirv::Op;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Write};
use std::rc::Rc;
use types::Ty;

type Id = u32;
type Result<T> = std::result::Result<T, String>;

const PREAMBLE: &str = "target triple = \"spir64-unknown-unknown\"\ntarget datalayout = \
    \"e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1\"\n";
const UNSUPPORTED: &str = "the device has no such instruction, or its operands are wrong";

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// `-cl-kernel-arg-info`.
    pub arg_names: bool,
    /// `-cl-uniform-work-group-size`.
    pub uniform_groups: bool,
}

pub fn translate<'c>(
    context: &'c Context,
    source: &binary::Module,
    target: &Target,
    options: Options,
) -> Result<Module<'c>> {
    let (major, minor) = source.version();
    if major != 1 || minor > binary::LAST_MINOR_VERSION {
        return Err(format!("the module is SPIR-V {major}.{minor}, not 1.0 to 1.{}", binary::LAST_MINOR_VERSION));
    }
    let mut translator = Translator { header: header::Header::read(source, target)?, ..Translator::default() };
    source.instructions().try_for_each(|instruction| translator.instruction(instruction))?;
    let text = translator.finish(options)?;
    let module = Module::parse(context, &text).map_err(|message| explain(&message))?;
    module.verify().map_err(|fault| format!("the SPIR-V is not valid: {}", fault.trim()))?;
    Ok(module)
}

fn describe(Instruction { offset, opcode, .. }: Instruction) -> String {
    let name = Op::from_u32(opcode.into()).map_or_else(|| format!("opcode {opcode}"), |op| format!("Op{op:?}"));
    format!("{name} at word {offset}")
}

/// Turns the parser's message into one about the instruction that its line's comment names.
fn explain(message: &str) -> String {
    let mut lines = message.lines();
    let cause = lines.next().and_then(|line| line.split_once("error: ")).map_or(message, |parts| parts.1);
    let place = lines.next().and_then(|line| line.rsplit_once(" ; ")).map_or("the SPIR-V", |parts| parts.1);
    format!("{place} is not valid: {cause}")
}

/// An operand. It prints with its type.
#[derive(Clone)]
struct Value {
    ty: Ty,
    text: Rc<str>,
    origin: Origin,
}

/// What later instructions must know of how a value was made.
#[derive(Clone)]
enum Origin {
    Other,
    /// A product of floats, which a sum may fuse with.
    Product(Rc<[Value; 2]>),
    /// An image with this sampler.
    Sampled(Rc<Value>),
    /// An address within a packed struct.
    Packed,
}

impl Value {
    fn new(ty: &Ty, text: impl Display) -> Self {
        Self { ty: ty.clone(), text: text.to_string().into(), origin: Origin::Other }
    }

    fn uint(number: u32) -> Self {
        Self::new(&types::int(32), number)
    }

    /// The same number in every lane.
    fn splat(ty: &Ty, number: impl Display) -> Self {
        if ty.lanes() > 1 { Self::new(ty, format!("splat ({} {number})", ty.scalar())) } else { Self::new(ty, number) }
    }

    fn zero(ty: &Ty) -> Self {
        Self::new(ty, if matches!(**ty, types::Type::Int(_)) { "0" } else { "zeroinitializer" })
    }

    /// The bits of an integer constant.
    fn known(&self) -> Option<u64> {
        self.text.parse::<i128>().ok().map(|number| number as u64 & u64::MAX >> (64 - self.ty.bits().clamp(1, 64)))
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.text)
    }
}

fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A name as LLVM's text quotes it.
fn quoted(name: &str) -> String {
    let mut text = String::from('"');
    for byte in name.bytes() {
        _ = if byte.is_ascii_alphanumeric() { text.write_char(byte.into()) } else { write!(text, "\\{byte:02X}") };
    }
    text + "\""
}

#[derive(Default)]
struct Translator {
    header: header::Header,
    types: HashMap<Id, Ty>,
    /// Constants, and variables outside functions.
    globals: HashMap<Id, Value>,
    /// What is declared outside functions, but takes instructions in each that uses it.
    deferred: HashMap<Id, function::Deferred>,
    /// The ids of each function's parameters.
    parameters: HashMap<Id, Vec<Id>>,
    /// The function being translated. Outside one, its code is that of a constant to be folded.
    body: function::Body,
    /// The instruction being translated.
    place: String,
    structs: String,
    definitions: String,
    /// The built-in functions that are called, by their symbols.
    declarations: BTreeMap<String, String>,
    metadata_nodes: u32,
}

impl Translator {
    fn instruction(&mut self, instruction: Instruction) -> Result<()> {
        self.place = describe(instruction);
        let op = Op::from_u32(instruction.opcode.into()).ok_or(UNSUPPORTED.into());
        let result = op.and_then(|op| self.dispatch(op, Operands(instruction.operands)));
        result.map_err(|cause| format!("{}: {cause}", self.place))
    }

    fn dispatch(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        if self.header.covers(op, operands) || self.structure(op, operands)? {
            return Ok(());
        }
        if !self.body.is_open() {
            return self.declaration(op, operands);
        }
        if !self.body.is_in_block() {
            return Err("the instruction is in no block".into());
        }
        if self.control(op, operands)? || self.statement(op, operands)? {
            return Ok(());
        }
        let (ty, id) = (self.ty(operands.word()?).map_err(|_| UNSUPPORTED)?, operands.word()?);
        let value = self.expression(op, &ty, id, operands)?;
        if !value.ty.is_like(&ty) {
            return Err(format!("the result is {}, but its type is {ty}", value.ty));
        }
        self.define(id, value)
    }

    /// An instruction without a result. Returns whether it is one.
    fn statement(&mut self, op: Op, mut operands: Operands) -> Result<bool> {
        use Op::*;
        match op {
            Store => self.store(operands)?,
            CopyMemory | CopyMemorySized => self.copy(op, operands)?,
            ImageWrite => self.write_image(&self.values(operands.take(3)?)?)?,
            ControlBarrier | MemoryBarrier => self.barrier(op, &self.values(operands.0)?)?,
            AtomicStore | AtomicFlagClear => self.atomic_store(&self.values(operands.0)?)?,
            GroupWaitEvents | SubgroupBlockWriteINTEL | SubgroupImageBlockWriteINTEL => {
                self.group_statement(op, &self.values(operands.0)?)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// An instruction with a result, after its type and id.
    fn expression(&mut self, op: Op, ty: &Ty, id: Id, mut operands: Operands) -> Result<Value> {
        use Op::*;
        match op {
            Undef => Ok(Value::new(ty, "undef")),
            Phi => self.phi(ty, operands),
            FunctionCall => self.call(ty, operands),
            ExtInst => self.extended(ty, operands),
            Variable => self.local_variable(ty, id, operands),
            Load => self.load(ty, operands),
            CompositeExtract | CompositeInsert | VectorShuffle => self.rearrange(op, ty, operands),
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.integer_dot(op, ty, operands),
            // Image operands change nothing, as the format says how a texel is extended and there are no mipmaps.
            ImageRead | ImageSampleExplicitLod => self.read_image(ty, &self.values(operands.take(2)?)?),
            GenericCastToPtrExplicit => self.checked_cast(ty, self.value(operands.word()?)?),
            _ if let Some(operation) = group::operation(op) => self.reduce(op, operation, ty, operands),
            _ => {
                let args = &self.values(operands.0)?[..];
                let families = [
                    Self::arithmetic,
                    Self::conversion,
                    Self::composite,
                    Self::address,
                    Self::atomic,
                    Self::image_query,
                    Self::collective,
                ];
                let found = families.into_iter().find_map(|family| family(self, op, ty, id, args).transpose());
                found.unwrap_or_else(|| Err(UNSUPPORTED.into()))
            }
        }
    }

    fn ty(&self, id: Id) -> Result<Ty> {
        self.types.get(&id).cloned().ok_or_else(|| format!("%{id} is not a type"))
    }

    fn value(&self, id: Id) -> Result<Value> {
        let value = self.body.values.get(&id).or_else(|| self.globals.get(&id));
        value.cloned().ok_or_else(|| format!("%{id} is not a value that is defined here"))
    }

    fn values(&self, ids: &[Id]) -> Result<Vec<Value>> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    fn define(&mut self, id: Id, value: Value) -> Result<()> {
        let is_new = !self.globals.contains_key(&id);
        let scope = if self.body.is_open() { &mut self.body.values } else { &mut self.globals };
        if scope.insert(id, value).is_none() && is_new { Ok(()) } else { Err(format!("%{id} is defined twice")) }
    }

    /// Appends an instruction.
    fn emit(&mut self, ty: &Ty, instruction: impl Display) -> Value {
        let value = self.body.temporary(ty);
        let assignment = if **ty == types::Type::Void { String::new() } else { format!("{} = ", value.text) };
        _ = writeln!(self.body.code, "  {assignment}{instruction} ; {}", self.place);
        value
    }

    fn emit_void(&mut self, instruction: impl Display) {
        self.emit(&types::void(), instruction);
    }

    fn finish(mut self, options: Options) -> Result<String> {
        if self.body.is_open() {
            return Err("the module ends within a function".into());
        }
        for entry in std::mem::take(&mut self.header.entries) {
            self.kernel(&entry, options).map_err(|cause| format!("the kernel '{}': {cause}", entry.name))?;
        }
        self.declarations.retain(|symbol, _| !self.header.has_symbol(symbol));
        Ok(format!("{PREAMBLE}{}{}", self.structs, self.definitions)
            + &self.declarations.into_values().collect::<String>())
    }
}
