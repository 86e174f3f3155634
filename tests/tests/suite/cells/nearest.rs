//! The K nearest, each by its nearest image.

use std::cmp::Ordering;

use equipment::{Precision, assert_within, on_every_device};
use tuplewise::{Device, Metric, Nearest};

use super::input::Input;
use super::law::{EUCLIDEAN, Gauge, Law};
use super::samples::Samples;
use super::scene::{Link, Scene};
use super::{both_ways, widened};

on_every_device!(
    awkward_cells<T>,
    batches<T>,
    lines_and_planes<T>,
    more_than_a_heap_holds<T>,
    other_metrics_and_formulas<T>,
    wide_rows<T>,
);

/// A place in a row of the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbor {
    pub index: usize,
    pub distance: f64,
    pub shift: Vec<i32>,
    pub vector: Vec<f64>,
}

/// Row by row, of a search that gave shifts and vectors.
pub fn neighbors<T: Precision>(found: Nearest<T>) -> Vec<Neighbor> {
    let (shifts, vectors) = (found.shifts.unwrap(), found.vectors.unwrap());
    let (count, width) = (found.indices.rows() * found.indices.width(), shifts.width());
    assert_eq!(
        (shifts.rows(), vectors.rows(), vectors.width()),
        (count, count, width)
    );
    let (indices, shifts) = (
        found.indices.into_vec().unwrap(),
        shifts.into_vec().unwrap(),
    );
    let [distances, vectors] =
        [found.distances, vectors].map(|it| widened(&it.into_vec().unwrap()));
    let neighbor = |k: usize| Neighbor {
        index: indices[k],
        distance: distances[k],
        shift: shifts[k * width..][..width].into(),
        vector: vectors[k * width..][..width].into(),
    };
    (0..count).map(neighbor).collect()
}

fn nan_last(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// Neighbours that rounding cannot tell apart may come in either order.
fn check_row(found: &[Neighbor], links: &[Link], gauge: &Gauge, what: (&str, usize)) {
    let mut ranked = Vec::from_iter(links.iter().map(|link| (gauge.value(link), link)));
    ranked.sort_by(|a, b| nan_last(a.0.value, b.0.value));
    let (present, missing) = found.split_at(found.len().min(links.len()));
    for (neighbor, (of_rank, link_of_rank)) in present.iter().zip(&ranked) {
        let own = ranked.iter().find(|(_, link)| link.j == neighbor.index);
        let (own, link) = own.unwrap_or_else(|| panic!("{what:?} has {neighbor:?}"));
        own.check(neighbor.distance, (what, link.j));
        gauge.check_image(link, &neighbor.shift, &neighbor.vector, what);
        assert_within(
            own.value,
            of_rank.value,
            own.error + of_rank.error,
            (what, link.j),
        );
        assert!(!own.value.is_nan() || link.j == link_of_rank.j, "{what:?}");
    }
    let is_before = |a: &Neighbor, b: &Neighbor| {
        nan_last(a.distance, b.distance)
            .then(a.index.cmp(&b.index))
            .is_lt()
    };
    assert!(present.is_sorted_by(is_before), "{what:?}: {present:?}");
    for neighbor in missing {
        assert_eq!(
            (neighbor.index, neighbor.distance),
            (usize::MAX, f64::INFINITY),
            "{what:?}"
        );
        assert!(neighbor.shift.iter().all(|&step| step == 0), "{what:?}");
        assert!(
            neighbor.vector.iter().all(|&along| along == 0.0),
            "{what:?}"
        );
    }
}

fn check<T: Precision>(scene: &Scene, device: &Device, law: Law, k: usize) {
    let (input, gauge) = (Input::<T>::new(scene, law), Gauge::new(scene, law));
    let what = &format!("{}: {k} by {law:?}", scene.name);
    let [whole, pruned] = both_ways(device).map(|device| {
        let job = input.neighbors(&device).shifts().vectors();
        neighbors(job.nearest(k).expect(what))
    });
    let links = scene.links(None);
    for found in [&whole, &pruned] {
        assert_eq!(found.len(), scene.count(0) * k, "{what}");
        for (i, row) in found.chunks(k).enumerate() {
            let [start, end] = [i, i + 1].map(|i| links.partition_point(|link| link.i < i));
            check_row(row, &links[start..end], &gauge, (what, i));
        }
    }
    // As text, in which NaN equals NaN.
    assert!(
        format!("{whole:?}") == format!("{pruned:?}"),
        "{what}: pruning changes bits"
    );
}

fn awkward_cells<T: Precision>(device: &Device) {
    let scenes = Samples::new::<T>(1).awkward();
    for scene in scenes.iter().filter(|scene| scene.count(0) > 1) {
        check::<T>(scene, device, EUCLIDEAN, 11);
    }
}

fn batches<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(2);
    for scene in samples.batches() {
        check::<T>(&scene, device, EUCLIDEAN, 4);
    }
    // More than there are points in all.
    check::<T>(&samples.every_mix(3), device, EUCLIDEAN, 50);
}

fn lines_and_planes<T: Precision>(device: &Device) {
    for scene in Samples::new::<T>(3).flat() {
        check::<T>(&scene, device, EUCLIDEAN, 4);
    }
}

fn more_than_a_heap_holds<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(4);
    let counts = [3, 70, 0, 34, 35].map(|size| [size, 0]);
    let batch = samples.own_cells("systems around K", &counts, 1.0);
    for scene in [batch.alone(1), batch, samples.labelled()] {
        check::<T>(&scene, device, EUCLIDEAN, 34);
    }
}

fn other_metrics_and_formulas<T: Precision>(device: &Device) {
    let samples = &mut Samples::new::<T>(5);
    for scene in [
        samples.several_cells(),
        samples.labelled(),
        samples.ragged(),
    ] {
        for law in [Law::Metric(Metric::CityBlock), Law::Erratic] {
            check::<T>(&scene, device, law, 15);
        }
    }
}

fn wide_rows<T: Precision>(device: &Device) {
    for scene in Samples::new::<T>(6).wide() {
        for law in [EUCLIDEAN, Law::Metric(Metric::Cosine), Law::Erratic] {
            check::<T>(&scene, device, law, 5);
        }
    }
}
