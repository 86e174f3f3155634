//! `--cell`, `--pbc` and a file's `Lattice`, with every image in range.

use std::f64::consts::PI;
use std::fs;

use serde_json::json;

use crate::cloud::{assert_close, cloud, csv, numbers, pairs};
use crate::lattice::{Image, Lattice, SKEWED, SLAB, flattened, virial_of_squares};
use crate::{Folder, npy};

const SILICON: &str = include_str!("../../../samples/silicon.xyz");

impl Folder {
    pub fn numbers(&self, name: &str) -> Vec<Vec<f64>> {
        numbers(str::from_utf8(&self.read(name)).unwrap())
    }

    /// The search must give these pairs, distances, shifts and vectors.
    #[track_caller]
    pub fn assert_lists(&self, line: &str, images: &[Image]) {
        let files = "-o i.csv --distances r.csv --shifts s.csv --vectors d.csv";
        self.on_cpu(&format!("neighbors {line} {files}"));
        let of_each = |cells: fn(&Image) -> Vec<f64>| Vec::from_iter(images.iter().map(cells));
        if line.contains("--within") {
            let pairs = of_each(|image| vec![image.i as f64, image.j as f64]);
            assert_eq!(self.numbers("i.csv"), pairs, "{line}");
        } else {
            let others = of_each(|image| vec![image.j as f64]);
            assert_eq!(self.numbers("i.csv").concat(), others.concat(), "{line}");
        }
        let shifts = of_each(|image| image.shift.map(f64::from).to_vec());
        assert_eq!(self.numbers("s.csv"), shifts, "{line}");
        assert_close(
            &self.numbers("r.csv").concat(),
            &of_each(|image| vec![image.r]).concat(),
        );
        assert_close(
            &self.numbers("d.csv").concat(),
            &of_each(|image| image.vector.to_vec()).concat(),
        );
    }
}

/// A folder with a cloud, and the ways to give it this cell.
fn in_cell(lattice: Lattice, count: usize) -> (Folder, [String; 2]) {
    let points = cloud(count, 5);
    let folder = Folder::with(&[("c.csv", &csv(&points)), ("c.xyz", &lattice.frame(&points))]);
    (
        folder,
        [
            format!("c.csv {}", lattice.options()),
            "c.xyz --labels none".into(),
        ],
    )
}

#[test]
fn silicon_and_one_atom_have_their_known_lists() {
    let folder = Folder::with(&[
        ("si.xyz", SILICON),
        ("one.csv", "0.2,0.3,7\n"),
        ("p.csv", SILICON),
    ]);
    for (line, count, with_itself) in [
        ("si.xyz --labels none --within 5 --full", 56, 24),
        ("- --labels none --within 5", 28, 12),
        (
            "one.csv --cell 1,0,0,0,1,0,0,0,1 --within 1.5 --full",
            18,
            18,
        ),
        ("one.csv --box 1 --within 1.5 --full", 18, 18),
        ("one.csv --box 1 --within 1.5", 9, 9),
    ] {
        let found = numbers(&folder.on_cpu(&format!("neighbors {line}")).out);
        let own = found.iter().filter(|pair| pair[0] == pair[1]).count();
        assert_eq!((found.len(), own), (count, with_itself), "{line}");
    }
}

#[test]
fn a_list_has_every_image_in_order() {
    for lattice in [SKEWED, SLAB] {
        let (folder, inputs) = in_cell(lattice, 7);
        let (full, half) = (
            lattice.images(&cloud(7, 5), 4.6),
            lattice.half(&cloud(7, 5), 4.6),
        );
        for input in inputs {
            folder.assert_lists(&format!("{input} --within 4.6 --full"), &full);
            folder.assert_lists(&format!("{input} --within 4.6 --memory 64M"), &half);
        }
    }
}

#[test]
fn without_a_range_a_pair_has_its_nearest_image() {
    let (folder, inputs) = in_cell(SKEWED, 7);
    let images = SKEWED.images(&cloud(7, 5), 4.0);
    let nearest = |i, j| {
        let of_pair = images.iter().filter(|image| (image.i, image.j) == (i, j));
        *of_pair.min_by(|a, b| a.r.total_cmp(&b.r)).unwrap()
    };
    let distances = Vec::from_iter(pairs(7).map(|(i, j)| nearest(i, j).r));
    let mut two_nearest = Vec::new();
    for i in 0..7 {
        let mut others = Vec::from_iter((0..7).filter(|&j| j != i).map(|j| nearest(i, j)));
        others.sort_by(|a, b| a.r.total_cmp(&b.r));
        two_nearest.extend(&others[..2]);
    }
    for input in inputs {
        let run = folder.on_cpu(&format!("distances {input}"));
        assert_close(&numbers(&run.out).concat(), &distances);
        folder.assert_sum(&format!("{input} --term distance"), distances.iter().sum());
        folder.assert_lists(&format!("{input} --nearest 2"), &two_nearest);
        let report = folder.report(&format!("histogram {input} --bins 1 --range 0:9"));
        assert_eq!(report["counts"], json!([21]));
    }
}

#[test]
fn a_sum_its_gradient_and_its_virial_take_every_image() {
    for lattice in [SKEWED, SLAB] {
        let (folder, inputs) = in_cell(lattice, 6);
        let images = lattice.half(&cloud(6, 5), 5.1);
        let sum = images.iter().map(|image| image.r * image.r).sum();
        let mut derivatives = [0.0; 18];
        for (image, axis) in images
            .iter()
            .flat_map(|image| [0, 1, 2].map(|axis| (image, axis)))
        {
            derivatives[3 * image.i + axis] -= 2.0 * image.vector[axis];
            derivatives[3 * image.j + axis] += 2.0 * image.vector[axis];
        }
        for (input, term) in inputs.iter().zip(["squared-distance", "r2"]) {
            let line = format!("{input} --term {term} --cutoff 5.1");
            folder.assert_sum(&line, sum);
            let report = folder.json(&format!("{line} --gradient --virial -o g.csv"));
            assert_eq!(report["pairs"], images.len());
            assert_close(&flattened(&report["sum"]), &[sum]);
            assert_close(&flattened(&report["virial"]), &virial_of_squares(&images));
            assert_eq!(flattened(&report["virial"][2]).len(), 3);
            let table = String::from_utf8(folder.read("g.csv")).unwrap();
            assert_close(
                &numbers(table.trim_start_matches("x,y,z\n")).concat(),
                &derivatives,
            );
        }
    }
}

#[test]
fn a_formula_and_weights_read_the_properties() {
    let (folder, _) = in_cell(SKEWED, 5);
    let images = SKEWED.half(&cloud(5, 5), 4.0).into_iter();
    let sum: f64 = images
        .map(|image| ((image.i + 1) * (image.j + 1)) as f64 / image.r)
        .sum();
    folder.assert_sum("c.xyz --cutoff 4 --term q_i*q_j/r", sum);
    folder.assert_sum("c.xyz --cutoff 4 --term inverse-distance --weights q", sum);
    let in_f32 = folder.json("c.xyz --cutoff 4 --term q_i*q_j/r --precision f32");
    assert!((in_f32["sum"].as_f64().unwrap() / sum - 1.0).abs() < 1e-5);
}

#[test]
fn g_goes_past_the_cell() {
    let (folder, inputs) = in_cell(SKEWED, 6);
    let images = SKEWED.half(&cloud(6, 5), 7.0);
    let [a, b, c] = SKEWED.vectors;
    let minor = |k: usize| b[(k + 1) % 3] * c[(k + 2) % 3] - b[(k + 2) % 3] * c[(k + 1) % 3];
    let volume: f64 = (0..3).map(|k| a[k] * minor(k)).sum();
    // Past the shortest lattice vector, a point's own images are expected too.
    let count = images.iter().filter(|image| image.r >= 5.0).count();
    let expected = 6.0 * 6.0 / 2.0 * (4.0 / 3.0 * PI * (343.0 - 125.0)) / volume;
    for input in inputs {
        let report = folder.report(&format!("histogram {input} --bins 1 --range 5:7 --rdf"));
        assert_eq!(report["counts"], json!([count]));
        assert_close(&flattened(&report["g"]), &[count as f64 / expected]);
    }
}

#[test]
fn options_override_a_files_cell() {
    let points = cloud(6, 5);
    let (folder, _) = in_cell(SKEWED, 6);
    let rows = csv(&SKEWED.vectors);
    for (name, bytes) in [
        ("rows.txt", rows.replace(',', " ").into_bytes()),
        ("row.csv", SKEWED.numbers(",").into_bytes()),
        ("cell.npy", npy("f8", "(3, 3)", &SKEWED.vectors)),
        ("slab.npy", npy("f8", "(1, 3, 3)", &SLAB.vectors)),
    ] {
        fs::write(folder.0.path().join(name), bytes).unwrap();
    }
    let with_pbc = |pbc| Lattice { pbc, ..SKEWED };
    let cube = Lattice {
        vectors: [[3.0, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0, 0.0, 3.0]],
        ..SKEWED
    };
    for (input, lattice) in [
        ("c.csv --cell rows.txt", SKEWED),
        ("c.csv --cell row.csv", SKEWED),
        (
            "c.csv --cell cell.npy --pbc true,0,T",
            with_pbc([true, false, true]),
        ),
        ("c.xyz --pbc F,T,F", with_pbc([false, true, false])),
        ("c.xyz --pbc F", with_pbc([false; 3])),
        (
            "c.xyz --skip 2 --labels 0 --columns 1:4",
            with_pbc([false; 3]),
        ),
        ("c.xyz --cell slab.npy --pbc T,T,F", SLAB),
        ("c.xyz --box 3", cube),
    ] {
        let report = folder.json(&format!("{input} --term distance --cutoff 5.1"));
        assert_eq!(report["pairs"], lattice.half(&points, 5.1).len(), "{input}");
    }
    let run = folder.pairs("c.xyz --columns x,y --term distance");
    assert!(run.err.contains("its Lattice is not used"), "{run:?}");
    // In a plane: (3, 4) is 1 from the lattice point (4, 4), and (9, 12) is 3 from (12, 12).
    let run = folder.on_cpu("distances p.csv --cell -20,0,4,4");
    assert_close(&numbers(&run.out).concat(), &[1.0, 3.0, 2.0]);
}

#[test]
fn mistakes_name_the_option_or_the_file() {
    let flat = Lattice {
        pbc: [true; 3],
        ..SLAB
    };
    let folder = Folder::with(&[
        ("si.xyz", SILICON),
        ("other.xyz", &SKEWED.frame(&cloud(2, 1))),
        ("flat.xyz", &flat.frame(&cloud(2, 1))),
        ("open.xyz", "2\n\nH 0 0 0\nH 0 0 1\n"),
        ("cell.csv", "2,0\n0,2\n"),
        ("two.csv", "2,0,0,2\n3,0,0,3\n"),
        ("odd.csv", "1,0,0\n0,1,0\n"),
    ]);
    for job in [
        "pairs --term distance",
        "distances",
        "histogram --bins 1 --range 0:1",
        "neighbors --nearest 1",
    ] {
        #[rustfmt::skip]
        folder.assert_refuses(job, 2, &[
            ("p.csv --cell 3,3,3", "--box takes"),
            ("p.csv --cell 1,2,2,4", "--cell"),
            ("p.csv --cell 1,0,0,nan", "--cell"),
            ("p.csv --cell 1,0,0,1 --box 1", "--box"),
            ("p.csv --cell 1,0,0,1 --pbc T,T,F", "--pbc has 3 flags"),
            ("p.csv --cell 1,0,0,1 --pbc T,maybe", "--pbc"),
            ("p.csv --pbc T,F", "--pbc needs"),
            ("p.csv --cell cell.csv -o cell.csv", "would replace the input"),
            ("- --cell -", "only once"),
        ]);
        #[rustfmt::skip]
        folder.assert_refuses(job, 1, &[
            ("p.csv --cell 1,0,0,0,1,0,0,0,1", "--cell has 3 vectors"),
            ("p.csv --cell absent.csv", "--cell absent.csv"),
            ("p.csv --cell odd.csv", "2 rows of 3 numbers"),
            ("p.csv --cell two.csv", "2 cells, for 1 system"),
            ("si.xyz --cell si.xyz", "this has atoms"),
            ("flat.xyz", "flat.xyz: its Lattice"),
            ("open.xyz --pbc T", "there is no Lattice"),
            ("si.xyz other.xyz", "different cells"),
        ]);
    }
    #[rustfmt::skip]
    folder.assert_refuses("", 2, &[
        ("pairs si.xyz --term distance --virial", "--gradient"),
        ("neighbors si.xyz --nearest 1 --full", "--full"),
        ("neighbors si.xyz --within 3 --shifts a.csv --vectors a.csv", "two results"),
        ("neighbors p.csv --within 3 --cell cell.csv --vectors cell.csv", "would replace the input"),
        ("neighbors p.csv --within 3 --shifts p.csv", "would replace the input"),
        ("neighbors p.csv --within 1e9 --cell cell.csv", "--within"),
    ]);
    #[rustfmt::skip]
    folder.assert_refuses("", 1, &[
        ("distances si.xyz --metric cosine", "--pbc F"),
        ("histogram open.xyz --bins 1 --range 0:1 --rdf", "--rdf needs"),
        ("histogram si.xyz --pbc T,T,F --bins 1 --range 0:1 --rdf", "--rdf"),
        ("neighbors si.xyz --within 1e6 -o a.npy --shifts b.npy", "images"),
    ]);
}
