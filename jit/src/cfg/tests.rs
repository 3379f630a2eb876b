//! The analyses against their definitions, on seeded random graphs.

use super::*;
use crate::ir::{Cursor, EdgeData, ExitKind, List, Value};

fn random_graph(random: &mut fastrand::Rng) -> Function {
    let (mut function, count) = (Function::default(), random.usize(2..40));
    (0..count).for_each(|_| _ = function.add_block());
    for block in 0..count {
        let targets = (0..random.usize(0..4))
            .map(|_| if random.bool() { random.usize(1..count) } else { (block + 1).min(count - 1) });
        let edges = targets.map(|target| EdgeData::new(Block::new(target), List::default()));
        Cursor::new(&mut function, Block::new(block)).exit(ExitKind::Switch, Value::NONE, edges, List::default());
    }
    function
}

/// The blocks that `start` leads to through `allowed` ones, itself included.
fn reached(function: &Function, start: Block, allowed: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut found, mut done) = (Vec::from_iter(allowed(start).then_some(start)), 0);
    while let Some(&block) = found.get(done) {
        for next in function.successors(block) {
            if allowed(next) && !found.contains(&next) {
                found.push(next);
            }
        }
        done += 1;
    }
    found
}

#[test]
fn order_dominators_and_loops_meet_their_definitions() {
    let (mut cfg, mut dominators, mut random) = (Cfg::default(), Dominators::default(), fastrand::Rng::with_seed(1));
    for _ in 0..500 {
        let function = random_graph(&mut random);
        cfg.analyse(&function);
        dominators.analyse(&cfg);
        assert_eq!(cfg.order.len(), reached(&function, Block::ENTRY, |_| true).len());
        for &block in &cfg.order {
            let avoiding = reached(&function, Block::ENTRY, |other| other != block);
            for &other in &cfg.order {
                assert_eq!(dominators.dominates(block, other), !avoiding.contains(&other));
                assert!(avoiding.contains(&other) || cfg.positions[block] <= cfg.positions[other]);
            }
            let returns = function.successors(block).any(|next| reached(&function, next, |_| true).contains(&block));
            assert_eq!(cfg.loop_of[block] != Loop::ROOT, returns);
        }
        for (region, data) in cfg.loops.iter_enumerated().skip(1) {
            let blocks = cfg.blocks(region);
            assert_eq!(blocks[0], data.header);
            assert!(
                blocks
                    .iter()
                    .all(|&block| reached(&function, block, |other| cfg.contains(region, other)).len() == blocks.len())
            );
            assert_eq!(data.natural, blocks.iter().all(|&block| dominators.dominates(data.header, block)));
        }
    }
}
