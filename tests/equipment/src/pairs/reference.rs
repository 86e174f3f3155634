//! The nested loop, in `f64` with compensated sums.

use std::any::type_name;

use super::{Job, Kind, Points, Results};
use crate::sum;
use crate::{Precision, assert_within};

/// A pair's term.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Its value.
    pub exact: f64,
    /// What its rounding errors are relative to. This exceeds the value where the term magnifies an
    /// error in `r`, or cancels.
    pub scale: f64,
}

impl Value {
    /// The term of two points.
    pub fn of<T: Precision>(kind: Kind, a: &[T], b: &[T]) -> Self {
        let differences = || a.iter().zip(b).map(|(&a, &b)| a.into() - b.into());
        let squared = sum(differences().map(|difference| difference * difference));
        let r = if squared.is_nan() || (1e-200..1e200).contains(&squared) {
            squared.sqrt()
        } else {
            differences().fold(0.0, f64::hypot)
        };
        let plain = |exact: f64| (exact, exact.abs());
        let (exact, scale) = match kind {
            Kind::Distance => plain(r),
            Kind::SquaredDistance => plain(squared),
            Kind::InverseDistance => plain(1.0 / r),
            Kind::Softened(length) if r.is_nan() => plain(r * length),
            Kind::Softened(length) => plain(1.0 / r.hypot(length)),
            Kind::Gaussian(sigma) => {
                let exponent = squared / (2.0 * sigma * sigma);
                (
                    (-exponent).exp(),
                    (-exponent).exp() * (1.0 + exponent.min(1e4)),
                )
            }
            Kind::LennardJones(sigma, epsilon) => {
                let sixth = (sigma / r).powi(6);
                let exact = 4.0 * epsilon * sixth * (sixth - 1.0);
                (exact, 16.0 * epsilon.abs() * sixth * (sixth + 1.0))
            }
        };
        Self { exact, scale }
    }
}

/// Every pair's value, in condensed order.
pub struct Reference {
    values: Vec<((usize, usize), Value)>,
    tolerance: f64,
    /// Values below this may be taken for zero.
    least: f64,
    greatest: f64,
    description: String,
}

impl Reference {
    /// For the job's pairs whose `i` is at least `first_row`.
    pub fn new<T: Precision>(job: &Job<T>, kind: Kind, first_row: usize) -> Self {
        let (rows, columns) = (&job.points, job.others.as_ref().unwrap_or(&job.points));
        let weight = |set: &Points<T>, k: usize| set.weights.as_ref().map_or(1.0, |w| w[k].into());
        let mut values = Vec::new();
        for (i, a) in rows.values.chunks(rows.width).enumerate().skip(first_row) {
            let first_column = if job.others.is_some() { 0 } else { i + 1 };
            for (j, b) in columns
                .values
                .chunks(rows.width)
                .enumerate()
                .skip(first_column)
            {
                let Value { exact, scale } = Value::of(kind, a, b);
                let weight = weight(rows, i) * weight(columns, j);
                let (exact, scale) = (exact * weight, scale * weight.abs());
                values.push(((i, j), Value { exact, scale }));
            }
        }
        let description = format!(
            "{kind:?} in {}, {} by {:?} points of width {}",
            type_name::<T>(),
            rows.count(),
            job.others.as_ref().map(Points::count),
            rows.width
        );
        Self::of_values::<T>(values, T::TOLERANCE, description)
    }

    /// For these pairs, which are in order.
    pub fn of_values<T: Precision>(
        values: Vec<((usize, usize), Value)>,
        tolerance: f64,
        description: String,
    ) -> Self {
        Self {
            values,
            tolerance,
            least: 2.0 * T::LEAST,
            greatest: T::GREATEST,
            description,
        }
    }

    /// Panics unless all of the results are right.
    #[track_caller]
    pub fn check(&self, results: &Results) {
        let (count, what) = (self.values.len(), &self.description);
        assert_eq!(results.count, count as u64, "{what}");
        self.check_sum(results.sum);
        let mean = results.min.zip(results.max).map(|(min, max)| {
            let mean = results.sum / count as f64;
            let is_held =
                |extreme: f64| (self.least / 2.0..=self.greatest).contains(&extreme.abs());
            match (min, max) {
                (min, _) if mean < min && is_held(min) => min,
                (_, max) if mean > max && is_held(max) => max,
                _ => mean,
            }
        });
        assert_eq!(format!("{:?}", results.mean), format!("{mean:?}"), "{what}");
        assert_eq!(results.var.is_some(), count > 1, "{what}");
        if let Some(variance) = results.var {
            self.check_squared_deviations(variance * (count - 1) as f64);
            assert_within(results.std.unwrap(), variance.sqrt(), 0.0, ("std", what));
        }
        self.check_extremes(results);
    }

    /// Panics unless this is the sum.
    #[track_caller]
    pub fn check_sum(&self, got: f64) {
        let allowed = sum(self.each(|value| self.allowed(value)));
        let expected = sum(self.each(|value| value.exact));
        assert_within(got, expected, allowed, ("sum", &self.description));
    }

    /// Panics unless the minimum, the maximum and their pairs are right.
    #[track_caller]
    pub fn check_extremes(&self, results: &Results) {
        self.check_extreme(1.0, results.min, results.argmin);
        self.check_extreme(-1.0, results.max, results.argmax);
    }

    /// Panics unless this is the sum of the squared deviations from the mean.
    #[track_caller]
    pub fn check_squared_deviations(&self, got: f64) {
        let count = self.values.len() as f64;
        let mean = sum(self.each(|value| value.exact)) / count;
        let deviations = sum(self.each(|value| (value.exact - mean).powi(2)));
        // The deviations are a vector, and the values' errors change its length by at most theirs.
        let errors = sum(self.each(|value| self.allowed(value).powi(2)));
        let allowed = 2.0 * deviations.sqrt() * errors.sqrt() + errors;
        let what = ("var", &self.description);
        assert_within(got, deviations, allowed, what);
    }

    /// Rounding may favour another pair that is as good to within its error, but never a later one
    /// with the very same value and scale.
    #[track_caller]
    fn check_extreme(&self, sign: f64, value: Option<f64>, pair: Option<(usize, usize)>) {
        let what = (if sign > 0.0 { "min" } else { "max" }, &self.description);
        let rank = |value: Value| (!value.exact.is_nan(), sign * value.exact);
        let best = self.values.iter().reduce(|best, other| {
            if rank(other.1) < rank(best.1) {
                other
            } else {
                best
            }
        });
        let Some(&(best_pair, best)) = best else {
            return assert_eq!((value, pair), (None, None), "{what:?}");
        };
        let found = self.values.iter().find(|(place, _)| Some(*place) == pair);
        let &(pair, chosen) = found.unwrap_or_else(|| panic!("{what:?}: {pair:?} is no pair"));
        // A value too large for the job's type is infinite there.
        let is_held = chosen.exact.abs() <= self.greatest;
        let expected = if is_held {
            chosen.exact
        } else {
            chosen.exact * f64::INFINITY
        };
        assert_within(value.unwrap(), expected, self.allowed(chosen), what);
        let allowed = self.allowed(best) + self.allowed(chosen);
        assert_within(chosen.exact, best.exact, allowed, what);
        if !best.exact.is_finite() || best.exact == chosen.exact {
            assert_eq!(pair, best_pair, "{what:?}");
        }
    }

    fn allowed(&self, value: Value) -> f64 {
        self.tolerance * value.scale + self.least
    }

    fn each(&self, map: impl Fn(Value) -> f64) -> impl Iterator<Item = f64> {
        self.values.iter().map(move |&(_, value)| map(value))
    }
}
