//! Images. Whether a texel's integers are signed is the format's business, so the signed functions serve for all.

use crate::library::signed;
use crate::types::{self, Ty, Type};
use crate::{Id, Origin, Result, Translator, UNSUPPORTED, Value};
use spirv::Op;
use std::fmt::{self, Display};
use std::rc::Rc;

const BUFFER: u32 = 5;
/// OpenCL's first channel order and type, which are 0 in SPIR-V.
const FIRST_ORDER: u32 = 0x10b0;
const FIRST_TYPE: u32 = 0x10d0;

/// The operands of `OpTypeImage` that tell OpenCL C's types apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Image {
    dim: u32,
    depth: u32,
    arrayed: u32,
    access: u32,
}

impl Image {
    pub fn new(operands: &[u32]) -> Result<Self> {
        match *operands {
            [dim @ (0..=2 | BUFFER), depth, arrayed @ 0..=1, 0, _, _, access @ 0..=2] => {
                Ok(Self { dim, depth: (depth == 1).into(), arrayed, access })
            }
            _ => Err("the device has no such image, or the access qualifier is missing".into()),
        }
    }

    fn dimensions(self) -> u32 {
        if self.dim == BUFFER { 1 } else { self.dim + 1 }
    }

    pub fn name(self) -> String {
        let parts = [("_buffer", self.dim == BUFFER), ("_array", self.arrayed == 1), ("_depth", self.depth == 1)];
        let parts = parts.into_iter().filter(|part| part.1);
        parts.fold(format!("image{}d", self.dimensions()), |name, part| name + part.0)
    }

    pub fn access(self) -> &'static str {
        ["read_only", "write_only", "read_write"][self.access as usize]
    }

    pub fn mangled_name(self) -> String {
        format!("ocl_{}_{}", self.name(), ["ro", "wo", "rw"][self.access as usize])
    }
}

impl Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { dim, depth, arrayed, access } = self;
        write!(out, "target(\"spirv.Image\", void, {dim}, {depth}, {arrayed}, 0, 0, 0, {access})")
    }
}

fn image_of(value: &Value) -> Result<Image> {
    if let Type::Image(image) = *value.ty { Ok(image) } else { Err(format!("{} is no image", value.ty)) }
}

/// The suffix of the functions for this kind of texel, and the type that they take or give.
fn texel(image: Image, ty: &Ty) -> (&'static str, Ty) {
    let (suffix, scalar) = match **ty.scalar() {
        Type::Float(16) => ("h", Type::Float(16)),
        Type::Float(_) => ("f", Type::Float(32)),
        _ => ("i", Type::Int(32)),
    };
    (suffix, types::vector(Rc::new(scalar), if image.depth == 1 { 1 } else { 4 }))
}

impl Translator {
    /// Drops lanes, or adds zeros.
    fn with_lanes(&mut self, value: &Value, count: u32) -> Result<Value> {
        if value.ty.lanes() == count {
            return Ok(value.clone());
        }
        let (scalar, mut lanes) = (value.ty.scalar(), self.lanes(value)?);
        lanes.resize(count as usize, Value::zero(scalar));
        self.construct(&types::vector(scalar.clone(), count), &lanes)
    }

    fn coordinates(&mut self, image: Image, given: &Value) -> Result<Value> {
        self.with_lanes(given, (image.dimensions() + image.arrayed).next_power_of_two())
    }

    pub(crate) fn read_image(&mut self, ty: &Ty, args: &[Value]) -> Result<Value> {
        let image = image_of(&args[0])?;
        let sampler = if let Origin::Sampled(sampler) = &args[0].origin { Some(&**sampler) } else { None };
        let (at, (suffix, texel)) = (self.coordinates(image, &args[1])?, texel(image, ty));
        let args: Vec<_> = [Some(&args[0]), sampler, Some(&at)].into_iter().flatten().map(signed).collect();
        let texel = self.builtin(&format!("read_image{suffix}"), &texel, &args)?;
        self.with_lanes(&texel, ty.lanes())
    }

    pub(crate) fn write_image(&mut self, args: &[Value]) -> Result<()> {
        let [target, at, colour] = args else { return Err(UNSUPPORTED.into()) };
        let image = image_of(target)?;
        let (at, (suffix, texel)) = (self.coordinates(image, at)?, texel(image, &colour.ty));
        let colour = self.with_lanes(colour, texel.lanes())?;
        self.builtin(&format!("write_image{suffix}"), &types::void(), &[target, &at, &colour].map(signed)).map(drop)
    }

    pub(crate) fn image_query(&mut self, op: Op, ty: &Ty, _: Id, args: &[Value]) -> Result<Option<Value>> {
        let mut ask = |name: &str, image: &Value| {
            let result = types::int(if name == "array_size" { 64 } else { 32 });
            let answer = self.builtin(&format!("get_image_{name}"), &result, &[signed(image)])?;
            Ok(self.resize(&answer, ty.scalar(), false))
        };
        Ok(Some(match (op, args) {
            (Op::SampledImage, [image, sampler]) => {
                Value { origin: Origin::Sampled(Rc::new(sampler.clone())), ..image.clone() }
            }
            (Op::Image, [image]) => Value { origin: Origin::Other, ..image.clone() },
            (Op::ImageQuerySize | Op::ImageQuerySizeLod, [value, ..]) => {
                let image = image_of(value)?;
                let sides = ["width", "height", "depth"].into_iter().take(image.dimensions() as usize);
                let names = sides.chain((image.arrayed == 1).then_some("array_size"));
                let sizes = names.map(|name| ask(name, value)).collect::<Result<Vec<_>>>()?;
                self.construct(ty, &sizes)?
            }
            (Op::ImageQueryOrder | Op::ImageQueryFormat, [image]) => {
                let is_order = op == Op::ImageQueryOrder;
                let answer = ask(if is_order { "channel_order" } else { "channel_data_type" }, image)?;
                self.binary("sub", &answer, &Value::uint(if is_order { FIRST_ORDER } else { FIRST_TYPE }))
            }
            (Op::ImageQueryLevels, [_]) => Value::new(ty, 1),
            _ => return Ok(None),
        }))
    }
}
