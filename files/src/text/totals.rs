//! A sheet's last row of totals.

/// Whether the cell is like `Total`, `TOTALS:`, `Sum of sales`, `Grand total` or pandas' `All`.
#[inline]
pub(super) fn is_total(cell: &[u8]) -> bool {
    let (Some(start), Some(end)) = (cell.first_chunk(), cell.last_chunk()) else {
        return false;
    };
    // Every word of a large file is tested, and nearly all fail on these letters.
    let [start, end] =
        [start, end].map(|pair: &[u8; 2]| pair.map(|byte| byte.to_ascii_lowercase()));
    let could_be = matches!(&start, b"to" | b"su" | b"ge" | b"**")
        || matches!(&end, b"al" | b"l:" | b"ls" | b"s:");
    (could_be && has_a_word_for_total(cell)) || cell == b"All"
}

fn has_a_word_for_total(cell: &[u8]) -> bool {
    const FIRST: [&str; 9] = [
        "total", "totals", "subtotal", "totale", "totaal", "gesamt", "sum", "summe", "suma",
    ];
    let mut words = cell
        .split(|byte| b" :.*".contains(byte))
        .filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default();
    let last = words.next_back().unwrap_or_default();
    let is_among = |word: &[u8], known: &[&str]| {
        known
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    is_among(first, &FIRST) || is_among(last, &["total", "totals"])
}

/// Whether `total`, which is written as `cell`, is the sum of the values that are not NaN. Those have
/// been rounded to so many `bits`.
pub(super) fn is_sum(
    total: f64,
    cell: &[u8],
    values: impl Iterator<Item = f64>,
    bits: u32,
) -> bool {
    let (mut sum, mut magnitude, mut count) = (0.0, 0.0, 1.0);
    for value in values.filter(|value| !value.is_nan()) {
        (sum, magnitude, count) = (sum + value, magnitude + value.abs(), count + 1.0);
    }
    // A sheet adds its exact values, and saves the decimals that it shows.
    let decimals = cell.iter().rev().position(|byte| b".,".contains(byte));
    let shown = decimals.filter(|_| cell.iter().all(|byte| !byte.is_ascii_alphabetic()));
    let shown = shown.map_or(0.0, |decimals| 0.5 * count * 0.1_f64.powi(decimals as i32));
    let rounding = (0.5_f64.powi(bits as i32 - 1) + count * f64::EPSILON) * magnitude;
    (total - sum).abs() <= rounding + shown.min(0.02 * magnitude)
}
