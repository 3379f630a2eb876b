declare void @__kmpc_fork_teams(ptr, i32, ptr, ...) ; link-error: unsupported: OpenMP teams

define i32 @main() {
  call void (ptr, i32, ptr, ...) @__kmpc_fork_teams(ptr null, i32 0, ptr null)
  ret i32 0
}
