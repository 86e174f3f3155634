//! The rows that a job gives: their cells are worked out from their numbers, and all go where they are wanted.

use tuplewise_gpu::math::vector::Scalar;

use super::kept::Kept;
use super::search::{Job, Wanted};
use crate::base::element::Bits;
use crate::base::float::{HasNative, precompile};
use crate::data::growing::{Allowance, Growing};
use crate::data::place::{Array, Place};
use crate::data::table::BitsTable;
use crate::jobs::product::gpu::Plan;
use crate::jobs::product::problem::Problem;
use crate::jobs::product::{Product, cpu};
use crate::runtime::simd::Simd;
use crate::{Device, Element, Result, Table};

/// Some rows of a product, in one order in each field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection<T: 'static, V = <T as Element>::Float> {
    /// Their numbers in the whole product.
    pub numbers: Vec<u64>,
    /// Their values. There are none if the job has only a test.
    pub values: Vec<V>,
    /// The rows themselves, in the host's memory.
    pub rows: Table<'static, T>,
}

/// A [`Selection`] whose tables lie where [`Device::upload`] would put them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResidentSelection<T: 'static, V: 'static = <T as Element>::Float> {
    /// The rows' numbers in the whole product, in one column.
    pub numbers: Table<'static, u64>,
    /// Their values, in one column. It has no rows if the job has only a test.
    pub values: Table<'static, V>,
    /// The rows themselves.
    pub rows: Table<'static, T>,
}

impl<T: Element, V: Element> ResidentSelection<T, V> {
    /// The same rows in the host's memory. They are not copied if they are there.
    pub fn download(self) -> Result<Selection<T, V>> {
        Ok(Selection {
            numbers: self.numbers.into_vec()?,
            values: self.values.into_vec()?,
            rows: self.rows.download()?,
        })
    }
}

/// A [`ResidentSelection`] without the type of its cells.
pub(super) struct Selected<V: 'static> {
    numbers: Table<'static, u64>,
    values: Table<'static, V>,
    rows: BitsTable<'static>,
}

impl<V> Selected<V> {
    /// # Safety
    /// The rows are those of a product of `T`.
    pub unsafe fn typed<T: Element>(self) -> ResidentSelection<T, V> {
        ResidentSelection {
            numbers: self.numbers,
            values: self.values,
            // SAFETY: each cell is a copy of one of the product's, or an index that was checked to fit a `T`.
            rows: unsafe { Product::<T>::typed(self.rows) },
        }
    }
}

/// Calls a function whose first parameter is the unsigned integer of a job's cells.
macro_rules! for_cells_of {
    ($job:ident, $function:ident $arguments:tt) => {
        match $job.product.cell_bytes {
            1 => $function::<u8, _> $arguments,
            2 => $function::<u16, _> $arguments,
            4 => $function::<u32, _> $arguments,
            _ => $function::<u64, _> $arguments,
        }
    };
}

/// All the rows that are wanted, on the host unless they are to be `resident`.
#[inline(never)]
pub(super) fn whole<H: HasNative>(
    mut job: Job<H::Native>,
    wanted: Wanted,
    resident: bool,
) -> Result<Selected<H::Native>> {
    let place = match resident {
        true => job.place_of_uploads()?,
        false => Place::Cpu(&job.device.cpu),
    };
    for_cells_of!(job, gather(job, wanted, place))
}

/// Gives `take` the rows that are kept, in blocks on the host.
#[inline(never)]
pub(super) fn stream<H: HasNative>(
    job: Job<H::Native>,
    take: &mut dyn FnMut(Selected<H::Native>) -> Result<()>,
) -> Result<()> {
    for_cells_of!(job, pass_on(job, take))
}

precompile!(whole, stream);

fn pass_on<B: Bits, V: Simd>(
    job: Job<V>,
    take: &mut dyn FnMut(Selected<V>) -> Result<()>,
) -> Result<()> {
    let (device, problem) = (job.device, Problem::<B>::new(&job.product)?);
    let host = Place::Cpu(&device.cpu);
    job.select(Wanted::InOrder, &mut |kept| {
        take(Block::new(device, &problem, kept, host)?.into_selected(host)?)
    })
}

fn gather<B: Bits, V: Simd>(job: Job<V>, wanted: Wanted, place: Place) -> Result<Selected<V>> {
    let (device, team, row_bytes) = (job.device, job.team.clone(), job.row_bytes);
    let problem = Problem::<B>::new(&job.product)?;
    let allowance = Allowance::new(device, row_bytes);
    // A result that grows beside the sweep has half of what that leaves.
    let beside = match place {
        Place::Gpu(_) => job.least_bytes_on_a_gpu(),
        Place::Cpu(_) => 0,
    };
    let (mut count, mut kept, mut blocks) = (0, Kept::default(), None);
    job.select(wanted, &mut |more| {
        count += more.len() as u64;
        let stored = match (wanted, &more) {
            (Wanted::Best { .. }, _) if team.is_alone() => kept.append(more),
            // Each block leaves a GPU complete, so a result for the host need not fit there.
            (_, Kept::Gpu(_)) if team.is_alone() => {
                let blocks =
                    blocks.get_or_insert_with(|| Blocks::new(place, problem.width, allowance));
                (device.spare_memory(beside.saturating_add(2 * count * row_bytes)))
                    .and_then(|_| blocks.append(Block::new(device, &problem, more, place)?))
            }
            _ => allowance.check(count).and_then(|()| {
                let (numbers, values) = more.into_vecs()?;
                kept.append(Kept::Host(numbers, values))
            }),
        };
        stored.map_err(|error| allowance.blame(count, error))
    })?;
    if let Some(blocks) = blocks {
        return blocks.into_selected();
    }
    if !team.is_alone() {
        allowance.check(team.gather(vec![count])?.iter().sum())?;
        let (numbers, values) = kept.into_vecs()?;
        kept = Kept::Host(team.gather(numbers)?, team.gather(values)?);
        if let Wanted::Best {
            count: best @ 1..,
            by,
        } = wanted
        {
            kept = kept.sorted(best, by)?;
        }
    }
    count = kept.len() as u64;
    Block::new(device, &problem, kept, place)
        .and_then(|block| block.into_selected(place))
        .map_err(|error| allowance.blame(count, error))
}

/// Some rows with their cells. Each array lies on the host or on the device's GPU.
struct Block<B, V> {
    numbers: Array<u64>,
    values: Array<V>,
    cells: Array<B>,
    shape: (usize, usize),
    value_count: usize,
}

impl<B: Bits, V: Scalar> Block<B, V> {
    /// Works out the cells of rows that are bound for `place`.
    fn new(device: &Device, problem: &Problem<B>, kept: Kept<V>, place: Place) -> Result<Self> {
        let shape = (kept.len(), problem.width);
        let bytes = (shape.0 as u64).saturating_mul((shape.1 * size_of::<B>()) as u64);
        let (mut numbers, values, value_count) = kept.into_arrays();
        let of_lists = problem.lists.iter().find_map(Table::resident);
        let gpu = match (of_lists, &numbers, place) {
            _ if bytes == 0 => None,
            (Some(list), ..) => Some(list.gpu().clone()),
            // Uploading the lists would take longer than the cells do.
            _ if Plan::bytes(problem) > bytes => None,
            (_, Array::Gpu(buffer), _) => Some(buffer.gpu.clone()),
            (.., Place::Gpu(gpu)) => Some(gpu.clone()),
            _ => None,
        };
        let cells = match &gpu {
            Some(gpu) => {
                device.spare_memory(bytes.saturating_add(Plan::bytes(problem)))?;
                numbers = numbers.moved_to(Place::Gpu(gpu), shape.0)?;
                let Array::Gpu(numbers) = &numbers else {
                    unreachable!("they were just moved there");
                };
                Array::Gpu(Plan::new(gpu, problem)?.rows_at(numbers, shape.0)?)
            }
            None => {
                if let Place::Cpu(_) = place {
                    numbers = numbers.moved_to(place, shape.0)?;
                }
                let numbers = numbers.read(0..shape.0)?;
                Array::on_host(cpu::rows_at(&device.cpu, problem, &numbers)?)
            }
        };
        Ok(Self {
            numbers,
            values,
            cells,
            shape,
            value_count,
        })
    }

    /// It waits.
    fn into_selected(self, place: Place) -> Result<Selected<V>> {
        let selected = Selected {
            numbers: self.numbers.into_table_at(place, (self.shape.0, 1))?,
            values: self.values.into_table_at(place, (self.value_count, 1))?,
            rows: BitsTable::new(self.cells.into_table_at(place, self.shape)?),
        };
        place.wait().map(|()| selected)
    }
}

/// The blocks of a result so far.
struct Blocks<'a, B, V> {
    numbers: Growing<'a, u64>,
    values: Growing<'a, V>,
    rows: Growing<'a, B>,
}

impl<'a, B: Bits, V: Scalar> Blocks<'a, B, V> {
    fn new(place: Place<'a>, width: usize, allowance: Allowance) -> Self {
        Self {
            numbers: Growing::new(place, 1, allowance),
            values: Growing::new(place, 1, allowance),
            rows: Growing::new(place, width, allowance),
        }
    }

    fn append(&mut self, block: Block<B, V>) -> Result<()> {
        self.numbers.append(block.numbers, block.shape.0)?;
        self.values.append(block.values, block.value_count)?;
        self.rows.append(block.cells, block.shape.0)
    }

    fn into_selected(self) -> Result<Selected<V>> {
        Ok(Selected {
            numbers: self.numbers.into_table()?,
            values: self.values.into_table()?,
            rows: BitsTable::new(self.rows.into_table()?),
        })
    }
}
