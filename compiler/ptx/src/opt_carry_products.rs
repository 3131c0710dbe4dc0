//! Hands a product from the end of a loop's round to the next round, which would compute it again.
//!
//! That is what becomes of a loop whose test and body share a term, once the test has moved to the end.

use cruller_ir::cfg::Cfg;
use cruller_ir::*;

pub fn opt_carry_products(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &header in &cfg.order {
        let &[before, latch] = &cfg.predecessors[header][..] else { continue };
        let (before, latch) = if cfg.is_retreating(before, header) { (latch, before) } else { (before, latch) };
        if !cfg.is_retreating(latch, header) || before == latch {
            continue;
        }
        for product in function[header].body.clone() {
            let Some((factors, is_negated)) = factors(function, product) else { continue };
            let incoming = |from: Block| {
                let edge = function[from].exit.edges().iter().find(|edge| edge.to == header)?;
                let [a, b] = factors.map(|factor| function[header].params.iter().position(|&param| param == factor));
                Some([edge.args[a?], edge.args[b?]])
            };
            let Some((first, next)) = incoming(before).zip(incoming(latch)) else { continue };
            let is_next = |&&value: &&Value| self::factors(function, value) == Some((next, false));
            let Some(&carried) = function[latch].body.iter().find(is_next) else { continue };

            let initial = Builder::new(function, before).binary(BinaryOp::FMul, first[0], first[1]);
            let param = function.add_param(header, function[product].ty);
            for (from, value) in [(before, initial), (latch, carried)] {
                function[from]
                    .exit
                    .edges_mut()
                    .iter_mut()
                    .filter(|it| it.to == header)
                    .for_each(|it| it.args.push(value));
            }
            let op = if is_negated { Op::Unary(UnaryOp::FNeg) } else { Op::Cast(CastOp::Bits) };
            (function[product].op, function[product].args) = (op, [param][..].into());
        }
    }
}

/// Of a product of floats, and whether it is negated.
fn factors(function: &Function, product: Value) -> Option<([Value; 2], bool)> {
    let (Op::Binary(BinaryOp::FMul), &[a, b]) = (&function[product].op, &function[product].args[..]) else {
        return None;
    };
    let plain =
        |value: Value| if function[value].op == Op::Unary(UnaryOp::FNeg) { function[value].args[0] } else { value };
    Some(([plain(a), plain(b)], (plain(a) == a) != (plain(b) == b)))
}
