//! Shares the pieces of a `columns` job among threads.

pub(crate) mod grouped;
mod listing;
mod mask;
pub(crate) mod own;
mod source;
mod strip;
mod tile;

use std::time::Instant;

use tuplewise_gpu::jobs::columns::{Cell, Tiling};
use tuplewise_gpu::with_cell;

use super::Part;
use super::host_table::HostTable;
use super::pieces::{Assembly, Pieces};
use super::planes::Planes;
use crate::base::progress::Reporter;
use crate::data::piece::Piece;
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::{Element, Result};
use mask::TileMask;
pub(crate) use strip::{LANES, STEPS_IN_A_BATCH};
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
pub(crate) fn least_bytes(part: &Part) -> u64 {
    worker_bytes(part, 1)
}

/// A partial for each column, in at most `room` bytes of working memory.
pub(crate) fn reduce(cpu: &Cpu, part: &Part, room: u64, reporter: &mut Reporter) -> Result<Planes> {
    with_cell!(part.variant.element, T => reduce_as::<T>(cpu, part, room, reporter))
}

fn reduce_as<T: Cell + Element>(
    cpu: &Cpu,
    part: &Part,
    room: u64,
    reporter: &mut Reporter,
) -> Result<Planes> {
    let cells = HostTable::<T>::new(&part.table);
    let (pieces, workers) = plan(cpu, part, cells.lies_by_rows(), room);
    let workers = (0..workers).map(|_| {
        let mut worker = Worker::new(cpu.instruction_set, part, &cells, pieces.shape.1)?;
        Ok(Box::new(move |piece: &Piece| worker.reduce(piece)) as ReducePiece<Planes>)
    });
    let (workers, mut assembly) = (
        workers.collect::<Result<_>>()?,
        Assembly::new(part, pieces)?,
    );
    share(cpu, pieces, workers, reporter, &mut |piece, planes| {
        assembly.push(piece, planes);
        Ok(())
    })?;
    Ok(assembly.finish())
}

type ReducePiece<'a, R> = Box<dyn FnMut(&Piece) -> Result<R> + Send + 'a>;

/// Gives `take` each piece's result in order. It is not compiled again for each type of cell.
fn share<R: Send>(
    cpu: &Cpu,
    pieces: Pieces,
    mut workers: Vec<ReducePiece<R>>,
    reporter: &mut Reporter,
    take: &mut dyn FnMut(&Piece, R) -> Result<()>,
) -> Result<()> {
    let step = workers.len() as u64 * PIECES_IN_A_STEP;
    for first in (0..pieces.count()).step_by(step as usize) {
        let (started, mut values) = (Instant::now(), 0);
        let numbers = first..pieces.count().min(first + step);
        let results = in_parallel(cpu, numbers, &mut workers, |number, reduce| {
            let piece = pieces.get(number);
            reduce(&piece).map(|result| (piece, result))
        });
        for result in results {
            let (piece, result) = result?;
            take(&piece, result)?;
            values += piece.values();
        }
        reporter.advance(values, started.elapsed())?;
    }
    Ok(())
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
    // Both the worker and the assembly have a tree.
    let trees = 2 * Assembly::bytes_for_a_column(part, Tiling::new(part.rows as u64).rows());
    let worker = match part.state_bytes {
        Some(_) => own::worker_bytes(part, band as usize),
        None => with_cell!(part.variant.element, T => Worker::<T>::bytes(part, band as usize)),
    };
    worker
        + TileMask::bytes(part, band as usize)
        + band * (trees + PIECES_IN_A_STEP * part.partial_bytes())
}
