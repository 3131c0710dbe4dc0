//! The host functions that kernels' code may call.

use cruller_format::code::cpu::Import;
use half::f16;

/// The address of a C function that computes an expression.
macro_rules! function {
    (|$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        extern "C" fn function($($name: $type),*) -> $result $body
        function as *const ()
    }};
}

pub fn address(import: Import) -> u64 {
    let function = match import {
        Import::Memset => libc::memset as *const (),
        Import::Memcpy => libc::memcpy as *const (),
        Import::Memmove => libc::memmove as *const (),
        Import::Fma => function!(|a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }),
        Import::Fmaf => function!(|a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }),
        Import::Floor => function!(|x: f64| -> f64 { x.floor() }),
        Import::Floorf => function!(|x: f32| -> f32 { x.floor() }),
        Import::Ceil => function!(|x: f64| -> f64 { x.ceil() }),
        Import::Ceilf => function!(|x: f32| -> f32 { x.ceil() }),
        Import::Trunc => function!(|x: f64| -> f64 { x.trunc() }),
        Import::Truncf => function!(|x: f32| -> f32 { x.trunc() }),
        Import::RoundEven => function!(|x: f64| -> f64 { x.round_ties_even() }),
        Import::RoundEvenf => function!(|x: f32| -> f32 { x.round_ties_even() }),
        // An `f32` stands for the register that a half travels in.
        Import::HalfToFloat => function!(|x: f32| -> f32 { f16::from_bits(x.to_bits() as u16).to_f32() }),
        Import::FloatToHalf => function!(|x: f32| -> f32 { in_register(f16::from_f32(x)) }),
        Import::DoubleToHalf => function!(|x: f64| -> f32 { in_register(double_to_half(x)) }),
    };
    function.expose_provenance() as u64
}

fn in_register(half: f16) -> f32 {
    f32::from_bits(half.to_bits().into())
}

/// `f16::from_f64` may round twice. A first rounding to the odd neighbour makes the second one right.
fn double_to_half(value: f64) -> f16 {
    const LOST: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let bits = value.to_bits();
    let odd = if bits & LOST == 0 { bits } else { bits & !LOST | (LOST + 1) };
    f16::from_f32(f64::from_bits(odd) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_rounded_to_half_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(
            [tie, tie.next_up(), tie.next_down()].map(|x| double_to_half(x).to_bits()),
            [0x3c00, 0x3c01, 0x3c00]
        );
    }
}
