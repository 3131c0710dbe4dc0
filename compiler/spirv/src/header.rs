//! What a module says ahead of its types: capabilities, entry points, names and decorations.

use crate::{Id, Operands, Result, describe, quoted};
use cruller_format::spirv as binary;
use cruller_format::target::Target;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, LinkageType, MemoryModel, Op};
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Entry {
    pub function: Id,
    pub name: String,
}

/// How a function or a variable is linked.
pub struct Symbol {
    /// With its `@`.
    pub name: String,
    pub linkage: &'static str,
    pub is_imported: bool,
}

#[derive(Default)]
pub struct Header {
    pub entries: Vec<Entry>,
    /// Each kernel's modes, with their operands and whether those are ids.
    pub modes: HashMap<Id, Vec<(ExecutionMode, Vec<u32>, bool)>>,
    pub forbids_contraction: bool,
    pub names: HashMap<Id, String>,
    /// The id of each function's type.
    pub functions: HashMap<Id, Id>,
    /// Each is its kind and then its operands.
    decorations: HashMap<Id, Vec<Vec<u32>>>,
    links: HashMap<Id, (String, LinkageType)>,
    symbols: HashSet<String>,
    /// The instruction sets that only describe the program.
    debug_sets: HashSet<Id>,
    has_memory_model: bool,
    /// The built-in variables and constant samplers, and the functions that have a word equal to one's id.
    deferred: HashSet<Id>,
    mentions: HashMap<Id, BTreeSet<Id>>,
    function: Option<Id>,
}

impl Header {
    pub fn read(module: &binary::Module, target: &Target) -> Result<Self> {
        let mut header = Self::default();
        for instruction in module.instructions() {
            if let Some(op) = Op::from_u32(instruction.opcode.into()) {
                let result = header.add(op, Operands(instruction.operands), target);
                result.map_err(|cause| format!("{}: {cause}", describe(instruction)))?;
            }
        }
        if !header.has_memory_model {
            return Err("the module has no OpMemoryModel".into());
        }
        // Producers export a kernel's body under the kernel's own name.
        let kernels: HashSet<_> = header.entries.iter().map(|entry| &entry.name).collect();
        header.links.retain(|_, (name, _)| !kernels.contains(name));
        header.symbols = header.links.values().map(|(name, _)| name.clone()).collect();
        Ok(header)
    }

    fn add(&mut self, op: Op, mut operands: Operands, target: &Target) -> Result<()> {
        if let Some(function) = self.function {
            self.mentions
                .entry(function)
                .or_default()
                .extend(operands.0.iter().filter(|id| self.deferred.contains(id)));
        }
        match op {
            Op::Capability => {
                let number = operands.word()?;
                if !binary::capabilities(target).any(|offered| offered == number) {
                    let name = Capability::from_u32(number).map_or(number.to_string(), |known| format!("{known:?}"));
                    return Err(format!("the device lacks the capability {name}"));
                }
            }
            Op::Extension => {
                let name = operands.string()?;
                if !binary::extensions(target).any(|offered| offered.to_bytes() == name.as_bytes()) {
                    return Err(format!("the device lacks the extension {name}"));
                }
            }
            Op::ExtInstImport => match (operands.word()?, operands.string()?.as_str()) {
                (_, "OpenCL.std") => {}
                (id, "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug") => _ = self.debug_sets.insert(id),
                (id, name) if name.starts_with("NonSemantic.") => _ = self.debug_sets.insert(id),
                (_, name) => return Err(format!("the device lacks the instruction set {name}")),
            },
            Op::MemoryModel => {
                if operands.0 != [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32] {
                    return Err("the device needs the models Physical64 and OpenCL".into());
                }
                self.has_memory_model = true;
            }
            Op::EntryPoint => {
                if operands.word()? != ExecutionModel::Kernel as u32 {
                    return Err("the entry point is no kernel".into());
                }
                let function = operands.word()?;
                self.entries.push(Entry { function, name: operands.string()? });
                self.modes.entry(function).or_default();
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let function = operands.word()?;
                let mode = ExecutionMode::from_u32(operands.word()?).ok_or("there is no such mode")?;
                self.forbids_contraction |= mode == ExecutionMode::ContractionOff;
                self.modes.entry(function).or_default().push((mode, operands.0.to_vec(), op == Op::ExecutionModeId));
            }
            Op::Name => _ = self.names.insert(operands.word()?, operands.string()?),
            Op::Decorate => {
                let id = operands.word()?;
                self.decorations.entry(id).or_default().push(operands.0.to_vec());
                if operands.word()? == Decoration::LinkageAttributes as u32 {
                    let (name, kind) = (operands.string()?, LinkageType::from_u32(operands.word()?));
                    self.links.insert(id, (name, kind.ok_or("there is no such linkage")?));
                }
            }
            Op::GroupDecorate => {
                let group = self.decorations.get(&operands.word()?).cloned().unwrap_or_default();
                for &id in operands.0 {
                    let own = self.decorations.entry(id).or_default();
                    own.extend(group.iter().cloned());
                    own.sort();
                    own.dedup();
                }
            }
            Op::Function => {
                let words = operands.take(4)?;
                self.functions.insert(words[1], words[3]);
                self.function = Some(words[1]);
            }
            Op::ConstantSampler => _ = self.deferred.insert(operands.take(2)?[1]),
            Op::Variable => {
                let id = operands.take(2)?[1];
                self.deferred.extend(self.decoration(id, Decoration::BuiltIn).map(|_| id));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether an instruction has been read here, or is a hint that changes no result.
    pub fn covers(&self, op: Op, operands: Operands) -> bool {
        use Op::*;
        match op {
            Capability | Extension | ExtInstImport | MemoryModel | EntryPoint | ExecutionMode | ExecutionModeId => true,
            Source | SourceContinued | SourceExtension | String | Name | MemberName | ModuleProcessed => true,
            Decorate | DecorateId | DecorateString | DecorationGroup | GroupDecorate => true,
            MemberDecorate | MemberDecorateString | GroupMemberDecorate => true,
            Nop | Line | NoLine | LifetimeStart | LifetimeStop | SelectionMerge | AssumeTrueKHR => true,
            ExtInst => operands.0.get(2).is_some_and(|set| self.debug_sets.contains(set)),
            _ => false,
        }
    }

    /// The first operand of each decoration of a kind; 0 if it has none.
    pub fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = u32> {
        let matching = self.decorations.get(&id).into_iter().flatten().filter(move |words| words[0] == kind as u32);
        matching.map(|words| words.get(1).copied().unwrap_or(0))
    }

    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id, kind).next()
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// The built-in variables and constant samplers that a function may use.
    pub fn mentioned_in(&self, function: Id) -> Vec<Id> {
        self.mentions.get(&function).into_iter().flatten().copied().collect()
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.contains(name)
    }

    pub fn symbol(&self, id: Id) -> Symbol {
        let (name, linkage) = match self.links.get(&id) {
            Some((name, LinkageType::LinkOnceODR)) => (name.clone(), "linkonce_odr"),
            Some((name, _)) => (name.clone(), ""),
            None => (format!("{}%{id}", self.names.get(&id).map_or("", String::as_str)), "internal"),
        };
        let is_imported = self.links.get(&id).is_some_and(|link| link.1 == LinkageType::Import);
        Symbol { name: format!("@{}", quoted(&name)), linkage, is_imported }
    }
}
