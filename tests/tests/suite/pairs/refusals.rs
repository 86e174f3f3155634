//! Bad input gets an error that names its cause.

use std::fmt::Debug;

use equipment::on_every_device;
use equipment::pairs::Kind;
use tuplewise::reductions::Sum;
use tuplewise::terms::{Distance, InverseDistance};
use tuplewise::{Device, Error, Result, Table};

on_every_device!(mismatched_tables, bad_parameters, too_many_pairs);

#[track_caller]
pub fn assert_refused(result: Result<impl Debug>, cause: &str) {
    match result {
        Err(Error::InvalidInput {
            reason: message, ..
        }) => assert!(message.contains(cause), "{message}"),
        other => panic!("expected `{cause}`, got {other:?}"),
    }
}

fn mismatched_tables(device: &Device) {
    let (plane, space) = ([[0.0, 1.0], [2.0, 3.0]], [[0.0, 1.0, 2.0]]);
    let no_axes: [[f64; 0]; 2] = [[], []];
    for (pairs, cause) in [
        (
            device.pairs_between(&plane, &space),
            "have 2 coordinates, and the second's have 3",
        ),
        (device.pairs(&no_axes), "no coordinates"),
        (
            device.pairs(&plane).weights(&[1.0]),
            "1 weights for 2 points",
        ),
        (device.pairs(&plane).weights(&plane), "must be one column"),
        (
            device.pairs(&plane).other_weights(&[1.0, 1.0]),
            "no other set",
        ),
        (
            device
                .pairs_between(&plane, &plane)
                .other_weights(&[1.0; 3]),
            "3 other weights for 2",
        ),
    ] {
        assert_refused(pairs.reduce(Distance, Sum), cause);
    }
}

fn bad_parameters(device: &Device) {
    for (kind, cause) in [
        (Kind::Softened(-1.0), "softening is -1.0"),
        (Kind::Gaussian(0.0), "sigma is 0.0"),
        (Kind::Gaussian(f64::NAN), "sigma is NaN"),
        (Kind::LennardJones(f64::INFINITY, 1.0), "sigma is inf"),
        (Kind::LennardJones(1.0, f64::INFINITY), "epsilon is inf"),
    ] {
        assert_refused(kind.reduce(device.pairs(&[0.0_f32, 1.0]), Sum), cause);
    }
    let as_metric = device.distances(&[0.0_f32, 1.0], InverseDistance::softened(1e-20));
    assert_refused(as_metric.run(), "in f32 it must be from 1e-15");
}

fn too_many_pairs(device: &Device) {
    let copies = |shape| Table::from_strides(&[1.0], shape, (0, 0)).unwrap();
    for (pairs, cause) in [
        (device.pairs(copies((6_074_001_001, 1))), "2^64 pairs"),
        (
            device.pairs_between(copies((1 << 32, 1)), copies((1 << 32, 1))),
            "2^64 pairs",
        ),
        (
            device.pairs(copies((2, (1 << 31) + 1))),
            "the limit is 2^31",
        ),
    ] {
        assert_refused(pairs.reduce(Distance, Sum), cause);
    }
}

#[test]
fn bad_numbers_of_threads() {
    for threads in [0, 4097] {
        assert_refused(Device::cpu().with_threads(threads), "from 1 to 4096");
    }
}
