//! `tuplewise product` with `--combinations` and `--permutations`.

use crate::Folder;

#[test]
fn rows_come_in_the_order_of_itertools() {
    Folder::with(&[("w.txt", "3\n34\n4\n12\n5\n2\n")]).assert_products(&[
        ("1:4 --combinations 3", "1,2,3 1,2,4 1,3,4 2,3,4"),
        ("x=b,a --combinations 2 --replacement", "x0,x1 b,b b,a a,a"),
        ("7,8,0.5 --permutations 2 --rows 1:4", "7,0.5 8,7 8,0.5"),
        ("x=1,2 --combinations 1", "x0 1 2"),
        ("x=1,2 --combinations 3", "x0,x1,x2"),
        ("1,2 --permutations 0 --count", "1"),
        ("1:100 --combinations 10 --count", "17310309456440"),
        (
            "1:20 --permutations 20 --rows 2432902008176639999:",
            "20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1",
        ),
        (
            "0:3 --permutations 4 --where c0!=0&&c1!=1&&c2!=2&&c3!=3 --count",
            "9",
        ),
        (
            "p=x,y,z --permutations 2 --where p1==\"x\"",
            "p0,p1 y,x z,x",
        ),
        (
            "w=@w.txt --combinations 3 --term abs(w0+w1+w2-21) --smallest 2",
            "w0,w1,w2,value 4,12,5,0 3,12,5,1",
        ),
    ]);
}

#[test]
fn an_array_has_the_type_that_is_asked_for() {
    let line = "5:7 --combinations 2 --type u8";
    Folder::with(&[]).assert_npy::<u8>(line, ["u1", "(3, 2)"], &[5, 6, 5, 7, 6, 7]);
}

#[test]
fn an_extreme_is_named_by_its_values() {
    let run = Folder::with(&[])
        .product("a=1:9 --combinations 2 --term (a0-3)^2+(a1-8)^2 --reduce argmin");
    assert!(run.err.contains("row 19 (a0=3, a1=8)"), "{run:?}");
}

#[test]
fn what_cannot_be_chosen_is_refused() {
    for (line, status, message) in [
        (
            "1 2 3 --combinations 2",
            2,
            "take one axis, and there are 3",
        ),
        (
            "1:3 --permutations 2 --replacement",
            2,
            "--replacement goes with --combinations",
        ),
        ("1:3 --combinations 2 --repeat 2", 2, "cannot be used with"),
        (
            "1:3 --combinations 2 --permutations 2",
            2,
            "cannot be used with",
        ),
        ("1:100 --combinations 50", 1, "about 1.0e29 combinations"),
    ] {
        let run = Folder::with(&[]).run(&format!("product {line}"));
        assert_eq!((run.status, run.out.as_str()), (status, ""), "{run:?}");
        assert!(run.err.contains(message), "{run:?}");
    }
}
