//! Products that are never stored, against a loop over every row.

use std::ops::{ControlFlow, Range};

use equipment::{Precision, assert_within, devices, gpu_test, on_every_device, sum};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Sum, Var};
use tuplewise::{Device, Error, Formula, Mapped};

use super::of_lists;

on_every_device!(
    every_shape<T>,
    the_best_of_awkward_values<T>,
    known_counts,
    rows_past_32_bits,
    empty_products,
    progress_can_cancel,
);

/// Small integers, so that every value and sum is exact.
struct Case<T> {
    lists: Vec<Vec<T>>,
    rows: Range<u64>,
}

impl<T: Precision> Case<T> {
    fn row(&self, mut number: u64) -> Vec<f64> {
        let mut row = Vec::new();
        for list in self.lists.iter().rev() {
            row.insert(0, list[(number % list.len() as u64) as usize].into());
            number /= list.len() as u64;
        }
        row
    }

    /// `kept` has each row's number and value, in order.
    fn check<'a, V: Precision>(
        &self,
        job: impl Fn() -> Mapped<'a, T, V>,
        kept: &[(u64, f64)],
        count: usize,
    ) {
        let what = (
            self.lists.iter().map(Vec::len).collect::<Vec<_>>(),
            &self.rows,
        );
        let assert_selects = |selection: tuplewise::Selection<T, V>, expected: &[(u64, f64)]| {
            let (numbers, values): (Vec<u64>, Vec<f64>) = expected.iter().copied().unzip();
            assert!(selection.numbers == numbers, "{what:?}");
            let same = |(&found, &value): (&V, &f64)| {
                found.into() == value || (value.is_nan() && found.into().is_nan())
            };
            assert!(
                selection.values.len() == values.len()
                    && selection.values.iter().zip(&values).all(same),
                "{what:?}"
            );
            let cells = selection
                .rows
                .into_vec()
                .unwrap()
                .into_iter()
                .map(Into::<f64>::into);
            let expected = numbers.iter().flat_map(|&number| self.row(number));
            assert!(
                cells.map(f64::to_bits).eq(expected.map(f64::to_bits)),
                "{what:?}"
            );
        };
        assert_selects(job().run().unwrap(), kept);
        assert_selects(job().run_resident().unwrap().download().unwrap(), kept);

        let by = |sign: f64| {
            let key = |&(_, value): &(u64, f64)| {
                (
                    value.is_nan(),
                    if value.is_nan() { 0.0 } else { value * sign },
                )
            };
            let mut sorted = kept.to_vec();
            sorted.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
            sorted.truncate(count);
            sorted
        };
        let (smallest, largest) = (by(1.0), by(-1.0));
        assert_selects(job().smallest(count).unwrap(), &smallest);
        assert_selects(job().largest(count).unwrap(), &largest);
        let resident = job().largest_resident(count).unwrap();
        assert_selects(resident.download().unwrap(), &largest);
        if kept.iter().any(|(_, value)| !value.is_finite()) {
            return;
        }

        let (found_count, total, variance, min, argmin, max, argmax) = job()
            .ddof(0)
            .reduce((Count, Sum, Var, Min, ArgMin, Max, ArgMax))
            .unwrap();
        assert_eq!(
            (found_count, total),
            (kept.len() as u64, sum(kept.iter().map(|row| row.1))),
            "{what:?}"
        );
        assert_eq!(
            argmin.zip(min.map(Into::into)),
            smallest.first().copied(),
            "{what:?}"
        );
        assert_eq!(
            argmax.zip(max.map(Into::into)),
            largest.first().copied(),
            "{what:?}"
        );
        let count = kept.len() as f64;
        let expected = sum(kept.iter().map(|row| (row.1 - total / count).powi(2))) / count;
        assert_within(
            variance.unwrap_or(f64::NAN),
            expected,
            1e-12 * expected,
            &what,
        );
    }
}

fn every_shape<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    let mostly_single: Vec<usize> = (0..64)
        .map(|list| if list % 9 == 4 { 3 } else { 1 })
        .collect();
    let shapes: [&[usize]; 10] = [
        &[1],
        &[20_011],
        &[3, 9001],
        &[9001, 3],
        &[211, 101],
        &[53, 401],
        &[31, 31, 31],
        &[2; 15],
        &[7, 1, 1025, 1, 3],
        &mostly_single,
    ];
    for lengths in shapes {
        let list =
            |&length| Vec::from_iter((0..length).map(|_| T::nearest(random.i8(-9..=9).into())));
        let lists: Vec<Vec<T>> = lengths.iter().map(list).collect();
        let (width, total) = (lists.len(), lengths.iter().product::<usize>() as u64);
        // Backwards, so that a formula's order is not the product's.
        let terms = (0..width)
            .rev()
            .map(|column| format!("{}*c{column}", column % 5 + 1));
        let value = Formula::new(&format!(
            "{} + c0*c{}",
            terms.collect::<Vec<_>>().join("+"),
            width - 1
        ))
        .unwrap();
        let test = Formula::new(&format!("(c{} + c{}) % 3 != 1", width / 2, width - 1)).unwrap();

        let mut case = Case {
            lists,
            rows: 0..total,
        };
        for (rows, has_test) in [(0..total, false), (total / 7..total - total / 5, true)] {
            case.rows = rows.clone();
            let of_row = |number| {
                let row = case.row(number);
                let weighted = sum((0..width).map(|column| (column % 5 + 1) as f64 * row[column]));
                let passes = (row[width / 2] + row[width - 1]).rem_euclid(3.0) != 1.0;
                (passes || !has_test).then_some((number, weighted + row[0] * row[width - 1]))
            };
            let kept: Vec<_> = rows.clone().filter_map(of_row).collect();
            let product = || device.product(&case.lists).rows(rows.clone());
            let job = || {
                if has_test {
                    product().filter(&test).map(&value)
                } else {
                    product().map(&value)
                }
            };
            case.check(job, &kept, 1 + random.usize(..300));
        }
    }
}

/// Ties, values that only get better, infinities, zeros of both signs, and NaN.
fn the_best_of_awkward_values<T: Precision>(device: &Device) {
    let ramp: Vec<T> = (0..170).map(|k| T::nearest(k.into())).collect();
    let case = Case {
        lists: vec![ramp.clone(), ramp],
        rows: 0..170 * 170,
    };
    type Value = fn(f64, f64) -> f64;
    let values: [(&str, Value); 4] = [
        ("a*170 + b", |a, b| a * 170.0 + b),
        ("(b-80) * 0", |_, b| (b - 80.0) * 0.0),
        ("if(b == 7, (a-100)/0, 0/0)", |a, b| {
            if b == 7.0 {
                (a - 100.0) / 0.0
            } else {
                f64::NAN
            }
        }),
        ("if(b == 3, a%5, 0/(b-9))", |a, b| {
            if b == 3.0 { a % 5.0 } else { 0.0 / (b - 9.0) }
        }),
    ];
    for (text, value) in values {
        let of_row = |number: u64| (number, value((number / 170) as f64, (number % 170) as f64));
        let (formula, kept) = (
            of_lists(2, text),
            Vec::from_iter(case.rows.clone().map(of_row)),
        );
        for count in [2, 200, 1100, usize::MAX] {
            case.check(|| device.product(&case.lists).map(&formula), &kept, count);
        }
    }
}

fn known_counts(device: &Device) {
    let sides: Vec<u8> = (1..=100).collect();
    let is_right = of_lists(3, "a<b && a^2+b^2==c^2");
    assert_eq!(
        device
            .product([&sides])
            .repeat(3)
            .filter(&is_right)
            .count()
            .unwrap(),
        52
    );

    let tenths: Vec<f64> = (0..=10).map(|k| f64::from(k) / 10.0).collect();
    let count = |text| {
        device
            .product([&tenths; 3])
            .filter(&of_lists(3, text))
            .count()
            .unwrap()
    };
    assert_eq!((count("a+b+c==1"), count("near(a+b+c, 1)")), (62, 66));
    let tenths: Vec<f32> = tenths.iter().map(|&tenth| tenth as f32).collect();
    assert_eq!(
        device
            .product([&tenths; 3])
            .filter(&of_lists(3, "near(a+b+c, 1)"))
            .count()
            .unwrap(),
        66
    );

    let signed = device
        .product([&[-128_i8, 5], &[-1, 127]])
        .filter(&of_lists(2, "a*b > 100"))
        .run()
        .unwrap();
    assert_eq!((signed.numbers, signed.values), (vec![0, 3], vec![]));
    assert_eq!(signed.rows.into_vec().unwrap(), [-128, -1, 5, 127]);
}

fn rows_past_32_bits(device: &Device) {
    for lengths in [
        [(1 << 32) - 1, 1, (1 << 32) + 1],
        [1 << 53, 1, 2047],
        [2047, 1, 1 << 53],
        [u64::MAX / 3 / 65_537, 65_537, 3],
    ] {
        let total: u64 = lengths.iter().product();
        for start in [(1 << 32) - 5000, total - 10_007] {
            let of_row = |number: u64| {
                let (a, b, c) = (
                    number / lengths[2] / lengths[1],
                    number / lengths[2] % lengths[1],
                    number % lengths[2],
                );
                (number, (a % 1009 + b + c % 997) as f64)
            };
            let (numbers, values): (Vec<_>, Vec<_>) = (start..start + 10_007).map(of_row).unzip();
            let formula = of_lists(3, "a%1009 + b + c%997");
            let job = || {
                device
                    .product_of_indices::<u64>(lengths)
                    .rows(start..start + 10_007)
                    .map(&formula)
            };
            let all = job().run().unwrap();
            assert!(
                all.numbers == numbers && all.values == values,
                "{lengths:?} from {start}"
            );
            let least = values.iter().copied().fold(f64::INFINITY, f64::min);
            let first = values.iter().position(|&value| value == least).unwrap();
            assert_eq!(job().reduce(ArgMin).unwrap(), Some(numbers[first]));
        }
    }
}

fn empty_products(device: &Device) {
    let (formula, lists): (_, [&[f64]; 2]) = (of_lists(2, "a+b"), [&[1.0, 2.0], &[]]);
    let job = || device.product(lists).map(&formula);
    assert_eq!(
        job().reduce((Count, Sum, Mean, ArgMin)).unwrap(),
        (0, 0.0, None, None)
    );
    for selection in [job().run().unwrap(), job().smallest(3).unwrap()] {
        assert_eq!((selection.numbers.len(), selection.rows.width()), (0, 2));
    }
    let of_two = || device.product([lists[0]; 2]);
    assert!(
        of_two()
            .map(&formula)
            .smallest(0)
            .unwrap()
            .numbers
            .is_empty()
    );
    let never = of_lists(2, "a > 5");
    assert_eq!(
        of_two()
            .filter(&never)
            .map(&formula)
            .reduce((Sum, Max, ArgMax))
            .unwrap(),
        (0.0, None, None)
    );

    let (seven, no_lists) = (Formula::new("7").unwrap(), [lists[0]; 0]);
    assert_eq!(
        device.product(no_lists).map(&seven).run().unwrap().values,
        [7.0]
    );
}

fn progress_can_cancel(device: &Device) {
    let formula = of_lists(2, "a*b");
    for last in [0, 1] {
        let job = || {
            let product = device.product_of_indices::<u32>([300, 1000]);
            let stop = move |progress: tuplewise::Progress| match progress.done >= last {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            product.progress(stop).map(&formula)
        };
        for error in [
            job().reduce(Sum).err(),
            job().run().err(),
            job().smallest(1).err(),
        ] {
            assert!(matches!(error, Some(Error::Cancelled)));
        }
    }
}

#[test]
fn integers_that_f64_cannot_hold_are_refused() {
    let (device, formula) = (Device::cpu(), of_lists(1, "a"));
    let error = device
        .product([&[(1_i64 << 53) + 1]])
        .map(&formula)
        .count()
        .unwrap_err();
    assert!(error.to_string().contains("9007199254740993"));
    assert!(device.product([&[i64::MIN]]).map(&formula).count().is_ok());
    assert!(
        device
            .product_of_indices::<u64>([(1 << 53) + 1])
            .map(&formula)
            .count()
            .is_err()
    );
}

gpu_test! {
    fn a_gpu_sweeps_the_eighth_power_of_31() {
        let (device, list) = (devices::gpu(), Vec::from_iter((0..=30_u8).map(f32::from)));
        let mut ways = vec![1_u64];
        for _ in 0..8 {
            ways = (0..ways.len() + 30).map(|total| ways.iter().take(total + 1).skip(total.saturating_sub(30)).sum()).collect();
        }
        let total = || Formula::new("c0+c1+c2+c3+c4+c5+c6+c7").unwrap();
        let equals = |target| Formula::new(&format!("{} == t", total())).unwrap().set("t", target);
        let product = || device.product([&list]).repeat(8);

        assert_eq!(product().filter(&equals(120.0)).count().unwrap(), ways[120]);
        let rare = product().filter(&equals(230.0)).run().unwrap();
        assert!(rare.numbers.len() as u64 == ways[230] && rare.numbers.is_sorted_by(|a, b| a < b));
        assert!(rare.rows.into_vec().unwrap().chunks(8).all(|row| row.iter().sum::<f32>() == 230.0));

        let (rows, mapped) = (31_u64.pow(8), product().map(&total()));
        assert_eq!(mapped.reduce((Sum, ArgMax)).unwrap(), (120.0 * rows as f64, Some(rows - 1)));
        let best = product().map(&total()).largest(9).unwrap();
        assert!(best.numbers.iter().map(|row| rows - 1 - row).eq([0].into_iter().chain((0..8).rev().map(|power| 31_u64.pow(power)))));
    }
}
