; Both arrays get a pointer, the test moves to one of them, and the counter is gone.
; cpu: rv64gc_zba_zbb

define void @divide(ptr %to, ptr %from, i32 signext %count) {
entry:
  %some = icmp sgt i32 %count, 0
  br i1 %some, label %loop, label %done
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %index = sext i32 %i to i64
  %source = getelementptr i64, ptr %from, i64 %index
  %value = load i64, ptr %source
  %skip = icmp eq i64 %value, 0
  br i1 %skip, label %latch, label %write
write:
  %target = getelementptr [3 x i32], ptr %to, i64 %index, i64 1
  store i32 0, ptr %target
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
; ir: phi ptr
; ir: phi ptr
; ir: icmp slt ptr
; ir-not: phi i32
; ir-not: mul
