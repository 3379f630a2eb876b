; A constant offset is safe only if it is in bounds.
; signal: 6
; stderr: 'small' (6 bytes) overflowed by 2 bytes
; asm-not: canary of 'safe'
define i32 @main() {
  %safe = alloca [8 x i8], align 4
  %small = alloca [6 x i8], align 4
  %within = getelementptr i8, ptr %safe, i64 4
  store volatile i32 0, ptr %within
  %across = getelementptr i8, ptr %small, i64 4
  store volatile i32 0, ptr %across
  ret i32 0
}
