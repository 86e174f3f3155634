//! What `columns` found, as a table and as JSON.

use serde_json::json;
use tuplewise::Backend;
use tuplewise::reductions::Statistic;
use tuplewise_files::{Cell, ColumnType, Keys, Words};

use super::reduce::Answers;
use crate::cell_table::CellTable;
use crate::failure::Result;
use crate::json::{distinctly, list, spelled};
use crate::output::{Output, print_lines};

pub struct Results {
    pub reductions: Vec<Statistic>,
    /// For each type of column.
    pub answers: Vec<Answers>,
    /// For each of those, its columns' places unless it has them all, and their number.
    pub places: Vec<(Option<Vec<usize>>, usize)>,
    pub names: Option<Words>,
    /// Those of the input's rows.
    pub labels: Option<Words>,
    pub groups: Option<Groups>,
    pub backend: Backend,
    pub seconds: f64,
}

pub struct Groups {
    pub keys: Keys,
    /// Each group's first row, and its number of rows.
    pub firsts: Vec<usize>,
    pub counts: Vec<usize>,
}

impl Results {
    pub fn deliver(&self, output: &Output) -> Result<()> {
        match &self.groups {
            Some(groups) => self.write_groups(groups, output)?,
            None => self.write_columns(output)?,
        }
        print_lines(output.json.then(|| self.json()))
    }

    fn width(&self) -> usize {
        self.places.iter().map(|(_, count)| count).sum()
    }

    fn answer(&self, column: usize, group: usize, reduction: Statistic) -> Option<Cell<'static>> {
        let mut parts = self.answers.iter().zip(&self.places);
        let (answers, column) = parts.find_map(|(answers, (places, _))| match places {
            Some(places) => Some((answers, places.binary_search(&column).ok()?)),
            None => Some((answers, column)),
        })?;
        answers.get(reduction, column, group)
    }

    fn cell(&self, column: usize, group: usize, reduction: Statistic) -> Cell<'static> {
        self.answer(column, group, reduction)
            .unwrap_or(Cell::Missing)
    }

    /// A row for each column, which except in `.npy` starts with any name that it has.
    fn write_columns(&self, output: &Output) -> Result<()> {
        let names = self.names.as_ref().filter(|_| output.holds_words());
        let corner = names.map(|_| "column".to_owned());
        let header = corner
            .into_iter()
            .chain(self.reductions.iter().map(Statistic::to_string))
            .collect();
        let before = usize::from(names.is_some());
        let cell = |row: usize, column: usize| match names {
            Some(names) if column == 0 => Cell::Word(&names[row]),
            _ => self.cell(row, 0, self.reductions[column - before]),
        };
        CellTable {
            rows: self.width(),
            width: before + self.reductions.len(),
            cell,
        }
        .write(output, Some(&header))
    }

    /// The number of values that each group has in a column, if that is the same for every column.
    fn shared_counts(&self, groups: &Groups) -> Option<Vec<Cell<'static>>> {
        let of_group = |(group, &rows): (usize, &usize)| {
            let mut counts =
                (0..self.width()).map(|column| self.answer(column, group, Statistic::Count));
            let first = counts.next().unwrap_or(Some((rows as u64).into()))?;
            counts.all(|count| count == Some(first)).then_some(first)
        };
        groups.counts.iter().enumerate().map(of_group).collect()
    }

    /// A row for each group: its keys, any count that the columns share, and then each column's other reductions.
    fn write_groups(&self, groups: &Groups, output: &Output) -> Result<()> {
        let Groups { keys, firsts, .. } = groups;
        let counts = self.shared_counts(groups);
        let (count, others): (Vec<Statistic>, Vec<_>) = self
            .reductions
            .iter()
            .partition(|&&reduction| reduction == Statistic::Count && counts.is_some());
        let counts = counts.unwrap_or_default();
        let (key_width, others) = (keys.cells.shape().1, &others);
        let of_column = |name: &[u8]| {
            Vec::from_iter(
                others
                    .iter()
                    .map(|reduction| [name, format!("_{reduction}").as_bytes()].concat()),
            )
        };
        let leading = keys
            .names
            .iter()
            .take(key_width)
            .chain(count.iter().map(|_| b"count".as_slice()));
        let header: Words = leading
            .map(<[u8]>::to_vec)
            .chain(keys.names.iter().skip(key_width).flat_map(of_column))
            .collect();
        let cell = |group: usize, column: usize| match column.checked_sub(key_width + count.len()) {
            Some(place) => self.cell(place / others.len(), group, others[place % others.len()]),
            None if column == key_width => counts[group],
            None if output.is_text() => keys.cells.written(firsts[group], column),
            None if output.is_parquet() => keys.cells.stored(firsts[group], column),
            None => keys.cells.cell(firsts[group], column),
        };
        let types = (0..key_width).map(|column| keys.cells.column_type(column));
        let types = types.chain(count.iter().map(|_| ColumnType::of::<i64>()));
        CellTable {
            rows: firsts.len(),
            width: header.len(),
            cell,
        }
        .write_typed(output, Some(&header), types)
    }

    /// Put together as text, as `serde_json`'s values have no integers of 128 bits.
    fn json(&self) -> String {
        let mut fields = vec![
            (
                "device".to_owned(),
                json!(self.backend.to_string()).to_string(),
            ),
            ("seconds".into(), json!(self.seconds).to_string()),
        ];
        if let Some(names) = &self.names {
            let names = distinctly(names.iter().map(|name| Some(Cell::Word(name))));
            fields.push(("columns".into(), list(names.into_iter())));
        }
        if let Some(Groups { keys, firsts, .. }) = &self.groups {
            let of_column = |column| {
                let key = |&row| {
                    (!keys.cells.is_missing(row, column)).then(|| keys.cells.cell(row, column))
                };
                distinctly(firsts.iter().map(key))
            };
            let mut columns = Vec::from_iter((0..keys.cells.shape().1).map(of_column));
            let of_group = |group: usize| {
                list(
                    columns
                        .iter_mut()
                        .map(|keys| std::mem::take(&mut keys[group])),
                )
            };
            fields.extend([
                ("groups".into(), firsts.len().to_string()),
                ("keys".into(), list((0..firsts.len()).map(of_group))),
            ]);
        }
        for &reduction in &self.reductions {
            let answer = |column, group| self.answer(column, group, reduction);
            let groups = self
                .groups
                .as_ref()
                .filter(|_| reduction == Statistic::Count);
            let lists = match groups.and_then(|groups| self.shared_counts(groups)) {
                Some(counts) => list(counts.into_iter().map(Some).map(spelled)),
                None => self.lists(answer),
            };
            fields.push((reduction.to_string(), lists));
            if let (Statistic::ArgMin | Statistic::ArgMax, Some(labels)) = (reduction, &self.labels)
            {
                let label = |column, group| match answer(column, group)? {
                    Cell::Integer(row) => Some(Cell::Word(&labels[row as usize])),
                    _ => None,
                };
                fields.push((format!("{reduction}_labels"), self.lists(label)));
            }
        }
        fields.sort();
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, value)| format!("\"{name}\":{value}"))
            .collect();
        format!("{{{}}}", fields.join(","))
    }

    /// A value for each column; or with keys, such a list for each group.
    fn lists<'c>(&self, value: impl Fn(usize, usize) -> Option<Cell<'c>>) -> String {
        let of_group = |group| list((0..self.width()).map(|column| spelled(value(column, group))));
        match &self.groups {
            Some(groups) => list((0..groups.firsts.len()).map(of_group)),
            None => of_group(0),
        }
    }
}
