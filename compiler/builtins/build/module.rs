//! The work on LLVM modules: optimising a file's bitcode, and cutting shards from it.
//!
//! Modules never leave this file, and their context frees them.

use std::ffi::CStr;
use std::{iter, ptr, slice};

use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMLinkage, LLVMOpcode};

use crate::Result;

/// Enough to leave each function as its author meant it. The front end optimises again after inlining.
const PASSES: &CStr = c"function(lower-expect,sroa),\
    cgscc(inline,function(sroa,simplifycfg,loop(loop-rotate,loop-unroll-full),sroa,early-cse,\
    instcombine<no-verify-fixpoint>,simplifycfg,early-cse),function-attrs),globaldce,verify";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    pub symbols: Vec<String>,
    pub bitcode: Vec<u8>,
}

pub struct Context(LLVMContextRef);

impl Context {
    pub fn new() -> Self {
        // SAFETY: no precondition.
        Self(unsafe { LLVMContextCreate() })
    }

    pub fn optimise(&self, bitcode: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: the module lives as long as the context, and the options until they are disposed of here.
        unsafe {
            let module = self.read(bitcode, LLVMParseBitcodeInContext2)?;
            self.saturate_conversions(module);
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(module, PASSES.as_ptr(), ptr::null_mut(), options);
            LLVMDisposePassBuilderOptions(options);
            if error.is_null() { Ok(write(module)) } else { Err("LLVM rejects the list of passes".into()) }
        }
    }

    pub fn defined_symbols(&self, bitcode: &[u8]) -> Result<Vec<String>> {
        // SAFETY: the module lives as long as the context.
        unsafe { Ok(exported(self.read(bitcode, LLVMGetBitcodeModuleInContext2)?).map(|f| name(f)).collect()) }
    }

    /// A module with `symbols` and what they need from their own file, which the linker finds for us.
    pub fn extract(&self, bitcode: &[u8], symbols: &[String]) -> Result<Shard> {
        // SAFETY: linking consumes `whole`, which is not used afterwards.
        unsafe {
            let whole = self.read(bitcode, LLVMGetBitcodeModuleInContext2)?;
            for unwanted in exported(whole).filter(|&function| !symbols.contains(&name(function))) {
                LLVMSetLinkage(unwanted, LLVMLinkage::LLVMLinkOnceODRLinkage);
            }
            let shard = LLVMModuleCreateWithNameInContext(c"".as_ptr(), self.0);
            if LLVMLinkModules2(shard, whole) != 0 {
                return Err("cannot link a shard".into());
            }
            for function in exported(shard) {
                LLVMSetLinkage(function, LLVMLinkage::LLVMLinkOnceODRLinkage);
            }
            Ok(Shard { symbols: symbols.to_vec(), bitcode: write(shard) })
        }
    }

    fn read(&self, bitcode: &[u8], reader: Reader) -> Result<LLVMModuleRef> {
        let mut module = ptr::null_mut();
        // SAFETY: the buffer is a copy, which a lazy module owns and an eager one leaks until this process ends.
        let failed = unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr());
            reader(self.0, buffer, &mut module)
        };
        if failed == 0 { Ok(module) } else { Err("cannot read bitcode".into()) }
    }

    /// A float that is out of an integer's range converts to the nearest limit, as in user code, and never to poison.
    unsafe fn saturate_conversions(&self, module: LLVMModuleRef) {
        // SAFETY: the caller's module is alive, and instructions are collected before any is erased.
        unsafe {
            let builder = LLVMCreateBuilderInContext(self.0);
            let instructions: Vec<_> = list(LLVMGetFirstFunction(module), LLVMGetNextFunction)
                .flat_map(|function| list(LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock))
                .flat_map(|block| list(LLVMGetFirstInstruction(block), LLVMGetNextInstruction))
                .collect();
            for cast in instructions {
                let intrinsic = match LLVMGetInstructionOpcode(cast) {
                    LLVMOpcode::LLVMFPToSI => "llvm.fptosi.sat",
                    LLVMOpcode::LLVMFPToUI => "llvm.fptoui.sat",
                    _ => continue,
                };
                let mut operand = LLVMGetOperand(cast, 0);
                let mut types = [LLVMTypeOf(cast), LLVMTypeOf(operand)];
                let id = LLVMLookupIntrinsicID(intrinsic.as_ptr().cast(), intrinsic.len());
                let callee = LLVMGetIntrinsicDeclaration(module, id, types.as_mut_ptr(), types.len());
                LLVMPositionBuilderBefore(builder, cast);
                let call =
                    LLVMBuildCall2(builder, LLVMGlobalGetValueType(callee), callee, &mut operand, 1, c"".as_ptr());
                LLVMReplaceAllUsesWith(cast, call);
                LLVMInstructionEraseFromParent(cast);
            }
            LLVMDisposeBuilder(builder);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: nothing that points into the context outlives a method call.
        unsafe { LLVMContextDispose(self.0) }
    }
}

type Reader = unsafe extern "C" fn(LLVMContextRef, LLVMMemoryBufferRef, *mut LLVMModuleRef) -> LLVMBool;

/// Walks one of LLVM's linked lists, which must outlive the iterator.
unsafe fn list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |node: *mut T| (!node.is_null()).then_some(node);
    // SAFETY: each node is a live member of the list.
    iter::successors(present(first), move |&node| present(unsafe { next(node) }))
}

unsafe fn exported(module: LLVMModuleRef) -> impl Iterator<Item = LLVMValueRef> {
    // SAFETY: the caller's module outlives the iterator.
    unsafe {
        list(LLVMGetFirstFunction(module), LLVMGetNextFunction).filter(|&function| {
            LLVMIsDeclaration(function) == 0 && LLVMGetLinkage(function) == LLVMLinkage::LLVMExternalLinkage
        })
    }
}

unsafe fn name(function: LLVMValueRef) -> String {
    // SAFETY: the caller's function is alive, and LLVM ends names with a zero.
    unsafe { CStr::from_ptr(LLVMGetValueName2(function, &mut 0)).to_string_lossy().into_owned() }
}

unsafe fn write(module: LLVMModuleRef) -> Vec<u8> {
    // SAFETY: the caller's module is alive, and the buffer is copied before it is freed.
    unsafe {
        let buffer = LLVMWriteBitcodeToMemoryBuffer(module);
        let bytes = slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}
