//! Parallel loops, lowered as clang lowers OpenMP's: the body is outlined into a function that each thread of a
//! team runs, and that function asks the runtime which iterations are its own.
//!
//! The lowering is written with the builder itself. Iterations are numbered from zero as unsigned 64-bit integers,
//! so the runtime never sees the loop's own bounds or step.

mod outline;
mod reduction;
mod runtime;
mod simd;
mod space;

use std::marker::PhantomData;

use rvjit_abi::CType;
use smallvec::{SmallVec, smallvec};

pub(super) use outline::{Outer, Outlined};
pub(super) use reduction::Fold;
use reduction::Partials;
pub use reduction::Reduction;
use runtime::Runtime;
pub use runtime::Schedule;
pub use simd::SimdFor;
use space::Space;

use super::value::List;
use super::{Builder, Operand, Operands, Range, Type, Value};

/// A reproducible reduction splits its iterations into at most this many pieces, whatever the number of threads.
const PIECES: u64 = 256;

/// One [`Range`], or an array or vector of them for a nest of loops, outermost first.
pub trait Ranges {
    /// As many indices: one [`Value`], an array or a vector.
    type Indices: Operands<Values = Self::Indices>;

    #[doc(hidden)]
    fn ranges(self) -> SmallVec<[Range; 1]>;
}

impl Ranges for Range {
    type Indices = Value;

    fn ranges(self) -> SmallVec<[Range; 1]> {
        smallvec![self]
    }
}

impl<const N: usize> Ranges for [Range; N] {
    type Indices = [Value; N];

    fn ranges(self) -> SmallVec<[Range; 1]> {
        self.into_iter().collect()
    }
}

impl Ranges for Vec<Range> {
    type Indices = Vec<Value>;

    fn ranges(self) -> SmallVec<[Range; 1]> {
        self.into()
    }
}

/// # Parallel loops
impl Builder {
    /// A loop from `start` up to but not including `end`, whose iterations are shared among threads.
    pub fn parallel_for(&self, start: impl Into<Operand>, end: impl Into<Operand>) -> ParallelFor<'_, Value> {
        self.parallel_over(Range::new(start, end))
    }

    /// A parallel loop over any range, or over a nest of them that is collapsed into one loop.
    pub fn parallel_over<R: Ranges>(&self, ranges: R) -> ParallelFor<'_, R::Indices> {
        let (ranges, schedule) = (ranges.ranges(), Schedule::default());
        ParallelFor { builder: self, ranges, schedule, threads: None, reproducible: false, indices: PhantomData }
    }
}

/// A parallel loop that awaits its body.
///
/// The body may use any value of the function around it and read its variables. It may skip the rest of an
/// iteration with [`continue_loop`](Builder::continue_loop), but not break, return or set an outer variable. No
/// iteration may write memory that another one touches, except by atomic operations or in a function that it calls.
#[must_use = "a parallel loop is built by `run`, `reduce` or `reduce_with`"]
pub struct ParallelFor<'f, Indices> {
    builder: &'f Builder,
    ranges: SmallVec<[Range; 1]>,
    schedule: Schedule,
    threads: Option<Operand>,
    reproducible: bool,
    indices: PhantomData<Indices>,
}

impl<Indices: Operands<Values = Indices>> ParallelFor<'_, Indices> {
    /// Chooses how iterations are shared out.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Asks for this many threads. A count below one leaves the choice to the runtime.
    pub fn threads(self, count: impl Into<Operand>) -> Self {
        Self { threads: Some(count.into()), ..self }
    }

    /// Combines a reduction's values in a grouping that depends on the number of iterations alone, and in their
    /// order. Float results are then the same for every schedule and number of threads.
    pub fn reproducible(self) -> Self {
        Self { reproducible: true, ..self }
    }

    /// Builds the loop.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&Builder, Indices)) {
        self.build(None, body);
    }

    /// Builds the loop, and combines the values that its iterations give: each by the [`Reduction`] in its place.
    #[track_caller]
    pub fn reduce<T: Operands>(
        self,
        reductions: impl AsRef<[Reduction]>,
        body: impl FnOnce(&Builder, Indices) -> T,
    ) -> T::Values {
        self.build(Some(&mut reductions.as_ref()), body)
    }

    /// Like [`reduce`](Self::reduce), with an operation of your own on all the values together.
    ///
    /// `combine` must be associative, and commutative too unless the loop is [`reproducible`](Self::reproducible).
    /// It is called for each place that needs its code, and may use constants but no other values from outside.
    #[track_caller]
    pub fn reduce_with<I: Operands, U: Operands<Values = I::Values>, T: Operands<Values = I::Values>>(
        self,
        identity: I,
        mut combine: impl FnMut(&Builder, I::Values, I::Values) -> U,
        body: impl FnOnce(&Builder, Indices) -> T,
    ) -> I::Values {
        let builder = self.builder;
        let combine = |x: &[Value], y: &[Value]| combine(builder, I::values(x), I::values(y)).list();
        self.build(Some(&mut (identity.list(), combine)), body)
    }

    #[track_caller]
    fn build<T: Operands>(self, fold: Option<&mut dyn Fold>, body: impl FnOnce(&Builder, Indices) -> T) -> T::Values {
        let (builder, mut body) = (self.builder, Some(body));
        let f = &builder.here();
        let space = Space::measure(f, &self.ranges);
        let pieces = (self.reproducible && fold.is_some()).then(|| Pieces::of(f, space.count));
        let (runtime, partials) = (Runtime::new(f), fold.map(Partials::new));
        let mut lowering = Lowering { f, runtime, space, pieces, partials, schedule: self.schedule };
        let mut body = |indices: &[Value]| {
            body.take().map(|body| body(builder, Indices::values(indices)).list()).unwrap_or_default()
        };
        let member = lowering.outline_member(&mut body);
        T::values(&lowering.fork(&member, self.threads))
    }
}

/// How a reproducible reduction splits its iterations.
#[derive(Clone, Copy)]
struct Pieces {
    size: Value,
    count: Value,
}

impl Pieces {
    fn of(f: &Builder, iterations: Value) -> Self {
        let last = f.sub(iterations, 1);
        let size = f.add(f.div_unsigned(last, PIECES), 1);
        Self { size, count: f.add(f.div_unsigned(last, size), 1) }
    }
}

struct Lowering<'a, 'fold> {
    f: &'a Builder,
    runtime: Runtime<'a>,
    space: Space,
    pieces: Option<Pieces>,
    partials: Option<Partials<'fold>>,
    schedule: Schedule,
}

type Body<'a> = &'a mut dyn FnMut(&[Value]) -> List;

impl Lowering<'_, '_> {
    /// Builds the function that each member of the team runs.
    fn outline_member(&mut self, body: Body) -> outline::Region {
        let Self { f, runtime, space, schedule, .. } = self;
        // The runtime passes the addresses of two thread numbers; a reduction adds that of its results.
        let params = f.begin_region("parallel", 2 + usize::from(self.partials.is_some()), true);
        let (thread, shared) = (f.load(Type::I32, params[0]), params.get(2).copied().unwrap_or_default());
        match (&mut self.partials, self.pieces) {
            (None, _) => runtime.share(thread, *schedule, space.count, None, |first, count| {
                space.walk(f, first, count, |indices| drop(body(indices)));
            }),
            (Some(partials), None) => {
                partials.begin(f);
                runtime.share(thread, *schedule, space.count, None, |first, count| {
                    space.walk(f, first, count, |indices| partials.add(f, &body(indices), true));
                });
                partials.merge(f, runtime, thread, shared);
            }
            (Some(partials), Some(pieces)) => {
                runtime.share(thread, *schedule, pieces.count, Some(pieces.size), |first, count| {
                    f.for_each(Range::new(first, f.add(first, count)).unsigned(), |_, piece| {
                        let first = f.mul(piece, pieces.size);
                        let count = f.min_unsigned(pieces.size, f.sub(space.count, first));
                        partials.begin(f);
                        space.walk(f, first, count, |indices| partials.add(f, &body(indices), false));
                        partials.store(f, f.element(partials.layout(), shared, piece), &partials.current(f));
                    });
                });
            }
        }
        f.end_region()
    }

    /// Starts the team unless the loop is empty, and gives the results of its reduction.
    fn fork(&mut self, member: &outline::Region, threads: Option<Operand>) -> List<Value> {
        let Self { f, runtime, space, .. } = self;
        let Some(partials) = &mut self.partials else {
            f.if_then(space.occupied, |_| runtime.fork(member, None, threads));
            return List::new();
        };
        let shared = f.buffer("reduction", CType::array(partials.layout(), self.pieces.map_or(1, |_| PIECES)));
        let identity = partials.identity(f);
        let results = f.if_then(space.occupied, |_| {
            if self.pieces.is_none() {
                partials.store(f, shared, &identity);
            }
            runtime.fork(member, Some(shared), threads);
            if let Some(pieces) = self.pieces {
                f.for_range(1, pieces.count, |_, piece| {
                    partials.combine_into(f, shared, f.element(partials.layout(), shared, piece));
                });
            }
            partials.load(f, shared).into_vec()
        });
        results.otherwise(|_| &identity[..]).into()
    }
}
