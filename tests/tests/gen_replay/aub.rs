//! Replays an `.aub` file: a record of all that Intel's driver writes to a GPU's memory and registers.

use cruller_gen_commands::Layout;
use cruller_gen_commands::command::{self, BatchStart};
use cruller_gen_isa::Chip;
use cruller_gen_sim::{Counts, Memory, Streamer};
use std::collections::{BTreeSet, HashMap};

const PAGE: u64 = 4096;
const MEMORY_WRITE: u32 = 0xf706;
/// What a write is marked as.
const RING_BUFFER: u32 = 0x26;
const PHYSICAL: u32 = 2;
/// The levels of the page tables, from the root on, with the bits of an address that lie below each.
const LEVELS: [(u32, u32); 4] = [(10, 39), (8, 30), (9, 21), (6, 12)];

enum Step<'a> {
    Write(u64, &'a [u8]),
    Batch(u64),
}

/// Follows the page tables, so that each write has the address that the GPU sees.
fn steps<'a>(chip: &Chip, mut file: &'a [u8]) -> Vec<Step<'a>> {
    let (mut steps, mut virtual_pages) = (Vec::new(), HashMap::new());
    while let Some(&header) = file.first_chunk() {
        let header = u32::from_le_bytes(header);
        let record = file.split_off(..4 * (header as u16 as usize + 1)).unwrap();
        if header >> 16 != MEMORY_WRITE {
            continue;
        }
        let [_, low, high, kind, size] = bytemuck::pod_read_unaligned::<[u32; 5]>(&record[..20]);
        let (physical, data) = (u64::from(high) << 32 | u64::from(low), &record[20..][..size as usize]);
        let (page, offset) = (virtual_pages.get(&(physical / PAGE)).copied(), physical % PAGE);
        if let Some((_, bits)) = LEVELS.into_iter().find(|level| level.0 == kind >> 28) {
            for (index, &entry) in (offset / 8..).zip(data.as_chunks().0) {
                virtual_pages.insert(u64::from_le_bytes(entry) / PAGE, page.unwrap_or(0) | index << bits);
            }
        } else if kind >> 20 & 0xff == RING_BUFFER {
            let mut words = &bytemuck::pod_collect_to_vec::<u8, u32>(data)[..];
            while let Some(&header) = words.first() {
                let command = words.split_off(..command::identify(header).1).unwrap();
                steps.extend(BatchStart::read(chip, command).map(|start| Step::Batch(start.address)));
            }
        } else if kind >> 28 == PHYSICAL {
            steps.extend(page.map(|page| Step::Write(page + offset, data)));
        }
    }
    steps
}

pub struct Replay {
    pub memory: Memory,
    pub counts: Counts,
    _pages: Vec<[u64; PAGE as usize / 8]>,
}

pub fn replay(chip: &'static Chip, file: &[u8]) -> Replay {
    let steps = steps(chip, file);
    let page = |step: &Step| if let Step::Write(address, _) = step { Some(address / PAGE) } else { None };
    let numbers = Vec::from_iter(steps.iter().filter_map(page).collect::<BTreeSet<_>>());
    let (mut memory, mut pages) = (Memory::new(), vec![[0; _]; numbers.len()]);
    let mut host = pages.as_mut_ptr();
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        // SAFETY: the pages go with the memory.
        unsafe { memory.map(run[0] * PAGE, host.cast(), run.len() as u64 * PAGE, true) };
        host = host.wrapping_add(run.len());
    }
    let (mut streamer, mut counts) = (Streamer::new(chip), Counts::default());
    for step in steps {
        match step {
            Step::Write(address, data) => memory.write(address, data).unwrap(),
            Step::Batch(address) => counts += streamer.run(&memory, address, &|_, work| work()).unwrap(),
        }
    }
    Replay { memory, counts, _pages: pages }
}
