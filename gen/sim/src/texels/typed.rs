//! The data port's typed messages, which convert between colours and a surface's format.
//!
//! Outside the image, they read zeros and write nothing. Many programs rely on that.

use super::{Bindings, DWORDS, convert, enabled};
use crate::streamer::require;
use cruller_gen_commands::format::{Channels, Number};
use cruller_gen_isa::message::{Access, Message};

impl Bindings<'_> {
    pub(super) fn access_typed(
        &self,
        message: &Message,
        mask: u32,
        payload: &[u32],
        response: &mut [u32],
    ) -> Result<(), String> {
        let Message::Typed { access, surface, high, components, coordinates } = *message else {
            return Err("the message reaches no image".into());
        };
        let sent = DWORDS * usize::from(coordinates + message.data_lengths().0);
        let (image, (header, body)) = (self.image(surface)?, payload.split_at(payload.len() - sent));
        let (format, (coordinates, data)) = (image.format, body.split_at(DWORDS * usize::from(coordinates)));
        let header_mask = header.get(7).map_or(u32::MAX, |mask| if high { mask >> 8 } else { *mask });
        let is_readable = (format.channels == Channels::R && format.channel_bytes == 4)
            || (self.chip.version >= 75 && format.number == Number::Unsigned && format.pixel_bytes() <= 8)
            || (self.chip.version >= 90 && matches!(format.number, Number::Unsigned | Number::Signed | Number::Float));
        require(format.is_writable() && (access == Access::Write || is_readable), "the format has no such access")?;
        // The register that holds a component.
        let place = |component: usize| {
            (components >> component & 1 == 1).then(|| DWORDS * (components % (1 << component)).count_ones() as usize)
        };
        for lane in enabled(mask & header_mask, DWORDS) {
            let at = [0, 1, 2].map(|d| coordinates.get(DWORDS * d + lane).copied().unwrap_or(0));
            let address = image.locate(at);
            if access != Access::Write {
                let colour = address.map_or(Ok([0; 4]), |address| image.read(self.memory, address))?;
                for (component, bits) in colour.into_iter().enumerate() {
                    place(component).into_iter().for_each(|register| response[register + lane] = bits);
                }
            } else if let Some(address) = address {
                let size = format.channel_bytes as usize;
                for (channel, &component) in format.channels.components().iter().enumerate() {
                    let register = place(component).ok_or("a write must have all of the format's components")?;
                    let bytes = convert::encode(format, data[register + lane]).to_le_bytes();
                    self.memory.write(address + (channel * size) as u64, &bytes[..size])?;
                }
            }
        }
        Ok(())
    }
}
