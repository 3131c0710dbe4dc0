//! `cruller profile`: runs a program while the driver records, and reports.

mod child;
mod html;
mod lines;
mod perfetto;
mod recording;
mod report;
mod terminal;
mod timeline;

use crate::loader;
use anyhow::{Context, Result};
use cruller_runtime::{os, settings};
use report::Report;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write the report as a self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the timeline as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

type Writer = fn(&Report, &mut dyn Write) -> io::Result<()>;

/// Returns only on an error of its own; otherwise it ends as the program did.
pub fn run(arguments: &Arguments) -> Result<()> {
    let json: Writer = |report, to| Ok(serde_json::to_writer(to, report)?);
    let mut outputs = Vec::new();
    // A path that cannot be written must show before the program has run, not after.
    for (path, writer) in [(&arguments.json, json), (&arguments.html, html::write), (&arguments.trace, perfetto::write)]
    {
        let Some(path) = path else { continue };
        outputs.push((path, File::create(path).with_context(|| format!("cannot write {}", path.display()))?, writer));
    }
    let folder =
        tempfile::Builder::new().prefix("cruller-profile-").tempdir().context("cannot make a temporary folder")?;
    let mut command = loader::command(&arguments.command)?;
    command.env(settings::PROFILE_VARIABLE, std::path::absolute(folder.path())?);

    let start = os::now();
    let status = child::run(command).with_context(|| format!("cannot run {}", arguments.command[0].display()))?;
    let report =
        Report::new(&arguments.command, status, start..os::now(), folder.path()).context("cannot read the profile")?;
    drop(folder);

    let write = |to: &mut dyn Write, writer: Writer| {
        let mut to = BufWriter::new(to);
        writer(&report, &mut to).and_then(|()| to.flush())
    };
    // Standard output is the program's. If standard error is gone, there is nobody to tell.
    let _ = write(&mut io::stderr(), terminal::write);
    for (path, mut file, writer) in outputs {
        write(&mut file, writer).with_context(|| format!("cannot write {}", path.display()))?;
    }
    child::end_like(status)
}
