//! Runs a job's tiles in launches of a bounded length, and merges their partial results: neighbours on
//! the GPU, and the few that are left on the host.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::ops::reduce::Merge;
use tuplewise_gpu::schedule::fold::Fold;

use crate::Result;
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::base::tree::Tree;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::Entry;

/// Later tiles may take ten times as long as the first. This keeps even those inside the 2 s that a
/// desktop's watchdog allows.
const MOST_GROWTH: u64 = 6;
/// A launch of fewer tiles than a card runs at once is no shorter.
const TILES_AT_ONCE: u64 = 1024;
/// Bounds the partials' buffer.
const MOST_BYTES_IN_A_LAUNCH: u64 = 11 << 20;

/// Queues so many tiles from this one on, which are to store their partials there.
pub(super) type Launch<'a, P> = dyn Fn(u64, u32, Global<P>) -> Result<()> + 'a;

/// How a job's tiles are cut into launches.
#[derive(Clone, Copy)]
pub(crate) struct Launches {
    pub tiles: u64,
    /// The tiles that there is time for, before any has been timed.
    pub first: u64,
    /// The memory for partials, past [`Launches::least_bytes`].
    pub spare_bytes: u64,
}

impl Launches {
    /// A tile needs its own partial, and at worst a node's.
    pub fn least_bytes<P>() -> u64 {
        2 * size_of::<P>().max(1) as u64
    }

    pub fn most_tiles<P>(&self) -> u64 {
        let affordable = 1 + self.spare_bytes / Self::least_bytes::<P>();
        let bounded = 2 * MOST_BYTES_IN_A_LAUNCH / Self::least_bytes::<P>();
        self.tiles.min(affordable).min(bounded).max(1)
    }

    pub fn pace<P>(&self) -> Pace {
        let (most, first) = (
            self.most_tiles::<P>(),
            self.first.clamp(1, self.most_tiles::<P>()),
        );
        Pace::new(
            first,
            first.min(TILES_AT_ONCE)..=most.min(MOST_GROWTH * first),
        )
    }

    /// # Safety
    /// `launch` stores a partial for each of its tiles.
    #[inline(never)]
    pub unsafe fn reduce<M: Merge>(
        &self,
        gpu: &Arc<Gpu>,
        (reduction, entry): (M, Entry<Fold<M>>),
        (team, progress): (&Team, &mut Callback),
        launch: &Launch<M::Partial>,
    ) -> Result<M::Partial> {
        let fold = gpu.load(entry, LoadOptions::default())?;
        let (most_tiles, mut pace) = (self.most_tiles::<M::Partial>(), self.pace::<M::Partial>());
        // A launch is a whole number of nodes, and a node is a subtree of the one `Tree`, so neither
        // size changes the result.
        let tiles_in_a_node = THREADS_IN_A_BLOCK.min(1 << pace.start().ilog2());
        let partials = gpu.allocate::<M::Partial>(most_tiles)?;
        let nodes = gpu.allocate::<M::Partial>(most_tiles.div_ceil(tiles_in_a_node.into()))?;

        let (mut tree, merge) = (Tree::new(), |earlier, later| {
            reduction.merge(earlier, later)
        });
        let share = team.share(self.tiles, THREADS_IN_A_BLOCK.into(), gpu.backend())?;
        in_steps(share, gpu.backend(), progress, |remaining| {
            let room = pace.start() as u32;
            let count = match u32::try_from(remaining.end - remaining.start) {
                Ok(all) if all <= room => all,
                _ => room - room % tiles_in_a_node,
            };
            let node_count = count.div_ceil(tiles_in_a_node);
            launch(remaining.start, count, partials.global())?;
            let mut folded = vec![reduction.empty(); node_count as usize];
            if count == 1 {
                partials.read(0, &mut folded)?;
            } else {
                let arguments = Fold {
                    tiles: partials.global(),
                    nodes: nodes.global(),
                    count,
                    tiles_in_a_node,
                    reduction,
                };
                // SAFETY: `launch` has stored `count` partials, and the buffers have room for the largest launch.
                unsafe { fold.launch(node_count, arguments)? };
                nodes.read(0, &mut folded)?;
            }
            for (first, node) in remaining.step_by(tiles_in_a_node as usize).zip(folded) {
                tree.push_subtree(first..first + u64::from(tiles_in_a_node), node, merge);
            }
            pace.finish(count.into());
            Ok(count.into())
        })?;
        Ok(team.root(tree, merge)?.unwrap_or_else(|| reduction.empty()))
    }
}
