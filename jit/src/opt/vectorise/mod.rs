//! The loop vectoriser, for the V extension.
//!
//! A counted innermost loop gets a twin that runs its iterations in strips of any length, as `vsetvli` hands them
//! out. Guards choose between the two. The steps, each a module:
//!
//! 1. [`outline`] checks the loop's shape, and [`body`] reads it into a [`graph`] without branches.
//! 2. [`trips`] counts it, [`carried`] finds its reductions, and [`guards`] rules out dependences through memory.
//! 3. [`select`] makes a [`program`], [`allocate`] gives that registers, and [`cost`] says whether it pays.
//! 4. [`write`] adds the blocks, and [`emit`] fills them. No earlier step changes the function.
//!
//! [`lanes`] takes fixed-width vectors through the same graph, selector, allocator and emitter.
//!
//! Vectors never become values of the IR. Each instruction is an `Op::Vector` with scalar operands, and vector
//! state lives only where there is no call: in a loop, the blocks just around it, or a part of one block.

mod allocate;
mod body;
mod carried;
mod cost;
mod emit;
mod escapes;
mod facts;
mod graph;
mod guards;
mod lanes;
mod memory;
mod outline;
mod program;
mod select;
mod simplify;
mod trips;
mod write;

use foldhash::HashMap;
use tracing::debug;

use self::allocate::Allocator;
use self::body::{Body, Reader};
use self::carried::{Role, Roles};
use self::escapes::Escapes;
use self::graph::{Graph, Outsiders};
use self::guards::{Guards, MAX_GUARDED_COUNT, Prover, UNBOUNDED};
use self::outline::Outline;
use self::program::{Program, Register};
use self::select::{Key, Selector};
use self::trips::Trips;
use self::write::Plan;
use crate::cfg::{Cfg, Loop};
use crate::ir::{Condition, Declarations, Function, Type, Value};

/// The target of the `tracing` events that say what became of each loop.
pub const REMARKS: &str = "rvjit::vectorise";

/// Why a loop stays scalar, as the end of a sentence about it.
type Verdict<T = ()> = Result<T, &'static str>;

struct Success {
    /// The bits in the widest elements, and how many registers a vector of them takes.
    width: u32,
    group: u32,
    /// With fewer iterations, the scalar loop runs.
    least_count: u32,
}

#[derive(Default)]
pub struct Vectoriser {
    graph: Graph,
    body: Body,
    roles: Roles,
    guards: Guards,
    program: Program,
    known: HashMap<Key, Register>,
    allocator: Allocator,
    escapes: Escapes,
    verdicts: Vec<Verdict<Success>>,
}

impl Vectoriser {
    /// Takes a valid `cfg` and no aliases, and gives whether it added blocks.
    pub fn run(&mut self, function: &mut Function, declarations: &Declarations, cfg: &Cfg) -> bool {
        if cfg.loops.len() == 1 {
            return false;
        }
        self.escapes.forget();
        self.verdicts.clear();
        std::mem::swap(function, &mut self.graph.function);
        // Later loops go first, so that an edge into one is redirected before it is copied.
        for region in cfg.loops.indices().skip(1).rev() {
            self.graph.begin(Outsiders::Open);
            let verdict = self.vectorise(declarations, cfg, region).inspect_err(|_| self.graph.abandon());
            self.verdicts.push(verdict);
        }
        std::mem::swap(function, &mut self.graph.function);
        let name = declarations.symbols[function.symbol].name.escape_debug();
        for (number, verdict) in (1..).zip(self.verdicts.iter().rev()) {
            match verdict {
                Ok(Success { width, group, least_count }) => debug!(
                    target: REMARKS,
                    "{name}: loop {number}: vectorised with e{width}, m{group}, from {least_count} iterations on"
                ),
                Err(reason) => debug!(target: REMARKS, "{name}: loop {number}: not vectorised: {reason}"),
            }
        }
        self.verdicts.iter().any(Result::is_ok)
    }

    fn vectorise(&mut self, declarations: &Declarations, cfg: &Cfg, region: Loop) -> Verdict<Success> {
        if cfg.blocks(region).iter().any(|&block| cfg.loop_of[block] != region) {
            return Err("it has an inner loop");
        }
        let outline = Outline::of(&self.graph.function, cfg, region)?;
        Reader { graph: &mut self.graph, body: &mut self.body, outline, declarations }.read()?;
        let trips = Trips::of(&mut self.graph, self.body.continues)?;
        self.roles.assign(&mut self.graph, &self.body, declarations, outline.tests_last())?;
        self.body.count_uses(&mut self.graph);
        // The guards cover one more iteration if vectors may run it, or if it will find a cell stale in memory.
        let leaves_stale = self.roles.roles.contains(&Role::Overwritten);
        let can_finish = trips.is_exact && outline.tests_last() && !leaves_stale;
        let count = self.graph.add_constant(trips.count, (can_finish || leaves_stale).into());
        self.prove(declarations, &outline, count, trips.assumes)?;
        if !self.guards.fences.is_empty() && self.roles.roles.contains(&Role::Previous) {
            return Err(UNBOUNDED);
        }
        self.guards.fences.iter().for_each(|&fence| self.graph.mention(fence));

        let Self { graph, body, roles, guards, program, known, allocator, .. } = self;
        let length = graph.unknown(Type::WORD, true);
        Selector { graph, body, roles, program, known, length, barrier: 0, depth: 0 }.run(&guards.fences)?;
        allocator.run(program, 0..=cost::useful_grouping(program, graph.as_constant(count)))?;
        let least_count = cost::threshold(&graph.function, &outline, program, guards.conditions.len())?;
        let finishes = can_finish
            && guards.fences.is_empty()
            && !self.escapes.has_results(&graph.function, declarations, cfg, region);
        let count = if finishes { count } else { trips.count };
        self.guard_count(trips.entered, count, least_count.into())?;

        let (body, program, guards) = (&self.body, &self.program, &self.guards.conditions[..]);
        let has_tail = cost::pays_for_tail(program, cfg.loops[region].parent != Loop::ROOT);
        Plan { outline, body, program, guards, count, length, finishes, has_tail }.write(&mut self.graph);
        Ok(Success { width: program.widest(), group: 1 << program.grouping, least_count })
    }

    /// Finds the guards on memory, with whole records if their fields may be moved together.
    fn prove(&mut self, declarations: &Declarations, outline: &Outline, count: Value, assumes: u32) -> Verdict {
        let Self { graph, body: Body { accesses, carried, .. }, guards, roles, escapes, .. } = self;
        let promised = graph.function.blocks[outline.header].independent;
        let has_records = memory::find_records(graph, accesses);
        let mut prover = Prover { graph, guards, escapes, outline, declarations, count };
        prover.prove(accesses, promised, assumes).or_else(|reason| {
            accesses.iter_mut().enumerate().for_each(|(index, access)| *access = access.alone(index));
            if has_records { prover.prove(accesses, promised, assumes) } else { Err(reason) }
        })?;
        for (cell, &role) in carried.iter().zip(&roles.roles) {
            if let Role::Mirror(param, true) = role {
                guards.conditions.push(graph.compare_bits(Condition::Eq, cell.first, carried[param].first));
            }
        }
        Ok(())
    }

    /// Puts the guards on which the others rest before them.
    fn guard_count(&mut self, entered: Value, count: Value, least: i64) -> Verdict {
        let Self { graph, body, guards: Guards { conditions, .. }, .. } = self;
        let others = conditions.len();
        for &(index, value) in &body.steady {
            conditions.push(graph.compare_bits(Condition::Eq, body.params[index].0, value));
        }
        conditions.extend((entered != Value::NONE).then_some(entered));
        conditions.push(graph.compare_with(Condition::Uge, count, least));
        conditions.extend((others > 0).then(|| graph.compare_with(Condition::Ult, count, MAX_GUARDED_COUNT)));
        conditions.rotate_left(others);
        conditions.retain(|&condition| graph.as_constant(condition) != Some(1));
        let fails = conditions.iter().any(|&condition| graph.as_constant(condition).is_some());
        if fails { Err("it has too few iterations, or too many") } else { Ok(()) }
    }
}
