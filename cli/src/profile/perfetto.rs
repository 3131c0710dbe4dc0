//! The timeline in Chrome's Trace Event Format, which Perfetto opens.

use super::report::Report;
use serde_json::json;
use std::io::{self, Write};

pub fn write(report: &Report, to: &mut dyn Write) -> io::Result<()> {
    let tracks = &report.timeline.tracks;
    // Tracks pose as threads. Their ids lie above those that Linux gives, so that none is taken for a process's.
    let thread = |track: usize| (1 << 22) + track;
    let names = tracks.iter().enumerate().flat_map(|(index, track)| {
        let name = |what, name| json!({"ph": "M", "name": what, "pid": track.process, "tid": thread(index), "args": {"name": name}});
        [name("process_name", &track.process_name), name("thread_name", &track.name)]
    });
    let spans = report.timeline.spans.iter().map(|span| {
        json!({
            "ph": "X",
            "name": span.name,
            "cat": span.kind,
            "pid": tracks[span.track].process,
            "tid": thread(span.track),
            "ts": span.start_ns as f64 / 1e3,
            "dur": span.duration_ns as f64 / 1e3,
        })
    });
    write!(to, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (index, event) in names.chain(spans).enumerate() {
        write!(to, "{}\n{event}", if index == 0 { "" } else { "," })?;
    }
    writeln!(to, "]}}")
}
