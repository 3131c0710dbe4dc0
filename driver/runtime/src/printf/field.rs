//! One value's text: its sign, prefix, digits and padding, as in C's "C" locale.

use super::float;
use cruller_format::printf::{Class, Conversion};

/// `string` is what the word stands for, if the conversion is `%s`.
pub fn write(conversion: &Conversion, word: u64, string: &[u8], text: &mut Vec<u8>) {
    let start = text.len();
    // Where zeros may pad the field, if anywhere.
    let zeros_at = match conversion.class() {
        Class::Float => write_float(conversion, f64::from_bits(word), text),
        Class::Integer if conversion.letter == b'c' => {
            text.push(word as u8);
            None
        }
        Class::Integer => write_integer(conversion, word, text),
        Class::Pointer => {
            text.extend(b"0x");
            write_digits::<16>(word, 1, text);
            None
        }
        Class::String => {
            text.extend(string.iter().take(conversion.precision.map_or(usize::MAX, |most| most as usize)));
            None
        }
    };
    if conversion.letter.is_ascii_uppercase() {
        text[start..].make_ascii_uppercase();
    }
    let padding = (conversion.width as usize).saturating_sub(text.len() - start);
    if padding > 0 {
        let (at, filler) = match zeros_at {
            _ if conversion.left => (text.len(), b' '),
            Some(at) if conversion.zeros => (at, b'0'),
            _ => (start, b' '),
        };
        text.resize(text.len() + padding, filler);
        text[at..].rotate_right(padding);
    }
}

/// Writes at least `least` digits.
pub fn write_digits<const BASE: u64>(mut value: u64, least: usize, text: &mut Vec<u8>) {
    let (mut digits, mut first) = ([0; 22], 22);
    while value > 0 {
        first -= 1;
        digits[first] = b"0123456789abcdef"[(value % BASE) as usize];
        value /= BASE;
    }
    text.resize(text.len() + least.saturating_sub(digits.len() - first), b'0');
    text.extend_from_slice(&digits[first..]);
}

fn write_sign(conversion: &Conversion, is_negative: bool, text: &mut Vec<u8>) {
    let signs = [(is_negative, b'-'), (conversion.plus, b'+'), (conversion.space, b' ')];
    text.extend(signs.into_iter().find_map(|(applies, sign)| applies.then_some(sign)));
}

fn write_integer(conversion: &Conversion, word: u64, text: &mut Vec<u8>) -> Option<usize> {
    let unused = 64 - conversion.length.bits().unwrap_or(32);
    let mut value = word << unused >> unused;
    match conversion.letter {
        b'd' | b'i' => {
            let signed = (word << unused) as i64 >> unused;
            write_sign(conversion, signed < 0, text);
            value = signed.unsigned_abs();
        }
        b'x' | b'X' if conversion.alternate && value != 0 => text.extend(b"0x"),
        _ => {}
    }
    let (start, least) = (text.len(), conversion.precision.unwrap_or(1) as usize);
    match conversion.letter {
        b'x' | b'X' => write_digits::<16>(value, least, text),
        b'o' => write_digits::<8>(value, least, text),
        _ => write_digits::<10>(value, least, text),
    }
    if conversion.letter == b'o' && conversion.alternate && text.get(start) != Some(&b'0') {
        text.insert(start, b'0');
    }
    conversion.precision.is_none().then_some(start)
}

fn write_float(conversion: &Conversion, value: f64, text: &mut Vec<u8>) -> Option<usize> {
    write_sign(conversion, value.is_sign_negative(), text);
    if !value.is_finite() {
        text.extend(if value.is_nan() { b"nan" } else { b"inf" });
        return None;
    }
    let style = conversion.letter.to_ascii_lowercase();
    if style == b'a' {
        text.extend(b"0x");
    }
    let (start, value, keep_point) = (text.len(), value.abs(), conversion.alternate);
    let precision = conversion.precision.map(|digits| digits as usize);
    match style {
        b'f' => float::fixed(value, precision.unwrap_or(6), keep_point, text),
        b'e' => float::scientific(value, precision.unwrap_or(6), keep_point, text),
        b'g' => float::general(value, precision.unwrap_or(6).max(1), keep_point, text),
        _ => float::hexadecimal(value, precision, keep_point, text),
    }
    Some(start)
}
