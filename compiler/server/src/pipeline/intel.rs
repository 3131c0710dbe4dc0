//! From a kernel's IR to code for Intel Gen.

use super::Generation;
use cruller_format::code::intel;
use cruller_format::protocol::Output;
use cruller_frontend::{Error, Kernel};
use cruller_gen_backend::Setting;

pub fn generate(kernel: Kernel, generation: intel::Generation, request: Generation) -> Result<Output, Error> {
    let Generation { target, known, wants_text, observer } = request;
    let (mut setting, name) =
        (Setting::new(target, generation, &kernel.info, kernel.probes.as_ref()), &kernel.info.name);
    setting.is_stateless |= known.is_some_and(|known| known.inner_pointers);
    let compiled = cruller_gen_backend::compile(&kernel.module, &kernel.lines, setting, &mut |pass, module| {
        observer.pass(pass, module)
    })
    .map_err(|cause| format!("cannot compile the kernel '{name}' for {}: {cause}", generation.name()))?;
    if wants_text {
        return Ok(Output::Text(compiled.assembly(name)));
    }
    if target.debug_flag("asm") {
        eprintln!("{}", compiled.assembly(name));
    }
    Ok(Output::Code(compiled.code))
}
