//! The GPU schedule of `columns`: for each piece of a table, reduce its runs, and fold each column's
//! partials down to one. A table on the host streams through, a piece being staged while the last is sent.

pub(super) mod grouped;
pub(super) mod kernels;
mod stage;

use std::sync::Arc;
use std::time::Instant;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::columns::kernels::{FoldColumns, Partials, ReduceColumns};
use tuplewise_gpu::jobs::columns::{Mask, MaskLayout, Tiling};

use super::Part;
use super::pieces::{Pieces, tree_bytes_for_a_column};
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::data::mask::resident::{self, ResidentMask};
use crate::data::piece::Piece;
use crate::data::resident::Resident;
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::pipeline::pipelined;
use crate::runtime::transfer::LEAST_STAGED_BYTES;
use kernels::Kernels;

/// A piece of a table on the GPU then takes milliseconds, and one from the host has about 32 MiB.
const MOST_WORKING_BYTES: u64 = 128 << 20;

/// The least working memory for a part.
pub(super) fn least_bytes(part: &Part) -> u64 {
    let band = part.table.resident().map_or(1, |_| part.width as u64);
    let piece = band.saturating_mul(bytes_for_a_column(part, tiling(part).rows()));
    piece.saturating_add(whole_mask_bytes(part))
}

/// The memory for a mask that was given to a table after its upload.
fn whole_mask_bytes(part: &Part) -> u64 {
    (part.table.resident()).map_or(0, |_| ResidentMask::working_bytes(&part.table))
}

/// Queues a partial for each column, in at most `room` bytes of working memory.
pub(super) fn reduce(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    kernels: &Kernels,
    room: u64,
    reporter: &mut Reporter,
) -> Result<Buffer> {
    let pieces = plan(part, room);
    let most_roots = pieces.in_a_band().ilog2() + u32::from(pieces.in_a_band() > 1);
    let bytes_of = |partials: u64| partials.saturating_mul(part.partial_bytes());
    let pass = Pass {
        gpu,
        part,
        kernels,
        pieces,
        results: gpu.allocate::<u8>(bytes_of(part.width as u64))?,
        roots: gpu.allocate::<u8>(bytes_of(pieces.shape.1 as u64 * u64::from(most_roots)))?,
    };
    let mut resumed = Instant::now();
    let mut reduce_and_report = |piece: &Piece, cells, column_stride, mask| {
        // SAFETY: `in_place` and `stream` give each piece in order, from the start of a buffer or of a tile.
        unsafe { pass.add(piece, cells, column_stride, mask) }?;
        // The wait for the results serves for the last piece.
        if (piece.rows.end, piece.columns.end) != (part.rows, part.width) {
            gpu.wait()?;
        }
        reporter.advance(piece.values(), resumed.elapsed())?;
        resumed = Instant::now();
        Ok(())
    };
    match part.table.resident() {
        Some(table) => in_place(cpu, table, part, pieces, &mut reduce_and_report),
        None => stream(gpu, cpu, part, pieces, &mut reduce_and_report),
    }?;
    Ok(pass.results)
}

/// Takes a piece, its first cell, its [`ReduceColumns::column_stride`], and its mask.
type ReducePiece<'a> = dyn FnMut(&Piece, Global<u8>, usize, Mask) -> Result<()> + 'a;

fn in_place(
    cpu: &Cpu,
    table: &Resident,
    part: &Part,
    pieces: Pieces,
    reduce: &mut ReducePiece,
) -> Result<()> {
    let by_rows = table.strides.row == part.width && table.strides.column == 1;
    let row_bytes = table.strides.row as u64 * u64::from(part.table.element.bytes());
    let mask = ResidentMask::of_table(cpu, &part.table, table)?;
    (0..pieces.count()).try_for_each(|number| {
        let piece = pieces.get(number);
        let cells = table.global().skip(piece.rows.start as u64 * row_bytes);
        reduce(
            &piece,
            cells,
            if by_rows { 0 } else { table.strides.column },
            ResidentMask::global(mask.as_deref()).skip_rows(piece.rows.start as u64),
        )
    })
}

fn stream(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    pieces: Pieces,
    reduce: &mut ReducePiece,
) -> Result<()> {
    let bytes_of = |values: u64| values * u64::from(part.table.element.bytes());
    let (by_rows, copy) = stage::copier(part);
    let layout =
        |piece: &Piece| MaskLayout::new(tiling(part).lanes, piece.columns.len() as u64, by_rows);
    // A piece's mask follows its cells, so that one transfer takes both.
    let cell_words = |piece: &Piece| bytes_of(piece.values()).div_ceil(8) as usize;
    let all_words = |piece: &Piece| {
        let mask_bytes =
            piece.columns.len() as u64 * mask_bytes_for_a_column(part, piece.rows.len() as u64);
        cell_words(piece) + mask_bytes.div_ceil(8) as usize
    };
    let words = all_words(&pieces.get(0));
    let (mut pinned, mut pageable);
    let halves: [&mut [u64]; 2] = if bytes_of(part.values()) >= LEAST_STAGED_BYTES {
        pinned = gpu.staging(words)?;
        pinned.halves()
    } else {
        pageable = allocate(2 * words)?;
        pageable.split_at_mut(words).into()
    };
    let cells = gpu.allocate::<u64>(words as u64)?;
    pipelined(
        cpu,
        &mut (0..pieces.count()).map(|number| pieces.get(number)),
        halves,
        &mut |piece, staged| {
            copy(piece, staged);
            if let Some(validity) = part.table.validity() {
                let words = bytemuck::cast_slice_mut(&mut staged[cell_words(piece)..]);
                resident::deal(validity, piece, layout(piece), words);
            }
            Ok(())
        },
        &mut |piece, staged, _| {
            cells.write(0, &staged[..all_words(piece)])?;
            let mask = Mask {
                words: cells.global::<u64>().skip(cell_words(piece) as u64).cast(),
                layout: layout(piece),
            };
            reduce(
                piece,
                cells.global(),
                if by_rows { 0 } else { piece.rows.len() },
                mask,
            )
        },
    )
}

fn tiling(part: &Part) -> Tiling {
    ReduceColumns::tiling(part.packed(), part.rows as u64)
}

/// The largest pieces that there is room for, and at least a tile.
fn plan(part: &Part, room: u64) -> Pieces {
    let tile_rows = tiling(part).rows();
    let room = (room.saturating_sub(whole_mask_bytes(part))).min(MOST_WORKING_BYTES);
    let band = match part.table.resident() {
        Some(_) => part.width as u64,
        None => (room / bytes_for_a_column(part, tile_rows)).clamp(1, part.width as u64),
    };
    let mut rows = tile_rows;
    while rows < part.rows as u64 && bytes_for_a_column(part, 2 * rows) <= room / band {
        rows *= 2;
    }
    Pieces::new(part, tile_rows, rows, band as usize)
}

/// The working memory for each column of a piece that has at most so many rows.
fn bytes_for_a_column(part: &Part, rows: u64) -> u64 {
    let (element, rows) = (part.table.element, rows.min(part.rows as u64));
    let nodes = ReduceColumns::nodes(part.packed(), tiling(part), rows);
    let partials = (nodes + nodes.div_ceil(FoldColumns::LEAST_SHRINKAGE)) * part.partial_bytes();
    // A table on the host is staged twice there, and sent.
    let copies = part.table.resident().map_or(3, |_| 0);
    let cells = (rows * u64::from(element.bytes())).next_multiple_of(8);
    let staged = cells + mask_bytes_for_a_column(part, rows).next_multiple_of(8);
    partials + copies * staged + tree_bytes_for_a_column(part, tiling(part).rows())
}

fn mask_bytes_for_a_column(part: &Part, rows: u64) -> u64 {
    let words = MaskLayout::new(tiling(part).lanes, 1, false).words(rows);
    u64::from(part.variant.is_masked()) * words * size_of::<u32>() as u64
}

/// A pass over a part.
struct Pass<'a> {
    gpu: &'a Arc<Gpu>,
    part: &'a Part<'a>,
    kernels: &'a Kernels,
    pieces: Pieces,
    /// A partial for each column.
    results: Buffer,
    /// A stack of the band's complete subtrees, with one for each set bit in the number of its pieces so far.
    roots: Buffer,
}

impl Pass<'_> {
    /// Queues the reduction of a piece, and the merges that it completes.
    ///
    /// # Safety
    /// It is the next piece, and its cells and mask lie as [`ReduceColumns`] says.
    unsafe fn add(
        &self,
        piece: &Piece,
        cells: Global<u8>,
        column_stride: usize,
        mask: Mask,
    ) -> Result<()> {
        let Self {
            gpu, part, kernels, ..
        } = *self;
        let (rows, columns, bytes) = (
            piece.rows.len() as u64,
            piece.columns.len() as u64,
            part.partial_bytes(),
        );
        let (number, is_last) = (
            piece.rows.start / self.pieces.shape.0,
            piece.rows.end == part.rows,
        );
        let stored =
            |first, nodes| Partials::new(first, (nodes, columns), true, bytes / kernels.word_bytes);
        let root = |depth: u32| self.roots.global().skip(u64::from(depth) * columns * bytes);
        let home = |depth| match is_last && depth == 0 {
            true => stored(
                self.results
                    .global()
                    .skip(piece.columns.start as u64 * bytes),
                1,
            ),
            false => stored(root(depth), 1),
        };
        let depth = number.count_ones();
        let level = |nodes: u64, by_nodes| -> Result<_> {
            if nodes == 1 {
                return Ok((home(depth), None));
            }
            let buffer = gpu.allocate::<u8>(nodes * columns * bytes)?;
            Ok((
                Partials::in_planes(buffer.global(), (nodes, columns), by_nodes),
                Some(buffer),
            ))
        };
        // SAFETY: each fold below goes from partials that were written, to as many nodes as it leaves.
        let fold = |arguments: FoldColumns| unsafe {
            (kernels.fold_columns).launch(gpu, part.variant, arguments.threads(), arguments)
        };

        let mut below = level(
            ReduceColumns::nodes(part.packed(), tiling(part), rows),
            column_stride == 0,
        )?;
        let arguments = ReduceColumns {
            cells,
            partials: below.0,
            rows,
            first_row: piece.rows.start as u64,
            first_column: piece.columns.start as u64,
            column_stride: column_stride as u64,
            tiling: tiling(part),
            mask,
        };
        // SAFETY: the caller guarantees the cells and the mask, and the level has the nodes that the kernel asks for.
        unsafe {
            (kernels.reduce_columns).launch(
                gpu,
                part.variant,
                arguments.threads(part.packed()),
                arguments,
            )?
        };
        while below.0.nodes > 1 {
            let above = level(FoldColumns::nodes_after(below.0), false)?;
            fold(FoldColumns {
                from: below.0,
                to: above.0,
            })?;
            below = above;
        }
        let merges = if is_last {
            depth
        } else {
            number.trailing_ones()
        };
        (depth - merges..depth).rev().try_for_each(|depth| {
            fold(FoldColumns {
                from: stored(root(depth), 2),
                to: home(depth),
            })
        })
    }
}
