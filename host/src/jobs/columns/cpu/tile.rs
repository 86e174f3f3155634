//! One thread's work on a piece, tile by tile.

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::{MaskLayout, Tiling};
use tuplewise_gpu::ops::reduce::Cell;

use super::mask::TileMask;
use super::source::{STRIPS_IN_A_SWEEP, Source, in_order};
use super::strip::{LANES, OwnedSteps, STEPS_IN_A_BATCH, Strips};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::tree::Tree;
use crate::data::piece::Piece;
use crate::data::table::Bitmap;
use crate::jobs::columns::Part;
use crate::jobs::columns::host_table::HostTable;
use crate::runtime::simd::InstructionSet;

/// `T` has the size of the part's cells.
pub(super) struct Worker<'a, T> {
    part: &'a Part<'a>,
    tiling: Tiling,
    cells: &'a HostTable<'a, T>,
    mask: TileMask<'a>,
    strips: Strips<T>,
    sources: Vec<Source>,
    gathered: OwnedSteps<T>,
}

impl<'a, T: Cell> Worker<'a, T> {
    /// For pieces of at most `band` columns.
    pub fn new(
        instruction_set: InstructionSet,
        part: &'a Part,
        cells: &'a HostTable<T>,
        band: usize,
    ) -> Result<Self> {
        let (mut strips, runs) = Self::sizes(part, band);
        if !cells.lies_by_rows() {
            strips = 1;
        }
        Ok(Self {
            part,
            tiling: Tiling::new(part.rows as u64),
            cells,
            mask: TileMask::new(instruction_set, part, band, cells.lies_by_rows())?,
            strips: Strips::new(instruction_set, part, strips, runs)?,
            sources: allocate(strips)?,
            gathered: Zeroable::zeroed(),
        })
    }

    pub fn bytes(part: &Part, band: usize) -> u64 {
        let (strips, runs) = Self::sizes(part, band);
        (strips * size_of::<Source>() + Strips::<T>::bytes(part, strips, runs)) as u64
    }

    /// The numbers of strips and of runs.
    fn sizes(part: &Part, band: usize) -> (usize, usize) {
        let runs = Tiling::new(part.rows as u64).lanes as usize * band;
        (runs.div_ceil(LANES).min(STRIPS_IN_A_SWEEP), runs)
    }

    /// A partial for each column of the piece.
    pub fn reduce(&mut self, piece: &Piece) -> Result<Vec<u8>> {
        let (part, mut tree, tile_rows) = (self.part, Tree::new(), self.tiling.rows() as usize);
        assert!(piece.rows.end <= part.rows && piece.columns.end <= part.width);
        let merge = |earlier, later| part.loops.merged(earlier, later);
        for first in piece.rows.clone().step_by(tile_rows) {
            let tile = Piece {
                rows: first..piece.rows.end.min(first + tile_rows),
                columns: piece.columns.clone(),
            };
            // SAFETY: the tile is in the piece, which is in the table, as asserted.
            unsafe { self.reduce_runs(&tile) };
            let mut partials = allocate(tile.columns.len() * part.partial_bytes() as usize)?;
            let lanes = tile.rows.len().min(self.tiling.lanes as usize);
            self.strips
                .take(lanes, self.cells.lies_by_rows(), &mut partials);
            tree.push_by(partials, merge);
        }
        Ok(tree.take_root_by(merge).expect("it has a tile"))
    }

    /// Takes each run that has a row through a strip.
    ///
    /// # Safety
    /// The tile is in the table.
    unsafe fn reduce_runs(&mut self, tile: &Piece) {
        let lanes = self.tiling.lanes as usize;
        self.mask.move_to(tile);
        let first_rows = tile.rows.start..tile.rows.end.min(tile.rows.start + lanes);
        let mut starts = in_order(first_rows, tile.columns.clone(), self.cells.lies_by_rows());
        let in_batches = tile.rows.len() / lanes / STEPS_IN_A_BATCH * STEPS_IN_A_BATCH;
        loop {
            let have_runs =
                (self.sources.iter_mut()).map(|source| source.take(self.cells, &mut starts));
            let strips = have_runs.take_while(|&has_runs| has_runs).count();
            if strips == 0 {
                return;
            }
            for step in (0..in_batches).step_by(STEPS_IN_A_BATCH) {
                for (strip, source) in self.sources[..strips].iter().enumerate() {
                    // SAFETY: every run of the tile has the whole batches.
                    let cells =
                        unsafe { source.batch(self.cells, lanes, step, &mut self.gathered) };
                    let mask = self.mask.words(source, step);
                    self.strips
                        .add(strip, &cells, step as u32, mask, &source.places(lanes));
                }
            }
            for strip in 0..strips {
                if in_batches * lanes < tile.rows.len() {
                    // SAFETY: the tile is in the table, which the caller guarantees.
                    unsafe { self.add_rest(strip, in_batches, tile.rows.end) };
                }
                self.strips.end(strip, &self.sources[strip].places(lanes));
            }
        }
    }

    /// Adds a last batch from this step on, in which the rows from `end` on are missing.
    ///
    /// # Safety
    /// The strip's runs are in the table, which has the rows above `end`.
    unsafe fn add_rest(&mut self, strip: usize, first_step: usize, end: usize) {
        let (source, lanes) = (&self.sources[strip], self.tiling.lanes as usize);
        let (mut mask, validity) = ([0; LANES], self.part.table.validity());
        for (lane, &[row, column]) in source.starts[..source.runs].iter().enumerate() {
            let (bitmap, mut row, mut bits) =
                (Bitmap::of(validity, column), row + first_step * lanes, 0);
            for (step, cells) in self.gathered.iter_mut().enumerate() {
                if row >= end {
                    break;
                }
                // SAFETY: the row is above `end`.
                cells[lane] = unsafe { self.cells.address(row, column).read() };
                bits |= u32::from(bitmap.has(row)) << step;
                row += lanes;
            }
            mask[lane] = bits << (first_step as u32 % MaskLayout::STEPS_IN_A_WORD);
        }
        let (cells, places) = (self.gathered.each_ref(), source.places(lanes));
        self.strips
            .add(strip, &cells, first_step as u32, Some(&mask), &places);
    }
}
