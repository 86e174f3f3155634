//! What a sweep on a GPU needs to know of its rows: their tiles, which cells are fast, and the lists.

use std::sync::Arc;

use tuplewise_gpu::arch::constant::Setting;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::block::WARPS_IN_A_BLOCK;
use tuplewise_gpu::jobs::product::kernels::{Arrangement, Chosen, Grid, Tails};
use tuplewise_gpu::jobs::product::{self, Choices, Goal, Steps, Tiling};
use tuplewise_gpu::math::vector::Scalar;

use super::MOST_BYTES_IN_A_SHORT_LIST;
use super::chosen::{COST_OF_A_HEAD_DIGIT, Chooser, Numbers};
use crate::data::resident::Resident;
use crate::jobs::product::chosen::{Split, Unranker};
use crate::jobs::product::mapped::List;
use crate::jobs::product::mapped::problem::{Cell, Costs, Problem};
use crate::jobs::product::problem::readable;
use crate::primitives::sort;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Float, Result, Table};

/// Several rounds of a large card's blocks.
const ENOUGH_TILES: u64 = 4096;
/// Fewer do not repay a block's start.
const FEWEST_ROWS_IN_A_TILE: u64 = 1 << 13;
/// A table of tails with so many digits stays in the second-level cache.
const MOST_CELLS_IN_A_TABLE: u64 = 1 << 22;
/// The instructions that a row of choices takes to be told from its neighbours.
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
    /// As [`Sweep::staged`](product::kernels::Sweep::staged).
    pub staged: u32,
    /// The numbers of slow cells and of fast ones, and where each of the problem's lies among those.
    counts: (u32, u32),
    positions: Vec<u32>,
    /// What the space points into.
    _memory: (Lists, Option<(Chooser, Buffer)>),
}

impl Rows {
    pub fn bytes<T: Scalar + Float>(problem: &Problem<T>) -> u64 {
        let uploaded = |list: &List<T>| match list {
            List::Stored(table) if table.resident().is_none() => table.bytes().saturating_add(8),
            _ => 0,
        };
        let of_choices = problem.choices.map_or(0, |choices| {
            let cells = table_cells::<T>(&split(problem, choices));
            // Steps are written out for the table, and have fewer values than it has.
            Unranker::bytes(choices) + cells * 2 * size_of::<T>() as u64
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
        match problem.choices {
            None => Self::of_a_grid(gpu, problem, tiling),
            Some(choices) => Self::of_choices(gpu, problem, tiling, choices),
        }
    }

    fn of_a_grid<T: Scalar + Float>(
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        tiling: Tiling,
    ) -> Result<Self> {
        let is_fast = |&cell: &usize| problem.cells[cell].is_fast(tiling.rows_in_a_group);
        let mut order = Vec::from_iter(0..problem.cells.len());
        order.sort_by_key(is_fast);
        let fast = order.iter().filter(|cell| is_fast(cell)).count() as u32;
        let position = |cell| order.iter().take_while(|&&other| other != cell).count() as u32;
        let lists = Lists::upload(gpu, problem, |described| {
            let in_order = Vec::from_iter(order.iter().map(|&cell| described[cell]));
            bytemuck::cast_slice(&in_order).to_vec()
        })?;
        Ok(Self {
            space: AnySpace::Grid(Grid {
                lists: lists.buffer.global(),
            }),
            tiling,
            staged: fast,
            counts: (order.len() as u32 - fast, fast),
            positions: Vec::from_iter((0..order.len()).map(position)),
            _memory: (lists, None),
        })
    }

    fn of_choices<T: Scalar + Float>(
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        tiling: Tiling,
        choices: Choices,
    ) -> Result<Self> {
        let split = split(problem, choices);
        let (head_width, tail_width) = (
            split.groups.head_width() as u32,
            split.groups.tail_width() as u32,
        );
        let columns = problem.cells.iter().map(|cell| cell.column as u32);
        let mut slow = Vec::from_iter(columns.clone().filter(|&column| column < head_width));
        slow.sort_unstable();
        let position = |column: u32| {
            slow.partition_point(|&other| other < column) as u32 + column.saturating_sub(head_width)
        };
        // A function that reads no cell has no list.
        let mut list = product::List {
            steps: Steps::INDICES,
            ..bytemuck::Zeroable::zeroed()
        };
        let lists = Lists::upload(gpu, problem, |described| {
            list = *described.first().unwrap_or(&list);
            bytemuck::cast_slice(&slow).to_vec()
        })?;
        let chooser = Chooser::new(gpu, choices)?;
        let tails = make_table::<T>(gpu, &chooser, &split, &list)?;
        Ok(Self {
            space: AnySpace::Chosen(Chosen {
                heads: chooser.heads(&split),
                list,
                columns: lists.buffer.global(),
                tails: tails.global(),
            }),
            tiling,
            staged: tail_width * u32::from(Tails::of(&split.groups) != Tails::Values),
            counts: (slow.len() as u32, tail_width),
            positions: Vec::from_iter(columns.map(position)),
            _memory: (lists, Some((chooser, tails))),
        })
    }

    /// The load-time constants.
    pub fn constants(&self, goal: Goal) -> Vec<Setting> {
        let positions = self.positions.iter().copied();
        let mut constants = Vec::from_iter(Arrangement::constants(goal, self.counts, positions));
        if let AnySpace::Chosen(Chosen { heads, .. }) = self.space {
            constants.extend(Tails::of(&heads.groups).constants(heads.groups.permutes()));
        }
        constants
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
        let read = columns.filter(|&it| it >= groups.head_width()).count();
        let skipping = f64::from(groups.permutes()) * 3.0 * groups.head_width() as f64;
        // The cells that are looked up, and the instructions for each.
        let (fast, of_a_cell) = match Tails::of(groups) {
            Tails::Values => (read, 3.0),
            Tails::FewPlaces => (groups.tail_width() as usize, 4.0),
            Tails::Counted | Tails::Places => (groups.tail_width() as usize, 10.0 + skipping),
        };
        let (lanes, sharing) = match groups.permutes() {
            true => ((longest / chunk).ceil() * chunk, 1.0),
            false => (
                (split.mean + chunk / 2.0).max(chunk),
                (2.0 * most_rows(problem) as f64 / longest).clamp(1.0, GROUPS_IN_A_CHUNK),
            ),
        };
        let of_a_lane = f64::from(problem.instructions())
            + COST_OF_RAGGED_GROUPS
            + of_a_cell * fast as f64 / sharing;
        let of_a_head =
            f64::from(WARPS_IN_A_BLOCK) * COST_OF_A_HEAD_DIGIT * (1 + groups.head_width()) as f64;
        let of_the_table =
            COST_OF_A_HEAD_DIGIT * split.table_cells() as f64 / problem.row_count().max(1) as f64;
        (fast <= Arrangement::MOST_FAST && split.table_cells() <= MOST_CELLS_IN_A_TABLE)
            .then_some((lanes * of_a_lane + of_a_head) / split.mean + of_the_table)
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

/// Queues the making of [`Chosen::tails`].
fn make_table<T: Scalar>(
    gpu: &Arc<Gpu>,
    chooser: &Chooser,
    split: &Split,
    list: &product::List,
) -> Result<Buffer> {
    let (groups, kind) = (&split.groups, Tails::of(&split.groups));
    let (mut values, mut bytes, mut written_out) = (Global::NONE, size_of::<u32>() as u64, None);
    if kind == Tails::Values {
        bytes = size_of::<T>() as u64;
        values = list.values.skip(groups.first_place() * bytes);
        if list.values.is_none() {
            let value = |place| list.steps.value::<T>(groups.first_place() + place);
            let uploaded =
                sort::List::from_slice(gpu, &Vec::from_iter((0..groups.places()).map(value)))?;
            values = written_out.insert(uploaded).global().cast();
        }
    }
    let table = gpu.filled(table_cells::<T>(split) * bytes, 0_u8)?;
    if kind != Tails::Counted {
        let (count, pitch) = (groups.longest(), Chosen::pitch::<T>(groups.longest()));
        let output = (table.global().skip((pitch - count) * bytes), [1, pitch]);
        let spell = if bytes == 4 {
            Chooser::spell::<4>
        } else {
            Chooser::spell::<8>
        };
        // SAFETY: the tails are those of the chooser's choices, any values are those of their places, and each
        // column has room for them after its padding.
        unsafe {
            spell(
                chooser,
                (split.tails, values),
                Numbers::Consecutive(0..count),
                output,
            )?
        };
    }
    Ok(table)
}

/// A problem's lists on a GPU.
struct Lists {
    /// It starts with what a space says of the cells. Short lists follow, as each upload has a cost of its own.
    buffer: Buffer,
    _long: Vec<Resident>,
}

impl Lists {
    /// `start` is given each cell's list, and makes the start of the buffer, which is no longer than those.
    fn upload<T: Scalar + Float>(
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        start: impl FnOnce(&[product::List]) -> Vec<u8>,
    ) -> Result<Self> {
        let is_short = |table: &&Table<T>| {
            table.resident().is_none() && table.bytes() <= MOST_BYTES_IN_A_SHORT_LIST
        };
        let short_lists = (problem.lists.iter().filter_map(List::stored)).filter(is_short);
        let room = problem.cells.len() * size_of::<product::List>();
        let buffer =
            gpu.allocate::<u8>(room as u64 + short_lists.map(Table::bytes).sum::<u64>())?;
        let (mut short, mut long, mut lists) = (Vec::<T>::new(), Vec::new(), Vec::new());
        for list in &problem.lists {
            lists.push(match list {
                List::Steps(steps) => (Global::NONE, *steps),
                List::Stored(table) if is_short(&table) => {
                    let offset = room + size_of_val(&*short);
                    short.extend(readable(table)?.as_slice().unwrap_or_default());
                    (buffer.global().skip(offset as u64), Steps::INDICES)
                }
                List::Stored(table) => {
                    (long.push_mut(gpu.resident(table)?).global(), Steps::INDICES)
                }
            });
        }
        let describe = |cell: &Cell| product::List {
            place: cell.place,
            values: lists[cell.list].0,
            steps: lists[cell.list].1,
        };
        let mut bytes = start(&Vec::from_iter(problem.cells.iter().map(describe)));
        bytes.resize(room, 0);
        bytes.extend(bytemuck::cast_slice::<_, u8>(&short));
        buffer.write(0, &bytes)?;
        Ok(Self {
            buffer,
            _long: long,
        })
    }
}
