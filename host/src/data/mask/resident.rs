//! Puts a table's mask on a GPU, dealt as the kernels read it.

use std::sync::Arc;

use tuplewise_gpu::jobs::columns::kernels::ReduceColumns;
use tuplewise_gpu::jobs::columns::{Mask, MaskLayout};
use tuplewise_gpu::math::element::ElementType;
use tuplewise_gpu::ops::reduce::Summarise;

use crate::Result;
use crate::base::memory::allocate;
use crate::data::mask;
use crate::data::piece::Piece;
use crate::data::resident::Resident;
use crate::data::table::{AnyTable, Validity};
use crate::runtime::cpu::Cpu;
use crate::runtime::gpu::Buffer;
use crate::runtime::parallel;

/// Fewer do not repay a thread.
const WORDS_FOR_A_THREAD: u64 = 1 << 14;

/// The mask of a whole table that is on a GPU.
pub(crate) struct ResidentMask {
    buffer: Buffer,
    layout: MaskLayout,
}

impl ResidentMask {
    /// The copy that the table was uploaded with, or else a new one.
    pub fn new(
        cpu: &Cpu,
        validity: &Validity,
        table: &Resident,
        element: ElementType,
    ) -> Result<Arc<Self>> {
        if let Some(mask) = &validity.resident {
            return Ok(mask.clone());
        }
        let (rows, width) = table.shape;
        let layout = layout(
            element,
            table.shape,
            table.strides.column < table.strides.row,
        );
        let buffer = table.gpu().allocate::<u32>(layout.words(rows as u64))?;
        let mut words = allocate(layout.words(rows as u64) as usize)?;
        let whole = Piece {
            rows: 0..rows,
            columns: 0..width,
        };
        cpu.install(|| deal(validity, &whole, layout, &mut words));
        buffer
            .upload(&words)
            .map(|()| Arc::new(Self { buffer, layout }))
    }

    /// That of a table whose cells are `resident`, if it has a mask.
    pub fn of_table(cpu: &Cpu, table: &AnyTable, resident: &Resident) -> Result<Option<Arc<Self>>> {
        let new = |validity| Self::new(cpu, validity, resident, table.element);
        table.validity().map(new).transpose()
    }

    /// The memory that [`ResidentMask::of_table`] takes, on the host and on the GPU.
    pub fn working_bytes(table: &AnyTable) -> u64 {
        let is_new = table.validity().is_some_and(|it| it.resident.is_none());
        let words = layout(table.element, table.shape(), false).words(table.shape().0 as u64);
        2 * u64::from(is_new) * words * size_of::<u32>() as u64
    }

    pub(crate) fn global(mask: Option<&Self>) -> Mask {
        mask.map_or(Mask::NONE, |mask| Mask {
            words: mask.buffer.global(),
            layout: mask.layout,
        })
    }
}

fn layout(element: ElementType, (rows, width): (usize, usize), lies_by_rows: bool) -> MaskLayout {
    let packed = ReduceColumns::packed::<Summarise>(element);
    let lanes = ReduceColumns::tiling(packed, rows as u64).lanes;
    MaskLayout::new(lanes, width as u64, lies_by_rows)
}

/// [`mask::deal`], by the threads of the current pool.
pub(crate) fn deal(validity: &Validity, piece: &Piece, layout: MaskLayout, words: &mut [u32]) {
    let blocks = WORDS_FOR_A_THREAD.div_ceil(layout.block_stride);
    let rows = (blocks * layout.rows_in_a_block()) as usize;
    let words = &mut words[..layout.words(piece.rows.len() as u64) as usize];
    let length = (blocks * layout.block_stride) as usize;
    parallel::for_each_chunk(words, length, &|start, words| {
        let first = piece.rows.start + start / length * rows;
        let chunk = Piece {
            rows: first..piece.rows.end.min(first + rows),
            columns: piece.columns.clone(),
        };
        mask::deal(validity, &chunk, layout, words);
    });
}
