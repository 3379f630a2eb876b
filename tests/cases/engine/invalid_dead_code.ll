define internal i32 @unreached(i1 %choice) {
  br i1 %choice, label %left, label %join
left:
  %value = zext i1 %choice to i32
  br label %join
join:
  %sum = add i32 %value, 1 ; error: dominate
  ret i32 %sum
}

define i32 @main() {
  ret i32 0
}
