//! Follows pointers from the objects that they start in.

use cranelift_entity::SecondaryMap;
use cruller_ir::*;
use std::collections::{BTreeMap, HashSet};

/// What uses each value, and what takes its value along an edge.
struct Users(SecondaryMap<Value, Vec<Value>>);

/// All that may point into an object.
struct Reach {
    pointers: HashSet<Value>,
    /// Whether a pointer goes where it cannot be followed.
    escapes: bool,
    is_written: bool,
}

impl Users {
    fn new(function: &Function) -> Self {
        let mut users = SecondaryMap::<Value, Vec<_>>::new();
        for value in function.instructions() {
            function[value].args.iter().for_each(|&arg| users[arg].push(value));
        }
        for edge in function.blocks.values().flat_map(|block| block.exit.edges()) {
            edge.args.iter().zip(&function[edge.to].params).for_each(|(&arg, &param)| users[arg].push(param));
        }
        Self(users)
    }

    fn follow(&self, function: &Function, mut stack: Vec<Value>) -> Reach {
        let mut reach = Reach { pointers: stack.iter().copied().collect(), escapes: false, is_written: false };
        while let Some(pointer) = stack.pop() {
            for &user in &self.0[pointer] {
                match function[user].op {
                    Op::Offset | Op::Select | Op::Param => stack.extend(reach.pointers.insert(user).then_some(user)),
                    Op::Compare(_) | Op::Load(Access { volatile: false, .. }) => {}
                    Op::Load(_) | Op::Store(_) | Op::Atomic(_) if !function[user].args[1..].contains(&pointer) => {
                        reach.is_written = true;
                    }
                    _ => reach.escapes = true,
                }
            }
        }
        reach
    }
}

/// For each of the kernel's parameters, whether it is a pointer through which nothing is written.
pub fn unwritten_buffers(kernel: &Function) -> Vec<bool> {
    let users = Users::new(kernel);
    let is_unwritten = |&param: &Value| {
        kernel[param].ty.space().is_some()
            && matches!(users.follow(kernel, vec![param]), Reach { escapes: false, is_written: false, .. })
    };
    kernel.params().iter().map(is_unwritten).collect()
}

/// Numbers the local variables and arguments, and gives the one that each local pointer points into. `None` unless
/// that is known of all.
pub fn local_objects(kernel: &Function) -> Option<SecondaryMap<Value, Option<u32>>> {
    let users = Users::new(kernel);
    let is_local = |value: &Value| kernel[*value].ty.space() == Some(Space::Local);
    // The front end makes each use of a variable from the area's start and the variable's own offset.
    let mut variables = BTreeMap::<_, Vec<_>>::new();
    for start in kernel.instructions().filter(|&value| kernel[value].op == Op::Area(Area::Local)) {
        let &[user] = &users.0[start][..] else { return None };
        let offset = kernel.constant(*kernel[user].args.get(1).filter(|_| kernel[user].op == Op::Offset)?)?;
        variables.entry(offset).or_default().push(start);
    }
    let arguments = kernel.params().iter().copied().filter(is_local).map(|param| vec![param]);
    let mut objects = SecondaryMap::<Value, Option<u32>>::new();
    for (roots, number) in variables.into_values().chain(arguments).zip(0..) {
        let reach = users.follow(kernel, roots);
        if reach.escapes || reach.pointers.into_iter().any(|pointer| objects[pointer].replace(number).is_some()) {
            return None;
        }
    }
    kernel.instructions().filter(is_local).all(|pointer| objects[pointer].is_some()).then_some(objects)
}
