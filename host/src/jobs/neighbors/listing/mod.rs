//! Makes a list of what a traversal finds within a radius. It counts each row's pairs, and then finds and orders those
//! of as many rows as fit a block.

mod kept;
mod order;

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::listed::Listed;
use tuplewise_gpu::jobs::neighbors::listing::FIRST_RUN;
use tuplewise_gpu::jobs::neighbors::systems::Listing;
use tuplewise_gpu::schedule::traversal::Space;

pub(super) use kept::{Kept, Page};

use super::delivery::{Block, Delivery};
use crate::base::memory;
use crate::base::progress::{Callback, Pace, Reporter};
use crate::data::place::{Array, Place};
use crate::primitives::sort::List;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Device, Result};

// These bound a block's pairs, unless it is one row's. Smaller blocks would each search much of the tree for
// few rows.
const MOST_IN_A_STREAMED_BLOCK: u64 = 1 << 24;
const MOST_IN_A_GATHERED_BLOCK: u64 = 1 << 25;
/// Joining blocks would take more of a GPU's memory than finding all their pairs at once.
const MOST_IN_A_RESIDENT_BLOCK: u64 = 1 << 30;
/// Bounds the slots of all the rows.
const MOST_SLOTS: u64 = 1 << 27;

/// How a search stores what it finds. By default an entry is a distance and an index, in the points' type.
#[derive(Clone, Copy, Default)]
pub(super) struct Format {
    /// The slots for each row that it would use in the first pass.
    pub capacity: u32,
    /// These are as in [`Goal`](tuplewise_gpu::jobs::neighbors::systems::Goal), [`Listed`] and
    /// [`Order`](tuplewise_gpu::jobs::neighbors::listing::Order).
    pub is_wide: bool,
    pub is_shared: bool,
    pub image_bits: u32,
    pub takes_roots: bool,
    pub has_shifts: bool,
    pub is_sorted: bool,
    /// Whether the first pass offers its rows to be [kept](Kept).
    pub offers_rows: bool,
}

impl Format {
    fn words_in_an_entry<T>(self) -> u64 {
        if self.is_wide {
            2
        } else {
            size_of::<[T; 2]>() as u64 / 8
        }
    }

    fn bytes_in_a_pair<T: Simd>(self, place: Place, extra_bytes: u64) -> u64 {
        let (found, listed) = (
            8 * self.words_in_an_entry::<T>(),
            Block::<T>::BYTES_IN_A_PAIR + extra_bytes,
        );
        // A GPU orders long rows by way of a second copy, and frees both before a download.
        match place {
            Place::Cpu(_) => listed + found,
            Place::Gpu(_) => listed + listed.max(2 * found),
        }
    }

    /// A block has at least one row, which may have every column of its system.
    pub fn least_bytes<T: Simd>(self, place: Place, sets: &Sets<T>, extra_bytes: u64) -> u64 {
        // A count and a start for each row, here and on the host, and the sums of the counts.
        let for_rows = 20 * u64::from(sets.row_count()) + 64;
        let for_pairs =
            u64::from(sets.most_columns()) * self.bytes_in_a_pair::<T>(place, extra_bytes);
        Layout::bytes(place, sets) + for_rows + for_pairs
    }
}

/// Consecutive rows whose pairs have been counted, and make a block.
struct Counted {
    /// In the caller's order.
    indices: Range<u32>,
    /// The place in the block of each one's first pair.
    starts: Array<u32>,
    /// The pairs of all, which are below 2^31, and of the row that has the most.
    total: u32,
    longest: u32,
}

/// Runs or queues one pass of a search, for the rows at these positions.
pub(super) type Find<'a, T> = dyn Fn(Space<T>, (Listing<T>, &Kept), Range<u32>) -> Result<()> + 'a;

pub(super) struct Lister<'p, 'a, T> {
    device: &'p Device,
    place: Place<'p>,
    sets: &'p Sets<'a, T>,
    plan: Plan,
    format: Format,
}

impl<'p, 'a, T: Simd> Lister<'p, 'a, T> {
    /// The sets have settled at this place, and no row can have 2^31 pairs.
    pub fn new(
        (device, place): (&'p Device, Place<'p>),
        sets: &'p Sets<'a, T>,
        plan: Plan,
        format: Format,
    ) -> Self {
        Self {
            device,
            place,
            sets,
            plan,
            format,
        }
    }

    /// # Safety
    /// `find` does each pass as its listing and the format say, and finds the same pairs in each.
    pub unsafe fn run(
        mut self,
        find: &Find<T>,
        progress: &mut Callback,
        delivery: Delivery<T>,
    ) -> Result<()> {
        let (place, rows) = (self.place, self.plan.rows);
        let in_a_pair = self
            .format
            .bytes_in_a_pair::<T>(place, delivery.extra_bytes);
        let least = self
            .format
            .least_bytes(place, self.sets, delivery.extra_bytes);
        let spare = self.device.spare_memory(least)?;
        let mut slots = self.slots(spare / 2);
        let to_keep = u64::from(self.format.offers_rows) * (spare / 2).min(8 * MOST_SLOTS);
        let spare = spare - 8 * self.slot_words(rows) - to_keep;
        let (layout, counts) = (Layout::new(place, self.sets)?, self.counts(rows)?);
        let mut counting = Listing {
            radius: T::zeroed(),
            first_index: 0,
            end_index: rows,
            counts: counts.global(),
            starts: Global::NONE,
            found: Array::global_or_none(slots.as_ref()).cast(),
            total: 0,
            capacity: self.format.capacity,
            image_bits: self.format.image_bits,
        };
        let mut passes = Passes {
            lister: &self,
            format: self.format,
            find,
            space: layout.space,
            kept: Kept::new(rows, to_keep),
            pace: self.plan.pace(self.plan.groups()),
            reporter: Reporter::start(2 * u64::from(rows), place.backend(), progress)?,
        };
        passes.run(counting, 0.0..0.5)?;
        // Most lists are one block, and a GPU can be given this while it searches.
        let starts = match place {
            Place::Gpu(gpu) => {
                let mut starts = List::new(gpu, rows)?;
                // SAFETY: there is a count for each row.
                unsafe { starts.scan_of(counts.global())? };
                Some(starts)
            }
            Place::Cpu(_) => None,
        };
        let [total, longest] = order::tally(&counts, rows)?;
        passes.reporter.part_way(0.5)?;
        delivery.expect(total)?;

        // Images can give a row more pairs than there are columns.
        let columns = u64::from(self.sets.most_columns());
        let for_longest = longest.saturating_sub(columns) * in_a_pair;
        if for_longest > spare {
            (slots, passes.kept) = (None, Kept::default());
            (passes.format.capacity, counting.capacity) = (0, 0);
        }
        self.device.spare_memory(least + for_longest)?;
        let wanted = match place {
            Place::Gpu(_) if delivery.is_resident => MOST_IN_A_RESIDENT_BLOCK,
            _ if delivery.allowance.is_some() => MOST_IN_A_GATHERED_BLOCK,
            _ => MOST_IN_A_STREAMED_BLOCK,
        };
        let most = (columns + spare / in_a_pair).min(wanted).max(longest);
        let allowance = delivery.allowance;
        let mut deliver = |counted: Counted| {
            // SAFETY: the rows were counted by this pass, which the caller guarantees to be as it says.
            let block = unsafe { passes.block(counting, counted) };
            (delivery.take)(block.map_err(|error| match allowance {
                Some(allowance) => allowance.blame(total, error),
                None => error,
            })?)
        };
        let starts = starts.filter(|_| total <= most);
        match starts {
            _ if total == 0 => {}
            Some(starts) => {
                deliver(Counted {
                    indices: 0..rows,
                    starts: Array::Gpu(starts.buffer),
                    total: total as u32,
                    longest: longest as u32,
                })?;
            }
            None => {
                let (counts, mut first) = (counts.into_vec(rows as usize)?, 0);
                while first < rows {
                    let counted = Counted::first_of(place, (&counts, first), most)?;
                    first = counted.indices.end;
                    if counted.total > 0 {
                        deliver(counted)?;
                    }
                }
            }
        }
        drop(slots);
        passes.reporter.finish()
    }

    /// As many as these bytes hold, if the device has them. They only save time.
    fn slots(&mut self, bytes: u64) -> Option<Array<u64>> {
        let slots = (bytes / 8 / self.format.words_in_an_entry::<T>()).min(MOST_SLOTS);
        let affordable = (slots / u64::from(self.plan.rows.max(1))) as u32;
        self.format.capacity = self.format.capacity.min(affordable).min(FIRST_RUN);
        let words = Some(self.slot_words(self.plan.rows)).filter(|&words| words > 0);
        let slots = words.and_then(|words| self.place.allocate(words).ok());
        if slots.is_none() {
            self.format.capacity = 0;
        }
        slots
    }

    fn slot_words(&self, rows: u32) -> u64 {
        u64::from(rows) * u64::from(self.format.capacity) * self.format.words_in_an_entry::<T>()
    }

    /// For [`Listing::counts`].
    fn counts(&self, rows: u32) -> Result<Array<u32>> {
        match self.format.is_shared || self.format.offers_rows {
            true => self.place.zeros(rows as usize),
            false => self.place.allocate(rows.into()),
        }
    }
}

impl Counted {
    /// As many rows from `first` on as have at most `most` pairs, which no row has more than.
    fn first_of(place: Place, (counts, first): (&[u32], u32), most: u64) -> Result<Self> {
        let (counts, mut sum) = (&counts[first as usize..], 0);
        let fits = |&&count: &&u32| {
            sum += u64::from(count);
            sum <= most
        };
        let counts = &counts[..counts.iter().take_while(fits).count()];
        let mut total = 0;
        let starts = counts.iter().map(|&count| {
            total += count;
            total - count
        });
        Ok(Self {
            indices: first..first + counts.len() as u32,
            starts: place.holding(memory::collect(starts)?)?,
            total,
            longest: counts.iter().copied().max().unwrap_or(0),
        })
    }
}

/// Takes every packet through the columns, in steps.
struct Passes<'p, 'a, T> {
    lister: &'p Lister<'p, 'a, T>,
    /// The lister's, unless the slots have been given up.
    format: Format,
    find: &'p Find<'p, T>,
    space: Space<T>,
    kept: Kept,
    pace: Pace,
    reporter: Reporter<'p>,
}

impl<T: Simd> Passes<'_, '_, T> {
    /// # Safety
    /// `counting` is the pass that counted these rows.
    unsafe fn block(&mut self, counting: Listing<T>, counted: Counted) -> Result<Block<T>> {
        let (&Lister { place, sets, .. }, format) = (self.lister, self.format);
        let (first_index, count) = (counted.indices.start, u64::from(counted.total));
        let mut found = None;
        if counted.longest > format.capacity && !self.kept.is_complete() {
            let entries =
                found.insert(place.allocate::<u64>(count * format.words_in_an_entry::<T>())?);
            let cursors = format
                .is_shared
                .then(|| self.lister.counts(counted.indices.len() as u32));
            let cursors = cursors.transpose()?;
            let listing = Listing {
                first_index,
                end_index: counted.indices.end,
                counts: Array::global_or_none(cursors.as_ref()),
                starts: counted.starts.global(),
                found: entries.global().cast(),
                total: counted.total,
                ..counting
            };
            let share = |index: u32| 0.5 + 0.5 * f64::from(index) / f64::from(counting.end_index);
            self.run(listing, share(first_index)..share(listing.end_index))?;
        }
        let (mut block, width) = (
            Block::allocate(place, count as usize)?,
            sets.variant.pairs.width,
        );
        block.shifts = format
            .has_shifts
            .then(|| place.allocate(count * u64::from(width)))
            .transpose()?;
        let listed = Listed {
            pairs: block.pairs.global().cast(),
            distances: block.distances.global(),
            shifts: Array::global_or_none(block.shifts.as_ref()),
            systems: self.space.systems,
            unwrappings: sets
                .placed
                .as_ref()
                .map_or([Global::NONE; 2], |it| it.unwrappings),
            width,
            image_bits: format.image_bits,
            takes_roots: format.takes_roots,
        };
        let slots = counting
            .found
            .cast()
            .skip(self.lister.slot_words(first_index));
        let entries = (Array::global_or_none(found.as_ref()), slots, &self.kept);
        // SAFETY: each row's entries are in its slots or kept, or else have just been found. The block has room.
        unsafe {
            match format.is_wide {
                true => order::in_order::<T, f64>(place, (entries, format), &counted, listed),
                false => order::in_order::<T, T>(place, (entries, format), &counted, listed),
            }
        }?;
        Ok(block)
    }

    /// `shares` is its part of the whole job. It does not wait for its last step.
    fn run(&mut self, listing: Listing<T>, shares: Range<f64>) -> Result<()> {
        let &Lister { place, plan, .. } = self.lister;
        let (groups, mut done) = (plan.groups(), 0);
        while done < groups {
            let count = self.pace.start().min(groups - done);
            (self.find)(
                self.space,
                (listing, &self.kept),
                plan.rows_of(done..done + count),
            )?;
            done += count;
            if done < groups || matches!(place, Place::Cpu(_)) {
                place.wait()?;
                self.pace.finish(count);
                let part = (shares.end - shares.start) * (done as f64 / groups as f64);
                self.reporter.part_way(shares.start + part)?;
            }
        }
        Ok(())
    }
}
