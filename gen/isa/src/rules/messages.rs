//! The messages that exist, and their lengths.

use std::ops::Range;

use super::{Result, overlap};
use crate::message::{Access, Sample, Space};
use crate::{Chip, Instruction, Message, Operand, Place, REGISTER_SIZE, REGISTERS};

/// The registers of a payload or a response.
fn registers(operand: &Operand, length: u8) -> std::result::Result<Range<usize>, &'static str> {
    match operand.place {
        _ if length == 0 => Ok(0..0),
        Place::Grf(start) if operand.offset() == 0 => {
            let first = usize::from(start) / REGISTER_SIZE;
            require!(first + usize::from(length) <= REGISTERS, "a payload or response runs past the last register");
            Ok(first..first + usize::from(length))
        }
        _ => Err("payloads and responses are whole general registers"),
    }
}

pub fn check(chip: &Chip, it: &Instruction) -> Result {
    let send = it.send.ok_or("it has no descriptor")?;
    require!((1..=15).contains(&send.length) && send.second_length <= 15, "a payload has 1 to 15 registers");
    require!(send.response_length <= 16, "a response has at most 16 registers");
    require!(send.second_length == 0 || it.sources().len() == 2, "only sends has a second payload");
    require!(it.channels <= 16, "a message has at most 16 channels");
    let (first, second) = (registers(&it.source[0], send.length)?, registers(&it.source[1], send.second_length)?);
    let response = registers(&it.destination, send.response_length)?;
    require!(!overlap(&first, &second), "its two payloads overlap");
    let hazard = chip.wide_encoding && response.end == REGISTERS && overlap(&first, &response);
    require!(!hazard, "a response that overlaps its payload cannot include r127");
    if send.end_of_thread {
        require!(
            first.start >= 112 && response.is_empty(),
            "a thread's last message comes from r112 or above, and has no response"
        );
        require!(it.predicate.is_none(), "a thread's last message has no predicate");
    }

    let message = Message::decode(chip, &send).ok_or("its descriptor names no message that is supported")?;
    let (sent, returned) = message.data_lengths();
    // A typed message's header holds only a mask, which Gen9 can do without.
    let is_optional = chip.split_send && matches!(message, Message::Typed { .. });
    require!(send.header || is_optional || !message.needs_header(), "this message needs a header");
    require!(
        send.length + send.second_length == u8::from(send.header) + message.address_length() + sent,
        "its payload's length does not suit the message"
    );
    require!(send.response_length == returned, "its response's length does not suit the message");
    if let Message::Untyped { space, lanes, .. }
    | Message::Bytes { space, lanes, .. }
    | Message::Scattered { space, lanes, .. }
    | Message::Atomic { space, lanes, .. } = message
    {
        require!(it.channels <= lanes, "it has more channels than its message has lanes");
        require!(space != Space::Flat || lanes <= chip.flat_lanes, "it has too many lanes for 64-bit addresses");
        require!(space != Space::Flat || !send.header, "scattered messages with 64-bit addresses have no header");
    }
    match message {
        Message::Untyped { access, components, .. } => {
            require!(components != 0, "it has no component");
            require!(access != Access::Write || (components + 1).is_power_of_two(), "an untyped write has no gaps");
        }
        Message::Bytes { space, size, .. } => {
            require!(size <= 4 || space == Space::Flat, "a lane moves 1, 2 or 4 bytes")
        }
        Message::Scattered { space, .. } => {
            require!(space != Space::LOCAL, "local memory has no scattered dword message")
        }
        Message::Atomic { operation, size, .. } => {
            require!(!operation.is_float() || chip.float_atomics && size == 4, "this generation has no such atomic");
        }
        Message::Block { access, space, aligned, .. } => {
            require!(space != Space::Flat || chip.flat_lanes > 0, "this generation has no 64-bit addresses");
            require!(aligned || access != Access::Write, "a block write is aligned");
            require!(
                space != Space::LOCAL || chip.wide_encoding && access != Access::ReadConstant,
                "local memory has no such block message"
            );
        }
        Message::Scratch { registers, .. } => {
            require!(registers.is_power_of_two(), "a scratch block is 1, 2, 4 or 8 registers")
        }
        Message::Typed { components, coordinates, .. } => {
            require!(
                components != 0 && (1..=4).contains(&coordinates),
                "a typed message has components, and 1 to 4 coordinates"
            );
            require!(it.channels <= 8, "a typed message has eight lanes");
        }
        Message::Sampler { operation, lanes, parameters, returned, header, .. } => {
            let newer = matches!(operation, Sample::SampleLodZero | Sample::LoadLodZero);
            require!(!newer || chip.split_send, "this generation's sampler has no such operation");
            require!(it.channels <= lanes, "it has more channels than its message has lanes");
            require!(
                parameters > 0 && send.length + send.second_length <= 11,
                "a sampler message has parameters, in up to 11 registers"
            );
            require!(
                returned == 4 || returned < 4 && (header || chip.split_send),
                "without a header, four components come back"
            );
        }
        Message::EndOfThread => require!(send.end_of_thread, "a message to the thread spawner ends the thread"),
        Message::Fence { .. } | Message::Barrier => {}
    }
    Ok(())
}
