//! The GPU schedules of `columns` for a user's reduction, whole and by key.

use std::marker::PhantomData;
use std::sync::Arc;

use tuplewise_gpu::Reduction;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::jobs::columns::kernels::{
    GroupStates, Listing, MergeColumnRuns, MergeGroupRuns, Own, RunsOfColumns, RunsOfGroups,
    StridedTable,
};
use tuplewise_gpu::jobs::columns::{Mask, Variant};

use super::{each_piece, launch, plan, tiling};
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::data::mask::resident::ResidentMask;
use crate::data::piece::Piece;
use crate::data::table::with_bits;
use crate::jobs::columns::Part;
use crate::jobs::columns::own::assembly::Assembly;
use crate::runtime::cpu::Cpu;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::UserKernel;
use crate::{Device, Element, Result};

/// Queues a user's kernel, with at least so many threads, and with the reduction beside the arguments.
struct Launcher<A>(Box<Launch<A>>);

type Launch<A> = dyn Fn(&Gpu, Variant, u64, A) -> Result<()>;

impl<A> Launcher<A> {
    /// # Safety
    /// The threads and the arguments are as `A` documents, for this reduction's states and cells.
    unsafe fn launch(&self, gpu: &Gpu, variant: Variant, threads: u64, arguments: A) -> Result<()> {
        self.0(gpu, variant, threads, arguments)
    }
}

/// The kernel that takes `R` and reduces runs, and the one that takes `M` and merges them.
pub(crate) struct Kernels<R, M> {
    reduce: Launcher<R>,
    merge: Launcher<M>,
}

pub(crate) type WholeKernels = Kernels<RunsOfColumns, MergeColumnRuns>;
pub(crate) type GroupKernels = Kernels<RunsOfGroups, MergeGroupRuns>;

impl<R, M> Kernels<R, M> {
    /// The reduction's kernels for cells of type `T`.
    pub fn find<Q: Reduction, T: Element>(device: &Device, reduction: Q) -> Result<Self>
    where
        Own<R, Q, T>: Kernel,
        Own<M, Q>: Kernel,
    {
        Ok(Self {
            reduce: launcher::<R, Q, T>(device, reduction)?,
            merge: launcher::<M, Q, ()>(device, reduction)?,
        })
    }
}

fn launcher<A, Q: Reduction, T>(device: &Device, reduction: Q) -> Result<Launcher<A>>
where
    Own<A, Q, T>: Kernel,
{
    let entry = UserKernel::find::<Own<A, Q, T>, Q>(&device.user_kernels)?;
    Ok(Launcher(Box::new(
        move |gpu, variant, threads, arguments| {
            let arguments = Own {
                arguments,
                reduction,
                cell: PhantomData::<T>,
            };
            let kernel = gpu.load(entry, LoadOptions::of(variant.constants()))?;
            // SAFETY: only `Launcher::launch` calls this closure, and its caller guarantees the arguments.
            unsafe { launch(&kernel, threads, arguments) }
        },
    )))
}

/// Gives the assembly the states of each piece, in at most `room` bytes of working memory.
pub(crate) fn fold(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    kernels: &WholeKernels,
    room: u64,
    assembly: &mut Assembly,
    reporter: &mut Reporter,
) -> Result<()> {
    let tiling = tiling(part);
    let mut fold_piece = |piece: &Piece, first: Global<u8>, column_stride: usize, mask: Mask| {
        let (rows, columns) = (piece.rows.len() as u64, piece.columns.len() as u64);
        let lanes = u64::from(tiling.lanes);
        let runs = rows / tiling.rows() * lanes + (rows % tiling.rows()).min(lanes);
        let buffer = gpu.allocate::<u8>(runs * columns * part.partial_bytes())?;
        let (row_stride, column_stride) = match column_stride {
            0 => (columns, 1),
            _ => (1, column_stride as u64),
        };
        let arguments = RunsOfColumns {
            cells: StridedTable {
                first,
                row_stride,
                column_stride,
                mask,
            },
            states: buffer.global(),
            rows,
            columns,
            runs,
            first_row: piece.rows.start as u64,
            first_column: piece.columns.start as u64,
            tiling,
        };
        // SAFETY: `each_piece` gives the piece's cells and mask, and the buffer has a state for each run.
        unsafe {
            kernels
                .reduce
                .launch(gpu, part.variant, runs * columns, arguments)
        }?;
        let levels = (0..).step_by(MergeColumnRuns::LEVELS);
        let merges = levels.map(|level| MergeColumnRuns {
            states: buffer.global(),
            columns,
            runs,
            level,
        });
        for arguments in merges.take_while(|arguments| arguments.nodes() > 1) {
            // SAFETY: the buffer has a state for each run, and the levels come in order.
            unsafe {
                kernels
                    .merge
                    .launch(gpu, part.variant, arguments.threads(), arguments)
            }?;
        }
        assembly.push(piece, |states| buffer.download(states))
    };
    each_piece(gpu, cpu, part, plan(part, room), reporter, &mut fold_piece)
}

/// A state for each column and each of the listing's `groups`, column by column.
///
/// # Safety
/// The listing is on this GPU, is as its type documents, and has so many groups.
pub(super) unsafe fn fold_groups(
    gpu: &Arc<Gpu>,
    cpu: &Cpu,
    part: &Part,
    kernels: &GroupKernels,
    listing: Listing,
    groups: u64,
) -> Result<Vec<u8>> {
    assert_eq!(part.rows as u64, listing.places);
    let columns = part.width as u64;
    let bytes_of = |nodes: u64| (nodes * columns).saturating_mul(part.partial_bytes());
    let first = gpu.allocate::<u8>(bytes_of(groups))?;
    let later = gpu.allocate::<u8>(bytes_of(listing.windows(0)))?;
    let table = with_bits!(&part.table.bits, |table| gpu.resident(table))?;
    let mask = ResidentMask::of_table(cpu, &part.table, &table)?;
    let states = GroupStates {
        listing,
        first: first.global(),
        later: later.global(),
        columns,
        groups,
    };
    let cells = StridedTable {
        first: table.global(),
        row_stride: table.strides.row as u64,
        column_stride: table.strides.column as u64,
        mask: ResidentMask::global(mask.as_deref()),
    };
    let (threads, runs) = (columns * states.tasks(), RunsOfGroups { states, cells });
    // SAFETY: the table has the listing's rows, as asserted, and the buffers have a state for each run.
    unsafe { kernels.reduce.launch(gpu, part.variant, threads, runs)? };
    let levels = (0..).step_by(MergeGroupRuns::LEVELS);
    for level in levels.take_while(|&level| listing.windows(level) > 1) {
        let threads = columns * listing.windows(level);
        // SAFETY: the buffers have a state for each run, and the levels come in order.
        unsafe {
            kernels
                .merge
                .launch(gpu, part.variant, threads, MergeGroupRuns { states, level })
        }?;
    }
    let mut results = allocate(bytes_of(groups) as usize)?;
    first.download(&mut results).map(|()| results)
}
