//! Writes a table whose columns differ in type.

use std::io;

use tuplewise_files::{Cell, ColumnType, Shape, TableWriter, Value, Words};

use crate::failure::{Failure, Result};
use crate::output::Output;

/// About the cells that are handed to the writer at once.
const CELLS_IN_A_BLOCK: usize = 1 << 18;

/// A table that is not stored: a function gives each cell as it is written.
pub struct CellTable<F> {
    pub rows: usize,
    pub width: usize,
    /// Gives the cell in a row and a column.
    pub cell: F,
}

/// The function of a [`CellTable`], for the code that is compiled once for all tables.
type AnyCell<'f, 'a> = &'f dyn Fn(usize, usize) -> Cell<'a>;

impl<'a, F: Fn(usize, usize) -> Cell<'a> + Sync> CellTable<F> {
    /// A `.npy` file gets the first of i64, u64 and f64 that holds every cell exactly.
    pub fn write(&self, output: &Output, header: Option<&Words>) -> Result<()> {
        self.write_typed(output, header, [])
    }

    /// In Parquet the first columns have these `types`, and each of the others the one that fits its cells.
    pub fn write_typed(
        &self,
        output: &Output,
        header: Option<&Words>,
        types: impl IntoIterator<Item = ColumnType>,
    ) -> Result<()> {
        let table = CellTable::<AnyCell> {
            rows: self.rows,
            width: self.width,
            cell: &self.cell,
        };
        if output.is_parquet() {
            return table.write_parquet(output, header, Vec::from_iter(types));
        } else if !output.is_text() {
            return table.write_npy(output);
        }
        let guard = output.guard();
        let spell = |column, row: u64, text: &mut Vec<u8>| match (self.cell)(row as usize, column) {
            // Without the quotes, readers would skip the row.
            Cell::Word([]) if column == 0 && is_empty(&self.cell, row as usize, self.width) => {
                text.extend(b"\"\"");
                false
            }
            cell => cell.push_text(text, guard),
        };
        table.write_by_rows(output, (header, &[]), &|writer, rows, block| {
            writer.write_spelled(rows, block, spell)
        })
    }
}

fn is_empty(cell: AnyCell, row: usize, width: usize) -> bool {
    (0..width).all(|column| cell(row, column) == Cell::Word(b""))
}

/// Their names, and their types in Parquet.
type Columns<'c> = (Option<&'c Words>, &'c [ColumnType]);

/// Writes a block of so many rows.
type WriteBlock<'f, T> = &'f dyn Fn(&mut TableWriter<T>, usize, &[T]) -> io::Result<()>;

impl<'a> CellTable<AnyCell<'_, 'a>> {
    fn write_parquet(
        &self,
        output: &Output,
        header: Option<&Words>,
        mut types: Vec<ColumnType>,
    ) -> Result<()> {
        for column in types.len()..self.width {
            let cells = (0..self.rows).map(|row| (self.cell)(row, column));
            types.push(ColumnType::fitting(cells).map_err(|cell| {
                Failure::Job(format!(
                    "a column of Parquet cannot hold {} beside floats; write .csv or .tsv",
                    cell.shown()
                ))
            })?);
        }
        self.write_by_rows(output, (header, &types), &|writer, rows, block| {
            writer.write_cells(rows, block, &|column, row| {
                (self.cell)(row as usize, column)
            })
        })
    }

    fn write_npy(&self, output: &Output) -> Result<()> {
        if self.all().all(|cell| integer::<i64>(cell).is_some()) {
            self.write_numbers(output, integer::<i64>)
        } else if self.all().all(|cell| integer::<u64>(cell).is_some()) {
            self.write_numbers(output, integer::<u64>)
        } else if let Some(cell) = self.all().find(|&cell| float(cell).is_none()) {
            let beside = if matches!(cell, Cell::Word(_)) {
                ""
            } else {
                " beside the other values"
            };
            Err(Failure::Job(format!(
                "a .npy file cannot hold {}{beside}; write .csv or .tsv",
                cell.shown()
            )))
        } else {
            self.write_numbers(output, float)
        }
    }

    fn all(&self) -> impl Iterator<Item = Cell<'a>> {
        (0..self.rows * self.width).map(|k| (self.cell)(k / self.width, k % self.width))
    }

    /// A block has each cell's row in the cell's place.
    fn write_by_rows(
        &self,
        output: &Output,
        columns: Columns,
        write: WriteBlock<u64>,
    ) -> Result<()> {
        self.in_blocks(output, columns, |row, _| row as u64, write)
    }

    fn write_numbers<T: Value + Default>(
        &self,
        output: &Output,
        number: fn(Cell) -> Option<T>,
    ) -> Result<()> {
        let value = |row, column| number((self.cell)(row, column)).unwrap_or_default();
        self.in_blocks(output, (None, &[]), value, &TableWriter::write_rows)
    }

    fn in_blocks<T: Value>(
        &self,
        output: &Output,
        (header, types): Columns,
        value: impl Fn(usize, usize) -> T,
        write: WriteBlock<T>,
    ) -> Result<()> {
        let Some(writer) = output.table::<T>(Shape::Table(self.rows as u64, self.width), header)?
        else {
            return Ok(());
        };
        let mut writer = writer.untyped().with_types(types).typed();
        let (at_once, mut block) = (CELLS_IN_A_BLOCK.div_ceil(self.width.max(1)), Vec::new());
        for first in (0..self.rows).step_by(at_once) {
            let rows = first..self.rows.min(first + at_once);
            block.clear();
            for row in rows.clone() {
                block.extend((0..self.width).map(|column| value(row, column)));
            }
            write(&mut writer, rows.len(), &block).map_err(|error| output.failure(&error))?;
        }
        writer.finish().map_err(|error| output.failure(&error))
    }
}

fn integer<T: TryFrom<i128>>(cell: Cell) -> Option<T> {
    match cell {
        Cell::Integer(value) => value.try_into().ok(),
        _ => None,
    }
}

/// `None` unless an f64 holds it exactly. An empty cell is NaN.
pub fn float(cell: Cell) -> Option<f64> {
    match cell {
        Cell::Word([]) | Cell::Missing => Some(f64::NAN),
        Cell::Word(_) => None,
        Cell::Integer(value) => Some(value as f64).filter(|&rounded| rounded as i128 == value),
        Cell::Single(value) => Some(value.into()),
        Cell::Double(value) => Some(value),
    }
}
