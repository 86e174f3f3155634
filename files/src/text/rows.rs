//! Takes the cells of the rows that need care, one row at a time.

use super::form::Form;
use super::number::{NumberReader, is_missing, is_number, is_word, parse};
use super::parts::{MISSING, WIDE};
use super::records::Record;
use super::shortcut::Shortcut;
use super::tally::Tally;
use super::texts::Texts;
use super::totals::is_sum;
use crate::array::check_integer;
use crate::select::Reading;
use crate::{Error, FileFloat, Options, Result, Words};

/// What the rows so far have given.
pub(super) struct Rows<T> {
    pub count: usize,
    /// The cells of [`Selection::numbers`](crate::select::Selection::numbers), row by row.
    pub values: Vec<T>,
    /// With [`Reading::Numbers`], the place and the exact value of each of those that is a [`WIDE`] integer.
    pub wide: Vec<(usize, i128)>,
    pub labels: Words,
    pub weights: Vec<f64>,
    /// The columns of [`Selection::texts`](crate::select::Selection::texts).
    pub texts: Vec<Texts>,
    pub numbers: NumberReader,
}

/// The least magnitude at which an integer's own digits matter, because a float may have rounded them.
pub(super) fn least_watched_integer(options: &Options, reading: Reading) -> f64 {
    match options.exact_bits {
        Some(bits) => (1_u64 << bits) as f64,
        None if reading == Reading::Numbers => *WIDE.start(),
        None => f64::INFINITY,
    }
}

pub(super) struct RowReader<'a, T> {
    form: &'a Form,
    options: &'a Options,
    pub columns: Vec<usize>,
    pub text_columns: Vec<usize>,
    pub rows: Rows<T>,
    pub shortcut: Option<Shortcut>,
    /// For each of `columns` that has had words and no number, the refusal that a number would bring.
    pub with_words: Vec<Option<Error>>,
    /// The columns that could hold words, and have had one.
    worded: Vec<usize>,
    /// The rows with an empty cell that became NaN.
    pub with_gaps: Tally,
    /// The first line whose decimal mark could mark thousands.
    pub first_doubt: Option<u64>,
}

impl<'a, T: FileFloat> RowReader<'a, T> {
    pub(super) fn new(form: &'a Form, options: &'a Options) -> Self {
        let (columns, text_columns) = (
            Vec::from_iter(form.selection.numbers()),
            form.selection.texts(),
        );
        Self {
            form,
            options,
            rows: Rows {
                count: 0,
                values: Vec::new(),
                wide: Vec::new(),
                labels: Words::default(),
                weights: Vec::new(),
                texts: vec![Texts::default(); text_columns.len()],
                numbers: NumberReader::new(options, form.sample.delimiter),
            },
            shortcut: Shortcut::new(form, options),
            with_words: columns.iter().map(|_| None).collect(),
            worded: Vec::new(),
            with_gaps: Tally::default(),
            first_doubt: None,
            columns,
            text_columns,
        }
    }

    pub(super) fn push(&mut self, row: &Record) -> Result<()> {
        let selection = &self.form.selection;
        for place in 0..self.columns.len() {
            let value = self.value(row, place)?;
            self.rows.values.push(value);
        }
        for (texts, &column) in self.rows.texts.iter_mut().zip(&self.text_columns) {
            texts.push(row.text(column));
        }
        if let Some(column) = selection.weights {
            let weight = self.number(row.cell(column));
            let weight = weight.map_err(|fault| self.form.bad_cell(row, column, &fault))?;
            self.rows.weights.push(weight);
        }
        if let Some(column) = selection.labels {
            self.rows.labels.push(row.cell(column));
        }
        let mut numbers = self.columns.iter().chain(&selection.weights);
        if selection.reading == Reading::Floats
            && numbers.any(|&column| row.cell(column).is_empty() && !self.worded.contains(&column))
        {
            self.with_gaps.add(row.line);
        }
        if self.rows.numbers.has_doubt() {
            self.first_doubt.get_or_insert(row.line);
        }
        self.rows.count += 1;
        Ok(())
    }

    /// The value that has this place in the row.
    fn value(&mut self, row: &Record, place: usize) -> Result<T> {
        let (form, column) = (self.form, self.columns[place]);
        let (cell, keeps_types) = (row.cell(column), form.selection.reading == Reading::Numbers);
        if keeps_types && is_missing(cell) {
            return Ok(T::rounded(MISSING));
        }
        if self.worded.contains(&column) {
            return Ok(T::rounded(MISSING));
        } else if form.selection.worded.contains(&column) && is_word(cell) {
            self.worded.push(column);
            return Ok(T::rounded(MISSING));
        }
        if self.with_words[place].is_some() {
            return match self.with_words[place].take_if(|_| parse(cell).is_some_and(f64::is_finite))
            {
                Some(refusal) => Err(Error(format!(
                    "{refusal} (line {} has a number there)",
                    row.line
                ))),
                None => Ok(T::rounded(MISSING)),
            };
        }
        let value: T = match self.number(cell) {
            Ok(value) => value,
            Err(fault) => {
                let refusal = form.bad_cell(row, column, &fault);
                if !form.selection.leaves_out_words
                    || is_number(cell)
                    || self.values_at(place).any(f64::is_finite)
                {
                    return Err(refusal);
                }
                self.with_words[place] = Some(refusal);
                if let Some(shortcut) = &mut self.shortcut {
                    shortcut.plain.expect_words(column);
                }
                return Ok(T::rounded(MISSING));
            }
        };
        if keeps_types && WIDE.contains(&value.to_f64().abs()) {
            let digits = self.rows.numbers.integer_digits(cell);
            let exact = digits.and_then(|digits| digits.parse::<i128>().ok());
            let (place, sign) = (self.rows.values.len(), value.to_f64().signum() as i128);
            self.rows
                .wide
                .extend(exact.map(|exact| (place, sign * exact)));
        }
        Ok(value)
    }

    fn number<F: FileFloat>(&mut self, cell: &[u8]) -> std::result::Result<F, String> {
        let value: F = self.rows.numbers.read(cell)?;
        if let Some(bits) = self.options.exact_bits
            && value.to_f64().abs() >= (1_u64 << bits) as f64
            && let Some(digits) = self.rows.numbers.integer_digits(cell)
        {
            check_integer(&digits, value.to_f64(), bits)?;
        }
        Ok(value)
    }

    fn values_at(&self, place: usize) -> impl Iterator<Item = f64> {
        let values = self.rows.values.iter().skip(place);
        values
            .step_by(self.columns.len())
            .map(|value| value.to_f64())
    }

    /// Whether each number that is read from the row is the sum of its column so far, and there is one.
    /// Failing any, the other columns decide, if the sample has all of their cells.
    pub(super) fn is_row_of_sums(&self, row: &Record) -> bool {
        let (rows, mut numbers) = (&self.rows, self.rows.numbers.clone());
        let mut check = |column: usize, values: &mut dyn Iterator<Item = f64>| {
            let cell = row.cell(column);
            let total = numbers
                .read::<f64>(cell)
                .ok()
                .filter(|total| !total.is_nan())?;
            Some(is_sum(total, cell, values, T::MANTISSA_DIGITS))
        };
        let read = |cells: &mut dyn Iterator<Item = &[u8]>| {
            let mut numbers = rows.numbers.clone();
            Vec::from_iter(cells.filter_map(|cell| numbers.read::<f64>(cell).ok())).into_iter()
        };
        let mut verdicts = Vec::new();
        for (place, &column) in self.columns.iter().enumerate() {
            verdicts.extend(check(column, &mut self.values_at(place)));
        }
        if let Some(column) = self.form.selection.weights {
            verdicts.extend(check(column, &mut rows.weights.iter().copied()));
        }
        for (texts, &column) in rows.texts.iter().zip(&self.text_columns) {
            if is_number(row.cell(column)) {
                verdicts.extend(check(column, &mut read(&mut texts.iter())));
            }
        }
        let data = self.form.layout.data(&self.form.sample);
        if let (true, [above @ .., last]) = (verdicts.is_empty(), data)
            && last.line == row.line
        {
            for column in 0..self.form.layout.width {
                let above = above.iter().filter(|row| column < row.cells.len());
                let mut cells = above.map(|row| &row.cells[column]);
                verdicts.extend(check(column, &mut read(&mut cells)));
            }
        }
        rows.count > 0 && !verdicts.is_empty() && !verdicts.contains(&false)
    }
}

impl<T: Copy> Rows<T> {
    /// Whether a row's texts, which are from these `columns`, are those of `cells`.
    pub(super) fn has_texts(&self, columns: &[usize], cells: &Words) -> bool {
        let mut is_equal = vec![true; self.count];
        columns.iter().zip(&self.texts).all(|(&column, texts)| {
            let rows = is_equal.iter_mut().zip(texts.iter());
            rows.for_each(|(is_equal, text)| *is_equal &= *text == cells[column]);
            is_equal.contains(&true)
        })
    }

    /// Puts a row of texts first.
    pub(super) fn prepend(&mut self, columns: &[usize], labels: Option<usize>, cells: &Words) {
        for (texts, &column) in self.texts.iter_mut().zip(columns) {
            texts.prepend(&cells[column]);
        }
        let label = labels.map(|column| &cells[column]);
        self.labels = label.into_iter().chain(self.labels.iter()).collect();
        self.count += 1;
    }

    /// Drops the values whose place in a row is marked.
    pub(super) fn remove_values(&mut self, is_out: &[bool]) {
        let kept = Vec::from_iter((0..is_out.len()).filter(|&place| !is_out[place]));
        for (place, _) in &mut self.wide {
            let (row, old) = (*place / is_out.len(), *place % is_out.len());
            *place = row * kept.len() + kept.partition_point(|&other| other < old);
        }
        let mut is_out = is_out.iter().cycle();
        self.values.retain(|_| is_out.next() == Some(&false));
        self.values.shrink_to_fit();
    }
}
