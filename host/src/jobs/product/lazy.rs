//! A product's rows one at a time, worked out on the host.

use std::iter::FusedIterator;
use std::ops::Range;

use tuplewise_gpu::index::Place;
use tuplewise_gpu::jobs::product::Choices;

use super::Product;
use super::problem::readable;
use crate::base::error::require;
use crate::{Element, Result, Table};

impl<'a, T: Element> Product<'a, T> {
    /// The row with this number in the whole product.
    pub fn row(&self, number: u64) -> Result<Vec<T>> {
        let space = self.job.checked()?;
        require!(
            number < space.count,
            "there is no row {number} in a product of {}",
            space.count
        );
        let mut lists = self.job.lists().iter().cycle();
        let value = |digit: u64| match lists.next() {
            // SAFETY: the list is one of this product's.
            Some(list) => Ok(unsafe { Self::typed(list.clone()) }.row(digit as usize)?[0]),
            None => Ok(T::from_raw(digit)),
        };
        let digits = digits(&space.places(), space.choices, number);
        digits.into_iter().map(value).collect()
    }

    /// The number, in the whole product, of the first row that has these values. It searches each list
    /// and compares bits, so a NaN finds itself, and `-0.0` does not find `0.0`.
    pub fn row_number(&self, row: &[T]) -> Result<Option<u64>> {
        let space = self.job.checked()?;
        require!(
            row.len() == space.radices.len(),
            "the row has {} values, and the product's rows have {}",
            row.len(),
            space.radices.len()
        );
        let lists = self.readable_lists()?;
        let mut lists = lists.iter().filter_map(Table::as_slice).cycle();
        if let Some((rule, k)) = self.job.choice
            && let Some(list) = lists.next()
        {
            let matches =
                |column: usize, digit: usize| list[digit].to_raw() == row[column].to_raw();
            let digits = rule.first_digits((list.len(), k), matches);
            return Ok(digits.and_then(|digits| space.index(&digits)));
        }
        let digit = |value: &T| match lists.next() {
            Some(list) => {
                let is_it = |other: &T| other.to_raw() == value.to_raw();
                list.iter().position(is_it).map(|digit| digit as u64)
            }
            // A negative one has the bits of an index that is too large.
            None => Some(value.to_raw()),
        };
        let digits: Option<Vec<u64>> = row.iter().map(digit).collect();
        Ok(digits.and_then(|digits| space.index(&digits)))
    }

    /// The [rows](Product::rows) one at a time, from either end. Skipping any number of them takes no
    /// time. Each is a new `Vec`, so for many rows [`Product::stream`] is far faster.
    pub fn iter(&self) -> Result<ProductRows<'a, T>> {
        let space = self.job.checked()?;
        Ok(ProductRows {
            lists: self.readable_lists()?,
            places: space.places(),
            choices: space.choices,
            last: None,
            numbers: space.rows,
        })
    }

    fn readable_lists(&self) -> Result<Vec<Table<'a, T>>> {
        let lists = self.job.lists().iter().cloned();
        // SAFETY: each list is one of this product's.
        lists
            .map(|list| readable(&unsafe { Self::typed(list) }))
            .collect()
    }
}

fn digits(places: &[Place], choices: Option<Choices>, number: u64) -> Vec<u64> {
    let mut digits = Vec::from_iter(places.iter().map(|place| place.digit(number)));
    if let Some(choices) = choices {
        choices.set_digits(number, &mut digits);
    }
    digits
}

/// The iterator of [`Product::iter`].
#[derive(Clone, Debug)]
pub struct ProductRows<'a, T> {
    lists: Vec<Table<'a, T>>,
    places: Vec<Place>,
    choices: Option<Choices>,
    /// The number and the digits of the row that it gave last.
    last: Option<(u64, Vec<u64>)>,
    numbers: Range<u64>,
}

impl<T: Element> ProductRows<'_, T> {
    fn row(&mut self, number: u64) -> Vec<T> {
        let mut lists = self.lists.iter().filter_map(Table::as_slice).cycle();
        let value = move |digit: u64| match lists.next() {
            Some(list) => list[digit as usize],
            None => T::from_raw(digit),
        };
        let digits = match (self.choices, self.last.take()) {
            (Some(choices), Some((last, mut digits))) if last + 1 == number => {
                choices.advance(&mut digits);
                digits
            }
            _ => digits(&self.places, self.choices, number),
        };
        let (_, digits) = self.last.insert((number, digits));
        digits.iter().copied().map(value).collect()
    }
}

impl<T: Element> Iterator for ProductRows<'_, T> {
    type Item = Vec<T>;

    fn next(&mut self) -> Option<Vec<T>> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Vec<T>> {
        self.numbers.nth(skipped).map(|number| self.row(number))
    }

    fn count(self) -> usize {
        self.numbers.count()
    }

    fn last(mut self) -> Option<Vec<T>> {
        self.next_back()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl<T: Element> DoubleEndedIterator for ProductRows<'_, T> {
    fn next_back(&mut self) -> Option<Vec<T>> {
        self.nth_back(0)
    }

    fn nth_back(&mut self, skipped: usize) -> Option<Vec<T>> {
        let number = self.numbers.nth_back(skipped);
        number.map(|number| self.row(number))
    }
}

impl<T: Element> FusedIterator for ProductRows<'_, T> {}
