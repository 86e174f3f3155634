//! The options that say where a job runs, as users spell them.

/// What a user asks to compute on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeviceChoice {
    /// As [`Device::auto`](crate::Device::auto).
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this index, or any.
    Cuda(Option<usize>),
}

/// In any letter case.
pub fn parse_device(text: &str) -> Result<DeviceChoice, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(DeviceChoice::Auto),
        "cpu" => Ok(DeviceChoice::Cpu),
        "cuda" => Ok(DeviceChoice::Cuda(None)),
        other => {
            let index = other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok());
            index
                .map(|index| DeviceChoice::Cuda(Some(index)))
                .ok_or("expected auto, cpu, cuda or cuda:N")
        }
    }
}

/// Bytes, with K, M, G and T as powers of 1024 however they are spelled.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = match &text[number.len()..] {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(1),
        "M" | "MB" | "MIB" => Some(2),
        "G" | "GB" | "GIB" => Some(3),
        "T" | "TB" | "TIB" => Some(4),
        _ => None,
    };
    match (number.trim().parse::<f64>(), power) {
        (Ok(count), Some(power)) if count >= 0.0 => Ok((count * 1024f64.powi(power)) as u64),
        _ => Err("expected a size such as 512M or 1.5G"),
    }
}
