//! Stored rows, in every size of cell, layout and window.

use std::ops::Range;

use bytemuck::Pod;
use equipment::{devices, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Element, Error};

use super::super::reference::{Lists, in_every_size};
use super::reference::*;

on_every_device!(
    tour,
    all_small_shapes,
    random_windows,
    lists_too_long_to_store,
    streams_follow_the_memory_limit,
);

#[track_caller]
fn check<T: Element + Pod>(device: &Device, shape: Shape, rows: Range<u64>) {
    let list = Lists::<T>::new(&[shape.1]).values.remove(0);
    let expected = shape.rows(rows.clone());
    let expected = Vec::from_iter(expected.iter().flatten().map(|&digit| list[digit as usize]));
    let job = || shape.of(device.product([&list])).rows(rows.clone());
    for (job, layout) in [(job(), "row"), (job().column_major(), "column")] {
        let table = job.run_resident().unwrap();
        assert_eq!(
            (table.rows() as u64, table.width()),
            (rows.end - rows.start, shape.2)
        );
        let cells = table.into_vec().unwrap();
        assert!(
            bytemuck::cast_slice::<T, u8>(&cells) == bytemuck::cast_slice::<T, u8>(&expected),
            "{shape:?}, {rows:?}, {} bytes, by {layout}",
            size_of::<T>()
        );
    }
}

/// Every path through each kernel: with a template, without one, and with heads too long for a palette. The host
/// makes a template of longer tails only for more rows, which other tests have.
fn tour(device: &Device) {
    for shape in [
        Shape(Combinations, 23, 4),
        Shape(WithReplacement, 11, 5),
        Shape(Permutations, 7, 6),
        Shape(Combinations, 301, 3),
        Shape(Permutations, 259, 3),
        Shape(Combinations, 302, 300),
    ] {
        let rows = shape.windows(7000 / shape.2 as u64).swap_remove(1);
        in_every_size!(check(device, shape, rows.clone()));
    }
}

fn all_small_shapes(device: &Device) {
    for (rule, n, k) in RULES
        .into_iter()
        .flat_map(|rule| (0..42).map(move |it| (rule, it / 7, it % 7)))
    {
        let shape = Shape(rule, n, k as usize);
        check::<u8>(device, shape, 0..shape.count());
    }
}

fn random_windows(device: &Device) {
    let mut random = Rng::with_seed(1);
    for turn in 0..48 {
        let rule = RULES[turn % 3];
        let shape = std::iter::repeat_with(|| {
            let n = [8, 24, 70, 270, 3000][random.usize(..5)];
            Shape(rule, random.u64(n / 2..n), random.usize(2..24))
        });
        let mut shape = shape.filter(|shape| {
            (2..1 << 63).contains(&u64::try_from(shape.exact_count()).unwrap_or(0))
        });
        let shape = shape.next().unwrap();
        let windows = shape.windows(random.u64(1..40_000) / shape.2 as u64 + 1);
        let rows = random.choice(windows).unwrap();
        [
            check::<u8>,
            check::<u8>,
            check::<u16>,
            check::<u32>,
            check::<f64>,
        ][turn % 5](device, shape, rows);
    }
}

/// Their digits pass 32 bits, or their rows' numbers 63.
fn lists_too_long_to_store(device: &Device) {
    for shape in [
        Shape(Combinations, 6_074_001_000, 2),
        Shape(Permutations, 1 << 32, 2),
        Shape(WithReplacement, 4_801_278, 3),
        Shape(Combinations, 67, 33),
        Shape(Permutations, 20, 20),
        Shape(WithReplacement, 3, 2000),
    ] {
        for rows in shape.windows(6000 / shape.2 as u64) {
            let job = shape.of(device.product_of_indices::<u64>([shape.1]));
            let cells = job
                .rows(rows.clone())
                .run_resident()
                .unwrap()
                .into_vec()
                .unwrap();
            assert!(
                cells == shape.rows(rows.clone()).concat(),
                "{shape:?}, {rows:?}"
            );
        }
    }
}

fn streams_follow_the_memory_limit(device: &Device) {
    let device = device.clone().with_memory_limit(12 << 10);
    for shape in [Shape(Combinations, 19, 5), Shape(Permutations, 7, 7)] {
        let (mut cells, mut blocks) = (Vec::new(), 0);
        let job = shape.of(device.product_of_indices::<u8>([shape.1]));
        job.stream(|block| {
            assert_eq!(block.first_row as usize * shape.2, cells.len());
            cells.extend(block.rows.into_vec()?.into_iter().map(u64::from));
            blocks += 1;
            Ok::<(), Error>(())
        })
        .unwrap();
        assert!(cells == shape.all().concat() && blocks > 3);
    }
}

gpu_test! {
    /// A GPU has the long tails of a large job, which the CPU finds by another table.
    fn a_gpu_stores_what_the_cpu_does() {
        let gpu = &devices::gpu();
        fn compare<T: Element + Pod>(gpu: &Device, shape: Shape) {
            let list = Lists::<T>::new(&[shape.1]).values.remove(0);
            let rows = shape.windows((300 << 20) / (shape.2 * size_of::<T>()) as u64).pop().unwrap();
            for is_column_major in [false, true] {
                let [found, expected] = [gpu, &Device::cpu()].map(|device| {
                    let job = shape.of(device.product([&list])).rows(rows.clone());
                    let table = if is_column_major { job.column_major() } else { job };
                    let table = table.run_resident().unwrap().download().unwrap();
                    // Slices are compared far faster than rows.
                    if is_column_major { table.transposed() } else { table }
                });
                let are_equal = found.as_slice().unwrap() == expected.as_slice().unwrap();
                assert!(are_equal, "{shape:?}, {} bytes", size_of::<T>());
            }
        }
        for shape in [
            Shape(Combinations, 100, 6),
            Shape(Combinations, 30, 15),
            Shape(WithReplacement, 40, 7),
            Shape(Permutations, 12, 12),
            Shape(Permutations, 50, 5),
            Shape(Combinations, 2000, 3),
        ] {
            compare::<u8>(gpu, shape);
            compare::<i16>(gpu, shape);
            compare::<i64>(gpu, shape);
        }
    }
}
