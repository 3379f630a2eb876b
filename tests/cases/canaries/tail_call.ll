; signal: 6
; stderr: canary overwritten in function 'victim': 'buffer' (8 bytes) overflowed by 1 byte
declare void @_exit(i32)

define void @victim(i32 %index) noinline {
  %buffer = alloca [8 x i8]
  %byte = getelementptr i8, ptr %buffer, i32 %index
  store volatile i8 0, ptr %byte
  musttail call void @_exit(i32 %index)
  ret void
}

define i32 @main(i32 %one) {
  %index = add i32 %one, 7
  call void @victim(i32 %index)
  ret i32 0
}
