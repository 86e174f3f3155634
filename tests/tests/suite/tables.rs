//! Every way of giving points leads to the same bits.

use equipment::emulator::Emulator;
use equipment::pairs::{Job, Kind, Points};
use equipment::{devices, on_every_device};
use fastrand::Rng;
use nalgebra::{DMatrix, Point3, Vector3};
use tuplewise::reductions::{Count, Max, Sum};
use tuplewise::terms::Distance;
use tuplewise::{Bins, Device, Element, Formula, Metric, MixedTable, Table};

use crate::pairs::refusals::assert_refused;

on_every_device!(
    layouts,
    column_major_values,
    tables_larger_than_staging,
    empty_lists,
    lists_of_any_rows,
    ragged_rows_are_refused,
    looking_at_any_layout,
    looking_at_missing_cells
);

const KIND: Kind = Kind::InverseDistance;

fn layouts(device: &Device) {
    const N: usize = 203;
    let random = &mut Rng::with_seed(1);
    let job = Job::within(Points::<f32>::random(N, 3, random).weighted(random));
    let expected = job.check(device, KIND);

    let arrays: &[[f32; 3]] = bytemuck::cast_slice(&job.points.values);
    let points: Vec<_> = arrays.iter().copied().map(Point3::from).collect();
    let vectors: Vec<_> = arrays.iter().copied().map(Vector3::from).collect();
    let rows: Vec<_> = arrays.iter().map(|row| row.to_vec()).collect();
    let tuples: Vec<_> = arrays.iter().map(|&[x, y, z]| (x, y, z)).collect();
    let matrix = DMatrix::from_fn(N, 3, |row, axis| arrays[row][axis]);
    let by_columns = matrix.transpose();
    // NaN lies between the cells, and the weights are the last column.
    let weights = job.points.weights.as_ref().unwrap();
    let padded = DMatrix::from_fn(2 * N + 1, 5, |row, column| match (row % 2, column) {
        (1, 1..4) => arrays[row / 2][column - 1],
        (1, 4) => weights[row / 2],
        _ => f32::NAN,
    });
    let view = padded.view_with_steps((1, 1), (N, 3), (1, 0));
    let weights_view = padded.view_with_steps((1, 4), (N, 1), (1, 0));

    let tables = [
        Table::from(arrays),
        Table::from(&points),
        Table::from(&vectors),
        Table::from(&rows),
        Table::from(&tuples),
        Table::from(&matrix),
        Table::from(&view),
        Table::from(&by_columns).transposed(),
        Table::from_row_slices(&rows).unwrap(),
        Table::from_columns(matrix.as_slice().chunks(N)).unwrap(),
        Table::from_strides(matrix.as_slice(), (N, 3), (1, N)).unwrap(),
        device.upload(&by_columns).unwrap().transposed(),
    ];
    let weights = [
        Table::from(weights),
        Table::from(&weights_view),
        Table::from_rows(weights, N).unwrap().transposed(),
        device
            .upload(Table::from_rows(weights, N).unwrap())
            .unwrap()
            .transposed(),
    ];
    for (table, weights) in tables.iter().zip(weights.iter().cycle()) {
        assert_eq!((table.rows(), table.width()), (N, 3));
        assert_eq!(KIND.results(device.pairs(table).weights(weights)), expected);
        let [table, weights] = [table, weights].map(|table| device.upload(table).unwrap());
        assert_eq!(
            KIND.results(device.pairs(&table).weights(&weights)),
            expected
        );
    }
}

fn column_major_values(device: &Device) {
    let table = Table::from_strides(&[0.0, 3.0, 9.0, 0.0, 4.0, 12.0], (3, 2), (1, 3)).unwrap();
    let results = Kind::Distance.results(device.pairs(table));
    assert_eq!(
        (results.sum, results.min, results.max),
        (30.0, Some(5.0), Some(15.0))
    );
}

/// A table with gaps goes to a GPU in pieces of a megabyte.
fn tables_larger_than_staging(device: &Device) {
    let (rows, width) = (151, 2000);
    let points = Points::<f64>::random(rows, width, &mut Rng::with_seed(2));
    let job = Job::between(Points::repeated(1, &vec![0.0; width]), points);
    let slices = job.others.as_ref().unwrap().values.chunks(width);
    let pairs = device.pairs_between(job.points.table(), Table::from_row_slices(slices).unwrap());
    assert_eq!(KIND.results(pairs), job.check(device, KIND));
}

fn empty_lists(device: &Device) {
    let none = device
        .upload(Table::<f64>::from_row_slices(&[[0.0; 3]; 0]).unwrap())
        .unwrap();
    for pairs in [
        device.pairs(&none),
        device.pairs_between(&none, &[[1.0, 2.0]]),
        device.pairs_between(&[[1.0, 2.0]], &none),
    ] {
        assert_eq!(pairs.reduce(Distance, (Count, Sum)).unwrap(), (0, 0.0));
    }
}

fn lists_of_any_rows(device: &Device) {
    let (first, second) = (vec![0.0, 0.0], vec![3.0, 4.0]);
    let nested = vec![first.clone(), second.clone()];
    let boxed = [first.clone(), second.clone()].map(Vec::into_boxed_slice);
    let (slices, borrowed) = ([&first[..], &second[..]], vec![&first, &second]);
    let tuples = vec![(0.0, 0.0), (3.0, 4.0)];
    for pairs in [
        device.pairs(&nested),
        device.pairs(&nested[..]),
        device.pairs(&boxed),
        device.pairs(&slices),
        device.pairs(&borrowed),
        device.pairs(&[&[0.0, 0.0], &[3.0, 4.0]]),
        device.pairs(&tuples),
        device.pairs(&[(1.0, 2.0, 0.0), (1.0, 6.0, 3.0)][..]),
        device.pairs(&[(1.0,), (6.0,)]),
    ] {
        assert_eq!(pairs.reduce(Distance, Max).unwrap(), Some(5.0));
    }
    let in_place = Table::from(&tuples).as_slice().map(<[f64]>::as_ptr);
    assert_eq!(in_place, Some(&raw const tuples[0].0));

    let widest = [(0_u8, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); 3];
    let distinct = device.unique(&widest).run().unwrap().rows;
    assert_eq!(distinct, [Vec::from_iter(0..12)]);
    let sums = device
        .columns(&vec![vec![1_i32, 2], vec![3, 4]])
        .reduce(Sum);
    assert_eq!(sums.unwrap(), [4, 6]);
    let none: Vec<Vec<f32>> = Vec::new();
    assert_eq!(device.pairs(&none).reduce(Distance, Count).unwrap(), 0);
}

fn ragged_rows_are_refused(device: &Device) {
    let (points, list) = ([[0.0, 1.0], [2.0, 5.0], [4.0, 3.0]], [1.0, 2.0, 3.0]);
    let ragged = &vec![vec![0.0, 1.0], vec![2.0, 3.0], vec![4.0]];
    let narrow = &vec![vec![0.0], vec![2.0], vec![]];
    let square = &vec![vec![1.0, 0.0], vec![1.0]];
    let (bins, charged) = (
        Bins::linear(3, 0.0..=9.0).unwrap(),
        Formula::new("r").unwrap(),
    );
    let (table, metric) = (Table::from(ragged), Metric::Euclidean);
    macro_rules! refuses {
        ($cause:literal: $($call:expr;)*) => {$(assert_refused($call, $cause);)*};
    }
    refuses! { "row 2 has 1 values, and row 0 has 2":
        device.pairs(ragged).reduce(Distance, Count);
        device.pairs(ragged).weights(&list).reduce(Distance, Sum);
        device.pairs(ragged).cutoff(1.0).per_point().reduce(Distance, Sum);
        device.pairs(ragged).gradient(Distance);
        device.pairs_between(&points, ragged).reduce(Distance, Sum);
        device.pairs(&points).attributes(ragged).reduce(&charged, Sum);
        device.distances(ragged, metric).run();
        device.distances(ragged, Metric::Mahalanobis).run();
        device.distances_between(&points, ragged, metric).run();
        device.distances(&points, &charged).attributes(ragged).run();
        device.neighbors(ragged, metric).nearest(1);
        device.neighbors_between(&points, ragged, Metric::Cosine).within(1.0);
        device.histogram(ragged, &bins).run();
        device.add_scaled(&points, 1.0, ragged);
        device.product([ragged]).run();
        device.unique(ragged).run();
        device.unique(&MixedTable::new().with(&list).with(ragged)).run();
        device.columns(ragged).reduce(Sum);
        device.columns(&list).by(ragged).reduce(Sum);
        device.upload(ragged);
        table.clone().into_vec();
        table.clone().transposed().download();
        table.clone().with_validity([None, None]);
        table.row(0);
        table.to_f32();
    }
    refuses! { "row 2 has 0 values, and row 0 has 1":
        device.pairs(&points).weights(narrow).reduce(Distance, Sum);
        device.histogram(&points, &bins).weights(narrow).run();
        device.product([narrow]).row(0);
        device.unique((&list, narrow)).run();
    }
    refuses! { "row 1 has 1 values, and row 0 has 2":
        device.distances(&points, Metric::Mahalanobis).inverse_covariance(square).run();
    }
    assert!(table.iter().flatten().all(|cell| cell.is_nan()));
    assert!(table != table.clone() && table.as_slice().is_none());
    assert!(format!("{table:?}").contains("row 2 has 1 values"));
}

fn looking_at_any_layout(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (rows, width) in [(0, 2), (1, 1), (1, 4), (5, 1), (7, 3), (13, 12)] {
        let matrix = DMatrix::from_fn(rows, width, |_, _| random.i16(..));
        let row = |row| Vec::from_iter(matrix.row(row).iter().copied());
        let nested = Vec::from_iter((0..rows).map(row));
        let (flat, spaced) = (nested.concat(), nested.join(&[-1, -1][..]));
        let tables = [
            Table::from(&nested),
            Table::from(&matrix),
            Table::from_rows(&flat, width).unwrap(),
            Table::from_strides(&spaced, (rows, width), (width + 2, 1)).unwrap(),
            Table::from_columns(matrix.as_slice().chunks(rows.max(1))).unwrap(),
            device.upload(&nested).unwrap(),
            device.upload(&matrix).unwrap(),
        ];
        for table in &tables {
            assert_eq!(*table, nested);
            assert!(tables.iter().all(|other| table == other));
            assert_eq!(Vec::from_iter(table), nested);
            assert!(table.iter().rev().eq(nested.iter().rev()));
            assert_eq!(table.iter().skip(1).len(), rows.saturating_sub(1));
            let transposed = table.clone().transposed();
            for (row, column) in (0..rows * width).map(|cell| (cell / width, cell % width)) {
                let cells = [
                    table[row][column],
                    table[(row, column)],
                    transposed[column][row],
                ];
                assert_eq!(cells, [matrix[(row, column)]; 3]);
            }
            if let Some((last, others)) = nested.split_last() {
                let changed = Vec::from_iter(last.iter().map(|cell| cell ^ 1));
                assert_ne!(*table, [others, &[changed]].concat());
                assert_ne!(*table, *others);
            }
        }
    }
    let floats = device.upload(&[[0.0, 1.5], [f64::NAN, 2.0]]).unwrap();
    assert_ne!(floats, floats.clone());
    assert!(format!("{floats:?}").ends_with(": [[0.0, 1.5], [NaN, 2.0]])"));
    assert_ne!(Table::from(&[[1, 2]]), [[1, 2, 3]]);
    let long = format!("{:?}", device.upload(&[true; 11]).unwrap());
    assert!(long.starts_with("Table(11 x 1") && long.ends_with("[true], ..])"));
}

fn looking_at_missing_cells(device: &Device) {
    fn masked<T: Element>(device: &Device, rows: [[T; 2]; 2]) -> Table<'static, T> {
        let table = Table::from(&rows).with_validity([None, Some(&[0b01][..])]);
        device.upload(table.unwrap()).unwrap()
    }
    let integers = masked(device, [[1, 2], [3, 4]]);
    assert_eq!(Vec::from_iter(&integers), [[1, 2], [3, 0]]);
    assert!(integers.is_missing(1, 1) && !integers.is_missing(0, 1) && integers.is_missing(2, 0));
    assert_eq!(integers, masked(device, [[1, 2], [3, 9]]));
    assert_ne!(integers, [[1, 2], [3, 0]]);
    assert!(format!("{integers:?}").ends_with("[[1, 2], [3, _]])"));
    assert_eq!(integers.with_validity([None, None]).unwrap()[1], [3, 4]);

    let floats = masked(device, [[1.0_f32, 2.0], [3.0, 4.0]]).transposed();
    assert!(floats[(1, 1)].is_nan() && floats[(1, 0)] == 2.0 && floats == floats.clone());
}

#[test]
#[should_panic = "there is no cell (0, 2) in a table of 2 x 2"]
fn a_column_past_the_last_is_not_the_next_row() {
    _ = devices::emulator().upload(&[[1, 2], [3, 4]]).unwrap()[(0, 2)];
}

#[test]
fn an_uploaded_table_stays_until_it_is_dropped() {
    let emulator = Emulator::new(0);
    let memory = emulator.memory();
    let device = emulator.into_device();
    let resident = device.upload(&vec![0.0_f32, 1.0, 3.0]).unwrap();
    for device in [device.clone(), device.with_memory_limit(1 << 20)] {
        assert_eq!(device.pairs(&resident).reduce(Distance, Sum).unwrap(), 6.0);
        assert_eq!(memory.in_use(), 12);
    }
    drop(resident);
    assert_eq!(memory.in_use(), 0);
}

#[test]
fn an_uploaded_table_is_refused_by_other_devices() {
    let resident = devices::emulator().upload(&[0.0, 1.0]).unwrap();
    for other in [Device::cpu(), Device::auto(), devices::emulator()] {
        assert_refused(
            other.pairs(&resident).reduce(Distance, Sum),
            "another device",
        );
        let weighted = other.pairs(&[0.0, 1.0]).weights(&resident);
        assert_refused(weighted.reduce(Distance, Sum), "another device");
        assert_refused(other.upload(&resident), "another device");
    }
}

#[test]
fn shapes_that_do_not_fit_their_values_are_refused() {
    let values = [0.0; 7];
    let ragged = [&values[..2], &values[..3]];
    for (table, cause) in [
        (
            Table::from_rows(&values, 2),
            "7 values do not make rows of width 2",
        ),
        (Table::from_rows(&values, 0), "width 0"),
        (
            Table::from_strides(&values, (4, 2), (2, 1)),
            "reach past the 7 values",
        ),
        (
            Table::from_strides(&values, (3, 2), (usize::MAX / 2 + 1, 1)),
            "reach past",
        ),
        (Table::from_columns(ragged), "column 1 has 3 values"),
        (Table::from_row_slices(ragged), "row 1 has 3 values"),
    ] {
        assert_refused(table, cause);
    }
}
