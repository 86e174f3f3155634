//! Every kernel of the library, on ragged jobs so small that `compute-sanitizer`'s slowest
//! tool gets through them in seconds.

use equipment::distances::Rows;
use equipment::emulator::{Emulator, OTHER_CARDS};
use equipment::pairs::{Job, Kind, Points};
use equipment::{Precision, assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::internal::{Module, PointSteps};
use tuplewise::reductions::Sum;
use tuplewise::terms::Gaussian;
use tuplewise::{Bins, By, Cell, Device, Element, Formula, Metric};
use tuplewise_gpu::manifest::MODULES;

use crate::jobs::{self, Call, points};

on_every_device!(
    pairs<T>,
    distances<T>,
    expanded_distances<T>,
    few_rows_and_bits<T>,
    every_job<T>,
    systems<T>,
    operators<T>,
    filtered_neighbors<T>,
    extreme_magnitudes<T>,
    survey<T>,
    many_neighbours<T>,
    a_list_in_four_dimensions<T>,
    cells_of_every_size,
    kept_rows<T>,
    resident_columns,
    resident_points,
    sorts_of_several_rounds
);

/// Against the CPU, which the other tests compare with references.
fn every_job<T: Precision>(device: &Device) {
    let (cpu, points) = (Device::cpu(), points::<T>(531));
    for always in [false, true] {
        let device = device.clone().always_saving_pairs(always);
        let resident = device.upload(&points).unwrap();
        let resident = device.add_scaled(&resident, 0.0, &resident).unwrap();
        for (name, job) in jobs::all() {
            let expected = job(&Call::new(&cpu, &points)).unwrap();
            let found = job(&Call::new(&device, &resident)).unwrap();
            assert_eq!(found.len(), expected.len(), "{name}");
            for (found, expected) in found.into_iter().zip(expected) {
                assert_within(
                    found,
                    expected,
                    1e3 * T::TOLERANCE * (1.0 + expected.abs() / 100.0),
                    name,
                );
            }
        }
    }
}

/// What [`every_job`] leaves of the kernels that go by systems.
fn systems<T: Precision>(device: &Device) {
    let (points, formula) = (
        points::<T>(75),
        Formula::new("r + (c0_i - c0_j)^2").unwrap(),
    );
    let results = |device: &Device| -> tuplewise::Result<Vec<f64>> {
        let (call, bins) = (Call::new(device, &points), Bins::linear(3, 0.0..=0.6)?);
        let labels = device.upload(&Vec::from_iter((0..75_i64).map(|row| (80 - row) / 23)))?;
        let (batch, cells) = (device.batch(&labels)?, call.systems()?.1);
        let pairs = || device.pairs(&points).batch(&batch).cell(&cells);
        let histogram = || device.histogram(&points, &bins).batch(&batch).cell(&cells);
        let nearest = device
            .neighbors(&points, &formula)
            .batch(&batch)
            .cell(&cells);
        let within = |metric| device.neighbors(&points, metric).batch(&batch).cell(&cells);
        // Its shifts take more bits than an entry in `f32` has.
        let sheared = Cell::from_rows([[1.0, 0.0, 0.0], [900.0, 1.0, 0.0], [0.0, 900.0, 1.0]])?;
        let in_sheared = device.neighbors(&points, Metric::Euclidean).cell(&sheared);
        // Only the slow loop tells these from zero.
        let narrow = Gaussian::new(T::LEAST.sqrt());
        let mut all = vec![
            pairs().reduce(&formula, Sum)?,
            pairs().reduce(Metric::CityBlock, Sum)?,
            pairs().virial().gradient(&formula)?.virial[0],
            pairs().virial().gradient(narrow)?.virial[0],
            histogram().every_image().run()?.counts[2] as f64,
            histogram().metric(Metric::Chebyshev).run()?.counts[2] as f64,
            histogram().metric(&formula).run()?.counts[2] as f64,
            within(Metric::CityBlock).within(0.4)?.pairs.len() as f64,
        ];
        let shifts = [
            nearest.shifts().nearest(3)?.shifts.unwrap().into_vec()?,
            in_sheared.shifts().within(0.3)?.shifts.unwrap(),
        ];
        all.extend(shifts.concat().into_iter().map(f64::from));
        let indices = within(Metric::Euclidean).nearest(35)?.indices.into_vec()?;
        all.extend(indices.into_iter().map(|index| index as f64));
        Ok(all)
    };
    let (found, expected) = (results(device).unwrap(), results(&Device::cpu()).unwrap());
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.into_iter().zip(expected) {
        assert_within(
            found,
            expected,
            1e2 * T::TOLERANCE * (1.0 + expected.abs()),
            "systems",
        );
    }
}

/// What [`every_job`] leaves of the operator's kernels: metrics, systems, wide rows and the tensor cores.
fn operators<T: Precision>(device: &Device) {
    let rows = Rows::<T>::random(Metric::Euclidean, 75, 70, &mut Rng::with_seed(5));
    let (points, term) = (points::<T>(75), Gaussian::new(3.0));
    let results = |device: &Device| -> tuplewise::Result<Vec<T>> {
        let (batch, cells) = Call::new(device, &points).systems()?;
        let forced = device.clone().always_taking_tensor_cores();
        let jobs: [&dyn Fn() -> _; _] = [
            &|| device.pairs(&points).batch(&batch).cell(&cells),
            &|| device.pairs(rows.table()),
            &|| forced.pairs(rows.table()),
            &|| forced.pairs(&points),
        ];
        let mut all = Vec::new();
        for job in jobs {
            let pass = job().backward().times(&points, &points);
            let mut tables = pass.derivatives(term, &[By::Points, By::Vectors])?;
            tables.push(job().times(Metric::CityBlock, &points)?);
            tables.push(job().softmax_times(term, rows.table())?.means);
            for table in tables {
                all.extend(table.into_vec()?);
            }
        }
        Ok(all)
    };
    let (found, expected) = (results(device).unwrap(), results(&Device::cpu()).unwrap());
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found
        .into_iter()
        .map(T::into)
        .zip(expected.into_iter().map(T::into))
    {
        assert_within(
            found,
            expected,
            1e2 * T::TOLERANCE * (1.0 + expected.abs()),
            "operators",
        );
    }
}

/// Tiny units, in which the points are so far apart that only the slow loop finds their Gaussians.
fn extreme_magnitudes<T: Precision>(device: &Device) {
    let (unit, gap) = (
        T::LEAST.sqrt(),
        if size_of::<T>() == 4 { 16.0 } else { 40.0 },
    );
    let decay: f64 = gap * gap / 2.0;
    let points = Vec::from_iter((0..131).map(|k| T::nearest(f64::from(k) * gap * unit)));
    let (points, weights) = (
        device.upload(&points).unwrap(),
        vec![T::nearest(1.0 / unit); 131],
    );
    let (job, term) = (
        || device.pairs(&points).weights(&weights),
        Gaussian::new(unit),
    );
    let one = ((-decay / 2.0).exp() / unit).powi(2);
    assert_within(
        job().reduce(term, Sum).unwrap(),
        130.0 * one,
        1e-2 * one,
        "sum",
    );
    assert_within(
        job().per_point().reduce(term, Sum).unwrap()[130],
        one,
        1e-4 * one,
        "last",
    );
    let (force, found) = (T::rounded(gap * one / unit), job().gradient(term).unwrap());
    assert_within(
        found.derivatives.row(0).unwrap()[0].into(),
        force,
        1e-4 * force,
        "force",
    );
}

/// The other tours' tables are so small that the host surveys them.
fn survey<T: Precision + PointSteps>(device: &Device) {
    let values = Vec::from_iter((0..5003).map(|k| T::nearest(f64::from(k))));
    let found = T::magnitudes(device, &device.upload(&values).unwrap());
    assert_eq!(found.unwrap(), [1.0, 5002.0]);
}

fn many_neighbours<T: Precision>(device: &Device) {
    let points = points::<T>(151);
    let nearest = |device: &Device| {
        let device = device.clone().always_saving_pairs(true);
        let found = device
            .neighbors(&points, Metric::Euclidean)
            .nearest(41)
            .unwrap();
        (found.indices, found.distances)
    };
    assert!(nearest(device) == nearest(&Device::cpu()));
}

/// Narrower points go by systems.
fn a_list_in_four_dimensions<T: Precision>(device: &Device) {
    let rows = Rows::<T>::random(Metric::Euclidean, 151, 4, &mut Rng::with_seed(4));
    let pairs = |device: &Device| {
        let device = device.clone().always_saving_pairs(true);
        let job = device.neighbors(rows.table(), Metric::Euclidean);
        job.within(0.7).unwrap().pairs
    };
    let expected = pairs(&Device::cpu());
    assert!(!expected.is_empty() && pairs(device) == expected);
}

fn cells_of_every_size(device: &Device) {
    fn check<T: Element + From<u8>>(device: &Device) {
        let (list, longer) = (
            [7, 3, 200].map(T::from),
            Vec::from_iter((0..17).map(T::from)),
        );
        let rows = |device: &Device| {
            let product = device
                .product([&list])
                .repeat(7)
                .rows(5..)
                .run_resident()
                .unwrap();
            let found = device
                .unique(&product)
                .by_columns([1, 5, 0, 6, 2])
                .sorted()
                .run()
                .unwrap();
            // Past 2^53, so that the host decides each tie, and some fail.
            let test = Formula::new("(c0 + 9)^30 + c6 > (9 + c0)^30 + c5").unwrap();
            let kept = device
                .product([&list])
                .repeat(7)
                .filter(&test)
                .run_resident();
            let chosen = || device.product([&longer]).combinations(3).rows(1..);
            let stored = chosen().run_resident().unwrap();
            let picked = chosen().filter(&Formula::new("c0 < c2").unwrap());
            let chosen = [stored, picked.run_resident().unwrap().rows];
            (product, found.rows, kept.unwrap().rows, chosen)
        };
        assert!(rows(device) == rows(&Device::cpu()));
    }
    check::<u8>(device);
    check::<u16>(device);
    check::<u32>(device);
    check::<f64>(device);
}

/// Short lists and long ones are sorted by different kernels.
fn kept_rows<T: Precision>(device: &Device) {
    let (list, value) = (points::<T>(13).concat(), Formula::new("c0 - c1").unwrap());
    for count in [5, 1031] {
        let best = |device: &Device| {
            let best = device
                .product([&list; 2])
                .map(&value)
                .largest_resident(count)
                .unwrap();
            (best.numbers, best.values, best.rows)
        };
        assert_eq!(best(device), best(&Device::cpu()));
    }
    let best = |device: &Device| {
        let orders = device.product([&list]).permutations(3);
        orders.map(&value).smallest(5).unwrap().numbers
    };
    assert_eq!(best(device), best(&Device::cpu()));
}

/// Small keys index a table, and spread ones are hashed. The first sort has two tiles.
fn resident_columns(device: &Device) {
    for (rows, step, is_sorted) in [(4201, 1, false), (301, 1, true), (301, 1_000_003, false)] {
        let points = points::<f64>(rows);
        let keys = Vec::from_iter((0..rows as u32).map(|row| row * 5 % 7 * step));
        let sums = |device: &Device| {
            let job = device.columns(&points).by(&keys);
            let job = if is_sorted { job.sorted() } else { job };
            job.reduce_resident(Sum).unwrap().values
        };
        assert!(sums(device) == sums(&Device::cpu()));
    }
}

/// The points lie in three clumps, far too tight for the first digits to tell them apart.
fn sorts_of_several_rounds(device: &Device) {
    let spread = points::<f64>(613);
    let in_a_clump = |row: usize| {
        [
            spread[row % 3][0],
            spread[row % 3][1],
            spread[row][2] * 1e-12,
        ]
    };
    let points = Vec::from_iter((0..spread.len()).map(in_a_clump));
    let results = |device: &Device| {
        let nearest = device
            .neighbors(&points, Metric::Euclidean)
            .nearest(3)
            .unwrap();
        let sorted = device.unique(&points).sorted().with_index().run().unwrap();
        (nearest.indices.into_vec().unwrap(), sorted.index)
    };
    assert!(results(device) == results(&Device::cpu()));
}

#[test]
fn it_launches_every_kernel() {
    let (sender, launches) = std::sync::mpsc::channel();
    for card in OTHER_CARDS {
        let emulator = Emulator::new(0).as_card(card);
        let device = emulator.reporting_launches(sender.clone()).into_device();
        expanded_distances::<f32>(&device);
        expanded_distances::<f64>(&device);
    }
    let device = Emulator::new(0).reporting_launches(sender).into_device();
    let tours = [
        pairs::<f32>,
        pairs::<f64>,
        distances::<f32>,
        distances::<f64>,
        expanded_distances::<f32>,
        expanded_distances::<f64>,
        few_rows_and_bits::<f32>,
        few_rows_and_bits::<f64>,
        every_job::<f32>,
        every_job::<f64>,
        systems::<f32>,
        systems::<f64>,
        operators::<f32>,
        operators::<f64>,
        filtered_neighbors::<f32>,
        filtered_neighbors::<f64>,
        extreme_magnitudes::<f32>,
        extreme_magnitudes::<f64>,
        survey::<f32>,
        survey::<f64>,
        many_neighbours::<f32>,
        many_neighbours::<f64>,
        a_list_in_four_dimensions::<f32>,
        a_list_in_four_dimensions::<f64>,
        cells_of_every_size,
        kept_rows::<f32>,
        kept_rows::<f64>,
        resident_columns,
        resident_points,
        sorts_of_several_rounds,
    ];
    tours.iter().for_each(|tour| tour(&device));
    let launched = Vec::from_iter(launches.try_iter().map(|it| (it.module, it.entry)));
    let mut missing = Vec::new();
    for (number, module) in MODULES.iter().enumerate() {
        let names = module.entries.iter().map(|&(name, _)| name);
        let is_missing = |&name: &&str| !launched.contains(&(Module::BuiltIn(number), name.into()));
        missing.extend(names.filter(is_missing));
    }
    assert_eq!(missing, [""; 0]);
}

/// The rows of zeros are left to the dense search.
fn filtered_neighbors<T: Precision>(device: &Device) {
    let mut random = Rng::with_seed(3);
    for (metric, width) in [(Metric::Cosine, 163), (Metric::Euclidean, 36)] {
        let rows = Rows::<T>::from_fn(259, width, |row, _| {
            (row % 100).min(1) as f64 * random.f64()
        });
        let results = |device: &Device| {
            let job = || device.neighbors(rows.table(), metric);
            let nearest = [3, 70].map(|k| job().nearest(k).unwrap().indices.into_vec().unwrap());
            let radius = if metric == Metric::Cosine { 0.2 } else { 1.9 };
            let few = Rows::<T>::from_fn(11, width, |row, axis| (row * axis % 7) as f64);
            let of_few = device
                .neighbors_between(few.table(), rows.table(), metric)
                .nearest(2);
            (
                nearest,
                job().within(radius).unwrap().pairs,
                of_few.unwrap().indices.into_vec().unwrap(),
            )
        };
        let expected = results(&Device::cpu().always_saving_pairs(false));
        assert!(!expected.1.is_empty());
        assert!(results(&device.clone().always_saving_pairs(true)) == expected);
    }
}

/// Of points on a line, each is nearest to the one before it.
fn resident_points(device: &Device) {
    let points = Vec::from_iter((0..259_u16).map(f32::from));
    let job = device.pairs(&points).per_point();
    let nearest = job.reduce_resident(tuplewise::terms::Distance, tuplewise::reductions::ArgMin);
    let before = (0..259_usize).map(|i| i.abs_diff(1));
    assert!(before.eq(nearest.unwrap().into_vec().unwrap()));
}

fn pairs<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for width in [3, 9] {
        let mut points = |count| Points::<T>::random(count, width, random).weighted(random);
        let mut tiny = points(131);
        tiny.values[0] = T::nearest(T::LEAST);
        for job in [Job::within(points(259)), Job::between(points(129), tiny)] {
            job.check(device, Kind::InverseDistance);
        }
    }
}

/// Copies are mended one by one, and two clumps by a second pass.
fn expanded_distances<T: Precision>(device: &Device) {
    for different in [61, 2] {
        let cell =
            |row: usize, axis| Rng::with_seed((row % different * 67 + axis) as u64).f64() - 0.5;
        let rows = Rows::<T>::from_fn(71, 67, cell);
        let job = device.distances(rows.table(), Metric::Euclidean).rows(1..);
        rows.check(None, Metric::Euclidean, &job.run().unwrap());
    }
}

fn distances<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for (metric, count, width) in [
        (Metric::Euclidean, 515, 3),
        (Metric::Euclidean, 259, 19),
        (Metric::BrayCurtis, 35, 147),
        (Metric::SEuclidean, 35, 19),
        (Metric::Jaccard, 35, 651),
        (Metric::Correlation, 35, 3),
        (Metric::JensenShannon, 35, 19),
        (Metric::Haversine, 35, 2),
    ] {
        let rows = Rows::<T>::random(metric, count, width, random);
        let job = || device.distances(rows.table(), metric);
        for job in [job(), job().square().rows(1..34)] {
            rows.check(None, metric, &job.run().unwrap());
        }
    }
    let rescaled = Rows::<T>::from_fn(5, 19, |row, _| row as f64 * T::LEAST);
    assert!(
        rescaled
            .distances(device, Metric::Euclidean)
            .iter()
            .all(|&distance| distance > 0.0)
    );
}

fn few_rows_and_bits<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (metric, count, width) in [
        (Metric::Cosine, 1, 68),
        (Metric::Euclidean, 3, 67),
        (Metric::InnerProduct, 7, 5),
        (Metric::CityBlock, 19, 12),
    ] {
        let [long, short] =
            [515, count].map(|count| Rows::<T>::random(metric, count, width, random));
        let job = device.distances_between(long.table(), short.table(), metric);
        long.check(Some(&short), metric, &job.run().unwrap());
    }
    let [long, short] = [2051, 2].map(|count| Rows::<T>::from_fn(count, 1, |row, _| row as f64));
    let job = device.neighbors_between(long.table(), short.table(), Metric::InnerProduct);
    assert_eq!(job.nearest(1).unwrap().indices.row(2050).unwrap(), [1]);

    let booleans = Rows::<T>::from_fn(2, 40, |row, column| f64::from(row == 1 && column < 10));
    let booleans = device.upload(booleans.table()).unwrap();
    let bytes = device.upload(&[[0_u8; 5], [255, 192, 0, 0, 0]]).unwrap();
    let packed = device.distances_of_bits(bytes, Metric::Hamming).unwrap();
    for job in [device.distances(booleans, Metric::Hamming), packed] {
        assert_eq!(job.run().unwrap().values(), [T::nearest(0.25)]);
    }
}
