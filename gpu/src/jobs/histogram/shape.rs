//! The choices that a histogram's loops are compiled for. On the GPU they are load-time constants.

use super::Binned;
use super::binning::Spacing;
use crate::arch::constant::{self, Setting, loaded};
use crate::math::vector::Scalar;

pub const MOST_AXES: usize = 3;

/// What an axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(u32);

impl Quantity {
    /// That of an axis past the last.
    const NONE: Self = Self(0);
    /// The job's metric, term or formula.
    pub const FUNCTION: Self = Self(1);
    pub const R: Self = Self(2);
    pub const R_PERP: Self = Self(3);
    pub const R_PAR: Self = Self(4);
    pub const MU: Self = Self(5);
    /// The distance between the points' directions, which stands for their angle.
    pub const CHORD: Self = Self(6);
}

/// Flags, and six bits for each axis from the second byte on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(u32);

impl Shape {
    pub const NONE: Self = Self(0);
    /// The line of sight is the sum of a pair's points, and not the third axis.
    pub const MIDPOINT: Self = Self(1);
    pub const KINDS: Self = Self(2);
    /// The keys of lengths are [squares](Shape::is_squared). No edge is then near a square's underflow or overflow.
    pub const SQUARED: Self = Self(4);
    /// A job without systems tests its nodes by each axis's own last edge. It is squared and pruned, has at most three
    /// coordinates, and no square of a difference overflows.
    pub const JUDGES_NODES: Self = Self(8);
    /// It also counts a node at once if that lies in one cell. Every axis [is bounded](Shape::is_bounded), and there are
    /// no weights, kinds or cutoff.
    pub const COUNTS_NODES: Self = Self(16);
    /// A job of named quantities, without systems, has a loop for whole leaves. It is squared, no square overflows,
    /// and it has no chord and at most three coordinates.
    pub const BY_LEAVES: Self = Self(64);
    /// Such a job without weights or kinds has a faster one, which takes any width if there is no cutoff.
    pub const IN_BULK: Self = Self(32);
    /// Those loops test the reach, whose square keeps its bits.
    pub const CUT_OFF: Self = Self(128);
    /// A GPU's job in bulk has one axis in `f32`, whose counters take [so few bytes](super::Room::FEW_BYTES).
    pub const FEW_BINS: Self = Self(1 << 15);
    const IN_LEAVES: Self = Self(Self::BY_LEAVES.0 | Self::IN_BULK.0 | Self::FEW_BINS.0);

    const QUANTITY: u32 = 7;
    const SPACING_SHIFT: u32 = 3;
    const IS_SEARCHED: u32 = 32;

    #[inline(always)]
    pub const fn and_if(self, condition: bool, flag: Self) -> Self {
        if condition {
            Self(self.0 | flag.0)
        } else {
            self
        }
    }

    #[inline(always)]
    pub const fn without(self, flag: Self) -> Self {
        Self(self.0 & !flag.0)
    }

    #[inline(always)]
    pub fn is(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// The same, with an axis that it lacked. That `is_searched` if its estimates need more than one comparison.
    pub fn with_axis(
        self,
        axis: u32,
        quantity: Quantity,
        (spacing, is_searched): (Spacing, bool),
    ) -> Self {
        let byte = quantity.0
            | spacing.0 << Self::SPACING_SHIFT
            | (u32::from(is_searched) * Self::IS_SEARCHED);
        Self(self.0 | byte << (8 + 8 * axis))
    }

    #[inline(always)]
    fn byte(self, axis: u32) -> u32 {
        self.0 >> (8 + 8 * axis)
    }

    #[inline(always)]
    pub fn quantity(self, axis: u32) -> Quantity {
        Quantity(self.byte(axis) & Self::QUANTITY)
    }

    #[inline(always)]
    pub fn spacing(self, axis: u32) -> Spacing {
        Spacing(self.byte(axis) >> Self::SPACING_SHIFT & 3)
    }

    #[inline(always)]
    pub fn is_searched(self, axis: u32) -> bool {
        self.byte(axis) & Self::IS_SEARCHED != 0
    }

    #[inline(always)]
    pub fn has(self, quantity: Quantity) -> bool {
        (self.quantity(0) == quantity)
            | (self.quantity(1) == quantity)
            | (self.quantity(2) == quantity)
    }

    #[inline(always)]
    pub(super) fn has_axis(self, axis: u32) -> bool {
        (axis == 0) | (self.quantity(axis) != Quantity::NONE)
    }

    #[inline(always)]
    pub fn axes(self) -> u32 {
        1 + u32::from(self.has_axis(1)) + u32::from(self.has_axis(2))
    }

    /// Unrolled, so that each axis is a constant.
    #[inline(always)]
    pub fn each_axis(self, mut visit: impl FnMut(u32)) {
        crate::unrolled!(AXIS in 0 1 2 => {
            if self.has_axis(AXIS) {
                visit(AXIS)
            }
        });
    }

    /// Whether the key of this quantity is its square.
    pub fn is_squared(self, quantity: Quantity) -> bool {
        self.is(Self::SQUARED)
            && match quantity {
                Quantity::R | Quantity::R_PERP | Quantity::CHORD => true,
                Quantity::R_PAR => self.is(Self::MIDPOINT),
                _ => false,
            }
    }

    /// Whether this quantity never falls as a difference of coordinates grows, so that boxes bound it.
    #[inline(always)]
    pub fn is_bounded(self, quantity: Quantity) -> bool {
        let is_projected = (quantity == Quantity::R_PERP) | (quantity == Quantity::R_PAR);
        (quantity == Quantity::R) | (is_projected & !self.is(Self::MIDPOINT))
    }

    /// The same for a job with one axis of this quantity, as the compiler then knows.
    #[inline(always)]
    pub(super) fn only(self, quantity: Quantity) -> Self {
        Self(self.0 & (0xffff ^ Self::QUANTITY << 8) | quantity.0 << 8)
    }

    /// The same for a job that is in bulk, as the compiler then knows.
    #[inline(always)]
    pub(super) fn in_bulk(self) -> Self {
        Self(self.0 | Self::IN_BULK.0 | Self::SQUARED.0).without(Self::KINDS)
    }

    /// Without what a job of this function cannot have, so that there is no code for it.
    #[inline(always)]
    pub(super) fn of<T: Scalar, F: Binned<T>>(self) -> Self {
        match const { (F::IS_R, F::HAS_AXES) } {
            (true, _) => self,
            (_, true) => self.without(Self(Self::IN_LEAVES.0 | Self::COUNTS_NODES.0)),
            _ => Self(self.0 & (0x3f00 | Self::KINDS.0)).only(Quantity::FUNCTION),
        }
    }

    /// The same for a job that goes by systems.
    #[inline(always)]
    pub(super) fn by_systems(self) -> Self {
        self.without(Self(Self::IN_LEAVES.0 | Self::JUDGES_NODES.0))
    }

    pub fn constant(self) -> Setting {
        constant::HISTOGRAM_SHAPE.set(self.0)
    }

    /// The shape that the running kernel was loaded as.
    #[inline(always)]
    pub(super) fn loaded() -> Self {
        Self(loaded!(HISTOGRAM_SHAPE))
    }
}
