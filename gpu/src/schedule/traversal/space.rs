//! What a job's walks cover: its points, and the distance within which their pairs count.

use super::tree::Node;
use super::{Points, Systems, Tree};
use crate::arch::global::Global;
use crate::math::vector::Scalar;

/// The distance below which pairs count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reach<T> {
    pub(super) radius: T,
    /// The least square whose rounded root is not below the radius, which spares most pairs their root.
    pub squared: T,
    /// A little less than 1 over the radius. Gaps times this can be squared at any scale.
    pub(super) inverse: T,
}

impl<T: Scalar> Reach<T> {
    /// The radius is above zero.
    pub fn new(radius: T) -> Self {
        let infinity = T::constant(f64::INFINITY);
        // Floats that are not negative are in the order of their bits. Each loop takes a step or two.
        let (mut squared, is_enough) = ((radius * radius).to_word(), |word| {
            T::from_word(word).sqrt() >= radius
        });
        while squared > 0 && is_enough(squared - 1) {
            squared -= 1;
        }
        while squared < infinity.to_word() && !is_enough(squared) {
            squared += 1;
        }
        let largest = T::from_word(infinity.to_word() - 1);
        Self {
            radius,
            squared: T::from_word(squared),
            inverse: (T::constant(Node::<T>::SHRINKAGE) / radius).lesser(largest),
        }
    }
}

/// A job's points. What its variant does not call for is absent.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Space<T> {
    pub rows: Points<T>,
    pub columns: Points<T>,
    /// The tree over the columns.
    pub tree: Tree<T>,
    pub sides: Global<T>,
    pub systems: Systems<T>,
    pub reach: Reach<T>,
    pub width: u32,
}
