//! A key of a few columns is often one number: its *code* has a digit for each column, which counts from that column's
//! least value. Codes are equal only if keys are, and lie in the keys' order. So they need no comparison of rows, and
//! where they are small they index a table without any hash.

use bytemuck::{Pod, Zeroable};

use super::{KeyColumns, Spread};

/// One column's part in a code.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CodedColumn {
    pub column: KeyColumns,
    least: u64,
    weight: u64,
    shift: u64,
}

impl CodedColumn {
    /// What one of its [ordered](super::ordered) values adds to the code.
    #[inline(always)]
    pub fn of(self, value: u64) -> u64 {
        (value.wrapping_sub(self.least) >> (self.shift % 64)).wrapping_mul(self.weight)
    }
}

/// How rows become codes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Code {
    /// Those that vary are the first `count`.
    pub(super) columns: [CodedColumn; Code::MOST_COLUMNS],
    pub(super) count: u64,
    /// No row's code is greater.
    pub greatest: u64,
}

impl Code {
    pub const MOST_COLUMNS: usize = 4;

    /// `None` if 64 bits are too few. There is a spread over all the rows for each of the key's columns.
    ///
    /// # Panics
    /// If more than [`Code::MOST_COLUMNS`] vary.
    pub fn new(key: &[KeyColumns], spreads: &[Spread]) -> Option<Self> {
        let mut code = Self::zeroed();
        let columns = key.iter().flat_map(|cells| cells.each_column());
        for (column, spread) in columns.zip(spreads) {
            if spread.least >= spread.greatest {
                continue;
            }
            let shift = u64::from(spread.any.trailing_zeros());
            let last = (spread.greatest - spread.least) >> shift;
            let (earlier, rest) = code.columns.split_at_mut(code.count as usize);
            for earlier in earlier {
                let radix = last.checked_add(1)?;
                earlier.weight = earlier.weight.checked_mul(radix)?;
            }
            let greatest = u128::from(code.greatest) * (u128::from(last) + 1) + u128::from(last);
            code.greatest = greatest.try_into().ok()?;
            rest[0] = CodedColumn {
                column,
                least: spread.least,
                weight: 1,
                shift,
            };
            code.count += 1;
        }
        Some(code)
    }

    pub fn columns(&self) -> &[CodedColumn] {
        &self.columns[..self.count as usize]
    }
}
