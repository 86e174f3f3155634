//! Cuts a sheet into groups, steps and bands. Long groups leave few slow values to find, and short ones
//! leave many steps to repay each thread's start. This counts the instructions of each way, and takes the least.

use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::index::{Divisor, Place};
use tuplewise_gpu::jobs::product::kernels::{BYTES_IN_A_CHUNK, Column, Sheet, slot_bytes};
use tuplewise_gpu::jobs::product::{group_sizes, is_slow};

const CACHE_LINE: u64 = 128;
/// What a step's bytes can be a multiple of, and the instructions that are worth as much as the writes
/// then lose. Less alignment allows more steps, where a group has an odd length.
const ALIGNMENTS: [(u64, f64); 4] = [(512, 0.0), (CACHE_LINE, 10.0), (32, 25.0), (16, 70.0)];
/// The kernel numbers a group's rows in 32 bits.
const MOST_ROWS_IN_A_GROUP: u64 = 1 << 31;
/// A step's last chunk can be nearly empty, which matters little among this many.
const CHUNKS_IN_A_LONG_STEP: u64 = 32;
/// A card takes about 2,000 blocks at once, and is partly idle while the last of them finish.
const BLOCKS_WANTED: u64 = 16_384;
const LEAST_STEPS_WANTED: u64 = 8;
/// Longer bands scatter the writes that are under way, which slows them by up to 5%.
const STEPS_IN_A_USUAL_BAND: u64 = 16;
/// Lets 16 blocks share an SM. The slots for one load always fit.
const MOST_SHARED_BYTES: u64 = 12 << 10;

/// A thread's instructions to start, for each of its cells, and for a slow value.
const COST_OF_A_THREAD: f64 = 300.0;
const COST_OF_A_CELL: f64 = 35.0;
/// In a long group of one column that is slow or has the stride 1, the kernel has a short cut.
const COST_OF_A_CELL_IN_A_RUN: f64 = 4.0;
const COST_OF_A_SLOW_VALUE: f64 = 70.0;

/// Some rows of some columns. There is at least one of each.
pub(super) struct Request<'a> {
    pub places: &'a [Place],
    /// The whole product's places that have more than one value.
    pub varying: &'a [Place],
    pub rows: Range<u64>,
    pub cell_bytes: u64,
    pub bytes_in_launch: u64,
}

pub(super) struct Layout<'a> {
    request: &'a Request<'a>,
    rows_in_a_group: u64,
    rows_in_a_step: u64,
    slow_count: u64,
    slots: u64,
    steps_in_a_band: u64,
}

impl Request<'_> {
    pub fn best_layout(&self) -> Layout<'_> {
        let sizes = group_sizes(self.places.iter().copied(), self.varying);
        let sizes = sizes.filter(|&rows| rows <= MOST_ROWS_IN_A_GROUP);
        let layouts = sizes.flat_map(|rows| {
            ALIGNMENTS.map(|(alignment, cost)| {
                let layout = self.layout(rows, alignment);
                (layout.cost() + cost, layout)
            })
        });
        let best = layouts.min_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("a group can always have one row").1
    }

    fn layout(&self, rows_in_a_group: u64, alignment: u64) -> Layout<'_> {
        let chunk = u64::from(BYTES_IN_A_CHUNK);
        let group_bytes = rows_in_a_group * self.row_bytes();
        let slow = self
            .places
            .iter()
            .filter(|&&place| is_slow(place, rows_in_a_group));
        let slow_count = slow.count() as u64;
        let slots = slow_count * (1 + (chunk - self.cell_bytes).div_ceil(group_bytes));

        let slot_bytes = u64::from(slot_bytes(self.cell_bytes as u32));
        let steps_in_a_slot = slot_bytes / self.cell_bytes;
        let fitting = MOST_SHARED_BYTES / slot_bytes / slots.max(1) * steps_in_a_slot;
        let wanted = (self.bytes_in_launch / chunk / BLOCKS_WANTED)
            .clamp(LEAST_STEPS_WANTED, self.most_steps())
            .next_multiple_of(steps_in_a_slot)
            .min(fitting);

        let least_groups = alignment >> group_bytes.trailing_zeros().min(alignment.ilog2());
        let step_bytes = (self.span() / wanted).clamp(chunk, CHUNKS_IN_A_LONG_STEP * chunk);
        let groups = step_bytes
            .div_ceil(group_bytes)
            .next_multiple_of(least_groups);
        let steps = self.span().div_ceil(groups * group_bytes);
        let level = steps.div_ceil(steps.div_ceil(wanted));
        Layout {
            request: self,
            rows_in_a_group,
            rows_in_a_step: groups * rows_in_a_group,
            slow_count,
            slots,
            steps_in_a_band: level.next_multiple_of(steps_in_a_slot),
        }
    }

    /// A band is longer where its threads are slow to start: for each of their cells they look up a
    /// column, and in wide rows a warp's columns lie in many cache lines.
    fn most_steps(&self) -> u64 {
        let cells = u64::from(BYTES_IN_A_CHUNK / THREADS_IN_A_BLOCK) / self.cell_bytes;
        let lines = (self.places.len() * size_of::<Column>()) as u64 / CACHE_LINE;
        let steps_for_a_cell = (lines.min(WARP_SIZE.into()) / 4).max(2);
        (cells * steps_for_a_cell).max(STEPS_IN_A_USUAL_BAND)
    }

    fn row_bytes(&self) -> u64 {
        self.places.len() as u64 * self.cell_bytes
    }

    /// The most bytes from the start of its first cache line to its end.
    fn span(&self) -> u64 {
        (self.rows.end - self.rows.start) * self.row_bytes() + CACHE_LINE
    }
}

impl Layout<'_> {
    pub fn blocks(&self) -> u64 {
        self.steps().div_ceil(self.steps_in_a_band) * self.chunks_in_a_step()
    }

    pub fn shared_bytes(&self) -> u32 {
        (self.slots * self.steps_in_a_band * self.request.cell_bytes) as u32
    }

    /// The sheet whose first cell is at `output`, but for its columns and its first block.
    pub fn sheet(&self, output: Global<u8>) -> Sheet {
        let Request {
            rows, cell_bytes, ..
        } = self.request;
        let width = self.request.places.len() as u64;
        let misalignment = output.address() % CACHE_LINE;
        let start = misalignment / cell_bytes;
        // Far enough back that the cells before the first have rows too.
        let groups_back = start.div_ceil(self.rows_in_a_group * width);
        let rows_back = rows.start % self.rows_in_a_group + groups_back * self.rows_in_a_group;
        let divisor = |value: u64| Divisor::new(value.max(1)).expect("it is not zero");
        Sheet {
            output: output.skip(misalignment.wrapping_neg()),
            start,
            cells: (rows.end - rows.start) * width,
            origin: rows.start.wrapping_sub(rows_back),
            cells_from_origin: rows_back * width - start,
            width: divisor(width),
            rows_in_a_group: divisor(self.rows_in_a_group),
            cells_in_a_step: self.rows_in_a_step * width,
            rows_in_a_step: self.rows_in_a_step,
            chunks_in_a_step: divisor(self.chunks_in_a_step()),
            slow_columns: divisor(self.slow_count),
            slots: divisor(self.slots),
            slow_count: self.slow_count as u32,
            steps_in_a_band: self.steps_in_a_band as u32,
            ..Sheet::zeroed()
        }
    }

    /// The instructions for each vector stored, besides those that every layout has.
    fn cost(&self) -> f64 {
        let threads = f64::from(THREADS_IN_A_BLOCK);
        let cells = f64::from(BYTES_IN_A_CHUNK) / threads / self.request.cell_bytes as f64;
        let slow_values = (self.slots * self.steps_in_a_band) as f64 / threads;
        let for_a_cell = match self.request.places {
            [place]
                if (self.slow_count == 1 || place.stride() == 1)
                    && self.rows_in_a_group > u64::from(BYTES_IN_A_CHUNK) =>
            {
                COST_OF_A_CELL_IN_A_RUN
            }
            _ => COST_OF_A_CELL,
        };
        let in_a_thread =
            COST_OF_A_THREAD + for_a_cell * cells + COST_OF_A_SLOW_VALUE * slow_values;
        let chunks = self.request.span() as f64 / f64::from(BYTES_IN_A_CHUNK);
        in_a_thread * self.blocks() as f64 / chunks
    }

    fn step_bytes(&self) -> u64 {
        self.rows_in_a_step * self.request.row_bytes()
    }

    fn steps(&self) -> u64 {
        self.request.span().div_ceil(self.step_bytes())
    }

    /// A step can be longer than the sheet.
    fn chunks_in_a_step(&self) -> u64 {
        let bytes = self.step_bytes().min(self.request.span());
        bytes.div_ceil(BYTES_IN_A_CHUNK.into())
    }
}
