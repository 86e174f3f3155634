//! The pruned search for the pairs within a radius. It counts each row's pairs, and then finds and orders those of
//! as many rows as fit a block.

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::listing::Tally;
use tuplewise_gpu::jobs::neighbors::search::Search;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;

use super::{Pruned, cpu, gpu};
use crate::Result;
use crate::base::memory;
use crate::base::progress::{Callback, Pace, Reporter};
use crate::data::place::{Array, Place};
use crate::jobs::neighbors::delivery::{Block, Delivery};
use crate::primitives::sort::List;
use crate::primitives::traversal::{Layout, Plan};
use crate::runtime::simd::Simd;

// These bound a block's pairs, unless it is one row's. Smaller blocks would each search much of the tree for
// few rows.
const MOST_IN_A_STREAMED_BLOCK: u64 = 1 << 24;
const MOST_IN_A_GATHERED_BLOCK: u64 = 1 << 25;
/// Joining blocks would take more of a GPU's memory than finding all their pairs at once.
const MOST_IN_A_RESIDENT_BLOCK: u64 = 1 << 30;

/// Consecutive rows whose pairs have been counted, and make a block.
pub(super) struct Counted {
    /// In the caller's order.
    pub indices: Range<u32>,
    /// The place in the block of each one's first pair.
    pub starts: Array<u32>,
    /// The pairs of all, which are below 2^31, and of the row that has the most.
    pub total: u32,
    pub longest: u32,
}

impl<T: Simd> Pruned<'_, T> {
    pub fn within(
        mut self,
        radius: T,
        progress: &mut Callback,
        delivery: Delivery<T>,
    ) -> Result<()> {
        self.sets.radius = Some(radius);
        let place = self.place(delivery.is_resident)?;
        let plan = self.plan(place);
        let (rows, most) = (plan.rows, self.most_in_a_block(place, &delivery)?);
        let layout = Layout::new(place, &self.sets)?;
        let counts = place.allocate::<u32>(rows.into())?;
        let counting = FindWithin {
            search: Search {
                space: layout.space,
                power: self.power,
            },
            radius,
            first_index: 0,
            end_index: rows,
            by_row: counts.global(),
            found: Global::NONE,
        };
        let mut passes = Passes {
            search: &self,
            place,
            plan,
            pace: plan.pace(plan.groups()),
            reporter: Reporter::start(2 * u64::from(rows), place.backend(), progress)?,
        };
        // SAFETY: the layout is the search's, and there is a count for each row.
        unsafe { passes.run(counting, 0.0..0.5)? };
        let [total, longest] = match &counts {
            Array::Gpu(counts) => gpu::tally(counts, rows)?,
            Array::Host(counts, _) => {
                let each = counts.iter().map(|&count| [count.into(); 2]);
                each.fold([0; 2], Tally::merged)
            }
        };
        delivery.expect(total)?;

        let allowance = delivery.allowance;
        let mut deliver = |counted: Counted| {
            // SAFETY: the layout is the search's, and the rows were counted by this job.
            let block = unsafe { passes.block(counting, counted) };
            (delivery.take)(block.map_err(|error| match allowance {
                Some(allowance) => allowance.blame(total, error),
                None => error,
            })?)
        };
        match counts {
            _ if total == 0 => {}
            Array::Gpu(counts) if total <= most => {
                let mut starts = List::of(counts, rows);
                starts.scan()?;
                deliver(Counted {
                    indices: 0..rows,
                    starts: Array::Gpu(starts.buffer),
                    total: total as u32,
                    longest: longest as u32,
                })?;
            }
            counts => {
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
        passes.reporter.finish()
    }

    fn bytes_in_a_pair(place: Place) -> u64 {
        let (found, listed) = (size_of::<[T; 2]>() as u64, Block::<T>::BYTES_IN_A_PAIR);
        // A GPU orders long rows by way of a second copy, and frees both before a download.
        match place {
            Place::Cpu(_) => listed + found,
            Place::Gpu(_) => listed + listed.max(2 * found),
        }
    }

    /// A block has at least one row, which may have every column.
    pub(super) fn least_bytes_for_within(&self, place: Place) -> u64 {
        // A count and a start for each row, here and on the host, and the sums of the counts.
        let for_rows = 20 * u64::from(self.sets.row_count()) + 64;
        let for_pairs = u64::from(self.sets.column_count()) * Self::bytes_in_a_pair(place);
        Layout::bytes(place, &self.sets) + for_rows + for_pairs
    }

    /// The pairs that there is memory for.
    fn most_in_a_block(&self, place: Place, delivery: &Delivery<T>) -> Result<u64> {
        let spare = self
            .device
            .spare_memory(self.least_bytes_for_within(place))?;
        let longest = u64::from(self.sets.column_count());
        let affordable = longest + spare / Self::bytes_in_a_pair(place);
        let wanted = match place {
            Place::Gpu(_) if delivery.is_resident => MOST_IN_A_RESIDENT_BLOCK,
            _ if delivery.allowance.is_some() => MOST_IN_A_GATHERED_BLOCK,
            _ => MOST_IN_A_STREAMED_BLOCK,
        };
        Ok(affordable.min(wanted).max(longest))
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

/// Takes every packet through the tree, in steps.
struct Passes<'p, 'a, T> {
    search: &'p Pruned<'a, T>,
    place: Place<'p>,
    plan: Plan,
    pace: Pace,
    reporter: Reporter<'p>,
}

impl<T: Simd> Passes<'_, '_, T> {
    /// # Safety
    /// `counting` has the search's layout, and is the job that counted these rows.
    unsafe fn block(&mut self, counting: FindWithin<T>, counted: Counted) -> Result<Block<T>> {
        let found = self.place.allocate(counted.total.into())?;
        let job = FindWithin {
            first_index: counted.indices.start,
            end_index: counted.indices.end,
            by_row: counted.starts.global(),
            found: found.global(),
            ..counting
        };
        let rows = f64::from(self.plan.rows);
        let share = |index: u32| 0.5 + 0.5 * f64::from(index) / rows;
        // SAFETY: the rows find the columns that they were counted to have, for which there is room.
        unsafe {
            self.run(job, share(job.first_index)..share(job.end_index))?;
            match found {
                Array::Host(found, _) => cpu::in_order(&self.search.device.cpu, found, &counted),
                Array::Gpu(found) => gpu::in_order(found, &counted),
            }
        }
    }

    /// It waits. `shares` is its part of the whole job.
    ///
    /// # Safety
    /// The job has the search's layout, and room for what its rows will store.
    unsafe fn run(&mut self, job: FindWithin<T>, shares: Range<f64>) -> Result<()> {
        let (variant, groups, mut done) = (self.search.variant(), self.plan.groups(), 0);
        while done < groups {
            let count = self.pace.start().min(groups - done);
            let rows = self.plan.rows_of(done..done + count);
            // SAFETY: the layout is for this variant, and there is room, which the caller guarantees.
            unsafe {
                match self.place {
                    Place::Cpu(cpu) => cpu::within(cpu, variant, job, rows),
                    Place::Gpu(gpu) => gpu::within(gpu, variant, job, rows)?,
                }
            }
            self.place.wait()?;
            self.pace.finish(count);
            done += count;
            let part = (shares.end - shares.start) * (done as f64 / groups as f64);
            self.reporter.part_way(shares.start + part)?;
        }
        Ok(())
    }
}
