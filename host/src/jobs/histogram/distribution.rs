//! The radial distribution g(r), and what it needs to know of the points that were counted.

use std::f64::consts::TAU;
use std::ops::Range;

use tuplewise_gpu::math::lattice::{Demands, Lattice};
use tuplewise_gpu::math::vector::Extended;

use super::PairCounts;
use crate::base::error::require;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::geometry::{Domain, Geometry};
use crate::primitives::periodic::Sides;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Cell, Error, Result, Table};

/// What the pairs were drawn from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Population {
    /// For each cell: the number of all pairs, in a bin or not, or with weights their total weight; and half of that of
    /// the points with themselves.
    pub pairs: Vec<[Extended; 2]>,
    /// Each bin's weight, for those that `f64` cannot hold.
    pub weights: Vec<Extended>,
    /// A box has a side for each axis.
    pub cell: Option<Cell>,
    /// Whether the bins are of the Euclidean distance, and so are shells.
    pub has_shells: bool,
    pub has_every_image: bool,
}

/// The sum of the weights, that of the products of any two, and that of their squares.
fn sums<T: Simd>(weights: &[T]) -> [Extended; 3] {
    let weights = weights.iter().map(|weight| weight.widen());
    let add = |[sum, pairs, squares]: [f64; 3], weight: f64| {
        [
            sum + weight,
            sum.mul_add(weight, pairs),
            weight.mul_add(weight, squares),
        ]
    };
    let plain = weights.clone().fold([0.0; 3], add);
    // Products that underflowed cannot matter beside a sum in this range.
    if (1e-280..f64::INFINITY).contains(&plain[1].abs()) && plain[2].is_finite() {
        return plain.map(Extended::new);
    }
    let add = |[sum, pairs, squares]: [Extended; 3], weight| {
        [
            sum + weight,
            sum * weight + pairs,
            weight * weight + squares,
        ]
    };
    weights.map(Extended::new).fold([Extended::zero(); 3], add)
}

impl Population {
    pub(super) fn new<T: Simd>(
        (domain, geometry): (&Domain, &Geometry<T>),
        problem: &Problem<T>,
        has_shells: bool,
        has_every_image: bool,
    ) -> Result<Self> {
        let mut population = Self {
            pairs: Vec::new(),
            weights: Vec::new(),
            cell: domain.cell.clone(),
            has_shells,
            has_every_image,
        };
        let Some(cell) = population.cell.as_mut().filter(|_| has_shells) else {
            return Ok(population);
        };
        if let Some(sides) = cell.sides() {
            let Sides(sides) = Sides::<T>::new(
                &sides,
                Some(problem.variant.width as usize).filter(|_| problem.rows.points.rows() > 0),
            )?;
            *cell = Cell::from_sides(&Vec::from_iter(sides.into_iter().map(T::widen)));
        }
        let weights = |set: &Set<T>| set.weights.clone().map(Table::into_vec).transpose();
        let (of_rows, of_others) = (
            weights(&problem.rows)?,
            problem.others.as_ref().map(weights).transpose()?,
        );
        let sums = |weights: &Option<Vec<T>>, rows: Range<usize>| match (weights, rows.len() as f64)
        {
            (Some(weights), _) => sums(&weights[rows]),
            (None, count) => [count, count * (count - 1.0) / 2.0, count].map(Extended::new),
        };
        population.pairs = vec![[Extended::zero(); 2]; cell.count()];
        for system in 0..domain.systems() {
            let [rows, columns] = match &geometry.batches {
                Some(batches) => [&batches.rows, batches.columns()].map(|it| it.rows(system)),
                None => [&problem.rows, problem.columns()].map(|set| 0..set.points.rows()),
            };
            let [sum, within, squares] = sums(&of_rows, rows);
            let [pairs, own] = &mut population.pairs[system % cell.count()];
            match &of_others {
                Some(weights) => *pairs = *pairs + sum * sums(weights, columns)[0],
                None => (*pairs, *own) = (*pairs + within, *own + squares.times(0.5)),
            }
        }
        Ok(population)
    }

    /// The shortest vector of a system's lattice, and factors of its volume, one for each axis.
    fn measures(&self, system: usize) -> Result<(f64, Vec<f64>)> {
        let measures = match self.cell.as_ref().map(|cell| (cell.vectors(), cell)) {
            Some((Some(vectors), _)) => {
                let ((matrix, periodic), dimensions) =
                    (vectors.of_system(system), vectors.dimensions as u32);
                let demands = Demands {
                    reach: 0.0,
                    largest: 0.0,
                    roominess: 1.0,
                    dimensions,
                };
                let (lattice, _) = Lattice::<f64>::new(matrix, periodic, demands)
                    .map_err(|fault| Geometry::<f64>::refusal(vectors, system, fault))?;
                let (shortest, factors) = lattice.measures();
                Some((
                    shortest,
                    Vec::from_iter((0..dimensions).map(|axis| factors.at(axis))),
                ))
            }
            Some((None, cell)) => (cell.sides())
                .map(|sides| (sides.iter().copied().fold(f64::INFINITY, f64::min), sides)),
            None => None,
        };
        measures.filter(|(_, factors)| factors.iter().all(|it| it.is_finite())).ok_or_else(|| {
            Error::invalid(
                "g(r) needs the points' density, and so a periodic box whose sides are all finite, or a cell whose \
                 vectors all repeat"
                    .into(),
            )
        })
    }

    /// For each bin, what points that were spread evenly would give on average.
    fn expected(&self, edges: &[f64]) -> Result<Vec<Extended>> {
        let (mut expected, last) = (
            vec![Extended::zero(); edges.len() - 1],
            edges[edges.len() - 1],
        );
        if self.cell.is_none() {
            self.measures(0)?;
        }
        for (system, &[pairs, own]) in self.pairs.iter().enumerate() {
            let (shortest, factors) = self.measures(system)?;
            let half = shortest / 2.0;
            // The sides may have been rounded to `f32`, and the edges never are.
            require!(
                self.has_every_image || last <= half || f64::from(last as f32) == half,
                "the last edge is {last}, which is past half the cell's shortest period: g(r) needs whole \
                 shells, and beyond {half} those need `every_image`"
            );
            for (expected, &[low, high]) in expected.iter_mut().zip(edges.array_windows()) {
                *expected = *expected + pairs * Extended::new(share_of_shell(low, high, &factors));
                // A point has no image of its own nearer than that, and further out they fill space as any do.
                if high > shortest {
                    let share = share_of_shell(low.max(shortest), high, &factors);
                    *expected = *expected + own * Extended::new(share);
                }
            }
        }
        Ok(expected)
    }
}

impl PairCounts {
    /// The radial distribution function g(r), in any number of dimensions: each bin's count, or its
    /// weight, over what points that were spread evenly through the cell would give on average. In a batch, both are
    /// summed over the systems. A bin that expects nothing gives 0.
    ///
    /// It needs the Euclidean distance, and a cell that repeats along every axis. If the last edge is past half of the
    /// shortest lattice vector, [every image](crate::Histogram::every_image) must have been counted.
    pub fn radial_distribution(&self) -> Result<Vec<f64>> {
        let Population { pairs, weights, .. } = &self.population;
        require!(
            self.population.has_shells,
            "g(r) divides by the volumes of shells, so it needs a histogram of the Euclidean distance"
        );
        require!(self.edges.len() > 1, "g(r) needs the edges of the bins");
        let expected = self.population.expected(&self.edges)?;
        let kinds = 1 + usize::from(self.population.has_every_image);
        require!(
            (pairs.iter().flat_map(|both| &both[..kinds])).any(|it| it.fraction != 0.0),
            "g(r) is a share of all pairs, and there are none, or their weights add up to 0"
        );
        let amount = |(bin, &weight): (usize, &f64)| match weights.get(bin) {
            Some(&exact) if !weight.is_normal() && exact.value() == weight => exact,
            _ => Extended::new(weight),
        };
        let amounts: Vec<Extended> = match &self.weights {
            Some(weights) => weights.iter().enumerate().map(amount).collect(),
            None => (self.counts.iter())
                .map(|&count| Extended::new(count as f64))
                .collect(),
        };
        let ratio = |(amount, expected): (Extended, Extended)| match amount.fraction {
            fraction if fraction == 0.0 || expected.fraction == 0.0 => 0.0,
            fraction => Extended::unscaled(fraction / expected.fraction)
                .shifted(amount.exponent - expected.exponent)
                .value(),
        };
        Ok(amounts.into_iter().zip(expected).map(ratio).collect())
    }
}

/// The share of a box's volume that lies between two radii.
fn share_of_shell(low: f64, high: f64, sides: &[f64]) -> f64 {
    let axes = sides.len();
    // Two more axes multiply the volume of the unit ball by 2 pi over their new number.
    let unit_ball: f64 = (1..=axes)
        .rev()
        .step_by(2)
        .map(|axes| if axes == 1 { 2.0 } else { TAU / axes as f64 })
        .product();
    let ball = unit_ball * sides.iter().map(|side| high / side).product::<f64>();
    // 1 - (low / high)^axes, which as a difference would lose the digits of a thin shell.
    ball * -(axes as f64 * ((low - high) / high).ln_1p()).exp_m1()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    /// 3 and 40 of 100 pairs.
    fn counted(edges: [f64; 3], sides: &[f64]) -> PairCounts {
        PairCounts {
            edges: edges.into(),
            counts: vec![3, 40],
            weights: None,
            population: Population {
                pairs: vec![[Extended::new(100.0), Extended::zero()]],
                weights: Vec::new(),
                cell: (!sides.is_empty()).then(|| Cell::from_sides(sides)),
                has_every_image: false,
                has_shells: true,
            },
        }
    }

    #[track_caller]
    fn assert_gives(counts: &PairCounts, expected: [f64; 2]) {
        let got = counts.radial_distribution().unwrap();
        assert_eq!(got.len(), 2);
        for (got, expected) in got.iter().zip(expected) {
            assert!((got / expected - 1.0).abs() < 1e-14, "{got} {expected}");
        }
    }

    #[test]
    fn shells_have_their_volume_in_each_dimension_and_at_any_scale() {
        let balls = [2.0, PI, 4.0 * PI / 3.0, PI * PI / 2.0, 8.0 * PI * PI / 15.0];
        for (axes, ball) in (1..).zip(balls) {
            let sides = &[4.0, 5.0, 6.0, 7.0, 8.0][..axes];
            let density = 100.0 / sides.iter().product::<f64>();
            let shells = [ball, ball * f64::from((1 << axes) - 1)];
            let expected = [3.0 / density / shells[0], 40.0 / density / shells[1]];
            for scale in [1.0, 1e200, 1e-200] {
                let sides: Vec<f64> = sides.iter().map(|side| side * scale).collect();
                assert_gives(&counted([0.0, scale, 2.0 * scale], &sides), expected);
            }
        }
    }

    #[test]
    fn weights_take_the_place_of_counts() {
        let mut counts = counted([0.0, 1.0, 3.0], &[10.0]);
        counts.weights = Some(vec![-5.0, 80.0]);
        assert_gives(&counts, [-0.25, 2.0]);
    }

    #[test]
    fn the_last_edge_may_be_half_of_a_side_that_was_rounded_down() {
        let counts = counted([0.0, 0.1, 0.35], &[0.7_f32.into()]);
        assert!(counts.radial_distribution().is_ok());
    }

    #[test]
    fn what_has_no_distribution_is_refused_with_the_reason() {
        let edges = [0.0, 1.0, 2.0];
        let mut empty = counted(edges, &[4.0]);
        empty.population.pairs[0][0] = Extended::zero();
        for (counts, reason) in [
            (counted(edges, &[]), "a periodic box"),
            (counted(edges, &[4.0, f64::INFINITY]), "all finite"),
            (counted(edges, &[9.0, 3.9]), "past half"),
            (empty, "there are none"),
        ] {
            let message = counts.radial_distribution().unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
