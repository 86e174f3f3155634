//! Distances between wide rows, by a variant that [expands](Variant::expands).
//!
//! ```text
//!               128 columns
//!           +--------+--------+   A pass sums the products of a whole slice, or the squared differences. A thread
//!  64 rows, | warp 0 | warp 1 |   keeps 8 x 8 sums in registers, or 4 x 8 in f64, unless the tensor cores take the
//!  or 32    +--------+--------+   products. The sums then go to a sheet in shared memory, from which a warp
//!           | warp 2 | warp 3 |   finishes and stores a row at a time.
//! ```
//!
//! The first pass is the one that a sample of the pairs expects to settle most of them. A second takes those that
//! are left open: from a list if they are few, and otherwise over the whole slice. The order changes only the speed,
//! which the arithmetic units limit.

mod cells;
mod stages;
mod tensor;

use super::{COLUMNS_IN_A_BATCH as SIDE, Prepared, Work, across_batch};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, sync_threads_or, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::ops::metric::expansion::{Expansion, expanded, products};
use crate::ops::metric::{Measure, Variant};
use crate::schedule::tiling::Tile;
use crate::unrolled;
use cells::{Batch, Cells, Grid, Listed};
use stages::Stages;
use tensor::Tensor;

/// Four for each thread.
const LISTED_AT_ONCE: u32 = 4 * THREADS_IN_A_BLOCK;
/// The axes that each warp samples, of a pair for each thread.
const SAMPLED_AXES: u32 = 8;

/// The kernel for cards from this compute capability, in tenths.
///
/// The sets' counts, and the region's first row and column, are multiples of [`Expanded::ALIGNMENT`]. If the variant
/// [needs norms](Variant::needs_norms), they follow the axes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Expanded<T, const CAPABILITY: u32> {
    pub work: Work<T>,
    /// The region's rows before this one are not stored.
    pub first_row: u64,
}

impl<T: Scalar, const CAPABILITY: u32> Expanded<T, CAPABILITY> {
    /// The region's side.
    pub const SIDE: u32 = SIDE;
    /// The values in 16 bytes.
    pub const ALIGNMENT: u32 = T::Widest::LANES as u32;
    pub const ROWS_IN_A_BLOCK: u32 = if Self::USES_TENSOR_CORES {
        tensor::ROWS
    } else {
        Grid::<T>::ROWS
    };
    pub const SHARED_BYTES: u32 = Self::LIST_OFFSET + 4 * (1 + Self::MOST_LISTED);

    const USES_TENSOR_CORES: bool = size_of::<T>() == 8 && CAPABILITY >= 90;
    /// More would take as long as the differences of the whole slice, and half as many as its products.
    const MOST_LISTED: u32 = Self::ROWS_IN_A_BLOCK * SIDE / 8;
    const ROWS_IN_A_WARP: u32 = Self::ROWS_IN_A_BLOCK / WARPS_IN_A_BLOCK;
    /// The gap puts neighbouring rows in different banks.
    const SHEET_PITCH: u32 = SIDE + Self::ALIGNMENT;
    /// The sheet takes the buffers' place, unless it holds the totals of the tensor cores' runs.
    const SHEET_START: u32 = Stages::<T, CAPABILITY>::VALUES * Self::USES_TENSOR_CORES as u32;
    const LIST_OFFSET: u32 = {
        let sheet = Self::SHEET_START + Self::ROWS_IN_A_BLOCK * Self::SHEET_PITCH;
        let buffers = Stages::<T, CAPABILITY>::VALUES;
        (if sheet > buffers { sheet } else { buffers }) * size_of::<T>() as u32
    };
}

impl<T: Scalar, const CAPABILITY: u32> Kernel for Expanded<T, CAPABILITY> {
    fn shared_bytes(&self) -> u32 {
        Self::SHARED_BYTES
    }

    #[inline(always)]
    unsafe fn run(self) {
        let work = &self.work;
        let tile = work.slice_of(work.region.tile_in_bands(work.my_tile_number()));
        if tile.rows == 0 {
            return;
        }
        // SAFETY: the work is as its type says, and the slice's corner is a cell. Every condition is a vote of the
        // whole block, which is also the barrier between one use of shared memory and the next.
        unsafe {
            let slice = Slice::<T, _, CAPABILITY> {
                work,
                tile,
                measure: work.measure(),
                stages: Stages {
                    rows: work.rows.skip(tile.first_row),
                    columns: work.columns.skip(tile.first_column),
                    axes: work.axes,
                },
            };
            if thread_idx_x() == 0 {
                Shared::<u32>::at(Self::LIST_OFFSET).store(0_u32);
            }
            let first = sync_threads_or(slice.expects_to_accept());
            let (mut by_product, mut open) = (first, slice.my_cells(self.first_row));
            loop {
                open = if by_product {
                    slice.by_product(open)
                } else {
                    slice.by_differences(open)
                };
                if by_product != first || !sync_threads_or(open != 0) {
                    return;
                }
                by_product = !by_product;
                if slice.list(open, Self::MOST_LISTED >> u32::from(by_product)) {
                    let mut first = 0;
                    while slice.mend(first, by_product) {
                        first += LISTED_AT_ONCE;
                    }
                    return;
                }
            }
        }
    }
}

/// Some of the cells that a thread finishes: bit `4 down + quarter` is for one of its warp's rows, and one of its four
/// columns.
type CellSet = u64;
const FIRST_QUARTER: CellSet = u64::MAX / 15;

/// A block's work. Every thread of the block makes each call of an `unsafe` method, after a barrier that follows any
/// other use of shared memory.
struct Slice<'a, T, F, const CAPABILITY: u32> {
    work: &'a Work<T>,
    tile: Tile,
    measure: Measure<T, F>,
    stages: Stages<T, CAPABILITY>,
}

impl<T: Scalar, F: Fn(u32) -> T + Copy, const CAPABILITY: u32> Slice<'_, T, F, CAPABILITY> {
    const ROWS: u32 = Expanded::<T, CAPABILITY>::ROWS_IN_A_BLOCK;
    const ROWS_IN_A_WARP: u32 = Expanded::<T, CAPABILITY>::ROWS_IN_A_WARP;

    #[inline(always)]
    fn expansion(&self) -> Expansion<T> {
        Expansion::new(self.work.axes)
    }

    #[inline(always)]
    fn batch<C, const UNROLLS: bool>(&self, cells: C) -> Batch<T, C, CAPABILITY, UNROLLS> {
        Batch {
            stages: self.stages,
            cells,
        }
    }

    #[inline(always)]
    fn sheet((row, column): (u32, u32)) -> Shared<T> {
        let place = row * Expanded::<T, CAPABILITY>::SHEET_PITCH + column;
        Shared::at(0).skip(Expanded::<T, CAPABILITY>::SHEET_START + place)
    }

    #[inline(always)]
    fn output(&self, (row, column): (u32, u32)) -> Global<T> {
        let origin = (self.work.layout).origin(self.tile.first_row + u64::from(row));
        let column = self.tile.first_column + u64::from(column);
        self.work.output.skip(origin.wrapping_add(column))
    }

    /// # Safety
    /// The set is one of the stages', and the row is below [`SIDE`].
    #[inline(always)]
    unsafe fn norm(&self, set: Prepared<T>, row: u32) -> T {
        if Variant::loaded(self.work.axes).has_unit_rows() {
            return T::from_f64(1.0);
        }
        // SAFETY: the norms follow the axes, and the row is within the margin.
        unsafe { set.load(row, self.work.axes) }
    }

    /// Those that are in the region, from `first_row` on.
    #[inline(always)]
    fn my_cells(&self, first_row: u64) -> CellSet {
        let tile = self.tile;
        let skipped = first_row.saturating_sub(tile.first_row) as u32;
        let top = warp_id() * Self::ROWS_IN_A_WARP;
        // The bits of a quarter, in the warp's rows that are above this one of the slice.
        let above = |row: u32| {
            let unwanted = 64 - 4 * row.saturating_sub(top).min(Self::ROWS_IN_A_WARP);
            FIRST_QUARTER.checked_shr(unwanted).unwrap_or(0)
        };
        let mut cells = 0;
        unrolled!(QUARTER in 0 1 2 3 => {
            let column = lane_id() + QUARTER * WARP_SIZE;
            let mut end = if column < tile.columns { tile.rows } else { 0 };
            if tile.on_diagonal {
                end = end.min(column.saturating_sub((tile.first_row - tile.first_column) as u32));
            }
            cells |= (above(end) & !above(skipped)) << QUARTER;
        });
        cells
    }

    /// Whether most of the pairs that this warp samples seem far enough apart for their products.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn expects_to_accept(&self) -> bool {
        let Stages {
            rows,
            columns,
            axes,
        } = self.stages;
        // Off the diagonal.
        let row = (thread_idx_x() % Self::ROWS).min(self.tile.rows - 1);
        let column = (SIDE - 1 - thread_idx_x()).min(self.tile.columns - 1);
        let mut sum = T::zeroed();
        // SAFETY: the row and the column are the slice's, each axis is below `axes`, and the whole warp votes.
        unsafe {
            unrolled!(NUMBER in 0 1 2 3 4 5 6 7 => {
                let axis = (NUMBER * WARPS_IN_A_BLOCK + warp_id()) * axes / (SAMPLED_AXES * WARPS_IN_A_BLOCK);
                let difference = rows.load(row, axis) - columns.load(column, axis);
                sum = difference.mul_add(difference, sum);
            });
            let norms = self.norm(rows, row) + self.norm(columns, column);
            let squares = sum * T::from_u32(axes / SAMPLED_AXES);
            ballot(self.expansion().may_accept(norms, squares)).count_ones() > WARP_SIZE / 2
        }
    }

    /// Stores those of the `open` cells whose products are accepted, and gives the rest.
    ///
    /// # Safety
    /// See the type. The cells are in the region.
    #[inline(always)]
    unsafe fn by_product(&self, open: CellSet) -> CellSet {
        let expansion = self.expansion();
        // SAFETY: the whole block is here, and each place in the sheet has one thread until the next barrier.
        unsafe {
            if const { Expanded::<T, CAPABILITY>::USES_TENSOR_CORES } {
                self.stages.sweep(
                    expansion.run,
                    Tensor {
                        pitch: Stages::<T, CAPABILITY>::PITCH,
                    },
                    #[inline(always)]
                    |sums, is_first| {
                        // One branch for all, so that the loads overlap.
                        if is_first {
                            Self::add_to_sheet::<true>(sums);
                        } else {
                            Self::add_to_sheet::<false>(sums);
                        }
                    },
                );
            } else {
                let grid = Grid::new(0);
                Self::fill_sheet(
                    grid,
                    products(self.batch::<_, true>(grid), self.measure.variant),
                );
                sync_threads();
            }
            self.finish(
                open,
                #[inline(always)]
                |norms, products| {
                    let (squares, is_accepted) = expansion.squares(norms, products);
                    (self.measure.of_squares(squares), is_accepted, !is_accepted)
                },
            )
        }
    }

    /// Stores the `open` cells by their differences, and gives those whose products may yet be accepted.
    ///
    /// # Safety
    /// See the type. The cells are in the region.
    #[inline(always)]
    unsafe fn by_differences(&self, open: CellSet) -> CellSet {
        // SAFETY: the whole block is here. The sheet takes the buffers' place only if there is one grid.
        unsafe {
            let mut top = 0;
            loop {
                let grid = Grid::new(top);
                let distances = self.measure.by_differences(self.batch::<_, false>(grid));
                Self::fill_sheet(grid, distances);
                top += Grid::<T>::ROWS;
                if top >= Self::ROWS || top >= self.tile.rows {
                    break;
                }
            }
            sync_threads();
            self.finish(
                open,
                #[inline(always)]
                |norms, distance| (distance, true, self.measure.may_expand(norms, distance)),
            )
        }
    }

    /// # Safety
    /// No other thread is using the grid's part of the sheet.
    #[inline(always)]
    unsafe fn fill_sheet(grid: Grid<T>, values: <Grid<T> as Cells<T>>::Vector) {
        grid.each_group(
            values,
            // SAFETY: the place is aligned, and this thread's alone, which the caller guarantees.
            #[inline(always)]
            |cell, group| unsafe { Self::sheet(cell).store(group) },
        );
    }

    /// # Safety
    /// `T` is `f64`. No other thread is using the sheet, which has the earlier runs unless this one `IS_FIRST`.
    #[inline(always)]
    unsafe fn add_to_sheet<const IS_FIRST: bool>(sums: tensor::Sums<T>) {
        Tensor::each_group(
            sums,
            #[inline(always)]
            |cell, mut group| {
                let place = Self::sheet(cell).cast::<f64>();
                // SAFETY: the place is aligned and this thread's alone, and the caller guarantees the rest.
                unsafe {
                    if !IS_FIRST {
                        group = place.load::<Twice<f64>>() + group;
                    }
                    place.store(group);
                }
            },
        );
    }

    /// From a cell's norms and its value in the sheet, `decide` gives a distance, whether to store that, and whether
    /// the cell stays open. It gives the `open` cells that do.
    ///
    /// # Safety
    /// See the type. The cells are in the region, and the sheet has all of the slice's rows.
    #[inline(always)]
    unsafe fn finish(&self, open: CellSet, decide: impl Fn(T, T) -> (T, bool, bool)) -> CellSet {
        let top = warp_id() * Self::ROWS_IN_A_WARP;
        let rows = self.tile.rows.saturating_sub(top).min(Self::ROWS_IN_A_WARP);
        let mut place = self.output((top, lane_id()));
        let (mut step, shrinking) = (self.work.layout).steps(self.tile.first_row + u64::from(top));
        let (mut still_open, mut down) = (0, 0);
        // SAFETY: the rows and the columns are below `SIDE`, and only open cells are stored, which are this thread's.
        unsafe {
            let columns = across_batch(|offset| self.norm(self.stages.columns, lane_id() + offset));
            let mut row = self.norm(self.stages.rows, top);
            while down < rows {
                let norms = Four::splat(row) + columns;
                row = self.norm(self.stages.rows, top + down + 1);
                let sheet = Self::sheet((top + down, lane_id()));
                let values: Four<T> = across_batch(|offset| sheet.skip(offset).load());
                let (wanted, mut left_open) = ((open >> (4 * down)) as u32, 0);
                unrolled!(QUARTER in 0 1 2 3 => {
                    let (norms, value) = (norms.lanes()[QUARTER as usize], values.lanes()[QUARTER as usize]);
                    let (distance, stores, is_open) = decide(norms, value);
                    if stores & (wanted & 1 << QUARTER != 0) {
                        place.skip((QUARTER * WARP_SIZE).into()).store_streaming(distance);
                    }
                    left_open |= u32::from(is_open) << QUARTER;
                });
                still_open |= u64::from(left_open) << (4 * down);
                (place, step, down) = (place.skip(step), step.wrapping_sub(shrinking), down + 1);
            }
        }
        still_open & open
    }

    /// Lists the block's `open` cells after their count, and tells whether they are no more than `most`. It goes a
    /// quarter at a time, as a thread's four columns share a bank, and neighbours in the list are read together.
    ///
    /// # Safety
    /// See the type. The count is zero, and the list has room for `most`.
    #[inline(always)]
    unsafe fn list(&self, open: CellSet, most: u32) -> bool {
        let list = Shared::<u32>::at(Expanded::<T, CAPABILITY>::LIST_OFFSET);
        let (mut quarter, mut fits) = (0, true);
        // SAFETY: the count changes only atomically, and gives each thread its own places.
        unsafe {
            while quarter < 4 {
                let mut cells = open >> quarter & FIRST_QUARTER;
                let mut last = list.fetch_add(cells.count_ones());
                fits &= last + cells.count_ones() <= most;
                while fits && cells != 0 {
                    let row = warp_id() * Self::ROWS_IN_A_WARP + cells.trailing_zeros() / 4;
                    (last, cells) = (last + 1, cells & (cells - 1));
                    (list.skip(last)).store(row * SIDE + lane_id() + quarter * WARP_SIZE);
                }
                quarter += 1;
            }
            !sync_threads_or(!fits)
        }
    }

    /// The second pass, for some listed cells from the `first`. It tells whether more are left.
    ///
    /// # Safety
    /// See the type. The list is longer than `first`, and its cells are in the region.
    #[inline(always)]
    unsafe fn mend(&self, first: u32, by_product: bool) -> bool {
        let list = Shared::<u32>::at(Expanded::<T, CAPABILITY>::LIST_OFFSET);
        // SAFETY: the whole block is here. A thread past the list's end repeats the last cell, and does not store it.
        unsafe {
            let count: u32 = list.load();
            let number = |lane: u32| 1 + first + thread_idx_x() + lane * THREADS_IN_A_BLOCK;
            let entry = |lane: u32| list.skip(number(lane).min(count)).load();
            let cells = Listed([entry(0), entry(1), entry(2), entry(3)]);
            let batch = self.batch::<_, false>(cells);
            let (distances, stores) = if by_product {
                let (squares, is_accepted) = expanded(batch, self.measure.variant);
                (
                    self.measure.of_squares(squares),
                    Four::<T>::bits(is_accepted),
                )
            } else {
                (self.measure.by_differences(batch), u64::MAX)
            };
            unrolled!(LANE in 0 1 2 3 => {
                if number(LANE) <= count && stores & 1 << LANE != 0 {
                    let place = self.output(Cells::<T>::cell(cells, LANE));
                    place.store_streaming(distances.lanes()[LANE as usize]);
                }
            });
            sync_threads_or(first + LISTED_AT_ONCE < count)
        }
    }
}
