define void @f() {
  %buffer = alloca [8 x i8], multicanary_size 1 ; error: a canary's size is 2 to 1048576 bytes, not 1
  ret void
}
