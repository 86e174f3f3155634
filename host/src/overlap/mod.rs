//! Makes each piece of a long job while the last is being used.

pub(crate) mod blocks;

use std::time::{Duration, Instant};

use crate::Result;
use crate::cpu::Cpu;

/// For each of `pieces` in order, calls `fill` on a thread of the pool and then `take` on this one,
/// with the same buffer and the time that filling it took.
pub(crate) fn overlapped<P: Sync, T: Send>(
    cpu: &Cpu,
    mut pieces: impl Iterator<Item = P>,
    [mut filling, mut filled]: [&mut [T]; 2],
    mut fill: impl FnMut(&P, &mut [T]) -> Result<()> + Send,
    mut take: impl FnMut(&P, &[T], Duration) -> Result<()>,
) -> Result<()> {
    let mut ready: Option<(P, Duration)> = None;
    loop {
        let next = pieces.next();
        let mut outcome = Ok(Duration::ZERO);
        cpu.in_place_scope(|scope| {
            if let Some(piece) = &next {
                let (outcome, fill, filling) = (&mut outcome, &mut fill, &mut *filling);
                scope.spawn(move |_| {
                    let started = Instant::now();
                    *outcome = fill(piece, filling).map(|()| started.elapsed());
                });
            }
            ready
                .as_ref()
                .map_or(Ok(()), |(piece, time)| take(piece, filled, *time))
        })?;
        let Some(piece) = next else {
            return Ok(());
        };
        ready = Some((piece, outcome?));
        std::mem::swap(&mut filling, &mut filled);
    }
}
