//! Named quantities and formulas on up to three axes.

use equipment::pairs::Points;
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Bins, Device, Formula, Metric, Quantity};

use super::request::Of::*;
use super::request::{Request, linear};
use crate::rows::scene::{Scene, extreme_scales, scattered};

on_every_device!(
    values_on_edges<T>,
    in_a_box<T>,
    in_a_survey<T>,
    angles_prune<T>,
    formulas_beside_named_quantities<T>,
    nodes_in_one_cell<T>,
    many_cells<T>,
    tiny_and_huge_scales<T>,
    next_to_overflow<T>,
    a_metric_is_a_first_axis<T>,
);

#[track_caller]
fn check_some<T: Precision>(request: Request, scene: &Scene<T>, device: &Device) {
    let found = request.check(scene, device);
    assert!(found.counts.iter().any(|&count| count > 0), "{request:?}");
}

/// It has the origin twice, other coincident points, and points opposite each other.
fn values_on_edges<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let steps = (0..3 * 290).map(|_| f64::from(random.i8(-4..=4)));
    let scene = Scene::within(Points::<T>::new(3, [0.0; 6].into_iter().chain(steps)));
    let (lengths, halves) = (linear(5, 0.0, 5.0), linear(2, 0.0, 1.0));
    let projected = [(Across, lengths.clone()), (Along, linear(3, 1.0, 4.0))];
    let polar = [(R, lengths.clone()), (Mu, halves)];
    for request in [
        Request::on(projected.clone()),
        Request::on(projected).along_z(),
        Request::on(polar.clone()),
        Request::on(polar).along_z(),
        Request::on([(Theta, linear(12, 0.0, 180.0))]),
        Request::on([(Theta, linear(3, -45.0, 90.0)), (R, linear(7, -2.0, 5.0))]),
        Request::on([(Across, linear(1, -1.0, 0.0))]).along_z(),
    ] {
        check_some(
            Request {
                is_exact: true,
                ..request
            },
            &scene,
            device,
        );
    }
}

fn in_a_box<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let within = Scene::within(scattered::<T>(403, 3, random)).periodic(&[1.0, 0.7, 1.3]);
    let between = Scene::between(scattered(150, 3, random), scattered(333, 3, random));
    let (across, along) = (linear(6, 0.0, 0.3), linear(9, 0.05, 0.5));
    for scene in [within, between.periodic(&[1.0, f64::INFINITY, 1.0])] {
        for request in [
            Request::on([(Across, across.clone()), (Along, along.clone())]),
            Request::on([(Along, linear(4, 0.0, 0.1))]),
            Request::on([
                (Mu, linear(5, 0.0, 1.0)),
                (R, along.clone()),
                (Across, across.clone()),
            ]),
        ] {
            check_some(request.clone(), &scene.clone().cutoff(0.33), device);
            check_some(request, &scene, device);
        }
    }
}

fn survey<T: Precision>(count: usize, random: &mut Rng) -> Points<T> {
    let mut place = |_| [3.0, -1.0, 0.0].map(|corner| corner + 2.0 * random.f64());
    Points::new(3, (0..count).flat_map(&mut place))
}

fn in_a_survey<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let mut weighted = survey::<T>(140, random);
    weighted.weights = Some((0..140).map(|_| T::nearest(random.f64() - 0.3)).collect());
    let log = Bins::logarithmic(7, 0.02..=0.6).unwrap();
    for scene in [
        Scene::within(survey(390, random)),
        Scene::between(weighted, survey(270, random)),
    ] {
        for request in [
            Request::on([(Across, log.clone()), (Along, linear(8, 0.0, 0.8))]),
            Request::on([(R, log.clone()), (Mu, linear(10, -1.0, 1.0))]),
            Request::on([(
                Along,
                Bins::from_edges(&[0.0, 0.01, 0.02, 0.5, f64::INFINITY]).unwrap(),
            )]),
        ] {
            check_some(request, &scene, device);
        }
    }
}

/// Alone, a job on angles goes by the directions. Beside another axis, it goes by the depth of the points.
fn angles_prune<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let on_a_sphere = (0..300).flat_map(|_| {
        let (z, angle) = (random.f64(), 2.0 * random.f64());
        [angle.cos(), angle.sin(), 0.0].map(|x| x * (1.0 - z * z).sqrt() + f64::from(x == 0.0) * z)
    });
    let angles = (Theta, Bins::logarithmic(6, 0.5..=9.0).unwrap());
    let on_a_sphere = Scene::within(Points::<T>::new(3, Vec::from_iter(on_a_sphere)));
    for scene in [
        on_a_sphere,
        Scene::between(survey(130, random), survey(200, random)),
    ] {
        check_some(Request::on([angles.clone()]), &scene, device);
        check_some(
            Request::on([angles.clone()]),
            &scene.clone().cutoff(0.1),
            device,
        );
        check_some(
            Request::on([angles.clone(), (Along, linear(3, 0.0, 0.3))]),
            &scene,
            device,
        );
        check_some(
            Request::on([(Lag, linear(4, -90.0, 90.0)), angles.clone()]),
            &scene,
            device,
        );
    }
}

/// A pruned job meets a pair from either side, and a formula must still see the lesser row as `i`.
fn formulas_beside_named_quantities<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let open = Scene::within(Points::<T>::random(270, 3, random)).with_attributes(random);
    let (steps, rises) = ((Step, linear(6, -4.0, 2.0)), (Rise, linear(5, -0.2, 0.3)));
    let between = Scene::between(
        Points::random(70, 3, random),
        Points::random(140, 3, random),
    );
    for scene in [
        open.clone(),
        open.periodic(&[1.0]),
        between.with_attributes(random),
    ] {
        let all = Request::on([steps.clone(), rises.clone(), (Lag, linear(3, -20.0, 100.0))]);
        check_some(all, &scene.clone().cutoff(0.4), device);
        check_some(
            Request::on([steps.clone()]),
            &scene.clone().cutoff(0.25),
            device,
        );
        check_some(
            Request::on([(Across, linear(3, 0.0, 0.2)), rises.clone()]).along_z(),
            &scene,
            device,
        );
    }
}

/// Tight clumps, of which some lie across an edge from each other, and some on a face of the box.
fn nodes_in_one_cell<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let centres = [
        [0.0, 0.0, 0.0],
        [0.25, 0.0, 0.0],
        [0.3, 0.1, 0.9],
        [0.7, 0.6, 0.2],
    ];
    let clumps = (0..781).flat_map(|k| {
        let size = [0.0, 4e-3, 1e-3, 2e-2][k % 4];
        centres[k % 4].map(|centre| centre + size * (random.f64() - 0.5))
    });
    let open = Scene::within(Points::<T>::new(3, Vec::from_iter(clumps)));
    let coarse = Bins::from_edges(&[0.0, 0.01, 0.25, 0.6, 0.95]).unwrap();
    for scene in [open.clone(), open.periodic(&[1.0])] {
        check_some(Request::on([(R, coarse.clone())]), &scene, device);
        let both = Request::on([(Across, linear(2, 0.2, 0.8)), (Along, coarse.clone())]);
        check_some(both.along_z(), &scene, device);
    }
}

/// Too many for a block's bulk loop, for its shared memory, and for each of the CPU's threads to have its own.
fn many_cells<T: Precision>(device: &Device) {
    let mut points = Points::<T>::random(270, 3, &mut Rng::with_seed(7));
    let on = |[a, b, c]: [usize; 3]| {
        let axes = [
            (Across, linear(a, 0.0, 1.0)),
            (Along, linear(b, 0.0, 1.0)),
            (R, linear(c, 0.0, 1.5)),
        ];
        Request::on(axes).along_z()
    };
    for bins in [[150, 100, 1], [40, 40, 20]] {
        check_some(on(bins), &Scene::within(points.clone()), device);
    }
    points.weights = Some(
        (0..270)
            .map(|k| T::nearest(f64::from(k % 7) - 2.5))
            .collect(),
    );
    check_some(on([100, 100, 71]), &Scene::within(points), device);
}

fn tiny_and_huge_scales<T: Precision>(device: &Device) {
    let scene = Scene::within(survey::<T>(150, &mut Rng::with_seed(8)));
    for scale in extreme_scales::<T>() {
        let (scene, lengths) = (scene.clone().scaled(scale), linear(4, 0.0, scale));
        let projected = Request::on([(Across, lengths.clone()), (Along, lengths.clone())]);
        let cosines = Request::on([(Mu, linear(4, 0.0, 1.0))]);
        let angles = Request::on([(Theta, linear(4, 0.0, 20.0)), (R, lengths)]);
        for request in [
            projected.clone().along_z(),
            projected,
            cosines.clone().along_z(),
            cosines,
            angles,
        ] {
            check_some(request, &scene, device);
        }
    }
    // A separation across the line of sight is found however much longer that along it is.
    let [tiny, _] = extreme_scales::<T>();
    let points = [0.0, 0.0, 0.0, 3.0 * tiny, 4.0 * tiny, 1.0].map(T::nearest);
    let (scene, bins) = (
        Scene::within(Points::<T>::new(3, points.map(T::into))),
        linear(2, 0.0, 10.0 * tiny),
    );
    let request = Request::on([(
        Across,
        Bins::from_edges(&[0.0, 5.0 * tiny, bins.edges()[2]]).unwrap(),
    )]);
    assert_eq!(
        request.along_z().job(&scene, device).run().unwrap().counts,
        [0, 1]
    );
}

fn next_to_overflow<T: Precision>(device: &Device) {
    let huge = 0.9
        * if size_of::<T>() == 4 {
            f32::MAX.into()
        } else {
            f64::MAX
        };
    let counts = |points: [f64; 6], request: Request| {
        let scene = Scene::within(Points::<T>::new(3, points));
        request.job(&scene, device).run().unwrap().counts
    };
    // The sum of these points overflows, and the distance of the next.
    assert_eq!(
        counts(
            [huge, 0.0, 0.0, huge, 1.0, 0.0],
            Request::on([(Across, linear(3, 0.0, 2.0))])
        ),
        [0, 1, 0]
    );
    let cosines = Request::on([(Mu, linear(2, 0.0, 1.0))]).along_z();
    assert_eq!(counts([0.0, 0.0, 0.0, huge, 0.0, huge], cosines), [0, 0]);
}

fn a_metric_is_a_first_axis<T: Precision>(device: &Device) {
    let (points, bins) = (
        Points::<T>::random(60, 3, &mut Rng::with_seed(9)),
        linear(4, 0.0, 1.0),
    );
    let (job, formula) = (
        || device.histogram(points.table(), &bins),
        Formula::new("r").unwrap(),
    );
    let expected = job()
        .quantity(Quantity::R)
        .axis(Quantity::Mu, &bins)
        .run()
        .unwrap()
        .counts;
    assert!(expected.iter().sum::<u64>() > 1000);
    for job in [
        job(),
        job().metric(&formula),
        job().quantity(Quantity::Theta).metric(Metric::Euclidean),
        job().metric(Metric::Cosine).quantity(&formula),
    ] {
        assert_eq!(
            job.axis(Quantity::Mu, &bins).run().unwrap().counts,
            expected
        );
    }
}
