; Rules of the rewrite.

@text = constant [6 x i8] c"hello\00"
@table = constant { i32, ptr } { i32 7, ptr @text }
@replaceable = weak constant i32 7

declare i64 @strlen(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; ir: @constants_gather_on_the_right(
; ir: block0: %v1 = add i32 %v0, 3 %v2 = shl i32 %v1, 3 ret
define i32 @constants_gather_on_the_right(i32 %x) {
  %a = add i32 5, %x
  %b = sub i32 %a, 2
  %c = mul i32 8, %b
  ret i32 %c
}

; ir: @truth_survives_widening(
; ir: @llvm.smax.i32(i32 %v0, i32 %v1)
define i32 @truth_survives_widening(i32 %x, i32 %y) {
  %less = icmp slt i32 %x, %y
  %wide = zext i1 %less to i32
  %not = icmp eq i32 %wide, 0
  %r = select i1 %not, i32 %x, i32 %y
  ret i32 %r
}

; ir: @rotation(
; ir: @llvm.fshr.i32(i32 %v0, i32 %v0, i32 27)
define i32 @rotation(i32 %x) {
  %high = shl i32 %x, 5
  %low = lshr i32 %x, 27
  %r = or i32 %high, %low
  ret i32 %r
}

; ir: @offsets_move_outwards(
; ir: sext i32 %v1 to i64
; ir: , i64 20
define i32 @offsets_move_outwards(ptr %p, i32 %i) {
  %next = add nsw i32 %i, 1
  %index = sext i32 %next to i64
  %field = getelementptr i8, ptr %p, i64 16
  %element = getelementptr i32, ptr %field, i64 %index
  %r = load i32, ptr %element
  ret i32 %r
}

; ir: @constant_data(
; ir: ret i64 5
define i64 @constant_data() {
  %field = getelementptr i8, ptr @table, i64 8
  %string = load ptr, ptr %field
  %r = call i64 @strlen(ptr %string)
  ret i64 %r
}

; ir: @weak_data_is_read(
; ir: load i32, ptr @replaceable
define i32 @weak_data_is_read() {
  %r = load i32, ptr @replaceable
  ret i32 %r
}

; ir: @copy_honours_alignment(
; ir: load i32
; ir: load i32
; ir: load i16
; ir: store i32
; ir: store i32
; ir: store i16
define void @copy_honours_alignment(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 4 %from, i64 10, i1 false)
  ret void
}

; ir: @singles_stay_single(
; ir: fmul float %v0,
define float @singles_stay_single(float %x) {
  %wide = fpext float %x to double
  %half = fdiv double %wide, 2.0
  %r = fptrunc double %half to float
  ret float %r
}
