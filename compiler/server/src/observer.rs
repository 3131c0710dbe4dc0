//! Dumps, times and verifies between passes, as `CRULLER_DEBUG` asks.

use cruller_format::target::Target;
use std::fmt::Display;
use std::time::Instant;

pub struct Observer<'a> {
    target: &'a Target,
    since: Instant,
}

impl<'a> Observer<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self { target, since: Instant::now() }
    }

    pub fn stage(&mut self, name: &str, result: &dyn Display) {
        if self.target.debug_flag("time") {
            eprintln!("{name}: {:.2} ms", self.since.elapsed().as_secs_f64() * 1e3);
        }
        if self.target.debug_flag("dump") || self.target.debug_value("dump") == Some(name) {
            eprintln!("; after {name}\n{result}");
        }
        self.since = Instant::now();
    }

    pub fn pass(&mut self, name: &str, module: &cruller_ir::Module) {
        self.stage(name, module);
        if self.target.debug_flag("verify") {
            cruller_ir::verify(module).unwrap_or_else(|fault| panic!("after {name}: {fault}"));
        }
    }
}
