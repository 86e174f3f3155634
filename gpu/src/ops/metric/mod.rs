//! The metrics, which come down to a few [kinds](MetricKind).
//!
//! Each row is first put through a [`Preparation`]. A [`Measure`] then gives the distances of a batch of pairs,
//! from folds over their [`Axes`]. [`Measuring`] lets a user's function take a metric's place, and [`Measured`] lets
//! either be the function of a job that reduces or counts.

mod axes;
pub mod expansion;
mod images;
mod length;
mod measure;
mod measured;
mod measuring;
mod prepare;

pub use axes::{Axes, Step};
pub use length::length;
pub use measure::Measure;
pub use measured::{Measured, takes_every_metric};
pub use measuring::{Measuring, Metrics, Own};
pub use prepare::{Preparation, Unit, Values};

use crate::arch::constant::{self, Setting, loaded};

/// What a metric computes from two prepared rows. Several metrics share one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetricKind(pub u32);

impl MetricKind {
    pub const EUCLIDEAN: Self = Self(0);
    pub const SQUARED: Self = Self(1);
    /// Half the squared distance, which between unit vectors is one less the cosine.
    pub const COSINE: Self = Self(2);
    pub const STANDARDISED: Self = Self(3);
    pub const CITY_BLOCK: Self = Self(4);
    pub const HAMMING: Self = Self(5);
    pub const CHEBYSHEV: Self = Self(6);
    pub const BRAY_CURTIS: Self = Self(7);
    pub const JACCARD: Self = Self(8);
    pub const DICE: Self = Self(9);
    pub const ROGERS_TANIMOTO: Self = Self(10);
    pub const RUSSELL_RAO: Self = Self(11);
    pub const SOKAL_SNEATH: Self = Self(12);
    pub const YULE: Self = Self(13);
    pub const CANBERRA: Self = Self(14);
    pub const MINKOWSKI: Self = Self(15);
    pub const JENSEN_SHANNON: Self = Self(16);
    pub const HAVERSINE: Self = Self(17);
    /// Minus the sum of the products, which can be negative, and is not 0 between equal rows.
    pub const INNER_PRODUCT: Self = Self(18);
    /// [`MetricKind::HAMMING`] of rows that were prepared as bits.
    pub const DIFFERING_BITS: Self = Self(19);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..=Self::DIFFERING_BITS.0).map(Self)
    }

    /// Whether it takes so many instructions an axis that loading the axes costs little beside them.
    #[inline(always)]
    pub fn is_heavy(self) -> bool {
        (Self::CANBERRA.0..=Self::HAVERSINE.0).contains(&self.0)
    }

    /// Whether it starts from the sum of the squared differences.
    #[inline(always)]
    pub fn sums_squares(self) -> bool {
        self.0 <= Self::COSINE.0
    }

    #[inline(always)]
    pub fn counts_bits(self) -> bool {
        (Self::JACCARD.0..=Self::YULE.0).contains(&self.0) | (self == Self::DIFFERING_BITS)
    }

    /// Whether the kind has a slower form for coordinates that [need
    /// rescaling](crate::math::vector::Scalar::needs_rescaling).
    pub fn can_rescale(self) -> bool {
        matches!(
            self,
            Self::EUCLIDEAN | Self::CHEBYSHEV | Self::MINKOWSKI | Self::INNER_PRODUCT
        )
    }

    /// Roughly the instructions that an axis takes.
    pub fn instructions(self) -> f64 {
        match self {
            Self::CANBERRA => 20.0,
            _ if self.is_heavy() => 80.0,
            _ if self.counts_bits() => 8.0,
            Self::BRAY_CURTIS => 4.0,
            Self::INNER_PRODUCT => 1.0,
            _ => 2.0,
        }
    }
}

/// The choices that a loop is compiled for. On the GPU they are load-time constants.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub kind: MetricKind,
    /// The axes that the metric folds over.
    pub axes: u32,
    /// Whether the axes make more than one [run](Variant::SHORTEST_RUN).
    pub is_long: bool,
    /// Whether the axes are enough to [expand](Variant::expands).
    pub is_wide: bool,
    /// Whether any coordinate needs rescaling. If none does, this changes only the speed.
    pub needs_rescaling: bool,
    /// Whether the rows are wrapped into a periodic box, and differences go to the nearest image.
    pub is_periodic: bool,
    /// Whether that box is a cell whose nearest images take a [lattice](crate::math::lattice) to find.
    pub is_skewed: bool,
}

impl Variant {
    /// The axes that are added one after another. With the 32 such runs of a width of 4096, a sum's
    /// relative error is at most 160 roundings.
    pub const SHORTEST_RUN: u32 = 128;

    pub fn new(kind: MetricKind, axes: u32) -> Self {
        Self {
            kind,
            axes,
            is_long: axes > Self::SHORTEST_RUN,
            is_wide: (expansion::NARROWEST..=expansion::WIDEST).contains(&axes),
            needs_rescaling: false,
            is_periodic: false,
            is_skewed: false,
        }
    }

    /// The axes in each of a sum's runs.
    #[inline(always)]
    pub fn run(self) -> u32 {
        Self::SHORTEST_RUN.max(2 << ((self.axes | 1).ilog2() / 2))
    }

    /// The load-time constants, which make a kernel for this one number of axes if it `is_narrow`.
    pub fn constants(self, is_narrow: bool) -> [Setting; 6] {
        let axes = if is_narrow { self.axes } else { 0 };
        [
            constant::METRIC_KIND.set(self.kind.0),
            constant::AXES.set(axes),
            constant::HAS_LONG_ROWS.set(self.is_long),
            constant::HAS_WIDE_ROWS.set(self.is_wide),
            constant::NEEDS_RESCALING.set(self.needs_rescaling),
            constant::IS_PERIODIC.set(u32::from(self.is_periodic) + u32::from(self.is_skewed)),
        ]
    }

    /// The variant that the running kernel was loaded as.
    #[inline(always)]
    pub(crate) fn loaded(run_time_axes: u32) -> Self {
        let axes = loaded!(AXES);
        Self {
            kind: MetricKind(loaded!(METRIC_KIND)),
            axes: if axes == 0 { run_time_axes } else { axes },
            is_long: loaded!(HAS_LONG_ROWS) != 0,
            is_wide: loaded!(HAS_WIDE_ROWS) != 0,
            needs_rescaling: loaded!(NEEDS_RESCALING) != 0,
            is_periodic: loaded!(IS_PERIODIC) != 0,
            is_skewed: loaded!(IS_PERIODIC) > 1,
        }
    }
}
