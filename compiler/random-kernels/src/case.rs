//! A kernel called `k` with its launch. As a file, it is OpenCL C whose first line is `//! ` and the launch in JSON.

use crate::device::Device;
use crate::types::Scalar;
use cruller_ir::interpret::Range;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

/// A buffer fills whole pages, so that an inaccessible page can touch it at both ends.
pub const PAGE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Argument {
    /// So many elements, which [`contents`] gives.
    Buffer(Scalar, usize),
    /// The same buffer as the argument before.
    Alias,
    Integer(Scalar, i64),
    /// So many bytes.
    Local(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Launch {
    pub device: Device,
    /// The values of `CRULLER_DEBUG` to run with.
    pub settings: Vec<String>,
    pub options: String,
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Vec<usize>,
    pub arguments: Vec<Argument>,
}

impl Launch {
    /// A kernel that is given no local size does not depend on it.
    pub fn range(&self) -> Range {
        let padded = |sizes: &[usize], absent| std::array::from_fn(|d| *sizes.get(d).unwrap_or(&absent) as u64);
        Range {
            work_dim: self.global.len() as u32,
            offset: padded(&self.offset, 0),
            global: padded(&self.global, 1),
            local: padded(self.local.as_ref().unwrap_or(&self.global), 1),
        }
    }

    /// Plain x86-64 has no fused multiply-add to contract to.
    pub fn contracts_alike(&self) -> bool {
        self.device.abilities().contracts && !self.settings.iter().any(|setting| setting.contains("sse2"))
    }

    /// Each buffer argument's position, type and length.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, Scalar, usize)> {
        self.arguments.iter().enumerate().filter_map(|(position, argument)| match *argument {
            Argument::Buffer(scalar, length) => Some((position, scalar, length)),
            _ => None,
        })
    }

    /// Where an argument's buffer stands among the buffers.
    pub fn buffer_index(&self, position: usize) -> usize {
        self.buffers().take_while(|&(other, ..)| other <= position).count() - 1
    }

    /// The bits of a buffer's elements before the launch.
    pub fn contents(&self, seed: u64, scalar: Scalar, length: usize) -> Vec<u64> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tiny = if self.device.abilities().denormals { -1e-40 } else { -1e-10 };
        let special = [0.0, -0.0, f64::INFINITY, f64::NAN, 1e-6, tiny, 1e-310, 3e9, -1e19];
        let element = |_| match scalar.is_float() {
            true => float_bits(scalar, special.get(rng.usize(..100)).copied().unwrap_or(80.0 * rng.f64() - 30.0)),
            false => random_integer(&mut rng, scalar) as u64,
        };
        (0..length).map(element).collect()
    }

    pub fn initial_buffers(&self) -> Vec<Vec<u8>> {
        let bytes = |(position, scalar, length): (usize, Scalar, usize)| {
            let elements = self.contents(self.buffer_index(position) as u64, scalar, length).into_iter();
            elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(scalar.bytes())).collect()
        };
        self.buffers().map(bytes).collect()
    }

    /// Describes the first difference between two runs' joined buffers. All NaNs count as equal.
    pub fn compare(&self, mut found: &[u8], mut expected: &[u8]) -> Result<(), String> {
        if found.len() != expected.len() {
            return Err(format!("{} bytes of results, not {}", found.len(), expected.len()));
        }
        for (position, scalar, length) in self.buffers() {
            let pairs = (0..length).map(|i| (i, take(&mut found, scalar), take(&mut expected, scalar)));
            let wrong: Vec<_> = pairs.filter(|(_, found, expected)| found != expected).collect();
            if let Some((index, found, expected)) = wrong.first() {
                let count = wrong.len();
                return Err(format!("argument {position}[{index}] is {found:#x}, not {expected:#x} ({count} differ)"));
            }
        }
        Ok(())
    }
}

fn take(bytes: &mut &[u8], scalar: Scalar) -> u64 {
    let element = bytes.split_off(..scalar.bytes()).unwrap_or_default();
    match element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) {
        bits if scalar.is_float()
            && bits << (65 - scalar.bits()) > float_bits(scalar, f64::INFINITY) << (65 - scalar.bits()) =>
        {
            float_bits(scalar, f64::NAN)
        }
        bits => bits,
    }
}

fn float_bits(scalar: Scalar, number: f64) -> u64 {
    match scalar {
        Scalar::Half => half::f16::from_f32(number as f32).to_bits().into(),
        Scalar::Float => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

/// An integer: mostly small, so that comparisons go both ways, and often at the edge of its type.
pub fn random_integer(rng: &mut fastrand::Rng, scalar: Scalar) -> i128 {
    scalar.wrap(match rng.u8(..10) {
        0..=5 => rng.i128(0..40),
        6 => -rng.i128(1..40),
        7 => (1 << rng.u32(..=scalar.bits())) - rng.i128(0..2),
        _ => rng.u64(..).into(),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub launch: Launch,
    pub source: String,
}

impl Display for Case {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "//! {}\n{}", serde_json::to_string(&self.launch).map_err(|_| fmt::Error)?, self.source)
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim_start_matches('\u{feff}').strip_prefix("//! ").and_then(|text| text.split_once('\n'));
        let (launch, source) = parts.ok_or("a case starts with `//! ` and its launch")?;
        Ok(Self { launch: serde_json::from_str(launch).map_err(|error| error.to_string())?, source: source.into() })
    }
}
