//! Bad cells and batches get an error that names its cause.

use equipment::on_every_device;
use tuplewise::reductions::Sum;
use tuplewise::terms::Distance;
use tuplewise::{Batch, Bins, Cell, Device, Metric};

use crate::pairs::refusals::assert_refused;

on_every_device!(
    bad_cells,
    bad_batches,
    too_many_images,
    options_that_do_not_apply
);

const PLANE: [[f32; 2]; 3] = [[0.0, 1.0], [2.0, 3.0], [0.5, 0.25]];
const SKEWED: [f64; 4] = [4.0, 0.0, 1.0, 3.0];

fn in_a_plane(vectors: &[f64]) -> Cell {
    Cell::new(vectors, 2).unwrap()
}

/// By the jobs that take every image within a reach.
#[track_caller]
fn assert_each_refused(
    device: &Device,
    cell: &Cell,
    batch: Option<&Batch>,
    reach: f64,
    cause: &str,
) {
    macro_rules! with_options {
        ($job:expr) => {
            batch
                .into_iter()
                .fold($job.cell(cell), |job, batch| job.batch(batch))
        };
    }
    let pairs = || with_options!(device.pairs(&PLANE).cutoff(reach));
    assert_refused(pairs().reduce(Distance, Sum), cause);
    assert_refused(pairs().per_point().reduce(Distance, Sum), cause);
    assert_refused(pairs().per_system().reduce(Distance, Sum), cause);
    assert_refused(pairs().virial().gradient(Distance), cause);
    let bins = Bins::from_edges(&[0.0, reach]).unwrap();
    assert_refused(
        with_options!(device.histogram(&PLANE, &bins))
            .every_image()
            .run(),
        cause,
    );
    let search = with_options!(device.neighbors(&PLANE, Metric::Euclidean));
    assert_refused(search.within(reach), cause);
}

#[test]
fn cells_and_batches_that_cannot_be_made() {
    for (count, dimensions) in [(0, 2), (5, 2), (4, 3), (1, 0), (16, 4)] {
        assert_refused(Cell::new(&vec![1.0; count], dimensions), "dimensions");
    }
    for count in [0, 3] {
        assert_refused(in_a_plane(&SKEWED).with_pbc(&vec![true; count]), "flags");
    }
    assert!(Cell::from_sides(&[1.0]).with_pbc(&[false]).is_err());
    assert!(Batch::from_sizes([usize::MAX, 2]).is_err());
}

fn bad_cells(device: &Device) {
    let space = Cell::from_rows([[4.0, 0.0, 0.0], [1.0, 3.0, 0.0], [0.0, 0.0, 2.0]]).unwrap();
    for (cell, cause) in [
        (in_a_plane(&[1.0, 2.0, -2.0, -4.0]), "singular"),
        (in_a_plane(&[1.0, 2.0, 0.0, 0.0]), "singular"),
        (
            in_a_plane(&[0.0; 4]).with_pbc(&[false, true]).unwrap(),
            "singular",
        ),
        (in_a_plane(&[4.0, f64::NAN, 1.0, 3.0]), "NaN"),
        (in_a_plane(&[4.0, 0.0, f64::INFINITY, 3.0]), "an infinity"),
        (in_a_plane(&SKEWED.map(|x| x * 1e300)), "the range for f32"),
        (space, "has 3 dimensions"),
        (in_a_plane(&SKEWED.repeat(2)), "2 cells, and no batch"),
    ] {
        assert_each_refused(device, &cell, None, 1.0, cause);
        assert_refused(
            device
                .neighbors(&PLANE, Metric::Euclidean)
                .cell(&cell)
                .nearest(1),
            cause,
        );
        assert_refused(
            device
                .distances(&PLANE, Metric::Euclidean)
                .cell(&cell)
                .run(),
            cause,
        );
    }
}

fn bad_batches(device: &Device) {
    let (cell, batch) = (in_a_plane(&SKEWED), Batch::from_sizes([1, 1, 1]).unwrap());
    let last_singular = in_a_plane(&[SKEWED, SKEWED, [1.0; 4]].concat());
    assert_each_refused(device, &last_singular, Some(&batch), 1.0, "system 2");
    assert_each_refused(
        device,
        &in_a_plane(&SKEWED.repeat(2)),
        Some(&batch),
        1.0,
        "2 cells for 3 systems",
    );
    for sizes in [[1, 1], [2, 2]] {
        assert_each_refused(
            device,
            &cell,
            Some(&Batch::from_sizes(sizes).unwrap()),
            1.0,
            "there are 3 points",
        );
    }

    let between = || device.pairs_between(&PLANE, &PLANE);
    for pairs in [
        between().batch(&batch),
        between().other_batch(&batch),
        device.pairs(&PLANE).batch(&batch).other_batch(&batch),
    ] {
        assert_refused(pairs.reduce(Distance, Sum), "batch");
    }

    for (labels, cause) in [
        ([0_i64, 1, 0], "adjacent"),
        ([0, -1, 1], "row 1 is negative"),
        ([0, 0, i64::MAX], "row 2 is negative or past"),
    ] {
        assert_refused(device.batch(&labels), cause);
        assert_refused(device.batch(device.upload(&labels).unwrap()), cause);
    }
}

fn too_many_images(device: &Device) {
    let batch = Batch::from_sizes([2, 1]).unwrap();
    for reach in [1e6, 1e30, f64::INFINITY] {
        for cell in [in_a_plane(&SKEWED), Cell::from_sides(&[3.0])] {
            assert_each_refused(device, &cell, None, reach, "images");
        }
    }
    let last_tiny = in_a_plane(&[SKEWED, SKEWED.map(|x| x * 1e-6)].concat());
    assert_each_refused(device, &last_tiny, Some(&batch), 1.0, "images");
}

fn options_that_do_not_apply(device: &Device) {
    let (cell, bins) = (in_a_plane(&SKEWED), Bins::linear(2, 0.0..=1.0).unwrap());
    let search = |metric| device.neighbors(&PLANE, metric).cell(&cell);
    assert_refused(search(Metric::Euclidean).full().nearest(1), "full");
    assert_refused(search(Metric::Cosine).nearest(1), "cosine");
    let histogram = device.histogram(&PLANE, &bins).cell(&cell).every_image();
    assert_refused(histogram.metric(Metric::CityBlock).run(), "Euclidean");
    assert_refused(
        device.pairs(&[[0.0_f32; 4]; 2]).virial().gradient(Distance),
        "virial",
    );
}
