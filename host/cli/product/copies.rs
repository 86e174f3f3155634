//! How a product's columns come from its axes.

use clap::Args;
use tuplewise::internal::Rule;
use tuplewise::{Element, Product};

use crate::failure::{Failure, Result};

#[derive(Args, Clone, Copy)]
pub struct Copies {
    /// Take the axes N times over. The copies of an axis a are named a0, a1, ...
    #[arg(long, value_name = "N", group = "columns_of_axes")]
    repeat: Option<usize>,

    /// Take K values of the one axis in every way, in its order. Columns are named as by --repeat
    #[arg(long, value_name = "K", group = "columns_of_axes")]
    combinations: Option<usize>,

    /// With --combinations, a value may be taken again
    #[arg(long)]
    replacement: bool,

    /// Take K values of the one axis in every way and every order
    #[arg(long, value_name = "K", group = "columns_of_axes")]
    permutations: Option<usize>,
}

impl Copies {
    pub fn check(self, axes: usize) -> Result<()> {
        if self.replacement && self.combinations.is_none() {
            return Err(Failure::usage(
                "--replacement goes with --combinations; for every order too, take --repeat",
            ));
        }
        match self.rule() {
            Some(_) if axes != 1 => Err(Failure::Usage(format!(
                "--combinations and --permutations take one axis, and there are {axes}; \
                 give its values with commas, as 1,2,3"
            ))),
            _ => Ok(()),
        }
    }

    /// The columns that each axis has, if an option gives their number.
    pub fn given(self) -> Option<usize> {
        self.repeat.or(self.combinations).or(self.permutations)
    }

    pub fn count(self) -> usize {
        self.given().unwrap_or(1)
    }

    /// `None` for a Cartesian product.
    pub fn rule(self) -> Option<Rule> {
        match (self.combinations, self.permutations) {
            (Some(_), _) if self.replacement => Some(Rule::WithReplacement),
            (Some(_), _) => Some(Rule::Combinations),
            (_, permutations) => permutations.map(|_| Rule::Permutations),
        }
    }

    /// From the product of one copy of the axes.
    pub fn of<T: Element>(self, product: Product<'_, T>) -> Product<'_, T> {
        match self.rule() {
            Some(rule) => product.choosing(rule, self.count()),
            None => product.repeat(self.count()),
        }
    }
}
