//! What the search for rows needs of a back end.

use std::ops::Range;

use tuplewise_gpu::jobs::product::{Goal, Ranking};
use tuplewise_gpu::ops::reduce::{Statistics, Summary};

use super::kept::Kept;
use crate::Result;
use crate::base::progress::{Callback, Pace};
use crate::base::ranks::Team;

/// A back end that is ready to sweep one tiling.
pub(crate) trait Sweeper<T> {
    fn tile_count(&self) -> u64;
    /// How many tiles to sweep at once.
    fn pace(&self) -> Pace;
    /// Merges all the tiles' summaries by the fixed tree.
    fn reduce(
        &mut self,
        statistics: Statistics,
        team: &Team,
        progress: &mut Callback,
    ) -> Result<Summary>;
    /// Each tile's count of the rows that are kept, and the first of them by rank.
    fn rank(&mut self, tiles: Range<u64>, ranking: Ranking<T>) -> Result<Vec<Summary>>;
    /// The rows of these tiles that are kept, in order if the tiles are consecutive. With a ranking,
    /// they have their ranks for values.
    fn collect(&mut self, tiles: Tiles, ranking: Option<Ranking<T>>) -> Result<Collected<T>>;
}

pub(crate) enum Tiles<'a> {
    Consecutive(Range<u64>),
    Chosen(&'a [u64]),
}

impl Tiles<'_> {
    pub fn len(&self) -> u64 {
        match self {
            Self::Consecutive(numbers) => numbers.end - numbers.start,
            Self::Chosen(numbers) => numbers.len() as u64,
        }
    }

    pub fn number(&self, position: u64) -> u64 {
        match self {
            Self::Consecutive(numbers) => numbers.start + position,
            Self::Chosen(numbers) => numbers[position as usize],
        }
    }
}

pub(crate) enum Collected<T> {
    Rows(Kept<T>),
    /// About so many, for which there was no room.
    TooMany(u64),
}

pub(crate) fn reducing(statistics: Statistics) -> Goal {
    Goal {
        statistics,
        collects: false,
        ranks: false,
    }
}

pub(crate) const RANKING: Goal = Goal {
    statistics: Statistics::COUNT.and(Statistics::LEAST),
    collects: false,
    ranks: true,
};

pub(crate) fn collecting(ranks: bool) -> Goal {
    Goal {
        statistics: Statistics::NONE,
        collects: true,
        ranks,
    }
}
