//! What differs between generations. Code asks about a capability, never about a name.

/// A generation's capabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    /// 70, 75, 80 or 90: for tables of layouts and for outside tools.
    pub version: u8,
    /// Gen8's layout of instructions: four bits for a type, 32-bit jumps counted in bytes, 64-bit immediates.
    pub wide_encoding: bool,
    /// `jmpi` and `call` count in bytes, and reach further. Otherwise they count qwords in 16 bits.
    pub far_jumps: bool,
    /// The types `q`, `uq` and `df`. Gen7's own kind of `df` is not described here.
    pub wide_types: bool,
    /// The type `hf`. Without it, there are the instructions `f32to16` and `f16to32`.
    pub half: bool,
    /// `hf` in `math`, and beside `f` in arithmetic.
    pub mixed_float: bool,
    /// `cr0` can make single precision keep denormals.
    pub denormals: bool,
    /// `mul` takes all 32 bits of both sources. Otherwise it takes the low 16 of the second.
    pub full_multiply: bool,
    /// On a logic instruction, a source's `negate` is a bitwise not. Otherwise it is refused.
    pub logic_not_modifier: bool,
    /// `math` takes modifiers, and an immediate as its second source.
    pub math_immediates: bool,
    /// The most channels of a three-source instruction on 32-bit values.
    pub three_source_lanes: u8,
    /// Three-source instructions have a compact form.
    pub compact_three_source: bool,
    /// `csel`, `goto`, `join`, `madm` and the macro steps of `math`.
    pub gen8_opcodes: bool,
    /// An instruction that touches two registers must write their halves, or its one register's halves, evenly.
    pub even_splits: bool,
    /// An instruction that writes two registers runs as two halves, each reading its own register of each source.
    pub paired_registers: bool,
    /// An integer accumulator may be used implicitly by channels other than the first eight.
    pub upper_accumulator: bool,
    /// The most channels of a `cmp` that writes a general register.
    pub compare_lanes: u8,
    /// A thread finds its group's local memory by itself. Otherwise it must first copy bits 24 to 27 of `r0.0` to
    /// bits 8 to 11 of `sr0.1`.
    pub finds_local_memory: bool,
    /// See [`crate::must_stand_apart`] and [`crate::unread_flags`].
    pub sequence_errata: bool,
    /// The 16-bit words of `a0`.
    pub address_words: u8,
    /// Untyped, typed and atomic messages go to the second data-cache port. Ivy Bridge has only the first, and its
    /// typed messages go to the render cache.
    pub second_data_port: bool,
    /// The most channels of a message with 64-bit addresses, or 0 if there is none.
    pub flat_lanes: u8,
    /// Atomic minimum, maximum and compare-exchange of floats.
    pub float_atomics: bool,
    /// `sends`, whose payload is in two places.
    pub split_send: bool,
    /// The most registers of a scratch block message.
    pub scratch_registers: u8,
    /// The bits of `r0.2` that a barrier message repeats in dword 2 of its payload.
    pub barrier_id_mask: u32,
}

/// Ivy Bridge.
pub const GEN7: Chip = Chip {
    name: "gen7",
    version: 70,
    wide_encoding: false,
    far_jumps: false,
    wide_types: false,
    half: false,
    mixed_float: false,
    denormals: false,
    full_multiply: false,
    logic_not_modifier: false,
    math_immediates: false,
    three_source_lanes: 8,
    compact_three_source: false,
    gen8_opcodes: false,
    even_splits: true,
    paired_registers: true,
    upper_accumulator: false,
    compare_lanes: 8,
    finds_local_memory: true,
    sequence_errata: false,
    address_words: 8,
    second_data_port: false,
    flat_lanes: 0,
    float_atomics: false,
    split_send: false,
    scratch_registers: 4,
    barrier_id_mask: 0x0f00_0000,
};

/// Haswell.
pub const GEN75: Chip = Chip {
    name: "gen75",
    version: 75,
    far_jumps: true,
    upper_accumulator: true,
    compare_lanes: 32,
    finds_local_memory: false,
    three_source_lanes: 16,
    second_data_port: true,
    ..GEN7
};

/// Broadwell.
pub const GEN8: Chip = Chip {
    name: "gen8",
    version: 80,
    wide_encoding: true,
    wide_types: true,
    half: true,
    denormals: true,
    full_multiply: true,
    logic_not_modifier: true,
    math_immediates: true,
    compact_three_source: true,
    gen8_opcodes: true,
    paired_registers: false,
    finds_local_memory: true,
    sequence_errata: true,
    address_words: 16,
    flat_lanes: 8,
    scratch_registers: 8,
    ..GEN75
};

/// Skylake, Kaby Lake and Coffee Lake.
pub const GEN9: Chip = Chip {
    name: "gen9",
    version: 90,
    mixed_float: true,
    even_splits: false,
    flat_lanes: 16,
    float_atomics: true,
    split_send: true,
    barrier_id_mask: 0x8f00_0000,
    ..GEN8
};

impl Chip {
    pub const ALL: [&'static Chip; 4] = [&GEN7, &GEN75, &GEN8, &GEN9];

    /// The bytes of a thread's scratch space, from bits 0 to 3 of `r0.3`.
    pub const fn scratch_size(&self, code: u32) -> u64 {
        match self.version {
            70 => 1024 * (code as u64 + 1),
            75 => 2048 << code,
            _ => 1024 << code,
        }
    }

    pub fn named(name: &str) -> Option<&'static Chip> {
        Self::ALL.into_iter().find(|chip| chip.name == name)
    }
}
