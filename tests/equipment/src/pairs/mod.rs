//! A `pairs` job as data, so that one helper can run it and check it against the reference.

mod reference;
pub mod unbounded;

use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, PairReduction, Std, Sum, Var};
use tuplewise::terms::{Distance, Gaussian, InverseDistance, LennardJones, SquaredDistance};
use tuplewise::{Device, Gradient, Pairs, Result, Table};

use crate::Precision;
pub use reference::{Reference, Value};

/// A built-in term with its parameters.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "named as the terms are")]
pub enum Kind {
    Distance,
    SquaredDistance,
    InverseDistance,
    Softened(f64),
    Gaussian(f64),
    LennardJones(f64, f64),
}

/// Evaluates the body with the term that a [`Kind`] names.
macro_rules! with_term {
    ($kind:expr, |$term:ident| $body:expr) => {
        match $kind {
            Kind::Distance => with_term!($term = Distance, $body),
            Kind::SquaredDistance => with_term!($term = SquaredDistance, $body),
            Kind::InverseDistance => with_term!($term = InverseDistance::new(), $body),
            Kind::Softened(length) => with_term!($term = InverseDistance::softened(length), $body),
            Kind::Gaussian(sigma) => with_term!($term = Gaussian::new(sigma), $body),
            Kind::LennardJones(sigma, epsilon) => {
                with_term!($term = LennardJones::new(sigma, epsilon), $body)
            }
        }
    };
    ($term:ident = $value:expr, $body:expr) => {{
        let $term = $value;
        $body
    }};
}

impl Kind {
    /// One of each, with parameters that suit points in the unit cube.
    pub const ALL: [Self; 6] = [
        Self::Distance,
        Self::SquaredDistance,
        Self::InverseDistance,
        Self::Softened(0.07),
        Self::Gaussian(0.6),
        Self::LennardJones(0.11, -1.7),
    ];

    /// Reduces this term.
    pub fn reduce<T: Precision, R: PairReduction<T>>(
        self,
        pairs: Pairs<T>,
        reduction: R,
    ) -> Result<R::Output> {
        with_term!(self, |term| pairs.reduce(term, reduction))
    }

    /// Reduces this term for each point.
    pub fn per_point<T: Precision, R: PairReduction<T>>(
        self,
        pairs: Pairs<T>,
        reduction: R,
    ) -> Result<Vec<R::Output>> {
        with_term!(self, |term| pairs.per_point().reduce(term, reduction))
    }

    /// Differentiates this term's sum.
    pub fn gradient<T: Precision>(self, pairs: Pairs<T>) -> Result<Gradient<T>> {
        with_term!(self, |term| pairs.gradient(term))
    }

    /// Computes every reduction of this term in one pass.
    pub fn results<T: Precision>(self, pairs: Pairs<T>) -> Results {
        Results::new::<T>(self.reduce(pairs, EVERY).unwrap())
    }

    /// The same for each point.
    pub fn results_per_point<T: Precision>(self, pairs: Pairs<T>) -> Vec<Results> {
        let outputs = self.per_point(pairs, EVERY).unwrap();
        outputs.into_iter().map(Results::new::<T>).collect()
    }
}

type Every = (Count, Sum, Mean, Var, Std, Min, Max, ArgMin, ArgMax);
const EVERY: Every = (Count, Sum, Mean, Var, Std, Min, Max, ArgMin, ArgMax);

/// Every reduction's result. Two are equal if they have the same bits, or are both NaN.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "named as the reductions are")]
pub struct Results {
    pub count: u64,
    pub sum: f64,
    pub mean: Option<f64>,
    pub var: Option<f64>,
    pub std: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub argmin: Option<(usize, usize)>,
    pub argmax: Option<(usize, usize)>,
}

impl Results {
    fn new<T: Precision>(outputs: <Every as PairReduction<T>>::Output) -> Self {
        let (count, sum, mean, var, std, min, max, argmin, argmax) = outputs;
        Self {
            count,
            sum,
            mean,
            var,
            std,
            min: min.map(T::into),
            max: max.map(T::into),
            argmin,
            argmax,
        }
    }

    /// The results on which all devices agree exactly, as text in which NaN equals NaN.
    pub fn extremes(&self) -> String {
        format!("{:?}", (self.min, self.max, self.argmin, self.argmax))
    }
}

impl PartialEq for Results {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

/// A set of points.
#[derive(Clone, Debug)]
pub struct Points<T> {
    /// Row by row.
    pub values: Vec<T>,
    /// The coordinates of a point.
    pub width: usize,
    /// One for each point.
    pub weights: Option<Vec<T>>,
}

impl<T: Precision> Points<T> {
    /// From the coordinates, row by row.
    pub fn new(width: usize, values: impl IntoIterator<Item = f64>) -> Self {
        Self {
            values: values.into_iter().map(T::nearest).collect(),
            width,
            weights: None,
        }
    }

    /// Uniform in the unit cube.
    pub fn random(count: usize, width: usize, random: &mut Rng) -> Self {
        Self::new(width, (0..count * width).map(|_| random.f64()))
    }

    /// 0, 1, 2, and so on.
    pub fn line(count: usize) -> Self {
        Self::new(1, (0..count).map(|k| k as f64))
    }

    /// `count` copies of one point.
    pub fn repeated(count: usize, point: &[f64]) -> Self {
        Self::new(point.len(), point.repeat(count))
    }

    /// With weights of either sign.
    pub fn weighted(mut self, random: &mut Rng) -> Self {
        let weights = (0..self.count()).map(|_| T::nearest(3.0 * random.f64() - 1.0));
        self.weights = Some(weights.collect());
        self
    }

    /// The number of points.
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    /// The points, borrowed.
    pub fn table(&self) -> Table<'_, T> {
        Table::from_rows(&self.values, self.width).unwrap()
    }
}

/// The pairs `i < j` of `points`, or all of those with `others`.
#[derive(Clone, Debug)]
pub struct Job<T> {
    /// The first set.
    pub points: Points<T>,
    /// The second set.
    pub others: Option<Points<T>>,
}

impl<T: Precision> Job<T> {
    /// Over one set.
    pub fn within(points: Points<T>) -> Self {
        Self {
            points,
            others: None,
        }
    }

    /// Over two sets.
    pub fn between(points: Points<T>, others: Points<T>) -> Self {
        Self {
            points,
            others: Some(others),
        }
    }

    /// The library's form of it.
    pub fn on<'a>(&'a self, device: &'a Device) -> Pairs<'a, T> {
        let mut pairs = match &self.others {
            None => device.pairs(self.points.table()),
            Some(others) => device.pairs_between(self.points.table(), others.table()),
        };
        if let Some(weights) = &self.points.weights {
            pairs = pairs.weights(weights);
        }
        if let Some(weights) = self.others.as_ref().and_then(|set| set.weights.as_ref()) {
            pairs = pairs.other_weights(weights);
        }
        pairs
    }

    /// Computes every reduction, and panics unless each agrees with the reference.
    #[track_caller]
    pub fn check(&self, device: &Device, kind: Kind) -> Results {
        let results = kind.results(self.on(device));
        Reference::new(self, kind, 0).check(&results);
        results
    }
}
