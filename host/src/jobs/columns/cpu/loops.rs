//! The few loops that are compiled for each reduction and type of cell. The schedules see only these traits, and so
//! are compiled once, in the library.

#![allow(
    clippy::needless_range_loop,
    reason = "a lane, or a step, is an index of every array"
)]

use std::sync::Arc;

use bytemuck::{Zeroable, pod_read_unaligned};
use tuplewise_gpu::math::element::ElementType;
use tuplewise_gpu::ops::reduce::{Cell, Filler, ReduceCells, Stretch, Stretches};
use tuplewise_gpu::with_cell;

use super::strip::{Batch, LANES, Places, STEPS_IN_A_BATCH};
use crate::Result;
use crate::base::memory::{allocate, reserve};
use crate::base::tree::Tree;
use crate::runtime::simd::InstructionSet;

/// A reduction of one type of cell. Its partials are stored as bytes of any alignment, one after another.
pub(crate) trait Loops: Sync {
    fn sizes(&self) -> Sizes;

    /// Makes each partial empty.
    fn clear(&self, partials: &mut [u8]);

    /// Merges each partial with the later one of the same number.
    fn merged(&self, earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8>;

    /// Merges into a partial, by the fixed tree, those that come after it.
    fn merge_tree(&self, first: &mut [u8], later: &mut dyn Iterator<Item = &[u8]>);

    /// Makes a partial of the cells in these rows of a column.
    ///
    /// # Safety
    /// There is a cell for each row, side by side.
    unsafe fn reduce_run(&self, partial: &mut [u8], cells: *const (), rows: &[u32], column: usize);

    /// The accumulators of so many strips, and room for the partials of so many runs.
    fn accumulators(&self, strips: usize, runs: usize) -> Result<Box<dyn Accumulators>>;
}

/// In bytes.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// Of a partial as it is stored, with only the words that the job keeps.
    pub stored: usize,
    pub whole: usize,
    pub strip: usize,
}

/// One thread's strips, by their numbers.
pub(crate) trait Accumulators: Send {
    /// Each [`Filler`] that the reduction asks for.
    fn fillers(&self) -> u32;

    /// Starts the runs that have a bit in `lanes`, given their first cells and those cells' steps.
    ///
    /// # Safety
    /// There is one of the reduction's cells for each lane, side by side.
    unsafe fn start(&mut self, strip: usize, lanes: u32, firsts: *const (), steps: &[u32; LANES]);

    /// # Safety
    /// The batch is of the reduction's cells, or of others of their size.
    unsafe fn add(&mut self, strip: usize, batch: &Batch<()>);

    /// Sets aside the partial of each run, given their numbers of values.
    fn end(&mut self, strip: usize, counts: &[u32; LANES], places: &Places);

    /// Takes those that were set aside, which lie row by row or column by column, and merges each column's `lanes` by
    /// the fixed tree.
    fn take(&mut self, lanes: usize, by_rows: bool, partials: &mut [u8]);
}

pub(crate) fn of<X: ReduceCells + Send + Sync>(
    reduction: X,
    element: ElementType,
    instruction_set: InstructionSet,
) -> Arc<dyn Loops + Send> {
    with_cell!(X, element, T => Arc::new(Typed::<X, T> {
        reduction,
        instruction_set,
        bias: pod_read_unaligned(&reduction.bias().to_le_bytes()[..size_of::<T>()]),
    }))
}

#[derive(Clone, Copy)]
struct Typed<X, T> {
    reduction: X,
    instruction_set: InstructionSet,
    bias: T,
}

#[inline(always)]
fn load<X: ReduceCells>(reduction: &X, stored: &[u8]) -> X::Partial {
    let size = size_of::<X::Word>();
    reduction.map_words(
        reduction.empty(),
        #[inline(always)]
        |number, _| pod_read_unaligned(&stored[number as usize * size..][..size]),
    )
}

#[inline(always)]
fn store<X: ReduceCells>(reduction: &X, partial: X::Partial, stored: &mut [u8]) {
    let size = size_of::<X::Word>();
    reduction.map_words(
        partial,
        #[inline(always)]
        |number, word| {
            let place = &mut stored[number as usize * size..][..size];
            // SAFETY: it has the size of a word.
            unsafe { place.as_mut_ptr().cast::<X::Word>().write_unaligned(word) };
            word
        },
    );
}

impl<X: ReduceCells, T: Cell> Typed<X, T> {
    #[inline(always)]
    fn value(&self, cell: T) -> T::Value {
        T::value_of(cell.bits() ^ if T::IS_FLOAT { 0 } else { self.bias.bits() })
    }

    /// Adds the cells from this step on to a lone run, as many at once as make whole stretches. Gives the next step.
    #[inline(always)]
    fn add_stretches<const STEPS: usize>(
        &self,
        run: &mut X::Runs<T, 1>,
        (cells, rows, column): (&[T], &[u32], usize),
        mut step: usize,
    ) -> usize {
        while let (Some(cells), Some(rows)) = (
            cells[step..].first_chunk::<STEPS>(),
            rows[step..].first_chunk::<STEPS>(),
        ) {
            let mut stretch = Stretch::<T, STEPS> {
                lane: 0,
                first_step: step as u32,
                values: [T::value_of(0); STEPS],
                present: u32::MAX,
                rows: [0; STEPS],
                column: column as u64,
            };
            for k in 0..STEPS {
                (stretch.values[k], stretch.rows[k]) = (self.value(cells[k]), rows[k].into());
            }
            self.reduction.add_cells::<T, 1, STEPS>(run, &stretch);
            step += STEPS;
        }
        step
    }
}

impl<X: ReduceCells + Send + Sync, T: Cell> Loops for Typed<X, T> {
    fn sizes(&self) -> Sizes {
        Sizes {
            stored: self.reduction.bytes() as usize,
            whole: size_of::<X::Partial>(),
            strip: size_of::<Strip<X::Runs<T, LANES>>>(),
        }
    }

    fn clear(&self, partials: &mut [u8]) {
        for partial in partials.chunks_mut(self.sizes().stored.max(1)) {
            store(&self.reduction, self.reduction.empty(), partial);
        }
    }

    fn merged(&self, mut earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8> {
        let (reduction, bytes) = (&self.reduction, self.sizes().stored);
        for (earlier, later) in earlier.chunks_mut(bytes).zip(later.chunks(bytes)) {
            store(
                reduction,
                reduction.merge(load(reduction, earlier), load(reduction, later)),
                earlier,
            );
        }
        earlier
    }

    fn merge_tree(&self, first: &mut [u8], later: &mut dyn Iterator<Item = &[u8]>) {
        let (reduction, mut tree) = (&self.reduction, Tree::new());
        let merge = |earlier, later| reduction.merge(earlier, later);
        tree.push_by(load(reduction, first), merge);
        later.for_each(|partial| tree.push_by(load(reduction, partial), merge));
        store(
            reduction,
            tree.take_root_by(merge).expect("it has the first"),
            first,
        );
    }

    unsafe fn reduce_run(
        &self,
        mut partial: &mut [u8],
        cells: *const (),
        rows: &[u32],
        column: usize,
    ) {
        // SAFETY: there is a cell for each row, which the caller guarantees.
        let cells = unsafe { std::slice::from_raw_parts(cells.cast::<T>(), rows.len()) };
        let Some(&first) = cells.first() else {
            return self.clear(partial);
        };
        // It has no vectors, but a fused multiply-add is otherwise a call.
        self.instruction_set.vectorise(
            &mut partial,
            #[inline(always)]
            move |partial| {
                let (reduction, mut run, all) =
                    (&self.reduction, Zeroable::zeroed(), (cells, rows, column));
                reduction.start_run::<T, 1>(&mut run, 0, (self.value(first), 0));
                let step = self.add_stretches::<STEPS_IN_A_BATCH>(&mut run, all, 0);
                self.add_stretches::<1>(&mut run, all, step);
                let row_of = |step: u32| rows[step as usize].into();
                store(
                    reduction,
                    reduction.of_run::<T, 1>(&run, 0, rows.len() as u32, row_of),
                    partial,
                );
            },
        );
    }

    fn accumulators(&self, strips: usize, runs: usize) -> Result<Box<dyn Accumulators>> {
        let mut partials = Vec::new();
        reserve(&mut partials, runs)?;
        Ok(Box::new(Held {
            of: *self,
            strips: allocate(strips)?,
            partials,
        }))
    }
}

#[derive(Zeroable)]
#[repr(C, align(64))]
struct Strip<R>(R);

struct Held<X: ReduceCells, T: Cell> {
    of: Typed<X, T>,
    strips: Vec<Strip<X::Runs<T, LANES>>>,
    partials: Vec<X::Partial>,
}

impl<X: ReduceCells + Send + Sync, T: Cell> Accumulators for Held<X, T> {
    fn fillers(&self) -> u32 {
        self.of.reduction.fillers::<T>()
    }

    unsafe fn start(&mut self, strip: usize, lanes: u32, firsts: *const (), steps: &[u32; LANES]) {
        // SAFETY: there is a cell for each lane, which the caller guarantees.
        let firsts = unsafe { &*firsts.cast::<[T; LANES]>() };
        let (of, runs) = (self.of, &mut self.strips[strip].0);
        for lane in (0..LANES).filter(|lane| lanes & 1 << lane != 0) {
            (of.reduction).start_run::<T, LANES>(runs, lane, (of.value(firsts[lane]), steps[lane]));
        }
    }

    unsafe fn add(&mut self, strip: usize, batch: &Batch<()>) {
        // SAFETY: its cells have the size of `T`, which the caller guarantees.
        let (of, batch) = (&self.of, unsafe { batch.cast::<T>() });
        of.instruction_set.vectorise(
            &mut self.strips[strip],
            #[inline(always)]
            move |strip| {
                (of.reduction)
                    .add_cells::<T, LANES, STEPS_IN_A_BATCH>(&mut strip.0, &InLanes(of, batch))
            },
        );
    }

    fn end(&mut self, strip: usize, counts: &[u32; LANES], places: &Places) {
        let (reduction, runs) = (self.of.reduction, &self.strips[strip].0);
        self.of.instruction_set.vectorise(
            &mut self.partials,
            #[inline(always)]
            move |partials| {
                for lane in 0..places.runs.min(LANES) {
                    let row_of =
                        |step: u32| (places.starts[lane][0] + places.below(step as usize)) as u64;
                    partials.push(match counts[lane] {
                        0 => reduction.empty(),
                        count => reduction.of_run::<T, LANES>(runs, lane, count, row_of),
                    });
                }
            },
        );
    }

    fn take(&mut self, lanes: usize, by_rows: bool, stored: &mut [u8]) {
        let (reduction, columns) = (self.of.reduction, self.partials.len() / lanes);
        let (lane_stride, column_stride) = if by_rows { (columns, 1) } else { (1, lanes) };
        self.of.instruction_set.vectorise(
            &mut &mut self.partials[..],
            #[inline(always)]
            move |partials| {
                for level in 0..lanes.next_power_of_two().ilog2() {
                    let apart = 1 << level;
                    for lane in (0..lanes - apart).step_by(2 * apart) {
                        for column in 0..columns {
                            let first = lane * lane_stride + column * column_stride;
                            partials[first] = reduction
                                .merge(partials[first], partials[first + apart * lane_stride]);
                        }
                    }
                }
            },
        );
        for (column, stored) in stored.chunks_mut(reduction.bytes() as usize).enumerate() {
            store(&reduction, self.partials[column * column_stride], stored);
        }
        self.partials.clear();
    }
}

/// A batch, in loops over its lanes that the compiler makes vectors of.
struct InLanes<'a, X, T>(&'a Typed<X, T>, &'a Batch<'a, T>);

impl<X: ReduceCells, T: Cell> Stretches<T, STEPS_IN_A_BATCH> for InLanes<'_, X, T> {
    #[inline(always)]
    fn each(&self, filler: u32, mut visit: impl FnMut(&Stretch<T, STEPS_IN_A_BATCH>)) {
        let Self(of, batch) = *self;
        let cells = *match filler {
            Filler::NONE => batch.cells,
            Filler::ZERO => batch.zeroed,
            _ => batch.repeated,
        };
        let (first_step, starts, mut below) =
            (batch.first_step, batch.places.starts, [0; STEPS_IN_A_BATCH]);
        if filler == Filler::NONE {
            for step in 0..STEPS_IN_A_BATCH {
                below[step] = batch.places.below(first_step as usize + step);
            }
        }
        let mut visit_lane = std::convert::identity(
            #[inline(always)]
            |lane: usize, present: u32| {
                let mut stretch = Stretch {
                    lane,
                    first_step,
                    values: [T::value_of(0); STEPS_IN_A_BATCH],
                    present,
                    rows: [0; STEPS_IN_A_BATCH],
                    column: starts[lane][1] as u64,
                };
                for step in 0..STEPS_IN_A_BATCH {
                    stretch.values[step] = of.value(cells[step][lane]);
                    stretch.rows[step] = starts[lane][0].wrapping_add(below[step]) as u64;
                }
                visit(&stretch);
            },
        );
        if let (Filler::NONE, Some(present)) = (filler, batch.present) {
            for lane in 0..LANES {
                visit_lane(lane, present[lane]);
            }
        } else {
            for lane in 0..LANES {
                visit_lane(lane, u32::MAX);
            }
        }
    }
}
