//! The squared norms of rows, each stored after its row. It is all inlined, to take on the caller's instruction set.

use tuplewise_gpu::math::vector::Vector;
use tuplewise_gpu::ops::metric::expansion::SquaredNorm;

/// The axes that are turned at a time, from along the rows to across them.
const AXES_AT_ONCE: usize = 32;

/// Sets the last of each row's `values` to the norm of the rest. A lane takes a row, as each step of a norm waits
/// for the last.
#[inline(always)]
pub(crate) fn find_row_norms<V: Vector>(rows: &mut [V::Scalar], values: usize) {
    let mut turned = [V::constant(0.0); AXES_AT_ONCE];
    for rows in rows.chunks_mut(V::LANES * values) {
        let mut norms = SquaredNorm::default();
        for start in (0..values - 1).step_by(AXES_AT_ONCE) {
            let turned = &mut turned[..AXES_AT_ONCE.min(values - 1 - start)];
            for (lane, row) in (0..V::LANES).zip(rows.chunks(values)) {
                for (axis, &value) in turned.iter_mut().zip(&row[start..]) {
                    axis.lanes_mut()[lane] = value;
                }
            }
            for &axis in &*turned {
                norms.include(axis);
            }
        }
        for (row, &norm) in rows.chunks_mut(values).zip(norms.value().lanes()) {
            row[values - 1] = norm;
        }
    }
}

/// The same for a panel of so many `columns`, whose last axis can be read in full.
#[inline(always)]
pub(super) fn find_panel_norms<V: Vector>(panel: &mut [V::Scalar], columns: usize, values: usize) {
    let mut norms = SquaredNorm::default();
    for axis in 0..values - 1 {
        norms.include(V::load(&panel[axis * columns..]));
    }
    panel[(values - 1) * columns..][..columns].copy_from_slice(&norms.value().lanes()[..columns]);
}
