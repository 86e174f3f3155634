//! The GPU schedule of `distances`: prepare each set once; then, for any rows, compute their regions
//! in launches of a bounded length, and complete a square.

pub(crate) mod kernel;
pub(crate) mod skinny;

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::distances::region::Region;
use tuplewise_gpu::jobs::distances::{FindNorms, Mirror, Prepare, Prepared, Work, ZeroDiagonal};
use tuplewise_gpu::math::vector::{Scalar, Vector};
use tuplewise_gpu::ops::metric::{Metrics, Own, Variant};
use tuplewise_gpu::schedule::tiling::Tiling;

use super::extent::{Extent, Form};
use super::own::Function;
use super::problem::Problem;
use crate::base::memory::allocate;
use crate::base::progress::{Pace, PartWay};
use crate::data::resident::Resident;
use crate::data::table::Strides;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::{Device, Result, Table};
use kernel::{Kernel, Launcher, Shape};
use skinny::Long;

/// The blocks that fill a multiprocessor.
const BLOCKS_AT_ONCE: u32 = 2;
const MOST_BLOCKS: u64 = 1 << 30;

/// A job whose rows are prepared on the GPU, and whose kernels are loaded.
pub(crate) struct Plan<'a, T> {
    gpu: &'a Arc<Gpu>,
    problem: &'a Problem<'a, T>,
    /// `None` if the job has no distances.
    schedule: Option<Schedule<'a, T>>,
}

enum Schedule<'a, T> {
    Tiled(Ready<'a, T>),
    Skinny(skinny::Ready<'a, T>),
}

struct Ready<'a, T> {
    kernel: Launcher<'a, T>,
    rows: PreparedSet,
    others: Option<PreparedSet>,
    factors: Buffer,
}

impl<'a, T: Scalar> Plan<'a, T> {
    /// The memory for the prepared rows, and for the uploads that they are made from.
    pub fn bytes(problem: &Problem<T>) -> u64 {
        let in_place = Long::of(problem).map(|which| which.sets(problem)[0]);
        let of_table = |table: &Table<T>| {
            let (values, blocks) = match in_place {
                Some(long) if std::ptr::addr_eq(long, table) => (0, 0),
                _ => PreparedSet::sizes(problem, table),
            };
            let is_uploaded = table.resident().is_none();
            let upload = if is_uploaded { table.bytes() } else { 0 };
            let prepared = values.saturating_mul(size_of::<T>() as u64);
            prepared
                .saturating_add(upload)
                .saturating_add(blocks * size_of::<u32>() as u64)
        };
        let factors = u64::from(problem.width) * size_of::<T>() as u64;
        let attributes = problem.attributes.iter().flatten();
        let uploads = attributes
            .filter(|table| table.resident().is_none())
            .map(Table::bytes);
        let tables = problem.tables().map(of_table).chain(uploads);
        tables.fold(factors, u64::saturating_add)
    }

    pub fn new(device: &Device, gpu: &'a Arc<Gpu>, problem: &'a Problem<'a, T>) -> Result<Self> {
        let schedule = (problem.extent.len() > 0).then(|| match Long::of(problem) {
            Some(which) => skinny::Ready::new(gpu, problem, which).map(Schedule::Skinny),
            None => Ready::new(device, gpu, problem).map(Schedule::Tiled),
        });
        Ok(Self {
            gpu,
            problem,
            schedule: schedule.transpose()?,
        })
    }

    /// Computes some of the job's rows into the start of `output`, and waits.
    pub fn fill(&self, extent: &Extent, output: &Buffer, part_way: &mut PartWay) -> Result<()> {
        self.queue(extent, output, part_way)?;
        if extent.is_hollow_square() && !self.problem.mirrors() && extent.len() > 0 {
            self.complete_square(extent, output)?;
        }
        self.gpu.wait()
    }

    /// As [`Plan::fill`], but it does not wait for the last launch, and a square's diagonal may not be zero.
    pub fn queue(&self, extent: &Extent, output: &Buffer, part_way: &mut PartWay) -> Result<()> {
        assert!(extent.bytes::<T>() <= output.bytes.into());
        let Some(schedule) = self.schedule.as_ref().filter(|_| extent.len() > 0) else {
            return Ok(());
        };
        let problem = self.problem;
        assert!(
            extent.columns == problem.extent.columns && extent.rows.end <= problem.extent.rows.end
        );
        let ready = match schedule {
            Schedule::Tiled(ready) => ready,
            Schedule::Skinny(ready) => {
                // SAFETY: it was made for this problem, and the extent and the output are as asserted.
                return unsafe { ready.queue((problem, extent), output, part_way) };
            }
        };
        let (side, rows_in_a_block) = (ready.kernel.side, ready.kernel.rows_in_a_block);
        let most_blocks = most_blocks(self.gpu, problem, side * rows_in_a_block);

        let mut regions = extent.regions(problem.mirrors(), side);
        for region in &mut regions {
            *region = region.aligned(ready.kernel.alignment);
        }
        let (mut done, total) = (0, regions.iter().map(Region::tile_count).sum::<u64>());
        for region in regions {
            let slices = region
                .tile_height()
                .div_ceil(rows_in_a_block)
                .next_power_of_two();
            let most_tiles = (most_blocks / u64::from(slices)).max(1);
            for first_tile in (0..region.tile_count()).step_by(most_tiles as usize) {
                if done > 0 {
                    self.gpu.driver.wait()?;
                    part_way(done as f64 / total as f64)?;
                }
                let tiles = most_tiles.min(region.tile_count() - first_tile);
                let work = Work {
                    rows: ready.rows.prepared(),
                    columns: ready.others.as_ref().unwrap_or(&ready.rows).prepared(),
                    factors: ready.factors.global(),
                    output: output.global().skip(extent.start().wrapping_neg()),
                    layout: extent.layout(),
                    region,
                    first_tile,
                    slice_bits: slices.ilog2(),
                    rows_in_a_block,
                    axes: problem.variant.axes,
                    width: T::from_u32(problem.measured_width),
                    power: problem.power,
                };
                let first_row = extent.rows.start as u64;
                // SAFETY: the kernel was loaded for the variant that the sets were prepared for, the
                // region has its side, and `output` has room for the extent's rows, as asserted.
                unsafe { ready.kernel.launch(tiles as u32 * slices, work, first_row) }?;
                done += tiles;
            }
        }
        if problem.mirrors() {
            self.complete_square(extent, output)?;
        }
        Ok(())
    }

    /// Mirrors the rows' own square if the job is symmetric, and zeroes its diagonal.
    fn complete_square(&self, extent: &Extent, output: &Buffer) -> Result<()> {
        assert!(extent.form == Form::Square && extent.bytes::<T>() <= output.bytes.into());
        let corner = output.global::<T>().skip(extent.rows.start as u64);
        let (count, pitch) = (extent.rows.len() as u64, extent.columns as u64);
        let tiling = Tiling::new(count, None, Mirror::<T>::SIDE);
        // SAFETY: the entries are for `T`, and the rows' square lies in the output, as asserted. As the output was
        // allocated, there are far fewer than 2^31 blocks.
        unsafe {
            if self.problem.mirrors() {
                let kernel = self.gpu.load_built_in([])?;
                kernel.launch(
                    tiling.tile_count() as u32,
                    Mirror {
                        corner,
                        pitch,
                        tiling,
                    },
                )?;
            }
            let blocks = count.div_ceil(THREADS_IN_A_BLOCK.into()) as u32;
            self.gpu.load_built_in([])?.launch(
                blocks,
                ZeroDiagonal {
                    corner,
                    pitch,
                    count,
                },
            )
        }
    }
}

impl<'a, T: Scalar> Ready<'a, T> {
    fn new(device: &Device, gpu: &'a Arc<Gpu>, problem: &Problem<T>) -> Result<Self> {
        let factors = gpu.allocate::<T>(problem.by_axis().len() as u64)?;
        factors.write(0, problem.by_axis())?;
        let sides = problem
            .geometry
            .sides
            .as_ref()
            .map_or(Global::NONE, |_| factors.global());
        let [of_rows, of_columns] = problem.sets();
        // SAFETY: the set is the problem's, and in a box `factors` holds the sides.
        let rows = unsafe { PreparedSet::new(gpu, problem, of_rows, sides) }?;
        // SAFETY: the set is the problem's, and in a box `factors` holds the sides.
        let prepare = |_| unsafe { PreparedSet::new(gpu, problem, of_columns, sides) };
        let others = problem.others.as_ref().map(prepare);
        let others = others.transpose()?;

        let variant = Variant {
            needs_rescaling: rows.needs_rescaling
                || others.as_ref().is_some_and(|others| others.needs_rescaling),
            ..problem.variant
        };
        let attributes = problem.attribute_count;
        let kernel = match &problem.function {
            None if variant.expands() => Launcher::expanded(gpu, variant),
            None => Kernel::of_metric(variant).load(gpu, Metrics),
            Some(Function::Formula(compiled)) => {
                let function = compiled.spliced::<T>();
                Kernel::of_formula(compiled, variant).load(
                    gpu,
                    Own {
                        attributes,
                        function,
                    },
                )
            }
            Some(Function::Term(term)) => term.load(
                device,
                gpu,
                Shape {
                    variant,
                    attributes,
                },
            ),
        }?;
        Ok(Self {
            kernel,
            rows,
            others,
            factors,
        })
    }
}

/// The blocks in a launch of a bounded length, if each computes so many distances.
fn most_blocks<T: Scalar>(gpu: &Gpu, problem: &Problem<T>, in_a_block: u32) -> u64 {
    let instructions = Pace::SECONDS * gpu.card.instructions_per_second::<T>();
    let in_time = instructions / problem.cost() / f64::from(in_a_block);
    let at_once = gpu.card.blocks_at_once::<T>(BLOCKS_AT_ONCE);
    (in_time as u64).clamp(at_once.into(), MOST_BLOCKS)
}

/// The prepared rows of one of the problem's sets, as a table. It has some rows, and no attributes or box.
pub(super) fn prepared_table<'a, T: Scalar>(
    gpu: &Arc<Gpu>,
    problem: &Problem<T>,
    table: &Table<T>,
) -> Result<Table<'a, T>> {
    assert!(table.width() == problem.width as usize && problem.attribute_count == 0);
    let (count, values) = (table.rows() as u64, problem.values_in_a_row());
    let buffer = gpu.allocate::<T>(count.saturating_mul(values.into()))?;
    let table = gpu.resident(table)?;
    let arguments = Prepare::<T> {
        prepared: Prepared {
            values: buffer.global(),
            count,
        },
        needs_rescaling: Global::NONE,
        table: table.strided(),
        last_row: count - 1,
        attributes: Strided::NONE,
        sides: Global::NONE,
        values,
        preparation: problem.preparation,
    };
    // SAFETY: the table has the problem's width, as asserted, so the buffer has room for its prepared rows.
    unsafe { gpu.cover(count, THREADS_IN_A_BLOCK, arguments)? };
    let shape = (count as usize, values as usize);
    Ok(Resident::new(buffer, shape, Strides::column_major(shape.0)).into_table())
}

/// The buffer behind a [`Prepared`].
struct PreparedSet {
    values: Buffer,
    count: u64,
    needs_rescaling: bool,
}

impl PreparedSet {
    /// # Safety
    /// The tables are one of the problem's sets, and `sides` has the sides of its box if it has one.
    unsafe fn new<T: Scalar>(
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        (table, attributes): (&Table<T>, Option<&Table<T>>),
        sides: Global<T>,
    ) -> Result<Self> {
        let (values, blocks) = Self::sizes(problem, table);
        let mut set = Self {
            values: gpu.allocate::<T>(values)?,
            count: Self::count(problem, table),
            needs_rescaling: false,
        };
        let last_row = table.rows() as u64 - 1;
        let (flags, table) = (gpu.allocate::<u32>(blocks)?, gpu.resident(table)?);
        let attributes = attributes.map(|table| gpu.resident(table)).transpose()?;
        let arguments = Prepare::<T> {
            prepared: set.prepared(),
            needs_rescaling: flags.global(),
            table: table.strided(),
            last_row,
            attributes: attributes.as_ref().map_or(Strided::NONE, Resident::strided),
            sides,
            values: problem.values_with_norm(),
            preparation: problem.preparation,
        };
        let kernel = gpu.load_built_in([])?;
        // SAFETY: the buffers have the sizes that it needs. As they were
        // allocated, there are fewer than 2^31 blocks.
        unsafe { kernel.launch(blocks as u32, arguments)? };
        if problem.needs_norms() {
            let (prepared, width) = (set.prepared::<T>(), problem.variant.axes);
            let arguments = FindNorms {
                table: Strided {
                    first: prepared.values,
                    row_stride: 1,
                    column_stride: set.count,
                    width,
                },
                rows: set.count,
                norms: prepared.axis(width),
            };
            // SAFETY: the prepared rows have the axes, and room for one more value.
            unsafe { gpu.cover(set.count, THREADS_IN_A_BLOCK, arguments)? };
        }
        if problem.variant.kind.can_rescale() {
            let mut read = allocate::<u32>(blocks as usize)?;
            flags.read(0, &mut read)?;
            set.needs_rescaling = read.iter().any(|&flag| flag != 0);
        }
        Ok(set)
    }

    /// The prepared rows. Those of an expansion are copied 16 bytes at a time, so each axis is padded to that.
    fn count<T: Scalar>(problem: &Problem<T>, table: &Table<T>) -> u64 {
        let alignment = if problem.expands() {
            T::Widest::LANES
        } else {
            1
        };
        (table.rows().checked_next_multiple_of(alignment)).map_or(u64::MAX, |count| count as u64)
    }

    /// The numbers of values, with the margins, and of blocks.
    fn sizes<T: Scalar>(problem: &Problem<T>, table: &Table<T>) -> (u64, u64) {
        let count = Self::count(problem, table);
        let values = count.saturating_mul(problem.values_with_norm().into());
        (
            values.saturating_add(2 * Prepared::<T>::MARGIN),
            count.div_ceil(THREADS_IN_A_BLOCK.into()),
        )
    }

    fn prepared<T: Scalar>(&self) -> Prepared<T> {
        Prepared {
            values: self.values.global().skip(Prepared::<T>::MARGIN),
            count: self.count,
        }
    }
}
