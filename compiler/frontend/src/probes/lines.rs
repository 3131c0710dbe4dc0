//! Which source lines each block runs.

use crate::source::shown_path;
use cruller_bindings::{Block, Builder, Module, Opcode, SourceFile, Value};
use cruller_format::probes::{File, Line, Probes};
use cruller_format::program::SourceLines;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Lifetime markers would make clang route `break` and `return` through blocks that belong to other lines.
pub const CLANG_ARGS: &str = "-debug-info-kind=line-tables-only -dwarf-version=5 -gembed-source -fdebug-compilation-dir=/ -disable-lifetime-markers";
pub const MARK: &str = "llvm.donothing";

fn is_jump(instruction: Value) -> bool {
    instruction.opcode() == Some(Opcode::LLVMBr) && instruction.successor_count() == 1
}

/// Leaves a mark for each line in each block, since a line such as `a = b;` has no code once variables are values.
pub fn mark_lines(module: &Module) {
    let builder = Builder::new(module);
    for block in module.functions().flat_map(Value::blocks) {
        let mut seen = HashSet::new();
        for instruction in block.instructions().filter(|&it| !is_jump(it) && it.opcode() != Some(Opcode::LLVMPHI)) {
            if instruction.place().is_some_and(|place| seen.insert(place)) {
                builder.before(instruction);
                builder.intrinsic(MARK, &[], &[]);
            }
        }
    }
}

/// The positions of files and lines in [`Probes`].
#[derive(Default)]
pub struct Lines {
    /// With the numbers of the lines that start with a closing brace.
    files: HashMap<SourceFile, (u32, HashSet<u32>)>,
    lines: HashMap<(u32, u32), usize>,
}

impl Lines {
    /// The IR's number for an instruction's line.
    pub fn number(&self, instruction: Value) -> u32 {
        let position = |(file, line)| self.lines.get(&(self.files.get(&file)?.0, line));
        instruction.place().and_then(position).map_or(0, |&position| position as u32 + 1)
    }

    /// Numbers all the lines that a module's instructions have.
    pub fn of_module(module: &Module) -> (Self, SourceLines) {
        let (mut lines, mut table) = (Self::default(), Probes::default());
        for (file, number) in module.functions().flat_map(Value::instructions).filter_map(Value::place) {
            let file = lines.file(&mut table, file).0;
            lines.position(&mut table, file, number);
        }
        (lines, table.source_lines())
    }

    fn position(&mut self, probes: &mut Probes, file: u32, number: u32) -> usize {
        *self.lines.entry((file, number)).or_insert_with(|| {
            probes.lines.push(Line { file, number, ..Line::default() });
            probes.lines.len() - 1
        })
    }

    /// The positions of each block's lines.
    pub(super) fn of_blocks(&mut self, probes: &mut Probes, blocks: &[Block]) -> Vec<BTreeSet<usize>> {
        let (mut marked, mut jumps) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, block) in blocks.iter().enumerate() {
            for instruction in block.instructions() {
                let Some((file, line)) = instruction.place() else { continue };
                let (file, braces) = self.file(probes, file);
                if instruction.callee().is_some_and(|callee| callee.name() == MARK) {
                    marked.entry((*file, line)).or_default().push(index);
                } else if is_jump(instruction) && !braces.contains(&line) {
                    jumps.entry((*file, line)).or_default().push(index);
                }
            }
        }
        // Clang gives its own jumps some line nearby, so one counts only where there is nothing else, as at a `break`.
        jumps.extend(marked);
        let mut lines = vec![BTreeSet::new(); blocks.len()];
        for ((file, number), indices) in jumps {
            let position = self.position(probes, file, number);
            indices.into_iter().for_each(|index| _ = lines[index].insert(position));
        }
        lines
    }

    fn file(&mut self, probes: &mut Probes, file: SourceFile) -> &(u32, HashSet<u32>) {
        self.files.entry(file).or_insert_with(|| {
            let (name, text) = (shown_path(&String::from_utf8_lossy(&file.path())), file.text());
            let lines = text.split(|&byte| byte == b'\n').zip(1..);
            let braces =
                lines.filter(|(line, _)| line.trim_ascii_start().starts_with(b"}")).map(|line| line.1).collect();
            // Linked units may give different texts one name.
            let mut paths = (1..).map(|copy| if copy == 1 { name.clone() } else { format!("{name} ({copy})") });
            let is_free = |path: &String| probes.files.iter().all(|other| other.path != *path || other.text == text);
            let path = paths.find(is_free).expect("there are only so many files");
            let position = probes.files.iter().position(|other| other.path == path).unwrap_or_else(|| {
                probes.files.push(File { path, text: text.into() });
                probes.files.len() - 1
            });
            (position as u32, braces)
        })
    }
}
