//! Counts the positions of a sliding puzzle by their distance from the solved one. A position is a row
//! with a cell for each square, so the width is known only at run time: `states 2 4` has 8.

use tuplewise::{Device, Table};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sides = std::env::args().skip(1).map(|side| side.parse());
    let (rows, columns): (usize, usize) = match sides.collect::<Result<Vec<_>, _>>()?[..] {
        [] => (3, 3),
        [rows @ 1..=10, columns @ 1..=10] if rows * columns <= 10 => (rows, columns),
        _ => return Err("give the numbers of rows and of columns, for up to 10 squares".into()),
    };
    let squares = rows * columns;
    let device = Device::auto();

    // A move leads one step out or one step back, so only the level before can repeat.
    let (mut before, mut level) = (Vec::<u8>::new(), Vec::from_iter(0..squares as u8));
    let (mut moves, mut total) = (0, 0);
    while !level.is_empty() {
        println!("{moves:>2} moves: {}", level.len() / squares);
        (moves, total) = (moves + 1, total + level.len() / squares);

        let known = before.len() / squares;
        let mut reached = before;
        for position in level.chunks(squares) {
            let gap = position.iter().position(|&tile| tile == 0).unwrap_or(0);
            let steps = |to: usize| {
                (to / columns).abs_diff(gap / columns) + (to % columns).abs_diff(gap % columns)
            };
            for to in (0..squares).filter(|&to| steps(to) == 1) {
                let start = reached.len();
                reached.extend(position);
                reached.swap(start + gap, start + to);
            }
        }
        // In the order of first occurrence, the known positions come first.
        let distinct = device.unique(Table::from_rows(&reached, squares)?).run()?;
        (before, level) = (level, distinct.rows.into_vec()?.split_off(known * squares));
    }
    println!("{total} positions");
    Ok(())
}
