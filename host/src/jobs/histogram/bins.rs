//! The edges of a histogram, which have passed their checks.

use std::ops::RangeInclusive;

use crate::Result;
use crate::base::error::require;
use crate::base::ratio::Ratio;

/// On one axis.
pub const MOST_BINS: usize = 1 << 20;

/// The ranges of values that a histogram counts: from 1 to 1,048,576 of them, end to end.
///
/// A bin holds its lower edge and not its upper one, except that the last holds both. Of the metrics, only the
/// inner product can have edges below 0.
///
/// ```
/// use tuplewise::Bins;
///
/// assert_eq!(Bins::linear(4, 0.0..=2.0)?.edges(), [0.0, 0.5, 1.0, 1.5, 2.0]);
/// assert_eq!(Bins::linear(10, 0.0..=1.0)?.edges()[3], 0.3);
/// assert_eq!(Bins::logarithmic(2, 1.0..=100.0)?.edges(), [1.0, 10.0, 100.0]);
/// assert!(Bins::from_edges(&[0.0, 2.0, 1.0]).is_err());
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Bins {
    edges: Vec<f64>,
}

impl Bins {
    /// `count` bins of one width. The range is finite. The edges are worked
    /// out exactly from the decimals that its ends print as, and each is rounded once.
    pub fn linear(count: usize, range: RangeInclusive<f64>) -> Result<Self> {
        let [low, high] = decimal_ends(count, &range)?;
        let (start, end) = (&low.top * &high.bottom, &high.top * &low.bottom);
        let (step, top) = (&end - &start, start * count);
        let bottom = low.bottom * high.bottom * count;
        let mut edge = Ratio { top, bottom };
        Self::spaced(count, range, |_| {
            edge.top += &step;
            edge.to_f64()
        })
    }

    /// `count` bins whose edges rise by one ratio. The range is finite, and starts above 0. An edge that
    /// is a rational number, such as a power of ten, is worked out as [linear](Bins::linear) ones are.
    pub fn logarithmic(count: usize, range: RangeInclusive<f64>) -> Result<Self> {
        let (low, high) = (*range.start(), *range.end());
        require!(
            low > 0.0,
            "logarithmic bins must start above 0, and start at {low}"
        );
        let [mut rational, end] = decimal_ends(count, &range)?;
        let (degree, root) = end.over(&rational).highest_root(count);
        let step = (high.log10() - low.log10()) / count as f64;
        Self::spaced(count, range, |number| {
            if number.is_multiple_of(count / degree) {
                rational = rational.times(&root);
                return rational.to_f64();
            }
            10_f64.powf(number as f64 * step + low.log10())
        })
    }

    /// A bin between each edge and the next. They rise strictly, and the first and the last may be infinite.
    pub fn from_edges(edges: &[f64]) -> Result<Self> {
        require!(
            edges.len() >= 2,
            "bins need at least 2 edges, and have {}",
            edges.len()
        );
        check_count(edges.len() - 1)?;
        for (number, &[low, high]) in edges.array_windows().enumerate() {
            require!(
                low < high,
                "the edges must rise, but edge {number} is {low} and the next is {high}"
            );
        }
        Ok(Self {
            edges: edges.to_vec(),
        })
    }

    /// The edges, rising. There is one more than there are bins.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    /// `inner_edge` is called for each edge between the range's ends, in order.
    fn spaced(
        count: usize,
        range: RangeInclusive<f64>,
        inner_edge: impl FnMut(usize) -> f64,
    ) -> Result<Self> {
        let ((low, high), inner) = (range.into_inner(), (1..count).map(inner_edge));
        let edges: Vec<f64> = [low].into_iter().chain(inner).chain([high]).collect();
        require!(
            edges.is_sorted_by(|low, high| low < high),
            "the range {low} to {high} is too narrow for {count} bins: some edges would be equal"
        );
        Ok(Self { edges })
    }
}

fn decimal_ends(count: usize, range: &RangeInclusive<f64>) -> Result<[Ratio; 2]> {
    check_count(count)?;
    let (low, high) = (*range.start(), *range.end());
    require!(
        low < high && low.is_finite() && high.is_finite(),
        "the range of the bins must rise between finite ends, and is {low} to {high}"
    );
    Ok([low, high].map(|end| Ratio::parse(&format!("{end:e}")).expect("the end is finite")))
}

fn check_count(count: usize) -> Result<()> {
    require!(
        (1..=MOST_BINS).contains(&count),
        "the number of bins must be from 1 to {MOST_BINS}, and is {count}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linear_edges_are_their_decimals() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (first, step) = (random.u64(..1 << 40), random.u64(1..1 << 20));
            let (count, exponent) = (random.u64(1..60), random.i32(-300..280));
            let edge = |number| format!("{}e{exponent}", first + number * step).parse();
            let edges: Vec<f64> = (0..=count).map(|number| edge(number).unwrap()).collect();
            let bins = Bins::linear(count as usize, edges[0]..=edges[count as usize]);
            assert_eq!(bins.unwrap().edges(), edges);
        }
        assert_eq!(Bins::linear(3, 0.0..=0.1).unwrap().edges()[1], 1.0 / 30.0);
        let signed = [-0.3, -0.2, -0.1, 0.0, 0.1];
        assert_eq!(Bins::linear(4, -0.3..=0.1).unwrap().edges(), signed);
        // 49 steps of 1/49 fall short of 1.
        assert_eq!(Bins::linear(49, 0.0..=1.0).unwrap().edges()[49], 1.0);
        assert_eq!(Bins::linear(2, 1.0..=4.0).unwrap().edges(), [1.0, 2.5, 4.0]);
    }

    #[test]
    fn logarithmic_edges_have_one_ratio_and_exact_ends() {
        for (count, low, high) in [(7, 0.3, 41.0), (1, 2.0, 3.0), (500, 1e-300, 1e300)] {
            let bins = Bins::logarithmic(count, low..=high).unwrap();
            assert_eq!((bins.edges()[0], bins.edges()[count]), (low, high));
            let ratio = ((high.ln() - low.ln()) / count as f64).exp();
            for [low, high] in bins.edges().array_windows() {
                assert!((high / low / ratio - 1.0).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn logarithmic_edges_that_are_decimals_are_exact() {
        for (parts, edges) in [
            (1, &[0.001, 0.01, 0.1, 1.0, 10.0][..]),
            (5, &[3e-7, 3e-6, 3e-5, 3e-4]),
            (1, &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]),
            (2, &[0.1, 0.15, 0.225, 0.3375]),
        ] {
            let last = edges.len() - 1;
            let bins = Bins::logarithmic(parts * last, edges[0]..=edges[last]).unwrap();
            assert!(bins.edges().iter().step_by(parts).eq(edges), "{bins:?}");
        }
    }

    #[test]
    fn the_extremes_are_allowed() {
        let most = Bins::linear(MOST_BINS, 0.0..=f64::MAX).unwrap();
        assert_eq!(Bins::from_edges(most.edges()).unwrap(), most);
        let open = [0.0, 5e-324, f64::INFINITY];
        assert_eq!(Bins::from_edges(&open).unwrap().edges(), open);
    }

    #[test]
    fn bad_bins_are_refused_with_the_reason() {
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        for (bins, reason) in [
            (Bins::linear(0, 0.0..=1.0), "from 1 to 1048576, and is 0"),
            (Bins::linear(usize::MAX, 0.0..=1.0), "from 1 to 1048576"),
            (Bins::linear(3, -infinity..=1.0), "is -inf to 1"),
            (Bins::linear(3, 1.0..=1.0), "is 1 to 1"),
            (Bins::linear(3, 0.0..=infinity), "finite end"),
            (Bins::linear(3, nan..=1.0), "is NaN to 1"),
            (Bins::linear(9, 1.0..=1.0 + 1e-15), "too narrow"),
            (Bins::logarithmic(3, 0.0..=1.0), "above 0"),
            (Bins::from_edges(&[1.0]), "at least 2 edges"),
            (Bins::from_edges(&[nan, 1.0]), "edge 0 is NaN"),
            (Bins::from_edges(&[0.0, 2.0, 1.0]), "edge 1 is 2"),
            (Bins::from_edges(&[0.0, 0.0]), "must rise"),
            (Bins::from_edges(&[0.0, nan]), "the next is NaN"),
            (Bins::from_edges(&[0.0, infinity, infinity]), "must rise"),
        ] {
            let message = bins.unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
