//! Fixed-width vectors. A vector is its lanes, so every operation on values serves for them too, and `opt` makes
//! vector instructions of them where the CPU has any.

use std::fmt;

use super::emitter::invalid;
use super::parallel::Fold;
use super::value::List;
use super::{Builder, Operand, Operands, Reduction, Type, Value, Variable};

/// The most lanes in a vector.
const MAX_LANES: usize = 1024;

/// The type of a [`Vector`], such as `F32.times(8)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorType {
    /// The type of each lane.
    pub lane: Type,
    /// The number of lanes, from 1 to 1024.
    pub count: usize,
}

impl Type {
    /// The vector type with `count` lanes of this type.
    pub const fn times(self, count: usize) -> VectorType {
        VectorType { lane: self, count }
    }
}

/// A fixed number of values of one type. As [`Operands`], a reference to it stands for all its lanes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Vector(Vec<Value>);

impl Vector {
    /// Its type.
    pub fn ty(&self) -> VectorType {
        self.0[0].ty.times(self.0.len())
    }

    /// Its lanes, in the order that memory has them.
    pub fn lanes(&self) -> &[Value] {
        &self.0
    }

    /// It has a lane even after an error.
    fn of(lanes: impl IntoIterator<Item = Value>) -> Self {
        let lanes = Vec::from_iter(lanes);
        Self(if lanes.is_empty() { vec![Value::default()] } else { lanes })
    }
}

impl Operands for &Vector {
    type Values = Vector;

    fn list(self) -> List {
        self.0.as_slice().list()
    }

    fn values(values: &[Value]) -> Vector {
        Vector::of(values.iter().copied())
    }
}

impl Operands for Vector {
    type Values = Self;

    fn list(self) -> List {
        (&self).list()
    }

    fn values(values: &[Value]) -> Self {
        <&Self>::values(values)
    }
}

/// A place that holds one [`Vector`] at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VectorVariable(Vec<Variable>);

/// # Fixed-width vectors
///
/// With the V extension, those of up to 128 bytes become vector instructions. Elsewhere each lane is a scalar.
impl Builder {
    /// The vector with these lanes.
    #[track_caller]
    pub fn vector(&self, lane: Type, lanes: impl Operands) -> Vector {
        let (f, lanes) = (self.here(), lanes.list());
        Vector::of((0..f.count(lanes.len())).map(|index| f.emit(|e| e.typed("the lane", &lanes[index], lane))))
    }

    /// The vector that has `x` in every lane.
    #[track_caller]
    pub fn splat(&self, ty: VectorType, x: impl Into<Operand>) -> Vector {
        Vector::of(vec![self.constant(ty.lane, x); self.count(ty.count)])
    }

    /// The vector at `address`, which need only be aligned as one lane is.
    #[track_caller]
    pub fn load_vector(&self, ty: VectorType, address: impl Into<Operand>) -> Vector {
        let (f, address) = (self.here(), self.get(address));
        Vector::of((0..f.count(ty.count)).map(|index| f.load_at(ty.lane, address, index)))
    }

    /// Writes `vector` at `address`, which need only be aligned as one lane is.
    #[track_caller]
    pub fn store_vector(&self, address: impl Into<Operand>, vector: &Vector) {
        let (f, address) = (self.here(), self.get(address));
        for (index, &lane) in vector.lanes().iter().enumerate() {
            f.store_at(lane.ty, address, index, lane);
            f.emit(|e| {
                e.expand(|legaliser| legaliser.mark_stored_lane(index));
                Ok(())
            });
        }
    }

    /// The vector of what `operation` makes from each lane of `operands`, which have equally many.
    ///
    /// It is called once for each lane, and may use any operation: a comparison gives a vector of `Bool`, a
    /// conversion one of another type, and a load at an index a gather.
    #[track_caller]
    pub fn lanewise<const N: usize>(
        &self,
        operands: [&Vector; N],
        mut operation: impl FnMut(&Builder, [Value; N]) -> Value,
    ) -> Vector {
        let (f, counts) = (self.here(), operands.map(|operand| operand.0.len()));
        let count = counts.into_iter().min().unwrap_or(0);
        if let Some(other) = counts.into_iter().find(|&other| other != count) {
            f.refuse(format_args!("one vector has {count} lanes, and another {other}"));
        }
        let mut ty = None;
        Vector::of((0..f.count(count)).map(|index| {
            let lane = operation(self, operands.map(|operand| operand.0[index]));
            f.emit(|e| {
                let lane = e.typed("the lane", &lane.into(), *ty.get_or_insert(lane.ty))?;
                e.expand(|legaliser| legaliser.mark_lane(index, lane.parts[0]));
                Ok(lane)
            })
        }))
    }

    /// The lanes at `indices`, which number those of all the `sources` in a row.
    #[track_caller]
    pub fn shuffle<const N: usize>(&self, sources: [&Vector; N], indices: &[usize]) -> Vector {
        let lanes: Vec<Value> = sources.iter().flat_map(|source| source.lanes()).copied().collect();
        if let Some(index) = indices.iter().find(|&&index| index >= lanes.len()) {
            self.refuse(format_args!("there is no lane {index} among {}", lanes.len()));
        }
        let picked: Vec<Value> = indices.iter().map(|&index| lanes.get(index).copied().unwrap_or_default()).collect();
        self.vector(lanes.first().map_or(Type::Void, |first| first.ty), picked)
    }

    /// The lanes of `vector` combined, in any order.
    #[track_caller]
    pub fn reduce_lanes(&self, reduction: Reduction, vector: &Vector) -> Value {
        let f = self.here();
        vector.0[1..].iter().fold(vector.0[0], |total, &lane| {
            let total = reduction.as_ref().combine(&f, &[total], &[lane], true)[0];
            f.emit(|e| {
                let total = e.operand(&total)?;
                e.expand(|legaliser| legaliser.mark_total(&total.scalar(), true));
                Ok(total)
            })
        })
    }

    /// A new variable, set to `initial` here.
    #[track_caller]
    pub fn vector_variable(&self, initial: &Vector) -> VectorVariable {
        let f = self.here();
        VectorVariable(initial.0.iter().map(|&lane| f.variable(lane.ty, lane)).collect())
    }

    /// The vector that a variable has here.
    #[track_caller]
    pub fn get_vector(&self, variable: &VectorVariable) -> Vector {
        let f = self.here();
        Vector::of(variable.0.iter().map(|&lane| f.get(lane)))
    }

    /// Gives a variable a new vector.
    #[track_caller]
    pub fn set_vector(&self, variable: &VectorVariable, vector: &Vector) {
        let (f, needed, given) = (self.here(), variable.0.len(), vector.0.len());
        if needed != given {
            f.refuse(format_args!("the variable has {needed} lanes, and the vector {given}"));
        }
        variable.0.iter().zip(&vector.0).for_each(|(&variable, &lane)| f.set(variable, lane));
    }

    /// Checks a number of lanes. Vectors keep theirs after an error, so that the front end can still index them.
    #[track_caller]
    fn count(&self, count: usize) -> usize {
        if !(1..=MAX_LANES).contains(&count) {
            self.refuse(format_args!("a vector has 1 to {MAX_LANES} lanes, not {count}"));
        }
        count.min(MAX_LANES)
    }

    #[track_caller]
    fn refuse(&self, message: fmt::Arguments) {
        self.emit::<()>(|_| Err(invalid(message)));
    }
}
