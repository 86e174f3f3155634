//! The fixed binary tree by which tiles' results merge: neighbours first, then pairs of neighbours.
//!
//! Its shape depends on the tile numbers alone. So a job's bits do not depend on how it was cut into
//! launches or shared among threads, and rounding grows only with the logarithm of its size.

use tuplewise_gpu::reduction::Merge;

/// Takes one level's nodes in order, and keeps only the roots of complete subtrees.
pub(crate) struct Tree<T> {
    /// From the largest subtree to the smallest: one for each set bit of `pushed`.
    roots: Vec<T>,
    pushed: u64,
}

impl<T> Tree<T> {
    pub fn new() -> Self {
        Self {
            roots: Vec::new(),
            pushed: 0,
        }
    }

    /// [`Tree::push`], with a function of an earlier node and a later one.
    pub fn push_by(&mut self, node: T, merge: impl Fn(T, T) -> T) {
        self.pushed += 1;
        let completed = self.roots.len() - self.pushed.trailing_zeros() as usize;
        let root = self
            .roots
            .drain(completed..)
            .rfold(node, |later, earlier| merge(earlier, later));
        self.roots.push(root);
    }

    /// [`Tree::root`] with such a function, which leaves the tree empty.
    pub fn take_root_by(&mut self, merge: impl Fn(T, T) -> T) -> Option<T> {
        self.pushed = 0;
        let roots = self.roots.drain(..).rev();
        roots.reduce(|later, earlier| merge(earlier, later))
    }
}

impl<T: Merge> Tree<T> {
    pub fn push(&mut self, node: T) {
        self.push_by(node, T::merge);
    }

    pub fn root(mut self) -> Option<T> {
        self.take_root_by(T::merge)
    }
}

#[cfg(test)]
mod tests {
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
    fn any_level_gives_the_same_bits() {
        let values: Vec<f64> = (1..=300)
            .map(|k| f64::from(k).sin() * 1e3_f64.powi(k % 5))
            .collect();
        for count in 1..values.len() {
            for leaves_in_a_node in [1, 2, 16] {
                let mut tree = Tree::new();
                values[..count]
                    .chunks(leaves_in_a_node)
                    .for_each(|node| tree.push(by_recursion(node)));
                assert_eq!(tree.root(), Some(by_recursion(&values[..count])));
            }
        }
        assert_eq!(Tree::<f64>::new().root(), None);
    }
}
