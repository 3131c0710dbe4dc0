//! The report as text: two tables, and then the annotated source of the kernels that matter.

use super::lines::Line;
use super::report::{Kernel, Report};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

const ANNOTATED_KERNELS: usize = 10;
/// Of a kernel with more lines, only the costliest are shown.
const ANNOTATED_LINES: usize = 60;
/// Up to so many lines without figures are shown, between lines with them.
const BRIDGED: u32 = 3;
const SOURCE_COLUMNS: usize = 160;

fn time(nanos: u64) -> String {
    format!("{:.1?}", Duration::from_nanos(nanos))
}

/// Text that cannot steer the terminal.
fn printable(text: &str) -> String {
    text.replace('\t', "    ")
        .chars()
        .map(|c| if c.is_control() { '\u{fffd}' } else { c })
        .take(SOURCE_COLUMNS)
        .collect()
}

pub fn write(report: &Report, to: &mut dyn Write) -> io::Result<()> {
    let (command, wall, builds) = (printable(&report.command.join(" ")), time(report.wall_ns), time(report.build_ns));
    let end = report.signal.map_or(String::new(), |signal| format!(" until signal {signal} ended it"));
    writeln!(to, "\ncruller: {command} ran for {wall}{end}; builds took {builds}")?;
    if report.kernels.is_empty() {
        writeln!(to, "No kernel was launched.")?;
    }
    let kernels = report.kernels.iter().map(|kernel| {
        let Kernel { label, launches, total_ns, mean_ns, build_ns, .. } = kernel;
        [printable(label), launches.to_string(), time(*total_ns), time(*mean_ns), time(*build_ns)]
    });
    table(to, ["kernel", "launches", "total", "mean", "build"], kernels.collect())?;
    let transfers = report.transfers.iter().map(|it| {
        let rate = format!("{:.1}", it.bytes as f64 / it.total_ns.max(1) as f64);
        [it.name.clone(), it.count.to_string(), time(it.total_ns), it.bytes.to_string(), rate]
    });
    table(to, ["transfer", "count", "total", "bytes", "GB/s"], transfers.collect())?;
    for kernel in report.kernels.iter().take(ANNOTATED_KERNELS) {
        annotate(report, kernel, to)?;
    }
    if report.kernels.len() > ANNOTATED_KERNELS {
        writeln!(to, "\n--html and --json have the lines of the other kernels.")?;
    }
    Ok(())
}

fn table(to: &mut dyn Write, heads: [&str; 5], rows: Vec<[String; 5]>) -> io::Result<()> {
    let Some(width) = rows.iter().map(|row| row[0].chars().count().max(20)).max() else { return Ok(()) };
    writeln!(to)?;
    for [name, a, b, c, d] in [heads.map(String::from)].into_iter().chain(rows) {
        writeln!(to, "{name:width$} {a:>10} {b:>10} {c:>12} {d:>10}")?;
    }
    Ok(())
}

fn annotate(report: &Report, kernel: &Kernel, to: &mut dyn Write) -> io::Result<()> {
    writeln!(to, "\n{}", printable(&kernel.label))?;
    for variant in &kernel.variants {
        let share = variant.share.map_or(String::new(), |share| format!(" ({:.0}% of the time)", 100.0 * share));
        writeln!(to, "  for {}: {}{share}", variant.made_for, variant.layout)?;
    }
    if kernel.unfinished > 0 {
        writeln!(to, "  A launch was cut short. It is not in the times, and makes the counts approximate.")?;
    }
    if !kernel.has_source {
        return writeln!(to, "  The kernel comes from a binary with no source, so there are no figures for lines.");
    }
    let mut lines: Vec<_> = kernel.lines.iter().collect();
    if lines.len() > ANNOTATED_LINES {
        writeln!(to, "  These are the {ANNOTATED_LINES} costliest of {} lines; --html has all.", lines.len())?;
        lines.sort_by(|a, b| b.share.total_cmp(&a.share));
        lines.truncate(ANNOTATED_LINES);
        lines.sort_by_key(|line| (line.file, line.line));
    }
    for shown in lines.chunk_by(|a, b| a.file == b.file) {
        let file = &report.files[shown[0].file];
        writeln!(
            to,
            "\n{:>7} {:>13} {:>5} {:7} {:>5}  {}",
            "time",
            "runs",
            "lanes",
            "",
            "line",
            printable(&file.path)
        )?;
        let text: Vec<_> = file.text.lines().collect();
        let all = kernel.lines.iter().filter(|line| line.file == shown[0].file);
        let figures: BTreeMap<_, _> = all.map(|line| (line.line, line)).collect();
        for (index, run) in shown.chunk_by(|a, b| b.line - a.line <= BRIDGED + 1).enumerate() {
            if index > 0 {
                writeln!(to, "{:>41}", "...")?;
            }
            for number in run[0].line..=run[run.len() - 1].line {
                let source = printable(text.get((number as usize).wrapping_sub(1)).unwrap_or(&""));
                let margin = figures.get(&number).map_or(String::new(), |line| margin(line));
                writeln!(to, "{}", format!("{margin:35} {number:5}  {source}").trim_end())?;
            }
        }
    }
    Ok(())
}

fn margin(line: &Line) -> String {
    let lanes = (100 * u128::from(line.active_lanes)).checked_div(line.lanes.into());
    let access = match (line.gathers > 0, line.scatters > 0) {
        (true, true) => "ga+sc",
        (true, false) => "gather",
        (false, true) => "scatter",
        (false, false) => "",
    };
    let lanes = lanes.map_or(String::new(), |percent| format!("{percent}%"));
    format!("{:6.1}% {:13} {lanes:>5} {access}", 100.0 * line.share, line.runs)
}
