//! Runs formulas over a product: counts its rows, reduces their terms, or picks rows to write.

use std::any::type_name;

use tuplewise::internal::{ExactList, Input, List, Steps, WordList};
use tuplewise::reductions::Count;
use tuplewise::{Device, Float, Mapped, Product, Selection, Table};
use tuplewise_files::Outline;

use super::axis::{Axis, LONGEST_STORED, Values};
use super::formulas::{Formulas, Options};
use super::job::{Job, Report, Take};
use super::number::{Cell, Number, Type};
use super::range::RowTrial;
use super::table::{Picked, Size};
use crate::failure::{Failure, Result, note};
use crate::formula::range::{compare, is_doubtful};
use crate::ranks;
use crate::reducing::{Counted, Reducing, extremes, numbers};
use crate::results::{Answer, Item, Results};
use crate::running::Watch;

/// A range with too many digits for [`Steps`] is stored, up to this length.
const LONGEST_STORED_RANGE: u64 = 1 << 26;
const ROWS_JOINED_AT_ONCE: usize = 1 << 16;

/// An axis as the formulas read it.
struct Operand<'a, V> {
    numbers: Numbers<V>,
    /// As in an [`Input`].
    exact: Option<ExactList<'a>>,
    refusal: Option<String>,
}

enum Numbers<V> {
    Stored(Vec<V>),
    Steps(Steps),
}

impl<'a, V: Cell> Operand<'a, V> {
    const UNREAD: Self = Self {
        numbers: Numbers::Steps(Steps::INDICES),
        exact: None,
        refusal: None,
    };

    /// An exact comparison can do with integers that `V` rounds, and only a filter has those.
    fn of(axis: &'a Axis, is_tested: bool) -> Result<Self> {
        let remedy = if size_of::<V>() == 4 {
            "; pass --precision f64"
        } else {
            ""
        };
        let refuse = |number: Number| {
            format!(
                "{axis}: formulas compute in {}, which cannot hold {number} exactly{remedy}",
                type_name::<V>()
            )
        };
        let refusal = axis.first_not_held::<V>(|_| true).map(refuse);
        if refusal.is_some()
            && let Some(number) =
                axis.first_not_held::<V>(|number| !(is_tested && number.is_integer()))
        {
            return Err(Failure::Job(refuse(number)));
        }
        Ok(Self {
            numbers: Numbers::of(axis)?,
            exact: is_tested.then(|| axis.exact()).flatten(),
            refusal,
        })
    }

    fn of_words(words: &WordList) -> Self {
        // The formula refuses more words than `V` tells apart.
        let code = |&code: &u32| V::from_number(Number::Float(code.into(), code as f32));
        Self {
            numbers: Numbers::Stored(words.codes().iter().filter_map(code).collect()),
            ..Self::UNREAD
        }
    }

    fn input(&self) -> tuplewise::Result<Input<'_, V>> {
        Ok(Input {
            list: match &self.numbers {
                Numbers::Stored(values) => List::Stored(Table::from_rows(values, 1)?),
                Numbers::Steps(steps) => List::Steps(*steps),
            },
            exact: self.exact.clone(),
            refusal: self.refusal.clone(),
        })
    }
}

impl<V: Cell> Numbers<V> {
    fn of(axis: &Axis) -> Result<Self> {
        if let Values::Range(range) = &axis.values
            && range.len > LONGEST_STORED
        {
            if let Some(steps) = range.steps() {
                return Ok(Self::Steps(steps));
            } else if range.len > LONGEST_STORED_RANGE {
                return Err(Failure::Job(format!(
                    "{axis}: for a formula, a range of more than {LONGEST_STORED_RANGE} values can \
                     span at most 15 digits; count in whole steps, and scale them in the formula"
                )));
            }
        }
        let rounded = |index| match axis.number(index) {
            Some(Number::Integer(integer)) => {
                V::from_number(Number::Float(integer as f64, integer as f32))
            }
            number => number.and_then(V::from_number),
        };
        let values =
            (0..axis.len()).map(|index| rounded(index).expect("the type holds the decimals"));
        Ok(Self::Stored(values.collect()))
    }
}

/// A product and its formulas, which compute in `V`.
pub struct Mapping<'a, V> {
    job: &'a Job<'a>,
    formulas: &'a Formulas<'a>,
    operands: Vec<Operand<'a, V>>,
    /// Whether the filter reads only integers and decimals.
    tests_exact_lists: bool,
}

impl<'a, V: Float + Cell> Mapping<'a, V> {
    pub fn new(job: &'a Job<'a>, formulas: &'a Formulas<'a>, columns: &Outline) -> Result<Self> {
        let operand = |((axis, is_read), words): ((&'a Axis, [bool; 2]), &Option<WordList>)| match (
            is_read, words,
        ) {
            (_, Some(words)) => Ok(Operand::of_words(words)),
            ([false, false], _) => Ok(Operand::UNREAD),
            ([is_tested, _], _) => Operand::of(axis, is_tested),
        };
        let operands = job.axes.iter().zip(formulas.read_axes(job.axes, columns));
        let operands = operands.zip(&formulas.words);
        let mapping = Self {
            job,
            formulas,
            tests_exact_lists: (operands.clone()).all(|((axis, [is_tested, _]), words)| {
                !is_tested || words.is_some() || axis.exact().is_some()
            }),
            operands: operands.map(operand).collect::<Result<_>>()?,
        };
        // A job without rows finds an unknown name, before anything is written.
        let cpu = Device::cpu();
        let no_rows = cpu.product_of_indices(job.axes.iter().map(Axis::len));
        mapping
            .map(no_rows.repeat(job.copies).rows(0..0))?
            .count()?;
        formulas
            .parameters
            .check_all_taken("formula")
            .map_err(Failure::usage)?;
        Ok(mapping)
    }

    /// `None` in f64, which has no wider type to turn to.
    fn trial(&self) -> Result<Option<RowTrial<'a>>> {
        match size_of::<V>() {
            4 => RowTrial::new(self.job, self.formulas, self.tests_exact_lists),
            _ => Ok(None),
        }
    }

    /// Fails if a sample of the rows leaves the range of f32.
    fn sampled(&self, are_stored: bool) -> Result<Option<RowTrial<'a>>> {
        let mut trial = self.trial()?;
        if let Some(trial) = &mut trial {
            trial.sample(self.job)?;
            trial.trial.check(are_stored)?;
        }
        Ok(trial)
    }

    pub fn count(&self) -> Result<Report> {
        self.sampled(false)?;
        let mut watch = Watch::new("product");
        let count = self.merged(&mut watch)?.count()?;
        Ok(Report::new(count, &watch))
    }

    pub fn reduce(&self, reducing: &Reducing, columns: &Outline) -> Result<()> {
        let speller = self.job.row_speller()?;
        let trial = self.sampled(false)?;
        let (reduced, watch) = self.reduced(reducing)?;
        if let Some(RowTrial { trial, .. }) = &trial
            && numbers(&reduced)
                .into_iter()
                .any(|number| is_doubtful(trial, number))
        {
            let (in_f64, _) =
                Mapping::<f64>::new(self.job, self.formulas, columns)?.reduced(reducing)?;
            compare(trial, &numbers(&reduced), &numbers(&in_f64))?;
        }
        let row = |number| Answer::Row(number, speller.json(number));
        let results = Results::new(Item::Row, reducing, reduced, row, &watch);
        drop(watch);

        let output = self.job.output;
        results.deliver(output)?;
        for (reduction, answer) in results.answers.iter().filter(|_| !output.json) {
            if let Some(Answer::Row(number, _)) = answer {
                note(format_args!(
                    "the {reduction} is {}",
                    speller.describe(*number)
                ));
            }
        }
        if let Some(total) = results.first_total_not_finite() {
            let mut watch = Watch::new("finding the row to blame");
            let (_, extremes) = self.merged(&mut watch)?.reduce((Count, extremes()))?;
            drop(watch);
            results.blame(total, extremes, |number| speller.describe(number));
        }
        Ok(())
    }

    fn reduced(&self, reducing: &Reducing) -> Result<(Counted<V, u64>, Watch)> {
        let mut watch = Watch::new("product");
        let job = self.merged(&mut watch)?.ddof(reducing.ddof);
        let reduced = job.reduce((Count, reducing.chosen()))?;
        watch.clear_bar();
        Ok((reduced, watch))
    }

    /// Fails if a row's value is not finite in f32 alone; or of rows that were `ranked`, if underflows chose them.
    fn check(&self, selection: &Selection<u64, V>, ranked: bool) -> Result<()> {
        const MOST_TRIED: usize = 4096;
        let values = selection.values.iter().enumerate();
        let rows = values.filter(|(_, value)| ranked || !value.to_f64().is_finite());
        let mut rows = rows.take(MOST_TRIED).peekable();
        let Some(mut trial) = rows.peek().map(|_| self.trial()).transpose()?.flatten() else {
            return Ok(());
        };
        for (row, _) in rows {
            trial.add(&selection.rows.row(row)?);
        }
        Ok(trial.trial.check(ranked)?)
    }

    pub fn write(&self, options: &Options) -> Result<Report> {
        self.sampled(!options.is_ranking() && self.formulas.filter.is_none())?;
        // The best rows are found first, so that the job can still start again.
        let mut ranking = Watch::new("product");
        let best = match (options.smallest, options.largest) {
            (Some(count), _) => Some(self.merged(&mut ranking)?.smallest(count)?),
            (_, Some(count)) => Some(self.merged(&mut ranking)?.largest(count)?),
            _ => None,
        };
        ranking.clear_bar();
        best.iter().try_for_each(|best| self.check(best, true))?;
        let stream = |watch: &mut Watch, take: &mut Take| match &best {
            Some(best) => pass_on(best, take),
            None => self.watched(watch)?.stream(|selection| {
                let is_fresh = self.job.output.file.is_some();
                self.check(&selection, false)
                    .map_err(|failure| failure.final_unless(is_fresh))?;
                pass_on(&selection, take)
            }),
        };
        let size = if options.is_ranking() {
            Size::Ranked
        } else if self.formulas.filter.is_none() {
            Size::Every
        } else if ranks::team().is_alone() {
            Size::Unknown
        } else {
            // The next rank's rows start where these end.
            Size::Counted(self.watched(&mut Watch::of_a_part("counting"))?.count()?)
        };
        let float = if size_of::<V>() == 4 {
            Type::F32
        } else {
            Type::F64
        };
        let report = self.job.write(Some(&Picked {
            size,
            term_type: self.formulas.term.is_some().then_some(float),
            stream: &stream,
        }))?;
        Ok(match best {
            Some(_) => Report::new(report.count, &ranking),
            None => report,
        })
    }

    fn merged<'w>(&'w self, watch: &'w mut Watch) -> Result<Mapped<'w, u64, V>> {
        Ok(ranks::spread(self.watched(watch)?, Mapped::across))
    }

    fn watched<'w>(&'w self, watch: &'w mut Watch) -> Result<Mapped<'w, u64, V>> {
        self.map(self.job.watched(self.job.indices(), watch))
    }

    fn map<'w>(&'w self, indices: Product<'w, u64>) -> Result<Mapped<'w, u64, V>> {
        let lists = self.operands.iter().map(Operand::input);
        let lists = lists.collect::<tuplewise::Result<_>>()?;
        let Formulas { filter, term, .. } = self.formulas;
        Ok(indices.map_lists(lists, filter.as_ref(), term.as_ref()))
    }
}

/// Gives `take` the rows as [`Picked`] has them.
fn pass_on<V: Float + Cell>(selection: &Selection<u64, V>, take: &mut Take) -> Result<()> {
    let (rows, width) = (selection.numbers.len(), selection.rows.width());
    let indices = selection
        .rows
        .as_slice()
        .expect("a selection is on the host");
    if selection.values.is_empty() {
        return take(rows, indices);
    }
    let mut cells = Vec::new();
    for first in (0..rows).step_by(ROWS_JOINED_AT_ONCE) {
        let piece = first..rows.min(first + ROWS_JOINED_AT_ONCE);
        cells.clear();
        for row in piece.clone() {
            cells.extend_from_slice(&indices[row * width..][..width]);
            cells.push(selection.values[row].to_f64().to_bits());
        }
        take(piece.len(), &cells)?;
    }
    Ok(())
}
