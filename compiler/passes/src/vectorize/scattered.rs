//! Accesses whose lanes follow no pattern: gathers and scatters, or else an access for each lane.
//!
//! Where the device has no mask for an access, an inactive lane is given the address of a spare slot.

use super::layout::{deinterleave, interleave};
use super::memory::Transfer;
use super::values::Part;
use super::words::{fits_a_word, gather_words, split_addresses};
use super::{Copies, Emitter};
use cruller_ir::*;

/// Room for `long16`.
const SPARE: SlotData = SlotData { size: 128, alignment: 16 };
/// Room for an address in each lane.
const LANES: SlotData = SlotData { size: 256, alignment: 64 };

impl Emitter<'_, '_, '_> {
    pub(super) fn scattered(&mut self, transfer: &Transfer) -> Copies {
        self.through_window(transfer).unwrap_or_else(|| self.gathered(transfer))
    }

    /// Loads or stores lane by lane.
    pub(super) fn gathered(&mut self, transfer: &Transfer) -> Copies {
        self.count_scattered(transfer.stored.is_some());
        let (Transfer { address, part, ty, access, mask, .. }, abilities) =
            (transfer.clone(), self.vectorizer.abilities);
        let (width, is_able) =
            (self.tile.width, if transfer.stored.is_some() { abilities.scatter } else { abilities.gather });
        let has_constant_steps = self.shapes[address].exact_stride().is_some() && mask.is_none();
        if is_able && width > 1 && !ty.is_vector() && ty.bits() >= 32 && !has_constant_steps {
            let addresses = self.vector(address, part);
            let args: Args =
                [addresses].into_iter().chain(transfer.stored.iter().flatten().copied()).chain(mask).collect();
            if transfer.stored.is_some() {
                self.build.push(Op::Store(access), Type::VOID, &args);
                return Copies::new();
            }
            return Copies::from_elem(self.build.push(Op::Load(access), ty.with_lanes(width), &args), 1);
        }

        if is_able
            && width > 1
            && transfer.stored.is_none()
            && fits_a_word(ty)
            && !access.volatile
            && !has_constant_steps
        {
            let addresses = self.vector(address, part);
            if let Some(elements) = gather_words(self.build, addresses, ty, access, mask) {
                return elements;
            }
        }

        let (addresses, count) = (self.lane_addresses(address, part, mask), ty.lanes());
        let build = &mut *self.build;
        match &transfer.stored {
            Some(stored) => {
                let memory = if width == 1 { stored[0] } else { interleave(build, stored, count) };
                for (address, lane) in addresses.into_iter().zip(0..) {
                    let own = build.swizzle(memory, lane * count..(lane + 1) * count);
                    build.store(address, own, access);
                }
                Copies::new()
            }
            None => {
                let lanes: Vec<_> = addresses.into_iter().map(|address| build.load(ty, address, access)).collect();
                if width == 1 || count == 1 {
                    return Copies::from_elem(build.build(&lanes), 1);
                }
                let stride = count.next_power_of_two();
                let lanes: Vec<_> = lanes.into_iter().map(|lane| build.swizzle(lane, 0..stride)).collect();
                let memory = build.concatenate(&lanes);
                deinterleave(build, memory, stride, count)
            }
        }
    }

    /// An address for each lane of a part, which is safe to use even if the lane is inactive.
    pub(super) fn lane_addresses(&mut self, address: Value, part: Part, mask: Option<Value>) -> Vec<Value> {
        let width = self.tile.width;
        if mask.is_none() && self.shapes[address].exact_stride().is_some() {
            return (0..width).map(|lane| self.linear_lane(address, part.row, part.index * width + lane)).collect();
        }
        let addresses = self.vector(address, part);
        let addresses = self.or_spare(addresses, mask);
        match split_addresses(self.build, addresses).filter(|_| width > 1) {
            Some((base, offsets)) => {
                self.lanes_of(offsets).into_iter().map(|offset| self.build.offset(base, offset)).collect()
            }
            None => self.lanes_of(addresses),
        }
    }

    /// By way of memory, since loads are cheaper than taking lanes out of a long vector.
    fn lanes_of(&mut self, vector: Value) -> Vec<Value> {
        let ty = self.build.ty(vector);
        if ty.bytes() <= 16 {
            return self.build.elements(vector);
        }
        // Or LLVM would see through it.
        let access = Access { volatile: true, ..Access::aligned(ty.element().bytes()) };
        let slot = self.slot(LANES);
        self.build.store(slot, vector, access);
        let lane = |lane: u32| {
            let address = self.build.offset_by(slot, (lane * ty.element().bytes()).into());
            self.build.load(ty.element(), address, access)
        };
        (0..ty.lanes()).map(lane).collect()
    }

    /// The function's only slot of this size.
    fn slot(&mut self, data: SlotData) -> Value {
        let slots = &mut self.build.function.slots;
        let known = slots.keys().find(|&slot| slots[slot] == data);
        let slot = known.unwrap_or_else(|| slots.push(data));
        self.build.push(Op::Slot(slot), Type::pointer(Space::Private), &[])
    }

    pub(super) fn or_spare(&mut self, address: Value, active: Option<Value>) -> Value {
        let Some(active) = active else { return address };
        let (ty, spare) = (self.build.ty(address), self.slot(SPARE));
        let spare = self.build.bit_cast(spare, ty.element());
        let spare = self.build.splat(spare, ty.lanes());
        self.build.select(active, address, spare)
    }
}
