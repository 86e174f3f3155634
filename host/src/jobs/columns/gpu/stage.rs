//! Copies a piece of a table on the host to where it is sent from, closing its gaps.

use bytemuck::Pod;

use crate::Element;
use crate::data::piece::Piece;
use crate::jobs::columns::Part;
use crate::jobs::columns::host_table::HostTable;
use crate::runtime::parallel;
use crate::runtime::transfer::BYTES_FOR_A_THREAD;

/// Copies a piece to the start of a buffer that has room for it.
type Copier<'a> = Box<dyn Fn(&Piece, &mut [u64]) + Sync + 'a>;

/// Whether copies lie row by row, or else column by column; and what makes them.
pub(super) fn copier<'a>(part: &'a Part) -> (bool, Copier<'a>) {
    match part.table.element.bytes() {
        1 => copier_of::<u8>(part),
        2 => copier_of::<u16>(part),
        4 => copier_of::<u32>(part),
        _ => copier_of::<u64>(part),
    }
}

fn copier_of<'a, T: Element + Pod>(part: &'a Part) -> (bool, Copier<'a>) {
    let cells = HostTable::<T>::new(&part.table);
    let by_rows = cells.lies_by_rows();
    let copy = move |piece: &Piece, staged: &mut [u64]| {
        assert!(piece.rows.end <= part.rows && piece.columns.end <= part.width);
        let staged = &mut bytemuck::cast_slice_mut(staged)[..piece.values() as usize];
        let length = BYTES_FOR_A_THREAD / size_of::<T>();

        // SAFETY: the piece is in the table, and the chunk in the piece.
        parallel::for_each_chunk(staged, length, &|first, chunk| unsafe {
            fill(&cells, piece, first, chunk)
        });
    };
    (by_rows, Box::new(copy))
}

/// Fills `chunk` with the piece's cells from number `first` on.
///
/// # Safety
/// The table has those cells.
unsafe fn fill<T: Pod>(cells: &HostTable<T>, piece: &Piece, first: usize, mut chunk: &mut [T]) {
    let by_rows = cells.lies_by_rows();
    let (mut length, along, across) = if by_rows {
        (
            piece.columns.len(),
            cells.column_stride(),
            cells.row_stride(),
        )
    } else {
        (piece.rows.len(), cells.row_stride(), cells.column_stride())
    };
    let along = along.expect("a table lies along its slices");
    let (mut line, mut place) = (first / length, first % length);
    if across == length.checked_mul(along) {
        // Each line goes on where the last ends, so they are copied as one.
        length = usize::MAX;
    }
    while !chunk.is_empty() {
        let (row, column) = if by_rows {
            (line, place)
        } else {
            (place, line)
        };
        let from = cells.address(piece.rows.start + row, piece.columns.start + column);
        let to;
        (to, chunk) = chunk.split_at_mut(chunk.len().min(length - place));
        // SAFETY: the table has the cells that fill `chunk`, which the caller guarantees.
        unsafe {
            if along == 1 {
                to.copy_from_slice(std::slice::from_raw_parts(from, to.len()));
            } else {
                for (number, cell) in to.iter_mut().enumerate() {
                    *cell = from.add(number * along).read();
                }
            }
        }
        (line, place) = (line + 1, 0);
    }
}
