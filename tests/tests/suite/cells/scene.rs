//! Systems as data, and their pairs by nested loops.

use std::ops::Range;

use super::lattice::{Image, Lattice, Vector, length};

/// The type under test holds each of its values exactly.
#[derive(Clone)]
pub struct Point {
    pub place: Vec<f64>,
    pub weight: f64,
    /// A small integer.
    pub attribute: f64,
}

impl Point {
    /// On the axes that can repeat.
    pub fn towards(&self, other: &Self) -> Vector {
        let along = |axis| self.place.get(axis).map_or(0.0, |x| other.place[axis] - x);
        [0, 1, 2].map(along)
    }
}

#[derive(Clone)]
pub struct System {
    pub lattice: Lattice,
    pub sets: [Vec<Point>; 2],
}

#[derive(Clone)]
pub struct Scene {
    pub name: &'static str,
    /// By their numbers.
    pub systems: Vec<System>,
    /// The order in which each set holds the systems.
    pub orders: [Vec<usize>; 2],
    pub is_batch: bool,
    pub is_one_set: bool,
    pub is_weighted: bool,
    /// About the cutoff that suits it.
    pub reach: f64,
    /// Of the type under test.
    pub epsilon: f64,
    /// The documented relative error of a point's sum.
    pub tolerance: f64,
}

/// A point, and one image of another.
#[derive(Clone)]
pub struct Link<'a> {
    pub system: usize,
    pub i: usize,
    pub j: usize,
    pub u: &'a Point,
    pub v: &'a Point,
    pub shift: Vec<i32>,
    /// From `i` to the image of `j`.
    pub vector: Vec<f64>,
    /// The product of the weights, or 1.
    pub weight: f64,
    /// Whether a half list or a total has it.
    pub is_in_half: bool,
}

impl Scene {
    pub fn weighted(mut self) -> Self {
        self.is_weighted = true;
        self
    }

    /// One of its systems, with no batch.
    pub fn alone(&self, system: usize) -> Self {
        Self {
            systems: vec![self.systems[system].clone()],
            orders: [vec![0], vec![0]],
            is_batch: false,
            ..*self
        }
    }

    pub fn width(&self) -> usize {
        self.systems[0].lattice.width
    }

    /// The set that `j` is from.
    pub fn second_set(&self) -> usize {
        usize::from(!self.is_one_set)
    }

    pub fn points(&self, set: usize) -> impl Iterator<Item = &Point> {
        (self.orders[set].iter()).flat_map(move |&system| &self.systems[system].sets[set])
    }

    pub fn count(&self, set: usize) -> usize {
        self.points(set).count()
    }

    pub fn rows(&self, set: usize, system: usize) -> Range<usize> {
        let size = |&system: &usize| self.systems[system].sets[set].len();
        let before = self.orders[set].iter().take_while(|&&it| it != system);
        let start = before.map(size).sum();
        start..start + size(&system)
    }

    /// How far rounding, in the library or here, may move a link's vector.
    pub fn slack(&self) -> f64 {
        let coordinates = (0..2).flat_map(|set| self.points(set).flat_map(|point| &point.place));
        let extents = self.systems.iter().map(|system| system.lattice.extent());
        let largest = coordinates.fold(0.0, |most, x| x.abs().max(most));
        (4.0 * self.epsilon).max(4e-15) * (largest + extents.fold(0.0, f64::max) + self.reach)
    }

    /// The full list, in order: every image within the radius, or else the nearest of each other point.
    pub fn links(&self, radius: Option<f64>) -> Vec<Link<'_>> {
        let (mut links, second) = (Vec::new(), self.second_set());
        for (system, System { lattice, sets }) in self.systems.iter().enumerate() {
            let columns = self.rows(second, system);
            for (i, u) in self.rows(0, system).zip(&sets[0]) {
                for (j, v) in columns.clone().zip(&sets[second]) {
                    let images = match radius {
                        Some(radius) => lattice.images(u.towards(v), radius),
                        None => vec![lattice.nearest(u.towards(v)).0],
                    };
                    let is_own = self.is_one_set && i == j;
                    let images = (images.iter()).filter(|image| !is_own || image.shift != [0; 3]);
                    links.extend(images.map(|image| self.link(system, (i, u), (j, v), image)));
                }
            }
        }
        links.retain(|link| radius.is_none_or(|radius| length(&link.vector) < radius));
        links.sort_by(|a, b| (a.i, a.j, &a.shift).cmp(&(b.i, b.j, &b.shift)));
        links
    }

    fn link<'a>(
        &self,
        system: usize,
        (i, u): (usize, &'a Point),
        (j, v): (usize, &'a Point),
        &Image { shift, vector }: &Image,
    ) -> Link<'a> {
        let (axes, [a, b, c]) = (0..self.width(), shift);
        let along = |axis: usize| *vector.get(axis).unwrap_or(&(v.place[axis] - u.place[axis]));
        let is_forward = i < j || (i == j && (c, b, a) > (0, 0, 0));
        Link {
            system,
            i,
            j,
            u,
            v,
            shift: shift
                .into_iter()
                .chain(std::iter::repeat(0))
                .take(axes.len())
                .collect(),
            vector: axes.map(along).collect(),
            weight: if self.is_weighted {
                u.weight * v.weight
            } else {
                1.0
            },
            is_in_half: is_forward || !self.is_one_set,
        }
    }

    /// A limit a little below this one, so far from every value that no rounding decides a pair.
    pub fn clear_of(&self, values: impl Iterator<Item = f64>, limit: f64) -> f64 {
        let low = limit - 0.1 * limit.abs();
        let near = values.filter(|value| (low..limit).contains(value));
        let mut near = Vec::from_iter(near.chain([low, limit]));
        near.sort_by(f64::total_cmp);
        let gaps = near.windows(2).map(|ends| (ends[1] - ends[0], ends[0]));
        let (gap, start) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        assert!(gap > 4.0 * self.slack(), "{} is too crowded", self.name);
        start + gap / 2.0
    }

    /// About its reach.
    pub fn cutoff(&self) -> f64 {
        let links = self.links(Some(self.reach));
        self.clear_of(links.iter().map(|link| length(&link.vector)), self.reach)
    }
}
