//! Division by a constant, and the mixed-radix map.

use proptest::prelude::*;
use tuplewise::index::{Divisor, MixedRadix};

use super::reference::digits;

/// Of every magnitude, and often beside a power of two.
fn any_magnitude() -> impl Strategy<Value = u64> {
    prop_oneof![
        (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift),
        (0..=64_u32, -2..=2_i64)
            .prop_map(|(power, near)| ((1_u128 << power) as u64).wrapping_add_signed(near)),
    ]
}

/// A wrong reciprocal shows first beside a multiple, and most beside the last.
fn beside_multiples(of: u64, near: u64, most: u64) -> impl Iterator<Item = u64> {
    let multiples = [0, of.min(most), near - near % of, most - most % of];
    let beside = multiples.map(|at| [at.saturating_sub(1), at, at.saturating_add(1).min(most)]);
    beside.into_iter().flatten().chain([near, most])
}

fn check_divisor(value: u64, near: u64) {
    let divisor = Divisor::new(value).unwrap();
    assert_eq!(divisor.get(), value);
    for n in beside_multiples(value, near, u64::MAX) {
        assert_eq!(divisor.div_rem(n), (n / value, n % value), "{n} / {value}");
    }
    for n in beside_multiples(value, near % (1 << 32), u32::MAX.into()) {
        let expected = ((n / value) as u32, (n % value) as u32);
        assert_eq!(divisor.div_rem_u32(n as u32), expected, "{n} / {value}");
    }
}

#[test]
fn the_least_and_greatest_divisors_are_exact() {
    assert_eq!(Divisor::new(0), None);
    for value in 1..=70_000_u64 {
        for value in [value, (1 << 32) - 35_000 + value, value.wrapping_neg()] {
            check_divisor(value, value.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        }
    }
}

proptest! {
    #![proptest_config(crate::property_config(20_000))]

    #[test]
    fn every_divisor_is_exact(value in any_magnitude(), near in any_magnitude()) {
        check_divisor(value.max(1), near);
    }

    #[test]
    fn a_place_gives_the_digit_of_any_number(
        stride in any_magnitude(), radix in any_magnitude(), near in any_magnitude(),
    ) {
        let stride = stride.max(1);
        let radix = radix.clamp(1, u64::MAX / stride);
        let place = MixedRadix::new(&[radix, stride]).unwrap().places().next().unwrap();
        prop_assert_eq!((place.radix(), place.stride(), place.period()), (radix, stride, radix * stride));
        for of in [stride, radix * stride] {
            for n in beside_multiples(of, near, u64::MAX) {
                prop_assert_eq!(place.digit(n), n / stride % radix);
            }
        }
    }

    #[test]
    fn indices_and_tuples_match(radices in prop::collection::vec(1..600_u64, 0..8), index: u64) {
        let Some(count) = radices.iter().try_fold(1_u64, |count, &radix| count.checked_mul(radix)) else {
            prop_assert_eq!(MixedRadix::new(&radices), None);
            return Ok(());
        };
        let map = MixedRadix::new(&radices).unwrap();
        prop_assert_eq!(map.len(), count);
        prop_assert!(map.digits(count).is_none());
        for index in [0, index % count, count - 1] {
            let tuple: Vec<u64> = map.digits(index).unwrap().collect();
            prop_assert_eq!(&tuple, &digits(&radices, index));
            prop_assert_eq!(map.index(&tuple), Some(index));
        }
    }
}

#[test]
fn counts_at_their_edges() {
    let len = |radices: &[u64]| MixedRadix::new(radices).map(MixedRadix::len);
    assert_eq!(len(&[]), Some(1));
    assert_eq!(len(&[u64::MAX, 1]), Some(u64::MAX));
    assert_eq!(len(&[1 << 32, 1 << 32]), None);
    assert_eq!(len(&[u64::MAX, u64::MAX, 0]), Some(0));

    let empty = MixedRadix::new(&[u64::MAX, u64::MAX, 0]).unwrap();
    assert_eq!((empty.places().count(), empty.index(&[9, 9, 0])), (0, None));
    let map = MixedRadix::new(&[2, 3]).unwrap();
    for tuple in [&[1][..], &[1, 3], &[2, 0], &[0, 0, 0]] {
        assert_eq!(map.index(tuple), None);
    }
}
