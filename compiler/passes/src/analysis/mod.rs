//! What passes ask about a function. Results are side tables, and are stale once the function changes.

mod address;
mod dependents;
mod flow;
pub mod liveness;
mod loops;
mod schedule;
mod shape;
mod shapes;
mod worth_fixing;

pub use address::{Address, counters};
pub use dependents::dependents;
pub use flow::Flow;
pub use loops::Loops;
pub use schedule::{Node, Schedule, Waiting};
pub use shape::{Lanes, Shape};
pub use shapes::{Shapes, Spread};
pub use worth_fixing::worth_fixing;
