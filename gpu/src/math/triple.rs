//! Three of anything: a point, or a matrix row by row. Points with fewer axes have zeros on the rest.

use bytemuck::{Pod, Zeroable};

use super::vector::Vector;

/// Not an array, which a GPU would keep in memory once an index is not a constant.
#[derive(Clone, Copy, Debug, PartialEq, Zeroable)]
#[repr(C)]
pub struct Triple<E>(pub E, pub E, pub E);

// SAFETY: fields of one type leave no padding.
unsafe impl<E: Pod> Pod for Triple<E> {}

impl<E: Copy> Triple<E> {
    #[inline(always)]
    pub fn from_fn(of: impl Fn(u32) -> E) -> Self {
        Self(of(0), of(1), of(2))
    }

    #[inline(always)]
    pub fn map<R>(self, map: impl Fn(E) -> R) -> Triple<R> {
        Triple(map(self.0), map(self.1), map(self.2))
    }

    #[inline(always)]
    pub fn zip<O, R>(self, other: Triple<O>, combine: impl Fn(E, O) -> R) -> Triple<R> {
        Triple(
            combine(self.0, other.0),
            combine(self.1, other.1),
            combine(self.2, other.2),
        )
    }

    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(E, E) -> E) -> E {
        combine(combine(self.0, self.1), self.2)
    }

    /// Past the last axis it gives the last.
    #[inline(always)]
    pub fn at(&self, axis: u32) -> E {
        #[cfg(target_arch = "nvptx64")]
        {
            use core::hint::select_unpredictable as select;
            select(axis == 0, self.0, select(axis == 1, self.1, self.2))
        }
        #[cfg(not(target_arch = "nvptx64"))]
        *[&self.0, &self.1, &self.2][axis.min(2) as usize]
    }

    /// As [`Triple::at`], for an axis that is a constant.
    #[inline(always)]
    pub fn at_ref(&self, axis: u32) -> &E {
        match axis {
            0 => &self.0,
            1 => &self.1,
            _ => &self.2,
        }
    }

    /// As [`Triple::at_ref`].
    #[inline(always)]
    pub fn at_mut(&mut self, axis: u32) -> &mut E {
        match axis {
            0 => &mut self.0,
            1 => &mut self.1,
            _ => &mut self.2,
        }
    }

    /// Calls `visit` with each axis below the width, and its value.
    #[inline(always)]
    pub fn for_each(self, width: u32, mut visit: impl FnMut(u32, E)) {
        crate::unrolled!(AXIS in 0 1 2 => {
            if AXIS < width {
                visit(AXIS, self.at(AXIS));
            }
        });
    }
}

impl<E: Pod> Triple<E> {
    /// `read` is called for each axis below the width.
    #[inline(always)]
    pub fn of_width(width: u32, read: impl Fn(u32) -> E) -> Self {
        Self::from_fn(
            #[inline(always)]
            |axis| {
                if axis < width {
                    read(axis)
                } else {
                    E::zeroed()
                }
            },
        )
    }
}

/// Written out, as a closure would not take on a CPU's instruction set.
impl<V: Vector> Triple<V> {
    #[inline(always)]
    pub fn splat(values: Triple<V::Scalar>) -> Self {
        Self(V::splat(values.0), V::splat(values.1), V::splat(values.2))
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }

    #[inline(always)]
    pub fn times(self, factor: V) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }

    /// `self + factor * step`.
    #[inline(always)]
    pub fn plus(self, factor: V, step: Self) -> Self {
        Self(
            factor.mul_add(step.0, self.0),
            factor.mul_add(step.1, self.1),
            factor.mul_add(step.2, self.2),
        )
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> V {
        (self.2).mul_add(other.2, self.1.mul_add(other.1, self.0 * other.0))
    }

    /// Negating `self` negates it exactly.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self(
            self.1.mul_add(other.2, (self.2 * other.1).negated()),
            self.2.mul_add(other.0, (self.0 * other.2).negated()),
            self.0.mul_add(other.1, (self.1 * other.0).negated()),
        )
    }

    #[inline(always)]
    pub fn sum(self) -> V {
        self.0 + self.1 + self.2
    }

    #[inline(always)]
    pub fn magnitudes(self) -> Self {
        Self(self.0.magnitude(), self.1.magnitude(), self.2.magnitude())
    }

    /// The sum of the rows, each times one of these. Negating them negates it exactly.
    #[inline(always)]
    pub fn combine(self, rows: Triple<Triple<V::Scalar>>) -> Self {
        let first = Self::splat(rows.0).times(self.0);
        (first.plus(self.1, Self::splat(rows.1))).plus(self.2, Self::splat(rows.2))
    }

    /// Its product with each of the rows.
    #[inline(always)]
    pub fn dots(self, rows: Triple<Triple<V::Scalar>>) -> Self {
        Self(
            self.dot(Self::splat(rows.0)),
            self.dot(Self::splat(rows.1)),
            self.dot(Self::splat(rows.2)),
        )
    }
}
