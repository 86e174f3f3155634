//! `--by` with a file of keys.

use crate::{Folder, npy};

#[test]
fn a_step_of_k_means_gives_the_means_of_each_centres_points() {
    let (folder, mut random) = (Folder::with(&[]), fastrand::Rng::with_seed(3));
    let mut draw = |count| Vec::from_iter((0..count).map(|_| [(); 2].map(|()| random.f64())));
    let (points, centres) = (draw(300), draw(12));
    folder.put("points.npy", npy("f8", "(300, 2)", &points));
    folder.put("centres.npy", npy("f8", "(12, 2)", &centres));
    let mut members = vec![Vec::new(); centres.len()];
    for point in &points {
        let distance = |&it: &usize| (point[0] - centres[it][0]).hypot(point[1] - centres[it][1]);
        let nearest = (0..centres.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        members[nearest.unwrap()].push(point);
    }
    for labels in ["labels.npy", "labels.csv", "labels.parquet"] {
        folder.on_cpu(&format!(
            "neighbors points.npy centres.npy --nearest 1 -o {labels}"
        ));
        let report = folder.report(&format!(
            "columns points.npy --by {labels} --reduce mean --sorted"
        ));
        assert_eq!(report["groups"], centres.len());
        for (centre, members) in members.iter().enumerate() {
            assert_eq!(report["keys"][centre][0], centre);
            for axis in 0..2 {
                let mean = members.iter().map(|it| it[axis]).sum::<f64>() / members.len() as f64;
                assert!((report["mean"][centre][axis].as_f64().unwrap() - mean).abs() < 1e-14);
            }
        }
    }
}

#[test]
fn keys_can_be_saved_in_any_form() {
    let folder = Folder::with(&[]);
    for (keys, options, out) in [
        (&b"10\n9\n10\n"[..], "--sorted", "key,c1_sum\n9,4\n10,12\n"),
        (b"10,9,10\n", "", "key,c1_sum\n10,12\n9,4\n"),
        (
            b"kind\n10\n9\n10\n",
            "--sorted",
            "kind,c1_sum\n9,4\n10,12\n",
        ),
        (b"b\na\nc\n", "", "key,c1_sum\nb,0\na,4\nc,12\n"),
        (b"a b\nc\na b\n", "", "key,c1_sum\na b,12\nc,4\n"),
        (
            b"kind\nA 1\nB 1\nA 2\n",
            "",
            "kind,c1_sum\nA 1,0\nB 1,4\nA 2,12\n",
        ),
        (b"kind\nA|1\nB|1\nA|1\n", "", "kind,c1_sum\nA|1,12\nB|1,4\n"),
        (b"x\ns1 7\ns2 8\ns3 7\n", "", "x,c1_sum\n7,12\n8,4\n"),
        (
            b"Sales\n1;a\n1;b\n1;a\n",
            "",
            "key_0,key_1,c1_sum\n1,a,12\n1,b,4\n",
        ),
        (
            b"Title,\n,\na,1\nb,1\na,1\n",
            "",
            "key_0,key_1,c1_sum\na,1,12\nb,1,4\n",
        ),
        (b"\na\nb\na\n", "", "key,c1_sum\na,12\nb,4\n"),
        (b"kind\nb\na\nb\n", "", "kind,c1_sum\nb,12\na,4\n"),
        (b",kind\n0,b\n1,a\n2,b\n", "", "kind,c1_sum\nb,12\na,4\n"),
        (
            b"a,1\na,2\na,1\n",
            "",
            "key_0,key_1,c1_sum\na,1,12\na,2,4\n",
        ),
        (
            b"2.1\n2.10\n2.1\n",
            "--text 0",
            "key,c1_sum\n2.1,12\n2.10,4\n",
        ),
        (
            &npy("i2", "(3,)", &[5_i16, 5, -1]),
            "",
            "key,c1_sum\n5,4\n-1,12\n",
        ),
        (
            &npy("i2", "(1, 3)", &[5_i16, 5, -1]),
            "",
            "key,c1_sum\n5,4\n-1,12\n",
        ),
    ] {
        folder.put("keys", keys);
        let run = folder.on_cpu(&format!("columns p.csv --columns 1 --by keys {options}"));
        assert_eq!(run.out, out, "{}", keys.escape_ascii());
    }
    folder.assert_prints(&[("unique p.csv --by keys", "0,0\n9,12\n")]);

    // Row names do not repeat.
    folder.put("keys", "kind\nA 1\nB 1\nA 1\n");
    folder.assert_prints(&[("unique keys", "kind\nA 1\nB 1\n")]);

    // With no column to read, nothing shows that a header comes again.
    folder.put("t.csv", "shop,open\nOslo,yes\nLima,no\nBern,yes\n");
    folder.assert_prints(&[("columns t.csv --by keys", "kind\nA 1\nB 1\n")]);

    // A column comes before a file of its name.
    folder.put("p.csv", "keys,x\na,1\nb,2\nb,4\n");
    folder.assert_prints(&[("columns p.csv --by keys", "keys,x_sum\na,1\nb,6\n")]);
    folder.put("t.csv", "1\n2\n4\n");
    folder.assert_prints(&[("unique t.csv --by - --count", "3\n")]);
}

#[test]
fn keys_that_do_not_fit_are_refused() {
    let folder = Folder::with(&[("short.csv", "kind\n1\n2\n"), ("k.csv", "1\n1\n2\n")]);
    folder.assert_refuses(
        "columns p.csv",
        1,
        &[
            (
                "--by short.csv",
                "3 rows need as many rows of keys, but this has 2 rows",
            ),
            ("--by absent.npy", "neither a file nor a column"),
        ],
    );
    folder.assert_refuses(
        "columns",
        2,
        &[
            ("p.csv --by k.csv -o k.csv", "would replace the input"),
            ("- --by -", "only once"),
        ],
    );
}

#[test]
fn an_empty_line_among_keys_is_a_missing_one() {
    let folder = Folder::with(&[]);
    for (keys, out) in [
        ("kind\na\n\nb\n", "kind,c1_sum\na,0\n,4\nb,12\n"),
        ("kind\r\n\r\n\r\na\r\n", "kind,c1_sum\n,4\na,12\n"),
        ("kind\r\n\"\"\r\na\r\n\"\"\r\n", "kind,c1_sum\n,12\na,4\n"),
        ("kind\n1\n2\n\n", "kind,c1_sum\n1,0\n2,4\n,12\n"),
        ("\n1\n1\n", "key,c1_sum\n,0\n1,16\n"),
        ("\na\na\n", "key,c1_sum\n,0\na,16\n"),
        ("a,b\nx,y\n,\nx,y\n", "a,b,c1_sum\nx,y,12\n,,4\n"),
        // These have enough keys without it.
        ("a\nb\na\n\n", "key,c1_sum\na,12\nb,4\n"),
        ("kind\n\n1\n2\n1\n", "kind,c1_sum\n1,12\n2,4\n"),
    ] {
        folder.put("keys", keys);
        let run = folder.on_cpu("columns p.csv --columns 1 --by keys");
        assert_eq!(run.out, out, "{keys:?}");
    }

    // Past the lines that the guesses see, rows are read another way.
    let key = |row: usize| ["a", "b", "", "a", "c"][row % 5];
    let lines = String::from_iter((0..20_000).map(|row| format!("{}\n", key(row))));
    folder.put("keys", format!("kind\n{lines}"));
    folder.put("p.csv", "1\n".repeat(20_000));
    folder.assert_prints(&[(
        "columns p.csv --by keys",
        "kind,c0_sum\na,8000\nb,4000\n,4000\nc,4000\n",
    )]);
}

#[test]
fn empty_lines_that_could_shift_the_keys_are_refused() {
    let folder = Folder::with(&[]);
    let (of_keys, of_the_table) = ("could be a header or a key", "has 1 empty row");
    for (table, keys, cause) in [
        ("v\n1\n2\n4\n", "k\na\nb\n\n", of_keys),
        ("v\n1\n2\n4\n", "k\na\n\nb\n\n", of_keys),
        ("v\n1\n2\n4\n", "kind\r\n\r\na\r\n\r\n", of_keys),
        ("v\n1\n2\n4\n", "a\n\na\n\n", of_keys),
        ("v\n1\n2\n\n", "k\na\nb\n\n", of_the_table),
        ("v\n1\n2\n4\n", "k\na\n---\nb\n", of_keys),
        ("v\n1\n\n4\n", "k\n10\n20\n\n", of_the_table),
        ("v,w\n1,1\n,\n4,4\n", "k\n10\n20\n\n", of_the_table),
        ("v\n1\n2\n\n", "k\n\n10\n20\n", of_the_table),
        ("v\n1\n2\n\n", "a\nb\na\n", of_the_table),
        ("v\n1\n\n4\n", "a\nb\nc\n", of_the_table),
        ("v\n1\n\n4\n", "\n10\n20\n", of_the_table),
        ("v\n1\n\n4\n", "k\n10\n20\n30\n", "also has 1 empty row"),
    ] {
        folder.put("p.csv", table);
        folder.put("keys", keys);
        folder.assert_refuses("columns p.csv", 1, &[("--by keys", cause)]);
    }
    for (table, keys, sums) in [
        // The remedy.
        ("v\n1\n2\n4\n", "k\na\nb\n\"\"\n", "a,1\nb,2\n,4\n"),
        ("v\n1\n\"\"\n4\n", "k\n10\n20\n\"\"\n", "10,1\n20,0\n,4\n"),
        // These have one reading.
        ("v\n---\n1\n2\n", "k\na\nb\n", "a,1\nb,2\n"),
        ("v\n1\n2\n\n", "k\n7\n8\n\n", "7,1\n8,2\n"),
        ("v,w\n1,1\n2,2\n\n", "k\na\nb\n\n", "a,1\nb,2\n"),
        ("v\n1\n\n4\n", "k\n10\n20\n", "10,1\n20,4\n"),
        ("v,w\n1,1\n\n4,4\n", "k\na\n\nb\n", "a,1\nb,4\n"),
    ] {
        folder.put("p.csv", table);
        folder.put("keys", keys);
        let run = folder.on_cpu("columns p.csv --columns v --by keys");
        assert_eq!(run.out, format!("k,v_sum\n{sums}"), "{table:?}, {keys:?}");
    }
}

#[test]
fn a_gap_under_a_title_is_no_row() {
    let folder = Folder::with(&[("t.csv", "# May\n\n1\n2\n"), ("k.csv", "k\na\nb\n")]);
    folder.assert_prints(&[("columns t.csv --by k.csv", "k,c0_sum\na,1\nb,2\n")]);
}

#[test]
fn a_header_that_only_the_number_of_lines_decides_is_noted() {
    let folder = Folder::with(&[]);
    for (keys, note) in [
        ("0\n5\n5\n6\n", "as the header"),
        ("kind\na\nb\n", "as a key"),
    ] {
        folder.put("keys", keys);
        let run = folder.on_cpu("columns p.csv --by keys");
        assert!(
            run.err
                .contains(&format!("keys: took the first line {note}")),
            "{run:?}"
        );
    }
    folder.put("keys", "7\n5\n5\n6\n");
    folder.assert_refuses("columns p.csv", 1, &[("--by keys", "this has 4 rows")]);
}
