//! The back end for Intel Gen 7 to 9: from the IR of one work-item to the machine code of a hardware thread.

mod allocate;
mod coalesce;
mod finish;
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

use allocate::{Outcome, Places, Policy, allocate};
use cruller_format::code::intel::{GenCode, Generation, SourceLine};
use cruller_format::code::{Details, KernelCode};
use cruller_format::probes::Probes;
use cruller_format::program::{KernelInfo, SourceLines};
use cruller_format::target::Target;
use cruller_gen_isa::Chip;
use cruller_ir::{Module, Op, Type};
use lower::Lowering;
use machine::{Code, REGISTER};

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
}

impl<'a> Setting<'a> {
    pub fn new(target: &'a Target, generation: Generation, info: &'a KernelInfo, probes: Option<&'a Probes>) -> Self {
        Self { target, info, probes, generation, chip: Chip::ALL[generation as usize] }
    }

    fn address_type(&self) -> Type {
        Type::int(8 * self.generation.pointer_bytes())
    }

    /// The bits of `r0.5` that number the hardware thread.
    fn thread_id_mask(&self) -> u32 {
        [0xff, 0x1ff, 0x3ff, 0x3ff][self.generation as usize]
    }

    /// In registers: what the hardware has, or what a message's offset reaches.
    fn scratch_limit(&self) -> u32 {
        (self.chip.scratch_size(11) / u64::from(REGISTER)).min(1 << 12) as u32
    }

    /// The widths to try, in turn.
    fn widths(&self, module: &Module) -> Vec<u32> {
        let is_forced = ["simd8", "simd16"].into_iter().any(|flag| self.target.debug_flag(flag));
        let is_fixed = is_forced || module.has(Op::is_sub_group) || self.info.required_sub_group_size;
        if is_fixed { vec![module.sub_group_size] } else { vec![16, 8] }
    }
}

/// How hard the code tries to do with few registers.
#[derive(Clone, Copy, PartialEq)]
enum Thrift {
    /// Takes all it can out of loops.
    None,
    /// Leaves the loops and the order as the front end has them.
    AsWritten,
    /// Makes each value as late as it can.
    Reordered,
}

/// Selected code, and what a launch must provide for it.
struct Candidate {
    code: Code,
    state: GenCode,
    width: u32,
    probes: Option<Probes>,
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
    let (program, numbers) = finish::finish(&code, &places);
    let encoded = cruller_gen_isa::encode(setting.chip, &program)
        .unwrap_or_else(|error| panic!("{error}\n{}", cruller_gen_isa::listing(setting.chip, &program)));
    let known = encoded.offsets.iter().zip(numbers).filter_map(|(&offset, line)| {
        lines.lines.get((line as usize).checked_sub(1)?).map(|&(file, number)| SourceLine { offset, file, number })
    });
    (state.lines, state.files) = (known.collect(), lines.files.clone());
    state.lines.dedup_by_key(|line| (line.file, line.number));
    let pressure = lives::pressure(&code, &lives::lives(&code));
    state.registers = pressure.into_iter().max().unwrap_or(0).div_ceil(REGISTER);
    let code = KernelCode {
        image: encoded.bytes,
        lanes: width,
        probes,
        details: Details::Gen(state),
        ..KernelCode::default()
    };
    Ok(Compiled { code, chip: setting.chip })
}

/// Takes the first width and degree of thrift at which the code fits in the registers, or else spills.
fn fit(module: &Module, setting: Setting, observe: Observe) -> Result<(Candidate, Places), String> {
    let mut leanest = None;
    for width in setting.widths(module) {
        let (mut lowering, mut lowered) = (Lowering::new(setting, width), module.clone());
        lowering.lower(&mut lowered, observe)?;
        optimize::simplify(lowered.kernel_mut());
        let mut least = u32::MAX;
        for thrift in [Thrift::None, Thrift::AsWritten, Thrift::Reordered] {
            let mut candidate = select(lowered.clone(), &lowering, thrift, observe)?;
            if setting.target.debug_flag("spill") {
                return spill(candidate, setting, true);
            }
            let most = lives::pressure(&candidate.code, &lives::lives(&candidate.code)).into_iter().max().unwrap_or(0);
            if most <= allocate::AVAILABLE as u32 * REGISTER
                && let Some(places) = schedule_and_allocate(&mut candidate.code, setting.chip)
            {
                return Ok((candidate, places));
            }
            if most < least {
                (least, leanest) = (most, Some(candidate));
            }
        }
    }
    spill(leanest.expect("a width was tried"), setting, false)
}

fn select(mut module: Module, lowering: &Lowering, thrift: Thrift, observe: Observe) -> Result<Candidate, String> {
    match thrift {
        Thrift::None => optimize::lighten_loops(module.kernel_mut(), lowering),
        Thrift::AsWritten => {}
        Thrift::Reordered => optimize::order_by_depth(module.kernel_mut()),
    }
    cruller_passes::close_loops(module.kernel_mut());
    optimize::step_after_testing(module.kernel_mut());
    observe("optimize_gen", &module);
    let (mut code, state) = select::select(module.kernel(), lowering)?;
    tidy::tidy(&mut code);
    let state = GenCode { constants: lowering.constants.clone(), private_bytes: lowering.private_bytes, ..state };
    Ok(Candidate { code, state, width: lowering.width, probes: lowering.probes.clone() })
}

/// Keeps the old order if only that fits.
fn schedule_and_allocate(code: &mut Code, chip: &Chip) -> Option<Places> {
    let place = |code: &Code| {
        [Policy::Spread, Policy::Tight].into_iter().find_map(|policy| match allocate(code, policy) {
            Outcome::Placed(places) => Some(places),
            _ => None,
        })
    };
    let steps = code.steps.clone();
    schedule::schedule(chip, code);
    place(code).or_else(|| {
        code.steps = steps;
        place(code)
    })
}

/// `eagerly` spills whatever lives beyond a few instructions, to test the rare path.
fn spill(mut candidate: Candidate, setting: Setting, eagerly: bool) -> Result<(Candidate, Places), String> {
    let (code, mut used, mut spare) = (&mut candidate.code, 0, 12);
    let mut forced = eagerly.then(|| {
        let lives = lives::lives(code);
        let is_long = |&it: &_| !code.variables[it].never_spills && lives[it].end() > lives[it].start + 3;
        Outcome::Spill(code.variables.keys().filter(is_long).collect(), lives)
    });
    loop {
        let outcome =
            forced.take().unwrap_or_else(|| allocate(code, Policy::Spill { spare: std::mem::take(&mut spare) }));
        match outcome {
            Outcome::Placed(places) => {
                (candidate.state.spills, candidate.state.scratch_bytes) = (used, used * REGISTER);
                return Ok((candidate, places));
            }
            Outcome::Spill(variables, lives) => used = spill::spill(setting.chip, code, variables, &lives, used),
            Outcome::Full => return Err("its arguments leave too few registers".into()),
        }
        if used > setting.scratch_limit() {
            return Err(format!("it needs more than {} bytes of scratch space", setting.scratch_limit() * REGISTER));
        }
    }
}
