//! Formulas and terms in place of a metric.

use equipment::devices::PROBE_KERNELS;
use equipment::distances::{Rows, bits};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use probe::pairs::Lopsided;
use tuplewise::{Device, Error, Formula, Metric, Neighbors};

use super::{BruteForce, Search};

on_every_device!(
    values_of_any_sign_and_size<T>,
    attributes_and_a_box<T>,
    a_term_is_a_metric,
    bad_radii,
);

#[track_caller]
fn check<'a, T: Precision>(
    job: impl Fn() -> Neighbors<'a, T>,
    all: &BruteForce,
    counts: &[usize],
    radii: &[f64],
) {
    for &k in counts {
        let (found, (indices, distances)) = (job().nearest(k).unwrap(), all.nearest(k));
        assert!(found.indices.into_vec().unwrap() == indices, "k = {k}");
        // Either zero is given as +0.
        let distances = Vec::from_iter(distances.iter().map(|distance| distance + 0.0));
        assert!(bits(found.distances.as_slice().unwrap()) == bits(&distances));
    }
    for &radius in radii {
        let (found, (pairs, distances)) = (job().within(radius).unwrap(), all.within(radius));
        assert!(found.pairs == pairs, "within {radius}");
        assert!(bits(&found.distances) == bits(&distances));
    }
}

/// The formula is not symmetric, is least for many a point and itself, and gives both zeros, both infinities
/// and NaN.
fn values_of_any_sign_and_size<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let formula = &Formula::new("c0_i * c0_j / c1_j").unwrap();
    let [few, many] = [45, 700].map(|count| {
        let cells = Vec::from_iter((0..count).map(|_| {
            [
                random.i8(-9..=9).into(),
                [0.0, 1.0, -2.0, 4.0, -1.0][random.usize(..5)],
            ]
        }));
        (Rows::<T>::of(&cells), cells)
    });
    for others in [None, Some(&many)] {
        let columns = &others.unwrap_or(&few).1;
        let all = Search::new(&few.0, others.map(|set| &set.0), Metric::Euclidean)
            .brute_force_by(|i, j| few.1[i][0] * columns[j][0] / columns[j][1]);
        let job = || match others {
            None => device.neighbors(few.0.table(), formula),
            Some(others) => device.neighbors_between(few.0.table(), others.0.table(), formula),
        };
        let radii = [f64::NEG_INFINITY, -4.5, 0.0, 2.0, f64::INFINITY];
        check(job, &all, &[1, 20, columns.len() - 1], &radii);
    }
}

/// A formula's radius is no length, so it may pass half the box.
fn attributes_and_a_box<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let [places, sizes] = [(); 2].map(|()| Vec::from_iter((0..70).map(|_| random.u8(..16))));
    let [points, attributes] =
        [&places, &sizes].map(|values| Rows::<T>::from_fn(70, 1, |row, _| values[row].into()));
    let formula = Formula::new("r2 - k * size_j").unwrap();
    let formula = &formula.columns(["x", "size"]).set("k", 2.0);
    let all = Search::new(&points, None, Metric::Euclidean).brute_force_by(|i, j| {
        let apart = places[i].abs_diff(places[j]);
        f64::from(apart.min(16 - apart)).powi(2) - 2.0 * f64::from(sizes[j])
    });
    let device = device.clone().always_saving_pairs(true);
    let job = || {
        let job = device.neighbors(points.table(), formula);
        job.attributes(attributes.table()).periodic(&[16.0])
    };
    check(job, &all, &[5], &[-3.0, 20.0]);
}

fn a_term_is_a_metric(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let [points, charges] =
        [(); 2].map(|()| Rows::<f64>::from_fn(30, 2, |_, _| random.i8(-9..=9).into()));
    let (term, cpu) = (Lopsided { scale: 0.5 }, Device::cpu());
    let job = cpu.distances(points.table(), term).square();
    let matrix = job.attributes(charges.table()).run().unwrap();
    let all = Search::new(&points, None, Metric::Euclidean)
        .brute_force_by(|i, j| matrix.get(i, j).unwrap());
    let device = device.clone().with_kernels(PROBE_KERNELS).unwrap();
    let job = || {
        let job = device.neighbors(points.table(), term);
        job.attributes(charges.table())
    };
    check(job, &all, &[4], &[-10.0]);
}

fn bad_radii(device: &Device) {
    let formula = Formula::new("exp(-r2)").unwrap();
    let error = |radius| {
        let job = device.neighbors(&[0.0_f32, 1.0], &formula);
        job.within(radius).unwrap_err()
    };
    assert!(matches!(error(f64::NAN), Error::InvalidInput { .. }));
    for radius in [1e-60, -1e60] {
        assert!(matches!(error(radius), Error::OutOfRange { .. }));
    }
}
