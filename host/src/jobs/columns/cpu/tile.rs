//! One thread's work on a piece, tile by tile.

use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::{Cell, Partial, Run, Tiling, Variant};

use super::mask::TileMask;
use super::source::{STRIPS_IN_A_SWEEP, Source, in_order};
use super::strip::{LANES, STEPS_IN_A_BATCH, Strip};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::tree::Tree;
use crate::data::piece::Piece;
use crate::jobs::columns::Part;
use crate::jobs::columns::host_table::HostTable;
use crate::jobs::columns::planes::Planes;
use crate::runtime::simd::InstructionSet;

pub(super) struct Worker<'a, T: Cell> {
    instruction_set: InstructionSet,
    variant: Variant,
    tiling: Tiling,
    shape: (usize, usize),
    cells: &'a HostTable<'a, T>,
    mask: TileMask<'a>,
    strips: Vec<Strip<T>>,
    sources: Vec<Source>,
    gathered: [[T; LANES]; STEPS_IN_A_BATCH],
    /// A tile's runs, column by column.
    partials: Vec<Partial>,
}

impl<'a, T: Cell> Worker<'a, T> {
    /// For pieces of at most `band` columns.
    pub fn new(
        instruction_set: InstructionSet,
        part: &'a Part,
        cells: &'a HostTable<T>,
        band: usize,
    ) -> Result<Self> {
        let (mut strips, partials) = Self::sizes(part, band);
        if !cells.lies_by_rows() {
            strips = 1;
        }
        Ok(Self {
            instruction_set,
            variant: part.variant,
            tiling: Tiling::new(part.rows as u64),
            shape: (part.rows, part.width),
            cells,
            mask: TileMask::new(instruction_set, part, band, cells.lies_by_rows())?,
            strips: allocate(strips)?,
            sources: allocate(strips)?,
            gathered: Zeroable::zeroed(),
            partials: allocate(partials)?,
        })
    }

    pub fn bytes(part: &Part, band: usize) -> u64 {
        let (strips, partials) = Self::sizes(part, band);
        (strips * size_of::<(Strip<T>, Source)>() + partials * size_of::<Partial>()) as u64
    }

    /// The numbers of strips and of partials.
    fn sizes(part: &Part, band: usize) -> (usize, usize) {
        let runs = Tiling::new(part.rows as u64).lanes as usize * band;
        (runs.div_ceil(LANES).min(STRIPS_IN_A_SWEEP), runs)
    }

    /// A partial for each column of the piece.
    pub fn reduce(&mut self, piece: &Piece) -> Result<Planes> {
        assert!(piece.rows.end <= self.shape.0 && piece.columns.end <= self.shape.1);
        let (mut tree, tile_rows) = (Tree::new(), self.tiling.rows() as usize);
        for first in piece.rows.clone().step_by(tile_rows) {
            let tile = Piece {
                rows: first..piece.rows.end.min(first + tile_rows),
                columns: piece.columns.clone(),
            };
            // SAFETY: the tile is in the piece, which is in the table, as asserted.
            unsafe { self.reduce_runs(&tile) };
            let planes = merge_lanes(&mut self.partials, self.tiling, tile.columns, self.variant)?;
            tree.push_by(planes, Planes::merge);
        }
        Ok(tree.take_root_by(Planes::merge).expect("it has a tile"))
    }

    /// Fills `partials`.
    ///
    /// # Safety
    /// The tile is in the table.
    unsafe fn reduce_runs(&mut self, tile: &Piece) {
        let lanes = self.tiling.lanes as usize;
        self.partials[..lanes * tile.columns.len()].fill(Partial::EMPTY);
        self.mask.move_to(tile);
        let first_rows = tile.rows.start..tile.rows.end.min(tile.rows.start + lanes);
        let mut starts = in_order(first_rows, tile.columns.clone(), self.cells.lies_by_rows());
        let batches = tile.rows.len() / lanes / STEPS_IN_A_BATCH;
        loop {
            let mut strips = 0;
            // SAFETY: the runs start in the tile, which the caller guarantees is in the table.
            while strips < self.strips.len() && unsafe { self.start_strip(strips, &mut starts) } {
                strips += 1;
            }
            if strips == 0 {
                return;
            }
            for step in (0..batches).map(|batch| batch * STEPS_IN_A_BATCH) {
                // SAFETY: the strip was just started, and every run of the tile has the whole batches.
                (0..strips).for_each(|strip| unsafe { self.add_batch(strip, step) });
            }
            // SAFETY: the strip was started in this tile.
            (0..strips).for_each(|strip| unsafe {
                self.end_strip(strip, tile, batches * STEPS_IN_A_BATCH)
            });
        }
    }

    /// Gives a strip the next runs, and says whether there were any.
    ///
    /// # Safety
    /// The table has a cell at each of the `starts`.
    unsafe fn start_strip(
        &mut self,
        number: usize,
        starts: &mut impl Iterator<Item = [usize; 2]>,
    ) -> bool {
        let (cells, source) = (self.cells, &mut self.sources[number]);
        if !source.take(cells, starts) {
            return false;
        }
        for (lane, &[row, column]) in source.starts.iter().enumerate() {
            // SAFETY: the table has a cell at each start, which the caller guarantees.
            let cell = unsafe { cells.address(row, column).read() };
            let value = self.variant.scaled(cell).value(self.variant.bias());
            self.strips[number].set(lane, Run::new(value, 0));
        }
        true
    }

    /// Adds the steps from `first_step`, which every run of the tile has.
    ///
    /// # Safety
    /// The strip was started, and the table has these steps of its runs.
    #[inline(always)]
    unsafe fn add_batch(&mut self, number: usize, first_step: usize) {
        let (source, lanes) = (&self.sources[number], self.tiling.lanes as usize);
        // SAFETY: the table has these steps of the runs, which the caller guarantees.
        let batch = unsafe { source.batch(self.cells, lanes, first_step, &mut self.gathered) };
        self.strips[number].add(
            self.instruction_set,
            self.variant,
            &batch,
            first_step as u32,
            self.mask.words(source, first_step),
        );
    }

    /// Adds what each run has after so many steps, and stores its partial.
    ///
    /// # Safety
    /// The strip was started in this tile, which is in the table.
    unsafe fn end_strip(&mut self, number: usize, tile: &Piece, steps_done: usize) {
        let (source, variant) = (&self.sources[number], self.variant);
        let lanes = self.tiling.lanes as usize;
        for (lane, &[first_row, column]) in source.starts[..source.runs].iter().enumerate() {
            let row_of = |step: u32| first_row + step as usize * lanes;
            let (mut run, mut step) = (self.strips[number].get(lane), steps_done as u32);
            while row_of(step) < tile.rows.end {
                // SAFETY: the cell is in the tile, which the caller guarantees is in the table.
                let cell = unsafe { self.cells.address(row_of(step), column).read() };
                if variant.is_plain() {
                    run.add(
                        |each| variant.has(each),
                        cell.value(variant.bias()),
                        step,
                        true,
                    );
                } else {
                    run.add_cell(
                        variant,
                        cell,
                        step,
                        self.mask.column(column).has(row_of(step)),
                    );
                }
                step += 1;
            }
            let place = (column - tile.columns.start) * lanes + (first_row - tile.rows.start);
            self.partials[place] = run.end(variant, step, |step| row_of(step) as u64);
        }
    }
}

/// Merges each column's runs by the fixed tree.
fn merge_lanes(
    partials: &mut [Partial],
    tiling: Tiling,
    columns: Range<usize>,
    variant: Variant,
) -> Result<Planes> {
    let mut planes = Planes::new(variant, columns.len())?;
    let of_each_column = partials.chunks_mut(tiling.lanes as usize);
    for (column, nodes) in of_each_column.take(columns.len()).enumerate() {
        for level in (0..tiling.lanes.ilog2()).rev() {
            for node in 0..1 << level {
                nodes[node] = nodes[2 * node].merge(nodes[2 * node + 1], variant);
            }
        }
        planes.set(column, nodes[0]);
    }
    Ok(planes)
}
