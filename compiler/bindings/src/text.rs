//! Reads LLVM's text form, whose parser checks types that the builder takes on trust.

use crate::handles::{ToRaw, take_message};
use crate::{Context, Module};
use llvm_sys::core::{LLVMContextSetDiscardValueNames, LLVMCreateMemoryBufferWithMemoryRangeCopy};
use std::ptr::null_mut;

impl<'c> Module<'c> {
    /// The error has three lines: the place and the cause, the text, and a caret.
    pub fn parse(context: &'c Context, text: &str) -> Result<Self, String> {
        let (mut raw, mut message) = (null_mut(), null_mut());
        // SAFETY: the parser takes the buffer, and gives us either the module or the message.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr().cast(), text.len(), c"".as_ptr());
            LLVMContextSetDiscardValueNames(context.raw(), 0);
            #[allow(deprecated, reason = "its successor differs only in who frees the buffer")]
            let failed = llvm_sys::ir_reader::LLVMParseIRInContext(context.raw(), buffer, &mut raw, &mut message);
            LLVMContextSetDiscardValueNames(context.raw(), 1);
            if failed == 0 { Ok(Self { raw, context }) } else { Err(take_message(message)) }
        }
    }
}
