//! Conditions on integers and decimals, against fractions of any length.

use std::ops::ControlFlow;

use equipment::ranks::on_ranks;
use equipment::{Precision, assert_within, devices, on_every_device, sum};
use fastrand::Rng;
use tuplewise::internal::{ExactList, ExactValue, Input, List};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Sum, Var};
use tuplewise::{Device, Formula, Table};

use super::fractions::{Expression, Value};
use super::of_lists;

on_every_device!(
    random_conditions<T>,
    integers_past_the_floats,
    roundings_near_halves_and_zeros,
    nearly_every_row_is_a_tie,
);

/// Digits and exponents, from short to longer than any float, and from tiny to huge.
fn random_list(random: &mut Rng) -> Vec<(i128, i32)> {
    let (offset, spread, exponents) = match random.u32(..10) {
        0 | 1 => (0, 6, 0..=0),
        2 | 3 => (0, 12, -1..=-1),
        4 => (8, 7, -2..=0),
        5 => (1 << random.u32(8..70), 3, 0..=0),
        6 => (10_i128.pow(random.u32(3..20)), 3, -9..=-9),
        7 => (0, 1 << random.u32(10..60), -17..=-17),
        8 => (0, 3, -30..=-29),
        _ => (0, 9, -36..=30),
    };
    let value = |_| {
        (
            offset + random.i128(-spread..=spread),
            random.i32(exponents.clone()),
        )
    };
    (0..6).map(value).collect()
}

/// A GPU's driver compiles each condition for seconds.
fn random_conditions<T: Precision>(device: &Device) {
    check_conditions::<T>(device, 16, 4);
}

#[test]
fn many_random_conditions() {
    for device in devices::cpus().chain([devices::emulator()]) {
        check_conditions::<f32>(&device, 200, 100);
        check_conditions::<f64>(&device, 200, 100);
    }
}

fn check_conditions<T: Precision>(device: &Device, count: usize, too_few: usize) {
    let random = &mut Rng::with_seed(size_of::<T>() as u64);
    let mut mixed = 0;
    for _ in 0..count {
        let lists = [
            random_list(random),
            random_list(random),
            Vec::from_iter((-2..=3).map(|c| (c, 0))),
        ];
        let row =
            |number: u64| [number / 36, number / 6 % 6, number % 6].map(|index| index as usize);
        let values = |number| [0, 1, 2].map(|list| Value::decimal(lists[list][row(number)[list]]));
        let tied = values(random.u64(..216));
        let condition = Expression::condition(random, 2, &tied);
        let passes = |&number: &u64| condition.value(&values(number)).is_true();
        let kept = Vec::from_iter((0..216).filter(passes));
        mixed += usize::from(kept.len() % 216 > 0);

        let float = |(digits, exponent): &(i128, i32)| {
            T::nearest(format!("{digits}e{exponent}").parse().unwrap())
        };
        let floats = lists
            .each_ref()
            .map(|list| Vec::from_iter(list.iter().map(float)));
        let (test, term) = (
            of_lists(3, &condition.to_string()).set("k", 0.3),
            of_lists(3, "c"),
        );
        let job = || {
            let inputs = lists.iter().zip(&floats).map(|(list, floats)| {
                let value = |index: u64| {
                    ExactValue::Decimal(list[index as usize].0, list[index as usize].1)
                };
                Input {
                    exact: Some(ExactList::new(value, (0..6).map(value))),
                    ..List::Stored(Table::from_rows(floats, 1).unwrap()).into()
                }
            });
            let product = device.product_of_indices::<u8>([6; 3]);
            product.map_lists::<T>(inputs.collect(), Some(&test), Some(&term))
        };
        let what = format!("{test} on {lists:?} in {} bytes", size_of::<T>());
        assert_eq!(job().run().expect(&what).numbers, kept, "{what}");

        let term = |&number: &u64| row(number)[2] as i32 - 2;
        let mut ranked = kept.clone();
        ranked.sort_by_key(term);
        let (count, total) = (
            kept.len() as u64,
            f64::from(kept.iter().map(term).sum::<i32>()),
        );
        let greatest = kept.iter().copied().min_by_key(|number| -term(number));
        let expected = (count, total, ranked.first().copied(), greatest);
        assert_eq!(
            job().reduce((Count, Sum, ArgMin, ArgMax)).unwrap(),
            expected,
            "{what}"
        );
        ranked.truncate(5);
        assert_eq!(job().smallest(5).unwrap().numbers, ranked, "{what}");
    }
    assert!(mixed > too_few, "only {mixed} conditions told rows apart");
}

fn roundings_near_halves_and_zeros(device: &Device) {
    let (list, big) = (Vec::from_iter(-20..=20_i64), 1_i64 << 60);
    for (text, expected) in [
        ("round(a / 10) == 0".into(), 11),
        ("round(a * 0.1 + 1) == 2".into(), 11),
        ("ceil(a * 0.1 * 3) * 10 == a * 3".into(), 5),
        ("1 / ceil(a / 10) < 0".into(), 20),
        (format!("round(0.5 + a / {big}) == 1"), 20),
        (format!("ceil(1 + a / {big}) == 2"), 20),
        (format!("1 / round(0.3 + a / {big} - 0.1 - 0.2) < 0"), 20),
        // `f64` rounds these thirds to halves.
        (
            "round((9007199254740950 + a) / 3) * 3 == 9007199254740951 + a".into(),
            13,
        ),
    ] {
        let text: String = text;
        let count = device
            .product([&list[..]])
            .filter(&of_lists(1, &text))
            .count();
        assert_eq!(count.unwrap(), expected, "{text}");
    }
}

fn integers_past_the_floats(device: &Device) {
    let count =
        |list: &[i64], text: &str| device.product([list; 3]).filter(&of_lists(3, text)).count();
    let sides = Vec::from_iter((1..=3).chain(990..=1000));
    assert_eq!(count(&sides, "a^7 + b^7 == c^7").unwrap(), 0);
    assert_eq!(
        count(&[1782, 1841, 1922], "a^12 + b^12 > c^12 && a < b < c").unwrap(),
        0
    );
    assert_eq!(count(&[3, 999], "a^b % 1000 == 667 && c == 3").unwrap(), 1);
    assert_eq!(
        count(&[2, 1 << 40], "0.5^a > 0 && 3^b > 2^b * c").unwrap(),
        6
    );

    let long = [(1 << 53) + 1, 1 << 53, i64::MIN + 1];
    assert_eq!(
        count(&long, "a - b == 1 && c == 9007199254740993").unwrap(),
        1
    );
    for (text, cause) in [
        ("sqrt(a) > 1", "list 0 has 9007199254740993"),
        ("a > 9007199254740993 * pi", "cannot hold this integer"),
    ] {
        let error = count(&long, text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let error = count(&[100_000], "3^a + 1 > 3^b").unwrap_err().to_string();
    assert!(error.contains("more than 65536 bits"), "{error}");
}

fn nearly_every_row_is_a_tie(device: &Device) {
    let list = Vec::from_iter(1000..1150_u32);
    let test = of_lists(2, "a < 1003 || (a + b)^9 + a % 3 > (b + a)^9 && b > 1000");
    let (ordinary, term) = (
        of_lists(2, "a < 1003 || a % 3 > 0 && b > 1000"),
        of_lists(2, "a / b"),
    );
    let job = |device: &Device, ranks: Option<&dyn tuplewise::Ranks>| {
        let job = || {
            let job = device
                .product([&list; 2])
                .rows(7..)
                .filter(&test)
                .map(&term);
            ranks.into_iter().fold(job, |job, ranks| job.across(ranks))
        };
        (
            job().reduce((Count, Sum, Var)).unwrap(),
            job().largest(9).unwrap().numbers,
        )
    };
    let reference = || {
        device
            .product([&list; 2])
            .rows(7..)
            .filter(&ordinary)
            .map(&term)
    };
    let (values, variance) = (
        reference().run().unwrap().values,
        reference().reduce(Var).unwrap(),
    );
    let found @ ((count, total, spread), _) = &job(device, None);
    assert_eq!(
        (*count, &found.1),
        (
            values.len() as u64,
            &reference().largest(9).unwrap().numbers
        )
    );
    assert_within(*total, sum(values.into_iter()), 1e-13 * total, "the sum");
    assert_within(spread.unwrap(), variance.unwrap(), 1e-13, "the variance");

    let small = device
        .clone()
        .with_threads(3)
        .unwrap()
        .with_memory_limit(400_000);
    assert_eq!(&job(&small, None), found);

    let lists = [&list; 2];
    let (all, best) = (
        reference().run().unwrap(),
        reference().smallest(2500).unwrap(),
    );
    let capped = device.clone().with_memory_limit(1_500_000);
    for device in [device, &capped] {
        let job = || device.product(lists).rows(7..).filter(&test).map(&term);
        for (found, expected) in [
            (job().run_resident(), &all),
            (job().smallest_resident(2500), &best),
        ] {
            let found = found.unwrap();
            assert_eq!(found.numbers, expected.numbers);
            assert_eq!(found.values, expected.values);
            assert_eq!(found.rows, expected.rows);
        }
    }
    if format!("{device:?}") == "Device(cpu)" {
        assert!(
            on_ranks(3, |ranks, _| job(device, Some(ranks)))
                .iter()
                .all(|theirs| theirs == found)
        );
    }
    let of_rank = |ranks: &dyn tuplewise::Ranks| {
        let job = || {
            device
                .product(lists)
                .rows(7..)
                .filter(&test)
                .map(&term)
                .across(ranks)
        };
        [job().run_resident(), job().smallest_resident(2500)].map(Result::unwrap)
    };
    for theirs in on_ranks(2, |ranks, _| of_rank(ranks)) {
        for (found, expected) in theirs.into_iter().zip([&all, &best]) {
            assert!(found.numbers == expected.numbers && found.rows == expected.rows);
            assert_eq!(found.values, expected.values);
        }
    }

    let mut reports = Vec::new();
    let watched = device.product([&list; 2]).progress(|progress| {
        reports.push((progress.done, progress.total));
        ControlFlow::Continue(())
    });
    watched.filter(&of_lists(2, "a^9 <= b^9")).count().unwrap();
    let total = reports[0].1;
    assert!(
        reports.is_sorted() && reports[0].0 == 0 && reports[1].0 > 0,
        "{reports:?}"
    );
    assert_eq!(
        reports.iter().position(|&report| report == (total, total)),
        Some(reports.len() - 1)
    );
}

#[test]
fn a_parameter_is_the_decimal_that_it_prints_as() {
    let count = |text: &str, k: f64| {
        let test = Formula::new(text).unwrap().set("k", k);
        Device::cpu()
            .product([&[1, 2, 3]])
            .filter(&test)
            .count()
            .unwrap()
    };
    assert_eq!(count("c0 * k == 0.3", 0.1), 1);
    assert_eq!(count("c0 + k == 2^60 + 1", 2_f64.powi(60)), 1);
    assert_eq!(count("c0 * k == 1", 1.0 / 3.0), 1);
    assert_eq!(count("c0^40 < k", f64::INFINITY), 3);
}
