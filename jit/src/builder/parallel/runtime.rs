//! The calls of the runtime, which follow the `__kmpc_*` ABI of LLVM's OpenMP.

use rvjit_abi::CType;
pub use rvjit_rt::Schedule;

use super::outline::Region;
use crate::builder::emitter::invalid;
use crate::builder::value::List;
use crate::builder::{Builder, Data, Global, Operand, Signature, Type, Value};

/// A schedule's number in the ABI, and its chunk size.
fn encode(schedule: Schedule) -> (i32, u64) {
    const NONMONOTONIC: i32 = 1 << 30;
    match schedule {
        Schedule::Chunked(chunk) => (33, chunk),
        Schedule::Static => (34, 1),
        Schedule::Dynamic(chunk) => (35 | NONMONOTONIC, chunk),
        Schedule::Guided(chunk) => (36 | NONMONOTONIC, chunk),
        Schedule::Automatic => (38 | NONMONOTONIC, 1),
    }
}

type Pointer = *mut u8;

/// Where the runtime writes a thread's next iterations.
#[derive(Clone, Copy)]
struct Bounds {
    is_last: Value,
    lower: Value,
    upper: Value,
    stride: Value,
}

#[derive(Clone, Copy)]
pub struct Runtime<'f> {
    f: &'f Builder,
    /// The `ident_t` that every call takes first.
    location: Global,
}

impl<'f> Runtime<'f> {
    pub fn new(f: &'f Builder) -> Self {
        let location = f.shared_data("parallel.location", || {
            const FROM_A_COMPILER: u32 = 2;
            let source = ";unknown;unknown;0;0;;";
            let words = [0, FROM_A_COMPILER, 0, source.len() as u32, 0, 0];
            Data::new(words.map(u32::to_le_bytes).as_flattened()).pointer(16, f.string(source)).read_only()
        });
        Self { f, location }
    }

    /// Runs `member` on each thread of a team, and waits for them all.
    pub fn fork(&self, member: &Region, shared: Option<Value>, threads: Option<Operand>) {
        let Self { f, location } = *self;
        if let Some(threads) = threads {
            let threads = f.emit(|e| e.index("the number of threads", &threads));
            f.if_then(f.gt(threads, 0), |_| {
                let thread = f.call(f.import::<fn(Pointer) -> i32>("__kmpc_global_thread_num"), location);
                let threads = f.convert(Type::I32, f.min(threads, i32::MAX));
                f.call(f.import::<fn(Pointer, i32, i32)>("__kmpc_push_num_threads"), (location, thread, threads));
            });
        }
        let words: List<Value> = shared.into_iter().chain(f.pass_captures(member)).collect();
        let mut args = vec![location.into(), (words.len() as i32).into(), Operand::from(member.address)];
        args.extend(words.into_iter().map(Operand::from));
        let signature = Signature::of::<fn(Pointer, i32, Pointer)>().variadic();
        f.call(f.import_with("__kmpc_fork_call", &signature), args);
    }

    /// Shares out `count` units of work, each of `unit` iterations, and runs `work` on each run of them that falls
    /// to this thread: with the number of its first unit and its length.
    pub fn share(
        &self,
        thread: Value,
        schedule: Schedule,
        count: Value,
        unit: Option<Value>,
        work: impl FnOnce(Value, Value),
    ) {
        let (f, (kind, chunk)) = (self.f, encode(schedule));
        f.emit(|_| if chunk == 0 { Err(invalid("a schedule's chunk needs at least one iteration")) } else { Ok(()) });
        let chunk = f.constant(Type::I64, chunk.min(i64::MAX as u64));
        let chunk = unit.map_or(chunk, |unit| f.max(f.div_unsigned(chunk, unit), 1));
        let buffer = f.buffer("bounds", CType::array(Type::I64, 4));
        let [is_last, lower, upper, stride] = [0, 8, 16, 24].map(|offset| f.offset(buffer, offset));
        let (bounds, last) = (Bounds { is_last, lower, upper, stride }, f.sub(count, 1));
        match schedule {
            Schedule::Static | Schedule::Chunked(_) => {
                let first = self.begin_static(thread, (kind, chunk), last, &bounds);
                self.share_statically(schedule != Schedule::Static, first, last, &bounds, work);
                f.call(f.import::<fn(Pointer, i32)>("__kmpc_for_static_fini"), (self.location, thread));
            }
            _ => self.share_dynamically(thread, (kind, chunk), last, &bounds, work),
        }
    }

    /// Gives the bounds of this thread's first chunk.
    fn begin_static(&self, thread: Value, (kind, chunk): (i32, Value), last: Value, bounds: &Bounds) -> [Value; 2] {
        type Init = fn(Pointer, i32, i32, Pointer, Pointer, Pointer, Pointer, i64, i64);
        let (Self { f, location }, Bounds { is_last, lower, upper, stride }) = (*self, *bounds);
        f.store(Type::I64, lower, 0);
        f.store(Type::I64, upper, last);
        f.store(Type::I64, stride, 1);
        let args = (location, thread, kind, is_last, lower, upper, stride, 1, chunk);
        f.call(f.import::<Init>("__kmpc_for_static_init_8u"), args);
        [f.load(Type::I64, lower), f.min_unsigned(f.load(Type::I64, upper), last)]
    }

    fn share_statically(
        &self,
        chunked: bool,
        [lower, upper]: [Value; 2],
        last: Value,
        bounds: &Bounds,
        work: impl FnOnce(Value, Value),
    ) {
        let f = self.f;
        f.if_then(f.le_unsigned(lower, upper), |_| {
            let extent = f.sub(upper, lower);
            if !chunked {
                return work(lower, f.add(extent, 1));
            }
            let (first, stride) = (f.variable(Type::I64, lower), f.load(Type::I64, bounds.stride));
            f.repeat(|_| {
                let rest = f.sub(last, first);
                work(f.get(first), f.add(f.min_unsigned(extent, rest), 1));
                f.break_if(f.lt_unsigned(rest, stride));
                f.set(first, f.add(first, stride));
            });
        });
    }

    fn share_dynamically(
        &self,
        thread: Value,
        (kind, chunk): (i32, Value),
        last: Value,
        bounds: &Bounds,
        work: impl FnOnce(Value, Value),
    ) {
        let (Self { f, location }, Bounds { is_last, lower, upper, stride }) = (*self, *bounds);
        let init = f.import::<fn(Pointer, i32, i32, u64, u64, i64, i64)>("__kmpc_dispatch_init_8u");
        let next = f.import::<fn(Pointer, i32, Pointer, Pointer, Pointer, Pointer) -> i32>("__kmpc_dispatch_next_8u");
        f.call(init, (location, thread, kind, 0, last, 1, chunk));
        f.repeat(|_| {
            f.break_if(f.eq(f.call(next, (location, thread, is_last, lower, upper, stride)), 0));
            let first = f.load(Type::I64, lower);
            work(first, f.add(f.sub(f.load(Type::I64, upper), first), 1));
        });
        f.call(f.import::<fn(Pointer, i32)>("__kmpc_dispatch_deinit"), (location, thread));
    }

    /// Offers this thread's partial results: their number, size and address. The runtime either hands them to
    /// `combine` on another thread, or has this one `publish` them while no other does.
    pub fn reduce(
        &self,
        thread: Value,
        (count, size, data): (usize, u64, Value),
        combine: &Region,
        publish: impl FnOnce(),
    ) {
        let Self { f, location } = *self;
        let lock = f.shared_data("parallel.lock", || Data::zeroed(CType::array(Type::I64, 4)));
        let begin = f.import::<fn(Pointer, i32, i32, u64, Pointer, Pointer, Pointer) -> i32>("__kmpc_reduce_nowait");
        let verdict = f.call(begin, (location, thread, count, size, data, combine.address, lock));
        f.if_then(f.eq(verdict, 1), |_| {
            publish();
            f.call(f.import::<fn(Pointer, i32, Pointer)>("__kmpc_end_reduce_nowait"), (location, thread, lock));
        });
    }
}
