//! Ragged sizes, extreme counts, and awkward arrangements of points.

use std::time::{Duration, Instant};

use equipment::distances::Rows;
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Metric, Table};

use super::{MINKOWSKI_FAMILY, Search, each_search};

on_every_device!(
    ragged_sizes<T>,
    every_size_of_list<T>,
    many_neighbours_of_many_rows<T>,
    few_long_rows<T>,
    each_nearer_than_the_last<T>,
    all_in_one_spot<T>,
    clusters<T>,
    boxes<T>,
    empty_sets,
    any_layout_and_place,
);

fn uniform<T: Precision>(count: usize, width: usize, random: &mut Rng) -> Rows<T> {
    Rows::from_fn(count, width, |_, _| random.f64())
}

fn ragged_sizes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (count, width) in [
        (2, 1),
        (3, 8),
        (33, 2),
        (65, 9),
        (128, 3),
        (129, 3),
        (20, 140),
    ] {
        let points = uniform::<T>(count, width, random);
        let search = Search::new(&points, None, Metric::Euclidean);
        search.check(device, &[1, count - 1], &[0.4, f64::INFINITY]);
    }
    for (rows, columns) in [
        (1, 1),
        (131, 1),
        (70, 5),
        (1, 511),
        (3, 512),
        (5, 513),
        (2, 1025),
    ] {
        let [points, others] = [rows, columns].map(|count| uniform::<T>(count, 4, random));
        let search = Search::new(&points, Some(&others), Metric::CityBlock);
        search.check(device, &[1, columns.min(40)], &[1.0]);
    }
}

fn every_size_of_list<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let [points, others, just_enough] = [2, 5000, 1024].map(|count| uniform::<T>(count, 3, random));
    let counts = [2, 32, 33, 200, 513, 1023, 1024];
    Search::new(&points, Some(&others), Metric::Euclidean).check(device, &counts, &[]);
    Search::new(&points, Some(&just_enough), Metric::Chebyshev).check(device, &[1024], &[]);
}

/// A warp's rows fill their queues at different times. The coordinates are few, so that ties span the merges.
fn many_neighbours_of_many_rows<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(10);
    let [points, others] =
        [163, 45].map(|count| Rows::<T>::from_fn(count, 2, |_, _| random.u8(..9).into()));
    Search::new(&points, None, Metric::Euclidean).check(device, &[17, 64, 65, 162], &[]);
    let search = Search::new(&others, Some(&points), Metric::CityBlock);
    search
        .periodic(&[9.0])
        .check(device, &[32, 33, 128, 163], &[]);
}

/// A GPU cuts such rows into segments. The coordinates are few, so that ties span them.
fn few_long_rows<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let [points, others] =
        [2, 33_001].map(|count| Rows::<T>::from_fn(count, 2, |_, _| random.u8(..60).into()));
    Search::new(&points, Some(&others), Metric::Euclidean).check(device, &[1, 100], &[2.0]);
}

/// Every cell passes the bound.
fn each_nearer_than_the_last<T: Precision>(device: &Device) {
    let (probe, others) = (
        Rows::<T>::of(&[[0.0]]),
        Rows::from_fn(4100, 1, |row, _| 4100.0 - row as f64),
    );
    Search::new(&probe, Some(&others), Metric::Euclidean).check(device, &[1, 48, 1024], &[]);
}

fn all_in_one_spot<T: Precision>(device: &Device) {
    for width in [0, 3] {
        let points = Rows::<T>::from_fn(150, width, |_, axis| axis as f64 + 0.1);
        let search = Search::new(&points, None, Metric::Euclidean);
        search.check_against(&search.brute_force_by(|_, _| 0.0), device, &[5], &[1e-30]);
    }
}

fn clusters<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let points = Rows::<T>::from_fn(300, 3, |row, axis| {
        let (centre, size) = [(0.0, 1e-6), (1.0, 1e-2), (-1e4, 1.0), (0.0, 50.0)][row % 4];
        centre * (axis + 1) as f64 + size * random.f64()
    });
    Search::new(&points, None, Metric::Euclidean).check(device, &[80], &[5e-7, 5e-3, 20.0]);
}

/// All its distances from a far point nearly tie, and a search that opened every node would take minutes.
#[test]
fn a_small_group_far_away_is_still_pruned() {
    let (device, random) = (Device::cpu(), &mut Rng::with_seed(9));
    let group = Rows::<f64>::from_fn(200_000, 3, |_, _| 1e-4 * random.f64());
    let far = Rows::from_fn(200_000, 3, |_, _| 1.0 + random.f64());
    let first = Rows::from_fn(3, 3, |row, axis| far.table().row(row).unwrap()[axis]);
    for metric in [Metric::Euclidean, Metric::Chebyshev] {
        let search = Search::new(&far, Some(&group), metric);
        let deadline = Instant::now() + Duration::from_secs(30);
        let found = search.job(&device).nearest(2).unwrap();
        assert!(Instant::now() < deadline, "{metric:?}");
        let (expected, _) = Search::new(&first, Some(&group), metric)
            .brute_force()
            .nearest(2);
        assert_eq!(found.indices.as_slice().unwrap()[..6], expected);
    }
}

fn boxes<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let open = f64::INFINITY;
    let boxes: [(usize, &[f64]); 3] = [(1, &[1.1]), (3, &[1.3, open, 1.0]), (10, &[1.7])];
    for (metric, (width, sides)) in MINKOWSKI_FAMILY.into_iter().zip(boxes.repeat(2)) {
        let [points, others] =
            [70, 19].map(|count| Rows::<T>::from_fn(count, width, |_, _| 6.0 * random.f64() - 3.0));
        let radius = if metric == Metric::SqEuclidean {
            0.25
        } else {
            0.5
        };
        for search in [
            Search::new(&points, None, metric),
            Search::new(&others, Some(&points), metric),
        ] {
            search.periodic(sides).check(device, &[6], &[radius]);
        }
    }
}

fn empty_sets(device: &Device) {
    let [none, one, some] = [0, 1, 5].map(|count| uniform::<f32>(count, 2, &mut Rng::with_seed(6)));
    Search::new(&none, Some(&some), Metric::Euclidean).check(device, &[3], &[1.0]);
    for (points, others) in [(&none, None), (&one, None), (&some, Some(&none))] {
        Search::new(points, others, Metric::Euclidean).check(device, &[], &[1.0]);
    }
}

fn any_layout_and_place(device: &Device) {
    let random = &mut Rng::with_seed(7);
    let columns = [(); 3].map(|()| (0..50).map(|_| random.f64()).collect::<Vec<_>>());
    let rows = Rows::<f64>::from_fn(50, 3, |row, axis| columns[axis][row]);
    let all = Search::new(&rows, None, Metric::Euclidean).brute_force();
    let separate = Table::from_columns(&columns).unwrap();
    let uploaded = device.upload(&separate).unwrap();
    for device in each_search(device, Metric::Euclidean) {
        for table in [&separate, &uploaded] {
            let job = || device.neighbors(table, Metric::Euclidean);
            let found = job().nearest_resident(4).unwrap();
            assert_eq!(found.indices.backend(), uploaded.backend());
            assert_eq!(found.distances.backend(), uploaded.backend());
            let found = (
                found.indices.into_vec().unwrap(),
                found.distances.into_vec().unwrap(),
            );
            assert_eq!(found, all.nearest(4));
            assert_eq!(job().within(0.3).unwrap().pairs, all.within(0.3).0);
        }
    }
}

fn the_most_neighbours_in_one_set(device: &Device) {
    let points = uniform::<f32>(1100, 3, &mut Rng::with_seed(8));
    Search::new(&points, None, Metric::Euclidean).check(device, &[1024], &[0.2]);
}

#[test]
fn the_most_neighbours_in_one_set_on_the_cpu() {
    the_most_neighbours_in_one_set(&Device::cpu());
}

gpu_test! {
    fn the_most_neighbours_in_one_set_on_the_gpu() {
        the_most_neighbours_in_one_set(&equipment::devices::gpu());
    }

    /// So many coordinates are too many to prune, so every pair is visited.
    fn a_gpu_searches_more_than_2_to_the_32_pairs() {
        let line = Vec::from_iter((0..100_001).map(|place| [f64::from(place); 33]));
        let device = equipment::devices::gpu();
        let job = || device.neighbors(&line, Metric::Chebyshev);
        let nearest = job().nearest(1).unwrap().indices.into_vec().unwrap();
        assert!(nearest.into_iter().eq([1].into_iter().chain(0..100_000)));
        assert!(job().within(1.5).unwrap().pairs.into_iter().eq((0..100_000).map(|i| [i, i + 1])));
    }

    fn the_gpu_agrees_with_the_cpu_on_many_neighbours() {
        let points = uniform::<f32>(20_001, 3, &mut Rng::with_seed(11));
        for k in [24, 100, 256, 300, 1000] {
            let [on_gpu, on_cpu] = [equipment::devices::gpu(), Device::cpu()].map(|device| {
                let nearest = device.neighbors(points.table(), Metric::Euclidean).nearest(k).unwrap();
                (nearest.indices, nearest.distances)
            });
            assert!(on_gpu == on_cpu, "k = {k}");
        }
    }

    fn the_gpu_agrees_with_the_cpu_over_many_blocks() {
        let points = uniform::<f32>(40_001, 24, &mut Rng::with_seed(9));
        let [on_gpu, on_cpu] = [equipment::devices::gpu(), Device::cpu()].map(|device| {
            let job = || device.neighbors(points.table(), Metric::Cosine);
            let nearest = job().nearest(20).unwrap();
            (nearest.indices.into_vec().unwrap(), nearest.distances.into_vec().unwrap(), job().within(0.08).unwrap())
        });
        assert!(on_gpu == on_cpu && !on_cpu.2.pairs.is_empty());
    }
}
