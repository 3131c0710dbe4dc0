//! A launch's commands. Every batch sets all the state that it needs, so none depends on the one before.

use crate::part::Part;
use crate::state::Loads;
use crate::submission::{Pointer, Writer};
use cruller_format::code::intel::{Generation, REGISTER_BYTES};
use cruller_gen_commands::command::*;
use cruller_gen_commands::register::{self, *};
use cruller_runtime::os::PAGE;

/// The host's addresses that a batch names. Each starts a page.
pub struct Heaps {
    pub state: usize,
    pub code: usize,
    /// With the size that the front end takes. A page that is not used must come before it.
    pub scratch: Option<(usize, u32)>,
}

pub fn write(part: &Part, heaps: &Heaps, lanes: u32, loads: &[Loads]) -> Writer {
    let mut batch = Writer::new(part);
    settle(&mut batch);
    let mask = PipelineSelect::PIPELINE_MASK;
    batch.put(PipelineSelect { pipeline: PipelineSelect::GPGPU, mask, ..Default::default() });
    divide_cache(&mut batch, part);
    set_heaps(&mut batch, part, heaps);
    // The caches must forget what lay at the same offsets from the old bases.
    settle(&mut batch);
    start_front_end(&mut batch, part, heaps, curbe_registers(loads));
    for Loads { region, threads, curbe, descriptor } in loads {
        batch.put(*curbe);
        batch.put(*descriptor);
        let last_lanes = region.items() - (threads - 1) * lanes;
        for [x, y, z] in region.walks(Walker::walks_a_box(part.chip())) {
            batch.put(Walker {
                last_thread: threads - 1,
                simd_size: (lanes / 8).ilog2(),
                first_x: x.start,
                end_x: x.end,
                first_y: y.start,
                end_y: y.end,
                first_z: z.start,
                end_z: z.end,
                right_mask: u32::MAX >> (32 - last_lanes),
                bottom_mask: u32::MAX,
                ..Default::default()
            });
            batch.put(StateFlush::default());
        }
    }
    flush(&mut batch);
    batch.put(BatchEnd {});
    batch.align(8);
    batch
}

pub fn curbe_registers(loads: &[Loads]) -> u32 {
    loads.iter().map(|loads| loads.curbe.bytes / REGISTER_BYTES).max().unwrap_or(0)
}

/// Waits for all threads, and writes back what they have written.
fn flush(batch: &mut Writer) {
    batch.put(PipeControl {
        stall: true,
        flush_data: true,
        flush_render: true,
        flush_depth: true,
        ..Default::default()
    });
}

/// Leaves the pipeline idle and its caches empty. Caches are invalidated at once, not when a stall has ended, so that
/// takes a command of its own.
fn settle(batch: &mut Writer) {
    flush(batch);
    batch.put(PipeControl {
        invalidate_state: true,
        invalidate_constants: true,
        invalidate_textures: true,
        invalidate_instructions: true,
        ..Default::default()
    });
    flush(batch);
}

/// Local memory gets its ways whether the kernel uses it or not, so that they never change hands.
fn divide_cache(batch: &mut Writer, part: &Part) {
    let chip = part.chip();
    let (general, high_priority) = if part.generation == Generation::Gen7 { (7, 3) } else { (12, 4) };
    let loads = [
        register::load(chip, L3Credits { general, high_priority }),
        register::load(
            chip,
            L3Shares7 { local_memory: true, urb: 16, urb_low_bandwidth: true, read_only: 16, data: 16 },
        ),
        register::load(chip, L3ReadOnlyShares {}),
        register::load(chip, L3Shares8 { local_memory: true, urb: 16, rest: 48 }),
        // The kernel turns these off, since they hang a Haswell whose data cache has no ways.
        register::load(chip, L3Atomics { disable: false }),
        register::load(chip, RowAtomics { disable: false, set_disable: true }),
    ];
    loads.into_iter().flatten().for_each(|load| batch.put(load));
}

fn set_heaps(batch: &mut Writer, part: &Part, heaps: &Heaps) {
    let (caching, all_pages) = (part.caching(), 0xf_ffff);
    let bases = BaseAddresses {
        stateless_caching: caching,
        set_general: true,
        general_caching: caching,
        set_general_bound: true,
        set_general_pages: true,
        general_pages: all_pages,
        set_surface: true,
        surface_caching: caching,
        set_dynamic: true,
        dynamic_caching: caching,
        // Without a real bound, the sampler refuses the border colour.
        set_dynamic_bound: true,
        dynamic_bound: all_pages << 12,
        set_dynamic_pages: true,
        dynamic_pages: all_pages,
        set_indirect: true,
        indirect_caching: caching,
        set_indirect_bound: true,
        set_indirect_pages: true,
        indirect_pages: all_pages,
        set_instruction: true,
        instruction_caching: caching,
        set_instruction_bound: true,
        set_instruction_pages: true,
        instruction_pages: all_pages,
        ..Default::default()
    };
    let mut pointers: Vec<(Pointer<BaseAddresses>, _)> = vec![
        (|bases| &mut bases.surface, heaps.state),
        (|bases| &mut bases.dynamic, heaps.state),
        (|bases| &mut bases.instruction, heaps.code),
    ];
    // A thread gets only 32 bits of its scratch space's address.
    if let Some((scratch, _)) = heaps.scratch.filter(|_| part.shares_addresses()) {
        pointers.push((|bases| &mut bases.general, scratch - PAGE));
    }
    batch.put_pointing(bases, &pointers);
}

fn start_front_end(batch: &mut Writer, part: &Part, heaps: &Heaps, curbe_registers: u32) {
    // GPGPU threads use no URB entries, but from Gen8 on there must be some.
    let urb = if part.generation >= Generation::Gen8 { 2 } else { 0 };
    let vfe = VfeState {
        gpgpu_mode: true,
        bypass_gateway: true,
        reset_gateway_timer: true,
        urb_entries: urb,
        urb_entry_registers: urb,
        last_thread: part.threads - 1,
        curbe_registers,
        ..Default::default()
    };
    match heaps.scratch {
        None => batch.put(vfe),
        Some((_, scratch_size)) if part.shares_addresses() => {
            batch.put(VfeState { scratch: PAGE as u64, scratch_size, ..vfe });
        }
        Some((scratch, scratch_size)) => {
            batch.put_pointing(VfeState { scratch_size, ..vfe }, &[(|vfe| &mut vfe.scratch, scratch)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::walks;
    use cruller_format::launch::Launch;
    use cruller_gen_commands::command;
    use std::process::Command;

    /// Intel's decoder knows the media pipeline's commands only by their opcodes, and would take their other dwords
    /// for commands. Those are blanked, and Mesa's layouts referee them.
    #[test]
    fn intels_decoder_reads_gen7_batches() {
        for (generation, id) in [(Generation::Gen7, "0x0162"), (Generation::Gen75, "0x0412")] {
            let range = Launch { global_size: [70, 9, 3], local_size: [16, 4, 2], ..Default::default() };
            let (curbe, descriptor) = (CurbeLoad { bytes: 64, start: 64 }, DescriptorLoad { bytes: 32, start: 128 });
            let loads =
                |region: walks::Region| Loads { threads: region.items().div_ceil(16), region, curbe, descriptor };
            let (part, loads) = (Part::simulated(generation, 1), Vec::from_iter(walks::regions(&range).map(loads)));
            let mut batch = write(&part, &Heaps { state: 0, code: 0, scratch: Some((0, 1)) }, 16, &loads).bytes;

            let (mut expected, mut at) = (Vec::new(), 0);
            while let Some(&header) = batch[at..].first_chunk() {
                let (header, (opcode, dwords)) =
                    (u32::from_le_bytes(header), command::identify(u32::from_le_bytes(header)));
                let name = command::ALL.iter().find(|command| command.opcode == Some(opcode)).unwrap().name;
                if opcode >> 27 == 0xe {
                    batch[at + 4..at + 4 * dwords].fill(0);
                    expected.push(format!("{header:#010x}: 3D UNKNOWN: 3d_965 opcode = {:#x}", opcode >> 16));
                } else if opcode != 0 {
                    expected.push(format!("{header:#010x}: {}", name.replace("PIPELINE", "3DSTATE_PIPELINE")));
                }
                at += 4 * dwords;
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, batch).unwrap();
            let output = Command::new("intel_dump_decode").args(["--binary", "--devid", id]).arg(file.path()).output();
            let text = String::from_utf8(output.unwrap().stdout).unwrap();
            // After its offset, a line has a dword and its meaning, which is indented for all but a command's first.
            let lines = text.lines().map(|line| line.get(17..).unwrap_or(line));
            let commands: Vec<_> = lines.filter(|line| !line.contains(":    ") && !line.ends_with("MI_NOOP")).collect();
            assert_eq!(commands, expected);
            for meaning in [
                "no write, cs stall, render target cache flush, DC flush, depth cache flush,",
                "no write, instruction cache invalidate, texture cache invalidate, constant cache invalidate, state cache",
                "general state upper bound disabled",
                "dynamic state upper bound 0xfffff000",
            ] {
                assert!(text.contains(meaning), "{meaning}\n{text}");
            }
        }
    }
}
