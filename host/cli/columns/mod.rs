//! `tuplewise columns`.

mod reduce;
mod results;

use clap::Args;
use tuplewise::reductions::Statistic;
use tuplewise_files::{Contents, Keyed, Options, Part, Source};

use crate::failure::{Failure, Result};
use crate::file::File;
use crate::grouping::{Grouping, mention_merged_spellings};
use crate::lending::{RowKeys, visit};
use crate::output::Output;
use crate::reducing::Reducing;
use crate::running::{Precision, Running, Watch};
use reduce::Reduce;
use results::{Groups, Results};

pub const EXAMPLES: &str = "\
Examples:
  tuplewise columns table.npy
  tuplewise columns table.csv --reduce mean,std,min,max
  tuplewise columns sales.csv --by shop,year --columns price --reduce count,sum --sorted
  tuplewise columns points.parquet --by labels.npy --reduce mean --sorted -o centres.parquet
  tuplewise columns --random 1000000x30 --reduce var,argmax --json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    reducing: Reducing,

    /// Count NaN as missing, and so skip it [default: one NaN makes its column's results NaN]
    #[arg(long)]
    skip_nan: bool,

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
    arguments.file.check(grouping, output)?;
    let device = running.device()?;
    let (reductions, grouped) = (arguments.reducing.list(), grouping.options());
    let options = Options {
        most_rows: grouped.most_rows.filter(|_| !grouping.by.is_empty()),
        shows_rows: reductions.iter().copied().any(Statistic::is_a_place),
        nan_is_missing: arguments.skip_nan,
        ..grouped
    };
    let whole = |array| vec![Part::whole(array)];
    let contents =
        (arguments.file).load(options, running.precision, Source::read_numbers, whole)?;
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
    let (mut groups, mut inverse) = (None, None);
    if let Some(keys) = keys {
        let mut row_keys = RowKeys::new(&keys.cells, grouping.sorted);
        let (cells, mut watch) = (row_keys.table()?, Watch::new("grouping"));
        let job = grouping
            .order(device.unique(&cells))
            .progress(|progress| watch.update(progress));
        let found = job.with_index().with_inverse().with_counts().run()?;
        let (firsts, counts) = found.index.zip(found.counts).unwrap_or_default();
        (inverse, seconds, backend) = (found.inverse, watch.seconds(), watch.backend);
        drop((cells, watch));
        drop(row_keys);
        mention_merged_spellings(&keys.cells, inverse.as_deref().unwrap_or_default(), &firsts);
        groups = Some(Groups {
            keys,
            firsts,
            counts,
        });
    }

    let (mut answers, mut places) = (Vec::new(), Vec::new());
    for Part {
        columns,
        mut array,
        validity,
    } in parts.into_iter().filter(|part| part.array.shape().1 > 0)
    {
        if matches!(running.precision, Some(Precision::F32)) {
            array = array.into_single_precision()?;
        }
        let mut watch = Watch::new("columns");
        let reducing = &arguments.reducing;
        let reduce = Reduce {
            device: &device,
            reducing,
            validity: &validity,
            skip_nan: arguments.skip_nan,
            groups: inverse.as_deref(),
            watch: &mut watch,
        };
        answers.push(visit(&array, &mut Vec::new(), reduce)?);
        (seconds, backend) = (seconds + watch.seconds(), watch.backend);
        places.push((columns, array.shape().1));
    }

    Results {
        reductions,
        answers,
        places,
        names,
        labels,
        groups,
        backend,
        seconds,
    }
    .deliver(output)
}
