//! Reads of images through the sampler, and typed writes. Surfaces and samplers are constants in the descriptor.

use super::Selector;
use super::messages::{Part, slot};
use crate::machine::{Lanes, REGISTER, Reg};
use cruller_format::code::intel::{MAX_SAMPLERS, Sampler, Surface};
use cruller_format::program::{ArgKind, ImageShape};
use cruller_gen_isa::message::{Access, Sample};
use cruller_gen_isa::{Message, Operand, Type};
use cruller_ir::{self as ir, ImageOp, Value};

impl Selector<'_> {
    pub(super) fn image(&mut self, value: Value, op: ImageOp, image: u32, args: &[Value]) -> Result<(), String> {
        let ArgKind::Image { shape, .. } = self.lowering.setting.info.args[image as usize].kind else {
            unreachable!("the argument is an image")
        };
        let coordinates = match shape {
            ImageShape::D1 | ImageShape::D1Buffer => vec![args[0]],
            ImageShape::D1Array => vec![args[0], args[2]],
            ImageShape::D2 => args[..2].to_vec(),
            ImageShape::D2Array | ImageShape::D3 => args[..3].to_vec(),
        };
        let surface = self.surface(Surface::Image(image))?;
        let is_sampled = matches!(op, ImageOp::Sample(_));
        let mut parts: Vec<_> =
            coordinates.into_iter().map(|it| Part::Dwords(self.coordinate(it, is_sampled))).collect();
        // The generation that splits sends also has messages that imply level 0.
        let (level, implies_level) = (Part::Dwords(Operand::d(0).into()), self.chip.split_send);
        let (operation, sampler) = match op {
            ImageOp::Sample(sampler) if implies_level => (Sample::SampleLodZero, self.sampler(sampler)?),
            ImageOp::Sample(sampler) => {
                parts.insert(0, level);
                (Sample::SampleLod, self.sampler(sampler)?)
            }
            ImageOp::Fetch if implies_level => (Sample::LoadLodZero, 0),
            ImageOp::Fetch => {
                parts.insert(1, level);
                (Sample::Load, 0)
            }
            ImageOp::Write => {
                self.write_texels(surface, parts, args[3]);
                return Ok(());
            }
            ImageOp::Query(_) => unreachable!("a query reads the CURBE"),
        };
        let (lanes, parameters) = (self.enabled(), parts.len() as u8);
        let message = Message::Sampler {
            operation,
            surface,
            sampler,
            lanes: lanes.count,
            header: false,
            parameters,
            returned: 4,
        };
        let ((first, rest), response) = (parts.split_at(1), self.response(value));
        self.send(lanes, message, response, first, rest);
        Ok(())
    }

    /// Filtering takes floats, even where the program gives integers.
    fn coordinate(&mut self, coordinate: Value, is_sampled: bool) -> Reg {
        let reg = self.raw(coordinate);
        if is_sampled && self.ty(coordinate).is_int() { self.copy(reg, Type::F).retyped(Type::D) } else { reg }
    }

    fn sampler(&mut self, sampler: ir::Sampler) -> Result<u8, String> {
        let sampler = match sampler {
            ir::Sampler::Argument(index) => Sampler::Argument(index.into()),
            ir::Sampler::Bits(bits) => Sampler::Constant(bits.into()),
        };
        let index = slot(&mut self.state.samplers, sampler);
        (index < MAX_SAMPLERS)
            .then_some(index as u8)
            .ok_or_else(|| format!("it uses more than {MAX_SAMPLERS} samplers"))
    }

    fn write_texels(&mut self, surface: u8, mut addresses: Vec<Part>, colour: Value) {
        let (header, coordinates) = (self.code.variable(REGISTER).retyped(Type::Ud), addresses.len() as u8);
        // Its last dword masks the lanes once more.
        self.mov(Lanes::all(8), header, Operand::ud(0).into());
        self.mov(Lanes::SCALAR, header.plus(28), Operand::ud(0xffff).into());
        addresses.insert(0, Part::Header(header));
        let data: Vec<_> = self.elements(colour).into_iter().map(Part::Dwords).collect();
        for lanes in self.enabled().runs(8) {
            let message =
                Message::Typed { access: Access::Write, surface, high: lanes.first > 0, components: 15, coordinates };
            self.send(lanes, message, Reg::NULL, &addresses, &data);
        }
    }
}
