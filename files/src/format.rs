//! What kind of text a file is: a table, frames of atoms, or a simulation's file that must be converted.

use std::io::{BufRead, BufReader, Read};

use super::text::{Lines, decoded, is_number};
use super::xyz::{self, Comment};
use super::{Options, Result, refuse};

/// The most that is read to tell. The remarks above a protein's atoms can be long.
const GLANCE_BYTES: u64 = 1 << 20;

/// What can open a `.pdb` file, besides an atom.
const PDB_OPENINGS: [&str; 8] = [
    "HEADER", "TITLE ", "COMPND", "AUTHOR", "EXPDTA", "REMARK", "CRYST1", "MODEL ",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Table,
    Xyz {
        /// Whether the first frame has one.
        has_lattice: bool,
    },
    Gro,
    Pdb {
        starts_with_an_atom: bool,
    },
    LammpsDump,
}

impl Format {
    /// By the first lines. The name's `ending` only settles doubts, as a `.xyz` file is often a plain table.
    pub(super) fn of(stream: &mut dyn Read, ending: &str) -> Result<Self> {
        let mut lines = Lines {
            stream: BufReader::new(decoded(stream)?.take(GLANCE_BYTES)),
            number: 0,
        };
        let mut head = [const { Vec::new() }; 3];
        for line in &mut head {
            lines.read(line)?;
        }
        if xyz::count_in(&head[1]).is_some() && (ending == "gro" || is_gro_atom(&head[2])) {
            return Ok(Self::Gro);
        }
        while head[0].trim_ascii().is_empty() {
            head.rotate_left(1);
            if !lines.read(&mut head[2])? && head.iter().all(Vec::is_empty) {
                break;
            }
        }
        let [first, second, third] = &mut head;
        if let Some(count) = xyz::count_in(first) {
            let comment = Comment::new(second);
            let has_lattice = comment.value("Lattice").is_some();
            if matches!(ending, "xyz" | "extxyz")
                || has_lattice
                || comment.value("Properties").is_some()
                || (is_xyz_atom(third)
                    && (!could_head_atoms(second) || has_count_at(&mut lines, count)?))
            {
                return Ok(Self::Xyz { has_lattice });
            }
        }
        let item = first.strip_prefix(b"ITEM: ").map(<[u8]>::trim_ascii);
        if matches!(item, Some(b"TIMESTEP" | b"TIME" | b"UNITS")) {
            return Ok(Self::LammpsDump);
        }
        let starts_with_an_atom = is_pdb_atom(first);
        let mut is_pdb = ending == "pdb";
        if (PDB_OPENINGS.iter()).any(|opening| first.starts_with(opening.as_bytes())) {
            is_pdb |= is_pdb_atom(second) || is_pdb_atom(third);
            while !is_pdb && lines.read(third)? {
                is_pdb = is_pdb_atom(third);
            }
        }
        Ok(match is_pdb {
            true => Self::Pdb {
                starts_with_an_atom,
            },
            false => Self::Table,
        })
    }

    /// Whether it is read as frames. With `--skip`, the user has said where a plain table starts.
    pub(super) fn has_frames(self, options: &Options) -> bool {
        matches!(self, Self::Xyz { .. }) && options.skip.is_none()
    }

    /// Refuses a simulation's file, unless the options pick a table out of it.
    pub(super) fn check(self, options: &Options) -> Result<()> {
        let (what, reader, more) = match self {
            // Its last line is a box that can pass for an atom, so no option makes it a table.
            Self::Gro => (
                "a GROMACS .gro file",
                "gromacs",
                ", and turns nm into angstroms",
            ),
            _ if options.skip.is_some() => return Ok(()),
            Self::Pdb {
                starts_with_an_atom,
            } if !starts_with_an_atom || options.columns.is_empty() => {
                ("a .pdb file", "proteindatabank", "")
            }
            Self::LammpsDump => ("a LAMMPS dump", "lammps-dump-text", ""),
            _ => return Ok(()),
        };
        refuse!(
            "this is {what}; convert it to extended XYZ with `ase convert -i {reader} FILE atoms.xyz`, \
             which comes with `pip install ase`{more}"
        )
    }
}

fn is_xyz_atom(line: &[u8]) -> bool {
    match Vec::from_iter(xyz::cells(line).take(5))[..] {
        [species, x, y, z] => {
            species[0].is_ascii_alphabetic()
                && !is_number(species)
                && [x, y, z].into_iter().all(is_number)
        }
        _ => false,
    }
}

/// Whether the line could be a table's header under a title such as `2024`, with or without a name for the labels.
fn could_head_atoms(line: &[u8]) -> bool {
    let cells = Vec::from_iter(xyz::cells(line).take(5));
    matches!(cells.len(), 3 | 4) && !cells.into_iter().any(is_number)
}

/// Whether a second frame's count is so many lines on, which no table could have.
fn has_count_at(lines: &mut Lines<impl BufRead>, ahead: u64) -> Result<bool> {
    let (mut line, last) = (Vec::new(), lines.number.saturating_add(ahead));
    while lines.number < last && lines.read(&mut line)? {}
    Ok(xyz::count_in(&line).is_some())
}

/// It has four fields of five characters, a residue's number and name and an atom's name and number, and
/// then three coordinates of one width.
fn is_gro_atom(line: &[u8]) -> bool {
    let Some((fields, rest)) = line.split_at_checked(20) else {
        return false;
    };
    let is_a_number = |field: &[u8]| field[4].is_ascii_digit() && xyz::count_in(field).is_some();
    let points = Vec::from_iter(memchr::memchr_iter(b'.', rest).take(3));
    is_a_number(&fields[..5])
        && fields[5..15].iter().any(u8::is_ascii_alphabetic)
        && is_a_number(&fields[15..])
        && matches!(points[..], [4, second, third] if second - 4 == third - second)
}

/// Its coordinates have fixed places.
fn is_pdb_atom(line: &[u8]) -> bool {
    (line.starts_with(b"ATOM ") || line.starts_with(b"HETATM"))
        && [34, 42, 50].map(|place| line.get(place)) == [Some(&b'.'); 3]
}
