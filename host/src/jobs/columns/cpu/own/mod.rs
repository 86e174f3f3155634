//! The CPU schedule of `columns` for a user's reduction: one thread's work on a piece, tile by tile.

pub(super) mod grouped;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::{Cell, Tiling, Variant};

use super::mask::{TileMask, present};
use super::source::{STRIPS_IN_A_SWEEP, Source, in_order};
use super::{LANES, ReducePiece, STEPS_IN_A_BATCH, plan, share};
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::base::tree::Tree;
use crate::data::piece::Piece;
use crate::jobs::columns::Part;
use crate::jobs::columns::host_table::HostTable;
use crate::jobs::columns::own::assembly::Assembly;
use crate::jobs::columns::own::folding::Folding;
use crate::runtime::cpu::Cpu;
use crate::{Element, Result};

/// Gives the assembly the states of each piece, in at most `room` bytes of working memory.
pub(crate) fn fold(
    cpu: &Cpu,
    part: &Part,
    folding: &dyn Folding,
    room: u64,
    assembly: &mut Assembly,
    reporter: &mut Reporter,
) -> Result<()> {
    let fold_as = match part.table.element.bytes() {
        1 => fold_as::<u8>,
        2 => fold_as::<u16>,
        4 => fold_as::<u32>,
        _ => fold_as::<u64>,
    };
    fold_as(cpu, part, folding, room, assembly, reporter)
}

fn fold_as<T: Element + Cell>(
    cpu: &Cpu,
    part: &Part,
    folding: &dyn Folding,
    room: u64,
    assembly: &mut Assembly,
    reporter: &mut Reporter,
) -> Result<()> {
    let cells = HostTable::<T>::new(&part.table);
    let (pieces, workers) = plan(cpu, part, cells.lies_by_rows(), room);
    let workers = (0..workers).map(|_| {
        let mut worker = Worker::new(cpu, part, folding, &cells, pieces.shape.1)?;
        Ok(Box::new(move |piece: &Piece| worker.fold(piece)) as ReducePiece<Vec<u8>>)
    });
    let workers = workers.collect::<Result<_>>()?;
    share(cpu, pieces, workers, reporter, &mut |piece, states| {
        assembly.push(piece, |results| {
            results.copy_from_slice(&states);
            Ok(())
        })
    })
}

/// The memory of a worker for pieces of at most `band` columns.
pub(super) fn worker_bytes(part: &Part, band: usize) -> u64 {
    let strips = strips_in_a_tile(part, band);
    (strips.min(STRIPS_IN_A_SWEEP) * size_of::<Source>()) as u64
        + (strips * LANES) as u64 * part.partial_bytes()
}

fn strips_in_a_tile(part: &Part, band: usize) -> usize {
    (Tiling::new(part.rows as u64).lanes as usize * band).div_ceil(LANES)
}

/// `T` has the size of the cells that the reduction takes.
struct Worker<'a, T> {
    folding: &'a dyn Folding,
    state_bytes: usize,
    tiling: Tiling,
    shape: (usize, usize),
    cells: &'a HostTable<'a, T>,
    variant: Variant,
    mask: TileMask<'a>,
    sources: Vec<Source>,
    gathered: [[T; LANES]; STEPS_IN_A_BATCH],
    /// A tile's runs, in the order in which their cells lie.
    states: Vec<u8>,
}

impl<'a, T: Cell> Worker<'a, T> {
    fn new(
        cpu: &Cpu,
        part: &'a Part,
        folding: &'a dyn Folding,
        cells: &'a HostTable<T>,
        band: usize,
    ) -> Result<Self> {
        let strips = strips_in_a_tile(part, band);
        let most_sources = if cells.lies_by_rows() {
            STRIPS_IN_A_SWEEP
        } else {
            1
        };
        Ok(Self {
            folding,
            state_bytes: folding.state_bytes(),
            tiling: Tiling::new(part.rows as u64),
            shape: (part.rows, part.width),
            cells,
            variant: part.variant,
            mask: TileMask::new(cpu.instruction_set, part, band, cells.lies_by_rows())?,
            sources: allocate(strips.min(most_sources))?,
            gathered: Zeroable::zeroed(),
            states: allocate(strips * LANES * folding.state_bytes())?,
        })
    }

    /// A state for each column of the piece.
    fn fold(&mut self, piece: &Piece) -> Result<Vec<u8>> {
        assert!(piece.rows.end <= self.shape.0 && piece.columns.end <= self.shape.1);
        let (mut tree, tile_rows, folding) =
            (Tree::new(), self.tiling.rows() as usize, self.folding);
        let merge = |earlier, later| folding.merged(earlier, later);
        for first in piece.rows.clone().step_by(tile_rows) {
            let tile = Piece {
                rows: first..piece.rows.end.min(first + tile_rows),
                columns: piece.columns.clone(),
            };
            // SAFETY: the tile is in the piece, which is in the table, as asserted.
            let lanes = unsafe { self.fold_runs(&tile) };
            tree.push_by(self.merge_lanes(lanes, tile.columns.len())?, merge);
        }
        Ok(tree.take_root_by(merge).expect("it has a tile"))
    }

    /// Fills `states`, and says how many of each column's runs have a row.
    ///
    /// # Safety
    /// The tile is in the table.
    unsafe fn fold_runs(&mut self, tile: &Piece) -> usize {
        let lanes = self.tiling.lanes as usize;
        let first_rows = tile.rows.start..tile.rows.end.min(tile.rows.start + lanes);
        let mut starts = in_order(
            first_rows.clone(),
            tile.columns.clone(),
            self.cells.lies_by_rows(),
        );
        let in_batches = tile.rows.len() / lanes / STEPS_IN_A_BATCH * STEPS_IN_A_BATCH;
        self.folding.clear(&mut self.states);
        self.mask.move_to(tile);
        let strip_bytes = LANES * self.state_bytes;
        for sweep in self.states.chunks_mut(self.sources.len() * strip_bytes) {
            let sources = self.sources.iter_mut();
            let strips = sources.map(|source| source.take(self.cells, &mut starts));
            let strips = strips.take_while(|&has_runs| has_runs).count();
            let mut strip = Strip {
                folding: self.folding,
                cells: self.cells,
                variant: self.variant,
                mask: &self.mask,
                apart: lanes,
                gathered: &mut self.gathered,
            };
            for step in (0..in_batches).step_by(STEPS_IN_A_BATCH) {
                for (source, states) in self.sources[..strips]
                    .iter()
                    .zip(sweep.chunks_mut(strip_bytes))
                {
                    // SAFETY: every run of the tile has those steps.
                    unsafe { strip.add_batch(source, states, step) };
                }
            }
            for (source, states) in self.sources[..strips]
                .iter()
                .zip(sweep.chunks_mut(strip_bytes))
            {
                // SAFETY: the tile is in the table, which the caller guarantees.
                unsafe { strip.add_rest(source, states, in_batches, tile.rows.end) };
            }
        }
        first_rows.len()
    }

    /// Merges each column's runs, of which there are `lanes`, by the fixed tree.
    fn merge_lanes(&self, lanes: usize, columns: usize) -> Result<Vec<u8>> {
        let bytes = self.state_bytes;
        let mut merged = allocate(columns * bytes)?;
        if lanes == 1 {
            merged.copy_from_slice(&self.states[..columns * bytes]);
            return Ok(merged);
        }
        let (lanes_apart, columns_apart) = if self.cells.lies_by_rows() {
            (columns, 1)
        } else {
            (1, lanes)
        };
        for (column, result) in merged.chunks_mut(bytes).enumerate() {
            let state = |lane| {
                &self.states[(lane * lanes_apart + column * columns_apart) * bytes..][..bytes]
            };
            result.copy_from_slice(state(0));
            self.folding.merge_tree(result, &mut (1..lanes).map(state));
        }
        Ok(merged)
    }
}

/// Adds cells to the states of a strip, whose steps are so many rows `apart`.
struct Strip<'a, T> {
    folding: &'a dyn Folding,
    cells: &'a HostTable<'a, T>,
    variant: Variant,
    mask: &'a TileMask<'a>,
    apart: usize,
    gathered: &'a mut [[T; LANES]; STEPS_IN_A_BATCH],
}

impl<T: Cell> Strip<'_, T> {
    /// # Safety
    /// Every run has a batch of steps from this one.
    #[inline(always)]
    unsafe fn add_batch(&mut self, source: &Source, states: &mut [u8], first_step: usize) {
        // SAFETY: every run has a batch of steps from `first_step`, which the caller guarantees.
        let batch = unsafe { source.batch(self.cells, self.apart, first_step, self.gathered) };
        let steps = batch.map(|cells| cells.as_ptr().cast());
        let below = std::array::from_fn(|step| (first_step + step) * self.apart);
        let present = (!self.variant.is_plain()).then(|| {
            let words = self.mask.words(source, first_step);
            let mut present = present(self.variant, &batch, first_step as u32, words);
            present[source.runs..].fill(0);
            present
        });
        // SAFETY: each step has a cell for each run.
        unsafe {
            if source.runs == LANES || present.is_some() {
                self.folding
                    .add_batch(states, &steps, &source.starts, &below, present.as_ref());
            } else {
                // The reduction must not see the cells of spare lanes, which are not the table's.
                let starts = &source.starts[..source.runs];
                for (cells, below) in steps.into_iter().zip(below) {
                    self.folding.add_step(states, cells, starts, below);
                }
            }
        }
    }

    /// Adds what each run has from this step on, above the row `end`.
    ///
    /// # Safety
    /// The table has the rows above `end`.
    unsafe fn add_rest(
        &mut self,
        source: &Source,
        states: &mut [u8],
        first_step: usize,
        end: usize,
    ) {
        let (bytes, starts) = (states.len() / LANES, &source.starts[..source.runs]);
        let last_start = starts.iter().fold(0, |last, &[row, _]| row.max(last));
        let mut below = first_step * self.apart;
        // SAFETY: each cell is in a row above `end`.
        unsafe {
            while last_start + below < end && self.variant.is_plain() {
                let cells = &mut self.gathered[0];
                for (cell, &[row, column]) in cells.iter_mut().zip(starts) {
                    *cell = self.cells.address(row + below, column).read();
                }
                self.folding
                    .add_step(states, cells.as_ptr().cast(), starts, below);
                below += self.apart;
            }
            for (state, &[row, column]) in states.chunks_mut(bytes).zip(starts) {
                for row in (row + below..end).step_by(self.apart) {
                    let cell = self.cells.address(row, column);
                    if self.mask.column(column).has(row) && !self.variant.skips(cell.read()) {
                        self.folding
                            .add_step(state, cell.cast(), &[[row, column]], 0);
                    }
                }
            }
        }
    }
}
