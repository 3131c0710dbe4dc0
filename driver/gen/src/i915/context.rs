//! i915 as a receiver. The GPU works in the host's own pages, which are objects of the kernel's for one batch.

use super::node::{IoctlError, Node};
use super::uapi::*;
use crate::part::Part;
use crate::submission::{self, Block, Failure, Receiver, Relocation, Report, Submission};

use cruller_runtime::error;
use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};
use std::sync::Arc;

pub struct Context {
    node: Arc<dyn Node>,
    shares_addresses: bool,
    /// The kernel's context. One that has seen a reset is dropped, since the kernel may have banned it.
    id: Option<u32>,
}

/// Objects, which are closed when this is dropped.
struct Handles<'a>(&'a (dyn Node + 'static), Vec<u32>);

impl Drop for Handles<'_> {
    fn drop(&mut self) {
        for &handle in &self.1 {
            // SAFETY: the argument has no pointer.
            let result = unsafe { self.0.call(drm_gem_close { handle, pad: 0 }) };
            result.map_or_else(|error| log::warn!("{error}"), drop);
        }
    }
}

impl Context {
    pub fn new(node: Arc<dyn Node>, part: &Part) -> Self {
        Self { node, shares_addresses: part.shares_addresses(), id: None }
    }

    /// Returns whether the batch has run to its end.
    fn execute(&mut self, submission: &Submission) -> Result<bool, IoctlError> {
        let node = &*self.node;
        let ctx_id = match self.id {
            Some(id) => id,
            // SAFETY: the argument has no pointer.
            None => *self.id.insert(unsafe { node.call(drm_i915_gem_context_create::default()) }?.ctx_id),
        };
        let (objects, mut handles) = (submission.objects(), Handles(node, Vec::new()));
        for Block { bytes, .. } in &objects {
            let pages = drm_i915_gem_userptr {
                user_ptr: bytes.start as u64,
                user_size: bytes.len() as u64,
                ..Default::default()
            };
            // SAFETY: the pages stay until the handle is closed.
            handles.1.push(unsafe { node.call(pages) }?.handle);
        }
        let mut relocations = relocations(submission, &objects, &handles.1);
        let entries = objects.iter().zip(&handles.1).zip(&mut relocations);
        let mut entries: Vec<_> = entries.map(|((object, &handle), list)| self.entry(object, handle, list)).collect();
        // The batch comes last.
        let (batch, _) = submission::find(&objects, submission.batch.start);
        entries[batch..].rotate_left(1);
        let request = drm_i915_gem_execbuffer2 {
            buffers_ptr: entries.as_mut_ptr().expose_provenance() as u64,
            buffer_count: entries.len() as u32,
            batch_len: submission.batch.len() as u32,
            flags: I915_EXEC_RENDER,
            rsvd1: ctx_id.into(),
            ..Default::default()
        };
        // SAFETY: the lists have the lengths that are claimed, and the batch ends before its memory goes.
        let resets = unsafe {
            node.call(request)?;
            node.call(drm_i915_gem_wait { bo_handle: handles.1[batch], flags: 0, timeout_ns: -1 })?;
            node.call(drm_i915_reset_stats { ctx_id, ..Default::default() })?
        };
        Ok(resets.batch_active == 0 && resets.batch_pending == 0)
    }

    fn entry(
        &self,
        object: &Block,
        handle: u32,
        list: &mut [drm_i915_gem_relocation_entry],
    ) -> drm_i915_gem_exec_object2 {
        let (offset, placement) = match self.shares_addresses {
            true => (object.bytes.start as u64, EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS),
            false => (0, 0),
        };
        drm_i915_gem_exec_object2 {
            handle,
            relocation_count: list.len() as u32,
            relocs_ptr: list.as_mut_ptr().expose_provenance() as u64,
            offset,
            flags: placement | if object.is_writable { EXEC_OBJECT_WRITE } else { 0 },
            ..Default::default()
        }
    }
}

/// Each object's relocations.
fn relocations(submission: &Submission, objects: &[Block], handles: &[u32]) -> Vec<Vec<drm_i915_gem_relocation_entry>> {
    let mut lists = vec![Vec::new(); objects.len()];
    for &Relocation { at, target } in &submission.relocations {
        let ((object, offset), (target, delta)) = (submission::find(objects, at), submission::find(objects, target));
        lists[object].push(drm_i915_gem_relocation_entry {
            target_handle: handles[target],
            // SAFETY: the dword lies in the submission's own pages.
            delta: unsafe { (at as *const u32).read_unaligned() }.wrapping_add(delta as u32),
            offset: offset as u64,
            // No object lies there, so the kernel applies them all.
            presumed_offset: u64::MAX,
            read_domains: I915_GEM_DOMAIN_RENDER,
            write_domain: 0,
        });
    }
    lists
}

impl Receiver for Context {
    fn run(&mut self, submission: &Submission) -> Result<Option<Report>, Failure> {
        let error = match self.execute(submission).map_err(|error| (error.cause.raw_os_error(), error)) {
            Ok(true) => return Ok(None),
            Ok(false) | Err((Some(libc::EIO), _)) => {
                error!(CL_OUT_OF_RESOURCES, "the GPU has hung, and has been reset")
            }
            Err((Some(libc::EFAULT), _)) => return Err(Failure::Unpinnable),
            Err((Some(libc::ENOSPC | libc::ENOMEM), error)) => error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "{error}"),
            Err((_, error)) => error!(CL_OUT_OF_RESOURCES, "{error}"),
        };
        if let Some(ctx_id) = self.id.take() {
            // SAFETY: the argument has no pointer.
            let result = unsafe { self.node.call(drm_i915_gem_context_destroy { ctx_id, pad: 0 }) };
            result.map_or_else(|error| log::warn!("{error}"), drop);
        }
        Err(error.into())
    }
}
