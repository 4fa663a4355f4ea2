;; What the SDK cannot do in Python. The build assembles this as the extension module `windlass_native.abi3.so`.
;; The structures are CPython's stable ABI for 32 bits, and the canonical ABI of `wasi:io`.
(module
  (@dylink.0 (mem-info (memory 192 2) (table 2 0)) (needed "libc.so" "libpython3.14.so"))
  (import "env" "memory" (memory 0))
  (import "env" "__indirect_function_table" (table 0 funcref))
  (import "env" "__memory_base" (global $base i32))
  (import "env" "__table_base" (global $functions i32))
  (import "env" "putenv" (func $putenv (param i32) (result i32)))
  (import "env" "PyModule_Create2" (func $create_module (param i32 i32) (result i32)))
  (import "env" "PyArg_ParseTuple" (func $parse_tuple (param i32 i32 i32) (result i32)))
  (import "env" "PyBool_FromLong" (func $boolean (param i32) (result i32)))
  (import "wasi:io/streams@0.2.1" "[method]output-stream.write" (func $host_write (param i32 i32 i32 i32)))
  (import "wasi:io/error@0.2.1" "[resource-drop]error" (func $drop_error (param i32)))

  ;; The linker needs the types of those two. This is what `jco embed` writes for a world that has only them.
  ;; Its version is one that no other module has, since packages of the same version must be whole to be merged.
  (@custom "component-type"
    "\00asm\0d\00\01\00\00\19\16wit-component-encoding\04\00\07\89\02\01A\02\01A\05\01B\01\04\00\05error\03\01\03\00"
    "\13wasi:io/error@0.2.1\05\00\02\03\00\00\05error\01B\0b\02\03\02\01\01\04\00\05error\03\00\00\01i\01\01q\02\15la"
    "st-operation-failed\01\02\00\06closed\00\00\04\00\0cstream-error\03\00\03\04\00\0doutput-stream\03\01\01h\05\01p"
    "}\01j\00\01\04\01@\02\04self\06\08contents\07\00\08\04\00\1b[method]output-stream.write\01\09\03\00\15wasi:io/st"
    "reams@0.2.1\05\02\04\00\16windlass:native/native\04\00\0b\0c\01\00\06native\03\00\00")

  ;;   0 the setting   17 the module's name   33 and 39 the functions' names   48 the format of `write`
  ;;  56 PyModuleDef  108 three PyMethodDef  156 `write`'s arguments  168 pointers to those  180 its result
  (data (global.get $base) "PYTHONHASHSEED=0\00" "windlass_native\00" "write\00" "immortal\00" "iy#\00")
  (elem (global.get $functions) func $write $immortal)

  (func $at (param $offset i32) (result i32)
    (i32.add (global.get $base) (local.get $offset)))

  ;; Sets PYTHONHASHSEED before the interpreter starts, so that sets have the same order in every build, and a workflow
  ;; takes the same steps after a migration. componentize-py passes no environment on, but runs constructors first.
  (func (export "__wasm_call_ctors")
    (drop (call $putenv (global.get $base))))

  (func (export "PyInit_windlass_native") (result i32)
    (i32.store offset=56 (global.get $base) (i32.const 1)) ;; ob_refcnt
    (i32.store offset=76 (global.get $base) (call $at (i32.const 17))) ;; m_name
    (i32.store offset=84 (global.get $base) (i32.const -1)) ;; m_size
    (i32.store offset=88 (global.get $base) (call $at (i32.const 108))) ;; m_methods
    (i32.store offset=108 (global.get $base) (call $at (i32.const 33)))
    (i32.store offset=112 (global.get $base) (global.get $functions))
    (i32.store offset=116 (global.get $base) (i32.const 1)) ;; METH_VARARGS
    (i32.store offset=124 (global.get $base) (call $at (i32.const 39)))
    (i32.store offset=128 (global.get $base) (i32.add (global.get $functions) (i32.const 1)))
    (i32.store offset=132 (global.get $base) (i32.const 8)) ;; METH_O
    (i32.store offset=168 (global.get $base) (call $at (i32.const 156)))
    (i32.store offset=172 (global.get $base) (call $at (i32.const 160)))
    (i32.store offset=176 (global.get $base) (call $at (i32.const 164)))
    (call $create_module (call $at (i32.const 56)) (i32.const 3)))

  ;; write(handle, bytes) writes to an output stream, and returns whether that is still open. The generated bindings
  ;; copy the bytes and never free the copy, so through them a call could not send more than its memory.
  (func $write (param $module i32) (param $arguments i32) (result i32)
    (if (i32.eqz (call $parse_tuple (local.get $arguments) (call $at (i32.const 48)) (call $at (i32.const 168))))
      (then (return (i32.const 0))))
    (call $host_write
      (i32.load offset=156 (global.get $base))
      (i32.load offset=160 (global.get $base))
      (i32.load offset=164 (global.get $base))
      (call $at (i32.const 180)))
    (if (i32.eqz (i32.load8_u offset=180 (global.get $base)))
      (then (return (call $boolean (i32.const 1)))))
    (if (i32.eqz (i32.load8_u offset=184 (global.get $base))) ;; last-operation-failed
      (then (call $drop_error (i32.load offset=188 (global.get $base)))))
    (call $boolean (i32.const 0)))

  ;; immortal(object) makes the interpreter stop counting its references. It returns whether it had counted them.
  (func $immortal (param $module i32) (param $object i32) (result i32)
    (if (i32.ge_u (i32.load (local.get $object)) (i32.const 0x40000000)) ;; _Py_IMMORTAL_MINIMUM_REFCNT
      (then (return (call $boolean (i32.const 0)))))
    (i32.store (local.get $object) (i32.const 0x50000000)) ;; _Py_IMMORTAL_INITIAL_REFCNT
    (call $boolean (i32.const 1))))
