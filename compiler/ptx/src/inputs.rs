//! Gives a thread what its work-item asks for: ids and sizes, local memory, textures, and the hidden buffers.
//!
//! What comes from the launch becomes a hidden parameter of the kernel, and of every function that it calls.

use crate::{Setting, nvvm, register};
use cruller_format::code::ptx::{Hidden, TextureSampler, WARP};
use cruller_format::launch::{MAX_ALIGNMENT, sampler};
use cruller_format::probes::Probes;
use cruller_format::program::{ArgKind, ImageShape};
use cruller_ir::{BinaryOp::*, *};

const AXES: [&str; 3] = ["x", "y", "z"];
const GLOBAL: Type = Type::pointer(Space::Global);

pub struct Inputs<'a> {
    setting: Setting<'a>,
    tile: [u32; 3],
    hidden: Vec<Hidden>,
    /// For each of those, the parameter that holds it in the function at hand, if that has asked for it.
    params: Vec<Option<Value>>,
}

impl<'a> Inputs<'a> {
    pub fn new(setting: Setting<'a>, tile: [u32; 3]) -> Self {
        Self { setting, tile, hidden: Vec::new(), params: Vec::new() }
    }

    pub fn insert_probes(&mut self, module: &mut Module, probes: &mut Probes) {
        cruller_passes::insert_gpu_probes(module, probes, |build| self.buffer(build, Hidden::Probes));
    }

    /// Returns the hidden parameters.
    pub fn lower(mut self, module: &mut Module) -> Vec<Hidden> {
        self.place_local_arguments(module.kernel_mut());
        let mut all_params = Vec::new();
        for function in module.functions.values_mut() {
            cruller_passes::lower_printf(function, |build| self.buffer(build, Hidden::Printf));
            Builder::rewrite(function, |build, value| self.replace(build, value));
            all_params.push(std::mem::take(&mut self.params));
        }
        let is_passed_on =
            |index: &usize| all_params[1..].iter().any(|own| own.get(*index).is_some_and(Option::is_some));
        let passed_on: Vec<_> = (0..self.hidden.len()).filter(is_passed_on).collect();
        for ((id, function), mut params) in module.functions.iter_mut().zip(all_params) {
            params.resize(self.hidden.len(), None);
            let params: Vec<_> =
                params.iter().map(|own| own.unwrap_or_else(|| function.add_value(Op::Param, Type::I64, &[]))).collect();
            let handed: Vec<_> = passed_on.iter().map(|&index| params[index]).collect();
            function[Function::ENTRY].params.extend(if id == Module::KERNEL { &params } else { &handed });
            for value in function.instructions().collect::<Vec<_>>() {
                if matches!(function[value].op, Op::Call(_)) {
                    function[value].args.extend_from_slice(&handed);
                }
            }
        }
        self.hidden
    }

    /// A local argument comes as an offset.
    fn place_local_arguments(&self, kernel: &mut Function) {
        let rest = std::mem::take(&mut kernel[Function::ENTRY].body);
        let build = &mut Builder::new(kernel, Function::ENTRY);
        for (index, _) in self.setting.info.args.iter().enumerate().filter(|(_, arg)| arg.kind == ArgKind::Local) {
            let given = build.function.add_value(Op::Param, Type::I64, &[]);
            let pointer = std::mem::replace(&mut build.function[Function::ENTRY].params[index], given);
            // This changes nothing, but tells LLVM the range and the alignment.
            let offset = build.binary_with(And, given, (1 << 24) - MAX_ALIGNMENT as u64);
            let start = build.push(Op::Area(Area::Local), build.ty(pointer), &[]);
            (build.function[pointer].op, build.function[pointer].args) = (Op::Offset, [start, offset][..].into());
            build.function[Function::ENTRY].body.push(pointer);
        }
        kernel[Function::ENTRY].body.extend(rest);
    }

    fn hidden(&mut self, build: &mut Builder, wanted: Hidden) -> Value {
        let index = self.hidden.iter().position(|&known| known == wanted).unwrap_or_else(|| {
            self.hidden.push(wanted);
            self.hidden.len() - 1
        });
        self.params.resize(self.hidden.len(), None);
        *self.params[index].get_or_insert_with(|| build.function.add_value(Op::Param, Type::I64, &[]))
    }

    fn buffer(&mut self, build: &mut Builder, which: Hidden) -> Value {
        let address = self.hidden(build, which);
        build.bit_cast(address, GLOBAL)
    }

    fn replace(&mut self, build: &mut Builder, value: Value) -> Option<Value> {
        let Instruction { op, ty, args, .. } = build.function[value].clone();
        Some(match op {
            Op::Query(query, dimension) => {
                let answer = self.query(build, query, dimension);
                build.cast(CastOp::SExt, answer, Type::I64)
            }
            Op::Area(Area::ProgramData) => {
                let address = self.hidden(build, Hidden::ProgramData);
                build.bit_cast(address, ty)
            }
            Op::Image(op, image) => self.texture(build, op, image, ty, &args),
            Op::InSpace(Space::Local) => nvvm(build, "isspacep.shared", ty, &args),
            Op::InSpace(_) => nvvm(build, "isspacep.local", ty, &args),
            Op::Barrier => {
                let number = build.i32(0);
                nvvm(build, "barrier.cta.sync.aligned.all", ty, &[number])
            }
            Op::Fence => nvvm(build, "membar.gl", ty, &[]),
            Op::GroupFence => nvvm(build, "membar.cta", ty, &[]),
            Op::Clock => nvvm(build, "read.ptx.sreg.clock64", ty, &[]),
            _ => return None,
        })
    }

    /// In 32 bits where that holds every answer.
    fn query(&mut self, build: &mut Builder, query: Query, dimension: u8) -> Value {
        let (Setting { known, info, .. }, d) = (self.setting, usize::from(dimension));
        let is_small = known.is_some_and(|known| known.small);
        let ty = if is_small { Type::I32 } else { Type::I64 };
        let combine = |build: &mut Builder, op, a, b| {
            let [a, b] = [a, b].map(|value| build.resize(CastOp::ZExt, value, ty));
            if is_small { build.exact(op, a, b) } else { build.binary(op, a, b) }
        };
        let size = self.setting.local_size().map(|size| size[d]);
        let hidden = match (query, size) {
            (Query::LocalId, Some(1)) => return build.i32(0),
            (Query::LocalId, _) => {
                let id = register(build, &format!("tid.{}", AXES[d]));
                return size.map_or(id, |size| build.binary_with(And, id, u64::from(size.next_power_of_two() - 1)));
            }
            (Query::LocalSize | Query::EnqueuedLocalSize, Some(size)) => return build.i32(size),
            (Query::EnqueuedLocalSize, _) if !info.uniform_groups_only && !info.ignores_groups => {
                Hidden::EnqueuedLocalSize(dimension)
            }
            (Query::LocalSize | Query::EnqueuedLocalSize, _) => return register(build, &format!("ntid.{}", AXES[d])),
            (Query::GroupId, _) => {
                let (block, tile) = (register(build, &format!("ctaid.{}", AXES[d])), build.i32(self.tile[d]));
                let (own, first) =
                    (combine(build, Mul, block, tile), self.hidden(build, Hidden::FirstGroup(dimension)));
                return combine(build, Add, own, first);
            }
            (Query::GlobalId, _) => {
                let [group, size, local, offset] =
                    [Query::GroupId, Query::EnqueuedLocalSize, Query::LocalId, Query::GlobalOffset]
                        .map(|query| self.query(build, query, dimension));
                let start = combine(build, Mul, group, size);
                let start = combine(build, Add, start, offset);
                return combine(build, Add, start, local);
            }
            (Query::SubGroupLocalId, _) => {
                let place = self.linear_id(build);
                return build.binary_with(And, place, u64::from(WARP - 1));
            }
            (Query::SubGroupId, _) => {
                let place = self.linear_id(build);
                return build.binary_with(LShr, place, WARP.ilog2().into());
            }
            (Query::GlobalOffset, _) if known.is_some_and(|known| known.zero_offset) => return build.i32(0),
            (Query::GlobalOffset, _) => Hidden::GlobalOffset(dimension),
            (Query::GlobalSize, _) => Hidden::GlobalSize(dimension),
            (Query::NumGroups, _) => Hidden::NumGroups(dimension),
            (Query::WorkDim, _) => Hidden::WorkDim,
        };
        self.hidden(build, hidden)
    }

    fn linear_id(&mut self, build: &mut Builder) -> Value {
        let highest = self.query(build, Query::LocalId, 2);
        [1, 0].into_iter().fold(highest, |higher, dimension| {
            let [size, id] = [Query::LocalSize, Query::LocalId].map(|query| self.query(build, query, dimension));
            let start = build.exact(Mul, higher, size);
            build.exact(Add, start, id)
        })
    }

    /// Every texture is 2-D. The library leaves other shapes, writes and queries to software.
    fn texture(&mut self, build: &mut Builder, op: ImageOp, image: u16, ty: Type, at: &[Value]) -> Value {
        let sampler = match op {
            ImageOp::Sample(Sampler::Argument(index)) => TextureSampler::Argument(index),
            ImageOp::Sample(Sampler::Bits(bits)) => TextureSampler::Bits(bits.into()),
            _ => TextureSampler::Bits(sampler::ADDRESS_NONE | sampler::FILTER_NEAREST),
        };
        let [x, mut y] = [at[0], at[1]].map(|coordinate| build.cast(CastOp::SToF, coordinate, Type::F32));
        if matches!(self.setting.info.args[usize::from(image)].kind, ArgKind::Image { shape: ImageShape::D1, .. }) {
            // The middle of the only row, normalised or not.
            y = build.constant(Type::F32, 0.5f32.to_bits().into());
        }
        let texture = self.hidden(build, Hidden::Texture(image, sampler));
        let name = if ty.is_float() { "tex.unified.2d.v4f32.f32" } else { "tex.unified.2d.v4s32.f32" };
        nvvm(build, name, ty, &[texture, x, y])
    }
}
