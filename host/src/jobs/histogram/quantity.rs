//! What a histogram's axis can count.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Formula, Result};

/// What one axis of a [`Histogram`](crate::Histogram) counts. All but [`Quantity::R`] and a formula need points of
/// three coordinates. The named ones have no sign, and are 0 for two points in one place.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a job has at most three")]
pub enum Quantity {
    /// The Euclidean distance.
    R,
    /// The separation across the [`LineOfSight`].
    RPerp,
    /// The separation along it.
    RPar,
    /// The cosine of the angle between the separation and the line of sight, from 0 to 1.
    Mu,
    /// The angle between the two points as seen from the origin, in degrees. A point at the origin makes none with
    /// another, and such a pair is in no bin.
    Theta,
    /// Any formula of the pair. Within one set, its `i` is the lesser row.
    Formula(Formula),
}

impl Quantity {
    /// That called `r`, `r-perp`, `r-par`, `mu` or `theta`, in any letter case, and with `_` for `-` too.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase().replace('_', "-");
        let all = [Self::R, Self::RPerp, Self::RPar, Self::Mu, Self::Theta];
        all.into_iter().find(|it| it.to_string() == name)
    }
}

impl From<&Formula> for Quantity {
    fn from(formula: &Formula) -> Self {
        Self::Formula(formula.clone())
    }
}

/// Its name, or its formula's text.
impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::R => "r",
            Self::RPerp => "r-perp",
            Self::RPar => "r-par",
            Self::Mu => "mu",
            Self::Theta => "theta",
            Self::Formula(formula) => return formula.fmt(formatter),
        })
    }
}

/// The direction that [`Quantity::RPerp`], [`Quantity::RPar`] and [`Quantity::Mu`] are measured against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LineOfSight {
    /// The third axis, as in a simulation's box.
    Z,
    /// `x_i + x_j`, as in a survey whose observer is at the origin. Where that is zero, a pair of distinct points is
    /// in no bin.
    Midpoint,
}

/// From `z` or `midpoint`, in any letter case.
impl FromStr for LineOfSight {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Z, Self::Midpoint].into_iter();
        all.find(|it| name.trim().eq_ignore_ascii_case(&it.to_string()))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the line of sight is `z` or `midpoint`, and not `{name}`"
                ))
            })
    }
}

impl fmt::Display for LineOfSight {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Z => "z",
            Self::Midpoint => "midpoint",
        })
    }
}
