//! Finds the best few rows. One sweep finds the best row of each tile, and only the best tiles can hold
//! the rest. Those are swept again, best first, so that the order of the values costs nothing. The host
//! chooses the tiles, and the rows stay with the back end.

use std::cmp::Ordering;

use tuplewise_gpu::jobs::product::Ranking;
use tuplewise_gpu::jobs::product::kernels::kept::By;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::extreme::Extreme;

use super::collector::Collector;
use super::kept::Kept;
use super::sweeper::Tiles;
use crate::Result;
use crate::base::memory::{collect, reserve};
use crate::base::progress::Reporter;

/// A leaderboard of tiles with room for twice the rows, and the rows with the copies that sorting them makes.
pub(super) const BYTES_FOR_A_ROW: u64 = 4 * size_of::<Entry>() as u64;
/// The share of the progress that the first sweep stands for.
const FIRST_SWEEP: f64 = 0.9;
/// So many rows cost less to sort than another round costs to start.
const FEW_ROWS: usize = 1024;

/// The first `count > 0` rows by their values.
pub(super) fn find<T: Scalar>(
    collector: &mut Collector<T>,
    count: usize,
    by: By,
    reporter: &mut Reporter,
) -> Result<Kept<T>> {
    let sign = if by == By::Greatest { -1.0 } else { 1.0 };
    let (tiles, mut pace) = (collector.sweeper.tile_count(), collector.sweeper.pace());
    let mut leaders = Leaderboard::new(count, Ranking::new(sign, false));
    let (mut done, mut kept) = (0, 0);
    while done < tiles {
        let numbers = done..done + pace.start().min(tiles - done);
        for (tile, summary) in numbers
            .clone()
            .zip(collector.sweeper.rank(numbers.clone(), leaders.bound)?)
        {
            let (rank, row) = (
                Extreme::<false>::float(summary.least),
                !summary.least.earliness,
            );
            kept += summary.count;
            if row != u64::MAX {
                leaders.push(Entry { rank, row, tile })?;
            }
        }
        leaders.trim();
        pace.finish(numbers.end - done);
        done = numbers.end;
        reporter.part_way(FIRST_SWEEP * done as f64 / tiles as f64)?;
    }

    let (mut best, mut bound) = (Kept::default(), leaders.bound);
    let leaders = leaders.sorted();
    let numbers = collect(leaders.iter().map(|leader| leader.tile))?;
    // Rounds that grow let the first tiles tighten the bound for the rest. Each finds about `growth * count` rows.
    let growth = (FEW_ROWS / count).clamp(2, 16);
    let (mut done, mut full) = (0, count);
    loop {
        let hopeful = leaders
            .partition_point(|leader| leader.is_within(&bound))
            .min(growth * done + 1);
        if done >= hopeful {
            break;
        }
        let first = |count| Tiles::Chosen(&numbers[done..][..count as usize]);
        let (tiles, ranked) = collector.first_of((hopeful - done) as u64, first, Some(bound))?;
        best.append(ranked)?;
        done += tiles as usize;
        if best.len() >= full && done < leaders.len() {
            best = best.trimmed(count, By::Least)?;
            (bound.last_rank, bound.last_row) = (best.value(count - 1)?, best.number(count - 1)?);
            full = count + count / 8 + 1;
        }
        reporter
            .part_way(FIRST_SWEEP + (1.0 - FIRST_SWEEP) * done as f64 / leaders.len() as f64)?;
    }

    let length = kept.min(count as u64) as usize;
    best = best.sorted(count, By::Least)?.scaled(count, sign)?;
    while best.len() < length
        && let Some((_, more)) = collector.next_in_order(Some(Ranking::new(sign, true)))?
    {
        best.append(more.scaled(length - best.len(), f64::NAN)?)?;
    }
    Ok(best)
}

/// The best row of a tile.
#[derive(Clone, Copy)]
struct Entry {
    /// Never NaN.
    rank: f64,
    row: u64,
    tile: u64,
}

impl Entry {
    fn is_within<T: Scalar>(&self, bound: &Ranking<T>) -> bool {
        let rank = T::from_f64(self.rank);
        rank <= bound.last_rank && bound.admits(rank, self.row)
    }

    fn compare(&self, other: &Self) -> Ordering {
        // Adding zero turns -0 into 0, with which it ties.
        (self.rank + 0.0)
            .total_cmp(&(other.rank + 0.0))
            .then(self.row.cmp(&other.row))
    }
}

/// The first `count` entries of those that it is given, and some later ones.
struct Leaderboard<T> {
    count: usize,
    entries: Vec<Entry>,
    /// No entry after this can be among them.
    bound: Ranking<T>,
}

impl<T: Scalar> Leaderboard<T> {
    fn new(count: usize, bound: Ranking<T>) -> Self {
        Self {
            count,
            entries: Vec::new(),
            bound,
        }
    }

    fn push(&mut self, entry: Entry) -> Result<()> {
        if self.entries.len() / 2 >= self.count {
            self.trim();
        }
        if entry.is_within(&self.bound) {
            reserve(&mut self.entries, 1)?;
            self.entries.push(entry);
        }
        Ok(())
    }

    fn trim(&mut self) {
        if self.entries.len() >= self.count {
            let (_, last, _) = self
                .entries
                .select_nth_unstable_by(self.count - 1, Entry::compare);
            (self.bound.last_rank, self.bound.last_row) = (T::from_f64(last.rank), last.row);
            self.entries.truncate(self.count);
        }
    }

    fn sorted(mut self) -> Vec<Entry> {
        self.trim();
        self.entries.sort_unstable_by(Entry::compare);
        self.entries
    }
}
