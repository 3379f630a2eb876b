//! The table of vector instructions, from which both their encodings and their listings come.
//!
//! The vectoriser assigns vector registers itself. To the rest of the compiler a vector instruction is an effect
//! with up to three scalar registers, and one word that holds everything else.

use std::fmt::{self, Formatter};

use super::Inst;

/// How an instruction's operands are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `vd, vs2, source`
    Binary,
    /// `vd, source, vs2`, where `vd` is read too.
    Accumulate,
    /// `vd, vs2, source, v0`
    Merge,
    /// `vd, source`
    Move,
    /// `vd, vs2`
    Unary,
    /// `rd, vs2`
    Extract,
    /// `vd`
    Index,
    /// `rd, rs1, vtype`
    Configure,
    /// `rd, csr, source`, which exchanges a control register.
    Control,
    /// `vd, (rs1)`
    Unit,
    /// `vd, (rs1), rs2`
    Strided,
    /// `vd, (rs1), vs2`
    Indexed,
}

const MAJOR: u32 = 0x57;
const FLOAT: u32 = 1 << 12;

const fn opi(function: u32) -> u32 {
    function << 26 | MAJOR
}

const fn opf(function: u32) -> u32 {
    opi(function) | FLOAT
}

const fn opm(function: u32) -> u32 {
    opi(function) | 2 << 12
}

macro_rules! instructions {
    ($($name:ident $mnemonic:literal $syntax:ident $sources:literal $bits:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum VectorOp { $($name,)* }

        impl VectorOp {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The kind of source stands in place of a `?`. An access has only its prefix here, and an exchange
            /// its control register.
            const fn mnemonic(self) -> &'static str {
                match self { $(Self::$name => $mnemonic,)* }
            }

            pub const fn syntax(self) -> Syntax {
                match self { $(Self::$name => Syntax::$syntax,)* }
            }

            /// What it takes as its source: a `v`ector, a `s`calar, a signed `i`mmediate or an `u`nsigned one.
            const fn sources(self) -> &'static str {
                match self { $(Self::$name => $sources,)* }
            }

            const fn bits(self) -> u32 {
                match self { $(Self::$name => $bits,)* }
            }
        }
    };
}

instructions! {
    Configure "vsetvli" Configure "s" MAJOR | 7 << 12,
    FixedRounding "vxrm" Control "su" 0x73 | 0x00a << 20,
    FloatRounding "frm" Control "su" 0x73 | 0x002 << 20,
    Load "vl" Unit "s" 0x07,
    LoadStrided "vls" Strided "s" 0x07 | 2 << 26,
    Gather "vlux" Indexed "s" 0x07 | 1 << 26,
    Store "vs" Unit "s" 0x27,
    StoreStrided "vss" Strided "s" 0x27 | 2 << 26,
    Scatter "vsox" Indexed "s" 0x27 | 3 << 26,

    Add "vadd.v?" Binary "vsi" opi(0x00),
    Sub "vsub.v?" Binary "vs" opi(0x02),
    Rsub "vrsub.v?" Binary "si" opi(0x03),
    Minu "vminu.v?" Binary "vs" opi(0x04),
    Min "vmin.v?" Binary "vs" opi(0x05),
    Maxu "vmaxu.v?" Binary "vs" opi(0x06),
    Max "vmax.v?" Binary "vs" opi(0x07),
    And "vand.v?" Binary "vsi" opi(0x09),
    Or "vor.v?" Binary "vsi" opi(0x0a),
    Xor "vxor.v?" Binary "vsi" opi(0x0b),
    Sll "vsll.v?" Binary "vsu" opi(0x25),
    Srl "vsrl.v?" Binary "vsu" opi(0x28),
    Sra "vsra.v?" Binary "vsu" opi(0x29),
    Saddu "vsaddu.v?" Binary "vsi" opi(0x20),
    Sadd "vsadd.v?" Binary "vsi" opi(0x21),
    Ssubu "vssubu.v?" Binary "vs" opi(0x22),
    Ssub "vssub.v?" Binary "vs" opi(0x23),
    Aaddu "vaaddu.v?" Binary "vs" opm(0x08),
    Aadd "vaadd.v?" Binary "vs" opm(0x09),
    Divu "vdivu.v?" Binary "vs" opm(0x20),
    Div "vdiv.v?" Binary "vs" opm(0x21),
    Remu "vremu.v?" Binary "vs" opm(0x22),
    Rem "vrem.v?" Binary "vs" opm(0x23),
    Mulhu "vmulhu.v?" Binary "vs" opm(0x24),
    Mul "vmul.v?" Binary "vs" opm(0x25),
    Mulh "vmulh.v?" Binary "vs" opm(0x27),
    Madd "vmadd.v?" Accumulate "vs" opm(0x29),
    Nmsub "vnmsub.v?" Accumulate "vs" opm(0x2b),
    Macc "vmacc.v?" Accumulate "vs" opm(0x2d),
    Nmsac "vnmsac.v?" Accumulate "vs" opm(0x2f),

    Waddu "vwaddu.v?" Binary "vs" opm(0x30),
    Wadd "vwadd.v?" Binary "vs" opm(0x31),
    Wsubu "vwsubu.v?" Binary "vs" opm(0x32),
    Wsub "vwsub.v?" Binary "vs" opm(0x33),
    WadduW "vwaddu.w?" Binary "vs" opm(0x34),
    WaddW "vwadd.w?" Binary "vs" opm(0x35),
    WsubuW "vwsubu.w?" Binary "vs" opm(0x36),
    WsubW "vwsub.w?" Binary "vs" opm(0x37),
    Wmulu "vwmulu.v?" Binary "vs" opm(0x38),
    Wmulsu "vwmulsu.v?" Binary "vs" opm(0x3a),
    Wmul "vwmul.v?" Binary "vs" opm(0x3b),
    Wmaccu "vwmaccu.v?" Accumulate "vs" opm(0x3c),
    Wmacc "vwmacc.v?" Accumulate "vs" opm(0x3d),
    Wmaccus "vwmaccus.v?" Accumulate "s" opm(0x3e),
    Wmaccsu "vwmaccsu.v?" Accumulate "vs" opm(0x3f),
    Nsrl "vnsrl.w?" Binary "vsu" opi(0x2c),
    Nsra "vnsra.w?" Binary "vsu" opi(0x2d),
    Nclipu "vnclipu.w?" Binary "vsu" opi(0x2e),
    Nclip "vnclip.w?" Binary "vsu" opi(0x2f),
    Zext8 "vzext.vf8" Unary "" opm(0x12) | 2 << 15,
    Sext8 "vsext.vf8" Unary "" opm(0x12) | 3 << 15,
    Zext4 "vzext.vf4" Unary "" opm(0x12) | 4 << 15,
    Sext4 "vsext.vf4" Unary "" opm(0x12) | 5 << 15,
    Zext2 "vzext.vf2" Unary "" opm(0x12) | 6 << 15,
    Sext2 "vsext.vf2" Unary "" opm(0x12) | 7 << 15,

    Seq "vmseq.v?" Binary "vsi" opi(0x18),
    Sne "vmsne.v?" Binary "vsi" opi(0x19),
    Sltu "vmsltu.v?" Binary "vs" opi(0x1a),
    Slt "vmslt.v?" Binary "vs" opi(0x1b),
    Sleu "vmsleu.v?" Binary "vsi" opi(0x1c),
    Sle "vmsle.v?" Binary "vsi" opi(0x1d),
    Sgtu "vmsgtu.v?" Binary "si" opi(0x1e),
    Sgt "vmsgt.v?" Binary "si" opi(0x1f),
    MaskAnd "vmand.mm" Binary "v" opm(0x19),
    MaskOr "vmor.mm" Binary "v" opm(0x1a),
    MaskXor "vmxor.mm" Binary "v" opm(0x1b),
    MaskNand "vmnand.mm" Binary "v" opm(0x1d),

    Merge "vmerge.v?m" Merge "vsi" opi(0x17),
    Move "vmv.v.?" Move "vsi" opi(0x17),
    Insert "vmv.s.x" Move "s" opm(0x10),
    Extract "vmv.x.s" Extract "" opm(0x10),
    First "vfirst.m" Extract "" opm(0x10) | 0x11 << 15,
    Index "vid.v" Index "" opm(0x14) | 0x11 << 15,
    SlideUp "vslide1up.v?" Binary "s" opm(0x0e),
    SlideDown "vslidedown.v?" Binary "su" opi(0x0f),
    Permute "vrgather.v?" Binary "vsu" opi(0x0c),
    RedSum "vredsum.vs" Binary "v" opm(0x00),
    RedAnd "vredand.vs" Binary "v" opm(0x01),
    RedOr "vredor.vs" Binary "v" opm(0x02),
    RedXor "vredxor.vs" Binary "v" opm(0x03),
    RedMinu "vredminu.vs" Binary "v" opm(0x04),
    RedMin "vredmin.vs" Binary "v" opm(0x05),
    RedMaxu "vredmaxu.vs" Binary "v" opm(0x06),
    RedMax "vredmax.vs" Binary "v" opm(0x07),

    Fadd "vfadd.v?" Binary "vs" opf(0x00),
    Fsub "vfsub.v?" Binary "vs" opf(0x02),
    Frsub "vfrsub.v?" Binary "s" opf(0x27),
    Fmul "vfmul.v?" Binary "vs" opf(0x24),
    Fdiv "vfdiv.v?" Binary "vs" opf(0x20),
    Frdiv "vfrdiv.v?" Binary "s" opf(0x21),
    Fsqrt "vfsqrt.v" Unary "" opf(0x13),
    Fmin "vfmin.v?" Binary "vs" opf(0x04),
    Fmax "vfmax.v?" Binary "vs" opf(0x06),
    Fsgnj "vfsgnj.v?" Binary "vs" opf(0x08),
    Fsgnjn "vfsgnjn.v?" Binary "vs" opf(0x09),
    Fsgnjx "vfsgnjx.v?" Binary "vs" opf(0x0a),
    Fmadd "vfmadd.v?" Accumulate "vs" opf(0x28),
    Fnmadd "vfnmadd.v?" Accumulate "vs" opf(0x29),
    Fmsub "vfmsub.v?" Accumulate "vs" opf(0x2a),
    Fnmsub "vfnmsub.v?" Accumulate "vs" opf(0x2b),
    Fmacc "vfmacc.v?" Accumulate "vs" opf(0x2c),
    Fnmacc "vfnmacc.v?" Accumulate "vs" opf(0x2d),
    Fmsac "vfmsac.v?" Accumulate "vs" opf(0x2e),
    Fnmsac "vfnmsac.v?" Accumulate "vs" opf(0x2f),
    Fwadd "vfwadd.v?" Binary "vs" opf(0x30),
    Fwsub "vfwsub.v?" Binary "vs" opf(0x32),
    FwaddW "vfwadd.w?" Binary "vs" opf(0x34),
    FwsubW "vfwsub.w?" Binary "vs" opf(0x36),
    Fwmul "vfwmul.v?" Binary "vs" opf(0x38),
    Fwmacc "vfwmacc.v?" Accumulate "vs" opf(0x3c),
    Feq "vmfeq.v?" Binary "vs" opf(0x18),
    Fle "vmfle.v?" Binary "vs" opf(0x19),
    Flt "vmflt.v?" Binary "vs" opf(0x1b),
    Fne "vmfne.v?" Binary "vs" opf(0x1c),
    Fgt "vmfgt.v?" Binary "s" opf(0x1d),
    Fge "vmfge.v?" Binary "s" opf(0x1f),

    FromUnsigned "vfcvt.f.xu.v" Unary "" opf(0x12) | 0x02 << 15,
    FromSigned "vfcvt.f.x.v" Unary "" opf(0x12) | 0x03 << 15,
    RoundToUnsigned "vfcvt.xu.f.v" Unary "" opf(0x12),
    RoundToSigned "vfcvt.x.f.v" Unary "" opf(0x12) | 0x01 << 15,
    WidenRoundToUnsigned "vfwcvt.xu.f.v" Unary "" opf(0x12) | 0x08 << 15,
    WidenRoundToSigned "vfwcvt.x.f.v" Unary "" opf(0x12) | 0x09 << 15,
    NarrowRoundToUnsigned "vfncvt.xu.f.w" Unary "" opf(0x12) | 0x10 << 15,
    NarrowRoundToSigned "vfncvt.x.f.w" Unary "" opf(0x12) | 0x11 << 15,
    ToUnsigned "vfcvt.rtz.xu.f.v" Unary "" opf(0x12) | 0x06 << 15,
    ToSigned "vfcvt.rtz.x.f.v" Unary "" opf(0x12) | 0x07 << 15,
    WidenFromUnsigned "vfwcvt.f.xu.v" Unary "" opf(0x12) | 0x0a << 15,
    WidenFromSigned "vfwcvt.f.x.v" Unary "" opf(0x12) | 0x0b << 15,
    WidenFloat "vfwcvt.f.f.v" Unary "" opf(0x12) | 0x0c << 15,
    WidenToUnsigned "vfwcvt.rtz.xu.f.v" Unary "" opf(0x12) | 0x0e << 15,
    WidenToSigned "vfwcvt.rtz.x.f.v" Unary "" opf(0x12) | 0x0f << 15,
    NarrowFromUnsigned "vfncvt.f.xu.w" Unary "" opf(0x12) | 0x12 << 15,
    NarrowFromSigned "vfncvt.f.x.w" Unary "" opf(0x12) | 0x13 << 15,
    NarrowFloat "vfncvt.f.f.w" Unary "" opf(0x12) | 0x14 << 15,
    NarrowToUnsigned "vfncvt.rtz.xu.f.w" Unary "" opf(0x12) | 0x16 << 15,
    NarrowToSigned "vfncvt.rtz.x.f.w" Unary "" opf(0x12) | 0x17 << 15,

    Fmerge "vfmerge.v?m" Merge "s" opf(0x17),
    Fmove "vfmv.v.f" Move "s" opf(0x17),
    Finsert "vfmv.s.f" Move "s" opf(0x10),
    Fextract "vfmv.f.s" Extract "" opf(0x10),
    FslideUp "vfslide1up.v?" Binary "s" opf(0x0e),
    FredSum "vfredusum.vs" Binary "v" opf(0x01),
    FredOrderedSum "vfredosum.vs" Binary "v" opf(0x03),
    FredMin "vfredmin.vs" Binary "v" opf(0x05),
    FredMax "vfredmax.vs" Binary "v" opf(0x07),
}

/// The operand in the field of `vs1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    None,
    Vector(u8),
    /// In `rs1`.
    Scalar,
    Immediate(i8),
}

impl VectorOp {
    pub fn takes(self, source: Source) -> bool {
        let has = |letter| self.sources().as_bytes().contains(&letter);
        match source {
            Source::None => self.sources().is_empty(),
            Source::Vector(_) => has(b'v'),
            Source::Scalar => has(b's'),
            Source::Immediate(imm) => has(b'i') && (-16..16).contains(&imm) || has(b'u') && (0..32).contains(&imm),
        }
    }

    /// Whether its scalar operand or result is in a float register.
    pub fn is_float(self) -> bool {
        self.bits() & 7 << 12 == FLOAT
    }

    pub fn is_store(self) -> bool {
        matches!(self, Self::Store | Self::StoreStrided | Self::Scatter)
    }
}

/// All of a vector instruction but its scalar registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorInst {
    pub op: VectorOp,
    /// The destination, or what a store writes.
    pub vd: u8,
    pub vs2: u8,
    pub source: Source,
    /// Whether it is under the mask in `v0`; for `vsetvli`, whether it leaves tail and inactive elements as they are.
    pub masked: bool,
    /// The bits in an element: of `vsetvli`, of an access, or of the indices of an indexed one.
    pub width: u32,
    /// For `vsetvli` the binary logarithm of the grouping, and for an access its number of fields less one.
    pub count: i8,
}

impl VectorInst {
    pub const fn new(op: VectorOp, vd: u8, vs2: u8, source: Source) -> Self {
        Self { op, vd, vs2, source, masked: false, width: 8, count: 0 }
    }

    pub const fn configure(width: u32, grouping: i8, undisturbed: bool) -> Self {
        Self { masked: undisturbed, width, count: grouping, ..Self::new(VectorOp::Configure, 0, 0, Source::Scalar) }
    }

    fn width_code(self) -> u32 {
        self.width.ilog2() - 3
    }

    /// The word that an IR node or an [`Inst`] keeps.
    pub fn pack(self) -> u32 {
        let source = match self.source {
            Source::None => 0,
            Source::Scalar => 1,
            Source::Vector(register) => 32 | register,
            Source::Immediate(imm) => 64 | imm as u8 & 63,
        };
        let small = u32::from(self.masked) | self.width_code() << 1 | (self.count as u32 & 7) << 3;
        self.op as u32 | u32::from(self.vd) << 8 | u32::from(self.vs2) << 13 | u32::from(source) << 18 | small << 25
    }

    pub fn unpack(word: u32) -> Self {
        let field = |start: u32, len: u32| (word >> start & ((1 << len) - 1)) as u8;
        let op = VectorOp::ALL[usize::from(field(0, 8))];
        let source = match field(18, 7) {
            0 => Source::None,
            1 => Source::Scalar,
            bits @ ..64 => Source::Vector(bits & 31),
            bits => Source::Immediate((bits << 2) as i8 >> 2),
        };
        let count = if op == VectorOp::Configure { (field(28, 3) << 5) as i8 >> 5 } else { field(28, 3) as i8 };
        let (masked, width) = (field(25, 1) == 1, 8 << field(26, 2));
        Self { op, vd: field(8, 5), vs2: field(13, 5), source, masked, width, count }
    }

    /// Its encoding, with every scalar register zero.
    pub fn bits(self) -> u32 {
        let (bits, count) = (self.op.bits(), self.count as u32 & 7);
        let registers = u32::from(self.vd) << 7 | u32::from(self.vs2) << 20 | u32::from(!self.masked) << 25;
        match (self.op.syntax(), self.source) {
            (Syntax::Configure, _) => {
                bits | (if self.masked { 0 } else { 0xc0 } | self.width_code() << 3 | count) << 20
            }
            (Syntax::Control, Source::Immediate(imm)) => bits | 5 << 12 | (imm as u32) << 15,
            (Syntax::Control, _) => bits | 1 << 12,
            (Syntax::Unit | Syntax::Strided | Syntax::Indexed, _) => {
                bits | registers | [0, 5, 6, 7][self.width_code() as usize] << 12 | count << 29
            }
            (_, Source::None) => bits | registers,
            (_, Source::Vector(register)) => bits | registers | u32::from(register) << 15,
            (_, Source::Scalar) => bits | registers | 4 << 12,
            (_, Source::Immediate(imm)) => bits | registers | 3 << 12 | (imm as u32 & 31) << 15,
        }
    }

    /// Writes the instruction whose `imm` is a packed `VectorInst`.
    pub fn write(f: &mut Formatter, &Inst { rd, rs1, rs2, imm, .. }: &Inst) -> fmt::Result {
        let Self { op, vd, vs2, source, masked, width, count } = Self::unpack(imm as u32);
        let (letter, source) = match source {
            Source::Vector(register) => ("v", format!("v{register}")),
            Source::Immediate(imm) => ("i", imm.to_string()),
            Source::Scalar | Source::None => (if op.is_float() { "f" } else { "x" }, format!("{rs1:?}")),
        };
        let name = op.mnemonic().replace('?', letter);
        let fields = if count > 0 { format!("seg{}", count + 1) } else { String::new() };
        match op.syntax() {
            Syntax::Binary => write!(f, "{name}\tv{vd}, v{vs2}, {source}")?,
            Syntax::Accumulate => write!(f, "{name}\tv{vd}, {source}, v{vs2}")?,
            Syntax::Merge => return write!(f, "{name}\tv{vd}, v{vs2}, {source}, v0"),
            Syntax::Move => write!(f, "{name}\tv{vd}, {source}")?,
            Syntax::Unary => write!(f, "{name}\tv{vd}, v{vs2}")?,
            Syntax::Extract => write!(f, "{name}\t{rd:?}, v{vs2}")?,
            Syntax::Index => write!(f, "{name}\tv{vd}")?,
            Syntax::Configure => {
                let (unit, policy) = (if count < 0 { "mf" } else { "m" }, if masked { "tu, mu" } else { "ta, ma" });
                return write!(f, "{name}\t{rd:?}, {source}, e{width}, {unit}{}, {policy}", 1 << count.abs());
            }
            Syntax::Control => write!(f, "csrrw{}\t{rd:?}, {name}, {source}", letter.trim_matches('x'))?,
            Syntax::Unit => write!(f, "{name}{fields}e{width}.v\tv{vd}, ({source})")?,
            Syntax::Strided => write!(f, "{name}{fields}e{width}.v\tv{vd}, ({source}), {rs2:?}")?,
            Syntax::Indexed => write!(f, "{name}{fields}ei{width}.v\tv{vd}, ({source}), v{vs2}")?,
        }
        f.write_str(if masked { ", v0.t" } else { "" })
    }
}
