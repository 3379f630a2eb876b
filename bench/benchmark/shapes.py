"""Functions of one shape and any size, each made to strain a different analysis."""

from collections.abc import Callable, Iterator

Lines = Iterator[str]
SHAPES: dict[str, Callable[[int], Lines]] = {}


def shape(body: Callable[[int], Lines]) -> Callable[[int], Lines]:
    SHAPES[body.__name__.replace("_", "-")] = body
    return body


def module(name: str, size: int) -> str:
    header = ["declare i64 @g(i64)", "define void @f(ptr %p, i64 %x) {", "entry:"]
    return "\n".join([*header, *SHAPES[name](size), "ret void", "}", ""])


def loads(size: int) -> Lines:
    return (f"%v{i} = load volatile i64, ptr %p" for i in range(size))


def stores(size: int) -> Lines:
    return (f"store volatile i64 %v{i}, ptr %p" for i in range(size))


def branch(name: str, taken: str, other: str) -> Lines:
    """A branch that no pass can predict."""
    yield f"%{name}.word = load volatile i64, ptr %p"
    yield f"%{name}.test = icmp slt i64 %{name}.word, %x"
    yield f"br i1 %{name}.test, label %{taken}, label %{other}"


@shape
def diamonds(size: int) -> Lines:
    yield "%s0 = add i64 %x, 1\nbr label %b0\nb0:"
    for i in range(size // 2):
        yield from branch(f"b{i}", f"t{i}", f"b{i + 1}")
        yield f"t{i}:\n%u{i} = call i64 @g(i64 %s{i})\nbr label %b{i + 1}"
        yield f"b{i + 1}:\n%s{i + 1} = phi i64 [%s{i}, %b{i}], [%u{i}, %t{i}]"


@shape
def live_values(size: int) -> Lines:
    yield from loads(size)
    yield from stores(size)


@shape
def live_across_calls(size: int) -> Lines:
    yield from (f"%v{i} = call i64 @g(i64 {i})" for i in range(size))
    yield from stores(size)


@shape
def live_across_blocks(size: int) -> Lines:
    yield from loads(size)
    yield from diamonds(size)
    yield from stores(size)


@shape
def live_across_loops(size: int) -> Lines:
    yield from loads(size)
    yield "br label %b0"
    for i in range(size):
        yield f"b{i}:\nstore volatile i64 %v{i}, ptr %p"
        yield from branch(f"b{i}", f"b{i}", f"b{i + 1}")
    yield f"b{size}:"
    yield from stores(size)


@shape
def nested_loops(size: int) -> Lines:
    depth = size // 2
    yield "br label %h0"
    for i in range(depth):
        yield f"h{i}:\n%v{i} = load volatile i64, ptr %p\nbr label %{f'h{i + 1}' if i + 1 < depth else f'l{i}'}"
    for i in reversed(range(depth)):
        yield f"l{i}:\nstore volatile i64 %v{i}, ptr %p"
        yield from branch(f"l{i}", f"h{i}", f"l{i - 1}" if i else "done")
    yield "done:"


@shape
def counted_loops(size: int) -> Lines:
    yield "br label %b0"
    for i in range(size):
        yield f"b{i}:\n%i{i} = phi i64 [0, %{f'b{i - 1}' if i else 'entry'}], [%n{i}, %b{i}]"
        yield f"%a{i} = getelementptr [3 x i64], ptr %p, i64 %i{i}\nstore i64 %x, ptr %a{i}"
        yield f"%n{i} = add nsw i64 %i{i}, 1\n%c{i} = icmp ne i64 %n{i}, %x\nbr i1 %c{i}, label %b{i}, label %b{i + 1}"
    yield f"b{size}:"


@shape
def loop_parameters(size: int) -> Lines:
    yield "br label %loop\nloop:"
    yield from (f"%v{i} = phi i64 [{i}, %entry], [%v{(i + 1) % size}, %loop]" for i in range(size))
    yield "store volatile i64 %v0, ptr %p"
    yield from branch("loop", "loop", "done")
    yield "done:"


@shape
def early_exits(size: int) -> Lines:
    yield "br label %b0"
    for i in range(size):
        yield f"b{i}:"
        yield from branch(f"b{i}", "done", f"b{i + 1}")
    yield f"b{size}:\nbr label %done"
    yield "done:\n%r = phi i64 " + ", ".join(f"[{i}, %b{i}]" for i in range(size + 1))
    yield "store i64 %r, ptr %p"


@shape
def interpreter(size: int) -> Lines:
    yield "br label %loop\nloop:"
    yield "%s = phi i64 [0, %entry], " + ", ".join(f"[%u{i}, %b{i}]" for i in range(size))
    cases = " ".join(f"i64 {i * i if i % 2 else -i}, label %b{i}" for i in range(size))
    yield f"switch i64 %s, label %done [{cases}]"
    yield from (f"b{i}:\n%u{i} = call i64 @g(i64 {i})\nbr label %loop" for i in range(size))
    yield "done:"


@shape
def irreducible(size: int) -> Lines:
    yield from branch("entry", "b0", f"b{size - 1}")
    for i in range(size):
        yield f"b{i}:"
        yield from branch(f"b{i}", f"b{i - 1}" if i else "done", f"b{i + 1}" if i + 1 < size else "done")
    yield "done:"


@shape
def variables(size: int) -> Lines:
    count = size // 2
    yield from (f"%m{i} = alloca i64\nstore i64 {i}, ptr %m{i}" for i in range(count))
    yield "br label %b0\nb0:"
    for i in range(count):
        yield from branch(f"b{i}", f"t{i}", f"b{i + 1}")
        yield f"t{i}:\nstore i64 %b{i}.word, ptr %m{i}\nbr label %b{i + 1}\nb{i + 1}:"
    yield from (f"%v{i} = load i64, ptr %m{i}" for i in range(count))
    yield from stores(count)


@shape
def buffers(size: int) -> Lines:
    yield from (f"%m{i} = alloca [2 x i64]\ncall i64 @g(ptr %m{i})" for i in range(size))
