//! The columns of a frame.

use std::ops::Range;

use crate::select::is_named;
use crate::{Options, Result, quoted, refuse};

/// Of the names of all columns together, as a few digits in `Properties` can claim any number.
const MOST_NAME_BYTES: usize = 1 << 20;

/// The species and the position.
pub(super) const PLAIN_WIDTH: usize = 4;

pub(super) struct Properties {
    /// A name for each column.
    pub names: Vec<String>,
    pub is_logical: Vec<bool>,
    /// Each property's name and columns.
    runs: Vec<(String, Range<usize>)>,
}

impl Properties {
    /// Those of a frame that declares none, and whose atoms have so many cells.
    pub(super) fn plain(width: usize) -> Result<Self> {
        let more = (PLAIN_WIDTH..width).map(|column| format!(":c{column}:S:1"));
        Self::parse(format!("species:S:1:pos:R:3{}", String::from_iter(more)).as_bytes())
    }

    /// From the likes of `species:S:1:pos:R:3:forces:R:3`.
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let declared = String::from_utf8_lossy(text);
        let mut fields = declared.trim_end_matches(':').split(':').map(str::trim);
        let (mut names, mut is_logical, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        let (mut name_bytes, mut has_position) = (0, false);
        while let Some(name) = fields.next() {
            let kind = fields.next().unwrap_or_default().to_ascii_uppercase();
            let count = fields.next().and_then(|count| count.parse::<usize>().ok());
            let is_fit = !name.is_empty() && !name.contains(['\t', '"']);
            let (true, "R" | "I" | "S" | "L", Some(count @ 1..)) = (is_fit, &*kind, count) else {
                refuse!(
                    "in Properties, {} must be a name, one of R, I, S and L, and a number of columns, \
                     as in pos:R:3",
                    quoted(name.as_bytes())
                );
            };
            let is_position = count == 3 && ["pos", "positions"].contains(&&*name.to_lowercase());
            let is_position = is_position && !has_position;
            has_position |= is_position;
            let start = names.len();
            for place in 0..count {
                let column = match count {
                    1 => name.to_owned(),
                    3 if is_position => ["x", "y", "z"][place].to_owned(),
                    3 => format!("{name}_{}", ["x", "y", "z"][place]),
                    _ => format!("{name}_{place}"),
                };
                name_bytes += column.len();
                if name_bytes > MOST_NAME_BYTES {
                    refuse!("the frame has too many columns: their names pass the limit of 1 MiB");
                }
                names.push(column);
                is_logical.push(kind == "L");
            }
            let name = if is_position { "pos" } else { name };
            runs.push((name.to_owned(), start..names.len()));
        }
        if !has_position {
            refuse!("Properties has no pos:R:3: it is {}", quoted(text));
        }
        Ok(Self {
            names,
            is_logical,
            runs,
        })
    }

    /// The columns of the property with exactly this name, or else with it in any letter case.
    fn run(&self, name: &str) -> Option<&Range<usize>> {
        let exact = self.runs.iter().find(|(other, _)| other == name);
        let like = || (self.runs.iter()).find(|(other, _)| is_named(other.as_bytes(), name));
        exact.or_else(like).map(|(_, run)| run)
    }

    /// The item of `--columns` that stands for a property of several columns, or else the same item.
    pub(super) fn expanded(&self, item: &str) -> String {
        match self.run(item) {
            Some(run) if run.len() > 1 => format!("{}:{}", run.start, run.end),
            _ => item.to_owned(),
        }
    }

    /// The column of the species, unless the options make it a coordinate.
    pub(super) fn labels(&self, options: &Options) -> Option<usize> {
        let mut candidates = ["species", "element", "symbols", "Z"].into_iter();
        let column = candidates.find_map(|name| self.run(name))?.start;
        let is_it = |item: &String| {
            let is_z = item == "z" && self.names[column] == "Z";
            item.parse() == Ok(column) || (is_named(self.names[column].as_bytes(), item) && !is_z)
        };
        (!options.columns.iter().any(is_it)).then_some(column)
    }
}
