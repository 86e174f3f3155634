//! One set of points, with the other columns that a formula reads.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use tuplewise::{Float, Table};
use tuplewise_files::{
    Contents, FileFloat, Matrix, Options, Outline, Source, Words, counted, read_keys, read_systems,
    read_weights,
};

use crate::failure::{Failure, Result};
use crate::formula::{NamedColumn, PairFormula, Sides};
use crate::lending;
use crate::random;

pub struct Set<T> {
    pub name: String,
    pub contents: Contents<Matrix<T>>,
    /// One for each column that a formula names, until [`PairFormula::bind`] sorts them out.
    pub named: Vec<Option<NamedColumn<T>>>,
    pub attributes: Vec<Vec<T>>,
    /// With `--bits`, these take the place of the values, which then have no columns.
    bits: Option<Arc<Matrix<u8>>>,
}

impl<T: Float + FileFloat> Set<T> {
    fn new(name: String, contents: Contents<Matrix<T>>) -> Self {
        Self {
            name,
            contents,
            named: Vec::new(),
            attributes: Vec::new(),
            bits: None,
        }
    }

    pub fn read(
        mut source: Source,
        mut options: Options,
        formula: Option<&PairFormula>,
        sides: Sides,
    ) -> Result<Self> {
        let name = source.name().to_owned();
        // What names a transposed table's coordinates is its labels, which come with its rows.
        let Some(formula) = formula.filter(|_| !options.transpose) else {
            return Self::new(name, source.read_floats(&options)?).named_in(formula, sides);
        };
        options.mentioned = formula.header_names(sides);
        let outline = source.outline(&options)?;
        let columns = formula.locate(&name, &outline, sides)?;

        let width = outline.selected().count();
        let mut place = |column: usize| {
            let mut read = outline.selected().chain(options.appended.iter().copied());
            let place = read.position(|other| other == column);
            drop(read);
            place.unwrap_or_else(|| {
                options.appended.push(column);
                width + options.appended.len() - 1
            })
        };
        let places = columns.iter().map(|column| column.map(&mut place));
        let places = places.collect();
        let compared = columns.iter().zip(formula.are_compared());
        options.compared = compared
            .filter_map(|(column, is)| column.filter(|_| is))
            .collect();
        let is_typed = source.is_columnar();
        let mut set = Self::new(name, source.read_floats(&options)?).split(width, places);
        for (column, cells) in std::mem::take(&mut set.contents.words) {
            let named = set.named.iter_mut().zip(&columns);
            for (named, _) in named.filter(|(_, it)| **it == Some(column)) {
                named
                    .iter_mut()
                    .for_each(|it| (it.cells, it.is_of_words) = (Some(cells.clone()), is_typed));
            }
        }
        Ok(set)
    }

    pub fn read_bits(source: Source, options: &Options) -> Result<Self> {
        let (name, mut bits) = (source.name().to_owned(), None);
        let contents = source.read_bytes(options)?.try_map(|bytes| {
            let rows = bytes.shape().0;
            bits = Some(Arc::new(bytes));
            Ok(Matrix::from_rows(Vec::new(), (rows, 0)))
        })?;
        Ok(Self {
            bits,
            ..Self::new(name, contents)
        })
    }

    /// For a set whose columns are all coordinates.
    pub fn named_in(self, formula: Option<&PairFormula>, sides: Sides) -> Result<Self> {
        let Some(formula) = formula else {
            return Ok(self);
        };
        let width = self.contents.values.shape().1;
        let outline = Outline::whole(width, self.contents.names.clone());
        let places = formula.locate(&self.name, &outline, sides)?;
        Ok(self.split(width, places))
    }

    /// Copies out the named columns, and leaves the first `width` as the coordinates.
    fn split(mut self, width: usize, places: Vec<Option<usize>>) -> Self {
        let Contents { values, names, .. } = &mut self.contents;
        let named = |place| NamedColumn {
            values: values.column(place),
            coordinate: (place < width).then_some(place),
            cells: None,
            is_of_words: false,
        };
        self.named = places.iter().map(|place| place.map(named)).collect();
        values.truncate_columns(width);
        *names = names.take().map(|names| names.iter().take(width).collect());
        self
    }

    pub fn random(shape: (usize, usize), seed: u64, options: &Options) -> Result<Self> {
        let weights = (options.weights.as_ref())
            .map(|path| read_weights(Path::new(path), shape.0, options))
            .transpose()?;
        let (weights, notes) = weights.map(|file| (file.values, file.notes)).unzip();
        let values = random::points(shape, seed)?;
        let contents = Contents {
            weights,
            notes: notes.unwrap_or_default(),
            ..Contents::bare(values)
        };
        Ok(Self::new("--random".into(), contents))
    }

    /// Reads the file of its rows' systems, unless the options' batch was a column.
    pub fn with_systems(mut self, options: &Options) -> Result<Self> {
        if let (Some(path), None) = (&options.batch, &self.contents.systems) {
            let file = read_systems(Path::new(path), self.contents.values.shape().0, options)?;
            self.contents.systems = Some(file.values);
            self.contents.notes.extend(file.notes);
        }
        Ok(self)
    }

    /// Reads the file of its rows' kinds, unless the options' `by` was a column.
    pub fn with_kinds(mut self, options: &Options) -> Result<Self> {
        if let ([path], None) = (&options.by[..], &self.contents.kinds) {
            let skipped = Some(self.contents.skipped).filter(|_| !options.transpose);
            let rows = (self.contents.values.shape().0, skipped.unwrap_or_default());
            let file = read_keys(Path::new(path.trim()), rows, options)?;
            self.contents.kinds = Some(file.values);
            self.contents.notes.extend(file.notes);
        }
        Ok(self)
    }

    /// A copy in f64, without the notes, systems, kinds and frames.
    pub fn widened(&self) -> Set<f64> {
        let Contents {
            values,
            names,
            labels,
            corner,
            weights,
            ..
        } = &self.contents;
        let values = Matrix::from_rows(values.iter().map(Into::into).collect(), values.shape());
        let contents = Contents {
            names: names.clone(),
            labels: labels.clone(),
            corner: corner.clone(),
            weights: weights.clone(),
            ..Contents::bare(values)
        };
        let widen = |column: &Vec<T>| column.iter().copied().map(Into::into).collect();
        Set {
            attributes: self.attributes.iter().map(widen).collect(),
            bits: self.bits.clone(),
            ..Set::new(self.name.clone(), contents)
        }
    }

    pub fn width(&self) -> usize {
        let of_bits = self.bits.as_ref().map(|bytes| bytes.shape());
        of_bits.unwrap_or(self.contents.values.shape()).1
    }

    /// A row's label, or else its number.
    pub fn name_of(&self, row: usize) -> Cow<'_, [u8]> {
        match &self.contents.labels {
            Some(labels) => labels[row].into(),
            None => row.to_string().into_bytes().into(),
        }
    }

    pub fn table(&self) -> Result<Table<'_, T>> {
        Ok(lending::table(&self.contents.values)?)
    }

    /// `None` unless it was read as bits.
    pub fn bit_table(&self) -> Result<Option<Table<'_, u8>>> {
        Ok(self.bits.as_deref().map(lending::table).transpose()?)
    }

    /// `None` if it has none.
    pub fn attribute_table(&self) -> Result<Option<Table<'_, T>>> {
        let columns = Some(&self.attributes).filter(|columns| !columns.is_empty());
        Ok(columns.map(Table::from_columns).transpose()?)
    }

    /// Coordinates are paired by position, which must not contradict the two headers.
    pub fn check_matches(&self, other: &Self) -> Result<()> {
        let [width, other_width] = [self, other].map(Self::width);
        if width != other_width {
            return Err(Failure::Job(format!(
                "the widths differ: {} has {} and {} has {other_width}; choose the coordinates \
                 with --columns",
                self.name,
                counted(width, "column"),
                other.name,
            )));
        }
        let folded = |names: &Words| {
            names
                .iter()
                .map(<[u8]>::to_ascii_lowercase)
                .collect::<Vec<_>>()
        };
        if let [Some(mut names), Some(mut others)] =
            [self, other].map(|set| set.contents.names.as_ref().map(folded))
            && names != others
        {
            names.sort_unstable();
            others.sort_unstable();
            if names == others {
                return Err(Failure::Job(format!(
                    "{} and {} name the same coordinates in different orders; give their names to \
                     --columns",
                    self.name, other.name
                )));
            }
        }
        Ok(())
    }
}
