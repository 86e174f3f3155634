//! Gradients, with each system's sum and virial.

use equipment::{Precision, on_every_device};
use tuplewise::terms::{Gaussian, InverseDistance, LennardJones};
use tuplewise::{Device, Gradient, Pairs, Result};

use super::input::Input;
use super::law::{Estimate, Gauge, Law};
use super::samples::Samples;
use super::scene::{Link, Scene};
use super::{both_ways, widened};

on_every_device!(
    awkward_cells<T>,
    batches<T>,
    lines_and_planes<T>,
    no_cutoff_takes_the_nearest_image<T>,
    an_anisotropic_formula<T>,
    tiny_and_huge_scales<T>,
    results_that_need_the_slow_loop<T>,
    the_virial_is_given_on_request<T>,
);

/// What each pair adds to each number of a gradient.
struct Expected {
    sums: Vec<Vec<Estimate>>,
    derivatives: Vec<Vec<Estimate>>,
    virial: Vec<Vec<Estimate>>,
}

impl Expected {
    fn new(scene: &Scene, law: Law, cutoff: Option<f64>) -> Self {
        let (gauge, width, systems) = (Gauge::new(scene, law), scene.width(), scene.systems.len());
        let [mut sums, mut derivatives, mut virial] =
            [systems, scene.count(0) * width, systems * width * width]
                .map(|count| vec![Vec::new(); count]);
        for link in scene.links(cutoff).iter().filter(|link| link.is_in_half) {
            let weighted = |of: &dyn Fn(&Link) -> f64| gauge.of(link, of).times(link.weight);
            sums[link.system].push(weighted(&|link| law.value(link)));
            for b in 0..width {
                let slope = weighted(&|link| law.slope(link, b));
                derivatives[link.i * width + b].push(slope.times(-1.0));
                if scene.is_one_set {
                    derivatives[link.j * width + b].push(slope);
                }
                for a in 0..width {
                    let part = weighted(&|link| link.vector[a] * law.slope(link, b));
                    virial[(link.system * width + a) * width + b].push(part);
                }
            }
        }
        Self {
            sums,
            derivatives,
            virial,
        }
    }

    /// Of a job whose lengths and values are in these units.
    fn check<T: Precision>(&self, found: Gradient<T>, [length, value]: [f64; 2], what: &str) {
        let counts = Vec::from_iter(self.sums.iter().map(|parts| parts.len() as u64));
        assert_eq!(
            (found.count, &found.counts),
            (counts.iter().sum(), &counts),
            "{what}"
        );
        Estimate::total(&self.sums.concat())
            .times(value)
            .check(found.sum, what);
        let derivatives = widened(&found.derivatives.into_vec().unwrap());
        // A term that the points' type can barely hold may count as 0 in a derivative.
        let lost = 1e5 * T::LEAST;
        for (name, found, expected, unit, lost) in [
            ("sums", found.sums, &self.sums, value, 0.0),
            (
                "derivatives",
                derivatives,
                &self.derivatives,
                value / length,
                lost,
            ),
            ("virial", found.virial, &self.virial, value, 0.0),
        ] {
            assert_eq!(found.len(), expected.len(), "{what}: {name}");
            for (place, (got, parts)) in found.into_iter().zip(expected).enumerate() {
                let mut total = Estimate::total(parts);
                total.error += lost;
                total.times(unit).check(got, (what, name, place));
            }
        }
    }
}

fn gradient<T: Precision>(
    pairs: Pairs<T>,
    law: Law,
    width: usize,
    scale: f64,
) -> Result<Gradient<T>> {
    match law {
        Law::InverseDistance => pairs.gradient(InverseDistance::new()),
        Law::Gaussian(sigma) => pairs.gradient(Gaussian::new(sigma * scale)),
        Law::LennardJones(sigma) => pairs.gradient(LennardJones::new(sigma * scale, 1.0)),
        _ => pairs.gradient(&law.formula(width).unwrap()),
    }
}

/// With every length multiplied by a power of two.
fn check_scaled<T: Precision>(
    scene: &Scene,
    device: &Device,
    law: Law,
    has_cutoff: bool,
    scale: f64,
) {
    let cutoff = has_cutoff.then(|| scene.cutoff());
    let (input, expected) = (
        Input::<T>::scaled(scene, law, scale),
        Expected::new(scene, law, cutoff),
    );
    let unit = match law {
        Law::InverseDistance => 1.0 / scale,
        _ => 1.0,
    };
    for (way, device) in both_ways(device).iter().enumerate() {
        let what = &format!(
            "{}: {law:?} within {cutoff:?} at {scale:e}, way {way}",
            scene.name
        );
        let pairs = input
            .pairs(device, cutoff.map(|radius| radius * scale))
            .virial();
        let found = gradient(pairs, law, scene.width(), scale).expect(what);
        expected.check(found, [scale, unit], what);
    }
}

fn check_each<T: Precision>(scenes: &[Scene], device: &Device, law: Law) {
    for scene in scenes {
        check_scaled::<T>(scene, device, law, true, 1.0);
    }
}

fn awkward_cells<T: Precision>(device: &Device) {
    check_each::<T>(
        &Samples::new::<T>(1).awkward(),
        device,
        Law::InverseDistance,
    );
}

fn batches<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(2);
    let weighted = Vec::from_iter(samples.batches().into_iter().map(Scene::weighted));
    check_each::<T>(&weighted, device, Law::Gaussian(1.5));
    check_each::<T>(&[samples.ragged()], device, Law::LennardJones(0.25));
}

fn lines_and_planes<T: Precision>(device: &Device) {
    check_each::<T>(&Samples::new::<T>(3).flat(), device, Law::Gaussian(1.5));
}

fn no_cutoff_takes_the_nearest_image<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(4);
    for scene in [samples.several_cells(), samples.two_sets()]
        .into_iter()
        .chain(samples.batches().split_off(3))
    {
        check_scaled::<T>(&scene, device, Law::InverseDistance, false, 1.0);
    }
}

fn an_anisotropic_formula<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(5);
    let scenes = [
        samples.ragged(),
        samples.several_cells(),
        samples.labelled(),
    ]
    .map(Scene::weighted);
    check_each::<T>(&scenes, device, Law::Anisotropic);
    check_scaled::<T>(&scenes[0], device, Law::Anisotropic, false, 1.0);
}

/// In `f32`, about an angstrom in metres, and 1e15.
fn tiny_and_huge_scales<T: Precision>(device: &Device) {
    let exponents = if size_of::<T>() == 4 {
        [-33, 50]
    } else {
        [-400, 400]
    };
    let batch = Samples::new::<T>(6).every_mix(3);
    for scale in exponents.map(|exponent| 2_f64.powi(exponent)) {
        for scene in [&batch, &batch.alone(7)] {
            for law in [Law::InverseDistance, Law::LennardJones(0.25)] {
                check_scaled::<T>(scene, device, law, true, scale);
            }
        }
    }
}

/// No choice of units suits all of these weights, or so narrow a Gaussian.
fn results_that_need_the_slow_loop<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(7);
    for scene in [samples.ragged(), samples.labelled()] {
        let mut scene = scene.weighted();
        check_scaled::<T>(&scene, device, Law::Gaussian(0.0625), true, 1.0);
        let step = if size_of::<T>() == 4 { 45 } else { 400 };
        for (system, number) in scene.systems.iter_mut().zip(0..) {
            for point in system.sets.iter_mut().flatten() {
                point.weight *= 2_f64.powi(step * (number % 3 - 1));
            }
        }
        check_scaled::<T>(&scene, device, Law::InverseDistance, true, 1.0);
    }
}

fn the_virial_is_given_on_request<T: Precision>(device: &Device) {
    let (samples, law) = (&mut Samples::new::<T>(8), Law::InverseDistance);
    for scene in [samples.several_cells(), samples.ragged()] {
        let (input, cutoff) = (Input::<T>::new(&scene, law), Some(scene.cutoff()));
        let mut expected = Expected::new(&scene, law, cutoff);
        let job = input.pairs(device, cutoff).virial();
        let resident = job.gradient_resident(InverseDistance::new());
        expected.check(resident.unwrap(), [1.0; 2], scene.name);
        expected.virial.clear();
        for device in &both_ways(device) {
            let found = input.pairs(device, cutoff).gradient(InverseDistance::new());
            expected.check(found.unwrap(), [1.0; 2], scene.name);
        }
    }
}
