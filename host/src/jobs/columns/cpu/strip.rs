//! Runs side by side: which of their cells are present, where each starts, and what stands in for the missing.

#![allow(
    clippy::needless_range_loop,
    reason = "a lane is an index of every array"
)]

use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::columns::{MaskLayout, Tiling, Variant};
use tuplewise_gpu::ops::reduce::{Cell, Filler};

use super::loops::Accumulators;
use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::columns::Part;
use crate::runtime::simd::InstructionSet;

pub(super) const LANES: usize = Tiling::MOST_LANES as usize;
/// The steps that are added for each load and store of an accumulator. No more than the ways of a
/// cache, as rows that are a power of two apart all share one set.
pub(super) const STEPS_IN_A_BATCH: usize = 8;

/// The cells of each run, for each step of a batch.
pub(super) type Steps<'a, T> = [&'a [T; LANES]; STEPS_IN_A_BATCH];
pub(super) type OwnedSteps<T> = [[T; LANES]; STEPS_IN_A_BATCH];

/// Where a strip's cells are in the table.
pub(crate) struct Places<'a> {
    /// The row and column that each run counts from.
    pub starts: &'a [[usize; 2]; LANES],
    /// The lanes after these are spare.
    pub runs: usize,
    /// The rows from each step to the next, unless the steps' rows are `listed`.
    pub apart: usize,
    pub listed: Option<&'a [u32]>,
}

impl Places<'_> {
    /// How far a step is below the starts.
    #[inline(always)]
    pub fn below(&self, step: usize) -> usize {
        match self.listed {
            Some(rows) => rows.get(step).map_or(0, |&row| row as usize),
            None => step.wrapping_mul(self.apart),
        }
    }
}

/// The cells of some steps, in each form that a [`Filler`] asks for.
#[repr(C)]
pub(crate) struct Batch<'a, T> {
    pub cells: &'a Steps<'a, T>,
    /// For each run a bit for each of the `cells` that is present, unless all are.
    pub present: Option<&'a [u32; LANES]>,
    /// With zero in the missing cells.
    pub zeroed: &'a Steps<'a, T>,
    /// With the run's first value in the missing cells.
    pub repeated: &'a Steps<'a, T>,
    pub first_step: u32,
    pub places: &'a Places<'a>,
}

impl<'a, T> Batch<'a, T> {
    /// # Safety
    /// `U` is `()`, or a number of the size that the cells were made with.
    #[inline(always)]
    pub unsafe fn cast<U>(&self) -> &Batch<'a, U> {
        // SAFETY: only the types behind its references differ, and the caller guarantees that those suit.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

/// What a strip's runs have had so far.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Tally<T> {
    counts: [u32; LANES],
    /// For each run, a bit for each step of the latest batch that has a value.
    present: [u32; LANES],
    firsts: [T; LANES],
    /// The steps that had every cell. They come first, and are not in the `counts`.
    full_steps: u32,
    /// Non-zero if the latest batch has any run's first value.
    starting: u32,
}

impl<T: Cell> Tally<T> {
    #[inline(always)]
    fn settle(&mut self) {
        if self.full_steps > 0 {
            self.counts = [std::mem::take(&mut self.full_steps); LANES];
        }
    }

    /// Counts the values of a batch, given the runs' words of any mask.
    #[inline(always)]
    fn count(
        &mut self,
        variant: &Variant,
        cells: &Steps<T>,
        first_step: u32,
        words: &[u32; LANES],
    ) {
        for lane in 0..LANES {
            self.present[lane] = (words[lane] >> (first_step % MaskLayout::STEPS_IN_A_WORD))
                % (1 << STEPS_IN_A_BATCH);
        }
        if variant.skips_nan() {
            for lane in 0..LANES {
                for step in 0..STEPS_IN_A_BATCH {
                    self.present[lane] &= !(u32::from(variant.skips(cells[step][lane])) << step);
                }
            }
        }
        let mut starting = 0;
        for lane in 0..LANES {
            starting |= select_unpredictable(self.counts[lane] == 0, self.present[lane], 0);
            self.counts[lane] =
                self.counts[lane].wrapping_add((self.present[lane] as u8).count_ones());
        }
        self.starting = starting;
    }

    /// Starts each run whose values are all in the latest batch.
    #[inline(never)]
    fn start(
        &mut self,
        accumulators: &mut dyn Accumulators,
        strip: usize,
        cells: &Steps<T>,
        first_step: u32,
    ) {
        let (mut lanes, mut steps) = (0, [0; LANES]);
        for lane in 0..LANES {
            let present = self.present[lane] as u8;
            if present != 0 && self.counts[lane] == present.count_ones() {
                let step = present.trailing_zeros();
                (self.firsts[lane], steps[lane]) = (cells[step as usize][lane], first_step + step);
                lanes |= 1 << lane;
            }
        }
        // SAFETY: only `Strips<T>` has a tally, and `T` has the size of its accumulators' cells.
        unsafe { accumulators.start(strip, lanes, self.firsts.as_ptr().cast(), &steps) }
    }
}

/// The parts of a [`Batch`] that has missing cells.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Copies<T> {
    zeroed: OwnedSteps<T>,
    repeated: OwnedSteps<T>,
}

/// One thread's strips, by their numbers. `T` has the size of the part's cells.
pub(super) struct Strips<T> {
    instruction_set: InstructionSet,
    variant: Variant,
    fillers: u32,
    /// The cell that is read as zero.
    zero: T,
    accumulators: Box<dyn Accumulators>,
    tallies: Vec<Tally<T>>,
    copies: Box<Copies<T>>,
}

impl<T: Cell> Strips<T> {
    /// So many, which end so many runs before those are [taken](Strips::take).
    pub fn new(
        instruction_set: InstructionSet,
        part: &Part,
        strips: usize,
        runs: usize,
    ) -> Result<Self> {
        assert_eq!(size_of::<T>(), part.table.element.bytes() as usize);
        let accumulators = part.loops.accumulators(strips, runs)?;
        Ok(Self {
            instruction_set,
            variant: part.variant,
            fillers: accumulators.fillers(),
            zero: bytemuck::pod_read_unaligned(
                &part.variant.of.bias().to_le_bytes()[..size_of::<T>()],
            ),
            accumulators,
            tallies: allocate(strips)?,
            copies: Box::new(Zeroable::zeroed()),
        })
    }

    pub fn bytes(part: &Part, strips: usize, runs: usize) -> usize {
        let sizes = part.loops.sizes();
        strips * (sizes.strip + size_of::<Tally<T>>()) + runs * sizes.whole
    }

    /// Adds a strip's next batch, given the runs' words of any mask.
    #[inline(always)]
    pub fn add(
        &mut self,
        strip: usize,
        cells: &Steps<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
        places: &Places,
    ) {
        // A user's reduction must not see the cells of spare lanes, which are not the table's.
        let hides_lanes = places.runs < LANES && self.fillers & Filler::NONE != 0;
        if size_of::<T>() == 8 && self.variant.is_scaled() {
            return self.add_scaled(strip, cells, first_step, mask, places);
        } else if mask.is_some() || hides_lanes || self.variant.skips_any() {
            return self.add_present(strip, cells, first_step, mask, places);
        }
        let (tally, accumulators) = (&mut self.tallies[strip], &mut *self.accumulators);
        if first_step == 0 {
            tally.firsts = *cells[0];
            // SAFETY: `T` has the size of the part's cells, as `new` asserts.
            unsafe { accumulators.start(strip, u32::MAX, cells[0].as_ptr().cast(), &[0; LANES]) };
        }
        tally.full_steps += STEPS_IN_A_BATCH as u32;
        let batch = Batch {
            cells,
            present: None,
            zeroed: cells,
            repeated: cells,
            first_step,
            places,
        };
        // SAFETY: `T` has the size of the part's cells, as `new` asserts.
        unsafe { accumulators.add(strip, batch.cast()) }
    }

    #[inline(never)]
    fn add_scaled(
        &mut self,
        strip: usize,
        cells: &Steps<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
        places: &Places,
    ) {
        let scaled = cells.map(|cells| cells.map(|cell| self.variant.scaled(cell)));
        self.add_present(strip, &scaled.each_ref(), first_step, mask, places);
    }

    /// Adds copies of the batch in which the missing cells change nothing.
    #[inline(always)]
    fn add_present(
        &mut self,
        strip: usize,
        cells: &Steps<T>,
        first_step: u32,
        mask: Option<&[u32; LANES]>,
        places: &Places,
    ) {
        let (variant, fillers, zero) = (&self.variant, self.fillers, self.zero);
        let (tally, words) = (&mut self.tallies[strip], mask.unwrap_or(&[u32::MAX; LANES]));
        tally.settle();
        self.instruction_set.vectorise(
            tally,
            #[inline(always)]
            move |tally| tally.count(variant, cells, first_step, words),
        );
        if tally.starting != 0 {
            tally.start(&mut *self.accumulators, strip, cells, first_step);
        }
        if fillers & Filler::NONE != 0 && places.runs < LANES {
            tally.present[places.runs..].fill(0);
        }
        let tally = &*tally;
        self.instruction_set.vectorise(
            &mut *self.copies,
            #[inline(always)]
            move |copies| {
                if fillers & Filler::ZERO != 0 {
                    fill(&mut copies.zeroed, cells, &tally.present, |_| zero);
                }
                if fillers & (Filler::FIRST | Filler::HIGH | Filler::LOW) != 0 {
                    fill(&mut copies.repeated, cells, &tally.present, |lane| {
                        tally.firsts[lane]
                    });
                }
            },
        );
        let batch = Batch {
            cells,
            present: Some(&tally.present),
            zeroed: &self.copies.zeroed.each_ref(),
            repeated: &self.copies.repeated.each_ref(),
            first_step,
            places,
        };
        // SAFETY: `T` has the size of the part's cells, as `new` asserts.
        unsafe { self.accumulators.add(strip, batch.cast()) }
    }

    /// Sets aside the partials of a strip's runs, and leaves it ready for others.
    pub fn end(&mut self, strip: usize, places: &Places) {
        let tally = &mut self.tallies[strip];
        tally.settle();
        self.accumulators.end(strip, &tally.counts, places);
        tally.counts = [0; LANES];
    }

    /// As [`Accumulators::take`].
    pub fn take(&mut self, lanes: usize, by_rows: bool, partials: &mut [u8]) {
        self.accumulators.take(lanes, by_rows, partials);
    }
}

/// Copies the cells, with each lane's `filler` in those that are missing.
#[inline(always)]
fn fill<T: Cell>(
    copy: &mut OwnedSteps<T>,
    cells: &Steps<T>,
    present: &[u32; LANES],
    filler: impl Fn(usize) -> T,
) {
    // Bits that are wider than the cells would leave vectors of cells mostly empty.
    let mut narrow = [0; LANES];
    for lane in 0..LANES {
        narrow[lane] = present[lane] as u8;
    }
    for lane in 0..LANES {
        for step in 0..STEPS_IN_A_BATCH {
            let is_present = match size_of::<T>() {
                1 | 2 => narrow[lane] & 1 << step != 0,
                _ => present[lane] & 1 << step != 0,
            };
            copy[step][lane] = select_unpredictable(is_present, cells[step][lane], filler(lane));
        }
    }
}
