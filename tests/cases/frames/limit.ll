; error: the frame is past the limit of 1073741824 bytes
declare void @use(ptr)

define void @f() {
  %buffer = alloca [4000000000 x i8]
  call void @use(ptr %buffer)
  ret void
}
