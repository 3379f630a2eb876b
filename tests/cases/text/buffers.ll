; Every spelling of a canary's size, and every source of a buffer's name, comes out as metadata.
; ir: alloca [24 x i8], align 16, !rvjit.buffer !{!"name", i64 1}, !multicanary_size !{i32 256}
; ir: alloca [24 x i8], align 4, !rvjit.buffer !{!"grid", i64 12}, !multicanary_size !{i32 16}
; ir: !{!"%1", i64 2}, !multicanary_size !{i32 6}
; ir: !{!"recorded", i64 1}, !multicanary_size !{i32 40}
; ir: !{!"called", i64 1}
; ir: !{!"scalar", i64 0}
; ir: alloca i8, i64
; ir: !{!"sized", i64 8}, !multicanary_size !{i32 32}
; ir: !{!"rows", i64 12}, !multicanary_size !{i32 16}
; ir-not: annotation(

@request = private constant [21 x i8] c"multicanary_size(40)\00", section "llvm.metadata"
declare void @use(...)

define void @buffers(i32 %count) {
  %name = alloca [24 x i8], align 16, multicanary_size 256
  %grid = alloca [2 x [3 x i32]], multicanary_sizefor (2, 3)
  %1 = alloca i16, i32 5, !multicanary_size !0
  %2 = alloca [9 x i8]
  %3 = alloca [9 x i8]
  %4 = alloca i32
  %sized = alloca i64, i32 %count, multicanary_size 32
  %rows = alloca [3 x i32], i32 %count, multicanary_sizefor (7, 3)
    #dbg_value(ptr %4, !4, !DIExpression(DW_OP_deref), !3)
    #dbg_declare(ptr %2, !1, !DIExpression(), !3)
  call void @llvm.dbg.declare(metadata ptr %3, metadata !2, metadata !DIExpression()), !dbg !3
  call void @llvm.var.annotation.p0.p0(ptr %2, ptr @request, ptr null, i32 0, ptr null)
  call void (...) @use(ptr %name, ptr %grid, ptr %1, ptr %2, ptr %3, ptr %4, ptr %sized, ptr %rows)
  ret void
}

!0 = !{i32 6}
!1 = !DILocalVariable(name: "recorded", scope: !3, line: 1)
!2 = !DILocalVariable(name: "called", scope: !3,
                      line: 2)
!3 = distinct !{}
!4 = !DILocalVariable(name: "scalar", scope: !3)
