//! A histogram for each pair of kinds.

use equipment::pairs::Points;
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Metric, Table};

use super::request::Of::*;
use super::request::{Request, linear};
use crate::rows::scene::Scene;

on_every_device!(
    within_one_set<T>,
    between_two_sets<T>,
    hundreds_of_kinds<T>,
    weights_of_any_magnitudes<T>,
    with_any_metric<T>,
    without_points<T>,
);

fn drawn(labels: &[i64], count: usize, random: &mut Rng) -> Option<Vec<i64>> {
    Some(
        (0..count)
            .map(|_| labels[random.usize(..labels.len())])
            .collect(),
    )
}

fn weighted<T: Precision>(count: usize, random: &mut Rng) -> Points<T> {
    let mut points = Points::random(count, 3, random);
    points.weights = Some((0..count).map(|_| T::nearest(random.f64() - 0.2)).collect());
    points
}

fn within_one_set<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let scene = Scene::within(Points::<T>::random(263, 3, random));
    for (labels, scene, axes) in [
        (
            &[8, 1, i64::MIN, 79][..],
            scene.clone(),
            vec![(R, linear(7, 0.0, 0.5))],
        ),
        (&[-3], scene.clone(), vec![(Theta, linear(3, 0.0, 10.0))]),
        (
            &[0, 1],
            scene.with_attributes(random),
            vec![(R, linear(2, 0.0, 0.4)), (Step, linear(3, -3.0, 3.0))],
        ),
        (
            &[5, 6, 7],
            Scene::within(weighted(150, random)).periodic(&[1.0]),
            vec![(Along, linear(3, 0.0, 0.2))],
        ),
    ] {
        let kinds = [drawn(labels, scene.job.points.count(), random), None];
        let found = Request {
            kinds,
            ..Request::on(axes)
        }
        .check(&scene, device);
        assert_eq!(found.groups.len(), labels.len() * (labels.len() + 1) / 2);
    }
}

fn between_two_sets<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let scene = Scene::between(weighted::<T>(131, random), Points::random(77, 3, random));
    let (first, second) = (drawn(&[4, 2, 9], 131, random), drawn(&[2, 3], 77, random));
    for (kinds, groups) in [
        ([first.clone(), second.clone()], 6),
        ([first, None], 3),
        ([None, second], 2),
    ] {
        let request = Request {
            kinds,
            ..Request::on([(R, linear(5, 0.1, 0.6))])
        };
        assert_eq!(request.check(&scene, device).groups.len(), groups);
    }
}

/// A block has windows for only some groups. It meets few if the kinds are regions, and too many if they are mixed.
fn hundreds_of_kinds<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for points in [Points::<T>::random(400, 3, random), weighted(300, random)] {
        let region = |point: &[T]| {
            (0..3).fold(0, |region, axis| {
                6 * region + (6.0 * point[axis].into()) as i64
            })
        };
        let regions = Some(points.values.chunks(3).map(region).collect());
        let mixed = drawn(&Vec::from_iter(0..300), points.count(), random);
        for (kinds, reach) in [(regions, 0.2), (mixed, 0.9)] {
            let request = Request {
                kinds: [kinds, None],
                ..Request::on([(R, linear(3, 0.0, reach))])
            };
            assert!(
                request
                    .check(&Scene::within(points.clone()), device)
                    .groups
                    .len()
                    > 9000
            );
        }
    }
}

/// Each kind has weights of its own size, so that one unit cannot serve all the groups.
fn weights_of_any_magnitudes<T: Precision>(device: &Device) {
    let (mut points, kinds) = (
        Points::<T>::random(90, 3, &mut Rng::with_seed(4)),
        Vec::from_iter((0..90).map(|k| k % 3)),
    );
    points.weights = Some(
        (0..90)
            .map(|k| T::nearest(f64::from(1 + k) * 1e15_f64.powi(k % 3 - 1)))
            .collect(),
    );
    let request = Request {
        kinds: [Some(kinds), None],
        ..Request::on([(R, linear(3, 0.0, 1.0))])
    };
    request.check(&Scene::within(points), device);
}

/// Against a job for each pair of kinds.
fn with_any_metric<T: Precision>(device: &Device) {
    const WIDTH: usize = 11;
    let (points, bins) = (
        Points::<T>::random(150, WIDTH, &mut Rng::with_seed(5)),
        linear(6, 0.0, 1.2),
    );
    let kinds = Vec::from_iter((0..150).map(|row| i64::from(row >= 40)));
    let [first, second] = [&points.values[..40 * WIDTH], &points.values[40 * WIDTH..]]
        .map(|it| Table::from_rows(it, WIDTH).unwrap());
    for metric in [Metric::Cosine, Metric::Chebyshev, Metric::Euclidean] {
        let each = [
            device.histogram(&first, &bins),
            device.histogram_between(&first, &second, &bins),
            device.histogram(&second, &bins),
        ];
        let expected = each
            .map(|job| job.metric(metric).run().unwrap().counts)
            .concat();
        let resident = device.upload(&kinds).unwrap();
        let job = device
            .histogram(points.table(), &bins)
            .metric(metric)
            .kinds(&resident);
        assert_eq!(
            job.run_resident().unwrap().download().unwrap().counts,
            expected,
            "{metric}"
        );
    }
}

fn without_points<T: Precision>(device: &Device) {
    let (scene, kinds) = (
        Scene::within(Points::<T>::new(3, [])),
        [Some(Vec::new()), None],
    );
    let request = Request {
        kinds,
        ..Request::on([(Theta, linear(3, 0.0, 1.0))])
    };
    assert_eq!(request.check(&scene, device).shape(), [0, 3]);
    assert_eq!(
        request
            .job(&scene, device)
            .run_resident()
            .unwrap()
            .counts
            .rows(),
        0
    );
}
