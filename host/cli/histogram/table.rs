//! A histogram as a table with a row for each cell, and the choice of its other forms.

use std::io::{self, IsTerminal};

use tuplewise::{PairCounts, Quantity};
use tuplewise_files::{Cell, Words};

use super::kinds::{Groups, Spelling};
use super::{bars, grid, json};
use crate::cell_table::CellTable;
use crate::failure::Result;
use crate::output::{Output, print_lines, print_with};
use crate::ranks;

pub struct Counts<'a> {
    pub found: PairCounts,
    /// With `--rdf`.
    pub g: Option<Vec<f64>>,
    /// Those of `--axis`.
    pub quantities: &'a [Quantity],
    pub groups: Option<&'a Groups>,
}

impl Counts<'_> {
    pub fn deliver(&self, output: &Output, report: &serde_json::Value) -> Result<()> {
        let names = self.names();
        let rows = self.found.counts.len();
        let spelling = match (output.is_text(), output.is_parquet()) {
            (true, _) => Spelling::Text,
            (_, true) => Spelling::Parquet,
            _ => Spelling::Number,
        };
        let cell = self.cells(spelling);

        // `mpirun` gives a rank a terminal, wherever its own output goes.
        let is_terminal = io::stdout().is_terminal() && ranks::launched().is_none();
        if output.file.is_none() && !output.json && is_terminal {
            let (_, line_width) = console::Term::stdout().size();
            return match self.quantities.len() {
                2 if rows > 0 => print_lines(grid::lines(self, line_width.into())),
                _ => print_lines(bars::lines(&names, rows, cell, line_width.into())),
            };
        }
        let types = self
            .groups
            .map(|groups| [0, 1].map(|side| groups.column_type(side)));
        let table = CellTable {
            rows,
            width: names.len(),
            cell,
        };
        table.write_typed(
            output,
            Some(&Words::from_iter(&names)),
            types.into_iter().flatten(),
        )?;
        if let (Some(groups), Spelling::Number) = (self.groups, spelling) {
            groups.mention_numbered_words();
        }
        match output.json {
            true => print_with(|out| json::write(out, self, report)),
            false => Ok(()),
        }
    }

    /// The number of bins of each axis.
    pub fn bin_counts(&self) -> Vec<usize> {
        self.found
            .axes
            .iter()
            .map(|edges| edges.len() - 1)
            .collect()
    }

    /// The columns after the count.
    fn sums(&self) -> impl Iterator<Item = (&'static str, &[f64])> {
        let sums = [("weight", &self.found.weights), ("g", &self.g)].into_iter();
        sums.filter_map(|(name, values)| Some((name, values.as_deref()?)))
    }

    fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        if self.groups.is_some() {
            names.extend(["kind_i", "kind_j"].map(String::from));
        }
        if self.quantities.is_empty() {
            names.extend(["low", "high"].map(String::from));
        }
        for quantity in self.quantities {
            let name = match quantity {
                Quantity::Formula(_) => format!("({})", on_one_line(quantity)),
                _ => quantity.to_string().replace('-', "_"),
            };
            names.extend([format!("{name}_low"), format!("{name}_high")]);
        }
        let sums = self.sums().map(|(name, _)| name);
        names.extend(["count"].into_iter().chain(sums).map(String::from));
        names
    }

    /// Gives the cell in a row and a column.
    fn cells<'s>(&'s self, spelling: Spelling) -> impl Fn(usize, usize) -> Cell<'s> + Sync {
        let PairCounts {
            axes,
            groups,
            counts,
            ..
        } = &self.found;
        let sides = self
            .groups
            .map(|groups| [0, 1].map(|side| groups.spelled(side, spelling)));
        let sides = Vec::from_iter(sides.into_iter().flatten());
        let (shape, sums) = (self.bin_counts(), Vec::from_iter(self.sums()));
        // The rows of a group, and then those of a bin of each axis.
        let strides =
            Vec::from_iter((0..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>()));
        move |row, column| {
            let Some(column) = column.checked_sub(sides.len()) else {
                return sides[column][groups[row / strides[0]][column] as usize];
            };
            match (column.checked_sub(2 * axes.len()), column / 2) {
                (None, axis) => {
                    Cell::Double(axes[axis][row / strides[axis + 1] % shape[axis] + column % 2])
                }
                (Some(0), _) => Cell::from(counts[row]),
                (Some(sum), _) => Cell::Double(sums[sum - 1].1[row]),
            }
        }
    }
}

/// A formula can be typed over several lines.
pub fn on_one_line(quantity: &Quantity) -> String {
    Vec::from_iter(quantity.to_string().split_whitespace()).join(" ")
}
