//! What a thread is given. In the back end's IR, each such thing is a parameter of the kernel.

use cruller_format::code::intel::{Input, Memory};
use cruller_ir::{Function, Space, Type, Value};
use std::collections::HashMap;

/// What a 32-bit offset counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Memory(Memory),
    /// Shared local memory.
    Local,
    /// Address 0, where addresses have 32 bits.
    Everything,
}

/// An `i32`, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Curbe(Input),
    /// The low or the high word of a block's address.
    Address {
        of: Memory,
        high: bool,
    },
    /// A dword of `r0`.
    Header(u8),
    /// An `i16`.
    LocalId(u8),
    /// The thread's place in its group.
    ThreadIndex,
    /// The work-item's place in its thread.
    Lane,
    /// A pointer.
    Start(Root),
}

impl Source {
    pub fn group_id(dimension: u8) -> Self {
        Self::Header([1, 6, 7][usize::from(dimension)])
    }

    pub fn is_varying(self) -> bool {
        matches!(self, Self::LocalId(_) | Self::Lane)
    }
}

#[derive(Clone, Default)]
pub struct Inputs {
    params: HashMap<Source, Value>,
    sources: HashMap<Value, Source>,
}

impl Inputs {
    pub fn get(&mut self, function: &mut Function, source: Source) -> Value {
        *self.params.entry(source).or_insert_with(|| {
            let ty = match source {
                Source::LocalId(_) => Type::I16,
                Source::Start(Root::Local) => Type::pointer(Space::Local),
                Source::Start(_) => Type::pointer(Space::Global),
                _ => Type::I32,
            };
            let param = function.add_param(Function::ENTRY, ty);
            self.sources.insert(param, source);
            param
        })
    }

    pub fn source(&self, value: Value) -> Option<Source> {
        self.sources.get(&value).copied()
    }

    pub fn root(&self, value: Value) -> Option<Root> {
        if let Source::Start(root) = self.source(value)? { Some(root) } else { None }
    }
}
