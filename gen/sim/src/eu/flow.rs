//! Control flow. Each channel has its own instruction pointer: a disabled one waits for the thread to reach it.

use cruller_gen_isa::{Instruction, Opcode, Place};

use super::registers::{Channels, Registers};

pub struct Jump {
    opcode: Opcode,
    channels: Channels,
    backward: bool,
    jip: u32,
    uip: u32,
    /// Where `call` and `ret` keep the return address, and then the caller's channels.
    link: u16,
}

impl Jump {
    pub fn new(it: &Instruction) -> Self {
        let link = if it.opcode == Opcode::Call { it.destination.place } else { it.source[0].place };
        Self {
            opcode: it.opcode,
            channels: Channels::new(it),
            backward: it.branch_control,
            jip: it.jip,
            uip: it.uip,
            link: if let Place::Grf(start) = link { start } else { 0 },
        }
    }

    /// Where the jump at `place` leaves the channels that do not go on with the thread.
    pub fn waiting_place(&self, place: u32) -> Option<u32> {
        match self.opcode {
            Opcode::If | Opcode::Else => Some(self.jip),
            Opcode::While | Opcode::Call => Some(place + 1),
            Opcode::Goto if self.backward => Some(place + 1),
            Opcode::Break => Some(self.uip + 1),
            Opcode::Cont | Opcode::Halt | Opcode::Goto => Some(self.uip),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Flow {
    /// The next instruction's place in the program.
    pub next: u32,
    pub enabled: u32,
    /// The channels in the current call.
    called: u32,
    /// Places, each once, and their channels.
    waiting: Vec<(u32, u32)>,
}

impl Flow {
    pub fn start(&mut self, dispatch_mask: u32) {
        (self.next, self.enabled, self.called) = (0, dispatch_mask, dispatch_mask);
        self.waiting.clear();
    }

    /// A place at which channels are waiting.
    pub fn abandoned(&self) -> Option<u32> {
        self.waiting.first().map(|&(place, _)| place)
    }

    #[inline(always)]
    pub fn wake(&mut self, place: u32) {
        if let Some(found) = self.waiting.iter().position(|entry| entry.0 == place) {
            self.enabled |= self.waiting.swap_remove(found).1;
        }
    }

    fn leave(&mut self, channels: u32, place: u32) {
        if channels != 0 {
            self.enabled &= !channels;
            match self.waiting.iter_mut().find(|entry| entry.0 == place) {
                Some(entry) => entry.1 |= channels,
                None => self.waiting.push((place, channels)),
            }
        }
    }

    /// Runs the jump before `self.next`. `offsets` has each instruction's.
    #[inline]
    pub fn jump(&mut self, jump: &Jump, registers: &mut Registers, offsets: &[u32]) -> Result<(), &'static str> {
        let (after, channels) = (self.next, &jump.channels);
        let predicate = channels.predicate(registers);
        if jump.opcode == Opcode::Jmpi {
            self.next = if predicate & 1 == 1 { jump.jip } else { after };
            return Ok(());
        }
        let own = channels.all << channels.first;
        let (taking, others) =
            (self.enabled & own & predicate << channels.first, self.enabled & own & !(predicate << channels.first));
        let rest = jump.waiting_place(after - 1).unwrap_or(after);
        let link = usize::from(jump.link);
        match jump.opcode {
            Opcode::While | Opcode::Call | Opcode::Goto if jump.opcode != Opcode::Goto || jump.backward => {
                let (there, otherwise) =
                    if jump.opcode == Opcode::Goto { (jump.uip, jump.jip) } else { (jump.jip, after) };
                let goes = taking != 0 || predicate & channels.forced != 0;
                self.next = if goes { there } else { otherwise };
                self.leave(if goes { others } else { 0 }, rest);
                if goes && jump.opcode == Opcode::Call {
                    registers.set(link, [offsets[after as usize], self.called]);
                    self.called = taking;
                }
                return Ok(());
            }
            Opcode::Ret => {
                let [address, callers] = registers.get::<[u32; 2]>(link);
                let place =
                    offsets.binary_search(&address).map_err(|_| "it returns to where no instruction starts")? as u32;
                self.leave(taking, place);
                self.called &= !taking;
                if self.called == 0 {
                    (self.next, self.called) = (place, callers);
                }
                return Ok(());
            }
            Opcode::If | Opcode::Goto => self.leave(others, rest),
            Opcode::Endif | Opcode::Join => {}
            _ => self.leave(taking, rest),
        }
        self.wake(after);
        if self.enabled & own == 0 {
            self.next = jump.jip;
        }
        Ok(())
    }
}
