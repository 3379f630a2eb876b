//! Counted and parallel loops, whose bodies are callbacks.

use std::ffi::c_void;

use rvjit::builder::{Builder, Range, Reduction, Schedule, Type, Value};

use crate::boundary::{Array, Choice, Outcome, given};
use crate::building::Handle;

type Body = extern "C" fn(&Handle, *const Value, *mut Value, *mut c_void);
type Combiner = extern "C" fn(&Handle, *const Value, *const Value, *mut Value, *mut c_void);

/// `rvjit_range`.
#[repr(C)]
struct Bounds {
    start: Value,
    end: Value,
    step: Value,
    unsigned: bool,
    inclusive: bool,
}

/// `rvjit_parallel`.
#[repr(C)]
struct Parallel {
    ranges: Array<Bounds>,
    range_count: usize,
    body: Option<Body>,
    context: *mut c_void,
    schedule: Choice,
    chunk: u64,
    threads: Value,
    reproducible: bool,
    value_count: usize,
    reductions: Array<Choice>,
    identities: Array<Value>,
    combine: Option<Combiner>,
}

/// C's handle of all zeros is no function's, and so is void.
fn is_none(value: Value) -> bool {
    value.ty() == Type::Void
}

impl Bounds {
    fn range(&self) -> Range {
        let range = Range::new(self.start, self.end);
        let range = if is_none(self.step) { range } else { range.step(self.step) };
        let range = if self.unsigned { range.unsigned() } else { range };
        if self.inclusive { range.inclusive() } else { range }
    }
}

impl Parallel {
    fn build(&self, f: &Handle) -> Outcome<Vec<Value>> {
        use Reduction::*;
        use Schedule::*;
        let (callback, count, chunk) = (given(self.body)?, self.value_count, self.chunk.max(1));
        let each = f.parallel_over(self.ranges.first(self.range_count)?.iter().map(Bounds::range).collect::<Vec<_>>());
        let each =
            each.schedule(self.schedule.of(&[Static, Chunked(chunk), Dynamic(chunk), Guided(chunk), Automatic])?);
        let each = if is_none(self.threads) { each } else { each.threads(self.threads) };
        let each = if self.reproducible { each.reproducible() } else { each };
        let written = |write: &dyn Fn(*mut Value)| {
            let mut values = vec![Value::default(); count];
            write(values.as_mut_ptr());
            values
        };
        let body =
            |_: &Builder, indices: Vec<Value>| written(&|values| callback(f, indices.as_ptr(), values, self.context));
        if count == 0 {
            each.run(|f, indices| drop(body(f, indices)));
            return Ok(Vec::new());
        }
        Ok(if let Some(combine) = self.combine {
            let combine = |_: &Builder, x: Vec<Value>, y: Vec<Value>| {
                written(&|values| combine(f, x.as_ptr(), y.as_ptr(), values, self.context))
            };
            each.reduce_with(self.identities.first(count)?, combine, body)
        } else {
            let known = [Add, Mul, Min, Max, MinUnsigned, MaxUnsigned, And, Or, Xor];
            let reductions = self.reductions.first(count)?.iter().map(|reduction| reduction.of(&known));
            each.reduce(reductions.collect::<Outcome<Vec<_>>>()?, body)
        })
    }
}

export_building! {
    fn rvjit_for(f, range: Option<&Bounds>, body: Option<Body>, context: *mut c_void) {
        let body = given(body)?;
        f.for_each(given(range)?.range(), |_, index| body(f, &index, std::ptr::null_mut(), context));
    }

    fn rvjit_parallel_for(f, parallel: Option<&Parallel>, results: Array<Value>) {
        let parallel = given(parallel)?;
        let built = parallel.build(f).inspect_err(|_| results.fill(&vec![Value::default(); parallel.value_count]));
        results.fill(&built?);
    }

    fn rvjit_break(f) {
        f.break_loop();
    }

    fn rvjit_continue(f) {
        f.continue_loop();
    }
}
