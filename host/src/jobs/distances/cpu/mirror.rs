//! Copies the cells right of a square's diagonal to those left of it.

use super::Output;
use crate::jobs::distances::extent::{Extent, Form};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

/// A tile passes through a buffer of this side, so that memory is read and written along rows only.
const SIDE: usize = 64;

/// Fills in those cells of a square `extent` whose images are in its rows too.
pub(crate) fn mirror<T: bytemuck::Pod + Send>(cpu: &Cpu, extent: &Extent, values: &mut [T]) {
    assert!(extent.form == Form::Square && extent.rows.end <= extent.columns);
    let (output, rows) = (Output::new(extent, values), &extent.rows);
    let band = |top: usize| {
        let mut turned = [[T::zeroed(); SIDE]; SIDE];
        let bottom = rows.end.min(top + SIDE);
        for left in (rows.start..=top).step_by(SIDE) {
            // SAFETY: all these cells are in the extent. Those right of the diagonal are only read,
            // and those left of it are written by their own band alone.
            unsafe {
                for source in left..bottom.min(left + SIDE) {
                    let cells = output.place(source as u64, 0);
                    for column in top.max(source + 1)..bottom {
                        turned[column - top][source - left] = cells.add(column).read();
                    }
                }
                for row in top..bottom {
                    let place = output.place(row as u64, left as u64);
                    place.copy_from_nonoverlapping(
                        turned[row - top].as_ptr(),
                        (row - left).min(SIDE),
                    );
                }
            }
        }
    };
    cpu.install(|| parallel::in_turn(rows.clone().step_by(SIDE), band));
}
