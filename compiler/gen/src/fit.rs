//! Finds the fastest form of a kernel that fits in the registers.

use crate::allocate::{AVAILABLE, Outcome, Places, Policy, allocate};
use crate::lower::Lowering;
use crate::machine::{Code, REGISTER};
use crate::{Observe, Setting, lives, optimize, schedule, select, spill, tidy};
use cruller_format::code::intel::GenCode;
use cruller_format::probes::Probes;
use cruller_gen_isa::Chip;
use cruller_ir::{Module, Op};

/// The registers that are left for the allocator's holes, where the code may choose how many it uses.
const MARGIN: u32 = 12;

/// How hard the code tries to do with few registers. Each degree is tried in turn.
#[derive(Clone, Copy, PartialEq)]
enum Thrift {
    /// Takes all it can out of loops.
    None,
    /// Puts enough of that back, of what takes one addition.
    Measured,
    /// Takes nothing more out than the front end has, and puts all such things back.
    Lean,
    /// Also makes each value as late as it can.
    Reordered,
}

/// Selected code, and what a launch must provide for it.
pub struct Candidate {
    pub code: Code,
    pub state: GenCode,
    pub width: u32,
    pub probes: Option<Probes>,
}

impl Setting<'_> {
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

/// Takes the first width and degree of thrift at which the code fits, or else spills the leanest.
pub fn fit(module: &Module, setting: Setting, observe: Observe) -> Result<(Candidate, Places), String> {
    let (room, mut leanest) = (AVAILABLE as u32 * REGISTER, None);
    let widths = setting.widths(module);
    for &width in &widths {
        let (mut lowering, mut lowered) = (Lowering::new(setting, width), module.clone());
        lowering.lower(&mut lowered, observe)?;
        optimize::simplify(lowered.kernel_mut());
        optimize::gather_selects(lowered.kernel_mut());
        let mut lightened = lowered.clone();
        optimize::lighten_loops(lightened.kernel_mut(), &lowering);
        let mut least = u32::MAX;
        for thrift in [Thrift::None, Thrift::Measured, Thrift::Lean, Thrift::Reordered] {
            let mut module =
                if matches!(thrift, Thrift::None | Thrift::Measured) { &lightened } else { &lowered }.clone();
            let function = module.kernel_mut();
            optimize::sink_composites(function);
            let wanted = match thrift {
                Thrift::None => 0,
                Thrift::Measured => (least + MARGIN * REGISTER).saturating_sub(room) / (4 * width),
                Thrift::Lean | Thrift::Reordered => u32::MAX,
            };
            if optimize::sink_offsets(function, wanted as usize) == 0 && thrift == Thrift::Measured {
                continue;
            }
            if thrift == Thrift::Reordered {
                optimize::order_by_depth(function);
            }
            let mut candidate = select(module, &lowering, observe)?;
            if setting.target.debug_flag("spill") {
                match spill(candidate, setting, true) {
                    Err(_) if widths.last() != Some(&width) => break,
                    outcome => return outcome,
                }
            }
            let most = lives::most_in_use(&candidate.code);
            if most <= room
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

fn select(mut module: Module, lowering: &Lowering, observe: Observe) -> Result<Candidate, String> {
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
