//! The result of a histogram.

use std::f64::consts::TAU;

use tuplewise_gpu::math::vector::Extended;

use crate::base::error::require;
use crate::{Result, Table};

/// How many pairs have a value in each of some [`Bins`](crate::Bins).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairCounts {
    /// The bins' edges, of which there is one more than there are bins.
    pub edges: Vec<f64>,
    /// The number of pairs in each bin.
    pub counts: Vec<u64>,
    /// If the points have weights, each bin's sum of the products of its pairs' weights.
    pub weights: Option<Vec<f64>>,
    pub(crate) population: Population,
}

/// [`PairCounts`] that lie where [`Device::upload`](crate::Device::upload) would put a table, from
/// [`Histogram::run_resident`](crate::Histogram::run_resident). Each table has one column, and a row for each bin.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResidentCounts {
    /// The bins' edges, of which there is one more than there are bins.
    pub edges: Vec<f64>,
    /// The number of pairs in each bin.
    pub counts: Table<'static, u64>,
    /// If the points have weights, each bin's sum of the products of its pairs' weights.
    pub weights: Option<Table<'static, f64>>,
    /// The population's weights, each as its fraction and its exponent.
    pub(super) extended_weights: Option<Table<'static, f64>>,
    pub(super) population: Population,
}

impl ResidentCounts {
    /// The counts in the host's memory.
    pub fn download(self) -> Result<PairCounts> {
        let extended = self.extended_weights.map(Table::into_vec).transpose()?;
        Ok(PairCounts {
            edges: self.edges,
            counts: self.counts.into_vec()?,
            weights: self.weights.map(Table::into_vec).transpose()?,
            population: Population {
                weights: bytemuck::cast_slice(&extended.unwrap_or_default()).to_vec(),
                ..self.population
            },
        })
    }
}

/// What the pairs were drawn from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Population {
    /// The number of all pairs, in a bin or not; or with weights, their total weight.
    pub pairs: Extended,
    /// Each bin's weight, for those that `f64` cannot hold.
    pub weights: Vec<Extended>,
    /// The periodic box, with a side for each axis.
    pub sides: Option<Vec<f64>>,
    /// Whether the bins are of the Euclidean distance, and so are shells.
    pub has_shells: bool,
}

impl PairCounts {
    /// The radial distribution function g(r), in any number of dimensions: each bin's count, or its
    /// weight, over what points that were spread evenly through the box would give on average.
    ///
    /// It needs the Euclidean distance, and a periodic box whose sides are all finite, and at least twice the last edge.
    pub fn radial_distribution(&self) -> Result<Vec<f64>> {
        let Population {
            pairs,
            weights,
            sides,
            has_shells,
        } = &self.population;
        require!(
            *has_shells,
            "g(r) divides by the volumes of shells, so it needs a histogram of the Euclidean distance"
        );
        let sides = sides.as_deref().unwrap_or_default();
        require!(
            !sides.is_empty() && sides.iter().all(|side| side.is_finite()),
            "g(r) needs the points' density, and so a periodic box whose sides are all finite"
        );
        let half = sides.iter().copied().fold(f64::INFINITY, f64::min) / 2.0;
        let last = self.edges.last().copied().unwrap_or(0.0);
        // The sides may have been rounded to `f32`, and the edges never are.
        require!(
            last <= half || f64::from(last as f32) == half,
            "the last edge is {last}, which is past half the box's shortest side: g(r) needs whole \
             shells, and those beyond {half} do not fit the box"
        );
        require!(
            pairs.fraction != 0.0,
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
        let bins = self.edges.array_windows().zip(amounts);
        Ok(bins
            .map(|(&[low, high], amount)| {
                let share = Extended::unscaled(amount.fraction / pairs.fraction);
                share.shifted(amount.exponent - pairs.exponent).value()
                    / share_of_shell(low, high, sides)
            })
            .collect())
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
                pairs: Extended::new(100.0),
                weights: Vec::new(),
                sides: (!sides.is_empty()).then(|| sides.into()),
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
        empty.population.pairs = Extended::zero();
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
