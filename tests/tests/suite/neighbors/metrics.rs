//! Every metric, and their options.

use equipment::distances::{Rows, metrics};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use nalgebra::DMatrix;
use tuplewise::{Device, Metric};

use super::{MINKOWSKI_FAMILY, Search};

on_every_device!(
    every_metric<T>,
    inner_products_take_any_radius<T>,
    a_few_rows_against_many<T>,
    nan_distances_come_last<T>,
    squares_out_of_range<T>,
    a_given_spread_is_used,
);

fn every_metric<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (number, metric) in metrics().enumerate() {
        let width = match metric {
            Metric::Haversine => 2,
            _ => [5, 8, 19][number % 3],
        };
        let [points, others] =
            [41, 23].map(|count| Rows::<T>::random(metric, count, width, random));
        for search in [
            Search::new(&points, None, metric),
            Search::new(&others, Some(&points), metric),
        ] {
            let all = search.brute_force();
            search.check_against(&all, device, &[7], &[all.quantile(0.3)]);
        }
    }
}

fn inner_products_take_any_radius<T: Precision>(device: &Device) {
    let (metric, random) = (Metric::InnerProduct, &mut Rng::with_seed(3));
    let points = Rows::<T>::from_fn(40, 6, |_, _| random.i8(-2..=2).into());
    let search = Search::new(&points, None, metric);
    search.check(device, &[1, 39], &[-4.0, 0.0, 3.0, f64::NEG_INFINITY]);
    assert!(search.job(device).within(f64::NAN).is_err());
}

fn a_few_rows_against_many<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    // Small whole numbers make ties, and rows of zeros make NaN cosines.
    let [long, short] =
        [2100, 7].map(|count| Rows::<T>::from_fn(count, 2, |_, _| random.i8(-2..=2).into()));
    for metric in [Metric::Cosine, Metric::InnerProduct] {
        Search::new(&long, Some(&short), metric).check(device, &[1, 7], &[0.5]);
        Search::new(&short, Some(&long), metric).check(device, &[10], &[0.5]);
    }
}

fn nan_distances_come_last<T: Precision>(device: &Device) {
    let points = Rows::<T>::of(&[[0.0, 0.0], [1.0, 0.0], [0.0, 0.0], [-1.0, 0.0], [0.0, 2.0]]);
    let search = Search::new(&points, None, Metric::Cosine);
    let indices = search.job(device).nearest(4).unwrap().indices;
    assert_eq!(indices.row(0).unwrap(), [1, 2, 3, 4]);
    assert_eq!(indices.row(1).unwrap(), [4, 3, 0, 2]);
    search.check(device, &[1, 4], &[f64::INFINITY]);

    // Enough of them come first to make the bound itself NaN.
    let mostly_zero = Rows::<T>::from_fn(700, 2, |row, column| {
        if row < 690 {
            0.0
        } else {
            (row % 7 + column) as f64
        }
    });
    Search::new(&points, Some(&mostly_zero), Metric::Cosine).check(device, &[3, 15], &[0.5]);
}

fn squares_out_of_range<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for scale in [T::LEAST * 16.0, T::GREATEST / 16.0] {
        let points = Rows::<T>::from_fn(30, 3, |_, _| scale * random.f64());
        for metric in MINKOWSKI_FAMILY {
            Search::new(&points, None, metric).check(device, &[3], &[scale / 2.0]);
        }
    }
}

fn a_given_spread_is_used(device: &Device) {
    let (probe, others) = ([[0.0, 0.0]], [[2.0, 0.0], [0.0, 8.0], [3.0, 0.0]]);
    let inverse = DMatrix::from_row_slice(2, 2, &[1.0, 0.0, 0.0, 1.0 / 64.0]);
    let job = |metric| device.neighbors_between(&probe, &others, metric);
    for job in [
        job(Metric::SEuclidean).variances(&[1.0, 64.0]),
        job(Metric::Mahalanobis).inverse_covariance(&inverse),
    ] {
        let nearest = job.nearest(2).unwrap();
        assert_eq!(nearest.indices.into_vec().unwrap(), [1, 0]);
        assert_eq!(nearest.distances.into_vec().unwrap(), [1.0_f64, 2.0]);
    }
}
