//! A `product` job without its type, and the same once it has passed its checks.

use std::ops::{Bound, ControlFlow, Range};

use tuplewise_gpu::index::{MixedRadix, Place};
use tuplewise_gpu::jobs::product::Choices;

use super::chosen::Rule;
use crate::base::element::Bits;
use crate::base::error::require;
use crate::base::progress::Callback;
use crate::base::ranks::Team;
use crate::data::table::{BitsTable, Strides, with_bits};
use crate::runtime::pipeline::blocks::row_range;
use crate::{Device, Element, Error, Result, Table};

/// The most lists. At most 63 can have more than one value, and each of the rest still costs memory.
pub(super) const WIDEST: usize = 1 << 20;

pub(super) struct Job<'a> {
    pub device: &'a Device,
    /// Each list's numbers of rows and of columns.
    pub shapes: Vec<(u64, usize)>,
    pub cells: ListValues<'a>,
    pub cell_bytes: usize,
    pub copies: usize,
    /// With the number of values in a row.
    pub choice: Option<(Rule, usize)>,
    pub rows: (Bound<u64>, Bound<u64>),
    pub is_column_major: bool,
    pub team: Team<'a>,
    pub progress: Box<Callback<'a>>,
}

#[derive(Clone)]
pub(super) enum ListValues<'a> {
    Values(Vec<BitsTable<'a>>),
    Indices {
        type_name: &'static str,
        /// `None` for a float.
        largest: Option<u64>,
    },
}

impl ListValues<'_> {
    pub fn indices<I: Element>() -> Self {
        let ones = I::from_raw(u64::MAX).to_raw();
        Self::Indices {
            type_name: std::any::type_name::<I>(),
            largest: (!I::TYPE.is_float()).then(|| ones >> u32::from(I::TYPE.is_signed_integer())),
        }
    }
}

/// The index space of a job, and the part of it that is wanted.
pub(super) struct Space {
    /// The length of each column's list.
    pub radices: Vec<u64>,
    /// `None` for a Cartesian product. Choices of fewer than two values, or from one, are such a product.
    pub choices: Option<Choices>,
    /// Of all its rows.
    pub count: u64,
    pub rows: Range<u64>,
}

impl Space {
    /// One for each column, unless it has no rows. Those of choices tell only their radix.
    pub fn places(&self) -> Vec<Place> {
        let in_a_grid = match self.choices {
            Some(_) => &self.radices[..1],
            None => &self.radices,
        };
        let places = MixedRadix::new(in_a_grid).into_iter();
        let places = Vec::from_iter(places.flat_map(MixedRadix::places));
        places.repeat(self.radices.len() / places.len().max(1))
    }

    /// As [`MixedRadix::index`].
    pub fn index(&self, digits: &[u64]) -> Option<u64> {
        match self.choices {
            Some(choices) => choices.index(digits),
            None => MixedRadix::new(&self.radices)?.index(digits),
        }
    }
}

impl<'a> Job<'a> {
    pub fn checked(&self) -> Result<Space> {
        let mut width = self.shapes.len().saturating_mul(self.copies);
        if let Some((rule, k)) = self.choice {
            let (name, lists) = (rule.name(), self.shapes.len());
            require!(lists == 1, "{name} are of one list, and there are {lists}");
            require!(self.copies == 1, "{name} cannot be repeated");
            require!(k <= WIDEST, "{name} can have at most {WIDEST} values each");
            width = k;
        }
        require!(
            width.max(self.shapes.len()) <= WIDEST,
            "a product can have at most {WIDEST} lists, with their repeats"
        );
        for list in self.lists() {
            with_bits!(list, |list| list.check_rows())?;
        }
        for (list, &(length, columns)) in self.shapes.iter().enumerate() {
            require!(
                columns == 1 || length == 0,
                "list {list} has {columns} columns, and must have one"
            );
            if let ListValues::Indices { type_name, largest } = self.cells {
                require!(largest.is_some(), "indices are integers, not {type_name}");
                require!(
                    largest >= length.checked_sub(1),
                    "list {list} has {length} values, and {type_name} cannot hold the index of the last"
                );
            }
        }
        for (list, values) in self.lists().iter().enumerate() {
            if let Some((row, _)) = with_bits!(values, |values| values.first_missing()) {
                return Err(Error::invalid(format!(
                    "value {row} of list {list} is missing"
                )));
            }
        }
        let lengths = self.shapes.iter().map(|&(length, _)| length);
        let mut radices: Vec<u64> = lengths.cycle().take(width).collect();
        let map = |(rule, k): (Rule, usize)| rule.map(self.shapes[0].0, k);
        let mut choices = self.choice.map(map).transpose()?;
        let count = match choices {
            Some(choices) => choices.row_count(),
            None => (MixedRadix::new(&radices).ok_or_else(|| uncountable(&radices))?).len(),
        };
        if choices.take_if(|_| count == 0).is_some() {
            radices.fill(0);
        }
        Ok(Space {
            choices: choices.filter(|_| width > 1 && radices[0] > 1),
            radices,
            count,
            rows: row_range(self.rows, count)?,
        })
    }

    /// Its lists and rows, stored row by row, without its ranks or its progress.
    pub fn bare(&self) -> Self {
        Self {
            shapes: self.shapes.clone(),
            cells: self.cells.clone(),
            is_column_major: false,
            team: Team::default(),
            progress: Box::new(|_| ControlFlow::Continue(())),
            ..*self
        }
    }

    /// There are none if the cells are indices.
    pub fn lists(&self) -> &[BitsTable<'a>] {
        match &self.cells {
            ListValues::Values(lists) => lists,
            ListValues::Indices { .. } => &[],
        }
    }
}

fn uncountable(radices: &[u64]) -> Error {
    let times = |count: u128, &radix| count.checked_mul(u128::from(radix));
    let count = radices.iter().try_fold(1, times).map_or_else(
        || {
            let digits: f64 = radices.iter().map(|&radix| (radix as f64).log10()).sum();
            format!("about 10^{digits:.0}")
        },
        |count| count.to_string(),
    );
    Error::invalid(format!(
        "the product has {count} rows, and at most 2^64 - 1 = {} can be numbered",
        u64::MAX
    ))
}

/// What a back end needs, with cells of the type `B`.
pub(crate) struct Problem<'a, B> {
    /// Column `c` takes list `c % lists.len()`. There are none if the cells are indices.
    pub lists: Vec<Table<'a, B>>,
    /// As in [`Space`].
    pub choices: Option<Choices>,
    /// As [`Space::places`].
    pub places: Vec<Place>,
    /// Those that have more than one value.
    pub varying: Vec<Place>,
    pub width: usize,
    pub rows: Range<u64>,
    pub is_column_major: bool,
    /// For one that only speeds the job up.
    pub most_bytes_in_a_table: u64,
}

impl<'a, B: Bits> Problem<'a, B> {
    pub(super) fn new(job: &Job<'a>) -> Result<Self> {
        let space = job.checked()?;
        let places = space.places();
        let varying = places.iter().filter(|place| place.radix() > 1);
        let lists = job.lists().iter().cloned();
        Ok(Self {
            lists: lists.filter_map(BitsTable::into_table).collect(),
            varying: varying.copied().collect(),
            places,
            width: space.radices.len(),
            rows: space.rows,
            choices: space.choices,
            is_column_major: job.is_column_major,
            most_bytes_in_a_table: job.device.memory_limit / 8,
        })
    }

    pub fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    pub fn cells(&self) -> u128 {
        u128::from(self.row_count()) * self.width as u128
    }

    pub fn columns_in_a_sheet(&self) -> usize {
        if self.is_column_major {
            1
        } else {
            self.width.max(1)
        }
    }

    /// Those of a result with so many rows.
    pub fn strides(&self, rows: usize) -> Strides {
        if self.is_column_major {
            Strides::column_major(rows)
        } else {
            Strides::row_major(self.width)
        }
    }
}

/// A list that [`Table::as_slice`] can read: itself if it can, or else a copy.
pub(crate) fn readable<'a, T: Element>(list: &Table<'a, T>) -> Result<Table<'a, T>> {
    let list = list.clone().download()?;
    if list.as_slice().is_some() {
        return Ok(list);
    }
    Device::cpu().upload(list)
}
