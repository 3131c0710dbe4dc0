//! Runs a case in every way, and names the first that disagrees with the interpreter.

use crate::case::Case;
use crate::reduce::{drop_unused_parameters, reduce};
use crate::run::{device, host, interpreter, profile};
use cruller_ir::interpret::Error;
use cruller_runtime::os::FloatMode;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    FrontEnd,
    Interpreter,
    Host,
    /// With this `CRULLER_DEBUG`.
    Device(String),
    /// Under the profiler, with the case's last setting.
    Profile,
}

pub enum Verdict {
    Passed {
        on_host: bool,
    },
    /// The kernel runs too long, or its result depends on denormals that the device may flush.
    Skipped,
    Failed(Stage, String),
}

pub struct Judge {
    /// The folder with `cruller` and `libcruller.so`.
    pub build: PathBuf,
}

impl Judge {
    pub fn verdict(&self, case: &Case, with_host: bool) -> Verdict {
        let scratch = tempfile::tempdir().expect("a temporary folder");
        self.compare(case, with_host, scratch.path()).unwrap_or_else(|(stage, message)| Verdict::Failed(stage, message))
    }

    fn compare(&self, case: &Case, with_host: bool, scratch: &Path) -> Result<Verdict, (Stage, String)> {
        let module = interpreter::compile(case, &self.build, scratch).map_err(|error| (Stage::FrontEnd, error))?;
        let expected = match interpreter::run(case, &module) {
            Err(Error::StepLimit) => return Ok(Verdict::Skipped),
            other => other.map_err(|error| (Stage::Interpreter, error.to_string()))?,
        };
        if !case.launch.device.abilities().denormals {
            let _mode = FloatMode::new(true);
            if !interpreter::run(case, &module).is_ok_and(|flushed| case.launch.compare(&flushed, &expected).is_ok()) {
                return Ok(Verdict::Skipped);
            }
        }
        let agrees = |found: Result<Vec<u8>, String>| case.launch.compare(&found?, &expected);
        let on_host = with_host && host::can_run(case);
        if on_host {
            agrees(host::run(case, scratch)).map_err(|error| (Stage::Host, error))?;
        }
        for setting in &case.launch.settings {
            let found = device::run(case, &self.build.join("libcruller.so"), setting, scratch);
            agrees(found).map_err(|error| (Stage::Device(setting.clone()), error))?;
        }
        if let Some(setting) = case.launch.settings.last().filter(|_| on_host) {
            let runs = profile::expected_runs(case, scratch).map_err(|error| (Stage::Host, error))?;
            agrees(profile::run(case, &self.build, setting, scratch, &runs))
                .map_err(|error| (Stage::Profile, error))?;
        }
        Ok(Verdict::Passed { on_host })
    }

    /// A smaller case, with as few settings as may be, that fails in the same stage and roughly the same way.
    pub fn reduce(&self, case: &Case, stage: &Stage, message: &str) -> Case {
        let outline = |message: &str| message.chars().filter(char::is_ascii_alphabetic).take(8).collect::<String>();
        let fails = |case: &Case| match self.verdict(case, matches!(stage, Stage::Host | Stage::Profile)) {
            Verdict::Failed(other, new) => {
                discriminant(&other) == discriminant(stage) && outline(&new) == outline(message)
            }
            _ => false,
        };
        let mut case = case.clone();
        case.launch.settings.retain(|setting| *stage == Stage::Profile || *stage == Stage::Device(setting.clone()));
        // A kernel that the front end or the interpreter refuses could shrink to any nonsense that they refuse.
        if !matches!(stage, Stage::FrontEnd | Stage::Interpreter) {
            case.source = reduce(&case.source, |source| fails(&Case { source: source.into(), ..case.clone() }));
        }
        let mut shorter = case.clone();
        if drop_unused_parameters(&mut shorter).is_some() && fails(&shorter) {
            case = shorter;
        }
        let setting = case.launch.settings.first().cloned().unwrap_or_default();
        for flag in setting.split(',').skip(2) {
            let mut plainer = case.clone();
            plainer.launch.settings[0] = plainer.launch.settings[0].replace(&format!(",{flag}"), "");
            case = if fails(&plainer) { plainer } else { case };
        }
        case
    }
}
