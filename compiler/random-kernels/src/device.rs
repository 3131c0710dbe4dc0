//! The devices that cases are made for, and what a case must leave out on each.
//!
//! The interpreter always runs the CPU's IR, so a case does only what means the same there.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Device {
    #[default]
    Cpu,
    Gen7Sim,
    Gen75Sim,
    Gen8Sim,
    Gen9Sim,
    Nvidia,
}

#[derive(Clone, Copy)]
pub struct Abilities {
    pub sub_groups: bool,
    pub long_atomics: bool,
    /// Division and square roots of halves and floats are correctly rounded.
    pub exact_division: bool,
    /// Global ids may exceed 32 bits.
    pub long_ids: bool,
    /// `size_t` has 64 bits.
    pub long_sizes: bool,
    pub half_and_double: bool,
    pub denormals: bool,
    /// `a * b + c` is contracted as on a CPU with FMA.
    pub contracts: bool,
}

const ALL: Abilities = Abilities {
    sub_groups: true,
    long_atomics: true,
    exact_division: true,
    long_ids: true,
    long_sizes: true,
    half_and_double: true,
    denormals: true,
    contracts: true,
};
const GEN8: Abilities =
    Abilities { sub_groups: false, long_atomics: false, exact_division: false, long_ids: false, ..ALL };
const GEN7: Abilities =
    Abilities { long_sizes: false, half_and_double: false, denormals: false, contracts: false, ..GEN8 };

impl Device {
    pub fn abilities(self) -> Abilities {
        match self {
            Self::Cpu => ALL,
            Self::Nvidia => Abilities { exact_division: false, ..ALL },
            Self::Gen7Sim | Self::Gen75Sim => GEN7,
            Self::Gen8Sim | Self::Gen9Sim => GEN8,
        }
    }
}
