//! Code for NVIDIA's GPUs. Its image is PTX.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PtxCode {}
