//! Points with their box and cutoff as data, and the awkward arrangements that every job must get right.

use equipment::Precision;
use equipment::pairs::{Job, Points};
use fastrand::Rng;
use tuplewise::{Bins, Device, Histogram, Pairs};

#[derive(Clone)]
pub struct Scene<T> {
    pub name: &'static str,
    pub job: Job<T>,
    pub sides: Option<Vec<f64>>,
    pub cutoff: Option<f64>,
    /// Of the first set, and of the other if there is one.
    pub attributes: Option<[Vec<[T; 2]>; 2]>,
}

impl<T: Precision> Scene<T> {
    pub fn within(points: Points<T>) -> Self {
        Self {
            name: "points",
            job: Job::within(points),
            sides: None,
            cutoff: None,
            attributes: None,
        }
    }

    pub fn between(points: Points<T>, others: Points<T>) -> Self {
        let mut scene = Self::within(points);
        scene.job.others = Some(others);
        scene
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn periodic(mut self, sides: &[f64]) -> Self {
        self.sides = Some(sides.into());
        self
    }

    pub fn cutoff(mut self, radius: f64) -> Self {
        self.cutoff = Some(radius);
        self
    }

    /// Gives each point two small integers.
    pub fn with_attributes(mut self, random: &mut Rng) -> Self {
        let other_count = self.job.others.as_ref().map_or(0, Points::count);
        let mut row = |_| [(); 2].map(|()| T::nearest(random.i8(-3..=3).into()));
        let counts = [self.job.points.count(), other_count];
        self.attributes = Some(counts.map(|count| (0..count).map(&mut row).collect()));
        self
    }

    /// Multiplies every length.
    pub fn scaled(mut self, factor: f64) -> Self {
        let sets = std::iter::once(&mut self.job.points).chain(&mut self.job.others);
        for value in sets.flat_map(|set| &mut set.values) {
            *value = T::nearest((*value).into() * factor);
        }
        for length in self.sides.iter_mut().flatten().chain(&mut self.cutoff) {
            *length *= factor;
        }
        self
    }

    pub fn pairs<'a>(&'a self, device: &'a Device) -> Pairs<'a, T> {
        let mut pairs = self.job.on(device);
        if let Some(sides) = &self.sides {
            pairs = pairs.periodic(sides);
        }
        if let Some(radius) = self.cutoff {
            pairs = pairs.cutoff(radius);
        }
        match (&self.attributes, &self.job.others) {
            (Some([first, other]), Some(_)) => pairs.attributes(first).other_attributes(other),
            (Some([first, _]), None) => pairs.attributes(first),
            (None, _) => pairs,
        }
    }

    /// The cutoff and the attributes play no part.
    pub fn histogram<'a>(&'a self, device: &'a Device, bins: &'a Bins) -> Histogram<'a, T> {
        let Job { points, others } = &self.job;
        let mut histogram = match others {
            None => device.histogram(points.table(), bins),
            Some(others) => device.histogram_between(points.table(), others.table(), bins),
        };
        if let Some(sides) = &self.sides {
            histogram = histogram.periodic(sides);
        }
        if let Some(weights) = &points.weights {
            histogram = histogram.weights(weights);
        }
        match others.as_ref().and_then(|set| set.weights.as_ref()) {
            Some(weights) => histogram.other_weights(weights),
            None => histogram,
        }
    }

    pub fn description(&self) -> String {
        let Job { points, others } = &self.job;
        format!(
            "{} in {}: {} by {:?} of width {}, box {:?}, cutoff {:?}",
            self.name,
            std::any::type_name::<T>(),
            points.count(),
            others.as_ref().map(Points::count),
            points.width,
            self.sides,
            self.cutoff
        )
    }

    /// Scenes in space, each with a cutoff that keeps some of its pairs.
    pub fn awkward() -> Vec<Self> {
        let random = &mut Rng::with_seed(7);
        let few = Points::<T>::random(23, 3, random).values;
        let copies = (0..450).flat_map(|_| &few[3 * random.usize(..23)..][..3]);
        let copies = Points::new(3, copies.map(|&value| value.into()));
        let mut outlier = clusters(520, random);
        outlier.values[3 * 77] = T::nearest(-3e12);
        let flat = (0..400).flat_map(|_| [1e4, random.f64(), -2.0]);
        let flat = Points::new(3, flat);
        let far = Points::new(3, (0..450).map(|_| 1.0 + random.f64()));
        let sheet = lattice([11, 12, 4], random);
        let spot = Points::repeated(300, &[0.1, 0.2, 0.3]);
        [
            // Pairs lie at exactly the cutoff along an axis, and as 3 by 4.
            ("a lattice", Self::within(sheet.clone()), 5.0),
            (
                "a lattice that fills its box",
                Self::within(sheet).periodic(&[11.0, 12.0, 4.0]),
                2.0,
            ),
            ("duplicates", Self::within(copies), 0.4),
            ("one spot", Self::within(spot), 1e-3),
            ("clusters and an outlier", Self::within(outlier), 0.02),
            (
                "clusters across the faces",
                Self::within(clusters(400, random)).periodic(&[1.0]),
                0.02,
            ),
            ("a line far from the origin", Self::within(flat), 0.05),
            (
                "sets that touch at a corner",
                Self::between(Points::random(300, 3, random), far),
                0.7,
            ),
        ]
        .map(|(name, scene, radius)| scene.named(name).cutoff(radius))
        .into()
    }
}

/// Powers of two whose squares are too small and too large for the type.
pub fn extreme_scales<T: Precision>() -> [f64; 2] {
    let exponent = if size_of::<T>() == 4 { 90 } else { 700 };
    [-exponent, exponent].map(|exponent| 2_f64.powi(exponent))
}

/// The integer points of a block, shuffled.
pub fn lattice<T: Precision>([x, y, z]: [usize; 3], random: &mut Rng) -> Points<T> {
    let mut sites: Vec<_> = (0..x * y * z)
        .map(|k| [k % x, k / x % y, k / (x * y)])
        .collect();
    random.shuffle(&mut sites);
    Points::new(3, sites.into_iter().flatten().map(|step| step as f64))
}

/// Uniform from -2 to 3, so that most lie outside a unit box.
pub fn scattered<T: Precision>(count: usize, width: usize, random: &mut Rng) -> Points<T> {
    Points::new(width, (0..count * width).map(|_| 5.0 * random.f64() - 2.0))
}

/// Clouds of very different sizes. One is around the origin, and so in every corner of a box.
fn clusters<T: Precision>(count: usize, random: &mut Rng) -> Points<T> {
    let clouds = [(0.0, 0.05), (0.3, 1e-4), (0.32, 0.02), (0.7, 0.5)];
    let points = (0..count).flat_map(|_| {
        let (centre, size) = clouds[random.usize(..clouds.len())];
        [(); 3].map(|()| centre + size * (random.f64() - 0.5))
    });
    Points::new(3, points)
}
