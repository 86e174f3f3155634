//! Bad input is an error that says what is wrong.

use std::fmt::Debug;

use equipment::{devices, on_every_device};
use tuplewise::reductions::{Count, Sum};
use tuplewise::{Device, Error, Table};

on_every_device!(columns_must_match, sizes_past_the_limits);

#[track_caller]
pub fn assert_refused<R: Debug>(result: tuplewise::Result<R>, message: &str) {
    match result {
        Err(Error::InvalidInput { reason: got, .. }) => assert!(got.contains(message), "{got}"),
        other => panic!("expected `{message}`, and got {other:?}"),
    }
}

fn columns_must_match(device: &Device) {
    assert_refused(
        device.columns((&[1, 2, 3], &[0.5, 1.5])).reduce(Sum),
        "column 1 has 2 values, and column 0 has 3",
    );
    assert_refused(
        device.columns((&[1], &[[2, 3]])).reduce(Sum),
        "member 1 has 2",
    );
}

fn sizes_past_the_limits(device: &Device) {
    let repeated = |shape| Table::from_strides(&[1_u8], shape, (0, 0)).unwrap();
    for shape in [
        ((1 << 53) + 1, 1),
        (1 << 27, 1 << 27),
        (usize::MAX, usize::MAX),
    ] {
        assert_refused(
            device.columns(repeated(shape)).reduce(Sum),
            "the limit is 2^53",
        );
    }
    for shape in [(0, usize::MAX), (1, 1 << 53)] {
        let sums = device.columns(repeated(shape)).reduce(Sum);
        assert!(matches!(sums, Err(Error::OutOfMemory { .. })), "{sums:?}");
        let counts = device.columns(repeated(shape)).reduce(Count);
        assert!(
            matches!(counts, Err(Error::OutOfMemory { .. })),
            "{counts:?}"
        );
    }
}

#[test]
fn a_table_on_another_device() {
    let uploaded = devices::emulator().upload(&[1, 2]).unwrap();
    for device in [Device::cpu(), devices::emulator()] {
        assert_refused(device.columns(&uploaded).reduce(Sum), "another device");
    }
}
