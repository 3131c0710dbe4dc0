//! Clang and LLVM, for the front end and the LLVM back end, which so need no `unsafe`.
//!
//! Handles are plain copies of LLVM's pointers, with no lifetimes, as LLVM's passes delete values at will.
//! A handle must not be used once its value is erased, its module optimised or its context dropped, and a method
//! must suit the kind of value. That is why the compiler is a process of its own: a slip fails one build.

mod builder;
pub mod clang;
mod debug;
mod handles;
mod machine;
mod module;
pub mod names;
mod text;
mod types;
mod value;

pub use builder::Builder;
pub use debug::SourceFile;
pub use handles::{Attribute, Block, Type, Value};
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as AtomicOp, LLVMIntPredicate as IntPredicate,
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate, LLVMTypeKind as TypeKind,
    LLVMValueKind as ValueKind,
};
pub use machine::Machine;
pub use module::{Context, Module, set_option};
pub use value::Place;
