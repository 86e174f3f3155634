//! Jobs with more pairs than 32 bits count, and with the longest tiles. The emulator runs their ends.

use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::pairs::{Job, Kind, Points, Reference};
use equipment::{Precision, assert_within, devices, gpu_test};
use fastrand::Rng;
use tuplewise::reductions::{ArgMin, Count, Mean, Sum};
use tuplewise::{Device, Error};

fn lines_past_32_bits(device: &Device) {
    for (n, count, sum) in [
        (65_537, 2_147_516_416, 46_914_643_623_936.0),
        (92_683, 4_295_022_903, 132_693_300_913_884.0),
    ] {
        let job = Job::within(Points::<f64>::line(n));
        let got = Kind::Distance.reduce(job.on(device), (Count, Sum));
        assert_eq!(got.unwrap(), (count, sum));
    }
}

/// On a line, `n - d` pairs are `d` apart.
fn potential_of_a_line<T: Precision>(device: &Device, n: usize) {
    let job = Job::within(Points::<T>::line(n));
    let sum = Kind::InverseDistance.reduce(job.on(device), Sum).unwrap();
    let fixed_point: u128 = (1..n as u128).map(|d| ((n as u128 - d) << 64) / d).sum();
    let expected = fixed_point as f64 / 2_f64.powi(64);
    assert_within(sum, expected, T::TOLERANCE * expected, n);
}

/// One running `f32` total would stop growing at 2^24.
fn many_more_terms_than_f32_counts(device: &Device, rows: usize) {
    let job = Job::between(
        Points::<f32>::repeated(rows, &[1.0, 3.0]),
        Points::repeated(1000, &[1.0, 6.0]),
    );
    let sum = Kind::Distance.reduce(job.on(device), Sum).unwrap();
    assert_eq!(sum, 3000.0 * rows as f64);
}

/// In the longest tiles, and with `offset` in the loop for coordinates that need rescaling.
fn equal_doubles_do_not_drift(device: &Device, count: usize, offset: f64) {
    let job = Job::between(
        Points::<f64>::repeated(count, &[0.0, offset]),
        Points::repeated(count, &[3.0, offset]),
    );
    let mean = Kind::InverseDistance.reduce(job.on(device), Mean).unwrap();
    assert_within(mean.unwrap(), 1.0 / 3.0, 1e-14, offset);
}

/// Jobs for each of the kernel's loops whose last `rows` rows lie in tiles of several strips. Deep in
/// those are a tiny coordinate, and a pair that only it keeps apart.
fn awkward_jobs<T: Precision>(count: usize, rows: usize) -> Vec<Job<T>> {
    let random = &mut Rng::with_seed(3);
    let jobs = [(3, false), (8, true), (9, true), (37, false)].map(|(width, weighted)| {
        let mut points = Points::<T>::random(count, width, random);
        if weighted {
            points = points.weighted(random);
        }
        let (i, j) = (count - rows + 200, count - 150);
        points
            .values
            .copy_within(i * width..(i + 1) * width, j * width);
        points.values[i * width] = T::nearest(0.0);
        points.values[j * width] = T::nearest(T::LEAST * 1e6);
        Job::within(points)
    });
    jobs.into()
}

/// With the nearest pair planted in the last tile, and then in the last cell of a whole one.
fn finds_a_planted_pair(device: &Device, n: usize) {
    for (i, j) in [(n - 2, n - 1), (4095, 8191)] {
        let mut points = Points::<f32>::line(n);
        points.values[j] = points.values[i] + 0.5;
        points.values[i + 1] += if i + 1 == j { 0.0 } else { 0.125 };
        let nearest = Kind::Distance.reduce(Job::within(points).on(device), ArgMin);
        assert_eq!(nearest.unwrap(), Some((i, j)));
    }
}

#[test]
fn cpu() {
    let device = &Device::cpu();
    lines_past_32_bits(device);
    equal_doubles_do_not_drift(device, 65_536, 0.0);
    finds_a_planted_pair(device, 94_209);
    potential_of_a_line::<f32>(device, 94_207);
    for device in &devices::cpus().collect::<Vec<_>>() {
        many_more_terms_than_f32_counts(device, 17_000);
        potential_of_a_line::<f32>(device, 12_001);
        potential_of_a_line::<f64>(device, 12_001);
    }
}

/// One side of each edge for each length of a tile from 128 to 4096.
#[test]
fn cpu_with_every_side_of_tile() {
    let device = &Device::cpu();
    for side in [128, 256, 512, 1024, 2048, 4096] {
        for excess in [-1, 0, 1] {
            let columns = (256 * side + excess) as usize;
            let job = Job::between(Points::<f64>::line(3), Points::line(columns));
            // The distances from 0, 1 and 2 to the points of the line.
            let from_zero = |count: usize| (count * (count - 1) / 2) as f64;
            let expected =
                from_zero(columns) + from_zero(columns - 1) + from_zero(columns - 2) + 4.0;
            assert_eq!(
                Kind::Distance.reduce(job.on(device), Sum).unwrap(),
                expected
            );
        }
    }
}

#[test]
fn emulator() {
    many_more_terms_than_f32_counts(&devices::emulator(), 17_000);

    // The last two rows of tiles, for each longer side.
    let random = &mut Rng::with_seed(1);
    for side in [256, 512, 1024, 2048] {
        for (tiles, excess) in [(130, -1), (129, 0), (129, 1)] {
            let job = Job::within(Points::<f32>::random(
                (tiles * side + excess) as usize,
                2,
                random,
            ));
            let first_row = 128 * side as usize;
            let device = Emulator::new(1)
                .only_rows_from(first_row as u64)
                .into_device();
            let results = Kind::InverseDistance.results(job.on(&device));
            let reference = Reference::new(&job, Kind::InverseDistance, first_row);
            reference.check_sum(results.sum);
            reference.check_extremes(&results);
        }
    }

    let device = Emulator::new(1).only_rows_from(92_160).into_device();
    let job = Job::within(Points::<f64>::line(92_683));
    let got = Kind::Distance
        .reduce(job.on(&device), (Count, Sum))
        .unwrap();
    assert_eq!(got, (4_295_022_903, 522.0 * 523.0 * 524.0 / 6.0));
}

#[test]
fn emulator_with_every_loop_in_long_tiles() {
    fn check<T: Precision>() {
        let (first_row, rows) = (112 * 512, 900);
        for job in awkward_jobs::<T>(first_row + rows, rows) {
            let device = Emulator::new(1)
                .only_rows_from(first_row as u64)
                .into_device();
            let results = Kind::Distance.results(job.on(&device));
            let reference = Reference::new(&job, Kind::Distance, first_row);
            reference.check_sum(results.sum);
            reference.check_squared_deviations(results.var.unwrap() * (results.count - 1) as f64);
            reference.check_extremes(&results);
        }
    }
    check::<f32>();
    check::<f64>();
}

/// The limit is checked before the first report.
#[test]
fn a_million_points_need_little_memory() {
    let job = Job::within(Points::<f64>::repeated(1_000_000, &[0.0, 0.0]));
    let emulator = Emulator::new(0).only_rows_from(1);
    let memory = emulator.memory();
    for device in [
        emulator.into_device(),
        Device::cpu().with_memory_limit(1 << 20),
    ] {
        let pairs = job.on(&device).progress(|_| ControlFlow::Break(()));
        assert!(matches!(
            Kind::Distance.reduce(pairs, Sum),
            Err(Error::Cancelled)
        ));
    }
    assert!((16_000_000..50_000_000).contains(&memory.peak()));
}

gpu_test! {
    fn gpu_with_every_loop_in_long_tiles() {
        fn check<T: Precision>() {
            let mut jobs = awkward_jobs::<T>(57_001, 1001);
            let others = jobs[1].points.clone();
            jobs.push(Job::between(Points::random(7001, 8, &mut Rng::with_seed(4)), others));
            for job in jobs {
                let [got, expected] = [devices::gpu(), Device::cpu()].map(|device| Kind::Distance.results(job.on(&device)));
                assert_eq!(got.extremes(), expected.extremes());
                assert_within(got.sum, expected.sum, 10.0 * T::TOLERANCE * expected.sum, "sum");
                assert_within(got.var.unwrap(), expected.var.unwrap(), 1e-9, "var");
            }
        }
        check::<f32>();
        check::<f64>();
    }

    fn gpu() {
        let device = &devices::gpu();
        lines_past_32_bits(device);
        many_more_terms_than_f32_counts(device, 17_000_000);
        equal_doubles_do_not_drift(device, 200_000, 0.0);
        equal_doubles_do_not_drift(device, 200_000, 1e-200);
        finds_a_planted_pair(device, 300_001);
        for side in [256, 512, 1024, 2048] {
            for n in [130 * side - 1, 130 * side, 130 * side + 1] {
                potential_of_a_line::<f32>(device, n);
                potential_of_a_line::<f64>(device, n);
            }
        }
        potential_of_a_line::<f32>(device, 1_000_000);
        potential_of_a_line::<f64>(device, 1_000_000);
    }

    fn gpu_in_f32_is_near_the_cpu_in_f64() {
        let single = Points::<f32>::random(100_000, 3, &mut Rng::with_seed(2));
        let double = Points::<f64>::new(3, single.values.iter().map(|&value| value.into()));
        let (single, double) = (Job::within(single), Job::within(double));
        let kind = Kind::InverseDistance;
        let expected = kind.reduce(double.on(&Device::cpu()), Sum).unwrap();
        let device = &devices::gpu();
        let got = [kind.reduce(single.on(device), Sum), kind.reduce(double.on(device), Sum)];
        let [single, double] = got.map(|sum| sum.unwrap() / expected - 1.0);
        println!("relative differences: {single:e} in f32, {double:e} in f64");
        assert!(single.abs() < 1e-6 && double.abs() < 1e-13);
    }
}
