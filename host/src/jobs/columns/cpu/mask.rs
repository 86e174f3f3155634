//! A tile's mask, dealt into its runs.

use tuplewise_gpu::jobs::columns::{MaskLayout, Tiling};

use super::source::Source;
use super::strip::LANES;
use crate::Result;
use crate::base::memory::allocate;
use crate::data::mask;
use crate::data::piece::Piece;
use crate::data::table::Validity;
use crate::jobs::columns::Part;
use crate::runtime::simd::InstructionSet;

/// A table's mask, if it has one, for the tile that a thread is at.
pub(super) struct TileMask<'a> {
    instruction_set: InstructionSet,
    validity: Option<&'a Validity<'a>>,
    lies_by_rows: bool,
    layout: MaskLayout,
    /// The tile's first row and column.
    origin: [usize; 2],
    words: Vec<u32>,
}

impl<'a> TileMask<'a> {
    /// For tiles of at most `band` columns.
    pub fn new(
        instruction_set: InstructionSet,
        part: &'a Part,
        band: usize,
        lies_by_rows: bool,
    ) -> Result<Self> {
        Ok(Self {
            instruction_set,
            validity: part.table.validity(),
            lies_by_rows,
            layout: MaskLayout::new(Tiling::new(part.rows as u64).lanes, 0, lies_by_rows),
            origin: [0; 2],
            words: allocate(Self::bytes(part, band) as usize / size_of::<u32>())?,
        })
    }

    pub fn bytes(part: &Part, band: usize) -> u64 {
        let tiling = Tiling::new(part.rows as u64);
        let words = MaskLayout::new(tiling.lanes, band as u64, false).words(tiling.rows());
        // The last strip's spare lanes read past the tile's words.
        u64::from(part.variant.is_masked()) * (words + LANES as u64) * size_of::<u32>() as u64
    }

    pub fn move_to(&mut self, tile: &Piece) {
        if let Some(validity) = self.validity {
            let columns = tile.columns.len() as u64;
            self.layout = MaskLayout::new(self.layout.lanes, columns, self.lies_by_rows);
            self.origin = [tile.rows.start, tile.columns.start];
            let layout = self.layout;
            self.instruction_set.vectorise(
                &mut self.words,
                #[inline(always)]
                move |words| mask::deal(validity, tile, layout, words),
            );
        }
    }

    /// For each run of a strip, the word that has the bit of a step that all the tile's runs have.
    #[inline(always)]
    pub fn words(&self, source: &Source, step: usize) -> Option<&[u32; LANES]> {
        self.validity?;
        let [row, column] = source.starts[0];
        let row = row - self.origin[0] + step * self.layout.lanes as usize;
        let (word, _) = self
            .layout
            .place(row as u64, (column - self.origin[1]) as u64);
        self.words[word as usize..].first_chunk()
    }
}
