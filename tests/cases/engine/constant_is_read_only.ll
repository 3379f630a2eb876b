; signal: 11

@limit = constant i32 1
@pointer = global ptr @limit

define i32 @main() {
  %address = load volatile ptr, ptr @pointer
  store volatile i32 2, ptr %address
  ret i32 0
}
