//! The hardware, through Linux's i915.

mod context;
mod node;
mod self_test;
mod stand_in;
mod uapi;

use crate::Gpu;
use crate::part::Part;
use crate::properties::properties;
use context::Context;
use cruller_format::code::intel::Generation;
use cruller_runtime::device::Opened;
use node::Node;
use std::fs::{self, File};
use std::sync::Arc;
use uapi::*;

pub const KEY: &str = "gen";

/// The first version of the kernel's command parser that lets a batch set all of the L3 cache's registers.
const PARSER_VERSION: u32 = 4;

/// The GPU of the first node that i915 drives and that passes the self-test. A machine has one such at most.
pub fn open() -> Opened<&'static Gpu> {
    if let Some(stand_in) = stand_in::StandIn::from_settings() {
        return start(Arc::new(stand_in?));
    }
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let nodes = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"));
    let mut reasons = Vec::new();
    for path in nodes.map(|entry| entry.path()) {
        let file = File::options().read(true).write(true).open(&path).map_err(|error| error.to_string());
        match file.and_then(|file| start(Arc::new(file))) {
            Ok(gpu) => return Ok(gpu),
            Err(reason) => reasons.push(format!("{}: {reason}", path.display())),
        }
    }
    Err(if reasons.is_empty() { "/dev/dri has no render node".into() } else { reasons.join("; ") })
}

fn start(node: Arc<dyn Node>) -> Opened<&'static Gpu> {
    let driver = node.driver()?;
    if driver != "i915" {
        return Err(format!("its driver is {driver}, not i915"));
    }
    let id = node.parameter(I915_PARAM_CHIPSET_ID)? as u16;
    let slices = || node.parameter(I915_PARAM_SLICE_MASK).map(|mask| u32::BITS - mask.leading_zeros());
    let part = Part::new::<String>(id, || Ok((slices()?, node.parameter(I915_PARAM_EU_TOTAL)?)))?;
    let is_new_enough = match part.generation {
        Generation::Gen7 | Generation::Gen75 => node.parameter(I915_PARAM_CMD_PARSER_VERSION)? >= PARSER_VERSION,
        Generation::Gen8 | Generation::Gen9 => node.parameter(I915_PARAM_HAS_EXEC_SOFTPIN)? != 0,
    };
    if !is_new_enough {
        return Err("its i915 is too old, or has its command parser turned off".into());
    }
    let name = format!("Intel {} graphics ({id:#06x})", part.family);
    let about = properties(KEY, name, &part, || clock_megahertz().unwrap_or(crate::NOMINAL_MEGAHERTZ));
    let gpu = Gpu::new(part, about, move || Box::new(Context::new(node.clone(), &part)));
    self_test::run(gpu).map_err(|error| format!("its self-test has failed: {error}"))?;
    Ok(gpu)
}

fn clock_megahertz() -> Option<u32> {
    let mut cards = fs::read_dir("/sys/class/drm").ok()?.flatten();
    cards.find_map(|card| fs::read_to_string(card.path().join("gt_max_freq_mhz")).ok()?.trim().parse().ok())
}
