//! One pass of a `histogram` job over its pairs: which of them it meets, how, and on which back end.

use bytemuck::Zeroable;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::shape::{Quantity as Code, Shape};
use tuplewise_gpu::jobs::histogram::{CountPairs, Kinds, words_in_a_total};
use tuplewise_gpu::math::lattice::MOST_DIMENSIONS;
use tuplewise_gpu::math::triple::Triple;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::traversal::{Flags, Variant};

use super::axes::has_a_square;
use super::run::Wanted;
use super::thresholds::Thresholds;
use super::totals::Totals;
use super::weights::Weighing;
use super::{cpu, gpu};
use crate::data::place::Place;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::geometry::Geometry;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Pairs, Result};

/// A pass that is ready for its back end. All that its job points to is there for as long as it is.
pub(super) struct Pass<'a, T> {
    pub job: CountPairs<T>,
    pub variant: Variant,
    pub shape: Shape,
    pub wanted: &'a Wanted<'a, T>,
    pub plan: Plan,
    /// Those of the totals.
    pub words: usize,
    /// Gives some work the rows of each step that this rank takes, and whether the step is its last.
    pub in_steps: &'a mut Steps<'a>,
}

type Steps<'a> =
    dyn FnMut(&mut dyn FnMut(std::ops::Range<u32>, bool) -> Result<()>) -> Result<()> + 'a;

/// The coordinates are finite unless they were prepared. The totals stay on a GPU only if they are to be `resident`.
pub(super) fn tally<T: Simd>(
    mut job: Pairs<T>,
    wanted: &Wanted<T>,
    resident: bool,
) -> Result<(Totals, Option<Weighing>)> {
    let (device, problem) = (job.device, Problem::new(&job, Statistics::NONE)?);
    let (count, function) = (problem.count, &wanted.function);
    let (mut sets, shape, thresholds) = limited(&job, problem, wanted)?;
    let of_function = function.measurer().map_or(0, |it| it.instructions);
    let instructions = wanted.axes.instructions().saturating_add(of_function);
    let place = sets.place((device, &job.team), instructions, true, resident)?;
    sets.settle(device, place)?;

    let (variant, images) = (sets.variant, sets.images_in_reach());
    // With images a point makes pairs with itself too.
    let own = if images > 1.0 { sets.row_count() } else { 0 };
    let most_pairs = (count + u64::from(own)).saturating_mul(images as u64);
    let weigh = || Weighing::new(device, (&sets.rows, sets.others.as_ref()), most_pairs);
    let weighing = variant.pairs.weighted.then(weigh).transpose()?;
    let exponents = weighing.as_ref().map_or([0; 2], |it| it.exponents);

    let words = wanted.cells * words_in_a_total(variant.pairs.weighted) as usize;
    let table = Vec::from_iter(thresholds.iter().flat_map(Thresholds::table));
    // The totals, a copy on the host, and the result.
    let own_bytes = 3 * 8 * words as u64 + 3 * size_of_val(&table[..]) as u64 + function.bytes();
    let own_bytes = own_bytes + wanted.kinds.map_or(0, |kinds| kinds.bytes());
    let spare = device.spare_memory(Layout::bytes(place, &sets).saturating_add(own_bytes))?;
    let (layout, table) = (Layout::new(place, &sets)?, place.holding(table)?);
    let kinds = wanted.kinds.map(|kinds| kinds.at(place)).transpose()?;
    let (mut axes, mut start) = (Triple::zeroed(), table.global());
    for (axis, thresholds) in (0..).zip(&thresholds) {
        *axes.at_mut(axis) = thresholds.binning(start);
        start = start.skip(thresholds.length() as u64);
    }

    let plan = Plan::new(place, &sets, instructions).with_bounded_tasks(place);
    let share = plan.share(&job.team, place, &sets)?;
    let last = share.iter().rfind(|groups| !groups.is_empty());
    let end = last.map(|groups| plan.rows_of(groups.clone()).end);
    let (steps, progress) = ((1, plan.most_groups(0, u64::MAX)), &mut *job.progress);
    let pass = Pass {
        job: CountPairs {
            space: layout.space,
            tasks: plan.tasks,
            axes,
            kinds: kinds.as_ref().map_or(NO_KINDS, |&(kinds, _)| kinds),
            scales: exponents.map(|exponent| 2_f64.powi(exponent)),
            widest_bin: T::from_f64(wanted.axes.widest_bin()),
        },
        variant,
        shape,
        wanted,
        plan,
        words,
        in_steps: &mut |work| {
            plan.in_steps((place, &share), steps, progress, &mut |_, rows| {
                work(rows.clone(), Some(rows.end) == end)
            })
        },
    };
    // SAFETY: the layout, the thresholds and the kinds are at this place, for this variant and shape. Prepared rows
    // come with a device that is kept to their back end.
    let totals = unsafe {
        match place {
            Place::Cpu(cpu) => cpu::count(cpu, pass, spare)?,
            Place::Gpu(gpu) => {
                gpu::count((device, gpu), pass, images, resident && job.team.is_alone())?
            }
        }
    };
    Ok((totals.added_up(&job.team)?, weighing))
}

const NO_KINDS: Kinds = Kinds {
    rows: Global::NONE,
    columns: Global::NONE,
    count: 0,
};

/// The job's sets, limited to the pairs that can be in a bin; and the shape and thresholds that it is counted with.
fn limited<'a, T: Simd>(
    job: &Pairs<T>,
    problem: Problem<'a, T>,
    Wanted {
        axes,
        function,
        kinds,
        ..
    }: &Wanted<T>,
) -> Result<(Sets<'a, T>, Shape, Vec<Thresholds<T>>)> {
    let device = job.device;
    let mut are_bounded = axes.list.iter().any(|&(code, _)| code != Code::FUNCTION);
    for set in problem.sets() {
        are_bounded = are_bounded && device.survey(&set.points)?.largest <= T::PLAIN_MAGNITUDES.1;
    }
    let (shape, thresholds) = axes.keys::<T>(are_bounded);
    let mut reach = axes.reach(&thresholds);
    if function.measurer().is_some() {
        reach = reach.lesser(function.reach(thresholds[0].end).unwrap_or(reach));
    }

    let mut geometry = Geometry::new(&job.domain, &job.points, job.others.as_ref())?;
    let sides = geometry.sides.as_ref().filter(|_| axes.counts_every_image);
    if sides.is_some_and(|it| it.has_rivals_within(reach.widen())) {
        geometry.take_lattice();
        if let Some(sides) = &geometry.sides {
            let last = axes.list[0].1[thresholds[0].bins() as usize];
            sides.check_reach("the last edge", last.min(axes.cutoff.unwrap_or(last)))?;
        }
    }
    let mut sets = Sets::new(
        (problem.rows, problem.others),
        geometry,
        problem.variant,
        true,
    )?;
    sets.counts_every_image = axes.counts_every_image;
    sets.open_uncrossed(
        device,
        function.measurer().is_some_and(|it| it.reads_coordinates),
    )?;

    let is_plain = are_bounded && shape.is(Shape::SQUARED) && !sets.variant.is(Flags::SYSTEMS);
    let bounded = axes
        .list
        .iter()
        .filter(|&&(code, _)| shape.is_bounded(code))
        .count();
    // An axis that boxes bound prunes even where no distance does.
    if reach.widen().is_finite() || axes.has(Code::R) || (is_plain && bounded > 0) {
        sets.limit(device, reach)?;
    }
    let is_narrow = sets.variant.pairs.width <= MOST_DIMENSIONS;
    let can_test_reach = is_plain && is_narrow && has_a_square::<T>(reach.widen());
    let judges = can_test_reach && sets.variant.is(Flags::PRUNED);
    let only_counts = !sets.variant.pairs.weighted && kinds.is_none();
    let is_light = !axes.has(Code::FUNCTION) && !axes.has(Code::CHORD);
    let has_leaves = is_light
        && if axes.cutoff.is_some() {
            can_test_reach
        } else {
            is_plain
        };
    let counts_nodes = judges && only_counts && axes.cutoff.is_none() && bounded == axes.list.len();
    let shape = (shape.and_if(kinds.is_some(), Shape::KINDS))
        .and_if(judges, Shape::JUDGES_NODES)
        .and_if(counts_nodes, Shape::COUNTS_NODES)
        .and_if(has_leaves && is_narrow, Shape::BY_LEAVES)
        .and_if(has_leaves && only_counts, Shape::IN_BULK)
        .and_if(has_leaves && axes.cutoff.is_some(), Shape::CUT_OFF);
    Ok((sets, shape, thresholds))
}
