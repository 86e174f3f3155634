//! The nested loop in numbers that cannot overflow or underflow, for jobs at any magnitudes.

use std::ops::{Add, Div, Mul, Sub};

use super::{Job, Kind, Points};
use crate::Precision;

/// A fraction from 0.5 to 1, or zero, times a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Big(f64, i32);

impl Big {
    /// `value * 2^power`.
    pub fn new(value: f64, power: i32) -> Self {
        let (fraction, exponent) = libm::frexp(value);
        Self(
            fraction,
            if value == 0.0 {
                -1 << 20
            } else {
                exponent + power
            },
        )
    }

    /// The nearest `f64`.
    pub fn value(self) -> f64 {
        libm::ldexp(self.0, self.1)
    }

    /// Its magnitude.
    pub fn abs(self) -> Self {
        Self(self.0.abs(), self.1)
    }

    /// Its square root.
    pub fn sqrt(self) -> Self {
        Self::new(
            libm::ldexp(self.0, self.1.rem_euclid(2)).sqrt(),
            self.1.div_euclid(2),
        )
    }

    /// The sum of them all.
    pub fn sum(values: impl Iterator<Item = Self> + Clone) -> Self {
        let power = values.clone().map(|value| value.1).max().unwrap_or(0);
        Self::new(
            crate::sum(values.map(|value| libm::ldexp(value.0, value.1 - power))),
            power,
        )
    }
}

impl From<f64> for Big {
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl<B: Into<Big>> Add<B> for Big {
    type Output = Self;

    fn add(self, other: B) -> Self {
        Self::sum([self, other.into()].into_iter())
    }
}

impl<B: Into<Big>> Sub<B> for Big {
    type Output = Self;

    fn sub(self, other: B) -> Self {
        self + other.into() * -1.0
    }
}

impl<B: Into<Big>> Mul<B> for Big {
    type Output = Self;

    fn mul(self, other: B) -> Self {
        let other = other.into();
        Self::new(self.0 * other.0, self.1 + other.1)
    }
}

impl<B: Into<Big>> Div<B> for Big {
    type Output = Self;

    fn div(self, other: B) -> Self {
        let other = other.into();
        Self::new(self.0 / other.0, self.1 - other.1)
    }
}

/// A weighted pair of points that do not coincide.
pub struct Link {
    /// Its rows.
    pub pair: (usize, usize),
    /// Its term.
    pub value: Big,
    /// The term's derivatives by the first point's coordinates.
    pub derivatives: Vec<Big>,
    /// What the rounding errors of the value, and of the derivatives, are relative to.
    pub scales: [Big; 2],
}

/// Every pair of a job from both sides, row by row. In a box, the points lie inside it.
pub fn links<T: Precision>(
    job: &Job<T>,
    kind: Kind,
    side: Option<f64>,
    cutoff: Option<f64>,
) -> Vec<Link> {
    let (rows, columns) = (&job.points, job.others.as_ref().unwrap_or(&job.points));
    let weight =
        |set: &Points<T>, k: usize| Big::from(set.weights.as_ref().map_or(1.0, |w| w[k].into()));
    let mut links = Vec::new();
    for (i, a) in rows.values.chunks(rows.width).enumerate() {
        for (j, b) in columns.values.chunks(rows.width).enumerate() {
            let difference = |(&a, &b): (&T, &T)| {
                let direct = Big::from(a.into()) - b.into();
                side.map_or(direct, |side| {
                    direct - Big::from(side) * (direct / side).value().round()
                })
            };
            let differences = Vec::from_iter(a.iter().zip(b).map(difference));
            let r = Big::sum(differences.iter().map(|&d| d * d)).sqrt();
            if job.others.is_none() && i == j || cutoff.is_some_and(|cutoff| r.value() >= cutoff) {
                continue;
            }
            let (weight, ([value, slope], scales)) =
                (weight(rows, i) * weight(columns, j), term(kind, r));
            links.push(Link {
                pair: (i, j),
                value: value * weight,
                derivatives: differences.iter().map(|&d| d * slope * weight).collect(),
                scales: [scales[0] * weight, scales[1] * r * weight].map(Big::abs),
            });
        }
    }
    links
}

/// The value and the derivative by `r` over `r`, and their scales.
fn term(kind: Kind, r: Big) -> ([Big; 2], [Big; 2]) {
    let one = Big::from(1.0);
    let inverse = |r: Big| [one / r, one / (r * r * r) * -1.0];
    let (both, magnified) = match kind {
        Kind::Distance => ([r, one / r], one),
        Kind::SquaredDistance => ([r * r, one * 2.0], one),
        Kind::InverseDistance => (inverse(r), one),
        Kind::Softened(length) => (inverse((r * r + Big::from(length) * length).sqrt()), one),
        Kind::Gaussian(sigma) => {
            let exponent = (r / sigma * r / sigma).value().min(1e5) / 2.0;
            // Eight squarings of a value that `f64` holds.
            let value = (0..8).fold(Big::from((-exponent / 256.0).exp()), |value, _| {
                value * value
            });
            ([value, value / sigma / sigma * -1.0], one + exponent)
        }
        Kind::LennardJones(sigma, epsilon) => {
            let cube = one * sigma / r * sigma / r * sigma / r;
            let (sixth, energy) = (cube * cube, cube * cube * epsilon * 4.0);
            let both = [
                energy * (sixth - 1.0),
                energy * (sixth * -12.0 + 6.0) / r / r,
            ];
            let scale = energy * (sixth + 1.0) * 4.0;
            return (both, [scale, scale * 12.0 / r / r]);
        }
    };
    (both, both.map(|part| part * magnified))
}
