//! The results of a search for the K nearest, while they are filled.

use tuplewise_gpu::jobs::neighbors::nearest;

use super::Nearest;
use crate::data::place::{Array, Place};
use crate::runtime::simd::Simd;
use crate::{Result, Table};

pub(super) struct Results<T> {
    pub indices: Array<usize>,
    pub distances: Array<T>,
    rows: usize,
    pub k: usize,
}

impl<T: Simd> Results<T> {
    pub fn allocate(place: Place, rows: usize, k: usize) -> Result<Self> {
        let count = rows as u64 * k as u64;
        Ok(Self {
            indices: place.allocate(count)?,
            distances: place.allocate(count)?,
            rows,
            k,
        })
    }

    pub fn on_host(&mut self) -> (&mut [usize], &mut [T]) {
        match (&mut self.indices, &mut self.distances) {
            (Array::Host(indices, _), Array::Host(distances, _)) => (indices, distances),
            _ => unreachable!("the job runs on the CPU"),
        }
    }

    pub fn into_nearest(self) -> Nearest<T> {
        let shape = (self.rows, self.k);
        Nearest::new(
            self.indices.into_table(shape),
            self.distances.into_table(shape),
        )
    }

    pub fn for_kernels(&self) -> nearest::Results<T> {
        nearest::Results {
            indices: self.indices.global().cast(),
            distances: self.distances.global(),
            k: self.k as u32,
        }
    }
}

impl<T> Nearest<T> {
    pub(super) fn new(indices: Table<'static, usize>, distances: Table<'static, T>) -> Self {
        Self {
            indices,
            distances,
            shifts: None,
            vectors: None,
        }
    }
}

/// Of the results, and of their download unless they `stay`.
pub(super) fn bytes_of_nearest<T>(rows: usize, k: usize, stay: bool) -> u64 {
    let copies = if stay { 1 } else { 2 };
    copies * rows as u64 * (k * (size_of::<usize>() + size_of::<T>())) as u64
}
