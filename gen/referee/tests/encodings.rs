//! Random instructions of every kind mean the same to us and to Intel's disassemblers.

use std::collections::HashSet;

use cruller_gen_isa::message::{Access, Atomic, Sample, Space};
use cruller_gen_isa::*;
use cruller_gen_referee::{check_disassembly, iga};
use fastrand::Rng;
use strum::IntoEnumIterator;

const LENGTH: u32 = 6000;

fn pick<T>(rng: &mut Rng, choices: impl IntoIterator<Item = T>) -> T {
    let mut choices: Vec<T> = choices.into_iter().collect();
    choices.swap_remove(rng.usize(..choices.len()))
}

fn sometimes(rng: &mut Rng) -> bool {
    rng.u8(..6) == 0
}

fn operand(rng: &mut Rng, usual: Type) -> Operand {
    let ty = if sometimes(rng) { pick(rng, Type::iter()) } else { usual };
    let arfs = [Arf::Address, Arf::Accumulator(0), Arf::Flag(1), Arf::State, Arf::Control, Arf::Timestamp];
    let mut operand = match rng.u8(..16) {
        0 => return Operand::immediate(rng.u64(..), ty),
        1 => return Operand::immediate(rng.i64(-4096..4096) as u64, ty),
        2 => return Operand::null(ty),
        3 => Operand::arf(pick(rng, arfs), if ty.size() == 2 { Type::Uw } else { Type::Ud }),
        4 => Operand::new(Place::Indirect { address: rng.u8(..8), offset: rng.i16(-512..500) }, ty),
        _ => Operand::grf(rng.u8(..128), ty),
    };
    if sometimes(rng) {
        operand = operand.at(rng.usize(..REGISTER_SIZE / ty.size()));
    }
    (operand.negate, operand.absolute) = (sometimes(rng), sometimes(rng));
    match rng.u8(..8) {
        0 => operand.with_region(
            pick(rng, [0, 1, 2, 4, 8, 16, 32, Region::ADDRESS_PER_ROW]),
            1 << rng.u8(..5),
            pick(rng, [0, 1, 2, 4]),
        ),
        1 => operand.strided(pick(rng, [2, 4])),
        2 | 3 => operand.scalar(),
        _ => operand,
    }
}

fn candidate(rng: &mut Rng, chip: &Chip, opcode: Opcode) -> Instruction {
    let (channels, ty) = (1 << rng.u8(..6), pick(rng, Type::iter().chain([Type::F, Type::Ud, Type::D])));
    let register = |rng: &mut Rng| Operand::grf(rng.u8(..128), Type::Ud);
    let mut it = match opcode.form() {
        Form::Bare => return Instruction::new(opcode, 1, Operand::NULL, &[]),
        Form::Consume if opcode == Opcode::Wait => return Instruction::wait(),
        Form::Consume => {
            Instruction::new(opcode, 2, Operand::NULL, &[register(rng).retyped(Type::D).with_region(2, 2, 1)])
        }
        Form::Call => {
            Instruction { jip: rng.u32(..LENGTH), ..Instruction::new(opcode, 2, register(rng).retyped(Type::D), &[]) }
        }
        Form::Jump | Form::Branch => {
            let jip = rng.u32(..LENGTH);
            Instruction::jump(opcode, channels, jip, if opcode == Opcode::Else { jip } else { rng.u32(..LENGTH) })
        }
        Form::Send => {
            let message = pick(rng, messages()).0;
            let it = Instruction::send(chip, channels, message, register(rng), register(rng));
            if opcode == Opcode::Sends { it.split(register(rng), message.data_lengths().0) } else { it }
        }
        _ => {
            let destination = Operand { negate: false, absolute: false, ..operand(rng, ty) };
            let mut it = Instruction::new(opcode, channels, destination, &[(); 3].map(|()| operand(rng, ty)));
            it.math = (opcode == Opcode::Math).then(|| pick(rng, Math::iter()));
            let count = it.sources().len();
            it.source[count..].fill(Operand::NULL);
            if opcode == Opcode::Madm || it.math.is_some_and(Math::is_macro) {
                for operand in it.source[..count].iter_mut().chain([&mut it.destination]) {
                    operand.extension = rng.bool().then(|| rng.u8(..8));
                }
                it.source[..count].iter_mut().for_each(|source| *source = source.strided(1));
            }
            it.condition = rng.bool().then(|| pick(rng, Condition::iter()));
            (it.saturate, it.write_accumulator) = (sometimes(rng), sometimes(rng));
            (it.no_dependency_check, it.no_dependency_clear) = (rng.u8(..20) == 0, rng.u8(..20) == 0);
            it
        }
    };
    if sometimes(rng) {
        let group = 2 << rng.u8(..5);
        let combine =
            pick(rng, [Combine::Own, Combine::Own, Combine::Any(group), Combine::All(group), Combine::AnyVertical]);
        it.predicate = Some(Predicate { combine, inverted: rng.bool() });
    }
    if it.predicate.is_some() || it.condition.is_some() {
        it.flag = Flag(rng.u8(..4));
    }
    it.no_mask |= sometimes(rng);
    it.first_channel = if sometimes(rng) && opcode != Opcode::Jmpi { 4 * rng.u8(..8) } else { 0 };
    it.with_required_switch(chip)
}

/// Has every opcode of the generation.
fn random_program(chip: &Chip) -> Vec<Instruction> {
    let mut rng = Rng::with_seed(chip.version.into());
    // intel-gen4disasm has older names for the numbers of `call` and `ret`.
    let known = |opcode: &Opcode| chip.far_jumps || !matches!(opcode, Opcode::Call | Opcode::Ret);
    let opcodes: Vec<_> =
        Opcode::iter().filter(|&opcode| opcode != Opcode::Illegal && opcode.exists_on(chip)).filter(known).collect();
    let valid =
        |&opcode| std::iter::repeat_with(|| candidate(&mut rng, chip, opcode)).find(|it| validate(chip, it).is_ok());
    let mut program: Vec<_> = opcodes.iter().cycle().take(LENGTH as usize).filter_map(valid).collect();
    for place in 1..program.len() {
        if must_stand_apart(chip, &program[place - 1], &program[place]) {
            program[place] = Instruction::new(Opcode::Nop, 1, Operand::NULL, &[]);
        }
    }
    program
}

#[test]
fn random_instructions_decode_as_they_were_and_as_intel_reads_them() {
    for chip in Chip::ALL {
        let program = random_program(chip);
        let code = encode(chip, &program).unwrap().bytes;
        assert!(code.len() < 16 * program.len() - 8 * 50, "few instructions are compact");
        for (written, read) in program.iter().zip(decode(chip, &code).unwrap().instructions) {
            assert_eq!(written.text(chip), read.text(chip));
        }
        check_disassembly(chip, &code).unwrap();
    }
}

#[test]
fn random_bytes_are_refused_or_decoded_without_a_panic() {
    let mut rng = Rng::with_seed(1);
    let mut opcodes = HashSet::new();
    for chip in Chip::ALL.into_iter().cycle().take(400_000) {
        let bytes = (rng.u128(..) & (rng.u128(..) | 0x7f)).to_le_bytes();
        for it in decode(chip, &bytes).unwrap_or_default().instructions {
            _ = (validate(chip, &it), it.text(chip), opcodes.insert(it.opcode));
        }
    }
    assert!(opcodes.len() > 30);
}

/// Each with iga64's words for it. It calls a block "aligned" when its address counts bytes.
fn messages() -> Vec<(Message, &'static str)> {
    use Access::{Read, ReadConstant, Write};
    let (space, flat) = (Space::Surface(5), Space::Flat);
    let atomic = |operation, space, lanes, size| Message::Atomic { operation, space, lanes, size, returns: true };
    let sampler = |operation, lanes| Message::Sampler {
        operation,
        surface: 5,
        sampler: 3,
        lanes,
        header: false,
        parameters: 3,
        returned: 4,
    };
    vec![
        (Message::Untyped { access: Read, space, lanes: 16, components: 1 }, "dc1; untyped surface read with x"),
        (
            Message::Untyped { access: Write, space: Space::LOCAL, lanes: 8, components: 7 },
            "dc1; untyped surface write with xyz",
        ),
        (
            Message::Untyped { access: Read, space: flat, lanes: 8, components: 15 },
            "a64 untyped surface read with xyzw",
        ),
        (
            Message::Untyped { access: Write, space: flat, lanes: 16, components: 3 },
            "a64 untyped surface write with xy",
        ),
        (Message::Bytes { access: Read, space, lanes: 8, size: 1 }, "dc0; byte gathering read 8b"),
        (Message::Bytes { access: Write, space, lanes: 16, size: 2 }, "dc0; byte scattering write 16b"),
        (Message::Bytes { access: Read, space: flat, lanes: 16, size: 4 }, "a64 byte gathering read 32b"),
        (Message::Bytes { access: Write, space: flat, lanes: 8, size: 1 }, "a64 byte scattering write 8b"),
        (Message::Scattered { access: Read, space, lanes: 16, size: 4, count: 1 }, "dc0; dword gathering read"),
        (
            Message::Scattered { access: ReadConstant, space, lanes: 8, size: 4, count: 1 },
            "constant dword gathering read",
        ),
        (Message::Scattered { access: Write, space: flat, lanes: 8, size: 8, count: 2 }, "a64 qword scattering write"),
        (atomic(Atomic::CompareExchange, space, 16, 4), "untyped atomic int32 integer compare and swap"),
        (atomic(Atomic::Increment, Space::LOCAL, 8, 4), "untyped atomic int32 integer increment"),
        (atomic(Atomic::SignedMin, flat, 8, 4), "a64 atomic int32 signed-integer min"),
        (atomic(Atomic::UnsignedMax, flat, 8, 8), "a64 atomic int64 unsigned-integer max"),
        (atomic(Atomic::FloatMax, space, 8, 4), "float atomic max (32b) with return"),
        (Message::Block { access: Read, space, size: 128, aligned: true }, "dc0; oword block read x8"),
        (
            Message::Block { access: ReadConstant, space, size: 16, aligned: false },
            "constant aligned oword block read x1",
        ),
        (Message::Block { access: Write, space, size: 32, aligned: true }, "dc0; oword block write x2"),
        (Message::Block { access: Read, space: flat, size: 64, aligned: false }, "a64 aligned oword block read x4"),
        (Message::Scratch { access: Read, registers: 4, offset: 9 }, "scratch block read x4"),
        (Message::Scratch { access: Write, registers: 2, offset: 4095 }, "scratch block write x2"),
        (
            Message::Typed { access: Write, surface: 5, high: true, components: 15, coordinates: 2 },
            "typed surface write (high slot group) with xyzw",
        ),
        (
            Message::Typed { access: Read, surface: 5, high: false, components: 3, coordinates: 3 },
            "typed surface read with xy; u,v,r,lod",
        ),
        (Message::Fence { commit: true }, "synchronized global fence flushing"),
        (sampler(Sample::SampleLod, 16), "simd16 sample override LOD using sampler index 3"),
        (sampler(Sample::Load, 8), "simd8 sample load using sampler index 3"),
        (sampler(Sample::SampleLodZero, 8), "simd8 sample with lod forced to 0 using sampler index 3"),
        (sampler(Sample::LoadLodZero, 16), "simd16 sample load with lod forced to 0 using sampler index 3"),
        (Message::Barrier, "signal barrier"),
        (Message::EndOfThread, "end of thread"),
    ]
}

#[test]
fn messages_are_what_intel_calls_them() {
    for chip in Chip::ALL {
        for (message, words) in messages() {
            let it = Instruction::send(chip, 8, message, Operand::grf(2, Type::Ud), Operand::grf(112, Type::Ud));
            if validate(chip, &it).is_err() {
                assert_ne!(chip, &GEN9, "{message:?}");
                continue;
            }
            assert_eq!(Message::decode(chip, &it.send.unwrap()), Some(message));
            // iga64 knows no Gen7, and reads the size of a scratch block as Gen8 does.
            if chip.wide_encoding || chip.second_data_port && !matches!(message, Message::Scratch { .. }) {
                let listing = iga::listing(chip, &encode(chip, &[it]).unwrap().bytes).unwrap();
                assert!(listing.lines().any(|line| line.ends_with(words)), "{message:?}: {listing}");
            }
        }
    }
}
