//! The metrics, their names, and how each is made from a preparation and a kind.

use std::fmt;
use std::str::FromStr;

use tuplewise_gpu::ops::metric::{MetricKind, Preparation};

use crate::base::error::require;
use crate::{Error, Result};

/// How the distance between rows `u` and `v` is measured. All but the last two are those of SciPy's
/// `pdist`, and all parse from and print as its names.
///
/// The boolean metrics take any value but zero for true. In their formulas, `a` counts the columns
/// that are true in both rows, `b` and `c` those true in only the one and only the other, and `d`
/// those true in neither.
///
/// ```
/// use tuplewise::Metric;
///
/// assert_eq!("cityblock".parse::<Metric>()?, Metric::CityBlock);
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// `sqrt(sum (u - v)^2)`.
    #[default]
    Euclidean,
    /// `sum (u - v)^2`.
    SqEuclidean,
    /// `sqrt(sum (u - v)^2 / V)`, with each column's [variance](crate::Distances::variances) `V`.
    SEuclidean,
    /// `sqrt((u - v)' VI (u - v))`, with the [inverse covariance](crate::Distances::inverse_covariance) `VI`.
    Mahalanobis,
    /// `sum |u - v|`.
    CityBlock,
    /// `max |u - v|`.
    Chebyshev,
    /// `(sum |u - v|^p)^(1/p)`, for this `p`, which is above 0 and may be infinite. Its name
    /// leaves out `p`, and parses to `p = 2`.
    Minkowski(f64),
    /// `1 - u.v / (|u| |v|)`, from 0 to 2. NaN for a row of zeros.
    Cosine,
    /// [`Metric::Cosine`] of each row's deviations from its mean. NaN for a constant row.
    Correlation,
    /// `sum |u - v| / (|u| + |v|)`, where 0 / 0 adds 0.
    Canberra,
    /// `sum |u - v| / sum |u + v|`.
    BrayCurtis,
    /// The root of the Jensen-Shannon divergence, in natural logarithms, of the rows scaled to sum to
    /// 1. Infinite for a row of zeros, or one with a negative value.
    JensenShannon,
    /// The share of the columns in which the values differ.
    Hamming,
    /// `(b + c) / (a + b + c)`, or 0 for two rows of zeros.
    Jaccard,
    /// `(b + c) / (2a + b + c)`.
    Dice,
    /// `2(b + c) / (a + d + 2(b + c))`.
    RogersTanimoto,
    /// `(b + c + d) / (a + b + c + d)`.
    RussellRao,
    /// `2(b + c) / (a + 2(b + c))`.
    SokalSneath,
    /// `2bc / (ad + bc)`, or 0 where `bc` is.
    Yule,
    /// The angle between two points on a sphere, each a latitude and then a longitude, in radians.
    Haversine,
    /// `-u.v`, so that the nearest rows are the most similar. It can be negative, and a row is at `-u.u` from itself.
    InnerProduct,
}

const NAMES: [(&str, Metric); 21] = [
    ("euclidean", Metric::Euclidean),
    ("sqeuclidean", Metric::SqEuclidean),
    ("seuclidean", Metric::SEuclidean),
    ("mahalanobis", Metric::Mahalanobis),
    ("cityblock", Metric::CityBlock),
    ("chebyshev", Metric::Chebyshev),
    ("minkowski", Metric::Minkowski(2.0)),
    ("cosine", Metric::Cosine),
    ("correlation", Metric::Correlation),
    ("canberra", Metric::Canberra),
    ("braycurtis", Metric::BrayCurtis),
    ("jensenshannon", Metric::JensenShannon),
    ("hamming", Metric::Hamming),
    ("jaccard", Metric::Jaccard),
    ("dice", Metric::Dice),
    ("rogerstanimoto", Metric::RogersTanimoto),
    ("russellrao", Metric::RussellRao),
    ("sokalsneath", Metric::SokalSneath),
    ("yule", Metric::Yule),
    ("haversine", Metric::Haversine),
    ("inner-product", Metric::InnerProduct),
];

/// What R, scikit-learn and Faiss call some of them, to suggest ours.
const OTHER_NAMES: [(&str, Metric); 8] = [
    ("manhattan", Metric::CityBlock),
    ("l1", Metric::CityBlock),
    ("l2", Metric::Euclidean),
    ("maximum", Metric::Chebyshev),
    ("binary", Metric::Jaccard),
    ("pearson", Metric::Correlation),
    ("tanimoto", Metric::Jaccard),
    ("ip", Metric::InnerProduct),
];

impl Metric {
    /// Every metric, with 2 for Minkowski's `p`.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(_, metric)| metric)
    }

    /// Whether it is a norm of the plain differences, or a power of one.
    pub(crate) fn is_minkowski(self) -> bool {
        matches!(
            self,
            Self::Euclidean
                | Self::SqEuclidean
                | Self::CityBlock
                | Self::Chebyshev
                | Self::Minkowski(_)
        )
    }

    /// How it is computed from packed bits.
    pub(crate) fn kind_for_bits(self) -> Result<MetricKind> {
        match self.recipe() {
            Ok((_, MetricKind::HAMMING)) => Ok(MetricKind::DIFFERING_BITS),
            Ok((Preparation::BITS, kind)) => Ok(kind),
            _ => Err(Self::not_for_bits(self)),
        }
    }

    /// The refusal of packed bits by anything else that measures.
    pub(crate) fn not_for_bits(name: impl fmt::Display) -> Error {
        Error::invalid(format!(
            "{name} does not take packed bits: use hamming, jaccard, dice, rogerstanimoto, russellrao, \
             sokalsneath or yule"
        ))
    }

    /// How it is computed. For [`Metric::Mahalanobis`], that is from whitened rows.
    pub(super) fn recipe(self) -> Result<(Preparation, MetricKind)> {
        /// From here the root of any width rounds to 1.
        const AS_GOOD_AS_INFINITE: f64 = 1e18;

        let plain = |kind| (Preparation::NONE, kind);
        let boolean = |kind| (Preparation::BITS, kind);
        Ok(match self {
            Self::Euclidean | Self::Mahalanobis | Self::Minkowski(2.0) => {
                plain(MetricKind::EUCLIDEAN)
            }
            Self::SqEuclidean => plain(MetricKind::SQUARED),
            Self::SEuclidean => plain(MetricKind::STANDARDISED),
            Self::CityBlock | Self::Minkowski(1.0) => plain(MetricKind::CITY_BLOCK),
            Self::Chebyshev | Self::Minkowski(AS_GOOD_AS_INFINITE..) => {
                plain(MetricKind::CHEBYSHEV)
            }
            Self::Minkowski(p) => {
                require!(p > 0.0, "minkowski's p must be above 0, and is {p}");
                plain(MetricKind::MINKOWSKI)
            }
            Self::Cosine => (Preparation::UNIT, MetricKind::COSINE),
            Self::Correlation => (Preparation::CENTRED, MetricKind::COSINE),
            Self::Canberra => plain(MetricKind::CANBERRA),
            Self::BrayCurtis => plain(MetricKind::BRAY_CURTIS),
            Self::JensenShannon => (Preparation::SHARES, MetricKind::JENSEN_SHANNON),
            Self::Hamming => plain(MetricKind::HAMMING),
            Self::Jaccard => boolean(MetricKind::JACCARD),
            Self::Dice => boolean(MetricKind::DICE),
            Self::RogersTanimoto => boolean(MetricKind::ROGERS_TANIMOTO),
            Self::RussellRao => boolean(MetricKind::RUSSELL_RAO),
            Self::SokalSneath => boolean(MetricKind::SOKAL_SNEATH),
            Self::Yule => boolean(MetricKind::YULE),
            Self::Haversine => (Preparation::SPHERE, MetricKind::HAVERSINE),
            Self::InnerProduct => plain(MetricKind::INNER_PRODUCT),
        })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let is_mine = |(_, metric): &(_, Self)| {
            std::mem::discriminant(metric) == std::mem::discriminant(self)
        };
        let (name, _) = NAMES
            .into_iter()
            .find(is_mine)
            .expect("every metric has a name");
        formatter.pad(name)
    }
}

impl FromStr for Metric {
    type Err = Error;

    /// Ignores letter case, and anything but letters and digits, as in `Bray-Curtis`.
    fn from_str(text: &str) -> Result<Self> {
        let letters = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
        let plain = letters(text).to_lowercase();
        if let Some((_, metric)) = NAMES.into_iter().find(|&(name, _)| letters(name) == plain) {
            return Ok(metric);
        }
        let likeness = |(name, _): &(&str, Self)| (1e6 * strsim::jaro_winkler(name, &plain)) as u32;
        let nearest = NAMES
            .into_iter()
            .chain(OTHER_NAMES)
            .rev()
            .max_by_key(likeness);
        Err(Error::invalid(format!(
            "there is no metric {text:?}; the nearest name is {}",
            nearest.map_or(Self::Euclidean, |(_, metric)| metric)
        )))
    }
}
