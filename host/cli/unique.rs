//! `tuplewise unique`.

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::json;
use tuplewise_files::{
    ColumnType, Contents, Destination, Keyed, Options, Shape, Source, TableWriter, Typed, Words,
};

use crate::cell_table::CellTable;
use crate::failure::{Failure, Result, note};
use crate::file::File;
use crate::grouping::{Grouping, mention_merged_spellings};
use crate::lending::RowKeys;
use crate::output::{Output, cannot_write, print_lines};
use crate::running::{Running, Watch};

pub const EXAMPLES: &str = "\
Examples:
  tuplewise unique rows.csv
  tuplewise unique rows.npy --sorted -o distinct.npy --counts counts.npy --inverse inverse.npy
  tuplewise unique orders.csv --by customer,city
  tuplewise unique words.txt --no-header --consecutive --count";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    grouping: Grouping,

    /// Print the number of distinct rows instead of the rows
    #[arg(long)]
    count: bool,

    /// Write how many rows each distinct row stands for
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    counts: Option<Destination>,

    /// Write the number of each distinct row's first occurrence
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    index: Option<Destination>,

    /// Write for each row the number of its distinct row
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Destination::new))]
    inverse: Option<Destination>,

    #[command(flatten)]
    file: File,

    #[command(flatten)]
    running: Running,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments {
        grouping,
        output,
        running,
        ..
    } = arguments;
    arguments.check_outputs()?;
    let device = running.device()?;
    let contents = arguments.file.load(
        Options {
            shows_rows: arguments.index.is_some() || arguments.inverse.is_some(),
            ..grouping.options()
        },
        running.precision,
        Source::read_typed,
        Typed::Array,
    )?;
    running.mention_unused_gpu();
    let Keyed { values, keys } = &contents.values;
    if running.precision.is_some() && !arguments.file.is_random() {
        note("--precision changes nothing here: rows are compared as they were read");
    }

    let compared = keys.as_ref().map_or(values, |keys| &keys.cells);
    let mut keys = RowKeys::new(compared, grouping.sorted);
    let (keys, could_merge) = (keys.table()?, compared.has_spellings());
    let mut watch = Watch::new("unique");
    let mut job = grouping
        .order(device.unique(&keys))
        .progress(|progress| watch.update(progress));
    let wants_rows = output.file.is_some() || !(arguments.count || output.json);
    let count = if wants_rows || could_merge || arguments.lists().iter().any(|list| list.is_some())
    {
        if could_merge || arguments.inverse.is_some() {
            job = job.with_inverse();
        }
        if arguments.counts.is_some() {
            job = job.with_counts();
        }
        let found = job.with_index().run()?;
        drop(found.rows);
        let lists = [found.index, found.inverse, found.counts].map(Option::unwrap_or_default);
        mention_merged_spellings(compared, &lists[1], &lists[0]);
        // No file appears until all are written, and a closed pipe loses none of them.
        let drafts = arguments
            .lists()
            .into_iter()
            .zip(["index", "inverse", "count"].into_iter().zip(&lists))
            .filter_map(|(file, (name, list))| Some(draft(file?, name, list)));
        let drafts = drafts.collect::<Result<Vec<_>>>()?;
        let written = if wants_rows {
            write_rows(&contents, &lists[0], output)
        } else {
            Ok(())
        };
        if let Ok(()) | Err(Failure::ClosedPipe) = written {
            for (file, writer) in drafts {
                writer
                    .finish()
                    .map_err(|error| cannot_write(file, &error))?;
            }
        }
        written.map(|()| found.count as u64)?
    } else {
        job.count()?
    };

    let report =
        json!({ "device": watch.backend.to_string(), "seconds": watch.seconds(), "count": count });
    drop(watch);
    print_lines(if output.json {
        Some(report.to_string())
    } else {
        arguments.count.then(|| count.to_string())
    })
}

impl Arguments {
    fn lists(&self) -> [Option<&Destination>; 3] {
        [&self.index, &self.inverse, &self.counts].map(Option::as_ref)
    }

    fn check_outputs(&self) -> Result<()> {
        let files = self.lists().into_iter().flatten().chain(&self.output.file);
        self.output
            .check_each(files, |output| self.file.check(&self.grouping, output))
    }
}

/// A list that is written whole, and lacks only its name.
fn draft<'a>(
    file: &'a Destination,
    column: &str,
    list: &[usize],
) -> Result<(&'a Destination, TableWriter<i64>)> {
    let write = || {
        let header = file.is_parquet().then(|| Words::from_iter([column]));
        let mut writer =
            TableWriter::create(file, Shape::List(list.len() as u64), header.as_ref())?;
        for block in list.chunks(1 << 18) {
            writer.write_rows(
                block.len(),
                &Vec::from_iter(block.iter().map(|&number| number as i64)),
            )?;
        }
        writer.complete()?;
        Ok((file, writer))
    };
    write().map_err(|error| cannot_write(file, &error))
}

fn write_rows(contents: &Contents<Keyed<Typed>>, rows: &[usize], output: &Output) -> Result<()> {
    let values = &contents.values.values;
    if let (Typed::Array(array), Some(file), false) = (values, &output.file, output.holds_words()) {
        return array
            .write_rows(rows, file)
            .map_err(|error| output.failure(&error));
    }
    let labels = contents.labels.as_ref().filter(|_| output.holds_words());
    let corner = labels.map(|_| contents.corner.as_slice());
    let width = values.shape().1;
    let header = output.header(corner, contents.names.as_ref(), width);
    let types = (0..width).map(|column| values.column_type(column));
    let types = corner.map(|_| ColumnType::WORDS).into_iter().chain(types);
    let before = usize::from(labels.is_some());
    let cell = |row: usize, column: usize| match labels {
        Some(labels) if column == 0 => output.label(&labels[rows[row]]),
        _ if output.is_text() => values.written(rows[row], column - before),
        _ if output.is_parquet() => values.stored(rows[row], column - before),
        _ => values.cell(rows[row], column),
    };
    CellTable {
        rows: rows.len(),
        width: before + width,
        cell,
    }
    .write_typed(output, header.as_ref(), types)
}
