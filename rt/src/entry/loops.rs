//! Entries for worksharing loops, in four types of loop variable. Bounds are inclusive.

use super::{Location, Table};
use crate::Schedule;
use crate::pool::with_member;
use crate::schedule::{Iterations, Plan, part};
use crate::settings::fatal;
use crate::team::Member;

const MONOTONIC: i32 = 1 << 29;
const NONMONOTONIC: i32 = 1 << 30;
/// What `ordered` adds to the code of a schedule.
const ORDERED: i32 = 32;

/// Decodes a schedule.
#[inline]
fn plan(member: &Member, code: i32, chunk: i64) -> Plan {
    let chunk = chunk.max(1) as u64;
    let kind = code & !(MONOTONIC | NONMONOTONIC);
    let ordered = (65..=70).contains(&kind);
    let controls = || member.task().controls.get();
    let runtime =
        |vector_length| Plan { vector_length, monotonic: controls().monotonic, ..Plan::new(controls().schedule) };
    let plan = match if ordered { kind - ORDERED } else { kind } {
        33 => Plan::new(Schedule::Chunked(chunk)),
        34 | 40 | 41 => Plan::new(Schedule::Static),
        35 | 44 => Plan::new(Schedule::Dynamic(chunk)),
        36 | 42 | 43 | 46 => Plan::new(Schedule::Guided(chunk)),
        37 => runtime(1),
        38 => Plan::new(Schedule::Automatic),
        45 => Plan { vector_length: chunk, ..Plan::new(Schedule::Static) },
        47 => runtime(chunk),
        _ => fatal(&format!("unsupported OpenMP schedule {kind}")),
    };
    // Code from before OpenMP 5.0 has neither modifier, and expects monotonic.
    Plan { ordered, monotonic: plan.monotonic || code & NONMONOTONIC == 0, ..plan }
}

/// A member's first chunk of a static loop, as values of the loop's variable.
struct Assignment {
    bounds: Option<(u64, u64)>,
    /// From one of the member's chunks to the next.
    stride: u64,
    has_last: bool,
}

#[inline]
fn assign(member: &Member, iterations: Iterations, plan: Plan) -> Assignment {
    let (count, size, number) = (iterations.count, u64::from(member.size), u64::from(member.number));
    let (range, stride, has_last) = match plan.chunk(count, size).filter(|_| size > 1) {
        None => {
            let range = part(count, size, number);
            (range.clone(), count - range.start, range.end == count)
        }
        Some(chunk) => {
            let start = chunk.saturating_mul(number).min(count);
            // The caller adds the stride to its bounds, so step no further than just past the end.
            let stride = chunk.saturating_mul(size).min(count - start);
            (start..start + chunk.min(count - start), stride, count.saturating_sub(1) / chunk % size == number)
        }
    };
    Assignment {
        bounds: (!range.is_empty()).then(|| (iterations.value(range.start), iterations.value(range.end - 1))),
        stride: stride.max(1).wrapping_mul(iterations.step as u64),
        has_last: has_last && !range.is_empty(),
    }
}

macro_rules! loop_entries {
    ($suffix:literal, $index:ty, $step:ty) => {
        &[
            entry!(["__kmpc_for_static_init_", $suffix] fn(
                _: Location,
                _: i32,
                code: i32,
                last: Option<&mut i32>,
                lower: &mut $index,
                upper: &mut $index,
                stride: &mut $step,
                step: $step,
                chunk: $step,
            ) {
                let iterations = Iterations::new((*lower).into(), (*upper).into(), step.into());
                let assignment = with_member(|member| assign(member, iterations, plan(member, code, chunk.into())));
                let direction = if step < 0 { -1_i8 } else { 1 } as $index;
                // A member without work gets bounds that have crossed, at the loop's end if there is room.
                (*lower, *upper) = match assignment.bounds {
                    Some((first, last)) => (first as $index, last as $index),
                    None if iterations.count == 0 => (*lower, *upper),
                    None if *upper == if step < 0 { <$index>::MIN } else { <$index>::MAX } => {
                        (*upper, upper.wrapping_sub(direction))
                    }
                    None => (upper.wrapping_add(direction), *upper),
                };
                *stride = assignment.stride as $step;
                if let Some(last) = last {
                    *last = assignment.has_last.into();
                }
            }),
            entry!(["__kmpc_dispatch_init_", $suffix] fn(
                _: Location,
                _: i32,
                code: i32,
                lower: $index,
                upper: $index,
                step: $step,
                chunk: $step,
            ) {
                let iterations = Iterations::new(lower.into(), upper.into(), step.into());
                with_member(|member| member.begin_loop(iterations, plan(member, code, chunk.into())));
            }),
            entry!(["__kmpc_dispatch_next_", $suffix] fn(
                _: Location,
                _: i32,
                last: Option<&mut i32>,
                lower: &mut $index,
                upper: &mut $index,
                step: Option<&mut $step>,
            ) -> i32 {
                let Some((range, iterations)) = with_member(Member::next_chunk) else { return 0 };
                *lower = iterations.value(range.start) as $index;
                *upper = iterations.value(range.end - 1) as $index;
                if let Some(step) = step {
                    *step = iterations.step as $step;
                }
                if let Some(last) = last {
                    *last = (range.end == iterations.count).into();
                }
                1
            }),
            entry!(["__kmpc_dispatch_fini_", $suffix] fn(_: Location, _: i32) {
                with_member(Member::end_ordered_iteration);
            }),
        ]
    };
}

pub const TABLES: &[Table] = &[
    loop_entries!("4", i32, i32),
    loop_entries!("4u", u32, i32),
    loop_entries!("8", i64, i64),
    loop_entries!("8u", u64, i64),
];
