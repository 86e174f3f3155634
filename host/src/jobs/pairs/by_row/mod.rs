//! The `pairs` jobs that take the [traversal](crate::primitives::traversal): those with a box or a cutoff,
//! per-point jobs, and gradients.

pub(crate) mod gradient;
pub(crate) mod reduce;
mod slow;

pub(crate) use gradient::{built_in_gradient, formula_gradient, term_gradient};
pub(crate) use reduce::reduce;
pub(crate) use slow::{slow_derivatives, slow_summaries};

use tuplewise_gpu::ops::reduce::Statistics;

use super::Pairs;
use super::problem::Problem;
use crate::base::error::require;
use crate::primitives::periodic::Sides;
use crate::primitives::points::Needs;
use crate::primitives::traversal::Sets;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// A job that has passed its checks.
struct Run<'a, T> {
    job: Pairs<'a, T>,
    sets: Sets<'a, T>,
    /// All of the job's pairs, whatever the cutoff.
    pairs: u64,
}

/// Makes all of a job's checks that do not read its tables.
pub(super) fn check<T: Simd>(job: &Pairs<T>) -> Result<()> {
    checked(job, Statistics::NONE, Needs::default()).map(drop)
}

/// The sets, which are not yet limited to the cutoff, and the number of all their pairs.
fn checked<'a, T: Simd>(
    job: &Pairs<'a, T>,
    statistics: Statistics,
    needs: Needs,
) -> Result<(Sets<'a, T>, u64)> {
    let problem = Problem::new(job, statistics)?;
    let width = Table::common_width(&job.points, job.others.as_ref())?;
    needs.check(width, problem.variant.attributes)?;
    let sides = job
        .sides
        .as_ref()
        .map(|sides| Sides::new(sides, width))
        .transpose()?;
    let sets = Sets::new(
        (problem.rows, problem.others),
        sides,
        problem.variant,
        !job.is_per_point,
    )?;
    if let Some(cutoff) = job.cutoff {
        require!(
            T::from_f64(cutoff) > T::zeroed(),
            "the cutoff must be above 0 in {}, and is {cutoff:?}",
            T::NAME
        );
        if let Some(sides) = &sets.sides {
            sides.check_reach("the cutoff", cutoff)?;
        }
    }
    Ok((sets, problem.count))
}

impl<'a, T: Simd> Run<'a, T> {
    #[inline(never)]
    fn new(job: Pairs<'a, T>, statistics: Statistics, needs: Needs) -> Result<Self> {
        let (mut sets, pairs) = checked(&job, statistics, needs)?;
        sets.open_uncrossed(job.device, needs.reads_coordinates)?;
        if let Some(cutoff) = job.cutoff {
            if !job.has_finite_points {
                sets.check_finite(job.device)?;
            }
            sets.limit(job.device, T::from_f64(cutoff));
        }
        Ok(Self { job, sets, pairs })
    }

    /// A function suits if it is symmetric, and not long.
    fn mirrored_if(mut self, function_suits: bool) -> Self {
        if function_suits {
            self.sets.mirror_if_worth_it(self.job.device);
        }
        self
    }
}
