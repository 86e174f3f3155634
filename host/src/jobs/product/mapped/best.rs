//! Finds the best few rows. One sweep finds the best row of each tile, and only the best tiles can hold
//! the rest. Those are swept again, best first, so that the order of the values costs nothing.

use std::cmp::Ordering;

use tuplewise_gpu::jobs::product::Ranking;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::extreme::Extreme;

use super::collector::Collector;
use super::sweeper::Tiles;
use crate::base::memory::{collect, reserve};
use crate::base::progress::Reporter;
use crate::{Float, Result};

/// Two leaderboards, each with room for twice its rows.
pub(super) const BYTES_FOR_A_ROW: u64 = 4 * size_of::<Entry>() as u64;
/// The share of the progress that the first sweep stands for.
const FIRST_SWEEP: f64 = 0.9;

/// The first `count > 0` rows by their values times `sign`, and those values.
pub(super) fn find<T: Scalar>(
    collector: &mut Collector<T>,
    count: usize,
    sign: f64,
    reporter: &mut Reporter,
) -> Result<(Vec<u64>, Vec<T>)> {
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

    let mut best = Leaderboard::new(count, leaders.bound);
    let leaders = leaders.sorted();
    let numbers = collect(leaders.iter().map(|leader| leader.tile))?;
    let mut done = 0;
    loop {
        // Doubling lets the first tiles tighten the bound for the rest.
        let hopeful = leaders
            .partition_point(|leader| best.could_take(leader))
            .min(2 * done + 1);
        if done >= hopeful {
            break;
        }
        let first = |count| Tiles::Chosen(&numbers[done..][..count as usize]);
        let (tiles, rows, ranks) =
            collector.first_of((hopeful - done) as u64, first, Some(best.bound))?;
        for (row, rank) in rows.into_iter().zip(ranks) {
            let rank = rank.widen();
            best.push(Entry { rank, row, tile: 0 })?;
        }
        best.trim();
        done += tiles as usize;
        reporter
            .part_way(FIRST_SWEEP + (1.0 - FIRST_SWEEP) * done as f64 / leaders.len() as f64)?;
    }

    let (best, length) = (best.sorted(), kept.min(count as u64) as usize);
    let (mut rows, mut values) = (Vec::new(), Vec::new());
    reserve(&mut rows, length).and_then(|()| reserve(&mut values, length))?;
    rows.extend(best.iter().map(|entry| entry.row));
    values.extend(best.iter().map(|entry| T::from_f64(entry.rank * sign)));
    while rows.len() < length
        && let Some((_, more, _)) = collector.next_in_order(Some(Ranking::new(sign, true)))?
    {
        rows.extend(more.into_iter().take(length - rows.len()));
    }
    values.resize(rows.len(), T::from_f64(f64::NAN));
    Ok((rows, values))
}

/// As [`find`], among the rows that the ranks found.
pub(super) fn among<T: Float>(
    (numbers, values): (Vec<u64>, Vec<T>),
    count: usize,
    sign: f64,
) -> Result<(Vec<u64>, Vec<T>)> {
    let mut all = collect(numbers.into_iter().zip(values))?;
    all.sort_unstable_by(|&(one_row, one), &(other_row, other)| {
        let [one, other] = [one, other].map(|value| value.into() * sign);
        let by_rank = one.partial_cmp(&other);
        by_rank
            .unwrap_or(one.is_nan().cmp(&other.is_nan()))
            .then(one_row.cmp(&other_row))
    });
    let best = all.iter().take(count);
    Ok((
        collect(best.clone().map(|row| row.0))?,
        collect(best.map(|row| row.1))?,
    ))
}

#[derive(Clone, Copy)]
struct Entry {
    /// Never NaN.
    rank: f64,
    row: u64,
    tile: u64,
}

impl Entry {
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

    fn could_take(&self, entry: &Entry) -> bool {
        let rank = T::from_f64(entry.rank);
        rank <= self.bound.last_rank && self.bound.admits(rank, entry.row)
    }

    fn push(&mut self, entry: Entry) -> Result<()> {
        if self.entries.len() / 2 >= self.count {
            self.trim();
        }
        if self.could_take(&entry) {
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
