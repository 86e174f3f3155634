//! The order of points along a Hilbert curve, on which neighbours are near each other in space.
//!
//! Points are sorted by a key: the place on the curve of their cell in a grid over their bounding
//! [`Cube`]. Ties keep their rows' order. A run of more than [`LONGEST_TIE`] points with one key is
//! then sorted in the same way in its own cube, unless it is one spot. So clusters at any scale are
//! ordered as well as even points are. Every step is correctly rounded, so all devices agree.
//!
//! A cube of wide points has only [`MOST_AXES`] axes: those with the longest range, of the ones that it may take.

use super::vector::{Scalar, power_of_two};
use crate::each_below;

/// The axes of a cube. With more, a key would have too few bits for each.
pub const MOST_AXES: usize = 8;
/// The most coordinates in a point.
pub const WIDEST: usize = u32::BITS as usize;
pub const LONGEST_TIE: u32 = 32;
/// Of sorting. Only points that nest over hundreds of powers of two could use more.
pub const MOST_ROUNDS: u32 = 16;

/// A set of axes has a bit for each.
pub const ANY_AXES: u32 = u32::MAX;

/// The bits of a cell's number along one axis.
#[inline(always)]
fn levels(width: u32) -> u32 {
    u32::BITS / width.clamp(1, MOST_AXES as u32)
}

/// The bits of a key.
#[inline(always)]
pub fn key_bits(width: u32) -> u32 {
    levels(width) * width.min(MOST_AXES as u32)
}

/// The least cube that holds some finite points, with a grid over it.
#[derive(Clone, Copy)]
pub struct Cube<T> {
    /// 1, or a half where the side would overflow. The corner and the side are multiplied by it.
    shrink: T,
    /// The points' axis that each of the cube's is.
    pub axes: [u32; MOST_AXES],
    corner: [T; MOST_AXES],
    side: T,
    last_cell: f64,
}

impl<T: Scalar> Cube<T> {
    /// `bounds` gives the least and the greatest coordinate on an axis. Wide points have at least [`MOST_AXES`] that are
    /// `allowed`.
    #[inline(always)]
    pub fn new(width: u32, allowed: u32, bounds: impl Fn(usize) -> (T, T)) -> Self {
        let (zero, half) = (T::zeroed(), T::from_f64(0.5));
        let (mut corner, mut side, mut half_side) = ([zero; MOST_AXES], zero, zero);
        let (mut axes, mut rest) = ([0; MOST_AXES], Self::longest_axes(width, allowed, &bounds));
        each_below!(axis < MOST_AXES => {
            if axis < width as usize {
                (axes[axis], rest) = (rest.trailing_zeros(), rest & (rest - 1));
                let (low, high) = bounds(axes[axis] as usize);
                corner[axis] = low;
                side = side.greater(high - low);
                half_side = half_side.greater(high * half - low * half);
            }
        });
        let fits = side < T::from_f64(f64::INFINITY);
        let shrink = T::select(fits, T::from_f64(1.0), half);
        each_below!(axis < MOST_AXES => { corner[axis] = corner[axis] * shrink });
        Self {
            shrink,
            axes,
            corner,
            side: T::select(fits, side, half_side),
            last_cell: (u32::MAX >> (u32::BITS - levels(width))).into(),
        }
    }

    /// A bit for each of the axes that the cube takes. Of equally long ones it takes the first.
    #[inline(always)]
    fn longest_axes(width: u32, allowed: u32, bounds: &impl Fn(usize) -> (T, T)) -> u32 {
        if width as usize <= MOST_AXES {
            return u32::MAX;
        }
        let mut taken = 0_u32;
        while (taken.count_ones() as usize) < MOST_AXES {
            let (mut longest, mut its_bit) = (T::from_f64(-1.0), 0);
            for axis in 0..width {
                let (low, high) = bounds(axis as usize);
                if ((allowed & !taken) >> axis & 1 != 0) & (longest < high - low) {
                    (longest, its_bit) = (high - low, 1 << axis);
                }
            }
            taken |= its_bit;
        }
        taken
    }

    #[inline(always)]
    pub fn is_one_spot(&self) -> bool {
        self.side == T::zeroed()
    }

    /// The number along one of its own axes of the cell that has a coordinate, unless the cube is one spot.
    #[inline(always)]
    pub fn cell(&self, axis: usize, coordinate: T) -> u32 {
        // A division, as the reciprocal of a tiny side would overflow.
        let share = (coordinate * self.shrink - self.corner[axis]) / self.side;
        // The sum has the nearest integer in its last bits. Unlike a cast, it is vectorised.
        (share.widen() * self.last_cell + power_of_two(f64::MANTISSA_BITS)).to_bits() as u32
    }
}

/// The keys of `LANES` cells, given axis by axis, which it overwrites.
///
/// This is Skilling's method ("Programming the Hilbert curve", 2004), without its branches: each level's
/// bits say how to reflect and exchange the axes below it, and all together are the key's Gray code.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "iterators put arrays in a GPU's local memory"
)]
pub fn keys<const LANES: usize>(cells: &mut [[u32; LANES]; MOST_AXES], width: u32) -> [u32; LANES] {
    let mut keys = [0; LANES];
    for level in (0..levels(width)).rev() {
        let below = (1 << level) - 1;
        each_below!(axis < MOST_AXES => {
            if axis < width as usize {
                for lane in 0..LANES {
                    let bit = cells[axis][lane] >> level & 1;
                    let reflected = below & bit.wrapping_neg();
                    let exchanged = (cells[0][lane] ^ cells[axis][lane]) & (below ^ reflected);
                    cells[axis][lane] ^= exchanged;
                    cells[0][lane] ^= reflected | exchanged;
                    keys[lane] = keys[lane] << 1 | bit;
                }
            }
        });
    }
    for lane in 0..LANES {
        each_below!(step < 5 => { keys[lane] ^= keys[lane] >> (1 << step) });
    }
    keys
}
