; One `vsetvli`, the largest grouping, a test for overlap, and no loop for a remainder.
; cpu: rv64gcv_zba
; asm: bltu
; asm: e32, m8, ta, ma vle32.v v0
; asm: vle32.v v8
; asm: vfmacc.vf v0, fa0, v8 vse32.v v0
; asm: bnez
; asm-not: vsetvli zero
; ir-not: vector
define void @saxpy(i64 %n, float %a, ptr %x, ptr %y) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %from = getelementptr float, ptr %x, i64 %i
  %to = getelementptr float, ptr %y, i64 %i
  %factor = load float, ptr %from
  %addend = load float, ptr %to
  %sum = call float @llvm.fma.f32(float %a, float %factor, float %addend)
  store float %sum, ptr %to
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %end, label %loop
end:
  ret void
}

declare float @llvm.fma.f32(float, float, float)
