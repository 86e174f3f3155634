//! Lists rows group by group, by a counting sort.

use std::cell::Cell;

use tuplewise_gpu::jobs::columns::groups::Group;

use crate::Result;
use crate::base::memory::allocate;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

/// Fewer do not repay a thread.
const LEAST_ROWS_FOR_A_THREAD: usize = 1 << 16;

/// Takes a share's first row, its rows' groups, and its counters.
type Pass<'a> = dyn Fn(usize, &[u32], &mut [u32]) + Sync + 'a;

pub(super) struct Listing {
    /// The rows of group 0 in order, then those of group 1, and so on.
    pub rows: Vec<u32>,
    /// Each group's first place, and last the number of rows.
    pub starts: Vec<u32>,
}

impl Listing {
    /// From each row's group, of which there are `count`. On the way it takes up to 4 bytes a row.
    pub fn new(cpu: &Cpu, inverse: &[u32], count: usize) -> Result<Self> {
        let mut rows = allocate(inverse.len())?;
        let mut starts = allocate(count + 1)?;
        if count == 0 {
            return Ok(Self { rows, starts });
        }
        // Each share of the rows has a counter for every group.
        let shares = inverse.len() / count.max(LEAST_ROWS_FOR_A_THREAD);
        let share = inverse.len().div_ceil(shares.clamp(1, cpu.threads()));
        let counters = inverse.chunks(share).map(|_| allocate::<u32>(count));
        let mut counters = counters.collect::<Result<Vec<_>>>()?;
        let for_each_share = |work: &Pass, counters: &mut [Vec<u32>]| {
            let shares = counters.iter_mut().zip(inverse.chunks(share));
            let each = |(number, (counters, groups)): (usize, (&mut Vec<u32>, _))| {
                work(number * share, groups, counters);
            };
            cpu.install(|| parallel::for_each(shares.enumerate(), each));
        };

        let tally = |_, groups: &[u32], counters: &mut [u32]| {
            groups
                .iter()
                .for_each(|&group| counters[group as usize] += 1);
        };
        for_each_share(&tally, &mut counters);

        let mut place = 0;
        for (group, end) in starts[1..].iter_mut().enumerate() {
            for counters in &mut counters {
                place += std::mem::replace(&mut counters[group], place);
            }
            *end = place;
        }

        let list = Disjoint::new(&mut rows);
        let deal = |first_row: usize, groups: &[u32], places: &mut [u32]| {
            for (&group, row) in groups.iter().zip(first_row..) {
                let place = &mut places[group as usize];
                // SAFETY: the counts gave each share places of its own.
                unsafe { list.copy(*place as usize, &[row as u32]) };
                *place += 1;
            }
        };
        for_each_share(&deal, &mut counters);
        Ok(Self { rows, starts })
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn group(&self, number: usize) -> Group {
        Group {
            start: self.starts[number],
            end: self.starts[number + 1],
        }
    }
}

/// A slice in which each thread writes places of its own, which are too scattered to split it at.
pub(super) struct Disjoint<'a, T>(&'a [Cell<T>]);

// SAFETY: it only lets values be sent in, and no two threads to one place.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T: Copy> Disjoint<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Self(Cell::from_mut(values).as_slice_of_cells())
    }

    /// # Safety
    /// No other thread sets the places that `values` take from `first` on.
    #[inline(always)]
    pub unsafe fn copy(&self, first: usize, values: &[T]) {
        let places = self.0[first..][..values.len()].as_ptr().cast_mut();
        // SAFETY: they are cells of the slice, and this thread's alone, which the caller guarantees.
        unsafe { std::ptr::copy_nonoverlapping(values.as_ptr(), places.cast(), values.len()) }
    }
}
