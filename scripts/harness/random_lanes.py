"""Random functions on fixed-width vectors as LLVM IR, for tests/vectors/driver.c."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.random_loop import (
    ARRAYS,
    BITS,
    EXTREMES,
    FLOATS,
    INTEGERS,
    RELATIONS,
    RING,
    SATURATING,
    SHIFTS,
    SUFFIXES,
    Array,
    Writer,
)


@dataclass(frozen=True)
class Vector:
    lane: str
    count: int
    name: str = ""

    @property
    def type(self) -> str:
        return f"<{self.count} x {self.lane}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Lanes(Writer):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.count = self.random.choice([2, 4, 4, 5, 8, 8, 16, 16, 32])
        self.arrays = [Array(array.type, "fixed", 0, 2 * self.count, is_reloaded=False) for array in self.arrays]
        self.vectors: list[Vector] = []
        self.block = "body"

    def make(self, lane: str, count: int, text: str) -> Vector:
        return Vector(lane, count, self.emit(text))

    def intrinsic(self, name: str, result: str, x: Vector, *others: str) -> str:
        """Takes operands with their types. A float reduction has its start first."""
        operands = [*others, str(x)] if name.startswith("vector") else [str(x), *others]
        callee = f"{result} @llvm.{name}.v{x.count}{SUFFIXES.get(x.lane, x.lane)}"
        types = [operand[: operand.find(">") + 1] or operand.split()[0] for operand in operands]
        self.declarations.add(f"declare {callee}({', '.join(types)})")
        return self.emit(f"call {callee}({', '.join(operands)})")

    def place(self, index: int) -> str:
        ty, offset = self.arrays[index].type, self.random.choice([0, 0, 1, self.count])
        return f"ptr {self.emit(f'getelementptr {ty}, ptr %array{index}, i64 {offset}')}, align {BITS[ty] // 8}"

    def shuffle(self, x: Vector, y: Vector, order: Sequence[int]) -> Vector:
        mask = f"<{len(order)} x i32> <{', '.join(f'i32 {lane}' for lane in order)}>"
        return self.make(x.lane, len(order), f"shufflevector {x}, {y}, {mask}")

    def cast(self, x: Vector, lane: str) -> Vector:
        sign = self.random.choice("su")
        if x.lane == lane:
            return x
        if x.lane in FLOATS and BITS[lane] < BITS["i32"]:
            return self.cast(self.cast(x, "i32"), lane)
        if x.lane in FLOATS:
            op = f"fpto{sign}i" if lane in INTEGERS else "fpext" if lane == "double" else "fptrunc"
        elif lane in FLOATS:
            op = f"{sign}itofp"
        else:
            op = "trunc" if BITS[lane] < BITS.get(x.lane, 1) else {"s": "sext", "u": "zext"}[sign]
        return self.make(lane, x.count, f"{op} {x} to {Vector(lane, x.count).type}")

    def scalar(self, lane: str) -> str:
        if self.known and self.chance(0.5):
            return self.convert(*self.random.choice(self.known), lane)
        return self.convert("%p", "i64", lane)

    def constants(self, lane: str, count: int) -> Vector:
        start, step, is_even = self.random.randrange(4), self.random.choice([0, 1, -3]), self.chance(0.5)
        numbers = [start + step * i if is_even and lane in INTEGERS else self.constant(lane) for i in range(count)]
        return Vector(lane, count, f"<{', '.join(f'{lane} {number}' for number in numbers)}>")

    def gather(self, index: int, count: int) -> Vector:
        lane, indices = self.arrays[index].type, self.source("i32", count)
        indices = self.make("i32", count, f"and {indices}, splat (i32 3)")
        addresses = self.make("ptr", count, f"getelementptr {lane}, ptr %array{index}, {indices}")
        result = Vector(lane, count, "zeroinitializer")
        for i in range(count):
            value = self.emit(f"load {lane}, ptr {self.emit(f'extractelement {addresses}, i32 {i}')}")
            result = self.make(lane, count, f"insertelement {result}, {lane} {value}, i32 {i}")
        return result

    def source(self, lane: str, count: int) -> Vector:
        choice, index = self.random.random(), self.random.randrange(ARRAYS)
        known = [vector for vector in self.vectors if vector.count == count]
        if choice < 0.45 and known:
            return self.cast(self.random.choice(known[-4:]), lane)
        if 0.45 < choice < 0.55:
            return self.constants(lane, count)
        if 0.55 < choice < 0.65:
            first = self.make(
                lane, count, f"insertelement {Vector(lane, count, 'poison')}, {lane} {self.scalar(lane)}, i32 0"
            )
            return self.shuffle(first, first, [0] * count)
        if choice > 0.97:
            return self.cast(self.gather(index, count), lane)
        own = self.arrays[index].type
        return self.cast(self.make(own, count, f"load {Vector(own, count).type}, {self.place(index)}"), lane)

    def mask(self, count: int) -> Vector:
        lane = self.random.choice(self.types)
        test = "fcmp olt" if lane in FLOATS else f"icmp {self.random.choice(RELATIONS)}"
        return self.make("i1", count, f"{test} {self.source(lane, count)}, {self.source(lane, count).name}")

    def operation(self, x: Vector, y: Vector) -> Vector:
        pick, choice, (lane, count) = self.random.choice, self.random.random(), (x.lane, x.count)
        if choice < 0.12:
            return self.make(lane, count, f"select {self.mask(count)}, {x}, {y}")
        if choice < 0.24:
            lanes = range(count)
            mixed = [self.random.randrange(2 * count) for _ in lanes]
            zipped, blended = [i // 2 + i % 2 * count for i in lanes], [i + i % 2 * count for i in lanes]
            rotated, even = [(i + 1) % count for i in lanes], [2 * i for i in lanes]
            return self.shuffle(x, y, pick([list(lanes[::-1]), rotated, [1] * count, mixed, zipped, blended, even]))
        if choice < 0.27:
            return self.make(lane, count, f"insertelement {x}, {lane} {self.scalar(lane)}, i32 {count // 2}")
        if choice < 0.37:
            names = ["minnum", "maxnum", "copysign"] if lane in FLOATS else EXTREMES + SATURATING
            return Vector(lane, count, self.intrinsic(pick(names), x.type, x, str(y)))
        if choice < 0.39 and lane in INTEGERS:
            return Vector(lane, count, self.intrinsic("ctpop", x.type, x))
        return self.make(
            lane, count, f"{pick(['fadd', 'fsub', 'fmul'] if lane in FLOATS else RING + SHIFTS)} {x}, {y.name}"
        )

    def value(self, lane: str, count: int, depth: int) -> Vector:
        if depth == 0:
            return self.source(lane, count)
        x, y = self.value(lane, count, depth - 1), self.value(lane, count, self.random.randrange(depth))
        self.vectors.append(self.operation(x, y))
        return self.vectors[-1]

    def any_value(self, lane: str | None = None) -> Vector:
        count = max(self.count // 2, 2) if self.chance(0.1) else self.count
        return self.value(lane or self.random.choice(self.types), count, self.random.randrange(3))

    def take(self, x: Vector) -> None:
        """Adds a scalar that is made from a vector to the results."""
        lane, choice = x.lane, self.random.random()
        if choice < 0.3:
            value = self.emit(f"extractelement {x}, i32 {self.random.randrange(x.count)}")
        elif lane == "i1" and choice < 0.6:
            lane, bits = "i64", self.emit(f"bitcast {x} to i{x.count}")
            value = self.emit(f"zext i{x.count} {bits} to i64")
        elif lane in FLOATS:
            op = self.random.choice(["fadd", "fadd", "fmul", "fmin", "fmax"])
            start = [] if op in ("fmin", "fmax") else [f"{lane} {self.random.choice(['-0.0', self.scalar(lane)])}"]
            value = self.intrinsic(f"vector.reduce.{op}", lane, x, *start)
        else:
            op = self.random.choice(["and", "or", "xor"] + ([] if lane == "i1" else ["add", "add", "mul", *EXTREMES]))
            value = self.intrinsic(f"vector.reduce.{op}", lane, x)
        if lane == "i1":
            value, lane = self.convert(value, "i1", "i8"), "i8"
        self.known.append((value, lane))
        result = self.emit(f"getelementptr i64, ptr %results, i64 {self.random.randrange(8)}")
        self.lines.append(f"  store {lane} {value}, ptr {result}")

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def loop(self, depth: int) -> None:
        firsts = [
            self.mask(self.count) if self.chance(0.1) else self.any_value() for _ in range(self.random.randint(1, 3))
        ]
        name, before = f"loop{len(self.lines)}", self.block
        self.lines.append(f"  br label %{name}")
        self.start_block(name)
        top, phis = len(self.lines), [Vector(x.lane, x.count, f"%{name}.{i}") for i, x in enumerate(firsts)]
        self.lines += [""] * (len(phis) + 1)
        self.vectors += phis
        self.statements(self.random.randrange(3), depth - 1)
        for index, (first, phi) in enumerate(zip(firsts, phis, strict=True)):
            if self.chance(0.15):
                last = self.random.choice([x for x in self.vectors if x.type == phi.type])
            elif phi.lane == "i1":
                last = self.make("i1", phi.count, f"xor {phi}, {self.mask(phi.count).name}")
            else:
                last = self.operation(phi, self.value(phi.lane, phi.count, self.random.randrange(2)))
            self.vectors.append(last)
            self.lines[top + index] = (
                f"  {phi.name} = phi {phi.type} [{first.name}, %{before}], [{last.name}, %{self.block}]"
            )
        following = self.emit(f"add i64 %{name}.i, 1")
        self.lines[top + len(phis)] = f"  %{name}.i = phi i64 [0, %{before}], [{following}, %{self.block}]"
        self.lines.append(f"  br i1 {self.emit(f'icmp ule i64 {following}, %q')}, label %{name}, label %{name}.end")
        self.start_block(f"{name}.end")
        self.take(self.random.choice(self.vectors[-len(phis) :] + phis))

    def branch(self, depth: int) -> None:
        name, first, before = f"if{len(self.lines)}", self.any_value(), self.block
        condition = self.emit(f"icmp ult i64 %q, {self.random.randint(1, 3)}")
        self.lines.append(f"  br i1 {condition}, label %{name}, label %{name}.end")
        self.start_block(name)
        vectors, known = self.vectors.copy(), self.known.copy()
        self.statements(self.random.randrange(2), depth - 1)
        second = self.operation(first, self.source(first.lane, first.count))
        arms = f"[{second.name}, %{self.block}], [{first.name}, %{before}]"
        self.lines.append(f"  br label %{name}.end")
        self.start_block(f"{name}.end")
        self.vectors, self.known = [*vectors, self.make(first.lane, first.count, f"phi {first.type} {arms}")], known

    def statements(self, count: int, depth: int) -> None:
        for _ in range(count):
            choice, index = self.random.random(), self.random.randrange(ARRAYS)
            lane = self.arrays[index].type
            if depth > 0 and choice < 0.35:
                (self.loop if choice < 0.25 else self.branch)(depth)
            elif 0.35 < choice < 0.5:
                self.take(self.mask(self.count) if self.chance(0.2) else self.any_value())
            elif 0.5 < choice < 0.55:
                # This overwrites vector registers and `vtype`.
                self.declarations.add("declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)")
                operands = f"ptr %array{index}, ptr %array0, i64 {2 * self.count}, i1 false"
                self.lines.append(f"  call void @llvm.memmove.p0.p0.i64({operands})")
            elif 0.55 < choice < 0.6:
                self.lines.append(f"  store {lane} {self.scalar(lane)}, {self.place(index)}")
            else:
                value = self.any_value(lane)
                self.lines.append(f"  store {value}, {self.place(index)}")

    def function(self, name: str) -> str:
        self.statements(self.random.randint(2, 5), 2)
        entry = [*self.entry(name), "  br i1 %any, label %body, label %end", "body:"]
        return "\n".join([*entry, *self.lines, "  br label %end", "end:", "  ret void", "}"])
