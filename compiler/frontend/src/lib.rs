//! The front end: compiles and links programs as LLVM modules for SPIR, and imports one kernel at a time.
//!
//! A program's module stays close to its source, and holds no built-in function. It is the portable part of a
//! program binary, so later releases must be able to import it.

mod call_graph;
mod choices;
mod collectives;
mod data;
mod entry;
mod files;
mod gpu;
mod il;
mod import;
mod intel;
mod kernel_info;
mod library;
mod limits;
mod link;
mod optimize;
mod options;
mod printf;
mod probes;
mod size_type;
mod slots;
mod source;

use cruller_bindings::Context;
use cruller_format::code::Specialization;
use cruller_format::probes::Probes;
use cruller_format::program::{KernelInfo, SourceLines};
use cruller_format::protocol::Failure;
use cruller_format::target::{Machine, Target};
use cruller_ir::Space;

pub use link::{Linked, link};
pub use source::{Source, compile};

#[derive(Debug)]
pub struct Error {
    pub failure: Failure,
    /// For the build log.
    pub message: String,
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self { failure: Failure::Program, message: format!("error: {cause}\n") }
    }
}

pub struct Kernel {
    /// One work-item. Its parameters are the kernel's arguments; structs and images come as constant pointers.
    pub module: cruller_ir::Module,
    /// All but the sizes of memory.
    pub info: KernelInfo,
    /// With the lines and flows that the module's instructions name.
    pub probes: Option<Probes>,
    /// What the lines of the module's instructions stand for.
    pub lines: SourceLines,
}

/// Imports a kernel of an executable's module. `observe` sees the LLVM module after each stage.
pub fn import_kernel(
    bitcode: &[u8],
    name: &str,
    target: &Target,
    specialization: Option<&Specialization>,
    observe: &mut dyn FnMut(&str, &dyn std::fmt::Display),
) -> Result<Kernel, Error> {
    let context = Context::default();
    let entry::Extracted { module, info, probes, lines } =
        entry::extract(&context, bitcode, name, specialization, target)?;
    let is_gen = matches!(target.machine, Machine::Gen(_));
    if probes.is_none() && !is_gen {
        module.strip_lines();
    }
    observe("extract", &module);
    slots::branch_over_samplers(&module);
    if target.machine.pointer_bytes() == 4 {
        size_type::widen_calls(&module);
    }
    if let Machine::Ptx(_) = target.machine {
        gpu::use_estimates(&module);
    }
    library::link_builtins(&module, target.machine.library_prefixes())?;
    collectives::fix_sub_group_size(&module, info.sub_group_size);
    observe("link_builtins", &module);
    if is_gen {
        intel::before_optimizing(&module);
    }
    optimize::optimize(&module, target, &info, specialization)?;
    if is_gen {
        intel::after_optimizing(&module)?;
    }
    if target.machine.is_gpu() {
        gpu::fence_atomics(&module);
    }
    observe("optimize", &module);
    let (numbers, lines) = match &probes {
        Some(probes) => (lines, probes.source_lines()),
        None => probes::Lines::of_module(&module),
    };
    Ok(Kernel { module: import::import(&module, info.sub_group_size, &numbers)?, info, probes, lines })
}

/// SPIR's address spaces, by their numbers.
const SPACES: [Space; 5] = [Space::Private, Space::Global, Space::Constant, Space::Local, Space::Generic];

fn space_of(pointer: cruller_bindings::Value) -> Space {
    SPACES[pointer.ty().address_space() as usize]
}

fn number_of(space: Space) -> u32 {
    SPACES.iter().position(|&known| known == space).expect("every space has a number") as u32
}
