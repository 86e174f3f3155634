//! The tensor cores' product of `f64` matrices, from compute capability 9.0. A warp holds each matrix.

use super::on;

/// Adds to `sums` the dot products of 16 rows with 8 columns, over 4 axes. Each has the bits of four fused
/// multiply-adds, in the order of the axes.
///
/// | | Lane `4g + t` has |
/// |---|---|
/// | `rows` | Axis `t` of the rows `g` and `g + 8` |
/// | `column` | Axis `t` of column `g` |
/// | `sums` | The columns `2t` and `2t + 1` of row `g`, and then those of row `g + 8` |
///
/// # Safety
/// Every thread of the warp makes this same call.
#[inline(always)]
pub unsafe fn multiply_add(rows: [f64; 2], column: f64, sums: [f64; 4]) -> [f64; 4] {
    on! {
        // SAFETY: the whole warp is here, which the caller guarantees.
        gpu: unsafe {
            let [mut a, mut b, mut c, mut d] = sums;
            core::arch::asm!(
                "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 \
                 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg64) a, inout(reg64) b, inout(reg64) c, inout(reg64) d,
                in(reg64) rows[0], in(reg64) rows[1], in(reg64) column, options(nomem, nostack)
            );
            [a, b, c, d]
        },
        host: emulated(rows, column, sums),
    }
}

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn emulated(rows: [f64; 2], column: f64, mut sums: [f64; 4]) -> [f64; 4] {
    let lane = super::warp::lane_id() as usize;
    let words = bytemuck::cast([rows[0], rows[1], column, 0.0]);
    super::emulated::thread().share(words, &mut |lanes| {
        let of_lane = |lane: usize| bytemuck::cast::<_, [f64; 4]>(lanes[lane]);
        for (number, sum) in sums.iter_mut().enumerate() {
            let (row, column) = (lane / 4, lane % 4 * 2 + number % 2);
            for axis in 0..4 {
                let (u, v) = (of_lane(4 * row + axis), of_lane(4 * column + axis));
                *sum = super::float::fma_f64(u[number / 2], v[2], *sum);
            }
        }
    });
    sums
}
