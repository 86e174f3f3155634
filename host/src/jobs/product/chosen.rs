//! Combinations and permutations of one list: what both back ends prepare for them.

use tuplewise_gpu::index::{Combinations, Permutations};
use tuplewise_gpu::jobs::product::{Choices, Groups};

use crate::base::memory::allocate;
use crate::{Error, Result};

/// The widest tail that is tried. A wider one has too many rows for a table, or gains nothing.
const WIDEST_TAIL: u64 = 64;

/// Which rows of `k` values a job takes from its one list.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Rule {
    /// In the list's order.
    Combinations,
    /// The same, where a value may be taken again.
    WithReplacement,
    /// In any order.
    Permutations,
}

impl Rule {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Combinations => "combinations",
            Self::WithReplacement => "combinations with replacement",
            Self::Permutations => "permutations",
        }
    }

    pub(super) fn map(self, n: u64, k: usize) -> Result<Choices> {
        let map = match self {
            Self::Combinations => Combinations::new(n, k).map(Choices::Combinations),
            Self::WithReplacement => {
                Combinations::with_replacement(n, k).map(Choices::Combinations)
            }
            Self::Permutations => Permutations::new(n, k).map(Choices::Permutations),
        };
        map.ok_or_else(|| self.uncountable(n as f64, k))
    }

    fn uncountable(self, n: f64, k: usize) -> Error {
        let factor = |taken: f64| match self {
            Self::Combinations => (n - taken) / (taken + 1.0),
            Self::WithReplacement => (n + taken) / (taken + 1.0),
            Self::Permutations => n - taken,
        };
        let digits: f64 = (0..k).map(|taken| factor(taken as f64).log10()).sum();
        Error::invalid(format!(
            "{k} of {n} values have about {:.1}e{} {}, and at most 2^64 - 1 = {} can be numbered",
            10_f64.powf(digits.fract()),
            digits.floor(),
            self.name(),
            u64::MAX
        ))
    }

    /// Of the first row in which each column has a digit that `matches`. If a value is listed twice, the
    /// earliest copy that the rule allows leaves the most for later columns.
    pub(super) fn first_digits(
        self,
        (n, k): (usize, usize),
        matches: impl Fn(usize, usize) -> bool,
    ) -> Option<Vec<u64>> {
        let mut digits: Vec<u64> = Vec::new();
        for column in 0..k {
            let least = match (self, digits.last()) {
                (Self::Combinations, Some(&last)) => last as usize + 1,
                (Self::WithReplacement, Some(&last)) => last as usize,
                _ => 0,
            };
            let is_free = |digit| self != Self::Permutations || !digits.contains(&(digit as u64));
            let digit = (least..n).find(|&digit| matches(column, digit) && is_free(digit))?;
            digits.push(digit as u64);
        }
        Some(digits)
    }
}

/// Finds the digits of many rows.
#[derive(Clone)]
pub(crate) struct Unranker {
    pub choices: Choices,
    pub binomials: Vec<u64>,
}

impl Unranker {
    pub fn bytes(choices: Choices) -> u64 {
        8 * choices.binomial_count() as u64
    }

    pub fn new(choices: Choices) -> Result<Self> {
        let mut binomials = allocate(choices.binomial_count())?;
        choices.fill_binomials(&mut binomials);
        Ok(Self { choices, binomials })
    }

    /// As [`Choices::each_digit`].
    pub fn each_digit(&self, row: u64, mut visit: impl FnMut(usize, u64)) {
        let visit = |column: u64, digit| visit(column as usize, digit);
        // SAFETY: the table was filled for these choices.
        unsafe { self.choices.each_digit(row, &self.binomials[..], visit) }
    }

    pub fn digits(&self, row: u64) -> Vec<u64> {
        let mut digits = Vec::with_capacity(self.choices.width() as usize);
        self.each_digit(row, |_, digit| digits.push(digit));
        digits
    }
}

/// One way to cut each row into a head and a tail.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    pub groups: Groups,
    pub tails: Choices,
    /// The mean number of rows in a group.
    pub mean: f64,
}

impl Split {
    /// The one that costs least, of those that have a `cost`. Long tails leave few heads to find, and short ones
    /// make a small table.
    pub fn cheapest(choices: Choices, cost: impl Fn(&Self) -> Option<f64>) -> Option<Self> {
        let splits = (1..=choices.width().min(WIDEST_TAIL)).filter_map(|tail_width| {
            let (groups, tails) = Groups::new(choices, choices.width() - tail_width);
            let mean = choices.row_count() as f64 / groups.count() as f64;
            let split = Self {
                groups,
                tails,
                mean,
            };
            Some((cost(&split)?, split))
        });
        let cheapest = splits.min_by(|a, b| a.0.total_cmp(&b.0));
        cheapest.map(|(_, split)| split)
    }

    /// The digits in the table of tails, which those of one digit do without.
    pub fn table_cells(&self) -> u64 {
        match self.groups.tail_width() {
            1 => 0,
            width => self.groups.longest().saturating_mul(width),
        }
    }

    /// Gives `visit` each tail in order, with its number.
    pub fn each_tail(&self, mut visit: impl FnMut(usize, &[u64])) {
        let mut digits = vec![0; self.groups.tail_width() as usize];
        self.tails.set_digits(0, &mut digits);
        for number in 0..self.groups.longest() as usize {
            visit(number, &digits);
            self.tails.advance(&mut digits);
        }
    }
}
