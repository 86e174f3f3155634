//! The nested loop over a scene. Distances have the bits of the points' type, as they decide which pairs
//! count; values are in `f64`.

use equipment::Precision;
use equipment::pairs::{Kind, Points, Reference, Results, Value};
use tuplewise::Device;
use tuplewise::reductions::Sum;

use super::both_ways;
use super::scene::Scene;

/// A pair that the cutoff keeps.
pub struct Link<'a> {
    pub i: usize,
    pub j: usize,
    /// Point `i`'s coordinates inside the box, and then its attributes.
    pub u: &'a [f64],
    /// Point `j`'s.
    pub v: &'a [f64],
    /// From the nearest image of `j` to `i`.
    pub difference: Vec<f64>,
    pub r: f64,
    pub weight: f64,
}

impl Link<'_> {
    pub fn value<T: Precision>(&self, kind: Kind) -> Value {
        let difference: Vec<T> = self.difference.iter().map(|&d| T::nearest(d)).collect();
        let origin = vec![T::nearest(0.0); difference.len()];
        let Value { exact, scale } = Value::of(kind, &difference, &origin);
        Value {
            exact: exact * self.weight,
            scale: scale * self.weight.abs(),
        }
    }
}

pub struct Nested<'a, T> {
    pub scene: &'a Scene<T>,
    sides: Vec<f64>,
    /// Each set's points as a [`Link`] shows them, with their weights.
    sets: [Vec<(Vec<f64>, f64)>; 2],
}

impl<'a, T: Precision> Nested<'a, T> {
    pub fn new(scene: &'a Scene<T>) -> Self {
        let given = scene.sides.as_deref().unwrap_or(&[f64::INFINITY]);
        let sides = given.iter().cycle().take(scene.job.points.width);
        let sides: Vec<_> = sides.map(|&side| T::rounded(side)).collect();
        let set = |points: &Points<T>, number: usize| {
            let rows = points.values.chunks(points.width).enumerate();
            let rows = rows.map(|(k, row)| {
                let inside = (row.iter().zip(&sides)).map(|(&x, &side)| wrapped(x, side));
                let attributes = scene.attributes.iter().flat_map(|sets| sets[number][k]);
                let weight = points.weights.as_ref().map_or(1.0, |all| all[k].into());
                (inside.chain(attributes.map(T::into)).collect(), weight)
            });
            rows.collect::<Vec<_>>()
        };
        let first = set(&scene.job.points, 0);
        let others = scene.job.others.as_ref();
        let other = others.map_or_else(|| first.clone(), |others| set(others, 1));
        Self {
            scene,
            sides,
            sets: [first, other],
        }
    }

    pub fn count(&self) -> usize {
        self.sets[0].len()
    }

    pub fn is_one_set(&self) -> bool {
        self.scene.job.others.is_none()
    }

    /// The pairs of a total, in order.
    pub fn pairs(&self) -> impl Iterator<Item = Link<'_>> {
        (0..self.count()).flat_map(|i| self.from(i, if self.is_one_set() { i + 1 } else { 0 }))
    }

    /// The pairs of one point.
    pub fn around(&self, i: usize) -> impl Iterator<Item = Link<'_>> {
        self.from(i, 0)
            .filter(|link| !self.is_one_set() || link.i != link.j)
    }

    fn from(&self, i: usize, first: usize) -> impl Iterator<Item = Link<'_>> {
        let (u, own_weight) = &self.sets[0][i];
        let others = self.sets[1].iter().enumerate().skip(first);
        let links = others.map(move |(j, (v, weight))| {
            let difference: Vec<_> = (u.iter().zip(v).zip(&self.sides))
                .map(|((u, v), &side)| nearest_image(T::rounded(u - v), side))
                .collect();
            Link {
                i,
                j,
                u,
                v,
                r: length::<T>(&difference),
                difference,
                weight: own_weight * weight,
            }
        });
        links.filter(|link| (self.scene.cutoff).is_none_or(|radius| link.r < T::rounded(radius)))
    }

    pub fn reference<'l>(&self, links: impl Iterator<Item = Link<'l>>, kind: Kind) -> Reference {
        let values = links.map(|link| ((link.i, link.j), link.value::<T>(kind)));
        let description = format!("{kind:?} of {}", self.scene.description());
        Reference::of_values::<T>(values.collect(), tolerance::<T>(), description)
    }
}

/// The documented error of a point's sum, relative to the sum of its terms' magnitudes.
pub fn tolerance<T: Precision>() -> f64 {
    3.0 * T::TOLERANCE
}

fn wrapped<T: Precision>(coordinate: T, side: f64) -> f64 {
    if side.is_infinite() {
        return coordinate.into();
    }
    T::rounded(coordinate.into().rem_euclid(side)) % side
}

fn nearest_image(difference: f64, side: f64) -> f64 {
    if difference.abs() > side / 2.0 {
        difference - side.copysign(difference)
    } else {
        difference
    }
}

/// A fused multiply-add for each axis and then a root, as if the type had no limit to its exponent.
fn length<T: Precision>(difference: &[f64]) -> f64 {
    let longest = difference.iter().fold(0.0, |most, d| d.abs().max(most));
    if longest == 0.0 {
        return 0.0;
    }
    let unit = f64::from_bits(longest.to_bits() >> 52 << 52);
    let add_square = |sum: f64, d: f64| match size_of::<T>() {
        4 => (d as f32).mul_add(d as f32, sum as f32).into(),
        _ => d.mul_add(d, sum),
    };
    let squared = difference.iter().map(|d| d / unit).fold(0.0, add_square);
    T::rounded(squared.sqrt()) * unit
}

impl<T: Precision> Scene<T> {
    /// Panics unless every reduction over all the pairs is right, with pruning and without.
    #[track_caller]
    pub fn check_total(&self, device: &Device, kind: Kind) -> Results {
        let nested = Nested::new(self);
        let reference = nested.reference(nested.pairs(), kind);
        let [whole, pruned] = both_ways(device).map(|device| kind.results(self.pairs(&device)));
        reference.check(&whole);
        reference.check(&pruned);
        assert_eq!(whole.extremes(), pruned.extremes(), "{}", self.name);
        pruned
    }

    /// The same for each point.
    #[track_caller]
    pub fn check_per_point(&self, device: &Device, kind: Kind) -> Vec<Results> {
        let nested = Nested::new(self);
        let [whole, pruned] =
            both_ways(device).map(|device| kind.results_per_point(self.pairs(&device)));
        assert_eq!([whole.len(), pruned.len()], [nested.count(); 2]);
        for (i, (whole, pruned)) in whole.iter().zip(&pruned).enumerate() {
            let reference = nested.reference(nested.around(i), kind);
            reference.check(whole);
            reference.check(pruned);
            assert_eq!(whole.extremes(), pruned.extremes(), "{} {i}", self.name);
        }
        pruned
    }

    /// Checks sums alone, which have loops of their own: the total, and each point's.
    #[track_caller]
    pub fn check_sums(&self, device: &Device, kind: Kind) {
        let nested = Nested::new(self);
        let total = nested.reference(nested.pairs(), kind);
        let each = (0..nested.count()).map(|i| nested.reference(nested.around(i), kind));
        let each: Vec<_> = each.collect();
        for device in &both_ways(device) {
            total.check_sum(kind.reduce(self.pairs(device), Sum).unwrap());
            let sums = kind.per_point(self.pairs(device), Sum).unwrap();
            assert_eq!(sums.len(), each.len());
            for (reference, sum) in each.iter().zip(sums) {
                reference.check_sum(sum);
            }
        }
    }
}
