//! Random formulas against a tree that is walked plainly. They are printed with no more parentheses than
//! precedence needs, and use only operations that have one right answer.

use equipment::{Precision, devices, gpu_test};
use fastrand::Rng;
use tuplewise::Device;

use super::{of_lists, values};

struct Expression {
    text: String,
    /// From 0 for `||` up to 6 for a name, a number or a call.
    binding: u8,
    value: Box<dyn Fn([f64; 3]) -> f64>,
}

type Binary = (&'static str, u8, fn(f64, f64) -> f64);

const BINARY: [Binary; 12] = [
    ("||", 0, |a, b| (a != 0.0 || b != 0.0).into()),
    ("&&", 1, |a, b| (a != 0.0 && b != 0.0).into()),
    ("<", 2, |a, b| (a < b).into()),
    (">=", 2, |a, b| (a >= b).into()),
    ("==", 2, |a, b| (a == b).into()),
    ("+", 3, |a, b| a + b),
    ("+", 3, |a, b| a + b),
    ("-", 3, |a, b| a - b),
    ("*", 4, |a, b| a * b),
    ("*", 4, |a, b| a * b),
    ("/", 4, |a, b| a / b),
    ("%", 4, |a, b| match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }),
];

impl Expression {
    fn new(text: String, binding: u8, value: impl Fn([f64; 3]) -> f64 + 'static) -> Self {
        let value = Box::new(value);
        Self {
            text,
            binding,
            value,
        }
    }

    fn text_at(&self, binding: u8) -> String {
        match self.binding < binding {
            true => format!("({})", self.text),
            false => self.text.clone(),
        }
    }

    /// Every operation has a variable in it, as the library works out the others in `f64`.
    fn random<T: Precision>(depth: u32, random: &mut Rng) -> Self {
        let choice = if depth == 0 { 0 } else { random.u8(..16) };
        if choice == 0 {
            let column = random.usize(..3);
            return Self::new(["a", "b", "c"][column].into(), 6, move |row| row[column]);
        }
        let first = Self::random::<T>(depth - 1, random);
        let second = match f64::from(random.u8(1..40)) / 4.0 {
            number if random.u8(..3) == 0 => Self::new(number.to_string(), 6, move |_| number),
            _ => Self::random::<T>(depth - 1, random),
        };
        match choice {
            1 => Self::new(format!("-{}", first.text_at(5)), 5, move |row| {
                -(first.value)(row)
            }),
            2 => Self::new(format!("floor({})", first.text), 6, move |row| {
                (first.value)(row).floor()
            }),
            3 => Self::new(format!("sqrt(abs({}))", first.text), 6, move |row| {
                T::rounded((first.value)(row).abs().sqrt())
            }),
            4 => Self::new(format!("{}^2", first.text_at(6)), 5, move |row| {
                T::rounded((first.value)(row).powi(2))
            }),
            5 => {
                let test = Self::random::<T>(depth - 1, random);
                Self::new(
                    format!("if({}, {},{})", test.text, first.text, second.text),
                    6,
                    move |row| {
                        if (test.value)(row) != 0.0 {
                            (first.value)(row)
                        } else {
                            (second.value)(row)
                        }
                    },
                )
            }
            _ => {
                let (sign, binding, apply) = BINARY[random.usize(..BINARY.len())];
                // Comparisons would chain.
                let left = first.text_at(binding + u8::from(binding == 2));
                let text = format!("{left} {sign}{}", second.text_at(binding + 1));
                Self::new(text, binding, move |row| {
                    T::rounded(apply((first.value)(row), (second.value)(row)))
                })
            }
        }
    }
}

fn check<T: Precision>(device: &Device, formulas: u64) {
    for seed in 0..formulas {
        let random = &mut Rng::with_seed(seed);
        let expression = Expression::random::<T>(1 + seed as u32 % 5, random);
        let lists = [5, 37, 11].map(|length| {
            Vec::from_iter((0..length).map(|_| T::nearest(f64::from(random.i8(-30..30)) / 3.0)))
        });
        let found = values(
            device,
            &of_lists(3, &expression.text),
            &[&lists[0], &lists[1], &lists[2]],
        );
        assert_eq!(found.len(), 5 * 37 * 11);
        for (number, found) in found.into_iter().enumerate() {
            let row = [
                lists[0][number / 407],
                lists[1][number / 11 % 37],
                lists[2][number % 11],
            ]
            .map(Into::into);
            let expected = (expression.value)(row);
            assert!(
                found == expected || (found.is_nan() && expected.is_nan()),
                "{} of {row:?}: {found}, not {expected}",
                expression.text
            );
        }
    }
}

#[test]
fn cpu() {
    for device in devices::cpus() {
        check::<f32>(&device, 200);
        check::<f64>(&device, 200);
    }
}

#[test]
fn emulator() {
    check::<f32>(&devices::emulator(), 10);
    check::<f64>(&devices::emulator(), 10);
}

gpu_test! {
    fn gpu() {
        check::<f32>(&devices::gpu(), 15);
        check::<f64>(&devices::gpu(), 15);
    }
}
