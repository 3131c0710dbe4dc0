//! Replaces a block's parameter that only ever takes one value with that value.

use cranelift_entity::SecondaryMap;
use cruller_ir::cfg::Cfg;
use cruller_ir::{Function, Value};

pub fn opt_trivial_params(function: &mut Function) {
    remove_trivial_params(function, &Cfg::new(function), |_| false);
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Incoming {
    #[default]
    None,
    One(Value),
    Many,
}

pub(crate) fn remove_trivial_params(function: &mut Function, cfg: &Cfg, is_kept: impl Fn(Value) -> bool) {
    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in cfg.order[1..].iter().filter(|&&block| !function[block].params.is_empty()) {
            let params = &function[block].params;
            let mut incoming = vec![Incoming::None; params.len()];
            let edges = cfg.predecessors[block].iter().flat_map(|&from| function[from].exit.edges());
            for edge in edges.filter(|edge| edge.to == block) {
                for ((&param, &arg), incoming) in params.iter().zip(&edge.args).zip(&mut incoming) {
                    let arg = resolve(&mut replacements, arg);
                    *incoming = match *incoming {
                        known if arg == param => known,
                        Incoming::None => Incoming::One(arg),
                        Incoming::One(only)
                            if only == arg || (function[arg].op.is_constant() && function[only] == function[arg]) =>
                        {
                            continue;
                        }
                        _ => Incoming::Many,
                    };
                }
            }
            for (&param, incoming) in params.iter().zip(incoming) {
                if let (Incoming::One(only), None, false) = (incoming, replacements[param], is_kept(param)) {
                    replacements[param] = Some(only);
                    again = true;
                }
            }
        }
    }
    remove_params(function, |param| replacements[param].is_some());
    function.replace_uses(&replacements);
}

/// Follows a chain of replacements, and shortens it.
fn resolve(replacements: &mut SecondaryMap<Value, Option<Value>>, value: Value) -> Value {
    let last = std::iter::successors(Some(value), |&value| replacements[value]).last().unwrap_or(value);
    if last != value {
        replacements[value] = Some(last);
    }
    last
}

/// Removes parameters, but not the function's, with the arguments that edges give them.
pub(crate) fn remove_params(function: &mut Function, is_removed: impl Fn(Value) -> bool) {
    for block in function.blocks.keys() {
        let mut exit = std::mem::take(&mut function[block].exit);
        for edge in exit.edges_mut() {
            let mut params = function[edge.to].params.iter();
            edge.args.retain(|_| !params.next().is_some_and(|&param| is_removed(param)));
        }
        function[block].exit = exit;
    }
    function.blocks.values_mut().skip(1).for_each(|block| block.params.retain(|&param| !is_removed(param)));
}
