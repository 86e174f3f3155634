//! Partials in the host's memory, laid out as kernels write them.

use std::cell::Cell;

use tuplewise_gpu::jobs::columns::{Partial, Variant};

use crate::Result;
use crate::base::memory;

/// An array for each word that the variant keeps, one after another.
pub(crate) struct Planes {
    pub variant: Variant,
    pub words: Vec<u64>,
    length: usize,
}

impl Planes {
    /// So many empty partials.
    pub fn new(variant: Variant, length: usize) -> Result<Self> {
        Ok(Self {
            variant,
            words: memory::allocate(length.saturating_mul(variant.planes() as usize))?,
            length,
        })
    }

    pub fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> Partial {
        self.variant.map_words(Partial::EMPTY, |plane, _| {
            // It cannot panic, so the compiler drops the words that a caller does not use.
            let word = self.words.get(plane as usize * self.length + number);
            word.copied().unwrap_or_default()
        })
    }

    #[inline(always)]
    pub fn set(&mut self, number: usize, partial: Partial) {
        self.variant.map_words(partial, |plane, word| {
            self.words[plane as usize * self.length + number] = word;
            word
        });
    }

    /// Lets several threads set partials.
    pub fn shared(&mut self) -> SharedPlanes<'_> {
        SharedPlanes {
            variant: self.variant,
            length: self.length,
            words: Disjoint::new(&mut self.words),
        }
    }

    /// Merges each partial with that of the same number.
    pub fn merge(mut self, later: Self) -> Self {
        for number in 0..self.length {
            let merged = self.get(number).merge(later.get(number), self.variant);
            self.set(number, merged);
        }
        self
    }

    /// Copies what it keeps of all of `other` to the numbers from `first` on.
    pub fn paste(&mut self, first: usize, other: &Self) {
        let kept = other.variant.planes_kept_by(self.variant);
        for (words, plane) in self.words.chunks_mut(self.length).zip(kept) {
            let from = &other.words[plane * other.length..][..other.length];
            words[first..][..other.length].copy_from_slice(from);
        }
    }
}

pub(crate) struct SharedPlanes<'a> {
    variant: Variant,
    words: Disjoint<'a, u64>,
    length: usize,
}

impl SharedPlanes<'_> {
    /// # Safety
    /// No other thread sets this one.
    #[inline(always)]
    pub unsafe fn set(&self, number: usize, partial: Partial) {
        self.variant.map_words(partial, |plane, word| {
            // SAFETY: no other thread sets this partial's words, which the caller guarantees.
            unsafe { self.words.set(plane as usize * self.length + number, word) };
            word
        });
    }
}

/// A slice in which each thread writes places of its own, which are too scattered to split it at.
pub(crate) struct Disjoint<'a, T>(&'a [Cell<T>]);

// SAFETY: it only lets values be sent in, and no two threads to one place.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Self(Cell::from_mut(values).as_slice_of_cells())
    }

    /// # Safety
    /// No other thread sets this place.
    #[inline(always)]
    pub unsafe fn set(&self, place: usize, value: T) {
        self.0[place].set(value);
    }

    /// # Safety
    /// No other thread sets the places that `values` take from `first` on.
    #[inline(always)]
    pub unsafe fn copy(&self, first: usize, values: &[T])
    where
        T: Copy,
    {
        for (place, &value) in self.0[first..][..values.len()].iter().zip(values) {
            place.set(value);
        }
    }
}
