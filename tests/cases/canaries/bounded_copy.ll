; A buffer is not at risk from being read, or from a fill or a copy of a constant length that stays within it.

; asm-not: canary of 'safe'
; asm: canary of 'overfilled'
; stderr: 'overfilled' (400 bytes) overflowed by 1 byte
; signal: 6
@text = global [400 x i8] zeroinitializer

define i32 @main(i32 %count) {
  %safe = alloca [400 x i8]
  %overfilled = alloca [400 x i8]
  %length = zext i32 %count to i64
  call void @llvm.memset.p0.i64(ptr %safe, i8 65, i64 400, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr @text, ptr %safe, i64 %length, i1 false)
  %second = getelementptr i8, ptr %overfilled, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %safe, i64 400, i1 false)
  ret i32 0
}
