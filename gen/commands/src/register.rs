//! The registers that divide the L3 cache between its users. Shared local memory is one of them.

use crate::Layout;
use crate::command::LoadRegister;
use crate::layout::{at, flag, layouts};
use cruller_gen_isa::Chip;

layouts! {
    L3Credits = "L3SQCREG1", None, [1, 1, 0, 0] {
        high_priority: u32 = at("L3SQ High Priority Credit Initialization", 0, 16, 19).then(75, 0, 14, 18).before(80),
        general: u32 = at("L3SQ General Priority Credit Initialization", 0, 20, 23).then(75, 0, 19, 23).before(80),
    }

    /// The numbers count ways.
    L3Shares7 = "L3CNTLREG2", None, [1, 1, 0, 0] {
        local_memory: bool = flag("SLM Enable", 0, 0).before(80),
        urb: u32 = at("URB Allocation", 0, 1, 6).before(80),
        /// Local memory takes its ways from half of the banks, and the URB gets the same ways of the others.
        urb_low_bandwidth: bool = flag("URB Low Bandwidth", 0, 7).before(80),
        read_only: u32 = at("RO Allocation", 0, 14, 19).before(80),
        data: u32 = at("DC Allocation", 0, 21, 26).before(80),
    }

    /// Separate ways for instructions, constants and textures, which otherwise share `read_only`.
    L3ReadOnlyShares = "L3CNTLREG3", None, [1, 1, 0, 0] {}

    L3Shares8 = "L3CNTLREG", None, [0, 0, 1, 1] {
        local_memory: bool = flag("SLM Enable", 0, 0).since(80),
        urb: u32 = at("URB Allocation", 0, 1, 7).since(80),
        rest: u32 = at("All Allocation", 0, 25, 31).since(80),
    }

    L3Atomics = "SCRATCH1", None, [0, 1, 0, 0] {
        disable: bool = flag("L3 Atomic Disable", 0, 27).since(75).before(80),
    }

    RowAtomics = "CHICKEN3", None, [0, 1, 0, 0] {
        disable: bool = flag("L3 Atomic Disable", 0, 6).since(75).before(80),
        set_disable: bool = flag("L3 Atomic Disable Mask", 0, 22).since(75).before(80),
    }
}

/// Where each of [`ALL`] is.
pub const OFFSETS: [u32; ALL.len()] = [0xb010, 0xb020, 0xb024, 0x7034, 0xb038, 0xe49c];

fn offset<R: Layout>() -> u32 {
    OFFSETS[ALL.iter().position(|register| register.name == R::DESCRIPTION.name).expect("it is a register")]
}

/// The command that sets a register, if the chip has that register.
pub fn load<R: Layout>(chip: &Chip, value: R) -> Option<LoadRegister> {
    (R::bytes(chip) > 0).then(|| LoadRegister { register: offset::<R>(), value: value.write(chip)[0] })
}

/// Whether there is shared local memory after a command, if the command decides that.
pub fn enables_local_memory(chip: &Chip, command: &LoadRegister) -> Option<bool> {
    let register = if L3Shares8::bytes(chip) > 0 { offset::<L3Shares8>() } else { offset::<L3Shares7>() };
    // Both have `local_memory` there.
    (command.register == register).then_some(command.value & 1 != 0)
}
