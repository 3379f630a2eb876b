; Casts that emit nothing must not let a value stand for itself.
define ptr @cycle() {
  %a = bitcast ptr %b to ptr
  %b = bitcast ptr %a to ptr ; error: dominate
  ret ptr %a
}
