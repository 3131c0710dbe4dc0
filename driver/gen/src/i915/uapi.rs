//! The ioctls that the driver makes, under the names of the kernel's headers. A test holds every number, size and
//! offset against those.
#![allow(non_camel_case_types, non_snake_case)]

/// An ioctl's argument.
pub trait Ioctl: Default {
    const NAME: &str;
    const REQUEST: u32;
}

const IOW: u32 = 1;
const IOWR: u32 = 3;
const DRM_COMMAND_BASE: u32 = 0x40;

macro_rules! uapi {
    (
        $(const $constant:ident: $kind:ty = $value:expr;)*
        $(struct $name:ident $(= $ioctl:ident($direction:expr, $number:expr))? { $($field:ident: $type:ty),* })*
    ) => {
        $(pub const $constant: $kind = $value;)*
        $(
            #[derive(Clone, Copy, Default)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            $(impl Ioctl for $name {
                const NAME: &str = stringify!($ioctl);
                const REQUEST: u32 = $direction << 30 | (size_of::<Self>() as u32) << 16 | (b'd' as u32) << 8 | $number;
            })?
        )*

        /// Expressions in C, each with the value that we take it to have.
        #[cfg(test)]
        fn claims() -> Vec<(String, u64)> {
            let mut claims = vec![$((stringify!($constant).into(), $constant as u64)),*];
            $(
                let name = concat!("struct ", stringify!($name));
                claims.push((format!("sizeof({name})"), size_of::<$name>() as u64));
                $(claims.push((stringify!($ioctl).into(), $name::REQUEST.into()));)?
                $(
                    let field = stringify!($field);
                    claims.push((format!("offsetof({name}, {field})"), std::mem::offset_of!($name, $field) as u64));
                    claims.push((format!("sizeof((({name} *)0)->{field})"), size_of::<$type>() as u64));
                )*
            )*
            claims
        }
    };
}

// Pointers are kept as numbers.
uapi! {
    const I915_PARAM_CHIPSET_ID: i32 = 4;
    const I915_PARAM_CMD_PARSER_VERSION: i32 = 28;
    const I915_PARAM_EU_TOTAL: i32 = 34;
    const I915_PARAM_HAS_EXEC_SOFTPIN: i32 = 37;
    const I915_PARAM_SLICE_MASK: i32 = 46;
    const I915_GEM_DOMAIN_RENDER: u32 = 2;
    const I915_EXEC_RENDER: u64 = 1;
    const EXEC_OBJECT_WRITE: u64 = 1 << 2;
    const EXEC_OBJECT_SUPPORTS_48B_ADDRESS: u64 = 1 << 3;
    const EXEC_OBJECT_PINNED: u64 = 1 << 4;

    struct drm_version = DRM_IOCTL_VERSION(IOWR, 0x00) {
        version_major: i32, version_minor: i32, version_patchlevel: i32,
        name_len: usize, name: usize, date_len: usize, date: usize, desc_len: usize, desc: usize
    }
    struct drm_gem_close = DRM_IOCTL_GEM_CLOSE(IOW, 0x09) { handle: u32, pad: u32 }
    struct drm_i915_getparam = DRM_IOCTL_I915_GETPARAM(IOWR, DRM_COMMAND_BASE + 0x06) { param: i32, value: usize }
    struct drm_i915_gem_execbuffer2 = DRM_IOCTL_I915_GEM_EXECBUFFER2(IOW, DRM_COMMAND_BASE + 0x29) {
        buffers_ptr: u64, buffer_count: u32, batch_start_offset: u32, batch_len: u32,
        DR1: u32, DR4: u32, num_cliprects: u32, cliprects_ptr: u64, flags: u64, rsvd1: u64, rsvd2: u64
    }
    struct drm_i915_gem_wait = DRM_IOCTL_I915_GEM_WAIT(IOWR, DRM_COMMAND_BASE + 0x2c) {
        bo_handle: u32, flags: u32, timeout_ns: i64
    }
    struct drm_i915_gem_context_create = DRM_IOCTL_I915_GEM_CONTEXT_CREATE(IOWR, DRM_COMMAND_BASE + 0x2d) {
        ctx_id: u32, pad: u32
    }
    struct drm_i915_gem_context_destroy = DRM_IOCTL_I915_GEM_CONTEXT_DESTROY(IOW, DRM_COMMAND_BASE + 0x2e) {
        ctx_id: u32, pad: u32
    }
    struct drm_i915_reset_stats = DRM_IOCTL_I915_GET_RESET_STATS(IOWR, DRM_COMMAND_BASE + 0x32) {
        ctx_id: u32, flags: u32, reset_count: u32, batch_active: u32, batch_pending: u32, pad: u32
    }
    struct drm_i915_gem_userptr = DRM_IOCTL_I915_GEM_USERPTR(IOWR, DRM_COMMAND_BASE + 0x33) {
        user_ptr: u64, user_size: u64, flags: u32, handle: u32
    }
    struct drm_i915_gem_exec_object2 {
        handle: u32, relocation_count: u32, relocs_ptr: u64,
        alignment: u64, offset: u64, flags: u64, rsvd1: u64, rsvd2: u64
    }
    struct drm_i915_gem_relocation_entry {
        target_handle: u32, delta: u32, offset: u64, presumed_offset: u64, read_domains: u32, write_domain: u32
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn the_kernels_headers_agree() {
        let mut source = String::from("#include <stddef.h>\n#include <libdrm/i915_drm.h>\n");
        source
            .extend(super::claims().iter().map(|(code, value)| format!("_Static_assert({code} == {value}, \"\");\n")));
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        std::fs::write(&file, source).unwrap();
        let output = Command::new("cc").arg("-fsyntax-only").arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
