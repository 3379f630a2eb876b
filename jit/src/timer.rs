//! The table of passes, which gives each one a tracing span and a row of `--time`.

use std::time::{Duration, Instant};

use tracing::span::EnteredSpan;
use tracing::{Span, trace_span};

macro_rules! passes {
    ($($variant:ident = $name:literal,)*) => {
        /// A step of compilation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass { $($variant,)* }

        impl Pass {
            /// Every pass, in the order they run.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline]
            fn span(self) -> Span {
                match self { $(Self::$variant => trace_span!($name),)* }
            }
        }
    };
}

passes! {
    Read = "read",
    Verify = "verify",
    Inline = "inline",
    Promote = "promote",
    Cfg = "cfg",
    Rewrite = "rewrite",
    Simplify = "simplify",
    Loops = "loops",
    Vectorise = "vectorise",
    Lower = "lower",
    Select = "select",
    Schedule = "schedule",
    Liveness = "liveness",
    Allocate = "allocate",
    Check = "check",
    Layout = "layout",
    Frame = "frame",
    Emit = "emit",
    Link = "link",
    Write = "write",
}

/// Adds up the time spent in each pass. The default one is off and never reads the clock.
#[derive(Clone, Debug, Default)]
pub struct Timer {
    totals: Option<Box<[Duration; Pass::ALL.len()]>>,
    /// When the last pass ended, and so the next begins: for small functions, reading the clock is a cost.
    lap: Option<Instant>,
}

impl Timer {
    pub fn new(on: bool) -> Self {
        Self { totals: on.then(Box::default), lap: None }
    }

    pub fn is_on(&self) -> bool {
        self.totals.is_some()
    }

    /// Does `work` as part of `pass`.
    #[inline]
    pub fn time<T>(&mut self, pass: Pass, work: impl FnOnce() -> T) -> T {
        let _span: EnteredSpan = pass.span().entered();
        if self.totals.is_some() && self.lap.is_none() {
            self.lap = Some(Instant::now());
        }
        let result = work();
        if let (Some(totals), Some(lap)) = (&mut self.totals, &mut self.lap) {
            let start = std::mem::replace(lap, Instant::now());
            totals[pass as usize] += *lap - start;
        }
        result
    }

    /// Leaves the time until the next pass uncounted.
    pub fn pause(&mut self) {
        self.lap = None;
    }

    /// Takes over what another thread has measured.
    pub fn take_from(&mut self, other: &mut Self) {
        if let (Some(ours), Some(theirs)) = (&mut self.totals, &mut other.totals) {
            ours.iter_mut().zip(&mut **theirs).for_each(|(ours, theirs)| *ours += std::mem::take(theirs));
        }
    }

    /// Each pass that ran, with its time.
    pub fn totals(&self) -> impl Iterator<Item = (Pass, Duration)> {
        let times = self.totals.iter().flat_map(|totals| **totals);
        Pass::ALL.iter().copied().zip(times).filter(|(_, time)| !time.is_zero())
    }
}
