//! The images of a difference, by a plain loop in `f64`.
//!
//! The loop is over a mild cell, so it stays short. The library gets that cell after whole shears, which
//! keep its lattice. Axes past the third never repeat.

use fastrand::Rng;

pub type Vector = [f64; 3];

/// How the library is told of a lattice.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Absent,
    Sides,
    Vectors,
}

#[derive(Clone, PartialEq)]
pub struct Lattice {
    pub form: Form,
    pub width: usize,
    pub pbc: [bool; 3],
    /// Multiples of 1/64, so that `f32` holds the sheared cell exactly. Missing axes have unit vectors.
    mild: [Vector; 3],
    /// Each adds to one vector a multiple of another.
    shears: Vec<(usize, usize, i32)>,
    has_zero_vectors: bool,
}

pub struct Image {
    /// In the vectors that the library gets.
    pub shift: [i32; 3],
    pub vector: Vector,
}

impl Lattice {
    /// No cell. Its points fill a cube.
    pub fn absent(width: usize, side: f64) -> Self {
        let mut mild = [[0.0; 3]; 3];
        for (axis, row) in mild.iter_mut().enumerate() {
            row[axis] = if axis < width { on_grid(side) } else { 1.0 };
        }
        Self {
            form: Form::Absent,
            width,
            pbc: [false; 3],
            mild,
            shears: Vec::new(),
            has_zero_vectors: false,
        }
    }

    pub fn of_sides(sides: &[f64]) -> Self {
        let mut lattice = Self::absent(sides.len(), 2.0).given_as(Form::Sides);
        for (axis, &side) in sides.iter().enumerate().filter(|it| it.1.is_finite()) {
            (lattice.pbc[axis], lattice.mild[axis][axis]) = (true, on_grid(side));
        }
        lattice
    }

    /// With no right angle, and of either hand.
    pub fn skewed(pbc: &[bool], side: f64, random: &mut Rng) -> Self {
        let width = pbc.len();
        let mut lattice = Self::absent(width, side).given_as(Form::Vectors);
        lattice.pbc[..width].copy_from_slice(pbc);
        for (a, row) in lattice.mild[..width].iter_mut().enumerate() {
            let sign = if random.bool() { 1.0 } else { -1.0 };
            for (b, value) in row[..width].iter_mut().enumerate() {
                let (middle, spread) = if a == b { (sign, 0.3) } else { (0.0, 0.6) };
                *value = on_grid(side * (middle + spread * (random.f64() - 0.5)));
            }
        }
        lattice
    }

    pub fn given_as(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn left_handed(mut self) -> Self {
        if self.determinant() > 0.0 {
            self.mild[0] = self.mild[0].map(|value| -value);
        }
        self
    }

    /// The same lattice, in vectors that are many times too long and nearly parallel.
    pub fn sheared(mut self, random: &mut Rng) -> Self {
        let axes = Vec::from_iter((0..3).filter(|&axis| self.pbc[axis]));
        for step in (0..4).filter(|_| axes.len() > 1) {
            let [to, from] = [step + 1, step].map(|k| axes[k % axes.len()]);
            self.shears
                .push((to, from, [-3, -2, 2, 3][random.usize(..4)]));
        }
        self
    }

    /// Gives the vectors that do not repeat as zeros.
    pub fn with_zero_vectors(mut self) -> Self {
        self.has_zero_vectors = true;
        self
    }

    /// Row by row, as the library gets them.
    pub fn vectors(&self) -> Vec<f64> {
        let mut rows = self.mild;
        for &(to, from, times) in &self.shears {
            rows[to] = [0, 1, 2].map(|b| rows[to][b] + f64::from(times) * rows[from][b]);
        }
        for axis in (0..3).filter(|&axis| self.has_zero_vectors && !self.pbc[axis]) {
            rows[axis] = [0.0; 3];
        }
        let rows = rows[..self.width].iter();
        rows.flat_map(|row| &row[..self.width]).copied().collect()
    }

    pub fn sides(&self) -> Vec<f64> {
        let side = |axis: usize| match self.pbc.get(axis) {
            Some(true) => self.mild[axis][axis],
            _ => f64::INFINITY,
        };
        (0..self.width).map(side).collect()
    }

    /// So many of each of the mild vectors.
    pub fn place(&self, shares: Vector) -> Vector {
        let [a, b, c] = self.mild;
        [0, 1, 2].map(|k| shares[0] * a[k] + shares[1] * b[k] + shares[2] * c[k])
    }

    pub fn volume(&self) -> f64 {
        self.determinant().abs()
    }

    /// No less than any distance inside the mild cell.
    pub fn extent(&self) -> f64 {
        self.mild.iter().map(|row| length(row)).sum()
    }

    pub fn shortest_vector(&self) -> f64 {
        let images = self.images([0.0; 3], self.extent()).into_iter();
        let others = images.filter(|image| image.shift != [0; 3]);
        others.fold(f64::INFINITY, |least, image| {
            least.min(length(&image.vector))
        })
    }

    /// Those shorter than the radius, in no order.
    pub fn images(&self, apart: Vector, radius: f64) -> Vec<Image> {
        let [first, second, third] = self.duals().map(|dual| {
            let (middle, spread) = (-dot(&apart, &dual), radius * length(&dual));
            (middle - spread).ceil() as i32..=(middle + spread).floor() as i32
        });
        let mut images = Vec::new();
        for a in first {
            for b in second.clone() {
                for c in third.clone() {
                    let vector = self.moved(apart, [a, b, c].map(f64::from));
                    if length(&vector) < radius {
                        let mut shift = [a, b, c];
                        for &(to, from, times) in &self.shears {
                            shift[from] -= times * shift[to];
                        }
                        images.push(Image { shift, vector });
                    }
                }
            }
        }
        images
    }

    /// The shortest image, and by how much it leads the next, up to 0.01.
    pub fn nearest(&self, apart: Vector) -> (Image, f64) {
        const LEAD: f64 = 0.01;
        let guess = self.duals().map(|dual| -dot(&apart, &dual).round());
        let mut images = self.images(apart, length(&self.moved(apart, guess)) + LEAD);
        images.sort_by(|a, b| length(&a.vector).total_cmp(&length(&b.vector)));
        let lead = |next: &Image| length(&next.vector) - length(&images[0].vector);
        let lead = images.get(1).map_or(LEAD, lead).min(LEAD);
        (images.swap_remove(0), lead)
    }

    fn moved(&self, apart: Vector, steps: Vector) -> Vector {
        let offset = self.place(steps);
        [0, 1, 2].map(|axis| apart[axis] + offset[axis])
    }

    /// A dot product with one of these counts that mild vector. It is zero if the vector does not repeat.
    fn duals(&self) -> [Vector; 3] {
        let determinant = self.determinant();
        [0, 1, 2].map(|axis| {
            let normal = cross(self.mild[(axis + 1) % 3], self.mild[(axis + 2) % 3]);
            normal.map(|value| f64::from(self.pbc[axis]) * value / determinant)
        })
    }

    fn determinant(&self) -> f64 {
        dot(&self.mild[0], &cross(self.mild[1], self.mild[2]))
    }
}

fn on_grid(value: f64) -> f64 {
    (64.0 * value).round() / 64.0
}

fn cross(u: Vector, v: Vector) -> Vector {
    [(1, 2), (2, 0), (0, 1)].map(|(a, b)| u[a] * v[b] - u[b] * v[a])
}

pub fn dot(u: &[f64], v: &[f64]) -> f64 {
    u.iter().zip(v).map(|(u, v)| u * v).sum()
}

pub fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}
