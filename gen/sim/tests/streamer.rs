//! The command streamer walks as each generation does, and refuses batches that hardware would not run right.

use cruller_gen_commands::Layout;
use cruller_gen_commands::command::*;
use cruller_gen_commands::register::{self, L3Shares7, L3Shares8};
use cruller_gen_commands::state::InterfaceDescriptor;
use cruller_gen_isa::{Chip, GEN7, GEN9, Instruction, Message, Opcode, Operand, Type, encode};
use cruller_gen_sim::{Counts, Fault, Memory, Streamer};

/// The kernel, its descriptor and the batch share a block.
const BLOCK: u64 = 0x10000;
const DESCRIPTOR: u32 = 0x100;
const BATCH: usize = 0x200;
const WALKER: &str = "walker";

type Commands = Vec<(&'static str, Vec<u32>)>;

fn walker() -> Walker {
    let (right_mask, bottom_mask) = (u32::MAX, u32::MAX);
    Walker { last_thread: 1, end_x: 5, end_y: 3, end_z: 2, right_mask, bottom_mask, ..Default::default() }
}

fn commands(chip: &Chip) -> Commands {
    let bases = BaseAddresses {
        set_general: true,
        set_dynamic: true,
        dynamic: BLOCK,
        set_dynamic_bound: true,
        set_dynamic_pages: true,
        dynamic_pages: 1,
        set_instruction: true,
        instruction: BLOCK,
        set_instruction_bound: true,
        set_instruction_pages: true,
        instruction_pages: 1,
        ..Default::default()
    };
    let cache = register::load(chip, L3Shares7 { local_memory: true, ..Default::default() })
        .or(register::load(chip, L3Shares8 { local_memory: true, ..Default::default() }));
    let vfe = VfeState { gpgpu_mode: true, urb_entries: 1, last_thread: 63, curbe_registers: 2, ..Default::default() };
    vec![
        ("select", PipelineSelect { pipeline: PipelineSelect::GPGPU, mask: 3, ..Default::default() }.write(chip)),
        ("cache", cache.unwrap().write(chip)),
        ("bases", bases.write(chip)),
        ("vfe", vfe.write(chip)),
        ("curbe", CurbeLoad { start: 0, bytes: 64 }.write(chip)),
        ("descriptor", DescriptorLoad { start: DESCRIPTOR, bytes: 32 }.write(chip)),
        (WALKER, walker().write(chip)),
    ]
}

fn run(chip: &'static Chip, commands: Commands) -> Result<Counts, Fault> {
    let [first, last] = [0, 127].map(|register| Operand::grf(register, Type::Ud));
    let kernel = [
        Instruction::new(Opcode::Mov, 8, last, &[first]),
        Instruction::send(chip, 8, Message::EndOfThread, Operand::NULL, last),
    ];
    let mut block = encode(chip, &kernel.map(Instruction::unmasked)).unwrap().bytes;
    let descriptor = InterfaceDescriptor { threads: 2, thread_registers: 1, local_size: 1, ..Default::default() };
    let batch = commands.into_iter().flat_map(|command| command.1).chain(BatchEnd {}.write(chip)).collect();
    for (offset, words) in [(DESCRIPTOR as usize, descriptor.write(chip)), (BATCH, batch)] {
        block.resize(offset, 0);
        block.extend(words.into_iter().flat_map(u32::to_le_bytes));
    }
    let mut memory = Memory::new();
    // SAFETY: the block outlives the memory.
    unsafe { memory.map(BLOCK, block.as_mut_ptr(), block.len() as u64, false) };
    Streamer::new(chip).run(&memory, BLOCK + BATCH as u64, &|_, work| work())
}

fn replacing(chip: &Chip, name: &str, words: &[u32]) -> Commands {
    commands(chip).into_iter().map(|old| if old.0 == name { (old.0, words.into()) } else { old }).collect()
}

#[test]
fn rows_start_at_zero_before_gen8() {
    for (chip, groups) in [(&GEN7, 30 - 5 - 2), (&GEN9, 3 * 2 * 2)] {
        let partial = Walker { first_x: 2, first_y: 1, ..walker() }.write(chip);
        assert_eq!(run(chip, commands(chip)).unwrap().threads, 2 * 30);
        assert_eq!(run(chip, replacing(chip, WALKER, &partial)).unwrap().threads, 2 * groups);
    }
}

#[test]
fn wrong_batches_are_refused() {
    for chip in Chip::ALL {
        let again = |name| commands(chip).into_iter().chain(commands(chip).into_iter().filter(move |it| it.0 == name));
        let mut reserved = walker().write(chip);
        reserved[1] |= 1 << 20;
        for (commands, reason) in [
            (replacing(chip, "select", &[]), "pipeline is not selected"),
            (replacing(chip, "cache", &[]), "no ways for local memory"),
            (replacing(chip, "bases", &[]), "no base address"),
            (replacing(chip, "vfe", &[]), "exceeds the CURBE's allocation"),
            (replacing(chip, "curbe", &[]), "read past the data"),
            (replacing(chip, "descriptor", &[]), "descriptor is not loaded"),
            (replacing(chip, WALKER, &reserved), "sets bits 0x100000 of dword 1"),
            (replacing(chip, WALKER, &Walker { last_thread: 2, ..walker() }.write(chip)), "threads of a group"),
            (replacing(chip, WALKER, &[0x7b00_0000, 0]), "no such command"),
            (again("vfe").collect(), "must first wait"),
            (again("cache").collect(), "must first wait"),
            (again("curbe").collect(), "MEDIA_STATE_FLUSH"),
        ] {
            let fault = run(chip, commands).unwrap_err();
            assert!(fault.reason.contains(reason), "{}: {fault}", chip.name);
        }
    }
}
