//! Tables whose cells keep their types, and how a job takes them.

use std::collections::HashMap;

use rayon::prelude::*;

use super::array::with_matrix;
use super::{Array, Cell, Column, Matrix, Presence, Values, Words};
use crate::data::table::{Strides, View};
use crate::{Element, MixedTable, Table};

/// Cells in the types that they were written in.
#[derive(Debug)]
pub enum Typed {
    /// From a `.npy` file: one type throughout.
    Array(Array),
    /// From text: a type for each column.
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
    /// Their cells.
    pub cells: Typed,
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

    /// Whether the cell is a missing number, and not NaN or empty.
    pub fn is_missing(&self, row: usize, column: usize) -> bool {
        matches!(self, Self::Columns(columns) if columns[column].presence(row) == Presence::Missing)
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

    /// Rows that are equal just where these are. If `ordered`, they also sort as these do: words by their
    /// bytes, an empty cell first, and a missing number last, as NaN.
    pub fn to_keys(&self, ordered: bool) -> crate::Result<MixedTable<'_>> {
        let columns = match self {
            Self::Array(array) => return array.visit(IntoMixed),
            Self::Columns(columns) => columns,
        };
        let code = |column: &Column| match &column.values {
            Values::Words(words) => codes(words, ordered),
            _ => Vec::new(),
        };
        let codes: Vec<_> = columns.par_iter().map(code).collect();
        Ok(columns
            .iter()
            .zip(codes)
            .fold(MixedTable::new(), with_column))
    }
}

fn with_column<'a>(
    keys: MixedTable<'a>,
    (column, codes): (&'a Column, Vec<u32>),
) -> MixedTable<'a> {
    // Among floats, a missing value is equal to NaN.
    let most = match column.values {
        Values::F64(_) => Presence::Present,
        _ => Presence::Missing,
    };
    let keys = column.presence.iter().fold(keys, |keys, presence| {
        let ranks = presence.iter().map(|&cell| cell.min(most) as u8).collect();
        keys.with(
            View::<u8>::owning(ranks, (presence.len(), 1), Strides::row_major(1)).into_table(),
        )
    });
    match &column.values {
        Values::I64(values) => keys.with(values),
        Values::U64(values) => keys.with(values),
        Values::F64(values) => keys.with(values),
        Values::Words(words) => {
            keys.with(View::owning(codes, (words.len(), 1), Strides::row_major(1)).into_table())
        }
    }
}

/// A number for each word, which is the same for equal words. A job refuses more rows than would wrap.
fn codes(words: &Words, ordered: bool) -> Vec<u32> {
    let mut known = HashMap::new();
    let code = |word| {
        let next = known.len() as u32;
        *known.entry(word).or_insert(next)
    };
    let mut codes: Vec<u32> = words.iter().map(code).collect();
    if ordered {
        let mut distinct: Vec<_> = known.into_iter().collect();
        distinct.par_sort_unstable();
        let mut ranks = vec![0; distinct.len()];
        (0..)
            .zip(distinct)
            .for_each(|(rank, (_, code))| ranks[code as usize] = rank);
        codes
            .iter_mut()
            .for_each(|code| *code = ranks[*code as usize]);
    }
    codes
}

/// Work on a table of whichever type an [`Array`] has.
pub trait Visitor<'a> {
    /// What it gives.
    type Output;

    /// Does the work.
    fn visit<T: Element<Sum: Into<Cell<'static>>> + Into<Cell<'static>>>(
        self,
        table: Table<'a, T>,
    ) -> crate::Result<Self::Output>;
}

struct IntoMixed;

impl<'a> Visitor<'a> for IntoMixed {
    type Output = MixedTable<'a>;

    fn visit<T: Element>(self, table: Table<'a, T>) -> crate::Result<MixedTable<'a>> {
        Ok(MixedTable::new().with(table))
    }
}

impl Array {
    /// Gives the visitor its table, with booleans as `u8`, and `f16` as a copy in `f32`.
    pub fn visit<'a, V: Visitor<'a>>(&'a self, visitor: V) -> crate::Result<V::Output> {
        match self {
            Self::I8(matrix) => visitor.visit(matrix.table()?),
            Self::I16(matrix) => visitor.visit(matrix.table()?),
            Self::I32(matrix) => visitor.visit(matrix.table()?),
            Self::I64(matrix) => visitor.visit(matrix.table()?),
            Self::U8(matrix) => visitor.visit(matrix.table()?),
            Self::U16(matrix) => visitor.visit(matrix.table()?),
            Self::U32(matrix) => visitor.visit(matrix.table()?),
            Self::U64(matrix) => visitor.visit(matrix.table()?),
            Self::F32(matrix) => visitor.visit(matrix.table()?),
            Self::F64(matrix) => visitor.visit(matrix.table()?),
            Self::Bool(matrix) => {
                let bytes: &[u8] = bytemuck::cast_slice(matrix.values());
                visitor.visit(Table::from_strides(
                    bytes,
                    matrix.shape(),
                    matrix.strides(),
                )?)
            }
            Self::F16(matrix) => {
                let (singles, shape) = (matrix.iter().map(f32::from).collect(), matrix.shape());
                visitor.visit(
                    View::<f32>::owning(singles, shape, Strides::row_major(shape.1)).into_table(),
                )
            }
        }
    }
}

impl<T: Element + bytemuck::Pod> Matrix<T> {
    /// The same cells, as a job takes them.
    pub fn table(&self) -> crate::Result<Table<'_, T>> {
        Table::from_strides(self.values(), self.shape(), self.strides())
    }
}
