//! Finds the columns of whole numbers among those that were read as floats, and their missing values.

use std::ops::RangeInclusive;

use crate::parallel::{self, tabulate};
use crate::{Array, Matrix, Options, Part};

/// The magnitudes at which an f64 may have rounded an integer of 64 bits.
pub(super) const WIDE: RangeInclusive<f64> = (1_u64 << 53) as f64..=u64::MAX as f64;

/// Stands for a missing value until the table is split: a NaN that no cell is read as.
pub(super) const MISSING: f64 = f64::from_bits(0x7ff8_0000_0000_07a2);

/// What a thread looks through at once.
const ROWS_IN_A_TASK: usize = 1 << 12;
const VALUES_IN_A_TASK: usize = 1 << 16;

/// What all of a column's values can be.
#[derive(Clone, Copy)]
struct Fits {
    signed: bool,
    unsigned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// Splits a table by its columns' types. `wide` has the place in `values` and the exact value of each
/// [`WIDE`] integer, in order. It also gives the first column of whole numbers that has to stay floats.
pub(super) fn split(
    values: Vec<f64>,
    shape: (usize, usize),
    options: &Options,
    wide: &[(usize, i128)],
) -> (Vec<Part>, Option<usize>) {
    let transpose = options.transpose;
    let is_missing = |value: f64| {
        value.to_bits() == MISSING.to_bits() || (options.nan_is_missing && value.is_nan())
    };
    let exact = |place: usize| match values[place] {
        value if value.abs() < *WIDE.start() => Some(value as i64)
            .filter(|&whole| whole as f64 == value)
            .map(i128::from),
        value if is_missing(value) => Some(0),
        _ => wide
            .binary_search_by_key(&place, |&(place, _)| place)
            .ok()
            .map(|found| wide[found].1),
    };
    let ((rows, width), strides) = if transpose {
        ((shape.1, shape.0), (1, shape.1))
    } else {
        (shape, (shape.1, 1))
    };
    let place = |row: usize, column: usize| row * strides.0 + column * strides.1;

    let all = || {
        vec![
            Fits {
                signed: true,
                unsigned: true
            };
            width
        ]
    };
    let narrow = |mut columns: Vec<Fits>, row| {
        for (column, fits) in columns
            .iter_mut()
            .enumerate()
            .filter(|(_, fits)| fits.signed | fits.unsigned)
        {
            let value = exact(place(row, column));
            fits.signed &= value.is_some_and(|value| i64::try_from(value).is_ok());
            fits.unsigned &= value.is_some_and(|value| u64::try_from(value).is_ok());
        }
        columns
    };
    let both = |(a, b): (Fits, Fits)| Fits {
        signed: a.signed & b.signed,
        unsigned: a.unsigned & b.unsigned,
    };
    let blocks = parallel::map((0..rows).step_by(ROWS_IN_A_TASK), |first| {
        (first..rows.min(first + ROWS_IN_A_TASK)).fold(all(), narrow)
    });
    let fits = (blocks.into_iter()).fold(all(), |a, b| a.into_iter().zip(b).map(both).collect());
    let kind = |column: usize| match fits[column] {
        Fits { signed: true, .. } => Kind::Signed,
        Fits { unsigned: true, .. } => Kind::Unsigned,
        _ => Kind::Float,
    };
    let is_whole = |column| {
        let mut cells = (0..rows).map(|row| values[place(row, column)]);
        cells.all(|value| value.fract() == 0.0 || is_missing(value))
    };
    let rounded = (0..width).find(|&column| kind(column) == Kind::Float && is_whole(column));
    let has_gaps = parallel::map(values.chunks(VALUES_IN_A_TASK), |values| {
        values.iter().any(|&value| is_missing(value))
    })
    .contains(&true);
    let bitmap = |column: usize| {
        let byte = |byte: usize| {
            let gaps = (8 * byte..rows.min(8 * byte + 8))
                .filter(|&row| is_missing(values[place(row, column)]));
            gaps.fold(u8::MAX, |bits, row| bits & !(1 << (row % 8)))
        };
        let bytes = has_gaps.then(|| tabulate(rows.div_ceil(8), byte));
        bytes.filter(|bytes| bytes.iter().any(|&bits| bits != u8::MAX))
    };
    if (0..width).all(|column| kind(column) == Kind::Float) {
        let validity = (0..width).map(bitmap).collect();
        let array = Array::F64(Matrix::from_rows(values, shape).transposed_if(transpose));
        return (
            vec![Part {
                columns: None,
                array,
                validity,
            }],
            rounded,
        );
    }

    let part = |wanted| {
        let columns: Vec<usize> = (0..width)
            .filter(|&column| kind(column) == wanted)
            .collect();
        let shape = (rows, columns.len());
        let (count, place) = (rows * shape.1, |k: usize| {
            place(k / shape.1, columns[k % shape.1])
        });
        let integer = |place| exact(place).unwrap_or_default();
        let array = match wanted {
            Kind::Signed => Array::I64(Matrix::from_rows(
                tabulate(count, |k| integer(place(k)) as i64),
                shape,
            )),
            Kind::Unsigned => Array::U64(Matrix::from_rows(
                tabulate(count, |k| integer(place(k)) as u64),
                shape,
            )),
            Kind::Float => Array::F64(Matrix::from_rows(
                tabulate(count, |k| values[place(k)]),
                shape,
            )),
        };
        (shape.1 > 0).then(|| Part {
            validity: columns.iter().map(|&column| bitmap(column)).collect(),
            columns: Some(columns),
            array,
        })
    };
    let parts = [Kind::Signed, Kind::Unsigned, Kind::Float]
        .into_iter()
        .filter_map(part)
        .collect();
    (parts, rounded)
}
