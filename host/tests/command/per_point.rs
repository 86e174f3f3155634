//! `pairs --per-point`.

use serde_json::json;

use crate::cloud::{BOX, assert_close, cloud, csv, distance, numbers};
use crate::{Folder, npy};

#[test]
fn every_reduction_of_each_point_matches_a_plain_loop() {
    let (points, others) = (cloud(140, 3), cloud(31, 4));
    let folder = Folder::with(&[("a.csv", &csv(&points)), ("b.csv", &csv(&others))]);
    let names = "count,sum,mean,var,std,min,max,argmin,argmax";
    for (files, partners) in [("a.csv", &points), ("a.csv b.csv", &others)] {
        let options = "--term distance --per-point --box 4,5,6 --cutoff 1 --ddof 0";
        let run = folder.pairs(&format!("{files} {options} --reduce {names}"));
        let rows = numbers(run.out.strip_prefix(&format!("{names}\n")).unwrap());
        assert_eq!(rows.len(), points.len());
        for (i, row) in rows.iter().enumerate() {
            let all = (0..partners.len()).filter(|&j| j != i || files != "a.csv");
            let all = all.map(|j| (distance(points[i], partners[j], BOX), j as f64));
            let kept = Vec::from_iter(all.filter(|&(r, _)| r < 1.0));
            let (count, sum) = (kept.len() as f64, kept.iter().map(|(r, _)| r).sum::<f64>());
            let squares = kept.iter().map(|(r, _)| (r - sum / count).powi(2));
            let var = squares.sum::<f64>() / count;
            let first_least = |sign: f64| {
                let least = kept
                    .iter()
                    .min_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)));
                least.copied().unwrap_or((f64::NAN, -1.0))
            };
            let ((min, argmin), (max, argmax)) = (first_least(1.0), first_least(-1.0));
            let expected = [
                count,
                sum,
                sum / count,
                var,
                var.sqrt(),
                min,
                max,
                argmin,
                argmax,
            ];
            assert_close(row, &expected);
        }
    }
}

#[test]
fn a_point_without_pairs_has_nan_and_minus_one() {
    let run = Folder::with(&[])
        .pairs("p.csv --term distance --per-point --cutoff 6 --reduce argmin,sum,min,var,count");
    assert_eq!(
        run.out,
        "argmin,sum,min,var,count\n1,5,5,nan,1\n0,5,5,nan,1\n-1,0,nan,nan,0\n"
    );
}

#[test]
fn labels_weights_and_a_formula_whose_i_is_the_point() {
    let folder = Folder::with(&[("q.csv", "name,x,y,q\na,0,0,1\nb,3,4,2\nc,9,12,-1\n")]);
    let line = "q.csv --labels name --columns x,y --per-point";
    assert_eq!(
        folder
            .pairs(&format!("{line} --term distance --weights q"))
            .out,
        "name,sum\na,-5\nb,-10\nc,-35\n"
    );
    assert_eq!(
        folder.pairs(&format!("{line} --term q_j*r")).out,
        "name,sum\na,-5\nb,-5\nc,35\n"
    );
}

#[test]
fn npy_holds_integers_where_it_can_and_json_has_the_shape() {
    let folder = Folder::with(&[("tenth.csv", "0\n0.1\n")]);
    let line = "p.csv --term distance --per-point";
    let report = folder.json(&format!("{line} --reduce sum,argmax -o r.npy"));
    assert_eq!(
        (&report["shape"], &report["pairs"]),
        (&json!([3, 2]), &json!(6))
    );
    let expected = [20f64, 2.0, 15.0, 2.0, 25.0, 0.0];
    assert_eq!(folder.read("r.npy"), npy("f8", "(3, 2)", &expected));
    folder.pairs(&format!("{line} --reduce argmin -o r.npy"));
    assert_eq!(folder.read("r.npy"), npy("i8", "(3, 1)", &[1i64, 0, 1]));

    let run = folder.pairs("tenth.csv --term distance --per-point --reduce min --precision f32");
    assert_eq!(run.out, "min\n0.1\n0.1\n");
}
