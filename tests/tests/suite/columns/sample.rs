//! Tables to test with, in every layout.

use std::any::type_name;

use fastrand::Rng;
use tuplewise::{Columns, Device, Table};

use super::reference::{Asked, Number, Statistics, Value, reduce};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    ByRows,
    ByColumns,
    RowsWithGaps,
    ColumnsWithGaps,
    /// No two cells touch.
    Scattered,
    RowSlices,
    ColumnSlices,
    UploadedByRows,
    UploadedByColumns,
}

impl Layout {
    pub const ALL: [Self; 9] = [
        Self::ByRows,
        Self::ByColumns,
        Self::RowsWithGaps,
        Self::ColumnsWithGaps,
        Self::Scattered,
        Self::RowSlices,
        Self::ColumnSlices,
        Self::UploadedByRows,
        Self::UploadedByColumns,
    ];
    pub const UPLOADED: [Self; 2] = [Self::UploadedByRows, Self::UploadedByColumns];
}

pub struct Sample<T> {
    /// Row by row.
    pub values: Vec<T>,
    pub rows: usize,
    pub width: usize,
    /// Whether each value is missing, if the table has a mask.
    missing: Option<Vec<bool>>,
    skips_nan: bool,
}

impl<T: Value> Sample<T> {
    pub fn random(rows: usize, width: usize, random: &mut Rng) -> Self {
        Self::from_fn(rows, width, |_, _| T::random(random))
    }

    pub fn from_fn(rows: usize, width: usize, mut cell: impl FnMut(usize, usize) -> T) -> Self {
        let cells = (0..rows * width).map(|number| cell(number / width, number % width));
        Self {
            values: cells.collect(),
            rows,
            width,
            missing: None,
            skips_nan: false,
        }
    }

    pub fn with_missing(mut self, mut is_missing: impl FnMut(usize, usize) -> bool) -> Self {
        let cells = (0..self.values.len()).map(|it| is_missing(it / self.width, it % self.width));
        self.missing = Some(cells.collect());
        self
    }

    pub fn skipping_nan(mut self) -> Self {
        self.skips_nan = true;
        self
    }

    /// Whether a job should take this cell.
    pub fn has(&self, row: usize, column: usize) -> bool {
        let cell = row * self.width + column;
        let is_skipped = self.skips_nan && self.values[cell].number().float().is_nan();
        !is_skipped && self.missing.as_ref().is_none_or(|missing| !missing[cell])
    }

    pub fn job<'a>(&self, device: &'a Device, table: Table<'a, T>) -> Columns<'a, T> {
        let job = device.columns(table);
        if self.skips_nan { job.skip_nan() } else { job }
    }

    /// The bitmap of a column that has missing cells. The bits past its end are set in every other column.
    fn bitmap(&self, column: usize) -> Option<Vec<u8>> {
        let missing = self.missing.as_ref()?;
        let is_missing = |row: usize| missing[row * self.width + column];
        let mut bytes = vec![0; self.rows.div_ceil(8)];
        for row in 0..8 * bytes.len() {
            let bit = if row < self.rows {
                !is_missing(row)
            } else {
                column % 2 == 1
            };
            bytes[row / 8] |= u8::from(bit) << (row % 8);
        }
        (0..self.rows).any(is_missing).then_some(bytes)
    }

    /// Calls `take` with the table in this layout.
    pub fn lay_out(&self, device: &Device, layout: Layout, take: &mut dyn FnMut(Table<T>)) {
        let (rows, width) = (self.rows, self.width);
        let strides = match layout {
            Layout::ByRows | Layout::RowSlices | Layout::UploadedByRows => (width, 1),
            Layout::ByColumns | Layout::ColumnSlices | Layout::UploadedByColumns => (1, rows),
            Layout::RowsWithGaps => (width + 3, 1),
            Layout::ColumnsWithGaps => (1, rows + 3),
            Layout::Scattered => (2 * width + 1, 2),
        };
        let mut cells = vec![T::default(); (rows * strides.0).max(width * strides.1)];
        for (number, &value) in self.values.iter().enumerate() {
            cells[number / width * strides.0 + number % width * strides.1] = value;
        }
        let strided = Table::from_strides(&cells, (rows, width), strides);
        let table = match layout {
            _ if self.values.is_empty() => strided,
            Layout::RowSlices => Table::from_row_slices(cells.chunks(width)),
            Layout::ColumnSlices => Table::from_columns(cells.chunks(rows)),
            _ => strided,
        };
        let bitmaps: Vec<_> = (0..width).map(|column| self.bitmap(column)).collect();
        let table = table
            .unwrap()
            .with_validity(bitmaps.iter().map(Option::as_deref));
        take(match Layout::UPLOADED.contains(&layout) {
            true => device.upload(table.unwrap()).unwrap(),
            false => table.unwrap(),
        });
    }

    pub fn reduce(&self, device: &Device, layout: Layout, asked: Asked) -> Vec<Statistics> {
        let mut results = Vec::new();
        self.lay_out(device, layout, &mut |table| {
            results = reduce(self.job(device, table), asked).unwrap();
        });
        results
    }

    /// The values in these rows of a column, as the reference takes them.
    pub fn column(&self, column: usize, rows: impl Iterator<Item = usize>) -> Vec<(usize, Number)> {
        rows.filter(|&row| self.has(row, column))
            .map(|row| (row, self.values[row * self.width + column].number()))
            .collect()
    }

    /// Checks every statistic, and that each subset of them has the same bits in a pass of its own.
    pub fn check_subsets(&self, device: &Device, subsets: &[Asked]) {
        let all = self.check(device, &Layout::UPLOADED);
        for &asked in subsets {
            let expected: Vec<_> = all.iter().map(|&all| asked.of(all)).collect();
            assert_eq!(self.reduce(device, Layout::ByRows, asked), expected);
        }
    }

    /// Checks every statistic with the reference, and that each layout gives the same bits.
    pub fn check(&self, device: &Device, layouts: &[Layout]) -> Vec<Statistics> {
        let what = (type_name::<T>(), self.rows, self.width);
        let results = self.reduce(device, layouts[0], Asked::ALL);
        assert_eq!(results.len(), self.width);
        for (column, result) in results.iter().enumerate() {
            result.check(
                &self.column(column, 0..self.rows),
                &(what, layouts[0], column),
            );
        }
        for &layout in &layouts[1..] {
            assert_eq!(
                self.reduce(device, layout, Asked::ALL),
                results,
                "{what:?} {layout:?}"
            );
        }
        results
    }
}
