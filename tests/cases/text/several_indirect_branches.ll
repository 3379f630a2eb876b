; Each `indirectbr` dominates its own targets, so their values must not pass through a shared one.
; status: 37

@table = constant [3 x ptr] [ptr blockaddress(@walk, %left), ptr blockaddress(@walk, %right), ptr blockaddress(@walk, %end)]
@distance = constant i64 sub (i64 ptrtoint (ptr blockaddress(@walk, %end) to i64), i64 ptrtoint (ptr blockaddress(@walk, %left) to i64))
@single = constant ptr blockaddress(@hop, %there)

define i32 @walk(i64 %first) noinline {
entry:
  %slot = getelementptr ptr, ptr @table, i64 %first
  %target = load ptr, ptr %slot
  indirectbr ptr %target, [label %left, label %right]
left:
  ret i32 7
right:
  %scaled = trunc i64 %first to i32
  %next.slot = getelementptr ptr, ptr %slot, i64 1
  %next = load ptr, ptr %next.slot
  indirectbr ptr %next, [label %end, label %left]
end:
  %result = mul i32 %scaled, 20
  ret i32 %result
}

define i32 @hop() noinline {
entry:
  %target = load volatile ptr, ptr @single
  indirectbr ptr %target, [label %here, label %there, label %there]
here:
  br label %there
there:
  %result = phi i32 [ 10, %entry ], [ 10, %entry ], [ 0, %here ]
  ret i32 %result
}

define i32 @main() {
  %a = call i32 @walk(i64 0)
  %b = call i32 @walk(i64 1)
  %c = call i32 @hop()
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %c
  ret i32 %sum
}
