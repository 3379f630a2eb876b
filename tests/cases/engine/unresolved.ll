declare void @never_used()
declare i32 @nowhere() ; link-error: unresolved symbol "nowhere"

define i32 @main() {
  %status = call i32 @nowhere()
  ret i32 %status
}
