//! Opening a file of any kind, and the steps that all kinds share.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use super::columnar::{Columnar, Container};
use super::format::Format;
use super::select::{Choices, Reading};
use super::{
    Array, Contents, FileFloat, Frames, Keyed, Keys, Matrix, Options, Outline, Part, Result,
    Systems, Typed, counted, gzip, npy, refuse, text, xyz,
};

/// An open file whose kind is known, but whose values have not been read.
pub struct Source {
    name: String,
    stream: Box<dyn Read>,
    /// The same file again, if it is of a kind that can be mapped.
    file: Option<File>,
    npy: Option<npy::Header>,
    columnar: Option<Columnar>,
    /// That of text.
    format: Format,
}

impl Source {
    /// Opens a file, or standard input for `-`. Its first bytes say what kind it is.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::from_reader("standard input", io::stdin());
        }
        let name = path.display().to_string();
        let open = || -> Result<(File, Option<File>)> {
            let file = File::open(path)?;
            let mappable = file
                .metadata()?
                .is_file()
                .then(|| file.try_clone())
                .transpose()?;
            Ok((file, mappable))
        };
        let (stream, file) = open().map_err(|error| error.at(&name))?;
        let source = Self::new(&name, Box::new(stream), file)?;
        match &*gzip::ending_of(&name).0 {
            "npy" if source.npy.is_none() => refuse!(
                "{name}: the file does not start as a .npy file does; write it with numpy.save"
            ),
            "parquet" | "feather" if source.is_text() => refuse!(
                "{name}: the file does not start as Parquet or Feather 2 does, so it is damaged, \
                 encrypted or of another kind"
            ),
            _ => Ok(source),
        }
    }

    /// Opens a stream, which messages will call `name`.
    pub fn from_reader(name: &str, stream: impl Read + 'static) -> Result<Self> {
        Self::new(name, Box::new(stream), None)
    }

    fn new(name: &str, stream: Box<dyn Read>, file: Option<File>) -> Result<Self> {
        let mut source = Self {
            name: name.to_owned(),
            stream,
            file,
            npy: None,
            columnar: None,
            format: Format::Table,
        };
        source.find_kind().map_err(|error| error.at(name))?;
        Ok(source)
    }

    fn find_kind(&mut self) -> Result<()> {
        /// Where an archive of `tar` says what it is.
        const TAR_MARK: std::ops::Range<usize> = 257..263;

        if self.start(gzip::MAGIC.len())? == gzip::MAGIC {
            let packed = std::mem::replace(&mut self.stream, Box::new(io::empty()));
            (self.stream, self.file) = (Box::new(gzip::Unpacked::new(packed)), None);
            if let Some(b"ustar\0" | b"ustar ") = self.start(TAR_MARK.end)?.get(TAR_MARK) {
                refuse!("this is a tar archive; unpack it");
            }
        }
        let start = self.start(8)?;
        if start.starts_with(npy::MAGIC) {
            self.npy = Some(npy::Header::read(&mut self.stream)?);
        } else if let Some(container) = Container::of(&start) {
            let file = self.file.as_ref().zip(Some(&*self.name));
            self.columnar = Some(Columnar::open(container, &mut self.stream, file)?);
        } else {
            let (ending, _) = gzip::ending_of(&self.name);
            self.format = self.peek(|stream| Format::of(stream, &ending))?;
        }
        Ok(())
    }

    /// Up to so many of the first bytes, which stay in the stream.
    fn start(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.peek(|stream| stream.take(length as u64).read_to_end(&mut start))?;
        Ok(start)
    }

    fn is_text(&self) -> bool {
        self.npy.is_none() && self.columnar.is_none()
    }

    /// The cells, which stay to be read again. `None` unless it is text.
    pub(super) fn peek_text(
        &mut self,
        options: &Options,
    ) -> Result<Option<Contents<Keyed<Typed>>>> {
        let table = (self.is_text()).then(|| self.peek(|stream| text::read_typed(stream, options)));
        table.transpose().map_err(|error| error.at(&self.name))
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the file's own type, for the columns that these options choose, is a float of at most 32 bits.
    pub fn is_single_precision(&self, options: &Options) -> bool {
        (self.npy.as_ref()).is_some_and(npy::Header::is_single_precision)
            || (self.columnar.as_ref()).is_some_and(|file| file.is_single_precision(options))
    }

    /// Whether it is Parquet or Arrow, whose columns each have a type.
    pub fn is_columnar(&self) -> bool {
        self.columnar.is_some()
    }

    /// Whether these options read it as XYZ, whose frames can have cells.
    pub fn is_xyz(&self, options: &Options) -> bool {
        self.format.has_frames(options)
    }

    /// Lets `look` read from the stream, and then puts back what it read.
    fn peek<R>(&mut self, look: impl FnOnce(&mut dyn Read) -> R) -> R {
        let mut recorder = Recorder {
            stream: std::mem::replace(&mut self.stream, Box::new(io::empty())),
            bytes: Vec::new(),
        };
        let seen = look(&mut recorder);
        self.stream = Box::new(Cursor::new(recorder.bytes).chain(recorder.stream));
        seen
    }

    /// Refuses a kind of file that the job or its options do not take, before any value is read.
    fn check_kind(&self, options: &Options) -> Result<()> {
        let has_layers = self.npy.as_ref().is_some_and(|npy| npy.layers.is_some());
        let check = || {
            if has_layers && !options.takes_batches {
                refuse!(
                    "the array has 3 dimensions, which only the points of pairs, histogram and neighbors \
                     can have, as a batch; reshape it"
                );
            } else if options.transpose && (has_layers || self.is_xyz(options)) {
                refuse!("--transpose applies only to a plain table, and this has frames of points");
            }
            self.format.check(options)
        };
        check().map_err(|error| error.at(&self.name))
    }

    /// The columns that [`Source::read_floats`] will find with these options, before any transposing.
    pub fn outline(&mut self, options: &Options) -> Result<Outline> {
        self.check_kind(options)?;
        let outline = if let Some(header) = &self.npy {
            let selection = Choices::numbered(header.width()).select(options, Reading::Floats);
            selection.map(|selection| Outline {
                selected: selection.runs,
                ..Outline::whole(header.width(), None)
            })
        } else if let Some(file) = &self.columnar {
            file.outline(options)
        } else if self.is_xyz(options) {
            self.peek(|stream| xyz::outline(stream, options))
        } else {
            self.peek(|stream| text::outline(stream, options))
        };
        outline.map_err(|error| error.at(&self.name))
    }

    /// Reads the selected cells as floats, refusing any that is not a number.
    pub fn read_floats<T: FileFloat>(self, options: &Options) -> Result<Contents<Matrix<T>>> {
        T::read(self, options)
    }

    pub(super) fn read_as<T: FileFloat>(self, options: &Options) -> Result<Contents<Matrix<T>>> {
        let from_array = |Keyed { values, keys }: Keyed<Array>| {
            let values = values.into_floats(options.exact_bits)?;
            Ok(Keyed { values, keys })
        };
        let mut contents = self.read(
            options,
            Reading::Floats,
            text::read_floats,
            Columnar::read_floats,
            from_array,
        )?;
        let kinds = contents.values.keys.take().map(|keys| keys.cells);
        contents.kinds = kinds.filter(|cells| cells.shape().1 > 0);
        let mut contents = contents.try_map(|keyed| Ok(keyed.values))?;
        if let (Some(path), None) = (&options.weights, &contents.weights) {
            let weights = read_weights(Path::new(path), contents.values.shape().0, options)?;
            contents.weights = Some(weights.values);
            contents.notes.extend(weights.notes);
        }
        Ok(contents)
    }

    /// Reads the selected cells of an array of `u8`, or of text whose numbers are all bytes.
    pub fn read_bytes(self, options: &Options) -> Result<Contents<Matrix<u8>>> {
        let from_text = |stream: &mut dyn Read, options: &Options| {
            text::read_floats::<f64>(stream, options)?.try_map(|keyed| {
                let matrix = keyed.values;
                let is_a_byte = |value: &f64| f64::from(*value as u8) == *value;
                if let Some((place, value)) = matrix
                    .iter()
                    .enumerate()
                    .find(|(_, value)| !is_a_byte(value))
                {
                    let row = place / matrix.shape().1;
                    refuse!(
                        "packed bits are whole numbers from 0 to 255, and row {row} has {value}"
                    );
                }
                let bytes = matrix.iter().map(|value| value as u8).collect();
                Ok(Matrix::from_rows(bytes, matrix.shape()))
            })
        };
        self.read(
            options,
            Reading::Floats,
            from_text,
            Columnar::read_bytes,
            |array| match array.values {
                Array::U8(bytes) => Ok(bytes),
                _ => refuse!("packed bits must be an array of uint8, as numpy.packbits gives"),
            },
        )
    }

    /// As [`Source::read_floats`], but integers stay exact, and any keys are read in their own types.
    pub fn read_numbers(self, options: &Options) -> Result<Contents<Keyed<Vec<Part>>>> {
        let mut contents = self.read(
            options,
            Reading::Numbers,
            text::read_numbers,
            Columnar::read_numbers,
            |Keyed { values, keys }| {
                Ok(Keyed {
                    values: vec![Part::whole(values)],
                    keys,
                })
            },
        )?;
        contents.read_any_file_of_keys(options)?;
        Ok(contents)
    }

    /// Reads the selected cells, and any keys, in their own types: integers stay exact, and words stay words.
    pub fn read_typed(self, options: &Options) -> Result<Contents<Keyed<Typed>>> {
        let mut contents = self.read(
            options,
            Reading::Text,
            text::read_typed,
            Columnar::read_typed,
            |Keyed { values, keys }| {
                Ok(Keyed {
                    values: Typed::Array(values),
                    keys,
                })
            },
        )?;
        contents.read_any_file_of_keys(options)?;
        Ok(contents)
    }

    fn read<V>(
        mut self,
        options: &Options,
        reading: Reading,
        from_text: fn(&mut dyn Read, &Options) -> Result<Contents<V>>,
        from_columnar: fn(&Columnar, &Options) -> Result<Contents<V>>,
        from_array: impl FnOnce(Keyed<Array>) -> Result<V>,
    ) -> Result<Contents<V>> {
        self.check_kind(options)?;
        let contents = match (&self.npy, &self.columnar) {
            (Some(header), _) => header
                .read_array(&mut self.stream, self.file.as_ref().zip(Some(&*self.name)))
                .and_then(|array| select_from_array(array, options, reading)?.try_map(from_array)),
            (_, Some(file)) => from_columnar(file, options),
            _ if self.is_xyz(options) => xyz::read(&mut self.stream, options, reading, from_text),
            _ => from_text(&mut self.stream, options),
        };
        let mut contents = contents.map_err(|error| error.at(&self.name))?;
        if let Some((layers, rows)) = self.npy.as_ref().and_then(|header| header.layers) {
            contents.frames = Some(Frames {
                sizes: vec![rows; layers],
                lattices: Vec::new(),
            });
        }
        let is_of_points = reading == Reading::Floats && contents.frames.is_none();
        if is_of_points && self.format == (Format::Xyz { has_lattice: true }) {
            let note = "with --skip this is a plain table, so its Lattice is not used";
            contents.notes.push(note.into());
        }
        for note in &mut contents.notes {
            *note = format!("{}: {note}", self.name);
        }
        if options.transpose {
            std::mem::swap(&mut contents.names, &mut contents.labels);
        }
        Ok(contents)
    }
}

/// Keeps what is read from a stream, as a pipe cannot go back.
struct Recorder {
    stream: Box<dyn Read>,
    bytes: Vec<u8>,
}

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        if length == 0 && !buffer.is_empty() {
            // A terminal would wait for a second end.
            self.stream = Box::new(io::empty());
        }
        Ok(length)
    }
}

fn select_from_array(
    array: Array,
    options: &Options,
    reading: Reading,
) -> Result<Contents<Keyed<Array>>> {
    let mut selection = Choices::numbered(array.shape().1).select(options, reading)?;
    selection.append(&options.appended);
    options.check_rows(match options.transpose {
        true => selection.runs.iter().map(ExactSizeIterator::len).sum(),
        false => array.shape().0,
    })?;
    let keys = selection.is_keyed.then(|| Keys {
        rows: array.shape().0,
        cells: Typed::Array(array.copy_of(&selection.keys)),
        names: selection.names_with_keys(None),
    });
    let mut notes = selection.notes;
    notes.extend(options.note_on_text_options());
    let weights = selection.weights.map(|column| {
        let weights = array.copy_of(&[column]).into_floats(options.exact_bits);
        weights.map_err(|error| error.at("the weights"))
    });
    let systems = selection
        .batch
        .map(|column| Systems::of(array.column_as_cells(column)));
    Ok(Contents {
        systems: systems.transpose()?,
        kinds: None,
        frames: None,
        skipped: Default::default(),
        names: None,
        corner: Vec::new(),
        words: Vec::new(),
        labels: selection.labels.map(|column| array.column_as_words(column)),
        weights: weights.transpose()?.map(|weights| weights.column(0)),
        values: Keyed {
            values: array
                .select(&selection.runs)
                .transposed_if(options.transpose),
            keys,
        },
        notes,
    })
}

/// Reads a file that holds one weight for each of `points` points, as a column or as a row.
pub fn read_weights(path: &Path, points: usize, options: &Options) -> Result<Contents<Vec<f64>>> {
    let source = Source::open(path)?;
    let name = source.name.clone();
    source
        .read_floats(&options.for_other_files())?
        .try_map(|matrix| {
            check_one_for_each(points, "weights", matrix.shape())
                .map_err(|error| error.at(name))?;
            Ok(matrix.iter().collect())
        })
}

/// Fails unless a table of `things` is one column or one row, with a cell for each point.
pub(super) fn check_one_for_each(
    points: usize,
    things: &str,
    (rows, width): (usize, usize),
) -> Result<()> {
    if ![(points, 1), (1, points)].contains(&(rows, width)) {
        refuse!(
            "{} need one column of as many {things}, but this has {} and {}",
            counted(points, "point"),
            counted(rows, "row"),
            counted(width, "column"),
        );
    }
    Ok(())
}
