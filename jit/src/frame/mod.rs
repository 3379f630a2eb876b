//! Frame layout: where each buffer, spill and saved register lies, and the canaries between them.

mod canary;

pub use canary::{CanaryMode, MAX_CANARY, canary_of_shape, canary_of_size};
