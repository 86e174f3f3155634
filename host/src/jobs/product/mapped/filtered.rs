//! A product with a formula for a test.

use super::{Function, Mapped, ResidentSelection, Selection};
use crate::base::ranks::Team;
use crate::{Element, Error, Formula, Product, Ranks, Result};

impl<'a, T: Element> Product<'a, T> {
    /// Keeps the rows for which a formula, whose columns are the lists, is not zero. A test in Rust is
    /// [`RowFunction::keeps`](crate::RowFunction::keeps).
    ///
    /// On lists of integers, a comparison of rational expressions is exact, however large they grow.
    pub fn filter(self, test: &Formula) -> Filtered<'a, T> {
        Filtered {
            product: self,
            test: test.clone(),
        }
    }
}

/// The rows of a product that pass a test, from [`Product::filter`]. The others are never stored.
///
/// ```
/// use tuplewise::{Device, Formula};
///
/// let (device, sides) = (Device::auto(), Vec::from_iter(1..=100));
/// let is_right = Formula::new("a < b && a^2 + b^2 == c^2")?.columns(["a", "b", "c"]);
/// let triples = device.product([&sides]).repeat(3).filter(&is_right).run()?;
/// assert_eq!((triples.rows.rows(), triples.rows.row(0)?), (52, vec![3, 4, 5]));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until a result is asked for"]
pub struct Filtered<'a, T> {
    product: Product<'a, T>,
    test: Formula,
}

impl<'a, T: Element> Filtered<'a, T> {
    /// As [`Product::map`], for these rows alone.
    pub fn map(self, value: &Formula) -> Mapped<'a, T, T::Float> {
        self.with_value(Some(value.clone()))
    }

    /// As [`Mapped::across`].
    pub fn across(mut self, ranks: &'a dyn Ranks) -> Self {
        self.product.job.team = Team::new(ranks);
        self
    }

    /// Their number.
    pub fn count(self) -> Result<u64> {
        self.with_value(None).count()
    }

    /// As [`Mapped::run`].
    pub fn run(self) -> Result<Selection<T, T::Float>> {
        self.with_value(None).run()
    }

    /// As [`Mapped::run_resident`].
    pub fn run_resident(self) -> Result<ResidentSelection<T, T::Float>> {
        self.with_value(None).run_resident()
    }

    /// As [`Mapped::stream`].
    pub fn stream<E: From<Error>>(
        self,
        take: impl FnMut(Selection<T, T::Float>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.with_value(None).stream(take)
    }

    fn with_value(self, value: Option<Formula>) -> Mapped<'a, T, T::Float> {
        let test = Some(self.test);
        Mapped::new(self.product, None, Function::Formulas { test, value })
    }
}
