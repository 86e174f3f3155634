//! The `product` job: its [`kernels`], and what both back ends share, which is how a result is cut into sheets,
//! and a sheet's rows into groups.
//!
//! A row-major result is one sheet, and a column-major result has a sheet for each column. A group has
//! the rows of one period of some column. That column and those after it are *fast*: they are the same in
//! every group, as are those whose lists have one value. The rest are *slow*, and change only between groups.
//!
//! A function of the rows is swept over [tiles](Tiling) of such groups, towards a [`Goal`].
//! Combinations and permutations have [groups of their own](Groups).

mod choices;
mod goal;
pub mod kernels;
mod list;
mod tiling;

pub use choices::{Binomials, Choices, Group, Groups};
pub use goal::{Goal, Ranking};
pub use list::{List, Steps};
pub use tiling::{Tile, Tiling};

use crate::math::index::Place;

/// The numbers of rows that a sheet with these places can have in a group, each once, longest first.
/// `varying` are all of the product's places that have more than one value.
pub fn group_sizes(
    mut sheet: impl Iterator<Item = Place>,
    varying: &[Place],
) -> impl Iterator<Item = u64> {
    let slowest = sheet.find(|place| place.radix() > 1);
    let longest = slowest.map_or(1, Place::period);
    let periods = varying.iter().map(|place| place.period());
    periods.filter(move |&period| period <= longest).chain([1])
}

/// Whether a column changes between groups of so many rows.
pub fn is_slow(place: Place, rows_in_a_group: u64) -> bool {
    place.radix() > 1 && place.period() > rows_in_a_group
}
