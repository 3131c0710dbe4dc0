//! What all that uses one GPU shares. CUDA starts when the first queue or program variable needs it.
//!
//! The context is the card's primary one, which the host's own CUDA code shares. It is current only within our calls.

use crate::card::{self, Card};
use crate::cuda::{CUDA, Cuda, FORKED, Handle, call};
use crate::marks::Marks;
use crate::memory::Pool;
use crate::staging::Staging;
use cruller_runtime::os::{self, FloatMode};
use cruller_runtime::{Result, ensure, error};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Gpu {
    pub card: Card,
    /// With the generation of the process that made it.
    context: OnceLock<(&'static Cuda, Handle, u32)>,
    pub pool: Pool,
    pub staging: Staging,
    pub marks: Marks,
}

/// CUDA, with the GPU's context current on this thread.
pub struct Current {
    cuda: &'static Cuda,
    /// NVIDIA's assembler folds constants with this thread's arithmetic.
    _mode: FloatMode,
    _thread: PhantomData<*const ()>,
}

impl Gpu {
    pub fn new(card: Card) -> &'static Self {
        // The cores that workers may use are noted now, before the application pins its threads.
        os::THREADS.force();
        Box::leak(Box::new(Self { card, ..Self::default() }))
    }

    pub fn enter(&self) -> Result<Current> {
        let _mode = FloatMode::standard();
        let &(cuda, context, generation) = match self.context.get() {
            Some(started) => started,
            None => self.start().map(|started| self.context.get_or_init(|| started))?,
        };
        ensure!(generation == os::generation(), CL_OUT_OF_RESOURCES, "{FORKED}");
        // SAFETY: the context is never released.
        unsafe { call!(cuda, cuCtxPushCurrent_v2(context))? };
        Ok(Current { cuda, _mode, _thread: PhantomData })
    }

    fn start(&self) -> Result<(&'static Cuda, Handle, u32)> {
        let cuda = CUDA.as_ref().map_err(|cause| error!(CL_OUT_OF_RESOURCES, "{cause}"))?;
        let found = card::describe_all(cuda)?.into_iter().find(|(_, card)| card.uuid == self.card.uuid);
        let gone = || error!(CL_OUT_OF_RESOURCES, "{} is gone; `cruller cache --clear` forgets it", self.card.name);
        let (device, mut context) = (found.ok_or_else(gone)?.0, Handle::default());
        // SAFETY: the device is one that CUDA has just named.
        unsafe { call!(cuda, cuDevicePrimaryCtxRetain(&mut context, device))? };
        Ok((cuda, context, os::generation()))
    }
}

impl Deref for Current {
    type Target = Cuda;

    fn deref(&self) -> &Cuda {
        self.cuda
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this thread has pushed a context.
        let _ = unsafe { (self.cuCtxPopCurrent_v2)(&mut Handle::default()) };
    }
}
