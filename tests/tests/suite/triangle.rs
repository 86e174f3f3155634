//! The maps between a position and its pair.

use proptest::prelude::*;
use tuplewise::index::Triangle;

const MOST_POINTS: u64 = 6_074_001_000;

/// The pairs before row `i`, and then those before `j` in it, in arithmetic that cannot overflow.
fn position(n: u64, gap: u64, (i, j): (u64, u64)) -> u64 {
    let (longest, i, j) = (u128::from(n - gap), u128::from(i), u128::from(j));
    let before = i * longest - i * i.saturating_sub(1) / 2;
    (before + j - i - u128::from(gap)).try_into().unwrap()
}

fn triangle(n: u64, gap: u64) -> Triangle {
    [Triangle::with_diagonal, Triangle::new][gap as usize](n).unwrap()
}

#[test]
fn small_triangles_follow_the_nested_loop() {
    for (n, gap) in (0..40).flat_map(|n| [(n, 0), (n, 1)]) {
        let triangle = triangle(n, gap);
        let pairs: Vec<_> = (0..n)
            .flat_map(|i| (i + gap..n).map(move |j| (i, j)))
            .collect();
        assert_eq!(triangle.len(), pairs.len() as u64);
        assert_eq!(triangle.is_empty(), pairs.is_empty());
        for k in 0..pairs.len() + 2 {
            assert_eq!(triangle.pair(k as u64), pairs.get(k).copied());
        }
        for (i, j) in (0..n + 2).flat_map(|i| (0..n + 2).map(move |j| (i, j))) {
            let expected = pairs.iter().position(|&pair| pair == (i, j));
            assert_eq!(triangle.index(i, j), expected.map(|k| k as u64));
        }
    }
}

#[test]
fn positions_where_a_float_root_goes_wrong() {
    for (n, k, pair) in [
        (6000, 9_120_208, (1785, 5999)),
        (6000, 17_244_849, (4773, 4774)),
        (6000, 17_996_999, (5998, 5999)),
        (200_000_000, 299_998_874_249, (1499, 199_999_999)),
    ] {
        assert_eq!(triangle(n, 1).pair(k), Some(pair));
        assert_eq!(triangle(n, 1).index(pair.0, pair.1), Some(k));
    }
}

#[test]
fn the_limit_is_where_the_count_overflows() {
    let count = |n: u64| u128::from(n) * u128::from(n - 1) / 2;
    assert!(count(MOST_POINTS + 1) > u64::MAX.into());
    assert_eq!(Triangle::new(MOST_POINTS + 1), None);
    assert_eq!(Triangle::with_diagonal(MOST_POINTS), None);
    assert_eq!(Triangle::with_diagonal(u64::MAX), None);

    let (largest, last) = (triangle(MOST_POINTS, 1), MOST_POINTS - 1);
    assert_eq!(u128::from(largest.len()), count(MOST_POINTS));
    assert_eq!(largest.pair(0), Some((0, 1)));
    assert_eq!(largest.pair(largest.len() - 1), Some((last - 1, last)));
    assert_eq!(largest.pair(u64::MAX), None);
    assert_eq!(largest.index(u64::MAX, u64::MAX), None);
}

proptest! {
    #![proptest_config(crate::property_config(20_000))]

    #[test]
    fn both_ends_of_any_row_map_exactly(
        (n, i) in prop_oneof![2..100_000_u64, 2..MOST_POINTS, Just(MOST_POINTS - 1)]
            .prop_flat_map(|n| (Just(n), prop_oneof![0..n - 1, 0..(n - 1).min(9), n.saturating_sub(9)..n - 1])),
        gap in 0..2_u64,
        inside in any::<u64>(),
    ) {
        for j in [i + gap, i + gap + inside % (n - i - gap), n - 1] {
            let k = position(n, gap, (i, j));
            prop_assert_eq!(triangle(n, gap).pair(k), Some((i, j)));
            prop_assert_eq!(triangle(n, gap).index(i, j), Some(k));
        }
    }
}
