//! `--by` and `--other-by`.

use std::path::Path;

use clap::Args;
use tuplewise::internal::MOST_KINDS;
use tuplewise::{Device, Float, Table};
use tuplewise_files::{Cell, ColumnType, FileFloat, Typed, counted};

use crate::failure::{Failure, Result, note};
use crate::lending::RowKeys;
use crate::sets::Sets;

#[derive(Args)]
#[group(skip)]
pub struct ByKind {
    /// A histogram for each pair of kinds, which are the words or numbers of this column or file. A column
    /// is also that of OTHER
    #[arg(long, value_name = "COL|FILE")]
    by: Option<String>,

    /// The kinds of OTHER, or "none". A set without kinds has the one kind 0
    #[arg(
        long,
        value_name = "COL|FILE",
        requires = "other",
        conflicts_with = "random"
    )]
    other_by: Option<String>,
}

impl ByKind {
    pub fn of_each_set(&self) -> [Option<&String>; 2] {
        let other = match &self.other_by {
            Some(item) => Some(item).filter(|item| *item != "none"),
            None => self.by.as_ref().filter(|_| !self.is_a_file()),
        };
        [self.by.as_ref(), other]
    }

    fn is_a_file(&self) -> bool {
        let path = self.by.as_deref().map(Path::new);
        path.is_some_and(|path| path == "-" || (path.exists() && !path.is_dir()))
    }

    /// The files that they are in, unless they turn out to be columns.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.of_each_set().into_iter().flatten().map(Path::new)
    }

    /// From the `cells` that were read with each set. `None` if neither has any.
    pub fn groups<T: Float + FileFloat>(
        &self,
        cells: [Option<Typed>; 2],
        sets: &Sets<T>,
    ) -> Result<Option<Groups>> {
        if let Some(other) = sets
            .other()
            .filter(|_| self.other_by.is_none() && self.is_a_file())
        {
            note(format_args!(
                "{}: its points are all of kind 0, since a file of kinds is for one set; --other-by gives theirs",
                other.name
            ));
        }
        let mut kinds = [None, None];
        for ((kinds, cells), set) in kinds.iter_mut().zip(cells).zip(sets.sides()) {
            *kinds = cells
                .map(|cells| Kinds::new(cells, &set.name))
                .transpose()?;
        }
        Ok(kinds.iter().any(Option::is_some).then_some(Groups {
            sets: kinds,
            is_within_a_set: sets.other().is_none(),
        }))
    }
}

/// Those of one set. The library knows each by its place in their sorted order.
struct Kinds {
    cells: Typed,
    /// The first row of each.
    firsts: Vec<usize>,
    /// Each row's place.
    places: Vec<i64>,
}

impl Kinds {
    fn new(cells: Typed, name: &str) -> Result<Self> {
        let failure = |problem: String| Failure::Job(format!("{name}: {problem}"));
        if let (_, width @ 2..) = cells.shape() {
            return Err(failure(format!(
                "the kinds must be one column, and are {width}"
            )));
        }
        let (cpu, mut keys) = (Device::cpu(), RowKeys::new(&cells, true));
        let table = keys.table()?;
        let found = cpu
            .unique(&table)
            .sorted()
            .with_index()
            .with_inverse()
            .run()?;
        let (firsts, places) = found.index.zip(found.inverse).unwrap_or_default();
        drop(table);
        drop(keys);

        let is_missing = |&&row: &&usize| match cells.cell(row, 0) {
            Cell::Word(word) => word.is_empty(),
            Cell::Single(value) => value.is_nan(),
            Cell::Double(value) => value.is_nan(),
            cell => cell == Cell::Missing,
        };
        if let Some(row) = firsts.iter().filter(is_missing).min() {
            return Err(failure(format!(
                "the kind of row {row} is missing; give every point a kind, or leave out the rows without one"
            )));
        } else if firsts.len() > MOST_KINDS {
            let [first, second] = [0, 1].map(|kind| cells.written(firsts[kind], 0).shown());
            return Err(failure(format!(
                "its points are of {}, such as {first} and {second}, and a histogram takes up to {MOST_KINDS}",
                counted(firsts.len(), "kind")
            )));
        }
        if let Some([first, later]) = cells.merged_spellings(&places, &firsts) {
            let (first, later) = (first.shown(), later.shown());
            note(format_args!("{name}: took {first} and {later} as one kind"));
        }
        let places = places.into_iter().map(|place| place as i64).collect();
        Ok(Self {
            cells,
            firsts,
            places,
        })
    }
}

/// How a result spells a kind.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// With the file's own digits.
    Text,
    Json,
    Parquet,
    /// A word becomes its place, as `.npy` holds none.
    Number,
}

/// The pairs of kinds, each of which has a histogram.
pub struct Groups {
    sets: [Option<Kinds>; 2],
    is_within_a_set: bool,
}

impl Groups {
    /// Those of a pair's `i`, for side 0, or of its `j`.
    fn kinds(&self, side: usize) -> Option<&Kinds> {
        self.sets[if self.is_within_a_set { 0 } else { side }].as_ref()
    }

    fn kind_count(&self, side: usize) -> usize {
        self.kinds(side).map_or(1, |kinds| kinds.firsts.len())
    }

    /// For each set that has kinds, those of its points.
    pub fn places(&self) -> [Option<Table<'_, i64>>; 2] {
        self.sets
            .each_ref()
            .map(|kinds| Some(Table::from(&kinds.as_ref()?.places[..])))
    }

    pub fn count(&self) -> usize {
        match [0, 1].map(|side| self.kind_count(side)) {
            [kinds, _] if self.is_within_a_set => kinds * (kinds + 1) / 2,
            [kinds, others] => kinds * others,
        }
    }

    /// The kinds of one side, by their places.
    pub fn spelled(&self, side: usize, spelling: Spelling) -> Vec<Cell<'_>> {
        let Some(Kinds { cells, firsts, .. }) = self.kinds(side) else {
            return vec![Cell::Integer(0)];
        };
        let spell = |(place, &row): (usize, &usize)| match (spelling, cells.cell(row, 0)) {
            (Spelling::Text, _) => cells.written(row, 0),
            (Spelling::Parquet, _) => cells.stored(row, 0),
            (Spelling::Number, Cell::Word(_)) => Cell::from(place as u64),
            (_, cell) => cell,
        };
        firsts.iter().enumerate().map(spell).collect()
    }

    pub fn column_type(&self, side: usize) -> ColumnType {
        self.kinds(side)
            .map_or(ColumnType::of::<i64>(), |kinds| kinds.cells.column_type(0))
    }

    /// For a result that has [numbers](Spelling::Number) in place of words.
    pub fn mention_numbered_words(&self) {
        const SHOWN: usize = 8;
        for (side, column) in ["first", "second"].into_iter().enumerate() {
            let kinds = self.spelled(side, Spelling::Json);
            if self.sets[side].is_none() || !matches!(kinds[..], [Cell::Word(_), ..]) {
                continue;
            }
            let shown = kinds.iter().enumerate().take(SHOWN);
            let shown = shown.map(|(place, kind)| format!("{place} for {}", kind.shown()));
            let more = (kinds.len() > SHOWN).then(|| "and so on in sorted order".to_owned());
            let whose = if self.is_within_a_set {
                "the".into()
            } else {
                format!("the {column} set's")
            };
            note(format_args!(
                "a .npy file holds no words, so {whose} kinds are numbered: {}",
                Vec::from_iter(shown.chain(more)).join(", ")
            ));
        }
    }
}
