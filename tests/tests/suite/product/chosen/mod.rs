//! Combinations and permutations.

mod maps;
mod reference;
mod stored;
mod swept;

#[test]
fn the_kernels_are_intact() {
    use crate::ptx::assert_intact;
    let names =
        ["fill", "spell"].map(|job| [1, 2, 4, 8].map(|size| format!("{job}_chosen_{size}")));
    let barriers = Vec::from_iter(names.as_flattened().iter().map(|name| (&**name, 0)));
    assert_intact(
        include_str!("../../../../../host/ptx/chosen.ptx"),
        &barriers,
    );
    assert_intact(
        include_str!("../../../../../host/ptx/formula_chosen_f32.ptx"),
        &[("chosen_f32_Formula", 2)],
    );
    assert_intact(
        include_str!("../../../../../host/ptx/formula_chosen_f64.ptx"),
        &[("chosen_f64_Formula", 2)],
    );
}
