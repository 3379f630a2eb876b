"""Random loops as LLVM IR, for tests/vectors/driver.c.

They use every operation on any operands, since rvjit defines what LLVM leaves undefined. Only sums of small whole
floats and products of signs may be reordered, so every result is exact.
"""

from dataclasses import dataclass
from random import Random

BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64, "float": 32, "double": 64}
INTEGERS, FLOATS = list(BITS)[:4], list(BITS)[4:]
ARRAYS = 4
TABLE = 64
RING = ["add", "add", "sub", "mul", "mul", "and", "or", "xor"]
SHIFTS = ["shl", "lshr", "ashr"]
EXTREMES = ["smin", "smax", "umin", "umax"]
SATURATING = ["sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
RELATIONS = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_RELATIONS = [order + relation for order in "ou" for relation in ("eq", "ne", "lt", "le", "gt", "ge")]
SUFFIXES = {"float": "f32", "double": "f64"}


@dataclass(frozen=True)
class Array:
    type: str
    # "forwards", "backwards", "by q", "table" or "fixed".
    walk: str
    # In elements: the step, and how many neighbours an iteration may touch.
    stride: int
    window: int
    is_reloaded: bool

    def descriptor(self) -> str:
        size = BITS[self.type] // 8
        return f"[3 x i64] [i64 {size}, i64 {self.stride * size}, i64 {self.window * size}]"


@dataclass
class Variable:
    type: str
    # How it changes: by an operation, by being "set", or by a "reload" of the count.
    kind: str
    value: str
    # Where each new value is stored, if anywhere.
    copy: str = ""


class Writer:
    """The instructions of one function, and its random expressions."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.known: list[tuple[str, str]] = []
        self.types = self.random.sample(list(BITS), self.random.choice([1, 2, 2, 3, 6]))
        self.arrays = [self.array() for _ in range(ARRAYS)]

    def array(self) -> Array:
        pick = self.random.choice
        walk = pick(["forwards"] * 10 + ["backwards", "by q", "table", "table", "fixed", "fixed"])
        stride = {"by q": 3, "table": 0, "fixed": 0}.get(walk, pick([1] * 10 + [2, 2, 3, 3, 4, 5, 8]))
        window = TABLE if walk == "table" else max(stride, pick([1, 1, 1, 3]))
        return Array(pick(self.types), walk, stride, window, self.chance(0.1))

    def entry(self, name: str) -> list[str]:
        parameters = "ptr dereferenceable(8) %count, i64 %p, i64 %q, ptr dereferenceable(64) %results"
        lines = [f"define void @{name}(ptr %arrays, {parameters}) {{", "entry:"]
        for index in range(ARRAYS):
            lines.append(f"  %place{index} = getelementptr ptr, ptr %arrays, i64 {index}")
            lines.append(f"  %array{index} = load ptr, ptr %place{index}")
        lines.append("  %mask = load volatile i64, ptr @mask")
        return [*lines, "  %n = load i64, ptr %count", "  %last = sub i64 %n, 1", "  %any = icmp sgt i64 %n, 0"]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def call(self, name: str, ty: str, *args: str, flags: str = "", extra: str = "") -> str:
        callee = f"{ty} @llvm.{name}.{SUFFIXES.get(ty, ty)}"
        self.declarations.add(f"declare {callee}({', '.join([ty] * len(args))}{extra and ', i1'})")
        return self.emit(f"call {flags} {callee}({', '.join(f'{ty} {arg}' for arg in args)}{extra})")

    def convert(self, value: str, source: str, ty: str, signed: bool | None = None) -> str:
        sign = "s" if (self.chance(0.5) if signed is None else signed) else "u"
        if source == ty:
            return value
        if source in FLOATS and ty in FLOATS:
            op = "fpext" if ty == "double" else "fptrunc"
        elif source in FLOATS and BITS[ty] < BITS["i32"]:
            # Out of their range, narrow conversions need not agree.
            if self.chance(0.5):
                return self.convert(self.convert(value, source, "i32"), "i32", ty)
            low = -(1 << BITS[ty] - 1) if sign == "s" else 0
            value = self.call("maxnum", source, value, f"{low}.0")
            value, op = self.call("minnum", source, value, f"{low + (1 << BITS[ty]) - 1}.0"), f"fpto{sign}i"
        elif source in FLOATS or ty in FLOATS:
            op = f"fpto{sign}i" if source in FLOATS else f"{sign}itofp"
        else:
            op = "trunc" if BITS[ty] < BITS.get(source, 1) else {"s": "sext", "u": "zext"}[sign]
        return self.emit(f"{op} {source} {value} to {ty}")

    def constant(self, ty: str) -> str:
        if ty in FLOATS:
            return self.random.choice(["0.0", "-0.0", "1.0", "2.5", "-3.0", "0x7FF8000000000000"])
        edge = 1 << self.random.randrange(BITS[ty] - 1)
        return str(self.random.choice([0, 1, -1, 3, 15, 16, -16, -17, 77, edge, edge - 1, -edge]))

    def address(self, index: int, field: int | None = None) -> str:
        array = self.arrays[index]
        base = self.emit(f"load ptr, ptr %place{index}") if array.is_reloaded else f"%array{index}"
        if array.walk == "table":
            ty = self.random.choice(INTEGERS)
            # The compiler cannot tell that the second mask is as small.
            mask = TABLE - 1 if self.chance(0.5) else self.convert("%mask", "i64", ty)
            element = self.convert(self.emit(f"and {ty} {self.expression(ty, 1)}, {mask}"), ty, "i64")
        else:
            ty = self.random.choice(["i64", "i64", "i32"])
            at = self.emit("sub i64 %last, %i") if array.walk == "backwards" else "%i"
            step = self.convert("%q", "i64", ty) if array.walk == "by q" else array.stride
            element = self.emit(f"mul {ty} {self.convert(at, 'i64', ty)}, {step}")
            field = self.random.randrange(array.window) if field is None else field
            element = self.convert(self.emit(f"add {ty} {element}, {field}"), ty, "i64")
        twins = [other for other in range(ARRAYS) if other != index and self.arrays[other] == array]
        if twins and self.chance(0.05):
            base = self.emit(f"select i1 {self.condition(0)}, ptr {base}, ptr %array{twins[0]}")
        return self.emit(f"getelementptr {array.type}, ptr {base}, i64 {element}")

    def load(self, index: int, field: int | None = None) -> str:
        ty = self.arrays[index].type
        self.known.append((self.emit(f"load {ty}, ptr {self.address(index, field)}"), ty))
        return self.known[-1][0]

    def leaf(self, ty: str) -> str:
        choice = self.random.random()
        if choice < 0.5:
            index = self.random.randrange(ARRAYS - (0 if self.chance(0.2) else 1))
            return self.convert(self.load(index), self.arrays[index].type, ty)
        if choice < 0.7 and self.known:
            return self.convert(*self.random.choice(self.known), ty)
        if choice < 0.85:
            return self.constant(ty)
        narrow = self.random.choice(INTEGERS)
        return self.convert(self.convert(self.random.choice(["%p", "%p", "%i"]), "i64", narrow), narrow, ty)

    def condition(self, depth: int) -> str:
        ty, pick = self.random.choice(self.types), self.random.choice
        if depth > 0 and self.chance(0.3):
            x, y = self.condition(depth - 1), self.condition(depth - 1)
            logic = [f"{op} i1 {x}, {y}" for op in ("and", "or", "xor")] + [f"xor i1 {x}, true"]
            return self.emit(pick([*logic, f"select i1 {x}, i1 {y}, i1 {pick(['true', 'false', self.condition(0)])}"]))
        test = f"fcmp {pick([*FLOAT_RELATIONS, 'ord', 'uno'])}" if ty in FLOATS else f"icmp {pick(RELATIONS)}"
        return self.emit(f"{test} {ty} {self.expression(ty, depth)}, {self.leaf(ty)}")

    def expression(self, ty: str, depth: int) -> str:
        if depth <= 0 or self.chance(0.1):
            return self.leaf(ty)
        if self.chance(0.3):
            other = self.random.choice(INTEGERS if ty in INTEGERS and self.chance(0.7) else self.types)
            value = self.convert(self.expression(other, depth - self.random.randrange(2)), other, ty)
        elif self.chance(0.1):
            x, y = self.expression(ty, depth - 1), self.leaf(ty)
            value = self.emit(f"select i1 {self.condition(depth - 1)}, {ty} {x}, {ty} {y}")
        else:
            x, y = self.expression(ty, depth - 1), self.expression(ty, self.random.randrange(depth))
            x, y = (y, x) if self.chance(0.3) else (x, y)
            value = self.float_operation(ty, x, y) if ty in FLOATS else self.integer_operation(ty, x, y)
        self.known.append((value, ty))
        return value

    def float_operation(self, ty: str, x: str, y: str) -> str:
        match self.random.randrange(9):
            case 0:
                return self.call(self.random.choice(["minnum", "maxnum", "copysign"]), ty, x, y)
            case 1:
                return self.call(
                    self.random.choice(["sqrt", "fabs", "sqrt", "floor", "ceil", "round", "roundeven"]), ty, x
                )
            case 4:
                limit = self.constant(ty)
                test = self.emit(f"fcmp {self.random.choice(['ogt', 'olt'])} {ty} {x}, {limit}")
                return self.emit(f"select i1 {test}, {ty} {x}, {ty} {limit}")
            case 2 | 3:
                operands = [self.emit(f"fneg {ty} {v}") if self.chance(0.3) else v for v in (x, y, self.leaf(ty))]
                return self.call("fma", ty, *operands)
            case _:
                return self.emit(f"{self.random.choice(['fadd', 'fsub', 'fmul', 'fdiv'])} {ty} {x}, {y}")

    def integer_operation(self, ty: str, x: str, y: str) -> str:
        pick = self.random.choice
        match self.random.randrange(24):
            case 0 | 1 | 2:
                return self.emit(f"{pick(SHIFTS)} {ty} {x}, {self.random.randrange(BITS[ty])}")
            case 3:
                return self.emit(f"{pick([*SHIFTS, *SHIFTS, 'sdiv', 'udiv', 'srem', 'urem'])} {ty} {x}, {y}")
            case 4 | 5:
                return self.call(pick(EXTREMES), ty, x, y)
            case 6:
                return self.call(pick(SATURATING), ty, x, y)
            case 7:
                return self.call("abs", ty, self.emit(f"sub {ty} {x}, {y}"), extra=", i1 false")
            case 8:
                return self.call(pick(["fshl", "fshr"]), ty, x, x, y)
            case 9:
                return self.convert(self.condition(0), "i1", ty)
            case 10 | 11 if ty != "i64":
                return self.clamp(ty, x, y)
            case 12 | 13 | 14 if ty != "i64":
                return self.upper_part(ty, x, y)
            case 15 if ty != "i8":
                return self.call("bswap", ty, x)
            case _:
                return self.emit(f"{pick(RING)} {ty} {x}, {y}")

    def upper_part(self, ty: str, x: str, y: str) -> str:
        """An average, or the upper bits of a product, or nearly so."""
        pick, signed = self.random.choice, self.chance(0.5)
        wide = pick(INTEGERS[INTEGERS.index(ty) + 1 :])
        x, y = (self.convert(value, ty, wide, signed != self.chance(0.1)) for value in (x, y))
        if self.chance(0.5):
            value, count = self.emit(f"add {wide} {self.emit(f'add {wide} {x}, {pick([0, 1, 1, 2])}')}, {y}"), 1
        else:
            value, count = self.emit(f"mul {wide} {x}, {y}"), BITS[ty] + pick([-1, 0, 0, 1, 7])
        value = self.emit(f"{pick(SHIFTS[1:])} {wide} {value}, {count}")
        narrow = pick([ty, ty, "i8", wide])
        return self.convert(self.convert(value, wide, narrow), narrow, ty)

    def clamp(self, ty: str, x: str, y: str) -> str:
        """A wider result, clamped to the limits of `ty` or nearly so."""
        wide, signed = self.random.choice(INTEGERS[INTEGERS.index(ty) + 1 :]), self.chance(0.5)
        x, y = (self.convert(value, ty, wide, signed != self.chance(0.1)) for value in (x, y))
        value = self.emit(f"{self.random.choice(['add', 'sub', 'mul'])} {wide} {x}, {y}")
        low = -(1 << BITS[ty] - 1) if signed else 0
        limits = [("smax", low), (self.random.choice(["smin", "smin", "umin"]), low + (1 << BITS[ty]) - 1)]
        for op, limit in self.random.sample(limits, self.random.choice([1, 2, 2, 2])):
            value = self.call(op, wide, value, str(limit + self.chance(0.1)))
        return self.convert(value, wide, ty)


class Loop(Writer):
    """The statements and the control flow."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.block = "body"
        self.variables = [self.variable(index) for index in range(self.random.choice([0, 0, 0, 1, 1, 2]))]

    def variable(self, index: int) -> Variable:
        if self.chance(0.1):
            return Variable("i64", "reload", f"%carried{index}")
        ty = self.random.choice(self.types)
        kinds = (
            ["fadd", "fadd", "fmul", "ordered", "minnum", "maxnum"] if ty in FLOATS else [*RING[:3], *RING, *EXTREMES]
        )
        kind = "set" if self.chance(0.15) else self.random.choice([*kinds, "flag"])
        return Variable(ty, kind, f"%carried{index}", f"%copy{index}" if self.chance(0.2) else "")

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def store(self) -> None:
        index = ARRAYS - 1 if self.chance(0.7) else self.random.randrange(ARRAYS)
        array = self.arrays[index]
        is_record = array.stride > 1 and self.chance(0.7)
        is_fixed = array.walk == "fixed"
        for field in self.random.sample(range(array.stride), array.stride) if is_record else [0 if is_fixed else None]:
            value = self.expression(array.type, self.random.randrange(2 if is_record else 4))
            if is_fixed and array.type in INTEGERS and self.chance(0.5):
                value = self.emit(f"add {array.type} {self.load(index, 0)}, {value}")
            self.lines.append(f"  store {array.type} {value}, ptr {self.address(index, field)}")

    def update(self, variable: Variable) -> None:
        ty, kind, old = variable.type, variable.kind, variable.value
        if kind == "fadd":
            x, y = (self.convert(self.emit(f"and i8 {self.leaf('i8')}, 7"), "i8", ty) for _ in range(2))
            sums = f"{self.random.choice(['fadd', 'fsub'])} reassoc {ty} {old}, {x}"
            variable.value = self.emit(sums) if self.chance(0.5) else self.call("fma", ty, x, y, old, flags="reassoc")
            return
        if kind == "fmul":
            sign = self.emit(f"select i1 {self.condition(0)}, {ty} 1.0, {ty} -1.0")
            variable.value = self.emit(f"fmul reassoc {ty} {old}, {sign}")
            return
        if kind == "flag":
            arms = self.random.sample([old, self.constant(ty)], 2)
            variable.value = self.emit(f"select i1 {self.condition(1)}, {ty} {arms[0]}, {ty} {arms[1]}")
            return
        term = self.expression(ty, self.random.randrange(3))
        if kind == "mul":
            term = self.emit(f"or {ty} {term}, 1")
        if kind == "set":
            variable.value = term
        elif kind in EXTREMES and self.chance(0.5):
            x, y = self.random.sample([old, term], 2)
            relation = kind[0] + {"min": "l", "max": "g"}[kind[1:]] + self.random.choice("te")
            variable.value = self.emit(f"select i1 {self.emit(f'icmp {relation} {ty} {x}, {y}')}, {ty} {x}, {ty} {y}")
        elif kind in RING or kind == "ordered":
            variable.value = self.emit(f"{kind.replace('ordered', 'fadd')} {ty} {old}, {term}")
        else:
            variable.value = self.call(kind, ty, old, term)

    def change(self, variable: Variable) -> None:
        if variable.kind == "reload":
            variable.value = self.emit("load i64, ptr %count")
        else:
            self.update(variable)
        if variable.copy:
            self.lines.append(f"  store {variable.type} {variable.value}, ptr {variable.copy}")

    def branch(self, depth: int) -> None:
        condition, name = self.condition(1), f"if{len(self.lines)}"
        self.lines.append(f"  br i1 {condition}, label %{name}.0, label %{name}.1")
        before, known, ty = [variable.value for variable in self.variables], self.known, self.random.choice(self.types)
        arms: list[list[str]] = []
        for arm in range(2):
            self.known = known.copy()
            for variable, value in zip(self.variables, before, strict=True):
                variable.value = value
            self.start_block(f"{name}.{arm}")
            self.statements(self.random.randrange(2 + (arm == 0)), depth - 1)
            values = [self.leaf(ty), *(variable.value for variable in self.variables)]
            arms.append([f"[{value}, %{self.block}]" for value in values])
            self.lines.append(f"  br label %{name}.end")
        self.start_block(f"{name}.end")
        self.known = [*known, (self.emit(f"phi {ty} {arms[0][0]}, {arms[1][0]}"), ty)]
        for variable, one, other in zip(self.variables, arms[0][1:], arms[1][1:], strict=True):
            variable.value = self.emit(f"phi {variable.type} {one}, {other}")

    def statements(self, count: int, depth: int) -> None:
        for _ in range(count):
            if depth > 0 and self.chance(0.25):
                self.branch(depth)
            elif self.variables and self.chance(0.6):
                self.change(self.random.choice(self.variables))
            else:
                self.store()

    def test(self, ty: str, counter: str, step: int, start: int) -> str:
        """Whether `counter` has yet to reach its end."""
        count = self.emit("load i64, ptr %count") if self.chance(0.2) else "%n"
        for index, variable in enumerate(self.variables):
            if variable.kind == "reload":
                count = f"%carried{index}" if counter == "%k" else variable.value
        distance = self.emit(f"mul {ty} {self.convert(count, 'i64', ty)}, {step}")
        bound = self.emit(f"add {ty} {distance}, {start}")
        order = self.random.choice(["s", "u"] if min(start, start + 2200 * step) > 0 else ["s"]) + "gl"[step > 0]
        if self.chance(0.3):
            return self.emit(f"icmp {order}e {ty} {counter}, {self.emit(f'sub {ty} {bound}, {step}')}")
        return self.emit(f"icmp {self.random.choice(['ne', order + 't'])} {ty} {counter}, {bound}")

    def function(self, name: str) -> str:
        ty, step = self.random.choice(["i64", "i64", "i32", "i16"]), self.random.choice([1, 1, 1, 1, -1, 2, 3, -4])
        start, tests_first = self.random.choice([0, -5, 9000]), self.chance(0.3)
        self.known += [(variable.value, variable.type) for variable in self.variables if variable.kind == "set"]
        self.lines.append(
            f"  br i1 {self.test(ty, '%k', step, start) if tests_first else 'true'}, label %body, label %end"
        )
        self.start_block("body")
        for index, array in enumerate(self.arrays[:-1]):
            if array.walk == "forwards" and array.stride > 1 and self.chance(0.4):
                fields = [self.load(index, field) for field in range(array.stride)]
                for other in fields[1:]:
                    fields[0] = self.emit(
                        f"{'fadd' if array.type in FLOATS else 'sub'} {array.type} {fields[0]}, {other}"
                    )
                self.known += [(fields[0], array.type)] * 4
        self.statements(self.random.choice([1, 1, 2, 3]), 2)
        for variable in self.variables:
            if self.chance(0.5) or variable.value.startswith("%carried"):
                self.change(variable)
        self.lines += ["  %i.next = add i64 %i, 1", f"  %k.next = add {ty} %k, {step}"]
        self.lines.append(
            f"  br i1 {'true' if tests_first else self.test(ty, '%k.next', step, start)}, label %head, label %end"
        )
        lines = [*self.opening(name, ty, start), *self.lines, *self.ending()]
        return "\n".join(self.repeated(lines) if self.chance(0.3) else lines)

    def repeated(self, lines: list[str]) -> list[str]:
        """The function with its loop within another, which runs once."""
        start = lines.index("  br i1 %any, label %head, label %none")
        again = [f"  %again = icmp ne i64 %mask, {TABLE - 1}", "  br i1 %again, label %outer, label %none", "}"]
        inner = [line.replace(", %entry]", ", %outer]") for line in lines[start:-2]]
        return [*lines[:start], "  br label %outer", "outer:", *inner, *again]

    def opening(self, name: str, ty: str, start: int) -> list[str]:
        lines = self.entry(name)
        phis = [("%i", "i64", "0", "%i.next"), ("%k", ty, str(start), "%k.next")]
        for index, variable in enumerate(self.variables):
            first = "3.0" if variable.type in FLOATS else self.constant(variable.type)
            first = "%n" if variable.kind == "reload" else first
            phis.append((f"%carried{index}", variable.type, first, variable.value))
            lines.append(f"  %copy{index} = getelementptr i64, ptr %results, i64 {4 + index}")
            if self.chance(0.7):
                lines.append(f"  store {variable.type} {first}, ptr %copy{index}")
        lines += ["  br i1 %any, label %head, label %none", "none:", "  ret void", "head:"]
        return lines + [
            f"  {phi} = phi {ty} [{first}, %entry], [{last}, %{self.block}]" for phi, ty, first, last in phis
        ]

    def ending(self) -> list[str]:
        phis, stores = ["end:"], []
        for index, variable in enumerate(self.variables):
            phis.append(
                f"  %out{index} = phi {variable.type} [%carried{index}, %head], [{variable.value}, %{self.block}]"
            )
            stores.append(f"  %result{index} = getelementptr i64, ptr %results, i64 {index}")
            stores.append(f"  store {variable.type} %out{index}, ptr %result{index}")
        return [*phis, *stores, "  ret void", "}"]
