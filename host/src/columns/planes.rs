//! Partials in the host's memory, laid out as kernels write them.

use tuplewise_gpu::columns::{Partial, Variant};

use crate::{Result, cpu};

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
            words: cpu::allocate(length.saturating_mul(variant.planes() as usize))?,
            length,
        })
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> Partial {
        self.variant.map_words(Partial::EMPTY, |plane, _| {
            self.words[plane as usize * self.length + number]
        })
    }

    #[inline(always)]
    pub fn set(&mut self, number: usize, partial: Partial) {
        self.variant.map_words(partial, |plane, word| {
            self.words[plane as usize * self.length + number] = word;
            word
        });
    }

    /// Merges each partial with that of the same number.
    pub fn merge(mut self, later: Self) -> Self {
        for number in 0..self.length {
            let merged = self.get(number).merge(later.get(number), self.variant);
            self.set(number, merged);
        }
        self
    }

    /// Copies all of `other`, which is not empty, to the numbers from `first` on.
    pub fn paste(&mut self, first: usize, other: &Self) {
        let planes = self.words.chunks_mut(self.length);
        for (plane, words) in planes.zip(other.words.chunks(other.length)) {
            plane[first..][..words.len()].copy_from_slice(words);
        }
    }
}
