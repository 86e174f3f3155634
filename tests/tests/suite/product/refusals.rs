//! What is refused before any work, and what the message says.

use std::fmt::Debug;
use std::ops::Bound;

use equipment::{devices, on_every_device};
use tuplewise::{Device, Error, Result, Table};

on_every_device!(bad_products, results_that_do_not_fit);

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    let says_it = error.to_string().contains(words);
    assert!(
        matches!(error, Error::InvalidInput { .. }) && says_it,
        "{error}"
    );
}

fn bad_products(device: &Device) {
    let list: Vec<u8> = (0..=30).collect();
    let power = |times| device.product([&list]).repeat(times);
    assert_refused(power(13).row_count(), "has 24417546297445042591 rows");
    assert_refused(power(13).rows(..1).run(), "24417546297445042591");
    assert_refused(power(100).iter(), "about 10^149 rows");
    assert_refused(power(usize::MAX).repeat(2).run(), "at most 1048576 lists");
    let endless = device.product_of_indices::<u8>(std::iter::repeat(1));
    assert_refused(endless.row_count(), "at most 1048576 lists");

    assert_refused(
        power(2).rows(900..962).run(),
        "reach 962, and there are 961",
    );
    assert_refused(power(2).rows(962..).run_resident(), "reach 962");
    let backwards = (Bound::Excluded(5), Bound::Excluded(5));
    assert_refused(power(2).rows(backwards).row_count(), "after their end");
    let all = device.product_of_indices::<u64>([u64::MAX]);
    assert_refused(
        all.rows(..=u64::MAX).row_count(),
        "reach 18446744073709551616",
    );
    assert_refused(power(2).row(961), "no row 961 in a product of 961");
    assert_refused(power(2).row_number(&[1]), "has 1 values");
    assert_refused(
        power(2).fill(&mut [0; 1921]),
        "1922 values, and the output has room for 1921",
    );

    assert_refused(
        device.product([&[[1, 2], [3, 4]]]).run(),
        "list 0 has 2 columns",
    );
    assert_refused(power(1).indices::<f32>().run(), "not f32");
    assert_refused(power(1).indices::<bool>().row(0), "bool cannot hold");
    assert_refused(
        device.product_of_indices::<u8>([2, 257]).run(),
        "list 1 has 257 values",
    );
    assert_refused(
        device.product_of_indices::<i8>([129]).run(),
        "i8 cannot hold",
    );
}

fn results_that_do_not_fit(device: &Device) {
    let limited = device.clone().with_memory_limit(1 << 20);
    let power = |device, times| Device::product_of_indices::<u64>(device, [31]).repeat(times);
    for (outcome, size) in [
        (power(&limited, 4).run(), 29_552_672),
        (power(&limited, 4).run_resident(), 29_552_672),
        (power(device, 10).run(), 65_570_262_958_464_080),
        (power(device, 12).run(), 75_615_627_243_700_777_056),
    ] {
        let error = outcome.unwrap_err();
        assert!(
            matches!(error, Error::ResultTooLarge { bytes, .. } if bytes == size),
            "{error}"
        );
        assert!(error.to_string().contains(&size.to_string()));
    }
}

#[test]
fn a_list_on_another_device_is_refused() {
    let list: Table<u8> = devices::emulator().upload(&[1, 2]).unwrap();
    assert_refused(Device::cpu().product([&list]).run(), "another device");
}
