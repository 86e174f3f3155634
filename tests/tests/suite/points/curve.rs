//! The order of points along a Hilbert curve.

use equipment::emulator::Emulator;
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::internal::PointSteps;
use tuplewise::{Device, Table};

use super::{in_each_layout, random};

on_every_device!(
    neighbours_on_a_lattice_are_adjacent_at_any_scale<T>,
    wide_points_are_ordered_by_their_longest_axes<T>,
    a_cluster_among_far_outliers_is_ordered_as_if_alone<T>,
    each_of_many_tight_clusters_is_ordered<T>,
    duplicates_keep_the_order_of_their_rows<T>,
    points_outside_a_box_are_ordered_as_their_images<T>,
    the_order_depends_on_the_points_alone<T>,
);

trait Sortable: Precision + PointSteps {}

impl<T: Precision + PointSteps> Sortable for T {}

/// It also checks that each row comes once.
fn order_of<T: Sortable>(device: &Device, points: &Table<T>, sides: Option<&[f64]>) -> Vec<u32> {
    let (order, _) = T::curve_order(device, points, sides).unwrap();
    let mut rows = order.clone();
    rows.sort();
    assert!(rows.into_iter().eq(0..points.rows() as u32));
    order
}

fn order<T: Sortable>(device: &Device, points: &[Vec<f64>], sides: Option<&[f64]>) -> Vec<u32> {
    let rounded = |point: &Vec<f64>| point.iter().map(|&x| T::nearest(x)).collect();
    let points: Vec<Vec<T>> = points.iter().map(rounded).collect();
    order_of(device, &Table::from_row_slices(&points).unwrap(), sides)
}

/// The whole points from 0 up to `side`, shuffled.
fn lattice(side: u32, width: u32) -> Vec<Vec<f64>> {
    let point = |number| (0..width).map(move |axis| f64::from(number / side.pow(axis) % side));
    let mut points: Vec<Vec<f64>> = (0..side.pow(width)).map(|k| point(k).collect()).collect();
    Rng::with_seed(5).shuffle(&mut points);
    points
}

fn mapped(points: &[Vec<f64>], mut map: impl FnMut(f64) -> f64) -> Vec<Vec<f64>> {
    (points.iter())
        .map(|point| point.iter().map(|&x| map(x)).collect())
        .collect()
}

#[track_caller]
fn assert_unit_steps(points: &[Vec<f64>], order: &[u32]) {
    for step in order.windows(2) {
        let (from, to) = (&points[step[0] as usize], &points[step[1] as usize]);
        let length: f64 = from.iter().zip(to).map(|(a, b)| (a - b).abs()).sum();
        assert_eq!(length, 1.0, "from {from:?} to {to:?}");
    }
}

/// Clusters within clusters, of ragged sizes, some of which are one spot.
fn nested<T: Precision>(count: usize, width: usize) -> Vec<T> {
    let mut rng = Rng::with_seed(6);
    let mut points = Vec::new();
    while points.len() < count {
        let scale = 1e-4_f64.powi(rng.i32(0..8));
        let centre: Vec<f64> = (0..width).map(|_| scale * (rng.f64() - 0.5)).collect();
        let spread = scale * [0.0, 1e-5, 1.0][rng.usize(..3)];
        for _ in 0..rng.usize(1..90) {
            let near = |x: &f64| T::nearest(x + spread * rng.f64());
            points.push(centre.iter().map(near).collect::<Vec<T>>());
        }
    }
    rng.shuffle(&mut points);
    points[..count].concat()
}

fn neighbours_on_a_lattice_are_adjacent_at_any_scale<T: Sortable>(device: &Device) {
    for (width, side) in (1..).zip([512, 32, 8, 4, 4, 2, 2, 2]) {
        let points = lattice(side, width);
        assert_unit_steps(&points, &order::<T>(device, &points, None));
    }
    // The side overflows at the first, and the coordinates are subnormal at the second.
    let points = lattice(8, 3);
    for scale in [T::GREATEST / 4.0, T::LEAST * T::EPSILON] {
        let scaled = mapped(&points, |x| (x - 4.0) * scale);
        assert_unit_steps(&points, &order::<T>(device, &scaled, None));
    }
}

fn wide_points_are_ordered_by_their_longest_axes<T: Sortable>(device: &Device) {
    let (mut rng, corners) = (Rng::with_seed(9), lattice(2, 8));
    for (width, long_axes) in [
        (9, [0, 1, 2, 3, 5, 6, 7, 8]),
        (32, [1, 4, 9, 10, 17, 25, 30, 31]),
    ] {
        let widened = |corner: &Vec<f64>| {
            let mut point = Vec::from_iter((0..width).map(|_| 100.0 + 0.9 * rng.f64()));
            long_axes
                .iter()
                .zip(corner)
                .for_each(|(&axis, &x)| point[axis] = x);
            point
        };
        let points = Vec::from_iter(corners.iter().map(widened));
        assert_unit_steps(&corners, &order::<T>(device, &points, None));
    }
}

fn a_cluster_among_far_outliers_is_ordered_as_if_alone<T: Sortable>(device: &Device) {
    let cluster = lattice(8, 3);
    let outliers = [1e30, 1e20, 1e10].map(|far| vec![far, -far, 0.0]);
    let mut order = order::<T>(device, &[&cluster[..], &outliers].concat(), None);
    order.retain(|&row| (row as usize) < cluster.len());
    assert_unit_steps(&cluster, &order);
}

fn each_of_many_tight_clusters_is_ordered<T: Sortable>(device: &Device) {
    let (cluster, centres) = (lattice(4, 3), mapped(&lattice(2, 3), |x| x * 1e6));
    let around = |centre: &Vec<f64>, offset: &Vec<f64>| -> Vec<f64> {
        centre.iter().zip(offset).map(|(a, b)| a + b).collect()
    };
    let points: Vec<Vec<f64>> = (cluster.iter())
        .flat_map(|offset| centres.iter().map(move |centre| around(centre, offset)))
        .collect();
    for rows in order::<T>(device, &points, None).chunks(cluster.len()) {
        assert_unit_steps(&points, rows);
    }
}

fn duplicates_keep_the_order_of_their_rows<T: Sortable>(device: &Device) {
    let mut rng = Rng::with_seed(7);
    for (count, spots) in [
        (0, 1),
        (1, 1),
        (33, 1),
        (700, 1),
        (700, 3),
        (700, 22),
        (700, 300),
    ] {
        let spot = |_| vec![f64::from(rng.u32(..spots)), -0.0];
        let points: Vec<Vec<f64>> = (0..count).map(spot).collect();
        let order = order::<T>(device, &points, None);
        let runs = || order.chunk_by(|&a, &b| points[a as usize] == points[b as usize]);
        assert!(runs().count() <= spots as usize && runs().all(<[u32]>::is_sorted));
    }
}

fn points_outside_a_box_are_ordered_as_their_images<T: Sortable>(device: &Device) {
    let (mut rng, points) = (Rng::with_seed(8), lattice(8, 3));
    let mut moved = mapped(&points, |x| x + 8.0 * f64::from(rng.i32(-3..=3)));
    for (moved, point) in moved.iter_mut().zip(&points) {
        moved[1] = point[1] - 4.0;
    }
    let sides = [8.0, f64::INFINITY, 8.0];
    assert_unit_steps(&points, &order::<T>(device, &moved, Some(&sides)));
}

fn the_order_depends_on_the_points_alone<T: Sortable>(device: &Device) {
    let one_thread = Device::cpu().with_threads(1).unwrap();
    let expected = |values: &[T], width| {
        order_of(&one_thread, &Table::from_rows(values, width).unwrap(), None)
    };
    for (count, width) in [(2100, 1), (9001, 3), (1500, 7), (1500, 8), (700, 21)] {
        let values = nested::<T>(count, width);
        let points = Table::from_rows(&values, width).unwrap();
        let three_threads = device.clone().with_threads(3).unwrap();
        assert_eq!(
            order_of(&three_threads, &points, None),
            expected(&values, width)
        );
    }
    let values = nested::<T>(300, 2);
    in_each_layout(device, &values, 2, |points| {
        assert_eq!(order_of(device, points, None), expected(&values, 2))
    });
}

#[test]
fn points_that_nest_too_deeply_are_still_all_listed() {
    let points: Vec<Vec<f64>> = (0..300).map(|k| vec![0.125_f64.powi(k); 8]).collect();
    let emulated = order::<f64>(&Emulator::new(1).into_device(), &points, None);
    assert_eq!(emulated, order::<f64>(&Device::cpu(), &points, None));
}

#[test]
fn the_kernels_keep_to_the_memory_that_they_claim() {
    let (count, width) = (6000, 8);
    let values = nested::<f32>(count, width);
    let emulator = Emulator::new(2);
    let (memory, device) = (emulator.memory(), emulator.into_device());
    let points = device
        .upload(Table::from_rows(&values, width).unwrap())
        .unwrap();
    let (_, claimed) = f32::curve_order(&device, &points, None).unwrap();
    assert!((memory.peak() - memory.in_use()) as u64 <= claimed);
}

gpu_test! {
    fn a_million_points_have_the_same_order_on_a_gpu() {
        for values in [random::<f32>(3_000_000, 9), nested(1_000_000, 3)] {
            let points = Table::from_rows(&values, 3).unwrap();
            let on = |device| order_of(&device, &points, Some(&[1.0]));
            assert!(on(equipment::devices::gpu()) == on(Device::cpu()));
        }
    }
}
