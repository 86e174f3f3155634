//! The reductions over all pairs, which in a batch have a value for each system.

use serde_json::{Value, json};
use tuplewise::Float;
use tuplewise::reductions::Statistic;
use tuplewise_files::{ColumnType, FileFloat, Words};

use crate::cell_table::CellTable;
use crate::failure::{Result, note};
use crate::output::{Output, print_lines};
use crate::reducing::{Counted, Reducing};
use crate::results::{Answer, Item, Results};
use crate::running::Watch;
use crate::sets::Sets;

pub struct Totals<'a, T> {
    /// Without a batch, there is one.
    pub systems: Vec<Results<T>>,
    sets: &'a Sets<T>,
    reductions: Vec<Statistic>,
    /// What `--json` has besides the reductions, for a batch.
    report: Value,
}

impl<'a, T: Float + FileFloat> Totals<'a, T> {
    pub fn new(found: &[Counted<T>], reducing: &Reducing, watch: Watch, sets: &'a Sets<T>) -> Self {
        let labelled = |pair| Answer::Pair(pair, sets.labels(pair));
        let results = |&reduced| Results::new(Item::Pair, reducing, reduced, labelled, &watch);
        let systems = found
            .iter()
            .take(sets.system_count())
            .map(results)
            .collect();
        let mut report = watch.report();
        report["pairs"] = json!(found.iter().map(|(count, _)| count).sum::<u64>());
        Self {
            systems,
            sets,
            reductions: reducing.list(),
            report,
        }
    }

    pub fn deliver(&self, output: &Output) -> Result<()> {
        let Some(batches) = &self.sets.batches else {
            let results = &self.systems[0];
            results.deliver(output)?;
            for (reduction, answer) in results.answers.iter().filter(|_| !output.json) {
                if let Some(Answer::Pair(pair, Some(_))) = answer {
                    note(format_args!(
                        "the {reduction} is {}",
                        self.sets.describe(*pair)
                    ));
                }
            }
            return Ok(());
        };
        if output.file.is_some() {
            self.write(&batches.labels, output)?;
        }
        match output.json {
            true => print_lines([self.json().to_string()]),
            false if output.file.is_none() => print_lines(self.lines()),
            false => Ok(()),
        }
    }

    /// One for each reduction. In a batch, a comma keeps a pair's rows together.
    pub fn lines(&self) -> Vec<String> {
        if self.sets.batches.is_none() {
            return self.systems[0].lines().collect();
        }
        let line = |(place, reduction): (usize, &Statistic)| {
            let answers = self.systems.iter().map(|results| &results.answers[place].1);
            let values = answers.map(|answer| format!(" {}", Answer::text(answer.as_ref(), ',')));
            format!("{reduction}{}", String::from_iter(values))
        };
        self.reductions.iter().enumerate().map(line).collect()
    }

    pub fn json(&self) -> Value {
        let Some(batches) = &self.sets.batches else {
            return self.systems[0].json();
        };
        let mut keys = Vec::from_iter(self.reductions.iter().map(Statistic::to_string));
        let places = self
            .reductions
            .iter()
            .filter(|it| it.is_a_place() && self.sets.is_labelled());
        keys.extend(places.map(|reduction| format!("{reduction}_labels")));
        let mut lists = vec![Vec::new(); keys.len()];
        for mut object in self.systems.iter().map(Results::json) {
            for (list, key) in lists.iter_mut().zip(&keys) {
                list.push(object[key].take());
            }
        }
        let mut report = self.report.clone();
        for (key, list) in keys.iter().zip(lists) {
            report[key] = list.into();
        }
        report["systems"] = batches.labels.iter().map(String::from_utf8_lossy).collect();
        report
    }

    /// A row for each system, which except in `.npy` starts with its label.
    fn write(&self, labels: &Words, output: &Output) -> Result<()> {
        let columns = Vec::from_iter(Item::Pair.columns(&self.reductions));
        let corner = output.holds_words().then_some("system");
        let header: Words = corner
            .into_iter()
            .chain(columns.iter().map(|(name, _)| &**name))
            .collect();
        let before = header.len() - columns.len();
        CellTable {
            rows: self.systems.len(),
            width: header.len(),
            cell: |row: usize, column: usize| match column.checked_sub(before) {
                Some(column) => self.systems[row].cell(columns[column].1),
                None => output.label(&labels[row]),
            },
        }
        .write_typed(output, Some(&header), corner.map(|_| ColumnType::WORDS))
    }
}
