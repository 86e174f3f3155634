//! Each metric as a textbook gives it, in `f64`, one pair at a time.

use tuplewise::Metric;

use crate::sum;

/// A metric, and the covariance of the rows that it is used on.
pub struct Reference {
    metric: Metric,
    covariance: Vec<Vec<f64>>,
}

impl Reference {
    /// For distances among these rows.
    pub fn new(metric: Metric, rows: &[Vec<f64>]) -> Self {
        let needs_it = matches!(metric, Metric::SEuclidean | Metric::Mahalanobis);
        let width = rows.first().filter(|_| needs_it).map_or(0, Vec::len);
        let deviations: Vec<Vec<f64>> = (0..width)
            .map(|k| centred(&rows.iter().map(|row| row[k]).collect::<Vec<_>>()))
            .collect();
        let with_each = |a: &Vec<f64>| {
            deviations
                .iter()
                .map(|b| dot(a, b) / (rows.len() as f64 - 1.0))
                .collect()
        };
        Self {
            metric,
            covariance: deviations.iter().map(with_each).collect(),
        }
    }

    /// The distance between two rows.
    pub fn distance(&self, u: &[f64], v: &[f64]) -> f64 {
        let over = |term: &dyn Fn(f64, f64) -> f64| sum(u.iter().zip(v).map(|(&u, &v)| term(u, v)));
        let apart: Vec<f64> = u.iter().zip(v).map(|(u, v)| u - v).collect();
        let count = |in_u, in_v| over(&|u, v| f64::from((u != 0.0, v != 0.0) == (in_u, in_v)));
        let [a, b, c, d] =
            [(true, true), (true, false), (false, true), (false, false)].map(|(u, v)| count(u, v));
        let or_zero = |top: f64, bottom: f64| if top == 0.0 { 0.0 } else { top / bottom };
        match self.metric {
            Metric::Euclidean => dot(&apart, &apart).sqrt(),
            Metric::SqEuclidean => dot(&apart, &apart),
            Metric::SEuclidean => sum(apart
                .iter()
                .enumerate()
                .map(|(k, x)| x * x / self.covariance[k][k]))
            .sqrt(),
            Metric::Mahalanobis => {
                dot(&apart, &solve(self.covariance.clone(), apart.clone())).sqrt()
            }
            Metric::CityBlock => over(&|u, v| (u - v).abs()),
            Metric::Chebyshev => apart
                .iter()
                .map(|x| x.abs())
                .max_by(f64::total_cmp)
                .unwrap_or(0.0),
            Metric::Minkowski(p) => over(&|u, v| (u - v).abs().powf(p)).powf(1.0 / p),
            Metric::Cosine => cosine(u, v),
            Metric::Correlation => cosine(&centred(u), &centred(v)),
            Metric::Canberra => over(&|u, v| or_zero((u - v).abs(), u.abs() + v.abs())),
            Metric::BrayCurtis => over(&|u, v| (u - v).abs()) / over(&|u, v| (u + v).abs()),
            Metric::JensenShannon => {
                let (in_u, in_v) = (over(&|u, _| u), over(&|_, v| v));
                if in_u == 0.0 || in_v == 0.0 || u.iter().chain(v).any(|&x| x < 0.0) {
                    return f64::INFINITY;
                }
                let entropy = |p: f64, q: f64| {
                    if p == 0.0 {
                        0.0
                    } else {
                        p * ((p - q) / (p + q)).ln_1p()
                    }
                };
                (over(&|u, v| entropy(u / in_u, v / in_v) + entropy(v / in_v, u / in_u)) / 2.0)
                    .abs()
                    .sqrt()
            }
            Metric::Hamming => over(&|u, v| f64::from(u != v)) / u.len() as f64,
            Metric::Jaccard => or_zero(b + c, a + b + c),
            Metric::Dice => (b + c) / (2.0 * a + b + c),
            Metric::RogersTanimoto => 2.0 * (b + c) / (a + d + 2.0 * (b + c)),
            Metric::RussellRao => (b + c + d) / (a + b + c + d),
            Metric::SokalSneath => 2.0 * (b + c) / (a + 2.0 * (b + c)),
            Metric::Yule => or_zero(2.0 * b * c, a * d + b * c),
            Metric::Haversine => {
                // Vincenty's form, which shares nothing with the haversine.
                let ((sin_u, cos_u), (sin_v, cos_v)) = (u[0].sin_cos(), v[0].sin_cos());
                let (sin, cos) = apart[1].sin_cos();
                let across = (cos_v * sin).hypot(cos_u * sin_v - sin_u * cos_v * cos);
                across.atan2(sin_u * sin_v + cos_u * cos_v * cos)
            }
            Metric::InnerProduct => -dot(u, v),
            other => panic!("no reference for {other}"),
        }
    }
}

fn dot(u: &[f64], v: &[f64]) -> f64 {
    sum(u.iter().zip(v).map(|(u, v)| u * v))
}

fn cosine(u: &[f64], v: &[f64]) -> f64 {
    1.0 - dot(u, v) / (dot(u, u) * dot(v, v)).sqrt()
}

fn centred(values: &[f64]) -> Vec<f64> {
    let shifted = values.iter().map(|value| value - values[0]);
    let mean = sum(shifted.clone()) / values.len() as f64;
    shifted.map(|value| value - mean).collect()
}

/// By Gauss-Jordan elimination, which needs no pivoting for a covariance.
fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
    for pivot in 0..right.len() {
        let pivot_row = matrix[pivot].clone();
        for row in (0..right.len()).filter(|&row| row != pivot) {
            let share = matrix[row][pivot] / pivot_row[pivot];
            matrix[row]
                .iter_mut()
                .zip(&pivot_row)
                .for_each(|(cell, above)| *cell -= share * above);
            right[row] -= share * right[pivot];
        }
    }
    (0..right.len()).map(|k| right[k] / matrix[k][k]).collect()
}
