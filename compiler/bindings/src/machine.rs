//! LLVM's code generators.

use crate::Module;
use crate::handles::take_message;
use crate::module::take_buffer;
use llvm_sys::core::LLVMSetTarget;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use std::ffi::CStr;
use std::ptr::null_mut;

unsafe extern "C" {
    fn cruller_list_stack_sizes(machine: LLVMTargetMachineRef);
}

pub struct Machine {
    pub(crate) raw: LLVMTargetMachineRef,
    triple: &'static CStr,
}

impl Machine {
    /// Makes position-independent code, and lists the sizes of its frames.
    pub fn x86(cpu: &CStr, features: &CStr) -> Self {
        // SAFETY: the calls have no precondition.
        unsafe {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
        }
        let machine = Self::new(c"x86_64-unknown-linux-gnu", cpu, features);
        // SAFETY: the machine is live.
        unsafe { cruller_list_stack_sizes(machine.raw) };
        machine
    }

    pub fn ptx(gpu: &CStr, features: &CStr) -> Self {
        // SAFETY: the calls have no precondition.
        unsafe {
            LLVMInitializeNVPTXTargetInfo();
            LLVMInitializeNVPTXTarget();
            LLVMInitializeNVPTXTargetMC();
            LLVMInitializeNVPTXAsmPrinter();
        }
        Self::new(c"nvptx64-nvidia-cuda", gpu, features)
    }

    fn new(triple: &'static CStr, cpu: &CStr, features: &CStr) -> Self {
        let (mut target, mut error) = (null_mut(), null_mut());
        // SAFETY: the strings are C strings, and the target is checked before it is used.
        let raw = unsafe {
            assert_eq!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut error), 0);
            LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelSmall,
            )
        };
        Self { raw, triple }
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        // SAFETY: the module copies the layout.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            LLVMSetModuleDataLayout(module.raw, layout);
            LLVMDisposeTargetData(layout);
            LLVMSetTarget(module.raw, self.triple.as_ptr());
        }
    }

    pub fn object(&self, module: &Module) -> Result<Vec<u8>, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMObjectFile)
    }

    pub fn assembly(&self, module: &Module) -> Result<String, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMAssemblyFile).map(|text| String::from_utf8_lossy(&text).into())
    }

    fn emit(&self, module: &Module, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        let (mut error, mut buffer) = (null_mut(), null_mut());
        // SAFETY: LLVM gives us either the message or the buffer.
        let output = unsafe {
            match LLVMTargetMachineEmitToMemoryBuffer(self.raw, module.raw, kind, &mut error, &mut buffer) {
                0 => take_buffer(buffer),
                _ => return Err(take_message(error)),
            }
        };
        module.context.check(0).map(|()| output)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the machine.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}
