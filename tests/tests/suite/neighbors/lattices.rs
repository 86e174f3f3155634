//! Points at whole numbers, whose distances are exact, tie, and lie on the radius. The reference here
//! works in integers.

use equipment::distances::Rows;
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Metric};

use super::Search;

on_every_device!(in_the_open<T>, in_a_box<T>, with_an_open_axis<T>);

const OPEN: f64 = f64::INFINITY;

fn in_the_open<T: Precision>(device: &Device) {
    check::<T>(device, None);
}

fn in_a_box<T: Precision>(device: &Device) {
    check::<T>(device, Some([6.0, 7.0, 6.0]));
}

fn with_an_open_axis<T: Precision>(device: &Device) {
    check::<T>(device, Some([7.0, OPEN, 6.0]));
}

fn check<T: Precision>(device: &Device, sides: Option<[f64; 3]>) {
    let random = &mut Rng::with_seed(1);
    // Some coincide, and most are outside the box.
    let cells: Vec<[i32; 3]> = (0..140)
        .map(|_| [random.i32(-7..8), random.i32(-1..2), random.i32(4..8)])
        .collect();
    let rows = |count| Rows::<T>::from_fn(count, 3, |row, axis| cells[row][axis].into());
    let (points, few) = (rows(cells.len()), rows(9));
    let gaps = |i: usize, j: usize| {
        [0, 1, 2].map(|axis| {
            let (apart, side) = (
                cells[i][axis] - cells[j][axis],
                sides.map_or(OPEN, |sides| sides[axis]),
            );
            let period = if side == OPEN { 0 } else { side as i32 };
            (-3..=3)
                .map(|image| (apart + image * period).abs())
                .min()
                .unwrap()
        })
    };
    for (metric, radius) in [
        (Metric::Euclidean, 3.0),
        (Metric::SqEuclidean, 9.0),
        (Metric::CityBlock, 3.0),
        (Metric::Chebyshev, 2.0),
    ] {
        let distance = |i, j| {
            let [x, y, z] = gaps(i, j);
            match metric {
                Metric::Euclidean => T::rounded(f64::from(x * x + y * y + z * z).sqrt()),
                Metric::SqEuclidean => (x * x + y * y + z * z).into(),
                Metric::CityBlock => (x + y + z).into(),
                _ => x.max(y).max(z).into(),
            }
        };
        for mut search in [
            Search::new(&points, None, metric),
            Search::new(&few, Some(&points), metric),
        ] {
            search.sides = sides.as_ref().map(|sides| sides.as_slice());
            let all = search.brute_force_by(distance);
            assert!(all.matrix.iter().any(|row| row.contains(&radius)));
            search.check_against(&all, device, &[8], &[1.0, radius]);
        }
    }
}
