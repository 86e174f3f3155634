//! The `pairs` jobs that take the [`rows`](crate::rows) schedule: those with a box or a cutoff, those for each
//! point, and gradients.

mod fold;
mod gradient;
mod summarise;

pub(crate) use fold::{fold_term, fold_terms};
pub(crate) use gradient::{built_in_gradient, formula_gradient, term_gradient};
pub(crate) use summarise::{
    Summarised, summarise_built_in, summarise_formula, summarise_term, summarise_terms,
};
use tuplewise_gpu::reduction::Statistics;

use super::Pairs;
use super::problem::Problem;
use crate::cpu::simd::Simd;
use crate::error::require;
use crate::function::Needs;
use crate::periodic::Sides;
use crate::rows::Sets;
use crate::{Result, Table};

/// A job that has passed its checks.
struct Run<'a, T> {
    job: Pairs<'a, T>,
    sets: Sets<'a, T>,
    /// All of the job's pairs, whatever the cutoff.
    pairs: u64,
}

impl<'a, T: Simd> Run<'a, T> {
    fn new(job: Pairs<'a, T>, statistics: Statistics, needs: Needs) -> Result<Self> {
        let counted = if job.cutoff.is_some() {
            Statistics::COUNT
        } else {
            Statistics::NONE
        };
        let problem = Problem::new(&job, statistics.within(Statistics::ALL).and(counted))?;
        let width = Table::common_width(&job.points, job.others.as_ref())?;
        needs.check(width, problem.variant.attributes)?;
        let sides = job
            .sides
            .as_ref()
            .map(|sides| Sides::new(sides, width))
            .transpose()?;
        let mut sets = Sets::new(
            (problem.rows, problem.others),
            sides,
            problem.variant,
            !job.is_per_point,
        )?;
        if let Some(cutoff) = job.cutoff {
            let radius = T::from_f64(cutoff);
            require!(
                radius > T::zeroed(),
                "the cutoff must be above 0 in {}, and is {cutoff:?}",
                T::NAME
            );
            if let Some(sides) = &sets.sides {
                sides.check_reach("the cutoff", cutoff)?;
            }
            sets.limit(job.device, radius)?;
        }
        Ok(Self {
            job,
            sets,
            pairs: problem.count,
        })
    }

    /// A function suits if it is symmetric, and not long.
    fn mirrored_if(mut self, function_suits: bool) -> Self {
        if function_suits {
            self.sets.mirror_if_worth_it(self.job.device);
        }
        self
    }

    /// Those that get a result of their own.
    fn points(&self) -> usize {
        if self.job.is_per_point {
            self.job.points.rows()
        } else {
            0
        }
    }
}
