//! `tuplewise columns`.

mod reduce;
mod results;

use clap::Args;
use tuplewise::io::{Contents, Keyed, Part, Source};

use crate::failure::{Failure, Result};
use crate::file::File;
use crate::grouping::Grouping;
use crate::output::Output;
use crate::reducing::Reducing;
use crate::running::{Precision, Running, Watch};
use reduce::{Answers, Reduce};
use results::Results;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise columns table.npy
  tuplewise columns table.csv --reduce mean,std,min,max
  tuplewise columns sales.csv --by shop,year --columns price --reduce count,sum --sorted
  tuplewise columns --random 1000000x30 --reduce var,argmax --json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    reducing: Reducing,

    #[command(flatten)]
    grouping: Grouping,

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
    if grouping.by.is_empty() && (grouping.sorted || grouping.consecutive) {
        return Err(Failure::usage(
            "--sorted and --consecutive order the groups, and so need --by",
        ));
    }
    arguments.file.check(output)?;
    let device = running.device()?;
    let whole = |array| {
        vec![Part {
            columns: None,
            array,
        }]
    };
    let contents =
        arguments
            .file
            .load(&grouping.by, running.precision, Source::read_numbers, whole)?;
    let Contents {
        values: Keyed {
            values: parts,
            keys,
        },
        names,
        labels,
        ..
    } = contents;
    running.mention_unused_gpu();

    // The keys are grouped once, whatever the number of types among the values.
    let (mut seconds, mut backend) = (0.0, tuplewise::Backend::Cpu);
    let mut groups = None;
    if let Some(keys) = &keys {
        let (keys, mut watch) = (keys.cells.to_keys(grouping.sorted)?, Watch::new("grouping"));
        let job = grouping
            .order(device.unique(&keys))
            .progress(|progress| watch.update(progress));
        let found = job.with_index().with_inverse().run()?;
        (groups, seconds) = (found.index.zip(found.inverse), watch.seconds());
    }
    let (firsts, inverse) = groups.unzip();

    let mut columns: Vec<(usize, Answers)> = Vec::new();
    for Part {
        columns: places,
        mut array,
    } in parts
    {
        if matches!(running.precision, Some(Precision::F32)) {
            array = array.into_single_precision()?;
        }
        let mut watch = Watch::new("columns");
        let answers = array.visit(Reduce {
            device: &device,
            reducing: &arguments.reducing,
            groups: inverse.as_deref(),
            watch: &mut watch,
        })?;
        let place = |number| {
            places
                .as_ref()
                .map_or(number, |places: &Vec<usize>| places[number])
        };
        columns.extend((0..).map(place).take(answers.len()).zip(answers));
        (seconds, backend) = (seconds + watch.seconds(), watch.backend);
    }
    columns.sort_by_key(|&(place, _)| place);

    let results = Results {
        reductions: arguments.reducing.list(),
        columns: columns.into_iter().map(|(_, answers)| answers).collect(),
        names,
        labels,
        groups: keys.zip(firsts),
        backend,
        seconds,
    };
    results.deliver(output)
}
