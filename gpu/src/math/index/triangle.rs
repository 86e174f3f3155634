use crate::arch::float;

/// The pairs of `0..n` in condensed order: (0, 1), (0, 2), ..., (1, 2), ..., as SciPy's `pdist`.
///
/// Both directions are exact for every `n` whose pair count fits 64 bits, and take constant time.
///
/// ```
/// use tuplewise_gpu::index::Triangle;
///
/// let pairs = Triangle::new(4).unwrap();
/// assert_eq!(pairs.len(), 6);
/// assert_eq!(pairs.pair(3), Some((1, 2)));
/// assert_eq!(pairs.index(1, 2), Some(3));
///
/// assert_eq!(Triangle::with_diagonal(4).unwrap().pair(4), Some((1, 1)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Triangle {
    /// How many values `i` takes. The first has this many pairs, and the last has one.
    rows: u64,
    /// The least `j - i`.
    gap: u64,
}

/// The largest `t` for which `1 + 2 + ... + t` fits 64 bits.
const MOST_ROWS: u64 = 6_074_000_999;

impl Triangle {
    /// The pairs `i < j < n`. `None` if their count overflows, which is for `n > 6_074_001_000`.
    #[inline]
    pub const fn new(n: u64) -> Option<Self> {
        Self::checked(n.saturating_sub(1), 1)
    }

    /// The pairs `i <= j < n`. `None` if their count overflows, which is for `n > 6_074_000_999`.
    #[inline]
    pub const fn with_diagonal(n: u64) -> Option<Self> {
        Self::checked(n, 0)
    }

    /// The number of pairs.
    #[inline]
    pub const fn len(self) -> u64 {
        triangular(self.rows)
    }

    /// Whether there are no pairs.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.rows == 0
    }

    /// The pair `(i, j)` at position `k`, or `None` past the end.
    #[inline]
    pub fn pair(self, k: u64) -> Option<(u64, u64)> {
        let pairs_after = self.len().checked_sub(k)?.checked_sub(1)?;
        let rows_after = triangular_root(pairs_after);
        let last_row = self.rows - 1;
        let last_column = last_row + self.gap;
        Some((
            last_row - rows_after,
            last_column - (pairs_after - triangular(rows_after)),
        ))
    }

    /// The position of `(i, j)`, or `None` if it is not one of the pairs. Order matters.
    #[inline]
    pub const fn index(self, i: u64, j: u64) -> Option<u64> {
        if i >= self.rows || j < i + self.gap || j >= self.rows + self.gap {
            return None;
        }
        Some(self.len() - triangular(self.rows - i) + (j - i - self.gap))
    }

    #[inline]
    const fn checked(rows: u64, gap: u64) -> Option<Self> {
        if rows <= MOST_ROWS {
            Some(Self { rows, gap })
        } else {
            None
        }
    }
}

/// The pairs `i < j < n` whose `i` is below `row`, which is at most `n`. Only the result need fit.
#[inline]
pub(crate) const fn pairs_before(row: u64, n: u64) -> u64 {
    row.wrapping_mul(n).wrapping_sub(triangular(row))
}

/// `t (t + 1) / 2`, halving the even factor first so that nothing overflows on the way.
#[inline]
const fn triangular(t: u64) -> u64 {
    t.div_ceil(2).wrapping_mul(t | 1)
}

/// The largest `t` with `triangular(t) <= count`, for `count < triangular(MOST_ROWS)`.
#[inline]
fn triangular_root(count: u64) -> u64 {
    // The true root of 2 count lies in (t + 0.4, t + 1.5), or is 0. Rounding moves it by about
    // 1e-6 at most, so the estimate is t or t + 1, and one exact comparison settles which.
    let estimate = float::sqrt_f64(2.0 * count as f64) as u64;
    estimate - u64::from(triangular(estimate) > count)
}
