//! Deals a table's bitmaps into the words of a [`MaskLayout`], for either back end.

pub(crate) mod resident;

use std::hint::black_box;

use tuplewise_gpu::jobs::columns::MaskLayout;

use super::piece::Piece;
use super::table::Validity;

/// The columns whose words fill a cache line.
const COLUMNS_AT_ONCE: usize = 16;

/// The rounds of a transposition: a shift, and the bits that it moves up.
const ROUNDS: [(u32, u32); 5] = [
    (16, 0x0000_ffff),
    (8, 0x00ff_00ff),
    (4, 0x0f0f_0f0f),
    (2, 0x3333_3333),
    (1, 0x5555_5555),
];

/// 32 by 32 bits.
type Square = [u32; 32];

/// Fills the start of `words` with the mask of a piece, whose columns the layout has.
#[inline(always)]
pub(crate) fn deal(validity: &Validity, piece: &Piece, layout: MaskLayout, words: &mut [u32]) {
    let lanes = layout.lanes as usize;
    let (lane_stride, column_stride) = (layout.lane_stride as usize, layout.column_stride as usize);
    let mut squares = [[0; 32]; COLUMNS_AT_ONCE];
    for first_column in piece.columns.clone().step_by(COLUMNS_AT_ONCE) {
        let squares = &mut squares[..COLUMNS_AT_ONCE.min(piece.columns.end - first_column)];
        let blocks = (0..piece.rows.len()).step_by(layout.rows_in_a_block() as usize);
        for row in blocks.flat_map(|block| (block..block + lanes).step_by(32)) {
            for (square, column) in squares.iter_mut().zip(first_column..) {
                let bitmap = validity.column(column);
                match lanes {
                    1 => square[0] = bitmap.word(piece.rows.start + row),
                    _ => *square = transposed(bitmap.words(piece.rows.start + row, lanes)),
                }
            }
            let (first, _) = layout.place(row as u64, (first_column - piece.columns.start) as u64);
            let words = &mut words[first as usize..];
            if squares.len() == COLUMNS_AT_ONCE && column_stride == 1 {
                for lane in 0..lanes.min(32) {
                    let words = &mut words[lane * lane_stride..][..COLUMNS_AT_ONCE];
                    (words.iter_mut().zip(&*squares))
                        .for_each(|(word, square)| *word = square[lane]);
                }
            } else if lanes >= 32 && lane_stride == 1 {
                for (column, square) in squares.iter().enumerate() {
                    words[column * column_stride..][..32].copy_from_slice(square);
                }
            } else {
                for (column, square) in squares.iter().enumerate() {
                    for (lane, &word) in square[..lanes.min(32)].iter().enumerate() {
                        words[column * column_stride + lane * lane_stride] = word;
                    }
                }
            }
        }
    }
}

/// Bit `i` of word `j` becomes bit `j` of word `i`.
///
/// Each round swaps the top bit of a word's number with one bit of a bit's number, and interleaves the two
/// halves, which brings the next bit to the top. So every round is the same few vector instructions.
#[inline(always)]
fn transposed(mut square: Square) -> Square {
    for (shift, low_bits) in ROUNDS {
        let mut next = [0; 32];
        for word in 0..16 {
            let swapped = (square[word] >> shift ^ square[word + 16]) & low_bits;
            next[2 * word] = square[word] ^ swapped << shift;
            next[2 * word + 1] = square[word + 16] ^ swapped;
        }
        square = next;
        // Otherwise the compiler mixes the rounds into mostly scalar code.
        black_box(&mut square);
    }
    square
}
