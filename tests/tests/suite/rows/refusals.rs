//! Bad input gets an error that names its cause.

use equipment::on_every_device;
use tuplewise::reductions::{Count, Sum};
use tuplewise::terms::{Distance, Gaussian};
use tuplewise::{Bins, Device, Pairs, Table};

use super::both_ways;
use crate::pairs::refusals::assert_refused;

on_every_device!(
    bad_boxes,
    bad_cutoffs,
    values_that_are_not_finite,
    mismatched_tables,
    too_many_points,
    a_radial_distribution_needs_a_box_that_holds_its_shells,
);

const PLANE: [[f32; 2]; 2] = [[0.0, 1.0], [2.0, 3.0]];

/// As a total, per point, and as a gradient.
#[track_caller]
fn assert_each_refused<'a>(pairs: impl Fn() -> Pairs<'a, f32>, cause: &str) {
    assert_refused(pairs().reduce(Distance, Sum), cause);
    assert_refused(pairs().per_point().reduce(Distance, Sum), cause);
    assert_refused(pairs().gradient(Distance), cause);
}

fn bins() -> Bins {
    Bins::linear(4, 0.0..=2.0).unwrap()
}

fn bad_boxes(device: &Device) {
    for (sides, cause) in [
        (&[1.0, 2.0, 3.0][..], "has 3 sides, and the points have 2"),
        (&[], "has 0 sides"),
        (&[1.0, 0.0], "must be above 0"),
        (&[-4.0], "is -4"),
        (&[f64::NAN], "is NaN"),
        (&[1e300], "f32 cannot hold"),
    ] {
        assert_each_refused(|| device.pairs(&PLANE).periodic(sides), cause);
        assert_refused(
            device.histogram(&PLANE, &bins()).periodic(sides).run(),
            cause,
        );
    }
}

fn bad_cutoffs(device: &Device) {
    for radius in [0.0, -1.0, f64::NAN] {
        assert_each_refused(|| device.pairs(&PLANE).cutoff(radius), "cutoff");
    }
    let in_box = |radius| device.pairs(&PLANE).periodic(&[9.0, 6.0]).cutoff(radius);
    // Past half a side, a second image of the other point is in range.
    for (radius, count) in [(3.001, 1), (4.5, 2)] {
        assert_eq!(in_box(radius).reduce(Distance, Count).unwrap(), count);
    }
    assert_each_refused(|| in_box(f64::INFINITY), "images");

    let wide = [[0.0_f32; 4], [1.0; 4]];
    let in_wide_box = |radius| device.pairs(&wide).periodic(&[6.0]).cutoff(radius);
    for radius in [3.001, f64::INFINITY] {
        assert_each_refused(|| in_wide_box(radius), "past half the box");
    }
    assert_eq!(in_wide_box(3.0).reduce(Distance, Count).unwrap(), 1);
}

fn values_that_are_not_finite(device: &Device) {
    let (clean, bins) = ([[0.5_f32; 2]; 300], &bins());
    for device in &both_ways(device) {
        for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let (mut points, mut weights) = (clean, [1.0; 300]);
            (points[261][1], points[290][0], weights[133]) = (bad, bad, bad);
            let resident = device.upload(&points).unwrap();
            assert_each_refused(|| device.pairs(&points).cutoff(1.0), "row 261");
            let between = || device.pairs_between(&clean, &resident).periodic(&[4.0]);
            assert_each_refused(|| between().cutoff(1.0), "row 261");
            assert_refused(device.histogram(&points, bins).run(), "row 261");
            assert_refused(
                device.histogram_between(&clean, &points, bins).run(),
                "row 261",
            );
            assert_refused(
                device.histogram(&clean, bins).weights(&weights).run(),
                "row 133",
            );
        }
    }
}

fn mismatched_tables(device: &Device) {
    let (space, no_axes, bins) = ([[0.0_f32; 3]], [[0.0_f32; 0]; 2], &bins());
    let (widths, weights) = ("the second's have 3", "1 weights for 2 points");
    assert_each_refused(|| device.pairs_between(&PLANE, &space).cutoff(1.0), widths);
    assert_each_refused(|| device.pairs(&PLANE).weights(&[1.0]).cutoff(1.0), weights);
    assert_each_refused(|| device.pairs(&no_axes).cutoff(1.0), "no coordinates");
    assert_refused(
        device.pairs(&PLANE).gradient(Gaussian::new(0.0)),
        "sigma is 0.0",
    );

    let histogram = || device.histogram(&PLANE, bins);
    assert_refused(device.histogram_between(&PLANE, &space, bins).run(), widths);
    assert_refused(device.histogram(&no_axes, bins).run(), "no coordinates");
    assert_refused(histogram().weights(&[1.0]).run(), weights);
    assert_refused(histogram().other_weights(&[1.0; 2]).run(), "no other set");
}

fn too_many_points(device: &Device) {
    let copies = Table::from_strides(&[1.0_f32], (2_000_000_001, 1), (0, 0)).unwrap();
    assert_each_refused(|| device.pairs(&copies).cutoff(1.0), "2000000000");
    assert_refused(device.histogram(&copies, &bins()).run(), "2000000000");
}

fn a_radial_distribution_needs_a_box_that_holds_its_shells(device: &Device) {
    let bins = &bins();
    let histogram = || device.histogram(&PLANE, bins);
    for (histogram, cause) in [
        (histogram(), "box"),
        (histogram().periodic(&[5.0, f64::INFINITY]), "box"),
        (histogram().periodic(&[5.0, 3.9]), "past half the cell's"),
    ] {
        assert_refused(histogram.run().unwrap().radial_distribution(), cause);
    }
}
