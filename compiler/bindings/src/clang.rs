//! Runs clang's front end in this process.

use crate::handles::{Bytes, ToRaw};
use crate::{Context, Module};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use std::borrow::Cow;
use std::ffi::{CString, c_char, c_void};

/// The types and macros of OpenCL C, which `-finclude-default-header` looks for as `opencl-c-base.h`.
pub const BASE_HEADER: &[u8] = include_bytes!(concat!(env!("CLANG_HEADERS"), "/opencl-c-base.h"));

type Reader<'a> = &'a mut dyn FnMut(&[u8]) -> Option<Vec<u8>>;

struct Host<'a> {
    log: String,
    read: Reader<'a>,
    last_read: Option<Vec<u8>>,
}

#[repr(C)]
struct Compilation {
    host: *mut c_void,
    add_to_log: unsafe extern "C" fn(*mut c_void, Bytes),
    read_file: unsafe extern "C" fn(*mut c_void, Bytes) -> Bytes,
    most_tokens: u64,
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

unsafe extern "C" fn add_to_log(host: *mut c_void, text: Bytes) {
    // SAFETY: the shim hands back the host of `compile`, and a string of its own.
    let (host, text) = unsafe { (&mut *host.cast::<Host>(), std::slice::from_raw_parts(text.data, text.size)) };
    host.log += &String::from_utf8_lossy(text);
}

unsafe extern "C" fn read_file(host: *mut c_void, path: Bytes) -> Bytes {
    // SAFETY: as above.
    let (host, path) = unsafe { (&mut *host.cast::<Host>(), std::slice::from_raw_parts(path.data, path.size)) };
    host.last_read = (host.read)(path);
    host.last_read.as_deref().map_or(Bytes { data: std::ptr::null(), size: 0 }, Bytes::from)
}

pub struct Outcome<'c> {
    pub module: Option<Module<'c>>,
    pub log: String,
    pub bad_arguments: bool,
    pub saw_date_or_time: bool,
}

/// Runs `clang -cc1`. `files` (absolute path and text) hide those on disk, and `read` gives the text of each path on
/// disk that clang looks at. Past `most_tokens` the process ends, with a message.
pub fn compile<'c>(
    context: &'c Context,
    args: &[CString],
    files: &[(Vec<u8>, Cow<[u8]>)],
    read: Reader,
    most_tokens: u64,
) -> Outcome<'c> {
    let args: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    let files: Vec<[Bytes; 2]> = files.iter().map(|(path, text)| [path[..].into(), text[..].into()]).collect();
    let mut host = Host { log: String::new(), read, last_read: None };
    let (bad_arguments, saw_date_or_time) = Default::default();
    let mut compilation = Compilation {
        host: (&raw mut host).cast(),
        add_to_log,
        read_file,
        most_tokens,
        bad_arguments,
        saw_date_or_time,
    };
    // SAFETY: everything that the pointers name lives through the call.
    let raw = unsafe {
        cruller_clang(context.raw(), args.as_ptr(), args.len(), files.as_ptr(), files.len(), &mut compilation)
    };
    Outcome {
        module: (!raw.is_null()).then(|| Module { raw, context }),
        log: host.log,
        bad_arguments: compilation.bad_arguments,
        saw_date_or_time: compilation.saw_date_or_time,
    }
}
