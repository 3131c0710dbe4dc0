//! What each request goes through.

use crate::observer::Observer;
use cruller_cpu_backend::Setting;
use cruller_format::code::{KernelCode, Specialization};
use cruller_format::protocol::{Emit, Job, Output, Reply, Request};
use cruller_format::target::{Machine, Target};
use cruller_frontend::{Error, Linked, Source};
use cruller_llvm::{Effort, X86};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

pub fn answer(request: &Request) -> Reply {
    let mut log = String::new();
    let result = run(request, &mut log).map_err(|error| {
        log += &error.message;
        error.failure
    });
    Reply { log, result }
}

fn run(Request { target, job }: &Request, log: &mut String) -> Result<Output, Error> {
    let mut observer = Observer::new(target);
    let (Linked { bitcode, info }, dependencies) = match job {
        Job::Compile { source, options, headers, directory, link } => {
            // If the application's folder is gone, no relative path names a file.
            let folders = [OsStr::from_bytes(directory), OsStr::new("/proc/self/fdinfo")];
            folders.into_iter().find_map(|folder| std::env::set_current_dir(folder).ok());
            let headers = headers.iter().map(|(name, text)| (&name[..], &text[..])).collect();
            cruller_frontend::compile(&Source { text: source, options, headers, link: *link }, target, log)?
        }
        Job::Link { modules, options } => {
            let modules: Vec<_> = modules.iter().map(|module| &module[..]).collect();
            (cruller_frontend::link(&modules, options, target, log)?, Some(Vec::new()))
        }
        Job::Kernel { module, name, specialization, emit } => {
            return kernel(module, name, target, specialization.as_ref(), *emit, &mut observer);
        }
    };
    observer.stage("front end", &"");
    Ok(Output::Module { module: bitcode.into(), info, dependencies })
}

fn kernel(
    bitcode: &[u8],
    name: &str,
    target: &Target,
    known: Option<&Specialization>,
    emit: Emit,
    observer: &mut Observer,
) -> Result<Output, Error> {
    let start = Instant::now();
    let kernel = cruller_frontend::import_kernel(bitcode, name, target, known, &mut |stage, module| {
        observer.stage(stage, module)
    })?;
    observer.pass("import", &kernel.module);
    if emit == Emit::Ir {
        return Ok(Output::Text(kernel.module.to_string()));
    }

    let Machine::X86(level) = target.machine;
    let setting = Setting { target, info: &kernel.info, known };
    let (module, code) = cruller_cpu_backend::lower(kernel.module, kernel.probes, setting, &mut |pass, module| {
        observer.pass(pass, module)
    });
    let effort = match (known, code.lanes) {
        (None, _) => Effort::Hasty,
        (_, 1) => Effort::Scalars,
        _ => Effort::Vectors,
    };
    let back_end = X86 { level, effort, verify: target.debug_flag("verify") };
    if emit == Emit::Assembly || target.debug_flag("asm") {
        let assembly = back_end.assembly(&module, &mut |_, _| {})?;
        if emit == Emit::Assembly {
            return Ok(Output::Text(assembly));
        }
        eprintln!("{assembly}");
    }
    let code = back_end.code(&module, code, &mut |stage, module| observer.stage(stage, module))?;
    observer.stage("generate", &"");
    Ok(Output::Code(KernelCode { compile_micros: start.elapsed().as_micros() as u64, ..code }))
}
