//! Records what a process does for `cruller profile`, if that has named a folder. See [`record`].

mod files;
pub mod record;

use crate::event::Command;
use crate::os::{Lock, PerProcess, now};
use crate::{Result, settings};
use cruller_format::code::Specialization;
use files::{Files, Words};
use record::{Activity, KernelKey, Record, Span, TIMELINE_WORDS, Totals, Variant, span_start};
use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

static RECORDER: PerProcess<Lock<State>> = PerProcess::new();

/// Empty if recording has failed.
struct State(Option<Recorder>);

struct Recorder {
    files: Files,
    timeline: Words,
    activities: HashMap<Activity, (usize, Words)>,
    variants: HashMap<(KernelKey, Option<Specialization>), usize>,
    /// For each variant, the size of a block and the blocks that no thread has.
    blocks: Vec<(usize, Vec<Words>)>,
}

impl Default for State {
    fn default() -> Self {
        let start = |folder| -> io::Result<Recorder> {
            let mut files = Files::create(folder)?;
            let name = std::fs::read("/proc/self/comm").unwrap_or_default();
            files.write(&Record::Process {
                id: std::process::id(),
                name: String::from_utf8_lossy(&name).trim().into(),
            })?;
            let (timeline, (activities, variants, blocks)) = (files.allocate(TIMELINE_WORDS)?.1, Default::default());
            Ok(Recorder { files, timeline, activities, variants, blocks })
        };
        Self(settings::PROFILE_DIR.as_deref().and_then(|folder| start(folder).map_err(complain).ok()))
    }
}

/// The user has asked for a profile, and must know that it is incomplete.
fn complain(error: io::Error) {
    use std::io::Write;
    let _ = writeln!(io::stderr(), "cruller: the profile of process {} ends here: {error}", std::process::id());
}

pub fn is_on() -> bool {
    settings::PROFILE_DIR.is_some()
}

fn with_recorder<T>(body: impl FnOnce(&mut Recorder) -> io::Result<T>) -> Option<T> {
    let State(recorder) = &mut *is_on().then(|| RECORDER.get().lock())?;
    let result = body(recorder.as_mut()?).map_err(complain).ok();
    if result.is_none() {
        *recorder = None;
    }
    result
}

/// One time that an activity happens. It ends when this is dropped.
pub(crate) struct Occasion {
    totals: Words,
    span: Words,
    start: u64,
}

/// Begins an occasion at `start`, or else now. `amount` is in work-items or bytes.
pub(crate) fn begin(activity: &Activity, queue: u32, amount: u64, start: Option<u64>) -> Option<Occasion> {
    let (timeline, (at, totals)) = with_recorder(|recorder| {
        if let Some(known) = recorder.activities.get(activity) {
            return Ok((recorder.timeline, *known));
        }
        let (at, totals) = recorder.files.allocate(Totals::Words as usize)?;
        recorder.files.write(&Record::Activity { activity: activity.clone(), at })?;
        recorder.activities.insert(activity.clone(), (at, totals));
        Ok((recorder.timeline, (at, totals)))
    })?;
    totals[Totals::Begun as usize].fetch_add(1, Relaxed);
    totals[Totals::Amount as usize].fetch_add(amount, Relaxed);
    let span = &timeline[span_start(timeline[0].fetch_add(1, Relaxed) as usize)..];
    span[Span::End as usize].store(0, Relaxed);
    span[Span::Queue as usize].store(queue.into(), Relaxed);
    let start = start.unwrap_or_else(now);
    span[Span::Start as usize].store(start, Relaxed);
    span[Span::Activity as usize].store(at as u64, Relaxed);
    Some(Occasion { totals, span, start })
}

impl Drop for Occasion {
    fn drop(&mut self) {
        let end = now();
        self.totals[Totals::Nanos as usize].fetch_add(end - self.start, Relaxed);
        self.totals[Totals::Ended as usize].fetch_add(1, Relaxed);
        // A later span may have taken the place.
        if self.span[Span::Start as usize].load(Relaxed) == self.start {
            self.span[Span::End as usize].store(end, Relaxed);
        }
    }
}

/// `activity` is what the command counts as, unless it launches a kernel.
pub(crate) fn begin_command(command: &dyn Command, activity: Activity, queue: u32) -> Option<Occasion> {
    is_on().then(|| begin(&command.kernel().map_or(activity, Activity::Launch), queue, command.amount(), None))?
}

pub(crate) fn run(command: &mut dyn Command, activity: Activity, queue: u32) -> Result<()> {
    let _occasion = begin_command(command, activity, queue);
    command.run()
}

/// The words that one thread's probes write to. They go on to another thread when this is dropped.
pub struct Block {
    variant: usize,
    words: Words,
}

impl Block {
    /// A block for a variant of a kernel, which `describe` is asked about once. It is empty if that has no probes.
    pub fn take(key: &(KernelKey, Option<Specialization>), describe: impl FnOnce() -> Variant) -> Option<Self> {
        with_recorder(|Recorder { files, variants, blocks, .. }| {
            if !variants.contains_key(key) {
                let variant = describe();
                variants.insert(key.clone(), blocks.len());
                blocks.push((variant.probes.as_ref().map_or(0, |probes| probes.words()), Vec::new()));
                files.write(&Record::Variant(Box::new(variant)))?;
            }
            let variant = variants[key];
            if let Some(words) = blocks[variant].1.pop() {
                return Ok(Self { variant, words });
            }
            let (at, words) = files.allocate(blocks[variant].0)?;
            files.write(&Record::Block { variant, at }).map(|()| Self { variant, words })
        })
    }

    pub fn words(&self) -> Words {
        self.words
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        with_recorder(|recorder| {
            recorder.blocks[self.variant].1.push(self.words);
            Ok(())
        });
    }
}
