; Splitting drops the empty copy, which was all that kept %x in memory. The copy into %x is still whole.
; status: 42
@answer = global i32 42

define i32 @main() {
  %x = alloca i32
  %y = alloca i32
  store i32 1, ptr %y
  call void @llvm.memcpy.p0.p0.i64(ptr %x, ptr @answer, i64 4, i1 false)
  %past = getelementptr i8, ptr %x, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %past, ptr %y, i64 0, i1 false)
  %result = load i32, ptr %x
  ret i32 %result
}
