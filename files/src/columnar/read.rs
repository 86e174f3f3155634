//! The ways to read a table of columns, which are those of text.

use std::collections::BTreeMap;

use bytemuck::Pod;

use super::Columnar;
use super::cells::Kind;
use super::values::{Chosen, Decoding, Numbers, double, integer};
use crate::array::to_float;
use crate::select::{Reading, Selection};
use crate::text::NumberReader;
use crate::{
    Array, Cell, Column, Contents, FileFloat, Guard, Keyed, Keys, Matrix, Options, Outline, Part,
    Result, Systems, Typed, Words, counted, parallel,
};

/// The fields that a job has chosen.
struct Plan<'a> {
    decoding: Decoding<'a>,
    options: &'a Options,
    selection: Selection,
    values: Vec<Chosen>,
}

impl Columnar {
    fn plan<'a>(&'a self, options: &'a Options, reading: Reading) -> Result<Plan<'a>> {
        let (selection, decoding) = (self.select(options, reading)?, Decoding::new(self));
        if !options.transpose {
            options.check_rows(self.rows)?;
        }
        let fields = selection.columns().chain(options.appended.iter().copied());
        if reading != Reading::Text {
            let remedy = "; choose others with --columns, or give it to --labels";
            (selection.columns()).try_for_each(|field| self.check_numbers(field, remedy))?;
            for &field in &options.appended {
                self.check_single(field, "a formula")?;
            }
        }
        Ok(Plan {
            values: decoding.choose(fields)?,
            decoding,
            options,
            selection,
        })
    }

    fn check_numbers(&self, field: usize, remedy: &str) -> Result<()> {
        let what = match self.kind(field) {
            Kind::Words => "text",
            Kind::Time => "dates or times",
            _ => return Ok(()),
        };
        Err(self.fault(field, format!("holds {what}, not numbers{remedy}")))
    }

    fn check_single(&self, field: usize, role: &str) -> Result<()> {
        match self.is_list(field) {
            true => Err(self.fault(
                field,
                format!("holds lists, and {role} can take only single values"),
            )),
            false => Ok(()),
        }
    }

    /// A name for each column of the values. The items of a list `v` are `v_0`, `v_1` and so on.
    fn names_of(&self, chosen: &[Chosen]) -> Words {
        let names = chosen.iter().flat_map(|&Chosen { field, width }| {
            (0..width).map(move |item| match self.is_list(field) {
                true => [&self.names[field], format!("_{item}").as_bytes()].concat(),
                false => self.names[field].to_vec(),
            })
        });
        names.collect()
    }

    /// The items of the selected lists follow the file's own columns.
    pub fn outline(&self, options: &Options) -> Result<Outline> {
        let (mut names, mut selected) = (self.names.clone(), Vec::new());
        for chosen in self.plan(options, Reading::Floats)?.values {
            if self.is_list(chosen.field) {
                selected.push(names.len()..names.len() + chosen.width);
                names.append(&self.names_of(&[chosen]));
            } else {
                selected.push(chosen.field..chosen.field + 1);
            }
        }
        Ok(Outline {
            width: names.len(),
            names: Some(names),
            selected,
        })
    }

    pub fn read_floats<T: FileFloat>(
        &self,
        options: &Options,
    ) -> Result<Contents<Keyed<Matrix<T>>>> {
        let mut plan = self.plan(options, Reading::Floats)?;
        let values = plan
            .floats(&plan.values.clone())?
            .transposed_if(options.transpose);
        let keys = plan.keys()?;
        let worded = (options.appended.iter()).filter(|&&field| !self.kind(field).is_number());
        let words = worded.map(|&field| Ok((field, plan.words(field, "a formula")?)));
        Ok(Contents {
            words: words.collect::<Result<_>>()?,
            ..plan.finish(Keyed { values, keys })?
        })
    }

    pub fn read_bytes(&self, options: &Options) -> Result<Contents<Matrix<u8>>> {
        let plan = self.plan(options, Reading::Floats)?;
        let byte = |kind: Kind, stored: Cell| match kind.number(stored).to_f64() {
            value if f64::from(value as u8) == value => Ok(value as u8),
            value => Err(format!(
                "packed bits are whole numbers from 0 to 255, and this is {value}"
            )),
        };
        let Numbers { values, shape, .. } = plan.decoding.numbers(&plan.values, byte)?;
        plan.finish(Matrix::from_rows(values, shape).transposed_if(options.transpose))
    }

    pub fn read_numbers(&self, options: &Options) -> Result<Contents<Keyed<Vec<Part>>>> {
        let mut plan = self.plan(options, Reading::Numbers)?;
        let (values, keys) = (plan.parts()?, plan.keys()?);
        plan.finish(Keyed { values, keys })
    }

    pub fn read_typed(&self, options: &Options) -> Result<Contents<Keyed<Typed>>> {
        let plan = self.plan(options, Reading::Text)?;
        let mut columns = plan.decoding.columns(&plan.values)?;
        if options.transpose {
            options.check_rows(columns.len())?;
            columns = transposed(&columns, self.rows);
        }
        let (values, keys) = (Typed::Columns(columns), plan.keys()?);
        plan.finish(Keyed { values, keys })
    }
}

/// A row can mix types, so it gets one as a column of text does.
fn transposed(columns: &[Column], rows: usize) -> Vec<Column> {
    let spell = |cell: Cell| match cell {
        Cell::Word(word) => word.to_vec(),
        number => {
            let mut text = Vec::new();
            number.push_text(&mut text, Guard::Off);
            text
        }
    };
    parallel::map(0..rows, |row| {
        let cells = Words::from_iter(columns.iter().map(|column| spell(column.written(row))));
        let options = Options {
            decimal: Some(b'.'),
            ..Options::default()
        };
        Column::from_cells(cells.iter(), &mut NumberReader::new(&options, b'\t')).0
    })
}

impl Plan<'_> {
    fn floats<T: FileFloat>(&mut self, chosen: &[Chosen]) -> Result<Matrix<T>> {
        let exact_bits = self.options.exact_bits;
        let float = |kind: Kind, stored: Cell| match kind.is_number() {
            true => to_float(kind.number(stored), exact_bits),
            // A formula's words are read apart.
            false => Ok(T::rounded(f64::NAN)),
        };
        let numbers = self.decoding.numbers(chosen, float)?;
        let kind = |it: &Chosen| std::iter::repeat_n(self.decoding.file.kind(it.field), it.width);
        let kinds = Vec::from_iter(chosen.iter().flat_map(kind));
        let has_nan = |row: &&[bool]| {
            (row.iter().zip(&kinds)).any(|(&is_null, it)| is_null && it.is_number())
        };
        let rows = numbers.is_null.iter().flat_map(|it| it.chunks(kinds.len()));
        if let rows @ 1.. = rows.filter(has_nan).count() {
            let rows = counted(rows, "row");
            (self.selection.notes).push(format!("took the nulls of {rows} as NaN"));
        }
        Ok(Matrix::from_rows(numbers.values, numbers.shape))
    }

    /// The values, by the type that they are reduced in.
    fn parts(&mut self) -> Result<Vec<Part>> {
        let decoding = &self.decoding;
        let mut kinds = Vec::new();
        for &chosen in &self.values {
            let fits_i64 = || Decoding::new(decoding.file).numbers(&[chosen], integer::<i64>);
            kinds.push(match decoding.file.kind(chosen.field) {
                // DuckDB's sums of integers are such decimals.
                Kind::Decimal(0) if fits_i64().is_ok() => Kind::Signed,
                Kind::Decimal(_) => Kind::Double,
                kind => kind,
            });
        }
        let transpose = self.options.transpose;
        let is_mixed = kinds.windows(2).any(|pair| pair[0] != pair[1]);
        if transpose && is_mixed {
            kinds.fill(Kind::Double);
        }
        let mut by_kind = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let mut width = 0;
        for (&chosen, kind) in self.values.iter().zip(kinds) {
            let (fields, columns) = by_kind.entry(kind).or_default();
            fields.push(chosen);
            columns.extend(width..width + chosen.width);
            width += chosen.width;
        }
        let single = |kind: Kind, stored: Cell| to_float(kind.number(stored), None);
        let read = |(kind, (fields, columns)): (Kind, (Vec<_>, Vec<_>))| {
            let columns = (!transpose).then_some(columns);
            Ok(match kind {
                Kind::Signed => {
                    (decoding.numbers(&fields, integer)?).into_part(Array::I64, columns)
                }
                Kind::Unsigned => {
                    (decoding.numbers(&fields, integer)?).into_part(Array::U64, columns)
                }
                Kind::Single => (decoding.numbers(&fields, single)?).into_part(Array::F32, columns),
                _ => (decoding.numbers(&fields, double)?).into_part(Array::F64, columns),
            })
        };
        by_kind.into_iter().map(read).collect()
    }

    fn keys(&self) -> Result<Option<Keys>> {
        if !self.selection.is_keyed {
            return Ok(None);
        }
        let keys = self.decoding.choose(self.selection.keys.iter().copied())?;
        Ok(Some(Keys {
            rows: self.decoding.file.rows,
            cells: Typed::Columns(self.decoding.columns(&keys)?),
            names: (self.decoding.file).names_of(&[&keys[..], &self.values].concat()),
        }))
    }

    /// The text of each cell of a field that plays this role.
    fn words(&self, field: usize, role: &str) -> Result<Words> {
        let decoding = &self.decoding;
        decoding.file.check_single(field, role)?;
        let column = decoding.columns(&decoding.choose([field])?)?.remove(0);
        match column {
            Column {
                spellings: Some(words),
                ..
            }
            | Column {
                values: crate::Values::Words(words),
                ..
            } => Ok(words),
            _ => decoding.spelled(&column, &column.column_type()),
        }
    }

    /// Whether a field has no other part to play, and could be a label.
    fn is_spare(&self, field: usize) -> bool {
        let Selection { weights, batch, .. } = self.selection;
        let mut taken = self.selection.columns().chain(weights).chain(batch);
        !taken.any(|other| other == field) && self.decoding.file.kind(field) != Kind::Unsupported
    }

    /// Adds the fields that have other roles.
    fn finish<V>(mut self, values: V) -> Result<Contents<V>> {
        let (file, options) = (self.decoding.file, self.options);
        let mut contents = Contents::bare(values);
        contents.names = Some(file.names_of(&self.values));
        if let Some(last) = self.selection.labels {
            // It takes all the levels of pandas' index to name a row.
            let is_level =
                |&&field: &&usize| options.labels.is_none() && field < last && self.is_spare(field);
            let fields = Vec::from_iter(file.index.iter().filter(is_level).copied().chain([last]));
            let levels = fields.iter().map(|&field| self.words(field, "--labels"));
            contents.labels =
                levels
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .reduce(|outer, inner| {
                        let both = outer.iter().zip(inner.iter());
                        both.map(|(outer, inner)| [outer, inner].join(&b'/'))
                            .collect()
                    });
            // That is what pandas calls a level without a name.
            let names = fields.iter().map(|&field| &file.names[field]);
            let names = names.filter(|name| !name.starts_with(b"__index_level_"));
            contents.corner = Vec::from_iter(names).join(&b'/');
        }
        if let Some(field) = self.selection.batch {
            let labels = self.words(field, "a batch")?;
            contents.systems = Some(Systems::of(labels.iter().map(Cell::Word))?);
        }
        if let Some(field) = self.selection.weights {
            file.check_single(field, "the weights")?;
            file.check_numbers(field, ", which weights must be")?;
            contents.weights = Some(self.floats(&self.decoding.choose([field])?)?.column(0));
        }
        contents.notes = [&file.notes[..], &self.selection.notes].concat();
        contents.notes.extend(options.note_on_text_options());
        Ok(contents)
    }
}

impl<T: Pod> Numbers<T> {
    /// Without its `columns`' places it is the whole table, and is transposed.
    fn into_part(self, wrap: fn(Matrix<T>) -> Array, columns: Option<Vec<usize>>) -> Part {
        let matrix = Matrix::from_rows(self.values, self.shape).transposed_if(columns.is_none());
        let ((rows, width), strides) = (matrix.shape(), matrix.strides());
        let bitmap = |is_null: &[bool], column: usize| {
            let mut bits = vec![u8::MAX; rows.div_ceil(8)];
            for row in (0..rows).filter(|row| is_null[row * strides.0 + column * strides.1]) {
                bits[row / 8] &= !(1 << (row % 8));
            }
            bits.iter().any(|&byte| byte != u8::MAX).then_some(bits)
        };
        let validity =
            (self.is_null).map(|it| parallel::map(0..width, |column| bitmap(&it, column)));
        Part {
            columns,
            array: wrap(matrix),
            validity: validity.unwrap_or_default(),
        }
    }
}
