//! The digits of a finite, positive float in each of C's four styles, correctly rounded.

use super::field::write_digits;
use std::io::Write;

const FRACTION_BITS: u32 = 52;
/// No double has a non-zero digit further after its point.
const MOST_DECIMALS: usize = 1074;

/// The value is `significand * 2^(exponent - 52)`.
fn decompose(value: f64) -> (u64, i32) {
    let (fraction, biased) = (value.to_bits() & ((1 << FRACTION_BITS) - 1), (value.to_bits() >> FRACTION_BITS) as i32);
    if biased == 0 { (fraction, -1022) } else { (fraction | 1 << FRACTION_BITS, biased - 1023) }
}

/// Shifts right, to the nearest, ties to even.
fn round_off(value: u128, bits: u32) -> u128 {
    (value + (1 << (bits - 1)) - 1 + (value >> bits & 1)) >> bits
}

pub fn fixed(value: f64, decimals: usize, keep_point: bool, text: &mut Vec<u8>) {
    // Most values fit in integers, which is several times faster than the general way.
    let (significand, exponent) = decompose(value);
    let shift = (FRACTION_BITS as i32 - exponent).min(127);
    let scale = 10u64.checked_pow(decimals as u32).filter(|_| shift > 0);
    let scaled = scale.map(|scale| round_off(u128::from(significand) * u128::from(scale), shift as u32));
    if let Some(Ok(scaled)) = scaled.map(u64::try_from) {
        write_digits::<10>(scaled, decimals + 1, text);
        if decimals > 0 {
            text.insert(text.len() - decimals, b'.');
        }
    } else {
        let _ = write!(text, "{value:.*}", decimals.min(MOST_DECIMALS));
        text.resize(text.len() + decimals.saturating_sub(MOST_DECIMALS), b'0');
    }
    if decimals == 0 && keep_point {
        text.push(b'.');
    }
}

/// Writes the part before the `e`, and returns the exponent.
fn significand(value: f64, decimals: usize, keep_point: bool, text: &mut Vec<u8>) -> i32 {
    let _ = write!(text, "{value:.*e}", decimals.min(MOST_DECIMALS));
    let mark = text.iter().rposition(|&byte| byte == b'e').expect("the style has an exponent");
    let exponent = String::from_utf8_lossy(&text[mark + 1..]).parse().expect("an exponent is a number");
    text.truncate(mark);
    text.resize(mark + decimals.saturating_sub(MOST_DECIMALS), b'0');
    if decimals == 0 && keep_point {
        text.push(b'.');
    }
    exponent
}

fn write_exponent(mark: u8, exponent: i32, least_digits: usize, text: &mut Vec<u8>) {
    text.extend([mark, if exponent < 0 { b'-' } else { b'+' }]);
    write_digits::<10>(exponent.unsigned_abs().into(), least_digits, text);
}

pub fn scientific(value: f64, decimals: usize, keep_point: bool, text: &mut Vec<u8>) {
    let exponent = significand(value, decimals, keep_point, text);
    write_exponent(b'e', exponent, 2, text);
}

pub fn general(value: f64, digits: usize, keep_zeros: bool, text: &mut Vec<u8>) {
    let start = text.len();
    let exponent = significand(value, digits - 1, true, text);
    let is_fixed = (-4..digits as i32).contains(&exponent);
    if is_fixed {
        text.truncate(start);
        fixed(value, (digits as i32 - 1 - exponent) as usize, true, text);
    }
    if !keep_zeros {
        while text.pop_if(|digit| *digit == b'0').is_some() {}
        text.pop_if(|point| *point == b'.');
    }
    if !is_fixed {
        write_exponent(b'e', exponent, 2, text);
    }
}

pub fn hexadecimal(value: f64, precision: Option<usize>, keep_point: bool, text: &mut Vec<u8>) {
    const ALL: usize = FRACTION_BITS as usize / 4;
    let (significand, exponent) = if value == 0.0 { (0, 0) } else { decompose(value) };
    let digits = precision.unwrap_or(ALL.saturating_sub(significand.trailing_zeros() as usize / 4));
    let kept = digits.min(ALL);
    let rounded = round_off(u128::from(significand) << 1, 4 * (ALL - kept) as u32 + 1) as u64;
    write_digits::<16>(rounded, kept + 1, text);
    if digits > 0 || keep_point {
        text.insert(text.len() - kept, b'.');
    }
    text.resize(text.len() + digits - kept, b'0');
    write_exponent(b'p', exponent, 1, text);
}
