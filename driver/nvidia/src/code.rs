//! A kernel's code on the GPU. NVIDIA's driver assembles the PTX, and keeps the result in a cache of its own.

use crate::cuda::{Handle, JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES, call};
use crate::gpu::Gpu;
use cruller_format::code::KernelCode;
use cruller_runtime::Result;
use cruller_runtime::os::now;
use cruller_runtime::variants::{self, Identity};
use std::ffi::{CStr, CString};
use std::sync::Arc;

pub struct Code {
    /// All but the image.
    pub about: KernelCode,
    pub identity: Identity,
    pub function: Handle,
    module: Handle,
    gpu: &'static Gpu,
}

impl variants::Code for Code {
    type Loader = &'static Gpu;

    fn about(&self) -> &KernelCode {
        &self.about
    }

    fn load(&gpu: &&'static Gpu, mut about: KernelCode, identity: Identity) -> Result<Arc<Self>> {
        let (cuda, start) = (gpu.enter()?, now());
        let (mut text, mut module, mut log) = (std::mem::take(&mut about.image), Handle::default(), [0u8; 1024]);
        text.push(0);
        let options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let status = gpu.with_all_memory(|| {
            let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
            // SAFETY: the text ends in a zero, and the log has the room that is stated.
            unsafe { (cuda.cuModuleLoadDataEx)(&mut module, text.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr()) }
        });
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        cuda.check(status, format!("the kernel {} cannot be loaded {log}", identity.0.name).trim_end())?;

        let name = CString::new(&*about.ptx().entry).expect("a name has no zero");
        let mut code = Self { about, identity, function: Handle::default(), module, gpu };
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { call!(cuda, cuModuleGetFunction(&mut code.function, module, name.as_ptr()))? };
        code.about.compile_micros += (now() - start) / 1000;
        log::debug!("{name:?}: tiles of {:?}, assembled in {} us", code.about.ptx().tile, (now() - start) / 1000);
        Ok(Arc::new(code))
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: a launch holds its code until it is done.
        let _ = self.gpu.enter().map(|cuda| unsafe { (cuda.cuModuleUnload)(self.module) });
    }
}
