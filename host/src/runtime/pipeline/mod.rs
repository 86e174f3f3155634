//! Makes each piece of a long job while the last is being used.

pub(crate) mod blocks;

use std::time::{Duration, Instant};

use super::cpu::Cpu;
use crate::Result;

/// For each of `pieces` in order, calls `fill` in the pool and then `take` on this one,
/// with the same buffer and the time that filling it took.
pub(crate) fn pipelined<P: Sync, T: Send>(
    cpu: &Cpu,
    mut pieces: impl Iterator<Item = P>,
    [mut filling, mut filled]: [&mut [T]; 2],
    mut fill: impl FnMut(&P, &mut [T]) -> Result<()> + Send,
    mut take: impl FnMut(&P, &[T], Duration) -> Result<()>,
) -> Result<()> {
    let mut timed_fill = |piece: &P, values: &mut [T]| {
        let started = Instant::now();
        fill(piece, values).map(|()| started.elapsed())
    };
    let Some(mut piece) = pieces.next() else {
        return Ok(());
    };
    // There is nothing to overlap it with, and waking a thread would double a small job's time.
    let mut time = cpu.install(|| timed_fill(&piece, filled))?;
    for next in pieces {
        let mut outcome = Ok(Duration::ZERO);
        cpu.in_place_scope(|scope| {
            scope.spawn(|_| outcome = timed_fill(&next, filling));
            take(&piece, filled, time)
        })?;
        (piece, time) = (next, outcome?);
        std::mem::swap(&mut filling, &mut filled);
    }
    take(&piece, filled, time)
}
