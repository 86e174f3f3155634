//! Makes each piece of a long job while the last is being used.

pub(crate) mod blocks;

use std::time::{Duration, Instant};

use super::cpu::Cpu;
use crate::Result;

type Fill<'a, P, T> = dyn FnMut(&P, &mut [T]) -> Result<()> + Send + 'a;
type Take<'a, P, T> = dyn FnMut(&P, &[T], Duration) -> Result<()> + 'a;

/// For each of `pieces` in order, calls `fill` in the pool and then `take` on this thread,
/// with the same buffer and the time that filling it took.
pub(crate) fn pipelined<P: Sync, T: Send>(
    cpu: &Cpu,
    pieces: &mut dyn Iterator<Item = P>,
    [mut filling, mut filled]: [&mut [T]; 2],
    fill: &mut Fill<P, T>,
    take: &mut Take<P, T>,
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
        let (mut taken, mut outcome) = (Ok(()), Ok(Duration::ZERO));
        cpu.both(&mut || taken = take(&piece, filled, time), &mut || {
            outcome = timed_fill(&next, filling)
        });
        taken?;
        (piece, time) = (next, outcome?);
        std::mem::swap(&mut filling, &mut filled);
    }
    take(&piece, filled, time)
}
