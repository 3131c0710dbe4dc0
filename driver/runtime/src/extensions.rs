//! The extensions that the layers above a device provide. A device adds them to its own.

/// For a device with 64-bit addresses.
pub const SPIRV: &[&str] = &[
    "cl_khr_il_program",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_queries",
];

/// For any device.
pub const COMMON: &[&str] = &["cl_khr_command_buffer", "cl_khr_expect_assume"];
