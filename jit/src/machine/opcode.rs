//! The table of instructions, from which both their encodings and their listings come.

use rvjit_abi::Cpu;

/// Which fields of an [`Inst`](super::Inst) an instruction has, and how they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `rd, rs1, rs2`
    Binary,
    /// `rd, rs1`
    Unary,
    /// `rd, rs1, imm`, with twelve signed bits or a shift count.
    Immediate,
    /// `rd, imm`, with twenty signed bits.
    Upper,
    /// `rd, imm(rs1)`. A call is `jalr` with `ra` as `rd`, and a return or tail call has `zero`.
    Load,
    /// `rs2, imm(rs1)`
    Store,
    /// `rs1, rs2, label`
    Branch,
    /// `label`
    Jump,
    /// `rd, rs1, rs2, rs3`
    Fused,
    /// `rd, rs1`, with a rounding mode in `imm`.
    Rounded,
    /// `rd, rs2, (rs1)`, with `aq` as bit 1 of `imm` and `rl` as bit 0.
    Atomic,
    /// The predecessor set in bits 4 to 7 of `imm`, and the successor set in bits 0 to 3.
    Fence,
    /// The scalar registers of the packed [`VectorInst`](super::VectorInst) in `imm`.
    Vector,
    /// No operand.
    Bare,
    /// No instruction of the machine.
    Pseudo,
}

macro_rules! instructions {
    ($($(#[$doc:meta])* $pseudo:ident,)* ; $($name:ident $mnemonic:literal $format:ident $bits:literal $($needs:ident)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($(#[$doc])* $pseudo,)* $($name,)* }

        impl Opcode {
            /// Every instruction of the machine.
            pub const REAL: &[Self] = &[$(Self::$name),*];

            pub const fn mnemonic(self) -> &'static str {
                match self { $(Self::$pseudo => stringify!($pseudo),)* $(Self::$name => $mnemonic,)* }
            }

            #[inline]
            pub const fn format(self) -> Format {
                const FORMATS: &[Format] = &[$((Opcode::$pseudo, Format::Pseudo).1,)* $(Format::$format,)*];
                FORMATS[self as usize]
            }

            /// Its encoding, with every operand zero.
            #[inline]
            pub const fn bits(self) -> u32 {
                match self { $(Self::$pseudo)|* => 0, $(Self::$name => $bits,)* }
            }

            /// The extension that it needs.
            pub const fn needs(self) -> Cpu {
                match self { $(Self::$pseudo)|* => Cpu::empty(), $(Self::$name => Cpu::empty()$(.union(Cpu::$needs))?,)* }
            }
        }
    };
}

instructions! {
    /// Puts a label here.
    Label,

    // Frame layout expands these.
    /// Builds the frame. It runs at most once in a call, and not at all on paths that need no frame.
    Prologue,
    /// Takes the frame down. A return or a tail call follows.
    Epilogue,
    /// Takes `t0` bytes from the stack for the slot `imm`, and leaves their address in `t0`.
    Allocate,
    /// Leaves in `rd` what `SetStack` needs to free every later allocation.
    GetStack,
    /// Frees the allocations made since `t0` was given by `GetStack`.
    SetStack,

    // The register allocator expands these.
    /// Makes the `imm`th group of moves, all at once.
    Moves,
    /// Sets `rd` to one arm of the `imm`th choice, by comparing `rs1` with `rs2`.
    Choose,
    /// The loop that compares the word at `t0` with `t1` and stores `t2`, leaving the old value in `t3`.
    /// `imm` is an ordering.
    CompareExchangeW,
    CompareExchangeD,
    ;
    Lui "lui" Upper 0x0000_0037,
    Auipc "auipc" Upper 0x0000_0017,
    Jump "j" Jump 0x0000_006f,
    Jalr "jalr" Load 0x0000_0067,
    Beq "beq" Branch 0x0000_0063,
    Bne "bne" Branch 0x0000_1063,
    Blt "blt" Branch 0x0000_4063,
    Bge "bge" Branch 0x0000_5063,
    Bltu "bltu" Branch 0x0000_6063,
    Bgeu "bgeu" Branch 0x0000_7063,
    Lb "lb" Load 0x0000_0003,
    Lh "lh" Load 0x0000_1003,
    Lw "lw" Load 0x0000_2003,
    Ld "ld" Load 0x0000_3003,
    Lbu "lbu" Load 0x0000_4003,
    Lhu "lhu" Load 0x0000_5003,
    Lwu "lwu" Load 0x0000_6003,
    Flw "flw" Load 0x0000_2007,
    Fld "fld" Load 0x0000_3007,
    Sb "sb" Store 0x0000_0023,
    Sh "sh" Store 0x0000_1023,
    Sw "sw" Store 0x0000_2023,
    Sd "sd" Store 0x0000_3023,
    Fsw "fsw" Store 0x0000_2027,
    Fsd "fsd" Store 0x0000_3027,
    Addi "addi" Immediate 0x0000_0013,
    Slti "slti" Immediate 0x0000_2013,
    Sltiu "sltiu" Immediate 0x0000_3013,
    Xori "xori" Immediate 0x0000_4013,
    Ori "ori" Immediate 0x0000_6013,
    Andi "andi" Immediate 0x0000_7013,
    Addiw "addiw" Immediate 0x0000_001b,
    Slli "slli" Immediate 0x0000_1013,
    Srli "srli" Immediate 0x0000_5013,
    Srai "srai" Immediate 0x4000_5013,
    Slliw "slliw" Immediate 0x0000_101b,
    Srliw "srliw" Immediate 0x0000_501b,
    Sraiw "sraiw" Immediate 0x4000_501b,
    Add "add" Binary 0x0000_0033,
    Sub "sub" Binary 0x4000_0033,
    Sll "sll" Binary 0x0000_1033,
    Slt "slt" Binary 0x0000_2033,
    Sltu "sltu" Binary 0x0000_3033,
    Xor "xor" Binary 0x0000_4033,
    Srl "srl" Binary 0x0000_5033,
    Sra "sra" Binary 0x4000_5033,
    Or "or" Binary 0x0000_6033,
    And "and" Binary 0x0000_7033,
    Addw "addw" Binary 0x0000_003b,
    Subw "subw" Binary 0x4000_003b,
    Sllw "sllw" Binary 0x0000_103b,
    Srlw "srlw" Binary 0x0000_503b,
    Sraw "sraw" Binary 0x4000_503b,
    Mul "mul" Binary 0x0200_0033,
    Mulh "mulh" Binary 0x0200_1033,
    Mulhu "mulhu" Binary 0x0200_3033,
    Div "div" Binary 0x0200_4033,
    Divu "divu" Binary 0x0200_5033,
    Rem "rem" Binary 0x0200_6033,
    Remu "remu" Binary 0x0200_7033,
    Mulw "mulw" Binary 0x0200_003b,
    Divw "divw" Binary 0x0200_403b,
    Divuw "divuw" Binary 0x0200_503b,
    Remw "remw" Binary 0x0200_603b,
    Remuw "remuw" Binary 0x0200_703b,
    Fence "fence" Fence 0x0000_000f,
    Unimp "unimp" Bare 0xc000_1073,

    LrW "lr.w" Atomic 0x1000_202f,
    ScW "sc.w" Atomic 0x1800_202f,
    AmoswapW "amoswap.w" Atomic 0x0800_202f,
    AmoaddW "amoadd.w" Atomic 0x0000_202f,
    AmoandW "amoand.w" Atomic 0x6000_202f,
    AmoorW "amoor.w" Atomic 0x4000_202f,
    AmoxorW "amoxor.w" Atomic 0x2000_202f,
    AmominW "amomin.w" Atomic 0x8000_202f,
    AmomaxW "amomax.w" Atomic 0xa000_202f,
    AmominuW "amominu.w" Atomic 0xc000_202f,
    AmomaxuW "amomaxu.w" Atomic 0xe000_202f,
    LrD "lr.d" Atomic 0x1000_302f,
    ScD "sc.d" Atomic 0x1800_302f,
    AmoswapD "amoswap.d" Atomic 0x0800_302f,
    AmoaddD "amoadd.d" Atomic 0x0000_302f,
    AmoandD "amoand.d" Atomic 0x6000_302f,
    AmoorD "amoor.d" Atomic 0x4000_302f,
    AmoxorD "amoxor.d" Atomic 0x2000_302f,
    AmominD "amomin.d" Atomic 0x8000_302f,
    AmomaxD "amomax.d" Atomic 0xa000_302f,
    AmominuD "amominu.d" Atomic 0xc000_302f,
    AmomaxuD "amomaxu.d" Atomic 0xe000_302f,

    FaddS "fadd.s" Binary 0x0000_7053,
    FsubS "fsub.s" Binary 0x0800_7053,
    FmulS "fmul.s" Binary 0x1000_7053,
    FdivS "fdiv.s" Binary 0x1800_7053,
    FsqrtS "fsqrt.s" Unary 0x5800_7053,
    FsgnjS "fsgnj.s" Binary 0x2000_0053,
    FsgnjnS "fsgnjn.s" Binary 0x2000_1053,
    FsgnjxS "fsgnjx.s" Binary 0x2000_2053,
    FminS "fmin.s" Binary 0x2800_0053,
    FmaxS "fmax.s" Binary 0x2800_1053,
    FeqS "feq.s" Binary 0xa000_2053,
    FltS "flt.s" Binary 0xa000_1053,
    FleS "fle.s" Binary 0xa000_0053,
    FmaddS "fmadd.s" Fused 0x0000_7043,
    FmsubS "fmsub.s" Fused 0x0000_7047,
    FnmsubS "fnmsub.s" Fused 0x0000_704b,
    FnmaddS "fnmadd.s" Fused 0x0000_704f,
    FcvtWS "fcvt.w.s" Rounded 0xc000_0053,
    FcvtWuS "fcvt.wu.s" Rounded 0xc010_0053,
    FcvtLS "fcvt.l.s" Rounded 0xc020_0053,
    FcvtLuS "fcvt.lu.s" Rounded 0xc030_0053,
    FcvtSW "fcvt.s.w" Unary 0xd000_7053,
    FcvtSWu "fcvt.s.wu" Unary 0xd010_7053,
    FcvtSL "fcvt.s.l" Unary 0xd020_7053,
    FcvtSLu "fcvt.s.lu" Unary 0xd030_7053,
    FcvtSD "fcvt.s.d" Unary 0x4010_7053,
    FmvXW "fmv.x.w" Unary 0xe000_0053,
    FmvWX "fmv.w.x" Unary 0xf000_0053,

    FaddD "fadd.d" Binary 0x0200_7053,
    FsubD "fsub.d" Binary 0x0a00_7053,
    FmulD "fmul.d" Binary 0x1200_7053,
    FdivD "fdiv.d" Binary 0x1a00_7053,
    FsqrtD "fsqrt.d" Unary 0x5a00_7053,
    FsgnjD "fsgnj.d" Binary 0x2200_0053,
    FsgnjnD "fsgnjn.d" Binary 0x2200_1053,
    FsgnjxD "fsgnjx.d" Binary 0x2200_2053,
    FminD "fmin.d" Binary 0x2a00_0053,
    FmaxD "fmax.d" Binary 0x2a00_1053,
    FeqD "feq.d" Binary 0xa200_2053,
    FltD "flt.d" Binary 0xa200_1053,
    FleD "fle.d" Binary 0xa200_0053,
    FmaddD "fmadd.d" Fused 0x0200_7043,
    FmsubD "fmsub.d" Fused 0x0200_7047,
    FnmsubD "fnmsub.d" Fused 0x0200_704b,
    FnmaddD "fnmadd.d" Fused 0x0200_704f,
    FcvtWD "fcvt.w.d" Rounded 0xc200_0053,
    FcvtWuD "fcvt.wu.d" Rounded 0xc210_0053,
    FcvtLD "fcvt.l.d" Rounded 0xc220_0053,
    FcvtLuD "fcvt.lu.d" Rounded 0xc230_0053,
    FcvtDW "fcvt.d.w" Unary 0xd200_0053,
    FcvtDWu "fcvt.d.wu" Unary 0xd210_0053,
    FcvtDL "fcvt.d.l" Unary 0xd220_7053,
    FcvtDLu "fcvt.d.lu" Unary 0xd230_7053,
    FcvtDS "fcvt.d.s" Unary 0x4200_0053,
    FmvXD "fmv.x.d" Unary 0xe200_0053,
    FmvDX "fmv.d.x" Unary 0xf200_0053,

    Sh1add "sh1add" Binary 0x2000_2033 ZBA,
    Sh2add "sh2add" Binary 0x2000_4033 ZBA,
    Sh3add "sh3add" Binary 0x2000_6033 ZBA,
    AddUw "add.uw" Binary 0x0800_003b ZBA,
    Sh1addUw "sh1add.uw" Binary 0x2000_203b ZBA,
    Sh2addUw "sh2add.uw" Binary 0x2000_403b ZBA,
    Sh3addUw "sh3add.uw" Binary 0x2000_603b ZBA,
    SlliUw "slli.uw" Immediate 0x0800_101b ZBA,

    Andn "andn" Binary 0x4000_7033 ZBB,
    Orn "orn" Binary 0x4000_6033 ZBB,
    Xnor "xnor" Binary 0x4000_4033 ZBB,
    Min "min" Binary 0x0a00_4033 ZBB,
    Minu "minu" Binary 0x0a00_5033 ZBB,
    Max "max" Binary 0x0a00_6033 ZBB,
    Maxu "maxu" Binary 0x0a00_7033 ZBB,
    Rol "rol" Binary 0x6000_1033 ZBB,
    Ror "ror" Binary 0x6000_5033 ZBB,
    Rolw "rolw" Binary 0x6000_103b ZBB,
    Rorw "rorw" Binary 0x6000_503b ZBB,
    Rori "rori" Immediate 0x6000_5013 ZBB,
    Roriw "roriw" Immediate 0x6000_501b ZBB,
    Clz "clz" Unary 0x6000_1013 ZBB,
    Ctz "ctz" Unary 0x6010_1013 ZBB,
    Cpop "cpop" Unary 0x6020_1013 ZBB,
    Clzw "clzw" Unary 0x6000_101b ZBB,
    Ctzw "ctzw" Unary 0x6010_101b ZBB,
    Cpopw "cpopw" Unary 0x6020_101b ZBB,
    SextB "sext.b" Unary 0x6040_1013 ZBB,
    SextH "sext.h" Unary 0x6050_1013 ZBB,
    ZextH "zext.h" Unary 0x0800_403b ZBB,
    Rev8 "rev8" Unary 0x6b80_5013 ZBB,

    Bclr "bclr" Binary 0x4800_1033 ZBS,
    Bclri "bclri" Immediate 0x4800_1013 ZBS,
    Bext "bext" Binary 0x4800_5033 ZBS,
    Bexti "bexti" Immediate 0x4800_5013 ZBS,
    Binv "binv" Binary 0x6800_1033 ZBS,
    Binvi "binvi" Immediate 0x6800_1013 ZBS,
    Bset "bset" Binary 0x2800_1033 ZBS,
    Bseti "bseti" Immediate 0x2800_1013 ZBS,

    CzeroEqz "czero.eqz" Binary 0x0e00_5033 ZICOND,
    CzeroNez "czero.nez" Binary 0x0e00_7033 ZICOND,

    Vector "vector" Vector 0x0000_0000 V,
}

impl Opcode {
    /// The branch that is taken when this one is not.
    #[inline]
    pub fn inverse(self) -> Self {
        match self {
            Self::Beq => Self::Bne,
            Self::Bne => Self::Beq,
            Self::Blt => Self::Bge,
            Self::Bge => Self::Blt,
            Self::Bltu => Self::Bgeu,
            Self::Bgeu => Self::Bltu,
            _ => unreachable!("{self:?} is no branch"),
        }
    }
}
