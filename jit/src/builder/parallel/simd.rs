//! Loops that make a parallel loop's promise, but run on one thread.

use super::Reduction;
use super::reduction::{Fold, Partials};
use super::space::Space;
use crate::builder::value::List;
use crate::builder::{Builder, Operand, Operands, Range, Type, Value};

/// # Vector loops
impl Builder {
    /// A loop from `start` up to but not including `end`, whose iterations may run at once in vector registers.
    ///
    /// ```
    /// use rvjit::prelude::*;
    ///
    /// let options = rvjit::Options { cpu: "rva23u64".parse().unwrap(), ..Default::default() };
    /// let f = Engine::with_options(options)?.function::<fn(*const f32, i64) -> f32>("sum_of_squares");
    /// let [data, len] = f.params();
    /// f.ret(f.simd_for(0, len).reduce(Add, |f, i| {
    ///     let x = f.load_at(F32, data, i);
    ///     f.mul(x, x)
    /// }));
    /// assert!(f.listing()?.contains("vfredusum"));
    /// # Ok::<(), rvjit::Error>(())
    /// ```
    pub fn simd_for(&self, start: impl Into<Operand>, end: impl Into<Operand>) -> SimdFor<'_> {
        SimdFor { builder: self, range: Range::new(start, end) }
    }
}

/// A vector loop that awaits its body.
///
/// The body may skip the rest of an iteration, but not break. No iteration may write memory that another one
/// touches, except by atomic operations or in a function that it calls. That saves the tests for overlap, and allows
/// indexed accesses, for which there are none. Without the V extension it is a plain loop.
#[must_use = "a vector loop is built by `run` or `reduce`"]
pub struct SimdFor<'f> {
    builder: &'f Builder,
    range: Range,
}

impl SimdFor<'_> {
    /// Builds the loop.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&Builder, Value)) {
        self.walk(|index| body(self.builder, index));
    }

    /// Builds the loop, and combines the values that its iterations give, in any order: each by the [`Reduction`] in
    /// its place.
    #[track_caller]
    pub fn reduce<T: Operands>(
        self,
        reductions: impl AsRef<[Reduction]>,
        body: impl FnOnce(&Builder, Value) -> T,
    ) -> T::Values {
        let (f, fold): (_, &mut dyn Fold) = (&self.builder.here(), &mut reductions.as_ref());
        let mut partials = Partials::new(fold);
        partials.begin(f);
        self.walk(|index| {
            let values: List = body(self.builder, index).list();
            partials.add(f, &values, true);
        });
        T::values(&partials.current(f))
    }

    #[track_caller]
    fn walk(&self, body: impl FnOnce(Value)) {
        let f = &self.builder.here();
        let space = Space::measure(f, std::slice::from_ref(&self.range));
        let first = f.constant(Type::I64, 0);
        f.if_then(space.occupied, |_| space.walk(f, first, space.count, |indices| body(indices[0])));
    }
}
