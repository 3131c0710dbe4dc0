//! Links LLVM's object file into one position-independent image.

use cruller_format::code::{KernelCode, cpu::Import};
use object::elf::{
    R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_PC32, R_X86_64_PLT32, R_X86_64_REX_GOTPCRELX, SHF_ALLOC,
};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use std::collections::HashMap;

/// `jmp [rip + 2]`, and padding up to the slot that it reads.
const JUMP_THROUGH_SLOT: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
/// For what the host's own functions, and any signal handler that interrupts, put on the stack.
const STACK_RESERVE: u64 = 32 << 10;

pub fn link(object: &[u8], code: KernelCode) -> Result<KernelCode, String> {
    place(object, code).map_err(|cause| format!("the kernel's code cannot be linked: {cause}"))
}

fn place(object: &[u8], mut code: KernelCode) -> Result<KernelCode, Box<dyn std::error::Error>> {
    let file = ElfFile64::<Endianness>::parse(object)?;
    let loaded = || {
        file.sections()
            .filter(|section| section.elf_section_header().sh_flags(file.endian()) & u64::from(SHF_ALLOC) != 0)
    };
    let mut starts = HashMap::new();
    for section in loaded() {
        code.image.resize(code.image.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.insert(section.index(), code.image.len() as u64);
        code.image.extend(section.data()?);
        code.image.resize((starts[&section.index()] + section.size()) as usize, 0);
    }
    let address = |symbol: &object::read::elf::ElfSymbol64| {
        symbol.section_index().map(|section| starts[&section] + symbol.address())
    };

    for section in loaded() {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err("a relocation has no symbol".into());
            };
            let symbol = file.symbol_by_index(symbol)?;
            let target = match (r_type, address(&symbol)) {
                (R_X86_64_PC32 | R_X86_64_PLT32, Some(address)) => address,
                (R_X86_64_PLT32, None) => import_slot(&mut code, symbol.name()?)? - JUMP_THROUGH_SLOT.len() as u64,
                (R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX, None) => {
                    import_slot(&mut code, symbol.name()?)?
                }
                _ => return Err(format!("relocation type {r_type} is not supported").into()),
            };
            let at = starts[&section.index()] + offset;
            let distance = i32::try_from(target as i64 + relocation.addend() - at as i64)?;
            code.image[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
    }
    code.cpu_mut().entry =
        file.symbol_by_name(crate::ENTRY).as_ref().and_then(address).ok_or("it has no entry point")?;
    code.cpu_mut().stack_bytes =
        STACK_RESERVE + file.section_by_name(".stack_sizes").map_or(Ok(0), |sizes| sizes.data().map(total_stack))?;
    Ok(code)
}

fn import_slot(code: &mut KernelCode, name: &str) -> Result<u64, String> {
    let import = Import::from_symbol(name).ok_or_else(|| format!("it needs the function '{name}'"))?;
    if let Some(&(slot, _)) = code.cpu().imports.iter().find(|known| known.1 == import) {
        return Ok(slot);
    }
    code.image.resize(code.image.len().next_multiple_of(8), 0);
    code.image.extend(JUMP_THROUGH_SLOT.into_iter().chain([0; 8]));
    let slot = code.image.len() as u64 - 8;
    code.cpu_mut().imports.push((slot, import));
    Ok(slot)
}

/// The sum of all frames, which with no recursion bounds the stack. A record is an address and a LEB128 size.
fn total_stack(records: &[u8]) -> u64 {
    const CALL_OVERHEAD: u64 = 1024;
    let (mut records, mut total) = (object::Bytes(records), 0);
    while let Ok(size) = records.skip(8).and_then(|()| records.read_uleb128()) {
        total += size + CALL_OVERHEAD;
    }
    total
}
