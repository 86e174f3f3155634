//! Finds the lines of a text that nearly repeat each other, by the cosine of their embeddings.
//!
//! ```sh
//! cargo run --release --example near_duplicates -- FILE
//! ```
//!
//! With no file it makes 20,000 lines, of which one in a hundred is an earlier one with a letter changed. The embedding
//! here counts runs of three letters. A language model's would go to `neighbors` in the same way.

use std::collections::BTreeMap;
use std::error::Error;

use tuplewise::{Device, Metric, Table};

const WIDTH: usize = 256;
/// One less the cosine.
const RADIUS: f64 = 0.15;

fn main() -> Result<(), Box<dyn Error>> {
    let lines = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read_to_string(path)?
            .lines()
            .map(String::from)
            .collect(),
        None => made_up_lines(20_000),
    };
    let embeddings = Vec::from_iter(lines.iter().flat_map(|line| embed(line)));
    let device = Device::auto();
    let search = device.neighbors(Table::from_rows(&embeddings, WIDTH)?, Metric::Cosine);

    // Pairs come by their first line, so each line joins the group of the earliest that it repeats.
    let mut originals = Vec::from_iter(0..lines.len());
    search.stream_within(RADIUS, |block| {
        for [first, second] in block.pairs {
            originals[second] = originals[second].min(originals[first]);
        }
        Ok::<_, tuplewise::Error>(())
    })?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (line, &original) in originals
        .iter()
        .enumerate()
        .filter(|(line, original)| line != *original)
    {
        groups.entry(original).or_default().push(line);
    }

    let repeats: usize = groups.values().map(Vec::len).sum();
    println!(
        "{repeats} of {} lines nearly repeat an earlier one",
        lines.len()
    );
    for (&original, repeats) in groups.iter().take(3) {
        println!();
        for line in [original, repeats[0]] {
            println!("{:6}: {}", line + 1, lines[line]);
        }
    }
    Ok(())
}

/// Each run of three letters adds 1 or -1 to an axis. A shorter line is all zeros, and so is near nothing.
fn embed(line: &str) -> [f32; WIDTH] {
    let mut embedding = [0.0; WIDTH];
    for run in line.to_lowercase().as_bytes().windows(3) {
        let mut hash =
            fastrand::Rng::with_seed(u32::from_le_bytes([run[0], run[1], run[2], 0]).into());
        embedding[hash.usize(..WIDTH)] += if hash.bool() { 1.0 } else { -1.0 };
    }
    embedding
}

fn made_up_lines(count: usize) -> Vec<String> {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(1), Vec::<String>::new());
    for number in 0..count {
        if number % 100 == 99 {
            let (mut line, place) = (lines[random.usize(..number)].clone(), random.usize(..60));
            line.replace_range(place..=place, "?");
            lines.push(line);
        } else {
            let letter = |place| {
                if place % 6 == 5 {
                    ' '
                } else {
                    random.lowercase()
                }
            };
            lines.push((0..65).map(letter).collect());
        }
    }
    lines
}
