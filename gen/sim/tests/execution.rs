//! Short programs, whose results follow from the hardware's manuals.

use std::sync::atomic::AtomicBool;

use cruller_gen_isa::Opcode::*;
use cruller_gen_isa::Type::*;
use cruller_gen_isa::message::{Access, Atomic, Space};
use cruller_gen_isa::{
    Arf, Chip, Combine, Condition, Flag, GEN7, GEN9, GEN75, Instruction, Message, Opcode, Operand, Place, Predicate,
    Region, Type, encode,
};
use cruller_gen_sim::{Core, Dispatch, Fault, Memory, Program, Surfaces};

const BUFFER: u64 = 0x10000;
const COUNTING: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Every index names 64 bytes.
struct OneBuffer;

impl Surfaces for OneBuffer {
    fn buffer(&self, _: u8) -> Result<(u64, u64), String> {
        Ok((BUFFER, 64))
    }

    fn texels(&self, _: &Message, _: u32, _: &[u32], _: &mut [u32]) -> Result<(), String> {
        Err("there are no images".into())
    }
}

fn r(register: u8, ty: Type) -> Operand {
    Operand::grf(register, ty)
}

fn op(opcode: Opcode, destination: Operand, sources: &[Operand]) -> Instruction {
    Instruction::new(opcode, 8, destination, sources)
}

fn compare(condition: Condition, a: Operand, b: Operand) -> Instruction {
    op(Cmp, Operand::null(a.ty), &[a, b]).with_condition(condition, Flag(0))
}

fn jump(opcode: Opcode, jip: u32, uip: u32) -> Instruction {
    Instruction::jump(opcode, if opcode == Jmpi { 1 } else { 8 }, jip, uip)
}

fn set_modes(bits: u32) -> Instruction {
    Instruction::new(Mov, 1, Operand::arf(Arf::Control, Ud), &[Operand::ud(bits)]).unmasked()
}

/// Runs a group whose threads have `a` in `r1`, `b` in `r2`, zeros in `r3` and their number in `r4`. Returns the `r3`
/// of the last to end.
fn run_group(
    chip: &'static Chip,
    threads: usize,
    body: &[Instruction],
    a: [u32; 8],
    b: [u32; 8],
) -> Result<[u32; 8], Fault> {
    let result = Message::Block { access: Access::Write, space: Space::Surface(0), size: 32, aligned: true };
    let ending = [
        op(Mov, r(2, Ud), &[Operand::ud(0)]),
        Instruction::send(chip, 8, result, Operand::NULL, r(2, Ud)),
        op(Mov, r(127, Ud), &[r(0, Ud)]),
        Instruction::send(chip, 8, Message::EndOfThread, Operand::NULL, r(127, Ud)),
    ];
    let code = encode(chip, &[body, &ending.map(Instruction::unmasked)].concat()).unwrap();
    let (mut buffer, mut memory) = ([0u32; 16], Memory::new());
    // SAFETY: the buffer outlives the memory's use.
    unsafe { memory.map(BUFFER, buffer.as_mut_ptr().cast(), 64, true) };
    let dispatch = Dispatch {
        program: &Program::new(chip, &code.bytes)?,
        memory: &memory,
        surfaces: &OneBuffer,
        general_state: 0,
        local_memory: 64,
        barrier: true,
        control: 0,
        overrun: None,
        stop: &AtomicBool::new(false),
    };
    Core::new(&dispatch).run_group(threads, |thread, registers| {
        let start = [[5 << 24, 0, 3 << 24, 0, 0, thread as u32, 0, 0], a, b, [0; 8], [thread as u32; 8]];
        for (slot, dword) in registers.as_chunks_mut().0.iter_mut().zip(start.as_flattened()) {
            *slot = dword.to_le_bytes();
        }
        0xff
    })?;
    Ok(*buffer.first_chunk().unwrap())
}

fn run(chip: &'static Chip, body: &[Instruction], a: [u32; 8], b: [u32; 8]) -> [u32; 8] {
    run_group(chip, 1, body, a, b).unwrap()
}

/// One lane's result.
fn scalar(chip: &'static Chip, body: &[Instruction], a: u32, b: u32) -> u32 {
    run(chip, body, [a; 8], [b; 8])[0]
}

fn fault(chip: &'static Chip, threads: usize, body: &[Instruction], a: [u32; 8]) -> String {
    run_group(chip, threads, body, a, [0; 8]).unwrap_err().to_string()
}

#[test]
fn integers_are_exact_before_they_are_cut_down() {
    let saturated = |it: Instruction| Instruction { saturate: true, ..it };
    let minus = |value: i32| value as u32;
    let cases = [
        (op(Add, r(3, D), &[r(1, D), r(2, D).negated()]), 3, 5, minus(-2)),
        (saturated(op(Add, r(3, D), &[r(1, D), r(2, D)])), 0x7fff_fff0, 100, 0x7fff_ffff),
        (saturated(op(Add, r(3, Ud), &[r(1, Ud), r(2, Ud).negated()])), 3, 5, 0),
        (saturated(op(Mov, r(3, Ub).strided(4), &[r(1, D)])), 300, 0, 255),
        (op(Avg, r(3, Ud), &[r(1, Ud), r(2, Ud)]), u32::MAX, u32::MAX - 2, u32::MAX - 1),
        (op(Shr, r(3, Ud), &[r(1, D), r(2, Ud)]), minus(-8), 33, 0x7fff_fffc),
        (op(Asr, r(3, D), &[r(1, B).strided(4), r(2, Ud)]), 0xf8, 1, minus(-4)),
        (op(Sel, r(3, Ud), &[r(1, Ud), r(2, Ud)]).with_condition(Condition::Less, Flag(0)), u32::MAX, 1, 1),
        (op(Cmp, r(3, D), &[r(1, D), r(2, Ud)]).with_condition(Condition::Less, Flag(0)), u32::MAX, u32::MAX, u32::MAX),
        (op(Fbh, r(3, Ud), &[r(1, D)]), minus(-256), 0, 24),
        (op(Fbl, r(3, Ud), &[r(1, Ud)]), 0, 0, u32::MAX),
        (op(Bfe, r(3, D), &[r(1, D), r(1, D), r(2, D)]), 4, 0xe0, minus(-2)),
        (Instruction::math(cruller_gen_isa::Math::Irem, 8, r(3, D), &[r(1, D), r(2, D)]), minus(-7), 2, minus(-1)),
    ];
    for (instruction, a, b, expected) in cases {
        assert_eq!(scalar(&GEN9, &[instruction], a, b), expected, "{}", instruction.text(&GEN9));
    }
}

#[test]
fn products_and_carries_pass_through_the_accumulator() {
    let (a, b) = (0x9234_5678u32, 0xfedc_ba98u32);
    let keeping = |it: Instruction| Instruction { write_accumulator: true, ..it };
    assert_eq!(scalar(&GEN7, &[op(Mul, r(3, D), &[r(1, D), r(2, D)])], a, b), a.wrapping_mul(b & 0xffff));
    assert_eq!(scalar(&GEN9, &[op(Mul, r(3, D), &[r(1, D), r(2, D)])], a, b), a.wrapping_mul(b));
    for (ty, product) in [(Ud, u64::from(a) * u64::from(b)), (D, (i64::from(a as i32) * i64::from(b as i32)) as u64)] {
        let accumulator = Operand::arf(Arf::Accumulator(0), ty);
        let body = [
            op(Mul, accumulator, &[r(1, ty), r(2, Uw).strided(2)]),
            keeping(op(Mach, r(3, ty), &[r(1, ty), r(2, ty)])),
            op(Mov, r(3, ty), &[accumulator]),
        ];
        assert_eq!([2, 3].map(|length| scalar(&GEN7, &body[..length], a, b)), [(product >> 32) as u32, product as u32]);
    }
    let carry = [
        keeping(op(Addc, r(5, Ud), &[r(1, Ud), r(2, Ud)])),
        op(Mov, r(3, Ud), &[Operand::arf(Arf::Accumulator(0), Ud)]),
    ];
    assert_eq!([scalar(&GEN7, &carry, a, b), scalar(&GEN7, &carry, a, 1)], [1, 0]);
}

#[test]
fn floats_follow_the_modes() {
    let (add, one, tiny) = (op(Add, r(3, F), &[r(1, F), r(2, F)]), 1f32.to_bits(), 1e-30f32.to_bits());
    let in_modes = |it: Instruction, a, b| [0, 1, 2, 3].map(|mode| scalar(&GEN9, &[set_modes(mode << 4), it], a, b));
    assert_eq!(in_modes(add, one, tiny), [one, one + 1, one, one]);
    assert_eq!(in_modes(add, one, tiny | 1 << 31), [one, one, one - 1, one - 1]);
    assert_eq!(
        in_modes(op(Mov, r(3, F), &[r(1, Ud)]), u32::MAX, 0),
        [0x4f80_0000, 0x4f80_0000, 0x4f7f_ffff, 0x4f7f_ffff]
    );
    assert_eq!(
        in_modes(op(Mov, r(3, Hf).strided(2), &[r(1, F)]), 1e6f32.to_bits(), 0),
        [0x7c00, 0x7c00, 0x7bff, 0x7bff]
    );

    assert_eq!(scalar(&GEN9, &[add], 1, 2), 0);
    assert_eq!(scalar(&GEN9, &[set_modes(0x80), add], 1, 2), 3);
    assert_eq!(scalar(&GEN75, &[set_modes(0x80), add], 1, 2), 0);
    assert_eq!(scalar(&GEN7, &[op(Mov, r(3, F), &[r(1, F)])], 1, 0), 1);

    let to_int = [op(Mov, r(3, D), &[r(1, F)])];
    assert_eq!([-2.9, 1e20, f32::NAN].map(|x| scalar(&GEN7, &to_int, x.to_bits(), 0) as i32), [-2, i32::MAX, 0]);
    let least = [op(Sel, r(3, F), &[r(1, F), r(2, F)]).with_condition(Condition::Less, Flag(0))];
    assert_eq!([scalar(&GEN7, &least, one, u32::MAX), scalar(&GEN7, &least, u32::MAX, one)], [one; 2]);
}

#[test]
fn regions_and_addresses_pick_their_elements() {
    let gathered = |source: Operand| run(&GEN9, &[op(Mov, r(3, Ud), &[source])], COUNTING, COUNTING.map(|n| n + 8));
    assert_eq!(gathered(r(1, Ud).at(1).with_region(4, 2, 0)), [1, 1, 5, 5, 9, 9, 13, 13]);
    let nibbles = Instruction::new(Mov, 4, r(3, Ud), &[Operand::immediate(0x7654_3210, Uv)]);
    assert_eq!(run(&GEN9, &[nibbles], COUNTING, COUNTING), [0, 2, 4, 6, 0, 0, 0, 0]);
    let shuffle = [
        op(Mov, Operand::arf(Arf::Address, Uw), &[r(2, Uw).strided(2)]),
        op(
            Mov,
            r(3, Ud),
            &[Operand::new(Place::Indirect { address: 0, offset: 32 }, Ud).strided(Region::ADDRESS_PER_ROW)],
        ),
    ];
    assert_eq!(run(&GEN7, &shuffle, COUNTING, [28, 0, 4, 4, 8, 20, 0, 12]), [7, 0, 1, 1, 2, 5, 0, 3]);
    assert!(run_group(&GEN7, 1, &shuffle, COUNTING, [5000; 8]).unwrap_err().reason.contains("beyond the registers"));
}

#[test]
fn channels_part_and_meet_again() {
    // while (++i <= 5) { if (i > a) break; if (i != 2) sum += i; else sum += 100; }
    let body = [
        op(Mov, r(5, D), &[Operand::d(0)]),
        op(Add, r(5, D), &[r(5, D), Operand::d(1)]),
        compare(Condition::Greater, r(5, D), r(1, D)),
        jump(Break, 11, 11).predicated(Flag(0), false),
        compare(Condition::Equal, r(5, D), Operand::d(2)),
        jump(If, 8, 9).predicated(Flag(0), true),
        op(Add, r(3, D), &[r(3, D), r(5, D)]),
        jump(Else, 9, 9),
        op(Add, r(3, D), &[r(3, D), Operand::d(100)]),
        jump(Endif, 10, 0),
        compare(Condition::Less, r(5, D), Operand::d(5)),
        jump(While, 1, 0).predicated(Flag(0), false),
        op(Add, r(3, D), &[r(3, D), Operand::d(1000)]),
    ];
    for chip in Chip::ALL {
        assert_eq!(run(chip, &body, COUNTING, [0; 8]), [1000, 1001, 1101, 1104, 1108, 1113, 1113, 1113]);
    }

    let leaving = [
        compare(Condition::Less, r(1, D), Operand::d(3)),
        jump(Goto, 3, 3).predicated(Flag(0), false),
        op(Mov, r(3, D), &[Operand::d(1)]),
        jump(Join, 4, 0),
    ];
    assert_eq!(run(&GEN9, &leaving, COUNTING, [0; 8]), [1, 1, 1, 0, 0, 0, 0, 0]);

    let any = Some(Predicate { combine: Combine::Any(8), inverted: false });
    let skipping = [
        compare(Condition::Equal, r(1, D), r(2, D)),
        Instruction { predicate: any, ..jump(Jmpi, 3, 0) },
        op(Mov, r(3, D), &[Operand::d(1)]),
    ];
    assert_eq!([6, 8].map(|wanted| run(&GEN7, &skipping, COUNTING, [wanted; 8])), [[0; 8], [1; 8]]);

    let losing = [
        compare(Condition::Less, r(1, D), Operand::d(4)),
        jump(If, 3, 3).predicated(Flag(0), false),
        jump(Jmpi, 4, 0),
        jump(Endif, 4, 0),
    ];
    assert!(fault(&GEN9, 1, &losing, COUNTING).contains("ends while channels wait"));
}

#[test]
fn a_call_returns_once_all_its_channels_have() {
    let link = r(9, D);
    let body = [
        jump(Jmpi, 5, 0),
        compare(Condition::Less, r(1, D), Operand::d(2)),
        op(Ret, Operand::NULL, &[link]).predicated(Flag(0), false),
        op(Mov, r(3, D), &[Operand::d(10)]),
        op(Ret, Operand::NULL, &[link]),
        compare(Condition::Less, r(1, D), Operand::d(5)),
        Instruction { jip: 1, ..op(Call, link, &[]) }.predicated(Flag(0), false),
        op(Add, r(3, D), &[r(3, D), Operand::d(1)]),
    ];
    assert_eq!(run(&GEN9, &body, COUNTING, [0; 8]), [1, 1, 11, 11, 11, 1, 1, 1]);
}

fn read(chip: &Chip, space: Space) -> Instruction {
    Instruction::send(
        chip,
        8,
        Message::Untyped { access: Access::Read, space, lanes: 8, components: 1 },
        r(3, Ud),
        r(1, Ud),
    )
}

#[test]
fn a_stray_access_names_its_instruction() {
    let text = fault(&GEN7, 1, &[read(&GEN7, Space::Surface(2))], [0, 0, 64, 0, 0, 0, 0, 0]);
    assert!(
        text.starts_with("a read of 4 bytes at offset 64 is out of bounds: surface 2 has 64 bytes, in `send (8|M0) r3"),
        "{text}"
    );
    assert!(fault(&GEN9, 1, &[read(&GEN9, Space::Surface(0))], [2; 8]).contains("not aligned"));
    assert!(fault(&GEN9, 1, &[read(&GEN9, Space::LOCAL)], [64; 8]).contains("local memory has 64 bytes"));
    assert!(
        fault(&GEN9, 1, &[read(&GEN9, Space::STATELESS)], [BUFFER as u32 + 64; 8])
            .contains("64 bytes into a block of 64")
    );
    assert!(fault(&GEN75, 1, &[read(&GEN75, Space::LOCAL)], [0; 8]).contains("sr0.1"));
    let disabled = [
        compare(Condition::Less, r(1, Ud), Operand::ud(64)),
        read(&GEN9, Space::Surface(0)).predicated(Flag(0), false),
    ];
    assert_eq!(run(&GEN9, &disabled, [0, 4, 999, 0, 0, 0, 0, 0], [0; 8]), [0; 8]);
}

#[test]
fn a_barrier_waits_for_every_thread() {
    let space = Space::Surface(0);
    let count = Message::Atomic { operation: Atomic::Increment, space, lanes: 8, size: 4, returns: false };
    let body = [
        compare(Condition::Equal, r(4, D), r(2, D)),
        jump(Jmpi, 7, 0).predicated(Flag(0), false),
        Instruction::send(&GEN9, 8, count, Operand::NULL, r(1, Ud)),
        op(And, r(5, Ud), &[r(0, Ud).at(2).scalar(), Operand::ud(GEN9.barrier_id_mask)]),
        Instruction::send(&GEN9, 8, Message::Barrier, Operand::NULL, r(5, Ud)).unmasked(),
        Instruction::wait(),
        read(&GEN9, space),
    ];
    assert_eq!(run_group(&GEN9, 5, &body, [32; 8], [99; 8]).unwrap(), [40; 8]);
    let text = fault(&GEN9, 5, &body, [32; 8]);
    assert!(
        text.starts_with("a barrier cannot complete: 1 of the group's 5 threads never reach it, in `(W) wait"),
        "{text}"
    );
}
