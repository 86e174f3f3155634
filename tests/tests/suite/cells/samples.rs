//! Seeded scenes, among them the awkward ones that every job must get right.

use equipment::Precision;
use fastrand::Rng;

use super::lattice::{Form, Lattice, length};
use super::scene::{Point, Scene, System};

pub const SPACE: [bool; 3] = [true; 3];

/// No two points are nearer than this, nor do two images of a point compete by less. So rounding
/// decides no nearest image.
const MARGIN: f64 = 1e-3;

pub struct Samples {
    pub random: Rng,
    /// How many cells outside a point may lie.
    spread: i32,
    rounded: fn(f64) -> f64,
    epsilon: f64,
    tolerance: f64,
}

impl Samples {
    pub fn new<T: Precision>(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            spread: 1,
            rounded: T::rounded,
            epsilon: T::EPSILON,
            tolerance: 3.0 * T::TOLERANCE,
        }
    }

    pub fn skewed(&mut self, pbc: &[bool], side: f64) -> Lattice {
        Lattice::skewed(pbc, side, &mut self.random)
    }

    pub fn sheared(&mut self, pbc: &[bool], side: f64) -> Lattice {
        self.skewed(pbc, side).sheared(&mut self.random)
    }

    /// Some lie exactly on a face, an edge or a corner.
    fn point(&mut self, lattice: &Lattice) -> Point {
        let (random, rounded) = (&mut self.random, self.rounded);
        let is_on_grid = random.u8(..4) == 0;
        let shares = [0, 1, 2].map(|axis| {
            let cells = random.i32(-self.spread..=self.spread) * i32::from(lattice.pbc[axis]);
            let share = match is_on_grid {
                true => f64::from(random.u8(..) * random.u8(..2)) / 256.0,
                false => random.f64(),
            };
            f64::from(cells) + share
        });
        let further = std::iter::repeat_with(|| 2.0 * random.f64() - 1.0);
        let place = lattice.place(shares).into_iter().chain(further);
        Point {
            place: place.take(lattice.width).map(rounded).collect(),
            weight: rounded(3.0 * random.f64() - 1.0),
            attribute: random.i8(-3..=3).into(),
        }
    }

    /// With so many points in each set.
    pub fn system(&mut self, lattice: Lattice, [count, other_count]: [usize; 2]) -> System {
        let mut points: Vec<Point> = Vec::new();
        while points.len() < count + other_count {
            let point = self.point(&lattice);
            let is_clear = |other: &Point| {
                let (image, lead) = lattice.nearest(point.towards(other));
                lead.min(length(&image.vector)) > MARGIN
            };
            if points.iter().all(is_clear) {
                points.push(point);
            }
        }
        let others = points.split_off(count);
        System {
            lattice,
            sets: [points, others],
        }
    }

    /// It has two sets if any system has.
    pub fn batch(&self, name: &'static str, systems: Vec<System>, reach: f64) -> Scene {
        Scene {
            name,
            orders: [(); 2].map(|()| (0..systems.len()).collect()),
            is_batch: true,
            is_one_set: systems.iter().all(|system| system.sets[1].is_empty()),
            is_weighted: false,
            systems,
            reach,
            epsilon: self.epsilon,
            tolerance: self.tolerance,
        }
    }

    pub fn single(
        &mut self,
        name: &'static str,
        lattice: Lattice,
        counts: [usize; 2],
        reach: f64,
    ) -> Scene {
        let system = self.system(lattice, counts);
        self.batch(name, vec![system], reach).alone(0)
    }

    /// A batch of one set, whose systems have the same lattice.
    pub fn sharing(
        &mut self,
        name: &'static str,
        lattice: &Lattice,
        sizes: &[usize],
        reach: f64,
    ) -> Scene {
        let systems = sizes
            .iter()
            .map(|&size| self.system(lattice.clone(), [size, 0]));
        let systems = systems.collect();
        self.batch(name, systems, reach)
    }

    /// Small systems, with each mix of vectors that repeat.
    pub fn every_mix(&mut self, width: usize) -> Scene {
        let system = |mix: usize| {
            let pbc = Vec::from_iter((0..width).map(|axis| mix >> axis & 1 == 1));
            let lattice = match self.sheared(&pbc, 2.0) {
                lattice if self.random.bool() => lattice.with_zero_vectors(),
                lattice => lattice,
            };
            self.system(lattice, [3 + mix % 5, 0])
        };
        let systems = (0..1 << width).map(system).collect();
        self.batch("every mix of periodic vectors", systems, 2.6)
    }

    /// Each row has hundreds of pairs.
    pub fn several_cells(&mut self) -> Scene {
        let lattice = self.sheared(&SPACE, 2.0).left_handed();
        self.single("a left-handed cell in a long reach", lattice, [18, 0], 3.2)
    }

    pub fn two_sets(&mut self) -> Scene {
        let lattice = self.sheared(&SPACE, 3.0);
        self.single("two sets", lattice, [13, 35], 2.5)
    }

    /// With several levels to its tree.
    pub fn liquid(&mut self) -> Scene {
        let lattice = self.sheared(&SPACE, 5.5);
        self.single("a liquid", lattice, [140, 0], 1.3)
    }

    /// Single systems in space.
    pub fn awkward(&mut self) -> Vec<Scene> {
        let slab = self.sheared(&[true, false, true], 2.0).with_zero_vectors();
        let thin = Lattice::of_sides(&[1.5, f64::INFINITY, 2.25]);
        let [small, other] = [1.5, 2.5].map(|side| self.skewed(&SPACE, side));
        self.spread = 40;
        let far = self.single("points far outside", other, [12, 0], 2.5);
        self.spread = 1;
        vec![
            self.several_cells(),
            self.two_sets(),
            self.liquid(),
            far,
            self.single("a slab", slab, [17, 0], 2.5),
            self.single("a thin box", thin, [19, 0], 2.5),
            self.single("one atom", small.clone(), [1, 0], 4.0),
            self.single("no atoms", small, [0, 0], 4.0),
        ]
    }

    /// At a liquid's density. Of each four, one cell has right angles and one is a slab.
    pub fn own_cells(&mut self, name: &'static str, counts: &[[usize; 2]], reach: f64) -> Scene {
        let system = |(number, &counts): (usize, &[usize; 2])| {
            let side = ((counts[0] + counts[1]) as f64 / 0.8).cbrt().max(1.5);
            let lattice = match number % 4 {
                0 => self.skewed(&SPACE, side),
                1 => self.sheared(&SPACE, side),
                2 => Lattice::of_sides(&[side, 1.25 * side, side]).given_as(Form::Vectors),
                _ => self.sheared(&[true, true, false], side).with_zero_vectors(),
            };
            self.system(lattice, counts)
        };
        let systems = counts.iter().enumerate().map(system).collect();
        self.batch(name, systems, reach)
    }

    /// Systems begin and end inside leaves and warps.
    pub fn ragged(&mut self) -> Scene {
        let counts = [0, 1, 2, 33, 0, 5, 17, 16, 1, 3, 0].map(|size| [size, 0]);
        self.own_cells("ragged systems", &counts, 2.1)
    }

    /// Each set has its own order, and lacks systems that the other has.
    pub fn labelled(&mut self) -> Scene {
        let counts = [
            [4, 9],
            [0, 3],
            [18, 2],
            [5, 0],
            [0, 0],
            [1, 37],
            [2, 1],
            [0, 0],
        ];
        let mut scene = self.own_cells("two labelled sets", &counts, 2.1);
        scene.orders = [[5, 2, 7, 0, 6, 1, 4, 3], [6, 0, 3, 5, 1, 7, 2, 4]].map(Vec::from);
        scene
    }

    pub fn uneven(&mut self) -> Scene {
        let counts = [2, 270, 0, 1, 40].map(|size| [size, 0]);
        let mut scene = self.own_cells("a large system among small ones", &counts, 1.2);
        scene.orders[0] = vec![4, 0, 1, 3, 2];
        scene
    }

    /// Batches in space.
    pub fn batches(&mut self) -> Vec<Scene> {
        let (sides, open) = (Lattice::of_sides(&[2.0, 3.0, 2.5]), Lattice::absent(3, 3.0));
        vec![
            self.ragged(),
            self.labelled(),
            self.uneven(),
            self.every_mix(3),
            self.sharing("one box for all", &sides, &[3, 0, 20, 1, 14], 2.2),
            self.sharing("a batch with no cell", &open, &[7, 35, 0, 1, 2], 1.5),
        ]
    }

    /// On a line and in a plane.
    pub fn flat(&mut self) -> Vec<Scene> {
        let [line, plane] = [1, 2].map(|width| self.sheared(&SPACE[..width], 2.0).left_handed());
        vec![
            self.single("a ring", line, [9, 0], 7.0),
            self.single("a plane", plane, [33, 0], 2.5),
            self.every_mix(1),
            self.every_mix(2),
        ]
    }

    /// Rows that no tree takes: alone, in two sets, and in a batch.
    pub fn wide(&mut self) -> [Scene; 3] {
        let open = Lattice::absent(40, 2.0);
        [
            self.single("wide rows", open.clone(), [37, 0], 5.0),
            self.single("two sets of wide rows", open.clone(), [9, 40], 5.0),
            self.sharing("a batch of wide rows", &open, &[3, 0, 36, 1, 10], 5.0),
        ]
    }
}
