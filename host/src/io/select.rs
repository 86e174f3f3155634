//! Which columns `--columns`, `--labels` and `--weights` mean.

use std::ops::Range;
use std::path::Path;

use super::{Options, Result, Words, counted, quoted, refuse};

/// The part that each column of a file plays.
pub(super) struct Selection {
    /// The columns of values. As runs, because an array may have millions.
    pub runs: Vec<Range<usize>>,
    pub labels: Option<usize>,
    /// `None` also when the weights are in a file of their own.
    pub weights: Option<usize>,
    pub notes: Vec<String>,
}

/// The columns that there are to choose from.
pub(super) struct Choices<'a> {
    pub width: usize,
    pub names: Option<&'a Words>,
    /// Whether the file's form says that column 0 names the rows.
    pub implied_labels: bool,
}

impl Selection {
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.runs.iter().cloned().flatten()
    }
}

impl Choices<'_> {
    pub(super) fn select(&self, options: &Options) -> Result<Selection> {
        let mut notes = Vec::new();
        let labels = options
            .labels
            .as_deref()
            .map(|item| self.find(item, &mut notes))
            .transpose()?;
        let weights = match options.weights.as_deref() {
            Some(item) => self.find_weights(item, &mut notes)?,
            None => None,
        };
        if weights.is_some() && options.transpose {
            refuse!("with --transpose a column is a point, so the weights must come from a file");
        }

        let mut set_aside: Vec<usize> = labels.into_iter().chain(weights).collect();
        set_aside.extend(self.implied_labels.then_some(0));
        let mut runs = Vec::new();
        if options.columns.is_empty() {
            push_run(&mut runs, 0..self.width, &set_aside);
        }
        for item in options.columns.iter().map(|item| item.trim()) {
            if let Some(range) = self.range(item)? {
                push_run(&mut runs, range, &set_aside);
                continue;
            }
            let column = self.find(item, &mut notes)?;
            if [labels, weights].contains(&Some(column)) {
                let role = if labels == Some(column) {
                    "labels"
                } else {
                    "weights"
                };
                refuse!(
                    "column {} holds the {role}; leave it out of --columns",
                    quoted(item.as_bytes())
                );
            }
            push_run(&mut runs, column..column + 1, &[]);
        }
        if runs.is_empty() && self.width > 0 {
            refuse!(
                "no column is left for the values, of the {} in the table",
                self.width
            );
        }

        // Naming column 0 among the values overrules the guess that it holds labels.
        let implied =
            self.implied_labels && runs.iter().all(|run| run.start > 0) && weights != Some(0);
        Ok(Selection {
            runs,
            labels: labels.or(implied.then_some(0)),
            weights,
            notes,
        })
    }

    fn find_weights(&self, item: &str, notes: &mut Vec<String>) -> Result<Option<usize>> {
        let path = Path::new(item);
        match self.find(item, notes) {
            Ok(column) => Ok(Some(column)),
            Err(_) if item == "-" || (path.exists() && !path.is_dir()) => Ok(None),
            Err(error) => refuse!("the weights are neither a file nor a column: {error}"),
        }
    }

    /// The column with this number or, failing that, this name.
    fn find(&self, item: &str, notes: &mut Vec<String>) -> Result<usize> {
        let shown = quoted(item.as_bytes());
        let named = self.named(item);
        let number = item.trim().parse::<usize>().ok();
        if let Some(column) = number.filter(|&column| column < self.width) {
            if let Some(other) = named.iter().find(|&&other| other != column) {
                notes.push(format!(
                    "took {item} as a column's number; the column named {shown} is number {other}"
                ));
            }
            return Ok(column);
        }
        match (&named[..], number, self.names) {
            (&[column], ..) => Ok(column),
            ([first, second, ..], ..) => {
                refuse!("columns {first} and {second} are both named {shown}; give a number")
            }
            (_, Some(_), _) => refuse!("{}", self.out_of_range(item)),
            (_, _, Some(names)) => {
                refuse!("no column is named {shown}; the header has {}", list(names))
            }
            _ => refuse!(
                "no column is named {shown}, as there is no header; give a number, counting from 0"
            ),
        }
    }

    /// The columns with exactly this name, or else with it in any letter case.
    fn named(&self, item: &str) -> Vec<usize> {
        let matching = |matches: &dyn Fn(&[u8]) -> bool| -> Vec<usize> {
            let names = self.names.into_iter().flat_map(Words::iter).enumerate();
            names
                .filter(|(_, name)| matches(name))
                .map(|(column, _)| column)
                .collect()
        };
        let exact = matching(&|name| name == item.as_bytes());
        if exact.is_empty() {
            matching(&|name| is_named(name, item))
        } else {
            exact
        }
    }

    /// The columns of `A:B`, or `None` if the item is no range.
    fn range(&self, item: &str) -> Result<Option<Range<usize>>> {
        let bound = |text: &str, default| {
            if text.is_empty() {
                Some(default)
            } else {
                text.parse().ok()
            }
        };
        let range = item
            .split_once(':')
            .and_then(|(start, end)| Some(bound(start, 0)?..bound(end, self.width)?));
        match range {
            Some(_) if !self.named(item).is_empty() => Ok(None),
            Some(range) if range.end > self.width || range.start >= self.width => {
                refuse!("{}", self.out_of_range(item))
            }
            Some(range) if range.is_empty() => {
                refuse!("the range {item} is empty, since it leaves out its end")
            }
            range => Ok(range),
        }
    }

    fn out_of_range(&self, item: &str) -> String {
        format!(
            "column {item} is out of range: the table has {}, counted from 0",
            counted(self.width, "column")
        )
    }
}

/// Appends `run` less the columns in `except`, joining runs that touch.
fn push_run(runs: &mut Vec<Range<usize>>, run: Range<usize>, except: &[usize]) {
    if let Some(&gap) = except.iter().find(|column| run.contains(column)) {
        push_run(runs, run.start..gap, except);
        push_run(runs, gap + 1..run.end, except);
    } else if let Some(last) = runs.last_mut().filter(|last| last.end == run.start) {
        last.end = run.end;
    } else if !run.is_empty() {
        runs.push(run);
    }
}

/// Whether a header's cell is this name, in any letter case.
pub(super) fn is_named(cell: &[u8], name: &str) -> bool {
    String::from_utf8_lossy(cell).to_lowercase() == name.trim().to_lowercase()
}

/// The first few names, for a message.
pub(super) fn list(names: &Words) -> String {
    const SHOWN: usize = 8;
    let mut shown: Vec<String> = names.iter().take(SHOWN).map(quoted).collect();
    if names.len() > SHOWN {
        shown.push(format!("and {} more", names.len() - SHOWN));
    }
    shown.join(", ")
}
