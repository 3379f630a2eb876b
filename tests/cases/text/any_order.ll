; Definitions may follow their uses, blocks may come in any order, and results and blocks need no names.
; status: 47

define i32 @main() {
  %cell = alloca %"größe pair"
  %second = getelementptr %"größe pair", ptr %cell, i32 0, i32 1
  store i32 40, ptr %second
  br label %"first step"
last:
  %sum = add i32 %narrow, %stored
  ret i32 %sum
"first step":
  add i128 1, 2
  %local = load i128, ptr @counter
  %wide = add i128 %1, %local
  %narrow = trunc i128 %wide to i32
  %stored = load i32, ptr %second
  br label %last
  unreachable
}

%"größe pair" = type { i8, i32 }
@counter = thread_local global i128 4
