; stdout: hello
; status: 42

@text = private constant [6 x i8] c"hello\00"

declare i32 @puts(ptr)

define i32 @main() {
  call i32 @puts(ptr @text)
  ret i32 42
}
