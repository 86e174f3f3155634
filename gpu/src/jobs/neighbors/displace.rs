//! The shifts and the vectors of pairs that have been found: `x[j] - x[i] + shift @ cell`, for the points as they were
//! given. A vector is worked out in `f64`, and rounded once.

use crate::arch::global::Global;
use crate::arch::strided::Strided;
use crate::math::periodic::{nearest_image, wrapped};
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::kernels::Step;
use crate::schedule::traversal::systems::point;
use crate::schedule::traversal::{Memory, Systems};

/// An item is a pair.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Displace<T> {
    pub rows: Strided<T>,
    pub columns: Strided<T>,
    /// `i` and `j` for each pair; or if `k` is not 0, so many `j` for each row from `first_row` on. The greatest
    /// index stands for no neighbour, which gets zeros.
    pub indices: Global<u64>,
    /// Any lattices, or else the sides of any box.
    pub systems: Systems<T>,
    pub sides: Global<T>,
    /// A row for each pair. Either may be absent.
    pub shifts: Global<i32>,
    pub vectors: Global<T>,
    pub k: u32,
    pub first_row: u32,
    /// Whether the shifts are given. Otherwise each is that of the nearest image.
    pub has_shifts: bool,
}

impl<T: Scalar> Step for Displace<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, pair: u32) {
        let width = self.rows.width;
        let first = u64::from(pair) * u64::from(width);
        // SAFETY: the pair's indices are rows of their sets, and its results are this thread's alone.
        unsafe {
            let [i, j]: [u64; 2] = match pair.checked_div(self.k) {
                Some(row) => [
                    (self.first_row + row).into(),
                    M::load(self.indices.skip(pair.into())),
                ],
                None => M::load(self.indices.cast().skip(pair.into())),
            };
            let store = |axis: u32, shift: f64, vector: f64| {
                let place = first + u64::from(axis);
                if !self.shifts.is_none() && !self.has_shifts {
                    M::store(self.shifts.skip(place), shift as i32);
                }
                if !self.vectors.is_none() {
                    M::store(self.vectors.skip(place), T::from_f64(vector));
                }
            };
            if j == u64::MAX {
                return (0..width).for_each(|axis| store(axis, 0.0, 0.0));
            }
            if self.systems.lattices.is_none() {
                for axis in 0..width {
                    let ends = [(self.rows, i), (self.columns, j)];
                    let [from, to] = ends.map(|(set, row)| M::load(set.cell(row, axis)));
                    let (direct, mut side) =
                        (to.widen() - from.widen(), T::constant(f64::INFINITY));
                    if !self.sides.is_none() {
                        side = M::load(self.sides.skip(axis.into()));
                    }
                    if side < T::constant(f64::INFINITY) {
                        let nearest = nearest_image(wrapped(to, side) - wrapped(from, side), side);
                        let shift =
                            ((nearest.widen() - direct) / side.widen() + 0.5).rounded_down();
                        store(axis, shift, Vector::mul_add(shift, side.widen(), direct));
                    } else {
                        store(axis, 0.0, direct);
                    }
                }
                return;
            }
            let (from, to) = (
                point::<M, T>(self.rows, i as u32),
                point::<M, T>(self.columns, j as u32),
            );
            let system = self.systems.rows.system_of::<M>(i as u32);
            let at = self.systems.lattice(system);
            let shift = if self.has_shifts {
                let shift = |axis: u32| M::load(self.shifts.skip(first + u64::from(axis)));
                Triple::of_width(width, shift).map(f64::from)
            } else {
                let (lattice, largest) = (at.load::<M>(), self.systems.largest::<M>(system));
                let (from, to) = (lattice.wrapped(from, largest), lattice.wrapped(to, largest));
                let counts = at.frame::<M>().nearest(from.0.minus(to.0), true).counts;
                (counts.map(T::widen).combine(lattice.shifts)).minus(to.1.minus(from.1))
            };
            let direct = to.map(T::widen).minus(from.map(T::widen));
            let vector = direct.plus(1.0, shift.combine(at.load::<M>().given));
            (shift.zip(vector, |shift, vector| (shift, vector)))
                .for_each(width, |axis, (shift, vector)| store(axis, shift, vector));
        }
    }
}
