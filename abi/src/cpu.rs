//! The instruction-set extensions that compiled code may use.

bitflags::bitflags! {
    /// A processor, described by what it has beyond RV64GC.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cpu: u32 {
        /// Address generation.
        const ZBA = 1 << 0;
        /// Basic bit manipulation.
        const ZBB = 1 << 1;
        /// Single-bit instructions.
        const ZBS = 1 << 2;
        /// Conditional zeroing.
        const ZICOND = 1 << 3;
        /// Vectors, version 1.0.
        const V = 1 << 4;
    }
}
