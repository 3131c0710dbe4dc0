//! Types, and the constants of a type.

use crate::handles::{bytes, list, methods};
use crate::{Type, TypeKind, Value};
use llvm_sys::core::*;

unsafe extern "C" {
    // llvm-sys takes the length by value, unlike LLVM's header.
    fn LLVMGetRawDataValues(constant: llvm_sys::prelude::LLVMValueRef, length: *mut usize) -> *const std::ffi::c_char;
}

impl Type {
    methods! { Self:
        fn kind() -> TypeKind = LLVMGetTypeKind;
        fn int_bits() -> u32 = LLVMGetIntTypeWidth;
        fn address_space() -> u32 = LLVMGetPointerAddressSpace;
        /// Of an array or a vector.
        fn element() -> Type = LLVMGetElementType;
        fn vector_size() -> u32 = LLVMGetVectorSize;
        fn array_length() -> u64 = LLVMGetArrayLength2;
        fn field_count() -> u32 = LLVMCountStructElementTypes;
        fn field(index: u32) -> Type = LLVMStructGetTypeAtIndex;
        fn result() -> Type = LLVMGetReturnType;
        fn vector(lanes: u32) -> Type = LLVMVectorType;
        fn array(length: u64) -> Type = LLVMArrayType2;
        fn zero() -> Value = LLVMConstNull;
        fn undef() -> Value = LLVMGetUndef;
        /// Of a scalar integer type, which the bits must fit.
        fn constant(bits: u64) -> Value = LLVMConstInt[0];
    }

    /// The type of a function that returns this type.
    pub fn function(self, params: &[Type]) -> Type {
        // SAFETY: the list has that many live types.
        Type(unsafe { LLVMFunctionType(self.0, list(params), params.len() as u32, 0) })
    }

    /// The type of a function that returns this type, and takes any arguments.
    pub fn variadic_function(self) -> Type {
        // SAFETY: the list is empty.
        Type(unsafe { LLVMFunctionType(self.0, std::ptr::null_mut(), 0, 1) })
    }

    /// The name of a target's opaque type, such as `spirv.Image`.
    pub fn opaque_name(self) -> Option<String> {
        // SAFETY: the kind is checked, and the name is a C string.
        (self.kind() == TypeKind::LLVMTargetExtTypeKind)
            .then(|| unsafe { std::ffi::CStr::from_ptr(LLVMGetTargetExtTypeName(self.0)) }.to_string_lossy().into())
    }
}

impl Value {
    pub fn constant_vector(elements: &[Value]) -> Value {
        // SAFETY: the list has that many live constants.
        Value(unsafe { LLVMConstVector(list(elements), elements.len() as u32) })
    }

    /// The bytes of a constant array or vector of plain numbers.
    pub fn constant_data(self) -> Vec<u8> {
        // SAFETY: LLVM reports the length of what it returns.
        unsafe { bytes(|length| LLVMGetRawDataValues(self.0, length)) }
    }
}
