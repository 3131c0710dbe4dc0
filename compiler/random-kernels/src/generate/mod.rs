//! Writes a random kernel whose behaviour is defined, and which has no race.
//!
//! The launch is chosen first. Index arithmetic is then evaluated as it is written, for every work-item and turn of
//! each loop, so any expression will do if it turns out not to overflow, leave its array or collide. Data is not
//! evaluated: its operations are safe for all operands, and a branch on it counts as taken by everyone.
//!
//! A statement is one line, or a line that ends in `{` up to a line that is `}`: the reducer relies on it.

mod array;
mod control;
mod index;
mod launch;
mod memory;
mod scope;
mod statement;
mod value;

use crate::case::{Argument, Case, Launch};
use crate::device::{Abilities, Device};
use crate::types::{Scalar, Type};
use cruller_ir::interpret::Range;
use scope::Scope;

/// Without it, only implementations that contract alike give the same bits.
pub const NO_CONTRACTION: &str = "#pragma OPENCL FP_CONTRACT OFF";

struct Generator {
    rng: fastrand::Rng,
    launch: Launch,
    abilities: Abilities,
    range: Range,
    items: Vec<launch::Item>,
    /// The types and kinds of statement that this kernel has. Leaving most out lets the others meet more often.
    scalars: Vec<Scalar>,
    widths: Vec<usize>,
    kinds: Vec<statement::Kind>,
    claims: memory::Claims,
    helpers: Vec<statement::Helper>,
    /// What stands before the kernel, its parameters, and the body of the function being written.
    prelude: Vec<String>,
    params: Vec<String>,
    body: Vec<String>,
    names: usize,
    statements_left: usize,
}

pub fn generate(seed: u64, device: Device) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    let launch = launch::choose(&mut rng, device);
    let mut generator = Generator {
        range: launch.range(),
        items: launch::items(&launch.range()),
        launch,
        abilities: device.abilities(),
        scalars: Vec::new(),
        widths: vec![1],
        kinds: Vec::new(),
        claims: memory::Claims::default(),
        helpers: Vec::new(),
        prelude: vec![format!("// Seed {seed}")],
        params: Vec::new(),
        body: Vec::new(),
        names: 0,
        statements_left: if rng.bool() { rng.usize(2..12) } else { rng.usize(12..45) },
        rng,
    };
    generator.choose_features();
    generator.kernel();
    let Generator { launch, mut prelude, params, body, mut rng, .. } = generator;
    // Left alone, the size would follow the instruction set.
    if prelude.iter().chain(&body).any(|line| line.contains("sub_group"))
        || (rng.u8(..20) == 0 && device.abilities().sub_groups)
    {
        prelude.insert(
            1,
            format!("#define SUB_GROUP_SIZE {}", if device == Device::Nvidia { 32 } else { 8 << rng.u8(..3) }),
        );
        prelude.push("__attribute__((intel_reqd_sub_group_size(SUB_GROUP_SIZE)))".into());
    }
    let kernel = [format!("kernel void k({}) {{", params.join(", "))].into_iter().chain(body).chain(["}".into()]);
    Case { launch, source: indent(prelude.into_iter().chain(kernel)) }
}

pub fn indent(lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut depth = 0;
    let indented = lines.into_iter().map(|line| {
        let line = line.as_ref().trim();
        depth -= usize::from(line.starts_with('}'));
        let text = format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        text
    });
    indented.collect()
}

impl Generator {
    fn choose_features(&mut self) {
        let Abilities { half_and_double, long_atomics, .. } = self.abilities;
        let mut all = Scalar::ALL.to_vec();
        all.retain(|scalar| half_and_double || !matches!(scalar, Scalar::Half | Scalar::Double));
        self.scalars = (0..self.rng.usize(1..6)).map(|_| self.pick(&all)).collect();
        let usual = self.pick(&[Scalar::Int, Scalar::UInt, Scalar::Float]);
        self.scalars.push(usual);
        if self.chance(40) {
            self.widths = vec![1, 1, 1, self.pick(&Type::WIDTHS), self.pick(&[2, 3, 4, 4])];
        }
        self.kinds = statement::Kind::choose(&mut self.rng);
        let extensions =
            [(half_and_double, ["fp16", "fp64"]), (long_atomics, ["int64_base_atomics", "int64_extended_atomics"])];
        for extension in extensions.into_iter().filter(|pair| pair.0).flat_map(|pair| pair.1) {
            self.prelude.push(format!("#pragma OPENCL EXTENSION cl_khr_{extension} : enable"));
        }
        if self.chance(50) || !self.launch.contracts_alike() {
            self.prelude.push(NO_CONTRACTION.into());
        }
    }

    fn kernel(&mut self) {
        let mut scope = Scope::new(self.items.len());
        scope.in_kernel = true;
        scope.is_converged = self.launch.local.is_some() && self.chance(50);
        let result = self.buffer("result", Scalar::UInt, self.items.len(), "global");
        let me = self.flat_id(&scope);
        let finish = format!("{}[{}] = h;", result.name, me.text);
        scope.exits.push(format!("{{ {finish} return; }}"));
        self.declare_arrays(&mut scope);
        self.line("uint h = 1;");
        for _ in 0..self.rng.usize(..3) {
            self.declare_index(&mut scope);
        }
        let tail = self.rng.usize(..5);
        while self.statements_left > 0 {
            if scope.is_converged && self.statements_left < tail {
                self.leave_convergence(&mut scope);
            }
            self.statement(&mut scope);
        }
        if scope.is_converged {
            self.leave_convergence(&mut scope);
        }
        self.absorb_since(&scope, &Scope::new(0));
        self.line(finish);
    }

    fn add_argument(&mut self, declaration: String, argument: Argument) -> usize {
        self.params.push(declaration);
        self.launch.arguments.push(argument);
        self.params.len() - 1
    }

    fn line(&mut self, text: impl Into<String>) {
        self.body.push(text.into());
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn pick_where<T: Clone>(&mut self, choices: &[T], test: impl Fn(&T) -> bool) -> Option<T> {
        self.rng.choice(choices.iter().filter(|choice| test(choice)).collect::<Vec<_>>()).cloned()
    }

    /// Tries something that may turn out undefined a few times.
    fn retry<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> Option<T> {
        (0..8).find_map(|_| {
            // Arguments that only a failed attempt used would clutter the kernel.
            let count = self.params.len();
            attempt(self).or_else(|| {
                self.params.truncate(count);
                self.launch.arguments.truncate(count);
                None
            })
        })
    }

    fn scalar(&mut self) -> Scalar {
        self.scalars[self.rng.usize(..self.scalars.len())]
    }

    fn data_type(&mut self) -> Type {
        self.scalar().times(self.widths[self.rng.usize(..self.widths.len())])
    }

    /// Generic pointers and work-group functions need OpenCL C 3.0.
    fn is_modern(&self) -> bool {
        !self.launch.options.is_empty()
    }
}
