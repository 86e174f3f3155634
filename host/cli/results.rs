//! What the reductions of `pairs` and `product` found, as lines, as JSON and as a table.

use std::io;

use serde_json::json;
use tuplewise::Backend;
use tuplewise::reductions::Statistic;
use tuplewise_files::{Cell, Destination, Shape, TableWriter, Value};

use crate::cell_table::{self, CellTable};
use crate::failure::{Result, note};
use crate::output::{Output, cannot_write, json_number, print_lines};
use crate::ranks;
use crate::reducing::{OfTerms, Reduced, Reducing};
use crate::running::Watch;

/// What a job has a term for.
#[derive(Clone, Copy)]
pub enum Item {
    Pair,
    Row,
}

impl Item {
    /// The name and the place of each number of a table of these reductions. A pair is two numbers.
    pub fn columns(self, reductions: &[Statistic]) -> impl Iterator<Item = (String, [usize; 2])> {
        reductions
            .iter()
            .enumerate()
            .flat_map(move |(place, reduction)| {
                let endings: &[&str] = match self {
                    Self::Pair if reduction.is_a_place() => &["_i", "_j"],
                    _ => &[""],
                };
                let endings = endings.iter().enumerate();
                endings.map(move |(side, ending)| (format!("{reduction}{ending}"), [place, side]))
            })
    }
}

pub enum Answer<T> {
    Count(u64),
    /// Made from every term, and carried in f64.
    Total(f64),
    /// One term, in the type that it was computed in.
    Term(T),
    /// Its rows, and their labels.
    Pair((usize, usize), Option<[String; 2]>),
    /// Its number in a product, and its values.
    Row(u64, Vec<serde_json::Value>),
}

impl<T: Value> Answer<T> {
    /// With this sign `between` the rows of a pair.
    pub fn text(answer: Option<&Self>, between: char) -> String {
        match answer {
            Some(Self::Count(number) | Self::Row(number, _)) => number.to_string(),
            Some(Self::Total(value)) => value.to_text(),
            Some(Self::Term(value)) => value.to_text(),
            Some(Self::Pair((i, j), _)) => format!("{i}{between}{j}"),
            None => "null".into(),
        }
    }
}

pub struct Results<T> {
    /// In the order asked for. Without enough terms, some have no answer.
    pub answers: Vec<(Statistic, Option<Answer<T>>)>,
    item: Item,
    count: u64,
    backend: Backend,
    seconds: f64,
}

impl<T: Value> Results<T> {
    /// `place` makes the answer of `argmin` or `argmax`.
    pub fn new<P: Copy>(
        item: Item,
        reducing: &Reducing,
        (count, reduced): (u64, Reduced<T, P>),
        place: impl Fn(P) -> Answer<T>,
        watch: &Watch,
    ) -> Self {
        let answer = |reduction| match reduced[reduction as usize]? {
            OfTerms::Count(count) => Some(Answer::Count(count)),
            OfTerms::Sum(total) => Some(Answer::Total(total)),
            OfTerms::Real(total) => total.map(Answer::Total),
            OfTerms::Value(term) => term.map(Answer::Term),
            OfTerms::Place(found) => found.map(&place),
        };
        let list = reducing.list().into_iter();
        Self {
            answers: list
                .map(|reduction| (reduction, answer(reduction)))
                .collect(),
            item,
            count,
            backend: watch.backend,
            seconds: watch.seconds(),
        }
    }

    pub fn deliver(&self, output: &Output) -> Result<()> {
        if output.is_parquet() {
            // A column has one type, so each number gets its own.
            let (header, cells): (Vec<_>, Vec<_>) = self.named_cells().into_iter().unzip();
            let table = CellTable {
                rows: 1,
                width: cells.len(),
                cell: |_, column: usize| cells[column],
            };
            table.write(output, Some(&header.iter().collect()))?;
        } else if let Some(file) = output.file.as_ref().filter(|_| ranks::is_first()) {
            self.write(file)
                .map_err(|error| cannot_write(file, &error))?;
        }
        if output.json {
            print_lines([self.json().to_string()])
        } else if output.file.is_none() {
            print_lines(self.lines())
        } else {
            Ok(())
        }
    }

    pub fn first_total_not_finite(&self) -> Option<(Statistic, f64)> {
        self.answers
            .iter()
            .find_map(|(reduction, answer)| match answer {
                // No terms, or weights that are negative, explain this one as well as any term does.
                _ if *reduction == Statistic::LogSumExp => None,
                Some(Answer::Total(value)) if !value.is_finite() => Some((*reduction, *value)),
                _ => None,
            })
    }

    /// Notes why a total is not finite, from the [`extremes`](crate::reducing::extremes) of a second pass.
    pub fn blame<P: Copy + Ord>(
        &self,
        (reduction, total): (Statistic, f64),
        extremes: Reduced<T, P>,
        describe: impl Fn(P) -> String,
    ) {
        let not_finite = |place, value| match (extremes[place as usize], extremes[value as usize]) {
            (Some(OfTerms::Place(place)), Some(OfTerms::Value(value))) => {
                place.zip(value.filter(|value| !value.to_f64().is_finite()))
            }
            _ => None,
        };
        let least = not_finite(Statistic::ArgMin, Statistic::Min);
        let first = match (least, not_finite(Statistic::ArgMax, Statistic::Max)) {
            (Some(least), Some(greatest)) if greatest.0 < least.0 => Some(greatest),
            (least, greatest) => least.or(greatest),
        };
        let noun = match self.item {
            Item::Pair => "pair",
            Item::Row => "row",
        };
        let why = match first {
            Some((place, value)) => format!(
                "the first {noun} whose term is {} is {}",
                value.to_text(),
                describe(place)
            ),
            None => "every term is finite, but combining them overflowed".into(),
        };
        note(format_args!(
            "the {reduction} is {}: {why}",
            total.to_text()
        ));
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let answers = self.answers.iter();
        answers.map(|(reduction, answer)| {
            format!("{reduction} {}", Answer::text(answer.as_ref(), ' '))
        })
    }

    pub fn json(&self) -> serde_json::Value {
        let mut object = json!({ "device": self.backend.to_string(), "seconds": self.seconds });
        let count = match self.item {
            Item::Pair => "pairs",
            Item::Row => "count",
        };
        object[count] = json!(self.count);
        for (reduction, answer) in &self.answers {
            object[reduction.to_string()] = match *answer {
                Some(Answer::Count(number) | Answer::Row(number, _)) => json!(number),
                Some(Answer::Total(value)) => json_number(value),
                Some(Answer::Term(value)) => json_number(value),
                Some(Answer::Pair((i, j), _)) => json!([i, j]),
                None => json!(null),
            };
            let row = format!("{reduction}_row");
            match (answer, self.item) {
                (Some(Answer::Pair(_, Some(labels))), _) => {
                    object[format!("{reduction}_labels")] = json!(labels);
                }
                (Some(Answer::Row(_, values)), _) => object[row] = json!(values),
                (None, Item::Row) if reduction.is_a_place() => object[row] = json!(null),
                _ => {}
            }
        }
        object
    }

    /// The number in one of the places of [`Item::columns`]. No answer is a missing one.
    pub fn cell(&self, [place, side]: [usize; 2]) -> Cell<'static> {
        match self.answers[place].1 {
            Some(Answer::Count(number) | Answer::Row(number, _)) => Cell::from(number),
            Some(Answer::Total(value)) => Cell::Double(value),
            Some(Answer::Term(value)) => Cell::Double(value.to_f64()),
            Some(Answer::Pair((i, j), _)) => Cell::from([i, j][side] as u64),
            None => Cell::Missing,
        }
    }

    fn named_cells(&self) -> Vec<(String, Cell<'static>)> {
        let reductions = Vec::from_iter(self.answers.iter().map(|(reduction, _)| *reduction));
        let columns = self.item.columns(&reductions);
        Vec::from_iter(columns.map(|(name, place)| (name, self.cell(place))))
    }

    /// Text and `.npy` hold one number a row.
    fn write(&self, file: &Destination) -> io::Result<()> {
        let rows = self.named_cells();
        let length = rows.len() as u64;
        // In text a value is written as a second label, so that an integer keeps every digit.
        let shape = if file.is_text() {
            Shape::Table(length, 0)
        } else {
            Shape::List(length)
        };
        let mut writer = TableWriter::create(file, shape, None)?;
        for (name, cell) in rows {
            if file.is_text() {
                let mut text = Vec::new();
                cell.push_text(&mut text, tuplewise_files::Guard::Off);
                writer.write_row([name.as_bytes(), &text], &[])?;
            } else {
                let value = cell_table::float(cell).ok_or_else(|| {
                    let cell = cell.shown();
                    io::Error::other(format!(
                        "f64 cannot hold the {name}, {cell}; write .csv or .tsv"
                    ))
                })?;
                writer.write_rows(1, &[value])?;
            }
        }
        writer.finish()
    }
}
