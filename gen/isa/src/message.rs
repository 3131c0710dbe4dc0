//! Messages to the shared functions: their descriptors, and how long their payloads and responses are.
//!
//! A payload is the header, if there is one, then the addresses, then the data. An address or a datum takes a dword for
//! each lane (a qword in [`Space::Flat`], and for 64-bit data), and each starts a new register.

use strum::FromRepr;

use crate::{Chip, Send};

/// The shared functions.
#[derive(Clone, Copy, Debug, FromRepr, Hash, PartialEq, Eq)]
#[repr(u8)]
pub enum Unit {
    Sampler = 2,
    Gateway = 3,
    SamplerCache = 4,
    RenderCache = 5,
    ThreadSpawner = 7,
    ConstantCache = 9,
    DataCache = 10,
    DataCache1 = 12,
}

/// What addresses are relative to.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Space {
    /// 32-bit offsets into the surface with this binding-table index.
    Surface(u8),
    /// 64-bit addresses.
    Flat,
}

impl Space {
    /// Shared local memory.
    pub const LOCAL: Self = Self::Surface(254);
    /// 32-bit offsets from the general state's base address.
    pub const STATELESS: Self = Self::Surface(255);
    /// The same from Gen8 on, without coherence with the CPU's caches.
    pub const STATELESS_INCOHERENT: Self = Self::Surface(253);
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Access {
    Read,
    /// A read through the constant cache, which only blocks and scattered dwords of a surface have.
    ReadConstant,
    Write,
}

/// The low four bits are the hardware's number.
#[derive(Clone, Copy, Debug, FromRepr, Hash, PartialEq, Eq)]
#[repr(u8)]
pub enum Atomic {
    And = 1,
    Or = 2,
    Xor = 3,
    Exchange = 4,
    Increment = 5,
    Decrement = 6,
    Add = 7,
    Subtract = 8,
    ReverseSubtract = 9,
    SignedMax = 10,
    SignedMin = 11,
    UnsignedMax = 12,
    UnsignedMin = 13,
    /// The expected value comes first.
    CompareExchange = 14,
    /// Returns the new value.
    PreDecrement = 15,
    FloatMax = 17,
    FloatMin = 18,
    FloatCompareExchange = 19,
}

impl Atomic {
    pub const fn operands(self) -> u8 {
        match self {
            Self::Increment | Self::Decrement | Self::PreDecrement => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        self as u8 > 15
    }
}

/// The sampler's operations, with their parameters in order. Parameters left off the end are zero.
#[derive(Clone, Copy, Debug, FromRepr, Hash, PartialEq, Eq)]
#[repr(u8)]
pub enum Sample {
    /// u, v, r, array index.
    Sample = 0,
    /// lod, u, v, r, array index.
    SampleLod = 2,
    /// u, lod, v, r; on Gen9 u, v, lod, r.
    Load = 7,
    /// lod.
    Size = 10,
    /// u, v, r, array index. Gen9.
    SampleLodZero = 24,
    /// u, v, r. Gen9.
    LoadLodZero = 26,
}

/// `lanes` is 8 or 16. `components` has a bit for each of R, G, B and A that is sent or returned.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Message {
    /// Up to four consecutive dwords for each lane, from a multiple of 4.
    Untyped { access: Access, space: Space, lanes: u8, components: u8 },
    /// 1, 2 or 4 bytes (or 8, in flat space) for each lane, at any address.
    Bytes { access: Access, space: Space, lanes: u8, size: u8 },
    /// `count` aligned elements of `size` bytes for each lane. In flat space the size is 4 or 8. In a surface there is
    /// one dword, and addresses count dwords.
    Scattered { access: Access, space: Space, lanes: u8, size: u8, count: u8 },
    /// `size` is 4, or 8 in flat space, where there are always 8 lanes.
    Atomic { operation: Atomic, space: Space, lanes: u8, size: u8, returns: bool },
    /// 16, 32, 64 or 128 bytes for the whole thread. The address is dword 2 of the header, or
    /// qword 0 in flat space. If `aligned` it is a multiple of 16, and in a surface counts in those units. Only reads
    /// may be unaligned, to a multiple of 4.
    Block { access: Access, space: Space, size: u16, aligned: bool },
    /// Whole registers, `offset` registers into the thread's scratch space. The header is a copy of `r0`. Each dword
    /// goes under its channel's mask, so use `no_mask` to move all of them.
    Scratch { access: Access, registers: u8, offset: u16 },
    /// Eight texels: those of channels 8 to 15 if `high`. The header's dword 7 masks them. Then come `coordinates`
    /// registers (u, v, r, lod), then the data.
    Typed { access: Access, surface: u8, high: bool, components: u8, coordinates: u8 },
    /// With `commit`, one register comes back when earlier writes are visible. The payload is a copy of `r0`.
    Fence { commit: bool },
    /// Bits 12 to 15 of the optional header's dword 2 turn components off. `returned` counts those left.
    Sampler { operation: Sample, surface: u8, sampler: u8, lanes: u8, header: bool, parameters: u8, returned: u8 },
    /// See [`Chip::barrier_id_mask`]. A `wait` must follow.
    Barrier,
    /// The payload is a copy of `r0`, in `r112` or above.
    EndOfThread,
}

impl Message {
    /// Whether the message cannot do without a header.
    pub const fn needs_header(&self) -> bool {
        match *self {
            Self::Block { .. } | Self::Scratch { .. } | Self::Typed { .. } | Self::Fence { .. } => true,
            Self::Sampler { header, .. } => header,
            _ => false,
        }
    }

    /// The registers of addresses or parameters, which follow the header.
    pub const fn address_length(&self) -> u8 {
        match *self {
            Self::Untyped { space, lanes, .. }
            | Self::Bytes { space, lanes, .. }
            | Self::Scattered { space, lanes, .. }
            | Self::Atomic { space, lanes, .. } => lanes / 8 * if matches!(space, Space::Flat) { 2 } else { 1 },
            Self::Typed { coordinates, .. } => coordinates,
            Self::Sampler { lanes, parameters, .. } => lanes / 8 * parameters,
            Self::Barrier | Self::EndOfThread => 1,
            Self::Block { .. } | Self::Scratch { .. } | Self::Fence { .. } => 0,
        }
    }

    /// The registers of data that are sent, and that come back.
    pub const fn data_lengths(&self) -> (u8, u8) {
        let (access, length) = match *self {
            Self::Untyped { access, lanes, components, .. } => (access, lanes / 8 * components.count_ones() as u8),
            Self::Bytes { access, lanes, size, .. } => (access, lanes / 8 * size.div_ceil(4)),
            Self::Scattered { access, lanes, size, count, .. } => (access, lanes / 8 * (size / 4) * count),
            Self::Block { access, size, .. } => (access, size.div_ceil(32) as u8),
            Self::Scratch { access, registers, .. } => (access, registers),
            Self::Typed { access, components, .. } => (access, components.count_ones() as u8),
            Self::Atomic { operation, lanes, size, returns, .. } => {
                let value = lanes / 8 * (size / 4);
                return (value * operation.operands(), value * returns as u8);
            }
            Self::Fence { commit } => (Access::Read, commit as u8),
            Self::Sampler { lanes, returned, .. } => (Access::Read, lanes / 8 * returned),
            Self::Barrier | Self::EndOfThread => (Access::Read, 0),
        };
        if matches!(access, Access::Write) { (length, 0) } else { (0, length) }
    }

    /// The descriptors of a `send` of this message, with a header only if it needs one.
    pub fn encode(&self, chip: &Chip) -> Send {
        let (unit, control) = self.control(chip);
        let (header, (sent, response_length)) = (self.needs_header(), self.data_lengths());
        let length = u8::from(header) + self.address_length() + sent;
        let end_of_thread = *self == Self::EndOfThread;
        Send { unit, control, header, length, second_length: 0, response_length, end_of_thread }
    }

    fn control(&self, chip: &Chip) -> (Unit, u32) {
        let port = |port: Port, access: Access, space: Space, detail: u32| {
            let (unit, kind) = port.number(chip, access, space == Space::Flat);
            let surface = if let Space::Surface(index) = space { index } else { 255 };
            (unit, u32::from(kind) << 14 | detail << 8 | u32::from(surface))
        };
        let wide = |lanes: u8| u32::from(lanes == 16);
        let disabled = |components: u8| u32::from(!components & 15);
        match *self {
            Self::Untyped { access, space, lanes, components } => {
                port(Port::Untyped, access, space, disabled(components) | (2 - wide(lanes)) << 4)
            }
            Self::Bytes { access, space: Space::Flat, lanes, size } => {
                port(Port::Scattered, access, Space::Flat, size.ilog2() << 2 | wide(lanes) << 4)
            }
            Self::Bytes { access, space, lanes, size } => {
                port(Port::Bytes, access, space, size.ilog2() << 2 | wide(lanes))
            }
            Self::Scattered { access, space: Space::Flat, lanes, size, count } => {
                port(Port::Scattered, access, Space::Flat, u32::from(size / 4) | count.ilog2() << 2 | wide(lanes) << 4)
            }
            Self::Scattered { access, space, lanes, .. } => port(Port::Scattered, access, space, 2 | wide(lanes)),
            Self::Atomic { operation, space, lanes, size, returns } => {
                let mode = if space == Space::Flat { size == 8 } else { lanes == 8 };
                let kind = if operation.is_float() { Port::FloatAtomic } else { Port::Atomic };
                port(kind, Access::Write, space, operation as u32 & 15 | u32::from(mode) << 4 | u32::from(returns) << 5)
            }
            Self::Block { access, space, size, aligned } => {
                let code = if size == 16 { 0 } else { size.ilog2() - 3 };
                match space {
                    Space::Flat => port(Port::Block, access, space, code | u32::from(!aligned) << 3),
                    _ => port(if aligned { Port::Block } else { Port::UnalignedBlock }, access, space, code),
                }
            }
            Self::Scratch { access, registers, offset } => {
                let size = if chip.scratch_registers == 4 { u32::from(registers) - 1 } else { registers.ilog2() };
                let write = u32::from(access == Access::Write);
                (Unit::DataCache, 1 << 18 | write << 17 | 1 << 16 | size << 12 | u32::from(offset))
            }
            Self::Typed { access, surface, high, components, .. } => {
                let slots = if high { 2 } else { u32::from(chip.second_data_port) };
                port(Port::Typed, access, Space::Surface(surface), disabled(components) | slots << 4)
            }
            Self::Fence { commit } => port(Port::Fence, Access::Write, Space::Surface(0), u32::from(commit) << 5),
            Self::Sampler { operation, surface, sampler, lanes, .. } => {
                let mode = 1 + wide(lanes);
                (Unit::Sampler, mode << 17 | (operation as u32) << 12 | u32::from(sampler) << 8 | u32::from(surface))
            }
            Self::Barrier => (Unit::Gateway, 4),
            Self::EndOfThread => (Unit::ThreadSpawner, 0x10),
        }
    }

    /// `None` if the descriptors name no message that is described here. Lengths are for the validator to check.
    pub fn decode(chip: &Chip, send: &Send) -> Option<Self> {
        let bits = |low: u32, count: u32| (send.control >> low & ((1 << count) - 1)) as u8;
        let lanes_if = |wide: u8| if wide == 1 { 16 } else { 8 };
        let body = (send.length + send.second_length).checked_sub(send.header.into())?;
        let surface = bits(0, 8);
        match send.unit {
            Unit::Gateway => return (bits(0, 3) == 4).then_some(Self::Barrier),
            Unit::ThreadSpawner => return (bits(0, 1) == 0).then_some(Self::EndOfThread),
            Unit::Sampler => {
                let registers = Some(bits(17, 2)).filter(|mode| matches!(mode, 1 | 2))?;
                return Some(Self::Sampler {
                    operation: Sample::from_repr(bits(12, 5))?,
                    surface,
                    sampler: bits(8, 4),
                    lanes: registers * 8,
                    header: send.header,
                    parameters: body / registers,
                    returned: send.response_length / registers,
                });
            }
            Unit::DataCache if bits(18, 1) == 1 => {
                return Some(Self::Scratch {
                    access: if bits(17, 1) == 1 { Access::Write } else { Access::Read },
                    registers: if chip.scratch_registers == 4 { bits(12, 2) + 1 } else { 1 << bits(12, 2) },
                    offset: (send.control & 0xfff) as u16,
                });
            }
            _ => {}
        }
        let (port, access, flat) = Port::identify(chip, send.unit, bits(14, 5))?;
        let space = if flat { Space::Flat } else { Space::Surface(surface) };
        let components = !bits(8, 4) & 15;
        Some(match port {
            Port::Untyped if matches!(bits(12, 2), 0 | 3) => return None,
            Port::Untyped => Self::Untyped { access, space, lanes: lanes_if(bits(12, 2)), components },
            Port::Bytes => Self::Bytes { access, space, lanes: lanes_if(bits(8, 1)), size: 1 << bits(10, 2) },
            Port::Scattered if flat => {
                let (lanes, count) = (lanes_if(bits(12, 1)), 1 << bits(10, 2));
                match bits(8, 2) {
                    0 => Self::Bytes { access, space, lanes, size: count },
                    3 => return None,
                    dwords => Self::Scattered { access, space, lanes, size: dwords * 4, count },
                }
            }
            Port::Scattered => Self::Scattered { access, space, lanes: lanes_if(bits(8, 1)), size: 4, count: 1 },
            Port::Atomic | Port::FloatAtomic => Self::Atomic {
                operation: Atomic::from_repr(bits(8, 4) + if port == Port::FloatAtomic { 16 } else { 0 })?,
                space,
                lanes: if flat { 8 } else { lanes_if(1 - bits(12, 1)) },
                size: if flat && bits(12, 1) == 1 { 8 } else { 4 },
                returns: bits(13, 1) == 1,
            },
            Port::Block | Port::UnalignedBlock => {
                let (code, subtype) = (bits(8, 3), if flat { bits(11, 2) } else { 0 });
                let size = match (subtype, code) {
                    (0 | 1, 0) => 16,
                    (0 | 1, 2..=4) => 8 << code,
                    _ => return None,
                };
                Self::Block { access, space, size, aligned: port == Port::Block && subtype != 1 }
            }
            Port::Typed => {
                let data = if access == Access::Write { components.count_ones() as u8 } else { 0 };
                Self::Typed {
                    access,
                    surface,
                    high: bits(13, 1) == 1,
                    components,
                    coordinates: body.checked_sub(data)?,
                }
            }
            Port::Fence => Self::Fence { commit: bits(13, 1) == 1 },
        })
    }
}

/// The data port's kinds of message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Port {
    Block,
    UnalignedBlock,
    Scattered,
    Bytes,
    Fence,
    Untyped,
    Atomic,
    FloatAtomic,
    Typed,
}

/// A kind, its access, whether it is flat, and its unit and number.
type PortRow = (Port, Access, bool, Unit, u8);

impl Port {
    const EVERYWHERE: &[PortRow] = &[
        (Self::Block, Access::Read, false, Unit::DataCache, 0),
        (Self::UnalignedBlock, Access::Read, false, Unit::DataCache, 1),
        (Self::Scattered, Access::Read, false, Unit::DataCache, 3),
        (Self::Bytes, Access::Read, false, Unit::DataCache, 4),
        (Self::Fence, Access::Write, false, Unit::DataCache, 7),
        (Self::Block, Access::Write, false, Unit::DataCache, 8),
        (Self::Scattered, Access::Write, false, Unit::DataCache, 11),
        (Self::Bytes, Access::Write, false, Unit::DataCache, 12),
        (Self::Block, Access::ReadConstant, false, Unit::ConstantCache, 0),
        (Self::UnalignedBlock, Access::ReadConstant, false, Unit::ConstantCache, 1),
        (Self::Scattered, Access::ReadConstant, false, Unit::ConstantCache, 3),
    ];
    const ONE_PORT: &[PortRow] = &[
        (Self::Untyped, Access::Read, false, Unit::DataCache, 5),
        (Self::Atomic, Access::Write, false, Unit::DataCache, 6),
        (Self::Untyped, Access::Write, false, Unit::DataCache, 13),
        (Self::Typed, Access::Read, false, Unit::RenderCache, 5),
        (Self::Typed, Access::Write, false, Unit::RenderCache, 13),
    ];
    const SECOND_PORT: &[PortRow] = &[
        (Self::Untyped, Access::Read, false, Unit::DataCache1, 1),
        (Self::Atomic, Access::Write, false, Unit::DataCache1, 2),
        (Self::Typed, Access::Read, false, Unit::DataCache1, 5),
        (Self::Untyped, Access::Write, false, Unit::DataCache1, 9),
        (Self::Typed, Access::Write, false, Unit::DataCache1, 13),
        (Self::Scattered, Access::Read, true, Unit::DataCache1, 16),
        (Self::Untyped, Access::Read, true, Unit::DataCache1, 17),
        (Self::Atomic, Access::Write, true, Unit::DataCache1, 18),
        (Self::Block, Access::Read, true, Unit::DataCache1, 20),
        (Self::Block, Access::Write, true, Unit::DataCache1, 21),
        (Self::Untyped, Access::Write, true, Unit::DataCache1, 25),
        (Self::Scattered, Access::Write, true, Unit::DataCache1, 26),
        (Self::FloatAtomic, Access::Write, false, Unit::DataCache1, 27),
        (Self::FloatAtomic, Access::Write, true, Unit::DataCache1, 29),
    ];

    fn rows(chip: &Chip) -> impl Iterator<Item = &'static PortRow> {
        Self::EVERYWHERE.iter().chain(if chip.second_data_port { Self::SECOND_PORT } else { Self::ONE_PORT })
    }

    /// A message that does not exist gets a number that does not decode, so the validator refuses it.
    fn number(self, chip: &Chip, access: Access, flat: bool) -> (Unit, u8) {
        let row = Self::rows(chip).find(|row| (row.0, row.1, row.2) == (self, access, flat));
        row.map_or((Unit::DataCache, 15), |row| (row.3, row.4))
    }

    fn identify(chip: &Chip, unit: Unit, number: u8) -> Option<(Self, Access, bool)> {
        Self::rows(chip).find(|row| (row.3, row.4) == (unit, number)).map(|row| (row.0, row.1, row.2))
    }
}
