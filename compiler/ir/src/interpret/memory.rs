//! The interpreter's address space. Regions lie far apart, so that no stray index reaches another one.

use crate::Space;

const REGION_BITS: u32 = 40;
/// A region starts in the middle of its addresses, so that those just before it are still its own.
const START: u64 = 1 << (REGION_BITS - 1);

struct Region {
    space: Space,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Memory {
    regions: Vec<Region>,
    released: Vec<usize>,
}

/// Null lies in no region.
fn region_index(address: u64) -> usize {
    ((address >> REGION_BITS) as usize).wrapping_sub(1)
}

impl Memory {
    /// Gives the new region's address, which has every alignment.
    pub fn allocate(&mut self, space: Space, bytes: Vec<u8>) -> u64 {
        let index = self.released.pop().unwrap_or(self.regions.len());
        match self.regions.get_mut(index) {
            Some(region) => *region = Region { space, bytes },
            None => self.regions.push(Region { space, bytes }),
        }
        (index as u64 + 1) << REGION_BITS | START
    }

    pub fn release(&mut self, address: u64) -> Vec<u8> {
        self.released.push(region_index(address));
        std::mem::take(self.contents(address))
    }

    /// All of the region that [`Self::allocate`] put at this address.
    pub fn contents(&mut self, address: u64) -> &mut Vec<u8> {
        &mut self.regions[region_index(address)].bytes
    }

    pub fn space(&self, address: u64) -> Option<Space> {
        self.regions.get(region_index(address)).map(|region| region.space)
    }

    fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], String> {
        let region = self.regions.get_mut(region_index(address));
        let Region { space, bytes } = region.ok_or_else(|| format!("there is no memory at {address:#x}"))?;
        let (offset, length) = ((address % (1 << REGION_BITS)) as i64 - START as i64, bytes.len());
        (usize::try_from(offset).ok().and_then(|offset| bytes.get_mut(offset..offset + size)))
            .ok_or_else(|| format!("{size} bytes at offset {offset} lie outside {length} bytes of {space} memory"))
    }

    pub fn load(&mut self, address: u64, size: usize) -> Result<u128, String> {
        self.bytes(address, size).map(|bytes| little_endian(bytes))
    }

    pub fn store(&mut self, address: u64, size: usize, bits: u128) -> Result<(), String> {
        if self.space(address) == Some(Space::Constant) {
            return Err("a store to constant memory".into());
        }
        self.bytes(address, size).map(|bytes| bytes.copy_from_slice(&bits.to_le_bytes()[..size]))
    }
}

pub fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}
