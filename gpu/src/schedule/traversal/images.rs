//! The systems that a packet's rows are in, and the images of each one's cell that the packet can reach.

use core::ops::Range;

use bytemuck::Zeroable;

use super::near::Corners;
use super::packet::ScalarOf;
use super::points::Place;
use super::systems::LatticeAt;
use super::tasks::Portion;
use super::walk::{Mask, Walker};
use super::{Flags, POINTS_IN_A_LEAF, Packet};
use crate::math::lattice::{self, Displacement, Lattice};
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};

/// One of the systems that a packet's rows are in. A job without a batch has one.
pub(crate) struct System<P: Packet> {
    pub rows: Range<u32>,
    pub columns: Range<u32>,
    /// The thread's rows that are in it.
    pub has_row: Mask<P>,
    pub number: u32,
    pub lattice: LatticeAt<ScalarOf<P>>,
}

impl<P: Packet> System<P> {
    /// Those that hold one of its columns.
    #[inline(always)]
    pub fn leaves(&self) -> Range<u32> {
        let first = self.columns.start / POINTS_IN_A_LEAF;
        match self.columns.start < self.columns.end {
            true => first..self.columns.end.div_ceil(POINTS_IN_A_LEAF),
            false => first..first,
        }
    }
}

/// One image of a system's columns.
#[derive(Clone, Copy)]
pub struct Image<T> {
    pub counts: Triple<T>,
    pub offset: Triple<T>,
    /// Whether it is the cell itself, in which a point makes no pair with itself.
    pub is_own: bool,
    /// As [`is_forward`](lattice::is_forward).
    pub is_forward: bool,
    /// Its [number](lattice::Numbering).
    pub number: u64,
}

/// The images that a packet meets, one after another. A job that does not go [by images](Flags::IMAGES) has one.
pub(super) struct Images<T> {
    next: Triple<T>,
    range: [Triple<T>; 2],
    /// Those to pass over before the next that is this task's.
    to_skip: u32,
    step: u32,
}

impl<T: Scalar> Images<T> {
    /// The counts of the next.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Triple<T>> {
        let ([first, last], one) = (self.range, T::constant(1.0));
        while self.next.0 <= last.0 {
            let counts = self.next;
            self.next = match counts {
                Triple(a, b, c) if c < last.2 => Triple(a, b, c + one),
                Triple(a, b, _) if b < last.1 => Triple(a, b + one, first.2),
                Triple(a, ..) => Triple(a + one, first.1, first.2),
            };
            if self.to_skip == 0 {
                self.to_skip = self.step - 1;
                return Some(counts);
            }
            self.to_skip -= 1;
        }
        None
    }
}

/// The `unsafe` methods need every thread of the packet to make the same call, with a system of the walker's.
impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Walker<'_, T, P> {
    /// Whether the job has this flag, which only a packet that [takes systems](Packet::TAKES_SYSTEMS) is compiled for.
    #[inline(always)]
    pub fn has(&self, flags: Flags) -> bool {
        (const { P::TAKES_SYSTEMS }) && self.variant.is(flags)
    }

    /// The system of the row at this position.
    ///
    /// # Safety
    /// It is one of the packet's rows, and a point.
    #[inline(always)]
    pub unsafe fn system_at(&self, position: u32) -> System<P> {
        let (space, systems) = (self.space, &self.space.systems);
        let (mut rows, mut columns, mut number) = (0..space.rows.count, 0..space.columns.count, 0);
        let lanes = P::Rows::counting(Self::indent());
        let before =
            |position: u32| Vector::splat(T::from_u32(position.saturating_sub(self.first_row)));
        let mut has_row = lanes.less(before(rows.end));
        if self.has(Flags::BATCHED) {
            // SAFETY: a batched job has members for both sets, and the caller gives a row.
            unsafe {
                number = systems.rows.system_of::<P>(position);
                rows = systems.rows.range::<P>(number);
                columns = systems.columns.range::<P>(number);
            }
            has_row = lanes.less(before(rows.end)) & !lanes.less(before(rows.start));
        }
        System {
            rows,
            columns,
            has_row,
            number,
            lattice: systems.lattice(number),
        }
    }

    /// The position of the packet's first row after this system, if it has one.
    #[inline(always)]
    pub fn row_after(&self, system: &System<P>) -> Option<u32> {
        let end = self.space.rows.count.min(self.first_row + P::ROWS);
        (self.has(Flags::BATCHED) && system.rows.end < end).then_some(system.rows.end)
    }

    /// The thread's rows, which have at most three axes.
    #[inline(always)]
    pub fn coordinates(&self) -> Triple<P::Rows> {
        #[cfg(target_arch = "nvptx64")]
        return self.coordinates;
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the thread's rows are aligned and padded, as `new` requires.
        unsafe {
            self.rows.first_axes::<P, _>(self.variant)
        }
    }

    /// # Safety
    /// See the block.
    #[inline(always)]
    pub(super) unsafe fn images(
        &self,
        (system, corners): (&System<P>, Corners<T>),
        portion: &Portion,
    ) -> Images<T> {
        let (mut range, mut to_skip) = ([Triple::zeroed(); 2], 0);
        if self.has(Flags::IMAGES) {
            // SAFETY: the job has lattices, and the caller gives one of its systems.
            range = unsafe {
                let largest = self.space.systems.largest::<P>(system.number);
                (system.lattice.frame::<P>()).counts_in_reach(corners, largest)
            };
            to_skip = portion.first_image;
        }
        Images {
            next: range[0],
            range,
            to_skip,
            step: portion.image_step,
        }
    }

    /// # Safety
    /// See the block.
    #[inline(always)]
    pub(super) unsafe fn image(&self, system: &System<P>, counts: Triple<T>) -> Image<T> {
        let mut image = Image {
            counts,
            offset: Triple::zeroed(),
            is_own: counts == Triple::zeroed(),
            is_forward: false,
            number: 0,
        };
        if self.has(Flags::IMAGES) {
            // SAFETY: the job goes by images, so the system has a lattice.
            let (
                frame,
                Lattice {
                    shifts, numbering, ..
                },
            ) = unsafe { (system.lattice.frame::<P>(), system.lattice.load::<P>()) };
            image.offset = frame.offset(counts);
            image.is_forward = lattice::is_forward(counts.map(T::widen).combine(shifts));
            image.number = numbering.number(counts);
        }
        image
    }

    /// From the image of a column, or from its nearest one, to the rows.
    ///
    /// # Safety
    /// The column is one of the system's, and the job has lattices.
    #[inline(always)]
    pub(super) unsafe fn displacement(
        &self,
        (system, image): (&System<P>, &Image<T>),
        column: Place<T>,
    ) -> Displacement<P::Rows> {
        // SAFETY: the caller guarantees the column and the lattice.
        unsafe {
            if !self.has(Flags::IMAGES) {
                return self.nearest_image(system, column);
            }
            Displacement {
                vector: self.less(column).minus(Triple::splat(image.offset)),
                counts: Triple::splat(image.counts),
            }
        }
    }

    /// # Safety
    /// As for [`Walker::displacement`].
    #[inline(always)]
    pub unsafe fn nearest_image(
        &self,
        system: &System<P>,
        column: Place<T>,
    ) -> Displacement<P::Rows> {
        // SAFETY: the caller guarantees the column and the lattice.
        unsafe { (system.lattice.frame::<P>()).nearest(self.less(column), self.has(Flags::SKEWED)) }
    }

    /// The rows less a column.
    ///
    /// # Safety
    /// The column is one of the space's.
    #[inline(always)]
    unsafe fn less(&self, column: Place<T>) -> Triple<P::Rows> {
        // SAFETY: the caller guarantees the column.
        let column = unsafe { column.first_axes::<P, T>(self.variant) };
        self.coordinates().minus(Triple::splat(column))
    }
}
