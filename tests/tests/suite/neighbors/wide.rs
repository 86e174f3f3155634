//! Points too wide for the tree to be sure to pay, and the choice of whether to build it.

use equipment::distances::Rows;
use equipment::emulator::Emulator;
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Error, Metric, Result, Table};

use super::{MINKOWSKI_FAMILY, Search};

on_every_device!(
    clumps_of_any_width<T>,
    clumps_across_the_faces_of_a_box<T>,
    ties_and_copies<T>,
    a_few_squares_out_of_range<T>,
);

/// Rows take turns among so many clumps in the unit cube.
fn clumps<T: Precision>(count: usize, width: usize, clumps: usize, seed: u64) -> Rows<T> {
    let (layout, random) = (&mut Rng::with_seed(0), &mut Rng::with_seed(seed));
    let centres = Vec::from_iter((0..clumps * width).map(|_| layout.f64()));
    Rows::from_fn(count, width, |row, axis| {
        centres[row % clumps * width + axis] + 0.05 * random.f64()
    })
}

fn clumps_of_any_width<T: Precision>(device: &Device) {
    let widths = [9, 32, 12, 17, 10, 16, 31, 33];
    for (width, metric) in widths.into_iter().zip(MINKOWSKI_FAMILY.repeat(2)) {
        let [points, others] = [101, 37].map(|count| clumps::<T>(count, width, 3, count as u64));
        for search in [
            Search::new(&points, None, metric),
            Search::new(&others, Some(&points), metric),
        ] {
            let all = search.brute_force();
            search.check_against(&all, device, &[5, 40], &[all.quantile(0.2)]);
        }
    }
}

fn clumps_across_the_faces_of_a_box<T: Precision>(device: &Device) {
    for (width, metric) in [9, 32, 13].into_iter().zip(MINKOWSKI_FAMILY) {
        let mut sides = vec![0.9; width];
        (sides[1], sides[width - 1]) = (f64::INFINITY, 0.6);
        let [points, others] = [90, 21].map(|count| clumps::<T>(count, width, 4, count as u64));
        for search in [
            Search::new(&points, None, metric).periodic(&sides),
            Search::new(&others, Some(&points), metric).periodic(&sides),
        ] {
            let all = search.brute_force();
            search.check_against(&all, device, &[3, 35], &[all.quantile(0.1)]);
        }
    }
}

/// Corners of a cube, half of which are one corner.
fn ties_and_copies<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for width in [9, 24] {
        let points = Rows::<T>::from_fn(140, width, |row, _| (row % 2 * random.usize(..2)) as f64);
        let table = points.table();
        let differing = |i: usize, j: usize| {
            let (one, other) = (table.row(i).unwrap(), table.row(j).unwrap());
            one.iter().zip(other.iter()).filter(|(a, b)| a != b).count() as f64
        };
        let search = Search::new(&points, None, Metric::Euclidean);
        let all = search.brute_force_by(|i, j| T::rounded(differing(i, j).sqrt()));
        search.check_against(&all, device, &[4, 75], &[1e-9, 2.0]);
    }
}

/// Some leaves then need rescaling, and others do not.
fn a_few_squares_out_of_range<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let points = Rows::<T>::from_fn(130, 11, |row, _| match row % 13 {
        0 => 16.0 * T::LEAST * random.f64(),
        1 => T::GREATEST * random.f64(),
        _ => 1.0 + random.f64(),
    });
    for metric in [Metric::Euclidean, Metric::SqEuclidean] {
        Search::new(&points, None, metric).check(device, &[6, 129], &[1.2]);
    }
}

/// Whether a job that is left to choose takes the tree. It is cancelled before it searches.
fn builds_a_tree(points: &Table<f32>, radius: Option<f64>, limit: u64) -> Result<bool> {
    let (sender, launches) = std::sync::mpsc::channel();
    let device = Emulator::new(0).reporting_launches(sender).into_device();
    let (points, device) = (device.upload(points)?, device.with_memory_limit(limit));
    let job = (device.neighbors(&points, Metric::CityBlock))
        .progress(|_| std::ops::ControlFlow::Break(()));
    let outcome = match radius {
        Some(radius) => job.stream_within(radius, |_| Ok(())),
        None => job.nearest(3).map(drop),
    };
    match outcome.unwrap_err() {
        Error::Cancelled => Ok(launches.try_iter().any(|it| it.entry == "arrange_f32")),
        error => Err(error),
    }
}

#[test]
fn a_gpu_builds_no_tree_for_a_few_queries() {
    let points = clumps::<f32>(3000, 3, 30, 1);
    for (count, builds) in [(100, false), (400, true)] {
        let (sender, launches) = std::sync::mpsc::channel();
        let device = Emulator::new(0).reporting_launches(sender).into_device();
        let queries = clumps(count, 3, 30, 2);
        let search = Search::new(&queries, Some(&points), Metric::CityBlock);
        let found = search.job(&device).nearest(2).unwrap();
        assert!(found.indices.into_vec().unwrap() == search.brute_force().nearest(2).0);
        assert_eq!(
            launches.try_iter().any(|it| it.entry == "arrange_f32"),
            builds
        );
    }
}

#[test]
fn the_tree_is_built_where_it_pays_and_fits() {
    let builds = |points: &Rows<f32>, radius, limit| builds_a_tree(&points.table(), radius, limit);
    let (clumped, even) = (clumps(3000, 20, 30, 1), clumps(3000, 20, 1, 1));
    assert!(builds(&clumped, None, u64::MAX).unwrap());
    assert!(builds(&clumped, Some(0.2), u64::MAX).unwrap());
    assert!(!builds(&clumped, Some(10.0), u64::MAX).unwrap());
    assert!(!builds(&even, None, u64::MAX).unwrap());
    assert!(!builds(&clumps(3000, 33, 30, 1), None, u64::MAX).unwrap());

    let along = |row: usize, axis: usize| (row as f64 * 1e-3 * (axis + 1) as f64).sin();
    let by_columns = Vec::from_iter(
        (0..20).map(|axis| Vec::from_iter((0..3000).map(|row| along(row, axis) as f32))),
    );
    let curve = Table::from_columns(&by_columns).unwrap();
    assert!(builds_a_tree(&curve, None, u64::MAX).unwrap());

    let Err(Error::MemoryLimit { needed, .. }) = builds(&clumped, None, 0) else {
        panic!("the job did not ask for memory");
    };
    assert!(!builds(&clumped, None, needed).unwrap());
}

/// The choice is the library's own here.
fn many_clumps_agree_with_every_pair(device: &Device, count: usize) {
    for (width, sides) in [(9, None), (20, Some([0.9]))] {
        let points = clumps::<f32>(count, width, 50, 3);
        let search = Search {
            sides: sides.as_ref().map(|sides| &sides[..]),
            ..Search::new(&points, None, Metric::SqEuclidean)
        };
        let [chosen, dense] = [device, &device.clone().always_saving_pairs(false)].map(|device| {
            let nearest = search.job(device).nearest(40).unwrap();
            let within = search.job(device).within(1.5e-4 * width as f64).unwrap();
            (nearest.indices, nearest.distances, within)
        });
        assert!(chosen == dense && !dense.2.pairs.is_empty());
    }
}

#[test]
fn many_clumps_agree_with_every_pair_on_the_cpu() {
    many_clumps_agree_with_every_pair(&Device::cpu(), 3001);
}

gpu_test! {
    fn many_clumps_agree_with_every_pair_on_the_gpu() {
        many_clumps_agree_with_every_pair(&equipment::devices::gpu(), 100_001);
    }
}
