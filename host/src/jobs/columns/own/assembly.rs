//! Puts together the states of [pieces](crate::jobs::columns::pieces).

use super::folding::Folding;
use crate::Result;
use crate::base::memory::allocate;
use crate::base::tree::Tree;
use crate::data::piece::Piece;
use crate::jobs::columns::Part;

/// Takes the states of each piece in order.
pub(crate) struct Assembly<'a> {
    rows: usize,
    folding: &'a dyn Folding,
    band: Tree<Vec<u8>>,
    results: &'a mut [u8],
}

impl<'a> Assembly<'a> {
    /// `results` has room for a state for each column.
    pub fn new(part: &Part, folding: &'a dyn Folding, results: &'a mut [u8]) -> Self {
        Self {
            rows: part.rows,
            folding,
            band: Tree::new(),
            results,
        }
    }

    /// `fill` writes a state for each of the piece's columns.
    pub fn push(
        &mut self,
        piece: &Piece,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.folding.state_bytes();
        let results = &mut self.results[piece.columns.start * bytes..piece.columns.end * bytes];
        if piece.rows.len() == self.rows {
            return fill(results);
        }
        let mut states = allocate(results.len())?;
        fill(&mut states)?;
        let merge = |earlier, later| self.folding.merged(earlier, later);
        self.band.push_by(states, merge);
        if piece.rows.end == self.rows
            && let Some(states) = self.band.take_root_by(merge)
        {
            results.copy_from_slice(&states);
        }
        Ok(())
    }
}
