//! Marks in streams, as CUDA's events, and their times on the host's clock.

use crate::cuda::{EVENT_DISABLE_TIMING, Handle, NOT_READY, call};
use crate::gpu::Gpu;
use crate::stream::Stream;
use cruller_runtime::Result;
use cruller_runtime::discrete::Mark;
use cruller_runtime::os::{Lock, now};

/// CUDA gives spans as floats, so beyond these nanoseconds from the origin they would grow coarse.
const ORIGIN_LIFE: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Marks {
    /// Those that are not timed, and those that are.
    idle: [Lock<Vec<Handle>>; 2],
    /// An event, and when the host saw it.
    origin: Lock<Option<(Event, u64)>>,
}

pub struct Event {
    gpu: &'static Gpu,
    handle: Handle,
    is_timed: bool,
}

impl Event {
    pub fn record(stream: &Stream, is_timed: bool) -> Result<Self> {
        let (gpu, cuda) = (stream.gpu, stream.gpu.enter()?);
        let idle = gpu.marks.idle[usize::from(is_timed)].lock().pop();
        let mut handle = idle.unwrap_or_default();
        // SAFETY: the stream is alive, and events are never destroyed.
        unsafe {
            if idle.is_none() {
                call!(cuda, cuEventCreate(&mut handle, if is_timed { 0 } else { EVENT_DISABLE_TIMING }))?;
            }
            let event = Self { gpu, handle, is_timed };
            call!(cuda, cuEventRecord(handle, stream.handle)).map(|()| event)
        }
    }

    pub fn wait(&self) -> Result<()> {
        (self as &dyn Mark).wait()
    }

    /// In nanoseconds. Both must be timed, and have been reached.
    pub fn since(&self, earlier: &Self) -> Result<i64> {
        let (cuda, mut millis) = (self.gpu.enter()?, 0.0);
        // SAFETY: events are never destroyed.
        unsafe { call!(cuda, cuEventElapsedTime(&mut millis, earlier.handle, self.handle))? };
        Ok((f64::from(millis) * 1e6) as i64)
    }
}

impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        let cuda = self.gpu.enter()?;
        // SAFETY: events are never destroyed.
        match unsafe { (cuda.cuEventQuery)(self.handle) } {
            NOT_READY => Ok(false),
            status => cuda.check(status, "the GPU has stopped").map(|()| true),
        }
    }

    fn time(&self) -> Result<u64> {
        let mut origin = self.gpu.marks.origin.lock();
        let (event, time) = match origin.take().filter(|(_, time)| now() - time < ORIGIN_LIFE) {
            Some(fresh) => fresh,
            None => {
                let stream = Stream::new(self.gpu)?;
                // A stream's first event is slow.
                Self::record(&stream, true)?.wait()?;
                let event = Self::record(&stream, true)?;
                event.wait().map(|()| (event, now()))?
            }
        };
        let span = self.since(&event);
        *origin = Some((event, time));
        Ok(time.saturating_add_signed(span?))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.gpu.marks.idle[usize::from(self.is_timed)].lock().push(self.handle);
    }
}
