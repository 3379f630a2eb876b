//! The canaries that a front end can ask for.

use crate::ir::Canary;
use crate::{Error, ErrorKind, Result};

/// The largest canary that can be asked for, in bytes.
const MAX_CANARY: u32 = 1 << 20;

/// The canary of `multicanary_size`.
pub fn canary_of_size(bytes: i128) -> Result<Canary> {
    match u32::try_from(bytes) {
        Ok(bytes @ 2..=MAX_CANARY) => Ok(Canary::Size(bytes)),
        _ => Err(Error::new(ErrorKind::Invalid, format!("a canary's size is 2 to {MAX_CANARY} bytes, not {bytes}"))),
    }
}

/// The canary of `multicanary_sizefor`, for a buffer of `size` bytes with these dimensions, outermost first. It
/// holds every element whose indices are each at most one past the end, even if all of them are.
pub fn canary_of_shape(size: u64, dimensions: &[i128]) -> Result<Canary> {
    let misfit = || {
        let message = format!("the canary's shape {dimensions:?} does not fit a buffer of {size} bytes");
        Error::new(ErrorKind::Invalid, message)
    };
    let (mut stride, mut reach) = (i128::from(size), 0);
    for &dimension in dimensions {
        if dimension < 1 || stride % dimension != 0 {
            return Err(misfit());
        }
        stride /= dimension;
        reach += stride;
    }
    if reach == 0 { Err(misfit()) } else { canary_of_size(reach.max(2)) }
}
