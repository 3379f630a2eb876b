; status: 5

declare i32 @nowhere()

define internal i32 @unreached() {
  %status = call i32 @nowhere()
  ret i32 %status
}

define i32 @main() {
  ret i32 5
}
