//! Line tables.

use crate::handles::{bytes, methods};
use crate::{Module, Value};
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceFile(LLVMMetadataRef);

impl SourceFile {
    pub fn path(self) -> Vec<u8> {
        // SAFETY: LLVM reports the length of what it returns.
        unsafe { bytes(|length| LLVMDIFileGetFilename(self.0, length)) }
    }

    /// Empty unless it was embedded.
    pub fn text(self) -> Vec<u8> {
        // SAFETY: LLVM reports the length of what it returns.
        unsafe { bytes(|length| LLVMDIFileGetSource(self.0, length)) }
    }
}

impl Value {
    /// An instruction's file and line.
    pub fn place(self) -> Option<(SourceFile, u32)> {
        let line = self.line();
        // SAFETY: an instruction with a line has a location, and each location has a scope.
        let file = (line != 0)
            .then(|| unsafe { LLVMDIScopeGetFile(LLVMDILocationGetScope(LLVMInstructionGetDebugLoc(self.0))) });
        file.filter(|file| !file.is_null()).map(|file| (SourceFile(file), line))
    }
}

impl Module<'_> {
    methods! { &Self:
        fn strip_lines() -> bool = LLVMStripModuleDebugInfo;
    }
}
