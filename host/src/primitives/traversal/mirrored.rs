//! The rounds of a [mirrored](Flags::MIRRORED) job, in which a GPU computes a pair once for both its points.

use std::ops::Range;

use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::traversal::{Flags, POINTS_IN_A_STRIPE, Records, rounds};

use super::gpu::Phases;
use super::{Plan, Sets};
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::runtime::simd::Simd;
use crate::{Device, Result};

/// With fewer points a launch has too few warps to fill a GPU.
const FEWEST_POINTS: u32 = 1 << 16;
/// Several for each that a large GPU holds at once, so that the last to finish leave it idle only briefly.
const ENOUGH_WARPS: u32 = 1 << 14;
/// Each takes two records for each point.
const MOST_ROUNDS_AT_ONCE: u32 = 16;

impl<T: Simd> Sets<'_, T> {
    /// The job's function is symmetric, and takes plain cells.
    pub fn mirror_if_worth_it(&mut self, device: &Device) {
        let variant = self.variant;
        let can = variant.is(Flags::ONE_SET)
            && !variant.is(Flags::TOTAL)
            && !variant.is(Flags::LIMITED)
            && !variant.is(Flags::SYSTEMS)
            && variant.pairs.statistics == Statistics::SUM
            && variant.pairs.width > 0
            && self.row_count() > 0;
        let is_worth_it = self.row_count() >= FEWEST_POINTS;
        let mirrors = can && device.always_saves_pairs.unwrap_or(is_worth_it);
        self.set_if(mirrors, Flags::MIRRORED);
    }
}

/// The chunks of records that so many points take. They follow from that number alone, as the sums' bits must.
pub(super) fn chunks(points: u32) -> u32 {
    let stripes = points.div_ceil(POINTS_IN_A_STRIPE);
    2 * (ENOUGH_WARPS / stripes).clamp(1, MOST_ROUNDS_AT_ONCE.min(rounds(stripes)))
}

/// The rows whose sums this rank completes, in whole stripes. It computes every meeting of those, so
/// they get the same terms in the same order as they would from one process; and two ranks compute a meeting
/// of their stripes twice.
pub(super) fn share(team: &Team, place: Place, points: u32) -> Result<Range<u32>> {
    let rows = team.share(points.into(), POINTS_IN_A_STRIPE.into(), place.backend())?;
    Ok(rows.start as u32..rows.end as u32)
}

/// Leaves the records ready to be gathered.
///
/// # Safety
/// The band is the whole set, with its [`chunks`].
pub(super) unsafe fn sweep<T: Simd, P: bytemuck::Pod>(
    (place, plan): (Place, &Plan),
    phases: &Phases<T, P>,
    records: Records<T>,
    progress: &mut Callback,
) -> Result<()> {
    let (stripes, at_once) = (
        records.band.rows.div_ceil(POINTS_IN_A_STRIPE),
        records.tasks.chunks / 2,
    );
    let launches = u64::from(rounds(stripes).div_ceil(at_once));
    let mut pace = Pace::new(1, 1..=launches);
    // SAFETY: the records are those of the whole set, which the caller guarantees.
    unsafe { phases.clear(records)? };
    in_steps(0..launches, place.backend(), progress, |remaining| {
        let count = pace.start().min(launches - remaining.start);
        for launch in remaining.take(count as usize) {
            // SAFETY: the records are those of the whole set, were cleared above, and get their rounds in order.
            unsafe { phases.rounds_from(plan, launch as u32 * at_once, records)? };
        }
        place.wait()?;
        pace.finish(count);
        Ok(count)
    })
}
