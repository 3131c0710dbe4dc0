//! Loads and stores. Consecutive lanes are one access, small strides add shuffles, and gathers come last.
//!
//! An inactive lane never writes memory that another thread can see, and reads no page but an active lane's.

use super::layout::{deinterleave, interleave, spread_mask};
use super::values::Part;

use super::{Butterfly, Copies, Emitter};
use cruller_ir::*;

const CACHE_LINE: u32 = 64;
const PAGE: u64 = 4096;
/// One part's share of a load or store.
#[derive(Clone)]
pub(super) struct Transfer {
    pub address: Value,
    pub part: Part,
    /// Of one work-item.
    pub ty: Type,
    pub access: Access,
    pub mask: Option<Value>,
    /// What is stored, a vector for each element.
    pub stored: Option<Copies>,
}

impl Emitter<'_, '_, '_> {
    pub(super) fn load(&mut self, value: Value, access: Access) {
        let (ty, address) = (self.source[value].ty, self.source[value].args[0]);
        let rows = self.rows(address);
        if self.shapes[value].is_scalar() {
            self.firsts[value] = rows
                .clone()
                .map(|row| {
                    self.load_scalar(address, row..if rows.len() > 1 { row + 1 } else { self.tile.rows }, ty, access)
                })
                .collect();
            return;
        }
        if let Some(vectors) = self.transposed(address, ty, access, None) {
            self.vectors[value] = vectors;
            return;
        }
        // Rows that share their addresses share the load.
        let shared = |this: &mut Self, part: Part| {
            let masks: Option<Vec<_>> = (0..this.tile.rows).map(|row| this.part_mask(Part { row, ..part })).collect();
            masks.map(|masks| this.either(masks))
        };
        let mut vectors = Copies::new();
        for row in rows.clone() {
            let transfers = self.parts(row..row + 1).map(|part| {
                let mask = if rows.len() > 1 { self.part_mask(part) } else { shared(self, part) };
                Transfer { address, part, ty, access, mask, stored: None }
            });
            let transfers = transfers.collect();
            vectors.extend(self.transfer_row(transfers));
        }
        self.vectors[value] = vectors;
    }

    fn load_scalar(&mut self, address: Value, rows: std::ops::Range<u32>, ty: Type, access: Access) -> Value {
        let (address, active) = (self.first(address, rows.start), self.rows_are_active(rows));
        let address = self.or_spare(address, active);
        self.load_elements(address, ty, access)
    }

    /// Elements that are loaded one by one can be broadcast straight from memory.
    fn load_elements(&mut self, address: Value, ty: Type, access: Access) -> Value {
        let count = self.split_type(ty).0;
        let piece = if count > 1 { ty.element() } else { ty };
        let pieces = (0..count).map(|index| {
            let address = self.build.offset_by(address, (index * piece.bytes()).into());
            self.build.load(piece, address, access.at((index * piece.bytes()).into()))
        });
        let pieces: Vec<_> = pieces.collect();
        self.build.build(&pieces)
    }

    pub(super) fn store(&mut self, address: Value, value: Value, access: Access) {
        if self.shapes[address].is_scalar() {
            let access = Access { streaming: false, ..access };
            let by_row = self.rows(address).len() > 1;
            for row in self.rows(address) {
                let rows = if by_row { row..row + 1 } else { 0..self.tile.rows };
                let (stored, active) = (self.of_an_active_lane(value, rows.clone()), self.rows_are_active(rows));
                let address = self.first(address, row);
                let address = self.or_spare(address, active);
                self.build.store(address, stored, access);
            }
            return;
        }
        if self.transposed(address, self.source[value].ty, access, Some(value)).is_some() {
            return;
        }
        for row in 0..self.tile.rows {
            let transfers = self.parts(row..row + 1).map(|part| {
                let stored = Some(self.elements(value, part));
                Transfer { address, part, ty: self.source[value].ty, access, mask: self.part_mask(part), stored }
            });
            let transfers = transfers.collect();
            self.transfer_row(transfers);
        }
    }

    fn transfer_row(&mut self, mut transfers: Vec<Transfer>) -> Copies {
        let streams = self.shapes[transfers[0].address]
            .exact_stride()
            .is_some_and(|stride| self.fills_lines(&transfers[0], stride));
        transfers.iter_mut().for_each(|transfer| transfer.access.streaming = false);
        let all = |this: &mut Self, linear: bool| -> Copies {
            transfers
                .iter()
                .flat_map(|transfer| if linear { this.linear(transfer) } else { this.scattered(transfer) })
                .collect()
        };
        let (first, shape) = (&transfers[0], self.shapes[transfers[0].address]);
        let butterfly = Butterfly::find(self.source, self.shapes, first.address, first.ty, self.tile.width);
        if let Some(butterfly) = butterfly.filter(|_| self.vectorizer.abilities.gather) {
            let is_aligned = self.is_aligned(&butterfly, first.part.row);
            return self.either_way(is_aligned, Some(1), |this, is_aligned| match is_aligned {
                true => transfers.iter().flat_map(|transfer| this.butterfly(&butterfly, transfer)).collect(),
                false => all(this, false),
            });
        }
        match shape.stride() {
            Some(stride) if streams => {
                let start = self.first(first.address, first.part.row);
                let start = self.build.bit_cast(start, Type::I64);
                let within = self.build.binary_with(BinaryOp::And, start, CACHE_LINE as u64 - 1);
                let is_aligned = self.build.compare_with(Predicate::Eq, within, 0);
                self.either_way(is_aligned, Some(1), |this, is_aligned| {
                    let alignment = if is_aligned {
                        CACHE_LINE.min(1 << (stride as u32 * this.tile.width).trailing_zeros())
                    } else {
                        1
                    };
                    for Transfer { address, part, ty, access, stored, .. } in &transfers {
                        let start = this.linear_lane(*address, part.row, part.index * this.tile.width);
                        this.dense(
                            start,
                            *ty,
                            ty.lanes(),
                            Access { alignment, streaming: is_aligned, ..*access },
                            None,
                            stored.as_deref(),
                        );
                    }
                    Copies::new()
                })
            }
            Some(_) if !shape.is_likely() => all(self, true),
            Some(stride) if self.is_dense(first, stride) => {
                self.either_way(self.holds(first.address, first.part.row), Some(1), all)
            }
            _ => all(self, false),
        }
    }

    /// Whether a streaming store writes whole cache lines, if it starts on one.
    fn fills_lines(&self, transfer: &Transfer, stride: i64) -> bool {
        let is_whole = transfer.mask.is_none() && stride == transfer.ty.bytes().into() && self.tile.width > 1;
        transfer.access.streaming && is_whole && (transfer.ty.bytes() * self.tile.lanes()).is_multiple_of(CACHE_LINE)
    }

    /// Whether lanes at this stride are worth moving as whole vectors.
    fn is_dense(&self, transfer: &Transfer, stride: i64) -> bool {
        let (size, count, abilities) =
            (i64::from(transfer.ty.element().bytes()), transfer.ty.lanes(), self.vectorizer.abilities);
        let is_store = transfer.stored.is_some();
        let may_have_gaps = !is_store || (abilities.cheap_masked_store && transfer.ty.bits() >= abilities.masked_bits);
        let widest = if may_have_gaps { count.max(abilities.max_interleave) } else { count };
        self.tile.width > 1
            && stride % size == 0
            && match stride / size {
                -1 => count == 1,
                0 => !is_store,
                elements => (if is_store { count.into() } else { 1 }..=i64::from(widest)).contains(&elements),
            }
    }

    fn linear(&mut self, transfer: &Transfer) -> Copies {
        let (Transfer { address, part, ty, access, mask, .. }, width) = (transfer.clone(), self.tile.width);
        let stride = self.shapes[address].stride().expect("the address is linear");
        if !self.is_dense(transfer, stride) {
            return self.scattered(transfer);
        }
        let (size, start) = (ty.element().bytes(), self.linear_lane(address, part.row, part.index * width));
        let elements = stride / i64::from(size);
        if elements == 0 {
            let active = mask.map(|mask| self.any([mask]));
            let start = self.or_spare(start, active);
            let loaded = self.load_elements(start, ty, access);
            return self.build.elements(loaded).into_iter().map(|element| self.build.splat(element, width)).collect();
        }
        let dense = |this: &mut Self, mask: Option<Value>| match elements {
            -1 => {
                let start = this.build.offset_by(start, stride * i64::from(width - 1));
                let reverse = |this: &mut Self, vector| this.build.swizzle(vector, (0..width).rev());
                let (mask, stored) = (
                    mask.map(|mask| reverse(this, mask)),
                    transfer.stored.as_ref().map(|stored| [reverse(this, stored[0])]),
                );
                this.dense(start, ty, 1, access, mask, stored.as_ref().map(|it| &it[..]))
                    .into_iter()
                    .map(|vector| reverse(this, vector))
                    .collect()
            }
            // Lanes overlap, so each element has a load of its own.
            _ if elements < ty.lanes().into() => (0..ty.lanes())
                .flat_map(|element| {
                    let start = this.build.offset_by(start, (element * size).into());
                    this.dense(start, ty.element(), elements as u32, access, mask, None)
                })
                .collect(),
            _ => this.dense(start, ty, elements as u32, access, mask, transfer.stored.as_deref()),
        };

        let abilities = self.vectorizer.abilities;
        let has_mask = ty.bits() >= abilities.masked_bits;
        // No other thread has a share in these spaces, so what inactive lanes cover may be written back as it was.
        let is_own = matches!(self.source[address].ty.space(), Some(Space::Local | Space::Private));
        let can_ignore_mask = match transfer.stored {
            None => !has_mask && elements > 0,
            Some(_) => !has_mask && is_own && elements == ty.lanes().into(),
        };
        let is_slow = !has_mask || elements > 1 || (transfer.stored.is_some() && !abilities.cheap_masked_store);
        let Some(mask) = mask.filter(|_| is_slow) else { return dense(self, mask) };
        let masked = |this: &mut Self| if has_mask { dense(this, Some(mask)) } else { this.gathered(transfer) };
        let all = self.all(mask);
        if !can_ignore_mask || abilities.window_registers == 0 || access.volatile {
            return self.either_way(all, None, |this, all| if all { dense(this, None) } else { masked(this) });
        }
        let is_safe = self.is_in_an_active_page(start, (width - 1) * stride as u32 + ty.bytes(), Some(mask));
        let Some(stored) = &transfer.stored else {
            let is_safe = self.build.binary(BinaryOp::Or, is_safe, all);
            return self.either_way(
                is_safe,
                Some(1),
                |this, is_safe| if is_safe { dense(this, None) } else { masked(this) },
            );
        };
        let blend = |this: &mut Self| {
            let old = this.dense(start, ty, ty.lanes(), access, None, None);
            let new: Copies = stored.iter().zip(old).map(|(&new, old)| this.build.select(mask, new, old)).collect();
            this.dense(start, ty, ty.lanes(), access, None, Some(&new))
        };
        self.either_way(all, None, |this, all| match all {
            true => dense(this, None),
            false => {
                this.either_way(is_safe, Some(1), |this, is_safe| if is_safe { blend(this) } else { masked(this) })
            }
        })
    }

    /// Whether so many bytes, among which are those of every active lane, lie in a page that one of them touches.
    pub(super) fn is_in_an_active_page(&mut self, start: Value, bytes: u32, mask: Option<Value>) -> Value {
        let place = self.build.bit_cast(start, Type::I64);
        let within = self.build.binary_with(BinaryOp::And, place, PAGE - 1);
        let fits = self.build.compare_with(Predicate::ULe, within, PAGE - u64::from(bytes));
        // A block runs only if a lane of its tile is active.
        let active = mask.filter(|_| self.tile.vectors() > 1).map(|mask| self.any([mask]));
        active.map_or(fits, |active| self.build.binary(BinaryOp::And, fits, active))
    }

    pub(super) fn all(&mut self, mask: Value) -> Value {
        let bits = self.mask_bits(mask);
        self.build.compare_with(Predicate::Eq, bits, u64::MAX)
    }

    /// Lanes that lie `stride` elements apart from `start` on.
    pub(super) fn dense(
        &mut self,
        start: Value,
        ty: Type,
        stride: u32,
        access: Access,
        mask: Option<Value>,
        stored: Option<&[Value]>,
    ) -> Copies {
        let (build, width, count) = (&mut *self.build, self.tile.width, ty.lanes());
        let whole = ty.with_lanes(width * stride);
        let gaps_need_mask =
            (count < stride && stored.is_some()).then(|| build.constant(Type::BOOL.with_lanes(width), 1));
        let mask = mask.or(gaps_need_mask).map(|mask| spread_mask(build, mask, stride, count));
        if let Some(stored) = stored {
            let args: Args = [start, interleave(build, stored, stride)].into_iter().chain(mask).collect();
            build.push(Op::Store(access), Type::VOID, &args);
            return Copies::new();
        }
        if mask.is_some() || count == stride {
            let args: Args = [start].into_iter().chain(mask).collect();
            let memory = build.push(Op::Load(access), whole, &args);
            return deinterleave(build, memory, stride, count);
        }
        // The gap after the last lane may lie outside the buffer, so the upper half is read from that much earlier.
        let (half, gap) = (width * stride / 2, stride - count);
        let upper = build.offset_by(start, ((half - gap) * ty.element().bytes()).into());
        let [lower, upper] = [start, upper].map(|address| build.load(ty.with_lanes(half), address, access));
        let place = |lane: u32, element: u32| lane * stride + element + if lane < width / 2 { 0 } else { gap };
        (0..count).map(|element| build.shuffle(lower, upper, (0..width).map(|lane| place(lane, element)))).collect()
    }
}
