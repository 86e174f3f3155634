//! A list of a product's rows on a GPU. Each call only queues its kernels, unless it says that it waits.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::block::WARPS_IN_A_BLOCK;
use tuplewise_gpu::jobs::product::kernels::kept::{By, Keys, Listed, Order, Pick, Spare};
use tuplewise_gpu::jobs::unique::MOST_ROWS;
use tuplewise_gpu::math::vector::Scalar;

use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;
use crate::{Error, Result};

/// Up to here, comparing all pairs in one launch beats the dozens of launches of a radix sort.
const MOST_ROWS_TO_COMPARE: u32 = 1024;

/// Some rows' numbers, and their values if the job has any. Both lists have one length.
pub(crate) struct RowList<T> {
    numbers: List<u64>,
    values: Option<List<T>>,
    /// No number is greater.
    greatest: u64,
    /// The order that the rows are known to be in.
    order: Option<By>,
}

impl<T: Scalar> RowList<T> {
    /// The first `count` of what a sweep stored, in no order.
    pub fn new(
        mut numbers: List<u64>,
        mut values: Option<List<T>>,
        count: u32,
        greatest: u64,
    ) -> Self {
        for length in values
            .iter_mut()
            .map(|it| &mut it.len)
            .chain([&mut numbers.len])
        {
            assert!(count <= *length);
            *length = count;
        }
        Self {
            numbers,
            values,
            greatest,
            order: None,
        }
    }

    pub fn numbers(&self) -> &List<u64> {
        &self.numbers
    }

    pub fn values(&self) -> Option<&List<T>> {
        self.values.as_ref()
    }

    pub fn into_lists(self) -> (List<u64>, Option<List<T>>) {
        (self.numbers, self.values)
    }

    /// All the rows by number, with `origin` added to each. Small numbers take fewer passes to sort.
    pub fn in_order(self, origin: u64) -> Result<Self> {
        let places = self.places(By::Number)?;
        // SAFETY: they are the list's places.
        unsafe { self.picked(Some(&places), places.len, origin, 1.0) }
    }

    /// The first `count` rows in this order.
    pub fn first(self, count: usize, by: By) -> Result<Self> {
        let count = count.min(self.numbers.len as usize) as u32;
        if self.order == Some(by) && count == self.numbers.len {
            return Ok(self);
        }
        // SAFETY: they are the list's places, and `count` is at most their number.
        let first = unsafe { self.picked(Some(&self.places(by)?), count, 0, 1.0)? };
        Ok(Self {
            order: Some(by),
            ..first
        })
    }

    /// The first `count` rows as they lie, with their values times `factor`.
    pub fn scaled(self, count: usize, factor: f64) -> Result<Self> {
        let count = count.min(self.numbers.len as usize) as u32;
        // SAFETY: the list has so many rows.
        unsafe { self.picked(None, count, 0, factor) }
    }

    /// These rows and then the others, which are of the same job.
    pub fn joined(self, others: Self) -> Result<Self> {
        assert_eq!(self.values.is_some(), others.values.is_some());
        let count = u64::from(self.numbers.len) + u64::from(others.numbers.len);
        if count > MOST_ROWS.into() {
            return Err(Error::invalid(format!(
                "a GPU can rank at most {MOST_ROWS} rows at once"
            )));
        }
        let both = self.like(count as u32, self.greatest.max(others.greatest))?;
        for (part, start) in [(&self, 0), (&others, self.numbers.len.into())] {
            let (from, whole) = (part.listed(), both.listed());
            let to = Listed {
                numbers: whole.numbers.skip(start),
                values: whole.values.skip(start),
                count: from.count,
            };
            // SAFETY: the new list has room for each part from its start.
            unsafe { part.pick(Global::NONE, to, 0, 1.0)? };
        }
        Ok(both)
    }

    /// Without the rows that have these numbers, which ascend. It waits.
    pub fn without(self, dropped: &[u64]) -> Result<Self> {
        if dropped.is_empty() {
            return Ok(self);
        }
        let (gpu, count) = (self.gpu(), self.numbers.len);
        let (dropped, flags) = (List::from_slice(gpu, dropped)?, List::new(gpu, count)?);
        let spare = Spare {
            numbers: self.numbers.global(),
            dropped: dropped.global(),
            flags: flags.global(),
            count,
            dropped_count: dropped.len,
        };
        // SAFETY: there is a flag for each number, and at least one number to drop.
        unsafe { gpu.cover(count.into(), THREADS_IN_A_BLOCK, spare)? };
        let places = Marks::new(flags)?.places()?;
        // SAFETY: they are places of flags, and so of rows.
        unsafe { self.picked(Some(&places), places.len, 0, 1.0) }
    }

    /// Each row's place in the list, in this order.
    fn places(&self, by: By) -> Result<List<u32>> {
        assert!(by == By::Number || self.values.is_some());
        let (gpu, rows) = (self.gpu(), self.listed());
        if rows.count <= MOST_ROWS_TO_COMPARE {
            let sorted = List::new(gpu, rows.count)?;
            let places = sorted.global();
            // SAFETY: there is a place and a warp for each row, and the order has its values.
            unsafe {
                gpu.cover(
                    rows.count.into(),
                    WARPS_IN_A_BLOCK,
                    Order { rows, places, by },
                )?
            };
            return Ok(sorted);
        }
        let sorted = |before: Option<List<u32>>, by, bits| {
            let keys = List::<u64>::new(gpu, rows.count)?;
            let arguments = Keys {
                rows,
                places: List::global_or_none(before.as_ref()),
                keys: keys.global(),
                by,
            };
            // SAFETY: there is a key for each row, any places are an earlier sort's, and the order has its values.
            unsafe { gpu.cover(rows.count.into(), THREADS_IN_A_BLOCK, arguments)? };
            keys.sorted(before, bits).map(|(_, places)| places)
        };
        let by_number = sorted(None, By::Number, u64::BITS - self.greatest.leading_zeros())?;
        match by {
            By::Number => Ok(by_number),
            _ => sorted(Some(by_number), by, 8 * size_of::<T>() as u32),
        }
    }

    /// # Safety
    /// There are at least `count` places, each of which is in the list; or without any, so many rows.
    unsafe fn picked(
        &self,
        places: Option<&List<u32>>,
        count: u32,
        origin: u64,
        factor: f64,
    ) -> Result<Self> {
        let picked = self.like(count, self.greatest.saturating_add(origin))?;
        // SAFETY: the caller guarantees a place for each row of the new list.
        unsafe {
            self.pick(
                List::global_or_none(places),
                picked.listed(),
                origin,
                factor,
            )?
        };
        Ok(picked)
    }

    /// # Safety
    /// As [`Pick`] says, from this list.
    unsafe fn pick(
        &self,
        places: Global<u32>,
        to: Listed<T>,
        origin: u64,
        factor: f64,
    ) -> Result<()> {
        let pick = Pick {
            from: self.listed(),
            places,
            to,
            origin,
            factor: T::from_f64(factor),
        };
        // SAFETY: the caller guarantees the places and the room.
        unsafe { self.gpu().cover(to.count.into(), THREADS_IN_A_BLOCK, pick) }
    }

    /// Room for `count` such rows.
    fn like(&self, count: u32, greatest: u64) -> Result<Self> {
        let values = self.values.as_ref().map(|_| List::new(self.gpu(), count));
        let numbers = List::new(self.gpu(), count)?;
        Ok(Self::new(numbers, values.transpose()?, count, greatest))
    }

    fn listed(&self) -> Listed<T> {
        Listed {
            numbers: self.numbers.global(),
            values: List::global_or_none(self.values.as_ref()),
            count: self.numbers.len,
        }
    }

    fn gpu(&self) -> &Arc<Gpu> {
        &self.numbers.buffer.gpu
    }
}
