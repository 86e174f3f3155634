//! A job whose test leaves near ties, which a device finds and the host decides.
//!
//! Summaries and the best rows take two sweeps: one for the rows that are sure, and one that hands the numbers
//! of the near ties over in blocks. Rows in order take one, for all that may pass. The host judges all of a block
//! that has few; for the others a GPU sweeps the block again, and hands over only the near ties.

use std::ops::ControlFlow;
use std::time::Duration;

use tuplewise_gpu::index::Place;
use tuplewise_gpu::ops::reduce::{Merge, Statistics, Summary};

use super::List;
use super::kept::Kept;
use super::problem::Problem;
use super::search::{Sweep, Take, Wanted};
use super::sweeper::reducing;
use crate::base::progress::Callback;
use crate::base::ranks::even_part;
use crate::base::tree::Tree;
use crate::formula::Referee;
use crate::jobs::product::chosen::Unranker;
use crate::runtime::parallel;
use crate::runtime::simd::Simd;
use crate::{Device, Error, Progress, Result};

/// The rows are cut into so many parts, each with a tree of its own for its near ties. So neither the
/// blocks in which those come nor the ranks can change the bits of a sum.
const PARTS: u64 = 1024;
/// The pieces of progress that each of two sweeps stands for.
const PIECES_IN_A_SWEEP: u64 = 1 << 20;
/// The host judges fewer rows than this in the time that a sweep takes to start.
const FEW_TO_JUDGE: u64 = 2048;
/// About so many rows pass through a GPU while the host judges one that is no near tie.
const ROWS_SWEPT_FOR_ONE_JUDGED: u64 = 1 << 14;

pub(super) struct Ties<'a, T> {
    /// The job with each of the condition's other tests.
    pub doubtful: Problem<'a, T>,
    pub possible: Problem<'a, T>,
    pub has_sure_rows: bool,
    pub judge: Judge<'a, T>,
}

/// Takes rows by their numbers to the referee.
pub(super) struct Judge<'a, T> {
    pub referee: Referee<'a>,
    /// Of all the columns.
    pub places: Vec<Place>,
    /// For choices, whose places do not give their digits.
    pub unranker: Option<Unranker>,
    /// All the product's, on the host.
    pub lists: Vec<List<'a, T>>,
}

impl<T: Simd> Judge<'_, T> {
    /// Of some rows in order that a sweep kept, those that pass. It can take so many bytes besides them.
    pub fn settle(&self, sweep: Sweep<T>, kept: Kept<T>, spare_bytes: u64) -> Result<Kept<T>> {
        let failing = match self.failing_near_ties(sweep, &kept, spare_bytes) {
            Ok(Some(failing)) => failing,
            Ok(None) | Err(Error::MemoryLimit { .. }) => self.failing(sweep.device, &kept)?,
            Err(error) => return Err(error),
        };
        kept.without(&failing)
    }

    /// As [`Judge::failing`], by a second sweep of a GPU for the near ties alone. `None` if that would not repay.
    fn failing_near_ties(
        &self,
        sweep: Sweep<T>,
        kept: &Kept<T>,
        spare_bytes: u64,
    ) -> Result<Option<Vec<u64>>> {
        let count = kept.len() as u64;
        let (Some(doubtful), Some(_), FEW_TO_JUDGE..) = (sweep.doubtful, sweep.gpu, count) else {
            return Ok(None);
        };
        let rows = kept.number(0)?..kept.number(kept.len() - 1)? + 1;
        if count < (rows.end - rows.start) / ROWS_SWEPT_FOR_ONE_JUDGED {
            return Ok(None);
        }
        let (mut problem, mut failing) = (doubtful.clone(), Vec::new());
        (problem.rows, problem.has_values) = (rows, false);
        let second = Sweep {
            problem: &problem,
            judge: None,
            bytes_in_use: sweep.device.memory_limit - spare_bytes,
            ..sweep
        };
        let progress = &mut |_| ControlFlow::Continue(());
        second.select(Wanted::InOrder, progress, &mut |ties| {
            failing.extend(self.failing(sweep.device, &ties)?);
            Ok(())
        })?;
        Ok(Some(failing))
    }

    /// The numbers of those rows that do not pass.
    fn failing(&self, device: &Device, rows: &Kept<T>) -> Result<Vec<u64>> {
        let stored = self.lists.iter().map(|list| list.stored()?.as_slice());
        let lists = Vec::from_iter(self.lists.iter().zip(stored));
        let passes = |&row: &u64| {
            let chosen = self.unranker.as_ref().map(|it| it.digits(row));
            let index = |column: usize| match &chosen {
                Some(digits) => digits[column],
                None => self.places[column].digit(row),
            };
            self.referee
                .passes(index, |column| match lists[column % lists.len()] {
                    (List::Steps(steps), _) => steps.value(index(column)),
                    (_, stored) => stored.unwrap_or_default()[index(column) as usize],
                })
        };
        let numbers = rows.numbers()?;
        let verdicts = numbers.iter().zip(decide(device, &numbers, &passes)?);
        Ok(Vec::from_iter(verdicts.filter_map(|(&number, passes)| {
            (!passes).then_some(number)
        })))
    }
}

fn decide(
    device: &Device,
    rows: &[u64],
    passes: &(dyn Fn(&u64) -> Result<bool> + Sync),
) -> Result<Vec<bool>> {
    let of_chunk = |rows: &[u64]| rows.iter().map(passes).collect::<Result<Vec<_>>>();
    let chunks = device
        .cpu
        .install(|| parallel::map_chunks(rows, 64, of_chunk));
    Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

impl<'a, T: Simd> Ties<'a, T> {
    /// `sure` sweeps the rows that are sure to pass.
    pub fn summarise(
        mut self,
        sure: Sweep<'_, 'a, T>,
        statistics: Statistics,
        progress: &mut Callback,
    ) -> Result<Summary> {
        let mut sweeps = Sweeps::new(progress, self.has_sure_rows);
        let goal = reducing(statistics.and(Statistics::COUNT));
        let merge = |earlier, later| goal.reduction().merge(earlier, later);
        let mut summary = goal.reduction().empty();
        if self.has_sure_rows {
            summary = sure.summarise(statistics, &mut sweeps.next())?;
        }

        let (all, (rank, size)) = (self.doubtful.rows.clone(), sure.team.place());
        let length = (all.end - all.start).div_ceil(PARTS).max(1);
        let start_of = |part: u64| {
            all.start
                .saturating_add(part.saturating_mul(length))
                .min(all.end)
        };
        let mine = even_part(&(0..PARTS), rank, size);
        self.doubtful.rows = start_of(mine.start)..start_of(mine.end);
        let (mut parts, mut tree, mut end) = (Vec::new(), Tree::new(), 0);
        let mut take = |kept: Kept<T>| {
            let (numbers, values) = kept.into_vecs()?;
            for (position, row) in numbers.into_iter().enumerate() {
                if row >= end {
                    parts.extend(tree.take_root_by(merge));
                    end = start_of((row - all.start) / length + 1);
                }
                let value = values.get(position).map_or(0.0, |&value| value.into());
                tree.push_by(goal.summary_of_one(row, value), merge);
            }
            Ok(())
        };
        self.sweep(sure, &self.doubtful)
            .select(Wanted::InOrder, &mut sweeps.next(), &mut take)?;
        parts.extend(tree.take_root_by(merge));

        for part in sure.team.gather(parts)? {
            tree.push_by(part, merge);
        }
        Ok(tree.take_root_by(merge).into_iter().fold(summary, merge))
    }

    /// As [`Sweep::select`].
    pub fn select(
        self,
        sure: Sweep<'_, 'a, T>,
        wanted: Wanted,
        progress: &mut Callback,
        take: &mut Take<T>,
    ) -> Result<()> {
        let Wanted::Best { count, by } = wanted else {
            let possible = Sweep {
                doubtful: self.has_sure_rows.then_some(&self.doubtful),
                ..self.sweep(sure, &self.possible)
            };
            return possible.select(wanted, progress, take);
        };
        if count == 0 {
            return sure.select(wanted, progress, take);
        }
        let (mut sweeps, mut best) = (Sweeps::new(progress, true), Kept::default());
        let mut keep = |more: Kept<T>| {
            best.append(more)?;
            if best.len() > count.saturating_add(count / 2) {
                best = std::mem::take(&mut best).trimmed(count, by)?;
            }
            Ok(())
        };
        sure.select(wanted, &mut sweeps.next(), &mut keep)?;
        self.sweep(sure, &self.doubtful)
            .select(Wanted::InOrder, &mut sweeps.next(), &mut keep)?;
        match best.is_empty() {
            true => Ok(()),
            false => take(best.sorted(count, by)?),
        }
    }

    fn sweep<'s>(
        &'s self,
        sure: Sweep<'s, 'a, T>,
        problem: &'s Problem<'a, T>,
    ) -> Sweep<'s, 'a, T> {
        let judge = Some(&self.judge);
        Sweep {
            problem,
            judge,
            ..sure
        }
    }
}

/// Reports one or two sweeps as one job.
struct Sweeps<'p, 'c> {
    progress: &'p mut Callback<'c>,
    count: u64,
    started: u64,
    computing: Duration,
}

impl<'p, 'c> Sweeps<'p, 'c> {
    fn new(progress: &'p mut Callback<'c>, are_two: bool) -> Self {
        Self {
            progress,
            count: 1 + u64::from(are_two),
            started: 0,
            computing: Duration::ZERO,
        }
    }

    /// The callback for the next sweep.
    fn next(&mut self) -> Box<Callback<'_>> {
        let (before, earlier) = (self.started, self.computing);
        self.started += 1;
        Box::new(move |progress| {
            let Progress { done, total, .. } = progress;
            if self.count == 1 {
                return (self.progress)(progress);
            }
            // A sweep with nothing to do reports once, which must start the job or else end it.
            let pieces =
                (u128::from(done) * u128::from(PIECES_IN_A_SWEEP)).checked_div(total.into());
            let pieces = pieces.map_or(before * PIECES_IN_A_SWEEP, |pieces| {
                (pieces as u64).max(done.min(1))
            });
            self.computing = earlier + progress.computing;
            (self.progress)(Progress {
                done: before * PIECES_IN_A_SWEEP + pieces,
                total: self.count * PIECES_IN_A_SWEEP,
                computing: self.computing,
                ..progress
            })
        })
    }
}
