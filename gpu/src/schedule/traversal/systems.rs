//! The systems of a batch and their cells, and the steps that prepare them. A system's rows are adjacent, and stay
//! so along the curve. So a range serves both for the caller's order and for the positions.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Memory;
use super::kernels::{Step, my_item};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::each_below;
use crate::math::lattice::{Demands, Frame, FrameAt, Lattice, Survey};
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};

/// The systems of one set of points. Without a batch both are absent.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Members {
    /// Each system's first row, and the row after its last.
    pub ranges: Global<[u32; 2]>,
    /// Each row's system.
    pub systems: Global<u32>,
}

/// The `unsafe` methods need the fields to be complete, and the row or the system to be the set's.
impl Members {
    pub const NONE: Self = Self {
        ranges: Global::NONE,
        systems: Global::NONE,
    };

    /// # Safety
    /// See the block.
    #[inline(always)]
    pub unsafe fn system_of<M: Memory>(self, row: u32) -> u32 {
        match self.systems.is_none() {
            true => 0,
            // SAFETY: there is a system for each row, and the caller gives one.
            false => unsafe { M::load(self.systems.skip(row.into())) },
        }
    }

    /// # Safety
    /// See the block. There is a batch.
    #[inline(always)]
    pub unsafe fn range<M: Memory>(self, system: u32) -> Range<u32> {
        // SAFETY: there is a range for each system, and the caller gives one.
        let [start, end] = unsafe { M::read(self.ranges.skip(system.into()).cast::<u32>()) };
        start..end
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Systems<T> {
    pub rows: Members,
    pub columns: Members,
    /// Absent unless the job has a [lattice](super::Flags::LATTICE).
    pub lattices: Global<T>,
    /// The greatest magnitude among each system's coordinates, if there are lattices and a batch.
    pub each_largest: Global<f64>,
    /// That among all.
    pub largest: f64,
    /// The lattices from one system's to the next: 1, or 0 if they share one.
    pub stride: u32,
}

/// The `unsafe` methods need the job to have lattices that are complete, and the system to be one of its own.
impl<T: Scalar> Systems<T> {
    pub const NONE: Self = Self {
        rows: Members::NONE,
        columns: Members::NONE,
        lattices: Global::NONE,
        each_largest: Global::NONE,
        largest: 0.0,
        stride: 0,
    };

    #[inline(always)]
    pub fn lattice(&self, system: u32) -> LatticeAt<T> {
        let lattices = self.lattices.cast::<Lattice<T>>();
        LatticeAt(lattices.skip((system * self.stride).into()).cast())
    }

    /// # Safety
    /// See the block.
    #[inline(always)]
    pub unsafe fn largest<M: Memory>(&self, system: u32) -> f64 {
        match self.each_largest.is_none() {
            true => self.largest,
            // SAFETY: there is one for each system, and the caller gives a system.
            false => unsafe { M::load(self.each_largest.skip(system.into())) },
        }
    }
}

/// Where a lattice lies. The `unsafe` methods need it to be written, and never to change.
#[derive(Clone, Copy)]
pub struct LatticeAt<T>(Global<T>);

impl<T: Scalar> LatticeAt<T> {
    /// # Safety
    /// See the type. That holds for as long as the frame is used.
    #[inline(always)]
    pub unsafe fn frame<M: Memory>(self) -> FrameAt<impl Fn(u32) -> T + Copy> {
        const { assert!(core::mem::offset_of!(Lattice<T>, frame) == 0) };
        let frame = self.0.cast::<Frame<T>>().cast::<T>();
        FrameAt(
            #[inline(always)]
            // SAFETY: a `FrameAt` asks only for a frame's values, and the caller guarantees the frame.
            move |number: u32| unsafe { M::read(frame.skip(number.into())) },
        )
    }

    /// Only the fields that are used get loaded.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn load<M: Memory>(self) -> Lattice<T> {
        // SAFETY: the caller guarantees the lattice.
        unsafe { M::load(self.0.cast()) }
    }
}

/// A row's first coordinates.
///
/// # Safety
/// The table has the row.
#[inline(always)]
pub unsafe fn point<M: Memory, T: Scalar>(table: Strided<T>, row: u32) -> Triple<T> {
    Triple::of_width(
        table.width,
        #[inline(always)]
        // SAFETY: the table has the row, which the caller guarantees, and the axis is below its width.
        |axis| unsafe { M::load(table.cell(row.into(), axis)) },
    )
}

/// Finds each row's system, and raises that system's largest coordinate. An item is a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindSystems<T> {
    /// Its ranges cover the rows, and it has room for their systems.
    pub members: Members,
    /// The numbers of `count` systems in the order of their rows, of which only the last can be empty; or absent,
    /// if that is the order of all the systems.
    pub order: Global<u32>,
    pub points: Strided<T>,
    /// Absent, or zeros at first.
    pub each_largest: Global<f64>,
    pub count: u32,
}

impl<T: Scalar> Step for FindSystems<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, row: u32) {
        // SAFETY: each place is below `count`, the row is this thread's, and only atomics touch the largest.
        unsafe {
            let system_at = |place: u32| match self.order.is_none() {
                true => place,
                false => M::load(self.order.skip(place.into())),
            };
            let (mut low, mut high) = (0, self.count - 1);
            while low < high {
                let middle = low + (high - low) / 2;
                if self.members.range::<M>(system_at(middle)).end <= row {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            let system = system_at(low);
            M::store(self.members.systems.skip(row.into()), system);
            if !self.each_largest.is_none() {
                let sizes = point::<M, T>(self.points, row).map(|it| it.widen().magnitude());
                let finite = sizes.map(|size| f64::select(size < f64::INFINITY, size, 0.0));
                M::raise(
                    self.each_largest.skip(system.into()),
                    finite.reduce(f64::greater),
                );
            }
        }
    }
}

/// Makes each cell's lattice. An item is a cell, which is one system's.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MakeLattices<T> {
    /// Square matrices of the demands' dimensions.
    pub vectors: Global<f64>,
    /// A bit for each vector that repeats.
    pub periodic: Global<u8>,
    /// Room for `count`.
    pub lattices: Global<T>,
    /// Complete.
    pub columns: Members,
    /// Zeros at first.
    pub survey: Global<Survey>,
    pub demands: Demands,
    /// From one cell's to the next, in `vectors` and in `periodic`. It is 0 where all share one.
    pub strides: [u32; 2],
    pub count: u32,
}

impl<T: Scalar> Step for MakeLattices<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, cell: u32) {
        let dimensions = self.demands.dimensions;
        let matrix = Strided {
            first: (self.vectors).skip(u64::from(cell) * u64::from(self.strides[0])),
            row_stride: dimensions.into(),
            column_stride: 1,
            width: dimensions,
        };
        // SAFETY: the arrays have this cell, whose lattice is this thread's. Only atomics touch the survey.
        unsafe {
            let vectors = Triple::of_width(
                dimensions,
                #[inline(always)]
                |row| point::<M, f64>(matrix, row),
            );
            let bits = M::load(self.periodic.skip((cell * self.strides[1]).into()));
            let periodic =
                Triple::from_fn(|vector| (vector < dimensions) & (bits >> vector & 1 != 0));
            let survey = match Lattice::<T>::new(vectors, periodic, self.demands) {
                Ok((lattice, survey)) => {
                    M::store(self.lattices.cast().skip(cell.into()), lattice);
                    let columns = self.columns.range::<M>(cell);
                    survey.with_columns(columns.end - columns.start)
                }
                Err(fault) => Survey {
                    fault: 4.0 * f64::from(self.count - cell) + f64::from(fault.0),
                    ..Survey::zeroed()
                },
            };
            let fields: [f64; Survey::FIELDS] = bytemuck::cast(survey);
            each_below!(field < Survey::FIELDS => {
                M::raise(self.survey.cast().skip(field as u64), fields[field])
            });
        }
    }
}

/// The shift that takes a wrapped point back to where it was given. It is loaded at once.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Unwrapping(pub [i32; 4]);

/// Copies points into their systems' cells. An item is a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WrapPoints<T> {
    pub systems: Systems<T>,
    pub members: Members,
    pub points: Strided<T>,
    /// Room for the points, row by row.
    pub wrapped: Global<T>,
    /// Room for one a row, or absent.
    pub unwrappings: Global<Unwrapping>,
}

impl<T: Scalar> Step for WrapPoints<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, row: u32) {
        let width = self.points.width;
        // SAFETY: the row is the set's, its system has a lattice, and its results are this thread's.
        unsafe {
            let system = self.members.system_of::<M>(row);
            let (image, shift) = self.systems.lattice(system).load::<M>().wrapped(
                point::<M, T>(self.points, row),
                self.systems.largest::<M>(system),
            );
            let cells = self.wrapped.skip(u64::from(row) * u64::from(width));
            image.for_each(width, |axis, it| M::store(cells.skip(axis.into()), it));
            if !self.unwrappings.is_none() {
                let Triple(a, b, c) = shift.map(|count| count as i32);
                M::store(self.unwrappings.skip(row.into()), Unwrapping([a, b, c, 0]));
            }
        }
    }
}

/// Lists the rows at which a column of labels changes, in no order. Launched with a thread for each row and one more.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindEdges {
    pub labels: Strided<i64>,
    /// Zero at first.
    pub count: Global<u32>,
    /// Room for one a row, and one more.
    pub edges: Global<Edge>,
    pub rows: u32,
}

/// A row that starts a run of equal labels, or the row after the last.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub row: u32,
    /// The labels of the row before it and of itself: [`Edge::NONE`] if there is no such row, and [`Edge::INVALID`] for
    /// any that is negative or past that.
    pub labels: [u32; 2],
}

impl Edge {
    pub const NONE: u32 = u32::MAX;
    pub const INVALID: u32 = u32::MAX - 1;

    /// That at a row of up to `rows`, if there is one. `label` is called with rows below `rows`.
    #[inline(always)]
    pub fn at(row: u32, rows: u32, label: impl Fn(u32) -> i64) -> Option<Self> {
        let labels = [row.wrapping_sub(1), row].map(|row| match row < rows {
            true => (label(row) as u64).min(Self::INVALID.into()) as u32,
            false => Self::NONE,
        });
        (labels[0] != labels[1]).then_some(Self { row, labels })
    }
}

impl Kernel for FindEdges {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: an edge asks only for the column's rows, and each takes a place of its own.
        unsafe {
            let label = |row: u32| self.labels.cell(row.into(), 0).load();
            if let Some(edge) = Edge::at(my_item().min(self.rows + 1), self.rows, label) {
                self.edges.skip(self.count.fetch_add(1).into()).store(edge);
            }
        }
    }
}
