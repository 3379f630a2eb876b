; flags: --canary off
; asm: buffer 'sized', 24 bytes
; asm-not: canary
declare void @use(ptr, ptr)

define void @unmarked() {
  %plain = alloca [16 x i8]
  %sized = alloca [24 x i8], align 16, multicanary_size 256
  call void @use(ptr %plain, ptr %sized)
  ret void
}

define void @marked() sspstrong {
  %strong = alloca [16 x i8]
  call void @use(ptr %strong, ptr null)
  ret void
}
