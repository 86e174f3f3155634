//! The gradient by the nested loop: of built-in terms by calculus, and of any other by finite differences.

use equipment::pairs::{Kind, Value};
use equipment::{Precision, assert_within, sum};
use tuplewise::{Device, Gradient, Pairs, Result};

use super::both_ways;
use super::reference::{Link, Nested, tolerance};
use super::scene::Scene;

/// A term in plain arithmetic. It finds `r` from the link's differences.
pub type Function = fn(&Link) -> f64;

pub struct Expected {
    /// Each pair's value.
    values: Vec<Value>,
    /// For each coordinate, what each pair adds to its derivative.
    cells: Vec<Vec<Value>>,
    tolerance: f64,
}

impl Expected {
    pub fn of_kind<T: Precision>(scene: &Scene<T>, kind: Kind) -> Self {
        let derivatives = |link: &Link, axis: usize| {
            let (r, along) = (link.r, link.difference[axis] * link.weight);
            let (by_r, scale) = derivative_by_r(kind, r);
            let direction = if r == 0.0 { 0.0 } else { along / r };
            [1.0, -1.0].map(|sign| Value {
                exact: sign * by_r * direction,
                scale: scale * direction.abs(),
            })
        };
        let value = |link: &Link| link.value::<T>(kind);
        Self::new(scene, tolerance::<T>(), value, derivatives)
    }

    /// For a smooth function whose parts are of the order of 1, and points that are apart.
    pub fn by_differences<T: Precision>(scene: &Scene<T>, function: Function) -> Self {
        let weighted = |link: &Link, value: f64| Value {
            exact: value * link.weight,
            scale: (1.0 + value.abs()) * link.weight.abs(),
        };
        let derivatives = |link: &Link, axis: usize| {
            [[1.0, 0.0], [0.0, 1.0]].map(|[of_i, of_j]| {
                let moved = |step: f64| {
                    let (mut u, mut v) = (link.u.to_vec(), link.v.to_vec());
                    let mut difference = link.difference.clone();
                    u[axis] += of_i * step;
                    v[axis] += of_j * step;
                    difference[axis] += (of_i - of_j) * step;
                    function(&Link {
                        u: &u,
                        v: &v,
                        difference,
                        ..*link
                    })
                };
                weighted(link, five_point(moved, 1e-3 * link.r.min(1.0)))
            })
        };
        let value = |link: &Link| weighted(link, function(link));
        Self::new(scene, tolerance::<T>().max(1e-8), value, derivatives)
    }

    /// `derivatives` gives a pair's by point `i`'s coordinate on an axis, and by point `j`'s.
    fn new<T: Precision>(
        scene: &Scene<T>,
        tolerance: f64,
        value: impl Fn(&Link) -> Value,
        derivatives: impl Fn(&Link, usize) -> [Value; 2],
    ) -> Self {
        let (nested, width) = (Nested::new(scene), scene.job.points.width);
        let (mut values, mut cells) = (Vec::new(), vec![Vec::new(); nested.count() * width]);
        for link in nested.pairs() {
            values.push(value(&link));
            for axis in 0..width {
                let [by_i, by_j] = derivatives(&link, axis);
                cells[link.i * width + axis].push(by_i);
                if nested.is_one_set() {
                    cells[link.j * width + axis].push(by_j);
                }
            }
        }
        Self {
            values,
            cells,
            tolerance,
        }
    }

    /// Panics unless `run` gives this gradient, with pruning and without.
    #[track_caller]
    pub fn check<T: Precision>(
        &self,
        scene: &Scene<T>,
        device: &Device,
        run: impl Fn(Pairs<T>) -> Result<Gradient<T>>,
    ) {
        let (points, what) = (&scene.job.points, &scene.description());
        for device in &both_ways(device) {
            let gradient = run(scene.pairs(device)).unwrap();
            assert_eq!(gradient.count, self.values.len() as u64, "{what}");
            self.check_sum(gradient.sum, &self.values, ("sum", what));
            let table = &gradient.derivatives;
            assert_eq!(
                (table.rows(), table.width()),
                (points.count(), points.width)
            );
            let derivatives = table.as_slice().expect("they are on the host");
            for (cell, (&got, parts)) in derivatives.iter().zip(&self.cells).enumerate() {
                let place = (cell / points.width, cell % points.width);
                self.check_sum(got.into(), parts, (place, what));
            }
        }
    }

    #[track_caller]
    fn check_sum(&self, got: f64, parts: &[Value], what: impl std::fmt::Debug) {
        let allowed = self.tolerance * sum(parts.iter().map(|part| part.scale));
        assert_within(got, sum(parts.iter().map(|part| part.exact)), allowed, what);
    }
}

impl<T: Precision> Scene<T> {
    /// Panics unless a built-in term's gradient is right, with pruning and without.
    #[track_caller]
    pub fn check_gradient(&self, device: &Device, kind: Kind) {
        Expected::of_kind(self, kind).check(self, device, |pairs| kind.gradient(pairs));
    }
}

/// The derivative at zero, with an error that goes as the fourth power of the step.
pub fn five_point(function: impl Fn(f64) -> f64, step: f64) -> f64 {
    let across = |step: f64| function(step) - function(-step);
    (8.0 * across(step) - across(2.0 * step)) / (12.0 * step)
}

/// Also gives what its rounding errors are relative to.
fn derivative_by_r(kind: Kind, r: f64) -> (f64, f64) {
    let (exact, magnification): (f64, f64) = match kind {
        Kind::Distance => (1.0, 1.0),
        Kind::SquaredDistance => (2.0 * r, 1.0),
        Kind::InverseDistance => (-1.0 / (r * r), 2.0),
        Kind::Softened(length) => (-r / r.hypot(length).powi(3), 2.0),
        Kind::Gaussian(sigma) => {
            let exponent = (r / sigma).powi(2) / 2.0;
            (-r / (sigma * sigma) * (-exponent).exp(), 1.0 + exponent)
        }
        Kind::LennardJones(sigma, epsilon) => {
            let sixth = (sigma / r).powi(6);
            let factor = -24.0 * epsilon * sixth / r;
            let scale = 4.0 * factor.abs() * (2.0 * sixth + 1.0);
            return (factor * (2.0 * sixth - 1.0), scale);
        }
    };
    (exact, exact.abs() * magnification)
}
