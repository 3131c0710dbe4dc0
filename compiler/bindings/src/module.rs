//! Contexts and modules: bitcode, linking, layout and passes.

use crate::handles::{Bytes, FromRaw, ToRaw, bytes, methods, take_message};
use crate::value::attribute_kind;
use crate::*;
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::{LLVMDiagnosticSeverity, bit_reader, bit_writer, linker};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::iter::successors;
use std::ptr::null_mut;

unsafe extern "C" {
    fn cruller_run_passes(module: LLVMModuleRef, machine: LLVMTargetMachineRef, pipeline: Bytes) -> LLVMErrorRef;
    fn cruller_set_option(name: Bytes, value: Bytes) -> bool;
}

/// Sets one of LLVM's command-line options, for the whole process.
pub fn set_option(name: &str, value: impl ToString) {
    // SAFETY: the slices live through the call.
    let known = unsafe { cruller_set_option(name.as_bytes().into(), value.to_string().as_bytes().into()) };
    assert!(known, "LLVM rejects the option {name}");
}

pub struct Context {
    raw: LLVMContextRef,
    /// Boxed, as LLVM holds its address.
    errors: Box<RefCell<String>>,
}

impl ToRaw<LLVMContextRef> for &Context {
    fn raw(self) -> LLVMContextRef {
        self.raw
    }
}

extern "C" fn keep_error(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: `errors` is the box of the context that reports.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            *(*errors.cast::<RefCell<String>>()).borrow_mut() += &take_message(LLVMGetDiagInfoDescription(diagnostic));
        }
    }
}

impl Default for Context {
    fn default() -> Self {
        // SAFETY: the box lives as long as the context.
        unsafe {
            let context = Self { raw: LLVMContextCreate(), errors: Box::default() };
            LLVMContextSetDiagnosticHandler(
                context.raw,
                Some(keep_error),
                (&raw const *context.errors).cast_mut().cast(),
            );
            LLVMContextSetDiscardValueNames(context.raw, 1);
            context
        }
    }
}

impl Context {
    methods! { &Self:
        fn void() -> Type = LLVMVoidTypeInContext;
        fn int(bits: u32) -> Type = LLVMIntTypeInContext;
        fn half() -> Type = LLVMHalfTypeInContext;
        fn float() -> Type = LLVMFloatTypeInContext;
        fn double() -> Type = LLVMDoubleTypeInContext;
        fn pointer(address_space: u32) -> Type = LLVMPointerTypeInContext;
        fn add_block(function: Value) -> Block = LLVMAppendBasicBlockInContext[c"".as_ptr()];
    }

    pub fn constant_bytes(&self, bytes: &[u8]) -> Value {
        // SAFETY: the pointer and length are a slice's.
        Value(unsafe { LLVMConstStringInContext2(self.raw, bytes.as_ptr().cast(), bytes.len(), 1) })
    }

    /// One of LLVM's own attributes; `number` is 0 for those that take none.
    pub fn attribute(&self, name: &str, number: u64) -> Attribute {
        // SAFETY: any kind and number make an attribute.
        Attribute(unsafe { LLVMCreateEnumAttribute(self.raw, attribute_kind(name), number) })
    }

    pub fn type_attribute(&self, name: &str, ty: Type) -> Attribute {
        // SAFETY: the type is live.
        Attribute(unsafe { LLVMCreateTypeAttribute(self.raw, attribute_kind(name), ty.0) })
    }

    /// The number of a scope of atomics.
    pub fn scope(&self, name: &str) -> u32 {
        // SAFETY: the pointer and length are a string's.
        unsafe { LLVMGetSyncScopeID(self.raw, name.as_ptr().cast(), name.len()) }
    }

    pub fn text_attribute(&self, name: &str, text: &str) -> Attribute {
        let (name_length, length) = (name.len() as u32, text.len() as u32);
        // SAFETY: the pointers and lengths are those of strings.
        Attribute(unsafe {
            LLVMCreateStringAttribute(self.raw, name.as_ptr().cast(), name_length, text.as_ptr().cast(), length)
        })
    }

    /// Says that an integer of up to 64 bits is below `end`.
    pub fn range_attribute(&self, bits: u32, end: u64) -> Attribute {
        assert!(bits <= 64);
        // SAFETY: each bound is one word.
        Attribute(unsafe { LLVMCreateConstantRangeAttribute(self.raw, attribute_kind("range"), bits, &0, &end) })
    }

    /// Says that a function returns, and has an effect, but on no memory that the module can reach.
    pub fn mark_unseen_effect(&self, function: Value) {
        const INACCESSIBLE_READ_WRITE: u64 = 0b11 << 2;
        for (name, number) in [("memory", INACCESSIBLE_READ_WRITE), ("nounwind", 0), ("willreturn", 0)] {
            function.add_attribute(Place::Function, self.attribute(name, number));
        }
    }

    pub(crate) fn check(&self, failed: LLVMBool) -> Result<(), String> {
        let errors = self.errors.take();
        if failed == 0 && errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: modules borrow the context, so none is left.
        unsafe { LLVMContextDispose(self.raw) }
    }
}

pub struct Module<'c> {
    pub(crate) raw: LLVMModuleRef,
    pub context: &'c Context,
}

impl ToRaw<LLVMModuleRef> for &Module<'_> {
    fn raw(self) -> LLVMModuleRef {
        self.raw
    }
}

impl<'c> Module<'c> {
    pub fn new(context: &'c Context) -> Self {
        // SAFETY: the module borrows the context.
        Self { raw: unsafe { LLVMModuleCreateWithNameInContext(c"".as_ptr(), context.raw) }, context }
    }

    /// Reads bitcode, but for the functions' bodies: linking the module into another reads those that are needed.
    pub fn open(context: &'c Context, bitcode: &'c [u8]) -> Result<Self, String> {
        let mut raw = null_mut();
        // SAFETY: the module takes the buffer, whose bytes outlive the context.
        let failed = unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0);
            bit_reader::LLVMGetBitcodeModuleInContext2(context.raw, buffer, &mut raw)
        };
        context.check(failed).map(|()| Self { raw, context })
    }

    /// Takes over the other module's external definitions, and whatever they or this module refer to.
    pub fn link(&self, other: Module<'c>) -> Result<(), String> {
        // SAFETY: the linker frees the other module, so it is not dropped.
        self.context.check(unsafe { linker::LLVMLinkModules2(self.raw, std::mem::ManuallyDrop::new(other).raw) })
    }

    /// Takes another module's triple and data layout.
    pub fn retarget_like(&self, model: &Module) {
        // SAFETY: both modules are alive, and LLVM copies the strings.
        unsafe {
            LLVMSetTarget(self.raw, LLVMGetTarget(model.raw));
            LLVMSetDataLayout(self.raw, LLVMGetDataLayoutStr(model.raw));
        }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the buffer is ours.
        unsafe { take_buffer(bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.raw)) }
    }

    methods! { &Self:
        fn first_function() -> Option<Value> = LLVMGetFirstFunction;
        fn first_global() -> Option<Value> = LLVMGetFirstGlobal;
    }

    pub fn functions(&self) -> impl Iterator<Item = Value> + use<> {
        successors(self.first_function(), |function| function.next_function())
    }

    pub fn globals(&self) -> impl Iterator<Item = Value> + use<> {
        successors(self.first_global(), |global| global.next_global())
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        // SAFETY: the pointer and length are a string's.
        FromRaw::from_raw(unsafe { LLVMGetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len()) })
    }

    /// The calls of the function of this name.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.function(name).map(Value::calls).unwrap_or_default()
    }

    pub fn add_function(&self, name: &str, ty: Type) -> Value {
        let name = CString::new(name).expect("symbols hold no NUL");
        // SAFETY: the name is a C string.
        Value(unsafe { LLVMAddFunction(self.raw, name.as_ptr(), ty.0) })
    }

    pub fn add_global(&self, ty: Type, address_space: u32) -> Value {
        // SAFETY: the name is a C string.
        Value(unsafe { LLVMAddGlobalInAddressSpace(self.raw, ty.0, c"".as_ptr(), address_space) })
    }

    /// With the padding that an array's element has.
    pub fn size_of(&self, ty: Type) -> u64 {
        // SAFETY: the layout is the module's.
        unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw), ty.0) }
    }

    pub fn alignment_of(&self, ty: Type) -> u32 {
        // SAFETY: the layout is the module's.
        unsafe { LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.raw), ty.0) }
    }

    pub fn offset_of(&self, structure: Type, field: u32) -> u64 {
        // SAFETY: the layout is the module's.
        unsafe { LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.raw), structure.0, field) }
    }

    /// Runs a pipeline, spelt as for `opt -passes`. Without a machine, the passes know no target.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>) {
        // SAFETY: the slice lives through the call, and the error's message is ours to free.
        unsafe {
            let error =
                cruller_run_passes(self.raw, machine.map_or(null_mut(), |it| it.raw), pipeline.as_bytes().into());
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                panic!("{text}");
            }
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        use llvm_sys::analysis::{LLVMVerifierFailureAction::LLVMReturnStatusAction, LLVMVerifyModule};
        let mut message = null_mut();
        // SAFETY: the verifier always gives a message, which is ours to free.
        let (failed, message) =
            unsafe { (LLVMVerifyModule(self.raw, LLVMReturnStatusAction, &mut message), take_message(message)) };
        if failed == 0 { Ok(()) } else { Err(message) }
    }
}

/// # Safety
/// The buffer must be the caller's to free.
pub(crate) unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe {
        let contents = bytes(|length| {
            *length = LLVMGetBufferSize(buffer);
            LLVMGetBufferStart(buffer)
        });
        LLVMDisposeMemoryBuffer(buffer);
        contents
    }
}

impl std::fmt::Display for Module<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        // SAFETY: the text is ours to free.
        out.write_str(&unsafe { take_message(LLVMPrintModuleToString(self.raw)) })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the module.
        unsafe { LLVMDisposeModule(self.raw) }
    }
}
