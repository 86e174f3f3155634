//! Decodes fields into matrices and columns. Each group of rows goes straight to its place.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use bytemuck::Pod;

use super::Columnar;
use super::cells::{self, ColumnType, Kind};
use super::faults::corrupt;
use crate::memory::Expansion;
use crate::{
    Cell, Column, Error, MAX_COLUMNS, Presence, Result, Values, Words, check_mapped_files, counted,
    parallel, quoted, refuse,
};

/// A field to be decoded.
#[derive(Clone, Copy)]
pub(super) struct Chosen {
    pub field: usize,
    /// The length of its lists, or else 1.
    pub width: usize,
}

/// The numbers of some fields, row by row.
pub(super) struct Numbers<T> {
    pub values: Vec<T>,
    pub shape: (usize, usize),
    /// For each value, unless none is.
    pub is_null: Option<Vec<bool>>,
}

/// One reading of a file, whose results count against the memory limit together.
pub(super) struct Decoding<'a> {
    pub file: &'a Columnar,
    expansion: Expansion,
}

/// Takes a group's state, the row of the file at which some arrays start, and those arrays.
type Step<'a, S> = dyn Fn(&mut S, usize, &[&ArrayRef]) -> Result<()> + Sync + 'a;

impl<'a> Decoding<'a> {
    pub fn new(file: &'a Columnar) -> Self {
        let expansion = Expansion::of(file.file_bytes);
        Self { file, expansion }
    }

    /// Finds the width of each, and refuses a type that no job takes.
    pub fn choose(&self, fields: impl IntoIterator<Item = usize>) -> Result<Vec<Chosen>> {
        let mut total = 0_usize;
        let choose = |field| {
            let width = match self.file.data_type(field) {
                other if self.file.kind(field) == Kind::Unsupported => {
                    let shown = quoted(other.to_string().as_bytes());
                    let fault =
                        format!("has the unsupported type {shown}; leave it out with --columns");
                    return Err(self.file.fault(field, fault));
                }
                &DataType::FixedSizeList(_, width) => usize::try_from(width).map_err(corrupt)?,
                // Without a list to go by, it is a column of nulls.
                _ if self.file.is_list(field) => self.first_length(field)?.unwrap_or(1),
                _ => 1,
            };
            total = total.saturating_add(width);
            if width == 0 {
                return Err(self.file.fault(field, "starts with an empty list"));
            } else if total > MAX_COLUMNS {
                refuse!("with its lists' items, it passes the limit of {MAX_COLUMNS} columns");
            }
            Ok(Chosen { field, width })
        };
        fields.into_iter().map(choose).collect()
    }

    /// That of the first list that is not null.
    fn first_length(&self, field: usize) -> Result<Option<usize>> {
        let mut length = None;
        for decode in self.file.groups.decoders(&[field], &self.expansion)? {
            decode(&mut |arrays| {
                let (_, places) = cells::items(&arrays[0]);
                length = (0..arrays[0].len()).find_map(places).map(|it| it.len());
                Ok(length.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(())))
            })?;
            if length.is_some() {
                break;
            }
        }
        Ok(length)
    }

    /// Passes the arrays of the chosen fields to `step`, in their order, with the state of their group.
    fn scan<S: Send>(&self, chosen: &[Chosen], states: &mut [S], step: &Step<S>) -> Result<()> {
        let mut fields = Vec::from_iter(chosen.iter().map(|it| it.field));
        fields.sort_unstable();
        fields.dedup();
        if fields.is_empty() {
            return Ok(());
        }
        let place = |it: &Chosen| fields.partition_point(|&field| field < it.field);
        let places = Vec::from_iter(chosen.iter().map(place));
        let decoders = self.file.groups.decoders(&fields, &self.expansion)?;
        let mut end = 0;
        let spans = self.file.sizes.iter().map(|size| {
            end += size;
            end - size..end
        });
        let groups = decoders.into_iter().zip(states).zip(spans);
        let outcomes = parallel::map(groups, |((decode, state), mut rows)| {
            let miscounted = || corrupt("a column has more or fewer rows than the file claims");
            if rows.is_empty() {
                return Ok(());
            }
            decode(&mut |arrays| {
                let count = arrays[0].len();
                let is_even = arrays.iter().all(|array| array.len() == count);
                if arrays.len() != fields.len() || !is_even || count > rows.len() {
                    return Err(miscounted());
                }
                let arrays = Vec::from_iter(places.iter().map(|&place| &arrays[place]));
                step(state, rows.start, &arrays)?;
                rows.start += count;
                Ok(ControlFlow::Continue(()))
            })?;
            rows.is_empty().then_some(()).ok_or_else(miscounted)
        });
        check_mapped_files()?;
        outcomes.into_iter().collect()
    }

    /// `convert` takes a field's kind and a stored cell, which may be missing, and says why it cannot be a `T`.
    pub fn numbers<T: Pod + Send>(
        &self,
        chosen: &[Chosen],
        convert: impl Fn(Kind, Cell) -> std::result::Result<T, String> + Sync,
    ) -> Result<Numbers<T>> {
        let file = self.file;
        let width: usize = chosen.iter().map(|it| it.width).sum();
        let count = file.rows.saturating_mul(width);
        self.expansion
            .add(count.saturating_mul(size_of::<T>()) as u64)?;
        // Zeros come from the system untouched, so a false count of rows takes no memory.
        let too_many = |()| {
            Error(format!(
                "{} x {width} values do not fit in memory",
                file.rows
            ))
        };
        let mut values = bytemuck::try_zeroed_vec::<T>(count).map_err(too_many)?;
        let mut is_null = bytemuck::try_zeroed_vec::<bool>(count).map_err(too_many)?;
        let has_nulls = AtomicBool::new(false);

        let mut rest = (&mut values[..], &mut is_null[..]);
        let mut shares =
            Vec::from_iter(file.sizes.iter().map(|size| take(&mut rest, size * width)));
        self.scan(chosen, &mut shares, &|share, first_row, arrays| {
            let (values, is_null) = take(share, arrays[0].len() * width);
            let mut column = 0;
            for (
                &Chosen {
                    field,
                    width: length,
                },
                array,
            ) in chosen.iter().zip(arrays)
            {
                let ((cell, places), kind) = (cells::items(array), file.kind(field));
                for row in 0..array.len() {
                    let places = places(row);
                    if let Some(other) = places.as_ref().filter(|it| it.len() != length) {
                        return Err(file.fault(field, ragged(length, other.len(), first_row + row)));
                    }
                    for item in 0..length {
                        let place = row * width + column + item;
                        let cell =
                            (places.as_ref()).map_or(Cell::Missing, |it| cell(it.start + item));
                        if matches!(cell, Cell::Missing) {
                            is_null[place] = true;
                            has_nulls.store(true, Relaxed);
                        }
                        values[place] = convert(kind, cell).map_err(|fault| {
                            let name = quoted(&file.names[field]);
                            Error(format!("row {}, column {name}: {fault}", first_row + row))
                        })?;
                    }
                }
                column += length;
            }
            Ok(())
        })?;
        Ok(Numbers {
            values,
            shape: (file.rows, width),
            is_null: has_nulls.into_inner().then_some(is_null),
        })
    }

    /// A column for each field, or for each item of its lists, in its own type.
    pub fn columns(&self, chosen: &[Chosen]) -> Result<Vec<Column>> {
        let storage = |it: &Chosen| match self.file.kind(it.field) {
            Kind::Signed | Kind::Time => 0,
            Kind::Unsigned => 1,
            Kind::Single | Kind::Double => 2,
            Kind::Decimal(_) => 3,
            Kind::Words | Kind::Unsupported => 4,
        };
        let with =
            |wanted| Vec::from_iter(chosen.iter().copied().filter(|it| storage(it) == wanted));
        let mut stores = [
            self.numbers(&with(0), integer)?.split(Values::I64),
            self.numbers(&with(1), integer)?.split(Values::U64),
            self.numbers(&with(2), double)?.split(Values::F64),
            self.numbers(&with(3), integer)?.split(Values::I128),
            self.words(&with(4))?,
        ]
        .map(Vec::into_iter);

        let mut columns = Vec::new();
        for it @ &Chosen { field, width } in chosen {
            let name = self.file.schema.field(field).name().as_str().into();
            let list = self.file.is_list(field).then_some(name);
            for (item, mut column) in stores[storage(it)].by_ref().take(width).enumerate() {
                let origin = ColumnType {
                    list: list.clone().map(|name| (name, item)),
                    ..ColumnType::of_field(self.file.data_type(field))
                };
                if origin.has_spellings() {
                    column.spellings = Some(self.spelled(&column, &origin)?);
                }
                column.origin = Some(origin);
                columns.push(column);
            }
        }
        Ok(columns)
    }

    /// The text of each cell.
    pub fn spelled(&self, column: &Column, origin: &ColumnType) -> Result<Words> {
        let (mut words, mut text) = (Words::default(), Vec::new());
        for row in 0..column.len() {
            text.clear();
            origin.spell(column.stored(row), &mut text);
            (self.expansion).add((text.len() + size_of::<usize>()) as u64)?;
            words.push(&text);
        }
        Ok(words)
    }

    fn words(&self, chosen: &[Chosen]) -> Result<Vec<Column>> {
        let cells = self.file.rows.saturating_mul(chosen.len());
        (self.expansion).add(cells.saturating_mul(size_of::<usize>()) as u64)?;
        let empty = vec![(Words::default(), Vec::new()); chosen.len()];
        let mut groups = vec![empty.clone(); self.file.sizes.len()];
        self.scan(chosen, &mut groups, &|columns, _, arrays| {
            for ((words, presence), array) in columns.iter_mut().zip(arrays) {
                let cell = cells::stored(array);
                let word = |row| match cell(row) {
                    Cell::Word(word) => (word, Presence::Present),
                    _ => (&b""[..], Presence::Null),
                };
                let cells = (0..array.len()).map(word);
                (self.expansion).add(cells.clone().map(|(word, _)| word.len() as u64).sum())?;
                for (word, is_there) in cells {
                    words.push(word);
                    presence.push(is_there);
                }
            }
            Ok(())
        })?;
        let joined = groups.into_iter().reduce(|mut all, group| {
            for ((words, presence), more) in all.iter_mut().zip(group) {
                words.append(&more.0);
                presence.extend(more.1);
            }
            all
        });
        let column = |(words, presence)| with_presence(Values::Words(words), presence);
        Ok(joined.unwrap_or(empty).into_iter().map(column).collect())
    }
}

/// Splits so many places off the start of both.
fn take<'a, T>(
    (values, flags): &mut (&'a mut [T], &'a mut [bool]),
    count: usize,
) -> (&'a mut [T], &'a mut [bool]) {
    let both = (values.split_off_mut(..count)).zip(flags.split_off_mut(..count));
    both.expect("the rows have been counted")
}

#[cold]
fn ragged(first: usize, other: usize, row: usize) -> String {
    format!(
        "needs lists of one length, but the first has {} and that in row {row} has {other}; \
         --columns chooses others",
        counted(first, "item")
    )
}

fn with_presence(values: Values, presence: Vec<Presence>) -> Column {
    Column {
        values,
        presence: presence.contains(&Presence::Null).then_some(presence),
        ..Column::default()
    }
}

impl<T: Pod + Send + Sync> Numbers<T> {
    fn split(self, wrap: fn(Vec<T>) -> Values) -> Vec<Column> {
        let (rows, width) = self.shape;
        parallel::map(0..width, |column| {
            let places = (0..rows).map(|row| row * width + column);
            let presence = self.is_null.iter().flat_map(|is_null| {
                places.clone().map(|place| match is_null[place] {
                    true => Presence::Null,
                    false => Presence::Present,
                })
            });
            let values = places.clone().map(|place| self.values[place]).collect();
            with_presence(wrap(values), presence.collect())
        })
    }
}

/// A stored integer. A null is zero.
pub(super) fn integer<T: TryFrom<i128> + Default>(
    _: Kind,
    stored: Cell,
) -> std::result::Result<T, String> {
    match stored {
        Cell::Integer(value) => T::try_from(value).map_err(|_| format!("{value} is out of range")),
        _ => Ok(T::default()),
    }
}

/// The nearest to a number of any kind. A null is NaN.
pub(super) fn double(kind: Kind, stored: Cell) -> std::result::Result<f64, String> {
    Ok(kind.number(stored).to_f64())
}
