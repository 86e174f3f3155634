//! Symmetric sums on sets of several stripes, whose pairs a GPU computes once for both points.

use equipment::emulator::Emulator;
use equipment::pairs::{Kind, Points};
use equipment::{Precision, gpu_test, on_every_device};
use fastrand::Rng;
use probe::pairs::{Mutual, Reciprocal};
use tuplewise::reductions::Sum;
use tuplewise::{Device, Formula, PairFunction};

use super::derivatives::Expected;
use super::reference::Nested;
use super::scene::{Scene, scattered};
use crate::own::equipped;

on_every_device!(
    each_pair_is_met_once,
    weights_in_a_box<T>,
    a_stripe_that_needs_rescaling,
    formulas_and_own_terms,
);

/// Two whole stripes and part of a third.
const COUNT: usize = 1100;

fn check_sums<T: Precision>(
    scene: &Scene<T>,
    device: &Device,
    term: impl PairFunction,
    kind: Kind,
) {
    let (nested, device) = (Nested::new(scene), device.clone().always_saving_pairs(true));
    let sums = scene.pairs(&device).per_point().reduce(term, Sum).unwrap();
    assert_eq!(sums.len(), nested.count());
    for (i, sum) in sums.into_iter().enumerate() {
        nested.reference(nested.around(i), kind).check_sum(sum);
    }
}

/// On small integers `r2` is exact, and its sums have closed forms.
fn check_squares(device: &Device, count: usize) {
    let random = &mut Rng::with_seed(count as u64);
    let points: Vec<f32> = (0..count).map(|_| random.i8(-20..=20).into()).collect();
    let power = |k| points.iter().map(|&x| f64::from(x).powi(k)).sum::<f64>();
    let ([n, first, second], r2) = ([0, 1, 2].map(power), Formula::new("r2").unwrap());
    let sums = device.pairs(&points).per_point().reduce(&r2, Sum).unwrap();
    let gradient = device.pairs(&points).gradient(&r2).unwrap();
    assert_eq!(gradient.sum, n * second - first * first, "{count}");
    let derivatives = gradient.derivatives.into_vec().unwrap();
    for (i, x) in points.iter().map(|&x| f64::from(x)).enumerate() {
        let expected = (
            n * x * x - 2.0 * x * first + second,
            (2.0 * (n * x - first)) as f32,
        );
        assert_eq!((sums[i], derivatives[i]), expected, "{i} of {count}");
    }
}

fn each_pair_is_met_once(device: &Device) {
    for count in [1024, 1536, 2048, 2049] {
        check_squares(&device.clone().always_saving_pairs(true), count);
    }
}

gpu_test! {
    /// Large enough to be mirrored unasked, in many launches.
    fn large_sets_on_a_gpu() {
        for count in [1 << 16, 200_003, 1_100_001] {
            check_squares(&Device::cuda(0).unwrap(), count);
        }
    }
}

fn weights_in_a_box<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let scene = Scene::within(scattered::<T>(COUNT, 3, random).weighted(random)).periodic(&[1.0]);
    let kind = Kind::InverseDistance;
    check_sums(
        &scene,
        device,
        tuplewise::terms::InverseDistance::new(),
        kind,
    );
    scene.check_gradient(device, kind);
}

fn a_stripe_that_needs_rescaling(device: &Device) {
    let mut points = Points::<f32>::random(1536, 1, &mut Rng::with_seed(2));
    points.values[700] = 1e30;
    let scene = Scene::within(points);
    check_sums(&scene, device, tuplewise::terms::Distance, Kind::Distance);
}

fn formulas_and_own_terms(device: &Device) {
    let (device, random) = (&equipped(device), &mut Rng::with_seed(3));
    let points = Points::<f32>::random(COUNT, 2, random).weighted(random);
    let scene = Scene::within(points).with_attributes(random);
    check_sums(
        &scene,
        device,
        &Formula::new("1/r").unwrap(),
        Kind::InverseDistance,
    );
    check_sums(&scene, device, Reciprocal, Kind::InverseDistance);
    let expected = Expected::by_differences(&scene, |link| {
        let squared: f64 = link.difference.iter().map(|d| d * d).sum();
        (link.u[2] + link.v[2]) * squared + link.u[0] * link.v[0]
    });
    expected.check(&scene, device, |pairs| pairs.gradient(Mutual));
}

#[test]
fn the_order_of_warps_changes_no_bit() {
    let scene = Scene::within(Points::<f32>::random(1536, 1, &mut Rng::with_seed(4)));
    let [first, second] = [0, 1].map(|seed| {
        let device = Emulator::new(seed).into_device().always_saving_pairs(true);
        Kind::Distance.per_point(scene.pairs(&device), Sum).unwrap()
    });
    assert_eq!(first, second);
}
