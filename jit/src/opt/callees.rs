//! The order in which a module's functions are optimised, and what each leaves for its callers.
//!
//! Functions come in waves, callees first. What is known of them changes only between waves, so the code does not
//! depend on how many threads share a wave.

use index_vec::IndexVec;

use super::confine::{PARAMS, Reach};
use crate::ir::{Attributes, Declarations, Definition, Function, FunctionId, Linkage, Module, Op, Span, Symbol};

/// What optimising a function found out about it.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// About how many instructions it has, if it is worth inlining somewhere.
    pub(super) size: Option<u32>,
    /// Whether it came unoptimised.
    pub(super) naive: bool,
    /// Whether it writes no memory that its caller can see.
    pub(super) only_reads: bool,
    pub(super) reach: Reach,
    /// The functions that it still refers to, unless those are the ones that it started with.
    pub(super) references: Option<Vec<FunctionId>>,
}

impl Summary {
    /// Whether callers may inline the function. Its body is then kept as it is, and compiled last if at all.
    pub fn lends(&self) -> bool {
        self.size.is_some()
    }
}

#[derive(Default)]
pub(super) struct Callee {
    /// Whether it is reached other than from the module's own code.
    pub root: bool,
    /// How many calls name it.
    pub calls: u32,
    /// How many nodes name it, whether to call it or not.
    pub mentions: u32,
    /// Which parameters some call gives the address of a slot.
    pub given_slots: [bool; PARAMS],
    /// In `Callees::references`.
    references: Span,
    /// From one up; zero if nothing reaches it.
    wave: u32,
    pub summary: Summary,
    pub body: Option<Function>,
}

/// The call graph of a module. The default one knows no function, so that nothing is inlined.
#[derive(Default)]
pub struct Callees {
    functions: IndexVec<FunctionId, Callee>,
    references: Vec<FunctionId>,
    /// Whether any of the module shows that it came optimised.
    pub(super) optimised: bool,
}

/// The function that must be compiled for a symbol to have an address.
pub(super) fn owner(declarations: &Declarations, symbol: Symbol) -> Option<FunctionId> {
    match declarations.symbols.get(symbol)?.definition {
        Definition::Function(id) | Definition::Label(id) => Some(id),
        _ => None,
    }
}

impl Callees {
    /// Finds which functions refer to which. They need not have been verified.
    pub fn new(module: &Module) -> Self {
        let functions = module.functions.iter().map(|_| Callee::default()).collect();
        let optimised =
            module.declarations.symbols.iter().any(|symbol| symbol.attributes.contains(Attributes::OPTIMISED));
        let mut callees = Self { functions, references: Vec::new(), optimised };
        callees.find_roots(module);
        for (id, function) in module.functions.iter_enumerated() {
            callees.find_references(id, function, &module.declarations);
        }
        callees.number_waves();
        callees
    }

    fn find_roots(&mut self, module: &Module) {
        let mut keep =
            |symbol| owner(&module.declarations, symbol).into_iter().for_each(|id| self.functions[id].root = true);
        module.constructors.iter().chain(&module.destructors).for_each(|&(_, symbol)| keep(symbol));
        for (symbol, data) in module.declarations.symbols.iter_enumerated() {
            match &data.definition {
                Definition::Function(_) if data.linkage == Linkage::Internal => {}
                Definition::Alias(target, _) => keep(*target),
                Definition::Data(data) => {
                    data.pointers
                        .iter()
                        .flat_map(|pointer| [Some(pointer.target), pointer.relative_to])
                        .flatten()
                        .for_each(&mut keep);
                }
                _ => keep(symbol),
            }
        }
    }

    fn find_references(&mut self, id: FunctionId, function: &Function, declarations: &Declarations) {
        let start = self.references.len();
        for node in function.nodes.iter().filter(|node| matches!(node.op, Op::Symbol | Op::Call)) {
            let address = match node.op {
                Op::Call => function.lists[node.call_operands()].first().and_then(|&callee| function.nodes.get(callee)),
                _ => Some(node),
            };
            let symbol = address.filter(|address| address.op == Op::Symbol).map(|address| address.symbol());
            let Some(target) = symbol.and_then(|symbol| owner(declarations, symbol)) else { continue };
            if node.op == Op::Call {
                self.functions[target].calls += 1;
                let args = function.lists[node.call_operands()][1..].iter();
                for (given, &arg) in self.functions[target].given_slots.iter_mut().zip(args) {
                    *given |= function.nodes.get(arg).is_some_and(|arg| arg.op == Op::Slot);
                }
            } else {
                self.functions[target].mentions += 1;
                self.references.push(target);
            }
        }
        self.functions[id].references = Span::new(start..self.references.len());
    }

    /// Puts each function after all that it refers to, but for the references that close a cycle.
    fn number_waves(&mut self) {
        let mut seen: IndexVec<FunctionId, bool> = self.functions.iter().map(|_| false).collect();
        let mut stack = Vec::new();
        for root in self.functions.indices() {
            if self.functions[root].root && !std::mem::replace(&mut seen[root], true) {
                stack.push((root, self.functions[root].references.range()));
            }
            while let Some((id, unvisited)) = stack.last_mut() {
                if let Some(target) = unvisited.next().map(|index| self.references[index]) {
                    if !std::mem::replace(&mut seen[target], true) {
                        stack.push((target, self.functions[target].references.range()));
                    }
                } else {
                    let targets = &self.references[self.functions[*id].references.range()];
                    self.functions[*id].wave =
                        1 + targets.iter().map(|&target| self.functions[target].wave).max().unwrap_or(0);
                    stack.pop();
                }
            }
        }
    }

    /// The functions that something reaches. Those of one wave can be optimised at the same time.
    pub fn waves(&self) -> Vec<Vec<FunctionId>> {
        let count = self.functions.iter().map(|callee| callee.wave).max().unwrap_or(0);
        let mut waves = vec![Vec::new(); count as usize];
        for (id, callee) in self.functions.iter_enumerated().filter(|(_, callee)| callee.wave > 0) {
            waves[callee.wave as usize - 1].push(id);
        }
        waves
    }

    /// Takes in the outcome for a function of the wave that has just ended, with its body if it lends that.
    pub fn record(&mut self, id: FunctionId, summary: Summary, body: Option<Function>) {
        let callee = &mut self.functions[id];
        (callee.summary, callee.body) = (summary, body);
    }

    /// The lent functions that are still referred to, and so must be compiled.
    pub fn into_needed(mut self) -> Vec<(FunctionId, Function)> {
        let compiled = |callee: &Callee| callee.wave > 0 && (callee.root || callee.body.is_none());
        let mut needed: IndexVec<FunctionId, bool> = self.functions.iter().map(compiled).collect();
        let mut pending: Vec<_> = needed.indices().filter(|&id| needed[id]).collect();
        while let Some(id) = pending.pop() {
            let callee = &self.functions[id];
            let targets = callee.summary.references.as_deref().unwrap_or(&self.references[callee.references.range()]);
            pending.extend(targets.iter().filter(|&&target| !std::mem::replace(&mut needed[target], true)));
        }
        needed.indices().filter(|&id| needed[id]).filter_map(|id| Some((id, self.functions[id].body.take()?))).collect()
    }

    /// What is known of the function that a call to `symbol` is sure to reach.
    #[inline]
    pub(super) fn get(&self, declarations: &Declarations, symbol: Symbol) -> Option<&Callee> {
        let symbol = &declarations.symbols[symbol];
        match symbol.definition {
            Definition::Function(id) if symbol.is_final() => self.functions.get(id),
            _ => None,
        }
    }
}
