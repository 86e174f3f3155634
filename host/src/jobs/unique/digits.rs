//! The digits that rows are sorted by, and how many of their bits the rounds so far have settled.

use tuplewise_gpu::jobs::unique::{Digit, KeyColumns, Spread};

use crate::Result;

/// The rows whose digits are looked at for values that repeat.
const ROWS_IN_A_SAMPLE: usize = 2048;
/// A sample then has nearly all of a column's values.
const MOST_KNOWN: usize = ROWS_IN_A_SAMPLE / 4 - 1;
/// Short digits for so many columns tell apart any number of rows.
const MOST_SAMPLED: usize = 32;

pub(crate) struct Digits {
    pub list: Vec<Digit>,
    /// What the short ones refer to.
    pub known: Vec<u64>,
    is_sampled: bool,
    /// Rows that are still tied agree in at least this many bits.
    settled: u64,
}

impl Digits {
    /// Fewer rows take less time to sort again than to sample.
    const LEAST_TIED_TO_SAMPLE: usize = 4 * ROWS_IN_A_SAMPLE;

    /// The most memory that sorting these rows takes for their columns.
    pub fn bytes(rows: u32, columns: usize) -> usize {
        let sampled = if rows as usize >= Self::LEAST_TIED_TO_SAMPLE {
            columns.min(MOST_SAMPLED) + 1
        } else {
            0
        };
        let for_a_sample = (ROWS_IN_A_SAMPLE + MOST_KNOWN) * size_of::<u64>();
        columns * (2 * size_of::<Digit>() + size_of::<Spread>()) + sampled * for_a_sample
    }

    /// There is a spread for each column of the key.
    pub fn new(key: &[KeyColumns], spreads: &[Spread]) -> Self {
        let columns = key.iter().flat_map(|cells| cells.each_column());
        let digits = columns
            .zip(spreads)
            .filter_map(|(column, &spread)| Digit::new(column, spread));
        Self {
            list: digits.collect(),
            known: Vec::new(),
            is_sampled: false,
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

    /// Adds short digits, once, if a round has left enough rows `tied` to repay that, and says whether it
    /// did. `sample` gets some places among those rows, and some digits. It gives each digit of
    /// each such row, by digit first.
    pub fn shorten(
        &mut self,
        tied: usize,
        sample: impl FnOnce(&[u32], &[Digit]) -> Result<Vec<u64>>,
    ) -> Result<bool> {
        if self.is_sampled || tied < Self::LEAST_TIED_TO_SAMPLE {
            return Ok(false);
        }
        self.is_sampled = true;
        let unsettled = self.first_unsettled()..self.list.len() as u32;
        let long = unsettled.filter(|&number| self.list[number as usize].bits() > 8);
        let numbers = Vec::from_iter(long.take(MOST_SAMPLED));
        // Steps of the golden ratio fall in with no period of the rows.
        let place =
            |step: u32| ((u64::from(step.wrapping_mul(0x9e37_79b9)) * tied as u64) >> 32) as u32;
        let long = Vec::from_iter(numbers.iter().map(|&number| self.list[number as usize]));
        let mut samples = sample(
            &Vec::from_iter((0..ROWS_IN_A_SAMPLE as u32).map(place)),
            &long,
        )?;

        // From the last, so that the earlier numbers still hold.
        for (&number, sample) in numbers
            .iter()
            .zip(samples.chunks_mut(ROWS_IN_A_SAMPLE))
            .rev()
        {
            let Some(known) = few_values(sample) else {
                continue;
            };
            let own = self.list[number as usize];
            let short = own.short(self.known.len() as u32, known.len() as u32);
            if 2 * short.bits() <= own.bits() {
                self.list.insert(number as usize, short);
                self.known.extend(known);
            }
        }
        // Only whole digits that come before the new ones are still sure to be settled.
        if let Some(&first) = numbers.first() {
            self.settled = self
                .settled
                .min(self.ends().take(first as usize).last().unwrap_or(0));
        }
        Ok(!self.known.is_empty())
    }

    fn ends(&self) -> impl Iterator<Item = u64> {
        self.list.iter().scan(0, |end, digit| {
            *end += u64::from(digit.bits());
            Some(*end)
        })
    }
}

/// Its distinct values, ascending, unless there are too many.
fn few_values(sample: &mut [u64]) -> Option<Vec<u64>> {
    let mut distinct = |count: usize| {
        sample[..count].sort_unstable();
        Vec::from_iter(sample[..count].chunk_by(u64::eq).map(|run| run[0]))
    };
    // A glance is enough for most columns.
    let glance = ROWS_IN_A_SAMPLE / 16;
    (distinct(glance).len() < glance - 2)
        .then(|| distinct(ROWS_IN_A_SAMPLE))
        .filter(|values| values.len() <= MOST_KNOWN)
}
