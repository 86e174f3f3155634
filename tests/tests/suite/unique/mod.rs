mod cases;
mod codes;
mod large;
mod limits;
mod reference;
mod shapes;

#[test]
fn its_kernels_are_intact() {
    let sort = [
        ("count_flags", 0),
        ("fill", 0),
        ("number_places", 0),
        ("scan", 1),
        ("select", 0),
        ("take", 0),
        ("widen", 0),
    ];
    crate::ptx::assert_intact(include_str!("../../../../host/ptx/sort.ptx"), &sort);
    let radix = [
        ("count_digits_u32", 2),
        ("count_digits_u64", 2),
        ("scan_digits", 2),
        ("scatter_u32", 7),
        ("scatter_u64", 7),
    ];
    crate::ptx::assert_intact(include_str!("../../../../host/ptx/radix.ptx"), &radix);
    let codes = [("claim", 2), ("flag_claimed", 0), ("scramble", 0)];
    crate::ptx::assert_intact(include_str!("../../../../host/ptx/codes.ptx"), &codes);
    let unique = [
        ("compare", 0),
        ("count_rows", 2),
        ("find_partings", 0),
        ("find_spreads", 0),
        ("find_ties", 0),
        ("fingerprint", 0),
        ("gather", 0),
        ("make_keys", 0),
        ("meet", 0),
        ("number", 0),
        ("settle", 0),
    ];
    crate::ptx::assert_intact(include_str!("../../../../host/ptx/unique.ptx"), &unique);
}
