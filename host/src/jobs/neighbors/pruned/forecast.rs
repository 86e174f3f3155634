//! Foretells whether pruning wide points would be faster than visiting every pair. It is if they are clumped, or lie
//! in few dimensions. Costs are in instructions, fitted to times on an H100 and with AVX2. A wrong forecast
//! changes no result.

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::ops::metric::MetricKind;

use super::{Pruned, Wanted};
use crate::Result;
use crate::data::place::Place;
use crate::runtime::simd::Simd;

/// The sampled columns nearest a probe, which show how many dimensions the points around it fill.
const NEAREST_SAMPLED: usize = 8;
/// The filter cannot tell apart distances that are so many times less than the points' spread.
const FILTER_RESOLUTION: f64 = 30.0;
/// What a GPU's launches and waits take, for a tree of any size.
const SECONDS_TO_BUILD: f64 = 1e-3;
/// And what each point adds.
const INSTRUCTIONS_TO_BUILD: f64 = 5e4;

/// What a back end takes.
struct Costs {
    /// To order the points, build the tree, and keep each row's neighbours.
    tree: f64,
    /// This and the next two are for a search that meets every pair.
    pruned: f64,
    dense: f64,
    /// The same as `dense` if the job has no filter.
    filtered: f64,
    rows_in_a_packet: f64,
}

impl<T: Simd> Pruned<'_, T> {
    /// Whether this search is the fastest. If so, it has chosen the axes that its curve starts with.
    pub(super) fn forecast(&mut self, place: Place, wanted: Wanted<T>) -> Result<bool> {
        let (rows, columns) = (self.sets.row_count(), self.sets.column_count());
        let costs = self.costs(place, wanted);
        // A forecast is rough, so the tree must promise to be twice as fast as the dense search, and clearly beat the filter.
        let to_beat = 0.5 * costs.dense;
        if to_beat <= costs.tree {
            return Ok(false);
        }
        // So the sample's cost grows only as the root of the job's.
        let side = (f64::from(rows) * f64::from(columns)).sqrt() as usize;
        let count = (side / 256).clamp(128, 8192).min(columns as usize / 4);
        let in_a_sampled = f64::from(columns) / count as f64;
        // Fewer rows than columns lie further apart.
        let in_a_packet = costs.rows_in_a_packet * (f64::from(columns) / f64::from(rows)).max(1.0);

        let (mut pruned, mut otherwise) = (0.0, 0.0);
        let (mut sampled, widest_axes) = self.sample(count)?;
        self.sets.first_axes = widest_axes;
        for distances in sampled.chunks_mut(count) {
            let around = Surroundings::of(distances, in_a_sampled);
            let radius = match wanted {
                Wanted::Nearest(k) => around.radius_of(k as f64),
                Wanted::Within(it) if self.kind == MetricKind::SQUARED => it.widen().sqrt(),
                Wanted::Within(radius) => radius.widen(),
            };
            let of_a_packet = around.radius_of(in_a_packet);
            let opened = around.share_within(radius + around.slack() * of_a_packet);
            pruned += costs.tree + opened * costs.pruned;
            let is_resolved =
                around.share_within(FILTER_RESOLUTION * radius.max(of_a_packet)) > 0.9;
            otherwise += if is_resolved {
                (0.7 * costs.filtered).min(to_beat)
            } else {
                to_beat
            };
        }
        Ok(pruned < otherwise)
    }

    /// Whether a GPU would measure every pair well before it had put the columns in a tree.
    pub(super) fn has_few_rows(&self, place: Place, wanted: Wanted<T>) -> bool {
        let to_build = INSTRUCTIONS_TO_BUILD * f64::from(self.sets.column_count());
        matches!(place, Place::Gpu(_)) && self.costs(place, wanted).dense < 0.6 * to_build
    }

    fn costs(&self, place: Place, wanted: Wanted<T>) -> Costs {
        let (sets, sums_squares) = (&self.sets, self.kind.sums_squares());
        let (rows, columns) = (f64::from(sets.row_count()), f64::from(sets.column_count()));
        let width = f64::from(sets.variant.pairs.width);
        let in_a_box = if sets.geometry.sides.is_some() {
            2.0
        } else {
            0.0
        };
        let arithmetic = (self.kind.instructions() + in_a_box) * width;
        let has_filter = sums_squares && sets.geometry.sides.is_none();
        // The tree's pairs are counted and then stored, and from both sides.
        let (passes, share) = match wanted {
            Wanted::Nearest(_) => (1.0, 1.0),
            Wanted::Within(_) => (2.0, if sets.others.is_none() { 0.5 } else { 1.0 }),
        };
        let (pairs, points) = (share * rows * columns, rows + columns);
        match place {
            Place::Cpu(_) => {
                let dense = pairs * (arithmetic + 24.0);
                Costs {
                    tree: 2e4 * points,
                    pruned: passes * rows * columns * (arithmetic + 2.0 * width + 8.0),
                    dense,
                    filtered: if has_filter { 0.45 * dense } else { dense },
                    rows_in_a_packet: 16.0,
                }
            }
            Place::Gpu(gpu) => {
                let card = gpu.card;
                let arithmetic =
                    arithmetic * card.f32_per_second / card.instructions_per_second::<T>();
                // Only a sum of squares keeps its row in registers.
                let loads = width * size_of::<T>() as f64 * if sums_squares { 1.0 } else { 1.5 };
                // A thread has a row, so fewer rows take no less time.
                let busy_rows = rows.max((card.blocks_at_once::<T>(4) * THREADS_IN_A_BLOCK).into());
                let dense = pairs * (arithmetic + 150.0);
                let has_filter = has_filter && card.capability >= (8, 0);
                Costs {
                    tree: SECONDS_TO_BUILD * card.f32_per_second + INSTRUCTIONS_TO_BUILD * points,
                    pruned: passes * busy_rows * columns * (arithmetic + loads + 20.0),
                    dense,
                    filtered: if has_filter { 16.0 * pairs } else { dense },
                    rows_in_a_packet: 32.0,
                }
            }
        }
    }
}

/// How the columns lie around a probe.
struct Surroundings<'a, T> {
    /// To the sampled columns.
    distances: &'a [T],
    /// A ball of this radius holds about so many of all the columns.
    ball: (f64, f64),
    /// The power of that number by which the radius grows: one over the number of dimensions.
    growth: f64,
}

impl<'a, T: Simd> Surroundings<'a, T> {
    /// Each of the sampled columns stands for so many.
    fn of(distances: &'a mut [T], in_a_sampled: f64) -> Self {
        let (nearer, last, _) =
            distances.select_nth_unstable_by_key(NEAREST_SAMPLED, |distance| distance.to_word());
        let radius = last.widen();
        // Levina and Bickel's estimate ("Maximum likelihood estimation of intrinsic dimension", 2004). A probe's
        // own row, or a copy of it, says nothing.
        let logs = (nearer.iter().map(|it| (radius / it.widen()).ln())).filter(|it| it.is_finite());
        let (sum, count) = logs.fold((0.0, 0.0), |(sum, count), log| (sum + log, count + 1.0));
        Self {
            distances,
            ball: (radius, (NEAREST_SAMPLED + 1) as f64 * in_a_sampled),
            growth: sum / f64::max(count, 1.0),
        }
    }

    /// Of the ball that holds so many columns.
    fn radius_of(&self, columns: f64) -> f64 {
        self.ball.0 * (columns / self.ball.1).powf(self.growth)
    }

    /// A search opens about the leaves that lie within its radius, and so many times that of a packet's rows. The
    /// corners of a leaf's box reach further in more dimensions.
    fn slack(&self) -> f64 {
        (1.0 / (7.0 * self.growth)).clamp(1.5, 4.0)
    }

    /// Of the columns.
    fn share_within(&self, radius: f64) -> f64 {
        let radius = T::from_f64(radius);
        let inside = self.distances.iter().filter(|&&it| it <= radius).count();
        inside as f64 / self.distances.len() as f64
    }
}
