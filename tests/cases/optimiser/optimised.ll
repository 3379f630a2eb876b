; In a module that came optimised, a function with variables in memory still gets every pass.

; ir: @optimised(
; ir: shl i32
define i32 @optimised(i32 %x) local_unnamed_addr {
  %r = mul i32 %x, 4
  ret i32 %r
}

; ir: @naive(
; ir: block0: ret i32 %v0
define i32 @naive(i32 %x) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 %x, ptr %second
  %r = load i32, ptr %second
  ret i32 %r
}
