//! What the compiler must not do to the kernels.

/// Each module, and for each of its kernels the barriers in the source: two in each call of
/// `merge_block` and in each fold over a tile's axes, and one for each vote or turned tile.
const MODULES: [(&str, &[(&str, usize)]); 8] = [
    (
        include_str!("../../../host/ptx/strips_f32.ptx"),
        &[("strips_f32", 0)],
    ),
    (
        include_str!("../../../host/ptx/strips_f64.ptx"),
        &[("strips_f64", 0)],
    ),
    (
        include_str!("../../../host/ptx/tiles_f32.ptx"),
        &[("tiles_f32", 32)],
    ),
    (
        include_str!("../../../host/ptx/tiles_f64.ptx"),
        &[("tiles_f64", 22)],
    ),
    (
        include_str!("../../../host/ptx/prepare.ptx"),
        &[
            ("find_norms_f32", 0),
            ("find_norms_f64", 0),
            ("mirror_f32", 1),
            ("mirror_f64", 1),
            ("prepare_f32", 1),
            ("prepare_f64", 1),
            ("zero_diagonal_f32", 0),
            ("zero_diagonal_f64", 0),
        ],
    ),
    (
        include_str!("../../../host/ptx/support.ptx"),
        &[("fold", 2), ("pack_f32", 1), ("pack_f64", 1)],
    ),
    (
        include_str!("../../../host/ptx/pairs_f32.ptx"),
        &[("pairs_f32_BuiltIn", 3)],
    ),
    (
        include_str!("../../../host/ptx/pairs_f64.ptx"),
        &[("pairs_f64_BuiltIn", 3)],
    ),
];

#[test]
fn the_kernels_of_pairs_and_distances_are_intact() {
    for (ptx, barriers) in MODULES {
        assert_intact(ptx, barriers);
    }
}

#[test]
fn the_kernels_that_work_by_rows_are_intact() {
    macro_rules! check {
        ($($module:literal: $($entry:literal $barriers:literal),+;)*) => {$(
            let ptx = include_str!(concat!("../../../host/ptx/", $module, ".ptx"));
            assert_intact(ptx, &[$(($entry, $barriers)),+]);
        )*};
    }
    check! {
        "by_row_f32": "by_row_f32_BuiltIn" 2;
        "by_row_f64": "by_row_f64_BuiltIn" 2;
        "gradient_f32": "gradient_f32_BuiltIn" 2;
        "gradient_f64": "gradient_f64_BuiltIn" 2;
        "slow_f32": "slow_f32" 2;
        "slow_f64": "slow_f64" 2;
        "formula_by_row_f32": "by_row_f32_Formula" 2;
        "formula_by_row_f64": "by_row_f64_Formula" 2;
        "formula_gradient_f32": "gradient_f32_Formula" 2;
        "formula_gradient_f64": "gradient_f64_Formula" 2;
        "arrange": "arrange_f32" 0, "arrange_f64" 0;
        "histogram_f32": "histogram_f32" 2;
        "histogram_f64": "histogram_f64" 2;
        "metric_pairs_f32": "pairs_f32_Metric" 3;
        "metric_pairs_f64": "pairs_f64_Metric" 3;
        "metric_by_row_f32": "by_row_f32_Metric" 2;
        "metric_by_row_f64": "by_row_f64_Metric" 2;
        "metric_histogram_f32": "histogram_f32_Metric" 2;
        "metric_histogram_f64": "histogram_f64_Metric" 2;
        "formula_histogram_f32": "histogram_f32_Formula" 2;
        "formula_histogram_f64": "histogram_f64_Formula" 2;
        "nearest_f32": "nearest_f32" 0;
        "nearest_f64": "nearest_f64" 0;
        "many_nearest_f32": "many_nearest_f32" 0;
        "many_nearest_f64": "many_nearest_f64" 0;
        "within_f32": "within_f32" 0;
        "within_f64": "within_f64" 0;
    }
}

#[test]
fn the_kernels_that_go_by_systems_are_intact() {
    let modules = tuplewise_gpu::manifest::MODULES.iter();
    let modules = Vec::from_iter(modules.filter(|module| module.name.starts_with("systems")));
    assert!(!modules.is_empty());
    for module in modules {
        let merges = module.name != "systems" && !module.name.contains("search");
        let barriers = |&(entry, _): &(&'static str, _)| (entry, 2 * usize::from(merges));
        let mut expected = Vec::from_iter(module.entries.iter().map(barriers));
        expected.sort();
        let path = format!("../host/ptx/{}.ptx", module.name);
        assert_intact(&std::fs::read_to_string(path).unwrap(), &expected);
    }
}

#[test]
fn the_kernels_of_a_users_crate_are_intact() {
    for (entry, barriers) in [
        ("pairs_f32_Probe", 3),
        ("pairs_f64_Lopsided", 3),
        ("pairs_f32_Three_3", 3),
        ("pairs_f32_Distance_by_TwoLeast", 3),
        ("pairs_f64_Three_3_by_Moments", 3),
        ("fold_Three_3", 2),
        ("by_row_f32_Probe", 2),
        ("by_row_f64_Three_3", 2),
        ("by_row_f32_Distance_by_TwoLeast", 2),
        ("gradient_f32_Skewed", 2),
        ("systems_by_row_f64_Three_3", 2),
        ("systems_gradient_f32_Skewed", 2),
        ("systems_search_f32_Lopsided", 0),
        ("strips_f32_Lopsided", 0),
        ("tiles_f64_Lopsided", 5),
        ("sweep_f32_Cost_6", 4),
        ("sweep_f64_Triples_3", 4),
        ("chosen_f32_Cost_6", 2),
    ] {
        let ptx = tuplewise::internal::only_entry(include_str!("../../probe/probe.ptx"), entry);
        assert_intact(&ptx, &[(entry, barriers)]);
    }
}

/// Its kernels, by name, have just these barriers; and they call nothing and have no local memory.
///
/// In `merge_block` one lane acts, all synchronise, and one acts again: the pattern in which the
/// compiler copies a barrier into both branches, where it deadlocks.
#[track_caller]
pub fn assert_intact(ptx: &str, expected: &[(&str, usize)]) {
    let kernels = ptx.split(".entry ").skip(1).map(|kernel| {
        let (name, body) = kernel.split_once('(').unwrap();
        let forms = ["bar.sync", "barrier.sync", "bar.red", "barrier.red"];
        (
            name,
            forms.map(|form| body.matches(form).count()).iter().sum(),
        )
    });
    let mut barriers: Vec<(&str, usize)> = kernels.collect();
    barriers.sort();
    assert_eq!(barriers, expected);
    assert!(ptx.contains("\n.target sm_70\n"));
    assert!(!ptx.contains(".local") && !ptx.contains("\tcall"));
}
