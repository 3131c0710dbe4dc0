//! Makes each value that is used after its loop leave the loop as a block parameter.
//!
//! Lanes may leave a loop at different times, so a value that is uniform inside need not be so outside.

use crate::analysis::Loops;
use crate::promote_variables::{demote_uses, promote_through};
use cruller_ir::Function;
use cruller_ir::cfg::Cfg;

/// The function must be reducible.
pub fn close_loops(function: &mut Function) {
    // A parameter that is already a gate looks trivial, and would be lost below.
    crate::opt_trivial_params(function);
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let first = function.variables.next_key();
    let origins = demote_uses(function, &cfg, |home, user| !loops.stays_inside(home, user));
    promote_through(function, &cfg, first, |variable, block| {
        let mut left = loops.around(origins[&variable].1).take_while(|&header| !loops.contains(header, block));
        left.any(|header| cfg.predecessors[block].iter().any(|&from| loops.contains(header, from)))
    });
}
