//! Gives candidates their exact distances, with a pair in each lane.

use std::marker::PhantomData;

use tuplewise_gpu::jobs::neighbors::candidate::Candidate;
use tuplewise_gpu::math::vector::{Scalar, Vector};
use tuplewise_gpu::ops::metric::{Axes, Measure};

use super::sift::Scratch;
use super::source::Source;
use crate::jobs::neighbors::filtered::Search;
use crate::runtime::cpu::Cpu;
use crate::runtime::interrupt;
use crate::runtime::simd::{Simd, Vectorised};

#[derive(Clone, Copy)]
pub(super) struct Found<T> {
    pub row: u32,
    pub column: u32,
    pub distance: T,
}

impl<T: Scalar> Found<T> {
    pub fn candidate(&self) -> Candidate {
        Candidate::new(self.distance, self.column)
    }
}

/// The rows' set and the columns', and their search.
type Sets<'s, T> = ([&'s Source<'s, T>; 2], &'s Search<'s, T>);

pub(super) fn decide<T: Simd>(
    cpu: &Cpu,
    sets: Sets<T>,
    scratch: &mut Scratch<T>,
    found: &mut [Found<T>],
) {
    T::dispatch(cpu.instruction_set, Decide(sets, scratch, found));
}

struct Decide<'s, T>(Sets<'s, T>, &'s mut Scratch<T>, &'s mut [Found<T>]);

impl<T: Simd> Vectorised<T> for Decide<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let Self((sources, search), scratch, found) = self;
        let width = scratch.row.len();
        let measure = Measure {
            variant: search.variant,
            width: T::from_u32(width as u32),
            power: T::zeroed(),
            factor: |axis: u32| search.factors[axis as usize],
        };
        let values = &mut scratch.candidates[..2 * R::LANES * width];
        for batch in found.chunks_mut(R::LANES) {
            interrupt::check();
            for (lane, found) in batch.iter().enumerate() {
                for (side, number) in [found.row, found.column].into_iter().enumerate() {
                    let row = sources[side].row(number, &mut scratch.row);
                    for (of_axis, &value) in values.chunks_exact_mut(2 * R::LANES).zip(row) {
                        of_axis[side * R::LANES + lane] = value;
                    }
                }
            }
            // SAFETY: the rows are prepared for the variant, and `load` checks its axis.
            let distances = unsafe { measure.distances(Pairs::<R>(values, PhantomData)) };
            for (found, &distance) in batch.iter_mut().zip(distances.lanes()) {
                found.distance = distance;
            }
        }
    }
}

/// For each axis, a register of the rows and then one of the columns.
#[derive(Clone, Copy)]
struct Pairs<'s, R: Vector>(&'s [R::Scalar], PhantomData<R>);

impl<R: Vector> Axes for Pairs<'_, R> {
    type Vector = R;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (R, R) {
        let of_axis = &self.0[2 * R::LANES * axis as usize..][..2 * R::LANES];
        (R::load(of_axis), R::load(&of_axis[R::LANES..]))
    }
}
