//! OpenCL C to an LLVM module.

use crate::files::{Headers, clean};
use crate::link::{Linked, allow_inexactness, finish};
use crate::options::CompileOptions;
use crate::{Error, il, intel, limits, probes};
use cruller_bindings::{Context, Linkage, clang};
use cruller_format::protocol::{Dependency, Failure};
use cruller_format::spirv::is_spirv;
use cruller_format::target::{Machine, Target};

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Folders that exist only in clang's memory: for the program with its headers, and for the language's own header.
const PROGRAM_FOLDER: &str = "/.cruller/program/";
const SYSTEM_FOLDER: &str = "/.cruller/system/";

const MAIN_FILE: &str = "<source>";

/// `-O2` only makes clang keep inline functions and say what it knows; LLVM's passes run later, kernel by kernel.
/// Programs pun types and mix pointers freely, and other drivers let them.
const FIXED_ARGS: &str = "-x cl -O2 -disable-llvm-passes -disable-llvm-verifier \
    -discard-value-names -relaxed-aliasing -fno-builtin -no-enable-noundef-analysis -ffp-contract=on -ferror-limit 20 -nostdsysteminc \
    -nobuiltininc -finclude-default-header -fdeclare-opencl-builtins -D__ENDIAN_LITTLE__=1 \
    -Wno-error=incompatible-pointer-types -Wno-error=int-conversion";

pub struct Source<'a> {
    pub text: &'a [u8],
    pub options: &'a [u8],
    /// Name and text.
    pub headers: Vec<(&'a [u8], &'a [u8])>,
    /// Whether to go on to an executable.
    pub link: bool,
}

/// Relative paths start at the working directory. Warnings go to `log`.
pub fn compile(source: &Source, target: &Target, log: &mut String) -> Result<(Linked, Option<Vec<Dependency>>), Error> {
    limits::check_bytes("the source", source.text.len() as u64, limits::FILE_MIB)?;
    if is_spirv(source.text) {
        return Ok((il::translate(source, target, log)?, Some(Vec::new())));
    }
    let options = CompileOptions::parse(source.options)?;
    if options.version > target.opencl_version {
        return Err(String::from("the device does not have this version of OpenCL C").into());
    }
    let place = |folder: &str, name: &[u8]| {
        Path::new(folder).join(OsStr::from_bytes(name)).into_os_string().into_encoded_bytes()
    };
    let mut files = vec![
        (place(PROGRAM_FOLDER, MAIN_FILE.as_bytes()), clean(source.text)),
        (place(SYSTEM_FOLDER, b"opencl-c-base.h"), clang::BASE_HEADER.into()),
    ];
    files.extend(source.headers.iter().map(|&(name, text)| (place(PROGRAM_FOLDER, name), clean(text))));

    let context = Context::default();
    let mut headers = Headers::default();
    let mut read = |path: &[u8]| headers.read(path);
    let mut args = clang_args(&options, target);
    let mut outcome = clang::compile(&context, &args, &files, &mut read, limits::TOKENS);
    // Few programs call these, so only those that do read their declarations.
    if outcome.log.contains("'intel_sub_group_") && target.extensions.iter().any(|name| name == "cl_intel_subgroups") {
        let header = place(SYSTEM_FOLDER, b"intel_subgroups.h");
        args.extend([c"-include".into(), CString::new(header.clone()).expect("the path has no NUL")]);
        files.push((header, include_bytes!("intel_subgroups.h").into()));
        outcome = clang::compile(&context, &args, &files, &mut read, limits::TOKENS);
    }
    *log += &shown_path(&outcome.log);
    let failure = if outcome.bad_arguments { Failure::Options } else { Failure::Program };
    let module = outcome.module.ok_or(Error { failure, message: String::new() })?;

    // C99 leaves an `inline` function undefined unless some unit says `extern`, which programs do not expect.
    for function in module.functions().filter(|function| function.linkage() == Linkage::LLVMAvailableExternallyLinkage)
    {
        function.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
    }
    if target.profile {
        probes::mark_lines(&module);
    }
    allow_inexactness(&module, &options);
    let mut warnings = String::new();
    let linked = finish(&module, source.link, target, &mut warnings)?;
    let has_option = |name: &str| options.clang.iter().any(|option| option == name.as_bytes());
    if !warnings.is_empty() && !has_option("-w") {
        *log += &warnings;
        if has_option("-Werror") {
            return Err("-Werror makes these warnings errors".to_string().into());
        }
    }
    Ok((linked, (!outcome.saw_date_or_time).then(|| headers.dependencies())))
}

/// Text without the folders that exist only in clang's memory.
pub(crate) fn shown_path(text: &str) -> String {
    text.replace(PROGRAM_FOLDER, "").replace(SYSTEM_FOLDER, "")
}

fn clang_args(options: &CompileOptions, target: &Target) -> Vec<CString> {
    let mut args: Vec<String> = FIXED_ARGS.split_whitespace().map(String::from).collect();
    args.push(format!(
        "-triple={}-unknown-unknown",
        if target.machine.pointer_bytes() == 4 { "spir" } else { "spir64" }
    ));
    args.extend(
        intel::CLANG_ARGS.split_whitespace().filter(|_| matches!(target.machine, Machine::Gen(_))).map(String::from),
    );
    args.extend(probes::CLANG_ARGS.split_whitespace().filter(|_| target.profile).map(String::from));
    args.push(target.extensions.iter().fold("-cl-ext=-all".into(), |list, name| list + ",+" + name));
    // Clang defines only the extensions that it knows, and some of them only from OpenCL C 2.0.
    let is_extension = |name: &&String| {
        ["cl_", "__opencl_c_integer_dot_product", "__opencl_c_ext_"].iter().any(|start| name.starts_with(start))
    };
    args.extend(target.extensions.iter().filter(is_extension).map(|name| format!("-D{name}=1")));
    if target.extensions.iter().any(|name| name == "__opencl_c_images") {
        args.push("-D__IMAGE_SUPPORT__=1".into());
    }
    args.extend([format!("-D__OPENCL_VERSION__={}", target.opencl_version), "-DCL_VERSION_3_1=310".into()]);
    // Clang compiles OpenCL C 3.1 as 3.0, to which it adds only what the device's extensions have.
    if options.version == 310 {
        args.extend(["-U__OPENCL_C_VERSION__".into(), "-D__OPENCL_C_VERSION__=310".into()]);
    }
    args.extend([
        format!("-I{PROGRAM_FOLDER}"),
        format!("-isystem{SYSTEM_FOLDER}"),
        format!("{PROGRAM_FOLDER}{MAIN_FILE}"),
    ]);
    let args = args.into_iter().map(String::into_bytes).chain(options.clang.iter().cloned()).chain(["-I.".into()]);
    args.map(|arg| CString::new(arg).expect("the options were a C string")).collect()
}
