//! Command buffers. One runs as a single command, in the order of recording, which satisfies every sync point.

use crate::event::Command;
use crate::object::Header;
use crate::os::Lock;
use crate::queue::Queue;
use crate::stream::{Progress, Stream};
use crate::trace::{self, record::Activity};
use crate::{Result, bail, ensure};
use opencl_sys::*;
use std::sync::{Arc, OnceLock};

/// Makes a recorded command afresh, so that runs of a buffer share nothing.
pub type Recipe = Box<dyn Fn() -> Result<Option<Box<dyn Command>>> + Send + Sync>;

#[repr(C)]
pub struct CommandBuffer {
    pub header: Header,
    pub queue: Arc<Queue>,
    /// As the application gave it.
    pub property_list: Vec<cl_command_buffer_properties_khr>,
    /// None once the buffer is finalised.
    recording: Lock<Option<Vec<(cl_command_type, Recipe)>>>,
    recipes: OnceLock<Vec<(cl_command_type, Recipe)>>,
}

impl CommandBuffer {
    pub fn new(queue: Arc<Queue>, property_list: Vec<cl_command_buffer_properties_khr>) -> Arc<Self> {
        let (header, recording, recipes) = (Header::default(), Lock::new(Some(Vec::new())), OnceLock::new());
        Arc::new(Self { header, queue, property_list, recording, recipes })
    }

    pub fn is_final(&self) -> bool {
        self.recipes.get().is_some()
    }

    /// Returns the command's sync point. They count from 1.
    pub fn record(
        &self,
        waits_for: &[cl_sync_point_khr],
        kind: cl_command_type,
        recipe: Recipe,
    ) -> Result<cl_sync_point_khr> {
        let mut recording = self.recording.lock();
        let Some(commands) = &mut *recording else { bail!(CL_INVALID_OPERATION, "the buffer is finalised") };
        let are_known = waits_for.iter().all(|&point| (1..=commands.len()).contains(&(point as usize)));
        ensure!(are_known, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "{waits_for:?} are not all sync points of the buffer");
        commands.push((kind, recipe));
        Ok(commands.len() as cl_sync_point_khr)
    }

    pub fn finalize(&self) -> Result<()> {
        let Some(commands) = self.recording.lock().take() else {
            bail!(CL_INVALID_OPERATION, "the buffer is finalised already")
        };
        self.recipes.get_or_init(|| commands);
        Ok(())
    }

    /// One run of the buffer.
    pub fn instantiate(&self, queue: &Queue) -> Result<Box<dyn Command>> {
        let Some(recipes) = self.recipes.get() else { bail!(CL_INVALID_OPERATION, "the buffer is not finalised") };
        let mut commands = Vec::with_capacity(recipes.len());
        for (kind, recipe) in recipes {
            commands.extend(recipe()?.map(|command| (*kind, command)));
        }
        Ok(Box::new(Batch { commands, queue: queue.number }))
    }
}

struct Batch {
    commands: Vec<(cl_command_type, Box<dyn Command>)>,
    queue: u32,
}

/// So many brief commands together are still not worth another thread.
const BRIEF_COMMANDS: usize = 8;

impl Command for Batch {
    fn is_brief(&self) -> bool {
        self.commands.len() <= BRIEF_COMMANDS && self.commands.iter().all(|(_, command)| command.is_brief())
    }

    fn run(&mut self) -> Result<()> {
        let mut commands = self.commands.iter_mut();
        commands.try_for_each(|(kind, command)| trace::run(&mut **command, Activity::Command(*kind), self.queue))
    }

    fn submits_at_once(&self) -> bool {
        self.commands.iter().all(|(_, command)| command.submits_at_once())
    }

    fn submit(&mut self, stream: &Stream) -> Result<Progress> {
        self.commands.iter_mut().try_for_each(|(_, command)| command.submit(stream).map(drop))?;
        Ok(Progress::InFlight)
    }
}
