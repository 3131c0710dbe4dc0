//! Instructions and their meaning.
//!
//! Arithmetic works lane by lane and never traps. Where a result is called unspecified, it is some value of its type.

use crate::{Func, Slot, Table, Type, Value, Variable};
use smallvec::SmallVec;
use strum::{Display, EnumString};

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    /// Of an add, subtract, multiply, left shift or truncation: the program promises that the signed result fits.
    pub no_signed_wrap: bool,
    /// The source line, by its place from 1 in the profiler's list of lines, or 0.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits, zero-extended, in every lane. Stands in no block.
    Const(u64),
    /// An unspecified value. Stands in no block.
    Undef,
    /// A block's parameter; the entry block's are the function's.
    Param,

    Unary(UnaryOp),
    Binary(BinaryOp),
    Ternary(TernaryOp),
    Compare(Predicate),
    Cast(CastOp),
    /// `condition, then, else`. The condition is a scalar, or has the result's lanes.
    Select,

    /// A vector from its elements.
    Build,
    /// A vector with one scalar in every lane.
    Splat,
    /// `vector, index`. An index out of range gives an unspecified value.
    Extract,
    /// `vector, element, index`.
    Insert,
    /// Picks lanes from the concatenation of two vectors of one type. The result has two lanes or more.
    Shuffle(Box<[u16]>),
    /// `vector, indices`: lane `i` is `vector[indices[i] % lanes]`. The indices are `i32`, one for each of the result's lanes.
    Permute,

    /// `pointer, bytes`: the offset is an `i32` or `i64`, and signed. A scalar pointer may take a vector of offsets.
    Offset,
    /// The address of a private variable of this call.
    Slot(Slot),
    /// The address of constant data.
    Table(Table),
    /// The address of the start of an area.
    Area(Area),
    /// Whether a generic pointer points into this address space.
    InSpace(crate::Space),
    /// `address[, mask]`. With a vector of addresses, a gather. A masked-off lane touches no memory, and is unspecified.
    Load(Access),
    /// `address, value[, mask]`. With a vector of addresses, a scatter, in which higher lanes win.
    Store(Access),
    /// `address[, operand[, replacement]]`: an access that gives the value found. It is sequentially consistent on
    /// the CPU, and relaxed on a GPU, where fences stand round it if the program asks for more.
    Atomic(AtomicOp),
    /// Acquires and releases.
    Fence,
    /// Likewise, but only as the work-group sees it. Only a GPU's code has it.
    GroupFence,
    /// Uses the image unit on the kernel's argument with this index. Only a GPU's code has it.
    Image(ImageOp, u16),

    /// An `i64` that describes the launch or the work-item, in dimension 0, 1 or 2.
    Query(Query, u8),
    /// Waits for the whole work-group.
    Barrier,
    /// `value`: combines the values of the sub-group's active work-items. Inactive ones count as the operation's
    /// identity, and the order is fixed: `log2(size)` steps at distances 1, 2, 4..., in which a reduction combines
    /// work-item `i` with `i ^ distance`, and a scan with `i - distance`. An exclusive scan then shifts by one.
    Collective(Collective, BinaryOp),
    /// `value, index`: the value of the sub-group's work-item `index % size`, unspecified if that one is inactive.
    SubGroupShuffle,
    /// `condition`: an `i32` with a bit for each active work-item of the sub-group in which it holds.
    Ballot,
    /// Waits for the whole sub-group.
    SubGroupBarrier,
    /// Appends a record of `i64` words to the printf buffer, and gives printf's `i32` result.
    Printf,
    /// Reads the device's clock, an `i64` that never goes back, once all earlier instructions are done.
    /// A back end without such integers reads its halves, as an `i32x2`, once for a sub-group.
    Clock,
    /// `amount`: adds an unsigned integer to one of the profiler's counters. A work-item adds an `i1`.
    Count(Counter),

    Call(Func),
    /// `address, arguments...`: calls a C function of the host that returns nothing.
    CallHost,
    /// `arguments...`: calls one of LLVM's intrinsics, by its full name. A back end's last passes make these.
    Intrinsic(Box<str>),
    /// Reads a variable. Passes use variables to change control flow, and then promote them to SSA values.
    Get(Variable),
    /// `value`: writes a variable.
    Set(Variable),
}

/// Coordinates are `x, y, z`, of which `z` is also the layer of an array, 1-D ones too. Those that the image's shape
/// lacks are 0. A colour is an `f32x4` or an `i32x4`, as the built-in function has it; halves go as floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// `x, y, z`: the colour of a texel, by `i32` coordinates within the image.
    Fetch,
    /// `x, y, z`: a colour by a sampler's rules, at `i32` or `f32` coordinates.
    Sample(Sampler),
    /// `x, y, z, colour`.
    Write,
    /// An `i32`.
    Query(ImageField),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampler {
    /// The kernel's argument with this index.
    Argument(u16),
    /// OpenCL C's `CLK_` constants.
    Bits(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// Of an edge in the source's flow of control.
    Flow(u32),
    /// Of the instruction's line.
    Line(LineCounter),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub alignment: u32,
    pub volatile: bool,
    /// Of a store: the data will have left the caches before it is read, so it may as well go round them.
    pub streaming: bool,
    /// Of a load: unless zero, what lies so many bytes further on is likely to be read soon.
    pub ahead: i32,
}

impl Access {
    pub const fn aligned(alignment: u32) -> Self {
        Self { alignment, volatile: false, streaming: false, ahead: 0 }
    }

    /// The same access at so many bytes further on.
    pub fn at(self, offset: u64) -> Self {
        let alignment = 1 << (offset | u64::from(self.alignment)).trailing_zeros();
        Self { alignment, ..self }
    }
}

macro_rules! named {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
        #[strum(serialize_all = "lowercase")]
        $item
    )*};
}

named! {
    pub enum UnaryOp {
        Abs,
        PopCount,
        /// The width, for zero.
        Clz,
        /// The width, for zero.
        Ctz,
        ByteSwap,
        BitReverse,
        FNeg,
        FAbs,
        /// Correctly rounded.
        Sqrt,
        /// Within 2 ulp; the bits depend on the device.
        Rsqrt,
        /// Likewise. Only for PTX.
        NativeSqrt,
        /// To about 12 bits.
        NativeRsqrt,
        /// To about 12 bits.
        NativeRecip,
        /// These four are a GPU's estimates, for `f32`. Angles are in radians.
        NativeExp2,
        NativeLog2,
        NativeSin,
        NativeCos,
        Floor,
        Ceil,
        RoundToZero,
        RoundEven,
    }

    /// Division by zero, signed division that overflows and a shift by the width or more are unspecified.
    pub enum BinaryOp {
        Add,
        Sub,
        Mul,
        /// The high half of the unsigned product, of up to 64 bits. Only for GPUs.
        UMulHigh,
        SDiv,
        UDiv,
        SRem,
        URem,
        And,
        Or,
        Xor,
        Shl,
        LShr,
        AShr,
        SMin,
        SMax,
        UMin,
        UMax,
        SAddSat,
        UAddSat,
        SSubSat,
        USubSat,
        FAdd,
        FSub,
        FMul,
        FDiv,
        /// Gives the second operand if it is less than the first or the first is NaN, and otherwise the first.
        FMin,
        /// Likewise, if it is greater.
        FMax,
        CopySign,
        /// Multiplies by two to the power of the second operand, a whole number, and rounds once. Only for AVX-512.
        FScale,
    }

    pub enum TernaryOp {
        /// Rounds once.
        Fma,
        /// `high, low, count`: the high half of the pair after a left shift by `count % width`.
        FunnelLeft,
        /// The low half, after a right shift.
        FunnelRight,
    }

    /// Integers and pointers take the first ten. Of the others, `FU` ones also hold if an operand is NaN.
    pub enum Predicate {
        Eq, Ne, SLt, SLe, SGt, SGe, ULt, ULe, UGt, UGe,
        FEq, FNe, FLt, FLe, FGt, FGe, FOrdered,
        FUEq, FUNe, FULt, FULe, FUGt, FUGe, FUnordered,
    }

    pub enum CastOp {
        Trunc,
        ZExt,
        SExt,
        /// To another float width, rounding to nearest even.
        FResize,
        /// Rounds towards zero and saturates; NaN gives 0.
        FToS,
        FToU,
        SToF,
        UToF,
        /// The same bits, little-endian: also between pointers and `i64`, and between address spaces.
        Bits,
    }

    pub enum AtomicOp {
        Load,
        /// Gives nothing.
        Store,
        Exchange,
        /// Stores the replacement if it finds the operand.
        CompareExchange,
        /// An `Add` whose result is not used, and which need not reach memory before the kernel ends.
        AddLater,
 Add, Sub, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FSub, FMin, FMax,
    }

    pub enum Query {
        GlobalId,
        LocalId,
        GroupId,
        GlobalSize,
        LocalSize,
        EnqueuedLocalSize,
        NumGroups,
        GlobalOffset,
        WorkDim,
        /// The work-item's place in its sub-group, which is a run of consecutive local linear ids.
        SubGroupLocalId,
        SubGroupId,
    }

    pub enum Area {
        /// The kernel's own local variables.
        Local,
        /// The program-scope variables that are not tables.
        ProgramData,
    }

    /// As the launch ABI's `ImageArg` has them.
    pub enum ImageField { Width, Height, Depth, Format }

    pub enum LineCounter { Lanes, ActiveLanes, Gathers, Scatters }

    pub enum Collective {
        Reduce,
        /// Reductions within aligned runs of 2, 4, 8 or 16 work-items.
        Reduce2, Reduce4, Reduce8, Reduce16,
        InclusiveScan,
        ExclusiveScan,
    }
}

impl AtomicOp {
    /// What combines the value found with the operand.
    pub fn binary(self) -> Option<BinaryOp> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::Add | Self::AddLater => BinaryOp::Add,
            Self::Sub => BinaryOp::Sub,
            Self::And => BinaryOp::And,
            Self::Or => BinaryOp::Or,
            Self::Xor => BinaryOp::Xor,
            Self::SMin => BinaryOp::SMin,
            Self::SMax => BinaryOp::SMax,
            Self::UMin => BinaryOp::UMin,
            Self::UMax => BinaryOp::UMax,
            Self::FAdd => BinaryOp::FAdd,
            Self::FSub => BinaryOp::FSub,
            Self::FMin => BinaryOp::FMin,
            Self::FMax => BinaryOp::FMax,
        })
    }
}

impl BinaryOp {
    /// The bits that OpenCL gives an empty reduction, for the operations that collectives use.
    pub fn identity(self, ty: Type) -> u64 {
        let sign = 1 << (ty.bits() - 1);
        let (one, infinity) = match ty.bits() {
            16 => (0x3c00, 0x7c00),
            32 => (1f32.to_bits().into(), f32::INFINITY.to_bits().into()),
            _ => (1f64.to_bits(), f64::INFINITY.to_bits()),
        };
        match self {
            Self::Mul => 1,
            Self::And | Self::UMin => ty.mask(),
            Self::SMin => sign - 1,
            Self::SMax => sign,
            Self::FMul => one,
            Self::FMin => infinity,
            Self::FMax => sign | infinity,
            _ => 0,
        }
    }
}

impl Collective {
    /// How many work-items take part together.
    pub fn span(self, sub_group_size: u32) -> u32 {
        sub_group_size.min(match self {
            Self::Reduce2 => 2,
            Self::Reduce4 => 4,
            Self::Reduce8 => 8,
            Self::Reduce16 => 16,
            Self::Reduce | Self::InclusiveScan | Self::ExclusiveScan => sub_group_size,
        })
    }
}

impl Op {
    /// Whether the value stands in no block, and may be used anywhere.
    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Const(_) | Self::Undef)
    }

    /// Whether each lane of the result depends only on that lane of the operands.
    pub fn is_lanewise(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Ternary(_) | Compare(_) | Cast(_) | Select | Offset)
    }

    /// Whether the result depends only on the operands and the work-item, so that it may be computed anywhere.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        self.is_constant()
            || self.is_lanewise()
            || matches!(self, Build | Splat | Extract | Insert | Shuffle(_) | Permute)
            || matches!(self, Slot(_) | Table(_) | Area(_) | InSpace(_) | Query(..))
    }

    /// Whether the instruction matters even if its result is not used.
    pub fn has_effect(&self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.volatile,
            Store(_) | Atomic(_) | Fence | Barrier | SubGroupBarrier | Printf | Clock | Count(_) => true,
            _ => matches!(self, Call(_) | CallHost | Intrinsic(_) | Set(_) | GroupFence | Image(ImageOp::Write, _)),
        }
    }

    /// Whether the instruction involves the other work-items of its sub-group.
    pub fn is_sub_group(&self) -> bool {
        use self::Query::{SubGroupId, SubGroupLocalId};
        use Op::*;
        matches!(self, Collective(..) | SubGroupShuffle | Ballot | SubGroupBarrier)
            || matches!(self, Op::Query(SubGroupLocalId | SubGroupId, _))
    }
}
