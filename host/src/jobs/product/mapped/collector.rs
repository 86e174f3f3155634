//! Collects the rows that a sweep keeps, from as many tiles at a time as there is room and time for.

use std::ops::Range;
use std::time::{Duration, Instant};

use tuplewise_gpu::jobs::product::Ranking;
use tuplewise_gpu::math::vector::Scalar;

use super::kept::Kept;
use super::sweeper::{Collected, Sweeper, Tiles};
use crate::Result;
use crate::base::progress::Pace;

/// A number of tiles, and their rows.
type Block<T> = (u64, Kept<T>);

pub(super) struct Collector<'a, T> {
    pub sweeper: &'a mut dyn Sweeper<T>,
    /// What the last block took.
    pub time: Duration,
    room: u64,
    pace: Pace,
    /// The tiles that should half fill the room, going by the last.
    fitting: u64,
    /// What [`Collector::next_in_order`] has not yet taken.
    rest: Range<u64>,
}

impl<'a, T: Scalar> Collector<'a, T> {
    /// No tile has more rows than there is `room` for.
    pub fn new(sweeper: &'a mut dyn Sweeper<T>, room: u64) -> Self {
        Self {
            time: Duration::ZERO,
            room,
            pace: sweeper.pace(),
            fitting: u64::MAX,
            rest: 0..sweeper.tile_count(),
            sweeper,
        }
    }

    pub fn next_in_order(&mut self, ranking: Option<Ranking<T>>) -> Result<Option<Block<T>>> {
        let Range { start, end } = self.rest;
        if start == end {
            return Ok(None);
        }
        let block = self.first_of(
            end - start,
            |count| Tiles::Consecutive(start..start + count),
            ranking,
        )?;
        self.rest.start += block.0;
        Ok(Some(block))
    }

    /// Takes the first of `available` tiles, and as many more as it can. `first` gives that many.
    pub fn first_of<'t>(
        &mut self,
        available: u64,
        first: impl Fn(u64) -> Tiles<'t>,
        ranking: Option<Ranking<T>>,
    ) -> Result<Block<T>> {
        let started = Instant::now();
        loop {
            let count = self.pace.start().min(self.fitting).clamp(1, available);
            let collected = self.sweeper.collect(first(count), ranking)?;
            self.pace.finish(count);
            let found = match &collected {
                Collected::Rows(kept) => kept.len() as u64,
                Collected::TooMany(found) => *found,
            };
            self.fitting = count * self.room / (2 * found).max(1);
            if let Collected::Rows(kept) = collected {
                self.time = started.elapsed();
                return Ok((count, kept));
            }
        }
    }
}
