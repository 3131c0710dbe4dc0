//! The back end for Intel Gen 7 to 9: from the IR of one work-item to the machine code of a hardware thread.

mod allocate;
mod coalesce;
mod finish;
mod fit;
mod inputs;
mod lives;
mod lower;
mod machine;
mod optimize;
mod schedule;
mod select;
mod spill;
mod structure;
mod tidy;
mod views;

use cruller_format::code::intel::{Generation, SourceLine};
use cruller_format::code::{Details, KernelCode};
use cruller_format::probes::Probes;
use cruller_format::program::{KernelInfo, SourceLines};
use cruller_format::target::Target;
use cruller_gen_isa::Chip;
use cruller_ir::{Module, Type};
use fit::{Candidate, fit};
use machine::REGISTER;

/// Sees the module after each pass.
pub type Observe<'a> = &'a mut dyn FnMut(&str, &Module);

/// What a kernel is compiled for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub target: &'a Target,
    pub info: &'a KernelInfo,
    /// The front end's table, if the kernel is to be profiled.
    probes: Option<&'a Probes>,
    generation: Generation,
    chip: &'static Chip,
    /// Buffers are reached by address, since a surface has nothing before its start.
    pub is_stateless: bool,
}

impl<'a> Setting<'a> {
    pub fn new(target: &'a Target, generation: Generation, info: &'a KernelInfo, probes: Option<&'a Probes>) -> Self {
        Self {
            target,
            info,
            probes,
            generation,
            chip: Chip::ALL[generation as usize],
            is_stateless: target.debug_flag("stateless"),
        }
    }

    fn address_type(&self) -> Type {
        Type::int(8 * self.generation.pointer_bytes())
    }

    /// The bits of `r0.5` that number the hardware thread.
    fn thread_id_mask(&self) -> u32 {
        [0xff, 0x1ff, 0x3ff, 0x3ff][self.generation as usize]
    }
}

pub struct Compiled {
    pub code: KernelCode,
    chip: &'static Chip,
}

impl Compiled {
    pub fn assembly(&self, name: &str) -> String {
        let listing =
            cruller_gen_isa::disassemble(self.chip, &self.code.image).expect("what was encoded can be decoded");
        format!("// {name}\n{listing}")
    }
}

/// The kernel must have no calls. An error says what the kernel asks that the device lacks.
pub fn compile(module: &Module, lines: &SourceLines, setting: Setting, observe: Observe) -> Result<Compiled, String> {
    let (Candidate { code, mut state, width, probes }, places) = fit(module, setting, observe)?;
    let (program, numbers) = finish::finish(setting.chip, &code, &places);
    let encoded = cruller_gen_isa::encode(setting.chip, &program)
        .map_err(|error| format!("{error}: {}", program[error.index].text(setting.chip).trim()))?;
    let known = encoded.offsets.iter().zip(numbers).filter_map(|(&offset, line)| {
        lines.lines.get((line as usize).checked_sub(1)?).map(|&(file, number)| SourceLine { offset, file, number })
    });
    (state.lines, state.files) = (known.collect(), lines.files.clone());
    state.lines.dedup_by_key(|line| (line.file, line.number));
    state.registers = lives::most_in_use(&code).div_ceil(REGISTER);
    let code = KernelCode {
        image: encoded.bytes,
        lanes: width,
        probes,
        details: Details::Gen(Box::new(state)),
        ..KernelCode::default()
    };
    Ok(Compiled { code, chip: setting.chip })
}
