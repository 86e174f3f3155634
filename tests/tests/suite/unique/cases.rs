//! Small inputs with known answers.

use equipment::on_every_device;
use tuplewise::{Device, MixedTable, Table};

use super::reference::{Order, Rows, check_lists, compare};

on_every_device!(
    ten_tuples,
    nans_are_equal_and_last,
    zeros_are_equal_and_the_first_is_kept,
    integers_that_floats_would_merge,
    the_last_field_counts_at_any_width,
    nothing_to_compare,
    columns_of_different_types,
    only_what_was_asked_for,
    results_stay_for_the_next_job,
);

fn ten_tuples(device: &Device) {
    let columns: [[u16; 10]; 2] = [
        [2, 1, 1, 1, 1, 2, 3, 2, 1, 1],
        [1, 2, 1, 1, 3, 2, 1, 1, 2, 1],
    ];
    let job = || device.unique(Table::from_columns(&columns).unwrap());
    let found = Order::First.of(job()).run().unwrap();
    assert_eq!(
        found.rows.into_vec().unwrap(),
        [2, 1, 1, 2, 1, 1, 1, 3, 2, 2, 3, 1]
    );
    assert_eq!(found.counts.unwrap(), [2, 2, 3, 1, 1, 1]);
    assert_eq!(found.index.unwrap(), [0, 1, 2, 4, 5, 6]);
    assert_eq!(found.inverse.unwrap(), [0, 1, 2, 2, 3, 4, 5, 0, 1, 2]);
    let counts = Order::ALL.map(|order| order.of(job()).count().unwrap());
    assert_eq!(counts, [6, 6, 9]);
    let by_the_second = job().by_columns([1]).sorted().run().unwrap();
    assert_eq!(by_the_second.rows.into_vec().unwrap(), [2, 1, 1, 2, 1, 3]);
}

fn nans_are_equal_and_last(device: &Device) {
    let nan = f64::NAN;
    let rows = [
        [4.0, 1.0],
        [nan, 1.0],
        [2.0, 1.0],
        [-nan, 1.0],
        [4.0, 1.0],
        [2.0, nan],
        [2.0, 1.0],
    ];
    let found = device.unique(&rows).sorted().with_counts().run().unwrap();
    assert_eq!(
        format!("{:?}", found.rows.into_vec().unwrap()),
        "[2.0, 1.0, 2.0, NaN, 4.0, 1.0, NaN, 1.0]"
    );
    assert_eq!(found.counts.unwrap(), [2, 1, 2, 2]);
}

fn zeros_are_equal_and_the_first_is_kept(device: &Device) {
    let rows = [[0.0_f32, 5.0], [-0.0, 5.0], [0.0, -5.0], [-0.0, 5.0]];
    let found = device.unique(&rows).with_counts().run().unwrap();
    assert_eq!(
        format!("{:?}", found.rows.into_vec().unwrap()),
        "[0.0, 5.0, 0.0, -5.0]"
    );
    assert_eq!(found.counts.unwrap(), [3, 1]);
}

fn integers_that_floats_would_merge(device: &Device) {
    let rows = [9_007_199_254_740_992_i64, 9_007_199_254_740_993];
    assert_eq!(device.unique(&rows).count().unwrap(), 2);
}

fn the_last_field_counts_at_any_width(device: &Device) {
    for width in [33, 65, 129, 1025] {
        let cell = |row, column| [0, 7 * u8::from(column == width - 1), 1][row % 3];
        let bytes = Rows::from_fn(6, width, cell);
        assert_eq!(device.unique(bytes.table()).count().unwrap(), 3);
        bytes.check_every_order(device);
        Rows::from_fn(6, width, |row, column| f32::from(cell(row, column)))
            .check_every_order(device);
    }
}

fn nothing_to_compare(device: &Device) {
    for (count, width) in [(0, 3), (1, 3), (0, 0), (1, 0), (300, 0)] {
        Rows::from_fn(count, width, |_, _| 5_u8).check_every_order(device);
    }
    let rows = Rows::from_fn(5, 2, |row, _| row as i32);
    for order in Order::ALL {
        rows.check(device.unique(rows.table()), order, Some(&[]));
    }
    assert_eq!(device.unique(&MixedTable::new()).count().unwrap(), 0);
}

fn columns_of_different_types(device: &Device) {
    let flags: Vec<bool> = (0..500).map(|row| row % 3 == 0).collect();
    let levels: Vec<i16> = (0..500).map(|row| row / 2 * 7 % 5 - 2).collect();
    let sizes: Vec<f64> = (0..500)
        .map(|row| [0.1, f64::NAN, -3e300][row / 4 % 3])
        .collect();
    let by_all = |a: usize, b: usize| {
        (flags[a], levels[a])
            .cmp(&(flags[b], levels[b]))
            .then(compare(&sizes[a], &sizes[b]))
    };
    let resident = device.upload(&levels).unwrap();
    let mixed = MixedTable::new().with(&flags).with(&resident).with(&sizes);
    for order in Order::ALL {
        let found = order
            .of(device.unique((&flags, &levels[..], &sizes)))
            .run()
            .unwrap();
        let index = check_lists(&found, 500, order, by_all);
        let (kept_flags, kept_levels, _) = found.rows;
        let kept: Vec<_> = index.iter().map(|&row| levels[row]).collect();
        assert_eq!(kept_levels.into_vec().unwrap(), kept);
        assert!(
            kept_flags
                .into_vec()
                .unwrap()
                .into_iter()
                .eq(index.iter().map(|&row| flags[row]))
        );

        let found = order.of(device.unique(&mixed)).run().unwrap();
        check_lists(&found, 500, order, by_all);
        assert_eq!(
            found.rows.part::<i16>(1).unwrap().as_slice(),
            Some(&kept[..])
        );
        assert!(found.rows.part::<u8>(0).is_none() && found.rows.part::<bool>(0).is_some());

        let found = order
            .of(device.unique(&mixed).by_columns([2, 0, 1]))
            .run()
            .unwrap();
        check_lists(&found, 500, order, |a, b| {
            compare(&sizes[a], &sizes[b]).then(by_all(a, b))
        });
    }
}

fn only_what_was_asked_for(device: &Device) {
    let job = || device.unique(&[5, 3, 5]);
    let lists = |job: tuplewise::Unique<i32>| {
        job.run()
            .map(|found| [found.index, found.inverse, found.counts])
            .unwrap()
    };
    assert_eq!(lists(job()), [None, None, None]);
    assert_eq!(lists(job().with_index()), [Some(vec![0, 1]), None, None]);
    assert_eq!(
        lists(job().with_inverse()),
        [None, Some(vec![0, 1, 0]), None]
    );
    assert_eq!(lists(job().with_counts()), [None, None, Some(vec![2, 1])]);
}

fn results_stay_for_the_next_job(device: &Device) {
    let rows = device
        .upload(&[[1_u8, 2], [3, 4], [1, 2], [0, 0], [0, 0]])
        .unwrap();
    let found = device.unique(&rows).with_counts().run_resident().unwrap();
    assert_eq!(found.rows.backend(), rows.backend());
    assert_eq!(
        found.rows.device_address().is_some(),
        found.rows.as_slice().is_none()
    );
    assert_eq!(found.rows.row(1).unwrap(), [3, 4]);
    assert_eq!(found.rows.clone().transposed().row(1).unwrap(), [2, 4, 0]);
    assert!(
        found
            .rows
            .row(3)
            .unwrap_err()
            .to_string()
            .contains("no row 3")
    );
    let sizes = device.unique(found.counts.unwrap()).sorted().run().unwrap();
    assert_eq!(sizes.rows.into_vec().unwrap(), [1, 2]);
}
