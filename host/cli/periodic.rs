//! `--box`, `--cell` and `--pbc`, and the cells that come with a file's frames.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgAction, Args};
use tuplewise::internal::AnyTerm;
use tuplewise::reductions::Count;
use tuplewise::{Batch, Cell, Device, Float, Metric, Table};
use tuplewise_files::{FileFloat, Lattice, Options, Source, counted, flag};

use crate::failure::{Failure, Result, note, note_without_advice};
use crate::points::Points;
use crate::set::Set;
use crate::sets::Sets;

#[derive(Args)]
#[group(skip)]
pub struct Periodic {
    /// A periodic box, with one side for all axes or one for each; inf leaves an axis open
    ///
    /// Points can lie anywhere. A pair is measured to its nearest image, and a cutoff or a radius takes
    /// every image in range.
    #[arg(id = "box", long, value_name = "L[,L...]", value_delimiter = ',')]
    #[arg(action = ArgAction::Set, allow_hyphen_values = true)]
    sides: Vec<f64>,

    /// A periodic cell of any shape: its three vectors as nine numbers, or four for a plane [default: the
    /// Lattice of an XYZ file]
    ///
    /// A file has a row for each vector, and can hold a cell for each system of a batch.
    #[arg(
        long,
        value_name = "V|FILE",
        conflicts_with = "box",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = PathBufValueParser::new().try_map(parse_vectors))]
    cell: Option<Vectors>,

    /// Which of the cell's vectors repeat [default: all, or the pbc that goes with a Lattice]
    #[arg(
        long,
        value_name = "T,T,F",
        value_delimiter = ',',
        conflicts_with = "box"
    )]
    #[arg(action = ArgAction::Set, value_parser = parse_flag)]
    pbc: Vec<bool>,
}

#[derive(Clone)]
enum Vectors {
    Typed(Vec<f64>),
    File(PathBuf),
}

fn parse_vectors(text: PathBuf) -> std::result::Result<Vectors, &'static str> {
    let typed = text.to_string_lossy();
    let numbers = typed
        .trim()
        .split([',', ' '])
        .filter(|item| !item.is_empty());
    match numbers
        .map(str::parse)
        .collect::<std::result::Result<Vec<f64>, _>>()
    {
        Ok(numbers) if matches!(numbers.len(), 4 | 9) => Ok(Vectors::Typed(numbers)),
        _ if text.exists() => Ok(Vectors::File(text)),
        Err(_) if !typed.contains(',') => Ok(Vectors::File(text)),
        _ => Err(
            "expected a file, or the three vectors as nine numbers, or four for a plane; --box takes \
             the sides of a box",
        ),
    }
}

fn parse_flag(text: &str) -> std::result::Result<bool, &'static str> {
    flag(text.trim().as_bytes()).ok_or("expected T or F for each vector, such as T,T,F")
}

impl Periodic {
    pub fn file(&self) -> Option<&Path> {
        match &self.cell {
            Some(Vectors::File(path)) => Some(path),
            _ => None,
        }
    }

    /// Those of `--box`.
    pub fn sides(&self) -> Option<&[f64]> {
        Some(&*self.sides).filter(|sides| !sides.is_empty())
    }

    /// Finds a bad cell, or a metric that takes none, before the `sources` are read.
    pub fn read<T: Float>(
        &self,
        metric: Metric,
        points: &Points,
        sources: &[Source],
    ) -> Result<Geometry<'_>> {
        let (cell, width) = match &self.cell {
            // Haversine takes no other width than 2.
            None => (self.sides().map(Cell::from_sides), self.sides.len().max(2)),
            Some(vectors) => {
                let (vectors, width) = match vectors {
                    Vectors::Typed(numbers) => (numbers.clone(), numbers.len().isqrt()),
                    Vectors::File(path) => read_vectors(path, points.options_for_other_files())?,
                };
                let cell = Cell::new(&vectors, width).map_err(|error| self.failure(error))?;
                let cell = cell.with_pbc(&self.flags(width)?.unwrap_or(vec![true]))?;
                (Some(cell), width)
            }
        };
        if let Some(cell) = &cell {
            check::<T>(cell, width, metric).map_err(|error| self.failure(error))?;
        }
        let geometry = Geometry {
            options: self,
            is_possible: cell.is_some() || points.has_xyz(sources),
            cell,
            width,
            metric,
        };
        if !self.pbc.is_empty() && !geometry.is_possible {
            return Err(Failure::usage(
                "--pbc needs --cell, or the Lattice of an XYZ file",
            ));
        }
        Ok(geometry)
    }

    /// Those of `--pbc`, one for each of so many vectors.
    fn flags(&self, vectors: usize) -> Result<Option<Vec<bool>>> {
        match self.pbc[..] {
            [] => Ok(None),
            [all] => Ok(Some(vec![all; vectors])),
            _ if self.pbc.len() == vectors => Ok(Some(self.pbc.clone())),
            _ => Err(Failure::Usage(format!(
                "--pbc has {} flags, and the cell has {vectors} vectors",
                self.pbc.len()
            ))),
        }
    }

    /// For what is wrong with the cell that these options gave.
    fn failure(&self, error: tuplewise::Error) -> Failure {
        match &self.cell {
            Some(Vectors::File(path)) => {
                Failure::Job(format!("--cell {}: {error}", path.display()))
            }
            Some(Vectors::Typed(_)) => Failure::of_option("--cell")(error),
            None => Failure::of_option("--box")(error),
        }
    }
}

/// The box or cell of a job whose points have yet to be read.
pub struct Geometry<'a> {
    options: &'a Periodic,
    /// The one that the options give.
    cell: Option<Cell>,
    /// A width of points that it takes.
    pub width: usize,
    /// Whether there is one, or a file may bring one.
    pub is_possible: bool,
    metric: Metric,
}

impl Geometry<'_> {
    /// The options' cell, if it suits a job that is no batch.
    pub fn single_cell(&self) -> Option<&Cell> {
        self.cell.as_ref().filter(|cell| cell.count() == 1)
    }

    /// Gives the sets the options' cell, or else their files'.
    pub fn apply<T: Float + FileFloat>(&self, sets: &mut Sets<T>) -> Result<()> {
        sets.cell = match &self.cell {
            Some(cell) => self.check_fit(cell, sets).map(|()| Some(cell.clone()))?,
            None => self.of_frames(sets)?,
        };
        Ok(())
    }

    fn check_fit<T: Float + FileFloat>(&self, cell: &Cell, sets: &Sets<T>) -> Result<()> {
        let (width, sides) = (sets.first().width(), self.options.sides.len());
        let coordinates = counted(width, "coordinate");
        let (cells, systems) = (cell.count(), sets.system_count());
        Err(Failure::Job(if sides > 1 && sides != width {
            format!(
                "--box has {sides} sides, and the points have {coordinates}; give one side or one for \
                 each, or choose the coordinates with --columns"
            )
        } else if sides == 0 && self.width != width {
            format!(
                "--cell has {} vectors, and the points have {coordinates}; give a vector for each, or \
                 choose the coordinates with --columns",
                self.width
            )
        } else if cells != 1 && cells != systems {
            let systems = counted(systems, "system");
            format!(
                "--cell has {cells} cells, for {systems}; give one cell, or one for each system"
            )
        } else {
            return Ok(());
        }))
    }

    fn of_frames<T: Float + FileFloat>(&self, sets: &Sets<T>) -> Result<Option<Cell>> {
        let flags = self.options.flags(3)?;
        let [first, other] = sets.sides().map(|set| lattices(set, flags.as_deref()));
        let [name, other_name] = sets.sides().map(|set| &set.name);
        let (name, lattices) = match (first, other) {
            (Some(first), Some(other)) if first != other => {
                return Err(Failure::Job(format!(
                    "{name} and {other_name} have different cells; give the one to use to --cell"
                )));
            }
            (Some(lattices), _) => (name, lattices),
            (None, Some(lattices)) => (other_name, lattices),
            (None, None) => return Ok(None),
        };
        let failure = |problem| {
            Failure::Job(format!(
                "{name}: {problem}; --cell gives a cell, and --pbc F leaves it out"
            ))
        };
        if lattices
            .iter()
            .all(|lattice| lattice.vectors == [[0.0; 3]; 3])
        {
            return Err(failure(
                "pbc says that the points repeat, and there is no Lattice".into(),
            ));
        }
        let is_position = |set: &&Set<T>| match (&set.contents.frames, &set.contents.names) {
            (Some(_), Some(names)) => names.iter().eq([b"x", b"y", b"z"]),
            _ => true,
        };
        if !sets.sides().iter().all(is_position) {
            note(format_args!(
                "{name}: its Lattice is not used, as the coordinates are not x, y, z; --cell gives a cell"
            ));
            return Ok(None);
        }
        // Against a set with a column of labels, frames can be out of order, or not the only systems.
        let lattices = match &sets.batches {
            Some(batches) if lattices.len() > 1 => batches.by_frame(&lattices),
            _ => lattices,
        };
        let vectors = Vec::from_iter(lattices.iter().flat_map(|lattice| lattice.vectors));
        let pbc = Vec::from_iter(lattices.iter().flat_map(|lattice| lattice.pbc));
        let cell = Cell::new(vectors.as_flattened(), 3)
            .and_then(|cell| cell.with_pbc(&pbc))
            .and_then(|cell| check::<T>(&cell, 3, self.metric).map(|()| Some(cell)));
        cell.map_err(|error| failure(format!("its Lattice: {error}")))
    }
}

/// Those of the set's frames, with any `flags` in place of their own. `None` if nothing repeats.
fn lattices<T>(set: &Set<T>, flags: Option<&[bool]>) -> Option<Vec<Lattice>> {
    let mut lattices = set.contents.frames.as_ref()?.lattices.clone();
    for (lattice, flags) in lattices.iter_mut().zip(flags.into_iter().cycle()) {
        lattice.pbc.copy_from_slice(flags);
    }
    let repeats = |lattice: &Lattice| lattice.pbc.contains(&true);
    lattices.iter().any(repeats).then_some(lattices)
}

/// A job without points finds what is wrong with the cell.
fn check<T: Float>(cell: &Cell, width: usize, metric: Metric) -> tuplewise::Result<()> {
    let (cpu, batch) = (Device::cpu(), Batch::from_sizes(vec![0; cell.count()])?);
    let job = cpu.pairs(Table::<T>::from_rows(&[], width)?).cell(cell);
    let job = if cell.count() == 1 {
        job
    } else {
        job.batch(&batch)
    };
    job.reduce(&AnyTerm::Metric(metric), Count).map(drop)
}

/// The numbers of one cell or several, and their dimensions.
fn read_vectors(path: &Path, options: Options) -> Result<(Vec<f64>, usize)> {
    let options = Options {
        takes_batches: true,
        ..options
    };
    let source = Source::open(path).map_err(|error| Failure::Job(format!("--cell {error}")))?;
    let failure = |problem: &str| Failure::Job(format!("--cell {}: {problem}", path.display()));
    if source.is_xyz(&options) {
        return Err(failure(
            "this has atoms; give the vectors alone, a row each",
        ));
    }
    let contents = source.read_floats::<f64>(&options)?;
    contents.notes.iter().for_each(note_without_advice);
    let (rows, width) = contents.values.shape();
    let layer = contents
        .frames
        .map(|frames| rows / frames.sizes.len().max(1));
    let dimensions = match (rows, width, layer) {
        (1.., 2 | 3, Some(layer)) if layer == width => width,
        (1.., 2 | 3, None) if rows.is_multiple_of(width) => width,
        (1.., 4 | 9, None) | (4 | 9, 1, None) => (if width == 1 { rows } else { width }).isqrt(),
        _ => {
            return Err(failure(&format!(
                "a cell is three rows of three numbers, or one of nine, or likewise 2 x 2 for a plane; \
                 this has {} of {}",
                counted(layer.unwrap_or(rows), "row"),
                counted(width, "number"),
            )));
        }
    };
    Ok((contents.values.iter().collect(), dimensions))
}
