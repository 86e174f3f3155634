//! Crystals whose answers are known, and ties that only exact inputs make.

use equipment::{Precision, on_every_device};
use tuplewise::reductions::{ArgMin, Count};
use tuplewise::terms::Distance;
use tuplewise::{Batch, Cell, Device, Metric};

use super::both_ways;

on_every_device!(
    silicon<T>,
    one_atom_in_a_cube<T>,
    an_image_on_the_radius_is_left_out<T>,
    the_first_of_equal_images_is_the_least<T>,
    the_later_of_a_cell_and_a_box_wins,
);

fn silicon<T: Precision>(device: &Device) {
    let h = 2.715;
    let cell = Cell::from_rows([[0.0, h, h], [h, 0.0, h], [h, h, 0.0]]).unwrap();
    let atoms = [0.0, h / 2.0].map(|x| [T::nearest(x); 3]);
    for device in &both_ways(device) {
        let job = || device.neighbors(&atoms, Metric::Euclidean).cell(&cell);
        let full = job().full().within(5.0).unwrap().pairs;
        let own = full.iter().filter(|[i, j]| i == j).count();
        assert_eq!((full.len(), own), (56, 24));
        assert_eq!(job().within(5.0).unwrap().pairs.len(), 28);

        let pairs = || device.pairs(&atoms).cell(&cell).cutoff(5.0);
        assert_eq!(pairs().reduce(Distance, Count).unwrap(), 28);
        assert_eq!(
            pairs().per_point().reduce(Distance, Count).unwrap(),
            [28, 28]
        );
    }
}

fn one_atom_in_a_cube<T: Precision>(device: &Device) {
    let atom = [[0.25, -3.0, 1.0].map(T::nearest)];
    let rows = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let half = [
        [-1, 0, 1],
        [-1, 1, 0],
        [0, -1, 1],
        [0, 0, 1],
        [0, 1, 0],
        [0, 1, 1],
        [1, 0, 0],
        [1, 0, 1],
        [1, 1, 0],
    ];
    for cell in [Cell::from_rows(rows).unwrap(), Cell::from_sides(&[1.0])] {
        let job = || device.neighbors(&atom, Metric::Euclidean).cell(&cell);
        assert_eq!(job().full().within(1.5).unwrap().pairs, [[0, 0]; 18]);
        let found = job().shifts().vectors().within(1.5).unwrap();
        assert_eq!(found.shifts.unwrap(), half.concat());
        let vectors = half
            .as_flattened()
            .iter()
            .map(|&step| T::nearest(step.into()));
        assert!(found.vectors.unwrap() == Vec::from_iter(vectors));
    }
}

/// The lattice's shortest vectors have lengths of sqrt(20), 5 and 5.
fn an_image_on_the_radius_is_left_out<T: Precision>(device: &Device) {
    let cell = Cell::from_rows([[5.0, 0.0], [3.0, 4.0]]).unwrap();
    let atom = [[0.0, 0.0].map(T::nearest)];
    for device in &both_ways(device) {
        for (radius, count) in [(5.0, 1), (5.0 + 4.0 * T::EPSILON, 3)] {
            let list = device.neighbors(&atom, Metric::Euclidean).cell(&cell);
            assert_eq!(list.within(radius).unwrap().pairs.len(), count);
            let pairs = device.pairs(&atom).cell(&cell).cutoff(radius);
            assert_eq!(pairs.reduce(Distance, Count).unwrap(), count as u64);
        }
    }
}

/// Every atom is nearest to its own image, and equally near.
fn the_first_of_equal_images_is_the_least<T: Precision>(device: &Device) {
    let cell = Cell::from_rows([[1.0, 0.0], [0.5, 16.0]]).unwrap();
    let atoms = [12.0, 4.0, 8.0, 10.0, 2.0].map(|y| [0.25, y].map(T::nearest));
    let batch = Batch::from_sizes([3, 0, 2]).unwrap();
    for device in &both_ways(device) {
        let pairs = || device.pairs(&atoms).cell(&cell).batch(&batch).cutoff(4.5);
        assert_eq!(pairs().reduce(Distance, ArgMin).unwrap(), Some((0, 0)));
        let each = pairs().per_system().reduce(Distance, ArgMin).unwrap();
        assert_eq!(each, [Some((0, 0)), None, Some((3, 3))]);
    }
}

fn the_later_of_a_cell_and_a_box_wins(device: &Device) {
    let ring = Cell::from_rows([[1.0]]).unwrap();
    let pairs = || device.pairs(&[0.5_f32]).cutoff(4.5);
    for (pairs, count) in [
        (pairs().periodic(&[2.0]).cell(&ring), 4),
        (pairs().cell(&ring).periodic(&[2.0]), 2),
    ] {
        assert_eq!(pairs.reduce(Distance, Count).unwrap(), count);
    }
}
