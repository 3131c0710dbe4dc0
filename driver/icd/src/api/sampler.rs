//! Samplers.

use super::{pairs, unknown_query};
use crate::boundary::{In, Info, Ref};
use cruller_runtime::context::Context;
use cruller_runtime::sampler::Sampler;
use cruller_runtime::{Result, bail};
use opencl_sys::*;
use std::sync::Arc;

pub fn clCreateSampler(
    context: Ref<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Arc<Sampler>> {
    Sampler::new(context.share(), ((normalized != CL_FALSE).into(), addressing, filter), Vec::new())
}

pub fn clCreateSamplerWithProperties(
    context: Ref<Context>,
    properties: In<cl_sampler_properties>,
) -> Result<Arc<Sampler>> {
    let list = properties.properties(CL_INVALID_VALUE)?;
    let mut modes = (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    for (name, value) in pairs(&list) {
        match (name.try_into(), value.try_into()) {
            (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(value)) => modes.0 = value,
            (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => modes.1 = value,
            (Ok(CL_SAMPLER_FILTER_MODE), Ok(value)) => modes.2 = value,
            _ => bail!(CL_INVALID_VALUE, "there is no sampler property {name:#x} with the value {value:#x}"),
        }
    }
    Sampler::new(context.share(), modes, list)
}

pub fn clGetSamplerInfo(sampler: Ref<Sampler>, name: cl_sampler_info) -> Result<Info> {
    Ok(match name {
        CL_SAMPLER_REFERENCE_COUNT => Info::of(sampler.references()),
        CL_SAMPLER_CONTEXT => Info::handle(&*sampler.context),
        CL_SAMPLER_NORMALIZED_COORDS => Info::of(sampler.normalized),
        CL_SAMPLER_ADDRESSING_MODE => Info::of(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => Info::of(sampler.filter),
        CL_SAMPLER_PROPERTIES => Info::list(&sampler.property_list),
        _ => unknown_query(name)?,
    })
}
