//! Products by plain division, to compare with.

use std::ops::Range;

use bytemuck::Pod;
use fastrand::Rng;
use tuplewise::{Device, Element, Product, Table};

/// Calls a generic function for a type of each size.
macro_rules! in_every_size {
    ($function:ident($($argument:expr),*)) => {{
        $function::<u8>($($argument),*);
        $function::<i16>($($argument),*);
        $function::<u32>($($argument),*);
        $function::<i64>($($argument),*);
    }};
}
pub(super) use in_every_size;

pub fn digits(lengths: &[u64], mut row: u64) -> Vec<u64> {
    let mut digits = vec![0; lengths.len()];
    for (digit, length) in digits.iter_mut().zip(lengths).rev() {
        (row, *digit) = (row / length, row % length);
    }
    digits
}

/// Lists of random bits.
pub struct Lists<T> {
    pub lengths: Vec<u64>,
    pub values: Vec<Vec<T>>,
}

impl<T: Element + Pod> Lists<T> {
    pub fn new(lengths: &[u64]) -> Self {
        let mut random = Rng::with_seed(1);
        let list = |&length: &u64| {
            let mut list = vec![T::zeroed(); length as usize];
            random.fill(bytemuck::cast_slice_mut(&mut list));
            list
        };
        Self {
            lengths: lengths.to_vec(),
            values: lengths.iter().map(list).collect(),
        }
    }

    pub fn count(&self) -> u64 {
        self.lengths.iter().product()
    }

    pub fn row(&self, row: u64) -> Vec<T> {
        let cells = digits(&self.lengths, row).into_iter().zip(&self.values);
        cells.map(|(digit, list)| list[digit as usize]).collect()
    }

    pub fn product<'a>(&'a self, device: &'a Device, is_column_major: bool) -> Product<'a, T> {
        let product = device.product(&self.values);
        if is_column_major {
            product.column_major()
        } else {
            product
        }
    }

    /// Compares a window in both layouts.
    #[track_caller]
    pub fn check(&self, device: &Device, rows: Range<u64>) {
        for is_column_major in [false, true] {
            let product = self.product(device, is_column_major).rows(rows.clone());
            let table = product.run_resident().unwrap().download().unwrap();
            assert_eq!(table.rows() as u64, rows.end - rows.start);
            self.check_block(&table, rows.start, is_column_major);
        }
    }

    #[track_caller]
    pub fn check_block(&self, table: &Table<T>, first_row: u64, is_column_major: bool) {
        let (rows, width) = (table.rows(), table.width());
        assert_eq!(width, self.lengths.len());
        let strides = if is_column_major {
            (1, rows)
        } else {
            (width, 1)
        };
        assert_eq!(table.strides(), Some(strides));
        let turned = table.clone().transposed();
        let cells = if is_column_major { &turned } else { table }
            .as_slice()
            .unwrap();
        for row in 0..rows {
            for (column, expected) in self.row(first_row + row as u64).into_iter().enumerate() {
                let got = cells[row * strides.0 + column * strides.1];
                assert!(
                    bytemuck::bytes_of(&got) == bytemuck::bytes_of(&expected),
                    "{:?}, {rows} rows from {first_row}, strides {strides:?}, {} bytes: \
                     ({row}, {column}) is {got}, not {expected}",
                    self.lengths,
                    size_of::<T>()
                );
            }
        }
    }
}
