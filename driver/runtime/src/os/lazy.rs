//! A static that is made on first use, and that a fork cannot leave half made.

use super::{Lock, PerProcess};
use once_cell::race::OnceBox;
use std::ops::Deref;

/// Unlike `LazyLock`, it does not wait for a thread that a fork has left behind: the child makes the value itself.
pub struct Lazy<T> {
    value: OnceBox<T>,
    making: PerProcess<Lock<()>>,
    make: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { value: OnceBox::new(), making: PerProcess::new(), make }
    }

    #[cold]
    pub fn force(&self) -> &T {
        let _alone = self.making.get().lock();
        self.value.get_or_init(|| Box::new((self.make)()))
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get().unwrap_or_else(|| self.force())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::generation;
    use std::sync::Barrier;

    #[test]
    fn a_child_makes_what_its_parent_was_making_at_the_fork() {
        static MEETING: Barrier = Barrier::new(2);
        static MAKER: Lazy<u32> = Lazy::new(|| {
            if generation() == 0 {
                MEETING.wait();
                MEETING.wait();
            }
            generation()
        });
        let (thread, mut status) = (std::thread::spawn(|| *MAKER), -1);
        MEETING.wait();
        // SAFETY: the child ends without returning.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(10);
                libc::_exit(i32::from(*MAKER == 0));
            }
            libc::waitpid(child, &mut status, 0);
        }
        MEETING.wait();
        assert_eq!((status, thread.join().unwrap()), (0, 0));
    }
}
