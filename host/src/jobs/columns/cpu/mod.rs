//! Shares the pieces of a `columns` job among threads.

pub(super) mod grouped;
mod listing;
pub(super) mod loops;
mod mask;
mod source;
mod strip;
mod tile;

use std::time::Instant;

use tuplewise_gpu::jobs::columns::Tiling;
use tuplewise_gpu::ops::reduce::Cell;

use super::Part;
use super::host_table::HostTable;
use super::pieces::{Pieces, tree_bytes_for_a_column};
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::base::tree::Tree;
use crate::data::piece::Piece;
use crate::data::table::with_bits;
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::{Element, Result, Table};
use mask::TileMask;
use strip::LANES;
use tile::Worker;

/// A band's rows are then long enough to stream, and a thread's partials stay in its cache.
const WIDEST_BAND: u64 = 1024;
/// Fewer do not repay a thread.
const LEAST_VALUES_IN_A_PIECE: u64 = 1 << 17;
/// About a millisecond.
const MOST_VALUES_IN_A_PIECE: u64 = 1 << 21;
/// At the end of each step, threads idle for half a piece on average.
const PIECES_IN_A_STEP: u64 = 32;

/// The least working memory for a part.
pub(super) fn least_bytes(part: &Part) -> u64 {
    worker_bytes(part, 1)
}

/// A partial for each column, in at most `room` bytes of working memory.
pub(super) fn reduce(
    cpu: &Cpu,
    part: &Part,
    room: u64,
    reporter: &mut Reporter,
) -> Result<Vec<u8>> {
    with_bits!(&part.table.bits, |table| reduce_as(
        table, cpu, part, room, reporter
    ))
}

/// The table is the part's.
fn reduce_as<T: Cell + Element>(
    _: &Table<T>,
    cpu: &Cpu,
    part: &Part,
    room: u64,
    reporter: &mut Reporter,
) -> Result<Vec<u8>> {
    let cells = HostTable::<T>::new(&part.table);
    let (pieces, workers) = plan(cpu, part, cells.lies_by_rows(), room);
    let workers = (0..workers).map(|_| {
        let mut worker = Worker::new(cpu.instruction_set, part, &cells, pieces.shape.1)?;
        Ok(Box::new(move |piece: &Piece| worker.reduce(piece)) as ReducePiece)
    });
    share(cpu, part, pieces, workers.collect::<Result<_>>()?, reporter)
}

type ReducePiece<'a> = Box<dyn FnMut(&Piece) -> Result<Vec<u8>> + Send + 'a>;

/// Merges the pieces' results in order. It is not compiled again for each size of cell.
fn share(
    cpu: &Cpu,
    part: &Part,
    pieces: Pieces,
    mut workers: Vec<ReducePiece>,
    reporter: &mut Reporter,
) -> Result<Vec<u8>> {
    let (step, bytes) = (
        workers.len() as u64 * PIECES_IN_A_STEP,
        part.partial_bytes() as usize,
    );
    let (mut partials, mut band) = (allocate(part.width.saturating_mul(bytes))?, Tree::new());
    let merge = |earlier, later| part.loops.merged(earlier, later);
    for first in (0..pieces.count()).step_by(step as usize) {
        let (started, mut values) = (Instant::now(), 0);
        let numbers = first..pieces.count().min(first + step);
        let results = in_parallel(cpu, numbers, &mut workers, |number, reduce| {
            let piece = pieces.get(number);
            reduce(&piece).map(|result| (piece, result))
        });
        for result in results {
            let (piece, result) = result?;
            band.push_by(result, merge);
            if piece.rows.end == part.rows
                && let Some(root) = band.take_root_by(merge)
            {
                partials[piece.columns.start * bytes..][..root.len()].copy_from_slice(&root);
            }
            values += piece.values();
        }
        reporter.advance(values, started.elapsed())?;
    }
    Ok(partials)
}

/// The pieces, and the number of threads.
fn plan(cpu: &Cpu, part: &Part, lies_by_rows: bool, room: u64) -> (Pieces, u64) {
    let (threads, tile_rows) = (cpu.threads() as u64, Tiling::new(part.rows as u64).rows());
    let values = (part.values() / (threads * PIECES_IN_A_STEP))
        .clamp(LEAST_VALUES_IN_A_PIECE, MOST_VALUES_IN_A_PIECE);
    // Rows are cut short only where whole ones would leave threads idle, as they then stream less well.
    let mut band = if lies_by_rows {
        let shared_out = (part.values() / (4 * threads)).max(values);
        (shared_out / tile_rows.min(part.rows as u64)).max(4 * LANES as u64)
    } else {
        values / part.rows as u64
    };
    band = band.clamp(1, WIDEST_BAND).next_power_of_two();
    band = band.min(part.width as u64);
    while band > 1 && worker_bytes(part, band) > room {
        band = band.next_power_of_two() / 2;
    }
    let pieces = Pieces::new(part, tile_rows, values / band, band as usize);
    let affordable = room / worker_bytes(part, band);
    (pieces, threads.min(pieces.count()).min(affordable))
}

fn worker_bytes(part: &Part, band: u64) -> u64 {
    // Both the worker and the band have a tree.
    let trees = 2 * tree_bytes_for_a_column(part, Tiling::new(part.rows as u64).rows());
    // No cell is larger than this.
    Worker::<u64>::bytes(part, band as usize)
        + TileMask::bytes(part, band as usize)
        + band * (trees + PIECES_IN_A_STEP * part.partial_bytes())
}
