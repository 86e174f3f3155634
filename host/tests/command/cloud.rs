//! Random points, and the plain arithmetic that the command's tables are compared with.

pub type Point = [f64; 3];

pub const OPEN: Point = [f64::INFINITY; 3];
pub const BOX: Point = [4.0, 5.0, 6.0];

/// Many lie outside [`BOX`]. Coordinates are multiples of 1/64, so that squared distances are exact.
pub fn cloud(count: usize, seed: u64) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut point = || [(); 3].map(|()| f64::from(random.i32(-128..512)) / 64.0);
    (0..count).map(|_| point()).collect()
}

pub fn csv(points: &[Point]) -> String {
    let lines = points.iter().map(|[x, y, z]| format!("{x},{y},{z}\n"));
    lines.collect()
}

/// From the nearest image of `b` to `a`.
pub fn difference(a: Point, b: Point, sides: Point) -> Point {
    [0, 1, 2].map(|axis| match (a[axis] - b[axis], sides[axis]) {
        (plain, f64::INFINITY) => plain,
        (plain, side) => plain - side * (plain / side).round(),
    })
}

pub fn distance(a: Point, b: Point, sides: Point) -> f64 {
    let squares = difference(a, b, sides).map(|along| along * along);
    squares.iter().sum::<f64>().sqrt()
}

/// The pairs i < j, in condensed order.
pub fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(move |i| (i + 1..count).map(move |j| (i, j)))
}

/// The rows of CSV that has only numbers.
pub fn numbers(text: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    text.lines().map(row).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |(found, expected): (&f64, &f64)| {
        (found - expected).abs() <= 1e-10 * expected.abs().max(1.0)
            || (found.is_nan() && expected.is_nan())
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?}, not {expected:?}"
    );
}
