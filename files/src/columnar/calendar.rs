//! Dates and times as ISO 8601 writes them, for any count that a file can hold.

use arrow_schema::TimeUnit;

/// Appends the date that is so many days after 1970-01-01.
pub(super) fn push_date(days: i64, text: &mut Vec<u8>) {
    // Years start in March, so that a leap day is the last. The calendar repeats after 400 of them.
    let since_year_0 = days + 719_468;
    let (era, day) = (
        since_year_0.div_euclid(146_097),
        since_year_0.rem_euclid(146_097),
    );
    let year = (day - day / 1_460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let year = 400 * era + year + i64::from(month >= 10);
    text.extend((year < 0).then_some(b'-'));
    push_padded(year.abs(), 4, text);
    for part in [(month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1] {
        text.push(b'-');
        push_padded(part, 2, text);
    }
}

/// Appends the time that is so many ticks after midnight, with no zeros at the end of a fraction.
pub(super) fn push_time(ticks: i64, unit: TimeUnit, text: &mut Vec<u8>) {
    let in_a_second = 10_i64.pow(decimals(unit));
    let (seconds, fraction) = (ticks.div_euclid(in_a_second), ticks.rem_euclid(in_a_second));
    push_padded(seconds / 3_600, 2, text);
    for part in [seconds / 60 % 60, seconds % 60] {
        text.push(b':');
        push_padded(part, 2, text);
    }
    if fraction > 0 {
        text.push(b'.');
        push_padded(fraction, decimals(unit) as usize, text);
        while text.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// Appends the date and the time that are so many ticks after the start of 1970.
pub(super) fn push_timestamp(ticks: i64, unit: TimeUnit, text: &mut Vec<u8>) {
    let in_a_day = 86_400 * 10_i64.pow(decimals(unit));
    push_date(ticks.div_euclid(in_a_day), text);
    text.push(b' ');
    push_time(ticks.rem_euclid(in_a_day), unit, text);
}

/// The places of a second that the unit counts.
pub(super) fn decimals(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn push_padded(number: i64, width: usize, text: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    text.resize(text.len() + width.saturating_sub(digits.len()), b'0');
    text.extend_from_slice(digits);
}
