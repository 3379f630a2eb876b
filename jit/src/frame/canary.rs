//! Which buffers get a canary, and of what size.

use rvjit_abi::WORD;

use crate::ir::{Attributes, Canary, SlotData};

/// The most bytes that an automatic canary covers of the row past an array's end.
const MAX_AUTOMATIC_CANARY: u32 = 64;

/// Which stack buffers get a canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CanaryMode {
    /// None.
    Off,
    /// Those that were given a canary size, and those at risk in functions marked `sspstrong` or the like.
    Marked,
    /// Those that were given a canary size, and all whose address escapes or is indexed by a variable.
    #[default]
    Auto,
}

impl CanaryMode {
    pub(super) fn for_function(self, attributes: Attributes) -> Self {
        if self == Self::Marked && attributes.contains(Attributes::STACK_PROTECT) { Self::Auto } else { self }
    }

    /// The least length of a slot's canary, with its final zero, if it has one.
    pub(super) fn length(self, slot: &SlotData, at_risk: bool) -> Option<u32> {
        let covered = match (self, slot.canary) {
            (Self::Marked | Self::Auto, Canary::Size(bytes)) => bytes,
            // An element this small is written whole, so its last byte may as well be the zero.
            (Self::Auto, Canary::Automatic) if at_risk && slot.stride <= slot.align.min(WORD).into() => 0,
            (Self::Auto, Canary::Automatic) if at_risk => slot.stride.min(MAX_AUTOMATIC_CANARY.into()) as u32,
            _ => return None,
        };
        Some((covered + 1).max(WORD))
    }
}
