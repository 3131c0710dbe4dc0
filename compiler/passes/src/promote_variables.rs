//! Turns variables into SSA values.

use crate::analysis::liveness::spread_back;
use crate::opt_trivial_params::remove_trivial_params;
use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::{Block, Function, Op, Value, Variable};
use std::collections::HashMap;

/// Promotes `first` and the variables after it. A variable that is read before it is written is unspecified.
pub fn promote_variables(function: &mut Function, first: Variable) {
    promote_through(function, &Cfg::new(function), first, |_, _| false);
}

/// Likewise, with a parameter for a live variable in each block for which `is_gate` says so, needed or not.
pub(crate) fn promote_through(
    function: &mut Function,
    cfg: &Cfg,
    first: Variable,
    is_gate: impl Fn(Variable, Block) -> bool,
) {
    let live = live_variables(function, cfg, first);
    let mut at_exit = SecondaryMap::<Block, HashMap<Variable, Value>>::new();
    let mut new_params = SecondaryMap::<Block, Vec<Variable>>::new();
    let (mut replacements, mut gates) = (SecondaryMap::new(), SecondaryMap::<Value, bool>::new());
    for &block in &cfg.order {
        let mut current = HashMap::new();
        for &variable in &live[block] {
            let (ty, is_gate) = (function.variables[variable], is_gate(variable, block));
            let value = match cfg.predecessors[block][..] {
                [] => function.add_value(Op::Undef, ty, &[]),
                [only] if !is_gate => at_exit[only][&variable],
                _ => {
                    new_params[block].push(variable);
                    let param = function.add_param(block, ty);
                    gates[param] = is_gate;
                    param
                }
            };
            current.insert(variable, value);
        }
        let values = &function.values;
        function.blocks[block].body.retain(|&value| {
            match values[value].op {
                Op::Get(variable) if variable >= first => replacements[value] = Some(current[&variable]),
                Op::Set(variable) if variable >= first => _ = current.insert(variable, values[value].args[0]),
                _ => return true,
            }
            false
        });
        at_exit[block] = current;
    }
    for &block in &cfg.order {
        for edge in function[block].exit.edges_mut() {
            edge.args.extend(new_params[edge.to].iter().map(|variable| at_exit[block][variable]));
        }
    }
    crate::opt_dead_code::clear_unreachable(function, cfg);
    function.replace_uses(&replacements);
    remove_trivial_params(function, cfg, |param| gates[param]);
}

fn live_variables(function: &Function, cfg: &Cfg, first: Variable) -> SecondaryMap<Block, Vec<Variable>> {
    let (mut readers, mut writers) =
        (SecondaryMap::<Variable, Vec<Block>>::new(), SecondaryMap::<Variable, Vec<Block>>::new());
    for &block in &cfg.order {
        for &value in &function[block].body {
            match function[value].op {
                Op::Get(variable) if writers[variable].last() != Some(&block) => readers[variable].push(block),
                Op::Set(variable) => writers[variable].push(block),
                _ => {}
            }
        }
    }
    let mut live = SecondaryMap::new();
    for (variable, readers) in readers.iter_mut().filter(|(variable, _)| *variable >= first) {
        writers[variable].sort_unstable();
        spread_back(cfg, &mut live, variable, std::mem::take(readers), |block| {
            writers[variable].binary_search(&block).is_ok()
        });
    }
    live
}

/// Sends a value through a variable to each other block that uses it, if `is_far(its block, that block)`.
/// Returns the value that each new variable holds, and its block.
pub(crate) fn demote_uses(
    function: &mut Function,
    cfg: &Cfg,
    is_far: impl Fn(Block, Block) -> bool,
) -> HashMap<Variable, (Value, Block)> {
    let homes = function.homes();
    let mut variables = SecondaryMap::<Value, Option<Variable>>::new();
    let mut origins = HashMap::new();
    for &block in &cfg.order {
        let mut body = Vec::new();
        let mut read = |function: &mut Function, body: &mut Vec<Value>, used: Value| {
            let Some(home) = homes[used].filter(|&home| home != block && is_far(home, block)) else { return used };
            let ty = function[used].ty;
            let variable = *variables[used].get_or_insert_with(|| function.variables.push(ty));
            origins.insert(variable, (used, home));
            body.push(function.add_value(Op::Get(variable), ty, &[]));
            body[body.len() - 1]
        };
        for value in std::mem::take(&mut function[block].body) {
            function[value].args =
                function[value].args.clone().into_iter().map(|arg| read(function, &mut body, arg)).collect();
            body.push(value);
        }
        let mut exit = std::mem::take(&mut function[block].exit);
        exit.map_uses(|used| read(function, &mut body, used));
        (function[block].body, function[block].exit) = (body, exit);
    }
    for (value, variable) in variables.iter().filter_map(|(value, &variable)| Some((value, variable?))) {
        let write = function.add_value(Op::Set(variable), cruller_ir::Type::VOID, &[value]);
        function[origins[&variable].1].body.push(write);
    }
    origins
}
