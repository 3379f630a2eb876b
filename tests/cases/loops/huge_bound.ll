; A search with a bound that is never reached. In bytes the bound wraps around to one element, so no pointer may be
; tested against it.

@numbers = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]

define i32 @contains(ptr %array, i64 %count, i32 %wanted) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %address = getelementptr i32, ptr %array, i64 %i
  %value = load i32, ptr %address
  %found = icmp eq i32 %value, %wanted
  br i1 %found, label %yes, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %end = icmp eq i64 %next, %count
  br i1 %end, label %no, label %loop
yes:
  ret i32 7
no:
  ret i32 0
}

define i32 @main() {
  %result = call i32 @contains(ptr @numbers, i64 4611686018427387905, i32 4)
  ret i32 %result
}
; status: 7
; ir: phi i64
