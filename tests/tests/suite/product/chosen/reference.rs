//! Choices by their definitions, and by counting in big integers.

use std::ops::Range;

use num_bigint::BigUint;
use tuplewise::{Element, Product};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Combinations,
    WithReplacement,
    Permutations,
}
pub use Rule::*;

pub const RULES: [Rule; 3] = [Combinations, WithReplacement, Permutations];

/// `k` of `n`.
#[derive(Clone, Copy, Debug)]
pub struct Shape(pub Rule, pub u64, pub usize);

fn binomial(n: BigUint, k: u64) -> BigUint {
    if n < k.into() {
        return BigUint::ZERO;
    }
    let fewer = u64::try_from(&n - k).map_or(k, |rest| rest.min(k));
    (0..fewer).fold(1_u8.into(), |ways: BigUint, taken| {
        ways * (&n - taken) / (taken + 1)
    })
}

impl Shape {
    pub fn of<'a, T: Element>(self, product: Product<'a, T>) -> Product<'a, T> {
        match self.0 {
            Combinations => product.combinations(self.2),
            WithReplacement => product.combinations_with_replacement(self.2),
            Permutations => product.permutations(self.2),
        }
    }

    fn allows(self, before: &[u64], digit: u64) -> bool {
        match self.0 {
            Combinations => before.last().is_none_or(|&last| last < digit),
            WithReplacement => before.last().is_none_or(|&last| last <= digit),
            Permutations => !before.contains(&digit),
        }
    }

    /// As `itertools` defines them: the rows of the Cartesian power that the rule allows.
    pub fn all(self) -> Vec<Vec<u64>> {
        (0..self.2).fold(vec![Vec::new()], |rows, _| {
            let longer = |row: Vec<u64>| {
                let digits = Vec::from_iter((0..self.1).filter(|&digit| self.allows(&row, digit)));
                digits
                    .into_iter()
                    .map(move |digit| [&row[..], &[digit]].concat())
            };
            rows.into_iter().flat_map(longer).collect()
        })
    }

    pub fn exact_count(self) -> BigUint {
        let Self(rule, n, k) = self;
        let k = k as u64;
        match rule {
            _ if k == 0 => 1_u8.into(),
            Combinations => binomial(n.into(), k),
            WithReplacement => binomial(BigUint::from(n) + (k - 1), k),
            Permutations => (0..k)
                .map(|taken| BigUint::from(n.saturating_sub(taken)))
                .product(),
        }
    }

    pub fn count(self) -> u64 {
        self.exact_count().try_into().unwrap()
    }

    /// The rows that start with `before`, and then a digit below this one.
    fn rows_below(self, before: &[u64], digit: u64) -> u64 {
        let Self(rule, n, k) = self;
        let left = k - before.len();
        if rule == Permutations {
            let free = digit - before.iter().filter(|&&taken| taken < digit).count() as u64;
            return free * Self(rule, n - before.len() as u64 - 1, left - 1).count();
        }
        let least = (before.last()).map_or(0, |last| last + u64::from(rule == Combinations));
        let from = |digit: u64| Self(rule, n - digit, left).count();
        from(least) - from(digit.max(least))
    }

    pub fn row(self, mut number: u64) -> Vec<u64> {
        let mut row = Vec::new();
        while row.len() < self.2 {
            let (mut low, mut high) = (0, self.1 - 1);
            while low < high {
                let middle = high - (high - low) / 2;
                match self.rows_below(&row, middle) <= number {
                    true => low = middle,
                    false => high = middle - 1,
                }
            }
            number -= self.rows_below(&row, low);
            row.push(low);
        }
        row
    }

    /// Each after the first is the least that the rule allows and that is greater than the last.
    pub fn rows(self, numbers: Range<u64>) -> Vec<Vec<u64>> {
        let next = |row: &Vec<u64>| {
            (0..self.2).rev().find_map(|column| {
                let (mut next, mut least) = (row[..column].to_vec(), row[column] + 1);
                while next.len() < self.2 {
                    let digit = (least..self.1).find(|&digit| self.allows(&next, digit))?;
                    next.push(digit);
                    least = if self.0 == Permutations { 0 } else { digit };
                }
                Some(next)
            })
        };
        let first = (!numbers.is_empty()).then(|| self.row(numbers.start));
        let rows = std::iter::successors(first, next);
        rows.take((numbers.end - numbers.start) as usize).collect()
    }

    /// So many rows, if it has them: at its start, somewhere within, and at its end.
    pub fn windows(self, rows: u64) -> Vec<Range<u64>> {
        let spare = self.count().saturating_sub(rows);
        let mut starts = vec![0, spare / 7 * 3, spare];
        starts.dedup();
        Vec::from_iter(
            starts
                .into_iter()
                .map(|start| start..self.count().min(start + rows)),
        )
    }
}
