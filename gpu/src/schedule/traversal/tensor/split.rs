//! Cuts each coordinate into two `f16` halves, and lays those out as a warp's lanes load them.
//!
//! A coordinate is centred and scaled, and is then `high + low` to within 2^-22 of itself, or 2^-25 if that is more.
//! Lane `4g + t` loads four words at a time. In a step of 16 axes, it has the axes from `4t` on.
//!
//! | Form | Its order | A lane's words |
//! |---|---|---|
//! | Rows | Group of 32, step, pair `m`, half | Of the rows `4g + 2m` and the next: each one's first two axes, then each one's last two |
//! | Columns | Leaf, step, pair `h` | Of the column `4 (g / 2) + 2h + g % 2`: the high halves, then the low |
//! | Transposed | Leaf, eight axes | Of the four columns from `4t`, on axis `g`: the high halves, then the low |
//!
//! So a thread's products are those of four neighbouring rows and four neighbouring columns, which make a plain cell.

use bytemuck::{Pod, Zeroable};

use super::super::kernels::Step;
use super::super::{Memory, POINTS_IN_A_LEAF, Points};
use crate::arch::global::Global;
use crate::arch::matrix::{from_halves, to_halves};
use crate::arch::warp::WARP_SIZE;
use crate::math::vector::{Scalar, Vector, power_of_two};

pub const AXES_IN_A_STEP: u32 = 16;
/// A point with a larger scaled coordinate takes plain arithmetic.
const LARGEST: f32 = 32768.0;

/// Aligned, so that one instruction moves them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Words(pub [u32; 4]);

/// The high halves of two values, and the low.
#[inline(always)]
pub(super) fn halves_of([a, b]: [f32; 2]) -> [u32; 2] {
    let high = to_halves([a, b]);
    let kept = from_halves(high);
    [high, to_halves([a - kept[0], b - kept[1]])]
}

/// What an array holds of a set.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Form {
    Rows,
    Columns,
    Transposed,
    /// An `f32` for each point: its squared distance from the centre, or NaN if it is too far.
    Norms,
    /// In place of those for `dot`: how large that must be, to hide what the point's tiny coordinates have lost.
    Floors,
}

/// Fills one array. An item is a lane's [`Words`], or one point's number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Split {
    pub points: Points<f32>,
    /// A value for each axis.
    pub centre: Global<f32>,
    pub array: Global<Words>,
    pub form: Form,
    /// A power of two.
    pub scale: f32,
    pub width: u32,
    /// As [`Points::axes`].
    pub axes: u32,
    /// They cover the width.
    pub steps: u32,
}

impl Split {
    /// Of so many points, with their padding. The transposed form has some leaves more, for a run to end in.
    pub fn items(form: Form, points: u32, steps: u32) -> u64 {
        let points = u64::from(points.next_multiple_of(Points::<f32>::PADDING));
        let spare = u64::from(super::contract::LEAVES_THAT_WAIT * POINTS_IN_A_LEAF);
        match form {
            Form::Rows | Form::Columns => points * u64::from(steps) * 4,
            Form::Transposed => (points + spare) * u64::from(steps) * 4,
            Form::Norms | Form::Floors => points,
        }
    }

    /// Zero past the points or their width.
    ///
    /// # Safety
    /// The fields are as they say.
    #[inline(always)]
    unsafe fn centred<M: Memory>(&self, point: u32, axis: u32) -> f32 {
        if point >= self.points.padded() || axis >= self.width {
            return 0.0;
        }
        let (leaf, in_leaf) = (point / POINTS_IN_A_LEAF, point % POINTS_IN_A_LEAF);
        let line = u64::from(leaf) * u64::from(self.axes) + u64::from(axis);
        let place = line * u64::from(POINTS_IN_A_LEAF) + u64::from(in_leaf);
        // SAFETY: the padded set has the point and the axis.
        unsafe { M::load(self.points.values.skip(place)) - M::load(self.centre.skip(axis.into())) }
    }

    /// NaN becomes a number here.
    #[inline(always)]
    fn scaled(&self, centred: f32) -> f32 {
        (-LARGEST).greater(centred * self.scale).lesser(LARGEST)
    }

    /// # Safety
    /// The fields are as they say.
    #[inline(always)]
    unsafe fn number<M: Memory>(&self, point: u32) -> f32 {
        let (mut sum, mut fits) = (0.0_f64, true);
        for axis in 0..self.width {
            // SAFETY: the caller guarantees the fields.
            let centred = unsafe { self.centred::<M>(point, axis) };
            fits &= Scalar::abs(centred * self.scale) <= LARGEST;
            sum += if self.form == Form::Norms {
                centred.widen() * centred.widen()
            } else {
                let scaled = self.scaled(centred);
                let [high, low] = halves_of([scaled; 2]).map(|word| from_halves(word)[0]);
                let lost = Scalar::abs(scaled - high - low).widen();
                (lost - Scalar::abs(scaled).widen() * power_of_two(-22)).greater(0.0)
            };
        }
        if self.form == Form::Floors {
            // What was lost meets coordinates of up to `LARGEST`.
            let scale = self.scale.widen();
            sum *= power_of_two(22) * f64::from(LARGEST) / (scale * scale);
        }
        if fits { sum as f32 } else { f32::NAN }
    }
}

impl Step for Split {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, item: u32) {
        let (lane, line, steps) = (item % WARP_SIZE, item / WARP_SIZE, self.steps.max(1));
        let (g, t) = (lane / 4, lane % 4);
        // SAFETY: the fields are as they say, and the array has this item, which the caller guarantees.
        unsafe {
            let halves = |one: (u32, u32), other: (u32, u32)| {
                let value = |(point, axis)| self.scaled(self.centred::<M>(point, axis));
                halves_of([value(one), value(other)])
            };
            let along = |point, axis| halves((point, axis), (point, axis + 1));
            let words = match self.form {
                Form::Norms | Form::Floors => {
                    return M::store(self.array.cast().skip(item.into()), self.number::<M>(item));
                }
                Form::Rows => {
                    let point = line / 4 / steps * 32 + 4 * g + line / 2 % 2 * 2;
                    let axis = line / 4 % steps * AXES_IN_A_STEP + 4 * t;
                    let half = |point, axis| match (along(point, axis), line % 2) {
                        ([high, _], 0) => high,
                        ([_, low], _) => low,
                    };
                    [
                        half(point, axis),
                        half(point + 1, axis),
                        half(point, axis + 2),
                        half(point + 1, axis + 2),
                    ]
                }
                Form::Columns => {
                    let leaf = line / 2 / steps;
                    let point = leaf * POINTS_IN_A_LEAF + g / 2 * 4 + line % 2 * 2 + g % 2;
                    let axis = line / 2 % steps * AXES_IN_A_STEP + 4 * t;
                    let (first, second) = (along(point, axis), along(point, axis + 2));
                    [first[0], second[0], first[1], second[1]]
                }
                Form::Transposed => {
                    let point = line / 2 / steps * POINTS_IN_A_LEAF + 4 * t;
                    let axis = line / 2 % steps * AXES_IN_A_STEP + line % 2 * 8 + g;
                    let across = |point| halves((point, axis), (point + 1, axis));
                    let (first, second) = (across(point), across(point + 2));
                    [first[0], second[0], first[1], second[1]]
                }
            };
            M::store(self.array.skip(item.into()), Words(words));
        }
    }
}
