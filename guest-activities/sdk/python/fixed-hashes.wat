;; Sets PYTHONHASHSEED before the interpreter starts, so that sets have the same order in every build, and a workflow
;; takes the same steps after a migration. componentize-py passes no environment on, but it links each native
;; extension that it finds, and runs its constructors first. The build assembles this as `fixed_hashes.abi3.so`.
(module
  (@dylink.0 (mem-info (memory 17 0)) (needed "libc.so"))
  (import "env" "memory" (memory 0))
  (import "env" "__memory_base" (global $setting i32))
  (import "env" "putenv" (func $putenv (param i32) (result i32)))
  (data (global.get $setting) "PYTHONHASHSEED=0\00")
  (func (export "__wasm_call_ctors")
    (drop (call $putenv (global.get $setting)))))
