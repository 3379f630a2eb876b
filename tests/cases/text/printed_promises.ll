; The printer keeps what lets a loop be vectorised, and a guaranteed tail call that LLVM cannot spell.

; ir: define void @double(ptr noalias dereferenceable(64) %v0
; ir: load i32
; ir: !llvm.access.group !2
; ir: !llvm.loop !1
define void @double(ptr noalias dereferenceable(64) %target, ptr %source, i64 %count) {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i32, ptr %source, i64 %index
  %x = load i32, ptr %from, !llvm.access.group !0
  %to = getelementptr i32, ptr %target, i32 %x
  store i32 %x, ptr %to, !llvm.access.group !0
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done, !llvm.loop !1
done:
  ret void
}

declare i64 @other(i64, double)

; ir: tail call i64 @other(i64 %v0, double 1.0) "rvjit-musttail"
; ir: !"llvm.loop.parallel_accesses", !2
define i64 @onward(i64 %x) {
  %result = tail call i64 @other(i64 %x, double 1.0) "rvjit-musttail"
  ret i64 %result
}

!0 = distinct !{}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.parallel_accesses", !0}
