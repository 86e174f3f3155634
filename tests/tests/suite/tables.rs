//! Every way of giving points leads to the same bits.

use equipment::emulator::Emulator;
use equipment::pairs::{Job, Kind, Points};
use equipment::{devices, on_every_device};
use fastrand::Rng;
use nalgebra::{DMatrix, Point3, Vector3};
use tuplewise::reductions::{Count, Sum};
use tuplewise::terms::Distance;
use tuplewise::{Device, Table};

use crate::pairs::refusals::assert_refused;

on_every_device!(
    layouts,
    column_major_values,
    tables_larger_than_staging,
    empty_lists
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
