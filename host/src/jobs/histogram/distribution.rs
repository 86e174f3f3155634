//! The radial distribution g(r), and what it needs to know of the points that were counted.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;

use tuplewise_gpu::math::lattice::{Demands, Lattice};
use tuplewise_gpu::math::vector::Extended;
use tuplewise_gpu::ops::reduce::Statistics;

use super::PairCounts;
use super::kinds::Labelled;
use super::run::Wanted;
use crate::base::error::require;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::geometry::Geometry;
use crate::primitives::periodic::Sides;
use crate::primitives::points::Set;
use crate::runtime::simd::Simd;
use crate::{Batch, Cell, Error, Pairs, Result, Table};

/// What the pairs were drawn from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Population {
    /// By system, and then by kind.
    pub rows: Vec<Species>,
    /// `None` within one set.
    pub others: Option<Vec<Species>>,
    /// Those of the rows, and of the columns.
    pub kinds: [usize; 2],
    /// Each bin's weight, for those that `f64` cannot hold.
    pub weights: Vec<Extended>,
    /// A box has a side for each axis.
    pub cell: Option<Cell>,
    /// Whether the bins are of the Euclidean distance, and so are shells.
    pub has_shells: bool,
    pub has_every_image: bool,
}

/// The points of one kind in one system, of which there are some.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Species {
    system: usize,
    kind: usize,
    /// As [`sums`] gives them.
    sums: [Extended; 3],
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

/// Those of a set with this batch and these kinds.
fn species<T: Simd>(
    set: &Set<T>,
    batch: Option<&Batch>,
    kinds: Option<&Labelled>,
) -> Result<Vec<Species>> {
    let weights = set.weights.clone().map(Table::into_vec).transpose()?;
    let of_count = |count: f64| [count, count * (count - 1.0) / 2.0, count].map(Extended::new);
    let numbers = kinds.map_or(&[][..], |kinds| &kinds.numbers);
    // For each kind, its number of points in the system, and their weights.
    let mut members = vec![(0, Vec::new()); kinds.map_or(0, Labelled::count)];
    let mut all = Vec::new();
    for system in 0..batch.map_or(1, Batch::len) {
        let rows: Range<usize> = batch.map_or(0..set.points.rows(), |it| it.rows(system));
        let mut add = |kind, count: usize, own: &[T]| {
            let sums = if weights.is_some() {
                sums(own)
            } else {
                of_count(count as f64)
            };
            all.extend((count > 0).then_some(Species { system, kind, sums }));
        };
        if numbers.is_empty() {
            add(0, rows.len(), weights.as_ref().map_or(&[], |it| &it[rows]));
            continue;
        }
        let mut present = Vec::new();
        for row in rows {
            let (count, own) = &mut members[numbers[row] as usize];
            present.extend((*count == 0).then_some(numbers[row] as usize));
            *count += 1;
            own.extend(weights.as_ref().map(|it| it[row]));
        }
        present.sort_unstable();
        for kind in present {
            let (count, own) = std::mem::take(&mut members[kind]);
            add(kind, count, &own);
        }
    }
    Ok(all)
}

impl Population {
    pub(super) fn new<T: Simd>(
        job: &Pairs<T>,
        Wanted { axes, kinds, .. }: &Wanted<T>,
    ) -> Result<Self> {
        let mut population = Self {
            cell: job.domain.cell.clone(),
            kinds: kinds.map_or([1; 2], |kinds| kinds.counts()),
            has_shells: axes.has_shells,
            has_every_image: axes.counts_every_image,
            ..Self::default()
        };
        let Some(cell) = population.cell.as_mut().filter(|_| axes.has_shells) else {
            return Ok(population);
        };
        let problem = Problem::new(job, Statistics::NONE)?;
        let batches = Geometry::<T>::new(&job.domain, &job.points, job.others.as_ref())?.batches;
        if let Some(sides) = cell.sides() {
            let Sides(sides) = Sides::<T>::new(
                &sides,
                Some(problem.variant.width as usize).filter(|_| problem.rows.points.rows() > 0),
            )?;
            *cell = Cell::from_sides(&Vec::from_iter(sides.into_iter().map(T::widen)));
        }
        let batches = batches.as_ref();
        population.rows = species(
            &problem.rows,
            batches.map(|it| &it.rows),
            kinds.map(|it| &it.rows),
        )?;
        if let Some(others) = &problem.others {
            let kinds = kinds.and_then(|it| it.others.as_ref());
            population.others = Some(species(others, batches.map(|it| it.columns()), kinds)?);
        }
        Ok(population)
    }

    /// By group, for these systems: the number of all pairs, in a bin or not, or with weights their total weight; and
    /// half of that of the points with themselves.
    fn pairs(&self, systems: Range<usize>) -> BTreeMap<usize, [Extended; 2]> {
        fn within(all: &[Species], systems: Range<usize>) -> &[Species] {
            let start = |system| all.partition_point(|it| it.system < system);
            &all[start(systems.start)..start(systems.end)]
        }
        let (mut groups, count) = (BTreeMap::new(), self.kinds[1]);
        for one in within(&self.rows, systems) {
            let columns = self.others.as_ref().unwrap_or(&self.rows);
            for other in within(columns, one.system..one.system + 1) {
                let ([sum, among, squares], zero) = (one.sums, Extended::zero());
                let in_a_triangle =
                    one.kind * (2 * count).saturating_sub(one.kind + 1) / 2 + other.kind;
                let (group, more) = match (&self.others, one.kind.cmp(&other.kind)) {
                    (Some(_), _) => (one.kind * count + other.kind, [sum * other.sums[0], zero]),
                    (_, Ordering::Less) => (in_a_triangle, [sum * other.sums[0], zero]),
                    (_, Ordering::Equal) => (in_a_triangle, [among, squares.times(0.5)]),
                    (_, Ordering::Greater) => continue,
                };
                let [pairs, own] = groups.entry(group).or_insert([zero; 2]);
                (*pairs, *own) = (*pairs + more[0], *own + more[1]);
            }
        }
        groups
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

    /// For each of so many cells, what points that were spread evenly would give on average.
    fn expected(&self, edges: &[f64], cells: usize) -> Result<Vec<Extended>> {
        let (mut expected, last) = (vec![Extended::zero(); cells], edges[edges.len() - 1]);
        let (lattices, mut has_pairs) = (self.cell.as_ref().map_or(1, Cell::count), false);
        for system in 0..lattices {
            let (shortest, factors) = self.measures(system)?;
            let half = shortest / 2.0;
            // The sides may have been rounded to `f32`, and the edges never are.
            require!(
                self.has_every_image || last <= half || f64::from(last as f32) == half,
                "the last edge is {last}, which is past half the cell's shortest period: g(r) needs whole \
                 shells, and beyond {half} those need `every_image`"
            );
            let shares = |least: f64| {
                let share = |&[low, high]: &[f64; 2]| match high > least {
                    true => Extended::new(share_of_shell(low.max(least), high, &factors)),
                    false => Extended::zero(),
                };
                Vec::from_iter(edges.array_windows().map(share))
            };
            // A point has no image of its own nearer than that, and further out they fill space as any do.
            let (of_pairs, of_own) = (shares(0.0), shares(shortest));
            let systems = if lattices == 1 {
                0..usize::MAX
            } else {
                system..system + 1
            };
            for (group, [pairs, own]) in self.pairs(systems) {
                has_pairs |= pairs.fraction != 0.0 || (self.has_every_image && own.fraction != 0.0);
                let bins = expected.iter_mut().skip(group * of_pairs.len());
                for ((expected, &of_pairs), &of_own) in bins.zip(&of_pairs).zip(&of_own) {
                    *expected = *expected + pairs * of_pairs + own * of_own;
                }
            }
        }
        require!(
            has_pairs,
            "g(r) is a share of all pairs, and there are none, or their weights add up to 0"
        );
        Ok(expected)
    }
}

impl PairCounts {
    /// The radial distribution function g(r), in any number of dimensions: each bin's count, or its
    /// weight, over what points that were spread evenly through the cell would give on average. In a batch, both are
    /// summed over the systems. With [kinds](crate::Histogram::kinds) it is the partial g(r) of each group, in
    /// the order of the counts. A bin that expects nothing gives 0.
    ///
    /// It needs the Euclidean distance, and a cell that repeats along every axis. If the last edge is past half of the
    /// shortest lattice vector, [every image](crate::Histogram::every_image) must have been counted.
    pub fn radial_distribution(&self) -> Result<Vec<f64>> {
        let weights = &self.population.weights;
        require!(
            self.population.has_shells,
            "g(r) divides by the volumes of shells, so it needs a histogram of the Euclidean distance alone, with no \
             cutoff inside its bins"
        );
        require!(self.edges.len() > 1, "g(r) needs the edges of the bins");
        let expected = self.population.expected(&self.edges, self.counts.len())?;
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
            axes: vec![edges.into()],
            groups: Vec::new(),
            has_groups: false,
            counts: vec![3, 40],
            weights: None,
            population: Population {
                rows: vec![Species {
                    system: 0,
                    kind: 0,
                    sums: [0.0, 100.0, 0.0].map(Extended::new),
                }],
                kinds: [1; 2],
                cell: (!sides.is_empty()).then(|| Cell::from_sides(sides)),
                has_shells: true,
                ..Population::default()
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
        empty.population.rows.clear();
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
