//! A histogram as a table, as bars and as JSON.

use std::io::{self, IsTerminal};

use serde_json::json;
use tuplewise::PairCounts;
use tuplewise_files::{Cell, Words};

use super::bars;
use crate::cell_table::CellTable;
use crate::failure::Result;
use crate::output::{Output, json_number, print_lines};
use crate::ranks;

pub struct Counts {
    pub found: PairCounts,
    /// With `--rdf`.
    pub g: Option<Vec<f64>>,
}

impl Counts {
    pub fn deliver(&self, output: &Output, report: serde_json::Value) -> Result<()> {
        let more = [("weight", &self.found.weights), ("g", &self.g)].into_iter();
        let (more_names, more): (Vec<_>, Vec<_>) = more
            .filter_map(|(name, values)| Some((name, values.as_ref()?)))
            .unzip();
        let names = [&["low", "high", "count"], more_names.as_slice()].concat();
        let rows = self.found.counts.len();
        let cell = |row: usize, column: usize| match column {
            0 | 1 => Cell::Double(self.found.edges[row + column]),
            2 => Cell::from(self.found.counts[row]),
            _ => Cell::Double(more[column - 3][row]),
        };

        // `mpirun` gives a rank a terminal, wherever its own output goes.
        let is_terminal = io::stdout().is_terminal() && ranks::launched().is_none();
        if output.file.is_none() && !output.json && is_terminal {
            let (_, line_width) = console::Term::stdout().size();
            return print_lines(bars::lines(&names, rows, cell, line_width.into()));
        }
        CellTable {
            rows,
            width: names.len(),
            cell,
        }
        .write(output, Some(&Words::from_iter(&names)))?;
        print_lines(output.json.then(|| self.added_to(report).to_string()))
    }

    fn added_to(&self, mut report: serde_json::Value) -> serde_json::Value {
        report["counts"] = json!(self.found.counts);
        for (key, values) in [
            ("edges", Some(&self.found.edges)),
            ("weights", self.found.weights.as_ref()),
            ("g", self.g.as_ref()),
        ] {
            if let Some(values) = values {
                report[key] = values.iter().copied().map(json_number).collect();
            }
        }
        report
    }
}
