//! Finds the lanes that one vector instruction can stand for.
//!
//! The search runs from users to operands. A lane belongs to the first pack that asks for it, and a user that wants
//! lanes in another order, or from several packs, shuffles them. An operand's pack always comes before its user's.

use foldhash::HashMap;
use index_vec::{IndexVec, index_vec};

use super::super::select::{across, has_rule};
use super::stretches::{Place, Stretch, Stretches};
use super::{Lanes, MAX_BYTES, is_marked};
use crate::cfg::Cfg;
use crate::ir::{Block, Edge, Flags, Function, Node, Op, Type, Value};
use crate::order::Order;

index_types! {
    /// Scalar nodes that run as one.
    pub struct Pack = "pack";
}

/// The most packs from which one operand takes lanes.
const MAX_PARTS: usize = 4;
/// Fewer lanes are as quick to load one by one as to gather.
const LEAST_GATHERED: usize = 4;

/// Where the lanes of an access lie: `step` bytes apart, from `base + offset` on.
#[derive(Clone, Copy)]
pub struct Layout {
    pub base: Value,
    pub offset: i64,
    pub step: i64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Param,
    Load(Layout),
    /// Its operand holds addresses, to which this offset is added.
    Gather(i64),
    Operation(Node),
    Store(Layout),
    /// Combines the lanes of its operand as `root` does, beginning with `start` unless that is `Value::NONE`.
    Reduction {
        root: Value,
        start: Value,
        is_ordered: bool,
    },
    /// What an edge passes to a pack of parameters.
    Argument(Edge, Pack),
}

pub struct PackData {
    pub kind: Kind,
    /// The type of the lanes that it gives, or else of those that it takes.
    pub ty: Type,
    /// What it gives; for a store its nodes, and otherwise what it takes.
    pub lanes: Lanes,
    /// That of its last lane, or of its first store.
    pub place: Place,
    pub operands: Vec<Source>,
}

/// Where the lanes of an operand come from.
pub struct Source {
    pub ty: Type,
    /// Each pack, with the lane of it that goes to each place.
    pub parts: Vec<(Pack, Vec<Option<u8>>)>,
    /// The scalar for each place that no pack fills, and otherwise `Value::NONE`.
    pub scalars: Lanes,
}

pub struct Packs {
    pub all: IndexVec<Pack, PackData>,
    /// The pack that computes each value, and its lane there. A load has none, since it may be made many times.
    pub owners: IndexVec<Value, Option<(Pack, u8)>>,
}

/// The lanes of an operand that can come from one pack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Scalars,
    Packed(Pack),
    Params(Block),
    /// From one base, with no effect between them.
    Loads(Stretch, u32, Value),
    /// With one operation and `detail`, on operands of one type.
    Operations(Stretch, Op, u8, Type),
}

struct Finder<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    stretches: &'a Stretches,
    packs: Packs,
    by_lanes: HashMap<Lanes, Pack>,
    /// The lanes of each operand of the packs that have yet to ask for them.
    pending: Vec<(Pack, Vec<Lanes>)>,
}

impl Packs {
    /// It adds only constants to the function.
    pub fn find(function: &mut Function, cfg: &Cfg, stretches: &Stretches) -> Self {
        let packs = Self { all: IndexVec::new(), owners: index_vec![None; function.nodes.len()] };
        let mut finder = Finder { function, cfg, stretches, packs, by_lanes: HashMap::default(), pending: Vec::new() };
        for &block in &cfg.order {
            finder.seed_stores(block);
            finder.seed_reductions(block);
        }
        cfg.order.iter().for_each(|&block| finder.seed_carried(block));
        finder.packs
    }

    /// The most lanes in a pack, or in any from which it takes some.
    pub fn reach(&self, pack: Pack) -> usize {
        let parts = self.all[pack].operands.iter().flat_map(|source| &source.parts);
        parts.map(|&(part, _)| self.all[part].lanes.len()).fold(self.all[pack].lanes.len(), usize::max)
    }

    pub fn owner(&self, value: Value) -> Option<(Pack, u8)> {
        *self.owners.get(value)?
    }
}

/// The difference between each number and the next, if there is only one.
pub fn progression(numbers: impl Iterator<Item = i64> + Clone) -> Option<i64> {
    let mut steps = numbers.clone().zip(numbers.skip(1)).map(|(one, next)| next.wrapping_sub(one));
    steps.next().filter(|&first| steps.all(|step| step == first))
}

/// Whether so many lanes are a vector that any machine holds in one group.
fn fits(ty: Type, count: usize) -> bool {
    (2..=(MAX_BYTES / ty.bytes()) as usize).contains(&count)
}

impl Finder<'_> {
    fn node(&self, value: Value) -> Node {
        self.function.nodes[value]
    }

    fn is_open(&self, value: Value) -> bool {
        !self.stretches.all[self.stretches.place(value).stretch].is_refused
    }

    fn seed_stores(&mut self, block: Block) {
        let continues = |&one: &Value, &next: &Value| {
            (self.node(one).op, self.node(next).op) == (Op::Store, Op::Store)
                && is_marked(&self.node(next), Flags::LANE)
                && self.stretches.place(one).stretch == self.stretches.place(next).stretch
        };
        let runs = self.function.body(block).chunk_by(continues).filter(|run| run.len() > 1);
        for stores in runs.map(Lanes::from).collect::<Vec<_>>() {
            let values: Lanes = stores.iter().map(|&store| self.node(store).args[1]).collect();
            let (ty, place) = (self.function.ty(values[0]), self.stretches.place(stores[0]));
            if let Some(layout) = self.layout(&stores, ty).filter(|_| fits(ty, stores.len()) && self.is_open(stores[0]))
            {
                self.add(Kind::Store(layout), ty, stores, place, [values]);
                self.follow();
            }
        }
    }

    fn seed_reductions(&mut self, block: Block) {
        let mut inner = foldhash::HashSet::default();
        for index in (0..self.function.body(block).len()).rev() {
            let root = self.function.body(block)[index];
            let (Node { op, ty, .. }, place) = (self.node(root), self.stretches.place(root));
            let is_link = |value: Value| {
                let node = self.node(value);
                node.op == op && is_marked(&node, Flags::ACROSS) && self.stretches.place(value).stretch == place.stretch
            };
            if !is_link(root) || !self.is_open(root) || inner.contains(&root) {
                continue;
            }
            let (mut terms, mut rest, mut is_ordered) = (Lanes::new(), root, false);
            while is_link(rest) && terms.len() <= MAX_BYTES as usize {
                let Node { args: [x, y, _], flags, .. } = self.node(rest);
                is_ordered |= op == Op::FAdd && !flags.contains(Flags::REASSOCIATE);
                inner.insert(rest);
                let (before, term) = if is_link(y) && !is_link(x) { (y, x) } else { (x, y) };
                terms.push(term);
                rest = before;
            }
            terms.push(rest);
            terms.reverse();
            // A float sum has a term besides its lanes, which the rewriter may have put second.
            let has_start = op == Op::FAdd && terms.len() % 2 == 1;
            if has_start && self.group(terms[1], place) != self.group(terms[2], place) {
                terms.swap(0, 1);
            }
            let start = if has_start { terms.remove(0) } else { Value::NONE };
            if matches!(op, Op::Mul | Op::FMul) && fits(ty, terms.len()) {
                // No instruction multiplies across lanes, but they can still be computed together.
                self.source(&terms, place);
            } else if fits(ty, terms.len()) && across(op).is_some() {
                self.add(Kind::Reduction { root, start, is_ordered }, ty, terms.clone(), place, [terms]);
            }
            self.follow();
        }
    }

    /// Packs the vectors that a loop carries, even if only single lanes are ever taken from them.
    fn seed_carried(&mut self, block: Block) {
        let is_back = |from: Block| self.cfg.positions[from] >= self.cfg.positions[block];
        let Some(latch) = self.cfg.predecessors(block).iter().find(|from| is_back(from.block)) else { return };
        let pairs = self.function.args(latch.edge).iter().copied().zip(self.function.params(block).iter().copied());
        let mut pairs: Vec<_> = pairs.filter(|&(_, param)| self.packs.owner(param).is_none()).collect();
        pairs.order_by_key(|&(arg, _)| (self.function.ty(arg), self.node(arg).op, self.stretches.place(arg)));
        let continues = |&(one, _): &(Value, Value), &(next, _): &(Value, Value)| {
            self.function.ty(one) == self.function.ty(next) && is_marked(&self.node(next), Flags::LANE)
        };
        let runs: Vec<Lanes> = pairs.chunk_by(continues).map(|run| run.iter().map(|pair| pair.1).collect()).collect();
        for params in runs {
            if fits(self.function.ty(params[0]), params.len()) {
                self.source(&params, self.stretches.exits[block]);
                self.follow();
            }
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        ty: Type,
        lanes: Lanes,
        place: Place,
        operands: impl IntoIterator<Item = Lanes>,
    ) -> Pack {
        let pack = self.packs.all.push(PackData { kind, ty, lanes, place, operands: Vec::new() });
        self.pending.push((pack, operands.into_iter().collect()));
        pack
    }

    /// Adds a pack that gives `lanes`, of which it computes those that `is_own` says.
    fn define(
        &mut self,
        kind: Kind,
        lanes: &[Value],
        is_own: impl Fn(usize) -> bool,
        operands: impl IntoIterator<Item = Lanes>,
    ) -> Pack {
        let place = lanes.iter().map(|&lane| self.stretches.place(lane)).max().expect("a pack has lanes");
        let pack = self.add(kind, self.function.ty(lanes[0]), lanes.into(), place, operands);
        self.by_lanes.insert(lanes.into(), pack);
        for (index, &lane) in lanes.iter().enumerate().filter(|&(index, _)| is_own(index)) {
            self.packs.owners[lane] = Some((pack, index as u8));
        }
        pack
    }

    fn follow(&mut self) {
        while let Some((pack, operands)) = self.pending.pop() {
            let place = self.packs.all[pack].place;
            self.packs.all[pack].operands = operands.iter().map(|lanes| self.source(lanes, place)).collect();
        }
    }

    /// Finds or makes the packs from which a user gets `lanes`.
    fn source(&mut self, lanes: &[Value], user: Place) -> Source {
        let mut source = Source { ty: self.function.ty(lanes[0]), parts: Vec::new(), scalars: lanes.into() };
        if self.stretches.all[user.stretch].is_refused || !fits(source.ty, lanes.len()) {
            return source;
        }
        let known = self.by_lanes.get(lanes).copied().filter(|&pack| self.packs.all[pack].place < user);
        let whole = known.or_else(|| self.pack_with_constants(lanes, user)).or_else(|| self.pack_gather(lanes, user));
        let mut groups: Vec<(Group, Lanes)> = Vec::new();
        for &lane in lanes {
            let group = whole.map_or_else(|| self.group(lane, user), Group::Packed);
            match groups.iter_mut().find(|known| known.0 == group) {
                Some((_, members)) if members.contains(&lane) => {}
                Some((_, members)) => members.push(lane),
                None => groups.push((group, Lanes::from(&[lane]))),
            }
        }
        groups.retain(|(group, members)| members.len() > 1 || matches!(group, Group::Packed(_)));
        for (group, members) in groups.into_iter().take(MAX_PARTS) {
            let Some(pack) = self.pack(group, &members) else { continue };
            let given = &self.packs.all[pack].lanes;
            let pick = |(place, lane): (usize, &mut Value)| {
                let lane = members.contains(lane).then(|| std::mem::replace(lane, Value::NONE))?;
                let same = (given.get(place) == Some(&lane)).then_some(place);
                same.or_else(|| given.iter().position(|&own| own == lane)).map(|index| index as u8)
            };
            source.parts.push((pack, source.scalars.iter_mut().enumerate().map(pick).collect()));
        }
        source
    }

    fn group(&self, lane: Value, user: Place) -> Group {
        let (node, place) = (self.node(lane), self.stretches.place(lane));
        match (node.op, self.packs.owner(lane)) {
            (_, Some((pack, _))) if self.packs.all[pack].place < user => Group::Packed(pack),
            (op, owner) if op.floats() || owner.is_some() || !self.is_open(lane) || place >= user => Group::Scalars,
            (Op::Param, _) => Group::Params(self.function.homes[lane]),
            (Op::Load, _) => Group::Loads(place.stretch, self.stretches.deadlines[lane], node.args[0]),
            (op, _) if has_rule(op) && !is_marked(&node, Flags::ACROSS) => {
                Group::Operations(place.stretch, op, node.detail, self.function.ty(node.args[0]))
            }
            _ => Group::Scalars,
        }
    }

    fn pack(&mut self, group: Group, members: &[Value]) -> Option<Pack> {
        match group {
            Group::Scalars => None,
            Group::Packed(pack) => Some(pack),
            Group::Params(block) => self.pack_params(block, members),
            Group::Loads(..) => {
                let (mut loads, ty) = (Lanes::from(members), self.function.ty(members[0]));
                loads.order_by_key(|&load| self.node(load).access().offset);
                let (layout, known) = (self.layout(&loads, ty)?, self.by_lanes.get(&loads).copied());
                Some(known.unwrap_or_else(|| self.define(Kind::Load(layout), &loads, |_| false, [])))
            }
            Group::Operations(..) => {
                let nodes: Vec<Node> = members.iter().map(|&lane| self.node(lane)).collect();
                Some(self.pack_operations(members, &nodes, |_| true))
            }
        }
    }

    fn pack_operations(&mut self, lanes: &[Value], nodes: &[Node], is_own: impl Fn(usize) -> bool) -> Pack {
        let flags = nodes.iter().fold(Flags::all(), |flags, node| flags & node.flags);
        let operands = (0..nodes[0].op.arity()).map(|index| nodes.iter().map(|node| node.args[index]).collect());
        self.define(Kind::Operation(nodes[0].with_flags(flags)), lanes, is_own, operands)
    }

    fn pack_params(&mut self, block: Block, params: &[Value]) -> Option<Pack> {
        // Arguments are stored before the exit has chosen its edge.
        let entries = self.cfg.predecessors(block);
        if block == Block::ENTRY || entries.windows(2).any(|pair| pair[0].block == pair[1].block) {
            return None;
        }
        let pack = self.define(Kind::Param, params, |_| true, []);
        for from in entries {
            let args = self.function.args(from.edge);
            let args: Lanes = params.iter().map(|&param| args[self.node(param).param_index()]).collect();
            let (ty, place) = (self.function.ty(params[0]), self.stretches.exits[from.block]);
            self.add(Kind::Argument(from.edge, pack), ty, args.clone(), place, [args]);
        }
        Some(pack)
    }

    /// Lanes from one operation with a vector of constants, where the rewriter has dropped it for some constants,
    /// or has made shifts of some products.
    fn pack_with_constants(&mut self, lanes: &[Value], user: Place) -> Option<Pack> {
        let last = lanes.iter().copied().max_by_key(|&lane| self.stretches.place(lane))?;
        let Group::Operations(stretch, mut op, _, ty) = self.group(last, user) else { return None };
        if op == Op::Shl && lanes.iter().any(|&lane| self.node(lane).op == Op::Mul) {
            op = Op::Mul;
        }
        let neutral = match op {
            Op::Add | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr if ty != Type::I1 => 0,
            Op::Mul => 1,
            _ => return None,
        };
        let constant = |lane: Value| {
            let Group::Operations(own_stretch, own, ..) = self.group(lane, user) else { return None };
            let is_shifted = (own, op) == (Op::Shl, Op::Mul);
            (own_stretch == stretch && (own == op || is_shifted)).then_some(())?;
            let bits = self.function.constant(self.node(lane).args[1])?;
            if is_shifted { (0..ty.bits().into()).contains(&bits).then(|| 1 << bits) } else { Some(bits) }
        };
        let constants: Vec<Option<i64>> = lanes.iter().map(|&lane| constant(lane)).collect();
        let is_plain = constants.iter().all(Option::is_some) && lanes.iter().all(|&lane| self.node(lane).op == op);
        if is_plain || constant(last).is_none() || 2 * constants.iter().flatten().count() < lanes.len() {
            return None;
        }
        let node = |(&lane, constant): (&Value, &Option<i64>)| {
            let operand = if constant.is_some() { self.function.nodes[lane].args[0] } else { lane };
            Node::new(op, ty, [operand, self.function.add_constant(ty, constant.unwrap_or(neutral))])
        };
        let nodes: Vec<Node> = lanes.iter().zip(&constants).map(node).collect();
        Some(self.pack_operations(lanes, &nodes, |index| constants[index].is_some()))
    }

    /// Loads from one array, each at an index of its own.
    fn pack_gather(&mut self, lanes: &[Value], user: Place) -> Option<Pack> {
        let site = |lane: Value| {
            let Group::Loads(stretch, deadline, address) = self.group(lane, user) else { return None };
            let (address, access) = (self.node(address), self.node(lane).access());
            let is_plain = address.op == Op::Offset && !access.volatile && access.align >= self.node(lane).ty.bytes();
            is_plain.then_some((stretch, deadline, address.args[0], access.offset))
        };
        let first = site(lanes[0]).filter(|&first| lanes.iter().all(|&lane| site(lane) == Some(first)))?;
        let addresses: Lanes = lanes.iter().map(|&lane| self.node(lane).args[0]).collect();
        let pays = lanes.len() >= LEAST_GATHERED && fits(Type::Ptr, lanes.len()) && addresses[0] != addresses[1];
        pays.then(|| self.define(Kind::Gather(first.3.into()), lanes, |_| false, [addresses]))
    }

    /// Of plain loads or stores of one type, at even steps from one base.
    fn layout(&self, accesses: &[Value], ty: Type) -> Option<Layout> {
        let (nodes, first) = (accesses.iter().map(|&access| self.node(access)), self.node(accesses[0]));
        let is_alike = |node: Node| {
            let moved = if node.op == Op::Load { node.ty } else { self.function.ty(node.args[1]) };
            (node.args[0], moved) == (first.args[0], ty) && !node.access().volatile && node.access().align >= ty.bytes()
        };
        let step = progression(nodes.clone().map(|node| node.access().offset.into()))?;
        let layout = Layout { base: first.args[0], offset: first.access().offset.into(), step };
        (step.abs() >= ty.bytes().into() && nodes.clone().all(is_alike)).then_some(layout)
    }
}
