//! Finds the built driver, and runs tests in processes of their own, since the driver reads its settings once.

use std::ffi::OsStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

/// Tells a test that it is the child, and in which role.
const ROLE: &str = "CRULLER_TEST_ROLE";
/// The library to load in place of the built one.
const LIBRARY: &str = "CRULLER_TEST_LIBRARY";

/// A file that `cargo build --release` leaves.
pub fn artefact(name: &str) -> PathBuf {
    let test = env::current_exe().unwrap();
    let path = test.ancestors().nth(3).unwrap().join("release").join(name);
    assert!(path.exists(), "{} is missing: run cargo build --release", path.display());
    path
}

/// A new folder on the artefacts' file system, which is removed when this is dropped.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(artefact("")).unwrap()
}

/// Has the loader show cruller alone. The folder must stay until the loader's first call has returned.
pub(crate) fn choose_platform() -> tempfile::TempDir {
    let (vendors, library) = (scratch(), env::var_os(LIBRARY).map_or_else(|| artefact("libcruller.so"), PathBuf::from));
    fs::write(vendors.path().join("cruller.icd"), library.as_os_str().as_encoded_bytes()).unwrap();
    // SAFETY: the loader and the driver have not started, and Rust's own readers of the environment take a lock.
    unsafe {
        env::set_var("OCL_ICD_VENDORS", vendors.path().join(""));
        env::remove_var("OCL_ICD_FILENAMES");
        if env::var_os("CRULLER_CACHE_DIR").is_none() {
            env::set_var("CRULLER_CACHE_DIR", artefact("").join("test-cache"));
        }
    }
    vendors
}

/// The current test, to be run again in a new process, where [`Child::role`] tells it what to do.
pub struct Child(Command);

impl Child {
    pub fn new(role: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        let test = thread::current().name().expect("the test's own thread has its name").to_owned();
        command.args([&test, "--exact", "--nocapture", "--include-ignored", "--test-threads=2"]).env(ROLE, role);
        Self(command)
    }

    /// The role of this process; `None` in the test's first one.
    pub fn role() -> Option<String> {
        env::var(ROLE).ok()
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Uses this copy of `libcruller.so`, and the compiler beside it, if any.
    pub fn library(self, path: &Path) -> Self {
        self.env(LIBRARY, path)
    }

    /// The command that runs the test under `cruller profile` with these options.
    pub fn profiled(&self, options: &[&OsStr]) -> Command {
        let mut command = Command::new(artefact("cruller"));
        command.arg("profile").args(options).arg("--").arg(self.0.get_program()).args(self.0.get_args());
        command.envs(self.0.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Checks that the test passes, and returns its standard output and standard error.
    pub fn run(mut self) -> (String, String) {
        let output = self.0.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let has_passed = output.status.success() && out.contains(" 1 passed;");
        assert!(has_passed, "{:?}: {}\n{out}\n{err}", self.0, output.status);
        (out, err)
    }
}

/// A forked child, which has 20 seconds to do its check.
pub struct Fork(libc::pid_t);

impl Fork {
    pub fn new(is_right: impl FnOnce() -> bool) -> Self {
        // SAFETY: the child ends without returning.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                libc::_exit(i32::from(!catch_unwind(AssertUnwindSafe(is_right)).unwrap_or(false)));
            }
            Self(child)
        }
    }

    /// Waits for its end. 0 if the check held.
    pub fn status(self) -> i32 {
        let mut status = -1;
        // SAFETY: the call only writes the status.
        unsafe { libc::waitpid(self.0, &mut status, 0) };
        status
    }
}

/// Runs `body` in a process of its own, in which every build needs the compiler.
pub fn alone(body: impl FnOnce()) {
    match Child::role() {
        Some(_) => body(),
        None => _ = Child::new("alone").env("CRULLER_CACHE_DIR", "").run(),
    }
}

/// Lowers a limit of this process for good.
pub fn limit(resource: libc::__rlimit_resource_t, most: u64) {
    // SAFETY: the call only reads the limit.
    assert_eq!(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) }, 0);
}

#[track_caller]
pub fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    (0..3000)
        .find_map(|_| look().or_else(|| (thread::sleep(Duration::from_millis(10)), None).1))
        .expect("it never came")
}

/// Runs `body` once under each value of `CRULLER_DEBUG`. It must be all that the test does.
///
/// The values are the CPU's, so a Gen device gets its own.
pub fn under_debug(values: &[&str], body: impl FnOnce()) {
    let is_gen = env::var("CRULLER_DEVICES").is_ok_and(|devices| devices.starts_with("gen"));
    let values = if is_gen { &["verify", "verify,simd8,spill"] } else { values };
    match Child::role() {
        Some(_) => body(),
        None => values.iter().for_each(|value| _ = Child::new("debug").env("CRULLER_DEBUG", value).run()),
    }
}
