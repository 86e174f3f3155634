//! Groups of every size and order, against the reference.

use std::collections::HashMap;
use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::reductions::{ArgMax, Count, Min, Sum, Var};
use tuplewise::{ColumnsByKey, Device, Element, Error, MixedTable, Table};

use super::control::assert_complete;
use super::for_each_type;
use super::reference::{Asked, Statistics, Value, reduce_by_key};
use super::refusals::assert_refused;
use super::sample::{Layout, Sample};

on_every_device!(
    tour,
    keys_and_values_of_several_types,
    every_layout_and_order,
    groups_at_the_edges_of_runs,
    awkward_distributions,
    random_groups,
    a_groups_bits_depend_on_its_values_alone,
    nothing_to_group,
    keys_must_match_the_values,
    progress_and_cancellation,
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    First,
    Sorted,
    Consecutive,
}

pub const ORDERS: [Order; 3] = [Order::First, Order::Sorted, Order::Consecutive];

pub fn ordered<T: Element>(job: ColumnsByKey<T, u32>, order: Order) -> ColumnsByKey<T, u32> {
    match order {
        Order::First => job,
        Order::Sorted => job.sorted(),
        Order::Consecutive => job.consecutive(),
    }
}

/// Each group's key and rows.
pub fn groups_of(keys: &[u32], order: Order) -> Vec<(u32, Vec<usize>)> {
    let (mut groups, mut numbers) = (Vec::new(), HashMap::new());
    for (row, &key) in keys.iter().enumerate() {
        if order == Order::Consecutive && row > 0 && key != keys[row - 1] {
            numbers.clear();
        }
        let number = *numbers.entry(key).or_insert(groups.len());
        if number == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[number].1.push(row);
    }
    if order == Order::Sorted {
        groups.sort();
    }
    groups
}

impl<T: Value> Sample<T> {
    /// The keys, and each group's columns.
    pub fn reduce_by(
        &self,
        device: &Device,
        layout: Layout,
        keys: &[u32],
        order: Order,
    ) -> (Vec<u32>, Vec<Vec<Statistics>>) {
        let mut results = None;
        self.lay_out(device, layout, &mut |table| {
            let job = ordered(self.job(device, table).by(keys), order);
            results = Some(reduce_by_key(job, Asked::ALL));
        });
        results.unwrap()
    }

    /// Checks every statistic with the reference, and that each layout gives the same bits.
    pub fn check_by(&self, device: &Device, layouts: &[Layout], keys: &[u32], order: Order) {
        let what = (std::any::type_name::<T>(), self.rows, self.width, order);
        let (results, groups) = (
            self.reduce_by(device, layouts[0], keys, order),
            groups_of(keys, order),
        );
        assert!(
            results.0.iter().eq(groups.iter().map(|(key, _)| key)),
            "{what:?}"
        );
        assert_eq!(results.1.len(), groups.len());
        for (columns, (key, rows)) in results.1.iter().zip(&groups) {
            assert_eq!(columns.len(), self.width);
            for (column, result) in columns.iter().enumerate() {
                result.check(
                    &self.column(column, rows.iter().copied()),
                    &(what, key, column),
                );
            }
        }
        for &layout in &layouts[1..] {
            assert!(
                self.reduce_by(device, layout, keys, order) == results,
                "{what:?} {layout:?}"
            );
        }
    }
}

/// Key 0 has about half of the rows, and the rest share the others below `count`.
pub fn skewed_keys(rows: usize, count: u32, random: &mut Rng) -> Vec<u32> {
    (0..rows)
        .map(|_| random.u32(..2) * random.u32(..count))
        .collect()
}

/// Both ways of taking threads, sorted rows and rows in order, and two passes of folding.
fn tour(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let random = &mut Rng::with_seed(1);
        let keys = skewed_keys(1_301, 9, random);
        Sample::<T>::random(keys.len(), 2, random).check_by(
            device,
            &Layout::UPLOADED,
            &keys,
            Order::First,
        );
    }
    for_each_type!(of_type(device));
    let sample = Sample::<f32>::random(300, 1, &mut Rng::with_seed(2));
    sample.check_by(device, &[Layout::ByRows], &[5; 300], Order::Consecutive);
}

fn keys_and_values_of_several_types(device: &Device) {
    let (shops, sizes) = ([2_u8, 1, 2, 1, 2], [f32::NAN, 0.0, f32::NAN, -0.0, 1.5]);
    let values = (&[10_i64, 20, 30, 50, 70], &[0.5_f32, 4.0, 0.25, 8.0, 1.0]);
    let job = device.columns(values).by((&shops, &sizes)).sorted().ddof(0);
    let found = job.reduce((Sum, Min, ArgMax, Var)).unwrap();
    let (sum, min, argmax, var) = found.values;
    assert_eq!(
        (found.count, found.keys.0.into_vec().unwrap()),
        (3, vec![1, 2, 2])
    );
    assert_eq!(
        format!("{:?}", found.keys.1.into_vec().unwrap()),
        "[0.0, 1.5, NaN]"
    );
    assert_eq!(sum, (vec![70, 70, 40], vec![12.0, 1.0, 0.75]));
    assert_eq!(min.1, [Some(4.0), Some(1.0), Some(0.25)]);
    assert_eq!(argmax.1, [Some(3), Some(4), Some(0)]);
    assert_eq!(var.0, [Some(225.0), Some(0.0), Some(100.0)]);

    let keys = MixedTable::new().with(&shops).with(&[[true, false]; 5]);
    let found = device.columns(values).by(&keys).reduce(Count).unwrap();
    assert_eq!(
        found.keys.part::<u8>(0).unwrap().into_vec().unwrap(),
        [2, 1]
    );
    assert_eq!(found.values, (vec![3, 2], vec![3, 2]));
}

fn every_layout_and_order(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let keys = skewed_keys(700, 20, random);
    for (order, width) in ORDERS.into_iter().zip([39, 7, 1]) {
        Sample::<f32>::random(keys.len(), width, random).check_by(
            device,
            &Layout::ALL,
            &keys,
            order,
        );
    }
    fn wide<T: Value>(device: &Device, keys: &[u32], random: &mut Rng) {
        Sample::<T>::random(keys.len(), 9, random).check_by(
            device,
            &[Layout::ByRows],
            keys,
            Order::First,
        );
    }
    for_each_type!(wide(device, &keys, random));
}

fn groups_at_the_edges_of_runs(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let sizes = [
        128, 256, 1, 127, 129, 7, 8, 9, 512, 513, 511, 2_048, 2_049, 640, 3, 8_193,
    ];
    let groups = sizes.into_iter().zip(0..);
    let mut keys: Vec<u32> = groups.flat_map(|(size, key)| vec![key; size]).collect();
    let sample = Sample::<f64>::random(keys.len(), 2, random);
    sample.check_by(device, &Layout::UPLOADED, &keys, Order::Consecutive);
    random.shuffle(&mut keys);
    sample.check_by(device, &Layout::UPLOADED, &keys, Order::Sorted);
}

fn awkward_distributions(device: &Device) {
    let (random, rows) = (&mut Rng::with_seed(5), 4_200);
    let distinct = (0..rows as u32)
        .map(|row| row.wrapping_mul(0x9e37_79b9))
        .collect();
    let sample = Sample::from_fn(rows, 2, |row, column| match column {
        0 => 1e12 + random.f64(),
        _ if row % 1_100 == 900 => f64::NAN,
        _ => (row % 5) as f64,
    });
    for keys in [vec![9; rows], distinct, skewed_keys(rows, 1_000, random)] {
        for order in ORDERS {
            sample.check_by(device, &[Layout::ByRows], &keys, order);
        }
    }
}

fn random_groups(device: &Device) {
    let cases = (
        1..2_000_usize,
        1..12_usize,
        prop_oneof![1..6_u32, 1..600_u32],
        any::<u64>(),
    );
    let mut runner = TestRunner::new(crate::property_config(16));
    let outcome = runner.run(&cases, |(rows, width, count, seed)| {
        let random = &mut Rng::with_seed(seed);
        let (keys, order) = (
            skewed_keys(rows, count, random),
            random.choice(ORDERS).unwrap(),
        );
        let layout = &[random.choice(Layout::ALL).unwrap()];
        Sample::<f32>::random(rows, width, random).check_by(device, layout, &keys, order);
        Sample::<i64>::random(rows, width, random).check_by(device, layout, &keys, order);
        Ok(())
    });
    outcome.unwrap();
}

fn a_groups_bits_depend_on_its_values_alone(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let keys = skewed_keys(20_000, 4, random);
    let sample = Sample::<f64>::random(keys.len(), 8, random);
    let (key, rows) = &groups_of(&keys, Order::Sorted)[2];
    let alone = Sample::from_fn(rows.len(), 1, |row, _| sample.values[8 * rows[row] + 5]);
    let expected = alone
        .reduce_by(
            &Device::cpu(),
            Layout::ByRows,
            &vec![0; rows.len()],
            Order::First,
        )
        .1[0][0];
    for (threads, order) in [(1, Order::First), (3, Order::Sorted)] {
        let device = device.clone().with_threads(threads).unwrap();
        let (found, groups) = sample.reduce_by(&device, Layout::ByRows, &keys, order);
        let got = groups[found.iter().position(|each| each == key).unwrap()][5];
        assert_eq!((got.sum, got.var), (expected.sum, expected.var));
    }
}

fn nothing_to_group(device: &Device) {
    let no_rows: &[[f32; 2]] = &[];
    let found = device.columns(no_rows).by(&[0_u8; 0]).reduce(Sum).unwrap();
    assert_eq!(
        (found.count, found.keys.rows(), found.values),
        (0, 0, vec![vec![]; 2])
    );

    let no_columns = Table::<u8>::from_strides(&[], (3, 0), (0, 0)).unwrap();
    let found = device
        .columns(&[1_u8, 2, 4])
        .by(&no_columns)
        .reduce(Sum)
        .unwrap();
    assert_eq!(found.values, [[7]]);
    let found = device
        .columns(&no_columns)
        .by(&[5, 6, 5])
        .reduce(Sum)
        .unwrap();
    assert_eq!((found.count, found.values.len()), (2, 0));
}

fn keys_must_match_the_values(device: &Device) {
    assert_refused(
        device.columns(&[1.0, 2.0, 3.0]).by(&[1, 2]).reduce(Sum),
        "there are 2 rows of keys for 3 rows of values",
    );
    let endless = Table::from_strides(&[1_u8], (1 << 32, 1), (0, 0)).unwrap();
    assert_refused(
        device.columns(&endless).by(&endless).reduce(Sum),
        "the limit is",
    );
}

fn progress_and_cancellation(device: &Device) {
    let keys = skewed_keys(5_000, 7, &mut Rng::with_seed(7));
    let job = || device.columns((&keys, &keys, &keys)).by(&keys);
    let mut reports = Vec::new();
    let watched = job().progress(|progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    });
    assert_eq!(watched.reduce(Sum).unwrap().count, 7);
    assert_complete(&reports);
    for stop_at in &reports {
        let stopped = job().progress(|progress| match progress.done == stop_at.done {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
        assert!(matches!(stopped.reduce(Sum), Err(Error::Cancelled)));
    }
}

#[test]
fn a_refusal_states_a_size_that_is_kept_to() {
    let random = &mut Rng::with_seed(8);
    let keys = skewed_keys(10_000, 4_000, random);
    let values = Sample::<f32>::random(keys.len(), 1, random).values;
    let emulator = Emulator::new(1);
    let memory = emulator.memory();
    for device in [Device::cpu(), emulator.into_device()] {
        let (mut limit, mut refusals) = (0, 0);
        // The results' size is known only once the groups are.
        let groups = loop {
            let device = device.clone().with_memory_limit(limit);
            match device.columns(&values).by(&keys).reduce((Sum, Var)) {
                Err(Error::MemoryLimit { needed, .. }) => {
                    (limit, refusals) = (needed, refusals + 1)
                }
                other => break other.unwrap().count,
            }
            assert!(refusals <= 3);
        };
        assert_eq!(groups, groups_of(&keys, Order::First).len());
        assert!(refusals > 0 && memory.peak() as u64 <= limit && memory.in_use() == 0);
    }
}
