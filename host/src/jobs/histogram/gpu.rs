//! Lays out a block's counters, and queues the kernel that counts pairs.

use std::sync::Arc;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::warp::WARP_SIZE;
use tuplewise_gpu::jobs::histogram::kernel::Work;
use tuplewise_gpu::jobs::histogram::shape::Shape;
use tuplewise_gpu::jobs::histogram::{Room, Sharing};

use super::pass::Pass;
use super::totals::{Tallies, Totals};
use crate::base::memory;
use crate::primitives::traversal::gpu::{blocks, in_launches};
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::simd::Simd;
use crate::{Device, Result};

/// Two such blocks fit a large multiprocessor, and even one counts several times as fast as the main memory does.
const MOST_BYTES: u32 = 96 << 10;
/// What a block takes where it has the choice, which leaves room for many blocks.
const USUAL_BYTES: u64 = 24 << 10;
/// If not every group can have a window: those that a block is to have, and the fewest that repay their claims.
const WINDOWS: (u64, u64) = (32, 2);

/// The counters of a block that may take so many bytes, and the shape that goes with them.
fn room<T: Simd>(pass: &Pass<T>, most_bytes: u64) -> (Room, Sharing, Shape) {
    let (mut padded, mut thresholds) = (1, 0);
    pass.shape.each_axis(|axis| {
        padded *= u64::from(pass.job.axes.at(axis).bins + 2);
        thresholds += u64::from(pass.job.axes.at(axis).count()) * size_of::<T>() as u64;
    });
    let is_weighted = pass.variant.pairs.weighted;
    let words = u64::from(Room::words_in_a_cell(is_weighted));
    let room = |windows: u64, cells: u64, copies: u64, besides: u64| {
        let bytes_of_counters = (4 * windows * cells * words * copies + 4).next_multiple_of(8);
        (bytes_of_counters + besides <= most_bytes).then(|| Room {
            windows: windows as u32,
            cells: cells as u32,
            copies: copies as u32,
            bytes_of_counters: bytes_of_counters as u32,
            bytes: (bytes_of_counters + besides) as u32,
        })
    };
    if pass.shape.is(Shape::IN_BULK)
        && padded <= most_bytes
        && let Some(room) = room(1, padded, 1, thresholds)
    {
        let is_few = size_of::<T>() == 4 && pass.shape.axes() == 1 && !pass.shape.is_searched(0);
        if is_few && room.bytes_of_counters <= Room::FEW_BYTES {
            let (bytes_of_counters, bytes) = (Room::FEW_BYTES, Room::FEW_BYTES + thresholds as u32);
            let room = Room {
                bytes_of_counters,
                bytes,
                ..room
            };
            return (room, Sharing::ALL, pass.shape.and_if(true, Shape::FEW_BINS));
        }
        return (room, Sharing::ALL, pass.shape);
    }

    let (shape, cells, groups) = (
        pass.shape.without(Shape::IN_BULK),
        pass.wanted.axes.cells(),
        pass.wanted.groups as u64,
    );
    let in_a_window = 4 * cells * words;
    let copies = |windows: u64| match is_weighted {
        true => {
            1 << (USUAL_BYTES / (windows * in_a_window).max(1))
                .clamp(1, WARP_SIZE.into())
                .ilog2()
        }
        false => 1,
    };
    if let Some(room) = room(groups, cells, copies(groups), 0) {
        return (room, Sharing::ALL, shape);
    }
    let copies = copies(WINDOWS.0);
    let with_claim = in_a_window * copies + 4;
    let windows = (USUAL_BYTES / with_claim)
        .max(WINDOWS.0)
        .min(most_bytes.saturating_sub(8) / with_claim);
    match room(windows, cells, copies, 4 * windows) {
        Some(room) if windows >= WINDOWS.1 => (room, Sharing::SOME, shape),
        _ => (Room::default(), Sharing::NONE, shape),
    }
}

/// A row meets each column by so many `images`. The totals come to the host unless they are to stay.
///
/// # Safety
/// The pass is for this GPU, and as [`CountPairs::sweep`](tuplewise_gpu::jobs::histogram::CountPairs::sweep) says.
pub(super) unsafe fn count<T: Simd>(
    (device, gpu): (&Device, &Arc<Gpu>),
    pass: Pass<T>,
    images: f64,
    stays: bool,
) -> Result<Totals> {
    let (job, plan, stays) = (pass.job, pass.plan, stays && pass.words > 0);
    // A word of shared memory must hold all of a task's pairs.
    let fits = plan.pairs_in_a_task() as f64 * images <= u32::MAX.into();
    let most_bytes = if fits {
        MOST_BYTES.min(gpu.card.most_shared_bytes)
    } else {
        0
    };
    let (room, sharing, shape) = room(&pass, most_bytes.into());
    let options = LoadOptions::of([constant::COUNTS_IN_SHARED.set(sharing.0), shape.constant()]);
    // SAFETY: any rows were prepared on this GPU, which the caller guarantees.
    let kernel = unsafe { (pass.wanted.function).load((device, gpu), pass.variant, options)? };

    let totals = gpu.filled(pass.words as u64, 0_u64)?;
    let mut words = memory::allocate::<u64>(if stays { 0 } else { pass.words })?;
    (pass.in_steps)(&mut |rows, is_last| {
        let tasks = blocks(&rows, plan.rows_in_a_group) * job.tasks.chunks;
        in_launches(tasks, plan.most_tasks(), |first_task, tasks| {
            let work = Work {
                job,
                totals: totals.global(),
                first_row: rows.start,
                first_task,
                room,
            };
            // SAFETY: the caller guarantees the job, the kernel and the room are for it, and there is a block for each task.
            unsafe { kernel.launch(tasks, work) }
        })?;
        if is_last && !words.is_empty() {
            // This waits too, and saves a round trip.
            totals.download_from(0, &mut words)
        } else {
            gpu.wait()
        }
    })?;
    Ok(match stays {
        true => Totals::Gpu(totals),
        false => Totals::Host(Tallies::new(words, pass.variant.pairs.weighted)),
    })
}
