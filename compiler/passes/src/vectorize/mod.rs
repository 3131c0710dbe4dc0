//! Turns the code of one work-item into code for a tile of them.
//!
//! A tile has rows, a row has parts, and a part is one vector of `width` lanes. A uniform value stays one scalar,
//! a linear one is a scalar for each row, and only a varying one is a vector for each part.
//!
//! A block runs only if some lane of the tile is active, so scalar code needs no mask.

mod atomics;
mod butterfly;
mod calls;
mod control;
mod counts;
mod guards;
mod layout;
mod memory;
mod scattered;
mod sub_groups;
mod transpose;
mod values;
mod window;
mod words;

use crate::analysis::{Flow, Shape, Shapes, Spread};
use cranelift_entity::SecondaryMap;
use cruller_ir::*;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::rc::Rc;

pub use butterfly::Butterfly;
pub use guards::assumable;
pub use transpose::is_transposed;
pub use window::Window;
pub use words::fits_a_word;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// With 1, the kernel's own vectors are kept; otherwise they must have been split.
    pub width: u32,
    /// In a row.
    pub parts: u32,
    pub rows: u32,
}

impl Tile {
    pub const fn single(width: u32) -> Self {
        Self { width, parts: 1, rows: 1 }
    }

    /// In a row.
    pub const fn lanes(self) -> u32 {
        self.width * self.parts
    }

    /// In all rows.
    pub const fn vectors(self) -> u32 {
        self.parts * self.rows
    }
}

/// What the device does well.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// The narrowest element, in bits, that it can load or store under a mask.
    pub masked_bits: u32,
    /// Whether a masked store costs no more than a plain one.
    pub cheap_masked_store: bool,
    /// Of 32- and 64-bit elements.
    pub gather: bool,
    pub scatter: bool,
    /// The most elements from one lane to the next that are still worth whole vectors and shuffles.
    pub max_interleave: u32,
    /// Whether the low 32 bits of two addresses in one buffer tell how far apart they are.
    pub small_buffers: bool,
    pub register_bytes: u32,
    /// The most registers of memory that are worth permuting in place of a gather. Unless that is none, any byte may
    /// be read of a page that the kernel reads.
    pub window_registers: u32,
    /// Even where the lanes are unlikely to fit, to test the rare path.
    pub tries_every_window: bool,
}

/// A function, analysed for one tile. It must be reducible, with its loops closed.
pub struct Plan<'a> {
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub shapes: Shapes,
    pub tile: Tile,
}

impl<'a> Plan<'a> {
    pub fn new(
        function: &'a Function,
        flow: &'a Flow,
        tile: Tile,
        params: &[Shape],
        may_assume: Option<&SecondaryMap<Value, bool>>,
        all_divergent: bool,
    ) -> Self {
        let spread = Spread { lanes: tile.lanes(), rows: tile.rows, params, in_step: true, may_assume, all_divergent };
        Self { function, flow, shapes: Shapes::new(function, flow, spread), tile }
    }

    /// Whether the code holds only for tiles that pass a test.
    pub fn assumes(&self) -> bool {
        self.function.instructions().any(|value| self.shapes.is_assumed(value))
    }
}

/// One value for each row or part, or a single one for all rows.
pub type Copies = SmallVec<[Value; 2]>;

/// The active lanes of each part of each row; `None` if all are.
pub type Mask = Option<Rc<[Value]>>;

/// Where a tile's code goes, and what it starts with.
pub struct Entry<'a> {
    /// For each of the function's parameters, its first lane in each row. Their shapes must be linear,
    /// and a scalar that differs by row must count the rows.
    pub args: &'a [Copies],
    /// At least one lane must be active.
    pub mask: Mask,
    /// The variables that the function's own stand for.
    pub variables: &'a [Variable],
    /// Where to go if the tile fails the plan's assumptions.
    pub otherwise: Option<Block>,
}

/// Makes vector code from the functions of one module, and collects the vector functions that it calls.
pub struct Vectorizer<'a> {
    source: &'a Module,
    abilities: Abilities,
    all_divergent: bool,
    /// Whether the module is being profiled.
    counts: bool,
    /// They take the numbers after the kernel's.
    callees: Vec<Function>,
    known_callees: HashMap<calls::Signature, Func>,
}

impl<'a> Vectorizer<'a> {
    pub fn new(source: &'a Module, abilities: Abilities, all_divergent: bool) -> Self {
        let counts = source.has(|op| matches!(op, Op::Count(_)));
        Self { source, abilities, all_divergent, counts, callees: Vec::new(), known_callees: HashMap::new() }
    }

    /// Appends a tile's code, which uses variables of its own. The builder goes on after it.
    pub fn emit(&mut self, build: &mut Builder, plan: &Plan, entry: Entry) {
        let mut emitter = Emitter::new(self, build, plan, entry.variables);
        for (&param, arg) in plan.function.params().iter().zip(entry.args) {
            emitter.firsts[param] = arg.clone();
        }
        if let Some(otherwise) = entry.otherwise {
            emitter.check_assumptions(otherwise);
        }
        emitter.function(entry.mask);
    }

    /// The module of a kernel that was built with [`Self::emit`].
    pub fn finish(self, kernel: Function) -> Module {
        let mut module = Module {
            tables: self.source.tables.clone(),
            sub_group_size: self.source.sub_group_size,
            ..Module::default()
        };
        for mut function in [kernel].into_iter().chain(self.callees) {
            crate::promote_variables(&mut function, Variable::from_u32(0));
            crate::opt_dead_code(&mut function);
            module.functions.push(function);
        }
        module
    }
}

struct Emitter<'a, 'm, 'f> {
    vectorizer: &'a mut Vectorizer<'m>,
    build: &'a mut Builder<'f>,
    source: &'a Function,
    flow: &'a Flow,
    shapes: &'a Shapes,
    tile: Tile,
    variables: &'a [Variable],
    /// Of a linear value: its first lane in each row.
    firsts: SecondaryMap<Value, Copies>,
    /// Of a likely linear value: for each row, whether it is linear there.
    holds: SecondaryMap<Value, Copies>,
    /// Of any value that is not surely linear: by row, then by part, then by element if it is one of OpenCL's vectors.
    vectors: SecondaryMap<Value, Copies>,
    /// The instructions that were made ahead of their place, to check assumptions.
    is_hoisted: SecondaryMap<Value, bool>,
    mask: Mask,
}

impl<'a, 'm, 'f> Emitter<'a, 'm, 'f> {
    fn new(
        vectorizer: &'a mut Vectorizer<'m>,
        build: &'a mut Builder<'f>,
        plan: &'a Plan,
        variables: &'a [Variable],
    ) -> Self {
        Self {
            vectorizer,
            build,
            source: plan.function,
            flow: plan.flow,
            shapes: &plan.shapes,
            tile: plan.tile,
            variables,
            firsts: SecondaryMap::new(),
            holds: SecondaryMap::new(),
            vectors: SecondaryMap::new(),
            is_hoisted: SecondaryMap::new(),
            mask: None,
        }
    }

    fn instruction(&mut self, value: Value) {
        let instruction = &self.source[value];
        self.build.line = instruction.line;
        // A whole vector's alignment holds neither for a row of them nor for the spare slot.
        let by_element =
            |access: Access, ty: Type| Access { alignment: access.alignment.min(ty.element().bytes()), ..access };
        match instruction.op {
            Op::Load(access) => self.load(value, by_element(access, instruction.ty)),
            Op::Store(access) => {
                let (address, stored) = (instruction.args[0], instruction.args[1]);
                self.store(address, stored, by_element(access, self.source[stored].ty))
            }
            Op::Atomic(op) => self.atomic(value, op),
            Op::Printf => self.lane_by_lane(value),
            Op::Call(callee) => self.call(value, callee),
            Op::Collective(..) | Op::SubGroupShuffle | Op::Ballot => self.sub_group(value),
            // A sub-group runs in step.
            Op::SubGroupBarrier => {}
            Op::Count(counter) => self.count(counter, instruction.args[0]),
            Op::Clock => {
                let now = self.build.push(Op::Clock, Type::I64, &[]);
                let now = self.build.splat(now, self.tile.width);
                self.define(value, self.all_parts().map(|_| now).collect());
            }
            Op::Fence => _ = self.build.push(Op::Fence, Type::VOID, &[]),
            Op::Set(variable) => {
                let shared = self.of_an_active_lane(instruction.args[0], 0..self.tile.rows);
                self.build.set(self.variables[variable.as_u32() as usize], shared);
            }
            _ => self.pure(value),
        }
        self.build.line = 0;
    }
}
