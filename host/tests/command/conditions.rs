//! `--where` on typed integers and decimals has the answer of exact arithmetic.

use std::fs;

use crate::{Folder, npy};

#[test]
fn counts_are_exact_in_either_precision() {
    let folder = Folder::with(&[
        ("tenths.csv", "a\n0.0\n0.10\n2e-1\n0.3\n"),
        ("commas.csv", "0,1;0,2;1.000,3\n"),
        (
            "long.csv",
            "0.10000000000000001\n0.1\n0.09999999999999999\n",
        ),
    ]);
    let long = [(1_i64 << 60) + 1, 1 << 60, 3];
    fs::write(folder.0.path().join("long.npy"), npy("i8", "(3,)", &long)).unwrap();
    for (line, count) in [
        ("a=0:1:0.1 b=0:1:0.1 --where a+b<=0.3", 10),
        ("0:1:0.1 --repeat 3 --where c0+c1+c2==1", 66),
        ("0:1:0.1 --repeat 3 --where near(c0+c1+c2,1)", 66),
        ("0:1:0.1 --repeat 3 --where c0+c1+c2==1 --rows 11:", 65),
        ("a=0.0,0.1,0.2,inf b=0.1,0.2 --where a+b>0.3", 3),
        ("@tenths.csv b=0.1,0.2 --where a+b==k --set k=0.3", 2),
        ("@commas.csv --where c0+0.1==0.3||c0-1000==0.3", 2),
        ("@long.csv --where 3*c0<=0.3", 2),
        ("@long.npy --repeat 2 --where c0-c1==1", 1),
        ("a=0.1,0.3 --where a<k --set k=0.30000000000000000001", 2),
        ("a=9007199254740990:9007199254740999 --where a%2==1", 5),
        ("a=0:1e5:0.1 --where a%0.3==0", 333_334),
        ("a=0:1:0.1 --where floor(a/0.1)==10*a", 11),
        ("a=0:1:0.1 --where ceil(a/0.1)==10*a", 11),
        ("a=0.05:0.95:0.1 --where round(a/0.1)%2==0", 10),
        ("round=1:9 --where round(round/2)==ceil --set ceil=2", 3),
        ("a=1:12 b=1:12 c=1:12 --where 1/a+1/b==1/c", 12),
        ("a=0:1:0.1 b=0:1:0.1 --where a+b<=0.3&&sin(a)>0.15", 3),
        ("a=-0.1,0,0.1 b=0,0.3 --where a/b>1/3", 1),
        ("a=-0.1,0.1 b=0.1 --where 1/(a*(b+0.2-0.3))>0", 1),
        ("r=0.1 n=0:400 --where (1+r)^n*10^n==11^n", 401),
    ] {
        for precision in ["f64", "f32"] {
            let run = folder.on_cpu(&format!("product {line} --count --precision {precision}"));
            assert_eq!(run.out, format!("{count}\n"), "{line} in {precision}");
            assert!(!run.err.contains("near"), "{run:?}");
        }
    }
    folder.assert_products(&[("a=1:200 b=1:200 c=1:200 --where a^7+b^7==c^7 --count", "0")]);
}

#[test]
fn every_use_of_a_condition_has_its_ties() {
    let folder = Folder::with(&[]);
    // In integers, and with the ties left to the host.
    for filter in ["a+b<=0.3", "(a+b)^30<=0.3^30"] {
        let line = format!("a=0.1,0.2 b=0.1,0.2 --where {filter}");
        folder.assert_products(&[
            (&line, "a,b 0.1,0.1 0.1,0.2 0.2,0.1"),
            (&format!("{line} --rows 2:"), "a,b 0.2,0.1"),
            (
                &format!("{line} --term 10*b --largest 2"),
                "a,b,value 0.1,0.2,2 0.1,0.1,1",
            ),
            (
                &format!("{line} --term 10*a --reduce count,sum,argmax"),
                "count 3 sum 4 argmax 2",
            ),
        ]);
        folder.assert_npy(&line, ["<f8", "(3, 2)"], &[0.1, 0.1, 0.1, 0.2, 0.2, 0.1]);
    }
}

#[test]
fn floats_from_a_binary_file_are_compared_as_floats() {
    let folder = Folder::with(&[]);
    fs::write(
        folder.0.path().join("a.npy"),
        npy("f8", "(2,)", &[0.1, 0.2]),
    )
    .unwrap();
    folder.assert_products(&[("@a.npy --where c0<=0.1", "0.1")]);
}
