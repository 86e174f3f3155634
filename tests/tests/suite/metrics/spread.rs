//! The columns' spread, which each device finds for itself.

use equipment::distances::{Rows, bits};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Metric};

use crate::pairs::refusals::assert_refused;

on_every_device!(
    it_has_the_same_bits_in_every_layout<T>,
    a_bad_column_is_named
);

fn it_has_the_same_bits_in_every_layout<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    // One part, several ragged ones, and the most that there can be.
    for (count, other_count, width) in [(2, 1, 1), (37, 5, 9), (1301, 3, 17), (17_003, 2, 2)] {
        let [points, others] = [count, other_count].map(|count| {
            Rows::<T>::from_fn(count, width, |_, column| {
                (random.f64() + 9.0) * 3_f64.powi(column as i32)
            })
        });
        let by_columns = points.table().transposed().into_vec().unwrap();
        let by_columns = tuplewise::Table::from_rows(&by_columns, count).unwrap();
        let resident = device.upload(by_columns.transposed()).unwrap();
        for metric in [Metric::SEuclidean, Metric::Mahalanobis] {
            let cpu = Device::cpu();
            let expected = cpu.distances_between(others.table(), points.table(), metric);
            let expected = expected.run().unwrap();
            others.check(Some(&points), metric, &expected);
            for table in [points.table(), resident.clone()] {
                let found = device.distances_between(others.table(), table, metric);
                let found = found.run().unwrap();
                assert!(bits(found.values()) == bits(expected.values()), "{metric}");
            }
        }
    }
}

fn a_bad_column_is_named(device: &Device) {
    for (last, reason) in [(7.0, "column 1 is constant"), (f64::NAN, "column 1, which")] {
        let cell = |row, column| [row as f64, if row == 600 { last } else { 7.0 }][column];
        let points = Rows::<f64>::from_fn(601, 2, cell);
        for metric in [Metric::SEuclidean, Metric::Mahalanobis] {
            assert_refused(device.distances(points.table(), metric).run(), reason);
        }
    }
}
