//! The simulator behind the ioctl boundary, so that all of the path to the hardware runs without any.
//!
//! `CRULLER_DEBUG=i915=1916` stands in for the GPU with that PCI id, and `i915_hang=N` hangs its Nth batch. It refuses
//! what the kernel refuses, interrupts every other call, moves objects about, and runs a batch only when it is awaited.

use super::node::Node;
use super::uapi::*;
use crate::part::{self, Part};
use crate::simulator::{self, Simulator};
use crate::submission::{self, Block};
use cruller_runtime::os::{Lock, PAGE};
use cruller_runtime::settings;
use libc::{EFAULT, EINTR, EINVAL, EIO, ENOENT, ENOSPC, ENOTTY};
use std::collections::HashMap;
use std::ffi::c_void;
use std::io;
use std::ops::Range;

type Result<T> = std::result::Result<T, libc::c_int>;

pub struct StandIn {
    id: u16,
    hanging_batch: Option<u64>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    was_interrupted: bool,
    last_name: u32,
    batches: u64,
    objects: HashMap<u32, Range<usize>>,
    /// `None` once a context has hung.
    contexts: HashMap<u32, Option<Simulator>>,
    pending: Option<Pending>,
}

struct Pending {
    context: u32,
    handles: Vec<u32>,
    placed: Vec<(Block, u64)>,
    batch: u64,
}

fn require(holds: bool, otherwise: libc::c_int) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The kernel pins pages for writing, whatever the GPU will do with them.
fn can_pin(bytes: &Range<usize>) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let writable = maps.lines().filter_map(|line| {
        let ((start, end), _) =
            line.split_once(" rw").and_then(|(range, rest)| Some((range.split_once('-')?, rest)))?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    });
    writable.fold(bytes.start, |reached, map| if map.contains(&reached) { map.end } else { reached }) >= bytes.end
}

impl StandIn {
    pub fn from_settings() -> Option<std::result::Result<Self, String>> {
        let value = |name| settings::DEBUG.iter().find_map(|word| word.strip_prefix(name));
        let id = u16::from_str_radix(value("i915=")?, 16).map_err(|error| format!("i915= takes a PCI id: {error}"));
        let hanging_batch = value("i915_hang=").and_then(|number| number.parse().ok());
        Some(id.map(|id| Self { id, hanging_batch, state: Lock::default() }))
    }

    fn part(&self) -> Result<Part> {
        part::identify(self.id).map(|(generation, _)| Part::simulated(generation, 1)).map_err(|_| EINVAL)
    }

    fn parameter(&self, param: i32) -> Result<u32> {
        Ok(match param {
            I915_PARAM_CHIPSET_ID => self.id.into(),
            I915_PARAM_CMD_PARSER_VERSION => 10,
            I915_PARAM_HAS_EXEC_SOFTPIN | I915_PARAM_SLICE_MASK => 1,
            I915_PARAM_EU_TOTAL => self.part()?.execution_units,
            _ => return Err(EINVAL),
        })
    }

    /// # Safety
    /// The request's lists must be valid.
    unsafe fn submit(&self, state: &mut State, request: &drm_i915_gem_execbuffer2) -> Result<()> {
        let context = request.rsvd1 as u32;
        state.contexts.get(&context).ok_or(ENOENT)?.as_ref().ok_or(EIO)?;
        require(request.flags == I915_EXEC_RENDER && request.buffer_count > 0 && state.pending.is_none(), EINVAL)?;
        // SAFETY: the caller's promise.
        let entries: &[drm_i915_gem_exec_object2] =
            unsafe { std::slice::from_raw_parts(request.buffers_ptr as _, request.buffer_count as usize) };
        let block = |entry: &drm_i915_gem_exec_object2| {
            let bytes = state.objects.get(&entry.handle).ok_or(ENOENT)?.clone();
            require(can_pin(&bytes), EFAULT)
                .map(|()| Block { bytes, is_writable: entry.flags & EXEC_OBJECT_WRITE != 0 })
        };
        let blocks = entries.iter().map(block).collect::<Result<Vec<_>>>()?;
        let (batch, end) = (&blocks[blocks.len() - 1], request.batch_start_offset + request.batch_len);
        require(!batch.is_writable && end as usize <= batch.bytes.len(), EINVAL)?;
        require((request.batch_start_offset | request.batch_len).is_multiple_of(8), EINVAL)?;
        state.batches += 1;
        let places = self.place(entries, &blocks, state.batches)?;
        let handles: Vec<_> = entries.iter().map(|entry| entry.handle).collect();
        for (entry, block) in entries.iter().zip(&blocks) {
            // SAFETY: the caller's promise.
            let relocations: &[drm_i915_gem_relocation_entry] =
                unsafe { std::slice::from_raw_parts(entry.relocs_ptr as _, entry.relocation_count as usize) };
            for relocation in relocations {
                let target =
                    places[handles.iter().position(|&handle| handle == relocation.target_handle).ok_or(ENOENT)?];
                require(relocation.offset.is_multiple_of(4) && relocation.offset < block.bytes.len() as u64, EINVAL)?;
                if relocation.presumed_offset != target {
                    let at = (block.bytes.start + relocation.offset as usize) as *mut u32;
                    // SAFETY: the dword lies in the object, whose pages are writable.
                    unsafe { at.write((target as u32).wrapping_add(relocation.delta)) };
                }
            }
        }
        let batch = places[places.len() - 1] + u64::from(request.batch_start_offset);
        state.pending = Some(Pending { context, handles, placed: blocks.into_iter().zip(places).collect(), batch });
        Ok(())
    }

    fn place(&self, entries: &[drm_i915_gem_exec_object2], blocks: &[Block], batch: u64) -> Result<Vec<u64>> {
        let pinned = EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS;
        if entries.iter().all(|entry| entry.flags & pinned == 0) {
            return simulator::place(blocks, (1 + batch % 7) << 24).ok_or(ENOSPC);
        }
        let is_valid = |entry: &drm_i915_gem_exec_object2| {
            entry.flags & pinned == pinned && entry.offset.is_multiple_of(PAGE as u64) && entry.offset < 1 << 47
        };
        require(self.part()?.shares_addresses() && entries.iter().all(is_valid), EINVAL)?;
        let there = |(entry, block): (&drm_i915_gem_exec_object2, &Block)| Block {
            bytes: entry.offset as usize..entry.offset as usize + block.bytes.len(),
            ..*block
        };
        require(submission::merge(entries.iter().zip(blocks).map(there)).len() == blocks.len(), EINVAL)?;
        Ok(entries.iter().map(|entry| entry.offset).collect())
    }

    /// Runs the pending batch, if it uses an object.
    fn wait(&self, state: &mut State, handle: u32) -> Result<()> {
        require(state.objects.contains_key(&handle), ENOENT)?;
        let Some(pending) = state.pending.take_if(|pending| pending.handles.contains(&handle)) else { return Ok(()) };
        let context = state.contexts.get_mut(&pending.context).ok_or(ENOENT)?;
        let simulator = context.as_mut().filter(|_| Some(state.batches) != self.hanging_batch);
        // SAFETY: the objects are open, so their owner keeps their pages.
        let outcome =
            simulator.map(|simulator| unsafe { simulator.execute(pending.placed.into_iter(), pending.batch) });
        if outcome.is_none_or(|outcome| outcome.inspect_err(|fault| log::error!("{fault}")).is_err()) {
            *context = None;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Node::ioctl`].
    unsafe fn serve(&self, state: &mut State, request: u32, argument: *mut c_void) -> Result<()> {
        macro_rules! requests {
            ($($type:ident $name:ident => $body:expr,)*) => {
                match request {
                    $($type::REQUEST => {
                        let $name = &mut *argument.cast::<$type>();
                        $body
                    })*
                    _ => return Err(ENOTTY),
                }
            };
        }
        state.last_name += 1;
        // SAFETY: the caller's promise.
        unsafe {
            requests! {
                drm_version version => {
                    (version.name as *mut u8).copy_from(b"i915".as_ptr(), version.name_len.min(4));
                    version.name_len = 4;
                },
                drm_i915_getparam query => (query.value as *mut u32).write(self.parameter(query.param)?),
                drm_i915_gem_context_create new => {
                    new.ctx_id = state.last_name;
                    state.contexts.insert(new.ctx_id, Some(Simulator::new(&self.part()?)));
                },
                drm_i915_gem_context_destroy old => drop(state.contexts.remove(&old.ctx_id).ok_or(ENOENT)?),
                drm_i915_reset_stats stats => {
                    stats.batch_active = state.contexts.get(&stats.ctx_id).ok_or(ENOENT)?.is_none().into();
                },
                drm_i915_gem_userptr new => {
                    require((new.user_ptr | new.user_size).is_multiple_of(PAGE as u64) && new.user_size > 0, EINVAL)?;
                    new.handle = state.last_name;
                    state.objects.insert(new.handle, new.user_ptr as usize..(new.user_ptr + new.user_size) as usize);
                },
                drm_gem_close old => {
                    state.pending.take_if(|pending| pending.handles.contains(&old.handle));
                    state.objects.remove(&old.handle).ok_or(EINVAL)?;
                },
                drm_i915_gem_execbuffer2 batch => self.submit(state, batch)?,
                drm_i915_gem_wait wait => self.wait(state, wait.bo_handle)?,
            }
        }
        Ok(())
    }
}

impl Node for StandIn {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> io::Result<()> {
        let state = &mut *self.state.lock();
        state.was_interrupted ^= true;
        // SAFETY: the caller's promise.
        let result = if state.was_interrupted { Err(EINTR) } else { unsafe { self.serve(state, request, argument) } };
        result.map_err(io::Error::from_raw_os_error)
    }
}
