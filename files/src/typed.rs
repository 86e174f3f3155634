//! Tables whose cells keep their types.

use rayon::prelude::*;

use super::array::with_matrix;
use super::{Array, Cell, Column, ColumnType, Presence, Words};

/// Cells in the types that they were written in.
#[derive(Debug)]
pub enum Typed {
    /// From a `.npy` file: one type throughout.
    Array(Array),
    /// From text, Parquet or Arrow: a type for each column.
    Columns(Vec<Column>),
}

/// Values, and the columns of [`Options::by`](super::Options::by) if there are any.
#[derive(Debug)]
pub struct Keyed<V> {
    /// The selected cells.
    pub values: V,
    /// Its rows' keys.
    pub keys: Option<Keys>,
}

/// The key columns of a file.
#[derive(Debug)]
pub struct Keys {
    /// Their cells. There are none until a file of keys has been read.
    pub cells: Typed,
    /// The table's rows.
    pub(super) rows: usize,
    /// A name for each, and then for each column of the values. Without a header, column 3 is `c3`.
    pub names: Words,
}

/// Those columns of a table of numbers that have one type.
#[derive(Debug)]
pub struct Part {
    /// Their places in the table, or `None` if they are all of it.
    pub columns: Option<Vec<usize>>,
    /// Their values.
    pub array: Array,
    /// For each column with missing values, a bit for each row in Arrow's layout, which is set if the value
    /// is present. It can be empty if no value is missing.
    pub validity: Vec<Option<Vec<u8>>>,
}

impl Part {
    /// A whole table, with no value missing.
    pub fn whole(array: Array) -> Self {
        Self {
            columns: None,
            array,
            validity: Vec::new(),
        }
    }
}

impl Typed {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Array(array) => array.shape(),
            Self::Columns(columns) => (columns.first().map_or(0, Column::len), columns.len()),
        }
    }

    /// The cell in this place. A missing number is NaN.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self {
            Self::Array(array) => with_matrix!(array, |matrix, _| matrix.get(row, column).into()),
            Self::Columns(columns) => columns[column].cell(row),
        }
    }

    /// The same, with the digits that the file has, for a text file.
    pub fn written(&self, row: usize, column: usize) -> Cell<'_> {
        match self {
            Self::Array(_) => self.cell(row, column),
            Self::Columns(columns) => columns[column].written(row),
        }
    }

    /// The same as a Parquet file holds it, in [`Self::column_type`]: a date is a count, and a gap is missing.
    pub fn stored(&self, row: usize, column: usize) -> Cell<'_> {
        match self {
            Self::Array(_) => self.cell(row, column),
            Self::Columns(columns) => columns[column].stored(row),
        }
    }

    /// The type that a column keeps in a Parquet file.
    pub fn column_type(&self, column: usize) -> ColumnType {
        match self {
            Self::Array(array) => array.column_type(),
            Self::Columns(columns) => columns[column].column_type(),
        }
    }

    /// Whether its types were found from text, and not given by the file.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Columns(columns) if columns.iter().all(|it| it.origin.is_none()))
    }

    /// Whether the cell is a null or a missing number, and not NaN or empty.
    pub fn is_missing(&self, row: usize, column: usize) -> bool {
        matches!(self, Self::Columns(columns) if columns[column].presence(row) >= Presence::Missing)
    }

    /// Whether cells that are written differently could be equal.
    pub fn has_spellings(&self) -> bool {
        matches!(self, Self::Columns(columns) if columns.iter().any(Column::has_spellings))
    }

    /// The first two spellings that count as one, given each row's group and each group's first row.
    pub fn merged_spellings(&self, groups: &[usize], firsts: &[usize]) -> Option<[Cell<'_>; 2]> {
        let Self::Columns(columns) = self else {
            return None;
        };
        let mut columns = columns.iter().filter(|column| column.has_spellings());
        columns.find_map(|column| {
            let spellings = |(row, &group): (usize, &usize)| {
                [firsts[group], row].map(|row| column.written(row))
            };
            groups
                .par_iter()
                .enumerate()
                .map(spellings)
                .find_first(|[first, later]| first != later)
        })
    }
}
