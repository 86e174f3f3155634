//! `tuplewise product`.

mod axis;
mod file;
mod formulas;
mod job;
mod mapping;
mod number;
mod progression;
mod range;
mod speller;
mod table;

use std::collections::HashSet;
use std::ffi::OsString;

use clap::Args;
use serde_json::json;
use tuplewise::reductions::Statistic;
use tuplewise::{Backend, Float};
use tuplewise_files::{Options, Outline, Words, quoted};

use crate::failure::{Failure, Result, note};
use crate::input::TextForm;
use crate::output::{Output, print_lines};
use crate::ranks;
use crate::rows::Rows;
use crate::running::{Precision, Running};
use axis::{Axis, Specification};
use formulas::Formulas;
use job::{Job, Report};
use mapping::Mapping;
use number::{Cell, Type};

pub const EXAMPLES: &str = "\
Examples:
  tuplewise product 0.0,0.1,0.2 --repeat 2
  tuplewise product rate=0:1:0.1 layers=2,4,8 optimiser=adam,sgd -o sweep.csv
  tuplewise product x=-1:1:0.5 city=@cities.txt
  tuplewise product 0:30 --repeat 6 --type u8 -o table.npy
  tuplewise product 0:30 --repeat 12 --rows 4294967296:4294967306
  tuplewise product 0:30 --repeat 12 --count
  tuplewise product a=1:100 b=1:100 c=1:100 --where 'a<b && a^2+b^2==c^2'
  tuplewise product opt=adam,sgd momentum=0,0.9 --where 'opt==\"sgd\" || momentum==0'
  tuplewise product a=0:30 b=0:30 c=0:30 --term '(a*b-c)^2+a' --smallest 10
  tuplewise product x=-1:1:0.01 --repeat 3 --term 'sin(k*x0)*x1+x2^2' --set k=3 --reduce min,argmin";

/// About a second's work.
const ROWS_WORTH_A_NOTE: u64 = 1_000_000_000;

#[derive(Args)]
pub struct Arguments {
    /// [NAME=]VALUES: a list such as 1,2.5 or red,green; an inclusive range START:STOP[:STEP]; or
    /// @FILE. The last varies fastest
    #[arg(value_name = "AXIS", required = true)]
    axes: Vec<Specification>,

    /// Take the axes N times over. The copies of an axis a are named a0, a1, ...
    #[arg(long, value_name = "N")]
    repeat: Option<usize>,

    /// Only the rows from A up to, and not including, B
    #[arg(long, value_name = "A:B")]
    rows: Option<Rows<u64>>,

    /// The type of every value [default: each axis's own in text; in .npy, i64 for integers alone]
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    cell_type: Option<Type>,

    /// Print the number of rows, or of those that pass --where, and make none
    #[arg(long, conflicts_with = "output", group = "goal")]
    count: bool,

    #[command(flatten)]
    formulas: formulas::Options,

    /// The column of each @FILE that has the values: a name, or a number from 0
    #[arg(long, value_name = "COL", help_heading = "Input")]
    columns: Option<String>,

    #[command(flatten)]
    form: TextForm,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

/// The command line, with a space before each axis that starts with a minus. `clap` would take that for
/// an option, or else take all the options after it for axes.
pub fn with_axes_marked(line: impl Iterator<Item = OsString>) -> Vec<OsString> {
    const TAKE_ANY_TEXT: [&str; 6] = [
        "-o",
        "--output",
        "--columns",
        "--delimiter",
        "--where",
        "--term",
    ];
    let mut line: Vec<OsString> = line.collect();
    if line.get(1).is_some_and(|job| job == "product") {
        for place in 2..line.len() {
            let word = line[place].to_str().unwrap_or_default();
            let is_axis = match word.as_bytes() {
                [b'-', b'-' | b'o', ..] => false,
                [b'-', b'0'..=b'9' | b'.', ..] => true,
                // A lone word, such as `-x`, is more likely a mistaken option.
                [b'-', ..] => word.contains(',') || word.parse::<f64>().is_ok(),
                _ => false,
            };
            let before = line[place - 1].to_str().unwrap_or_default();
            if is_axis && !TAKE_ANY_TEXT.contains(&before) {
                line[place] = [" ".as_ref(), line[place].as_os_str()]
                    .into_iter()
                    .collect();
            }
        }
    }
    line
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        output, running, ..
    } = arguments;
    let settings = arguments.formulas.settings();
    let formulas = arguments.formulas.parse(&settings)?;
    if formulas.is_none() && arguments.cell_type.is_some() && running.precision.is_some() {
        return Err(Failure::usage(
            "--type and --precision go together only with a formula, which computes in the precision",
        ));
    }
    let files: Vec<_> = arguments
        .axes
        .iter()
        .filter_map(Specification::path)
        .collect();
    if files.iter().filter(|&&path| path == "-").count() > 1 {
        return Err(Failure::usage("only one axis can come from standard input"));
    }
    output.check(&files)?;
    let device = running.device()?;
    let mut options = arguments.form.options(Options {
        shows_rows: arguments
            .formulas
            .reducing
            .list()
            .into_iter()
            .any(Statistic::is_a_place),
        ..Options::default()
    });
    options.columns.extend(arguments.columns.clone());
    let axes = arguments.axes.iter().enumerate();
    let axes = axes.map(|(position, axis)| axis.load(position, &options));
    let axes: Vec<Axis> = axes.collect::<Result<_>>()?;

    let (copies, rows) = (
        arguments.repeat.unwrap_or(1),
        arguments.rows.unwrap_or_default(),
    );
    let indices = device.product_of_indices::<u64>(axes.iter().map(Axis::len));
    let indices = indices.repeat(copies).rows(rows.bounds());
    let count = indices.row_count()?;
    let job = Job {
        device: &device,
        header: header(&axes, arguments.repeat, arguments.formulas.adds_a_column())?,
        axes: &axes,
        copies,
        all_rows: rows.start..rows.start + count,
        rows: match arguments.writes_parts() {
            true => ranks::my_part(|parts| indices.split(parts))?,
            false => rows.start..rows.start + count,
        },
        cell_type: arguments.cell_type,
        precision: running.precision,
        output,
    };
    if let Some(mut formulas) = formulas {
        let columns = Outline::whole(job.width(), header(&axes, arguments.repeat, false)?);
        formulas.name_columns(&axes, &columns);
        running.mention_unused_gpu();
        let in_f32 = || arguments.map::<f32>(&job, &formulas, &columns);
        let in_f64 = || arguments.map::<f64>(&job, &formulas, &columns);
        return match running.precision {
            Some(Precision::F32) => in_f32(),
            None if axes.iter().all(Axis::is_single_precision) => {
                running.or_in_f64(in_f32(), in_f64)
            }
            _ => in_f64(),
        };
    }
    if arguments.count {
        return arguments.print(&Report {
            count,
            backend: Backend::Cpu,
            seconds: 0.0,
        });
    }
    if output.is_discarded() && count > ROWS_WORTH_A_NOTE {
        note(format_args!(
            "--json without -o makes all {count} rows, to time that; --count answers at once"
        ));
    }
    arguments.print(&job.write(None)?)
}

impl Arguments {
    pub fn sharing(&self) -> ranks::Sharing<'_> {
        if self.writes_parts() {
            self.output.takes_parts()?;
        }
        Ok(self.axes.iter().filter_map(Specification::path).collect())
    }

    /// Whether each rank writes rows of its own, where otherwise they would merge what they find.
    fn writes_parts(&self) -> bool {
        !(self.count || self.formulas.reducing.is_wanted() || self.formulas.is_ranking())
    }

    /// Runs the formulas, in `V`.
    fn map<V: Float + Cell>(
        &self,
        job: &Job,
        formulas: &Formulas,
        columns: &Outline,
    ) -> Result<()> {
        let mapping = Mapping::<V>::new(job, formulas, columns)?;
        if self.formulas.reducing.is_wanted() {
            mapping.reduce(&self.formulas.reducing, columns)
        } else if self.count {
            self.print(&mapping.count()?)
        } else {
            self.print(&mapping.write(&self.formulas)?)
        }
    }

    fn print(&self, report: &Report) -> Result<()> {
        let Report {
            count,
            backend,
            seconds,
        } = report;
        let report = json!({ "device": backend.to_string(), "seconds": seconds, "count": count });
        let count = self.count.then(|| count.to_string());
        print_lines(self.output.json.then(|| report.to_string()).or(count))
    }
}

/// A name for each column, if any axis has one. Another axis is named `c` and its position.
fn header(axes: &[Axis], repeat: Option<usize>, has_terms: bool) -> Result<Option<Words>> {
    if axes.iter().all(|axis| axis.name.is_none()) || repeat == Some(0) {
        return Ok(None);
    }
    let name = |column: usize| {
        let (copy, axis) = (column / axes.len(), &axes[column % axes.len()]);
        let Some(name) = &axis.name else {
            return format!("c{column}").into_bytes();
        };
        let suffix = repeat.map(|_| copy.to_string()).unwrap_or_default();
        [name, suffix.as_bytes()].concat()
    };
    let names = (0..axes.len() * repeat.unwrap_or(1)).map(name);
    let names: Words = names.chain(has_terms.then(|| b"value".to_vec())).collect();
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
        return Err(Failure::Usage(format!(
            "two columns are named {}",
            quoted(name)
        )));
    }
    Ok(Some(names))
}
