//! What `columns` found, as a table and as JSON.

use serde_json::json;
use tuplewise::Backend;
use tuplewise::io::{Cell, Keys, Words};

use super::reduce::Answers;
use crate::cells::Cells;
use crate::failure::Result;
use crate::output::{Output, json_number, print_lines};
use crate::reducing::Reduction;

pub struct Results {
    pub reductions: Vec<Reduction>,
    pub columns: Vec<Answers>,
    pub names: Option<Words>,
    /// Those of the input's rows.
    pub labels: Option<Words>,
    /// The key columns, and each group's first row.
    pub groups: Option<(Keys, Vec<usize>)>,
    pub backend: Backend,
    pub seconds: f64,
}

impl Results {
    pub fn deliver(&self, output: &Output) -> Result<()> {
        match &self.groups {
            Some((keys, firsts)) => self.write_groups(keys, firsts, output)?,
            None => self.write_columns(output)?,
        }
        print_lines(output.json.then(|| self.json()))
    }

    fn answer(&self, column: usize, group: usize, reduction: usize) -> Option<Cell<'static>> {
        self.columns[column][group * self.reductions.len() + reduction]
    }

    /// In a table, no answer is NaN.
    fn cell(&self, column: usize, group: usize, reduction: usize) -> Cell<'static> {
        self.answer(column, group, reduction)
            .unwrap_or(Cell::Double(f64::NAN))
    }

    /// A row for each column, which in text starts with any name that it has.
    fn write_columns(&self, output: &Output) -> Result<()> {
        let names = self.names.as_ref().filter(|_| output.is_text());
        let corner = names.map(|_| "column".to_owned());
        let header = corner
            .into_iter()
            .chain(self.reductions.iter().map(Reduction::to_string))
            .collect();
        let before = usize::from(names.is_some());
        let cell = |row: usize, column: usize| match names {
            Some(names) if column == 0 => Cell::Word(&names[row]),
            _ => self.cell(row, 0, column - before),
        };
        Cells {
            rows: self.columns.len(),
            width: before + self.reductions.len(),
            cell,
        }
        .write(output, Some(&header))
    }

    /// A row for each group: its keys, and then each column's reductions.
    fn write_groups(&self, keys: &Keys, firsts: &[usize], output: &Output) -> Result<()> {
        let (before, each) = (keys.cells.shape().1, self.reductions.len());
        let of_column = |name: &[u8]| {
            let name = name.to_vec();
            self.reductions
                .iter()
                .map(move |reduction| [&name, format!("_{reduction}").as_bytes()].concat())
        };
        let key_names = keys.names.iter().take(before).map(<[u8]>::to_vec);
        let header: Words = key_names
            .chain(keys.names.iter().skip(before).flat_map(of_column))
            .collect();
        let cell = |group: usize, column: usize| match column.checked_sub(before) {
            None => keys.cells.cell(firsts[group], column),
            Some(place) => self.cell(place / each, group, place % each),
        };
        Cells {
            rows: firsts.len(),
            width: header.len(),
            cell,
        }
        .write(output, Some(&header))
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
            fields.push((
                "columns".into(),
                list(names.iter().map(|name| spelled(Some(Cell::Word(name))))),
            ));
        }
        if let Some((keys, firsts)) = &self.groups {
            let of_row = |&row| {
                list(
                    (0..keys.cells.shape().1)
                        .map(|column| spelled(Some(keys.cells.cell(row, column)))),
                )
            };
            fields.extend([
                ("groups".into(), firsts.len().to_string()),
                ("keys".into(), list(firsts.iter().map(of_row))),
            ]);
        }
        for (number, reduction) in self.reductions.iter().enumerate() {
            let answer = |column, group| self.answer(column, group, number);
            fields.push((reduction.to_string(), self.lists(answer)));
            if let (Reduction::Argmin | Reduction::Argmax, Some(labels)) = (reduction, &self.labels)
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
        let of_group =
            |group| list((0..self.columns.len()).map(|column| spelled(value(column, group))));
        match &self.groups {
            Some((_, firsts)) => list((0..firsts.len()).map(of_group)),
            None => of_group(0),
        }
    }
}

fn list(values: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(values).join(","))
}

fn spelled(cell: Option<Cell>) -> String {
    let value = match cell {
        None => json!(null),
        Some(Cell::Word(word)) => json!(String::from_utf8_lossy(word)),
        Some(Cell::Integer(value)) => return value.to_string(),
        Some(Cell::Single(value)) => json_number(value),
        Some(Cell::Double(value)) => json_number(value),
    };
    value.to_string()
}
