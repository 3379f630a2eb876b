//! Conversions to and from `_Float16`, which the system's libgcc may lack. A half travels NaN-boxed in a float
//! register, and rounds to nearest even.

const INFINITY: u32 = 0x7c00;
const QUIET: u32 = 0x200;

/// The address of the helper that has this name.
pub fn symbol(name: &str) -> Option<usize> {
    let helper = match name {
        "__extendhfsf2" => extend as *const (),
        "__truncsfhf2" => from_single as *const (),
        "__truncdfhf2" => from_double as *const (),
        "__trunctfhf2" => from_quad as *const (),
        _ => return None,
    };
    Some(helper as usize)
}

extern "C" fn extend(half: f32) -> f32 {
    let (sign, magnitude) = (half.to_bits() & 0x8000, half.to_bits() & 0x7fff);
    let single = match magnitude {
        // Scaling moves the exponent to its new bias, and normalises a subnormal number.
        ..INFINITY => (f32::from_bits(magnitude << 13) * f32::from_bits((127 + 112) << 23)).to_bits(),
        INFINITY => f32::INFINITY.to_bits(),
        _ => f32::INFINITY.to_bits() | (magnitude | QUIET) << 13,
    };
    f32::from_bits(sign << 16 | single)
}

extern "C" fn from_single(value: f32) -> f32 {
    narrow(u128::from(value.to_bits()) << 96, 8)
}

extern "C" fn from_double(value: f64) -> f32 {
    narrow(u128::from(value.to_bits()) << 64, 11)
}

extern "C" fn from_quad(low: u64, high: u64) -> f32 {
    narrow(u128::from(high) << 64 | u128::from(low), 15)
}

/// Rounds a wider float, given with its sign in the top bit.
fn narrow(bits: u128, exponent_bits: u32) -> f32 {
    let bias = (1 << (exponent_bits - 1)) - 1;
    let exponent = (bits << 1 >> (128 - exponent_bits)) as i32 - bias;
    let fraction = bits << (1 + exponent_bits);
    let magnitude = match exponent {
        _ if exponent > bias && fraction != 0 => INFINITY | QUIET | (fraction >> 118) as u32,
        16.. => INFINITY,
        ..-25 => 0,
        _ => {
            let significand = 1 << 126 | fraction >> 2;
            let dropped = 116 + (-14 - exponent).max(0);
            let rounded = (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
            // The leading one, and a carry out of the fraction, each add to the exponent.
            (((exponent + 14).max(0) as u32) << 10) + rounded as u32
        }
    };
    f32::from_bits(0xffff_0000 | ((bits >> 127) as u32) << 15 | magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(half: u32) -> f32 {
        extend(f32::from_bits(0xffff_0000 | half))
    }

    fn bits(half: f32) -> u32 {
        half.to_bits() ^ 0xffff_0000
    }

    #[test]
    fn known_values() {
        assert_eq!([0x3c00, 0xc100, 0x7bff, 1].map(value), [1.0, -2.5, 65504.0, 0.5f32.powi(24)]);
        assert_eq!([65519.9, 65520.0, -1e30, 1e-30].map(|x| bits(from_single(x))), [0x7bff, 0x7c00, 0xfc00, 0]);
        assert!(value(0x7c01).is_nan() && value(bits(from_double(f64::NAN))).is_nan());
        // One plus half a step, with and without the last bit of a quad.
        assert_eq!([0, 1].map(|low| bits(from_quad(low, 0x3fff_0020 << 32))), [0x3c00, 0x3c01]);
    }

    #[test]
    fn every_midpoint_rounds_to_even_and_its_neighbours_away() {
        for half in 0..0x7bff {
            assert_eq!(bits(from_single(-value(half))), 0x8000 | half);
            let middle = (f64::from(value(half)) + f64::from(value(half + 1))) / 2.0;
            let rounded = [middle.next_down(), middle, middle.next_up()].map(|x| bits(from_double(x)));
            assert_eq!(rounded, [half, half.next_multiple_of(2), half + 1]);
        }
    }
}
