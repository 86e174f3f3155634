//! A bin is estimated, and then decided by comparisons. So every float next to an edge of any bins must land rightly.

use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Bins, Device, Formula, Table};

on_every_device!(distances_next_to_edges<T>, signed_values_next_to_edges<T>);

/// Rising edges from `first` on: even, logarithmic, nearly one of those, or wholly irregular.
fn edges(first: f64, random: &mut Rng) -> Vec<f64> {
    let (count, kind) = ([1, 2, 3, 7, 40, 300][random.usize(..6)], random.u8(..5));
    let unit = 10_f64.powf(8.0 * random.f64() - 6.0);
    let ratio = 1.0 + 10.0 * random.f64() / f64::from(count);
    let mut edges = Vec::from_iter((0..=count).map(f64::from).map(|k| {
        let above = match kind {
            0 => k,
            1 => ratio.powf(k),
            2 => k + 0.9 * random.f64(),
            3 => k * k,
            _ => 10_f64.powf(6.0 * random.f64() - 3.0),
        };
        unit * (first + above)
    }));
    edges.sort_by(f64::total_cmp);
    match random.u8(..6) {
        0 => edges.push(f64::INFINITY),
        1 if edges[0] > 0.0 => edges.insert(0, 0.0),
        1 if first < 0.0 => edges.insert(0, f64::NEG_INFINITY),
        _ => {}
    }
    edges
}

/// The floats around each finite edge, with a value between any two and some far outside. They fill whole packets.
fn probes<T: Precision>(edges: &[f64]) -> Vec<f64> {
    let step = if size_of::<T>() == 4 {
        f32::EPSILON.into()
    } else {
        f64::EPSILON
    };
    let around = |edge: &f64| {
        [-1.0, -0.5, 0.0, 0.5, 1.0].map(|steps| T::rounded(*edge) * (1.0 + steps * step))
    };
    let between = edges.windows(2).map(|ends| (ends[0] + ends[1]) / 2.0);
    let all = edges
        .iter()
        .flat_map(around)
        .chain(between)
        .chain([0.0, 1e-20, 1e12]);
    let all = Vec::from_iter(all.filter(|value| value.is_finite()).map(T::rounded));
    all.iter()
        .copied()
        .cycle()
        .take(all.len().next_multiple_of(128))
        .collect()
}

fn check<T: Precision>(device: &Device, edges: &[f64], formula: Option<&Formula>) {
    const COLUMNS: usize = 16;
    let (values, last) = (probes::<T>(edges), edges.len() - 1);
    let mut expected = vec![0; last];
    for value in values
        .iter()
        .filter(|value| (edges[0]..=edges[last]).contains(value))
    {
        expected[edges[1..last].partition_point(|edge| edge <= value)] += COLUMNS as u64;
    }
    let (values, zeros) = (
        Vec::from_iter(values.into_iter().map(T::nearest)),
        [T::nearest(0.0); COLUMNS],
    );
    let [values, zeros] = [&values[..], &zeros].map(|it| Table::from_rows(it, 1).unwrap());
    let job = device.histogram_between(values, zeros, &Bins::from_edges(edges).unwrap());
    let found = formula
        .into_iter()
        .fold(job, |job, formula| job.metric(formula))
        .run();
    assert_eq!(found.unwrap().counts, expected, "{edges:?}");
}

fn distances_next_to_edges<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for _ in 0..60 {
        let first = [0.0, 0.0, 1.0, 1e3, 1e6][random.usize(..5)];
        check::<T>(device, &edges(first, random), None);
    }
}

fn signed_values_next_to_edges<T: Precision>(device: &Device) {
    let (random, formula) = (&mut Rng::with_seed(2), Formula::new("c0_i - c0_j").unwrap());
    for _ in 0..40 {
        let first = [0.0, -3.0, -150.0, -1e6, 1e5][random.usize(..5)];
        check::<T>(device, &edges(first, random), Some(&formula));
    }
}
