//! Makes instructions.

use crate::handles::{ToRaw, list, methods};
use crate::*;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMMetadataRef};

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

pub struct Builder<'m> {
    raw: LLVMBuilderRef,
    pub module: &'m Module<'m>,
}

impl ToRaw<LLVMBuilderRef> for &Builder<'_> {
    fn raw(self) -> LLVMBuilderRef {
        self.raw
    }
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        // SAFETY: the context outlives the builder.
        Self { raw: unsafe { LLVMCreateBuilderInContext(module.context.raw()) }, module }
    }

    methods! { &Self:
        fn at_end(block: Block) = LLVMPositionBuilderAtEnd;
        fn before(instruction: Value) = LLVMPositionBuilderBefore;
        fn block() -> Block = LLVMGetInsertBlock;

        fn binary(op: Opcode, left: Value, right: Value) -> Value = LLVMBuildBinOp[UNNAMED];
        fn negate(value: Value) -> Value = LLVMBuildFNeg[UNNAMED];
        fn cast(op: Opcode, value: Value, to: Type) -> Value = LLVMBuildCast[UNNAMED];
        fn compare(predicate: IntPredicate, left: Value, right: Value) -> Value = LLVMBuildICmp[UNNAMED];
        fn compare_reals(predicate: RealPredicate, left: Value, right: Value) -> Value = LLVMBuildFCmp[UNNAMED];
        fn select(condition: Value, then: Value, otherwise: Value) -> Value = LLVMBuildSelect[UNNAMED];
        fn freeze(value: Value) -> Value = LLVMBuildFreeze[UNNAMED];
        fn phi(ty: Type) -> Value = LLVMBuildPhi[UNNAMED];

        fn extract(vector: Value, index: Value) -> Value = LLVMBuildExtractElement[UNNAMED];
        fn insert(vector: Value, element: Value, index: Value) -> Value = LLVMBuildInsertElement[UNNAMED];
        fn shuffle(low: Value, high: Value, lanes: Value) -> Value = LLVMBuildShuffleVector[UNNAMED];
        fn field(aggregate: Value, index: u32) -> Value = LLVMBuildExtractValue[UNNAMED];

        fn alloca(ty: Type) -> Value = LLVMBuildAlloca[UNNAMED];
        fn load(ty: Type, address: Value) -> Value = LLVMBuildLoad2[UNNAMED];
        fn store(value: Value, address: Value) -> Value = LLVMBuildStore;
        fn copy(to: Value, to_alignment: u32, from: Value, from_alignment: u32, size: Value) -> Value = LLVMBuildMemCpy;
        fn atomic(op: AtomicOp, address: Value, operand: Value, ordering: Ordering) -> Value = LLVMBuildAtomicRMW[0];
        fn compare_exchange(address: Value, expected: Value, new: Value, success: Ordering, failure: Ordering) -> Value =
            LLVMBuildAtomicCmpXchg[0];
        fn fence(ordering: Ordering, single_thread: bool) -> Value = LLVMBuildFence[UNNAMED];

        fn jump(to: Block) -> Value = LLVMBuildBr;
        fn branch(condition: Value, then: Block, otherwise: Block) -> Value = LLVMBuildCondBr;
        fn switch(selector: Value, default: Block, cases: u32) -> Value = LLVMBuildSwitch;
        fn give(result: Value) -> Value = LLVMBuildRet;
        fn leave() -> Value = LLVMBuildRetVoid;
        fn unreachable() -> Value = LLVMBuildUnreachable;
    }

    /// The address so many elements on.
    pub fn offset(&self, element: Type, address: Value, index: Value) -> Value {
        // SAFETY: the list has one live value.
        Value(unsafe { LLVMBuildGEP2(self.raw, element.0, address.0, list(&[index]), 1, UNNAMED) })
    }

    pub fn call_pointer(&self, ty: Type, function: Value, args: &[Value]) -> Value {
        // SAFETY: the list has that many live values.
        Value(unsafe { LLVMBuildCall2(self.raw, ty.0, function.0, list(args), args.len() as u32, UNNAMED) })
    }

    pub fn call(&self, function: Value, args: &[Value]) -> Value {
        let call = self.call_pointer(function.value_type(), function, args);
        call.set_call_convention(function.convention());
        call
    }

    /// Calls a function by its name, and declares it if need be.
    pub fn call_named(&self, name: &str, result: Type, args: &[Value]) -> Value {
        let declare = || {
            let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
            self.module.add_function(name, result.function(&params))
        };
        self.call(self.module.function(name).unwrap_or_else(declare), args)
    }

    /// Calls the overload of an intrinsic for these types.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], args: &[Value]) -> Value {
        // SAFETY: the pointers and lengths are those of slices, and the id is checked.
        let function = unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            assert!(id != 0, "LLVM has no {name}");
            LLVMGetIntrinsicDeclaration(self.module.raw(), id, list(overloads), overloads.len())
        };
        self.call(Value(function), args)
    }

    /// Tells how often a branch takes each of its edges.
    pub fn set_weights(&self, branch: Value, weights: [u32; 2]) {
        let (context, name) = (self.module.context, "branch_weights");
        let [then, otherwise] = weights.map(|weight| context.int(32).constant(weight.into()));
        // SAFETY: the pointer and length are a string's.
        let mut operands = unsafe {
            let name = LLVMMDStringInContext2(context.raw(), name.as_ptr().cast(), name.len());
            [name, LLVMValueAsMetadata(then.0), LLVMValueAsMetadata(otherwise.0)]
        };
        self.set_metadata(branch, "prof", &mut operands);
    }

    /// Attaches metadata that has no operands.
    pub fn mark(&self, instruction: Value, name: &str) {
        self.set_metadata(instruction, name, &mut []);
    }

    fn set_metadata(&self, instruction: Value, name: &str, operands: &mut [LLVMMetadataRef]) {
        let context = self.module.context.raw();
        // SAFETY: the pointers and lengths are those of slices.
        unsafe {
            let node = LLVMMDNodeInContext2(context, operands.as_mut_ptr(), operands.len());
            let kind = LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32);
            LLVMSetMetadata(instruction.0, kind, LLVMMetadataAsValue(context, node));
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the builder.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
