; The path that calls nothing builds no frame.
; cpu: rv64gc

declare i64 @slow(i64)

; asm: cached:
; asm: ld
; asm: ret
; asm: addi sp, sp, -16
; asm: call slow
define i64 @cached(ptr %cache, i64 %key) {
  %known = load i64, ptr %cache
  %missing = icmp eq i64 %known, 0
  br i1 %missing, label %miss, label %done
miss:
  %found = call i64 @slow(i64 %key)
  store i64 %found, ptr %cache
  br label %done
done:
  %result = phi i64 [ %known, %0 ], [ %found, %miss ]
  ret i64 %result
}
