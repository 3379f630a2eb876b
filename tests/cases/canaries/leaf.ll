; Without V, a large canary takes the shared routines, and leaves its function a leaf.
; cpu: rv64gc
; asm: call t0, .LcanaryFill
; asm: call t0, .LcanaryCheck
; asm-not: saved ra
define void @leaf(i64 %index) {
  %matrix = alloca [20 x [30 x i32]], multicanary_sizefor (20, 30)
  %element = getelementptr i32, ptr %matrix, i64 %index
  store volatile i32 0, ptr %element
  ret void
}
