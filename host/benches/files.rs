//! The `files` workloads: reading and writing whole tables, with the file in the system's cache.
//! `cargo xtask bench files` runs them beside pandas and NumPy.

mod support;

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use criterion::Criterion;
use support::{Comparison, input_path, workload};
use tuplewise_files::{Destination, Options, Shape, Source, TableWriter};

const ROWS: usize = 10_000_000;
/// For the other spellings and shapes, which show that none falls off a cliff.
const FEWER_ROWS: usize = 1_000_000;

/// A way to write numbers as text.
struct Dialect {
    name: &'static str,
    delimiter: &'static str,
    decimal_mark: &'static str,
    spell: fn(f64) -> String,
}

const SHORTEST: Dialect = Dialect {
    name: "csv",
    delimiter: ",",
    decimal_mark: ".",
    spell: |value| value.to_string(),
};

const OTHER_DIALECTS: [Dialect; 5] = [
    Dialect {
        name: "rounded",
        spell: |value| format!("{value:.3}"),
        ..SHORTEST
    },
    Dialect {
        name: "integers",
        spell: |value| format!("{value:.0}"),
        ..SHORTEST
    },
    Dialect {
        name: "quoted",
        spell: |value| format!("\"{value:.3}\""),
        ..SHORTEST
    },
    Dialect {
        name: "semicolons",
        delimiter: ";",
        decimal_mark: ",",
        spell: |value| format!("{value:.3}"),
    },
    Dialect {
        name: "aligned",
        delimiter: " ",
        decimal_mark: ".",
        spell: |value| format!("{value:11.4}"),
    },
];

fn main() {
    // As the command does.
    tuplewise_files::set_page_advice(tuplewise::internal::advise_huge_pages);
    let criterion = &mut support::criterion();
    read_text(criterion, &SHORTEST, (ROWS, 3));
    read_text(criterion, &SHORTEST, (FEWER_ROWS / 100, 300));
    for dialect in &OTHER_DIALECTS {
        read_text(criterion, dialect, (FEWER_ROWS, 3));
    }
    read_npy(criterion, (ROWS, 3));
    write_csv(criterion, (FEWER_ROWS, 3));
    criterion.final_summary();
}

fn read_text(criterion: &mut Criterion, dialect: &Dialect, (rows, width): (usize, usize)) {
    let name = format!("read-{}-{rows}x{width}", dialect.name);
    workload(criterion, "files", &name, || {
        let path = input_path(&name);
        let mut file = BufWriter::new(File::create(&path).unwrap());
        for row in uniform(rows * width).chunks(width) {
            let cells: Vec<String> = row.iter().copied().map(dialect.spell).collect();
            let line = cells.join(dialect.delimiter);
            writeln!(file, "{}", line.replace('.', dialect.decimal_mark)).unwrap();
        }
        file.flush().unwrap();
        let options = [dialect.delimiter, dialect.decimal_mark];
        let comparison = peer("pandas.read_csv", &path, &options);
        (move || sum_of(&path), comparison)
    });
}

fn read_npy(criterion: &mut Criterion, (rows, width): (usize, usize)) {
    let name = format!("read-npy-{rows}x{width}");
    workload(criterion, "files", &name, || {
        let path = input_path(&format!("{name}.npy"));
        write(&path, &uniform(rows * width), width);
        let comparison = peer("numpy.load", &path, &[]);
        (move || sum_of(&path), comparison)
    });
}

/// The answer is the sum of the file's last row, so checking it takes no time worth counting.
fn write_csv(criterion: &mut Criterion, (rows, width): (usize, usize)) {
    let name = format!("write-csv-{rows}x{width}");
    workload(criterion, "files", &name, || {
        let values = uniform(rows * width);
        let [input, output] = ["npy", "csv"].map(|end| input_path(&format!("{name}.{end}")));
        write(&input, &values, width);
        let call = move || {
            write(&output, &values, width);
            sum_of_last_row(&output)
        };
        (call, peer("numpy.savetxt", &input, &[]))
    });
}

fn peer(name: &'static str, path: &Path, options: &[&str]) -> Comparison {
    let script = ["files.py", name, path.to_str().unwrap()];
    let script = script.iter().chain(options).map(|&word| word.into());
    Comparison {
        tolerance: 1e-10,
        peers: vec![(name, script.collect())],
        ..Comparison::default()
    }
}

/// Reads the file with every guess left to the reader. Adding the values touches a mapped file.
fn sum_of(path: &Path) -> f64 {
    let contents = Source::open(path)
        .unwrap()
        .read_floats::<f64>(&Options::default());
    let matrix = contents.unwrap().values;
    // Several running sums, as NumPy keeps, or the additions would wait on one another.
    let mut sums = [0.0; 8];
    for values in matrix.values().chunks(sums.len()) {
        sums.iter_mut()
            .zip(values)
            .for_each(|(sum, value)| *sum += value);
    }
    sums.iter().sum()
}

fn sum_of_last_row(path: &Path) -> f64 {
    let mut file = File::open(path).unwrap();
    file.seek(SeekFrom::End(-1000)).unwrap();
    let end = std::io::read_to_string(file).unwrap();
    let cells = end.lines().last().unwrap().split(',');
    cells.map(|cell| cell.parse::<f64>().unwrap()).sum()
}

fn write(path: &Path, values: &[f64], width: usize) {
    let destination = Destination::new(path.into()).unwrap();
    let shape = Shape::Table((values.len() / width) as u64, width);
    let mut writer = TableWriter::create(&destination, shape, None).unwrap();
    for row in values.chunks(width) {
        writer.write_row(None, row).unwrap();
    }
    writer.finish().unwrap();
}

/// Seeded values from 0 to 1000.
fn uniform(count: usize) -> Vec<f64> {
    let values = support::uniform::<f64>(count).into_iter();
    values.map(|value| 1000.0 * value).collect()
}
