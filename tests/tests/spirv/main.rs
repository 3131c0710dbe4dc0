//! Programs in SPIR-V: from clang, against the same source, and from the assembler.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Device, Program, query, scratch};
use std::process::Command;

fn convert(tool: &str, args: &str, input: &str) -> Vec<u8> {
    let folder = scratch();
    let (from, to) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&from, input).unwrap();
    assert!(Command::new(tool).args(args.split(' ')).arg(&from).arg("-o").arg(&to).status().unwrap().success());
    std::fs::read(to).unwrap()
}

/// A kernel `k` whose body has `%p`, a pointer to global integers.
fn assemble(decorations: &str, declarations: &str, body: &str) -> Vec<u8> {
    let text = format!(
        "OpCapability Addresses OpCapability Kernel OpCapability Int64 OpCapability Int8 OpCapability Linkage
         OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %k \"k\" {decorations}
         %void = OpTypeVoid %bool = OpTypeBool %char = OpTypeInt 8 0 %int = OpTypeInt 32 0 %long = OpTypeInt 64 0
         %float = OpTypeFloat 32 %pointer = OpTypePointer CrossWorkgroup %int %type = OpTypeFunction %void %pointer
         %one = OpConstant %int 1 %two = OpConstant %int 2 {declarations}
         %k = OpFunction %void None %type %p = OpFunctionParameter %pointer %start = OpLabel
         {body} OpReturn OpFunctionEnd"
    );
    convert("spirv-as", "--target-env spv1.4", &text)
}

fn build(device: &Device, il: &[u8]) -> Program {
    device.try_program_with_il(il).unwrap().try_build("").unwrap()
}

fn result(device: &Device, program: &Program) -> i32 {
    let out = device.buffer(&[0]);
    device.run(&program.kernel("k"), &[&out], &[1], None);
    device.read(&out)[0]
}

#[test]
fn clang_s_spirv_gives_the_bits_of_its_source() {
    let (device, source) = (Device::open(), include_str!("kernels.cl"));
    let direct = device.build(source, "-cl-std=CL3.0");
    let mut random = fastrand::Rng::with_seed(1);
    let input: Vec<i32> = (0..1024).map(|_| random.i32(-1000..1000)).collect();
    let pixels: Vec<u8> = (0..8 * 8 * 4).map(|_| random.u8(..)).collect();
    let image = device.image(CL_MEM_OBJECT_IMAGE2D, [CL_RGBA, CL_UNORM_INT8], [8, 8, 1], &pixels);
    let names = source.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.split(')').next());
    for level in ["-O0", "-O2"] {
        let il = convert("clang-22", &format!("-target spirv64 -cl-std=CL3.0 -x cl -c {level}"), source);
        let translated = build(&device, &il);
        for name in names.clone() {
            let [expected, found] = [&direct, &translated].map(|program| {
                let (input, out) = (device.buffer(&input), device.buffer(&[0i32; 1024]));
                device.run(&program.kernel(name), &[&input, &out, &image], &[32, 2], Some(&[32, 1]));
                device.read(&out)
            });
            assert!(expected.iter().any(|&value| value != 0), "{name} writes nothing");
            assert_eq!(found, expected, "{name} at {level}");
        }
    }
}

#[test]
fn integer_texels_go_by_the_format() {
    let device = Device::open();
    let source = "kernel void k(write_only image3d_t image) { write_imageui(image, (int4)(1, 0, 1, 0), (uint4)200); }";
    let program = build(&device, &convert("clang-22", "-target spirv64 -cl-std=CL2.0 -x cl -c -O2", source));
    let image = device.image(CL_MEM_OBJECT_IMAGE3D, [CL_R, CL_UNSIGNED_INT8], [2, 1, 2], &[0u8; 4]);
    device.run(&program.kernel("k"), &[&image], &[1], None);
    assert_eq!(device.read_image(&image, [2, 1, 2]), [0, 0, 0, 200]);
}

#[test]
fn specialisation_constants_reach_operations_and_types() {
    let device = Device::open();
    let il = assemble(
        "OpDecorate %n SpecId 7 OpDecorate %flag SpecId 8 OpDecorate %wide SpecId 9",
        "%n = OpSpecConstant %int 3 %flag = OpSpecConstantFalse %bool %wide = OpSpecConstant %long 0
         %double = OpSpecConstantOp %int IMul %n %two %length = OpSpecConstantOp %int Select %flag %double %n
         %array = OpTypeArray %int %length %arrays = OpTypePointer CrossWorkgroup %array
         %shift = OpConstant %long 32 %high = OpSpecConstantOp %long ShiftRightLogical %wide %shift",
        "%a = OpBitcast %arrays %p %b = OpPtrAccessChain %arrays %a %one %c = OpBitcast %pointer %b
         %count = OpPtrDiff %int %c %p %low = OpUConvert %int %high %sum = OpIAdd %int %count %low OpStore %p %sum",
    );
    let program = build(&device, &il);
    assert_eq!(result(&device, &program), 3);
    let set = |id, value: &[u8]| unsafe {
        clSetProgramSpecializationConstant(program.handle, id, value.len(), value.as_ptr().cast())
    };
    assert_eq!([set(7, &5i32.to_ne_bytes()), set(8, &[1]), set(9, &(100i64 << 32).to_ne_bytes())], [CL_SUCCESS; 3]);
    assert_eq!([set(6, &[1]), set(7, &[1])], [CL_INVALID_SPEC_ID, CL_INVALID_VALUE]);
    let program = program.try_build("").unwrap();
    assert_eq!(result(&device, &program), 110);
    assert_eq!(result(&device, &device.try_build_binary(&program.binary()).unwrap()), 110);
    assert_eq!(query::<u8>(|n, to, size| unsafe { clGetProgramInfo(program.handle, CL_PROGRAM_IL, n, to, size) }), il);
}

#[test]
fn a_phi_takes_repeated_edges_in_either_byte_order() {
    let device = Device::open();
    let il = assemble(
        "",
        "%seven = OpConstant %int 7",
        "%x = OpLoad %int %p OpSwitch %x %other 0 %end 1 %end %other = OpLabel OpBranch %end
         %end = OpLabel %y = OpPhi %int %seven %start %one %other %z = OpSNegate %int %y %m = OpSMod %int %z %two
         %sum = OpIAdd %int %y %m OpStore %p %sum",
    );
    let swapped: Vec<u8> = il.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!([il, swapped].map(|il| result(&device, &build(&device, &il))), [8; 2]);
}

#[test]
fn invalid_modules_get_an_error_and_a_log() {
    let device = Device::open();
    for (decorations, body, cause) in [
        ("", "OpStore %p %missing", "is not a value"),
        ("", "%x = OpFAdd %int %one %two", "OpFAdd at word"),
        ("", "%x = OpIAdd %long %one %two", "the result is i32"),
        ("", "OpBranch %a %b = OpLabel %x = OpLoad %int %p OpBranch %a %a = OpLabel OpStore %p %x", "dominate"),
        ("", "%x = OpFunctionCall %void %k %one", "differ from the function's type"),
        ("", "%x = OpFunctionCall %void %k %p", "recursive"),
        ("", "OpReturn", "in no block"),
        ("OpCapability Pipes", "", "capability Pipes"),
        ("OpExtension \"SPV_NONE\"", "", "extension SPV_NONE"),
    ] {
        let error =
            device.try_program_with_il(&assemble(decorations, "", body)).unwrap().try_build("").err().expect(cause);
        assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.log.contains(cause), "{cause}: {error:?}");
    }
    let il = assemble("", "", "OpStore %p %one");
    for damaged in [&il[..il.len() - 13], &il[..il.len() - 12], &il[4..], &il[..8]] {
        assert_eq!(device.try_program_with_il(damaged).err(), Some(CL_INVALID_VALUE));
    }
}

#[test]
fn a_damaged_word_never_crashes_the_compiler() {
    let device = Device::open();
    let body = "%v = OpVariable %private Function %x = OpLoad %int %p %q = OpAccessChain %word %v %x OpStore %q %x
                %s = OpLoad %array %v %y = OpCompositeExtract %int %s 1 %f = OpConvertSToF %float %y
                %z = OpBitcast %int %f %old = OpAtomicIAdd %int %p %one %two %z";
    let types =
        "%array = OpTypeArray %int %two %private = OpTypePointer Function %array %word = OpTypePointer Function %int";
    let (il, mut random) = (assemble("", types, body), fastrand::Rng::with_seed(2));
    for _ in 0..300 {
        let (mut damaged, at) = (il.clone(), 4 * random.usize(5..il.len() / 4));
        damaged[at] = random.u8(..32);
        if let Ok(Err(error)) = device.try_program_with_il(&damaged).map(|program| program.try_build("")) {
            assert!(
                error.log.starts_with("error: ") && !error.log.contains("the compiler"),
                "byte {at}: {}",
                error.log
            );
        }
    }
}
