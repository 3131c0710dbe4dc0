//! Adds up a kernel's figures by source line, over all its variants and processes.

use cruller_format::code::Specialization;
use cruller_format::probes::{self, Tile};
use cruller_runtime::trace::record;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct File {
    pub path: String,
    /// Its lines end in `\n` alone.
    pub text: String,
}

#[derive(Default, Serialize)]
pub struct Line {
    pub file: usize,
    pub line: u32,
    pub runs: u64,
    pub share: f64,
    pub lanes: u64,
    pub active_lanes: u64,
    pub gathers: u64,
    pub scatters: u64,
    pub first_arrival_ns: Option<u64>,
}

#[derive(Serialize)]
pub struct Variant {
    pub made_for: String,
    pub layout: String,
    pub lanes: u32,
    pub share: Option<f64>,
}

/// Until [`Sums::finish`], shares are in ticks.
#[derive(Default)]
pub struct Sums {
    lines: BTreeMap<(usize, u32), Line>,
    variants: IndexMap<Option<Specialization>, Variant>,
    ticks: u64,
    real_ticks: u64,
}

impl File {
    fn new(file: &probes::File) -> Self {
        let text = String::from_utf8_lossy(&file.text).replace("\r\n", "\n").replace('\r', "\n");
        Self { path: file.path.clone(), text: text.trim_start_matches('\u{feff}').into() }
    }
}

impl Sums {
    pub fn add(&mut self, variant: &record::Variant, sum: &[u64], files: &mut IndexSet<File>) {
        let share = &mut self.variants.entry(variant.specialization.clone()).or_insert_with(|| describe(variant)).share;
        let Some(probes) = &variant.probes else { return };
        let figures = probes.figures(sum);
        *share.get_or_insert_default() += figures.real_ticks as f64;
        self.ticks += figures.ticks;
        self.real_ticks += figures.real_ticks;
        let files: Vec<_> = probes.files.iter().map(|file| files.insert_full(File::new(file)).0).collect();
        for more in figures.lines {
            let (file, line) = (files[more.file as usize], more.number);
            let line = self.lines.entry((file, line)).or_insert(Line { file, line, ..Line::default() });
            // Counts that are differences of others can be below zero if a launch was cut short.
            let counts =
                [&mut line.runs, &mut line.lanes, &mut line.active_lanes, &mut line.gathers, &mut line.scatters];
            for (count, more) in
                counts.into_iter().zip([more.runs, more.lanes, more.active_lanes, more.gathers, more.scatters])
            {
                *count += (more as i64).max(0) as u64;
            }
            line.share += more.ticks;
            let first = more.first_arrival.map(|ticks| (ticks as f64 * 1e9 / variant.ticks_per_second as f64) as u64);
            line.first_arrival_ns = first.into_iter().chain(line.first_arrival_ns).min();
        }
    }

    /// A time that was measured with the probes, on the real clock.
    pub fn real(&self, nanos: u64) -> u64 {
        (u128::from(nanos) * u128::from(self.real_ticks))
            .checked_div(self.ticks.into())
            .map_or(nanos, |real| real as u64)
    }

    pub fn finish(self) -> (Vec<Variant>, Vec<Line>) {
        let all = self.real_ticks.max(1) as f64;
        let variants = self.variants.into_values().map(|it| Variant { share: it.share.map(|ticks| ticks / all), ..it });
        (variants.collect(), self.lines.into_values().map(|line| Line { share: line.share / all, ..line }).collect())
    }
}

fn describe(variant: &record::Variant) -> Variant {
    let made_for = variant.specialization.as_ref().map_or("any launch".into(), |facts| {
        let [x, y, z] = facts.local_size;
        let values = facts.values.iter().map(|(index, value)| format!(", argument {index} = {value}"));
        format!("groups of {x}x{y}x{z}{}", values.collect::<String>())
    });
    let plain = [Tile { width: variant.lanes, parts: 1, rows: 1 }];
    let tiles = variant.probes.as_ref().map_or(&plain[..], |probes| &probes.tiles);
    let layouts = tiles.iter().map(|tile| match (tile.width, tile.parts, tile.rows) {
        (1, 1, 1) => "one work-item at a time".into(),
        (width, 1, 1) => format!("{width} lanes"),
        (width, parts, 1) => format!("{parts} x {width} lanes"),
        (width, parts, rows) => format!("{rows} rows of {parts} x {width} lanes"),
    });
    let layout = Vec::from_iter(layouts.collect::<IndexSet<String>>()).join(", ");
    Variant { made_for, layout, lanes: variant.lanes, share: None }
}
