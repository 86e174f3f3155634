//! The GPU schedule of `columns`: for each piece of a table, reduce its runs, and fold each column's
//! partials down to one. A table on the host streams through, a piece being staged while the last is sent.

pub(crate) mod grouped;
pub(crate) mod own;
mod stage;

use std::sync::Arc;
use std::time::Instant;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::columns::kernels::{FoldColumns, Partials, ReduceColumns};
use tuplewise_gpu::jobs::columns::{Mask, MaskLayout, Tiling, Variant};

use super::Part;
use super::pieces::{Assembly, Pieces};
use super::planes::Planes;
use crate::Result;
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::data::mask::resident::{self, ResidentMask};
use crate::data::piece::Piece;
use crate::data::resident::Resident;
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::{Buffer, Gpu, Loaded};
use crate::runtime::pipeline::pipelined;
use crate::runtime::transfer::LEAST_STAGED_BYTES;

/// A piece of a table on the GPU then takes milliseconds, and one from the host has about 32 MiB.
const MOST_WORKING_BYTES: u64 = 128 << 20;
/// From here, a copy for each plane costs less than the planes that it leaves out.
const LEAST_WORDS_COPIED_APART: usize = 1 << 13;

/// The least working memory for a part.
pub(crate) fn least_bytes(part: &Part) -> u64 {
    let band = part.table.resident().map_or(1, |_| part.width as u64);
    let piece = band.saturating_mul(bytes_for_a_column(part, tiling(part).rows()));
    piece.saturating_add(whole_mask_bytes(part))
}

/// The memory for a mask that was given to a table after its upload.
fn whole_mask_bytes(part: &Part) -> u64 {
    (part.table.resident()).map_or(0, |_| ResidentMask::working_bytes(&part.table))
}

/// A partial for each column, in at most `room` bytes of working memory.
pub(crate) fn reduce(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    room: u64,
    reporter: &mut Reporter,
) -> Result<Planes> {
    let pieces = plan(part, room);
    let kernels = Kernels {
        gpu,
        variant: part.variant,
        rows: part.rows,
        tiling: tiling(part),
        reduce: gpu.load_built_in(part.variant.constants())?,
        fold: gpu.load_built_in(part.variant.constants())?,
    };
    let mut assembly = Assembly::new(part, pieces)?;
    let mut reduce_piece = |piece: &Piece, cells: Global<u8>, column_stride: usize, mask: Mask| {
        // SAFETY: `each_piece` gives the piece's cells, from the start of a buffer or of a tile.
        let planes = unsafe { kernels.reduce(piece, cells, column_stride, mask) }?;
        assembly.push(piece, planes);
        Ok(())
    };
    each_piece(gpu, cpu, part, pieces, reporter, &mut reduce_piece)?;
    Ok(assembly.finish())
}

/// Takes a piece, its first cell, its [`ReduceColumns::column_stride`], and its mask.
type ReducePiece<'a> = dyn FnMut(&Piece, Global<u8>, usize, Mask) -> Result<()> + 'a;

/// Gives `reduce` each piece in order, on the GPU, and reports it.
fn each_piece(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    pieces: Pieces,
    reporter: &mut Reporter,
    reduce: &mut ReducePiece,
) -> Result<()> {
    let mut resumed = Instant::now();
    let mut reduce_and_report = |piece: &Piece, cells, column_stride, mask| {
        reduce(piece, cells, column_stride, mask)?;
        reporter.advance(piece.values(), resumed.elapsed())?;
        resumed = Instant::now();
        Ok(())
    };
    match part.table.resident() {
        Some(table) => in_place(cpu, table, part, pieces, &mut reduce_and_report),
        None => stream(gpu, cpu, part, pieces, &mut reduce_and_report),
    }
}

fn in_place(
    cpu: &Cpu,
    table: &Resident,
    part: &Part,
    pieces: Pieces,
    reduce: &mut ReducePiece,
) -> Result<()> {
    let by_rows = table.strides.row == part.width && table.strides.column == 1;
    let row_bytes = table.strides.row as u64 * u64::from(part.variant.element.bytes());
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
    let bytes_of = |values: u64| values * u64::from(part.variant.element.bytes());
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
    match part.state_bytes {
        // A user's result can depend on the order even of integers, so it must be the CPU's.
        Some(_) => Tiling::new(part.rows as u64),
        None => ReduceColumns::tiling(part.variant.element, part.rows as u64),
    }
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
    let (element, rows) = (part.variant.element, rows.min(part.rows as u64));
    let nodes = ReduceColumns::nodes(element, tiling(part), rows);
    let partials = (nodes + nodes.div_ceil(FoldColumns::LEAST_SHRINKAGE)) * part.partial_bytes();
    // A table on the host is staged twice there, and sent.
    let copies = part.table.resident().map_or(3, |_| 0);
    let cells = (rows * u64::from(element.bytes())).next_multiple_of(8);
    let staged = cells + mask_bytes_for_a_column(part, rows).next_multiple_of(8);
    partials + copies * staged + Assembly::bytes_for_a_column(part, tiling(part).rows())
}

fn mask_bytes_for_a_column(part: &Part, rows: u64) -> u64 {
    let words = MaskLayout::new(tiling(part).lanes, 1, false).words(rows);
    u64::from(part.variant.is_masked()) * words * size_of::<u32>() as u64
}

struct Kernels<'a> {
    gpu: &'a Arc<Gpu>,
    variant: Variant,
    rows: usize,
    tiling: Tiling,
    reduce: Loaded<'a, ReduceColumns>,
    fold: Loaded<'a, FoldColumns>,
}

impl Kernels<'_> {
    /// # Safety
    /// The piece's cells and mask lie as [`ReduceColumns`] says.
    unsafe fn reduce(
        &self,
        piece: &Piece,
        cells: Global<u8>,
        column_stride: usize,
        mask: Mask,
    ) -> Result<Planes> {
        let (element, rows) = (self.variant.element, piece.rows.len() as u64);
        let level = |nodes| Level::new(self.gpu, self.variant, piece.columns.len(), nodes);
        let mut below = level(ReduceColumns::nodes(element, self.tiling, rows))?;
        below.partials.by_nodes = (column_stride == 0).into();
        let arguments = ReduceColumns {
            cells,
            partials: below.partials,
            rows,
            first_row: piece.rows.start as u64,
            column_stride: column_stride as u64,
            tiling: self.tiling,
            mask,
        };
        // SAFETY: the caller guarantees the cells and the mask, and each level has the nodes that its kernel asks for.
        unsafe {
            launch(&self.reduce, arguments.threads(element), arguments)?;
            while below.partials.nodes > 1 {
                let above = level(FoldColumns::nodes_after(below.partials))?;
                let arguments = FoldColumns {
                    from: below.partials,
                    to: above.partials,
                };
                launch(&self.fold, arguments.threads(), arguments)?;
                below = above;
            }
        }
        below.download(piece.rows.len() == self.rows)
    }
}

/// The buffer behind some [`Partials`].
struct Level {
    buffer: Buffer,
    variant: Variant,
    partials: Partials,
}

impl Level {
    fn new(gpu: &Arc<Gpu>, variant: Variant, columns: usize, nodes: u64) -> Result<Self> {
        let columns = columns as u64;
        let buffer = gpu.allocate::<u64>(columns * nodes * u64::from(variant.planes()))?;
        let partials = Partials {
            words: buffer.global(),
            columns,
            nodes,
            by_nodes: 0,
        };
        Ok(Self {
            buffer,
            variant,
            partials,
        })
    }

    /// Its partials, which lie column by column. If they `are_final`, they may be of no use to merge.
    fn download(self, are_final: bool) -> Result<Planes> {
        let length = (self.partials.columns * self.partials.nodes) as usize;
        if !are_final || length < LEAST_WORDS_COPIED_APART {
            let mut planes = Planes::new(self.variant, length)?;
            return self.buffer.download(&mut planes.words).map(|()| planes);
        }
        let mut planes = Planes::new(self.variant.finished(), length)?;
        let kept = self.variant.planes_kept_by(planes.variant);
        for (words, plane) in planes.words.chunks_mut(length).zip(kept) {
            self.buffer.download_from(plane * length, words)?;
        }
        Ok(planes)
    }
}

/// Launches at least so many threads, if that is any.
///
/// # Safety
/// As for [`Loaded::launch`]; and the threads are no more than the words of a buffer, or so.
unsafe fn launch<K: Kernel>(kernel: &Loaded<K>, threads: u64, arguments: K) -> Result<()> {
    match threads.div_ceil(THREADS_IN_A_BLOCK.into()) {
        0 => Ok(()),
        // SAFETY: the caller guarantees that the arguments suit so many threads, which make far fewer than 2^31 blocks.
        blocks => unsafe { kernel.launch(blocks as u32, arguments) },
    }
}
