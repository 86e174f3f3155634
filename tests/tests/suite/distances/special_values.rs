//! Zeros, NaN and infinities, at which the metrics follow SciPy's `pdist` unless that misleads.

use equipment::distances::{Rows, metrics};
use equipment::{Precision, assert_within, on_every_device};
use tuplewise::{Device, Metric};

on_every_device!(
    edges_of_each_metric<T>,
    nan_stays_in_its_own_rows<T>,
    cosines_keep_to_their_range<T>
);

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn edges_of_each_metric<T: Precision>(device: &Device) {
    use Metric::*;
    let (zeros, plain) = ([0.0; 3], [1.0, 2.0, 0.0]);
    for (metric, u, v, expected) in [
        (Cosine, zeros, plain, NAN),
        (Correlation, [0.1; 3], plain, NAN),
        (Canberra, zeros, zeros, 0.0),
        (Canberra, zeros, plain, 2.0),
        (BrayCurtis, [-1.0, 3.0, 0.0], plain, 0.6),
        (BrayCurtis, zeros, zeros, NAN),
        (Hamming, [2.0, 2.0, -0.0], plain, 1.0 / 3.0),
        (Hamming, [NAN, 2.0, 0.0], [NAN, 2.0, 0.0], 1.0 / 3.0),
        (Jaccard, zeros, zeros, 0.0),
        (Jaccard, [NAN, -7.0, -0.0], plain, 0.0),
        (Dice, [-1.0, 3.0, 0.5], plain, 0.2),
        (Dice, zeros, zeros, NAN),
        (SokalSneath, zeros, zeros, NAN),
        (RussellRao, plain, plain, 1.0 / 3.0),
        (Yule, zeros, zeros, 0.0),
        (JensenShannon, zeros, plain, INF),
        (JensenShannon, [-1.0, 3.0, 0.0], plain, INF),
        (JensenShannon, [0.0, 0.0, 5.0], plain, 2_f64.ln().sqrt()),
        (Chebyshev, [NAN, 1.0, 0.0], plain, NAN),
        (Chebyshev, [INF, 1.0, 0.0], [INF, 2.0, 0.0], NAN),
        (Chebyshev, [INF, 1.0, -INF], plain, INF),
        (Euclidean, [INF, 1.0, 0.0], plain, INF),
        (Minkowski(3.25), [INF, 1.0, 0.0], plain, INF),
    ] {
        for rows in [[u, v], [v, u]] {
            let got = Rows::<T>::of(&rows).distances(device, metric)[0];
            assert_within(got, expected, 2.0 * T::EPSILON, (metric, rows));
        }
    }
}

fn nan_stays_in_its_own_rows<T: Precision>(device: &Device) {
    use Metric::*;
    let counts = [
        Hamming,
        Jaccard,
        Dice,
        RogersTanimoto,
        RussellRao,
        SokalSneath,
        Yule,
    ];
    for metric in metrics()
        .filter(|metric| !counts.contains(metric) && !matches!(metric, SEuclidean | Mahalanobis))
    {
        let width = if metric == Haversine { 2 } else { 19 };
        let cell = |row, column| {
            if (row, column) == (5, 1) {
                NAN
            } else {
                (row + column) as f64 / 16.0
            }
        };
        let square = device
            .distances(Rows::<T>::from_fn(9, width, cell).table(), metric)
            .square()
            .run()
            .unwrap();
        for (index, &value) in square.values().iter().enumerate() {
            let (i, j) = (index / 9, index % 9);
            assert_eq!(
                value.into().is_nan(),
                (i == 5 || j == 5) && (i != j || metric == InnerProduct),
                "{metric} at {i}, {j}"
            );
        }
    }
}

fn cosines_keep_to_their_range<T: Precision>(device: &Device) {
    let on_a_line = Rows::<T>::from_fn(60, 19, |row, column| {
        (row as f64 - 29.5) * (0.3 + column as f64)
    });
    for metric in [Metric::Cosine, Metric::Correlation] {
        for distance in on_a_line.distances(device, metric) {
            assert!(
                (0.0..1e-5).contains(&distance) || (1.99999..=2.0).contains(&distance),
                "{distance}"
            );
        }
    }
}
