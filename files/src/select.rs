//! Which columns `--columns`, `--by`, `--labels`, `--weights` and `--batch` mean.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::{MAX_COLUMNS, Options, Result, Words, counted, quoted, refuse};

/// What the selected cells must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Floats,
    /// Integers among them stay exact.
    Numbers,
    /// Anything. The keys stay among them.
    Text,
}

impl Reading {
    /// Whether a column of values is left out if it turns out to hold words and no number.
    pub(super) fn leaves_out_words(self, options: &Options) -> bool {
        self == Self::Numbers && options.columns.is_empty()
    }

    /// Whether words can be data, besides the labels.
    pub(super) fn takes_words(self, options: &Options) -> bool {
        self == Self::Text || (self == Self::Numbers && !options.by.is_empty())
    }
}

/// The part that each column of a file plays.
pub(super) struct Selection {
    /// The columns of values. As runs, because an array may have millions.
    pub runs: Vec<Range<usize>>,
    pub reading: Reading,
    pub leaves_out_words: bool,
    /// Whether there are keys, among the columns or in a file of their own.
    pub is_keyed: bool,
    pub keys: Vec<usize>,
    /// The columns of [`Options::text`].
    pub as_written: BTreeSet<usize>,
    /// The appended columns that could hold words, whose text is kept too.
    pub worded: Vec<usize>,
    pub labels: Option<usize>,
    /// `None` also when the weights are in a file of their own.
    pub weights: Option<usize>,
    /// The same for the rows' systems.
    pub batch: Option<usize>,
    /// The columns that were left out as empty, and must stay so.
    pub blanks: Vec<usize>,
    pub notes: Vec<String>,
}

/// The columns that there are to choose from.
pub(super) struct Choices<'a> {
    pub width: usize,
    pub names: Option<&'a Words>,
    /// The columns that the file's form says are row names.
    pub row_names: &'a [usize],
    /// How it says so, for a note.
    pub why_row_names: &'a str,
    /// The columns that are no values unless they are chosen.
    pub identifiers: &'a [usize],
    /// The columns that seem to hold nothing.
    pub blanks: &'a [usize],
}

impl Selection {
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.runs.iter().cloned().flatten()
    }

    /// Adds [`Options::appended`]. That comes last, so that it changes no guess.
    pub(super) fn append(&mut self, columns: &[usize]) {
        for &column in columns {
            push_run(&mut self.runs, column..column + 1, &BTreeSet::new());
        }
    }

    /// Takes these columns out of the values.
    pub(super) fn remove(&mut self, columns: &[usize]) {
        let columns = columns.iter().copied().collect();
        for run in std::mem::take(&mut self.runs) {
            push_run(&mut self.runs, run, &columns);
        }
    }

    /// The columns whose cells must be numbers.
    pub(super) fn numbers(&self) -> impl Iterator<Item = usize> + Clone {
        self.columns().filter(|_| self.reading != Reading::Text)
    }

    /// The columns whose cells can be anything, ascending.
    pub(super) fn texts(&self) -> Vec<usize> {
        let values = self.columns().filter(|_| self.reading == Reading::Text);
        let others = (self.keys.iter().chain(&self.worded).copied()).chain(self.batch);
        Vec::from_iter(BTreeSet::from_iter(values.chain(others)))
    }

    /// As [`Keys::names`](super::Keys::names).
    pub(super) fn names_with_keys(&self, header: Option<&Words>) -> Words {
        let name = |column: usize| match header {
            Some(names) if !names[column].is_empty() => names[column].to_vec(),
            _ => format!("c{column}").into_bytes(),
        };
        self.keys
            .iter()
            .copied()
            .chain(self.columns())
            .map(name)
            .collect()
    }
}

impl Choices<'_> {
    /// Columns of which nothing is known but their number.
    pub(super) fn numbered(width: usize) -> Self {
        Self {
            width,
            names: None,
            row_names: &[],
            why_row_names: "having no name in the header",
            identifiers: &[],
            blanks: &[],
        }
    }

    pub(super) fn select(&self, options: &Options, reading: Reading) -> Result<Selection> {
        let mut notes = Vec::new();
        let labels = options.labels.as_deref();
        let labels = labels.map(|item| self.find(item, &mut notes)).transpose()?;
        let weights =
            self.find_unless_a_file("the weights", &options.weights, options, &mut notes)?;
        let batch =
            self.find_unless_a_file("the batch's labels", &options.batch, options, &mut notes)?;
        // Beside floats, the keys are the points' kinds.
        let are_kinds = reading == Reading::Floats;
        if !options.by.is_empty() && options.transpose && !are_kinds {
            refuse!("with --transpose a column is a row, so --by cannot name one");
        }
        let keys = match &options.by[..] {
            [item] if self.range(item.trim())?.is_none() => {
                let item = Some(item.trim().to_owned());
                let what = if are_kinds { "the kinds" } else { "the keys" };
                Vec::from_iter(self.find_unless_a_file(what, &item, options, &mut notes)?)
            }
            items => self.find_all("--by", items, &mut notes)?,
        };
        let is_keyed = !options.by.is_empty();
        let as_written = match is_keyed && keys.is_empty() {
            // They are columns of the file of keys.
            true => BTreeSet::new(),
            false => BTreeSet::from_iter(self.find_all("--text", &options.text, &mut notes)?),
        };
        let key_set = BTreeSet::from_iter(keys.iter().copied());
        if let Some(column) = as_written
            .difference(&key_set)
            .next()
            .filter(|_| reading != Reading::Text)
        {
            refuse!("--text gives column {column}, which is not among the keys of --by");
        }

        let has_role = |column: &usize| {
            [labels, weights, batch].contains(&Some(*column))
                || (are_kinds && key_set.contains(column))
        };
        let without_role = |columns: &[usize]| -> Vec<usize> {
            let columns = columns.iter().copied();
            columns.filter(|column| !has_role(column)).collect()
        };
        let (row_names, mut blanks) = (without_role(self.row_names), Vec::new());
        let mut set_aside: BTreeSet<usize> =
            [labels, weights, batch].into_iter().flatten().collect();
        set_aside.extend(&row_names);
        set_aside.extend(keys.iter().filter(|_| reading != Reading::Text));
        let mut runs = Vec::new();
        let mut passes_row_names = options.columns.is_empty();
        if options.columns.is_empty() {
            blanks = without_role(self.blanks);
            blanks.retain(|column| !key_set.contains(column));
            set_aside.extend(&blanks);
            let identifiers = without_role(self.identifiers);
            if !identifiers.is_empty() {
                let shown = named_columns(&identifiers, self.names);
                if set_aside.len() + identifiers.len() < self.width {
                    notes.push(format!(
                        "left {shown} out of the coordinates, as identifying the rows; --columns chooses others"
                    ));
                    set_aside.extend(identifiers);
                } else {
                    notes.push(format!("took {shown} as coordinates, for want of others"));
                }
            }
            push_run(&mut runs, 0..self.width, &set_aside);
        }
        for item in options.columns.iter().map(|item| item.trim()) {
            if let Some(range) = self.range(item)? {
                passes_row_names |= row_names.last().is_some_and(|&last| range.start <= last);
                push_run(&mut runs, range, &set_aside);
                continue;
            }
            let column = self.find(item, &mut notes)?;
            if has_role(&column) {
                let role = if labels == Some(column) {
                    "labels"
                } else if batch == Some(column) {
                    "batch"
                } else if weights == Some(column) {
                    "weights"
                } else {
                    "kinds"
                };
                let item = quoted(item.as_bytes());
                refuse!("column {item} holds the {role}; leave it out of --columns");
            }
            push_run(&mut runs, column..column + 1, &BTreeSet::new());
        }
        if !is_keyed || !runs.is_empty() {
            self.check(&runs)?;
        }

        if passes_row_names && !row_names.is_empty() {
            notes.push(format!(
                "took {} as row names, {}; --labels and --columns settle it",
                named_columns(&row_names, None),
                self.why_row_names
            ));
        }
        if !blanks.is_empty() {
            notes.push(format!(
                "left out the empty {}",
                named_columns(&blanks, None)
            ));
        }
        // Naming such a column among the values overrules the guess that it holds labels.
        let implied = row_names.last().copied();
        let implied = implied.filter(|column| !runs.iter().any(|run| run.contains(column)));
        Ok(Selection {
            runs,
            reading,
            leaves_out_words: reading.leaves_out_words(options),
            is_keyed,
            keys,
            as_written,
            worded: Vec::new(),
            labels: labels.or(implied),
            weights,
            batch,
            blanks,
            notes,
        })
    }

    fn check(&self, runs: &[Range<usize>]) -> Result<()> {
        if runs.is_empty() && self.width > 0 {
            let width = self.width;
            refuse!("no column is left for the values, of the {width} in the table");
        }
        let mut sorted = runs.to_vec();
        sorted.sort_unstable_by_key(|run| run.start);
        if let Some(pair) = sorted.windows(2).find(|pair| pair[1].start < pair[0].end) {
            refuse!("--columns gives column {} twice", pair[1].start);
        }
        Ok(())
    }

    /// The columns that an option lists.
    fn find_all(
        &self,
        option: &str,
        items: &[String],
        notes: &mut Vec<String>,
    ) -> Result<Vec<usize>> {
        let (mut keys, mut seen) = (Vec::new(), BTreeSet::new());
        for item in items.iter().map(|item| item.trim()) {
            let run = match self.range(item)? {
                Some(run) => run,
                None => self.find(item, notes).map(|column| column..column + 1)?,
            };
            if run.len() > MAX_COLUMNS - keys.len() {
                refuse!("{option} gives more than the limit of {MAX_COLUMNS} columns");
            }
            if let Some(column) = run.clone().find(|&column| !seen.insert(column)) {
                refuse!("{option} gives column {column} twice");
            }
            keys.extend(run);
        }
        Ok(keys)
    }

    /// The column of an option that can also name a file, which holds `what`.
    fn find_unless_a_file(
        &self,
        what: &str,
        item: &Option<String>,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Option<usize>> {
        let Some(item) = item else {
            return Ok(None);
        };
        let path = Path::new(item);
        match self.find(item, notes) {
            Ok(_) if options.transpose => {
                refuse!("with --transpose a column is a point, so {what} must come from a file")
            }
            Ok(column) => Ok(Some(column)),
            Err(_) if item == "-" || (path.exists() && !path.is_dir()) => Ok(None),
            Err(error) => refuse!("{what} are neither a file nor a column: {error}"),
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
    pub(super) fn named(&self, item: &str) -> Vec<usize> {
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
fn push_run(runs: &mut Vec<Range<usize>>, run: Range<usize>, except: &BTreeSet<usize>) {
    let mut start = run.start;
    for end in except.range(run.clone()).copied().chain([run.end]) {
        match runs.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ if start < end => runs.push(start..end),
            _ => {}
        }
        start = end.saturating_add(1);
    }
}

/// Whether a header's cell is this name, in any letter case.
pub(super) fn is_named(cell: &[u8], name: &str) -> bool {
    String::from_utf8_lossy(cell).to_lowercase() == name.trim().to_lowercase()
}

/// The first few names, for a message.
pub(super) fn list(names: &Words) -> String {
    first_few(names.iter().map(quoted), names.len())
}

/// Such as `column 0` or `columns "x", "y"`.
pub(super) fn named_columns(columns: &[usize], names: Option<&Words>) -> String {
    let noun = if columns.len() == 1 {
        "column"
    } else {
        "columns"
    };
    let name = |&column: &usize| match names {
        Some(names) if !names[column].is_empty() => quoted(&names[column]),
        _ => column.to_string(),
    };
    let shown = first_few(columns.iter().map(name), columns.len());
    format!("{noun} {shown}")
}

pub(super) fn first_few(items: impl Iterator<Item = String>, count: usize) -> String {
    const SHOWN: usize = 8;
    let more = (count > SHOWN).then(|| format!("and {} more", count - SHOWN));
    items.take(SHOWN).chain(more).collect::<Vec<_>>().join(", ")
}
