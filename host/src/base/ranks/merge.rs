//! What ranks exchange. All of it is sums of integers, which have the same bits in any order: where
//! each byte is zero on all ranks but one, the sum is a copy.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::Pod;

use super::{Ranks, Team};
use crate::Result;
use crate::base::error::require;
use crate::base::memory;
use crate::base::tree::Tree;

const WORDS_AT_ONCE: usize = 1 << 18;

impl Team<'_> {
    /// Fails unless every rank has this value. The message says that the ranks have this `fault`.
    pub fn agree(&self, value: impl Hash, fault: &str) -> Result<()> {
        let Some(ranks) = self.ranks() else {
            return Ok(());
        };
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.meet()?;
        let all = one_from_each(ranks, hasher.finish());
        let other = all.iter().position(|&hash| hash != all[0]);
        require!(
            other.is_none(),
            "ranks 0 and {} {fault}",
            other.unwrap_or(0)
        );
        Ok(())
    }

    /// Whether it is so on any rank.
    pub(crate) fn any(&self, is_so: bool) -> Result<bool> {
        let Some(ranks) = self.ranks() else {
            return Ok(is_so);
        };
        self.meet()?;
        Ok(one_from_each(ranks, is_so.into()).contains(&1))
    }

    /// Every rank's values, in the order of the ranks.
    pub fn gather<T: Pod>(&self, mine: Vec<T>) -> Result<Vec<T>> {
        let Some(ranks) = self.ranks() else {
            return Ok(mine);
        };
        self.meet()?;
        let lengths = one_from_each(ranks, mine.len() as u64);
        let start = lengths[..self.place().0].iter().sum::<u64>() as usize;
        let mut all = memory::allocate(lengths.iter().sum::<u64>() as usize)?;
        all[start..][..mine.len()].copy_from_slice(&mine);
        self.unite(&mut all).map(|()| all)
    }

    /// Gives every rank all the values, each of which is zero on all ranks but its own.
    pub(crate) fn unite<T: Pod>(&self, values: &mut [T]) -> Result<()> {
        self.agree(size_of_val(values), "have different jobs")?;
        self.ranks()
            .inspect(|&ranks| add_up_bytes(ranks, bytemuck::cast_slice_mut(values)));
        Ok(())
    }

    /// Replaces each value by its sum over the ranks, which does not overflow.
    pub(crate) fn add_up(&self, values: &mut [u64]) -> Result<()> {
        // Whole words are added there.
        self.unite(values)
    }

    /// As [`Team::add_up`], in parts that cannot carry.
    pub(crate) fn add_up_wide(&self, values: &mut [i128]) -> Result<()> {
        if self.is_alone() {
            return Ok(());
        }
        let mut all_parts = memory::allocate::<[u64; 4]>(values.len())?;
        for (parts, value) in all_parts.iter_mut().zip(&*values) {
            *parts = [0, 32, 64, 96].map(|shift| u64::from((value >> shift) as u32));
        }
        self.add_up(all_parts.as_flattened_mut())?;
        for (parts, value) in all_parts.iter().zip(values) {
            let append = |high: i128, &part: &u64| (high << 32).wrapping_add(part.into());
            *value = parts.iter().rfold(0, append);
        }
        Ok(())
    }

    /// The root of the tree whose leaves the ranks have shared.
    pub(crate) fn root<P: Pod>(
        &self,
        mut mine: Tree<P>,
        merge: impl Fn(P, P) -> P,
    ) -> Result<Option<P>> {
        if self.is_alone() {
            return Ok(mine.take_root_by(merge));
        }
        let (leaves, roots) = mine
            .into_subtrees()
            .map(|(leaves, root)| ([leaves.start, leaves.end], root))
            .unzip();
        let (leaves, roots): (Vec<_>, Vec<P>) = (self.gather(leaves)?, self.gather(roots)?);
        let mut whole = Tree::new();
        for number in order_of(&leaves) {
            let [start, end] = leaves[number];
            whole.push_subtree(start..end, roots[number], &merge);
        }
        Ok(whole.take_root_by(merge))
    }
}

/// The numbers of these ranges, which do not overlap, from the first range to the last.
fn order_of(ranges: &[[u64; 2]]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..ranges.len());
    order.sort_unstable_by_key(|&number| ranges[number]);
    order
}

/// The least rank that has a message, and that message.
pub(super) fn first_message(ranks: &dyn Ranks, mine: Option<&str>) -> (usize, String) {
    let lengths = one_from_each(ranks, mine.map_or(0, |message| message.len() as u64 + 1));
    let first = lengths.iter().position(|&length| length > 0).unwrap_or(0);
    let mut bytes = match mine.filter(|_| ranks.place().0 == first) {
        Some(message) => message.into(),
        None => vec![0; lengths[first].saturating_sub(1) as usize],
    };
    add_up_bytes(ranks, &mut bytes);
    (first, String::from_utf8_lossy(&bytes).into_owned())
}

fn one_from_each(ranks: &dyn Ranks, mine: u64) -> Vec<u64> {
    let (rank, size) = ranks.place();
    let mut all = vec![0; size];
    all[rank] = mine;
    ranks.add_up(&mut all);
    all
}

fn add_up_bytes(ranks: &dyn Ranks, bytes: &mut [u8]) {
    for piece in bytes.chunks_mut(WORDS_AT_ONCE * size_of::<u64>()) {
        let mut words = bytemuck::pod_collect_to_vec(piece);
        ranks.add_up(&mut words);
        piece.copy_from_slice(&bytemuck::cast_slice(&words)[..piece.len()]);
    }
}
