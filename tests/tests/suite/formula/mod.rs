mod exact;
mod fractions;
mod functions;
mod kept_rows;
mod language;
mod mistakes;
mod pairs;
mod product;
mod random;

use equipment::Precision;
use tuplewise::{Device, Formula};

/// Of a product of so many lists, which are `a`, `b` and `c`.
fn of_lists(count: usize, text: &str) -> Formula {
    Formula::new(text)
        .unwrap()
        .columns(&["a", "b", "c"][..count])
}

/// The exact value for each row of the product of these lists.
fn values<T: Precision>(device: &Device, formula: &Formula, lists: &[&[T]]) -> Vec<f64> {
    let all = device.product(lists.iter().copied()).map(formula).run();
    all.unwrap().values.into_iter().map(Into::into).collect()
}

fn same_bits(one: &[f64], other: &[f64]) -> bool {
    let same = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    one.len() == other.len() && one.iter().zip(other).all(same)
}

#[test]
fn the_kernels_are_intact() {
    macro_rules! check {
        ($($job:literal $float:literal: $barriers:literal),*) => {$(
            crate::ptx::assert_intact(
                include_str!(concat!("../../../../host/ptx/formula_", $job, "_", $float, ".ptx")),
                &[(concat!($job, "_", $float, "_Formula"), $barriers)],
            );
        )*};
    }
    check!("pairs" "f32": 3, "pairs" "f64": 3, "strips" "f32": 0, "strips" "f64": 0);
    check!("tiles" "f32": 14, "tiles" "f64": 10, "sweep" "f32": 4, "sweep" "f64": 4);

    // These are pasted into loops, where they can have nothing but registers.
    let operations = include_str!("../../../../host/ptx/operations.ptx");
    for other in [".local", ".global", ".param", "call", "%tid"] {
        assert!(!operations.contains(other), "{other}");
    }
}
