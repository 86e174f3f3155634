//! A scene in the library's types, and the jobs on it.

use equipment::Precision;
use tuplewise::{Batch, Bins, Cell, Device, Distances, Histogram, Neighbors, Pairs, Table};

use super::lattice::Form;
use super::law::Law;
use super::scene::Scene;

struct Set<T> {
    values: Vec<T>,
    weights: Option<Vec<T>>,
    attributes: Option<Vec<T>>,
    batch: Option<Batch>,
}

pub struct Input<'s, T> {
    scene: &'s Scene,
    law: Law,
    /// With one set, the second has no options.
    sets: [Set<T>; 2],
    sides: Option<Vec<f64>>,
    cell: Option<Cell>,
}

/// Gives a job the options that are there, as the builders share no trait.
macro_rules! with_options {
    ($input:ident, $job:expr, $($field:ident: $first:ident $second:ident),*) => {
        with_options!(@each $job, periodic $input.sides, cell $input.cell
            $(, $first $input.sets[0].$field, $second $input.sets[1].$field)*)
    };
    (@each $job:expr, $($option:ident $value:expr),*) => {{
        let mut job = $job;
        $(if let Some(value) = &$value {
            job = job.$option(value);
        })*
        job
    }};
}

impl<'s, T: Precision> Input<'s, T> {
    pub fn new(scene: &'s Scene, law: Law) -> Self {
        Self::scaled(scene, law, 1.0)
    }

    /// Multiplies the points and the cells by a power of two.
    pub fn scaled(scene: &'s Scene, law: Law, scale: f64) -> Self {
        let reads_attributes = law.formula(scene.width()).is_some();
        let set = |set: usize| {
            let (points, exists) = (|| scene.points(set), set <= scene.second_set());
            let coordinates = points().flat_map(|point| &point.place);
            let weights = points().map(|point| T::nearest(point.weight));
            let attributes = points().map(|point| T::nearest(point.attribute));
            Set {
                values: coordinates.map(|x| T::nearest(x * scale)).collect(),
                weights: (exists && scene.is_weighted).then(|| weights.collect()),
                attributes: (exists && reads_attributes).then(|| attributes.collect()),
                batch: (exists && scene.is_batch).then(|| batch(scene, set)),
            }
        };
        let first = &scene.systems[0].lattice;
        let sides = || first.sides().iter().map(|side| side * scale).collect();
        Self {
            scene,
            law,
            sets: [0, 1].map(set),
            sides: (first.form == Form::Sides).then(sides),
            cell: (first.form == Form::Vectors).then(|| cell(scene, scale)),
        }
    }

    fn tables(&self) -> (Table<'_, T>, Option<Table<'_, T>>) {
        let table = |set: usize| Table::from_rows(&self.sets[set].values, self.scene.width());
        let others = (!self.scene.is_one_set).then(|| table(1).unwrap());
        (table(0).unwrap(), others)
    }

    pub fn pairs<'a>(&'a self, device: &'a Device, cutoff: Option<f64>) -> Pairs<'a, T> {
        let job = match self.tables() {
            (points, None) => device.pairs(points),
            (points, Some(others)) => device.pairs_between(points, others),
        };
        with_options!(self, cutoff.into_iter().fold(job, Pairs::cutoff),
            batch: batch other_batch,
            weights: weights other_weights,
            attributes: attributes other_attributes)
    }

    pub fn histogram<'a>(&'a self, device: &'a Device, bins: &Bins) -> Histogram<'a, T> {
        let job = match self.tables() {
            (points, None) => device.histogram(points, bins),
            (points, Some(others)) => device.histogram_between(points, others, bins),
        };
        let job = match (self.law, self.law.formula(self.scene.width())) {
            (_, Some(formula)) => job.metric(&formula),
            (law, None) => job.metric(law.metric()),
        };
        with_options!(self, job,
            batch: batch other_batch,
            weights: weights other_weights,
            attributes: attributes other_attributes)
    }

    pub fn neighbors<'a>(&'a self, device: &'a Device) -> Neighbors<'a, T> {
        let metric = || self.law.metric();
        let job = match (self.tables(), &self.law.formula(self.scene.width())) {
            ((points, None), None) => device.neighbors(points, metric()),
            ((points, None), Some(formula)) => device.neighbors(points, formula),
            ((points, Some(others)), None) => device.neighbors_between(points, others, metric()),
            ((points, Some(others)), Some(formula)) => {
                device.neighbors_between(points, others, formula)
            }
        };
        with_options!(self, job, batch: batch other_batch, attributes: attributes other_attributes)
    }

    pub fn distances<'a>(&'a self, device: &'a Device) -> Distances<'a, T> {
        let metric = || self.law.metric();
        let job = match (self.tables(), &self.law.formula(self.scene.width())) {
            ((points, None), None) => device.distances(points, metric()),
            ((points, None), Some(formula)) => device.distances(points, formula),
            ((points, Some(others)), None) => device.distances_between(points, others, metric()),
            ((points, Some(others)), Some(formula)) => {
                device.distances_between(points, others, formula)
            }
        };
        with_options!(self, job, attributes: attributes other_attributes)
    }
}

/// By sizes if the systems are in order, and otherwise by labels.
fn batch(scene: &Scene, set: usize) -> Batch {
    let (order, size) = (&scene.orders[set], |system| scene.rows(set, system).len());
    if order.is_sorted() {
        return Batch::from_sizes((0..order.len()).map(size)).unwrap();
    }
    let labels = order.iter().flat_map(|&it| vec![it as i64; size(it)]);
    Device::cpu().batch(&Vec::from_iter(labels)).unwrap()
}

/// One for all, if all are alike.
fn cell(scene: &Scene, scale: f64) -> Cell {
    let mut lattices = Vec::from_iter(scene.systems.iter().map(|system| &system.lattice));
    if lattices.iter().all(|lattice| *lattice == lattices[0]) {
        lattices.truncate(1);
    }
    let width = scene.width();
    let vectors = lattices.iter().flat_map(|lattice| lattice.vectors());
    let pbc = lattices.iter().flat_map(|lattice| &lattice.pbc[..width]);
    let cell = Cell::new(&Vec::from_iter(vectors.map(|x| x * scale)), width).unwrap();
    cell.with_pbc(&Vec::from_iter(pbc.copied())).unwrap()
}
