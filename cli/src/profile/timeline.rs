//! The spans of all processes, on tracks within which none overlap.

use super::recording::Recording;
use cruller_runtime::trace::record::Activity;
use serde::Serialize;
use std::ops::Range;

/// Of more spans than this, those in the middle are left out.
const MAX_SPANS: usize = 1 << 17;

#[derive(Default, Serialize)]
pub struct Timeline {
    pub tracks: Vec<Track>,
    pub spans: Vec<Span>,
    pub omitted: u64,
}

#[derive(Serialize)]
pub struct Track {
    pub process: u32,
    pub process_name: String,
    pub name: String,
}

#[derive(Serialize)]
pub struct Span {
    pub track: usize,
    pub name: String,
    pub kind: &'static str,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub finished: bool,
}

impl Timeline {
    /// `run` is when the program ran.
    pub fn add(&mut self, recording: &mut Recording, run: &Range<u64>, mut name: impl FnMut(&Activity) -> String) {
        recording.spans.sort_by_key(|span| (span.queue, span.start));
        for spans in recording.spans.chunk_by(|a, b| a.queue == b.queue) {
            // An out-of-order queue, or the host's threads, may need several tracks. This is when each is free.
            let (first_track, mut free_from) = (self.tracks.len(), Vec::new());
            for span in spans {
                let row = free_from.iter().position(|&time| time <= span.start).unwrap_or_else(|| {
                    let name = if span.queue == 0 { "host".into() } else { format!("queue {}", span.queue) };
                    self.tracks.push(Track { process: recording.process, process_name: recording.name.clone(), name });
                    free_from.push(0);
                    free_from.len() - 1
                });
                free_from[row] = span.end.unwrap_or(run.end);
                let (activity, _) = &recording.activities[&span.activity];
                self.spans.push(Span {
                    track: first_track + row,
                    name: name(activity),
                    kind: match activity {
                        Activity::Launch(_) => "kernel",
                        Activity::Command(_) | Activity::FirstContents => "transfer",
                        Activity::Build(_) | Activity::Compile(_) => "build",
                    },
                    start_ns: span.start.saturating_sub(run.start),
                    duration_ns: free_from[row].saturating_sub(span.start),
                    finished: span.end.is_some(),
                });
            }
        }
        self.spans.sort_by_key(|span| span.start_ns);
        let excess = self.spans.len().saturating_sub(MAX_SPANS);
        if excess > 0 {
            self.spans.drain(MAX_SPANS / 2..MAX_SPANS / 2 + excess);
        }
        self.omitted += recording.span_count - recording.spans.len() as u64 + excess as u64;
    }
}
