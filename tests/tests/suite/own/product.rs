//! Functions of a product's rows. `formula::product` tries the schedules' shapes.

use equipment::{Precision, devices, on_every_device};
use probe::product::{Cost, Triples};
use tuplewise::reductions::{ArgMax, Count, Min, Sum};
use tuplewise::{Device, Error};

use super::equipped;

on_every_device!(a_value_of_every_row<T>, a_test_with_a_parameter<T>);

fn counting<T: Precision>(values: impl Iterator<Item = i32>) -> Vec<T> {
    values.map(|value| T::nearest(value.into())).collect()
}

fn a_value_of_every_row<T: Precision>(device: &Device) {
    let (device, lists) = (
        equipped(device),
        [3, 7, 1, 9, 11, 13].map(|length| counting::<T>(-2..length - 2)),
    );
    let rows = device.product(&lists).iter().unwrap().map(|row| {
        let [a, b, c, d, e, f] = std::array::from_fn(|column| -> f64 { row[column].into() });
        (a * b - c).powi(2) + (d * e - f).powi(2) + a * f
    });
    let mut expected: Vec<(f64, u64)> = rows.zip(0..).collect();
    let total: f64 = expected.iter().map(|row| row.0).sum();
    expected.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let first_greatest = expected
        .iter()
        .find(|row| row.0 == expected.last().unwrap().0)
        .unwrap();

    let (found_total, min, argmax) = device
        .product(&lists)
        .map(Cost)
        .reduce((Sum, Min, ArgMax))
        .unwrap();
    assert_eq!(
        (found_total, min.unwrap().into(), argmax.unwrap()),
        (total, expected[0].0, first_greatest.1)
    );
    let best = device.product(&lists).map(Cost).smallest(100).unwrap();
    assert!(
        best.values
            .into_iter()
            .map(Into::into)
            .zip(best.numbers)
            .eq(expected.into_iter().take(100))
    );
}

fn a_test_with_a_parameter<T: Precision>(device: &Device) {
    let (device, sides) = (equipped(device), counting::<T>(1..=41));
    for excess in [0, 1] {
        let triples =
            (0..41 * 41 * 41).map(|row| [row / 1681 + 1, row / 41 % 41 + 1, row % 41 + 1]);
        let kept: Vec<_> = triples
            .filter(|[a, b, c]| a < b && a * a + b * b == c * c + excess)
            .collect();
        let total: i32 = kept.iter().map(|[a, b, c]| a + 2 * b + 3 * c).sum();

        let job = || {
            device.product([&sides; 3]).map(Triples {
                excess: excess.into(),
            })
        };
        assert_eq!(
            job().reduce((Count, Sum)).unwrap(),
            (kept.len() as u64, total.into())
        );
        assert!(
            job().run().unwrap().rows.into_vec().unwrap()
                == counting::<T>(kept.into_iter().flatten())
        );
    }
}

#[test]
fn the_wrong_width_and_missing_kernels_are_refused() {
    let error = Device::cpu()
        .product([&[1.0]; 5])
        .map(Cost)
        .count()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("a function of 6 lists, and the product has 5")
    );
    let error = devices::emulator()
        .product([&[1.0]; 6])
        .map(Cost)
        .count()
        .unwrap_err();
    assert!(matches!(error, Error::MissingKernels { .. }));
}
