//! A `send`, prepared, and the registers that it carries.

use cruller_gen_isa::{Chip, Instruction, Message, Operand, Place, REGISTER_SIZE, Send};

use super::registers::{Channels, Registers};

pub const DWORDS: usize = REGISTER_SIZE / 4;
/// Two payloads of fifteen registers.
pub type Payload = [u32; 30 * DWORDS];

pub struct Sent {
    pub message: Message,
    pub descriptors: Send,
    pub channels: Channels,
    /// These count dwords from `r0`.
    payloads: [u16; 2],
    response: u16,
}

impl Sent {
    pub fn new(chip: &Chip, it: &Instruction) -> Option<Self> {
        let start = |operand: Operand| if let Place::Grf(start) = operand.place { start / 4 } else { 0 };
        let descriptors = it.send?;
        Some(Self {
            message: Message::decode(chip, &descriptors)?,
            descriptors,
            channels: Channels::new(it),
            payloads: [start(it.source[0]), start(it.source[1])],
            response: start(it.destination),
        })
    }

    /// Copies the payload into `room`, since the response may overwrite it. Returns it, and the response's registers.
    #[inline(always)]
    pub fn open<'a>(&self, registers: &'a mut Registers, room: &'a mut Payload) -> (&'a [u32], &'a mut [u32]) {
        let (dwords, send) = (registers.dwords(), &self.descriptors);
        let mut length = 0;
        for (start, count) in self.payloads.into_iter().zip([send.length, send.second_length]) {
            for register in dwords[start.into()..].as_chunks::<DWORDS>().0.iter().take(count.into()) {
                room[length..][..DWORDS].copy_from_slice(register);
                length += DWORDS;
            }
        }
        (&room[..length], &mut dwords[self.response.into()..][..usize::from(send.response_length) * DWORDS])
    }
}
