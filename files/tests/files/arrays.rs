//! `.npy` files.

use half::f16;
use tuplewise_files::{Array, Contents, Error, FileFloat, Matrix, Source, Typed};

use crate::{assert_refused, options, read, rows, source, texts};

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    with_header(&text, data)
}

fn with_header(text: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{text:117}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(text.len() as u16).to_le_bytes()[..],
        text.as_bytes(),
        data,
    ]
    .concat()
}

fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("'=f8'", "False", shape, bytemuck::cast_slice(values))
}

fn from_disk<T: FileFloat>(bytes: &[u8], flags: &str) -> Result<Contents<Matrix<T>>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.npy");
    std::fs::write(&path, bytes).unwrap();
    Source::open(&path)?.read_floats(&options(flags))
}

#[test]
fn every_type_in_both_byte_orders_and_memory_orders() {
    macro_rules! check {
        ($name:literal, $values:expr, $expected:expr) => {
            let [a, b, c, d, e, f] = $values;
            for (order, values) in [("False", [a, b, c, d, e, f]), ("True", [a, d, b, e, c, f])] {
                let little = values.map(|value| value.to_le_bytes()).concat();
                let big = values.map(|value| value.to_be_bytes()).concat();
                for (sign, data) in [('<', little), ('>', big)] {
                    let file = npy(&format!("'{sign}{}'", $name), order, "(2, 3)", &data);
                    assert_eq!(
                        rows(&read(&file, "").unwrap().values),
                        $expected,
                        "{sign}{}",
                        $name
                    );
                    assert_eq!(
                        rows(&from_disk(&file, "").unwrap().values),
                        $expected,
                        "{sign}{}",
                        $name
                    );
                }
            }
        };
    }
    let signed = [[0.0, 1.0, -2.0], [3.0, 4.0, 100.0]];
    check!("i1", [0i8, 1, -2, 3, 4, 100], signed);
    check!("i2", [0i16, 1, -2, 3, 4, 100], signed);
    check!("i4", [0i32, 1, -2, 3, 4, 100], signed);
    check!("i8", [0i64, 1, -2, 3, 4, 100], signed);
    check!(
        "f2",
        [0.0, 1.0, -2.0, 3.0, 4.0, 100.0].map(f16::from_f32),
        signed
    );
    check!("f4", [0f32, 1.0, -2.0, 3.0, 4.0, 100.0], signed);
    check!("f8", [0f64, 1.0, -2.0, 3.0, 4.0, 100.0], signed);
    let up_to = |last| [[0.0, 1.0, 2.0], [3.0, 4.0, last]];
    check!("u1", [0, 1, 2, 3, 4, u8::MAX], up_to(255.0));
    check!("u2", [0, 1, 2, 3, 4, u16::MAX], up_to(65535.0));
    check!("u4", [0, 1, 2, 3, 4, u32::MAX], up_to(4294967295.0));
    check!(
        "u8",
        [0, 1, 2, 3, 4, u64::MAX],
        up_to(18446744073709551615.0)
    );
    check!(
        "b1",
        [0u8, 1, 1, 0, 0, 1],
        [[0.0, 1.0, 1.0], [0.0, 0.0, 1.0]]
    );
}

#[test]
fn every_half_widens_to_the_same_bits_as_in_the_half_crate() {
    let bytes: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
    let file = source(npy("'<f2'", "False", "(65536,)", &bytes)).unwrap();
    let Typed::Array(Array::F16(matrix)) = file.read_typed(&options("")).unwrap().values.values
    else {
        panic!("the type changed");
    };
    for bits in 0..=u16::MAX {
        let (value, expected) = (matrix.get(bits.into(), 0), f16::from_bits(bits));
        assert_eq!(f32::from(value).to_bits(), expected.to_f32().to_bits());
        assert_eq!(f64::from(value).to_bits(), expected.to_f64().to_bits());
    }
}

#[test]
fn shapes_and_old_and_new_headers() {
    assert_eq!(
        rows(&read(doubles("(2,)", &[1.0, 2.0]), "").unwrap().values),
        [[1.0], [2.0]]
    );
    assert_eq!(
        rows(&read(doubles("(1L, 2L)", &[1.0, 2.0]), "").unwrap().values),
        [[1.0, 2.0]]
    );
    assert_eq!(
        from_disk::<f64>(&doubles("(0, 3)", &[]), "--columns 1:")
            .unwrap()
            .values
            .shape(),
        (0, 2)
    );

    // Version 2 has two more bytes of length, which here leave the values unaligned.
    let mut file = doubles("(2,)", &[1.0, 2.0]);
    file[6] = 2;
    file.splice(10..10, [0, 0]);
    assert_eq!(rows(&from_disk(&file, "").unwrap().values), [[1.0], [2.0]]);
}

#[test]
fn a_header_is_read_however_python_could_spell_it() {
    for header in [
        r#"{"descr": "|u1", "fortran_order": False, "shape": (1, 2)}"#,
        r#"{'shape':(1,2,),"fortran_order":False,'descr':'u1',}"#,
        " {\t'fortran_order' : True ,\n 'descr' : '|u1' , 'shape' : ( 1 , 2 , ) , }\r\n",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L,)}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (+0b1, 0x0_2)}",
        r"{'d\x65scr': '\174\u0075\U00000031', 'fortran_order': False, 'shape': (01, 0o2)}",
        r#"{'by': 'it\'s "me"', 3: None, 'x': -1.5e-3, b'y': 7L, 'descr': '|u1', 'fortran_order': False, 'shape': (1, 2)}"#,
    ] {
        let contents = read(with_header(header, &[3, 4]), "").expect(header);
        assert_eq!(rows(&contents.values), [[3.0, 4.0]], "{header}");
    }
    for shape in ["()", "( )", "(1L,)"] {
        assert_eq!(
            rows(&read(doubles(shape, &[5.0]), "").unwrap().values),
            [[5.0]]
        );
    }
}

#[test]
fn a_damaged_header_is_refused() {
    let too_long = "(18446744073709551616,)";
    for shape in [
        "(1)", "(,)", "(1,,)", "(1 1)", "(1.0,)", "1", "((1,),)", "(1,", too_long,
    ] {
        assert_refused(doubles(shape, &[1.0]), "", "damaged");
    }
    for header in [
        "",
        "{}",
        "{'descr': '|u1', 'shape': (1,)}",
        "{'descr': '|u1', 'fortran_order': 0, 'shape': (1,)}",
        "{'descr': '|u1\", 'fortran_order': False, 'shape': (1,)}",
        "{'descr': '|u1' 'fortran_order': False, 'shape': (1,)}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)} 1",
        &"{".repeat(9000),
        &"{1:".repeat(3000),
    ] {
        assert_refused(with_header(header, &[1]), "", "damaged");
    }
    assert_refused(doubles(&"[".repeat(9000), &[]), "", "record array");
}

#[test]
fn a_native_array_is_mapped_whenever_strides_can_describe_the_selection() {
    let file = doubles("(2, 3)", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for (flags, is_mapped, expected) in [
        ("", true, vec![vec![1.0, 2.0, 3.0], vec![4.0, 5.0, 6.0]]),
        (
            "--columns 1,2 --transpose",
            true,
            vec![vec![2.0, 5.0], vec![3.0, 6.0]],
        ),
        ("--labels 0 --weights 2", true, vec![vec![2.0], vec![5.0]]),
        ("--columns 2,0", false, vec![vec![3.0, 1.0], vec![6.0, 4.0]]),
    ] {
        let matrix = from_disk(&file, flags).unwrap().values;
        assert_eq!(
            (matrix.is_mapped(), rows(&matrix)),
            (is_mapped, expected),
            "{flags}"
        );
    }
    let contents = read(&file, "--labels 0 --weights 2").unwrap();
    assert_eq!(texts(contents.labels.as_ref()), ["1", "4"]);
    assert_eq!(contents.weights.unwrap(), [3.0, 6.0]);
}

#[test]
fn integers_stay_exact() {
    let file = npy("'>i8'", "False", "(1,)", &9007199254740993i64.to_be_bytes());
    let Typed::Array(Array::I64(matrix)) = source(file)
        .unwrap()
        .read_typed(&options(""))
        .unwrap()
        .values
        .values
    else {
        panic!("the type changed");
    };
    assert_eq!(matrix.values(), [9007199254740993]);
}

#[test]
fn every_byte_but_zero_is_true() {
    let file = npy("'|b1'", "True", "(2, 2)", &[0, 2, 1, 255]);
    for contents in [read(&file, ""), from_disk(&file, "")] {
        assert_eq!(rows(&contents.unwrap().values), [[0.0, 1.0], [1.0, 1.0]]);
    }
}

#[test]
fn a_value_beyond_f32_is_refused_but_an_infinity_is_not() {
    let error =
        from_disk::<f32>(&doubles("(2, 2)", &[f64::INFINITY, 0.0, 0.0, -1e39]), "").unwrap_err();
    assert!(
        error
            .to_string()
            .contains("row 1, column 1: -1e+39 is too large for f32"),
        "{error}"
    );
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    for shape in [
        "(3,)",
        "(1000000000000, 1000)",
        "(18446744073709551615, 18446744073709551615)",
    ] {
        let file = doubles(shape, &[1.0, 2.0]);
        assert_refused(&file, "", "but only 16 bytes follow");
        assert!(
            from_disk::<f64>(&file, "")
                .unwrap_err()
                .to_string()
                .contains("truncated")
        );
    }
    assert_refused(
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
        "",
        "claims 4294967295 bytes",
    );
    assert_refused(
        &doubles("(2,)", &[])[..40],
        "",
        "truncated inside its .npy header",
    );
}

#[test]
fn an_array_without_values_has_a_limit_on_its_sides() {
    for shape in ["(0, 1000000000000000000)", "(2000001, 0)"] {
        assert_refused(doubles(shape, &[]), "", "has no values, and a side of");
    }
    for shape in ["(0, 2000000)", "(2000000, 0)"] {
        for flags in ["", "--transpose"] {
            assert_eq!(
                from_disk::<f32>(&doubles(shape, &[]), flags)
                    .unwrap()
                    .values
                    .values(),
                [0.0; 0]
            );
        }
    }
}

#[test]
fn other_arrays_are_named_for_what_they_are() {
    assert_refused(doubles("(1, 1, 1)", &[1.0]), "", "3 dimensions");
    assert_refused(npy("'<c16'", "False", "(1,)", &[0; 16]), "", "complex");
    assert_refused(npy("'|O'", "False", "(1,)", &[0; 16]), "", "Python objects");
    assert_refused(
        npy("[('x', '<f8')]", "False", "(1,)", &[0; 8]),
        "",
        "record array",
    );
    assert_refused(npy("'|>i2'", "False", "(1,)", &[0, 1]), "", "unknown type");
    assert_refused(doubles("(-1,)", &[]), "", "damaged");
    assert_refused(doubles(&"(".repeat(5000), &[]), "", "damaged");
    assert!(
        from_disk::<f64>(b"1,2\n", "")
            .unwrap_err()
            .to_string()
            .contains("numpy.save")
    );
}
