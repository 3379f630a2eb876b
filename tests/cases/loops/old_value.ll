; What follows the increment uses the new pointer, so the way back needs no move.
; cpu: rv64gc_zba_zbb

define ptr @pair(ptr %text) {
entry:
  br label %loop
loop:
  %this = phi ptr [ %text, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %this, i64 1
  store volatile ptr %next, ptr @cursor
  %byte = load i8, ptr %this
  %end = icmp eq i8 %byte, 0
  br i1 %end, label %done, label %loop
done:
  ret ptr %this
}

@cursor = global ptr null
; asm: addi a0, a0, 1
; asm: addi a0, a0, -1
; asm-not: mv
