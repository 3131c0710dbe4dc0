//! Runs the program so that whatever ends it leaves us to report.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

fn set_of(signals: &[libc::c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

/// Hands on the signals that ask us to end. They stay blocked, so that none cuts the report short.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let watched = set_of(&[libc::SIGCHLD, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP]);
    let mut before = set_of(&[]);
    // SAFETY: the pointers come from references, and sigprocmask may be called between fork and exec.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &watched, &mut before);
        command.pre_exec(move || {
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: zeros are a valid `siginfo_t`. The child has not been waited for, so its id is still its own.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigwaitinfo(&watched, &mut info);
            // What the terminal sends has reached the program too.
            if signal > 0 && signal != libc::SIGCHLD && info.si_code != libc::SI_KERNEL {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

pub fn end_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: the pointers come from references.
        unsafe {
            // A core dump of ours would replace the program's.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), null_mut());
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
