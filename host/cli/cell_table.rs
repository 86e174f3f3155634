//! Writes a table whose columns differ in type.

use std::io;

use tuplewise_files::{Cell, Shape, TableWriter, Value, Words};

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
        let table = CellTable::<AnyCell> {
            rows: self.rows,
            width: self.width,
            cell: &self.cell,
        };
        if !output.is_text() {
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
        table.write_text(output, header, &|writer, rows, block| {
            writer.write_spelled(rows, block, spell)
        })
    }
}

fn is_empty(cell: AnyCell, row: usize, width: usize) -> bool {
    (0..width).all(|column| cell(row, column) == Cell::Word(b""))
}

/// Writes a block of so many rows.
type WriteBlock<'f, T> = &'f dyn Fn(&mut TableWriter<T>, usize, &[T]) -> io::Result<()>;

impl<'a> CellTable<AnyCell<'_, 'a>> {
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
    fn write_text(
        &self,
        output: &Output,
        header: Option<&Words>,
        write: WriteBlock<u64>,
    ) -> Result<()> {
        self.in_blocks(output, header, |row, _| row as u64, write)
    }

    fn write_numbers<T: Value + Default>(
        &self,
        output: &Output,
        number: fn(Cell) -> Option<T>,
    ) -> Result<()> {
        let value = |row, column| number((self.cell)(row, column)).unwrap_or_default();
        self.in_blocks(output, None, value, &TableWriter::write_rows)
    }

    fn in_blocks<T: Value>(
        &self,
        output: &Output,
        header: Option<&Words>,
        value: impl Fn(usize, usize) -> T,
        write: WriteBlock<T>,
    ) -> Result<()> {
        let Some(mut writer) = output.table(Shape::Table(self.rows as u64, self.width), header)?
        else {
            return Ok(());
        };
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
        Cell::Word([]) => Some(f64::NAN),
        Cell::Word(_) => None,
        Cell::Integer(value) => Some(value as f64).filter(|&rounded| rounded as i128 == value),
        Cell::Single(value) => Some(value.into()),
        Cell::Double(value) => Some(value),
    }
}
