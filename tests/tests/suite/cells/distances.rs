//! Matrices of distances to the nearest image, whose bits the searches share.

use equipment::distances::bits;
use equipment::{Precision, on_every_device};
use tuplewise::{Device, Metric};

use super::both_ways;
use super::input::Input;
use super::law::{EUCLIDEAN, Gauge, Law};
use super::samples::Samples;
use super::scene::Scene;

on_every_device!(
    awkward_cells<T>,
    other_metrics_and_formulas<T>,
    the_searches_have_the_same_bits<T>,
);

fn check<T: Precision>(scene: &Scene, device: &Device, law: Law) {
    let (input, gauge) = (Input::<T>::new(scene, law), Gauge::new(scene, law));
    let what = (scene.name, law);
    let mut links = scene.links(None);
    if scene.is_one_set {
        let square = input.distances(device).square().run().unwrap();
        for link in &links {
            let got = square.get(link.i, link.j).unwrap().into();
            gauge.value(link).check(got, (what, link.i, link.j));
        }
    }
    links.retain(|link| link.is_in_half);
    let matrix = input.distances(device).run().unwrap();
    assert_eq!(matrix.values().len(), links.len(), "{what:?}");
    for (&got, link) in matrix.values().iter().zip(&links) {
        gauge.value(link).check(got.into(), (what, link.i, link.j));
    }
}

fn awkward_cells<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(1);
    let (mixes, flat) = (samples.every_mix(3), samples.flat());
    let mixes = (0..8).map(|mix| mixes.alone(mix));
    for scene in samples.awkward().into_iter().chain(mixes).chain(flat) {
        if !scene.is_batch {
            check::<T>(&scene, device, EUCLIDEAN);
        }
    }
}

fn other_metrics_and_formulas<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(2);
    for scene in [samples.several_cells(), samples.two_sets()] {
        let metrics = [Metric::CityBlock, Metric::Chebyshev].map(Law::Metric);
        for law in metrics.into_iter().chain([Law::Lopsided, Law::Anisotropic]) {
            check::<T>(&scene, device, law);
        }
    }
}

fn the_searches_have_the_same_bits<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(3);
    for (scene, law) in [
        (samples.several_cells(), EUCLIDEAN),
        (samples.liquid(), EUCLIDEAN),
        (samples.two_sets(), Law::Metric(Metric::CityBlock)),
    ] {
        let input = Input::<T>::new(&scene, law);
        let (matrix, links) = (input.distances(device).run().unwrap(), scene.links(None));
        let check = |got: T, i, j| {
            let stored = matrix.get(i, j).unwrap();
            assert_eq!(bits(&[got]), bits(&[stored]), "{}: {i} and {j}", scene.name);
        };
        for device in &both_ways(device) {
            let found = input.neighbors(device).nearest(5).unwrap();
            assert!(found.shifts.is_none() && found.vectors.is_none());
            let distances = found.distances.into_vec().unwrap();
            for (k, j) in found.indices.into_vec().unwrap().into_iter().enumerate() {
                check(distances[k], k / 5, j);
            }

            let found = input
                .neighbors(device)
                .full()
                .shifts()
                .within(scene.reach)
                .unwrap();
            let mut compared = 0;
            for (k, shift) in found.shifts.unwrap().chunks(3).enumerate() {
                let [i, j] = found.pairs[k];
                let nearest = links.binary_search_by_key(&(i, j), |link| (link.i, link.j));
                if nearest.is_ok_and(|place| links[place].shift == shift) {
                    check(found.distances[k], i, j);
                    compared += 1;
                }
            }
            assert!(compared > 100);
        }
    }
}
