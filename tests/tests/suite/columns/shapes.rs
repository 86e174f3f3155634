//! Every type, layout and awkward shape, against the reference.

use equipment::on_every_device;
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::{Device, Table};

use super::for_each_type;
use super::reference::{Asked, Value, reduce};
use super::sample::{Layout, Sample};

on_every_device!(
    tour,
    every_type_in_every_layout,
    rows_at_the_edges_of_batches_and_tiles,
    wide_and_short,
    cells_that_overlap,
    random_shapes,
);

/// Whole batches and ragged ends, columns that start within a word, and two passes of folding.
fn tour(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        Sample::<T>::random(301, 3, &mut Rng::with_seed(1)).check(device, &Layout::UPLOADED);
    }
    for_each_type!(of_type(device));
    Sample::<f32>::random(70_001, 5, &mut Rng::with_seed(2)).check(device, &Layout::UPLOADED);
}

fn every_type_in_every_layout(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let random = &mut Rng::with_seed(3);
        for (rows, width) in [(1, 1), (2, 5), (135, 33), (4_397, 3)] {
            Sample::<T>::random(rows, width, random).check(device, &Layout::ALL);
        }
    }
    for_each_type!(of_type(device));
}

fn rows_at_the_edges_of_batches_and_tiles(device: &Device) {
    fn around<T: Value>(device: &Device, edges: &[usize], width: usize) {
        let random = &mut Rng::with_seed(4);
        for rows in edges.iter().flat_map(|edge| edge - 1..=edge + 1) {
            Sample::<T>::random(rows, width, random).check(device, &Layout::UPLOADED);
        }
    }
    around::<f32>(device, &[8, 16, 256, 2_176, 16_384, 32_768], 2);
    around::<i64>(device, &[16_384], 2);
    around::<i16>(device, &[32, 32_768], 3);
    around::<u8>(device, &[4, 64, 131_072], 2);
}

fn wide_and_short(device: &Device) {
    let random = &mut Rng::with_seed(5);
    for (rows, width) in [(3, 8_195), (17, 1_025), (300, 129), (2_500, 31)] {
        let layouts = [Layout::ByRows, Layout::ByColumns, Layout::RowSlices];
        Sample::<f32>::random(rows, width, random).check(device, &layouts);
        Sample::<i8>::random(rows, width, random).check(device, &layouts);
    }
}

fn cells_that_overlap(device: &Device) {
    let values = Sample::<f32>::random(5_000, 1, &mut Rng::with_seed(6)).values;
    for (shape, strides) in [
        ((2_300, 35), (1, 1)),
        ((2_300, 35), (0, 1)),
        ((2_300, 3), (2, 0)),
        ((300, 2), (0, 0)),
        ((1, 40), (usize::MAX, 1)),
        ((2_300, 1), (1, usize::MAX)),
    ] {
        let cell = |row, column| values[row * strides.0 + column * strides.1];
        let expected = Sample::from_fn(shape.0, shape.1, cell).check(device, &[Layout::ByRows]);
        let table = Table::from_strides(&values, shape, strides).unwrap();
        assert_eq!(reduce(device.columns(table), Asked::ALL).unwrap(), expected);
    }
}

fn random_shapes(device: &Device) {
    fn of_type<T: Value>(device: &Device, values: usize, width: usize, random: &mut Rng) {
        let layout = random.choice(Layout::ALL).unwrap();
        Sample::<T>::random(values / width, width, random).check(device, &[layout]);
    }
    let cases = (
        0..6_000_usize,
        prop_oneof![1..4_usize, 1..70_usize],
        any::<u64>(),
    );
    let outcome =
        TestRunner::new(crate::property_config(12)).run(&cases, |(values, width, seed)| {
            let random = &mut Rng::with_seed(seed);
            for_each_type!(of_type(device, values, width, random));
            Ok(())
        });
    outcome.unwrap();
}
