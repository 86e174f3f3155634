//! A periodic box that has passed its checks.

use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::error::require;

/// A side for each axis, rounded to the points' type.
#[derive(Clone, Debug)]
pub(crate) struct Sides<T>(pub Vec<T>);

impl<T: Scalar> Sides<T> {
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

    /// Refuses a distance within which a point could have two images of another.
    pub fn check_reach(&self, name: &str, reach: f64) -> Result<()> {
        let shortest = (self.0.iter()).fold(f64::INFINITY, |least, side| least.min(side.widen()));
        require!(
            T::from_f64(reach).widen() <= shortest / 2.0,
            "{name} is {reach}, which is past half the box's shortest side: only the nearest image of \
             each point counts, and others would be that near too"
        );
        Ok(())
    }
}
