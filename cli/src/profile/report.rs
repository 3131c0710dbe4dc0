//! The report, from which all outputs are made. Its JSON form is documented in `docs/profiler.md`.

use super::lines::{File, Line, Sums, Variant};
use super::recording::{self, Recording, Tally};
use super::timeline::Timeline;
use cruller_runtime::trace::record::{Activity, KernelKey};
use indexmap::{IndexMap, IndexSet};
use opencl_sys::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// Rises when a field changes its meaning or goes.
const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    pub version: u32,
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub wall_ns: u64,
    pub build_ns: u64,
    /// The slowest first.
    pub kernels: Vec<Kernel>,
    pub transfers: Vec<Transfer>,
    pub files: Vec<File>,
    pub timeline: Timeline,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub label: String,
    pub launches: u64,
    pub unfinished: u64,
    pub work_items: u64,
    pub total_ns: u64,
    pub mean_ns: u64,
    pub probed_ns: u64,
    pub build_ns: u64,
    pub has_source: bool,
    pub variants: Vec<Variant>,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Transfer {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub total_ns: u64,
}

/// Names activities. Kernels that share a name get a number.
#[derive(Default)]
struct Labels(HashMap<String, IndexSet<KernelKey>>);

impl Labels {
    fn of_kernel(&mut self, kernel: &KernelKey) -> String {
        match self.0.entry(kernel.name.clone()).or_default().insert_full(kernel.clone()).0 {
            0 => kernel.name.clone(),
            earlier => format!("{} #{}", kernel.name, earlier + 1),
        }
    }

    fn of(&mut self, activity: &Activity) -> String {
        let name = match activity {
            Activity::Launch(kernel) => return self.of_kernel(kernel),
            Activity::Compile(kernel) => return format!("compile {}", self.of_kernel(kernel)),
            Activity::Build(_) => "build program",
            Activity::FirstContents => "create from host",
            Activity::Command(kind) => match *kind {
                CL_COMMAND_READ_BUFFER => "read buffer",
                CL_COMMAND_WRITE_BUFFER => "write buffer",
                CL_COMMAND_COPY_BUFFER => "copy buffer",
                CL_COMMAND_FILL_BUFFER => "fill buffer",
                CL_COMMAND_READ_BUFFER_RECT => "read rectangle",
                CL_COMMAND_WRITE_BUFFER_RECT => "write rectangle",
                CL_COMMAND_COPY_BUFFER_RECT => "copy rectangle",
                CL_COMMAND_READ_IMAGE => "read image",
                CL_COMMAND_WRITE_IMAGE => "write image",
                CL_COMMAND_COPY_IMAGE => "copy image",
                CL_COMMAND_FILL_IMAGE => "fill image",
                CL_COMMAND_COPY_IMAGE_TO_BUFFER => "copy image to buffer",
                CL_COMMAND_COPY_BUFFER_TO_IMAGE => "copy buffer to image",
                CL_COMMAND_SVM_MEMCPY | CL_COMMAND_MEMCPY_INTEL => "copy shared memory",
                CL_COMMAND_SVM_MEMFILL | CL_COMMAND_MEMFILL_INTEL => "fill shared memory",
                CL_COMMAND_NATIVE_KERNEL => "native kernel",
                _ => "other command",
            },
        };
        name.into()
    }
}

impl Report {
    /// Reads the recordings in `folder`, of a command that ran during `run`.
    pub fn new(command: &[OsString], status: ExitStatus, run: Range<u64>, folder: &Path) -> io::Result<Self> {
        let (mut tallies, mut sums) = (IndexMap::<Activity, Tally>::new(), HashMap::<KernelKey, Sums>::new());
        let (mut files, mut timeline, mut labels) = (IndexSet::new(), Timeline::default(), Labels::default());
        for journal in recording::journals(folder)? {
            let mut recording = Recording::read(&journal)?;
            for (activity, tally) in recording.activities.values() {
                tallies.entry(activity.clone()).or_default().add(*tally);
            }
            for (variant, sum) in &recording.variants {
                sums.entry(variant.kernel.clone()).or_default().add(variant, sum, &mut files);
            }
            timeline.add(&mut recording, &run, |activity| labels.of(activity));
        }

        let nanos = |activity: Activity| tallies.get(&activity).map_or(0, |tally| tally.nanos);
        let (mut kernels, mut transfers, mut build_ns) = (Vec::new(), Vec::new(), 0);
        for (activity, tally) in &tallies {
            let (label, Tally { count, amount, .. }) = (labels.of(activity), *tally);
            match activity {
                Activity::Launch(key) => {
                    let sums = sums.remove(key).unwrap_or_default();
                    let (total_ns, (variants, lines)) = (sums.real(tally.nanos), sums.finish());
                    kernels.push(Kernel {
                        name: key.name.clone(),
                        label,
                        launches: count,
                        unfinished: tally.unfinished,
                        work_items: amount,
                        total_ns,
                        mean_ns: total_ns / count.max(1),
                        probed_ns: tally.nanos,
                        build_ns: nanos(Activity::Build(Some(key.program))) + nanos(Activity::Compile(key.clone())),
                        has_source: variants.iter().any(|variant| variant.share.is_some()),
                        variants,
                        lines,
                    });
                }
                Activity::Command(_) | Activity::FirstContents => {
                    transfers.push(Transfer { name: label, count, bytes: amount, total_ns: tally.nanos })
                }
                Activity::Build(_) | Activity::Compile(_) => build_ns += tally.nanos,
            }
        }
        kernels.sort_by_key(|kernel| Reverse((kernel.unfinished > 0, kernel.total_ns)));
        transfers.sort_by_key(|transfer| Reverse(transfer.total_ns));
        Ok(Self {
            version: VERSION,
            command: command.iter().map(|word| word.to_string_lossy().into()).collect(),
            exit_code: status.code(),
            signal: status.signal(),
            wall_ns: run.end - run.start,
            build_ns,
            kernels,
            transfers,
            files: files.into_iter().collect(),
            timeline,
        })
    }
}
