//! printf: finds each call's formats and strings, checks them against its arguments, and turns it into a record.
//!
//! A program's module keeps its calls as they are. Formats and strings go by their place among its constant strings,
//! so linking, which describes them, and extraction, which names them, agree.

use crate::call_graph::source_name;
use crate::choices::{expand, origins, return_if};
use crate::data::constant_bytes;
use crate::entry::FUNCTION_CONVENTION;
use cruller_bindings::{Builder, IntPredicate::LLVMIntEQ, Module, Opcode::*, Type, TypeKind::*, Value};
use cruller_format::printf::{Class, Conversion, Format, NO_STRING, SENT_STRING, STRING_PIECE};
use cruller_format::program::ProgramInfo;
use std::collections::HashMap;
use std::fmt::Write;

pub const PRINTF: &str = "printf";

fn is_string(global: Value) -> bool {
    let ty = global.value_type();
    let is_byte = |ty: Type| ty.kind() == LLVMIntegerTypeKind && ty.int_bits() == 8;
    global.is_read_only() && !global.is_declaration() && ty.kind() == LLVMArrayTypeKind && is_byte(ty.element())
}

/// The numbers of a program's strings, by their names.
pub struct Strings(HashMap<String, usize>);

/// A call with one of the formats that it may have.
struct Case {
    string: Value,
    /// Or why the call cannot print it.
    format: Result<Format, String>,
}

impl Strings {
    pub fn new(program: &Module) -> Self {
        let strings = program.function(PRINTF).into_iter().flat_map(|_| program.globals().filter(|&it| is_string(it)));
        Self(strings.map(Value::name).zip(0..).collect())
    }

    fn number(&self, string: Value) -> usize {
        self.0[&string.name()]
    }

    /// The strings that a pointer may be, and whether it may be something else, other than null.
    fn candidates(&self, module: &Module, pointer: Value) -> (Vec<Value>, bool) {
        let strings = || module.globals().filter(|global| self.0.contains_key(&global.name()));
        let (mut found, mut others): (Vec<_>, Vec<_>) =
            origins(pointer).values.into_iter().partition(|it| it.is_constant() && self.0.contains_key(&it.name()));
        // What comes from memory may be any string whose address was put there.
        if others.extract_if(.., |other| other.opcode() == Some(LLVMLoad)).count() > 0 {
            let keeps =
                |user: &Value| !matches!(user.opcode(), Some(LLVMLoad | LLVMGetElementPtr)) && !is_printf(*user);
            found = strings().filter(|string| found.contains(string) || string.users().iter().any(keeps)).collect();
        }
        (found, others.iter().any(|other| !other.is_zero()))
    }

    /// The strings that the argument of a `%s` may be, unless it may be something else, other than null.
    fn literals(&self, pointer: Value) -> Option<Vec<Value>> {
        let found: Vec<_> = origins(pointer).values.into_iter().filter(|it| !it.is_zero()).collect();
        found.iter().all(|it| it.is_constant() && self.0.contains_key(&it.name())).then_some(found)
    }

    fn cases(&self, module: &Module, call: Value) -> Vec<Case> {
        let args: Vec<_> = call.arguments().skip(1).map(Value::ty).collect();
        let case = |string| {
            let format = Format::parse(&text(module, string)).map_err(|error| error.to_string());
            Case { string, format: format.and_then(|format| check(&format, &args).map(|()| format)) }
        };
        self.candidates(module, call.operand(0)).0.into_iter().map(case).collect()
    }
}

fn is_printf(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.name() == PRINTF)
}

fn calls(module: &Module) -> Vec<Value> {
    module.function(PRINTF).filter(|function| function.is_declaration()).map(Value::calls).unwrap_or_default()
}

fn text(module: &Module, string: Value) -> Vec<u8> {
    let bytes = string.initializer().and_then(|bytes| constant_bytes(module, bytes).ok()).unwrap_or_default();
    bytes.into_iter().take_while(|&byte| byte != 0).collect()
}

/// The type of an argument's elements, and their number.
fn elements(ty: Type) -> (Type, u32) {
    if ty.kind() == LLVMVectorTypeKind { (ty.element(), ty.vector_size()) } else { (ty, 1) }
}

/// A number of another width prints as it would after a cast, and clang has warned of that.
fn check(format: &Format, args: &[Type]) -> Result<(), String> {
    for (index, conversion) in format.conversions().enumerate() {
        let name = format!("conversion {} ('{}')", index + 1, char::from(conversion.letter));
        let (element, count) = elements(*args.get(index).ok_or_else(|| format!("{name} has no argument"))?);
        let fits = match element.kind() {
            LLVMIntegerTypeKind => matches!(conversion.class(), Class::Integer | Class::Pointer),
            LLVMPointerTypeKind => conversion.class() != Class::Float,
            LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind => conversion.class() == Class::Float,
            _ => false,
        };
        if !fits || count != conversion.elements.into() {
            return Err(format!("{name} does not match the type of its argument"));
        }
    }
    Ok(())
}

/// Fills in the program's formats and strings. Calls that cannot print get a warning.
pub fn describe(module: &Module, info: &mut ProgramInfo, log: &mut String) {
    let strings = Strings::new(module);
    info.printf_formats.resize(strings.0.len(), Format::default());
    info.printf_strings.resize(strings.0.len(), Vec::new().into());
    for call in calls(module).into_iter().rev() {
        let function = source_name(call.block().function());
        let mut warn = |text: String| _ = writeln!(log, "warning: printf in '{function}': {text}");
        if strings.candidates(module, call.operand(0)).1 {
            warn("a format that is not a string literal prints nothing".into());
        }
        let cases = strings.cases(module, call);
        // Strings in memory need not be formats at all.
        let is_guess = origins(call.operand(0)).values.iter().any(|origin| origin.opcode() == Some(LLVMLoad))
            && cases.iter().any(|case| case.format.is_ok());
        for Case { string, format } in cases {
            let quoted = format!("\"{}\"", text(module, string).escape_ascii());
            let format = match format {
                Ok(format) => format,
                Err(_) if is_guess => continue,
                Err(cause) => {
                    warn(format!("the format {quoted} prints nothing: {cause}"));
                    continue;
                }
            };
            let pairs = format.conversions().zip(call.arguments().skip(1));
            for (_, arg) in pairs.filter(|(conversion, _)| conversion.class() == Class::String) {
                for literal in strings.literals(arg).unwrap_or_default() {
                    info.printf_strings[strings.number(literal)] = text(module, literal).into();
                }
            }
            info.printf_formats[strings.number(string)] = format;
        }
    }
}

/// Replaces each call with a branch over its formats, each of which makes a record. Any other gives -1.
pub fn lower(module: &Module, strings: &Strings) {
    let (context, calls) = (module.context, calls(module));
    if calls.is_empty() {
        return;
    }
    // LLVM folds a comparison of two strings' addresses only if it may not merge them.
    module.globals().filter(|&global| is_string(global)).for_each(Value::keep_address);
    let record = module.add_function("__cruller_printf", context.int(32).variadic_function());
    context.mark_unseen_effect(record);
    for call in calls {
        let cases = strings.cases(module, call);
        let is_pointer = |arg: &Value| arg.ty().kind() == LLVMPointerTypeKind;
        let found = |arg: Value| is_pointer(&arg).then(|| strings.literals(arg)).flatten();
        let candidates: Vec<_> = call.arguments().map(found).collect();
        expand(module, call, |builder, args| {
            let word = |number: usize| context.int(64).constant(number as u64);
            let number_of = |arg: Value, candidates: &[Value]| {
                candidates.iter().filter(|string| string.ty() == arg.ty()).fold(
                    word(NO_STRING as usize),
                    |others, &string| {
                        builder.select(builder.compare(LLVMIntEQ, arg, string), word(strings.number(string)), others)
                    },
                )
            };
            for Case { string, format } in cases.into_iter().filter(|case| case.string.ty() == args[0].ty()) {
                let Ok(format) = format else { continue };
                return_if(builder, builder.compare(LLVMIntEQ, args[0], string), || {
                    let mut words = vec![word(strings.number(string))];
                    for (conversion, (&arg, candidates)) in
                        format.conversions().zip(args.iter().zip(&candidates).skip(1))
                    {
                        match (conversion.class(), candidates) {
                            (Class::String, Some(literals)) => words.push(number_of(arg, literals)),
                            (Class::String, None) => {
                                words.push(send_string(builder, record, arg, conversion, words.len()))
                            }
                            _ => words.extend(number_words(builder, conversion, arg)),
                        }
                    }
                    builder.call(record, &words)
                });
            }
            builder.give(context.int(32).constant(u32::MAX.into()));
        });
    }
}

/// Sends a string in pieces, and returns its word. `position` tells it from the call's other strings.
fn send_string(builder: &Builder, record: Value, string: Value, conversion: &Conversion, position: usize) -> Value {
    let (module, context) = (builder.module, builder.module.context);
    let (long, byte) = (context.int(64), context.int(8));
    let with = |op, value, number| builder.binary(op, value, long.constant(number));
    let is = |value: Value, other| builder.compare(LLVMIntEQ, value, other);
    let size = context.int(8 * module.size_of(context.pointer(0)) as u32);
    let id = builder.call_named("_Z20get_global_linear_idv", size, &[]);
    id.called().set_convention(FUNCTION_CONVENTION);
    id.set_call_convention(FUNCTION_CONVENTION);
    let key = with(LLVMOr, with(LLVMShl, builder.cast(LLVMZExt, id, long), 12), SENT_STRING | position as u64 & 0xfff);

    let start = builder.block();
    let [head, read, add, send, done] = [(); 5].map(|()| context.add_block(start.function()));
    let is_null = is(string, string.ty().zero());
    builder.branch(is_null, done, head);
    builder.at_end(head);
    let (at, bytes) = (builder.phi(long), builder.phi(long));
    builder.branch(is(at, long.constant(conversion.precision.map_or(u64::MAX, u64::from))), add, read);
    builder.at_end(read);
    let loaded = builder.cast(LLVMZExt, builder.load(byte, builder.offset(byte, string, at)), long);
    builder.jump(add);
    builder.at_end(add);
    let (letter, last_in_piece) = (builder.phi(long), long.constant(7));
    let (place, is_end) = (with(LLVMAnd, at, 7), is(letter, long.zero()));
    let piece = builder.binary(LLVMOr, bytes, builder.binary(LLVMShl, letter, with(LLVMShl, place, 3)));
    let after = with(LLVMAdd, at, 1);
    builder.branch(builder.binary(LLVMOr, is_end, is(place, last_in_piece)), send, head);
    builder.at_end(send);
    builder.call(record, &[long.constant(STRING_PIECE), key, piece]);
    builder.branch(is_end, done, head);
    for (from, index, gathered) in [(start, long.zero(), long.zero()), (add, after, piece), (send, after, long.zero())]
    {
        at.add_incoming(index, from);
        bytes.add_incoming(gathered, from);
    }
    letter.add_incoming(long.zero(), head);
    letter.add_incoming(loaded, read);
    builder.at_end(done);
    builder.select(is_null, long.constant(NO_STRING), key)
}

fn number_words(builder: &Builder, conversion: &Conversion, arg: Value) -> Vec<Value> {
    let (context, (element, count)) = (builder.module.context, elements(arg.ty()));
    let words = (0..count).map(|index| {
        let value = if count > 1 { builder.extract(arg, context.int(32).constant(index.into())) } else { arg };
        let (op, value) = match element.kind() {
            LLVMPointerTypeKind => (LLVMPtrToInt, value),
            LLVMIntegerTypeKind if b"di".contains(&conversion.letter) => (LLVMSExt, value),
            LLVMIntegerTypeKind => (LLVMZExt, value),
            _ => (LLVMBitCast, builder.cast(LLVMFPExt, value, context.double())),
        };
        builder.cast(op, value, context.int(64))
    });
    words.collect()
}
