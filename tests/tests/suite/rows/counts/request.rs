//! A histogram's options as data, and the nested loop that checks its result by the textbook's formulas in `f64`.

use std::collections::BTreeSet;

use equipment::{Precision, assert_within};
use tuplewise::{Bins, Device, Formula, Histogram, LineOfSight, PairCounts, Quantity};

use crate::rows::both_ways;
use crate::rows::reference::{Link, Nested};
use crate::rows::scene::Scene;

/// What an axis counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Of {
    R,
    Across,
    Along,
    Mu,
    Theta,
    /// A formula of the first attribute, which changes its sign with the order of the pair.
    Step,
    /// One of a coordinate's difference.
    Rise,
    /// One of the rows' numbers, and a parameter.
    Lag,
}

impl Of {
    fn quantity(self) -> Quantity {
        let formula = |text| Quantity::Formula(Formula::new(text).unwrap().set("half", 0.5));
        match self {
            Self::R => Quantity::R,
            Self::Across => Quantity::RPerp,
            Self::Along => Quantity::RPar,
            Self::Mu => Quantity::Mu,
            Self::Theta => Quantity::Theta,
            Self::Step => formula("c3_j - c3_i"),
            Self::Rise => formula("c1_i - c1_j"),
            Self::Lag => formula("half * (j - i)"),
        }
    }

    /// NaN if the pair has no direction to go by.
    fn value(self, link: &Link, line: LineOfSight) -> f64 {
        let (apart, u, v) = (&link.difference[..], &link.u[..3], &link.v[..3]);
        let sight = match line {
            LineOfSight::Midpoint => unit(&Vec::from_iter(u.iter().zip(v).map(|(u, v)| u + v))),
            _ => vec![0.0, 0.0, 1.0],
        };
        match self {
            Self::Step => link.v[3] - link.u[3],
            Self::Rise => apart[1],
            Self::Lag => 0.5 * (link.j as f64 - link.i as f64),
            _ if norm(apart) == 0.0 => 0.0,
            Self::R => norm(apart),
            Self::Across => norm(&cross(apart, &sight)),
            Self::Along => dot(apart, &sight).abs(),
            Self::Mu => dot(&unit(apart), &sight).abs().clamp(0.0, 1.0),
            Self::Theta => {
                let (u, v) = (unit(u), unit(v));
                norm(&cross(&u, &v)).atan2(dot(&u, &v)).to_degrees()
            }
        }
    }

    /// How far the job's value may be from that.
    fn doubt(self, link: &Link, value: f64, rounding: f64) -> f64 {
        match self {
            Self::Step | Self::Rise | Self::Lag => 0.0,
            Self::Mu => rounding,
            Self::Theta => {
                (rounding / (value / 2.0).to_radians().cos().max(rounding.sqrt())).to_degrees()
            }
            _ => rounding * norm(&link.difference),
        }
    }
}

fn dot(u: &[f64], v: &[f64]) -> f64 {
    u.iter().zip(v).map(|(u, v)| u * v).sum()
}

fn cross(u: &[f64], v: &[f64]) -> [f64; 3] {
    [1, 2, 3].map(|k| u[k % 3] * v[(k + 1) % 3] - u[(k + 1) % 3] * v[k % 3])
}

fn norm(u: &[f64]) -> f64 {
    u.iter().fold(0.0, |length, x| x.hypot(length))
}

fn unit(u: &[f64]) -> Vec<f64> {
    let length = norm(u);
    u.iter().map(|x| x / length).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub axes: Vec<(Of, Bins)>,
    pub line: Option<LineOfSight>,
    /// Of each set.
    pub kinds: [Option<Vec<i64>>; 2],
    /// Whether the points are small whole numbers, so that a value near an edge is on it.
    pub is_exact: bool,
}

pub fn linear(count: usize, low: f64, high: f64) -> Bins {
    Bins::linear(count, low..=high).unwrap()
}

/// The number of edges that a value has passed. The last bin holds its end.
fn slot(edges: &[f64], value: f64) -> usize {
    edges.partition_point(|&edge| edge <= value) - usize::from(value == edges[edges.len() - 1])
}

impl Request {
    pub fn on(axes: impl IntoIterator<Item = (Of, Bins)>) -> Self {
        Self {
            axes: axes.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn along_z(self) -> Self {
        Self {
            line: Some(LineOfSight::Z),
            ..self
        }
    }

    pub fn job<'a, T: Precision>(
        &'a self,
        scene: &'a Scene<T>,
        device: &'a Device,
    ) -> Histogram<'a, T> {
        let (first, bins) = &self.axes[0];
        let mut job = scene.histogram(device, bins).quantity(first.quantity());
        job = (self.axes[1..].iter()).fold(job, |job, (of, bins)| job.axis(of.quantity(), bins));
        job = self.line.into_iter().fold(job, Histogram::line_of_sight);
        job = scene.cutoff.into_iter().fold(job, Histogram::cutoff);
        job = self.kinds[0].iter().fold(job, Histogram::kinds);
        job = self.kinds[1].iter().fold(job, Histogram::other_kinds);
        match (&scene.attributes, &scene.job.others) {
            (Some([first, other]), Some(_)) => job.attributes(first).other_attributes(other),
            (Some([first, _]), None) => job.attributes(first),
            (None, _) => job,
        }
    }

    fn groups(&self, is_one_set: bool) -> Vec<[i64; 2]> {
        let labels = |set: usize| BTreeSet::from_iter(self.kinds[set].clone().unwrap_or(vec![0]));
        let (first, second) = (labels(0), labels(usize::from(!is_one_set)));
        let all = first
            .iter()
            .flat_map(|&a| second.iter().map(move |&b| [a, b]));
        all.filter(|[a, b]| !is_one_set || a <= b).collect()
    }

    /// Each cell that the pair may be in, with `None` for none.
    fn cells<T: Precision>(
        &self,
        link: &Link,
        line: LineOfSight,
        group: usize,
    ) -> Vec<Option<usize>> {
        let rounding = if size_of::<T>() == 4 { 1e-6 } else { 4e-15 };
        let mut cells = vec![Some(group)];
        for (of, bins) in &self.axes {
            let (edges, mut value) = (bins.edges(), of.value(link, line));
            let mut doubt = of.doubt(link, value, rounding);
            if self.is_exact {
                let edge = edges.iter().find(|&edge| (edge - value).abs() < 1e-9);
                (value, doubt) = (*edge.unwrap_or(&value), 0.0);
            }
            let (low, high) = match of {
                _ if value.is_nan() => (0, 0),
                Of::Step | Of::Rise | Of::Lag => (slot(edges, value), slot(edges, value)),
                _ => {
                    let most = [(Of::Mu, 1.0), (Of::Theta, 180.0)]
                        .into_iter()
                        .find(|it| it.0 == *of);
                    let highest = (value + doubt).min(most.map_or(f64::INFINITY, |it| it.1));
                    (slot(edges, (value - doubt).max(0.0)), slot(edges, highest))
                }
            };
            let within = |cell: Option<usize>, slot: usize| {
                Some(
                    cell? * (edges.len() - 1)
                        + slot.checked_sub(1).filter(|_| slot < edges.len())?,
                )
            };
            cells = Vec::from_iter(
                cells
                    .iter()
                    .flat_map(|&cell| (low..=high).map(move |slot| within(cell, slot))),
            );
        }
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// Panics unless the histogram is the nested loop's, and has the CPU's bits with pruning and without.
    #[track_caller]
    pub fn check<T: Precision>(&self, scene: &Scene<T>, device: &Device) -> PairCounts {
        let what = &format!(
            "{} on {:?} along {:?}",
            scene.description(),
            self.axes,
            self.line
        );
        let [whole, found] =
            both_ways(device).map(|device| self.job(scene, &device).run().expect(what));
        assert!(whole == found, "{what}: pruning changed it");
        assert!(
            self.job(scene, &Device::cpu()).run().unwrap() == found,
            "{what}: the CPU differs"
        );

        let (nested, has_kinds) = (Nested::new(scene), self.kinds.iter().any(Option::is_some));
        let groups = self.groups(nested.is_one_set());
        let bins = self.axes.iter().map(|(_, bins)| bins.edges().len() - 1);
        assert_eq!(
            found.shape(),
            Vec::from_iter(has_kinds.then_some(groups.len()).into_iter().chain(bins))
        );
        assert_eq!(found.groups, if has_kinds { &groups[..] } else { &[] });
        assert!(
            found
                .axes
                .iter()
                .eq(self.axes.iter().map(|(_, bins)| bins.edges()))
        );
        assert_eq!(found.counts.len(), found.shape().iter().product::<usize>());

        let usual = if scene.sides.is_some() {
            LineOfSight::Z
        } else {
            LineOfSight::Midpoint
        };
        // For each cell: the pairs that are surely in it, those in doubt, and the sure ones' weight and its magnitude.
        let mut expected = vec![(0, 0, 0.0, 0.0); found.counts.len()];
        for link in nested.pairs() {
            let kind =
                |set: usize, row: usize| self.kinds[set].as_ref().map_or(0, |kinds| kinds[row]);
            let mut group = [
                kind(0, link.i),
                kind(usize::from(!nested.is_one_set()), link.j),
            ];
            if nested.is_one_set() {
                group.sort_unstable();
            }
            match self.cells::<T>(
                &link,
                self.line.unwrap_or(usual),
                groups.binary_search(&group).unwrap(),
            )[..]
            {
                [Some(cell)] => {
                    let (sure, _, weight, magnitude) = &mut expected[cell];
                    (*sure, *weight, *magnitude) = (
                        *sure + 1,
                        *weight + link.weight,
                        *magnitude + link.weight.abs(),
                    );
                }
                ref several => several
                    .iter()
                    .flatten()
                    .for_each(|&cell| expected[cell].1 += 1),
            }
        }
        let (sure, in_doubt) =
            (expected.iter()).fold((0, 0), |sums, it| (sums.0 + it.0, sums.1 + it.1));
        assert!(
            50 * in_doubt <= sure,
            "{what}: {in_doubt} pairs are in doubt beside {sure}"
        );
        for (cell, &(sure, in_doubt, weight, magnitude)) in expected.iter().enumerate() {
            let count = found.counts[cell];
            assert!(
                (sure..=sure + in_doubt).contains(&count),
                "{what}: cell {cell} has {count}, and not {sure}"
            );
            if let (Some(weights), 0) = (&found.weights, in_doubt) {
                assert_within(weights[cell], weight, 2e-12 * magnitude, what);
            }
        }
        found
    }
}
