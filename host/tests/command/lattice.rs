//! Cells, and plain loops over their images that the command's results are compared with.

use crate::cloud::Point;

#[derive(Clone, Copy)]
pub struct Lattice {
    pub vectors: [Point; 3],
    pub pbc: [bool; 3],
}

/// Its numbers are multiples of 1/4, so that the squared distances of a cloud's images are exact.
pub const SKEWED: Lattice = Lattice {
    vectors: [[3.0, 0.0, 0.25], [2.5, 2.75, 0.0], [-1.0, 1.25, 3.5]],
    pbc: [true; 3],
};

pub const SLAB: Lattice = Lattice {
    vectors: [[2.5, 0.5, 0.0], [-1.0, 4.0, 0.0], [0.0; 3]],
    pbc: [true, true, false],
};

pub const NO_CELL: Lattice = Lattice {
    vectors: [[0.0; 3]; 3],
    pbc: [false; 3],
};

/// An image of the point `j`, as `i` sees it.
#[derive(Clone, Copy)]
pub struct Image {
    pub i: usize,
    pub j: usize,
    pub shift: [i32; 3],
    pub vector: Point,
    pub r: f64,
}

impl Image {
    /// Whether a half list has it, and not its opposite.
    pub fn is_in_the_half(&self) -> bool {
        let [a, b, c] = self.shift;
        (self.j, c, b, a) > (self.i, 0, 0, 0)
    }
}

impl Lattice {
    /// All but a point itself, by `i`, `j` and shift.
    pub fn images(&self, points: &[Point], radius: f64) -> Vec<Image> {
        /// More cells than lie between any points of a cloud, with room for the tests' radii.
        const REACH: i32 = 12;
        let steps = |axis: usize| {
            if self.pbc[axis] {
                -REACH..=REACH
            } else {
                0..=0
            }
        };
        let shifts =
            steps(0).flat_map(|a| steps(1).flat_map(move |b| steps(2).map(move |c| [a, b, c])));
        let offset = |shift: [i32; 3]| {
            let along = |axis: usize| {
                (0..3)
                    .map(|row| f64::from(shift[row]) * self.vectors[row][axis])
                    .sum::<f64>()
            };
            (shift, [0, 1, 2].map(along))
        };
        let (shifts, mut images) = (Vec::from_iter(shifts.map(offset)), Vec::new());
        for (i, a) in points.iter().enumerate() {
            for (j, b) in points.iter().enumerate() {
                for &(shift, [u, v, w]) in &shifts {
                    let [x, y, z] = [b[0] - a[0] + u, b[1] - a[1] + v, b[2] - a[2] + w];
                    let r = (x * x + y * y + z * z).sqrt();
                    if r < radius && (i != j || shift != [0; 3]) {
                        assert!(shift.iter().all(|step| step.abs() < REACH));
                        let vector = [x, y, z];
                        images.push(Image {
                            i,
                            j,
                            shift,
                            vector,
                            r,
                        });
                    }
                }
            }
        }
        images
    }

    pub fn half(&self, points: &[Point], radius: f64) -> Vec<Image> {
        let images = self.images(points, radius).into_iter();
        images.filter(Image::is_in_the_half).collect()
    }

    pub fn numbers(&self, between: &str) -> String {
        Vec::from_iter(self.vectors.as_flattened().iter().map(f64::to_string)).join(between)
    }

    fn flags(&self, between: &str) -> String {
        self.pbc
            .map(|repeats| if repeats { "T" } else { "F" })
            .join(between)
    }

    pub fn options(&self) -> String {
        format!("--cell {} --pbc {}", self.numbers(","), self.flags(","))
    }

    /// A frame of extended XYZ, in which the charge of atom k is k + 1.
    pub fn frame(&self, points: &[Point]) -> String {
        let (count, numbers, flags) = (points.len(), self.numbers(" "), self.flags(" "));
        let atoms = (points.iter().zip(1..)).map(|([x, y, z], q)| format!("Ar {x} {y} {z} {q}\n"));
        format!(
            "{count}\nLattice=\"{numbers}\" Properties=species:S:1:pos:R:3:q:R:1 pbc=\"{flags}\"\n{}",
            String::from_iter(atoms)
        )
    }
}

/// The virial of the term r^2, whose derivative by D is 2 D.
pub fn virial_of_squares(images: &[Image]) -> Vec<f64> {
    let cell = |place: usize| {
        images
            .iter()
            .map(|image| 2.0 * image.vector[place / 3] * image.vector[place % 3])
            .sum()
    };
    (0..9).map(cell).collect()
}

/// Those of a number, or of lists of any depth. `null` is NaN.
pub fn flattened(value: &serde_json::Value) -> Vec<f64> {
    match value.as_array() {
        Some(list) => list.iter().flat_map(flattened).collect(),
        None => vec![value.as_f64().unwrap_or(f64::NAN)],
    }
}
