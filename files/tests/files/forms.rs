//! Text files that give the clean file's table.

use crate::{assert_refused, read, rows, texts};

const TABLE: [[f64; 2]; 3] = [[0.5, -1.0], [3.0, 4.25], [9.0, 12.0]];

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let describe = |&(text, flags): &(&str, &str)| match read(text, flags) {
        Ok(contents) if rows(&contents.values) == TABLE => None,
        other => Some(format!(
            "{text:?} {flags}: {:?}",
            other.map(|contents| rows(&contents.values))
        )),
    };
    let wrong: Vec<String> = cases.iter().filter_map(describe).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn notes(text: &str, flags: &str) -> String {
    read(text, flags).unwrap().notes.join("\n")
}

#[test]
fn delimiters() {
    check(&[
        ("0.5,-1\n3,4.25\n9,12\n", ""),
        ("0.5, -1\n3, 4.25\n9, 12", ""),
        ("0.5;-1\n3;4.25\n9;12\n", ""),
        ("0.5\t-1\n3\t4.25\n9\t12\n", ""),
        ("0.5|-1\n3|4.25\n9|12\n", ""),
        ("  0.5   -1\n  3   4.25 \n  9     12\n", ""),
        ("0.5 \t-1\n3 4.25\n\t9\t12\n", ""),
        ("0.5\t\t-1\n3\t4.25\n9\t\t\t12\n", ""),
        ("0.5,\t-1\n3,\t4.25\n9,\t12\n", ""),
        ("0.5,-1,\n3,4.25,\n9,12,\n", ""),
        ("x,y\n0.5,-1,\n3,4.25,\n9,12\n", ""),
        ("0.5:-1\n3:4.25\n9:12\n", "--delimiter :"),
        ("Site 1,0.5,-1\nSite 2,3,4.25\nSite 3,9,12\n", "--labels 0"),
        ("a;b,0.5,-1\nc;d,3,4.25\ne;f,9,12\n", "--labels 0"),
        (
            "Oslo, NO\t0.5\t-1\nRome, IT\t3\t4.25\nLima, PE\t9\t12\n",
            "--labels 0",
        ),
    ]);
}

#[test]
fn a_quote_that_only_another_delimiter_would_open() {
    check(&[
        ("x,\"y;\"\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("x;\"y\t\"\n0.5;-1\n3;4.25\n9;12\n", ""),
    ]);
}

#[test]
fn a_quoted_cell_counts_as_one_row_however_many_its_lines() {
    let label = format!("\"{}\"", "say \"\"a\"\"\n".repeat(300));
    let text = format!("0.5,-1,{label}\n3,4.25,b\n9,12,c\n");
    check(&[
        (&text, "--labels 2"),
        (&text.replace(',', ":"), "--labels 2 --delimiter :"),
    ]);
}

#[test]
fn spellings_of_numbers() {
    check(&[
        ("0,5;-1\n3;4,25\n9;12\n", ""),
        ("0,5\t-1,0\n3,0\t4,25\n9,0\t12,0\n", ""),
        ("0,5 -1,0\n3,0 4,25\n9,0 12,0\n", ""),
        ("\"0,5\",-1\n3,\"4,25\"\n9,12\n", ""),
        ("\"0,5\",-1\n3,\"4,25\"\n9,12\n", "--decimal ,"),
        (".5,-1.\n+3,425E-2\n9.000,1.2e+01\n", ""),
        ("5.0D-01 \u{2212}1\n3 4.25\n9 1.2d1\n", ""),
    ]);
    let column = |text, flags| read(text, flags).unwrap().values.iter().collect::<Vec<_>>();
    assert_eq!(column("1,250\n2,500\n", "--decimal ,"), [1.25, 2.5]);
    assert_eq!(column("1,250;2,500\n", ""), [1.25, 2.5]);
    assert_eq!(
        format!("{:?}", column("NA,nan,1\n#N/A,Inf,-inf\n", "")),
        "[NaN, NaN, 1.0, NaN, inf, -inf]"
    );
}

#[test]
fn line_ends_quotes_comments_and_empty_rows() {
    check(&[
        ("x,y\r\n0.5,-1\r\n3,4.25\r\n9,12\r\n", ""),
        ("x,y\r0.5,-1\r3,4.25\r9,12\r", ""),
        ("x,y\r\r\n0.5,-1\r\r\n3,4.25\r\r\n9,12\r\r\n", ""),
        ("\u{feff}0.5,-1\n3,4.25\n9,12\n", ""),
        ("\"x\",\"y\"\n\"0.5\",\"-1\"\n\"3\", \"4.25\"\n9,12\n", ""),
        (
            "0.5, -1, \"a,b\"\n3, 4.25, \"c, d\"\n9, 12, e\n",
            "--labels 2",
        ),
        ("a, \"0,5\", -1\nb, 3, \"4,25\"\nc, 9, 12\n", "--labels 0"),
        (
            "a, -1, \"0,5\"\nb, \"4,25\" , 3\nc, 12, 9\n",
            "--decimal , --columns 2,1",
        ),
        ("0.5 -1# first\n3 4.25\t# 2nd\n9 12 #last\n", ""),
        ("\n\n0.5,-1\n  \n3,4.25\n,\n9,12\n,,,\n\n", ""),
        (
            "# it's \"quoted\n0.5,-1\n  # 7,7\n3,4.25 # a remark, or two\n9,12\n#",
            "",
        ),
        (
            "\"a\n#b\",0.5,-1\n\"c,\"\"d\"\"\",3,4.25\nrun 1 #2,9,12\n",
            "--labels 0",
        ),
    ]);
}

#[test]
fn utf16_keeps_pairs_across_blocks_and_replaces_what_is_no_character() {
    let long = "\u{1f600}".repeat(40_000);
    // The pairs start at even places, and then at odd ones.
    for label in [long.clone(), format!("a{long}")] {
        for (end, shown) in [
            (&b""[..], ""),
            (b"\x00\xdcz\0", "\u{fffd}z"),
            (b"\x00\xd8", "\u{fffd}"),
            (b"\x00\xd8z", "\u{fffd}"),
            (b"z", "\u{fffd}"),
        ] {
            let text = format!("\u{feff}x,name\n1,{label}");
            let mut bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            bytes.extend(end);
            let labels = read(bytes, "--labels name").unwrap().labels;
            assert!(
                texts(labels.as_ref()) == [format!("{label}{shown}")],
                "{end:?}"
            );
        }
    }
}

#[test]
fn utf16_in_both_byte_orders() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = "\u{feff}é\tY\r\n0.5\t-1\r\n3\t4.25\r\n9\t12\r\n";
        let bytes: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(rows(&read(bytes, "--columns É,y").unwrap().values), TABLE);
    }
}

#[test]
fn titles() {
    check(&[
        ("Survey\nx,y\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("Survey\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("Survey,\n,\nx,y\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("Survey of May, second run\nx,y\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("Version,2\nUnits,m\n\nx,y\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("2024,\nx,y\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("My points\nx y\n0.5 -1\n3 4.25\n9 12\n", ""),
        ("Results of run 5\n0.5 -1\n3 4.25\n9 12\n", ""),
        ("\"Survey\nx,y\n0.5,-1\n3,4.25\n9,12\n", "--skip 1"),
        ("sep=;\nx;y\n0,5;-1\n3;4,25\n9;12\n", ""),
        ("3\n\nO 0.5 -1\nH 3 4.25\nH 9 12\n", "--skip 2 --labels 0"),
    ]);
    assert_eq!(
        notes("Survey\nof May\n\nx,y\n1,2\n", ""),
        "t: skipped 2 lines (from line 1) as a title; --skip sets the number of lines above the table\n\
         t: took line 4 as the header (\"x\", \"y\"); pass --no-header if it is data"
    );
    assert_eq!(notes("Survey\nx,y\n1,2\n", "--skip 1 --header"), "");
}

#[test]
fn columns_by_name_number_and_range() {
    let text = "Name,X,note,Y,Charge\na,0.5,?,-1,1\nb,3,,4.25,-1\nc,9,2o,12,2\n";
    check(&[
        (text, "--columns x,y"),
        (text, "--columns 1,3"),
        (text, "--columns 1:2,3: --weights charge"),
        ("y,x\n-1,0.5\n4.25,3\n12,9\n", "--columns x,y"),
        ("x,X\n-1,0.5\n4.25,3\n12,9\n", "--columns X,x"),
        (
            "land,2020,2021\na,0.5,-1\nb,3,4.25\nc,9,12\n",
            "--columns 2020,2021",
        ),
        ("# x y\n0.5 -1\n3 4.25\n9 12\n", "--columns x,y"),
        ("x,q,y\n0.5,7,-1\n3,7,4.25\n9,7,12\n", "--weights q"),
        ("Na,Cl\n0.5,-1\n3,4.25\n9,12\n", ""),
        ("x,y,remark\n0.5,-1,\n3,4.25,\n9,12,\n", "--columns :2"),
    ]);
    let contents = read(text, "--columns y,x --labels name --weights 4").unwrap();
    assert_eq!(texts(contents.names.as_ref()), ["Y", "X"]);
    assert_eq!(texts(contents.labels.as_ref()), ["a", "b", "c"]);
    assert_eq!(contents.weights.unwrap(), [1.0, -1.0, 2.0]);
}

#[test]
fn row_names_from_pandas_and_r() {
    let cases = [
        (",x,y\n0,0.5,-1\n1,3,4.25\n2,9,12\n", ["0", "1", "2"]),
        (",0,1\n7,0.5,-1\n2,3,4.25\n5,9,12\n", ["7", "2", "5"]),
        (
            "\t6\t12\na\t0.5\t-1\nb\t3\t4.25\nc\t9\t12\n",
            ["a", "b", "c"],
        ),
        (
            "Unnamed: 0,x,y\n0,0.5,-1\n1,3,4.25\n2,9,12\n",
            ["0", "1", "2"],
        ),
        (
            "\"\",\"x\",\"y\"\n\"1\",0.5,-1\n\"2\",3,4.25\n\"3\",9,12\n",
            ["1", "2", "3"],
        ),
        (
            "\"x\" \"y\"\n\"a b\" 0.5 -1\n\"c\" 3 4.25\n\"d\" 9 12\n",
            ["a b", "c", "d"],
        ),
        (
            "\"x\" \"y\"\n\"7\" 0.5 -1\n\"2\" 3 4.25\n\"5\" 9 12\n",
            ["7", "2", "5"],
        ),
        ("x\ty\n1\t0.5\t-1\n2\t3\t4.25\n3\t9\t12\n", ["1", "2", "3"]),
        ("x,y\n7,0.5,-1\n2,3,4.25\n5,9,12\n", ["7", "2", "5"]),
    ];
    for (text, labels) in cases {
        check(&[(text, "")]);
        assert_eq!(
            texts(read(text, "").unwrap().labels.as_ref()),
            labels,
            "{text:?}"
        );
        assert!(
            notes(text, "").contains("took column 0 as row names"),
            "{text:?}"
        );
    }
    check(&[
        ("6 12\na 0.5 -1\nb 3 4.25\nc 9 12\n", "--header"),
        (",,x,y\n1,5,0.5,-1\n1,6,3,4.25\n2,5,9,12\n", ""),
        (",Unnamed: 0,x,y\n0,0,0.5,-1\n1,1,3,4.25\n2,2,9,12\n", ""),
        ("#,x,y\n1,0.5,-1\n2,3,4.25\n3,9,12\n", ""),
    ]);
}

#[test]
fn transposing_exchanges_names_and_labels() {
    let contents = read(
        "gene,a,b,c\ng1,0.5,3,9\ng2,-1,4.25,12\n",
        "--labels gene --transpose",
    )
    .unwrap();
    assert_eq!(rows(&contents.values), TABLE);
    assert_eq!(texts(contents.labels.as_ref()), ["a", "b", "c"]);
    assert_eq!(texts(contents.names.as_ref()), ["g1", "g2"]);
}

#[test]
fn a_guess_that_cannot_be_sure_says_what_settles_it() {
    #[rustfmt::skip]
    let cases = [
        ("0,1,2\n0.5,3,9\n", "", "pass --header"),
        ("0\n0.5\n3\n", "", "pass --header"),
        ("gene,0,6,12\ng1,5,3,9\n", "--labels 0", "pass --header"),
        ("land,2024\na,1\nb,3\n", "--labels 0", "pass --header"),
        ("#k,v\na,1\nb,2\n", "--header --labels 0", "leave out --header"),
        ("2023,2024\n0.5,3\n1,4.5\n", "", "pass --header"),
        ("\"0\",\"6\",\"12\"\n5,3,9\n", "", "pass --header"),
        ("# x y\n1 2\n3 4\n", "--header", "leave out --header"),
        ("0,0.5\n1,3\n2,9\n3,7\n", "", "pass --labels 0"),
        ("t,x\n1,0.5\n2,3\n3,9\n4,7\n", "", "pass --labels 0"),
        ("1,,3\n4,,6\n", "", "empty cells of 2 rows (from line 1) as NaN"),
        ("1.234;5\n12.500;6\n", "", "line 1: took the point in"),
        ("1\n---\n2\n", "", "skipped 1 rule (line 2)"),
        ("x,y,\n1,2,0\n3,4,1\n", "", "column 2 has no name"),
        ("x,y\n", "", "no rows below the header"),
        ("#a,2,1\nb,3,4\n", "--columns 1:", "took 1 line (line 1) as data"),
        (",0,1,2\na,5,3,9\n", "--columns 1,2", "the column named \"1\" is number 2"),
        ("a,2,1\n#b,3,4\nc,5,6\n", "--labels 0", "pass --comment '#'"),
        ("a,2,1\nb,3,4\nTotal,5,6\n", "--columns 1:", "labelled as totals as data"),
    ];
    for (text, flags, part) in cases {
        assert!(
            notes(text, flags).contains(part),
            "{text:?}: {}",
            notes(text, flags)
        );
    }
    check(&[
        ("0,1\n0.5,-1\n3,4.25\n9,12\n", "--header"),
        ("gene,0,6\na,0.5,-1\nb,3,4.25\nc,9,12\n", "--labels gene"),
    ]);
}

#[test]
fn a_plain_table_of_numbers_has_no_notes() {
    for (text, flags) in [
        ("0,0\n3,4\n", ""),
        ("1,2,3\n4,5,6\n", ""),
        ("0\n1\n2\n3\n4\n", ""),
        ("0.1,0.2\n0.5,0.3\n", ""),
        ("1.234;5.1\n", ""),
        ("1.234;5\n", "--decimal ."),
        ("0,0.5\n1,3\n2,9\n3,7\n", "--columns 0:"),
    ] {
        assert_eq!(notes(text, flags), "", "{text:?}");
    }
}

#[test]
fn thousands_separators_that_cannot_be_decimal_marks() {
    for (text, flags) in [
        ("\"1,500.25\",\"-2,000,000\",7\n", ""),
        ("1.500,25;-2.000.000;7\n", ""),
        ("1\u{202f}500,25;\u{2212}2\u{a0}000\u{a0}000;7\n", ""),
        ("1'500.25;-2'000'000;7\n", ""),
        ("1,500.25\t-2,000,000.00\t7\n", ""),
    ] {
        let table = rows(&read(text, flags).unwrap().values);
        assert_eq!(table, [[1500.25, -2e6, 7.0]], "{text:?}");
    }
    for (text, flags) in [
        ("1,500\t0.5\n", "--decimal ."),
        ("1.500;0,5\n", "--decimal ,"),
    ] {
        assert_eq!(rows(&read(text, flags).unwrap().values), [[1500.0, 0.5]]);
    }
}

#[test]
fn margins_gaps_and_rules() {
    check(&[
        (",0.5,-1\n,3,4.25\n,9,12\n", ""),
        (",,Survey,\n,,x,y\n,,0.5,-1\n,,3,4.25\n,,9,12\n", ""),
        ("x,,y\n0.5,,-1\n3,,4.25\n9,,12\n", ""),
        (",,x,y\n,a,0.5,-1\n,b,3,4.25\n,c,9,12\n", ""),
        (
            "  x     y\n---- ----\n0.5 -1\n3 4.25\n9 12\n=========\n",
            "",
        ),
        (
            "| x | y |\n|---|--:|\n| 0.5 | -1 |\n| 3 | 4.25 |\n| 9 | 12 |\n",
            "",
        ),
        ("```csv\nx,y\n0.5,-1\n3,4.25\n9,12\n```\n", ""),
        (&(",\n".repeat(300) + "0.5,-1\n3,4.25\n9,12\n"), ""),
    ]);
    assert!(notes(",1,2\n,4,3\n", "").contains("left out the empty column 0"));
}

#[test]
fn a_long_file_keeps_every_row_and_its_line_numbers() {
    let expected: Vec<[f64; 2]> = (0..50_000)
        .map(|row| [f64::from(row) / 8.0, -7.0])
        .collect();
    for end in ["\n", "\r\n", "\r"] {
        let line = |[x, y]: &[f64; 2]| format!("p{x},{x},{y}{end}");
        let text: String = expected.iter().map(line).collect();
        let contents = read(&text, "--labels 0").unwrap();
        assert_eq!(rows(&contents.values), expected);
        assert_eq!(texts(contents.labels.as_ref())[49_999], "p6249.875");
        assert_refused(text + "q,1,2o", "--labels 0", "line 50001, column 2");
    }
}

#[test]
fn unusual_rows_anywhere_in_a_long_file_keep_their_places() {
    let mut random = fastrand::Rng::with_seed(1);
    for rarity in [3, 300, 100_000] {
        let (mut text, mut names) = (String::from("name,x,w\n"), Vec::new());
        for row in 0..400_000 {
            // The lines inside this name would pass for rows, if a thread started among them.
            let is_unusual = random.u32(..rarity) == 0;
            let lines = if is_unusual {
                20_000 / (1 + 100_000 / rarity)
            } else {
                0
            };
            let name = format!("n{row}{}x", "\nq,1,1\n".repeat(lines as usize));
            let above = if is_unusual { "\n# remark\r" } else { "" };
            text += &format!("{above}\"{name}\",{row}.5,{row}\n");
            names.push(name);
        }
        let contents = read(&text, "--labels name --weights w").unwrap();
        let numbers = || (0..400_000).map(f64::from);
        assert!(contents.values.iter().eq(numbers().map(|row| row + 0.5)));
        assert!(numbers().eq(contents.weights.unwrap()));
        assert!(texts(contents.labels.as_ref()) == names);
    }
}

#[test]
fn a_header_alone_is_a_table_without_rows() {
    assert_eq!(read("x,y,z\n", "").unwrap().values.shape(), (0, 3));
}
