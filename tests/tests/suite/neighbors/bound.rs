//! The filter's rounding, and the bound on what that changes.

use fastrand::Rng;
use proptest::prelude::*;
use tuplewise_gpu::arch::matrix::{GREATEST_HALF, from_halves, to_halves};
use tuplewise_gpu::jobs::neighbors::filter::bound::{Bound, reach, threshold};

#[test]
fn halves_round_to_the_nearest() {
    let value = |bits: u32| from_halves(bits)[0];
    assert_eq!(
        [1, 0x3c00, 0xc100, 0x7bff].map(value),
        [0.5_f32.powi(24), 1.0, -2.5, GREATEST_HALF]
    );
    for bits in 0..0x7bff {
        let middle = (value(bits) + value(bits + 1)) / 2.0;
        assert_eq!(
            to_halves([middle.next_down(), -middle.next_up()]),
            bits | (0x8001 + bits) << 16
        );
        assert_eq!(to_halves([middle, 0.0]), bits + bits % 2);
    }
}

proptest! {
    #![proptest_config(crate::property_config(2000))]

    /// Against the gap in `f64`, with the worst sum that the bound allows for.
    #[test]
    fn the_bound_holds(
        seed: u64,
        width in prop_oneof![9 => 1_usize..300, 1 => 300_usize..5000],
        size in -12.0..7.0,
        apart in -8.0..2.0,
        is_inner_product: bool,
    ) {
        let mut random = Rng::with_seed(seed);
        let least = [-1.0, 0.9][random.usize(..2)];
        let mut draw = |decades: f64| 10_f64.powf(decades) * (least + (1.0 - least) * random.f64());
        let x = Vec::from_iter((0..width).map(|_| draw(size) as f32));
        let y = Vec::from_iter(x.iter().map(|&x| x + draw(size + apart) as f32));

        let round = |value: &f32| from_halves(to_halves([value.clamp(-GREATEST_HALF, GREATEST_HALF), 0.0]))[0];
        let bound = Bound::new(width as u32, is_inner_product);
        let [of_x, of_y] = [&x, &y].map(|row| {
            let sum = |term: &dyn Fn(&f32) -> f32| row.iter().map(|value| term(value).powi(2)).sum();
            bound.offsets(sum(&round), sum(&|value| value - round(value)))
        });
        let pairs = || x.iter().zip(&y);
        let term = |(&x, &y): (&f32, &f32)| match is_inner_product {
            true => -f64::from(x) * f64::from(y),
            false => 0.5 * (f64::from(x) - f64::from(y)).powi(2),
        };
        let gap: f64 = pairs().map(term).sum();
        let products = || pairs().map(|(x, y)| f64::from(round(x)) * f64::from(round(y)));
        let error = 1.5 * width as f64 * 0.5_f64.powi(23) * products().map(f64::abs).sum::<f64>();
        let [low, high] = [-error, error].map(|error| (products().sum::<f64>() + error) as f32);

        // It is kept within its own gap; and by its best showing it cannot rule out a pair as near at its worst.
        let (score, sure) = (low - of_y.lower, of_y.sure(high - of_y.lower));
        for needed in [of_x.lower - reach(gap as f32), threshold(of_x, sure)] {
            prop_assert!(score > needed || (needed.is_nan() && size > 4.0), "{score} <= {needed}");
        }
    }
}
