//! Which of a job's pieces a rank takes. That follows from their number alone, so nothing is negotiated.

use std::ops::Range;

use super::Team;
use crate::base::error::require;
use crate::{Backend, Result};

const MOST_PARTS: usize = 1 << 20;

/// One of so many consecutive parts of a range, whose lengths differ by at most one.
pub(crate) fn even_part(whole: &Range<u64>, part: usize, parts: usize) -> Range<u64> {
    let length = u128::from(whole.end - whole.start);
    let start = |part: usize| whole.start + (length * part as u128 / parts as u128) as u64;
    start(part)..start(part + 1)
}

/// Each [`even_part`].
pub(crate) fn even_parts(whole: &Range<u64>, parts: usize) -> Result<Vec<Range<u64>>> {
    require!(
        (1..=MOST_PARTS).contains(&parts),
        "the number of parts must be from 1 to {MOST_PARTS}, and is {parts}"
    );
    Ok((0..parts)
        .map(|part| even_part(whole, part, parts))
        .collect())
}

impl Team<'_> {
    /// This rank's range of so many equal pieces. It starts at a multiple of `unit`, unless it is empty.
    pub(crate) fn share(&self, pieces: u64, unit: u64, backend: Backend) -> Result<Range<u64>> {
        self.agree_on_pieces(pieces, backend)?;
        let (rank, size) = self.place();
        let units = even_part(&(0..pieces.div_ceil(unit)), rank, size);
        Ok(pieces.min(units.start * unit)..pieces.min(units.end * unit))
    }

    /// This rank's ranges of pieces whose cost varies. They are dealt out forwards and backwards in turn, so
    /// that any even number of `laps` balances a triangle, and more of them balance clusters.
    pub(crate) fn deal(
        &self,
        pieces: u64,
        laps: usize,
        backend: Backend,
    ) -> Result<Vec<Range<u64>>> {
        self.agree_on_pieces(pieces, backend)?;
        let (rank, size) = self.place();
        let laps = if size == 1 { 1 } else { laps };
        let in_lap = |lap: usize| {
            let turn = if lap.is_multiple_of(2) {
                rank
            } else {
                size - 1 - rank
            };
            even_part(&(0..pieces), lap * size + turn, laps * size)
        };
        Ok((0..laps).map(in_lap).collect())
    }

    fn agree_on_pieces(&self, pieces: u64, backend: Backend) -> Result<()> {
        self.agree(
            backend == Backend::Cpu,
            "would not all use a GPU; make each choose the CPU, or each a GPU",
        )?;
        self.agree(pieces, "have different jobs")
    }
}
