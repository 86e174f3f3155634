//! What a result answers, and converts to.

use equipment::on_every_device;
use nalgebra::DMatrix;
use tuplewise::{Device, Metric};

on_every_device!(a_resident_result_answers_as_its_download);

const LINE: [f64; 4] = [0.0, 1.0, 3.0, 7.0];

fn distance(i: usize, j: usize) -> Option<f64> {
    Some((LINE.get(i)? - LINE.get(j)?).abs())
}

fn cells() -> impl Iterator<Item = (usize, usize)> {
    let indices = [0, 1, 2, 3, 4, usize::MAX];
    indices
        .into_iter()
        .flat_map(move |i| indices.map(|j| (i, j)))
}

#[test]
fn condensed_and_square_agree_and_convert() {
    let device = Device::cpu();
    let job = || device.distances(&LINE, Metric::Euclidean);
    let (condensed, square) = (job().run().unwrap(), job().square().run().unwrap());
    assert_eq!(condensed.values(), [1.0, 3.0, 7.0, 2.0, 6.0, 4.0]);
    assert_eq!(
        [1, 3, 4].map(|i| condensed.row(i)),
        [Some(&[2.0, 6.0][..]), Some(&[]), None]
    );
    for matrix in [&condensed, &square] {
        cells().for_each(|(i, j)| assert_eq!(matrix.get(i, j), distance(i, j)));
        assert_eq!(
            (
                &matrix.to_condensed().unwrap(),
                &matrix.to_square().unwrap()
            ),
            (&condensed, &square)
        );
        assert_eq!(
            matrix.to_matrix().unwrap(),
            DMatrix::from_fn(4, 4, |i, j| distance(i, j).unwrap())
        );
    }
}

#[test]
fn a_range_of_rows_answers_only_what_it_holds() {
    let device = Device::cpu();
    let job = || device.distances(&LINE, Metric::Euclidean).rows(1..3);
    let (condensed, square) = (job().run().unwrap(), job().square().run().unwrap());
    for (i, j) in cells() {
        let held = |row| (1..3).contains(&row);
        assert_eq!(
            condensed.get(i, j),
            distance(i, j).filter(|_| held(i.min(j)))
        );
        assert_eq!(
            square.get(i, j),
            distance(i, j).filter(|_| held(i) || held(j))
        );
    }
    assert!(condensed.to_square().is_err() && condensed.to_matrix().is_err());
    assert_eq!(
        square.to_matrix().unwrap(),
        DMatrix::from_fn(2, 4, |i, j| distance(i + 1, j).unwrap())
    );
}

#[test]
fn a_rectangle_has_no_symmetry() {
    let matrix = Device::cpu()
        .distances_between(&LINE[..2], &LINE[2..], Metric::Euclidean)
        .run()
        .unwrap();
    assert_eq!(
        matrix.to_matrix().unwrap(),
        DMatrix::from_row_slice(2, 2, &[3.0, 7.0, 2.0, 6.0])
    );
    assert_eq!(
        [(0, 0), (1, 0), (0, 2)].map(|(i, j)| matrix.get(i, j)),
        [Some(3.0), Some(2.0), None]
    );
    assert!(matrix.to_condensed().is_err() && matrix.to_square().is_err());
}

fn a_resident_result_answers_as_its_download(device: &Device) {
    let resident = device
        .distances(&LINE, Metric::Euclidean)
        .run_resident()
        .unwrap();
    cells().for_each(|(i, j)| assert_eq!(resident.get(i, j).unwrap(), distance(i, j)));
    assert_eq!(
        (
            resident.row_range(),
            resident.width(),
            resident.is_condensed(),
            resident.value_count()
        ),
        (0..4, 4, true, 6)
    );
    assert_eq!(
        resident.download().unwrap().into_vec(),
        [1.0, 3.0, 7.0, 2.0, 6.0, 4.0]
    );
}
