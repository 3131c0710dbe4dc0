//! Messages that read and write buffers, shared local memory and scratch space.
//!
//! Hardware ignores an address's low bits, and answers an access beyond a surface with zeros. Both are faults here,
//! except that a block which starts within a surface may run past its end, and see [`Dispatch::overrun`].

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use cruller_gen_isa::Message;
use cruller_gen_isa::message::{Access, Atomic, Space};

use super::Dispatch;
use super::messages::{DWORDS, Sent};
use super::operands::lanes_in;
use crate::Memory;
use crate::memory::Mapping;

type Result<T = ()> = std::result::Result<T, String>;

/// What a message's addresses are offsets into.
#[derive(Clone)]
struct Window {
    space: Space,
    base: u64,
    size: u64,
    /// The last that an access fell in.
    mapping: Mapping,
    /// If an access past the end goes on: what it reads or writes.
    spare: Option<u64>,
    overrun: Option<String>,
}

impl Window {
    fn new(space: Space, base: u64, size: u64) -> Self {
        Self { space, base, size, mapping: Mapping::NONE, spare: None, overrun: None }
    }

    /// The host's address of `size` bytes, which may be read, and written if `write`.
    #[inline(always)]
    fn host(&mut self, memory: &Memory, offset: u64, size: u64, alignment: u64, write: bool) -> Result<*mut u8> {
        let allowed = offset & (alignment - 1) == 0 && offset.saturating_add(size) <= self.size;
        match self.mapping.host(self.base.wrapping_add(offset), size, write) {
            Some(host) if allowed => Ok(host),
            _ => self.search(memory, offset, size, alignment, write),
        }
    }

    #[cold]
    fn search(&mut self, memory: &Memory, offset: u64, size: u64, alignment: u64, write: bool) -> Result<*mut u8> {
        let access = || format!("a {} of {size} bytes at offset {offset}", if write { "write" } else { "read" });
        if !offset.is_multiple_of(alignment) {
            return Err(format!("{} is not aligned to {alignment} bytes", access()));
        }
        if offset.saturating_add(size) > self.size {
            let what = match self.space {
                Space::LOCAL => "local memory".into(),
                Space::Surface(index) => format!("surface {index}"),
                Space::Flat => "memory".into(),
            };
            let reason = || format!("{} is out of bounds: {what} has {} bytes", access(), self.size);
            let spare = self.spare.as_mut().filter(|_| size <= 8).ok_or_else(reason)?;
            self.overrun.get_or_insert_with(reason);
            *spare = 0;
            return Ok(std::ptr::from_mut(spare).cast());
        }
        let host;
        (self.mapping, host) = memory.find(self.base.wrapping_add(offset), size, write)?;
        Ok(host)
    }
}

/// The memory that one core's groups reach.
pub struct DataPort<'a> {
    dispatch: &'a Dispatch<'a>,
    /// By binding-table index, as they are first used. The last is flat space.
    windows: Vec<Option<Window>>,
    /// Reached only through its window. Qwords, for their alignment.
    local_memory: Vec<u64>,
}

impl<'a> DataPort<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>) -> Self {
        Self {
            dispatch,
            windows: Vec::new(),
            local_memory: vec![0xcdcd_cdcd_cdcd_cdcd; dispatch.local_memory.div_ceil(8)],
        }
    }

    #[inline(always)]
    fn window(&mut self, space: Space) -> Result<&mut Window> {
        let slot = slot(space);
        if self.windows.len() <= slot {
            self.windows.resize(slot + 1, None);
        }
        let window = match &mut self.windows[slot] {
            Some(window) => return Ok(window),
            vacant => vacant,
        };
        let dispatch = self.dispatch;
        Ok(window.insert(match space {
            Space::Flat => Window::new(space, 0, u64::MAX),
            Space::LOCAL => {
                let (size, host) = (dispatch.local_memory as u64, self.local_memory.as_mut_ptr().cast());
                Window { mapping: Mapping { address: 0, size, host, writable: true }, ..Window::new(space, 0, size) }
            }
            Space::STATELESS | Space::STATELESS_INCOHERENT => Window::new(space, dispatch.general_state, 1 << 32),
            Space::Surface(index) => {
                let (base, size) = dispatch.surfaces.buffer(index)?;
                Window { spare: dispatch.overrun.map(|_| 0), ..Window::new(space, base, size) }
            }
        }))
    }

    /// The first access past a surface's end since the last call.
    #[inline(always)]
    pub fn take_overrun(&mut self, space: Space) -> Option<String> {
        self.windows.get_mut(slot(space))?.as_mut()?.overrun.take()
    }

    /// A message with an address for each lane.
    #[inline]
    pub fn scattered(
        &mut self,
        sent: &Sent,
        space: Space,
        lanes: u8,
        mut mask: u32,
        payload: &[u32],
        response: &mut [u32],
    ) -> Result {
        if mask == 0 {
            return Ok(());
        }
        let (message, lanes, memory) = (sent.message, usize::from(lanes), self.dispatch.memory);
        let (header, body) = payload.split_at(if sent.descriptors.header { DWORDS } else { 0 });
        let (addresses, data) = body.split_at(usize::from(message.address_length()) * DWORDS);
        let scale = if matches!(message, Message::Scattered { .. }) { 4 } else { 1 };
        let mut base = 0;
        if !header.is_empty() {
            base = stateless_base(space, header);
            match message {
                Message::Untyped { .. } | Message::Atomic { .. } => mask &= header[7],
                _ => base += u64::from(header[2]) * scale,
            }
        }
        let used = used_bits(space);
        let address = |lane: usize| {
            if space == Space::Flat { qword(addresses, lane) } else { base + u64::from(addresses[lane] & used) * scale }
        };
        let window = self.window(space)?;
        let mut transfer = Transfer { window, memory, mask, data, response };
        match message {
            Message::Untyped { access, components: 1, .. } => transfer.elements::<4>(access, 4, 0, address),
            Message::Untyped { access, components, .. } => {
                lanes_in(components.into()).enumerate().try_for_each(|(slot, component)| {
                    transfer
                        .elements::<4>(access, 4, slot * lanes, |lane| address(lane).wrapping_add(4 * component as u64))
                })
            }
            Message::Bytes { access, size: 1, .. } => transfer.elements::<1>(access, 1, 0, address),
            Message::Bytes { access, size: 2, .. } => transfer.elements::<2>(access, 1, 0, address),
            Message::Bytes { access, size: 4, .. } => transfer.elements::<4>(access, 1, 0, address),
            Message::Bytes { access, .. } => transfer.elements::<8>(access, 1, 0, address),
            Message::Scattered { access, size, count, .. } => (0..usize::from(count)).try_for_each(|slot| {
                let address = |lane| address(lane).wrapping_add(slot as u64 * u64::from(size));
                if size == 8 {
                    transfer.elements::<8>(access, 4, slot * lanes, address)
                } else {
                    transfer.elements::<4>(access, 4, slot * lanes, address)
                }
            }),
            Message::Atomic { operation, size, .. } => transfer.atomics(operation, size.into(), lanes, address),
            _ => Err("the message has no addresses".into()),
        }
    }

    pub fn block(
        &mut self,
        access: Access,
        space: Space,
        size: u16,
        aligned: bool,
        payload: &[u32],
        response: &mut [u32],
    ) -> Result {
        let (header, data) = payload.split_at(DWORDS);
        let offset = match space {
            Space::Flat => qword(header, 0),
            _ => {
                stateless_base(space, header)
                    + ((u64::from(header[2]) * if aligned { 16 } else { 1 }) & u64::from(used_bits(space)))
            }
        };
        let (memory, size) = (self.dispatch.memory, u64::from(size));
        let window = self.window(space)?;
        let inside = size.min(window.size.saturating_sub(offset) / 4 * 4).max(4);
        let host = window.host(memory, offset, inside, if aligned { 16 } else { 4 }, access == Access::Write)?;
        let dwords = inside as usize / 4;
        if access == Access::Write {
            // SAFETY: the window vouches for the bytes.
            unsafe { host.copy_from(data[..dwords].as_ptr().cast(), inside as usize) };
        } else {
            response[dwords..size as usize / 4].fill(0);
            // SAFETY: as above.
            unsafe { host.copy_to(response[..dwords].as_mut_ptr().cast(), inside as usize) };
        }
        Ok(())
    }

    pub fn scratch(
        &mut self,
        sent: &Sent,
        access: Access,
        offset: u16,
        mask: u32,
        payload: &[u32],
        response: &mut [u32],
    ) -> Result {
        let (header, data) = payload.split_at(DWORDS);
        let (dwords, offset) = (data.len() + response.len(), u64::from(offset) * 4 * DWORDS as u64);
        let (size, room) = (4 * dwords as u64, self.dispatch.program.chip.scratch_size(header[3] & 15));
        if offset + size > room {
            return Err(format!(
                "{size} bytes at offset {offset} are out of bounds: the thread has {room} of scratch space"
            ));
        }
        let (memory, start) = (self.dispatch.memory, stateless_base(Space::STATELESS, header) + offset);
        let host = self.window(Space::STATELESS)?.host(memory, start, size, 4, access == Access::Write)?.cast::<u32>();
        let channels = usize::from(sent.channels.count).max(DWORDS);
        for dword in (0..dwords).filter(|dword| mask >> (dword & (channels - 1)) & 1 == 1) {
            // SAFETY: the window vouches for the bytes.
            unsafe {
                match access {
                    Access::Write => host.add(dword).write_unaligned(data[dword]),
                    _ => response[dword] = host.add(dword).read_unaligned(),
                }
            }
        }
        Ok(())
    }
}

/// The special indices, from 253 up, come first.
fn slot(space: Space) -> usize {
    if let Space::Surface(index) = space { usize::from(index.wrapping_add(3)) + 1 } else { 0 }
}

/// Hardware ignores a local address's high bits, and Intel's compiler keeps a tag in the top four.
fn used_bits(space: Space) -> u32 {
    if space == Space::LOCAL { u32::MAX >> 4 } else { u32::MAX }
}

/// Where a header says that the thread's own part of the general state starts.
fn stateless_base(space: Space, header: &[u32]) -> u64 {
    if matches!(space, Space::STATELESS | Space::STATELESS_INCOHERENT) { u64::from(header[5] & !0x3ff) } else { 0 }
}

#[inline(always)]
fn qword(dwords: &[u32], index: usize) -> u64 {
    u64::from(dwords[2 * index]) | u64::from(dwords[2 * index + 1]) << 32
}

/// One message's lanes, between the registers and a window.
struct Transfer<'a> {
    window: &'a mut Window,
    memory: &'a Memory,
    mask: u32,
    data: &'a [u32],
    response: &'a mut [u32],
}

impl Transfer<'_> {
    #[inline(always)]
    fn datum(&self, size: usize, index: usize) -> u64 {
        if size == 8 { qword(self.data, index) } else { self.data[index].into() }
    }

    #[inline(always)]
    fn respond(&mut self, size: usize, index: usize, value: u64) {
        if size == 8 {
            self.response[2 * index..][..2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
        } else {
            self.response[index] = value as u32;
        }
    }

    /// Moves `SIZE` bytes for each lane, whose datum is `first` elements further on than its number.
    #[inline(always)]
    fn elements<const SIZE: usize>(
        &mut self,
        access: Access,
        alignment: u64,
        first: usize,
        address: impl Fn(usize) -> u64,
    ) -> Result {
        if access == Access::Write {
            for lane in lanes_in(self.mask) {
                let host = self.window.host(self.memory, address(lane), SIZE as u64, alignment, true)?;
                // SAFETY: the window vouches for the bytes.
                unsafe { host.copy_from(self.datum(SIZE, first + lane).to_le_bytes().as_ptr(), SIZE) };
            }
        } else {
            for lane in lanes_in(self.mask) {
                let host = self.window.host(self.memory, address(lane), SIZE as u64, alignment, false)?;
                // The rest of a dword is undefined after a byte or a word.
                let mut bytes = [0xcd; 8];
                // SAFETY: as above.
                unsafe { host.copy_to(bytes.as_mut_ptr(), SIZE) };
                self.respond(SIZE, first + lane, u64::from_le_bytes(bytes));
            }
        }
        Ok(())
    }

    fn atomics(&mut self, operation: Atomic, size: usize, lanes: usize, address: impl Fn(usize) -> u64) -> Result {
        for lane in lanes_in(self.mask) {
            let host = self.window.host(self.memory, address(lane), size as u64, size as u64, true)?;
            if host.addr() % size != 0 {
                return Err("an atomic's surface is misaligned".into());
            }
            let operand = |index: u8| {
                if index < operation.operands() { self.datum(size, usize::from(index) * lanes + lane) } else { 0 }
            };
            let update = |old: u64| updated(operation, size, old, operand(0), operand(1));
            // SAFETY: the window vouches for the bytes, and they are aligned.
            let old = unsafe {
                if size == 8 {
                    AtomicU64::from_ptr(host.cast()).update(SeqCst, SeqCst, update)
                } else {
                    AtomicU32::from_ptr(host.cast()).update(SeqCst, SeqCst, |old| update(old.into()) as u32).into()
                }
            };
            if !self.response.is_empty() {
                self.respond(size, lane, if operation == Atomic::PreDecrement { old.wrapping_sub(1) } else { old });
            }
        }
        Ok(())
    }
}

fn updated(operation: Atomic, size: usize, old: u64, first: u64, second: u64) -> u64 {
    let signed = |value: &u64| (value << (64 - 8 * size)) as i64;
    let float = |value: u64| f32::from_bits(value as u32);
    match operation {
        Atomic::And => old & first,
        Atomic::Or => old | first,
        Atomic::Xor => old ^ first,
        Atomic::Exchange => first,
        Atomic::Increment => old.wrapping_add(1),
        Atomic::Decrement | Atomic::PreDecrement => old.wrapping_sub(1),
        Atomic::Add => old.wrapping_add(first),
        Atomic::Subtract => old.wrapping_sub(first),
        Atomic::ReverseSubtract => first.wrapping_sub(old),
        Atomic::SignedMax => std::cmp::max_by_key(old, first, signed),
        Atomic::SignedMin => std::cmp::min_by_key(old, first, signed),
        Atomic::UnsignedMax => old.max(first),
        Atomic::UnsignedMin => old.min(first),
        Atomic::FloatMax => float(old).max(float(first)).to_bits().into(),
        Atomic::FloatMin => float(old).min(float(first)).to_bits().into(),
        Atomic::CompareExchange if old == first => second,
        Atomic::FloatCompareExchange if float(old) == float(first) => second,
        Atomic::CompareExchange | Atomic::FloatCompareExchange => old,
    }
}
