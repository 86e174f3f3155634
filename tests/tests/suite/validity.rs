//! What a table's missing cells are to everything but the values of `columns`.

use std::fmt::Debug;

use equipment::on_every_device;
use tuplewise::reductions::{Count, Sum};
use tuplewise::terms::Distance;
use tuplewise::{Bins, Device, Element, Metric, MixedTable, Result, Table};

on_every_device!(
    a_missing_coordinate_is_nan,
    values_that_are_read_out,
    keys_and_lists_must_be_present,
);

const POINTS: [[f64; 2]; 3] = [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]];

/// Without the last cell of row 1.
fn masked<'a, T: Element>(table: impl Into<Table<'a, T>>) -> Table<'a, T> {
    let table = table.into();
    let others = std::iter::repeat_n(None, table.width() - 1);
    table
        .with_validity(others.chain([Some(&[0b101_u8][..])]))
        .unwrap()
}

#[track_caller]
fn assert_refused<R: Debug>(result: Result<R>, message: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[track_caller]
fn assert_reads(found: impl Debug, expected: &str) {
    assert_eq!(format!("{found:?}"), expected);
}

fn a_missing_coordinate_is_nan(device: &Device) {
    for points in [masked(&POINTS), device.upload(masked(&POINTS)).unwrap()] {
        let distances = device.distances(&points, Metric::Euclidean).run().unwrap();
        assert_reads(distances.into_vec(), "[NaN, 10.0, NaN]");
        let between = device.distances_between(&POINTS[..1], &points, Metric::Euclidean);
        assert_reads(between.run().unwrap().into_vec(), "[0.0, NaN, 10.0]");
        assert!(
            device
                .pairs(&points)
                .reduce(Distance, Sum)
                .unwrap()
                .is_nan()
        );
        let between = device.pairs_between(&POINTS, &points);
        assert!(between.reduce(Distance, Sum).unwrap().is_nan());

        let message = "value 1 of row 1 is NaN";
        assert_refused(
            device.neighbors(&points, Metric::Euclidean).nearest(1),
            message,
        );
        let bins = Bins::linear(3, 0.0..=3.0).unwrap();
        assert_refused(device.histogram(&points, &bins).run(), message);

        for (base, step) in [
            (points.clone(), Table::from(&POINTS)),
            (Table::from(&POINTS), points),
        ] {
            let moved = device.add_scaled(base, 1.0, step).unwrap();
            assert_reads(
                moved.into_vec().unwrap(),
                "[0.0, 0.0, 6.0, NaN, 12.0, 16.0]",
            );
        }
    }
    let weighted = device.pairs(&POINTS).weights(masked(&[1.0, 2.0, 3.0]));
    assert!(weighted.reduce(Distance, Sum).unwrap().is_nan());
}

fn values_that_are_read_out(device: &Device) {
    let floats = masked(&[[1.0, 2.0], [3.0, 1e300], [5.0, 6.0]]);
    for table in [device.upload(&floats).unwrap(), floats] {
        assert_eq!((table.as_slice(), table.device_address()), (None, None));
        assert_reads(
            [table.row(0).unwrap(), table.row(1).unwrap()],
            "[[1.0, 2.0], [3.0, NaN]]",
        );
        let narrow = table.to_f32().unwrap();
        assert_eq!(
            device.columns(narrow).reduce((Count, Sum)).unwrap(),
            (vec![3, 2], vec![9.0, 8.0])
        );
        assert_reads(
            table.clone().transposed().into_vec().unwrap(),
            "[1.0, 3.0, 5.0, 2.0, NaN, 6.0]",
        );
        assert_reads(table.into_vec().unwrap(), "[1.0, 2.0, 3.0, NaN, 5.0, 6.0]");
    }
    let integers = device.upload(masked(&[7_i16, 8, 9])).unwrap();
    assert_eq!(integers.row(2).unwrap(), [9]);
    assert_refused(
        integers.row(1),
        "row 1, column 0 is missing, and i16 has no NaN",
    );
    assert_refused(
        integers.transposed().into_vec(),
        "row 0, column 1 is missing",
    );
}

fn keys_and_lists_must_be_present(device: &Device) {
    let keys = masked(&[7_u8, 7, 8]);
    assert_refused(device.unique(&keys).run(), "row 1, column 0 is missing");
    let mixed = MixedTable::new().with(&POINTS).with(&keys);
    assert_refused(
        device.columns(&POINTS).by(&mixed).reduce(Sum),
        "row 1, column 2 is missing",
    );
    assert_refused(
        device.product([&keys]).run(),
        "value 1 of list 0 is missing",
    );

    // Only a bit past the last row is clear.
    let whole = Table::from(&[7_u8, 7, 8])
        .with_validity([Some(&[0b111_u8][..])])
        .unwrap();
    assert_eq!(device.unique(&whole).run().unwrap().count, 2);
    assert_eq!(
        device.product([&whole]).run().unwrap().into_vec().unwrap(),
        [7, 7, 8]
    );
}

#[test]
fn a_mask_must_fit_its_table() {
    let table = || Table::from(&[[0_u8; 2]; 9]);
    let (short, long): (&[u8], &[u8]) = (&[0], &[0; 64]);
    assert_refused(
        table().with_validity([None]),
        "the table's 2 columns, and this one has 1",
    );
    assert_refused(
        table().with_validity(std::iter::repeat(None)),
        "this one has more",
    );
    assert_refused(
        table().with_validity([Some(long), Some(short)]),
        "the bitmap of column 1 has 1 bytes, and 9 rows need 2",
    );
    let replaced = table()
        .with_validity([Some(long); 2])
        .unwrap()
        .with_validity([None, Some(long)]);
    assert_eq!(
        Device::cpu()
            .columns(replaced.unwrap())
            .reduce(Count)
            .unwrap(),
        [9, 0]
    );
}
