//! The GPU's address space: pieces of the host's memory, each exact to the byte.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping {
    pub address: u64,
    pub size: u64,
    pub host: *mut u8,
    pub writable: bool,
}

impl Mapping {
    pub const NONE: Self = Self { address: 0, size: 0, host: std::ptr::null_mut(), writable: false };

    /// Where the host has these bytes, if the mapping has all of them.
    #[inline(always)]
    pub fn host(&self, address: u64, size: u64, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.address);
        let inside = offset < self.size && size <= self.size - offset;
        (inside && (self.writable || !write)).then(|| self.host.wrapping_add(offset as usize))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// By address. They may overlap, as a buffer and its sub-buffer do.
    mappings: Vec<Mapping>,
}

// SAFETY: whoever maps memory promises that any thread may use it.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    /// # Safety
    ///
    /// While this or a clone of it is in use, any thread must be free to read `size` bytes at `host`, and to write them
    /// if `writable`.
    pub unsafe fn map(&mut self, address: u64, host: *mut u8, size: u64, writable: bool) {
        let place = self.mappings.partition_point(|mapping| mapping.address <= address);
        self.mappings.insert(place, Mapping { address, size, host, writable });
    }

    /// A mapping that has all these bytes, and where the host has them.
    pub(crate) fn find(&self, address: u64, size: u64, write: bool) -> Result<(Mapping, *mut u8), String> {
        let below = &self.mappings[..self.mappings.partition_point(|mapping| mapping.address <= address)];
        below.iter().rev().find_map(|mapping| Some((*mapping, mapping.host(address, size, write)?))).ok_or_else(|| {
            let access = format!("a {} of {size} bytes at {address:#x}", if write { "write" } else { "read" });
            match below.last() {
                Some(near) if near.host(address, size, false).is_some() => format!("{access} is to read-only memory"),
                Some(near) => {
                    format!("{access} is out of bounds: {} bytes into a block of {}", address - near.address, near.size)
                }
                None => format!("{access} is out of bounds: it is below every block"),
            }
        })
    }

    pub fn host(&self, address: u64, size: u64, write: bool) -> Result<*mut u8, String> {
        self.find(address, size, write).map(|(_, host)| host)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), String> {
        let host = self.host(address, bytes.len() as u64, false)?;
        // SAFETY: the bytes are mapped.
        unsafe { host.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), String> {
        let host = self.host(address, bytes.len() as u64, true)?;
        // SAFETY: the bytes are mapped, and writable.
        unsafe { host.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// From `address` to the end of its mapping: for commands and code, which nothing writes while they are read.
    pub fn rest(&self, address: u64) -> Result<&[u8], String> {
        let (mapping, host) = self.find(address, 1, false)?;
        // SAFETY: the bytes are mapped.
        Ok(unsafe { std::slice::from_raw_parts(host, (mapping.address + mapping.size - address) as usize) })
    }
}
