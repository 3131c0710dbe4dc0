//! Finds the machine's GPUs.
//!
//! Starting CUDA takes a good part of a second, and the ICD loader counts the devices of every program. So what is
//! found is cached until the machine restarts, or anything else changes that decides what CUDA sees.

use crate::cuda::{Attribute, CUDA, Cuda, call};
use cruller_runtime::Result;
use cruller_runtime::compiler::{self, cache};
use cruller_runtime::device::Opened;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::{CStr, c_int};
use std::{env, fs};

/// For a kernel's parameters of more than 4 KiB.
const LEAST_CUDA: c_int = 12010;
const LEAST_CAPABILITY: u32 = 70;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    pub uuid: [u8; 16],
    /// 90 for 9.0.
    pub capability: u32,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub megahertz: u32,
    pub memory: u64,
    pub cache: u64,
    pub local_memory: u32,
}

pub fn find() -> Opened<Vec<Card>> {
    let key = surroundings();
    if let Some(cards) = key.as_ref().and_then(cache::load) {
        return Ok(cards);
    }
    let cuda = CUDA.as_ref()?;
    let mut version = 0;
    // SAFETY: the call only writes the number.
    unsafe { call!(cuda, cuDriverGetVersion(&mut version)) }.map_err(|error| error.to_string())?;
    if version < LEAST_CUDA {
        return Err(format!(
            "NVIDIA's driver is for CUDA {}.{}, and 12.1 is needed",
            version / 1000,
            version % 1000 / 10
        ));
    }
    let mut cards: Vec<_> = describe_all(cuda).map_err(|error| error.to_string())?.into_iter().map(|it| it.1).collect();
    cards.retain(|card| card.capability >= LEAST_CAPABILITY);
    if cards.is_empty() {
        return Err("no NVIDIA GPU has compute capability 7.0 or more".into());
    }
    key.inspect(|key| cache::store(key, &cards));
    Ok(cards)
}

/// A key for the cache. `None` if there is no file through which a GPU could be reached: `dxg` is WSL's.
fn surroundings() -> Option<[u8; 32]> {
    let names = fs::read_dir("/dev").ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let is_gpu =
        |name: &String| name == "dxg" || name.strip_prefix("nvidia").is_some_and(|it| it.parse::<u32>().is_ok());
    let files: BTreeSet<_> = names.filter(is_gpu).collect();
    files.first()?;
    let texts = ["/proc/sys/kernel/random/boot_id", "/proc/driver/nvidia/version"].map(|path| fs::read(path).ok());
    let variables = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH"].map(env::var_os);
    Some(compiler::key(&(files, texts, variables)))
}

/// Each card, with CUDA's number for it.
pub fn describe_all(cuda: &Cuda) -> Result<Vec<(c_int, Card)>> {
    let mut count = 0;
    // SAFETY: the call only writes the number.
    unsafe { call!(cuda, cuDeviceGetCount(&mut count))? };
    (0..count).map(|ordinal| describe(cuda, ordinal)).collect()
}

fn describe(cuda: &Cuda, ordinal: c_int) -> Result<(c_int, Card)> {
    let (mut device, mut name, mut uuid, mut memory) = (0, [0; 256], [0; 16], 0);
    // SAFETY: each call writes no more than it is given room for.
    unsafe {
        call!(cuda, cuDeviceGet(&mut device, ordinal))?;
        call!(cuda, cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device))?;
        call!(cuda, cuDeviceGetUuid_v2(&mut uuid, device))?;
        call!(cuda, cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the call only writes the number.
        unsafe { call!(cuda, cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as u32)
    };
    let card = Card {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        uuid,
        capability: 10 * attribute(Attribute::ComputeCapabilityMajor)? + attribute(Attribute::ComputeCapabilityMinor)?,
        multiprocessors: attribute(Attribute::MultiprocessorCount)?,
        threads_per_multiprocessor: attribute(Attribute::MaxThreadsPerMultiprocessor)?,
        megahertz: attribute(Attribute::ClockRate)? / 1000,
        memory: memory as u64,
        cache: attribute(Attribute::L2CacheSize)?.into(),
        local_memory: attribute(Attribute::MaxSharedMemoryPerBlockOptin)?,
    };
    Ok((device, card))
}
