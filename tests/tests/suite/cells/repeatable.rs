//! What must not change a result's bits, and what must not change the number of launches.

use std::sync::mpsc::channel;

use equipment::emulator::{Emulator, SLOW_CARD};
use equipment::ranks::on_ranks;
use equipment::{Precision, on_every_device};
use tuplewise::internal::Card;
use tuplewise::reductions::{ArgMin, Sum, Var};
use tuplewise::terms::InverseDistance;
use tuplewise::{Bins, Device, Error, Pairs, Ranks, Result};

use super::input::Input;
use super::lattice::{Form, Lattice};
use super::law::EUCLIDEAN;
use super::nearest::neighbors;
use super::samples::Samples;
use super::scene::Scene;
use super::within::List;
use super::{both_ways, widened};

on_every_device!(
    a_diagonal_cell_is_its_box<T>,
    the_least_memory_gives_the_same,
    ranks_give_the_same,
);

#[derive(Clone, Copy, Debug)]
enum Job {
    Total,
    PerPoint,
    PerSystem,
    Gradient,
    Histogram,
    Within,
    Nearest,
}

impl Job {
    const SPREAD: [Self; 5] = [
        Self::Total,
        Self::PerPoint,
        Self::PerSystem,
        Self::Gradient,
        Self::Histogram,
    ];

    fn all() -> impl Iterator<Item = Self> {
        Self::SPREAD
            .into_iter()
            .chain([Self::Within, Self::Nearest])
    }

    /// The whole result as text, which shows every bit.
    fn run<T: Precision>(
        self,
        scene: &Scene,
        device: &Device,
        ranks: Option<&dyn Ranks>,
    ) -> Result<String> {
        let input = Input::<T>::new(scene, EUCLIDEAN);
        let (term, reductions) = (InverseDistance::new(), (Sum, Var, ArgMin));
        let pairs = input.pairs(device, Some(scene.reach));
        let pairs = ranks.into_iter().fold(pairs, Pairs::across);
        let search = input.neighbors(device).shifts().vectors();
        Ok(match self {
            Self::Total => format!("{:?}", pairs.reduce(term, reductions)?),
            Self::PerPoint => format!("{:?}", pairs.per_point().reduce(term, reductions)?),
            Self::PerSystem => format!("{:?}", pairs.per_system().reduce(term, reductions)?),
            Self::Gradient => {
                let found = pairs.virial().gradient(term)?;
                let derivatives = widened(&found.derivatives.into_vec()?);
                format!(
                    "{:?}",
                    (
                        found.sum,
                        found.sums,
                        found.counts,
                        found.virial,
                        derivatives
                    )
                )
            }
            Self::Histogram => {
                let job = input.histogram(device, &Bins::linear(9, 0.0..=scene.reach)?);
                let job = ranks.into_iter().fold(job, |job, ranks| job.across(ranks));
                let found = job.every_image().run()?;
                format!("{:?}", (found.counts, found.weights))
            }
            Self::Within => format!("{:?}", List::streamed(search.full(), scene.reach)?),
            Self::Nearest => format!("{:?}", neighbors(search.nearest(4)?)),
        })
    }
}

fn a_diagonal_cell_is_its_box<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(1);
    for (sides, reach) in [([3.0, 4.5, 3.25], 1.4), ([1.5, f64::INFINITY, 2.25], 2.5)] {
        let boxed = samples.single("a box", Lattice::of_sides(&sides), [21, 0], reach);
        let mut diagonal = boxed.clone();
        diagonal.systems[0].lattice.form = Form::Vectors;
        for device in &both_ways(device) {
            for job in Job::all() {
                let [a, b] = [&boxed, &diagonal].map(|it| job.run::<T>(it, device, None).unwrap());
                assert!(a == b, "{job:?} in {sides:?}");
            }
        }
    }
}

#[test]
fn threads_give_the_same() {
    let samples = &mut Samples::new::<f32>(2);
    let counts = Vec::from_iter((0..150).map(|system| [system % 23, 0]));
    let many = samples.own_cells("many systems", &counts, 2.1);
    for scene in [many.weighted(), samples.uneven(), samples.liquid()] {
        for device in both_ways(&Device::cpu()) {
            for job in Job::all() {
                let [one, three] = [1, 3].map(|threads| {
                    let device = device.clone().with_threads(threads).unwrap();
                    job.run::<f32>(&scene, &device, None).unwrap()
                });
                assert!(one == three, "{job:?} of {}", scene.name);
            }
        }
    }
}

/// Raises the limit to what each refusal asks for.
fn in_the_least_memory(job: Job, scene: &Scene, device: &Device) -> String {
    let mut limit = 0;
    loop {
        match job.run::<f64>(scene, &device.clone().with_memory_limit(limit), None) {
            Ok(found) => return found,
            Err(Error::MemoryLimit { needed, .. }) if needed > limit => limit = needed,
            Err(error) => panic!("{job:?} of {} in {limit} bytes: {error}", scene.name),
        }
    }
}

fn the_least_memory_gives_the_same(device: &Device) {
    let samples = &mut Samples::new::<f64>(3);
    for scene in [samples.several_cells(), samples.ragged()] {
        for device in &both_ways(device) {
            for job in Job::all() {
                let expected = job.run::<f64>(&scene, device, None).unwrap();
                let found = in_the_least_memory(job, &scene, device);
                assert!(found == expected, "{job:?} of {}", scene.name);
            }
        }
    }
}

fn ranks_give_the_same(device: &Device) {
    let samples = &mut Samples::new::<f32>(4);
    let scenes = [samples.labelled(), samples.uneven()].map(Scene::weighted);
    for (scene, device) in scenes.iter().zip(&both_ways(device)) {
        for job in Job::SPREAD {
            let alone = job.run::<f32>(scene, device, None).unwrap();
            let found = on_ranks(3, |ranks, _| {
                job.run::<f32>(scene, device, Some(ranks)).unwrap()
            });
            assert!(
                found.iter().all(|found| *found == alone),
                "{job:?} of {}",
                scene.name
            );
        }
    }
}

#[test]
fn launches_do_not_grow_with_the_systems() {
    // So fast that no launch is cut short for its time.
    let card = Card {
        f32_per_second: 1e13,
        ..SLOW_CARD
    };
    let (sender, launches) = channel();
    let device = Emulator::new(0)
        .as_card(card)
        .reporting_launches(sender)
        .into_device();
    let samples = &mut Samples::new::<f32>(5);
    let scenes = [(8, 24), (64, 3)]
        .map(|(systems, size)| samples.own_cells("equal systems", &vec![[size, 0]; systems], 1.6));
    for device in &both_ways(&device) {
        for job in Job::all() {
            let [few, many] = scenes.each_ref().map(|scene| {
                job.run::<f32>(scene, device, None).unwrap();
                launches.try_iter().count()
            });
            assert!(
                few > 0 && many <= few,
                "{job:?}: {few} launches, and then {many}"
            );
        }
    }
}
