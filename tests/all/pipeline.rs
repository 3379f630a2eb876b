//! What compiling costs its host, and what it tells it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use rvjit::prelude::*;
use rvjit::{Compiled, Options};
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Event, Metadata, Subscriber};

use crate::harness::alone;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Only loading allocates: the unit, and its list of exports.
#[test]
fn warm_passes_allocate_nothing() {
    let engine = Engine::with_options(Options { link_anywhere: true, check: false, ..Options::default() }).unwrap();
    let allocations = |loops| {
        let f = engine.function::<fn(*mut i64, i64) -> i64>("f");
        let ([data, len], total) = (f.params(), f.variable(I64, 0));
        for factor in 0..loops {
            f.for_range(0, len, |f, i| {
                let x = f.load_at(I64, data, i);
                f.if_then(f.lt(x, total), |f| f.store_at(I64, data, i, f.div(x, factor + 3)));
                f.set(total, f.add(total, x));
            });
        }
        f.ret(total);
        let before = ALLOCATIONS.get();
        drop(f.compile().unwrap());
        ALLOCATIONS.get() - before
    };
    // The first round warms up, and now and then the code heap grows a list.
    assert_eq!([20; 6].map(allocations).into_iter().min(), Some(2));
}

#[derive(Default)]
struct Spans(Mutex<Vec<String>>);

impl Subscriber for Spans {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let mut text = span.metadata().name().to_owned();
        span.record(&mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| text += &format!(" {value:?}"));
        self.0.lock().unwrap().push(text);
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn each_function_and_pass_has_a_span() {
    alone(|| {
        let dispatch = Dispatch::new(Spans::default());
        let compile = || Compiled::new("define void @f() { ret void }", &Options::default()).unwrap();
        tracing::dispatcher::with_default(&dispatch, compile);
        let spans = dispatch.downcast_ref::<Spans>().unwrap().0.lock().unwrap();
        let mut rest = spans.iter();
        for name in ["read", "optimise \"f\"", "verify", "generate \"f\"", "select", "allocate", "emit"] {
            assert!(rest.any(|span| span == name), "no {name} in its place in {spans:?}");
        }
    });
}
