//! Runs clang's front end in this process.

use crate::handles::{Bytes, ToRaw};
use crate::{Context, Module};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use std::ffi::{CString, c_char, c_void};

/// The types and macros of OpenCL C, which `-finclude-default-header` looks for as `opencl-c-base.h`.
pub const BASE_HEADER: &[u8] = include_bytes!(concat!(env!("CLANG_HEADERS"), "/opencl-c-base.h"));

type Sink<'a> = &'a mut dyn FnMut(&[u8]);

#[repr(C)]
struct Compilation {
    log: *mut c_void,
    paths: *mut c_void,
    add_to_log: extern "C" fn(*mut c_void, Bytes),
    add_path: extern "C" fn(*mut c_void, Bytes),
    bad_arguments: bool,
    saw_date_or_time: bool,
}

unsafe extern "C" {
    fn cruller_clang(
        context: LLVMContextRef,
        args: *const *const c_char,
        arg_count: usize,
        files: *const [Bytes; 2],
        file_count: usize,
        compilation: *mut Compilation,
    ) -> LLVMModuleRef;
}

extern "C" fn feed(sink: *mut c_void, item: Bytes) {
    // SAFETY: the shim hands back one of the sinks of `compile`, and a string of its own.
    unsafe { (*sink.cast::<Sink>())(std::slice::from_raw_parts(item.data, item.size)) }
}

pub struct Outcome<'c> {
    pub module: Option<Module<'c>>,
    pub log: String,
    pub bad_arguments: bool,
    pub saw_date_or_time: bool,
}

/// Runs `clang -cc1`. `files` (absolute path and text) hide those on disk; `watch` hears of each path on disk
/// just before clang looks at it.
pub fn compile<'c>(context: &'c Context, args: &[CString], files: &[(Vec<u8>, &[u8])], mut watch: Sink) -> Outcome<'c> {
    let args: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    let files: Vec<[Bytes; 2]> = files.iter().map(|(path, text)| [path.as_slice().into(), (*text).into()]).collect();
    let mut log = String::new();
    let mut add_to_log: Sink = &mut |text| log += &String::from_utf8_lossy(text);
    let mut compilation = Compilation {
        log: (&raw mut add_to_log).cast(),
        paths: (&raw mut watch).cast(),
        add_to_log: feed,
        add_path: feed,
        bad_arguments: false,
        saw_date_or_time: false,
    };
    // SAFETY: everything that the pointers name lives through the call.
    let raw = unsafe {
        cruller_clang(context.raw(), args.as_ptr(), args.len(), files.as_ptr(), files.len(), &mut compilation)
    };
    Outcome {
        module: (!raw.is_null()).then(|| Module { raw, context }),
        log,
        bad_arguments: compilation.bad_arguments,
        saw_date_or_time: compilation.saw_date_or_time,
    }
}
