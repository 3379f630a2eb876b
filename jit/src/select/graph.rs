//! The selection DAG as Graphviz: a box for each group of instructions, around the nodes that it covers.

use std::collections::HashSet;
use std::fmt::{self, Write};

use super::Selection;
use crate::ir::{Block, Declarations, ExitKind, Function, Op, Type, Value};
use crate::machine::{Format, Inst, Opcode, Operand, Place, Routine, VectorInst};

/// What one rule wrote.
pub struct Tile {
    pub block: Block,
    /// `Value::NONE` for the block's exit.
    pub root: Value,
    pub insts: Vec<Inst>,
}

/// Text as it stands within a quoted Graphviz string.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            '&' => f.write_str("&amp;"),
            _ if character.is_control() => write!(f, "\\\\{:02X}", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

struct Painter<'a> {
    function: &'a Function,
    declarations: &'a Declarations,
    selection: &'a Selection,
    routine: &'a Routine,
    /// Starts the name of everything drawn for this function.
    prefix: String,
}

impl Selection {
    /// Makes the next run note what [`Self::draw`] needs.
    pub fn record_tiles(&mut self) {
        self.tiles = Some(Vec::new());
    }

    /// Writes the function last selected as a subgraph.
    pub fn draw(
        &mut self,
        function: &Function,
        declarations: &Declarations,
        routine: &Routine,
        out: &mut impl Write,
    ) -> fmt::Result {
        let tiles = self.tiles.take().unwrap_or_default();
        let painter = Painter {
            function,
            declarations,
            selection: self,
            routine,
            prefix: format!("f{}", function.symbol.index()),
        };
        let (prefix, mut arrows) = (&painter.prefix, String::new());
        writeln!(
            out,
            "subgraph cluster_{prefix} {{\nlabel=\"{}\"",
            Quoted(&declarations.symbols[function.symbol].name)
        )?;
        for tiles in tiles.chunk_by(|one, other| one.block == other.block).rev() {
            let block = tiles[0].block;
            writeln!(out, "subgraph cluster_{prefix}_{block:?} {{\nlabel=\"{block:?}\"")?;
            for &param in function.params(block) {
                writeln!(out, "{prefix}_{param:?} [label=\"{}\"]", Quoted(&painter.describe(param)))?;
            }
            for (index, tile) in tiles.iter().enumerate().rev() {
                painter.tile(&format!("{prefix}_{block:?}_{index}"), tile, index == 0, out, &mut arrows)?;
            }
            writeln!(out, "}}")?;
        }
        writeln!(out, "{arrows}}}")
    }
}

impl Painter<'_> {
    fn tile(&self, name: &str, tile: &Tile, is_exit: bool, out: &mut impl Write, arrows: &mut String) -> fmt::Result {
        let (function, prefix) = (self.function, &self.prefix);
        let listing: String =
            tile.insts.iter().flat_map(|inst| self.lines(inst)).map(|line| format!("{}\\l", Quoted(&line))).collect();
        writeln!(
            out,
            "subgraph cluster_{name} {{\nstyle=filled; fillcolor=lightyellow; fontname=monospace; label=\"{listing}\""
        )?;
        let exit = &function.blocks[tile.block].exit;
        let (root, label, operands): (String, String, Vec<Value>) = if tile.root != Value::NONE {
            (format!("{prefix}_{:?}", tile.root), self.describe(tile.root), function.operands(tile.root).to_vec())
        } else if is_exit {
            let results = if exit.kind == ExitKind::Return { &function.lists[exit.list] } else { &[] };
            let args = exit.edges().flat_map(|edge| function.args(edge)).chain(results).copied();
            let targets: String = function.successors(tile.block).map(|target| format!(" {target:?}")).collect();
            (
                name.into(),
                format!("{:?}{targets}", exit.kind),
                args.chain((exit.value != Value::NONE).then_some(exit.value)).collect(),
            )
        } else {
            (name.into(), "Parameters".into(), Vec::new())
        };
        writeln!(out, "{root} [label=\"{}\"]", Quoted(&label))?;
        let read = self.registers_read(tile, is_exit);
        let mut pending: Vec<(String, Value)> = operands.into_iter().map(|operand| (root.clone(), operand)).collect();
        let mut covered = HashSet::new();
        while let Some((user, value)) = pending.pop() {
            let (op, register) = (function.nodes[value].op, self.selection.registers[value]);
            // A node is covered unless the tile reads its result; one that others need too is drawn again there.
            if !op.is_pure() || register != Operand::ZERO && read.contains(&register) {
                writeln!(arrows, "{prefix}_{value:?} -> {user}")?;
                continue;
            }
            let own = format!("{name}_{value:?}");
            writeln!(arrows, "{own} -> {user}")?;
            if covered.insert(value) {
                writeln!(out, "{own} [label=\"{}\"]", Quoted(&self.describe(value)))?;
                pending.extend(function.operands(value).iter().map(|&operand| (own.clone(), operand)));
            }
        }
        writeln!(out, "}}")
    }

    fn registers_read(&self, tile: &Tile, is_exit: bool) -> HashSet<Operand> {
        let mut read = HashSet::new();
        for inst in &tile.insts {
            read.extend([inst.rs1, inst.rs2]);
            match inst.op {
                Opcode::Moves => read.extend(self.routine.group(inst).iter().map(|step| step.from)),
                Opcode::Choose => read.extend(self.routine.choices[inst.imm as usize].arms),
                op if op.format() == Format::Fused => read.extend([inst.rs3()]),
                _ => {}
            }
        }
        if is_exit {
            let args = self.function.blocks[tile.block].exit.edges().flat_map(|edge| self.function.args(edge));
            let exit = &self.function.blocks[tile.block].exit;
            let results = if exit.kind == ExitKind::Return { &self.function.lists[exit.list] } else { &[] };
            read.extend(args.chain(results).map(|&arg| self.selection.registers[arg]));
        }
        read
    }

    fn describe(&self, value: Value) -> String {
        let node = &self.function.nodes[value];
        let detail = match node.op {
            Op::Const if node.ty == Type::F32 => format!(" {}", f32::from_bits(node.immediate() as u32)),
            Op::Const if node.ty == Type::F64 => format!(" {}", f64::from_bits(node.immediate() as u64)),
            Op::Const => format!(" {}", node.immediate()),
            Op::Symbol | Op::ThreadLocal => {
                format!(" {}{:+}", self.declarations.symbols[node.symbol()].name, node.immediate())
            }
            Op::Slot => format!(" {:?}{:+}", node.slot(), node.immediate()),
            Op::Compare => format!(" {:?}", node.condition()),
            Op::FCompare => format!(" {:?}", node.float_condition()),
            Op::Load | Op::Store => format!(" {:+}", node.access().offset),
            _ => String::new(),
        };
        let ty = if node.ty == Type::Void { String::new() } else { format!(" {:?}", node.ty) };
        let register = self.selection.registers[value];
        let result = if register == Operand::ZERO { String::new() } else { format!("{register:?} = ") };
        format!("{result}{:?}{ty}{detail}", node.op)
    }

    fn operand(&self, operand: Operand) -> String {
        match operand.as_place() {
            Some(Place::Symbol(symbol)) => self.declarations.symbols[symbol].name.to_string(),
            _ => format!("{operand:?}"),
        }
    }

    fn lines(&self, inst: &Inst) -> Vec<String> {
        if inst.op == Opcode::Moves {
            return self.routine.group(inst).iter().map(|step| format!("mv {:?}, {:?}", step.to, step.from)).collect();
        }
        let ([rd, rs1, rs2], imm) = ([inst.rd, inst.rs1, inst.rs2].map(|operand| self.operand(operand)), inst.imm);
        let operands = match inst.op.format() {
            Format::Pseudo if inst.op == Opcode::Choose => {
                let choice = self.routine.choices[imm as usize];
                format!("{rd}, {} {rs1}, {rs2} ? {:?} : {:?}", choice.branch.mnemonic(), choice.arms[0], choice.arms[1])
            }
            Format::Binary | Format::Atomic => format!("{rd}, {rs1}, {rs2}"),
            Format::Unary | Format::Rounded => format!("{rd}, {rs1}"),
            Format::Immediate | Format::Upper => format!("{rd}, {rs1}, {imm}"),
            Format::Load => format!("{rd}, {imm}({rs1})"),
            Format::Store => format!("{rs2}, {imm}({rs1})"),
            Format::Branch => format!("{rs1}, {rs2}"),
            Format::Fused => format!("{rd}, {rs1}, {rs2}, {:?}", inst.rs3()),
            Format::Vector => return vec![fmt::from_fn(|f| VectorInst::write(f, inst)).to_string().replace('\t', " ")],
            Format::Jump | Format::Fence | Format::Bare | Format::Pseudo => String::new(),
        };
        vec![format!("{} {operands}", inst.op.mnemonic())]
    }
}
