//! Cuts a range of a product's rows into numbered tiles, each of consecutive rows.

use core::ops::Range;

/// Some whole groups, or part of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub first_row: u64,
    pub groups: u32,
    /// The rows that it has of each group.
    pub length: u32,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// The end of the group that the rows start in, the whole groups, and the start of the last.
    spans: [Span; 3],
    pub rows_in_a_group: u64,
    most_rows: u64,
}

/// Consecutive groups, or part of one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Span {
    first_row: u64,
    groups: u64,
    length: u64,
    tiles: u64,
}

impl Tiling {
    /// A row's place in a tile must be exact in an `f32`, with room for the lanes past the last.
    pub const MOST_ROWS: u64 = 1 << 22;

    /// Tiles of up to `most_rows`. Neither that nor `rows_in_a_group` is zero.
    pub fn new(rows: Range<u64>, rows_in_a_group: u64, most_rows: u64) -> Self {
        debug_assert!(most_rows <= Self::MOST_ROWS);
        let span = |first_row, groups: u64, length: u64| Span {
            first_row,
            groups,
            length,
            tiles: match length {
                0 => 0,
                _ if length <= most_rows => groups.div_ceil(most_rows / length),
                _ => groups * length.div_ceil(most_rows),
            },
        };
        let whole_start = rows.start.checked_next_multiple_of(rows_in_a_group);
        let whole_start = whole_start.unwrap_or(u64::MAX).min(rows.end);
        let groups = (rows.end - whole_start) / rows_in_a_group;
        let whole_end = whole_start + groups * rows_in_a_group;
        Self {
            spans: [
                span(rows.start, 1, whole_start - rows.start),
                span(whole_start, groups, rows_in_a_group),
                span(whole_end, 1, rows.end - whole_end),
            ],
            rows_in_a_group,
            most_rows,
        }
    }

    pub fn tile_count(&self) -> u64 {
        self.spans.iter().map(|span| span.tiles).sum()
    }

    pub fn most_rows(&self) -> u64 {
        self.most_rows
    }

    /// The place of a tile's first row in its group, unless groups are too long for the rows' places to
    /// be counted in 32 bits. A fast cell follows from that place alone.
    #[inline(always)]
    pub fn start_in_group(&self, tile: Tile) -> Option<u32> {
        (self.rows_in_a_group <= 1 << 31)
            .then(|| (tile.first_row % self.rows_in_a_group.max(1)) as u32)
    }

    /// The tile with this number, which is below [`Tiling::tile_count`].
    #[inline(always)]
    pub fn tile(&self, number: u64) -> Tile {
        let [head, body, tail] = self.spans;
        let (span, number) = if number < head.tiles {
            (head, number)
        } else if number - head.tiles < body.tiles {
            (body, number - head.tiles)
        } else {
            (tail, number - head.tiles - body.tiles)
        };
        if span.length <= self.most_rows {
            let in_a_tile = u64::from(self.most_rows as u32 / (span.length as u32).max(1));
            let first = number * in_a_tile;
            Tile {
                first_row: span.first_row + first * span.length,
                groups: in_a_tile.min(span.groups - first) as u32,
                length: span.length as u32,
            }
        } else {
            let parts = span.length.div_ceil(self.most_rows.max(1)).max(1);
            let (group, start) = (number / parts, number % parts * self.most_rows);
            Tile {
                first_row: span.first_row + group * span.length + start,
                groups: 1,
                length: self.most_rows.min(span.length - start) as u32,
            }
        }
    }
}
