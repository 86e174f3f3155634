//! `--times` and `--derivative`, which each give one table.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use tuplewise::internal::{AnyTerm, split_side};
use tuplewise::reductions::{LogSumExp, Statistic};
use tuplewise::{By, Float, Pairs, Table};
use tuplewise_files::{Contents, FileFloat, Matrix, Options, Shape, Source, Value, Words, counted};

use crate::failure::{Failure, Result, note};
use crate::output::{Output, json_number, print_lines};
use crate::points::Points;
use crate::reducing::Reducing;
use crate::running::Watch;
use crate::sets::{Sets, is_lost};

#[derive(Args)]
#[group(skip)]
pub struct Operator {
    /// Multiply the matrix of the terms by this table, which has a row for each point of OTHER, or else of FILE
    ///
    /// Row i of the result sums term(i, j) times row j; within one set, over every j but i. With --reduce
    /// logsumexp it is the mean of the rows, each weighted by exp(term(i, j)).
    #[arg(long, value_name = "FILE", conflicts_with_all = ["gradient", "virial", "per_point"])]
    times: Option<PathBuf>,

    /// With --times or --per-point, also pair each point of one set with itself
    #[arg(long)]
    diagonal: bool,

    /// Give the derivative of the results' sum by: points, other, weights, other-weights, vectors, a parameter, or a
    /// column that the formula names besides the coordinates
    #[arg(long, value_name = "INPUT", conflicts_with_all = ["gradient", "virial"])]
    derivative: Option<String>,

    /// With --derivative, a factor for each result in that sum, as a table of their shape
    #[arg(long, value_name = "FILE", requires = "derivative")]
    upstream: Option<PathBuf>,
}

/// A table from a file of its own, with the file's name.
type Operand = (String, Contents<Matrix<f64>>);

/// The options, with their files read.
pub struct Operands<'a> {
    operator: &'a Operator,
    vectors: Option<Operand>,
    upstream: Option<Operand>,
    is_per_point: bool,
}

impl Operator {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.times
            .iter()
            .chain(&self.upstream)
            .map(PathBuf::as_path)
    }

    pub fn is_by_point(&self) -> bool {
        self.times.is_some()
    }

    pub fn is_a_derivative(&self) -> bool {
        self.derivative.is_some()
    }

    pub fn gives_a_table(&self) -> bool {
        self.is_by_point() || self.is_a_derivative()
    }

    pub fn check(&self, reducing: &Reducing, is_per_point: bool) -> Result<()> {
        if self.diagonal && !is_per_point && !self.is_by_point() {
            return Err(Failure::usage("--diagonal needs --times or --per-point"));
        }
        if self.gives_a_table()
            && !matches!(reducing.list()[..], [Statistic::Sum | Statistic::LogSumExp])
        {
            let option = if self.is_by_point() {
                "--times"
            } else {
                "--derivative"
            };
            return Err(Failure::Usage(format!(
                "with {option}, --reduce is either sum or logsumexp"
            )));
        }
        Ok(())
    }

    pub fn with_any_diagonal<'a, T: Float>(&self, job: Pairs<'a, T>) -> Pairs<'a, T> {
        if self.diagonal { job.diagonal() } else { job }
    }

    pub fn read<T: Float + FileFloat>(
        &self,
        points: &Points,
        sets: &Sets<T>,
        is_per_point: bool,
    ) -> Result<Operands<'_>> {
        let mut options = points.options_for_other_files();
        options.shows_rows = true;
        let [first, second] = sets.sides().map(|set| &set.contents);
        let read = |path: &Path, (rows, thing): (usize, &str), set| -> Result<Operand> {
            let (name, contents) = read_beside(path, &options, set)?;
            contents.notes.iter().for_each(note);
            match contents.values.shape().0 {
                found if found == rows => Ok((name, contents)),
                found => Err(Failure::Job(format!(
                    "{name}: it has {}, for {}",
                    counted(found, "row"),
                    counted(rows, thing)
                ))),
            }
        };
        let [rows, columns] = [first, second].map(|set| set.values.shape().0);
        let is_per_point = is_per_point || self.is_by_point();
        let results = match (is_per_point, &sets.batches) {
            (true, _) => (rows, "point"),
            (false, Some(_)) => (sets.system_count(), "system"),
            (false, None) => (1, "total"),
        };
        Ok(Operands {
            operator: self,
            vectors: self
                .times
                .as_ref()
                .map(|path| read(path, (columns, "point"), second))
                .transpose()?,
            upstream: self
                .upstream
                .as_ref()
                .map(|path| read(path, results, first))
                .transpose()?,
            is_per_point,
        })
    }
}

/// Reads a table whose rows may start with the labels of a set's points, as the command's own results do.
fn read_beside<V>(path: &Path, options: &Options, set: &Contents<V>) -> Result<Operand> {
    let source = Source::open(path)?;
    let (name, mut read) = (source.name().to_owned(), source.read_floats::<f64>(options));
    let Some(labels) = &set.labels else {
        return Ok((name, read?));
    };
    let sorted = |words: &Words| words.iter().map(<[u8]>::to_vec).collect::<BTreeSet<_>>();
    let has_them = |table: &Contents<_>| table.labels.as_ref().map(sorted) == Some(sorted(labels));
    let starts_alike = |names: &Words| names.iter().next() == Some(&set.corner);
    let may_have_them = read
        .as_ref()
        .map_or(true, |it| it.names.as_ref().is_some_and(starts_alike));
    if may_have_them && path.is_file() {
        let options = Options {
            labels: Some("0".into()),
            ..options.clone()
        };
        let labelled = Source::open(path)?.read_floats::<f64>(&options);
        read = labelled.ok().filter(has_them).map_or(read, Ok);
    }
    let contents = read?;
    if has_them(&contents)
        && contents.labels != set.labels
        && contents.values.shape().0 == labels.len()
    {
        return Err(Failure::Job(format!(
            "{name}: its rows have the points' labels in another order; sort them alike"
        )));
    }
    Ok((name, contents))
}

/// Its cells in the job's type, row by row, and its width.
fn rounded<T: Float + FileFloat>((name, contents): &Operand) -> Result<(Vec<T>, usize)> {
    if let Some(lost) = contents.values.iter().find(|&value| is_lost::<T>(value)) {
        return Err(Failure::OutOfRange(format!(
            "{name}: {} is outside the range of f32",
            lost.to_text()
        )));
    }
    Ok((
        contents.values.iter().map(T::rounded).collect(),
        contents.values.shape().1,
    ))
}

fn table<T: Float>((cells, width): &(Vec<T>, usize)) -> Result<Table<'_, T>> {
    Ok(Table::from_rows(cells, (*width).max(1))?)
}

impl Operands<'_> {
    fn by<T: Float + FileFloat>(&self, term: &AnyTerm, sets: &Sets<T>) -> Option<By<'_>> {
        let name = self.operator.derivative.as_deref()?;
        let formula = term.formula();
        // A bare name is the first set's column, unless the formula reads only the other's.
        let reads_first =
            formula.is_some_and(|it| it.names().any(|it| split_side(it) == Some((name, 0))));
        let (column, side) = split_side(name).unwrap_or((name, usize::from(!reads_first)));
        let column = formula.and_then(|formula| formula.column(column));
        Some(
            match (
                name,
                column.and_then(|it| it.checked_sub(sets.first().width())),
            ) {
                ("points", _) => By::Points,
                ("other", _) => By::Others,
                ("weights", _) => By::Weights,
                ("other-weights", _) => By::OtherWeights,
                ("vectors", _) => By::Vectors,
                (_, Some(number)) if side == 1 && sets.other().is_some() => {
                    By::OtherAttribute(number)
                }
                (_, Some(number)) => By::Attribute(number),
                (name, None) => By::Parameter(name),
            },
        )
    }

    /// A derivative of a log-sum-exp takes two jobs.
    pub fn compute<'a, T: Float + FileFloat>(
        &self,
        (term, is_exponential): (&AnyTerm, bool),
        sets: &Sets<T>,
        job: impl Fn() -> Result<Pairs<'a, T>>,
    ) -> Result<(Table<'static, T>, Watch)> {
        let vectors = self.vectors.as_ref().map(rounded::<T>).transpose()?;
        let (vectors, by) = (
            vectors.as_ref().map(table).transpose()?,
            self.by(term, sets),
        );
        let stem = |name| split_side(name).map(|it| it.0);
        if let (Some(By::Parameter(name)), Some(formula)) = (by, term.formula())
            && formula
                .names()
                .any(|read| stem(read) == stem(name).or(Some(name)))
        {
            return Err(Failure::Usage(format!(
                "{name} is a coordinate; --derivative points, or other, gives the derivatives by all of those"
            )));
        }
        let (mut watch, mut softmax, mut log_sums) = (Watch::new("pairs"), None, None);
        if is_exponential || by.is_none() {
            let job = job()?.progress(|progress| watch.update(progress));
            let table = match (vectors.clone(), is_exponential) {
                (Some(vectors), false) => Some(job.times(term, vectors)?),
                (Some(vectors), true) => Some(
                    softmax
                        .insert(job.softmax_times(term, vectors)?)
                        .means
                        .clone(),
                ),
                (None, _) => {
                    let each = if self.is_per_point {
                        job.per_point()
                    } else {
                        job.per_system()
                    };
                    log_sums = Some(each.reduce(term, LogSumExp)?);
                    None
                }
            };
            watch.clear_bar();
            if let (Some(table), None) = (table, by) {
                return Ok((table, watch));
            }
        }

        let results = match self.is_per_point {
            true => sets.first().contents.values.shape().0,
            false => sets.system_count(),
        };
        let width = vectors.as_ref().map_or(1, Table::width);
        let upstream = match &self.upstream {
            Some(upstream) => rounded::<T>(upstream)?,
            None => (vec![T::rounded(1.0); results * width], width),
        };
        let (mut watch, upstream) = (Watch::new("derivative"), table(&upstream)?);
        let pass = job()?
            .progress(|progress| watch.update(progress))
            .backward();
        let pass = match vectors {
            Some(vectors) => pass.times(vectors, upstream),
            None if self.is_per_point => pass.per_point(upstream),
            None => pass.per_system(upstream),
        };
        let pass = match (&softmax, &log_sums) {
            (Some(softmax), _) => pass.softmax(softmax),
            (_, Some(log_sums)) => pass.log_sum_exp(log_sums),
            _ => pass,
        };
        let table = pass.derivatives(term, by.as_slice())?.remove(0);
        watch.clear_bar();
        Ok((table, watch))
    }

    pub fn deliver<T: Float + FileFloat>(
        &self,
        (table, term): (Table<T>, &AnyTerm),
        watch: Watch,
        sets: &Sets<T>,
        output: &Output,
    ) -> Result<()> {
        let [first, second] = sets.sides().map(|set| &set.contents);
        let of_vectors = self.vectors.as_ref().and_then(|(_, it)| it.names.as_ref());
        let by = self.by(term, sets);
        let (set, names) = match by {
            None => (Some(first), of_vectors),
            Some(By::Points) => (Some(first), first.names.as_ref()),
            Some(By::Others) => (Some(second), second.names.as_ref()),
            Some(By::Vectors) => (Some(second), of_vectors),
            Some(By::Weights | By::Attribute(_)) => (Some(first), None),
            Some(By::OtherWeights | By::OtherAttribute(_)) => (Some(second), None),
            Some(_) => (None, None),
        };
        let labels = set.and_then(|set| set.labels.as_ref());
        let corner = set
            .filter(|_| labels.is_some())
            .map(|set| set.corner.as_slice());
        let (rows, width) = (table.rows(), table.width());
        let header = output.header(corner, names, width);
        let cells = table.into_vec()?;
        if let Some(mut writer) = output.table(Shape::Table(rows as u64, width), header.as_ref())? {
            (writer.write_labelled(rows, labels, &cells))
                .and_then(|()| writer.finish())
                .map_err(|error| output.failure(&error))?;
        }
        let mut report = watch.report();
        report["shape"] = json!([rows, width]);
        if let Some(By::Parameter(_)) = by {
            report["derivative"] = json_number(cells[0]);
        }
        print_lines(output.json.then(|| report.to_string()))
    }
}
