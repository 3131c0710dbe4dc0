//! A kernel's code in memory. Its pages are never writable and executable at once.

use crate::{imports, probes};
use cruller_format::code::KernelCode;
use cruller_format::launch::Entry;
use cruller_runtime::os::Mapping;
use cruller_runtime::variants::{self, Identity};
use cruller_runtime::{Result, error, settings};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::sync::Arc;

pub struct Code {
    /// All but the image.
    pub about: KernelCode,
    pub entry: Entry,
    /// The kernel, and the launches that this code is made for.
    pub identity: Identity,
    _pages: Option<Mapping>,
}

impl variants::Code for Code {
    type Loader = ();

    fn about(&self) -> &KernelCode {
        &self.about
    }

    fn load((): &(), mut code: KernelCode, identity: Identity) -> Result<Arc<Self>> {
        let mut image = std::mem::take(&mut code.image);
        for &(offset, import) in &code.cpu().imports {
            image[offset as usize..][..8].copy_from_slice(&imports::address(import).to_ne_bytes());
        }
        assert!(code.cpu().entry < image.len() as u64);
        let map = || {
            let mut pages = Mapping::new(image.len())?;
            // SAFETY: the pages are new, and large enough.
            unsafe { pages.start().copy_from_nonoverlapping(image.as_ptr(), image.len()) };
            pages.protect(0..pages.size(), libc::PROT_READ | libc::PROT_EXEC).map(|()| pages)
        };
        let pages = map().map_err(|error| error!(CL_OUT_OF_RESOURCES, "cannot map a kernel's code: {error}"))?;
        // SAFETY: the compiler has put a function of this type there.
        let entry = unsafe { std::mem::transmute::<*mut u8, Entry>(pages.start().add(code.cpu().entry as usize)) };
        let pages = if *settings::PERF_MAP {
            probes::tell_perf(&identity.0.name, &pages);
            // `perf` takes an address to have one name for ever.
            std::mem::forget(pages);
            None
        } else {
            Some(pages)
        };
        Ok(Arc::new(Self { about: code, entry, identity, _pages: pages }))
    }
}
