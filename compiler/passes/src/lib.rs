//! Analyses and transformations of the IR, a file each.

pub mod analysis;
mod close_loops;
mod lower_printf;
mod lower_private;
mod make_reducible;
mod narrow_addresses;
mod opt_dead_code;
mod opt_if_convert;
mod opt_inductions;
mod opt_merge_accesses;
mod opt_prefetch;
mod opt_streaming;
mod opt_trivial_params;
mod opt_unroll_walks;
mod probes;
mod promote_variables;
mod scalarize;
mod split_regions;
pub mod vectorize;

pub use close_loops::close_loops;
pub use lower_printf::lower_printf;
pub use lower_private::{PrivateLayout, lower_private};
pub use make_reducible::make_reducible;
pub use narrow_addresses::narrow_addresses;
pub use opt_dead_code::opt_dead_code;
pub use opt_if_convert::opt_if_convert;
pub use opt_inductions::opt_inductions;
pub use opt_merge_accesses::opt_merge_accesses;
pub use opt_prefetch::opt_prefetch;
pub use opt_streaming::opt_streaming;
pub use opt_trivial_params::opt_trivial_params;
pub use opt_unroll_walks::opt_unroll_walks;
pub use probes::insert_probes;
pub use promote_variables::promote_variables;
pub use scalarize::scalarize;
pub use split_regions::{ItemState, Region, Regions, split_regions};
