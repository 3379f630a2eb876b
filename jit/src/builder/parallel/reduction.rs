//! Reductions: each thread folds its iterations into variables of its own, and the runtime pairs the threads up.

use rvjit_abi::CType;

use super::runtime::Runtime;
use crate::builder::emitter::invalid;
use crate::builder::value::List;
use crate::builder::{Block, Builder, Operand, Promise, Type, Value, Variable};

/// How the values of a parallel loop's iterations are combined. An empty loop gives the operation's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The sum of integers or floats.
    Add,
    /// Their product.
    Mul,
    /// The least signed integer, or the least float that is not NaN.
    Min,
    /// The greatest signed integer, or the greatest float that is not NaN.
    Max,
    /// The least unsigned integer.
    MinUnsigned,
    /// The greatest unsigned integer.
    MaxUnsigned,
    /// The bits that all the integers or truth values have.
    And,
    /// The bits that any has.
    Or,
    /// The bits that an odd number have.
    Xor,
}

impl AsRef<[Self]> for Reduction {
    fn as_ref(&self) -> &[Self] {
        std::slice::from_ref(self)
    }
}

/// An operation on lists of values.
pub trait Fold {
    fn identity(&self, types: &[Type]) -> List;

    /// `reorder` allows a vectoriser to regroup the operation.
    fn combine(&mut self, f: &Builder, x: &[Value], y: &[Value], reorder: bool) -> List;
}

impl Fold for &[Reduction] {
    fn identity(&self, types: &[Type]) -> List {
        let identity = |(index, reduction): (usize, &Reduction)| {
            let ty = types.get(index).copied().unwrap_or_default();
            let greatest = i128::MAX >> (128 - ty.bits().max(1));
            match reduction {
                Reduction::Min if ty.is_float() => f32::INFINITY.into(),
                Reduction::Max if ty.is_float() => f32::NEG_INFINITY.into(),
                Reduction::Min => greatest.into(),
                Reduction::Max => (!greatest).into(),
                Reduction::Add | Reduction::MaxUnsigned | Reduction::Or | Reduction::Xor => 0.into(),
                Reduction::Mul => 1.into(),
                Reduction::MinUnsigned | Reduction::And => (-1).into(),
            }
        };
        self.iter().enumerate().map(identity).collect()
    }

    fn combine(&mut self, f: &Builder, x: &[Value], y: &[Value], reorder: bool) -> List {
        let combine = |((reduction, &x), &y): ((&Reduction, &Value), &Value)| {
            let value = match reduction {
                Reduction::Add => f.add(x, y),
                Reduction::Mul => f.mul(x, y),
                Reduction::Min => f.min(x, y),
                Reduction::Max => f.max(x, y),
                Reduction::MinUnsigned => f.min_unsigned(x, y),
                Reduction::MaxUnsigned => f.max_unsigned(x, y),
                Reduction::And => f.and(x, y),
                Reduction::Or => f.or(x, y),
                Reduction::Xor => f.xor(x, y),
            };
            Operand::from(if reorder { f.promise(value, Promise::Reassociate) } else { value })
        };
        self.iter().zip(x).zip(y).map(combine).collect()
    }
}

/// The front end's own identity and operation.
impl<F: FnMut(&[Value], &[Value]) -> List> Fold for (List, F) {
    fn identity(&self, _: &[Type]) -> List {
        self.0.clone()
    }

    fn combine(&mut self, _: &Builder, x: &[Value], y: &[Value], _: bool) -> List {
        self.1(x, y)
    }
}

/// The partial results of a reduction, whose types are known only once the loop's body has been built.
pub struct Partials<'fold> {
    fold: &'fold mut dyn Fold,
    types: List<Type>,
    layout: CType,
    variables: List<Variable>,
    /// The block that is left open for declaring the variables, and the one that follows it.
    declaration: [Block; 2],
}

impl<'fold> Partials<'fold> {
    pub fn new(fold: &'fold mut dyn Fold) -> Self {
        let (types, variables, declaration) = Default::default();
        Self { fold, types, layout: Type::Void.into(), variables, declaration }
    }

    /// A struct of the results.
    pub fn layout(&self) -> &CType {
        &self.layout
    }

    /// Starts from the identity here.
    pub fn begin(&mut self, f: &Builder) {
        self.declaration = [f.current_block(), f.block()];
        f.switch_to(self.declaration[1]);
    }

    /// Folds in the values of one iteration.
    pub fn add(&mut self, f: &Builder, operands: &[Operand], reorder: bool) {
        let (values, here): (List<Value>, _) = (operands.iter().map(|&x| f.get(x)).collect(), f.current_block());
        self.types = values.iter().map(|value| value.ty).collect();
        self.layout = CType::structure(self.types.iter().copied());
        f.switch_to(self.declaration[0]);
        self.variables = self.identity(f).into_iter().map(|identity| f.variable(identity.ty, identity)).collect();
        f.jump(self.declaration[1]);
        f.switch_to(here);
        let combined = self.combine(f, &self.current(f), &values, reorder);
        self.variables.iter().zip(combined).for_each(|(&variable, value)| f.set(variable, value));
    }

    pub fn identity(&self, f: &Builder) -> List<Value> {
        self.typed(f, &self.fold.identity(&self.types))
    }

    fn combine(&mut self, f: &Builder, x: &[Value], y: &[Value], reorder: bool) -> List<Value> {
        let combined = self.fold.combine(f, x, y, reorder);
        self.typed(f, &combined)
    }

    fn typed(&self, f: &Builder, operands: &[Operand]) -> List<Value> {
        let mut values: List<Value> = f.emit(|e| match (operands.len(), self.types.len()) {
            (given, needed) if given != needed => {
                Err(invalid(format_args!("the loop's body gives {needed} values, but its reduction has {given}")))
            }
            _ => operands.iter().zip(&self.types).map(|(x, &ty)| e.typed("a value of the reduction", x, ty)).collect(),
        });
        // The front end may index them even after an error.
        values.resize(self.types.len(), Value::default());
        values
    }

    pub fn current(&self, f: &Builder) -> List<Value> {
        self.variables.iter().map(|&variable| f.get(variable)).collect()
    }

    pub fn load(&self, f: &Builder, address: Value) -> List<Value> {
        (0..).zip(&self.types).map(|(index, &ty)| f.load(ty, f.field(&self.layout, address, index))).collect()
    }

    pub fn store(&self, f: &Builder, address: Value, values: &[Value]) {
        (0..).zip(values).for_each(|(index, &value)| f.store(value.ty, f.field(&self.layout, address, index), value));
    }

    /// Combines the results at `source` into those at `target`.
    pub fn combine_into(&mut self, f: &Builder, target: Value, source: Value) {
        let combined = self.combine(f, &self.load(f, target), &self.load(f, source), false);
        self.store(f, target, &combined);
    }

    /// Combines this thread's results with those of the others, into `shared`.
    pub fn merge(&mut self, f: &Builder, runtime: &Runtime, thread: Value, shared: Value) {
        let own = f.buffer("partials", &self.layout);
        self.store(f, own, &self.current(f));
        let params = f.begin_region("combine", 2, false);
        self.combine_into(f, params[0], params[1]);
        let combine = f.end_region();
        let data = (self.types.len(), self.layout.size(), own);
        runtime.reduce(thread, data, &combine, || self.combine_into(f, shared, own));
    }
}
