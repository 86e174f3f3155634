//! `unique` and `columns` on Arrow tables. Whatever is one of the table's own cells comes back as its place.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::Field;
use pyo3::prelude::*;
use tuplewise::reductions::{Answer, Statistic};
use tuplewise::{Columns, ColumnsByKey, Distinct, Element, MixedTable, Table, Unique};

use super::{With, statistics};
use crate::arrow::cells::{Cells, Keep, with_cells};
use crate::arrow::{ArrowTable, Column};
use crate::dlpack::DataType;
use crate::errors::{Failure, Result};
use crate::output::{Output, Tables};
use crate::running::{Call, Running};

/// The keys, and whether their groups are sorted, or consecutive.
#[derive(FromPyObject)]
pub struct By(Py<ArrowTable>, bool, bool);

/// The first row of each group; and then the index, the inverse and the counts.
#[pyfunction]
pub fn unique_in_table(
    python: Python,
    running: Running,
    by: By,
) -> Result<(ArrowTable, Vec<Output>)> {
    running.run(python, by.0.get().size(), |call| {
        let found = by.groups(call, true)?;
        let lists = [found.index, found.inverse, found.counts].map(Option::unwrap_or_default);
        let output = |list: &Vec<usize>| call.values(list, DataType::I64, 1);
        let outputs = lists.iter().map(output).collect::<Result<_>>()?;
        Ok((ArrowTable::of_places(&lists[0])?, outputs))
    })
}

impl By {
    /// Nulls are equal, and come last.
    fn groups(&self, call: &Call, with_counts: bool) -> Result<Distinct<MixedTable<'static>>> {
        let (table, &Self(_, sorted, consecutive)) = (self.0.get(), self);
        let keep = if sorted { Keep::Order } else { Keep::Equality };
        let mut columns = Vec::new();
        for column in table.columns() {
            let mut cells = column.cells(call.device, keep)?;
            if let Some(nulls) = column.nulls() {
                let are_null = nulls.iter().map(|is_valid| u32::from(!is_valid));
                columns.push(Cells::Codes(are_null.collect()));
                cells = with_cells!(cells, |numbers, same| same(zero_at(&nulls, &numbers)));
            }
            columns.push(cells);
        }
        if columns.is_empty() {
            columns.push(Cells::Codes(vec![0; table.rows()].into()));
        }
        let keys = columns.iter().fold(MixedTable::new(), |keys, cells| {
            with_cells!(cells, |numbers, _same| keys.with(&numbers[..]))
        });
        let job = (call.device.unique(&keys))
            .when(sorted, Unique::sorted)
            .when(consecutive, Unique::consecutive)
            .when(with_counts, Unique::with_counts);
        Ok(job
            .with_index()
            .with_inverse()
            .progress(call.progress)
            .run()?)
    }
}

fn zero_at<T: ArrowNativeType>(nulls: &NullBuffer, numbers: &[T]) -> ScalarBuffer<T> {
    let cells = numbers.iter().zip(nulls);
    cells
        .map(|(&number, is_valid)| if is_valid { number } else { T::default() })
        .collect()
}

/// A reduction's results, with the numbers of the columns that it has a meaning for.
type Reduced = (Vec<usize>, ArrowTable);

/// Those of each reduction, which is no min or max; and the first row of each group.
#[pyfunction]
pub fn columns_of_table(
    python: Python,
    running: Running,
    values: &ArrowTable,
    by: Option<By>,
    reduce: Vec<String>,
    ddof: u64,
    skip_nan: bool,
) -> Result<(Vec<Reduced>, ArrowTable)> {
    let size = values.size() + by.as_ref().map_or(0.0, |by| by.0.get().size());
    running.run(python, size, |call| {
        let (reductions, columns) = (statistics(&reduce)?, Vec::from_iter(values.columns()));
        if let Some(keys) = by
            .as_ref()
            .map(|by| by.0.get().rows())
            .filter(|&keys| keys != values.rows())
        {
            let message = format!("by has {keys} keys for {} rows", values.rows());
            return Err(Failure::invalid(message));
        }
        let parts = Part::all(call, &columns, &reductions)?;
        let groups = by.as_ref().map(|by| by.groups(call, false)).transpose()?;
        let (firsts, inverse) = groups.and_then(|it| it.index.zip(it.inverse)).unzip();
        let job = Job {
            call,
            groups: inverse.as_deref(),
            sorted: by.is_some_and(|By(_, sorted, _)| sorted),
            ddof,
            skip_nan,
        };
        let mut results = vec![vec![None; columns.len()]; reductions.len()];
        for part in parts {
            for (statistic, arrays) in part.statistics.iter().zip(job.reduce(&part)?) {
                let asking = results.iter_mut().zip(&reductions);
                for (results, _) in asking.filter(|(_, asked)| *asked == statistic) {
                    for (&column, array) in part.columns.iter().zip(&arrays) {
                        results[column] = Some(array.clone());
                    }
                }
            }
        }

        let rows = firsts.as_ref().map_or(1, Vec::len);
        let table = |arrays: Vec<Option<ArrayRef>>| {
            let named = arrays
                .into_iter()
                .enumerate()
                .filter_map(|(number, array)| {
                    let (name, array) = (columns[number].field.name(), array?);
                    Some((
                        number,
                        (Field::new(name, array.data_type().clone(), true), array),
                    ))
                });
            let (numbers, named) = named.unzip();
            Ok((numbers, ArrowTable::of_columns(named, rows)?))
        };
        let tables = results.into_iter().map(table).collect::<Result<_>>()?;
        Ok((tables, ArrowTable::of_places(&firsts.unwrap_or_default())?))
    })
}

/// Columns whose numbers have one type, and take the same reductions.
struct Part {
    /// The first is the count.
    statistics: Vec<Statistic>,
    columns: Vec<usize>,
    cells: Vec<Cells>,
    validity: Vec<Option<Buffer>>,
}

impl Part {
    fn all(call: &Call, columns: &[Column], reductions: &[Statistic]) -> Result<Vec<Self>> {
        let others = reductions.iter().filter(|&&it| it != Statistic::Count);
        let (places, sums): (Vec<Statistic>, Vec<_>) = others.partition(|it| it.is_a_place());
        let mut parts = Vec::<Self>::new();
        for (number, column) in columns.iter().enumerate() {
            let sums = if column.has_values() { &sums[..] } else { &[] };
            let places = if column.has_order() { &places[..] } else { &[] };
            let passes = match (sums, places) {
                // `skip_nan` changes a count of floats.
                ([], []) if !column.has_floats() => vec![(Keep::Nothing, Vec::new())],
                ([], [_, ..]) => vec![(Keep::Order, places.into())],
                (_, [_, ..]) if column.values_lose_order() => {
                    vec![(Keep::Order, places.into()), (Keep::Values, sums.into())]
                }
                _ => vec![(Keep::Values, [sums, places].concat())],
            };
            for (keep, mut statistics) in passes {
                statistics.insert(0, Statistic::Count);
                let cells = column.cells(call.device, keep)?;
                let is_alike = |part: &Self| {
                    part.statistics == statistics
                        && discriminant(&part.cells[0]) == discriminant(&cells)
                };
                let place = parts.iter().position(is_alike).unwrap_or_else(|| {
                    parts.push(Self {
                        statistics,
                        columns: Vec::new(),
                        cells: Vec::new(),
                        validity: Vec::new(),
                    });
                    parts.len() - 1
                });
                let part = &mut parts[place];
                part.columns.push(number);
                part.cells.push(cells);
                part.validity
                    .push(column.nulls().map(|nulls| nulls.inner().sliced()));
            }
        }
        Ok(parts)
    }

    /// Its numbers have the type of these.
    fn table<T: Element + ArrowNativeType>(&self, _like: &[T]) -> Result<Table<'_, T>> {
        let columns = self.cells.iter();
        let columns =
            columns.map(|cells| with_cells!(cells, |it, _same| it.inner().typed_data::<T>()));
        let validity = self.validity.iter().map(Option::as_deref);
        Ok(Table::from_columns(columns)?.with_validity(validity)?)
    }
}

struct Job<'a> {
    call: &'a Call<'a>,
    /// That of each row.
    groups: Option<&'a [usize]>,
    sorted: bool,
    ddof: u64,
    skip_nan: bool,
}

impl Job<'_> {
    /// For each of the part's statistics, an array for each of its columns.
    fn reduce(&self, part: &Part) -> Result<Vec<Vec<ArrayRef>>> {
        with_cells!(&part.cells[0], |numbers, _same| {
            let job = (self.call.device.columns(part.table(numbers)?))
                .ddof(self.ddof)
                .when(self.skip_nan, Columns::skip_nan)
                .progress(self.call.progress);
            let statistics = part.statistics.clone();
            let tables = match self.groups {
                None => job.reduce_resident(statistics)?,
                Some(groups) => {
                    let job = job.by(groups).when(self.sorted, ColumnsByKey::sorted);
                    job.reduce_resident(statistics)?.values
                }
            };
            self.arrays(part, tables)
        })
    }

    /// A result without enough values is null.
    fn arrays<T: Element, S: Element + ArrowNativeType>(
        &self,
        part: &Part,
        tables: Vec<Tables<T, S>>,
    ) -> Result<Vec<Vec<ArrayRef>>> {
        let (width, mut counts, mut all) = (part.columns.len(), Vec::new(), Vec::new());
        for (&statistic, table) in part.statistics.iter().zip(tables) {
            let (cells, are_floats) = match table {
                Answer::Count(table) => {
                    counts = table.into_vec()?;
                    (Buffer::from_slice_ref(&counts), false)
                }
                Answer::Sum(table) => (
                    table.into_vec()?.into(),
                    matches!(part.cells[0], Cells::F64(_)),
                ),
                Answer::Real(table) => (table.into_vec()?.into(), true),
                Answer::Place(table) => {
                    let places = table.into_vec()?.into_iter();
                    (Buffer::from_iter(places.map(|place| place as u64)), false)
                }
                Answer::Value(_) => {
                    return Err(Failure::invalid("ask for the place of an extreme"));
                }
            };
            let too_few = match statistic {
                Statistic::Count | Statistic::Sum | Statistic::LogSumExp => None,
                Statistic::Var | Statistic::Std => Some(self.ddof),
                _ => Some(0),
            };
            let array = |column: usize| -> ArrayRef {
                let own = cells.typed_data::<u64>().iter().skip(column).step_by(width);
                let own = Buffer::from_iter(own.copied());
                let counts = counts.iter().skip(column).step_by(width);
                let nulls = too_few.map(|too_few| counts.map(|&count| count > too_few).collect());
                match are_floats {
                    true => Arc::new(Float64Array::new(own.into(), nulls)),
                    false => Arc::new(Int64Array::new(own.into(), nulls)),
                }
            };
            all.push((0..width).map(array).collect());
        }
        Ok(all)
    }
}
