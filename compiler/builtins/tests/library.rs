//! The library against clang's declarations, and against what the front end can import.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use cruller_builtins::{bitcode_for, symbols};

const FEATURES: &str = "cl_khr_fp16 cl_khr_fp64 __opencl_c_fp64 __opencl_c_int64 cl_khr_byte_addressable_store \
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics \
    cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics cl_khr_int64_extended_atomics \
    __opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device \
    __opencl_c_atomic_scope_all_devices cl_khr_extended_bit_ops cl_khr_integer_dot_product \
    __opencl_c_integer_dot_product_input_4x8bit __opencl_c_integer_dot_product_input_4x8bit_packed \
    cl_ext_float_atomics __opencl_c_ext_fp32_global_atomic_add __opencl_c_ext_fp32_local_atomic_add \
    __opencl_c_ext_fp32_global_atomic_min_max __opencl_c_ext_fp32_local_atomic_min_max \
    __opencl_c_ext_fp64_global_atomic_add __opencl_c_ext_fp64_local_atomic_add \
    __opencl_c_ext_fp64_global_atomic_min_max __opencl_c_ext_fp64_local_atomic_min_max \
    __opencl_c_images __opencl_c_read_write_images __opencl_c_3d_image_writes cl_khr_3d_image_writes \
    cl_khr_depth_images __opencl_c_subgroups __opencl_c_work_group_collective_functions cl_khr_subgroup_ballot \
    cl_khr_subgroup_clustered_reduce cl_khr_subgroup_extended_types cl_khr_subgroup_non_uniform_arithmetic \
    cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_rotate cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative";

/// The header declares private atomics by mistake, and the front end lowers printf itself.
const NOT_IN_THE_LIBRARY: [&str; 2] = ["__private atomic_", "printf"];

const INTRINSICS: &str = "fma fmuladd sqrt fabs copysign floor ceil trunc rint roundeven minnum maxnum smin smax umin \
    umax abs ctpop ctlz cttz fshl fshr bswap bitreverse sadd.sat uadd.sat ssub.sat usub.sat fptosi.sat fptoui.sat \
    is.fpclass lifetime";

fn run(tool: &str, arguments: &str, input: &[u8]) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let mut command = Command::new(Path::new(env!("LLVM_TOOLS")).join(tool));
    let output = command.args(arguments.split_whitespace()).stdin(file).output().unwrap();
    assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The names in a module's text that follow `keyword`, which is `declare` or `define`.
fn functions<'a>(text: &'a str, keyword: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter(move |line| line.starts_with(keyword))
        .filter_map(|line| line.split_once('@')?.1.split('(').next())
}

/// A call with exactly the parameter types of a line of clang's AST dump, if that line declares a function.
fn caller(number: usize, line: &str) -> Option<String> {
    let mut parts = line.split_once("-FunctionDecl ")?.1.split('\'');
    let name = parts.next()?.split_whitespace().last()?;
    let types = parts.next()?.split_once('(')?.1.rsplit_once(')')?.0;
    let types: Vec<_> = types.split(", ").filter(|&name| !["void", "", "..."].contains(&name)).collect();
    let arguments: Vec<_> = (0..types.len()).map(|index| format!("a{index}")).collect();
    let parameters: Vec<_> = types.iter().zip(&arguments).map(|(kind, name)| format!("{kind} {name}")).collect();
    Some(format!("void call{number}({}) {{ {name}({}); }}\n", parameters.join(", "), arguments.join(", ")))
}

/// Calls whatever `opencl-c.h` declares, under the front end's way of declaring it, which mangles a few differently.
fn check_complete(standard: &str, more_features: &str) {
    let features: String = FEATURES.split_whitespace().map(|name| format!(",+{name}")).collect();
    let flags = format!(
        "-cc1 -triple spir64 -x cl -w -ferror-limit 3 -fshow-overloads=best -cl-std={standard} -cl-ext=-all{features}{more_features} -D__IMAGE_SUPPORT__ \
         -internal-isystem {}/../lib/clang/22/include -finclude-default-header",
        env!("LLVM_TOOLS")
    );
    let declarations = run("clang", &format!("{flags} -ast-dump"), b"");
    let mut source = String::from("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    let wanted = declarations.lines().filter(|line| !NOT_IN_THE_LIBRARY.iter().any(|name| line.contains(name)));
    source.extend(wanted.enumerate().filter_map(|(number, line)| caller(number, line)));
    let flags = format!("{flags} -fdeclare-opencl-builtins -disable-llvm-passes -emit-llvm -o -");
    let module = run("clang", &flags, source.as_bytes());

    let called: Vec<_> = functions(&module, "declare").collect();
    assert!(called.len() > 9000, "only {} functions were called", called.len());
    let missing: Vec<_> = called.into_iter().filter(|symbol| bitcode_for(symbol).is_none()).collect();
    assert!(missing.is_empty(), "not defined: {missing:?}");
}

#[test]
fn defines_opencl_c_1_2() {
    check_complete("CL1.2", "");
}

#[test]
fn defines_opencl_c_3_0_with_named_address_spaces() {
    check_complete("CL3.0", "");
}

#[test]
fn defines_opencl_c_3_0_with_the_generic_address_space() {
    check_complete("CL3.0", ",+__opencl_c_generic_address_space");
}

#[test]
fn shards_hold_their_symbols_and_only_what_the_front_end_imports() {
    let shards: BTreeSet<_> = symbols().map(|symbol| bitcode_for(symbol).unwrap()).collect();
    for shard in shards {
        let text = run("llvm-dis", "", shard);
        let defined: BTreeSet<_> = functions(&text, "define linkonce_odr").collect();
        for symbol in symbols().filter(|symbol| std::ptr::eq(bitcode_for(symbol).unwrap(), shard)) {
            assert!(defined.contains(symbol), "{symbol} is not in its shard");
        }
        for callee in functions(&text, "declare") {
            let known = match callee.strip_prefix("llvm.") {
                Some(rest) => INTRINSICS.split_whitespace().any(|name| rest.starts_with(&format!("{name}."))),
                None => callee.contains("__cruller_") || bitcode_for(callee).is_some(),
            };
            assert!(known, "{callee} is called beside {:?}", defined.first());
        }
        for word in [" frem ", " fptosi ", " fptoui ", " i128 ", "!fpmath", "optnone", "target-features"] {
            assert!(!text.contains(word), "{word} occurs beside {:?}", defined.first());
        }
    }
}

#[test]
fn other_names_are_unknown() {
    for symbol in ["", "sin", "_Z3sinf_", "~"] {
        assert_eq!(bitcode_for(symbol), None);
    }
}
