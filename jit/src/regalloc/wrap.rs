//! Shrink-wrapping: the frame is built only on the paths that need it.
//!
//! No link leads from within the frame to a section outside it, so each call builds its frame at most once.

use index_vec::IndexVec;

use crate::index::Table;
use crate::machine::{Ending, Label, Routine};

/// Each way into the frame has its own copy of the prologue.
const MOST_PROLOGUES: usize = 4;
/// How often a call must get by without the frame.
const LEAST_GAIN: f32 = 0.05;

pub fn shrink(routine: &Routine, framed: &mut IndexVec<Label, bool>) {
    framed.reset(routine.sections.len(), false);
    if routine.sections[0].needs_frame || !choose(routine, framed) {
        framed.raw.fill(true);
    }
}

/// Marks the sections that run within the frame, and gives whether leaving out the others pays.
fn choose(routine: &Routine, framed: &mut IndexVec<Label, bool>) -> bool {
    // A loop of any kind shows as a link backwards. Those stay within the frame, where there are more registers.
    for (label, section) in routine.sections.iter_enumerated() {
        let after_frame = routine.predecessors(label).iter().any(|&from| from >= label || framed[from]);
        framed[label] = section.needs_frame || after_frame;
    }
    let (mut gain, mut prologues) = (0.0, 0);
    for (label, section) in routine.sections.iter_enumerated().rev() {
        let links = routine.links(label);
        let escapes =
            section.ending == Ending::TailCall || links.iter().any(|link| link.returns() || !framed[link.target]);
        framed[label] |= !escapes;
        if !framed[label] {
            gain += links.iter().filter(|link| link.returns()).map(|link| link.frequency).sum::<f32>();
            gain += if section.ending == Ending::TailCall { section.frequency } else { 0.0 };
            prologues += links.iter().filter(|link| !link.returns() && framed[link.target]).count();
        }
    }
    gain >= LEAST_GAIN && (1..=MOST_PROLOGUES).contains(&prologues)
}
