//! SPIR-V to an LLVM module.

use crate::link::{Linked, allow_inexactness, finish};
use crate::options::CompileOptions;
use crate::{Error, Source};
use cruller_bindings::Context;
use cruller_format::spirv;
use cruller_format::target::Target;

/// Options for the preprocessor and the language are checked, and have no effect.
pub fn translate(source: &Source, target: &Target, log: &mut String) -> Result<Linked, Error> {
    let options = CompileOptions::parse(source.options)?;
    let has = |name: &str| options.clang.iter().any(|option| option == name.as_bytes());
    let (arg_names, uniform_groups) = (has("-cl-kernel-arg-info"), has("-cl-uniform-work-group-size"));
    let (context, il) = (Context::default(), spirv::Module::read(source.text)?);
    let module = cruller_spirv::translate(&context, &il, target, cruller_spirv::Options { arg_names, uniform_groups })?;
    allow_inexactness(&module, &options);
    finish(&module, source.link, target, log)
}
