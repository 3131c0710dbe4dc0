//! What each request goes through. Each kind of device has a module for what follows the import.

mod cpu;
mod intel;
mod ptx;

use crate::observer::Observer;
use cruller_format::code::{KernelCode, Specialization};
use cruller_format::protocol::{Emit, Job, Output, Reply, Request};
use cruller_format::target::{Machine, Target};
use cruller_frontend::{Error, Linked, Source};

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

/// What a back end is asked to make of a kernel: [`Output::Code`], or its assembly as [`Output::Text`].
struct Generation<'a, 'target> {
    target: &'target Target,
    known: Option<&'a Specialization>,
    wants_text: bool,
    observer: &'a mut Observer<'target>,
}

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

fn kernel<'target>(
    bitcode: &[u8],
    name: &str,
    target: &'target Target,
    known: Option<&Specialization>,
    emit: Emit,
    observer: &mut Observer<'target>,
) -> Result<Output, Error> {
    let start = Instant::now();
    let mut kernel = cruller_frontend::import_kernel(bitcode, name, target, known, &mut |stage, module| {
        observer.stage(stage, module)
    })?;
    observer.pass("import", &kernel.module);
    if emit == Emit::Ir {
        return Ok(Output::Text(kernel.module.to_string()));
    }

    if emit == Emit::Survey {
        let worth_fixing = survey(&mut kernel);
        return Ok(Output::Code(KernelCode { worth_fixing, ..KernelCode::default() }));
    }

    let request = Generation { target, known, wants_text: emit == Emit::Assembly, observer };
    let output = match target.machine {
        Machine::X86(level) => cpu::generate(kernel, level, request)?,
        Machine::Gen(generation) => intel::generate(kernel, generation, request)?,
        Machine::Ptx(capability) => ptx::generate(kernel, capability, request)?,
    };
    observer.stage("generate", &"");
    Ok(match output {
        Output::Code(code) => Output::Code(KernelCode { compile_micros: start.elapsed().as_micros() as u64, ..code }),
        text => text,
    })
}

/// Leaves the kernel reducible.
fn survey(kernel: &mut cruller_frontend::Kernel) -> Vec<u32> {
    kernel.module.functions.values_mut().for_each(cruller_passes::make_reducible);
    cruller_passes::analysis::worth_fixing(&kernel.module, &kernel.info)
}
