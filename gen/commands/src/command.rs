//! The commands of a batch buffer.

use crate::layout::{address, at, flag, layouts};
use cruller_gen_isa::Chip;

/// The opcode of the command that starts with this dword, and how many dwords it has.
pub fn identify(header: u32) -> (u32, usize) {
    let (opcode, is_single) = match header >> 29 {
        0 => (header & 0xff80_0000, header >> 23 < 0x10),
        _ => (header & 0xffff_0000, header >> 27 & 3 == 1),
    };
    (opcode, if is_single { 1 } else { (header & 0xff) as usize + 2 })
}

layouts! {
    Noop = "MI_NOOP", Some(0), [1, 1, 1, 1] {}

    BatchEnd = "MI_BATCH_BUFFER_END", Some(0x0500_0000), [1, 1, 1, 1] {}

    /// Goes on at another address.
    BatchStart = "MI_BATCH_BUFFER_START", Some(0x1880_0000), [2, 2, 3, 3] {
        per_process: bool = flag("Address Space Indicator", 0, 8),
        address: u64 = address("Batch Buffer Start Address", 1, 2, 31).then(80, 1, 2, 47).then(90, 1, 2, 63),
    }

    LoadRegister = "MI_LOAD_REGISTER_IMM", Some(0x1100_0000), [3, 3, 3, 3] {
        register: u32 = address("Register Offset", 1, 2, 22),
        value: u32 = at("Data DWord", 2, 0, 31),
    }

    PipeControl = "PIPE_CONTROL", Some(0x7a00_0000), [5, 5, 6, 6] {
        flush_depth: bool = flag("Depth Cache Flush Enable", 1, 0),
        invalidate_state: bool = flag("State Cache Invalidation Enable", 1, 2),
        invalidate_constants: bool = flag("Constant Cache Invalidation Enable", 1, 3),
        invalidate_vertices: bool = flag("VF Cache Invalidation Enable", 1, 4),
        flush_data: bool = flag("DC Flush Enable", 1, 5),
        await_earlier_writes: bool = flag("Pipe Control Flush Enable", 1, 7),
        invalidate_textures: bool = flag("Texture Cache Invalidation Enable", 1, 10),
        invalidate_instructions: bool = flag("Instruction Cache Invalidate Enable", 1, 11),
        /// Ivy Bridge's typed writes go through this cache.
        flush_render: bool = flag("Render Target Cache Flush Enable", 1, 12),
        post_sync: u32 = at("Post Sync Operation", 1, 14, 15),
        /// Waits until all threads have ended.
        stall: bool = flag("Command Streamer Stall Enable", 1, 20),
        address: u64 = address("Address", 2, 2, 31).then(80, 2, 2, 47),
        data: u64 = at("Immediate Data", 3, 0, 63).then(80, 4, 0, 63),
    }

    PipelineSelect = "PIPELINE_SELECT", Some(0x6904_0000), [1, 1, 1, 1] {
        pipeline: u32 = at("Pipeline Selection", 0, 0, 1),
        gate_media_sampler: bool = flag("Media Sampler DOP Clock Gate Enable", 0, 4).since(90),
        /// Which of the bits above take effect.
        mask: u32 = at("Mask Bits", 0, 8, 15).since(90),
    }

    /// The heaps that all other state is found in. Scratch space and 32-bit stateless addresses are in the general
    /// one. An access past a bound, or from Gen8 on past a size in pages, reads zeros; a bound of 0 is none.
    BaseAddresses = "STATE_BASE_ADDRESS", Some(0x6101_0000), [10, 10, 16, 19] {
        set_general: bool = flag("General State Base Address Modify Enable", 1, 0),
        stateless_caching: u32 = at("Stateless Data Port Access MOCS", 1, 4, 7).then(80, 3, 16, 22),
        general_caching: u32 = at("General State MOCS", 1, 8, 11).then(80, 1, 4, 10),
        general: u64 = address("General State Base Address", 1, 12, 31).then(80, 1, 12, 63),
        set_surface: bool = flag("Surface State Base Address Modify Enable", 2, 0).then(80, 4, 0, 0),
        surface_caching: u32 = at("Surface State MOCS", 2, 8, 11).then(80, 4, 4, 10),
        surface: u64 = address("Surface State Base Address", 2, 12, 31).then(80, 4, 12, 63),
        set_dynamic: bool = flag("Dynamic State Base Address Modify Enable", 3, 0).then(80, 6, 0, 0),
        dynamic_caching: u32 = at("Dynamic State MOCS", 3, 8, 11).then(80, 6, 4, 10),
        dynamic: u64 = address("Dynamic State Base Address", 3, 12, 31).then(80, 6, 12, 63),
        set_indirect: bool = flag("Indirect Object Base Address Modify Enable", 4, 0).then(80, 8, 0, 0),
        indirect_caching: u32 = at("Indirect Object MOCS", 4, 8, 11).then(80, 8, 4, 10),
        indirect: u64 = address("Indirect Object Base Address", 4, 12, 31).then(80, 8, 12, 63),
        set_instruction: bool = flag("Instruction Base Address Modify Enable", 5, 0).then(80, 10, 0, 0),
        instruction_caching: u32 = at("Instruction MOCS", 5, 8, 11).then(80, 10, 4, 10),
        instruction: u64 = address("Instruction Base Address", 5, 12, 31).then(80, 10, 12, 63),
        set_general_bound: bool = flag("General State Access Upper Bound Modify Enable", 6, 0).before(80),
        general_bound: u32 = address("General State Access Upper Bound", 6, 12, 31).before(80),
        set_dynamic_bound: bool = flag("Dynamic State Access Upper Bound Modify Enable", 7, 0).before(80),
        dynamic_bound: u32 = address("Dynamic State Access Upper Bound", 7, 12, 31).before(80),
        set_indirect_bound: bool = flag("Indirect Object Access Upper Bound Modify Enable", 8, 0).before(80),
        set_instruction_bound: bool = flag("Instruction Access Upper Bound Modify Enable", 9, 0).before(80),
        set_general_pages: bool = flag("General State Buffer Size Modify Enable", 12, 0).since(80),
        general_pages: u32 = at("General State Buffer Size", 12, 12, 31).since(80),
        set_dynamic_pages: bool = flag("Dynamic State Buffer Size Modify Enable", 13, 0).since(80),
        dynamic_pages: u32 = at("Dynamic State Buffer Size", 13, 12, 31).since(80),
        set_indirect_pages: bool = flag("Indirect Object Buffer Size Modify Enable", 14, 0).since(80),
        indirect_pages: u32 = at("Indirect Object Buffer Size", 14, 12, 31).since(80),
        set_instruction_pages: bool = flag("Instruction Buffer size Modify Enable", 15, 0).since(80),
        instruction_pages: u32 = at("Instruction Buffer Size", 15, 12, 31).since(80),
        set_bindless: bool = flag("Bindless Surface State Base Address Modify Enable", 16, 0).since(90),
        bindless: u64 = address("Bindless Surface State Base Address", 16, 12, 63).since(90),
        bindless_size: u32 = at("Bindless Surface State Size", 18, 12, 31).since(90),
    }

    /// The routine for exceptions, which nothing here raises.
    SystemRoutine = "STATE_SIP", Some(0x6102_0000), [2, 2, 3, 3] {
        pointer: u64 = address("System Instruction Pointer", 1, 4, 31).then(80, 1, 4, 63),
    }

    /// Where threads are saved when they are pre-empted.
    SaveArea = "GPGPU_CSR_BASE_ADDRESS", Some(0x6104_0000), [0, 2, 3, 3] {
        address: u64 = address("GPGPU CSR Base Address", 1, 12, 31).then(80, 1, 12, 63).since(75),
    }

    /// The front end that starts threads.
    VfeState = "MEDIA_VFE_STATE", Some(0x7000_0000), [8, 8, 9, 9] {
        /// See [`VfeState::scratch_bytes`].
        scratch_size: u32 = at("Per Thread Scratch Space", 1, 0, 3),
        stack_size: u32 = at("Stack Size", 1, 4, 7).since(75),
        scratch: u64 = address("Scratch Space Base Pointer", 1, 10, 31).then(80, 1, 10, 47),
        gpgpu_mode: bool = flag("GPGPU Mode", 2, 2).before(80),
        bypass_gateway: bool = flag("Bypass Gateway Control", 2, 6).then(80, 3, 6, 6).before(90),
        reset_gateway_timer: bool = flag("Reset Gateway Timer", 2, 7).then(80, 3, 7, 7),
        urb_entries: u32 = at("Number of URB Entries", 2, 8, 15).then(80, 3, 8, 15),
        /// One less than the number of threads that may run at once.
        last_thread: u32 = at("Maximum Number of Threads", 2, 16, 31).then(80, 3, 16, 31),
        curbe_registers: u32 = at("CURBE Allocation Size", 4, 0, 15).then(80, 5, 0, 15),
        urb_entry_registers: u32 = at("URB Entry Allocation Size", 4, 16, 31).then(80, 5, 16, 31),
    }

    CurbeLoad = "MEDIA_CURBE_LOAD", Some(0x7001_0000), [4, 4, 4, 4] {
        bytes: u32 = at("CURBE Total Data Length", 2, 0, 16),
        /// In the dynamic heap.
        start: u32 = at("CURBE Data Start Address", 3, 0, 31),
    }

    DescriptorLoad = "MEDIA_INTERFACE_DESCRIPTOR_LOAD", Some(0x7002_0000), [4, 4, 4, 4] {
        bytes: u32 = at("Interface Descriptor Total Length", 2, 0, 16),
        /// In the dynamic heap.
        start: u32 = address("Interface Descriptor Data Start Address", 3, 0, 31),
    }

    /// Waits until the walker has started all threads, so that their state may change.
    StateFlush = "MEDIA_STATE_FLUSH", Some(0x7004_0000), [2, 2, 2, 2] {
        descriptor: u32 = at("Interface Descriptor Offset", 1, 0, 5),
    }

    /// Starts groups in order, from the first one on. See [`Walker::walks_a_box`].
    Walker = "GPGPU_WALKER", Some(0x7105_0000), [11, 11, 15, 15] {
        descriptor: u32 = at("Interface Descriptor Offset", 1, 0, 4).then(75, 1, 0, 5),
        /// Data in the indirect heap, which takes the place of the CURBE.
        indirect_bytes: u32 = at("Indirect Data Length", 2, 0, 16).since(80),
        indirect_start: u32 = address("Indirect Data Start Address", 3, 6, 31).since(80),
        /// One less than the number of threads in a group.
        last_thread: u32 = at("Thread Width Counter Maximum", 2, 0, 5).then(80, 4, 0, 5),
        /// A thread has `8 << simd_size` channels.
        simd_size: u32 = at("SIMD Size", 2, 30, 31).then(80, 4, 30, 31),
        first_x: u32 = at("Thread Group ID Starting X", 3, 0, 31).then(80, 5, 0, 31),
        end_x: u32 = at("Thread Group ID X Dimension", 4, 0, 31).then(80, 7, 0, 31),
        first_y: u32 = at("Thread Group ID Starting Y", 5, 0, 31).then(80, 8, 0, 31),
        end_y: u32 = at("Thread Group ID Y Dimension", 6, 0, 31).then(80, 10, 0, 31),
        first_z: u32 = at("Thread Group ID Starting Z", 7, 0, 31).then(80, 11, 0, 31),
        end_z: u32 = at("Thread Group ID Z Dimension", 8, 0, 31).then(80, 12, 0, 31),
        /// The channels of a group's last thread.
        right_mask: u32 = at("Right Execution Mask", 9, 0, 31).then(80, 13, 0, 31),
        /// Groups here have one row of threads, so this masks them all.
        bottom_mask: u32 = at("Bottom Execution Mask", 10, 0, 31).then(80, 14, 0, 31),
    }
}

impl PipeControl {
    /// Values of `post_sync`.
    pub const WRITE_NOTHING: u32 = 0;
    pub const WRITE_DATA: u32 = 1;
}

impl PipelineSelect {
    pub const GPGPU: u32 = 2;
    /// The part of `mask` that lets `pipeline` take effect.
    pub const PIPELINE_MASK: u32 = 3;
}

impl VfeState {
    /// Each thread's scratch space for a value of `scratch_size`.
    pub fn scratch_bytes(chip: &Chip, scratch_size: u32) -> Option<u32> {
        (scratch_size <= 11).then(|| chip.scratch_size(scratch_size) as u32).filter(|&bytes| bytes <= 2 << 20)
    }

    /// The least `scratch_size` that holds so many bytes, and its bytes.
    pub fn scratch_for(chip: &Chip, bytes: u32) -> Option<(u32, u32)> {
        (0..).map_while(|size| Some((size, Self::scratch_bytes(chip, size)?))).find(|&(_, room)| room >= bytes)
    }
}

impl Walker {
    /// Whether each new row and slice starts at the first group's place. Otherwise it starts at 0.
    pub fn walks_a_box(chip: &Chip) -> bool {
        chip.version >= 80
    }
}
