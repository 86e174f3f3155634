//! Every term and reduction against the nested loop, on sizes and widths at the schedules' edges.

use equipment::pairs::{Job, Kind, Points, Reference};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::Device;
use tuplewise::reductions::{Sum, Var};
use tuplewise::terms::Distance;

on_every_device!(
    every_term<T>,
    sizes_around_each_edge<T>,
    rectangles_around_each_edge<T>,
    widths<T>,
    the_last_axis_counts<T>,
    no_pairs<T>,
    degrees_of_freedom,
    random_jobs<T>,
);

/// A batch, a strip or a tile ends at each of these powers of two on some device.
fn around_edges(edges: &[usize]) -> impl Iterator<Item = usize> + Clone {
    edges.iter().flat_map(|&edge| [edge - 1, edge, edge + 1])
}

/// Also checks the sum alone, for which the CPU has loops of its own.
#[track_caller]
fn check<T: Precision>(job: &Job<T>, device: &Device, kind: Kind) {
    let reference = Reference::new(job, kind, 0);
    reference.check(&kind.results(job.on(device)));
    reference.check_sum(kind.reduce(job.on(device), Sum).unwrap());
}

fn every_term<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for kind in Kind::ALL {
        check(
            &Job::within(Points::<T>::random(301, 3, random)),
            device,
            kind,
        );
        let mut weighted = |count| Points::<T>::random(count, 2, random).weighted(random);
        Job::between(weighted(150), weighted(203)).check(device, kind);
    }
}

fn sizes_around_each_edge<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for count in around_edges(&[1, 4, 8, 16, 32, 64, 128, 256, 384]) {
        let job = Job::within(Points::<T>::random(count, 2, random));
        check(&job, device, Kind::InverseDistance);
    }
}

fn rectangles_around_each_edge<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for rows in around_edges(&[2, 64, 128]) {
        for columns in around_edges(&[2, 8, 32, 128]) {
            // Far from the origin, where padding would be the farthest point, and then the nearest.
            let mut far = |count| Points::<T>::new(1, (0..count).map(|_| 50.0 + random.f64()));
            let job = Job::between(far(rows), far(columns));
            job.check(device, Kind::Distance);
        }
    }
}

fn widths<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    for width in (1..=9).chain([31, 32, 33, 64, 65, 129]) {
        let points = Points::<T>::random(139, width, random).weighted(random);
        Job::within(points).check(device, Kind::Distance);
    }
    let job = Job::within(Points::<T>::random(140, 11, random));
    check(&job, device, Kind::InverseDistance);
    let job = Job::within(Points::<T>::random(5, 20_001, random));
    check(&job, device, Kind::InverseDistance);
}

fn the_last_axis_counts<T: Precision>(device: &Device) {
    for width in [33, 65, 129, 1025] {
        let mut values = [vec![0.0; 2 * width], vec![1.0; width]].concat();
        values[2 * width - 1] = 7.0;
        let results =
            Job::within(Points::<T>::new(width, values)).check(device, Kind::SquaredDistance);
        let width = width as f64;
        assert_eq!(results.sum, 49.0 + width + (width + 35.0));
        assert_eq!(results.min, Some(width.min(49.0)));
        assert_eq!(results.max, Some(width + 35.0));
    }
}

fn no_pairs<T: Precision>(device: &Device) {
    let points = |count| Points::<T>::repeated(count, &[1.0, 2.0, 3.0]);
    for job in [
        Job::within(points(0)),
        Job::within(points(1)),
        Job::between(points(0), points(200)),
        Job::between(points(200), points(0)),
    ] {
        let results = job.check(device, Kind::InverseDistance);
        assert_eq!((results.count, results.sum), (0, 0.0));
        assert_eq!(
            (results.mean, results.min, results.argmax),
            (None, None, None)
        );
    }
}

fn degrees_of_freedom(device: &Device) {
    // The distances are 1, 2 and 3.
    let variance = |ddof| {
        let pairs = device.pairs(&[0.0, 1.0, 3.0]).ddof(ddof);
        pairs.reduce(Distance, Var).unwrap()
    };
    for (ddof, expected) in [(0, 2.0 / 3.0), (1, 1.0), (2, 2.0)] {
        assert_within(variance(ddof).unwrap(), expected, 1e-15, ddof);
    }
    assert_eq!((variance(3), variance(u64::MAX)), (None, None));
}

fn random_jobs<T: Precision>(device: &Device) {
    let jobs = (
        0..300_usize,
        prop::option::of(0..300_usize),
        prop::sample::select(vec![2, 3, 13]),
        prop::sample::select(Kind::ALL.to_vec()),
        any::<([bool; 2], u64)>(),
    );
    let outcome = TestRunner::new(crate::property_config(24)).run(
        &jobs,
        |(rows, columns, width, kind, (weighted, seed))| {
            let random = &mut Rng::with_seed(seed);
            let mut set = |count, weighted| {
                let points = Points::<T>::random(count, width, random);
                if weighted {
                    points.weighted(random)
                } else {
                    points
                }
            };
            let job = Job {
                points: set(rows, weighted[0]),
                others: columns.map(|count| set(count, weighted[1])),
            };
            job.check(device, kind);
            Ok(())
        },
    );
    outcome.unwrap();
}
