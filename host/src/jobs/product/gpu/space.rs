//! What a sweep on a GPU needs to know of its rows: their tiles, which cells are fast, and the lists.

use std::sync::Arc;

use tuplewise_gpu::arch::constant::{self, Setting};
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::block::WARPS_IN_A_BLOCK;
use tuplewise_gpu::jobs::product::kernels::{Arrangement, Chosen, Grid};
use tuplewise_gpu::jobs::product::{self, Choices, Steps, Tiling};
use tuplewise_gpu::math::vector::Scalar;

use super::MOST_BYTES_IN_A_SHORT_LIST;
use super::chosen::{COST_OF_A_HEAD_DIGIT, Chooser};
use crate::data::resident::Resident;
use crate::jobs::product::chosen::{Split, Unranker};
use crate::jobs::product::mapped::List;
use crate::jobs::product::mapped::problem::{Costs, Problem};
use crate::jobs::product::problem::readable;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Float, Result};

/// Several rounds of a large card's blocks.
const ENOUGH_TILES: u64 = 4096;
/// Fewer do not repay a block's start.
const FEWEST_ROWS_IN_A_TILE: u64 = 1 << 13;
/// A table of tails with so many digits stays in the second-level cache.
const MOST_CELLS_IN_A_TABLE: u64 = 1 << 22;
/// The instructions to look up a fast cell of some choices, and those that a row takes to be told from its neighbours.
const COST_OF_A_TAIL_CELL: f64 = 8.0;
const COST_OF_RAGGED_GROUPS: f64 = 4.0;
/// About so many groups of combinations share each look-up, if a tile has room for them.
const GROUPS_IN_A_CHUNK: f64 = 6.0;

#[derive(Clone, Copy)]
pub(crate) enum AnySpace {
    Grid(Grid),
    Chosen(Chosen),
}

/// A problem's rows, ready to be swept.
pub(super) struct Rows {
    pub space: AnySpace,
    pub tiling: Tiling,
    /// The problem's cells, with the slow ones first.
    pub order: Vec<usize>,
    pub fast: u32,
    /// What the space points into.
    _memory: (Buffer, Vec<Resident>, Option<(Chooser, Buffer)>),
}

impl Rows {
    pub fn bytes<T: Scalar + Float>(problem: &Problem<T>) -> u64 {
        let uploaded = |list: &List<T>| match list {
            List::Stored(table) if table.resident().is_none() => table.bytes().saturating_add(8),
            _ => 0,
        };
        let of_choices = problem.choices.map_or(0, |choices| {
            Unranker::bytes(choices) + 4 * table_cells::<T>(&split(problem, choices))
        });
        let own = (problem.cells.len() * size_of::<product::List>()) as u64 + of_choices;
        (problem.lists.iter().map(uploaded)).fold(own, u64::saturating_add)
    }

    /// No tile has more rows than there is `room` for.
    pub fn new<T: Scalar + Float>(gpu: &Arc<Gpu>, problem: &Problem<T>, room: u64) -> Result<Self> {
        let costs = Costs {
            padded: Grid::padded::<T>,
            most_fast_cells: Arrangement::MOST_FAST,
            of_a_fast_cell: 20.0,
            of_a_slow_cell: 60.0,
        };
        let tiling = problem.tiling(&costs, most_rows(problem).min(room));
        let split = (problem.choices).map(|choices| (choices, split(problem, choices)));
        let head_width = split.map(|(_, split)| split.groups.head_width() as usize);
        let is_fast = |cell: usize| match head_width {
            Some(width) => problem.cells[cell].column >= width,
            None => problem.cells[cell].is_fast(tiling.rows_in_a_group),
        };
        let mut order = Vec::from_iter(0..problem.cells.len());
        order.sort_by_key(|&cell| (is_fast(cell), problem.cells[cell].column));

        let (mut descriptions, mut tables) = (Vec::<u8>::new(), None);
        let bytes = (order.len() * size_of::<product::List>()) as u64;
        let (buffer, short, residents, lists) = upload(gpu, problem, bytes)?;
        let describe = |&cell: &usize| {
            let cell = problem.cells[cell];
            let (place, (values, steps)) = (cell.place, lists[cell.list]);
            product::List {
                place,
                values,
                steps,
            }
        };
        let space = match split {
            None => {
                let lists = Vec::from_iter(order.iter().map(describe));
                descriptions.extend(bytemuck::cast_slice::<_, u8>(&lists));
                AnySpace::Grid(Grid {
                    lists: buffer.global(),
                })
            }
            Some((choices, split)) => {
                for column in order.iter().map(|&cell| problem.cells[cell].column as u64) {
                    let column = column
                        .checked_sub(split.groups.head_width())
                        .unwrap_or(column);
                    descriptions.extend((column as u32).to_ne_bytes());
                }
                let (chooser, tails) = tables.insert(upload_tails::<T>(gpu, choices, &split)?);
                AnySpace::Chosen(Chosen {
                    heads: chooser.heads(&split),
                    list: order.first().map_or(bytemuck::Zeroable::zeroed(), describe),
                    columns: buffer.global(),
                    tails: tails.global(),
                })
            }
        };
        descriptions.resize(bytes as usize, 0);
        descriptions.extend(bytemuck::cast_slice::<_, u8>(&short));
        buffer.write(0, &descriptions)?;
        Ok(Self {
            space,
            tiling,
            fast: order.iter().filter(|&&cell| is_fast(cell)).count() as u32,
            order,
            _memory: (buffer, residents, tables),
        })
    }

    /// The load-time constants that only its kind of space has.
    pub fn constants(&self) -> Option<Setting> {
        match self.space {
            AnySpace::Grid(_) => None,
            AnySpace::Chosen(chosen) => {
                Some(constant::PERMUTES.set(chosen.heads.groups.permutes()))
            }
        }
    }
}

fn most_rows<T>(problem: &Problem<T>) -> u64 {
    (problem.row_count() / ENOUGH_TILES).clamp(FEWEST_ROWS_IN_A_TILE, Tiling::MOST_ROWS)
}

/// It follows the problem alone, as it decides which thread adds each row.
fn split<T: Scalar>(problem: &Problem<T>, choices: Choices) -> Split {
    let chunk = f64::from(Arrangement::rows_in_a_chunk::<T>());
    let cost = |split: &Split| {
        let (groups, longest) = (&split.groups, split.groups.longest() as f64);
        let columns = problem.cells.iter().map(|cell| cell.column as u64);
        let fast = columns.filter(|&it| it >= groups.head_width()).count();
        let (lanes, sharing) = match groups.permutes() {
            true => ((longest / chunk).ceil() * chunk, 1.0),
            false => (
                (split.mean + chunk / 2.0).max(chunk),
                (2.0 * most_rows(problem) as f64 / longest).clamp(1.0, GROUPS_IN_A_CHUNK),
            ),
        };
        let of_a_lane = f64::from(problem.instructions())
            + COST_OF_RAGGED_GROUPS
            + COST_OF_A_TAIL_CELL * fast as f64 / sharing;
        let of_a_head =
            f64::from(WARPS_IN_A_BLOCK) * COST_OF_A_HEAD_DIGIT * (1 + groups.head_width()) as f64;
        let of_the_table = COST_OF_A_HEAD_DIGIT * split.table_cells() as f64;
        (fast <= Arrangement::MOST_FAST && split.table_cells() <= MOST_CELLS_IN_A_TABLE
            || groups.tail_width() == 1)
            .then_some(
                (lanes * of_a_lane + of_a_head) / split.mean
                    + of_the_table / problem.row_count().max(1) as f64,
            )
    };
    Split::cheapest(choices, cost).expect("tails can always have one digit")
}

/// With its padding.
fn table_cells<T: Scalar>(split: &Split) -> u64 {
    match split.table_cells() {
        0 => 0,
        _ => Chosen::pitch::<T>(split.groups.longest()) * split.groups.tail_width(),
    }
}

/// Queues the making of the table.
fn upload_tails<T: Scalar>(
    gpu: &Arc<Gpu>,
    choices: Choices,
    split: &Split,
) -> Result<(Chooser, Buffer)> {
    let chooser = Chooser::new(gpu, choices)?;
    let tails = gpu.filled(table_cells::<T>(split), 0_u32)?;
    if tails.bytes > 0 {
        let count = split.groups.longest();
        let pitch = Chosen::pitch::<T>(count);
        let first = tails.global::<u32>().skip(pitch - count).cast();
        let spell = chooser.spelling::<4>(split.tails, &(0..count), first, [1, pitch]);
        // SAFETY: the tails are those of the chooser's choices, and each column has room for them after its padding.
        unsafe { gpu.cover(count, THREADS_IN_A_BLOCK, spell)? };
    }
    Ok((chooser, tails))
}

/// A buffer, the short lists that are yet to be written there, the long lists, and how each list is read.
type Uploads<T> = (Buffer, Vec<T>, Vec<Resident>, Vec<(Global<u8>, Steps)>);

/// Short lists are to follow so many `bytes` in one buffer, as each upload has a cost of its own.
fn upload<T: Scalar + Float>(
    gpu: &Arc<Gpu>,
    problem: &Problem<T>,
    bytes: u64,
) -> Result<Uploads<T>> {
    let is_short = |table: &&crate::Table<T>| {
        table.resident().is_none() && table.bytes() <= MOST_BYTES_IN_A_SHORT_LIST
    };
    let short_lists = problem
        .lists
        .iter()
        .filter_map(List::stored)
        .filter(is_short);
    let buffer = gpu.allocate::<u8>(bytes + short_lists.map(|it| it.bytes()).sum::<u64>())?;
    let (mut short, mut residents, mut lists) = (Vec::<T>::new(), Vec::new(), Vec::new());
    for list in &problem.lists {
        lists.push(match list {
            List::Steps(steps) => (Global::NONE, *steps),
            List::Stored(table) if is_short(&table) => {
                let start = bytes + size_of_val(&*short) as u64;
                short.extend(readable(table)?.as_slice().unwrap_or_default());
                (buffer.global().skip(start), Steps::INDICES)
            }
            List::Stored(table) => (
                residents.push_mut(gpu.resident(table)?).global(),
                Steps::INDICES,
            ),
        });
    }
    Ok((buffer, short, residents, lists))
}
