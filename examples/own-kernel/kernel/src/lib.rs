//! A kernel written by hand, with one of tuplewise's index maps. Only the GPU's target compiles it.

#![no_std]
#![cfg(target_arch = "nvptx64")]
#![feature(stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

use tuplewise_gpu::index::Triangle;

/// For each pair `i < j` of lattice points, whether no other lies between them.
///
/// # Safety
/// There are `count` points and room for a flag for each pair, and a thread is launched for each.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn flag_visible(
    points: *const [u32; 2],
    count: u64,
    flags: *mut bool,
) {
    // SAFETY: this is a thread of a kernel, and the caller promises the rest.
    unsafe {
        let k = _block_idx_x() as u64 * _block_dim_x() as u64 + _thread_idx_x() as u64;
        let Some((i, j)) = Triangle::new(count).and_then(|pairs| pairs.pair(k)) else {
            return;
        };
        let ([x, y], [other_x, other_y]) = (*points.add(i as usize), *points.add(j as usize));
        let (mut divisor, mut rest) = (x.abs_diff(other_x), y.abs_diff(other_y));
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        *flags.add(k as usize) = divisor == 1;
    }
}
