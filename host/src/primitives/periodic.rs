//! A periodic box that has passed its checks.

use tuplewise_gpu::math::lattice::{Lattice, MOST_DIMENSIONS};

use crate::base::error::require;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// With a side of more than so many times the largest coordinate, no other image is nearer than the point.
const ROOMY: f64 = 4.0;
/// Past so many times, wrapping rounds too much to be kept for a function that could see it.
const VAST: f64 = 1024.0;

/// A side for each axis, rounded to the points' type.
#[derive(Clone, Debug)]
pub(crate) struct Sides<T>(pub Vec<T>);

impl<T: Simd> Sides<T> {
    /// `given` has a side for each axis, or one for all. `width` is `None` if no point shows it.
    pub fn new(given: &[f64], width: Option<usize>) -> Result<Self> {
        let (count, width) = (given.len(), width.unwrap_or(given.len().max(1)));
        require!(
            count == 1 || count == width,
            "the box has {count} sides, and the points have {width} coordinates: give one side, or one for each"
        );
        for &side in given {
            require!(
                side > 0.0,
                "a side of the box must be above 0, and is {side}"
            );
            let rounded = T::from_f64(side).widen();
            require!(
                rounded > 0.0 && rounded.is_finite() == side.is_finite(),
                "a side of the box is {side:e}, which {} cannot hold",
                T::NAME
            );
        }
        let sides = given.iter().cycle().take(width);
        Ok(Self(sides.map(|&side| T::from_f64(side)).collect()))
    }

    /// Opens the axes that no pair crosses, given the points' [`wrapping`].
    pub fn open_uncrossed(&mut self, (largest, roominess): (f64, f64)) {
        // Zeros are not rounded.
        for side in
            (self.0.iter_mut()).filter(|side| largest > 0.0 && side.widen() > largest * roominess)
        {
            *side = T::from_f64(f64::INFINITY);
        }
    }

    /// Whether a point could have two images of another within this distance.
    pub fn has_rivals_within(&self, reach: f64) -> bool {
        let shortest = (self.0.iter()).fold(f64::INFINITY, |least, side| least.min(side.widen()));
        T::from_f64(reach).widen() > shortest / 2.0
    }

    /// Refuses such a distance, in a box that no lattice can be made of.
    pub fn check_reach(&self, name: &str, reach: f64) -> Result<()> {
        let (least, most) = Lattice::<T>::MAGNITUDES;
        require!(
            !self.has_rivals_within(reach),
            "{name} is {reach}, which is past half the box's shortest side: further images count only in up to \
             {MOST_DIMENSIONS} dimensions, and with sides from {least:.0e} to {most:.0e}"
        );
        Ok(())
    }
}

/// The points' largest coordinate, and how many times that a period must be for them to be left unwrapped. Wrapping
/// would round a negative coordinate to the period's precision. Only a function that `reads_coordinates`, or an infinite
/// coordinate, shows that they are not wrapped.
pub(crate) fn wrapping<'t, 'a: 't, T: Simd>(
    device: &Device,
    sets: impl Iterator<Item = &'t Table<'a, T>>,
    reads_coordinates: bool,
) -> Result<(f64, f64)> {
    let (mut largest, mut shows) = (0_f64, reads_coordinates);
    for points in sets {
        let found = device.survey(points)?;
        largest = largest.max(found.largest);
        shows |= found.first_not_finite.is_some();
    }
    Ok((largest, if shows { VAST } else { ROOMY }))
}
