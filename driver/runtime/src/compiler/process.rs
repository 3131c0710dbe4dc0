//! The `cruller-compiler` processes: one for each request under way, up to one a core.
//! A process ends when its socket closes, and so with its host at the latest.

use crate::os::spawn::Keeper;
use crate::os::{self, Lazy, Lock, PerProcess, THREADS};
use crate::{Result, bail, error, settings};
use cruller_format::protocol::{self, Reply, Request};
use opencl_sys::{CL_BUILD_PROGRAM_FAILURE, CL_COMPILER_NOT_AVAILABLE};
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, PoisonError};
use std::time::Duration;

/// How long one request may take.
const TIME_LIMIT: Duration = Duration::from_secs(600);

static POOL: PerProcess<Pool> = PerProcess::new();

/// The folder of the library or executable that this code is part of.
/// Ask early: the loader may have been given a relative path, and the host may change its directory.
pub fn installation() -> &'static Path {
    static FOLDER: Lazy<PathBuf> = Lazy::new(|| {
        // SAFETY: zeros are a valid `Dl_info`. The name that dladdr gives lives as long as this code is loaded.
        let file = unsafe {
            let (mut own, mut main): (libc::Dl_info, libc::Dl_info) = std::mem::zeroed();
            libc::dladdr(installation as *const _, &mut own);
            libc::dladdr(libc::getauxval(libc::AT_PHDR) as *const _, &mut main);
            // For an executable dladdr gives only `argv[0]`.
            if own.dli_fbase == main.dli_fbase || own.dli_fname.is_null() {
                std::env::current_exe()
            } else {
                Path::new(OsStr::from_bytes(CStr::from_ptr(own.dli_fname).to_bytes())).canonicalize()
            }
        };
        file.ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_else(|| "/".into())
    });
    &FOLDER
}

pub fn program() -> PathBuf {
    installation().join("cruller-compiler")
}

pub fn is_available() -> bool {
    program().is_file()
}

/// Ends the processes that are idle.
pub fn unload() {
    let idle = std::mem::take(&mut POOL.get().state.lock().idle);
    idle.into_iter().filter_map(Process::unless_lost).for_each(drop);
}

pub(super) fn ask(request: &Request) -> Result<Reply> {
    let mut turn = POOL.get().take_turn();
    let forced = request.target.debug_value("deadline").and_then(|millis| millis.parse().ok());
    let time_limit = forced.map_or(TIME_LIMIT, Duration::from_millis);
    loop {
        turn.process = turn.process.take().and_then(Process::unless_lost);
        let is_fresh = turn.process.is_none();
        let mut process = match turn.process.take() {
            Some(process) => process,
            None => Process::start(time_limit).map_err(|error| {
                let program = program();
                error!(CL_COMPILER_NOT_AVAILABLE, "this needs the compiler, {}: {error}", program.display())
            })?,
        };
        let reply = protocol::send(&process, request).and_then(|()| protocol::receive(&process.socket.0));
        let said = process.take_stderr().unwrap_or_default();
        if !settings::DEBUG.is_empty() {
            let _ = io::stderr().write_all(&said);
        }
        match reply {
            Ok(reply) => {
                turn.process = Some(process);
                return Ok(reply);
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                bail!(CL_BUILD_PROGRAM_FAILURE, "the compiler was stopped at its limit of {time_limit:?}")
            }
            Err(_) if is_fresh => {
                bail!(CL_BUILD_PROGRAM_FAILURE, "{}", cause_of_end(&String::from_utf8_lossy(&said)))
            }
            // It may have been killed while idle, as by a Ctrl-C that the host survived.
            Err(error) => log::info!("the compiler has ended, so another takes over: {error}"),
        }
    }
}

/// From the compiler's last words, which tell if it has met a limit.
fn cause_of_end(said: &str) -> String {
    if said.contains("overflowed its stack") {
        "the program nests too deeply for the compiler".into()
    } else if said.contains("out of memory") {
        "the compiler was stopped at its limit of memory".into()
    } else {
        format!("the compiler has stopped\n{said}")
    }
}

#[derive(Default)]
struct Pool {
    state: Lock<State>,
    vacancy: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Process>,
    turns: usize,
}

/// The right to use a process.
struct Turn {
    pool: &'static Pool,
    process: Option<Process>,
}

impl Pool {
    fn take_turn(&'static self) -> Turn {
        // With at least two, a build need not wait for one variant that is compiled in the background.
        let is_full = |state: &mut State| state.turns >= (*THREADS).clamp(2, 16);
        let mut state = self.vacancy.wait_while(self.state.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        state.turns += 1;
        Turn { pool: self, process: state.idle.pop() }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.turns -= 1;
        state.idle.extend(self.process.take());
        self.pool.vacancy.notify_one();
    }
}

struct Process {
    socket: Socket,
    /// A file in memory, which unlike a pipe cannot fill up and stall the compiler.
    stderr: File,
    inodes: [Option<u64>; 2],
    /// Last, as it ends only when the socket has closed.
    _keeper: Option<Keeper>,
}

/// A forked child of the host may hold the socket too, so closing it would not do.
struct Socket(UnixStream);

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

impl Process {
    fn start(time_limit: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(time_limit))?;
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let stderr = match unsafe { libc::memfd_create(c"cruller-compiler".as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        // A host that has closed its standard streams may still print. Copies get numbers above theirs.
        let (socket, stderr) = (Socket(socket.try_clone()?), stderr.try_clone()?);
        let _keeper = os::spawn::unnoticed(&program(), [theirs.as_fd(), theirs.as_fd(), stderr.as_fd()])?;
        log::debug!("started {}", program().display());
        let this = Self { socket, stderr, inodes: [None; 2], _keeper };
        Ok(Self { inodes: this.inodes(), ..this })
    }

    fn inodes(&self) -> [Option<u64>; 2] {
        [self.socket.0.as_raw_fd(), self.stderr.as_raw_fd()].map(|file| {
            // SAFETY: zeros are a valid `stat`, and the call only writes it.
            unsafe {
                let mut about = std::mem::zeroed();
                (libc::fstat(file, &mut about) == 0).then_some(about.st_ino)
            }
        })
    }

    /// A host may close all files, as daemons do. Their numbers are then its own, to be neither used nor closed.
    fn unless_lost(self) -> Option<Self> {
        let this = ManuallyDrop::new(self);
        (this.inodes() == this.inodes).then(|| ManuallyDrop::into_inner(this))
    }

    fn take_stderr(&mut self) -> io::Result<Vec<u8>> {
        let mut said = Vec::new();
        // The position is shared with the compiler.
        if self.stderr.stream_position()? > 0 {
            self.stderr.rewind()?;
            self.stderr.read_to_end(&mut said)?;
            self.stderr.set_len(0)?;
            self.stderr.rewind()?;
        }
        Ok(said)
    }
}

/// Writes to the compiler without raising `SIGPIPE` if it has ended.
impl Write for &Process {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the pointer and the length come from a slice.
        let sent =
            unsafe { libc::send(self.socket.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
