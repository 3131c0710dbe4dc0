//! Each rule refuses an instruction on the generations that it binds, and on no other.

use cruller_gen_isa::Opcode::*;
use cruller_gen_isa::Type::*;
use cruller_gen_isa::message::{Access, Space};
use cruller_gen_isa::{
    Chip, Condition, Flag, GEN7, GEN9, Instruction, Message, Opcode, Operand, Send, Type, encode, validate,
};

fn r(register: u8, ty: Type) -> Operand {
    Operand::grf(register, ty)
}

#[test]
fn rules_bind_their_generations() {
    let new = Instruction::new;
    let read = |space, lanes| Message::Untyped { access: Access::Read, space, lanes, components: 1 };
    let send = |message, destination| Instruction::send(&GEN9, 8, message, r(destination, Ud), r(4, Ud));
    let local = send(read(Space::LOCAL, 16), 2);
    let (all, old, none): (&[u8], &[u8], &[u8]) = (&[70, 75, 80, 90], &[70, 75], &[]);
    let cases = [
        (new(Add, 16, r(2, F), &[r(4, F), Operand::f(1.0)]), none),
        (new(Add, 16, r(2, F), &[Operand::f(1.0), r(4, F)]), all),
        (new(Add, 8, r(2, F), &[r(4, F), r(5, D)]), all),
        (new(Mov, 16, r(2, D).at(1), &[r(4, D)]), all),
        (new(Mov, 16, r(127, D), &[r(4, D)]), all),
        (new(Mov, 8, r(2, D), &[r(4, D).at(4).with_region(8, 8, 1)]), all),
        (new(Mov, 8, r(2, D), &[r(4, D).at(4)]), none),
        (new(Mov, 8, r(2, W), &[r(4, D)]), all),
        (new(Mov, 8, r(2, W).strided(2), &[r(4, D)]), none),
        (new(Add, 8, r(2, Ub), &[r(4, Ub), r(5, Ub)]), all),
        (new(Mov, 8, r(2, D).at(3), &[r(4, D).scalar()]), &[70, 75, 80]),
        (new(Mov, 16, r(2, D), &[r(4, Ub)]), old),
        (new(Mov, 16, r(2, D), &[r(4, Uw)]), none),
        (new(Add, 16, r(2, D), &[r(2, D).scalar(), r(4, D)]), old),
        (new(Add, 8, r(2, Q), &[r(4, Q), r(6, Q)]), old),
        (new(Mul, 8, r(2, Q), &[r(4, Q), r(6, Q)]), all),
        (new(Mov, 8, r(2, Df), &[r(4, B)]), all),
        (new(Mad, 16, r(2, F), &[r(4, F), r(6, F), r(8, F).at(3).scalar()]), &[70]),
        (new(Mad, 8, r(2, F), &[r(4, F), r(6, F), r(8, F).at(1)]), all),
        (new(Mad, 4, r(2, Df), &[r(4, Df), r(6, Df), r(8, Df).scalar()]), all),
        (new(Mach, 16, r(2, D), &[r(4, D), r(6, D)]), all),
        (new(Mach, 8, r(2, D), &[r(4, D), r(6, D)]).starting_at(8), &[70]),
        (new(Cmp, 16, r(2, D), &[r(4, D), r(6, D)]).with_condition(Condition::Less, Flag(0)), &[70]),
        (new(Mov, 16, r(2, D), &[r(4, D)]).starting_at(16).predicated(Flag(1), false), all),
        (Instruction::math(cruller_gen_isa::Math::Fdiv, 8, r(2, F), &[r(4, F), Operand::f(3.0)]), old),
        (local, &[70]),
        (send(read(Space::LOCAL, 16), 127), all),
        (Instruction { send: local.send.map(|send| Send { length: 3, ..send }), ..local }, all),
        (send(read(Space::Flat, 8), 2), old),
        (send(read(Space::Flat, 16), 2), &[70, 75, 80]),
        (send(Message::EndOfThread, 2), all),
    ];
    for (instruction, expected) in cases {
        let refusing = Chip::ALL.into_iter().filter(|chip| validate(chip, &instruction).is_err());
        assert_eq!(refusing.map(|chip| chip.version).collect::<Vec<_>>(), expected, "{}", instruction.text(&GEN9));
    }
}

#[test]
fn sequences_that_gen9_gets_wrong_are_found() {
    let divide = Instruction::math(cruller_gen_isa::Math::Fdiv, 16, r(2, F), &[r(4, F), r(6, F)]);
    let [narrow, wide] = [8, 16].map(|channels| Instruction::new(Mov, channels, r(8, F), &[r(10, F)]));
    assert!(encode(&GEN7, &[divide, wide]).is_ok() && encode(&GEN9, &[divide, narrow, wide]).is_ok());
    assert_eq!(encode(&GEN9, &[divide, wide]).unwrap_err().index, 1);

    let (write, read) = (wide.with_condition(Condition::Less, Flag(3)), wide.predicated(Flag(3), false));
    let unread = |program: &[Instruction]| cruller_gen_isa::unread_flags(&GEN9, program).count();
    assert_eq!(
        [unread(&[write, read]), unread(&[read, write]), unread(&[write, Instruction::jump(Jmpi, 1, 2, 0), read])],
        [0, 1, 1]
    );
}

#[test]
fn a_jump_beyond_reach_is_refused() {
    let mut program = vec![Instruction::new(Mov, 1, r(2, Ud), &[Operand::ud(0x1234_5678)]); 17_000];
    program[0] = Instruction::jump(Opcode::If, 8, 16_999, 16_999);
    assert!(encode(&GEN9, &program).is_ok());
    assert_eq!(encode(&GEN7, &program).unwrap_err().index, 0);
}

#[test]
fn a_reserved_width_has_no_stride() {
    // 64 times 4 is 0 in a byte.
    assert_eq!(cruller_gen_isa::Region::new(0, 64, 4).stride(128), None);
}
