//! Lists of pairs, with their shifts and vectors.

use equipment::{Precision, on_every_device};
use tuplewise::{Device, Error, Metric, Neighbors, Result, Within};

use super::input::Input;
use super::lattice::Lattice;
use super::law::{EUCLIDEAN, Gauge, Law};
use super::samples::{SPACE, Samples};
use super::scene::{Link, Scene};
use super::{both_ways, widened};

on_every_device!(
    awkward_cells<T>,
    batches<T>,
    lines_and_planes<T>,
    every_mix_of_periodic_vectors<T>,
    tiny_radii<T>,
    other_metrics<T>,
    a_formula_sees_the_nearest_image<T>,
    no_cell<T>,
    a_wide_box<T>,
    every_form_of_a_list_is_the_same<T>,
);

/// A result in any type. What was not asked for is empty.
#[derive(Debug, Default, PartialEq)]
pub struct List {
    pub pairs: Vec<[usize; 2]>,
    pub distances: Vec<f64>,
    pub shifts: Vec<i32>,
    pub vectors: Vec<f64>,
}

impl List {
    pub fn of<T: Precision>(found: Within<T>) -> Self {
        let mut list = Self::default();
        list.append(found);
        list
    }

    pub fn streamed<T: Precision>(job: Neighbors<T>, radius: f64) -> Result<Self> {
        let mut list = Self::default();
        job.stream_within(radius, |block| {
            list.append(block);
            Ok::<_, Error>(())
        })?;
        Ok(list)
    }

    fn append<T: Precision>(&mut self, block: Within<T>) {
        self.pairs.extend(block.pairs);
        self.distances.extend(widened(&block.distances));
        self.shifts.extend(block.shifts.unwrap_or_default());
        self.vectors
            .extend(widened(&block.vectors.unwrap_or_default()));
    }

    fn check(&self, expected: &[&Link], gauge: &Gauge, width: usize, what: &str) {
        for (k, (pair, link)) in self.pairs.iter().zip(expected).enumerate() {
            assert_eq!(*pair, [link.i, link.j], "{what}: pair {k}");
            let cells = k * width..(k + 1) * width;
            gauge.check_image(
                link,
                &self.shifts[cells.clone()],
                &self.vectors[cells],
                what,
            );
            gauge.value(link).check(self.distances[k], (what, pair));
        }
        assert_eq!(
            [self.pairs.len(), self.distances.len()],
            [expected.len(); 2],
            "{what}"
        );
        assert_eq!(
            [self.shifts.len(), self.vectors.len()],
            [expected.len() * width; 2]
        );
    }
}

/// The full list, and the radius near this one that it is within.
fn expected(scene: &Scene, law: Law, radius: f64) -> (Vec<Link<'_>>, f64) {
    let mut links = scene.links(match law {
        Law::Metric(Metric::Euclidean | Metric::CityBlock) => Some(radius),
        Law::Metric(Metric::SqEuclidean) => Some(radius.sqrt()),
        Law::Metric(Metric::Chebyshev) => Some(radius * (scene.width() as f64).sqrt()),
        _ => None,
    });
    let radius = scene.clear_of(links.iter().map(|link| law.value(link)), radius);
    links.retain(|link| law.value(link) < radius);
    (links, radius)
}

/// Panics unless the half list and the full one are right, with pruning and without. Gives the full one's length.
fn check<T: Precision>(scene: &Scene, device: &Device, law: Law, radius: f64) -> usize {
    let (links, radius) = expected(scene, law, radius);
    let (input, gauge) = (Input::<T>::new(scene, law), Gauge::new(scene, law));
    for is_full in [false, true] {
        let what = &format!("{}: {law:?} within {radius}, full: {is_full}", scene.name);
        let [whole, pruned] = both_ways(device).map(|device| {
            let job = input.neighbors(&device).shifts().vectors();
            let job = if is_full { job.full() } else { job };
            List::of(job.within(radius).expect(what))
        });
        let links = Vec::from_iter(links.iter().filter(|link| is_full || link.is_in_half));
        whole.check(&links, &gauge, scene.width(), what);
        pruned.check(&links, &gauge, scene.width(), what);
        assert!(whole == pruned, "{what}: pruning changes bits");
    }
    links.len()
}

fn check_each<T: Precision>(scenes: &[Scene], device: &Device) -> Vec<usize> {
    let check = |scene: &Scene| check::<T>(scene, device, EUCLIDEAN, scene.reach);
    scenes.iter().map(check).collect()
}

fn awkward_cells<T: Precision>(device: &Device) {
    let scenes = Samples::new::<T>(1).awkward();
    assert!(check_each::<T>(&scenes, device)[0] > 150 * scenes[0].count(0));
}

fn batches<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(2).batches(), device);
}

fn lines_and_planes<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(3).flat(), device);
}

fn every_mix_of_periodic_vectors<T: Precision>(device: &Device) {
    let mixes = Samples::new::<T>(4).every_mix(3);
    check_each::<T>(&Vec::from_iter((0..8).map(|mix| mixes.alone(mix))), device);
}

fn tiny_radii<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(5);
    let lattice = samples.sheared(&SPACE, 1.0);
    let scene = samples.single("a crowd", lattice, [90, 0], 0.08);
    assert!(check::<T>(&scene, device, EUCLIDEAN, scene.reach) > 0);
    assert_eq!(check::<T>(&scene, device, EUCLIDEAN, 5e-4), 0);
}

fn other_metrics<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(6);
    for scene in [samples.two_sets(), samples.every_mix(3)] {
        for (metric, radius) in [
            (Metric::CityBlock, 3.5),
            (Metric::Chebyshev, 2.2),
            (Metric::SqEuclidean, 6.0),
        ] {
            assert!(check::<T>(&scene, device, Law::Metric(metric), radius) > 0);
        }
    }
}

fn a_formula_sees_the_nearest_image<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(7);
    for scene in [
        samples.several_cells(),
        samples.labelled(),
        samples.ragged(),
    ] {
        assert!(check::<T>(&scene, device, Law::Erratic, -2.0) > 0);
    }
}

fn no_cell<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(8);
    let narrow = samples.single("a cloud", Lattice::absent(3, 4.0), [70, 0], 1.5);
    for scene in samples.wide().iter().chain([&narrow]) {
        assert!(check::<T>(scene, device, EUCLIDEAN, scene.reach) > 0);
    }
    for scene in &samples.wide() {
        assert!(check::<T>(scene, device, Law::Metric(Metric::Cosine), 0.75) > 0);
        assert!(check::<T>(scene, device, Law::Erratic, 1.0) > 0);
    }
}

fn a_wide_box<T: Precision>(device: &Device) {
    let lattice = Lattice::of_sides(&[3.0, 3.5, 3.0, f64::INFINITY, f64::INFINITY]);
    let batch = Samples::new::<T>(9).sharing("a wide box", &lattice, &[5, 0, 40], 1.5);
    assert!(check_each::<T>(&[batch.alone(2), batch], device)[0] > 0);
}

/// Streamed, resident, or with fewer of its parts.
fn every_form_of_a_list_is_the_same<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(10);
    for (scene, is_full) in [(samples.several_cells(), false), (samples.ragged(), true)] {
        let (input, radius) = (Input::<T>::new(&scene, EUCLIDEAN), scene.reach);
        for device in &both_ways(device) {
            let job = || match is_full {
                true => input.neighbors(device).full(),
                false => input.neighbors(device),
            };
            let all = job().shifts().vectors().within(radius).unwrap();
            for (job, has_shifts, has_vectors) in [
                (job(), false, false),
                (job().shifts(), true, false),
                (job().vectors(), false, true),
            ] {
                let found = job.within(radius).unwrap();
                assert!(found.pairs == all.pairs && found.distances == all.distances);
                assert!(found.shifts == all.shifts.clone().filter(|_| has_shifts));
                assert!(found.vectors == all.vectors.clone().filter(|_| has_vectors));
            }

            let resident = job().shifts().vectors().within_resident(radius).unwrap();
            let shifts = resident.shifts.as_ref().unwrap();
            assert_eq!((shifts.rows(), shifts.width()), (all.pairs.len(), 3));
            assert_eq!(shifts.backend(), resident.pairs.backend());
            assert!(resident.download().unwrap() == all);
            assert!(List::streamed(job().shifts().vectors(), radius).unwrap() == List::of(all));
        }
    }
}
