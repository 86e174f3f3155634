//! What holds for every table, on seeded random ones.

use std::io::{Cursor, Read};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tuplewise_files::{Shape, Source};

use crate::arrays::npy;
use crate::writing::written;
use crate::{options, read, rows, source};

fn table(value: impl Strategy<Value = f64> + Clone) -> impl Strategy<Value = Vec<Vec<f64>>> {
    (2..6usize).prop_flat_map(move |width| vec(vec(value.clone(), width), 2..8))
}

fn everyday_number() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![
        (-9..99).prop_map(f64::from),
        (-99_999..99_999).prop_map(|n| f64::from(n) / 100.0)
    ]
}

/// A delimiter and a decimal mark.
fn dialect() -> impl Strategy<Value = (&'static str, &'static str)> {
    select(
        &[
            (",", "."),
            (", ", "."),
            (";", "."),
            (";", ","),
            ("\t", "."),
            ("\t", ","),
            ("   ", "."),
        ][..],
    )
}

fn cells(table: &[Vec<f64>], mark: &str) -> Vec<Vec<String>> {
    table
        .iter()
        .map(|row| {
            row.iter()
                .map(|value| value.to_string().replace('.', mark))
                .collect()
        })
        .collect()
}

fn join(cells: &[Vec<String>], delimiter: &str, end: &str) -> String {
    cells.iter().map(|row| row.join(delimiter) + end).collect()
}

/// `~` stands for the file's decimal mark.
fn awkward_cell() -> impl Strategy<Value = String> {
    prop_oneof![
        8 => "-?[0-9]{1,2}(~[0-9]{1,3})?",
        2 => " ?\"?[0-9](~5)?\"? ?",
        1 => "([01.,~e\"# \t-]|NA|NULL|[?%]|inf|e999|Total|0000000000000000|9007199254740993){0,3}",
    ]
}

const ROW_ENDS: [&str; 8] = ["\n", "\n", "\r\n", "\r", " \n", ",\n", "\t\n", " # x\n"];

struct Trickle(Cursor<String>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(
        table in table(any::<f64>()),
        name in select(&["t.csv", "t.tsv", "t.npy"][..]),
    ) {
        let unlabelled: Vec<_> = table.iter().map(|row| (None, row.as_slice())).collect();
        let shape = Shape::Table(table.len() as u64, table[0].len());
        let file = written(name, shape, &[], &unlabelled);
        prop_assert_eq!(rows(&read(file, "").unwrap().values), table);
    }

    #[test]
    fn every_mixture_of_forms_gives_the_same_table(
        table in table(everyday_number()),
        (delimiter, mark) in dialect(),
        end in select(&["\n", "\r\n", "\r", "\n\n"][..]),
        above in select(&["", "\u{feff}", "# a, b; c\n", "Survey of the field, in May\n\n"][..]),
        (has_header, has_labels) in any::<(bool, bool)>(),
    ) {
        let mut cells = cells(&table, mark);
        if has_header {
            cells.insert(0, (0..table[0].len()).map(|column| format!("c{column}")).collect());
        }
        if has_labels {
            for (row, cells) in cells.iter_mut().enumerate() {
                cells.insert(0, format!("r{row}"));
            }
        }
        let text = above.to_owned() + &join(&cells, delimiter, end);
        let contents = read(&text, if has_labels { "--labels 0" } else { "" });
        let outcome = contents.map(|contents| rows(&contents.values));
        prop_assert_eq!(outcome.map_err(|error| error.to_string()), Ok(table), "{:?}", text);
    }

    #[test]
    fn a_typo_anywhere_is_refused_by_its_place(
        table in table(everyday_number()),
        (delimiter, mark) in dialect(),
        (row, column) in any::<(Index, Index)>(),
    ) {
        let (row, column) = (row.index(table.len()), column.index(table[0].len()));
        let mut cells = cells(&table, mark);
        cells[row][column].push('o');
        let text = join(&cells, delimiter, "\n");
        let message = read(&text, "").unwrap_err().to_string();
        let place = format!("t: line {}, column {column}:", row + 1);
        prop_assert!(message.starts_with(&place), "{text:?}: {message}");
    }

    #[test]
    fn any_text_is_read_or_refused_in_one_line(
        text in "([0-2,,;\t \n\n\r\"#@?.x-]|Total|1,2\n|NA|é){0,30}",
        flags in select(&[
            "", "--header", "--no-header", "--labels 0", "--columns x,1", "--weights 1",
            "--skip 1 --transpose", "--by 0", "--by x,1:",
        ][..]),
    ) {
        let floats = read(&text, flags).map(|contents| contents.notes);
        let typed = source(&text).unwrap().read_typed(&options(flags));
        let numbers = source(&text).unwrap().read_numbers(&options(flags));
        for outcome in [floats, typed.map(|contents| contents.notes), numbers.map(|contents| contents.notes)] {
            for line in outcome.unwrap_or_else(|error| vec![error.to_string()]) {
                prop_assert!(line.starts_with("t: ") && !line.contains(['\n', '\r']));
            }
        }
    }

    /// Past the lines that the guesses look at, a file that arrives a byte at a time never has a
    /// whole row in the buffer, so it takes no shortcut.
    #[test]
    fn the_shortcut_for_plain_rows_changes_nothing(
        (delimiter, mark) in dialect(),
        first in select(&["1", "1.5", "1.500"][..]),
        rows in vec((vec(awkward_cell(), 3), select(&ROW_ENDS[..])), 1..5),
        flags in select(&["", "--labels 0", "--columns 2,1", "--comment %", "--comment none", "--exact", "--labels 2 --weights 0", "--by 1", "--by 2,0 --columns 1"][..]),
        reading in 0..3,
        last in select(&["", "", "word", "NA"][..]),
    ) {
        let first = first.replace('.', mark);
        let usual = [&*first, &first, if last.is_empty() { &first } else { last }].join(delimiter) + "\n";
        let mut text = usual.repeat(202);
        for (cells, end) in rows {
            text += &(cells.join(delimiter).replace('~', mark) + end);
        }
        text += &usual.repeat(6);
        let options = options(&format!("--no-header {flags}"));
        let trickle = Source::from_reader("t", Trickle(Cursor::new(text.clone())));
        let [whole, trickled] = [source(&text), trickle].map(|source| match reading {
            0 => format!("{:?}", source.unwrap().read_floats::<f64>(&options)),
            1 => format!("{:?}", source.unwrap().read_numbers(&options)),
            _ => format!("{:?}", source.unwrap().read_typed(&options)),
        });
        prop_assert!(whole == trickled, "{:?}", &text[202 * usual.len()..]);
    }

    #[test]
    fn a_damaged_array_is_refused_or_stays_within_its_data(
        place in 6..80usize,
        byte in any::<u8>(),
    ) {
        let mut file = npy("'<i2'", "False", "(2, 3)", &[0; 12]);
        file[place] = byte;
        match read(file, "") {
            Ok(contents) => prop_assert!(contents.values.iter().count() <= 12),
            Err(error) => prop_assert!(!error.to_string().contains('\n')),
        }
    }
}
