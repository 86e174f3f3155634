//! Formulas that compare words.

use std::fmt::Write;
use std::fs;

use crate::Folder;

/// Points on a line, each with two words and a number.
struct Atom {
    x: f64,
    kind: &'static str,
    chain: &'static str,
    molecule: u64,
}

fn atoms(count: usize, kinds: &[&'static str], mut seed: u64) -> Vec<Atom> {
    let mut below = |end: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        (seed >> 33) as usize % end
    };
    let atom = |_| Atom {
        x: below(1000) as f64,
        kind: kinds[below(kinds.len())],
        chain: ["C", "A", "H"][below(3)],
        molecule: below(7) as u64,
    };
    (0..count).map(atom).collect()
}

fn csv(atoms: &[Atom]) -> String {
    let mut text = String::from("kind,x,chain,molecule\n");
    for it in atoms {
        writeln!(text, "{},{},{},{}", it.kind, it.x, it.chain, it.molecule).unwrap();
    }
    text
}

type Test = fn(&Atom, &Atom) -> bool;

#[test]
fn pairs_compare_words_within_one_set_and_between_two() {
    let first = atoms(301, &["H", "O", "Na", "NA", "", "C"], 1);
    let other = atoms(77, &["Zn", "C", "O", "o"], 2);
    let folder = Folder::with(&[("a.csv", &csv(&first)), ("b.csv", &csv(&other))]);
    let tests: [(&str, Test); 6] = [
        ("kind_i=='O'", |a, _| a.kind == "O"),
        ("\"O\"!=kind_j", |_, b| b.kind != "O"),
        ("kind_i==kind_j", |a, b| a.kind == b.kind),
        ("kind_i==chain_j", |a, b| a.kind == b.chain),
        ("kind_i==''||kind_i=='C'==kind_j", |a, b| {
            a.kind.is_empty() || (a.kind == "C" && b.kind == "C")
        }),
        ("molecule_i!=molecule_j&&chain_j=='A'", |a, b| {
            a.molecule != b.molecule && b.chain == "A"
        }),
    ];
    for (text, test) in tests {
        let term = |a: &Atom, b: &Atom| f64::from(u8::from(test(a, b))) * (a.x - b.x).abs();
        let row = |a, others: &[Atom]| others.iter().map(|b| term(a, b)).sum::<f64>();
        let within = (first.iter().enumerate()).map(|(i, a)| row(a, &first[i + 1..]));
        let options = format!("--columns x --term if({text},r,0)");
        folder.assert_sum(&format!("a.csv {options}"), within.sum());
        let between = first.iter().map(|a| row(a, &other));
        folder.assert_sum(&format!("a.csv b.csv {options}"), between.sum());
    }
}

#[test]
fn every_job_on_points_takes_words() {
    let text = "kind,x\nH,0\nO,1\nH,3\nO,7\n";
    let metric = "--metric if(kind_i==kind_j,r,100)";
    let as_numbers = "kind,x\n1,0\n8,1\n1,3\n8,7\n";
    for job in [
        "distances --square",
        "neighbors --nearest 1",
        "histogram --bins 4 --range 0:8",
    ] {
        // Named words are no coordinates.
        let run = Folder::piped(text, &format!("{job} {metric}"));
        let expected = Folder::piped(as_numbers, &format!("{job} {metric} --columns x"));
        assert_eq!(
            (run.status, expected.status),
            (0, 0),
            "{run:?} {expected:?}"
        );
        assert_eq!(run.out, expected.out, "{job}");
    }
}

#[test]
fn columns_hold_words_as_files_have_them() {
    let water = "3\n\nO 0 0 0\nH 3 4 0\nH 0 0 2\n";
    let late = format!("x,chr\n{}0,X\n0,X\n", "0,1\n0,2\n".repeat(3000));
    let folder = Folder::with(&[
        ("w.xyz", water),
        ("late.csv", &late),
        ("digits.csv", "x,chr\n0,1\n0,3\n"),
        ("spelled.csv", "x,id\n0,1\n0,1.0\n0,NA\n0,NA\n"),
        ("quoted.csv", "x;site\n0,5;\"a;b\"\n1,5;\"a;b\"\n2,5;c\n"),
    ]);
    fs::write(
        folder.0.path().join("latin.csv"),
        b"x,site\n0,Z\xfcrich\n2,Bern\n",
    )
    .unwrap();
    folder.assert_sum("w.xyz --term r*(species_i=='O')", 7.0);
    folder.assert_sum("w.xyz --term species_i==species_j", 1.0);
    folder.assert_sum(
        "late.csv --columns x --term chr_i==chr_j",
        3000.0 * 2999.0 + 1.0,
    );
    folder.assert_sum(
        "late.csv digits.csv --columns x --term chr_i==chr_j",
        3000.0,
    );
    folder.assert_sum(
        "late.csv digits.csv --term x_i+(chr_i==chr_j) --columns x",
        3000.0,
    );
    // Numbers stay numbers.
    folder.assert_sum("spelled.csv --columns x --term id_i==id_j", 1.0);
    folder.assert_sum("quoted.csv --term r*(site_i=='a;b')", 4.0);
    folder.assert_sum("latin.csv --term r*(site_i=='Zürich')", 2.0);

    let run = folder.pairs("w.xyz --term 1+(species_i=='o')");
    assert!(
        run.err
            .contains("no row's species is \"o\"; some have \"O\""),
        "{run:?}"
    );
    folder.assert_sum("w.xyz --term 1+(species_i=='o')", 3.0);
    let run = folder.pairs("late.csv --columns x --term chr_i=='X'");
    assert!(
        run.err.contains("as words, as \"X\" is not a number"),
        "{run:?}"
    );
}

#[test]
fn products_compare_words() {
    let folder = Folder::with(&[]);
    for (line, expected) in [
        (
            "opt=adam,sgd m=0,1 --where opt==\"sgd\"||m==0",
            "opt,m\nadam,0\nsgd,0\nsgd,1\n",
        ),
        ("a=x,y,z b=w,z,x --where a==b", "a,b\nx,x\nz,z\n"),
        (
            "a=x,y,x --repeat 2 --where a0!=a1&&a1=='x'",
            "a0,a1\ny,x\ny,x\n",
        ),
        (
            "1,2 u,v --repeat 2 --where c1=='v'&&c3!=c1&&c0<c2",
            "1,v,2,u\n",
        ),
        (
            "a=x,(y n=2,3 --term if(a=='(y',n,0) --largest 1",
            "a,n,value\n(y,3,3\n",
        ),
        (
            "a=x,y n=1:9 --term n*(a=='y') --reduce sum --precision f32",
            "sum 45\n",
        ),
        // Beside exact comparisons, by scaled integers and by fractions.
        (
            "k=p,q a=0:1:0.1 b=0:1:0.1 --where k=='q'&&a+b==1 --count",
            "11\n",
        ),
        (
            "k=p,q a=1:40 b=1:40 --where k!='q'&&a^20+1>b^20 --count",
            "820\n",
        ),
        (
            "k=p,q a=1:40 b=1:40 --where a^20+(k=='q')>b^20 --count",
            "1600\n",
        ),
    ] {
        assert_eq!(
            folder.on_cpu(&format!("product {line}")).out,
            expected,
            "{line}"
        );
    }
}

#[test]
fn words_are_not_numbers() {
    let folder = Folder::with(&[("a.csv", "kind,x,q\nH,0,1\nO,1,2\n")]);
    let only_compared = "words can only be compared, by == and !=";
    folder.assert_refuses(
        "product opt=adam,sgd act=relu,gelu n=1,2",
        2,
        &[
            (
                "--where opt=='sdg'",
                "`opt` has no word \"sdg\"; the nearest is \"sgd\"",
            ),
            ("--where opt=='relu'", "`opt` has no word \"relu\""),
            ("--where opt==sgd", "a word needs quotes, as in \"sgd\""),
            ("--where opt<'sgd'", only_compared),
            ("--where opt", only_compared),
            ("--term n+'sgd'", "\"sgd\" is a word"),
            ("--term if(n,opt,act)==opt", only_compared),
            ("--where opt==1", "and this is a number"),
            ("--where n==opt", "and `n` is a number"),
            ("--where n=='1'", "\"1\" is a word, and `n` is a number"),
            ("--where 'a'=='a'", "only with a column of words"),
            ("--where otp=='sgd'", "the nearest name is `opt`"),
            ("--where 'sgd'==otp", "the nearest name is `opt`"),
            ("--where opt=='sgd", "never closed"),
            ("--where opt==\u{201c}sgd\u{201d}", "plain quotes"),
        ],
    );
    folder.assert_refuses(
        "pairs a.csv --columns x --term",
        2,
        &[
            ("r*kind_i", only_compared),
            ("kind_i<kind_j", only_compared),
            ("kind_i==8", "`kind_i` holds words"),
            ("kind_i==q_j", "`q_j` is a number"),
            ("q_i=='O'", "`q_i` is a number"),
            ("x_i=='O'", "`x_i` is a number"),
            ("kind_i==O", "a word needs quotes"),
            ("knid_i=='O'", "`kind_i`"),
        ],
    );
    let run = folder.run("product opt=adam,sgd --where 1&&opt=='sdg'");
    assert!(run.err.ends_with("1&&opt=='sdg'\n          ^\n"), "{run:?}");
}
