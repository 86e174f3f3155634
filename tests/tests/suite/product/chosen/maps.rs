//! The index maps, and a job's single rows.

use fastrand::Rng;
use tuplewise::{Device, index};

use super::reference::*;

/// Evaluates the body with the shape's map, which is `None` if it is refused.
macro_rules! with_map {
    ($shape:expr, |$map:ident| $body:expr) => {
        match $shape {
            Shape(Combinations, n, k) => index::Combinations::new(n, k).map(|$map| $body),
            Shape(WithReplacement, n, k) => {
                index::Combinations::with_replacement(n, k).map(|$map| $body)
            }
            Shape(Permutations, n, k) => index::Permutations::new(n, k).map(|$map| $body),
        }
    };
}

#[test]
fn all_small_shapes_follow_the_definition() {
    for (rule, n, k) in RULES
        .into_iter()
        .flat_map(|rule| (0..64).map(move |it| (rule, it / 8, it % 8)))
    {
        let shape = Shape(rule, n, k as usize);
        let all = shape.all();
        assert_eq!(shape.rows(0..shape.count()), all, "the references differ");
        with_map!(shape, |map| {
            assert_eq!(
                (map.len(), map.is_empty()),
                (all.len() as u64, all.is_empty())
            );
            assert!(map.digits(map.len()).is_none());
            for (number, row) in (0..).zip(&all) {
                assert_eq!(&Vec::from_iter(map.digits(number).unwrap()), row);
                assert_eq!(map.index(row), Some(number), "{shape:?}");
                let mut next = row.clone();
                let next = map.advance(&mut next).then_some(&next);
                assert_eq!(next, all.get(number as usize + 1), "{shape:?}");
            }
        })
        .unwrap();
    }
}

#[test]
fn only_a_maps_own_tuples_have_an_index() {
    for shape in RULES.map(|rule| Shape(rule, 4, 3)) {
        let all = shape.all();
        with_map!(shape, |map| {
            let digits = [0, 1, 2, 3, 4, u64::MAX];
            for tuple in (0..216).map(|it| [it / 36, it / 6 % 6, it % 6].map(|it| digits[it])) {
                let position = all.iter().position(|row| row == &tuple);
                assert_eq!(map.index(&tuple), position.map(|it| it as u64));
            }
            assert_eq!((map.index(&[0, 1]), map.index(&[0, 1, 2, 3])), (None, None));
        })
        .unwrap();
    }
}

/// For each `k`, the longest list whose rows can be numbered.
fn largest_shapes() -> impl Iterator<Item = Shape> {
    let largest = |(rule, k): (Rule, usize)| {
        let (mut low, mut high) = (1, u64::MAX);
        while low < high {
            let middle = high - (high - low) / 2;
            match Shape(rule, middle, k).exact_count() <= u64::MAX.into() {
                true => low = middle,
                false => high = middle - 1,
            }
        }
        Shape(rule, low, k)
    };
    let widths = [1, 2, 3, 4, 5, 8, 13, 20, 33, 34, 60];
    let shapes = RULES
        .into_iter()
        .flat_map(move |rule| widths.map(|k| (rule, k)));
    shapes
        .filter(|&(rule, k)| rule != Permutations || k <= 20)
        .map(largest)
}

#[test]
fn the_maps_are_exact_up_to_the_last_64_bit_number() {
    let (mut random, device) = (Rng::with_seed(1), Device::cpu());
    for shape @ Shape(rule, n, k) in largest_shapes() {
        let count = shape.count();
        let job = || shape.of(device.product_of_indices::<u64>([n]));
        for number in [0, 1, random.u64(..count), count / 2, count - 2, count - 1] {
            let row = shape.row(number);
            with_map!(shape, |map| {
                assert_eq!(map.len(), count);
                assert_eq!(
                    Vec::from_iter(map.digits(number).unwrap()),
                    row,
                    "{shape:?}"
                );
                assert_eq!(map.index(&row), Some(number), "{shape:?}");
                let mut next = row.clone();
                assert_eq!(map.advance(&mut next), number + 1 < count);
                assert_eq!(next, shape.row((number + 1).min(count - 1)));
            })
            .unwrap();
            assert_eq!(job().row(number).unwrap(), row);
            assert_eq!(job().row_number(&row).unwrap(), Some(number));
        }
        if let Some(longer) = n.checked_add(1) {
            let shape = Shape(rule, longer, k);
            assert_eq!(with_map!(shape, |map| map.len()), None);
            let refusal = shape
                .of(device.product_of_indices::<u64>([longer]))
                .row_count();
            assert!(refusal.unwrap_err().to_string().contains("2^64 - 1"));
        }
    }
}

#[test]
fn a_row_of_equal_values_has_its_first_number() {
    let (device, list) = (Device::cpu(), [5, 3, 5, 5, 3, 9]);
    for shape in RULES
        .into_iter()
        .flat_map(|rule| [0, 1, 3, 7].map(|k| Shape(rule, 6, k)))
    {
        let spelled = |row: Vec<u64>| Vec::from_iter(row.iter().map(|&digit| list[digit as usize]));
        let all = Vec::from_iter(shape.all().into_iter().map(spelled));
        let job = shape.of(device.product([&list]));
        assert!(job.iter().unwrap().eq(all.iter().cloned()));
        assert!(job.iter().unwrap().rev().eq(all.iter().rev().cloned()));
        for row in all.iter().chain([&vec![9; shape.2], &vec![4; shape.2]]) {
            let first = all.iter().position(|other| other == row);
            assert_eq!(job.row_number(row).unwrap(), first.map(|it| it as u64));
        }
    }
}

#[test]
fn what_cannot_be_chosen_is_refused() {
    let (device, list) = (Device::cpu(), [1, 2, 3]);
    for (job, message) in [
        (
            device.product([&list; 2]).combinations(2),
            "of one list, and there are 2",
        ),
        (
            device.product([&list; 0]).permutations(0),
            "of one list, and there are 0",
        ),
        (
            device.product([&list]).permutations(2).repeat(2),
            "cannot be repeated",
        ),
        (
            device.product([&list]).combinations(usize::MAX),
            "at most 1048576 values",
        ),
        (device.product([&list]).combinations(2).rows(..4), "3"),
        (
            device.product_of_indices([100]).combinations(50),
            "about 1.0e29 combinations",
        ),
        (
            device.product_of_indices([21]).permutations(21),
            "about 5.1e19 permutations",
        ),
    ] {
        let refusal = job.run().unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}
