//! Statements that make blocks. Each leaves the cursor in a block that its start dominates.

use rvjit::internals::ir::Type::{I1, I32, I64, Ptr};
use rvjit::internals::ir::{
    Access, Block, Case, Condition, Definition, EdgeData, ExitKind, Linkage, Node, Op, Span, Type, Value,
};

use super::constants::constant;
use super::generate::{Generator, INTEGERS, REACH, STORED};

const MAX_DEPTH: u32 = 4;

/// A loop's counter goes from `start` by `step` while `condition` holds between it and `limit`.
struct Counter {
    start: Value,
    step: i64,
    condition: Condition,
    limit: Value,
}

impl Generator<'_> {
    fn types(&mut self) -> Vec<Type> {
        let most = self.choose(&[1, 3, 3, 3, 6, 6, 40]);
        (0..self.rng.usize(0..=most)).map(|_| self.any_type()).collect()
    }

    fn block(&mut self, types: &[Type]) -> Block {
        let block = self.cursor.function.add_block();
        types.iter().for_each(|&ty| _ = self.cursor.function.add_param(block, ty));
        self.cursor.function.blocks[block].cold = self.one_in(12);
        block
    }

    fn enter(&mut self, block: Block) {
        self.cursor.block = block;
        self.scope.extend(self.cursor.function.params(block));
    }

    /// An edge whose arguments are `first` and then any values.
    fn edge(&mut self, target: Block, first: &[Value]) -> EdgeData {
        let params = &self.cursor.function.params(target)[first.len()..];
        let types: Vec<_> = params.iter().map(|&param| self.cursor.ty(param)).collect();
        let args = [first, &self.pick_all(&types)].concat();
        self.cursor.edge(target, &args)
    }

    fn jump(&mut self, edge: EdgeData) {
        self.cursor.exit(ExitKind::Jump, Value::NONE, [edge], Span::default());
    }

    fn branch(&mut self, condition: Value, mut edges: [EdgeData; 2]) {
        if self.one_in(6) {
            edges.iter_mut().for_each(|edge| edge.weight = self.choose(&[1, 20, 2000]));
        }
        self.cursor.branch(condition, edges[0], edges[1]);
    }

    pub fn diamond(&mut self) {
        if self.depth >= MAX_DEPTH {
            return;
        }
        let (types, condition) = (self.types(), self.pick(I1));
        let join = self.block(&types);
        let arms = [(); 2].map(|()| if self.one_in(4) { join } else { self.block(&[]) });
        let edges = arms.map(|arm| self.edge(arm, &[]));
        self.branch(condition, edges);
        let (start, mut may_leave) = (self.scope.len(), true);
        for arm in arms.into_iter().filter(|&arm| arm != join) {
            self.enter(arm);
            self.statements();
            if may_leave && self.one_in(16) {
                may_leave = false;
                self.leave();
            } else {
                let edge = self.edge(join, &[]);
                self.observe(start);
                self.jump(edge);
            }
            self.scope.truncate(start);
        }
        self.enter(join);
    }

    fn counter(&mut self, ty: Type) -> Counter {
        use Condition::*;
        let step = self.choose(&[1, 1, 1, 1, -1, -1, 2, 3, -2, 4]);
        let start = match self.rng.u8(0..4) {
            0 => self.operand(ty),
            1 => {
                let small = self.index(7);
                self.resize(ty, small)
            }
            _ => self.cursor.constant(ty, if step > 0 { self.rng.i64(0..2) } else { self.rng.i64(4..16) }),
        };
        let trips = if self.rng.bool() { self.index(7) } else { self.cursor.constant(I64, self.rng.i64(0..8)) };
        let trips = self.resize(ty, trips);
        let distance = self.binary_with(Op::Mul, trips, step);
        let limit = match (self.cursor.function.constant(start), self.one_in(3)) {
            (Some(start), true) => self.cursor.constant(ty, start.wrapping_add(step * self.rng.i64(1..8))),
            _ => self.binary(Op::Add, start, distance),
        };
        let condition = self.choose(&[Slt, Slt, Ult, Ne, Ne, Sle, Ule]);
        Counter { start, step, condition: if step < 0 { condition.swapped() } else { condition }, limit }
    }

    /// A loop with an induction variable and accesses that it indexes, tested at its top or its bottom.
    pub fn counted_loop(&mut self) {
        if self.depth >= MAX_DEPTH - 1 {
            return;
        }
        let ty = self.ty(INTEGERS);
        let (counter, at_top) = (self.counter(ty), self.rng.bool());
        let (carried, results) = ([vec![ty], self.types()].concat(), [vec![ty], self.types()].concat());
        let (header, exit, start) = (self.block(&carried), self.block(&results), self.scope.len());
        if at_top {
            let edge = self.edge(header, &[counter.start]);
            self.jump(edge);
        } else {
            self.test(&counter, counter.start, (header, &[counter.start]), exit);
        }
        self.enter(header);
        let index = self.cursor.function.params(header)[0];
        if at_top {
            let body = self.block(&[]);
            self.test(&counter, index, (body, &[]), exit);
            self.enter(body);
        }
        self.depth += 1;
        (0..self.rng.u8(0..3)).for_each(|_| self.indexed_access(&counter, index));
        self.statements();
        if self.one_in(4) {
            let (condition, rest) = (self.pick(I1), self.block(&[]));
            let edges = [self.edge(exit, &[index]), self.edge(rest, &[])];
            self.branch(condition, edges);
            self.enter(rest);
            self.statements();
        }
        self.depth -= 1;
        let next = self.binary_with(Op::Add, index, counter.step);
        if at_top {
            let edge = self.edge(header, &[next]);
            self.observe(start + 1);
            self.jump(edge);
        } else {
            self.observe(start + carried.len());
            self.test(&counter, next, (header, &[next]), exit);
        }
        self.scope.truncate(start);
        self.enter(exit);
    }

    fn test(&mut self, counter: &Counter, index: Value, (onward, args): (Block, &[Value]), exit: Block) {
        let (mut condition, mut edges) = (counter.condition, [self.edge(onward, args), self.edge(exit, &[index])]);
        if self.rng.bool() {
            (condition, edges) = (condition.inverse(), [edges[1], edges[0]]);
        }
        let (forwards, backwards) = ((condition, index, counter.limit), (condition.swapped(), counter.limit, index));
        let (condition, x, y) = self.choose(&[forwards, forwards, backwards]);
        let holds = self.flagged(Node::compare(condition, x, y));
        self.branch(holds, edges);
    }

    /// An access at `base + (index - start) * scale`, with the subtraction before or after the extension.
    fn indexed_access(&mut self, counter: &Counter, index: Value) {
        let ty = self.ty(STORED);
        let scale = i64::from(ty.bytes()).min(8 / counter.step.abs()).max(1);
        let (base, extend) = (self.pick(Ptr), self.choose(&[Op::SExt, Op::SExt, Op::ZExt]));
        let small = self.cursor.function.constant(counter.start).filter(|start| (0..16).contains(start));
        let (scaled, bias) = match small {
            Some(start) if counter.step > 0 || extend == Op::SExt => (self.cursor.convert(extend, I64, index), start),
            _ => {
                let distance = self.binary(Op::Sub, index, counter.start);
                (self.cursor.convert(Op::SExt, I64, distance), 0)
            }
        };
        let scaled = if scale.count_ones() == 1 && self.rng.bool() {
            self.binary_with(Op::Shl, scaled, scale.ilog2().into())
        } else {
            self.binary_with(Op::Mul, scaled, scale)
        };
        let address = self.binary(Op::Offset, base, scaled);
        let offset = if counter.step < 0 { REACH - 8 } else { 0 } - bias * scale;
        self.load_or_store(ty, address, Access::aligned(ty, offset as i32));
    }

    /// A random graph, often irreducible. Each block's first edge leads onward, and fuel limits the others.
    pub fn tangle(&mut self) {
        if self.depth >= MAX_DEPTH - 1 {
            return;
        }
        let count = self.rng.usize(2..10);
        let cyclic = !self.one_in(3);
        let successors: Vec<Vec<usize>> = (0..count)
            .map(|from| {
                let others = self.choose(&[0, 1, 1, 1, 1, 3, 7]);
                let lowest = if cyclic { 1 } else { from + 1 };
                [from + 1].into_iter().chain((0..others).map(|_| self.rng.usize(lowest..=count))).collect()
            })
            .collect();
        let mut blocks = vec![self.cursor.block];
        for _ in 0..count {
            let types = self.types();
            blocks.push(self.block(&types));
        }
        let fuel = self.cursor.constant(I32, self.rng.i64(1..24));
        let fuel = cyclic.then(|| self.variable(fuel));
        let (dominators, mut scopes) = (immediate_dominators(&successors), vec![]);
        for (from, successors) in successors.iter().enumerate() {
            if from > 0 {
                self.scope.clone_from(&scopes[dominators[from]]);
                self.enter(blocks[from]);
            }
            let start = self.scope.len();
            self.statements();
            let edges: Vec<_> = successors.iter().map(|&to| self.edge(blocks[to], &[])).collect();
            self.observe(start);
            self.choose_edge(&edges, fuel.filter(|_| successors.iter().any(|&to| to <= from)));
            scopes.push(self.scope.clone());
        }
        self.scope = scopes.swap_remove(dominators[count]);
        self.enter(blocks[count]);
    }

    /// Ends the block with these edges; once the fuel is spent it takes the first.
    fn choose_edge(&mut self, edges: &[EdgeData], fuel: Option<Value>) {
        let spent = fuel.map(|fuel| {
            let left = self.cursor.load(I32, fuel, Access::aligned(I32, 0));
            let left = self.binary_with(Op::Sub, left, 1);
            self.cursor.store(fuel, left, Access::aligned(I32, 0));
            self.cursor.compare_with(Condition::Slt, left, 0)
        });
        match *edges {
            [only] => self.jump(only),
            [first, second] if !self.one_in(8) => {
                let condition = self.pick(I1);
                let condition = spent.map_or(condition, |spent| self.cursor.binary(Op::Or, spent, condition));
                self.branch(condition, [first, second]);
            }
            _ if !self.labelled && self.one_in(4) => self.indirect(edges, spent),
            _ => self.switch(edges, spent),
        }
    }

    fn switch(&mut self, edges: &[EdgeData], spent: Option<Value>) {
        let (ty, span) = (self.ty(INTEGERS), self.choose(&[3, 7, 15, 63]));
        let (base, stride) =
            (if self.rng.bool() { 0 } else { constant(self.rng, ty) }, self.choose(&[1, 1, 1, 4, 1001]));
        let key = |index: i64| ty.wrap(base.wrapping_add(index * stride));
        let mut cases: Vec<_> = (0..self.rng.i64(0..=2 * span))
            .map(|_| {
                let key = if self.one_in(8) { constant(self.rng, ty) } else { key(self.rng.i64(0..=span)) };
                Case { key, edge: self.rng.u32(0..edges.len() as u32) }
            })
            .collect();
        cases.extend((0..).take(edges.len()).map(|edge| Case { key: key(span + 1 + i64::from(edge)), edge }));
        cases.reverse();
        cases.sort_by_key(|case| case.key);
        cases.dedup_by_key(|case| case.key);
        let index = self.index(span * 2 + 1);
        let index = self.resize(ty, index);
        let index = self.binary_with(Op::Mul, index, stride);
        let mut value = if self.one_in(5) { self.pick(ty) } else { self.binary_with(Op::Add, index, base) };
        if let Some(spent) = spent {
            let onward = self.cursor.constant(ty, key(span + 1));
            value = self.cursor.select(spent, onward, value);
        }
        self.exit_by_cases(ExitKind::Switch, value, edges, cases);
    }

    fn indirect(&mut self, edges: &[EdgeData], spent: Option<Value>) {
        self.labelled = true;
        let (mut cases, mut labels) = (vec![], vec![]);
        for edge in 0..edges.len() as u32 {
            let label = self.declarations.symbol(&format!("label{}.{edge}", self.id.index()));
            self.declarations.symbols[label].definition = Definition::Label(self.id);
            self.declarations.symbols[label].linkage = Linkage::Internal;
            cases.push(Case { key: label.raw().into(), edge });
            labels.push(self.cursor.symbol_address(label, 0));
        }
        let mut address = labels[0];
        for &label in &labels[1..] {
            let condition = self.pick(I1);
            address = self.cursor.select(condition, label, address);
        }
        let address = spent.map_or(address, |spent| self.cursor.select(spent, labels[0], address));
        self.exit_by_cases(ExitKind::Indirect, address, edges, cases);
    }

    fn exit_by_cases(&mut self, kind: ExitKind, value: Value, edges: &[EdgeData], cases: Vec<Case>) {
        let table = &mut self.cursor.function.cases;
        let list = Span::new(table.len()..table.len() + cases.len());
        table.extend(cases);
        self.cursor.exit(kind, value, edges.iter().copied(), list);
    }
}

/// By the definition, on sets of bits. Each block leads to the next, so its dominators have lower numbers.
fn immediate_dominators(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut sets = vec![u32::MAX; successors.len() + 1];
    sets[0] = 1;
    for _ in 0..sets.len() {
        for (from, successors) in successors.iter().enumerate() {
            successors.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    (0..).zip(sets).map(|(block, set)| (set & !(1 << block) | 1).ilog2() as usize).collect()
}
