//! Random launches and compiler settings.

use crate::case::Launch;
use crate::device::Device;
use cruller_ir::interpret::Range;
use fastrand::Rng;

const MOST_ITEMS: usize = 1100;
const LARGEST_GROUP: usize = 256;

#[derive(Clone, Copy)]
pub struct Item {
    /// The global id, less the offset.
    pub position: [u64; 3],
    /// The linear id of its group.
    pub group: u64,
}

pub fn items(range: &Range) -> Vec<Item> {
    let groups = range.groups();
    let item = |position: [u64; 3]| Item {
        position,
        group: (0..3).rev().fold(0, |id, d| id * groups[d] + position[d] / range.local[d]),
    };
    cruller_ir::interpret::points(range.global).map(item).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn choose(rng: &mut Rng, device: Device) -> Launch {
    let dimensions = pick(rng, &[1, 1, 1, 2, 2, 2, 2, 3]);
    let (is_odd, is_ragged) = (rng.u8(..3) == 0, rng.u8(..4) == 0);
    let (local, global): (Vec<_>, Vec<_>) = loop {
        let dimension = |_| {
            let local = if is_odd && rng.u8(..4) > 0 {
                pick(rng, &[1, 2, 3, 5, 6, 7, 12, 17, 24, 33, 100])
            } else {
                1 << rng.u8(..9)
            };
            let global = local * pick(rng, &[1, 1, 2, 2, 3, 4, 5, 8, 16, 37]);
            (local, global - if is_ragged { rng.usize(..local) } else { 0 })
        };
        let (local, global): (Vec<usize>, Vec<usize>) = (0..dimensions).map(dimension).unzip();
        let is_too_deep = device == Device::Nvidia && local.get(2).is_some_and(|&depth| depth > 64);
        if !is_too_deep
            && local.iter().product::<usize>() <= LARGEST_GROUP
            && global.iter().product::<usize>() <= MOST_ITEMS
        {
            break (local, global);
        }
    };
    let offsets: &[usize] = match rng.u8(..20) {
        0 if !device.abilities().long_ids => &[0, 250, 32_760, 65_530, (1 << 31) - 20, (1 << 32) - 1 - MOST_ITEMS],
        0 => &[0, 250, 32_760, 65_530, (1 << 31) - 20, (1 << 32) - 20, 1 << 40],
        1..=4 => &[0, 1, 3, 8, 16, 37, 64, 120],
        _ => &[0],
    };
    let needs_modern = is_ragged || rng.bool();
    Launch {
        device,
        settings: match device {
            Device::Cpu => {
                ["general", "specialize", "specialize"].map(|variant| setting(rng, variant, dimensions)).into()
            }
            Device::Nvidia => {
                let tile = pick(
                    rng,
                    if dimensions == 1 { &["1x1", "2x1", "4x1"] } else { &["1x1", "2x1", "1x2", "2x2", "4x2"] },
                );
                vec!["verify,general".into(), format!("verify,specialize,tile={tile}")]
            }
            _ => vec![
                "verify".into(),
                format!("verify,{}", pick(rng, &["simd8", "simd16", "simd8,spill", "simd16,spill"])),
            ],
        },
        options: if needs_modern { "-cl-std=CL3.0".into() } else { String::new() },
        offset: (0..dimensions).map(|_| pick(rng, offsets)).collect(),
        local: (rng.u8(..6) > 0).then_some(local),
        global,
        arguments: Vec::new(),
    }
}

fn setting(rng: &mut Rng, variant: &str, dimensions: usize) -> String {
    let optional = [
        (40, format!("isa={}", pick(rng, &["sse2", "avx2", "avx2"]))),
        (50, format!("lanes={}", pick(rng, &[1, 2, 4, 4, 8, 8, 16, 16]))),
        (
            if variant == "general" { 0 } else { 35 },
            format!("parts={}", pick(rng, &["2x1", "4x1", "1x2", "2x2", "1x4"])),
        ),
        (25, format!("lane-dim={}", rng.usize(..dimensions))),
        (10, "divergent".into()),
        (40, "window".into()),
        (if variant == "general" { 0 } else { 40 }, "thorough".into()),
        (if variant == "general" { 0 } else { 20 }, "stream".into()),
    ];
    let chosen = optional.into_iter().filter(|(percent, _)| rng.u8(..100) < *percent).map(|(_, flag)| flag);
    ["verify".into(), variant.into()].into_iter().chain(chosen).collect::<Vec<_>>().join(",")
}
