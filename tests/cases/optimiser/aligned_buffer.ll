; A buffer that a short fill writes is given the alignment for whole words.
; asm: sd zero
; asm-not: memset
; asm-not: sh zero
; cpu: rv64gc

define void @clear() {
  %buffer = alloca [16 x i16], align 2
  call void @llvm.memset.p0.i64(ptr align 2 %buffer, i8 0, i64 32, i1 false)
  call void @use(ptr %buffer)
  ret void
}

declare void @use(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
