//! The analyses of control flow that the others build on.

use super::{Loops, Schedule};
use cruller_ir::Function;
use cruller_ir::cfg::Cfg;

/// Of a reducible function.
pub struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
    pub schedule: Schedule,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let schedule = Schedule::new(&cfg, &loops);
        Self { cfg, loops, schedule }
    }
}
