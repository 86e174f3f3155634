//! Frames as a stream of tab-separated rows, for the reader of text.
//!
//! Each line of the file gives one line, so that reader's messages have the right numbers. The first
//! count becomes the header, and the other lines that are no atoms become empty.

use std::collections::HashMap;
use std::io::{self, BufReader, Cursor, Read, Write};

use super::comment::{Comment, flag};
use super::properties::{PLAIN_WIDTH, Properties};
use super::{Frames, cells, count_in};
use crate::select::is_named;
use crate::text::{Lines, decoded, parse};
use crate::{Error, Options, Result, counted, quoted, refuse};

/// About what is converted at once.
const BLOCK_BYTES: usize = 1 << 20;

/// The column of frames' numbers, which is there only if it is asked for.
const FRAME: &str = "frame";

pub(super) struct Table<'a> {
    lines: Lines<BufReader<Box<dyn Read + 'a>>>,
    line: Vec<u8>,
    block: Cursor<Vec<u8>>,
    /// Those of the first frame, which are the table's.
    pub properties: Properties,
    has_frame_column: bool,
    takes_one_frame: bool,
    frame: Frame,
    pub frames: Frames,
    /// For each column, the line of the first frame that lacks it.
    pub gaps: Vec<Option<u64>>,
    has_ended: bool,
}

/// The frame that is being read.
#[derive(Default)]
struct Frame {
    /// That of its count.
    line: u64,
    count: u64,
    /// The text of its `Properties`.
    declared: Option<Vec<u8>>,
    /// The cells of an atom. Without `Properties`, there can be more.
    width: usize,
    /// For each column of the table, its place in this frame, and whether it is logical.
    places: Vec<Option<(usize, bool)>>,
}

impl<'a> Table<'a> {
    /// Reads as far as the first atom, which shows the columns of a file that declares none.
    pub(super) fn new(
        stream: &'a mut dyn Read,
        options: &Options,
        takes_one_frame: bool,
    ) -> Result<Self> {
        let mut table = Self {
            lines: Lines {
                stream: BufReader::with_capacity(1 << 16, decoded(stream)?),
                number: 0,
            },
            line: Vec::new(),
            block: Cursor::default(),
            properties: Properties::plain(PLAIN_WIDTH)?,
            has_frame_column: false,
            takes_one_frame,
            frame: Frame::default(),
            frames: Frames::default(),
            gaps: Vec::new(),
            has_ended: false,
        };
        table.start_frame()?;
        let has_atom = table.frame.count > 0;
        if has_atom {
            table.next_atom()?;
        }
        let width = if has_atom {
            cells(&table.line).count()
        } else {
            0
        };
        table.properties = table.declared_or_plain(width)?;
        table.gaps = vec![None; table.properties.names.len()];
        table.place_columns(width)?;

        let names = &table.properties.names;
        let is_frame = |name: &String| is_named(name.as_bytes(), FRAME);
        table.has_frame_column = options.names().any(is_frame) && !names.iter().any(is_frame);
        let names = names.iter().map(String::as_str);
        let header = Vec::from_iter(names.chain(table.has_frame_column.then_some(FRAME)));
        let text = table.block.get_mut();
        // Before the line ends of the count and the comment.
        let place = text.len().saturating_sub(2);
        text.splice(place..place, header.join("\t").into_bytes());
        if has_atom {
            table.push_atom()?;
        }
        Ok(table)
    }

    fn fill_block(&mut self) -> Result<()> {
        self.block.get_mut().clear();
        self.block.set_position(0);
        while !self.has_ended && self.block.get_ref().len() < BLOCK_BYTES {
            if self.atoms_so_far() < self.frame.count {
                self.next_atom()?;
                self.push_atom()?;
            } else if self.start_frame()? {
                self.place_columns(self.properties.names.len())?;
            }
        }
        Ok(())
    }

    fn atoms_so_far(&self) -> u64 {
        self.frames.sizes.last().map_or(0, |&size| size as u64)
    }

    /// Reads a count and a comment, if there are any. True if the frame declares other columns than the last.
    fn start_frame(&mut self) -> Result<bool> {
        let count = loop {
            if !self.lines.read(&mut self.line)? {
                self.has_ended = true;
                return Ok(false);
            }
            self.block.get_mut().push(b'\n');
            match count_in(&self.line) {
                Some(count) => break count,
                None if self.line.trim_ascii().is_empty() || self.take_vector() => {}
                None => refuse!(
                    "line {}: expected a frame's number of atoms, and found {}; the frame that starts \
                     on line {} claims {}",
                    self.lines.number,
                    quoted(self.line.trim_ascii()),
                    self.frame.line,
                    atoms(self.frame.count),
                ),
            }
        };
        let line = self.lines.number;
        if self.takes_one_frame && !self.frames.sizes.is_empty() {
            refuse!(
                "line {line}: a second frame starts here, and only pairs, histogram and neighbors take \
                 several as a batch; save one frame alone"
            );
        }
        self.lines.read(&mut self.line)?;
        self.block.get_mut().push(b'\n');
        let comment = Comment::new(&self.line);
        let lattice = comment.lattice();
        let lattice = lattice.map_err(|error| error.at(format_args!("line {}", line + 1)))?;
        self.frames.lattices.push(lattice);
        self.frames.sizes.push(0);
        (self.frame.line, self.frame.count) = (line, count);
        let declared = comment.value("Properties");
        let is_new = declared != self.frame.declared.as_deref();
        if is_new {
            self.frame.declared = declared.map(<[u8]>::to_vec);
        }
        Ok(is_new)
    }

    /// Takes a line such as `VEC1 4 0 0`, which is how ADF and ASE put a cell below the atoms.
    fn take_vector(&mut self) -> bool {
        let mut cells = cells(&self.line);
        let Some(&[b'V', b'E', b'C', digit @ b'1'..=b'3']) = cells.next() else {
            return false;
        };
        let numbers: Option<Vec<f64>> = cells.map(parse).collect();
        let (Some(&[x, y, z]), Some(lattice)) =
            (numbers.as_deref(), self.frames.lattices.last_mut())
        else {
            return false;
        };
        let row = usize::from(digit - b'1');
        (lattice.vectors[row], lattice.pbc[row]) = ([x, y, z], true);
        true
    }

    fn declared_or_plain(&self, width: usize) -> Result<Properties> {
        let properties = match &self.frame.declared {
            Some(text) => Properties::parse(text),
            None => Properties::plain(width),
        };
        properties.map_err(|error| error.at(format_args!("line {}", self.frame.line + 1)))
    }

    /// Finds the table's columns among the frame's, by their names.
    fn place_columns(&mut self, plain_width: usize) -> Result<()> {
        let own = self.declared_or_plain(plain_width)?;
        let places: HashMap<_, _> = own.names.iter().zip(0..).collect();
        let place = |(column, name): (usize, &String)| {
            // Two columns can have one name.
            let same = (own.names.get(column) == Some(name)).then_some(column);
            let place = same.or_else(|| places.get(name).copied())?;
            Some((place, own.is_logical[place]))
        };
        self.frame.places = self
            .properties
            .names
            .iter()
            .enumerate()
            .map(place)
            .collect();
        self.frame.width = match self.frame.declared {
            Some(_) => own.names.len(),
            None => PLAIN_WIDTH,
        };
        Ok(())
    }

    fn next_atom(&mut self) -> Result<()> {
        if !self.lines.read(&mut self.line)? {
            refuse!(
                "line {}: the frame claims {}, but the file ends after {}",
                self.frame.line,
                atoms(self.frame.count),
                self.atoms_so_far()
            );
        }
        Ok(())
    }

    fn push_atom(&mut self) -> Result<()> {
        let mut found = Vec::with_capacity(self.frame.width);
        found.extend(cells(&self.line).take(self.frame.width.max(self.gaps.len()) + 1));
        // Without a letter or a digit, the reader of text could skip it as a rule.
        if found.len() < self.frame.width
            || !self.line.iter().any(u8::is_ascii_alphanumeric)
            || (found.len() > self.frame.width && self.frame.declared.is_some())
        {
            return Err(self.bad_atom());
        }
        let text = self.block.get_mut();
        for (place, gap) in self.frame.places.iter().zip(&mut self.gaps) {
            match place.and_then(|(place, is_logical)| Some((*found.get(place)?, is_logical))) {
                // As numbers, a formula can read them.
                Some((cell, true)) => match flag(cell) {
                    Some(truth) => text.push(b'0' + u8::from(truth)),
                    None => push_cell(text, cell),
                },
                Some((cell, false)) => push_cell(text, cell),
                None => {
                    gap.get_or_insert(self.frame.line);
                    text.extend_from_slice(b"NA");
                }
            }
            text.push(b'\t');
        }
        if self.has_frame_column {
            write!(text, "{}\t", self.frames.sizes.len() - 1)?;
        }
        text.pop();
        text.push(b'\n');
        *self.frames.sizes.last_mut().expect("a frame has started") += 1;
        Ok(())
    }

    #[cold]
    fn bad_atom(&self) -> Error {
        let (Frame { line, width, .. }, found) = (&self.frame, cells(&self.line).count());
        let has = counted(found, "cell");
        let fault = if found == 0 || count_in(&self.line).is_some() {
            format!(
                "the frame that starts on line {line} claims {}, but ends here after {}",
                atoms(self.frame.count),
                self.atoms_so_far()
            )
        } else if found >= *width && !self.line.iter().any(u8::is_ascii_alphanumeric) {
            format!("{} is no atom", quoted(&self.line))
        } else if self.frame.declared.is_some() {
            format!(
                "the atom has {has}, but Properties on line {} has {width}",
                line + 1
            )
        } else if self.lines.number == line + 2 && self.frames.sizes.len() == 1 {
            format!(
                "an atom needs a species, x, y and z, and this has {has}; to read the file as a plain \
                 table, pass --skip with the number of lines above its rows"
            )
        } else {
            format!("an atom needs a species, x, y and z, and this has {has}")
        };
        Error(format!("line {}: {fault}", self.lines.number))
    }
}

impl Read for Table<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.fill_block().map_err(io::Error::other)?;
        }
        self.block.read(buffer)
    }
}

fn atoms(count: u64) -> String {
    counted(count.try_into().unwrap_or(usize::MAX), "atom")
}

/// Appends the cell so that the reader of text takes it as one.
fn push_cell(text: &mut Vec<u8>, cell: &[u8]) {
    let Some(inner) = cell.strip_prefix(b"\"") else {
        return text.extend_from_slice(cell);
    };
    text.push(b'"');
    let mut bytes = inner.strip_suffix(b"\"").unwrap_or(inner).iter();
    while let Some(byte) = bytes.next() {
        let escaped = (*byte == b'\\').then(|| bytes.next()).flatten();
        match *escaped.unwrap_or(byte) {
            b'"' => text.extend_from_slice(b"\"\""),
            byte => text.push(byte),
        }
    }
    text.push(b'"');
}
