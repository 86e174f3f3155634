//! Which part of which matrix a job computes, or a result holds.

use std::ops::Range;

use tuplewise_gpu::jobs::distances::region::{Layout, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Condensed,
    Square,
    Rectangle,
}

/// Some rows of a matrix, all of whose values can be counted in 64 bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub form: Form,
    pub rows: Range<usize>,
    pub columns: usize,
    /// Whether it is within one set, by a metric that puts each row at 0 from itself.
    pub has_zero_diagonal: bool,
}

impl Extent {
    pub fn layout(&self) -> Layout {
        Layout {
            columns: self.columns as u64,
            is_condensed: self.form == Form::Condensed,
        }
    }

    /// Whether it stores a diagonal of zeros.
    pub fn is_hollow_square(&self) -> bool {
        self.form == Form::Square && self.has_zero_diagonal
    }

    /// The values of the whole matrix that come before these.
    pub fn start(&self) -> u64 {
        self.layout().row_start(self.rows.start as u64)
    }

    pub fn len(&self) -> u64 {
        self.layout().row_start(self.rows.end as u64) - self.start()
    }

    pub fn bytes<T>(&self) -> u128 {
        u128::from(self.len()) * size_of::<T>() as u128
    }

    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        Self { rows, ..*self }
    }

    /// The length of the first row, which is the longest.
    pub fn longest_row(&self) -> u64 {
        self.with_rows(self.rows.start..self.rows.end.min(self.rows.start.saturating_add(1)))
            .len()
    }

    /// Where among the values a row lies, if it is one of these.
    pub fn row(&self, row: usize) -> Option<Range<usize>> {
        let place = |row| self.with_rows(self.rows.start..row).len() as usize;
        self.rows.contains(&row).then(|| place(row)..place(row + 1))
    }

    /// Where the distance between `i` and `j` is, if these rows tell it.
    pub fn find(&self, i: usize, j: usize) -> Option<Place> {
        let stored = |row: usize, column: usize| {
            let has_it = column < self.columns && (self.form != Form::Condensed || row < column);
            let end = self.row(row).filter(|_| has_it)?.end;
            Some(Place::At(end - (self.columns - column)))
        };
        match self.form {
            Form::Rectangle => stored(i, j),
            _ if i == j && self.has_zero_diagonal => {
                self.rows.contains(&i).then_some(Place::Diagonal)
            }
            _ => stored(i, j).or_else(|| stored(j, i)),
        }
    }

    /// The last row that has at most so many values before it, counting the end as one.
    pub fn last_start_within(&self, values: u64) -> usize {
        let Range { start, end } = self.rows;
        let (mut fitting, mut most) = (start, end);
        while fitting < most {
            let middle = most - (most - fitting) / 2;
            if self.with_rows(start..middle).len() <= values {
                fitting = middle;
            } else {
                most = middle - 1;
            }
        }
        fitting
    }

    /// Consecutive runs of the rows, each of at most `most_values`, or else of one row.
    pub fn blocks(&self, most_values: u64) -> impl Iterator<Item = Self> + use<> {
        let mut rest = self.clone();
        std::iter::from_fn(move || {
            let Range { start, end } = rest.rows;
            if start == end {
                return None;
            }
            let fitting = rest.last_start_within(most_values).max(start + 1);
            rest.rows.start = fitting;
            Some(rest.with_rows(start..fitting))
        })
    }

    /// The cells to compute. If a square `mirrors`, those whose images are in these rows are left out.
    pub fn regions(&self, mirrors: bool, side: u32) -> Vec<Region> {
        let (rows, columns) = (
            self.rows.start as u64..self.rows.end as u64,
            self.columns as u64,
        );
        match self.form {
            Form::Condensed => vec![Region::upper(rows, columns, side)],
            Form::Square if mirrors => vec![
                Region::rectangle(rows.clone(), rows.start, side),
                Region::upper(rows, columns, side),
            ],
            _ => vec![Region::rectangle(rows, columns, side)],
        }
    }
}

pub(crate) enum Place {
    /// Zero, whether or not it is stored.
    Diagonal,
    At(usize),
}
