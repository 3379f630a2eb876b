; Text may call the runtime's atomic entries, as older compilers did.
; status: 42

@total = global i32 40

define i32 @main() {
  call void @__kmpc_atomic_fixed4_add(ptr null, i32 0, ptr @total, i32 2)
  %total = load i32, ptr @total
  ret i32 %total
}

declare void @__kmpc_atomic_fixed4_add(ptr, i32, ptr, i32)
