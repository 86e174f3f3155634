//! The digits that rows are sorted by, and how many of their bits the rounds so far have settled.

use tuplewise_gpu::unique::{Cells, Digit, Spread};

pub(crate) struct Digits {
    pub list: Vec<Digit>,
    /// Rows that are still tied agree in at least this many bits.
    settled: u64,
}

impl Digits {
    /// There is a spread for each column of the key.
    pub fn new(key: &[Cells], spreads: &[Spread]) -> Self {
        let columns = key.iter().flat_map(|cells| cells.each_column());
        let digits = columns
            .zip(spreads)
            .filter_map(|(column, &spread)| Digit::new(column, spread));
        Self {
            list: digits.collect(),
            settled: 0,
        }
    }

    /// The number of the first digit in which tied rows can differ.
    pub fn first_unsettled(&self) -> u32 {
        self.ends().take_while(|&end| end <= self.settled).count() as u32
    }

    /// Starts a round whose keys have room for `most` bits, and gives how many it needs.
    pub fn settle(&mut self, most: u32) -> u32 {
        let left = self.ends().last().unwrap_or(0) - self.settled;
        let bits = left.min(most.into());
        self.settled += bits;
        bits as u32
    }

    fn ends(&self) -> impl Iterator<Item = u64> {
        self.list.iter().scan(0, |end, digit| {
            *end += u64::from(digit.bits);
            Some(*end)
        })
    }
}
