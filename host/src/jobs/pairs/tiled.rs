//! A total over all pairs, as they lie, which takes the schedule of tiles. This picks its back end.

use tuplewise_gpu::ops::reduce::{Merge, Reduce, Statistics};
use tuplewise_gpu::schedule::pairs::Reducer;

use super::cpu::TallyTile;
use super::gpu::Kernel;
use super::problem::Problem;
use super::runnable::{Profile, Runnable};
use super::{Pairs, cpu};
use crate::runtime::module::is_at_hand;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// Fewer make too few tiles to use much of a card, however wide the points are.
const PAIRS_THAT_FILL_A_GPU: u64 = 500_000;

/// `name` is that of the user's part of the job.
pub(super) fn reduce<T: Simd, X: Reduce + Sync, const N: usize>(
    job: Pairs<T>,
    function: &impl Runnable<T, N>,
    (reduction, statistics): (X, Statistics),
    name: &'static str,
) -> Result<X::Partial> {
    let problem = Problem::new(&job, statistics)?;
    let kernel = Kernel::new((job.device, name), function, reduction, problem.variant);
    run(
        job,
        problem,
        function.profile(),
        reduction,
        kernel,
        &|work| {
            function.on_cpu(work.instruction_set, |function| {
                work.tally(Reducer {
                    function,
                    reduction,
                })
            })
        },
    )
}

#[inline(never)]
fn run<T: Simd, M: Merge>(
    mut job: Pairs<T>,
    problem: Problem<T>,
    profile: Profile,
    reduction: M,
    kernel: Result<Kernel<T, M>>,
    tally: &TallyTile<T, M::Partial>,
) -> Result<M::Partial> {
    let width = Table::common_width(&job.points, job.others.as_ref())?;
    profile.needs.check(width, problem.variant.attributes)?;
    let (device, pairs) = (job.device, problem.count as f64);
    let instructions = problem.instructions(pairs) + pairs * f64::from(profile.instructions);
    let suits_gpu = device.repays_a_gpu::<T>(instructions, &job.team)?
        && is_at_hand(&kernel)
        && problem.count >= PAIRS_THAT_FILL_A_GPU;
    let progress = (&job.team, &mut *job.progress);
    match device.gpu_for(problem.tables().filter_map(Table::resident), suits_gpu)? {
        Some(gpu) => kernel?.run((device, gpu), &problem, progress),
        None => cpu::reduce(
            device,
            &problem,
            reduction,
            progress,
            profile.cpu_bytes,
            tally,
        ),
    }
}
