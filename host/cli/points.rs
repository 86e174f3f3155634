//! The one or two sets of points that a job takes, from files or at random.

use std::path::{Path, PathBuf};

use clap::Args;
use tuplewise::{Float, Formula};
use tuplewise_files::{FileFloat, Options, Source};

use crate::batch::{Batches, Batching};
use crate::failure::Result;
use crate::formula::{PairFormula, Sides};
use crate::input::Input;
use crate::output::Output;
use crate::random::Random;
use crate::running::Precision;
use crate::set::Set;

#[derive(Args)]
#[group(skip)]
pub struct Points {
    /// Points, one a row: .npy, delimited text, XYZ, Parquet or Arrow, or - for standard input
    #[arg(required_unless_present = "random")]
    file: Option<PathBuf>,

    /// A second set. Each point of FILE is then paired with each of these
    other: Option<PathBuf>,

    #[command(flatten)]
    random: Random,

    #[command(flatten)]
    input: Input,
}

impl Points {
    /// Fails before any work if these files, and the job's `other_inputs`, do not go with the output.
    pub fn check<'a>(
        &'a self,
        other_inputs: impl IntoIterator<Item = &'a Path>,
        output: &Output,
    ) -> Result<()> {
        output.check(&Vec::from_iter(self.files().chain(other_inputs)))
    }

    /// The files, and the precision that suits their coordinates and the columns that a formula names.
    pub fn open(
        &self,
        roles: Roles,
        formula: Option<&PairFormula>,
    ) -> Result<(Vec<Source>, Precision)> {
        let mut sources = self
            .files()
            .map(Source::open)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        // With no files the points are random, and those are f32 too.
        let is_single = sources.iter_mut().enumerate().all(|(set, source)| {
            let mut options = self.options(set, roles);
            if let Some(formula) = formula.filter(|_| source.is_columnar() && !options.transpose) {
                options.mentioned = formula.header_names(self.sides(set));
                // Loading reports any fault.
                let outline = source.outline(&options).ok();
                let named = outline.and_then(|it| formula.locate("", &it, self.sides(set)).ok());
                options.appended = named.into_iter().flatten().flatten().collect();
            }
            source.is_single_precision(&options)
        });
        Ok((
            sources,
            if is_single {
                Precision::F32
            } else {
                Precision::F64
            },
        ))
    }

    fn sides(&self, set: usize) -> Sides {
        [set == 0, set == 1 || self.other.is_none()]
    }

    /// The options that give each of a set's columns its part.
    fn options(&self, set: usize, roles: Roles) -> Options {
        let Roles {
            weights,
            kinds,
            batching,
        } = roles;
        self.input.options(Options {
            weights: weights[set].cloned(),
            by: Vec::from_iter(kinds[set].cloned()),
            batch: batching.and_then(|batching| batching.of_each_set()[set].cloned()),
            takes_batches: batching.is_some(),
            ..Options::default()
        })
    }

    /// How to read the job's other files.
    pub fn options_for_other_files(&self) -> Options {
        self.input.options(Options::default()).for_other_files()
    }

    /// Whether any of the `sources` from [`Points::open`] is read as XYZ.
    pub fn has_xyz(&self, sources: &[Source]) -> bool {
        let options = self.input.options(Options::default());
        sources.iter().any(|source| source.is_xyz(&options))
    }

    /// Reads the `sources` from [`Points::open`], each with the columns or files of its `roles`, and
    /// with the columns that a formula names.
    pub fn load<T: Float + FileFloat>(
        &self,
        sources: Vec<Source>,
        roles: Roles,
        formula: Option<&PairFormula>,
        needs: Needs,
    ) -> Result<Loaded<T>> {
        let options = |set: usize| Options {
            most_rows: needs.most_rows,
            shows_rows: needs.shows_rows || formula.is_some_and(PairFormula::reads_row_numbers),
            exact_bits: needs
                .precision
                .is_none()
                .then_some(<T as FileFloat>::MANTISSA_DIGITS),
            ..self.options(set, roles)
        };
        let mut files = sources.into_iter().enumerate().map(|(set, source)| {
            let points = match needs.bits {
                true => Set::read_bits(source, &options(set)),
                false => Set::read(source, options(set), formula, self.sides(set)),
            };
            points?
                .with_systems(&options(set))?
                .with_kinds(&options(set))
        });
        let mut first = match self.random.shape {
            Some(shape) => {
                options(0).check_rows(shape.0)?;
                Set::random(shape, self.random.seed, &options(0))?
                    .named_in(formula, self.sides(0))?
                    .with_systems(&options(0))?
                    .with_kinds(&options(0))?
            }
            None => files.next().expect("FILE is required without --random")?,
        };
        let mut other = files.next().transpose()?;
        if let Some(other) = &other {
            first.check_matches(other)?;
        }
        let batches = Batches::of(&mut first, other.as_ref())?;
        let formulas = formula.map(|formula| {
            let mut sets = Vec::from_iter(std::iter::once(&mut first).chain(&mut other));
            let note = self.note_on_coordinates(formula, &sets);
            sets[0].contents.notes.extend(note);
            formula.bind(&mut sets)
        });
        Ok(Loaded {
            first,
            other,
            batches,
            formulas: formulas.unwrap_or_default(),
        })
    }

    fn note_on_coordinates<T: FileFloat>(
        &self,
        formula: &PairFormula,
        sets: &[&mut Set<T>],
    ) -> Option<String> {
        let note = formula.note_on_coordinates(sets)?;
        if self.file.is_none() || self.input.is_transposed() {
            return Some(note);
        }
        (!self.input.has_columns()).then(|| format!("{note}; --columns chooses others"))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.file.iter().chain(&self.other).map(PathBuf::as_path)
    }
}

/// The columns or files that say more of each set's points.
#[derive(Clone, Copy, Default)]
pub struct Roles<'a> {
    pub weights: [Option<&'a String>; 2],
    pub kinds: [Option<&'a String>; 2],
    /// `None` if the job takes no batch.
    pub batching: Option<&'a Batching>,
}

/// What a job asks of its points.
pub struct Needs {
    pub most_rows: Option<u32>,
    /// Whether the output has row numbers, or a row for each point.
    pub shows_rows: bool,
    /// That of `--precision`, without which no integer may be rounded.
    pub precision: Option<Precision>,
    /// Whether the files hold packed bits.
    pub bits: bool,
}

pub struct Loaded<T> {
    pub first: Set<T>,
    pub other: Option<Set<T>>,
    pub batches: Option<Batches>,
    /// With the names of the sets' coordinates and attributes.
    pub formulas: Vec<Formula>,
}
