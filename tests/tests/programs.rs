//! Builds, binaries and the cache, with the compiler present, missing and broken.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call with live handles, and pointers from slices")]

use cruller_tests::cl::*;
use cruller_tests::{Child, Device, Fork, Program, artefact, create, eventually, scratch, succeed};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::Duration;
use std::{env, fs, thread};

fn giving(name: &str, value: &str) -> String {
    format!("kernel void {name}(global int *out) {{ *out = {value}; }}\n")
}

fn result(device: &Device, program: &Program, name: &str) -> i32 {
    let out = device.buffer(&[0]);
    device.run(&program.kernel(name), &[&out], &[1], None);
    device.read(&out)[0]
}

/// A child that has a copy of the library and a cache in `folder`, and no compiler unless one is put there.
fn installed_in(folder: &Path, role: &str) -> Child {
    let library = folder.join("libcruller.so");
    if !library.exists() {
        fs::hard_link(artefact("libcruller.so"), &library).unwrap();
    }
    Child::new(role).library(&library).env("CRULLER_CACHE_DIR", folder.join("cache")).env("FOLDER", folder)
}

fn in_folder(name: &str) -> PathBuf {
    Path::new(&env::var_os("FOLDER").unwrap()).join(name)
}

#[test]
fn errors_have_their_codes_and_a_log() {
    let device = Device::open();
    let error = device.try_build("kernel void k() {\n  oops;\n}", "").err().unwrap();
    assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.log.contains(":2:3: error"), "{error:?}");
    assert_eq!(device.try_build("", "-no-such-option").err().unwrap().code, CL_INVALID_BUILD_OPTIONS);
    let program = device.build(giving("k", "1"), "");
    let _kernel = program.kernel("k");
    assert_eq!(program.try_build("").err().unwrap().code, CL_INVALID_OPERATION);
}

#[test]
fn objects_and_libraries_link() {
    let device = Device::open();
    let header = device.program("int five(void);");
    let compile = |source: &str| {
        let (program, name) = (device.program(source), c"five.h".as_ptr());
        succeed(unsafe {
            clCompileProgram(program.handle, 0, null(), null(), 1, &header.handle, &name, None, null_mut())
        });
        program
    };
    let link = |options: &std::ffi::CStr, inputs: &[&Program]| {
        let (handles, mut status) = (inputs.iter().map(|input| input.handle).collect::<Vec<_>>(), 1);
        let (options, count, list) = (options.as_ptr(), inputs.len() as cl_uint, handles.as_ptr());
        let handle =
            unsafe { clLinkProgram(device.context, 0, null(), options, count, list, None, null_mut(), &mut status) };
        (Program { handle, device: device.id }, status)
    };
    let user = compile(&format!("#include \"five.h\"\n{}", giving("k", "five()")));
    let (library, _) = link(c"-create-library", &[&compile("int five(void) { return 5; }")]);
    assert_eq!(result(&device, &link(c"", &[&user, &library]).0, "k"), 5);
    assert_eq!(
        create(|status| unsafe { clCreateKernel(user.handle, c"k".as_ptr(), status) }),
        Err(CL_INVALID_PROGRAM_EXECUTABLE)
    );
    let (failed, status) = link(c"", &[&user]);
    assert!(status == CL_LINK_PROGRAM_FAILURE && failed.log().contains("five"));
}

#[test]
fn binaries_and_the_cache_need_no_compiler() {
    let (cached, stored) = (giving("k", "3"), giving("a", "4") + &giving("b", "5"));
    let Some(role) = Child::role() else {
        let folder = scratch();
        let compiler = folder.path().join("cruller-compiler");
        symlink(artefact("cruller-compiler"), &compiler).unwrap();
        installed_in(folder.path(), "fill").run();
        installed_in(folder.path(), "rebuild").env("CRULLER_DEBUG", "another-target").run();
        fs::remove_file(compiler).unwrap();
        installed_in(folder.path(), "use the cache").run();
        installed_in(folder.path(), "use the binary").env("CRULLER_CACHE_DIR", "").run();
        installed_in(folder.path(), "refuse").env("CRULLER_DEBUG", "another-target").run();
        return;
    };
    let device = Device::open();
    let load = || device.try_build_binary(&fs::read(in_folder("binary")).unwrap());
    match &*role {
        "fill" => {
            device.build(cached, "");
            fs::write(in_folder("binary"), device.build(stored, "").binary()).unwrap();
        }
        "use the cache" => {
            assert_eq!(result(&device, &device.build(&cached, ""), "k"), 3);
            let error = device.try_build(cached, "-D NEW").err().unwrap();
            assert!(error.code == CL_COMPILER_NOT_AVAILABLE && error.log.contains("cruller-compiler"), "{error:?}");
        }
        "refuse" => assert_eq!(load().err().unwrap().code, CL_INVALID_BINARY),
        _ => assert_eq!(["a", "b"].map(|name| result(&device, &load().unwrap(), name)), [4, 5]),
    }
}

#[test]
fn a_binary_of_the_first_release_runs() {
    let device = Device::open();
    let program = device.try_build_binary(include_bytes!("../stored/binary-1.bin")).unwrap();
    let out = device.buffer(&[0; 8]);
    device.run(&program.kernel("k"), &[&out], &[8], Some(&[8]));
    assert_eq!(device.read(&out), [10_007, 10_113, 10_207, 10_311, 10_407, 10_513, 10_607, 10_711]);
}

#[test]
fn a_damaged_binary_is_refused() {
    let device = Device::open();
    let mut binary = device.build(giving("k", "1"), "").binary();
    assert_eq!(device.try_build_binary(&binary[..binary.len() - 1]).err().unwrap().code, CL_INVALID_BINARY);
    *binary.last_mut().unwrap() ^= 1;
    assert_eq!(device.try_build_binary(&binary).err().unwrap().code, CL_INVALID_BINARY);
}

#[test]
fn damaged_cache_entries_are_rebuilt() {
    if Child::role().is_some() {
        let device = Device::open();
        return assert_eq!(result(&device, &device.build(giving("k", "6"), ""), "k"), 6);
    }
    let cache = scratch();
    let build = || Child::new("build").env("CRULLER_CACHE_DIR", cache.path()).run();
    build();
    let entries = cache.path().read_dir().unwrap().flat_map(|folder| folder.unwrap().path().read_dir().unwrap());
    let mut damaged = Vec::new();
    for path in entries.map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0xff;
        fs::write(&path, &bytes).unwrap();
        damaged.push((path, bytes));
    }
    build();
    assert!(damaged.len() == 2 && damaged.iter().all(|(path, bytes)| fs::read(path).unwrap() != *bytes));
}

#[test]
fn a_header_that_changes_or_appears_is_seen() {
    let (device, folder) = (Device::open(), scratch());
    let [near, far] = ["near by", "far"].map(|name| folder.path().join(name));
    let options = format!("-I \"{}\" -I \"{}\"", near.display(), far.display());
    for (place, value) in [(&far, 1), (&far, 2), (&near, 3)] {
        fs::create_dir_all(place).unwrap();
        fs::write(place.join("n.h"), format!("#define N {value}\n")).unwrap();
        assert_eq!(
            result(&device, &device.build(format!("#include <n.h>\n{}", giving("k", "N")), &options), "k"),
            value
        );
    }
}

#[test]
fn a_compiler_crash_fails_that_build_alone() {
    if Child::role().is_none() {
        let folder = scratch();
        let script = folder.path().join("cruller-compiler");
        fs::write(&script, "#!/bin/sh\necho last words >&2\nkill -KILL $$\n").unwrap();
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        let (_, stderr) = installed_in(folder.path(), "build").env("CRULLER_DEBUG", "").run();
        return assert_eq!(stderr, "");
    }
    // Rust ignores the signal, but a C host would die of it while the long source is sent.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let (device, source) = (Device::open(), giving("k", "8") + &" ".repeat(1 << 20));
    let error = device.try_build(&source, "").err().unwrap();
    assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.log.contains("last words"), "{error:?}");
    fs::remove_file(in_folder("cruller-compiler")).unwrap();
    symlink(artefact("cruller-compiler"), in_folder("cruller-compiler")).unwrap();
    assert_eq!(result(&device, &device.build(source, ""), "k"), 8);
}

#[test]
fn processes_that_start_together_compile_a_kernel_once() {
    if Child::role().is_some() {
        let device = Device::open();
        return assert_eq!(result(&device, &device.build(giving("k", "8"), ""), "k"), 8);
    }
    let cache = scratch();
    let child = || Child::new("build").env("CRULLER_CACHE_DIR", cache.path()).env("CRULLER_LOG", "debug");
    let ranks: Vec<_> = (0..8).map(|_| child()).map(|child| std::thread::spawn(|| child.run().1)).collect();
    let logs: String = ranks.into_iter().map(|rank| rank.join().unwrap()).collect();
    // Once for the program, and once for its kernel.
    assert_eq!(logs.matches("asking the compiler").count(), 2, "{logs}");
}

#[test]
fn kernels_that_are_named_are_compiled_ahead_and_a_fork_meanwhile_loses_nothing() {
    if Child::role().is_none() {
        Child::new("build").env("CRULLER_CACHE_DIR", scratch().path()).run();
        return;
    }
    let device = Device::open();
    let program = device.build([giving("a", "1"), giving("b", "2"), giving("unnamed", "3")].concat(), "");
    let entries = || {
        let folders = fs::read_dir(env::var_os("CRULLER_CACHE_DIR").unwrap()).unwrap().flatten();
        let files = folders.filter_map(|folder| fs::read_dir(folder.path()).ok()).flatten().flatten();
        files.filter(|file| file.file_name().len() == 64).count()
    };
    let (before, _kernels) = (entries(), ["a", "b"].map(|name| program.kernel(name)));
    thread::sleep(Duration::from_millis(1));
    assert_eq!(Fork::new(|| result(&device, &program, "b") == 2).status(), 0);
    if thread::available_parallelism().unwrap().get() > 1 {
        eventually(|| (entries() == before + 2).then_some(()));
    }
}

#[test]
fn sources_headers_and_options_build_however_they_were_saved() {
    let utf16 = |text: &str, to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    };
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let ways: [Save; 6] = [
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| format!("// joined\n\u{feff}{text}").into(),
        &|text| [b"// caf\xe9\r", text.replace('\n', "\r").as_bytes(), b"\x1a"].concat(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
        &|text| text.into(),
    ];
    let (device, folder) = (Device::open(), scratch());
    let headers = folder.path().join("Zoë's files");
    fs::create_dir(&headers).unwrap();
    for (number, save) in (0..).zip(ways) {
        fs::write(headers.join("a.h"), save(&format!("#pragma once\n#define A \\\n {number}\nconstant int c = 0;\n")))
            .unwrap();
        let source = save(&format!("#include \"a.h\"\n#include <./a.h>\n{}", giving("k", "A + B + c")));
        let options = format!("\u{feff}-I \"{}\"\r\n-D B='(1 + 9)'", headers.display());
        assert_eq!(result(&device, &device.build(source, &options), "k"), number + 10);
    }
}
