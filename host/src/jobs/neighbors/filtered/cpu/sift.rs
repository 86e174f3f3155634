//! Scores a task's pairs, with one multiply-add an axis.
//!
//! ```text
//!            6 or 12 columns
//!  panel 0  |  batch  |        A panel is two registers of rows, which lie axis by axis. A batch's sums stay in
//!  panel 1  |  batch  |        registers, while each axis loads the panel and broadcasts the columns. The columns
//!  ...                         are rounded as they are reached, and stay in the L1 cache for all the panels.
//! ```
//!
//! The arithmetic units limit the speed. For a few rows memory does, and the lanes take one pair's axes.

use tuplewise_gpu::jobs::neighbors::filter::SLAB;
use tuplewise_gpu::jobs::neighbors::filter::bound::{GREATEST_GAP, Offsets};
use tuplewise_gpu::math::vector::{Four, Twice, Vector};

use super::lists::Lists;
use super::source::Source;
use super::tasks::Task;
use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::neighbors::filtered::frame::Frame;
use crate::runtime::cpu::{CACHE_LINE, Cpu};
use crate::runtime::interrupt;
use crate::runtime::simd::{Simd, Vectorised};

/// Two of the widest registers.
pub(super) const ROWS_IN_A_PANEL: u32 = 32;
const MOST_COLUMNS_IN_A_BATCH: usize = 12;

/// A thread's copies of rows.
pub(super) struct Scratch<T> {
    panels: Vec<f32>,
    /// One after another, each padded to whole slabs.
    columns: Vec<f32>,
    /// A prepared row.
    pub row: Vec<T>,
    /// Two panels of candidates' rows.
    pub candidates: Vec<T>,
}

impl<T: Simd> Scratch<T> {
    fn lengths(width: u32, rows: u32) -> [usize; 4] {
        let (padded, width) = (width.next_multiple_of(SLAB) as usize, width as usize);
        [
            rows as usize * width + CACHE_LINE,
            MOST_COLUMNS_IN_A_BATCH * padded,
            width,
            2 * CACHE_LINE / size_of::<T>() * width,
        ]
    }

    pub fn bytes(width: u32, rows: u32) -> u64 {
        let [panels, columns, row, candidates] = Self::lengths(width, rows);
        (4 * (panels + columns) + size_of::<T>() * (row + candidates)) as u64
    }

    pub fn new(width: u32, rows: u32) -> Result<Self> {
        let [panels, columns, row, candidates] = Self::lengths(width, rows);
        Ok(Self {
            panels: allocate(panels)?,
            columns: allocate(columns)?,
            row: allocate(row)?,
            candidates: allocate(candidates)?,
        })
    }
}

/// The rows' set and the columns', and their frame.
type Sets<'s, T> = ([&'s Source<'s, T>; 2], &'s Frame<T>);

/// Offers the lists every pair that reaches its row's threshold, until they want no more.
pub(super) fn sift<T: Simd>(
    cpu: &Cpu,
    sets: Sets<T>,
    task: &Task,
    scratch: &mut Scratch<T>,
    lists: &mut Lists,
) {
    f32::dispatch(cpu.instruction_set, Sift(sets, task, scratch, lists));
}

struct Sift<'s, T>(Sets<'s, T>, &'s Task, &'s mut Scratch<T>, &'s mut Lists);

impl<T: Simd> Vectorised<f32> for Sift<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = f32, Register = R>>(self) {
        if takes_columns_singly(self.1.rows.len(), self.2.row.len()) {
            return self.column_by_column::<R>();
        }
        // AVX-512 and NEON have twice the registers.
        if const { R::LANES == 16 || R::LANES == 4 } {
            self.in_batches::<R, MOST_COLUMNS_IN_A_BATCH>()
        } else {
            self.in_batches::<R, { MOST_COLUMNS_IN_A_BATCH / 2 }>()
        }
    }
}

/// Whether the rows would leave most of a panel's lanes idle, and are wide enough to fill them with their axes instead.
pub(super) fn takes_columns_singly(rows: usize, width: usize) -> bool {
    rows <= 6 && width >= 2 * SLAB as usize
}

impl<T: Simd> Sift<'_, T> {
    #[inline(always)]
    fn column_by_column<R: Vector<Scalar = f32>>(self) {
        let Self((sources, frame), task, scratch, lists) = self;
        let padded = frame.centre.len();
        let (rounded, rows) = scratch.columns.split_at_mut(padded);
        let rows = &mut rows[..task.rows.len() * padded];
        for (place, (row, to)) in task.rows.clone().zip(rows.chunks_mut(padded)).enumerate() {
            lists.start(
                place,
                round::<T, R>(frame, 0, sources[0].row(row, &mut scratch.row), to),
            );
        }
        for column in task.columns.clone() {
            interrupt::check();
            lists.reach(column);
            if lists.have_given_up() {
                return;
            }
            let offsets =
                round::<T, R>(frame, 1, sources[1].row(column, &mut scratch.row), rounded);
            for (place, row) in rows.chunks(padded).enumerate() {
                let score = dot::<R>(row, rounded) - offsets.lower;
                if score >= lists.thresholds[place] {
                    lists.offer(place, column, score, offsets);
                }
            }
        }
    }

    #[inline(always)]
    fn in_batches<R: Vector<Scalar = f32>, const COLUMNS: usize>(self) {
        let Self((sources, frame), task, scratch, lists) = self;
        let (width, padded, lanes) = (scratch.row.len(), frame.centre.len(), Twice::<R>::LANES);
        let aligned = scratch.panels.as_ptr().align_offset(CACHE_LINE);
        let panels =
            &mut scratch.panels[aligned..][..task.rows.len().next_multiple_of(lanes) * width];
        for (place, row) in task.rows.clone().enumerate() {
            let rounded = &mut scratch.columns[..padded];
            lists.start(
                place,
                round::<T, R>(frame, 0, sources[0].row(row, &mut scratch.row), rounded),
            );
            let lane = panels[place / lanes * lanes * width + place % lanes..].iter_mut();
            for (to, &value) in lane.step_by(lanes).zip(&rounded[..width]) {
                *to = value;
            }
        }

        for first in task.columns.clone().step_by(COLUMNS) {
            interrupt::check();
            lists.reach(first);
            if lists.have_given_up() {
                return;
            }
            let mut offsets = [Offsets::NONE; COLUMNS];
            let rooms = scratch.columns.chunks_exact_mut(padded).zip(&mut offsets);
            for (column, (rounded, offsets)) in (first..task.columns.end).zip(rooms) {
                *offsets =
                    round::<T, R>(frame, 1, sources[1].row(column, &mut scratch.row), rounded);
            }
            for (number, panel) in panels.chunks_exact(lanes * width).enumerate() {
                let mut scores = products::<R, COLUMNS>(panel, &scratch.columns, padded);
                let mut best = Twice::<R>::constant(f64::NEG_INFINITY);
                for (scores, offsets) in scores.iter_mut().zip(&offsets) {
                    *scores = *scores - Twice::splat(offsets.lower);
                    best = best.greater(*scores);
                }
                let thresholds = Twice::<R>::load(&lists.thresholds[number * lanes..]);
                if !Twice::<R>::any(thresholds.at_most(best)) {
                    continue;
                }
                for (column, (scores, &offsets)) in (first..).zip(scores.into_iter().zip(&offsets))
                {
                    let mut reaching = Twice::<R>::bits(thresholds.at_most(scores));
                    while reaching != 0 {
                        let lane = reaching.trailing_zeros() as usize;
                        lists.offer(number * lanes + lane, column, scores.lanes()[lane], offsets);
                        reaching &= reaching - 1;
                    }
                }
            }
        }
    }
}

/// Of a panel's rows with the first columns, which are `pitch` apart.
#[inline(always)]
fn products<R: Vector<Scalar = f32>, const COLUMNS: usize>(
    panel: &[f32],
    columns: &[f32],
    pitch: usize,
) -> [Twice<R>; COLUMNS] {
    let lanes = Twice::<R>::LANES;
    assert!(panel.len() / lanes <= pitch && COLUMNS * pitch <= columns.len());
    let mut sums = [Twice::<R>::constant(0.0); COLUMNS];
    for (axis, rows) in panel.chunks_exact(lanes).enumerate() {
        let rows = Twice::<R>::load(rows);
        for (column, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the axis is below the pitch, and there are so many columns, as asserted.
            let value = unsafe { *columns.get_unchecked(column * pitch + axis) };
            *sum = add_product(*sum, rows, Twice::splat(value));
        }
    }
    sums
}

/// Of two rows that are whole slabs.
#[inline(always)]
fn dot<R: Vector<Scalar = f32>>(one: &[f32], other: &[f32]) -> f32 {
    // Four registers hide the latency of the additions, where a slab fills them.
    if const { Four::<R>::LANES <= SLAB as usize } {
        dot_in::<Four<R>>(one, other)
    } else {
        dot_in::<Twice<R>>(one, other)
    }
}

#[inline(always)]
fn dot_in<V: Vector<Scalar = f32>>(one: &[f32], other: &[f32]) -> f32 {
    let mut sums = V::constant(0.0);
    for (one, other) in one.chunks_exact(V::LANES).zip(other.chunks_exact(V::LANES)) {
        sums = add_product(sums, V::load(one), V::load(other));
    }
    sums.sum_registers().lanes().iter().sum()
}

/// Without vectors, a fused multiply-add may be a slow call, and the bound does not need one.
#[inline(always)]
fn add_product<V: Vector>(sum: V, one: V, other: V) -> V {
    if V::Register::LANES == 1 {
        sum + one * other
    } else {
        one.mul_add(other, sum)
    }
}

/// Rounds a row of this side into `rounded`, whose padding stays zero.
#[inline(always)]
fn round<T: Simd, R: Vector<Scalar = f32>>(
    frame: &Frame<T>,
    side: usize,
    row: &[T],
    rounded: &mut [f32],
) -> Offsets {
    let of_axes = frame.centre.iter().zip(&frame.factors[side]);
    for ((to, &value), (&centre, &factor)) in rounded.iter_mut().zip(row).zip(of_axes) {
        *to = ((value - centre) * factor).widen() as f32;
    }
    let norm = dot::<R>(rounded, rounded);
    if norm >= GREATEST_GAP {
        // Its products could overflow, so it is rounded to the centre, and may be near anything.
        rounded.fill(0.0);
        return frame.bound.offsets(0.0, f32::INFINITY);
    }
    frame.bound.offsets(norm, 0.0)
}
