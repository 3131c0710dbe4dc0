//! Samplers.

use crate::context::Context;
use crate::object::Header;
use crate::{Result, bail, ensure};
use cruller_format::launch::sampler::*;
use opencl_sys::*;
use std::sync::Arc;

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    pub context: Arc<Context>,
    pub normalized: cl_bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// As the application gave it.
    pub property_list: Vec<cl_sampler_properties>,
    /// What a kernel gets.
    pub bits: u32,
}

impl Sampler {
    pub fn new(
        context: Arc<Context>,
        (normalized, addressing, filter): (cl_bool, cl_addressing_mode, cl_filter_mode),
        property_list: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Self>> {
        crate::memory::image::check_support(&context)?;
        ensure!(normalized <= CL_TRUE, CL_INVALID_VALUE, "{normalized} is neither CL_TRUE nor CL_FALSE");
        let addressing_bits = match addressing {
            CL_ADDRESS_NONE => ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => ADDRESS_MIRRORED_REPEAT,
            _ => bail!(CL_INVALID_VALUE, "unknown addressing mode {addressing:#x}"),
        };
        let filter_bits = match filter {
            CL_FILTER_NEAREST => FILTER_NEAREST,
            CL_FILTER_LINEAR => FILTER_LINEAR,
            _ => bail!(CL_INVALID_VALUE, "unknown filter mode {filter:#x}"),
        };
        let bits = addressing_bits | filter_bits | (normalized * NORMALIZED_COORDS);
        Ok(Arc::new(Self { header: Header::default(), context, normalized, addressing, filter, property_list, bits }))
    }
}
