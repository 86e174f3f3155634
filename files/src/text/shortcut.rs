//! Shares runs of plain rows among threads.
//!
//! The buffer is cut at line ends into pieces, and each is converted straight into its place in the
//! table. A piece counts only if all before it were plain to their last row, which also shows that
//! it did not start inside a quoted cell.

use rayon::prelude::*;

use super::form::Form;
use super::plain::{PlainRows, Run};
use super::rows::Rows;
use crate::{FileFloat, Options, pages, parallel};

/// Long enough to repay waking a thread, and short enough that a buffer has one for each of many.
const PIECE_BYTES: usize = 1 << 16;

pub(super) struct Shortcut {
    pub plain: PlainRows,
    /// How far to read ahead. Work beyond a row that is not plain is lost, so this grows only with
    /// success, which keeps the time linear.
    stake: usize,
}

/// Some lines at the start of `text`, which runs on to the end of the buffer.
struct Piece<'a, 'v, T> {
    text: &'a [u8],
    lines: usize,
    values: &'v mut [T],
}

impl Shortcut {
    pub(super) fn new(form: &Form, options: &Options) -> Option<Self> {
        PlainRows::new(form, options).map(|plain| Self { plain, stake: 0 })
    }

    /// Takes rows from the start of `text` for as long as they are plain, and returns the rest.
    pub(super) fn read<'a, T: FileFloat>(
        &mut self,
        mut text: &'a [u8],
        rows: &mut Rows<T>,
    ) -> &'a [u8] {
        let values = &mut rows.values;
        let width = self.plain.values_in_a_row();
        loop {
            let (cuts, filled) = (self.cut(text), values.len());
            let lines: usize = cuts.iter().map(|&(_, lines)| lines).sum();
            if lines == 0 {
                return text;
            }
            let room = width * lines;
            pages::reserve(values, room);
            if cuts.len() == 1 {
                values.resize(filled + room, T::zeroed());
            } else {
                // The first touch of new memory is slow enough to share out too.
                values.par_extend(rayon::iter::repeat_n(T::zeroed(), room));
            }
            let runs = self.convert(text, &cuts, &mut values[filled..], rows.numbers.mark());

            let before = rows.count;
            for (run, (bytes, lines)) in runs.into_iter().zip(cuts) {
                text = &text[run.bytes..];
                self.stake += run.bytes;
                rows.count += run.rows;
                let mut cells = run.texts.iter();
                for _ in 0..run.rows {
                    rows.texts
                        .iter_mut()
                        .zip(&mut cells)
                        .for_each(|(column, cell)| column.push(cell));
                }
                rows.labels.append(&run.labels);
                rows.weights.extend(run.weights);
                if (run.bytes, run.rows) != (bytes, lines) {
                    values.truncate(filled + (rows.count - before) * width);
                    self.stake /= 2;
                    return text;
                }
            }
        }
    }

    /// The bytes and lines of each piece of the stake, which is at least a line if there is one.
    fn cut(&self, mut text: &[u8]) -> Vec<(usize, usize)> {
        let (mut cuts, mut left) = (Vec::new(), self.stake.max(1));
        while left > 0
            && let Some(end) = line_end_near(text, left.min(PIECE_BYTES))
        {
            let (piece, rest) = text.split_at(end + 1);
            let lines = memchr::memchr_iter(piece[end], piece).count();
            // Empty lines must not each claim the memory of a wide row.
            let most_rows = piece.len() / self.plain.values_in_a_row().max(1);
            cuts.push((piece.len(), lines.min(most_rows)));
            (text, left) = (rest, left.saturating_sub(piece.len()));
        }
        cuts
    }

    fn convert<T: FileFloat>(
        &self,
        mut text: &[u8],
        cuts: &[(usize, usize)],
        mut values: &mut [T],
        mark: Option<char>,
    ) -> Vec<Run> {
        let pieces = cuts.iter().map(|&(bytes, lines)| {
            let room = ..lines * self.plain.values_in_a_row();
            let values = values.split_off_mut(room).unwrap_or_default();
            let piece = Piece {
                text,
                lines,
                values,
            };
            text = &text[bytes..];
            piece
        });
        let read = |piece: Piece<T>| self.plain.read(piece.text, piece.lines, piece.values, mark);
        if cuts.len() == 1 {
            pieces.map(read).collect()
        } else {
            parallel::map(pieces, read)
        }
    }
}

/// The last byte of the line that `place` is in, or else of the last whole line.
fn line_end_near(text: &[u8], place: usize) -> Option<usize> {
    let place = place.min(text.len());
    let after = memchr::memchr2(b'\n', b'\r', &text[place..]).map(|offset| place + offset);
    let end = after.or_else(|| memchr::memrchr2(b'\n', b'\r', &text[..place]))?;
    Some(end + usize::from(text[end..].starts_with(b"\r\n")))
}
