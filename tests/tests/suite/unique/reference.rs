//! Distinct rows by a plain comparison sort, and the check of a job against that.

use std::cmp::Ordering;

use fastrand::Rng;
use tuplewise::{Device, Distinct, Element, Fields, Table, Unique};

/// A type of cell, as the tests need it.
pub trait Sample: Element {
    /// The values at its edges.
    const AWKWARD: &[Self];

    fn small(number: i8) -> Self;
    fn any(random: &mut Rng) -> Self;
    fn bits(self) -> u64;
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Sample for $type {
            const AWKWARD: &[Self] = &[0, 1, $type::MIN, $type::MAX, $type::MAX / 2, $type::MAX / 2 + 1, !0];

            fn small(number: i8) -> Self {
                number as Self
            }

            fn any(random: &mut Rng) -> Self {
                random.$type(..)
            }

            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ident $bits:ident),*) => {$(
        impl Sample for $type {
            const AWKWARD: &[Self] = &[
                0.0, -0.0, $type::NAN, -$type::NAN, $type::from_bits($type::INFINITY.to_bits() + 1), $type::INFINITY,
                $type::NEG_INFINITY, $type::MAX, $type::MIN, $type::from_bits(1), -$type::from_bits(1),
            ];

            fn small(number: i8) -> Self {
                Self::from(number) / 10.0
            }

            fn any(random: &mut Rng) -> Self {
                Self::from_bits(random.$bits(..))
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }
        }
    )*};
}

integers!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
floats!(f32 u32, f64 u64);

impl Sample for bool {
    const AWKWARD: &[Self] = &[false, true];

    fn small(number: i8) -> Self {
        number % 2 != 0
    }

    fn any(random: &mut Rng) -> Self {
        random.bool()
    }

    fn bits(self) -> u64 {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    First,
    Sorted,
    Consecutive,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::First, Self::Sorted, Self::Consecutive];

    /// The job in this order, with every list.
    pub fn of<T: Fields>(self, job: Unique<'_, T>) -> Unique<'_, T> {
        let job = job.with_index().with_inverse().with_counts();
        match self {
            Self::First => job,
            Self::Sorted => job.sorted(),
            Self::Consecutive => job.consecutive(),
        }
    }
}

/// NaN is greatest, and equal to itself.
pub fn compare<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    a.partial_cmp(b)
        .unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// Checks a result's lists against a comparison of rows, and gives its index.
#[track_caller]
pub fn check_lists<R>(
    found: &Distinct<R>,
    rows: usize,
    order: Order,
    compare: impl Fn(usize, usize) -> Ordering,
) -> Vec<usize> {
    let mut all: Vec<usize> = (0..rows).collect();
    if order != Order::Consecutive {
        all.sort_by(|&a, &b| compare(a, b));
    }
    let mut groups: Vec<_> = all.chunk_by(|&a, &b| compare(a, b).is_eq()).collect();
    if order == Order::First {
        groups.sort_by_key(|group| group[0]);
    }
    let mut inverse = vec![0; rows];
    for (number, group) in groups.iter().enumerate() {
        group.iter().for_each(|&row| inverse[row] = number);
    }
    let index: Vec<_> = groups.iter().map(|group| group[0]).collect();
    let counts = groups.iter().map(|group| group.len()).collect();
    assert_eq!(found.count, groups.len(), "{order:?}, {rows} rows");
    assert!(
        found.index.as_ref() == Some(&index),
        "index: {order:?}, {rows} rows"
    );
    assert!(
        found.inverse == Some(inverse),
        "inverse: {order:?}, {rows} rows"
    );
    assert!(
        found.counts == Some(counts),
        "counts: {order:?}, {rows} rows"
    );
    index
}

/// A table's values, row by row.
#[derive(Clone, Debug)]
pub struct Rows<T> {
    pub values: Vec<T>,
    pub count: usize,
    pub width: usize,
}

impl<T: Sample> Rows<T> {
    pub fn from_fn(count: usize, width: usize, mut cell: impl FnMut(usize, usize) -> T) -> Self {
        let values = (0..count * width)
            .map(|k| cell(k / width, k % width))
            .collect();
        Self {
            values,
            count,
            width,
        }
    }

    /// Draws from a pool of rows, which each differ from an earlier one in a few cells.
    pub fn random(count: usize, width: usize, pool: usize, random: &mut Rng) -> Self {
        let kinds: Vec<u8> = (0..width).map(|_| random.u8(..4)).collect();
        let mut drawn = vec![vec![T::small(1); width]];
        while drawn.len() < pool && width > 0 {
            let mut row = drawn[random.usize(..drawn.len())].clone();
            for _ in 0..random.usize(1..4) {
                let column = random.usize(..width);
                row[column] = match kinds[column] {
                    0 => T::small(random.i8(-2..3)),
                    1 => T::AWKWARD[random.usize(..T::AWKWARD.len())],
                    _ => T::any(random),
                };
            }
            drawn.push(row);
        }
        let values = (0..count).flat_map(|_| drawn[random.usize(..drawn.len())].clone());
        Self {
            values: values.collect(),
            count,
            width,
        }
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn table(&self) -> Table<'_, T> {
        Table::from_strides(&self.values, (self.count, self.width), (self.width, 1)).unwrap()
    }

    /// Runs a job on these rows, in some layout, and checks all that it gives.
    #[track_caller]
    pub fn check(&self, job: Unique<T>, order: Order, key: Option<&[usize]>) {
        let all: Vec<_> = (0..self.width).collect();
        let job = match key {
            Some(key) => job.by_columns(key.iter().copied()),
            None => job,
        };
        let found = order.of(job).run().unwrap();
        let index = check_lists(&found, self.count, order, |a, b| {
            let mut cells = key
                .unwrap_or(&all)
                .iter()
                .map(|&column| compare(&self.row(a)[column], &self.row(b)[column]));
            cells
                .find(|ordering| ordering.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        assert_eq!(
            (found.rows.rows(), found.rows.width()),
            (index.len(), self.width)
        );
        let kept = index
            .iter()
            .flat_map(|&row| self.row(row))
            .map(|value| value.bits());
        assert!(
            found
                .rows
                .into_vec()
                .unwrap()
                .into_iter()
                .map(T::bits)
                .eq(kept),
            "rows: {order:?}"
        );
    }

    #[track_caller]
    pub fn check_every_order(&self, device: &Device) {
        for order in Order::ALL {
            self.check(device.unique(self.table()), order, None);
        }
    }
}
