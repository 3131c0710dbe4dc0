//! Compiles the C++ shim, and links only the parts of clang and LLVM that the compiler uses, statically.

use std::process::Command;

const CLANG: &str = "CodeGen Frontend Driver Options Parse Serialization Sema APINotes AnalysisLifetimeSafety Analysis \
                     ASTMatchers Edit AST Lex Support Basic";
const LLVM: &str = "x86 nvptx passes linker bitwriter option frontendopenmp frontenddriver frontendhlsl coverage lto \
                    windowsdriver plugins";

fn main() {
    println!("cargo:rerun-if-changed=src/shim.cpp");
    println!("cargo:rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let prefix = std::env::var("LLVM_SYS_221_PREFIX").unwrap_or("/usr/lib/llvm-22".into());
    let config = |args: &str| {
        let output = Command::new(format!("{prefix}/bin/llvm-config")).args(args.split_whitespace()).output();
        let output = output.expect("LLVM 22 is not installed; scripts/demo installs it");
        String::from_utf8(output.stdout).unwrap()
    };

    let mut shim = cc::Build::new();
    for flag in config("--cxxflags").split_whitespace() {
        shim.flag(flag);
    }
    shim.cpp(true).file("src/shim.cpp").opt_level(1).debug(false).warnings(false).compile("shim");

    println!("cargo:rustc-env=CLANG_HEADERS={prefix}/lib/clang/22/include");
    println!("cargo:rustc-link-search=native={prefix}/lib");
    let clang = CLANG.split_whitespace().map(|name| format!("clang{name}"));
    let llvm = config(&format!("--link-static --libs {LLVM}"));
    for library in clang.chain(llvm.split_whitespace().map(|flag| flag.trim_start_matches("-l").into())) {
        println!("cargo:rustc-link-lib=static:-bundle={library}");
    }
    for library in ["z", "zstd"] {
        println!("cargo:rustc-link-lib={library}");
    }
}
