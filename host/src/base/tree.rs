//! The fixed binary tree by which tiles' results merge: neighbours first, then pairs of neighbours.
//!
//! Its shape depends on the tile numbers alone. So a job's bits do not depend on how it was cut into
//! launches or shared among threads and ranks, and rounding grows only with the logarithm of its size.

use std::ops::Range;

/// Takes nodes in order, and keeps only the roots of complete subtrees.
pub(crate) struct Tree<T> {
    /// Each with the numbers of its leaves.
    roots: Vec<(Range<u64>, T)>,
}

impl<T> Tree<T> {
    pub fn new() -> Self {
        Self { roots: Vec::new() }
    }

    /// Takes the next leaf. `merge` is a function of an earlier node and a later one.
    pub fn push_by(&mut self, node: T, merge: impl Fn(T, T) -> T) {
        let next = self.roots.last().map_or(0, |(leaves, _)| leaves.end);
        self.push_subtree(next..next + 1, node, merge);
    }

    /// Takes the root of some later leaves: a power of two of them, from a multiple of that. The leaves
    /// that it skips are another rank's.
    pub fn push_subtree(&mut self, mut leaves: Range<u64>, mut node: T, merge: impl Fn(T, T) -> T) {
        loop {
            let length = leaves.end - leaves.start;
            let is_its_sibling = |(earlier, _): &mut (Range<u64>, T)| {
                leaves.start & length != 0 && *earlier == (leaves.start - length..leaves.start)
            };
            let Some((earlier, sibling)) = self.roots.pop_if(is_its_sibling) else {
                return self.roots.push((leaves, node));
            };
            (leaves.start, node) = (earlier.start, merge(sibling, node));
        }
    }

    /// Takes some later leaves, which `leaf` gives by their numbers. It is quicker than pushing each.
    pub fn push_all(
        &mut self,
        mut leaves: Range<u64>,
        leaf: impl Fn(u64) -> T,
        merge: impl Fn(T, T) -> T,
    ) {
        fn root<T>(first: u64, length: u64, by: &(impl Fn(u64) -> T, impl Fn(T, T) -> T)) -> T {
            let ((leaf, merge), half) = (by, length / 2);
            match length {
                1 => leaf(first),
                2 => merge(leaf(first), leaf(first + 1)),
                _ => merge(root(first, half, by), root(first + half, half, by)),
            }
        }
        while !leaves.is_empty() {
            let first = leaves.start;
            let length = 1 << first.trailing_zeros().min((leaves.end - first).ilog2());
            leaves.start += length;
            self.push_subtree(
                first..leaves.start,
                root(first, length, &(&leaf, &merge)),
                &merge,
            );
        }
    }

    pub fn into_subtrees(self) -> impl Iterator<Item = (Range<u64>, T)> {
        self.roots.into_iter()
    }

    /// It leaves the tree empty.
    pub fn take_root_by(&mut self, merge: impl Fn(T, T) -> T) -> Option<T> {
        let roots = self.roots.drain(..).rev().map(|(_, root)| root);
        roots.reduce(|later, earlier| merge(earlier, later))
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Add;

    use super::*;

    /// Halves at the largest power of two, as the tree is defined.
    fn by_recursion(values: &[f64]) -> f64 {
        match values {
            [value] => *value,
            _ => {
                let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
                by_recursion(left) + by_recursion(right)
            }
        }
    }

    #[test]
    fn any_level_or_cut_gives_the_same_bits() {
        let values: Vec<f64> = (1..=300)
            .map(|k| f64::from(k).sin() * 1e3_f64.powi(k % 5))
            .collect();
        for count in 1..values.len() {
            for leaves_in_a_node in [1, 2, 16] {
                let mut tree = Tree::new();
                values[..count]
                    .chunks(leaves_in_a_node)
                    .for_each(|node| tree.push_by(by_recursion(node), f64::add));
                assert_eq!(
                    tree.take_root_by(f64::add),
                    Some(by_recursion(&values[..count]))
                );
            }
        }
        for (count, cut) in (1..70).flat_map(|count| (0..=count).map(move |cut| (count, cut))) {
            let mut whole = Tree::new();
            for share in [0..cut, cut..count] {
                let mut tree = Tree::new();
                tree.push_all(share, |leaf| values[leaf as usize], f64::add);
                tree.into_subtrees()
                    .for_each(|(leaves, root)| whole.push_subtree(leaves, root, f64::add));
            }
            assert_eq!(
                whole.take_root_by(f64::add),
                Some(by_recursion(&values[..count as usize]))
            );
        }
        assert_eq!(Tree::<f64>::new().take_root_by(f64::add), None);
    }
}
