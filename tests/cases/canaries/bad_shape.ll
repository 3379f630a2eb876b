define void @f() {
  %matrix = alloca [2 x [3 x i32]], multicanary_sizefor (2, 5) ; error: does not fit a buffer of 24 bytes
  ret void
}
