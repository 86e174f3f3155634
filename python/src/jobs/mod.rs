//! A function for each job.

pub mod columns;
pub mod distances;
pub mod histogram;
pub mod operator;
pub mod pairs;
pub mod points;
pub mod product;
mod systems;
pub mod tables;
pub mod unique;

use tuplewise::reductions::Statistic;

fn statistics(names: &[String]) -> tuplewise::Result<Vec<Statistic>> {
    names.iter().map(|name| name.parse()).collect()
}

/// Applies a builder's method if the option was given.
trait With: Sized {
    fn with<V>(self, option: Option<V>, method: impl FnOnce(Self, V) -> Self) -> Self {
        match option {
            Some(value) => method(self, value),
            None => self,
        }
    }

    fn when(self, is_given: bool, method: impl FnOnce(Self) -> Self) -> Self {
        if is_given { method(self) } else { self }
    }
}

impl<J> With for J {}
