//! The passes of the [spread](super) on the CPU. A thread takes a part a row at a time, so its sums fill vectors.

use std::ops::Range;

use tuplewise_gpu::jobs::distances::spread::{Parts, Pass, Scale, Whiten};

use super::ROWS_IN_A_CHUNK;
use crate::base::memory;
use crate::data::table::{Strides, View};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// The sums of each part of each set in turn.
pub(super) fn sum_parts<T: Simd>(
    cpu: &Cpu,
    sets: &[(&Table<T>, Parts)],
    pass: Pass,
    scales: &[Scale],
) -> Vec<Vec<f64>> {
    let width = scales.len();
    let parts = Vec::from_iter(sets.iter().flat_map(|&(table, parts)| {
        (0..parts.count()).map(move |number| (table.on_host(), parts.part(number)))
    }));
    let length = match pass {
        Pass::PRODUCTS => ROWS_IN_A_CHUNK,
        _ => 1 + 1024 / width,
    };
    let of_part = |number: usize| {
        let (view, Range { start, end }) = parts[number];
        let mut sums = vec![0.0; pass.sums(width as u32) as usize];
        for first in (start as usize..end as usize).step_by(length) {
            let mut chunk = load(view, first..(end as usize).min(first + length));
            match pass {
                Pass::PRODUCTS => add_products(cpu, &mut sums, &mut chunk, scales),
                _ => add_terms(pass, &mut sums, &chunk, scales),
            }
        }
        sums
    };
    cpu.install(|| parallel::map_below(parts.len(), &of_part))
}

fn add_terms(pass: Pass, sums: &mut [f64], chunk: &[f64], scales: &[Scale]) {
    for row in chunk.chunks(scales.len()) {
        for ((sum, &value), &scale) in sums.iter_mut().zip(row).zip(scales) {
            *sum = pass.merge(*sum, pass.term(scale, value));
        }
    }
}

fn add_products(cpu: &Cpu, mut sums: &mut [f64], chunk: &mut [f64], scales: &[Scale]) {
    let width = scales.len();
    for row in chunk.chunks_mut(width) {
        for (value, scale) in row.iter_mut().zip(scales) {
            *value = scale.standardised(*value);
        }
    }
    cpu.instruction_set.vectorise(
        &mut sums,
        #[inline(always)]
        |sums| {
            for (other, sums) in sums.chunks_mut(width).enumerate() {
                for row in chunk.chunks(width) {
                    let factor = row[other];
                    for (sum, &value) in sums[other..].iter_mut().zip(&row[other..]) {
                        *sum += value * factor;
                    }
                }
            }
        },
    );
}

/// As [`Whiten`].
pub(super) fn whiten<T: Simd>(
    cpu: &Cpu,
    view: &View<T>,
    matrix: &[f64],
    origin: &[f64],
) -> Result<Table<'static, T>> {
    let (rows, width) = view.shape();
    let mut values = memory::allocate::<T>(rows.saturating_mul(width))?;
    let of_chunk = |first: usize, output: &mut [T]| {
        let chunk = load(view, first / width..(first + output.len()) / width);
        let mut sums = vec![0.0; width];
        for (row, output) in chunk.chunks(width).zip(output.chunks_mut(width)) {
            sums.fill(0.0);
            cpu.instruction_set.vectorise(
                &mut sums,
                #[inline(always)]
                |sums| {
                    for ((factors, &value), &origin) in matrix.chunks(width).zip(row).zip(origin) {
                        for (sum, &factor) in sums.iter_mut().zip(factors) {
                            *sum = Whiten::<T>::add(*sum, factor, value, origin);
                        }
                    }
                },
            );
            for (cell, &sum) in output.iter_mut().zip(&sums) {
                *cell = T::from_f64(sum);
            }
        }
    };
    cpu.install(|| parallel::for_each_chunk(&mut values, ROWS_IN_A_CHUNK * width, &of_chunk));
    Ok(View::owning(values, view.shape(), Strides::row_major(width)).into_table())
}

/// The rows, one after another.
fn load<T: Simd>(view: &View<T>, rows: Range<usize>) -> Vec<f64> {
    let width = view.shape().1;
    let mut values = vec![T::zeroed(); rows.len() * width];
    view.copy_rows(rows, &mut values, Strides::row_major(width));
    values.into_iter().map(Into::into).collect()
}
