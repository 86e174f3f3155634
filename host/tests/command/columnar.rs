//! Parquet and Arrow as input. `tables/write.py` made the files, and pandas the answers.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, npy};

macro_rules! included {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("tables/", $name)))),*] };
}

/// One table, as each program writes it.
pub const ALIKE: [(&str, &[u8]); 6] = included!(
    "pandas.parquet",
    "pandas.feather",
    "polars.parquet",
    "polars.arrow",
    "duckdb.parquet",
    "pyarrow.arrows"
);
const OTHERS: [(&str, &[u8]); 12] = included!(
    "awkward.parquet",
    "brotli.parquet",
    "categories.parquet",
    "empty.parquet",
    "indexed.parquet",
    "levels.parquet",
    "long.parquet",
    "packed.arrow",
    "packed.parquet",
    "ranged.parquet",
    "replaced.arrows",
    "stale.parquet"
);

impl Folder {
    pub fn with_tables() -> Self {
        let folder = Self::with(&[]);
        for (name, bytes) in ALIKE.into_iter().chain(OTHERS) {
            folder.put(name, bytes);
        }
        folder
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Each line must succeed with this output.
    #[track_caller]
    pub fn assert_prints(&self, cases: &[(&str, &str)]) {
        for (line, out) in cases {
            assert_eq!(self.on_cpu(line).out, *out, "{line}");
        }
    }
}

fn expected() -> Value {
    serde_json::from_str(include_str!("tables/expected.json")).unwrap()
}

#[test]
fn keys_of_every_type_group_as_in_pandas() {
    let (folder, expected) = (Folder::with_tables(), expected());
    for (key, groups) in expected["sums"].as_object().unwrap() {
        let respelled = |group: &Value| {
            let name = match (group[0].as_str(), key.as_str()) {
                (None, _) => json!(null),
                (Some(flag), "open") => json!(u8::from(flag == "True")),
                (Some(price), "price") => json!(price.parse::<f64>().unwrap()),
                (Some(name), _) => json!(name.replace(".250000", ".25")),
            };
            (json!([name]), json!([group[1], group[2]]))
        };
        let mut groups = Vec::from_iter(groups.as_array().unwrap().iter().map(respelled));
        groups.sort_by_key(|(keys, _)| keys[0].is_null());
        let (keys, sums): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
        for (file, _) in ALIKE {
            let line = format!("columns {file} --by {key} --columns items,mass --sorted");
            let report = folder.report(&line);
            assert_eq!(report["keys"], json!(keys), "{line}");
            assert_eq!(report["sum"], json!(sums), "{line}");
        }
    }
}

#[test]
fn distinct_rows_are_those_of_pandas() {
    let folder = Folder::with_tables();
    let rows: Vec<i64> = serde_json::from_value(expected()["distinct"].take()).unwrap();
    for (file, _) in ALIKE {
        folder.on_cpu(&format!("unique {file} --columns day,shop --index i.npy"));
        let shape = format!("({},)", rows.len());
        assert_eq!(folder.read("i.npy"), npy("i8", &shape, &rows), "{file}");
    }
}

#[test]
fn lists_are_coordinates_in_their_own_precision() {
    let (folder, mut expected) = (Folder::with_tables(), expected());
    let points: Vec<[f32; 3]> = serde_json::from_value(expected["v"].take()).unwrap();
    folder.put("v.npy", npy("f4", "(24, 3)", &points));
    for name in ["charge", "run"] {
        let values: Vec<f64> = serde_json::from_value(expected[name].take()).unwrap();
        folder.put(&format!("{name}.npy"), npy("f8", "(24,)", &values));
    }
    for (of_table, of_arrays) in [
        ("distances @", "distances v.npy"),
        (
            "neighbors @ --nearest 2 --batch run",
            "neighbors v.npy --nearest 2 --batch run.npy",
        ),
        (
            "pairs @ --term charge_i*charge_j*r --reduce max",
            "pairs v.npy --term r --weights charge.npy --reduce max --precision f64",
        ),
        (
            "pairs @ --term v_1_i-v_2_j --weights charge",
            "pairs v.npy --term c1_i-c2_j --weights charge.npy",
        ),
    ] {
        let out = folder.on_cpu(of_arrays).out;
        for (file, bytes) in ALIKE {
            folder.put("p.csv", bytes);
            for input in [file, "- --threads 3"] {
                let line = of_table.replace('@', &format!("{input} --columns v"));
                assert_eq!(folder.on_cpu(&line).out, out, "{line}");
            }
        }
    }
}

#[test]
fn a_formula_compares_strings_and_dates() {
    let folder = Folder::with_tables();
    for (file, _) in ALIKE {
        for (key, word) in [("size", "007"), ("shop", "Århus"), ("day", "2000-02-29")] {
            let groups = folder.report(&format!(
                "columns {file} --by {key} --columns run --reduce count"
            ));
            let mut keys = groups["keys"].as_array().unwrap().iter();
            let rows = groups["count"][keys.position(|it| it[0] == word).unwrap()]
                .as_f64()
                .unwrap();
            let term = format!("{key}_i==\"{word}\"&&{key}_i=={key}_j");
            folder.assert_sum(
                &format!("{file} --columns v --term {term}"),
                rows * (rows - 1.0) / 2.0,
            );
        }
    }
    let run = folder.on_cpu("pairs polars.parquet --columns v --term time_i==\"2024-01-02\"");
    assert!(
        run.err.contains("some have \"2024-01-02 03:04:00\"") && !run.err.contains("NaN"),
        "{run:?}"
    );
    folder.put("t.csv", "code,x\n7,0\n07,1\n7,3\n");
    folder.on_cpu("unique t.csv --text code -o t.parquet");
    folder.assert_sum("t.parquet --term r*(code_i==code_j)", 3.0);
}

#[test]
fn an_index_of_pandas_names_the_rows() {
    Folder::with_tables().assert_prints(&[
        ("distances indexed.parquet", "a,b,5\na,c,15\nb,c,10\n"),
        (
            "distances indexed.parquet --labels id",
            "7,8,5\n7,9,15\n8,9,10\n",
        ),
        ("neighbors levels.parquet --within 6", "a/7,b/8\n"),
        (
            "unique indexed.parquet",
            ",id,x,y\na,7,0,0\nb,8,3,4\nc,9,9,12\n",
        ),
        ("columns levels.parquet", "column,sum\nx,12\ny,16\n"),
        (
            "columns levels.parquet --by id --columns x",
            "id,x_sum\n7,0\n8,3\n9,9\n",
        ),
        ("neighbors ranged.parquet --within 4", "50,40\n20,10\n"),
        (
            "unique ranged.parquet --columns id,x",
            "id,x\n50,0\n40,3\n30,9\n20,20\n10,21\n",
        ),
        ("pairs ranged.parquet --term r*(id_i==30)", "sum 23\n"),
        ("unique stale.parquet", "x\n3\n9\n"),
    ]);
}

#[test]
fn strings_of_digits_are_words_without_a_note() {
    let run = Folder::with_tables().on_cpu("product @categories.parquet --columns digits");
    assert_eq!((&*run.out, &*run.err), ("digits\n1\n2\n10\n3\n", ""));
}

#[test]
fn awkward_columns_are_read_as_they_are() {
    let folder = Folder::with_tables();
    folder.assert_prints(&[
        ("unique awkward.parquet --columns word --count", "2\n"),
        ("unique awkward.parquet --columns float --sorted", "float\n0.1\nnan\n\"\"\n"),
        ("columns awkward.parquet --columns gaps --reduce sum,count", "column,sum,count\ngaps_0,4,2\ngaps_1,4,1\n"),
        ("columns awkward.parquet --columns gaps,bits --transpose --reduce count,sum", "count,sum\n2,240\n3,196\n4,7\n"),
        ("unique awkward.parquet --columns bits --transpose", "bits_0,240,192,0\nbits_1,0,3,0\n"),
        ("pairs awkward.parquet --columns gaps --term distance", "sum nan\n"),
        ("distances awkward.parquet --columns bits --bits --metric jaccard --rows :1", "0.6666666666666666\n1\n"),
        ("product @awkward.parquet --columns tenth --repeat 3 --where tenth0+tenth1==tenth2 --count", "3\n"),
        ("product @polars.arrow --columns run --where run==2 --count", "4\n"),
        ("columns categories.parquet --by flag,word --columns v", "flag,word,v_sum\n1,a,1\n,b,2\n0,a,4\n1,b,8\n"),
        ("columns categories.parquet --by none --columns v", "none,v_sum\n,15\n"),
        ("columns categories.parquet --by price --columns v", "price,v_sum\n1.5,9\n2.5,6\n"),
        ("unique replaced.arrows", "word\na\nb\n"),
        ("unique empty.parquet", "shop,mass,v_0,v_1,v_2\n"),
        ("columns empty.parquet --columns mass --reduce count", "column,count\nmass,0\n"),
        ("pairs empty.parquet --columns v --term distance", "sum 0\n"),
    ]);
    let notes = folder.on_cpu("columns duckdb.parquet").err;
    assert!(notes.contains(r#"left out columns "shop", "tags", "size", "day", "time" as"#));

    // A header can start as a file of another kind does.
    folder.put("p.csv", "PAR1,ARROW1\n1,2\n");
    folder.assert_prints(&[("columns -", "column,sum\nPAR1,1\nARROW1,2\n")]);
}

#[test]
fn what_a_job_cannot_take_is_named() {
    let folder = Folder::with_tables();
    folder.put("text.parquet", "1,2\n");
    folder.assert_refuses(
        "distances -o d.parquet",
        1,
        &[
            ("polars.parquet", "column \"shop\" holds text"),
            ("polars.parquet --columns day", "holds dates"),
            (
                "polars.parquet --columns tags",
                "\"tags\" has the unsupported type",
            ),
            (
                "polars.parquet --columns items",
                "would round the integer 9007199254740993",
            ),
            (
                "polars.parquet --columns mass --labels v",
                "\"v\" holds lists",
            ),
            (
                "polars.parquet --columns v --metric v_i",
                "\"v\" holds lists",
            ),
            (
                "awkward.parquet --columns ragged",
                "the first has 2 items and that in row 1 has 1",
            ),
            (
                "awkward.parquet --columns tenth --bits --metric hamming",
                "this is 0.1",
            ),
            ("brotli.parquet", "Brotli"),
            ("text.parquet", "does not start as Parquet"),
        ],
    );
}

#[test]
fn a_file_that_would_outgrow_the_memory_limit_is_refused() {
    let folder = Folder::with_tables();
    for file in ["packed.parquet", "packed.arrow"] {
        folder.assert_refuses(
            &format!("unique {file} -o u.csv"),
            1,
            &[
                ("--columns zero --memory 2M", "unpacking it"),
                ("--columns flag --memory 2M", "unpacking it"),
                ("--columns word --memory 20M", "unpacking it"),
            ],
        );
        // The other columns are not counted, as they are not decoded.
        let line = format!("columns {file} --columns zero --reduce count --memory 2400K");
        folder.assert_prints(&[(&line, "column,count\nzero,300000\n")]);
    }
    // One row is too much, and is not decoded to find its length.
    folder.assert_refuses(
        "pairs long.parquet --term r",
        1,
        &[("--memory 600K --precision f32", "unpacking it")],
    );
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_panic() {
    let (folder, mut random) = (Folder::with(&[]), fastrand::Rng::with_seed(1));
    let line = "unique - --columns 0,2: -o u.parquet";
    for (file, bytes) in ALIKE {
        for length in [9, bytes.len() / 2 + 1, bytes.len() - 1] {
            folder.put("p.csv", &bytes[..length]);
            folder.assert_refuses(line, 1, &[("", "truncated")]);
        }
        let mut refusals = 0;
        for _ in 0..25 {
            let mut bytes = bytes.to_vec();
            for _ in 0..4 {
                let place = random.usize(8..bytes.len());
                bytes[place] = random.u8(..);
            }
            folder.put("p.csv", bytes);
            let run = folder.run(&format!("{line} --memory 64M --device cpu"));
            let is_written = fs::remove_file(folder.0.path().join("u.parquet")).is_ok();
            let is_refused = run.status == 1 && run.err.lines().count() == 1 && !is_written;
            assert!(is_refused || run.status == 0, "{file}: {run:?}");
            refusals += usize::from(is_refused);
        }
        assert!(refusals > 0, "{file}");
    }
}
