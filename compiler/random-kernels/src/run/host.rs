//! Runs a case as a host program, which shares nothing with cruller but clang's parser.
//!
//! Undefined arithmetic traps there, which also checks the generator.

use crate::case::{Argument, Case};
use crate::generate::NO_CONTRACTION;
use crate::types::{Scalar, Type};
use std::fs::File;
use std::path::Path;
use std::process::Command;

pub fn can_run(case: &Case) -> bool {
    case.source.contains(NO_CONTRACTION) && !case.source.contains("_non_uniform_")
}

pub fn run(case: &Case, scratch: &Path) -> Result<Vec<u8>, String> {
    let buffers = case.launch.initial_buffers();
    super::write(&scratch.join("kernel.cl"), kernel(case, &buffers))?;
    super::write(&scratch.join("main.c"), include_str!("host.c"))?;
    super::write(&scratch.join("buffers"), buffers.concat())?;
    let clang =
        |flags: &str| super::output(Command::new("clang-22").current_dir(scratch).args(flags.split_whitespace()));
    clang(&format!("-c -w -Wno-int-conversion -O0 -cl-opt-disable -fPIE {} kernel.cl {CHECKS}", case.launch.options))?;
    clang("main.c kernel.o -lm -o host")?;
    let range = case.launch.range();
    let sizes = [range.offset, range.global, range.local].concat().into_iter().map(|size| size.to_string());
    let input = File::open(scratch.join("buffers")).map_err(|error| error.to_string())?;
    super::output(Command::new(scratch.join("host")).args(sizes).stdin(input))
}

const CHECKS: &str = "-fsanitize=signed-integer-overflow,integer-divide-by-zero,array-bounds -fsanitize-trap=all";

/// The kernel, with the built-ins before it and after it the function that `host.c` calls.
fn kernel(case: &Case, buffers: &[Vec<u8>]) -> String {
    let mut text = include_str!("host_builtins.h").to_string();
    for ty in Scalar::ALL.into_iter().flat_map(|scalar| Type::WIDTHS.map(|width| scalar.times(width))) {
        let Type { scalar, width } = ty;
        let convert =
            |to: Type| if width == 1 { format!("(({to})(x))") } else { format!("__builtin_convertvector(x, {to})") };
        text += &format!("#define convert_{ty}(x) {}\n", convert(ty));
        if !scalar.is_float() {
            let ([low, high], exact) = (
                [*scalar.range().start(), *scalar.range().end()].map(|end| scalar.literal(end)),
                convert(ty.with(Scalar::Double)),
            );
            text += &format!("#define convert_{ty}_sat(x) SATURATE({exact}, {ty}, {scalar}, {width}, {low}, {high})\n");
        }
    }
    for (scope, bound) in [("work", "WORK"), ("sub", "SUB")] {
        let end = format!("{bound}_END");
        for (kind, end) in
            [("reduce", &*end), ("scan_inclusive", "host_linear_id() + 1"), ("scan_exclusive", "host_linear_id()")]
        {
            for (op, sign) in [("add", '+'), ("min", '<'), ("max", '>')] {
                text +=
                    &format!("#define {scope}_group_{kind}_{op}(x) host_combine(x, '{sign}', {bound}_START, {end})\n");
            }
        }
    }
    let argument = |(position, argument): (usize, &Argument)| match *argument {
        Argument::Buffer(..) | Argument::Alias => {
            format!("buffers + {}", buffers[..case.launch.buffer_index(position)].iter().map(Vec::len).sum::<usize>())
        }
        Argument::Integer(scalar, number) => scalar.literal(number.into()),
        Argument::Local(_) => format!("locals + {position} * 16384"),
    };
    let arguments: Vec<_> = case.launch.arguments.iter().enumerate().map(argument).collect();
    let call = format!("k({});", arguments.join(", "));
    text + &case.source + &format!("void work_item(size_t buffers, size_t locals) {{ {call} }}\n")
}
