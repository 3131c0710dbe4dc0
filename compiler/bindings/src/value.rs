//! Values: instructions, constants, functions and global variables.

use crate::handles::{FromRaw, bytes, list, methods, take_message};
use crate::*;
use llvm_sys::core::*;
use std::iter::successors;

/// What an attribute belongs to.
#[derive(Clone, Copy)]
pub enum Place {
    Function,
    Result,
    Param(u32),
}

impl Place {
    fn index(self) -> u32 {
        match self {
            Self::Function => u32::MAX,
            Self::Result => 0,
            Self::Param(index) => index + 1,
        }
    }
}

pub(crate) fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and length are a string's.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Value {
    methods! { Self:
        fn ty() -> Type = LLVMTypeOf;
        fn kind() -> ValueKind = LLVMGetValueKind;
        fn operand_count() -> i32 = LLVMGetNumOperands;
        fn operand(index: u32) -> Value = LLVMGetOperand;
        fn set_operand(index: u32, operand: Value) = LLVMSetOperand;
        fn replace_uses(with: Value) = LLVMReplaceAllUsesWith;
        fn is_constant() -> bool = LLVMIsConstant;
        fn is_zero() -> bool = LLVMIsNull;
        fn is_undef() -> bool = LLVMIsUndef;
        fn alignment() -> u32 = LLVMGetAlignment;
        fn set_alignment(bytes: u32) = LLVMSetAlignment;

        fn constant_opcode() -> Opcode = LLVMGetConstOpcode;
        /// Of an integer constant of up to 64 bits.
        fn constant_bits() -> u64 = LLVMConstIntGetZExtValue;
        fn constant_element(index: u32) -> Value = LLVMGetAggregateElement;
        fn constant_bit_cast(to: Type) -> Value = LLVMConstBitCast;
        fn constant_to_pointer(to: Type) -> Value = LLVMConstIntToPtr;

        fn instruction_opcode() -> Opcode = LLVMGetInstructionOpcode;
        fn block() -> Block = LLVMGetInstructionParent;
        fn next_instruction() -> Option<Value> = LLVMGetNextInstruction;
        fn erase() = LLVMInstructionEraseFromParent;
        fn line() -> u32 = LLVMGetDebugLocLine;
        fn has_no_signed_wrap() -> bool = LLVMGetNSW;
        fn set_no_signed_wrap(on: bool) = LLVMSetNSW;
        fn address_promises() -> u32 = LLVMGEPGetNoWrapFlags;
        fn is_non_negative() -> bool = LLVMGetNNeg;
        fn is_disjoint() -> bool = LLVMGetIsDisjoint;
        fn is_volatile() -> bool = LLVMGetVolatile;
        fn set_volatile(on: bool) = LLVMSetVolatile;
        fn ordering() -> Ordering = LLVMGetOrdering;
        fn success_ordering() -> Ordering = LLVMGetCmpXchgSuccessOrdering;
        fn set_ordering(ordering: Ordering) = LLVMSetOrdering;
        fn set_scope(scope: u32) = LLVMSetAtomicSyncScopeID;
        fn atomic_op() -> AtomicOp = LLVMGetAtomicRMWBinOp;
        fn int_predicate() -> IntPredicate = LLVMGetICmpPredicate;
        fn real_predicate() -> RealPredicate = LLVMGetFCmpPredicate;
        fn allocated_type() -> Type = LLVMGetAllocatedType;
        fn indexed_type() -> Type = LLVMGetGEPSourceElementType;
        /// Negative where the lane does not matter.
        fn shuffle_lane(index: u32) -> i32 = LLVMGetMaskValue;
        fn incoming_count() -> u32 = LLVMCountIncoming;
        fn incoming_value(index: u32) -> Value = LLVMGetIncomingValue;
        fn incoming_block(index: u32) -> Block = LLVMGetIncomingBlock;
        fn successor_count() -> u32 = LLVMGetNumSuccessors;
        fn successor(index: u32) -> Block = LLVMGetSuccessor;
        /// The case that leads to a switch's successor; the first successor is the default.
        fn case(successor: u32) -> Value = LLVMGetSwitchCaseValue;
        fn add_case(case: Value, to: Block) = LLVMAddCase;
        fn called() -> Value = LLVMGetCalledValue;
        fn argument_count() -> u32 = LLVMGetNumArgOperands;
        fn set_call_convention(convention: u32) = LLVMSetInstructionCallConv;

        fn is_declaration() -> bool = LLVMIsDeclaration;
        fn linkage() -> Linkage = LLVMGetLinkage;
        fn set_linkage(linkage: Linkage) = LLVMSetLinkage;
        /// What a global variable holds, or a function's type.
        fn value_type() -> Type = LLVMGlobalGetValueType;
        fn initializer() -> Option<Value> = LLVMGetInitializer;
        fn set_initializer(constant: Value) = LLVMSetInitializer;
        fn is_read_only() -> bool = LLVMIsGlobalConstant;
        fn set_read_only(on: bool) = LLVMSetGlobalConstant;
        fn set_externally_initialized(on: bool) = LLVMSetExternallyInitialized;
        /// Forbids merging a global with one that has the same contents.
        fn keep_address() = LLVMSetUnnamedAddress[llvm_sys::LLVMUnnamedAddr::LLVMNoUnnamedAddr];
        fn next_global() -> Option<Value> = LLVMGetNextGlobal;

        fn next_function() -> Option<Value> = LLVMGetNextFunction;
        fn first_block() -> Option<Block> = LLVMGetFirstBasicBlock;
        fn param_count() -> u32 = LLVMCountParams;
        fn param(index: u32) -> Value = LLVMGetParam;
        fn param_function() -> Value = LLVMGetParamParent;
        fn convention() -> u32 = LLVMGetFunctionCallConv;
        fn set_convention(convention: u32) = LLVMSetFunctionCallConv;
    }

    /// Of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match self.kind() {
            ValueKind::LLVMInstructionValueKind => Some(self.instruction_opcode()),
            ValueKind::LLVMConstantExprValueKind => Some(self.constant_opcode()),
            _ => None,
        }
    }

    pub fn int(self) -> Option<u64> {
        (self.kind() == ValueKind::LLVMConstantIntValueKind).then(|| self.constant_bits())
    }

    pub fn name(self) -> String {
        // SAFETY: LLVM reports the length of what it returns.
        String::from_utf8_lossy(&unsafe { bytes(|length| LLVMGetValueName2(self.0, length)) }).into()
    }

    pub fn set_name(self, name: &str) {
        // SAFETY: the pointer and length are a string's.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count().max(0) as u32).map(move |index| self.operand(index))
    }

    /// Once for each use.
    pub fn users(self) -> Vec<Value> {
        let some = |handle: llvm_sys::prelude::LLVMUseRef| (!handle.is_null()).then_some(handle);
        // SAFETY: the list of uses does not change while it is walked.
        unsafe {
            successors(some(LLVMGetFirstUse(self.0)), |&at| some(LLVMGetNextUse(at)))
                .map(|at| Value(LLVMGetUser(at)))
                .collect()
        }
    }

    /// The function that this instruction calls, if it is a direct call.
    pub fn callee(self) -> Option<Value> {
        let called = (self.opcode() == Some(Opcode::LLVMCall)).then(|| self.called());
        called.filter(|called| called.kind() == ValueKind::LLVMFunctionValueKind)
    }

    /// The calls of this function.
    pub fn calls(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    pub fn arguments(self) -> impl Iterator<Item = Value> {
        self.operands().take(self.argument_count() as usize)
    }

    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }

    pub fn params(self) -> impl Iterator<Item = Value> {
        (0..self.param_count()).map(move |index| self.param(index))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        successors(self.first_block(), |block| block.next())
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn add_incoming(self, value: Value, from: Block) {
        // SAFETY: both lists have one element.
        unsafe { LLVMAddIncoming(self.0, list(&[value]), list(&[from]), 1) }
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        // SAFETY: LLVM reports the length of what it returns.
        unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize) }.to_vec()
    }

    /// An attribute of a function, or one of LLVM's own on a call.
    pub fn attribute(self, place: Place, name: &str) -> Option<Attribute> {
        // SAFETY: the function suits the kind of value, and the pointer and length are a string's.
        FromRaw::from_raw(unsafe {
            match attribute_kind(name) {
                0 => LLVMGetStringAttributeAtIndex(self.0, place.index(), name.as_ptr().cast(), name.len() as u32),
                kind if self.opcode().is_some() => LLVMGetCallSiteEnumAttribute(self.0, place.index(), kind),
                kind => LLVMGetEnumAttributeAtIndex(self.0, place.index(), kind),
            }
        })
    }

    /// Of a function or a call.
    pub fn add_attribute(self, place: Place, attribute: Attribute) {
        let add = if self.opcode().is_some() { LLVMAddCallSiteAttribute } else { LLVMAddAttributeAtIndex };
        // SAFETY: the function suits the kind of value.
        unsafe { add(self.0, place.index(), attribute.0) }
    }

    /// Of a function or a call.
    pub fn remove_attribute(self, place: Place, name: &str) {
        let remove =
            if self.opcode().is_some() { LLVMRemoveCallSiteEnumAttribute } else { LLVMRemoveEnumAttributeAtIndex };
        // SAFETY: the function suits the kind of value.
        unsafe { remove(self.0, place.index(), attribute_kind(name)) }
    }

    /// The operands of the metadata of this name, on a function or an instruction.
    pub fn metadata(self, name: &str) -> Option<Vec<Value>> {
        // SAFETY: entries are read below their count and before they are freed; LLVM fills as many operands as it counts.
        unsafe {
            let context = LLVMGetTypeContext(self.ty().0);
            let kind = LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32);
            let node = if self.opcode().is_some() {
                Option::<Value>::from_raw(LLVMGetMetadata(self.0, kind))?.0
            } else {
                let mut count = 0;
                let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
                let found = (0..count as u32).find(|&at| LLVMValueMetadataEntriesGetKind(entries, at) == kind);
                let found = found.map(|at| LLVMValueMetadataEntriesGetMetadata(entries, at));
                LLVMDisposeValueMetadataEntries(entries);
                LLVMMetadataAsValue(context, found?)
            };
            let mut operands = vec![Value(std::ptr::null_mut()); LLVMGetMDNodeNumOperands(node) as usize];
            LLVMGetMDNodeOperands(node, operands.as_mut_ptr().cast());
            Some(operands)
        }
    }

    /// The text of a metadata string.
    pub fn text(self) -> String {
        // SAFETY: LLVM reports the length of what it returns.
        String::from_utf8_lossy(&unsafe { bytes(|length| LLVMGetMDString(self.0, length)) }).into()
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        // SAFETY: the text is ours to free.
        out.write_str(&unsafe { take_message(LLVMPrintValueToString(self.0)) })
    }
}

impl Block {
    methods! { Self:
        fn function() -> Value = LLVMGetBasicBlockParent;
        fn next() -> Option<Block> = LLVMGetNextBasicBlock;
        fn first() -> Option<Value> = LLVMGetFirstInstruction;
        fn terminator() -> Value = LLVMGetBasicBlockTerminator;
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(self.first(), |instruction| instruction.next_instruction())
    }

    pub fn successors(self) -> impl Iterator<Item = Block> {
        let terminator = self.terminator();
        (0..terminator.successor_count()).map(move |index| terminator.successor(index))
    }
}

impl Attribute {
    methods! { Self:
        fn ty() -> Type = LLVMGetTypeAttributeValue;
        fn number() -> u64 = LLVMGetEnumAttributeValue;
    }

    pub fn text(self) -> String {
        // SAFETY: LLVM reports the length of what it returns.
        String::from_utf8_lossy(&unsafe { bytes(|length| LLVMGetStringAttributeValue(self.0, length)) }).into()
    }
}
