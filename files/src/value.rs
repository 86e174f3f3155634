//! The numbers that tables hold, and their spelling.

use super::half::Half;

/// A number that a table can hold.
pub trait Value: bytemuck::Pod + Sync {
    /// NumPy's name for the type, without the byte order.
    const NPY_TYPE: &str;

    /// Appends the fewest digits that read back as the same value.
    fn push_text(self, text: &mut Vec<u8>);

    /// The nearest f64.
    fn to_f64(self) -> f64;

    /// The digits of [`Self::push_text`] on their own.
    fn to_text(self) -> String {
        let mut text = Vec::new();
        self.push_text(&mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

macro_rules! impl_value {
    ($push_text:expr, $to_f64:expr, $($type:ty: $name:literal),*) => {$(
        impl Value for $type {
            const NPY_TYPE: &str = $name;

            fn push_text(self, text: &mut Vec<u8>) {
                $push_text(self, text);
            }

            fn to_f64(self) -> f64 {
                $to_f64(self)
            }
        }
    )*};
}

impl_value!(push_integer, f64::from, i8: "i1", i16: "i2", i32: "i4");
impl_value!(push_integer, f64::from, u8: "u1", u16: "u2", u32: "u4");
impl_value!(push_integer, |value| value as f64, i64: "i8", u64: "u8");
impl_value!(push_float, f64::from, f32: "f4", f64: "f8");
impl_value!(|value, text| push_float(f32::from(value), text), f64::from, Half: "f2");

fn push_integer(value: impl itoa::Integer, text: &mut Vec<u8>) {
    text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn push_float(value: impl zmij::Float, text: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let digits = match buffer.format(value) {
        "NaN" => "nan",
        digits => digits.strip_suffix(".0").unwrap_or(digits),
    };
    text.extend_from_slice(digits.as_bytes());
}
