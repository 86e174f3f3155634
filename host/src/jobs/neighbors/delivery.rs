//! How a search hands over the pairs within a radius: in blocks, in order, and where it found them.

use bytemuck::Pod;

use super::Within;
use crate::Result;
use crate::data::growing::Allowance;
use crate::data::place::{Array, Place};

/// Some pairs, which queued work may have yet to write.
pub(crate) struct Block<T> {
    /// Two indices for each.
    pub pairs: Array<usize>,
    pub distances: Array<T>,
    /// A row for each, if the search has found them anyway.
    pub shifts: Option<Array<i32>>,
    pub count: usize,
}

impl<T: Pod + Send + Sync> Block<T> {
    pub const BYTES_IN_A_PAIR: u64 = (size_of::<[usize; 2]>() + size_of::<T>()) as u64;

    /// Room for so many.
    pub fn allocate(place: Place, count: usize) -> Result<Self> {
        Ok(Self {
            pairs: place.allocate(2 * count as u64)?,
            distances: place.allocate(count as u64)?,
            shifts: None,
            count,
        })
    }

    pub fn on_host(pairs: Vec<usize>, distances: Vec<T>) -> Self {
        Self {
            count: distances.len(),
            pairs: Array::on_host(pairs),
            distances: Array::on_host(distances),
            shifts: None,
        }
    }
}

impl<T> Within<T> {
    /// From two indices for each distance.
    pub(super) fn new(indices: Vec<usize>, distances: Vec<T>) -> Self {
        let pairs = bytemuck::allocation::cast_slice_box(indices.into_boxed_slice());
        Self {
            pairs: pairs.into_vec(),
            distances,
            shifts: None,
            vectors: None,
        }
    }
}

/// Takes the next pairs, of which there is at least one.
pub(crate) type Take<'a, T> = dyn FnMut(Block<T>) -> Result<()> + 'a;

pub(super) struct Delivery<'a, T> {
    /// Whether the pairs are to stay on a GPU, if there is one.
    pub is_resident: bool,
    /// `None` for a stream.
    pub allowance: Option<Allowance>,
    /// What the shifts and the vectors of a pair take.
    pub extra_bytes: u64,
    pub take: &'a mut Take<'a, T>,
}

impl<T> Delivery<'_, T> {
    /// Fails at once if so many pairs would be refused in the end.
    pub fn expect(&self, pairs: u64) -> Result<()> {
        self.allowance
            .map_or(Ok(()), |allowance| allowance.check(pairs))
    }
}
