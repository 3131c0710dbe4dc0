//! Computes arguments, ids and sizes, and the addresses of tables and private memory, from a thread's inputs.

use super::Lowering;
use crate::inputs::{Root, Source};
use cranelift_entity::SecondaryMap;
use cruller_format::code::intel::{Input, Memory};
use cruller_format::launch::{ImageArg, MAX_ALIGNMENT};
use cruller_format::program::{ArgInfo, ArgKind};
use cruller_ir::{BinaryOp::*, *};
use std::mem::offset_of;

/// Builds at the start of the kernel.
pub fn prepend<T>(function: &mut Function, make: impl FnOnce(&mut Builder) -> T) -> T {
    let rest = std::mem::take(&mut function[Function::ENTRY].body);
    let made = make(&mut Builder::new(function, Function::ENTRY));
    function[Function::ENTRY].body.extend(rest);
    made
}

impl Lowering<'_> {
    pub fn input(&mut self, build: &mut Builder, source: Source) -> Value {
        self.inputs.get(build.function, source)
    }

    /// A pointer of any address space to the start of a block.
    pub fn start(&mut self, build: &mut Builder, root: Root, ty: Type) -> Value {
        let start = self.input(build, Source::Start(root));
        build.bit_cast(start, ty)
    }

    /// Reads the argument block.
    pub fn argument(&mut self, build: &mut Builder, offset: u32, ty: Type) -> Value {
        let block = self.start(build, Root::Memory(Memory::Arguments), Type::pointer(Space::Constant));
        let address = build.offset_by(block, offset.into());
        build.load(ty, address, Access::aligned(MAX_ALIGNMENT as u32).at(offset.into()))
    }

    /// This thread's part of a block in which each hardware thread has so many bytes, as an offset.
    pub fn thread_share(&mut self, build: &mut Builder, bytes: u64) -> Value {
        let word = self.input(build, Source::Header(5));
        let id = build.binary_with(And, word, self.setting.thread_id_mask().into());
        build.binary_with(Mul, id, bytes)
    }

    pub(super) fn lower_launch(&mut self, module: &mut Module) {
        let mut tables = SecondaryMap::<Table, usize>::new();
        for (table, data) in &module.tables {
            tables[table] = self.constants.len().next_multiple_of(data.alignment.max(4) as usize);
            self.constants.resize(tables[table], 0);
            self.constants.extend(&data.bytes);
        }
        let (function, info) = (module.kernel_mut(), self.setting.info);
        let mut replacements = SecondaryMap::new();
        let params = std::mem::take(&mut function[Function::ENTRY].params);
        prepend(function, |build| {
            for ((param, arg), index) in params.into_iter().zip(&info.args).zip(0..) {
                replacements[param] = Some(self.parameter(build, arg, index, build.ty(param)));
            }
        });
        function.replace_uses(&replacements);

        Builder::rewrite(function, |build, value| {
            let ty = build.ty(value);
            Some(match build.function[value].op {
                Op::Query(query, dimension) => {
                    let number = self.query(build, query, dimension);
                    build.cast(CastOp::ZExt, number, ty)
                }
                Op::Area(Area::Local) => self.start(build, Root::Local, ty),
                Op::Area(Area::ProgramData) => self.start(build, Root::Memory(Memory::ProgramData), ty),
                Op::Table(table) => {
                    let start = self.start(build, Root::Memory(Memory::Constants), ty);
                    build.offset_by(start, tables[table] as i64)
                }
                Op::Image(ImageOp::Query(field), index) => {
                    let field = match field {
                        ImageField::Width => offset_of!(ImageArg, width),
                        ImageField::Height => offset_of!(ImageArg, height),
                        ImageField::Depth => offset_of!(ImageArg, depth),
                        ImageField::Format => offset_of!(ImageArg, format),
                    };
                    self.argument(build, info.args[usize::from(index)].offset + field as u32, ty)
                }
                _ => return None,
            })
        });
        cruller_passes::lower_printf(function, |build| self.input(build, Source::Start(Root::Memory(Memory::Printf))));
    }

    fn parameter(&mut self, build: &mut Builder, arg: &ArgInfo, index: u32, ty: Type) -> Value {
        match arg.kind {
            ArgKind::Global | ArgKind::Constant => {
                let start = self.start(build, Root::Memory(Memory::Buffer(index)), ty);
                if !self.setting.is_stateless {
                    return start;
                }
                // A pointer that is made from an integer has no root.
                let address = build.push(Op::Cast(CastOp::Bits), Type::I64, &[start]);
                build.push(Op::Cast(CastOp::Bits), ty, &[address])
            }
            ArgKind::Local => {
                let (start, offset) = (self.start(build, Root::Local, ty), self.argument(build, arg.offset, Type::I32));
                build.offset(start, offset)
            }
            _ if ty.space().is_some() => {
                let block = self.start(build, Root::Memory(Memory::Arguments), ty);
                build.offset_by(block, arg.offset.into())
            }
            _ => self.argument(build, arg.offset, ty),
        }
    }

    fn query(&mut self, build: &mut Builder, query: Query, dimension: u8) -> Value {
        let required = self.setting.info.required_group_size.map(|size| size[usize::from(dimension)]);
        let source = match query {
            Query::GlobalId => {
                let [group, size, offset, local] =
                    [Query::GroupId, Query::EnqueuedLocalSize, Query::GlobalOffset, Query::LocalId]
                        .map(|part| self.query(build, part, dimension));
                let before = build.binary(Mul, group, size);
                let first = build.binary(Add, before, offset);
                return build.binary(Add, first, local);
            }
            Query::LocalId if required == Some(1) => return build.i32(0),
            Query::EnqueuedLocalSize if let Some(size) = required => return build.i32(size),
            Query::LocalId => Source::LocalId(dimension),
            Query::GroupId => Source::group_id(dimension),
            Query::SubGroupLocalId => Source::Lane,
            Query::SubGroupId => Source::ThreadIndex,
            Query::GlobalSize => Source::Curbe(Input::GlobalSize(dimension)),
            Query::LocalSize => Source::Curbe(Input::LocalSize(dimension)),
            Query::EnqueuedLocalSize => Source::Curbe(Input::EnqueuedLocalSize(dimension)),
            Query::NumGroups => Source::Curbe(Input::NumGroups(dimension)),
            Query::GlobalOffset => Source::Curbe(Input::GlobalOffset(dimension)),
            Query::WorkDim => Source::Curbe(Input::WorkDim),
        };
        let number = self.input(build, source);
        build.cast(CastOp::ZExt, number, Type::I32)
    }

    /// Each hardware thread has a block of the probes' memory to itself.
    pub(super) fn insert_probes(&mut self, module: &mut Module) {
        let Some(probes) = &mut self.probes else { return };
        // This stands in until the block's size is known.
        let block = module.kernel_mut().add_value(Op::Param, Type::pointer(Space::Global), &[]);
        cruller_passes::insert_sub_group_probes(module, probes, self.width, |_| block);
        let (bytes, mut replacements) = (8 * probes.words() as u64, SecondaryMap::new());
        prepend(module.kernel_mut(), |build| {
            let (start, share) =
                (self.input(build, Source::Start(Root::Memory(Memory::Probes))), self.thread_share(build, bytes));
            replacements[block] = Some(build.offset(start, share));
        });
        module.kernel_mut().replace_uses(&replacements);
    }

    /// Vectors must have been split.
    pub(super) fn lower_private(&mut self, module: &mut Module) -> Result<(), String> {
        // These stand in until the layout is known.
        let pointer = Type::pointer(Space::Private);
        let base = [pointer, Type::I32].map(|ty| module.kernel_mut().add_value(Op::Param, ty, &[]));
        let layout = cruller_passes::lower_private(module, self.width, |_| base);
        let bytes = (layout.size * u64::from(self.width)).next_multiple_of(MAX_ALIGNMENT as u64);
        if layout.size > MAX_PRIVATE_BYTES {
            let size = layout.size;
            return Err(format!("its private variables take {size} bytes, and the device has {MAX_PRIVATE_BYTES}"));
        }
        self.private_bytes = bytes as u32;
        let mut replacements = SecondaryMap::new();
        prepend(module.kernel_mut(), |build| {
            let (start, share) =
                (self.start(build, Root::Memory(Memory::Private), pointer), self.thread_share(build, bytes));
            let lane = self.input(build, Source::Lane);
            replacements[base[0]] = Some(build.offset(start, share));
            replacements[base[1]] = Some(build.binary_with(Mul, lane, layout.lane_stride));
        });
        module.kernel_mut().replace_uses(&replacements);
        Ok(())
    }
}

/// A work-item's. With 16 in each of 1024 threads, that is as much as a surface reaches.
const MAX_PRIVATE_BYTES: u64 = 128 << 10;
