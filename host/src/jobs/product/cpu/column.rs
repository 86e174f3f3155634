//! One column's values, written run by run.

use std::ops::Range;

use tuplewise_gpu::index::Place;

use crate::base::element::Bits;

pub(super) struct Column<'a, B> {
    pub place: Place,
    /// `None` for indices.
    pub list: Option<&'a [B]>,
}

impl<B: Bits> Column<'_, B> {
    pub fn value(&self, row: u64) -> B {
        let digit = self.place.digit(row);
        self.list
            .map_or(B::from_raw(digit), |list| list[digit as usize])
    }

    /// The number of rows, from this one on, that have its value.
    pub fn run_from(&self, row: u64) -> u64 {
        self.place.stride() - row % self.place.stride()
    }

    /// Writes the values from `row` on to the first of `cells`, and to every `pitch`th after it.
    pub fn write(&self, row: u64, cells: &mut [B], pitch: usize) {
        match (self.list, pitch) {
            (Some(list), 1) => self.write_with(row, cells, 1, |digits| slice(list, digits)),
            (Some(list), _) => self.write_with(row, cells, pitch, |digits| slice(list, digits)),
            (None, 1) => self.write_with(row, cells, 1, |digits| digits.map(B::from_raw)),
            (None, _) => self.write_with(row, cells, pitch, |digits| digits.map(B::from_raw)),
        }
    }

    /// Inlined, so that the loops for a pitch of 1 use vectors.
    #[inline(always)]
    fn write_with<I: Iterator<Item = B>>(
        &self,
        row: u64,
        cells: &mut [B],
        pitch: usize,
        values: impl Fn(Range<u64>) -> I,
    ) {
        let (radix, stride) = (self.place.radix(), self.place.stride());
        let count = cells.len().div_ceil(pitch);
        // SAFETY: the loops below keep the rows under `count`.
        let mut set = |row: usize, value| unsafe { *cells.get_unchecked_mut(row * pitch) = value };
        let (mut done, mut digit, mut run) = (0, self.place.digit(row), self.run_from(row));
        if radix == 1 {
            run = u64::MAX;
        }
        while done < count {
            if stride == 1 && radix > 1 {
                let length = (radix - digit).min((count - done) as u64);
                let rows = done..done + length as usize;
                done = rows.end;
                let values = values(digit..digit + length);
                rows.zip(values).for_each(|(row, value)| set(row, value));
            } else {
                for value in values(digit..radix) {
                    let end = done + run.min((count - done) as u64) as usize;
                    (done..end).for_each(|row| set(row, value));
                    (done, run) = (end, stride);
                    if done == count {
                        break;
                    }
                }
            }
            digit = 0;
        }
    }
}

fn slice<B: Copy>(list: &[B], digits: Range<u64>) -> impl Iterator<Item = B> {
    list[digits.start as usize..digits.end as usize]
        .iter()
        .copied()
}
