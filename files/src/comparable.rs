//! Numbers that compare as a table's cells do, so that rows can be grouped and sorted without their text.

use std::collections::HashMap;
use std::hash::Hash;

use rayon::prelude::*;

use super::{Array, Column, Presence, Typed, Values};

/// Numbers that stand for some of a table's columns.
#[derive(Debug)]
pub enum Comparable<'a> {
    /// All the columns of an array.
    Array(&'a Array),
    /// Each cell's [`Presence`], which precedes the values of a column that lacks some.
    Presence(Vec<u8>),
    /// A column's own values.
    I64(&'a [i64]),
    /// A column's own values.
    U64(&'a [u64]),
    /// A column's own values.
    F64(&'a [f64]),
    /// A code for each word or decimal of a column.
    Codes(Vec<u32>),
}

impl Typed {
    /// Columns whose rows are equal just where this table's are. If `ordered`, they also sort alike: words by
    /// their bytes, an empty cell first, a missing number last, as NaN, and a null after that.
    pub fn comparable(&self, ordered: bool) -> Vec<Comparable<'_>> {
        let columns = match self {
            Self::Array(array) => return vec![Comparable::Array(array)],
            Self::Columns(columns) => columns,
        };
        let values = columns.par_iter().map(|column| match &column.values {
            Values::I64(values) => Comparable::I64(values),
            Values::U64(values) => Comparable::U64(values),
            Values::F64(values) => Comparable::F64(values),
            Values::I128(digits) => Comparable::Codes(codes(digits.iter(), ordered)),
            Values::Words(words) => Comparable::Codes(codes(words.iter(), ordered)),
        });
        let mut all = Vec::new();
        for (column, values) in columns.iter().zip(values.collect::<Vec<_>>()) {
            all.extend(presence(column).map(Comparable::Presence));
            all.push(values);
        }
        all
    }
}

/// `None` if every cell is present.
fn presence(column: &Column) -> Option<Vec<u8>> {
    // Among floats, a missing value is equal to NaN.
    let rank = |&cell: &Presence| match (cell, &column.values) {
        (Presence::Missing, Values::F64(_)) => Presence::Present as u8,
        _ => cell as u8,
    };
    let cells = column.presence.as_ref()?.iter();
    Some(cells.map(rank).collect())
}

/// A number for each word, which is the same for equal words. A job refuses more rows than would wrap.
fn codes<W: Hash + Ord + Send>(words: impl Iterator<Item = W>, ordered: bool) -> Vec<u32> {
    let mut known = HashMap::with_hasher(ahash::RandomState::new());
    let code = |word| {
        let next = known.len() as u32;
        *known.entry(word).or_insert(next)
    };
    let mut codes: Vec<u32> = words.map(code).collect();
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
