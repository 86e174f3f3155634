//! Functions of a pair, each as the library takes it and in plain arithmetic.

use std::fmt::Debug;

use equipment::{assert_within, sum};
use tuplewise::{Formula, Metric};

use super::lattice::{dot, length};
use super::scene::{Link, Scene};

pub const EUCLIDEAN: Law = Law::Metric(Metric::Euclidean);

/// The formulas are even in the vector to a point's own image, as a total may take either S or -S.
#[derive(Clone, Copy, Debug)]
pub enum Law {
    Metric(Metric),
    InverseDistance,
    Gaussian(f64),
    /// With this sigma, and an epsilon of 1.
    LennardJones(f64),
    /// A formula that tells `i` from `j` by index, attribute and direction.
    Lopsided,
    /// A formula whose virial is not symmetric.
    Anisotropic,
    /// A formula that is often negative or NaN.
    Erratic,
}

impl Law {
    /// Euclidean, unless it is a metric.
    pub fn metric(self) -> Metric {
        match self {
            Self::Metric(metric) => metric,
            _ => Metric::Euclidean,
        }
    }

    pub fn formula(self, width: usize) -> Option<Formula> {
        let text = match self {
            Self::Lopsided => "A_i*r2 - 2*A_j*r + (c0_j - c0_i)*(j - i)/16 + i/64",
            Self::Anisotropic => {
                "(A_i + 4)*(c0_i - c0_j)*(Z_i - Z_j)/(1 + r2) + (c0_j - c0_i)*(A_i - A_j)"
            }
            Self::Erratic => "r - 2*sqrt(A_i + 2*A_j + 4)",
            _ => return None,
        };
        let [last, attribute] = [width - 1, width].map(|column| format!("c{column}"));
        Some(Formula::new(&text.replace('Z', &last).replace('A', &attribute)).unwrap())
    }

    pub fn value(self, link: &Link) -> f64 {
        let (d, a, b) = (&link.vector, link.u.attribute, link.v.attribute);
        let (r, i, j) = (length(d), link.i as f64, link.j as f64);
        match self {
            Self::Metric(Metric::Euclidean) => r,
            Self::Metric(Metric::SqEuclidean) => r * r,
            Self::Metric(Metric::CityBlock) => d.iter().map(|x| x.abs()).sum(),
            Self::Metric(Metric::Chebyshev) => d.iter().fold(0.0, |most, x| x.abs().max(most)),
            Self::Metric(Metric::Cosine) => {
                let (u, v) = (&link.u.place, &link.v.place);
                1.0 - dot(u, v) / (length(u) * length(v))
            }
            Self::Metric(other) => panic!("{other} has no reference"),
            Self::InverseDistance => 1.0 / r,
            Self::Gaussian(sigma) => (-(r / sigma).powi(2) / 2.0).exp(),
            Self::LennardJones(sigma) => 4.0 * ((sigma / r).powi(12) - (sigma / r).powi(6)),
            Self::Lopsided => a * r * r - 2.0 * b * r + d[0] * (j - i) / 16.0 + i / 64.0,
            Self::Anisotropic => (a + 4.0) * d[0] * d[d.len() - 1] / (1.0 + r * r) + d[0] * (a - b),
            Self::Erratic => r - 2.0 * (a + 2.0 * b + 4.0).sqrt(),
        }
    }

    /// The derivative by one component of the link's vector.
    pub fn slope(self, link: &Link, axis: usize) -> f64 {
        let (d, a, b) = (&link.vector, link.u.attribute, link.v.attribute);
        let (r, last) = (length(d), d.len() - 1);
        match self {
            Self::InverseDistance => -d[axis] / r.powi(3),
            Self::Gaussian(sigma) => -d[axis] / (sigma * sigma) * self.value(link),
            Self::LennardJones(sigma) => {
                24.0 * ((sigma / r).powi(6) - 2.0 * (sigma / r).powi(12)) * d[axis] / (r * r)
            }
            Self::Anisotropic => {
                let (on, below) = (|which| f64::from(axis == which), 1.0 + r * r);
                let of_above = on(0) * d[last] + on(last) * d[0];
                let of_below = 2.0 * d[axis] * d[0] * d[last] / below;
                (a + 4.0) * (of_above - of_below) / below + on(0) * (a - b)
            }
            other => panic!("{other:?} has no derivative here"),
        }
    }

    /// The size of the parts that can cancel in it.
    fn floor(self) -> f64 {
        match self {
            Self::Metric(Metric::Cosine) => 1.0,
            Self::Lopsided | Self::Anisotropic | Self::Erratic => 8.0,
            _ => 0.0,
        }
    }
}

/// A value, and how far from it the library's may be.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Estimate {
    pub fn times(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            error: self.error * factor.abs(),
        }
    }

    pub fn total(parts: &[Self]) -> Self {
        Self {
            value: sum(parts.iter().map(|part| part.value)),
            error: parts.iter().map(|part| part.error).sum(),
        }
    }

    #[track_caller]
    pub fn check(self, got: f64, what: impl Debug) {
        assert_within(got, self.value, self.error, what);
    }
}

/// Estimates a law's values in one scene.
pub struct Gauge {
    law: Law,
    slack: f64,
    tolerance: f64,
}

impl Gauge {
    pub fn new(scene: &Scene, law: Law) -> Self {
        Self {
            law,
            slack: scene.slack(),
            tolerance: scene.tolerance,
        }
    }

    pub fn value(&self, link: &Link) -> Estimate {
        self.of(link, &|link| self.law.value(link))
    }

    /// The error counts what a rounded vector does to the function.
    pub fn of(&self, link: &Link, function: &dyn Fn(&Link) -> f64) -> Estimate {
        let (value, mut moved) = (function(link), link.clone());
        let mut error = self.tolerance * (value.abs() + self.law.floor());
        for (axis, &along) in link.vector.iter().enumerate() {
            moved.vector[axis] = along + self.slack.copysign(along);
            error += (function(&moved) - value).abs();
            moved.vector[axis] = along;
        }
        Estimate { value, error }
    }

    /// Panics unless these are the link's.
    #[track_caller]
    pub fn check_image(&self, link: &Link, shift: &[i32], vector: &[f64], what: impl Debug) {
        let what = (what, link.i, link.j);
        assert_eq!(shift, link.shift, "{what:?}");
        for (&got, &expected) in vector.iter().zip(&link.vector) {
            assert_within(got, expected, self.slack, &what);
        }
    }
}
