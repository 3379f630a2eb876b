; The counter is needed anyway, and a scaled addition costs no more than a pointer would.
; cpu: rv64gc_zba_zbb

define i64 @find(ptr %array, i32 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr i32, ptr %array, i64 %i
  %value = load i32, ptr %address
  %next = add i64 %i, 1
  %found = icmp eq i32 %value, %wanted
  br i1 %found, label %done, label %loop
done:
  ret i64 %next
}
; asm: sh2add
; ir-not: phi ptr
