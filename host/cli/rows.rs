//! `--rows`.

use std::ops::Bound;
use std::str::FromStr;

/// A half-open range of rows.
#[derive(Clone, Copy, Default)]
pub struct Rows<N> {
    pub start: N,
    /// `None` for the last row's end.
    pub end: Option<N>,
}

impl<N> Rows<N> {
    pub fn bounds(self) -> (Bound<N>, Bound<N>) {
        let end = self.end.map_or(Bound::Unbounded, Bound::Excluded);
        (Bound::Included(self.start), end)
    }
}

impl<N: FromStr + Default + Copy + Ord> FromStr for Rows<N> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose().ok();
        let rows = text.split_once(':').and_then(|(start, end)| {
            Some(Self {
                start: number(start.trim())?.unwrap_or_default(),
                end: number(end.trim())?,
            })
        });
        rows.filter(|rows| rows.end.is_none_or(|end| rows.start <= end))
            .ok_or("expected a first row and an end that is not before it, such as 0:100 or 100:")
    }
}
