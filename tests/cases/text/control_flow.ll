; Phis of every kind of value, across repeated targets and across a block that an expansion splits.
; stdout: 10 10 30 20 -1 1 2 5

@format = private constant [25 x i8] c"%d %d %d %d %d %d %d %d\0A\00"
@byte = global i8 3
declare i32 @printf(ptr, ...)

define i32 @shared(i8 %x) noinline {
entry:
  switch i8 %x, label %other [
    i8 -1, label %join
    i8 2, label %join
    i8 3, label %other
  ], !prof !0
other:
  br i1 true, label %join, label %join
join:
  %r = phi { i32, i128 } [ { i32 10, i128 0 }, %entry ], [ { i32 30, i128 1 }, %other ], [ { i32 10, i128 0 }, %entry ], [ { i32 30, i128 1 }, %other ]
  %first = extractvalue { i32, i128 } %r, 0
  ret i32 %first
}

define i32 @wide(i128 %x) noinline {
  switch i128 %x, label %none [ i128 18446744073709551616, label %high  i128 0, label %zero ]
high:
  ret i32 20
zero:
  ret i32 0
none:
  ret i32 -1
}

define i32 @truth(i1 %x) noinline {
  switch i1 %x, label %no [ i1 true, label %yes ]
yes:
  ret i32 1
no:
  ret i32 2
}

define i32 @split() noinline {
entry:
  %old = atomicrmw nand ptr @byte, i8 0 seq_cst
  br label %next
next:
  %value = phi i8 [ %old, %entry ]
  %distance = phi i64 [ sub (i64 ptrtoint (ptr getelementptr (i8, ptr @byte, i64 2) to i64), i64 ptrtoint (ptr @byte to i64)), %entry ]
  %x = zext i8 %value to i32
  %y = trunc i64 %distance to i32
  %sum = add i32 %x, %y
  ret i32 %sum
}

define i32 @main() {
  %a = call i32 @shared(i8 255)
  %b = call i32 @shared(i8 2)
  %c = call i32 @shared(i8 3)
  %d = call i32 @wide(i128 18446744073709551616)
  %e = call i32 @wide(i128 36893488147419103232)
  %f = call i32 @truth(i1 true)
  %g = call i32 @truth(i1 false)
  %h = call i32 @split()
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h)
  ret i32 0
}

!0 = !{!"branch_weights", i32 1, i32 50, i32 50, i32 0}
